/* When a device computed, communicated or did nothing. */
#ifndef PARSER_ANALYSIS_ACTIVITY_H
#define PARSER_ANALYSIS_ACTIVITY_H

#include "parser/analysis/profile.h"

/* Disjoint intervals in order, each with the sum of those before it. */
struct stretch {
    int64_t start_ns, end_ns, before_ns;
};
typedef ARRAY(struct stretch) stretch_array;

struct activity {
    const struct profile_device *device;
    stretch_array computing, communicating, busy;
};

/* Compute, exposed communication and idle time add up to the whole. */
struct split {
    int64_t whole_ns, compute_ns, exposed_ns, idle_ns;
    int64_t communication_ns; /* hidden behind compute or not */
};

extern const struct split unknown_split;

/* One for each of the profile's devices, in its store. NULL without memory. */
struct activity *activities_make(const struct profile *profile);

struct split activity_split(const struct activity *activity, int64_t start_ns, int64_t end_ns);
/* From the start of the first operator to the end of the last. */
struct split activity_total(const struct activity *activity);

/* A step and what ran in it. */
struct step_use {
    const struct profile_step *step;
    struct split split;
    int64_t kernels, device_ns; /* the shown runs, and the sum of their durations */
};
/* One for each of the profile's steps. NULL without memory. */
struct step_use *step_uses_make(const struct profile *profile, const struct activity *activities);

/* In the profile's store; NULL without steps or memory. */
int64_t *step_durations(const struct profile *profile);
/* UNKNOWN without steps. */
int64_t median_step_ns(const struct profile *profile);

#endif
