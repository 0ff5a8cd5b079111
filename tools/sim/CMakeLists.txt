# The virtual NPU. Its libraries take the real ones' names, so they live apart, in lib/sim.

function(sim_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(sim_${folder} SHARED ${sources})
  set_target_properties(sim_${folder} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sim)
  target_link_libraries(sim_${folder} PUBLIC ${ARGN})
  target_link_options(sim_${folder} PRIVATE LINKER:-z,now LINKER:-z,nodelete LINKER:-Bsymbolic)
endfunction()

sim_library(ascend_hal driver Threads::Threads)
target_link_libraries(sim_driver PRIVATE npuprof_common)
# CANN's own libraries run on the driver alone, so it is also in a folder without our runtime. There it stands in for
# the client of the device's daemon too.
set(driver_only ${PROJECT_BINARY_DIR}/lib/sim/driver)
file(MAKE_DIRECTORY ${driver_only})
file(CREATE_LINK ../libascend_hal.so ${driver_only}/libascend_hal.so SYMBOLIC)
file(CREATE_LINK ../libascend_hal.so ${driver_only}/libtsdclient.so SYMBOLIC)
file(CREATE_LINK ../libdrvdsmi_host.so ${driver_only}/libdrvdsmi_host.so SYMBOLIC)
file(CREATE_LINK libascend_hal.so ${PROJECT_BINARY_DIR}/lib/sim/libtsdclient.so SYMBOLIC)
sim_library(drvdsmi_host dsmi sim_driver)
sim_library(profapi profapi)
sim_library(runtime runtime sim_driver sim_profapi deps::jansson ${CMAKE_DL_LIBS})
npuprof_allow_static_jansson(sim_runtime)
# Our runtime holds what there is of HCCL.
file(CREATE_LINK libruntime.so ${PROJECT_BINARY_DIR}/lib/sim/libhccl.so SYMBOLIC)

file(GLOB sources CONFIGURE_DEPENDS program/*.c)
add_executable(npuprof-sim ${sources} ../cli/command.c)
target_link_libraries(npuprof-sim PRIVATE sim_runtime npuprof_common ${CMAKE_DL_LIBS})
target_link_options(npuprof-sim PRIVATE LINKER:-z,now)
