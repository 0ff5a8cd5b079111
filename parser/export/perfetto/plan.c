#include "parser/export/perfetto/plan.h"

#include "common/machine.h"
#include "parser/export/events.h"

enum { STRETCH_ITEMS = 2048 };

int visit_items(const struct stretch *stretch, uint32_t first, uint32_t end, struct visitor *visitor)
{
    const struct series *series = stretch->series;
    struct events events; /* not cleared, since its event is large and is written before it is read */
    events.cursor = NULL;
    events.receive = visitor->receive;
    events.context = visitor->context;
    events.failed = false;
    events.event.process = series->process;
    for (uint32_t item = first; item < end && !events.failed; item++) {
        visitor->place = (uint64_t)item << PLACE_ITEM_SHIFT;
        series->write(series, stretch->first_in_series + (item - stretch->first_item), &events);
    }
    return events.failed ? -1 : 0;
}

static int cut_into_stretches(struct trace_plan *plan)
{
    array_each(series, &plan->timeline->series) {
        for (size_t first = 0; first < series->count; first += STRETCH_ITEMS) {
            struct stretch stretch = {.series = series,
                                      .first_in_series = first,
                                      .first_item = (uint32_t)plan->item_count,
                                      .item_count = (uint32_t)MIN(STRETCH_ITEMS, series->count - first),
                                      .earliest_ns = INT64_MAX,
                                      .latest_ns = INT64_MIN};
            if (array_add(plan->store, &plan->stretches, stretch))
                return -1;
            plan->item_count += stretch.item_count;
        }
    }
    return 0;
}

static int survey_event(void *context, const struct event *event)
{
    struct stretch *stretch = context;
    stretch->earliest_ns = MIN(stretch->earliest_ns, event->start_ns);
    stretch->latest_ns = MAX(stretch->latest_ns, event_end_ns(event));
    stretch->flow_end_count += event_flow_count(event);
    for (size_t i = 0; i < event_flow_count(event); i++) {
        stretch->starts_flows |= !event->flows[i].ends;
        stretch->ends_flows |= event->flows[i].ends;
    }
    return 0;
}

static int survey_stretch(void *context, size_t index)
{
    struct trace_plan *plan = context;
    struct stretch stretch = plan->stretches.at[index]; /* a copy, since another thread has the neighbour */
    visit_stretch(&stretch, &(struct visitor){.receive = survey_event, .context = &stretch});
    plan->stretches.at[index] = stretch;
    return progress_cancelled(plan->progress);
}

static int survey(struct trace_plan *plan, unsigned jobs)
{
    if (parallel_for(jobs, plan->stretches.count, survey_stretch, plan))
        return -1;
    array_each(stretch, &plan->stretches) {
        stretch->first_flow_end = plan->flow_end_count;
        plan->flow_end_count += stretch->flow_end_count;
        plan->earliest_ns = MIN(plan->earliest_ns, stretch->earliest_ns);
        plan->latest_ns = MAX(plan->latest_ns, stretch->latest_ns);
    }
    return 0;
}

/* The arrows are one part, and the tracks of each process another. */
static int plan_part(void *plan, size_t part)
{
    if (part == 0)
        return plan_arrows(plan);
    return plan_tracks(plan, (uint32_t)part - 1);
}

int trace_plan_make(struct trace_plan *plan, const struct timeline *timeline, const struct outputs *outputs)
{
    *plan = (struct trace_plan){.timeline = timeline,
                                .progress = outputs->progress,
                                .store = timeline->store,
                                .earliest_ns = INT64_MAX,
                                .latest_ns = INT64_MIN};
    plan->processes = store_alloc(plan->store, timeline->processes.count, sizeof *plan->processes);
    if (!plan->processes || cut_into_stretches(plan))
        return -1;
    unsigned jobs = (unsigned)MIN(outputs->jobs, plan->item_count / STRETCH_ITEMS + 1);
    if (survey(plan, jobs) || parallel_for(jobs, 1 + timeline->processes.count, plan_part, plan))
        return -1;
    for (size_t i = 0; i < timeline->processes.count; i++) {
        struct process_plan *process = &plan->processes[i];
        process->first_track = plan->track_count;
        process->first_late = plan->late_count;
        plan->track_count += process->tracks.count;
        plan->late_count += process->late.count;
    }
    return 0;
}

void trace_plan_free(struct trace_plan *plan)
{
    for (size_t i = 0; plan->processes && i < plan->timeline->processes.count; i++) {
        struct process_plan *process = &plan->processes[i];
        array_free(plan->store, &process->tracks);
        map_free(plan->store, &process->lane_tracks);
        map_free(plan->store, &process->counter_tracks);
        array_free(plan->store, &process->moved);
        array_free(plan->store, &process->late);
    }
    store_free(plan->store, plan->processes);
    array_free(plan->store, &plan->stretches);
    store_free(plan->store, plan->arrow_of_end);
    array_free(plan->store, &plan->further_arrows);
}
