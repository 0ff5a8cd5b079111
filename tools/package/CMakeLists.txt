# standalone/npuprof: one file that holds the collector too. With static dependencies it needs only glibc.
set(collector ${CMAKE_CURRENT_BINARY_DIR}/collector.stripped)
add_custom_command(OUTPUT ${collector}
  COMMAND ${CMAKE_STRIP} -o ${collector} $<TARGET_FILE:npuprof_collector> DEPENDS npuprof_collector VERBATIM)
set_source_files_properties(standalone.c PROPERTIES
  OBJECT_DEPENDS ${collector} COMPILE_DEFINITIONS "COLLECTOR_FILE=\"${collector}\"")

add_executable(npuprof_standalone ../cli/main.c standalone.c ${collector})
target_link_libraries(npuprof_standalone PRIVATE npuprof_cli)
target_link_options(npuprof_standalone PRIVATE -s)
set_target_properties(npuprof_standalone PROPERTIES
  OUTPUT_NAME npuprof RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standalone)
if(NOT NPUPROF_STATIC_DEPENDENCIES)
  set_target_properties(npuprof_standalone PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
