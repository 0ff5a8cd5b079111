#include "parser/export/perfetto/plan.h"

#include <inttypes.h>

#include "common/search.h"
#include "common/sort.h"
#include "parser/export/events.h"

struct lane_key {
    uint64_t process, tid;
};

/* Either end of an arrow. */
struct flow_end {
    uint64_t id;
    int64_t ns;
    uint32_t number;
    uint16_t kind;
    bool ends;
};

/* What the one pass over the events gathers. */
struct survey {
    struct trace_plan *plan;
    struct item_start next;
    struct set lane_index;
    ARRAY(struct lane_key) lanes;
    ARRAY(uint32_t) track_of_lane;
    ARRAY(const struct flow_kind *) flow_kinds;
    ARRAY(struct span) spans;
    ARRAY(struct flow_end) flow_ends;
};

static uint32_t add_track(struct trace_plan *plan, struct track track)
{
    if (!track.name || array_add(plan->store, &plan->tracks, track))
        return NO_INDEX;
    return (uint32_t)plan->tracks.count - 1;
}

/* `name` counts only if the lane is new, and may be NULL. */
static uint32_t lane_track(struct survey *survey, uint32_t process, uint64_t tid, const char *name)
{
    struct store *store = survey->plan->store;
    struct lane_key key = {process, tid};
    uint32_t lane = set_intern(store, &survey->lane_index, &survey->lanes, &key);
    if (lane < survey->track_of_lane.count)
        return survey->track_of_lane.at[lane];
    if (lane == NO_INDEX)
        return NO_INDEX;
    if (!name)
        name = store_printf(store, "%" PRIu64, tid);
    uint32_t track = add_track(survey->plan, (struct track){.process = process, .name = name});
    return array_add(store, &survey->track_of_lane, track) ? NO_INDEX : track;
}

static uint64_t counter_key(const struct trace_plan *plan, const struct event *event, const char *key)
{
    const char *name = phrase_text(plan->timeline, event->name);
    return hash_mix(hash_mix(hash_bytes(name, strlen(name))) + event->process) ^ hash_bytes(key, strlen(key));
}

uint32_t plan_counter_track(const struct trace_plan *plan, const struct event *event, const char *key)
{
    return map_get(&plan->counter_tracks, counter_key(plan, event, key));
}

/* Named as Perfetto names the counters of a JSON trace. */
static int survey_counter(struct trace_plan *plan, const struct event *event)
{
    for (size_t i = 0; i < event->argument_count; i++) {
        const char *key = event->arguments[i].key;
        uint32_t *track = map_slot(plan->store, &plan->counter_tracks, counter_key(plan, event, key));
        if (track && *track == NO_INDEX) {
            const char *name = store_printf(plan->store, "%s %s", phrase_text(plan->timeline, event->name), key);
            *track = add_track(plan, (struct track){.process = event->process, .is_counter = true, .name = name});
        }
        if (!track || *track == NO_INDEX)
            return -1;
    }
    return 0;
}

static int survey_flow(struct survey *survey, const struct flow *flow, int64_t ns)
{
    struct store *store = survey->plan->store;
    size_t kind = 0;
    while (kind < survey->flow_kinds.count && strcmp(survey->flow_kinds.at[kind]->category, flow->kind->category) != 0)
        kind++;
    if (kind == survey->flow_kinds.count && array_add(store, &survey->flow_kinds, flow->kind))
        return -1;
    struct flow_end end = {
        .id = flow->id, .ns = ns, .number = survey->next.flow_end++, .kind = (uint16_t)kind, .ends = flow->ends};
    return array_add(store, &survey->flow_ends, end);
}

static int survey_event(void *context, const struct event *event)
{
    struct survey *survey = context;
    struct trace_plan *plan = survey->plan;
    struct span span = {.start_ns = event->start_ns, .end_ns = event->start_ns, .event = survey->next.event++};
    if (event->kind == EVENT_SLICE)
        span.end_ns = slice_end_ns(event);
    plan->earliest_ns = MIN(plan->earliest_ns, span.start_ns);
    plan->latest_ns = MAX(plan->latest_ns, span.end_ns);
    if (event->kind == EVENT_COUNTER)
        return survey_counter(plan, event);
    if (event->kind == EVENT_OPEN_SLICE)
        span.end_ns = INT64_MAX;
    for (size_t i = 0; i < event->flow_count; i++)
        if (survey_flow(survey, &event->flows[i], event->start_ns))
            return -1;
    span.track = lane_track(survey, event->process, event->tid, NULL);
    if (span.track == NO_INDEX)
        return -1;
    return array_add(plan->store, &survey->spans, span);
}

