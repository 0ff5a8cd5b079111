# One CTest test a file: unit/test_*.c with cmocka, system/ and conformance/test_*.py with pytest.
# A file with "threads: tsan" in its first lines also gets the label `threaded`, which runs under ThreadSanitizer.

npuprof_dependency(cmocka cmocka.h cmocka)
find_program(NPUPROF_PYTHON python3 REQUIRED)

add_subdirectory(apps)
add_subdirectory(cann)
add_subdirectory(fuzz)
# Their tests compile these themselves. This only describes them to the linters.
add_library(other_sources OBJECT EXCLUDE_FROM_ALL arm/emulator.c install/consumer/consumer.c)

function(label_test name source kind)
  file(STRINGS ${source} threaded LIMIT_INPUT 1024 REGEX "threads: tsan")
  if(threaded)
    list(APPEND kind threaded)
  endif()
  set_tests_properties(${name} PROPERTIES LABELS "${kind}" TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE npuprof_cli deps::cmocka)
  if(name MATCHES "^test_sim_")
    target_link_libraries(${name} PRIVATE sim_runtime)
  endif()
  add_test(NAME unit/${name} COMMAND ${name})
  label_test(unit/${name} ${source} unit)
endforeach()

add_executable(write_trace system/write_trace.c)
set_target_properties(write_trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(write_trace PRIVATE npuprof_parser_core)

foreach(kind system conformance)
  file(GLOB sources CONFIGURE_DEPENDS ${kind}/test_*.py)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_test(NAME ${kind}/${name} COMMAND ${NPUPROF_PYTHON} -B -m pytest -q -p no:cacheprovider ${source})
    set_tests_properties(${kind}/${name} PROPERTIES ENVIRONMENT
      "NPUPROF_BUILD=${PROJECT_BINARY_DIR};NPUPROF_SANITIZE=${NPUPROF_SANITIZE};PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
    label_test(${kind}/${name} ${source} ${kind})
  endforeach()
endforeach()
