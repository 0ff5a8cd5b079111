/*
 * What a timeline's events need before they can be written in any order, by any thread: a track on which each slice
 * nests, and an id for each arrow. Items, events and flow ends are numbered in the order of the series.
 */
#ifndef PARSER_EXPORT_PERFETTO_PLAN_H
#define PARSER_EXPORT_PERFETTO_PLAN_H

#include "parser/export/timeline.h"

/* The reader keeps the file's order among equal times. Where that would mispair a slice, the slice is written last. */
#define LATE_EVENT (1u << 31)

struct item_start {
    uint32_t event, flow_end;
};

struct track {
    uint32_t process;
    bool is_counter;
    const char *name;
};

struct arrows {
    uint32_t first, count;
};

/* A slice or an instant. */
struct span {
    int64_t start_ns, end_ns; /* an open slice ends at INT64_MAX */
    uint32_t track, event;
};

struct trace_plan {
    const struct timeline *timeline;
    struct store *store;
    ARRAY(uint32_t) first_items;    /* by series */
    ARRAY(struct item_start) items; /* with one more at the end */
    ARRAY(struct track) tracks;
    struct map counter_tracks;   /* see plan_counter_track */
    uint32_t *track_of_event;    /* may have LATE_EVENT set */
    ARRAY(uint32_t) late_events; /* in the order in which to write them */
    struct arrows *arrows_of_end;
    uint32_t arrow_count;
    int64_t earliest_ns, latest_ns;
};

/* Returns -1 without memory or when cancelled. trace_plan_free is due even then. */
int trace_plan_make(struct trace_plan *plan, const struct timeline *timeline, const struct progress *progress);
void trace_plan_free(struct trace_plan *plan);

/* Sorts the spans, and moves those that overlap without nesting to further tracks of the same name. */
int plan_nest(struct trace_plan *plan, struct span *spans, size_t count);

/* Calls `receive` for each event of one item, until it returns non-zero. Texts last for the call. */
int plan_visit_item(const struct trace_plan *plan, uint32_t item,
                    int (*receive)(void *context, const struct event *event), void *context);
uint32_t plan_item_of_event(const struct trace_plan *plan, uint32_t event);
/* The track of one of a counter's values. */
uint32_t plan_counter_track(const struct trace_plan *plan, const struct event *event, const char *key);

static inline const char *phrase_text(const struct timeline *timeline, struct phrase phrase)
{
    return phrase.text ? phrase.text : string_of(timeline->strings, phrase.id);
}

static inline int64_t slice_end_ns(const struct event *event)
{
    return MAX(event->start_ns, event->end_ns);
}

#endif
