/* All ranks in one Perfetto trace, one after the other, so that only one is in memory at a time. */
#include <inttypes.h>
#include <stdio.h>

#include "parser/export/events.h"
#include "parser/export/export.h"
#include "parser/export/perfetto/perfetto.h"
#include "parser/ranks/job.h"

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
    struct retiming retiming = {series->context, events->receive, events->context};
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
        timeline->series.at[i] =
            (struct series){originals[i].process, originals[i].count, write_retimed, &first->clock, &originals[i]};
    }
    char title[64];
    snprintf(title, sizeof title, count > 1 ? "Ranks %" PRId64 "-%" PRId64 : "Rank %" PRId64, first->id,
             first[count - 1].id);
    return perfetto_add(trace, timeline, title, 0);
}

static uint64_t run_lane(const struct run *run)
{
    return run->stream == UNKNOWN_STREAM ? COMMUNICATION_LANE : run->stream;
}

static void write_run(const struct series *series, size_t index, struct events *events)
{
    const struct profile *profile = series->context;
    const struct run *run = &((const struct profile_device *)series->item)->runs[index];
    const struct kernel *kernel = run_kernel(profile, run);
    event_slice(events, run_lane(run), PHRASE(profile_text(profile, kernel->name)), run->start_ns, run->end_ns);
    event_text(events, "Type", PHRASE(profile_text(profile, kernel->type)));
    event_text(events, "Input Shapes", PHRASE(profile_text(profile, kernel->shapes)));
    event_end(events);
}

static void write_meeting(const struct series *series, size_t index, struct events *events)
{
    const struct meeting *meeting = &((const struct group_member *)series->item)->meetings.at[index];
    event_slice(events, COMMUNICATION_LANE, INTERNED(meeting->type), meeting->start_ns, meeting->end_ns);
    event_text(events, "Group", INTERNED(meeting->group));
    event_end(events);
}

static void write_step(const struct series *series, size_t index, struct events *events)
{
    const struct rank_step *step = &((const struct rank *)series->item)->steps.at[index];
    char name[32];
    snprintf(name, sizeof name, "Step %" PRId64, step->id);
    event_slice(events, STEP_LANE, PHRASE(name), step->start_ns, step->start_ns + step->split.whole_ns);
    event_end(events);
}

/* Without a capture: the operators of the tables if there are any, or else the collectives of the summary. */
static int sketch_rank(struct timeline *timeline, const struct job *job, const struct rank *rank,
                       struct profile *profile)
{
    uint32_t process = timeline_process(
        timeline, (struct process){(uint64_t)rank->device + 1, PROCESS_HARDWARE, "Ascend Hardware", "NPU"});
    if (process == NO_INDEX || timeline_lane(timeline, process, STEP_LANE, "Steps") ||
        timeline_lane(timeline, process, COMMUNICATION_LANE, "Communication") ||
        timeline_add(timeline, (struct series){process, rank->steps.count, write_step, NULL, rank}))
        return -1;
    const struct profile_device *device = profile && !profile->is_unplaced && rank->device != UNKNOWN
                                              ? profile_device(profile, (uint16_t)rank->device)
                                              : NULL;
    for (size_t i = 0; device && i < device->run_count; i++)
        if (timeline_lane(timeline, process, run_lane(&device->runs[i]), "Stream %" PRIu32, device->runs[i].stream))
            return -1;
    if (device)
        return timeline_add(timeline, (struct series){process, device->run_count, write_run, profile, device});
    array_each(index, &rank->members) {
        const struct group_member *member = &job->members.at[*index];
        if (timeline_add(timeline, (struct series){process, member->meetings.count, write_meeting, NULL, member}))
            return -1;
    }
    return 0;
}

static int add_input(struct perfetto *trace, struct job *job, const struct job_options *options,
                     const struct rank *first, size_t count)
{
    struct error *error = trace->outputs->error;
    const struct input *input = &job->inputs.at[first->input];
    struct profile *profile = NULL;
    if (input->kind != INPUT_SUMMARY && !(profile = input_load(input, &options->load, &options->filter, error)))
        return -1;
    const struct model *model = profile && !profile->is_filtered ? profile->model : NULL;
    struct timeline timeline = {.store = profile ? profile->store : job->store,
                                .strings = model ? &model->strings : &job->strings};
    int result = model ? model_timeline(model, &timeline) : 0;
    for (size_t i = 0; !model && !result && i < count; i++)
        result = sketch_rank(&timeline, job, &first[i], profile);
    result = result ? error_no_memory(error) : add_retimed(trace, &timeline, first, count);
    profile_free(profile);
    return result;
}

int job_write_timeline(struct job *job, const struct job_options *options, const char *path, struct error *error)
{
    struct path folder;
    const char *name = path_name(path);
    struct outputs outputs = {.store = job->store, .strings = &job->strings, .jobs = 1, .error = error};
    struct perfetto trace;
    if (path_format(&folder, error, "%.*s.", (int)(name - path), path))
        return -1;
    int result = outputs_open(&outputs, folder.text);
    if (!result) {
        result = perfetto_open(&trace, &outputs, name);
        for (size_t first = 0, end = 0; !result && first < job->ranks.count; first = end) {
            while (end < job->ranks.count && job->ranks.at[end].input == job->ranks.at[first].input)
                end++;
            result = add_input(&trace, job, options, &job->ranks.at[first], end - first);
        }
        result = perfetto_close(&trace) || result || outputs_commit(&outputs, NULL, NULL) ? -1 : 0;
    }
    outputs_close(&outputs);
    return result;
}
