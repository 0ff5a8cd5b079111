/*
 * What the parts of the timeline's reader share. Events come in any order, and the name and device of a process may
 * follow them or be missing. So an event's arguments tell what it is, and a device's events wait with their process.
 */
#ifndef PARSER_IMPORT_TIMELINE_READING_H
#define PARSER_IMPORT_TIMELINE_READING_H

#include "parser/import/input.h"
#include "parser/import/readers.h"
#include "parser/import/timeline_events.h"

/* Where an event starts. That is all by which an arrow names the events at its ends. */
struct spot {
    int64_t ns;
    uint32_t lane;
};

struct lane_task {
    struct task task;
    uint32_t lane;
};

struct lane_collective {
    struct collective collective;
    struct collective_launch launch;
    uint32_t lane;
};

struct lane_transfer {
    struct collective_task run;
    struct transfer transfer;
    uint32_t lane;
};

struct lane_range {
    struct device_range range;
    uint32_t lane;
};

enum arrow_kind { ARROW_FROM_OP, ARROW_FROM_MARK };

struct arrow_end {
    struct spot spot;
    uint64_t id;
    uint32_t start; /* indexes the arrows' starts; NO_INDEX if it had not come yet */
    enum arrow_kind kind;
};

struct timeline_process {
    uint32_t device_id;
    struct map lane_names;
    ARRAY(struct lane_task) tasks; /* one that never ended has NO_TIME for its end */
    ARRAY(struct lane_collective) collectives;
    ARRAY(struct lane_transfer) transfers;
    ARRAY(struct lane_range) ranges;
    ARRAY(struct arrow_end) arrow_ends;
    ARRAY(struct traced_step) steps;
    ARRAY(struct step_span) step_spans;
    ARRAY(struct frequency) frequencies;
    ARRAY(struct memory_sample) memory_samples;
    memory_event_array memory_totals;
    sampled_value_array sampled_values;
};

struct timeline_reading {
    struct import *import;
    struct model *model;
    struct store *store;
    ARRAY(struct timeline_process) processes;
    struct map process_indexes; /* by pid */
    ARRAY(struct spot) arrow_starts;
    struct map arrow_ids; /* to the latest start */
    bool has_cann_events, has_damage_marker;

    /* The present event. */
    struct trace_event *event;
    struct interval times;
    uint32_t lane;
};

/* All fail only for lack of memory. */

/* timeline.c: the process of the present event, or NULL. */
struct timeline_process *present_process(struct timeline_reading *reading);

/* timeline_host.c, timeline_device.c and timeline_counters.c each take the present event as one of their kind. */
typedef int event_taker(struct timeline_reading *reading);
event_taker take_call, take_mark, take_framework_op, take_enqueue, take_dequeue, take_frame, take_garbage_collection;
event_taker take_task, take_collective, take_transfer, take_range, take_step, take_step_span, take_counter;

/* timeline_ties.c: follows the arrows, and hands what waits with the processes to the builder. */
int finish_processes(struct timeline_reading *reading);

#endif
