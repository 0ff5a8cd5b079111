file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "main\\.c$")
add_library(npuprof_cli STATIC ${sources})
target_link_libraries(npuprof_cli PUBLIC npuprof_parser_core)

add_executable(npuprof main.c)
target_link_libraries(npuprof PRIVATE npuprof_cli)

target_link_libraries(npuprof_cli PUBLIC npuprof_collection deps::jansson deps::zstd)
add_executable(msprof msprof_main.c)
target_link_libraries(msprof PRIVATE npuprof_cli)
