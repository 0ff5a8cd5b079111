/*
 * Gives the events of one process their tracks, in a sweep through time. Stretches are visited by their earliest
 * events, so only the spans of stretches that overlap are held at once.
 */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/export/perfetto/nesting.h"

struct sweep {
    const struct trace_plan *plan;
    struct process_plan *process;
    struct visitor visitor;
    uint32_t next_flow_end;
    ARRAY(const struct stretch *) stretches;
    ARRAY(struct span) waiting;
    size_t left_waiting; /* by the last call of nest_spans */
    struct nesting nesting;
};

static inline bool goes_first_at_one_instant(const struct span *a, const struct span *b)
{
    if (span_precedence(a) != span_precedence(b))
        return span_precedence(a) > span_precedence(b);
    return a->place < b->place;
}

DEFINE_SORT(sort_spans, struct span, BY_FIELD(start_ns, goes_first_at_one_instant(a, b)))
DEFINE_SORT(sort_stretches, const struct stretch *, (*a)->earliest_ns < (*b)->earliest_ns)
DEFINE_SORT(sort_moved, struct moved_slice, a->place < b->place)

/* NO_INDEX without memory, which a name of NULL stands for too. */
static uint32_t add_track(struct sweep *sweep, struct map *tracks, uint64_t key, struct track track)
{
    uint32_t index = (uint32_t)sweep->process->tracks.count;
    if (!track.name || array_add(sweep->plan->store, &sweep->process->tracks, track) ||
        map_put(sweep->plan->store, tracks, key, index))
        return NO_INDEX;
    return index;
}

/* A lane that was not declared is called by its number. */
static uint32_t lane_track(struct sweep *sweep, uint64_t tid)
{
    uint32_t track = map_get(&sweep->process->lane_tracks, tid);
    if (track != NO_INDEX)
        return track;
    const char *name = store_printf(sweep->plan->store, "%" PRIu64, tid);
    return add_track(sweep, &sweep->process->lane_tracks, tid, (struct track){.name = name});
}

/* Named as Perfetto names the counters of a JSON trace. */
static int add_counter_tracks(struct sweep *sweep, const struct event *event)
{
    const struct timeline *timeline = sweep->plan->timeline;
    struct map *tracks = &sweep->process->counter_tracks;
    for (size_t i = 0; i < event->argument_count; i++) {
        const char *value = event->arguments[i].key;
        uint64_t key = counter_key(timeline, event, value);
        if (map_get(tracks, key) != NO_INDEX)
            continue;
        const char *name = store_printf(sweep->plan->store, "%s %s", phrase_text(timeline, event->name), value);
        if (add_track(sweep, tracks, key, (struct track){.name = name, .is_counter = true}) == NO_INDEX)
            return -1;
    }
    return 0;
}

static int take_event(void *context, const struct event *event)
{
    struct sweep *sweep = context;
    uint64_t place = sweep->visitor.place++;
    if (event->kind == EVENT_COUNTER)
        return add_counter_tracks(sweep, event);
    uint32_t track = lane_track(sweep, event->tid), first_flow_end = sweep->next_flow_end;
    if (track == NO_INDEX)
        return -1;
    sweep->next_flow_end += (uint32_t)event->flow_count;
    return array_add(sweep->plan->store, &sweep->waiting,
                     (struct span){.start_ns = event->start_ns,
                                   .end_ns = event->kind == EVENT_OPEN_SLICE ? INT64_MAX : event_end_ns(event),
                                   .place = place,
                                   .track = track,
                                   .first_flow_end = first_flow_end});
}

/* Nests the waiting spans that start before all of the stretch that comes next, or all if that is NULL. */
static int nest_spans(struct sweep *sweep, const struct stretch *next)
{
    struct span *spans = sweep->waiting.at;
    size_t count = sweep->waiting.count, done = 0;
    /* Where little could be nested, waiting for as many again keeps the sorting from taking quadratic time. */
    if (!count || (next && count < 2 * sweep->left_waiting))
        return 0;
    if (sort_spans(sweep->plan->store, spans, count))
        return -1;
    for (; done < count && (!next || spans[done].start_ns < next->earliest_ns); done++)
        if (nesting_add(&sweep->nesting, &spans[done]))
            return -1;
    memmove(spans, spans + done, (count - done) * sizeof *spans);
    sweep->waiting.count = sweep->left_waiting = count - done;
    return 0;
}

static int sweep_process(struct sweep *sweep, uint32_t process)
{
    const struct trace_plan *plan = sweep->plan;
    array_each(lane, &plan->timeline->lanes)
        if (lane->process == process &&
            add_track(sweep, &sweep->process->lane_tracks, lane->tid, (struct track){.name = lane->name}) == NO_INDEX)
            return -1;
    array_each(stretch, &plan->stretches)
        if (stretch->series->process == process && array_add(plan->store, &sweep->stretches, stretch))
            return -1;
    if (sort_stretches(plan->store, sweep->stretches.at, sweep->stretches.count))
        return -1;
    array_each(stretch, &sweep->stretches) {
        sweep->next_flow_end = (uint32_t)(*stretch)->first_flow_end;
        if (progress_cancelled(plan->progress) || nest_spans(sweep, *stretch) ||
            visit_stretch(*stretch, &sweep->visitor))
            return -1;
    }
    if (nest_spans(sweep, NULL))
        return -1;
    return sort_moved(plan->store, sweep->process->moved.at, sweep->process->moved.count);
}

int plan_tracks(const struct trace_plan *plan, uint32_t process)
{
    struct sweep sweep = {.plan = plan,
                          .process = &plan->processes[process],
                          .visitor = {.receive = take_event, .context = &sweep},
                          .nesting = {.store = plan->store, .process = &plan->processes[process]}};
    int result = sweep_process(&sweep, process);
    nesting_free(&sweep.nesting);
    array_free(plan->store, &sweep.waiting);
    array_free(plan->store, &sweep.stretches);
    return result;
}
