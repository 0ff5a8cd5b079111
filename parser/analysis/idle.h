/* Why a device was idle: every gap between its operators is put down to one cause, or shared among the host's. */
#ifndef PARSER_ANALYSIS_IDLE_H
#define PARSER_ANALYSIS_IDLE_H

#include "parser/analysis/activity.h"

/* Where the host did several of these at once, as calls nest, the first counts. */
enum idle_cause {
    IDLE_GARBAGE,
    IDLE_COMPILING,
    IDLE_DATA,
    IDLE_ALLOCATING,
    IDLE_SYNCHRONISING,
    IDLE_LAUNCHING,
    IDLE_FRAMEWORK,
    IDLE_PROGRAM, /* in none of the above: Python, or whatever else calls CANN */
    IDLE_UNSEEN,  /* the input does not show the host */
    HOST_CAUSES,
    IDLE_QUEUED = HOST_CAUSES, /* the next operator had been launched: the scheduler's latency, a copy or an event */
    IDLE_UNEXPLAINED,          /* no operator ends the gap */
    IDLE_CAUSES,
};

/* A gap in which the device had nothing to run. */
struct host_wait {
    struct interval time;
    uint32_t next_row;
};

struct idle {
    const struct activity *activity;
    int64_t clock_offset_ns; /* add to the host's times for the device's; 0 or negative */
    int64_t latency_ns;      /* between queued operators, which no host can save */
    int64_t dispatch_ns;     /* all the short gaps between queued operators */
    size_t launch_count, synchronisation_count;
    size_t assumed_count; /* of the waits: no launch tells, and they were judged by their length */
    ARRAY(struct host_wait) waits;
    int64_t ns[IDLE_CAUSES];
};

/* -1 without memory, as for the next. */
int idle_find(struct idle *idle, const struct activity *activity);
/* idle_causes.c: shares the waits among the host's causes. */
int idle_attribute(struct idle *idle);

const char *idle_cause_name(const struct model *model, enum idle_cause cause);
/* The time that the device waited for the host. */
int64_t idle_host_ns(const struct idle *idle);

#endif
