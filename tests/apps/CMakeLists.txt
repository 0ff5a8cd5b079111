# Applications for the collector's tests and benchmarks.
function(test_app name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} ENABLE_EXPORTS ON)
  target_link_libraries(${name} PRIVATE npuprof_common ${CMAKE_DL_LIBS})
endfunction()

test_app(scripted scripted.c producers.c profiling_calls.c bad_disk.c)
target_link_libraries(scripted PRIVATE sim_runtime)
test_app(driverless driverless.c)
target_link_libraries(driverless PRIVATE sim_profapi)
test_app(collector_bench ../bench/collector.c)
target_link_libraries(collector_bench PRIVATE sim_runtime)

test_app(parser_user parser_user.c)
target_link_libraries(parser_user PRIVATE npuprof_parser)
