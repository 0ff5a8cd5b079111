# One libFuzzer program for each fuzz_*.c. fuzz.py makes their seeds and runs them.

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
# Other builds only describe these files to the linters.
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz_sources PRIVATE npuprof_cli)
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL fuzz.c bundle.c)
target_link_libraries(fuzz_support PUBLIC npuprof_cli)
if(NOT NPUPROF_SANITIZE MATCHES "fuzzer")
  return()
endif()

add_custom_target(fuzzers)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
target_link_options(fuzz_pack PRIVATE LINKER:--wrap=file_create LINKER:--wrap=folder_make)