static int visit(const struct series *series, size_t index, int (*receive)(void *context, const struct event *event),
                 void *context)
{
    struct events events; /* not cleared, since its event is large and is written before it is read */
    events.cursor = NULL;
    events.receive = receive;
    events.context = context;
    events.failed = false;
    events.event.process = series->process;
    series->write(series, index, &events);
    return events.failed ? -1 : 0;
}

static int survey_timeline(struct survey *survey, const struct progress *progress)
{
    struct trace_plan *plan = survey->plan;
    array_each(lane, &plan->timeline->lanes)
        if (lane_track(survey, lane->process, lane->tid, lane->name) == NO_INDEX)
            return -1;
    array_each(series, &plan->timeline->series) {
        if (array_add(plan->store, &plan->first_items, (uint32_t)plan->items.count))
            return -1;
        for (size_t i = 0; i < series->count; i++)
            if (progress_cancelled(progress) || array_add(plan->store, &plan->items, survey->next) ||
                visit(series, i, survey_event, survey))
                return -1;
    }
    return array_add(plan->store, &plan->items, survey->next);
}

static bool same_flow(const struct flow_end *a, const struct flow_end *b)
{
    return a->kind == b->kind && a->id == b->id;
}

/* By flow, then by time, where a start comes before an end. */
DEFINE_SORT(sort_flow_ends, struct flow_end, BY_FIELD(kind, BY_FIELD(id, BY_FIELD(ns, a->ends < b->ends))))

/* Each end gets an arrow from the last start before it, or from the first start if a clock error put it earlier. */
static void number_arrows_of_flow(struct trace_plan *plan, const struct flow_end *first, const struct flow_end *past)
{
    const struct flow_end *start = first;
    while (start < past && start->ends)
        start++;
    for (const struct flow_end *end = first; start < past && end < past; end++) {
        if (!end->ends) {
            start = end;
            continue;
        }
        struct arrows *leaving = &plan->arrows_of_end[start->number];
        if (!leaving->count++)
            leaving->first = plan->arrow_count;
        plan->arrows_of_end[end->number] = (struct arrows){.first = plan->arrow_count++, .count = 1};
    }
}

static int number_arrows(struct trace_plan *plan, struct flow_end *ends, size_t count)
{
    plan->arrows_of_end = store_alloc(plan->store, count, sizeof *plan->arrows_of_end);
    if (!plan->arrows_of_end || sort_flow_ends(plan->store, ends, count))
        return -1;
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && same_flow(&ends[first], &ends[past]))
            past++;
        number_arrows_of_flow(plan, ends + first, ends + past);
    }
    return 0;
}

int trace_plan_make(struct trace_plan *plan, const struct timeline *timeline, const struct progress *progress)
{
    struct store *store = timeline->store;
    *plan = (struct trace_plan){.timeline = timeline, .store = store, .earliest_ns = INT64_MAX, .latest_ns = INT64_MIN};
    struct survey survey = {.plan = plan};
    bool failed =
        survey_timeline(&survey, progress) || number_arrows(plan, survey.flow_ends.at, survey.flow_ends.count);
    array_free(store, &survey.flow_ends);
    if (!failed) {
        plan->track_of_event = store_alloc(store, survey.next.event, sizeof *plan->track_of_event);
        failed = !plan->track_of_event || plan_nest(plan, survey.spans.at, survey.spans.count);
    }
    array_free(store, &survey.spans);
    array_free(store, &survey.flow_kinds);
    array_free(store, &survey.track_of_lane);
    array_free(store, &survey.lanes);
    set_free(store, &survey.lane_index);
    return failed ? -1 : 0;
}

void trace_plan_free(struct trace_plan *plan)
{
    array_free(plan->store, &plan->first_items);
    array_free(plan->store, &plan->items);
    array_free(plan->store, &plan->tracks);
    array_free(plan->store, &plan->late_events);
    map_free(plan->store, &plan->counter_tracks);
    store_free(plan->store, plan->track_of_event);
    store_free(plan->store, plan->arrows_of_end);
}

uint32_t plan_item_of_event(const struct trace_plan *plan, uint32_t event)
{
    return (uint32_t)COUNT_LEADING(item, &plan->items, item->event <= event) - 1;
}

int plan_visit_item(const struct trace_plan *plan, uint32_t item,
                    int (*receive)(void *context, const struct event *event), void *context)
{
    size_t series = COUNT_LEADING(first, &plan->first_items, *first <= item) - 1;
    return visit(&plan->timeline->series.at[series], item - plan->first_items.at[series], receive, context);
}
