# The tests link the job to the CANN that they are given. Compiling it needs none.
add_library(cann_job OBJECT job.c kernels.c neighbours.c)
set_target_properties(cann_job PROPERTIES POSITION_INDEPENDENT_CODE ON)
