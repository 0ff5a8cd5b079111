/*
 * What a timeline's events need before they can be written in any order, by any thread: a track on which each slice
 * nests, and an id for each arrow. Nothing is kept for a slice that stays on its lane's own track, as nearly all do.
 *
 * Items and the ends of flows are numbered in the order of the series. An event's `place` is its item's number in the
 * high half, and its number within that item in the low half.
 */
#ifndef PARSER_EXPORT_PERFETTO_PLAN_H
#define PARSER_EXPORT_PERFETTO_PLAN_H

#include "parser/export/timeline.h"

enum { PLACE_ITEM_SHIFT = 32 };

/* Consecutive items of one series: the unit in which events are visited. */
struct stretch {
    const struct series *series;
    size_t first_in_series;
    uint32_t first_item, item_count;
    size_t first_flow_end, flow_end_count;
    bool starts_flows, ends_flows;
    int64_t earliest_ns, latest_ns;
};

struct track {
    const char *name;
    bool is_counter;
};

/* A slice that goes to another track than its lane's own, or that is late. */
struct moved_slice {
    uint64_t place;
    uint32_t track;
    bool is_late;
};

/* The reader keeps the file's order among equal times. Where that would mispair a slice, the slice is written last. */
struct late_slice {
    uint64_t place;
    uint32_t track, first_flow_end;
};

/* Tracks are numbered within their process. */
struct process_plan {
    ARRAY(struct track) tracks;
    struct map lane_tracks;          /* by tid */
    struct map counter_tracks;       /* by counter_key */
    ARRAY(struct moved_slice) moved; /* by place */
    ARRAY(struct late_slice) late;   /* in the order in which to write them */
    size_t first_track, first_late;  /* how many the processes before it have */
};

/* An arrow beyond the first that leaves one start, as each further replay of a graph has. */
struct further_arrow {
    uint32_t start, arrow;
};

struct trace_plan {
    const struct timeline *timeline;
    const struct progress *progress;
    struct store *store;
    ARRAY(struct stretch) stretches;
    struct process_plan *processes;
    uint32_t *arrow_of_end;                     /* from 1 to flow_end_count; 0 if the other end is missing */
    ARRAY(struct further_arrow) further_arrows; /* by start */
    size_t item_count, flow_end_count, track_count, late_count;
    int64_t earliest_ns, latest_ns;
};

/* Returns -1 without memory or when cancelled. trace_plan_free is due even then. */
int trace_plan_make(struct trace_plan *plan, const struct timeline *timeline, const struct outputs *outputs);
void trace_plan_free(struct trace_plan *plan);

/* The two halves of the work, which may run at once. They return -1 without memory or when cancelled. */
int plan_arrows(struct trace_plan *plan);
int plan_tracks(const struct trace_plan *plan, uint32_t process);

/* Who is told of events. `place` is set at each item, and `receive` counts it on. Texts last for the call. */
struct visitor {
    int (*receive)(void *context, const struct event *event);
    void *context;
    uint64_t place;
};

/* Gives the events of the stretch's items in [first, end), until the visitor returns non-zero. */
int visit_items(const struct stretch *stretch, uint32_t first, uint32_t end, struct visitor *visitor);

static inline int visit_stretch(const struct stretch *stretch, struct visitor *visitor)
{
    return visit_items(stretch, stretch->first_item, stretch->first_item + stretch->item_count, visitor);
}

static inline const char *phrase_text(const struct timeline *timeline, struct phrase phrase)
{
    return phrase.text ? phrase.text : string_of(timeline->strings, phrase.id);
}

/* Tells apart the tracks of counters, one for each of their values. */
static inline uint64_t counter_key(const struct timeline *timeline, const struct event *event, const char *key)
{
    const char *name = phrase_text(timeline, event->name);
    return hash_mix(hash_mix(hash_bytes(name, strlen(name)))) ^ hash_bytes(key, strlen(key));
}

/* Only a slice has an end of its own. */
static inline int64_t event_end_ns(const struct event *event)
{
    return event->kind == EVENT_SLICE ? MAX(event->start_ns, event->end_ns) : event->start_ns;
}

/* No arrow can lead to a counter. */
static inline size_t event_flow_count(const struct event *event)
{
    return event->kind == EVENT_COUNTER ? 0 : event->flow_count;
}

#endif
