/* A profile's shown runs, gathered by operator type, name or shape. */
#ifndef PARSER_ANALYSIS_GROUPS_H
#define PARSER_ANALYSIS_GROUPS_H

#include "parser/analysis/profile.h"

/* Each refines the type. */
enum grouping { BY_TYPE, BY_NAME, BY_SHAPE, BY_KERNEL = BY_NAME | BY_SHAPE };

struct group_key {
    string_id type, name, shapes; /* UNKNOWN_TEXT where the grouping does not go by it */
};

struct group {
    struct group_key key;
    uint32_t kernel; /* the first of the group */
    size_t count;
    int64_t total_ns;
    int64_t *durations_ns; /* only after groups_gather_durations */
    int64_t counted_ns;    /* of the runs that have counters */
    double busy_ns[PIPES];
};

struct groups {
    ARRAY(struct group) all; /* the largest total first */
    uint32_t *of_kernel;
    int64_t total_ns;
    size_t run_count;
};

/* Both allocate in the profile's store, and return -1 without memory. */
int groups_make(struct groups *groups, const struct profile *profile, enum grouping grouping);
int groups_gather_durations(struct groups *groups, const struct profile *profile);

/* NAN without counters. */
double group_busy_percent(const struct group *group, enum pipe pipe);
/* The busiest pipe; PIPES without counters. */
enum pipe group_limit(const struct group *group);
/* NULL for PIPES. */
const char *pipe_name(enum pipe pipe);

#endif
