# Applications for the collector's tests and benchmarks.
function(test_app name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} ENABLE_EXPORTS ON)
  target_link_libraries(${name} PRIVATE npuprof_common ${CMAKE_DL_LIBS})
endfunction()

test_app(scripted scripted.c producers.c profiling_calls.c other_callers.c endings.c bad_disk.c descriptors.c
  device_tasks.c)
target_link_libraries(scripted PRIVATE sim_runtime)
test_app(driverless driverless.c)
target_link_libraries(driverless PRIVATE sim_profapi)
test_app(older_runtime older_runtime.c)
target_link_libraries(older_runtime PRIVATE sim_profapi)
# A later CANN. Its symbols have the older kind of hash table, so that both kinds are tried.
add_library(newer_profapi SHARED newer_profapi.c ${PROJECT_SOURCE_DIR}/tools/sim/profapi/profapi.c)
set_target_properties(newer_profapi PROPERTIES
  OUTPUT_NAME profapi LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/newer)
target_link_options(newer_profapi PRIVATE LINKER:--hash-style=sysv)
test_app(newer_user newer_user.c)
target_link_libraries(newer_user PRIVATE npuprof_collector newer_profapi)
target_link_options(newer_user PRIVATE LINKER:-z,now)
test_app(collector_bench ../bench/collector.c)
target_link_libraries(collector_bench PRIVATE sim_runtime)

test_app(parser_user parser_user.c)
target_link_libraries(parser_user PRIVATE npuprof_parser)
