# The targets that other projects use, under the same names from find_package and from FetchContent.

foreach(library collector parser)
  add_library(npuprof::${library} ALIAS npuprof_${library})
  set_target_properties(npuprof_${library} PROPERTIES EXPORT_NAME ${library})
  target_include_directories(npuprof_${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
add_executable(npuprof::npuprof ALIAS npuprof)
# Whoever builds a program that records also needs the collector.
add_dependencies(npuprof npuprof_collector)
