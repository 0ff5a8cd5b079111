/* Kernels for the virtual NPU, which runs no instructions: a kernel's code is its name. */
#ifndef TESTS_CANN_KERNELS_H
#define TESTS_CANN_KERNELS_H

#include <stdbool.h>

/* Loads a kernel of that name on the current device. Returns ACL's result. */
int load_kernel(const char *name, bool on_vector_cores, void **function);

#endif
