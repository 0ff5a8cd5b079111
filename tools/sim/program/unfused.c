/* What FAULT_UNFUSED makes of a fused kernel: the kernels that eager code launches for the same formula. */
#include <string.h>

#include "tools/sim/program/job.h"

static const struct unfused_kernel layer_norm[] = {
    {.type = "ReduceMean", .tensors = 1}, {.type = "Sub", .tensors = 2},
    {.type = "Square", .tensors = 2},     {.type = "ReduceMean", .tensors = 1},
    {.type = "Add", .tensors = 0},        {.type = "Rsqrt", .tensors = 0},
    {.type = "Mul", .tensors = 2},        {.type = "Mul", .tensors = 2},
    {.type = "Add", .tensors = 2},        {0},
};

static const struct unfused_kernel gelu[] = {
    {.type = "RealDiv", .tensors = 2}, {.type = "Erf", .tensors = 2}, {.type = "Add", .tensors = 2},
    {.type = "Mul", .tensors = 3},     {.type = "Mul", .tensors = 2}, {0},
};

const struct unfused_kernel *unfused_kernels(const struct job *job, const char *type)
{
    if (!job->options->faults[FAULT_UNFUSED])
        return NULL;
    if (strcmp(type, "LayerNorm") == 0)
        return layer_norm;
    return strcmp(type, "Gelu") == 0 ? gelu : NULL;
}
