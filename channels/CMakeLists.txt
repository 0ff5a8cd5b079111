# Whoever links this also links jansson and zstd: the preloaded library takes them static, the programs shared.
npuprof_library(npuprof_channels npuprof_common ${CMAKE_DL_LIBS})
target_include_directories(npuprof_channels PUBLIC ${jansson_INCLUDE_DIR} ${zstd_INCLUDE_DIR})
