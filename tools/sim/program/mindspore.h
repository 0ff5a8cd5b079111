/*
 * Under MS_PROFILER_OPTIONS the job plays MindSpore 2.2: it starts the profiler through the aclprof calls, and writes
 * the files that the framework's own C++ code writes. It leaves out the framework's analyse().
 */
#ifndef TOOLS_SIM_PROGRAM_MINDSPORE_H
#define TOOLS_SIM_PROGRAM_MINDSPORE_H

#include "common/files.h"
#include "tools/sim/program/job.h"

struct mindspore {
    struct path folder; /* <output_path>/profiler */
    uint32_t metrics;
    uint64_t bits;
    bool plans_memory, samples_dataset, times_host, measures_host;
};

/* Reads the variable and makes the folder. Returns 1 if it asks for profiling, 0 if not, or -1. */
int mindspore_configure(struct mindspore *mindspore, struct error *error);
/* Writes the framework's files, once the job has ended or failed. */
int mindspore_save(const struct job *job, struct error *error);

/* mindspore_plan.c: the graph's static memory as a MemoryProto message. */
void mindspore_encode_plan(const struct job *job, struct text *message);

#endif
