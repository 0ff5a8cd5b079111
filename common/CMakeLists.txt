npuprof_library(npuprof_common Threads::Threads)
