/* The runs of small kernels on a device that one kernel could replace, gathered by what they consist of. */
#ifndef PARSER_ANALYSIS_KERNEL_RUNS_H
#define PARSER_ANALYSIS_KERNEL_RUNS_H

#include "parser/analysis/fusion_patterns.h"
#include "parser/model/structure.h"

/* No kernel is part of two. */
struct kernel_run {
    uint32_t first, length; /* in the spine */
    uint32_t passed;        /* as in a match */
    uint32_t kind;
};

/* Runs of the same name and length, or without a name, of the same kernels. */
struct run_kind {
    const struct known_run *known; /* NULL if we have no name for it */
    uint32_t example;              /* indexes the runs */
    int64_t kernels;               /* in one run */
    int64_t count, in_layers;
    int64_t total_ns;
    int64_t last_ns; /* of the last kernel of each run */
    bool is_reported;
};

struct kernel_runs {
    const struct model *model;
    const struct device *device;
    struct spine spine;
    ARRAY(struct kernel_run) all;
    ARRAY(struct run_kind) kinds;
};

/* -1 without memory. */
int kernel_runs_find(struct kernel_runs *runs, const struct model *model, const struct device *device,
                     const struct alphabet *alphabet);
void kernel_runs_free(struct kernel_runs *runs);

/* The row of a run's kernel among the device's operators, or NO_INDEX for one that it passes over. */
static inline uint32_t kernel_run_row(const struct kernel_runs *runs, const struct kernel_run *run, uint32_t place)
{
    bool is_passed = place < LONGEST_RUN && run->passed >> place & 1;
    return is_passed ? NO_INDEX : runs->spine.rows[run->first + place];
}

#endif
