/* The ranks are written one after the other, so that only one is in memory at a time. */
#include "parser/export/merged_timeline.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/machine.h"
#include "parser/export/events.h"
#include "parser/export/export.h"
#include "parser/export/perfetto/perfetto.h"

/* Streams are lanes too, and have 16 bits. */
enum { STEP_LANE = 1 << 16, COMMUNICATION_LANE };

struct retiming {
    const struct rank_clock *clock;
    int (*receive)(void *context, const struct event *event);
    void *context;
};

static int receive_retimed(void *context, const struct event *event)
{
    const struct retiming *retiming = context;
    struct event moved = *event;
    moved.start_ns = job_time_ns(retiming->clock, event->start_ns);
    moved.end_ns = event->kind == EVENT_SLICE ? job_time_ns(retiming->clock, event->end_ns) : moved.start_ns;
    return retiming->receive(retiming->context, &moved);
}

/* Stands in for the series that is its item. Perfetto's writer can shift times, but a drift stretches them. */
static void write_retimed(const struct series *series, size_t index, struct events *events)
{
    const struct series *original = series->item;
    struct retiming retiming = {.clock = series->context, .receive = events->receive, .context = events->context};
    events->receive = receive_retimed;
    events->context = &retiming;
    original->write(original, index, events);
    events->receive = retiming.receive;
    events->context = retiming.context;
}

static int add_retimed(struct perfetto *trace, struct timeline *timeline, const struct rank *first, size_t count)
{
    struct series *originals = store_alloc(timeline->store, timeline->series.count + 1, sizeof *originals);
    if (!originals)
        return error_no_memory(trace->outputs->error);
    for (size_t i = 0; i < timeline->series.count; i++) {
        originals[i] = timeline->series.at[i];
        timeline->series.at[i] = (struct series){.process = originals[i].process,
                                                 .count = originals[i].count,
                                                 .write = write_retimed,
                                                 .context = &first->clock,
                                                 .item = &originals[i]};
    }
    char title[64];
    snprintf(title, sizeof title, count > 1 ? "Ranks %" PRId64 "-%" PRId64 : "Rank %" PRId64, first->id,
             first[count - 1].id);
    return perfetto_add(trace, timeline, title, 0);
}

static void write_collective(const struct series *series, size_t index, struct events *events)
{
    const struct collective_run *collective = &((const struct group_member *)series->item)->collectives.at[index];
    event_slice(events, COMMUNICATION_LANE, INTERNED(collective->type), collective->start_ns, collective->end_ns);
    event_text(events, "Group", INTERNED(collective->group));
    event_end(events);
}

static void write_step(const struct series *series, size_t index, struct events *events)
{
    const struct rank_step *step = &((const struct rank *)series->item)->steps.at[index];
    char name[32];
    if (step->start_ns == UNKNOWN)
        return;
    snprintf(name, sizeof name, "Step %" PRId64, step->id);
    event_slice(events, STEP_LANE, PHRASE(name), step->start_ns, step->start_ns + step->split.whole_ns);
    event_end(events);
}

/* A summary has only steps and collectives. */
static int sketch_rank(struct timeline *timeline, const struct job *job, const struct rank *rank)
{
    struct process hardware = {
        .pid = (uint64_t)rank->device + 1, .sort_index = PROCESS_HARDWARE, .name = "Ascend Hardware", .label = "NPU"};
    uint32_t process = timeline_process(timeline, hardware);
    struct series steps = {.process = process, .count = rank->steps.count, .write = write_step, .item = rank};
    if (process == NO_INDEX || timeline_lane(timeline, process, STEP_LANE, "Steps") ||
        timeline_lane(timeline, process, COMMUNICATION_LANE, "Communication") || timeline_add(timeline, steps))
        return -1;
    array_each(index, &rank->members) {
        const struct group_member *member = &job->members.at[*index];
        struct series collectives = {
            .process = process, .count = member->collectives.count, .write = write_collective, .item = member};
        if (timeline_add(timeline, collectives))
            return -1;
    }
    return 0;
}

static int add_input(struct perfetto *trace, struct job *job, const struct job_options *options,
                     const struct job_input *taken)
{
    struct error *error = trace->outputs->error;
    const struct input *input = &job->inputs.at[taken->input];
    const struct rank *ranks = &job->ranks.at[taken->first_rank];
    struct timeline timeline = {.store = job->store, .strings = &job->strings};
    struct model *model = NULL;
    int result = 0;
    if (input->kind == INPUT_SUMMARY) {
        for (size_t i = 0; !result && i < taken->rank_count; i++)
            result = sketch_rank(&timeline, job, &ranks[i]);
    } else {
        model = input_load(input, &options->load, error);
        if (!model)
            return -1;
        result = model_timeline(model, &timeline);
    }
    result = result ? error_no_memory(error) : add_retimed(trace, &timeline, ranks, taken->rank_count);
    model_free(model);
    return result;
}

int job_write_timeline(struct job *job, const struct job_options *options, const char *path, struct error *error)
{
    struct path folder;
    const char *name = path_name(path);
    struct outputs outputs = {.store = job->store,
                              .strings = &job->strings,
                              .jobs = jobs_within(options->load.jobs, options->load.memory_limit),
                              .error = error};
    struct perfetto trace;
    if (path_format(&folder, error, "%.*s.", (int)(name - path), path))
        return -1;
    int result = outputs_open(&outputs, folder.text);
    if (!result) {
        result = perfetto_open(&trace, &outputs, name);
        for (size_t i = 0; !result && i < job->taken.count; i++)
            result = add_input(&trace, job, options, &job->taken.at[i]);
        result = perfetto_close(&trace) || result || outputs_commit(&outputs, NULL, NULL) ? -1 : 0;
    }
    outputs_close(&outputs);
    return result;
}
