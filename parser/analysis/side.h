/* What diff keeps of one side beside its operators' durations: its steps, its layers and the order of its kernels. */
#ifndef PARSER_ANALYSIS_SIDE_H
#define PARSER_ANALYSIS_SIDE_H

#include "parser/analysis/pool.h"

/* A side is measured by the step, or where the two sides' steps are not alike by the whole run of a device. */
enum unit { PER_STEP, PER_RUN, UNITS };

struct amount {
    int64_t count, ns;
};

/* The shown runs of one operator type. Texts here are in the pool's strings. */
struct type_use {
    string_id type;
    string_id caller; /* the framework's operator of its first run */
    bool communicates;
    struct amount in[UNITS];
};

/* Sums over all steps or devices. Those of a step reach to the start of the next. */
struct unit_sums {
    int64_t count;
    struct split split;
    duration_array times_ns, device_times_ns; /* of each; the first stays empty without start times */
};

struct layer_times {
    uint32_t kind, number;
    duration_array ns; /* its kernels' time, in each step */
};

struct placed_kernel {
    string_id type;
    int64_t ns;
};

struct side {
    struct pool pool;
    struct unit_sums sums[UNITS];
    ARRAY(struct type_use) types;
    ARRAY(uint32_t) type_index; /* by the type's string id */
    ARRAY(struct layer_times) layers;
    struct map layer_index;
    ARRAY(struct placed_kernel) order; /* of one step in the middle of the run, or of the start of a run without any */
    duration_array step_durations_ns;  /* without the pause before the next step, so the last step has one too */
    bool has_inferred_steps, has_periods;
    int64_t peak_bytes[PEAK_KINDS]; /* 0 for a measure that was not recorded */
};

void side_init(struct side *side, struct strings *strings, const char *path, enum grouping grouping);
/* As pool_add, and the pool must then be finished. -1 without memory. */
int side_add(struct side *side, const struct model *model, int64_t rank);
/* NULL if the side lacks it. */
const struct type_use *side_type(const struct side *side, string_id type);

#endif
