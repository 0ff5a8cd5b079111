# The system's libraries, as imported targets named deps::NAME.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

function(npuprof_dependency name header library)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  # Debian has no archive of cmocka.
  if(NPUPROF_STATIC_DEPENDENCIES AND NOT name STREQUAL "cmocka")
    set(library lib${library}.a)
  endif()
  find_library(${name}_LIBRARY ${library} REQUIRED)
  add_library(deps::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(deps::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

npuprof_dependency(jansson jansson.h jansson)
npuprof_dependency(csv csv.h csv)
npuprof_dependency(zstd zstd.h zstd)
npuprof_dependency(deflate libdeflate.h deflate)
npuprof_dependency(sqlite sqlite3.h sqlite3)
npuprof_dependency(protobuf protobuf-c/protobuf-c.h protobuf-c)
if(NPUPROF_STATIC_DEPENDENCIES)
  target_link_libraries(deps::sqlite INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)
endif()

# For a shared library that may link jansson's archive.
function(npuprof_allow_static_jansson target)
  target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/static_jansson.c)
  target_link_options(${target} PRIVATE LINKER:--wrap=stdin LINKER:--exclude-libs,libjansson.a)
endfunction()
