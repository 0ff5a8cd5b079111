/* When a device computed, communicated or did nothing. */
#ifndef PARSER_ANALYSIS_ACTIVITY_H
#define PARSER_ANALYSIS_ACTIVITY_H

#include "parser/model/model.h"
#include "parser/table/answer.h"

/* A set of intervals that can tell at once how much of any stretch of time it covers. */
struct coverage {
    interval_array set;
    int64_t *before_ns; /* for each interval, the length of those before it */
};

struct activity {
    const struct model *model;
    const struct device *device;
    struct coverage computing, communicating, busy;
    struct coverage unseen; /* the device's holes, as far as it is not known to be busy in them */
    /*
     * A task log may end long before the step trace does. What the device did after that is unknown, so the coverages
     * end there too, and the steps that it does not cover to their end have only their length.
     */
    size_t logged_steps;
    bool communicates; /* within the log or after it */
};

/* Compute, exposed communication and idle time add up to the whole. */
struct split {
    int64_t whole_ns, compute_ns, exposed_ns, idle_ns;
    int64_t communication_ns; /* hidden behind compute or not */
};

extern const struct split unknown_split;
void split_add(struct split *sum, struct split part);

/* One for each of the model's devices, in its store. NULL without memory. */
struct activity *activities_make(const struct model *model);

/* From the start of the first operator to the end of the last. */
struct split activity_total(const struct activity *activity);
struct split activity_between(const struct activity *activity, int64_t start_ns, int64_t end_ns);

/* Remembers its place in each coverage, so that steps which are asked for in order need no search. Set `activity`. */
struct activity_walk {
    const struct activity *activity;
    size_t computing, communicating, busy, unseen;
};
/* Of a step after the end of the task log, only `whole_ns` is known. */
struct split activity_of_step(struct activity_walk *walk, const struct step *step);

/*
 * A step's time is its period, which includes the host's time before the next step. The last has only its duration.
 * UNKNOWN if the input cannot tell.
 */
int64_t step_ns(const struct model *model, const struct step *step);
typedef ARRAY(int64_t) duration_array;
bool steps_have_periods(const struct device *device);
/* Appends the known times of all steps, but no mere duration beside periods. -1 without memory. */
int step_durations(struct store *store, const struct model *model, duration_array *durations);
/* UNKNOWN without steps. */
int64_t median_step_ns(const struct model *model);

#endif
