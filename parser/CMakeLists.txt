npuprof_library(npuprof_parser_core npuprof_common deps::jansson deps::csv deps::sqlite deps::deflate deps::zstd m)
npuprof_protobuf(npuprof_parser_core)

# The public library is these two files and what they reach.
add_library(npuprof_parser SHARED library.c library_tables.c)
target_link_libraries(npuprof_parser PRIVATE npuprof_parser_core)
npuprof_allow_static_jansson(npuprof_parser)
set_target_properties(npuprof_parser PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/library.map)
target_link_options(npuprof_parser PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library.map)
if(NPUPROF_STATIC_DEPENDENCIES)
  target_link_options(npuprof_parser PRIVATE LINKER:-z,defs)
endif()

# The report's page is embedded from its HTML, CSS and JavaScript files.
file(GLOB page_files CONFIGURE_DEPENDS export/page/*.html export/page/*.css export/page/*.js)
set_source_files_properties(export/page/page.c PROPERTIES OBJECT_DEPENDS "${page_files}"
  COMPILE_DEFINITIONS "PAGE_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/export/page\"")
