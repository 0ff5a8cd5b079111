# The collector proper, which the programs use too. Whoever links it also links jansson and zstd.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(npuprof_collection STATIC ${sources})
target_link_libraries(npuprof_collection PUBLIC npuprof_channels)

# The preloaded library. It takes its dependencies static and hidden, so that they cannot clash with an application's.
find_library(jansson_ARCHIVE libjansson.a REQUIRED)
find_library(zstd_ARCHIVE libzstd.a REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS abi/*.c)
add_library(npuprof_collector SHARED ${sources})
target_link_libraries(npuprof_collector PRIVATE npuprof_collection npuprof_channels ${jansson_ARCHIVE} ${zstd_ARCHIVE})
npuprof_allow_static_jansson(npuprof_collector)
# These run while libraries are being initialised, which may be before a sanitizer's runtime is.
if(NPUPROF_SANITIZE)
  set_source_files_properties(symbols.c abi/redirect.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Its threads last as long as the process, so it is never unloaded.
target_link_options(npuprof_collector PRIVATE
  LINKER:--version-script=${exports} LINKER:-Bsymbolic LINKER:-z,nodelete LINKER:-z,now LINKER:-z,defs)
set_target_properties(npuprof_collector PROPERTIES LINK_DEPENDS ${exports} SOVERSION 0)
