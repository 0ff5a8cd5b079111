/* Reads msprof_*.json and trace_view.json: tells the kind of each event, and whether the timeline is whole. */
#include <inttypes.h>

#include "parser/import/timeline_reading.h"

/* The vendor packs a pid from the process's own, five bits of sort index and five bits of device. */
enum { PID_DEVICE_BITS = 5, PID_PROCESS_SHIFT = 10, MOST_PROCESSES = 1 << 16 };

struct timeline_process *present_process(struct timeline_reading *reading)
{
    uint64_t key = member_hash(reading->event, EVENT_PID);
    uint32_t index = map_get(&reading->process_indexes, key);
    if (index != NO_INDEX)
        return &reading->processes.at[index];
    if (reading->processes.count == MOST_PROCESSES) {
        error_set(reading->import->error, "%s has more than %d processes", reading->model->path, MOST_PROCESSES);
        return NULL;
    }
    uint64_t pid = member_number(reading->event, EVENT_PID, UINT64_MAX);
    struct timeline_process process = {0};
    if (pid != UINT64_MAX && pid >> PID_PROCESS_SHIFT) {
        process.device_id = pid % (1 << PID_DEVICE_BITS);
        if (!reading->model->capture.pid)
            reading->model->capture.pid = (uint32_t)(pid >> PID_PROCESS_SHIFT);
    }
    index = map_intern(reading->store, &reading->process_indexes, key, &reading->processes, process);
    return index == NO_INDEX ? NULL : &reading->processes.at[index];
}

static int take_metadata(struct timeline_reading *reading)
{
    struct trace_event *event = reading->event;
    const char *label = model_text(reading->model, member_text(event, ARG_LABELS));
    string_id name = member_text(event, ARG_NAME);
    const char *text = model_text(reading->model, name);
    uint64_t device_id;
    if (member_is(event, EVENT_NAME, "process_name"))
        reading->has_damage_marker |= starts_with(text, DAMAGE_PROCESS);
    bool names_device = starts_with(label, "NPU ") && parse_u64(label + strlen("NPU "), &device_id);
    bool names_lane =
        member_is(event, EVENT_NAME, "thread_name") && (starts_with(text, "Group ") || starts_with(text, "Plane "));
    if (!names_device && !names_lane)
        return 0;
    struct timeline_process *process = present_process(reading);
    if (!process)
        return -1;
    if (names_lane)
        return map_put(reading->store, &process->lane_names, reading->lane, name);
    process->device_id = (uint32_t)MIN(device_id, LARGEST_DEVICE_ID);
    return 0;
}

/* Connection ids tie tasks to CANN's calls, and the framework's layer pairs its own spans. These arrows remain. */
static int take_arrow(struct timeline_reading *reading, bool ends)
{
    const struct trace_event *event = reading->event;
    enum arrow_kind kind = ARROW_FROM_OP;
    if (member_is(event, EVENT_CATEGORY, "MsTx"))
        kind = ARROW_FROM_MARK;
    else if (!member_is(event, EVENT_CATEGORY, "async_npu"))
        return 0;
    struct spot spot = {.ns = member_ns(event, EVENT_TIME), .lane = reading->lane};
    uint64_t id = member_hash(event, EVENT_ID) + kind;
    if (!ends) {
        if (map_put(reading->store, &reading->arrow_ids, id, (uint32_t)reading->arrow_starts.count))
            return -1;
        return array_add(reading->store, &reading->arrow_starts, spot);
    }
    /* torch_npu's id is the kernel's start, which two kernels can share. Each end then follows its own start. */
    struct arrow_end end = {.spot = spot, .id = id, .start = map_get(&reading->arrow_ids, id), .kind = kind};
    struct timeline_process *process = present_process(reading);
    if (process)
        return array_add(reading->store, &process->arrow_ends, end);
    return -1;
}

/* NULL for a slice that the model derives itself, such as the overlap analysis, or has no place for. */
static event_taker *taker_of_slice(const struct trace_event *event)
{
    static const struct {
        enum member argument;
        event_taker *take;
    } by_argument[] = {
        {ARG_LEVEL, take_call},           {ARG_TASK_TYPE, take_task}, {ARG_SOURCE, take_transfer},
        {ARG_ALGORITHM, take_collective}, {ARG_MARK_TYPE, take_mark}, {ARG_STREAM, take_range},
    };
    static const struct {
        const char *category;
        event_taker *take;
    } by_category[] = {
        {"cpu_op", take_framework_op}, {"python_function", take_frame},  {"enqueue", take_enqueue},
        {"dequeue", take_dequeue},     {"GC", take_garbage_collection},  {"Iteration Time", take_step},
        {"Reduce", take_step_span},    {"GetNext Time", take_step_span},
    };
    /* Slices of CCUs, blocks, fusion parts and DPUs name a task as well, but have no connection to a call. */
    if (member_exists(event, ARG_OF_NO_TASK) && member_exists(event, ARG_TASK) && !member_exists(event, ARG_CONNECTION))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(by_argument); i++)
        if (member_exists(event, by_argument[i].argument))
            return by_argument[i].take;
    for (size_t i = 0; i < COUNT_OF(by_category); i++)
        if (member_is(event, EVENT_CATEGORY, by_category[i].category))
            return by_category[i].take;
    return NULL;
}

static int take_timed(struct timeline_reading *reading, event_taker *take, int64_t duration_ns)
{
    int64_t start_ns = member_ns(reading->event, EVENT_TIME), end_ns;
    if (__builtin_add_overflow(start_ns, duration_ns, &end_ns))
        end_ns = NO_TIME;
    if (!import_times(reading->import, start_ns, end_ns))
        return 0;
    reading->times = (struct interval){.start_ns = start_ns, .end_ns = end_ns};
    return take(reading);
}

static int take_event(void *context, struct trace_event *event)
{
    struct timeline_reading *reading = context;
    if (!member_exists(event, EVENT_PHASE) || event->members[EVENT_PHASE].length != 1)
        return 0;
    reading->event = event;
    reading->lane = (uint32_t)member_number(event, EVENT_TID, UINT64_MAX);
    char phase = *event->members[EVENT_PHASE].bytes;
    if (phase == 'X') {
        event_taker *take = taker_of_slice(event);
        reading->has_cann_events |= take == take_task || take == take_call || take == take_step;
        return take ? take_timed(reading, take, member_ns(event, EVENT_DURATION)) : 0;
    }
    if (phase == 's' || phase == 'f')
        return take_arrow(reading, phase == 'f');
    if (phase == 'M')
        return take_metadata(reading);
    if (phase == 'C' &&
        (member_exists(event, ARG_MHZ) || member_exists(event, ARG_KILOBYTES) || member_exists(event, ARG_SAMPLED)))
        return take_timed(reading, take_counter, 0);
    if ((phase == 'B' || phase == 'i') && member_exists(event, ARG_END))
        return take_timed(reading, member_exists(event, ARG_ALGORITHM) ? take_collective : take_task, 0);
    return 0;
}

/* What is before the break is kept, and the input is damaged. Beside a table, that is a failure to the caller. */
static int tell_break(struct timeline_reading *reading, const char *path, enum timeline_end end, uint64_t offset)
{
    const char *cause = end == TIMELINE_CUT ? "it is cut off" : "its JSON is malformed";
    if (end == TIMELINE_MALFORMED && !reading->has_cann_events && !reading->model->framework.threads.all.count)
        return error_set(reading->import->error,
                         "%s is not a timeline of msprof or torch_npu: expected a list of events at byte %" PRIu64,
                         path, offset);
    if (reading->import->builder.has_rows || !reading->has_cann_events)
        return error_set(reading->import->error, "%s is not a whole timeline: %s after byte %" PRIu64, path, cause,
                         offset);
    reading->model->stated_wholeness = CAPTURE_DAMAGED;
    model_note(reading->model, "%s is not a whole timeline: %s after byte %" PRIu64 ", and the later events are lost.",
               path_name(path), cause, offset);
    return 0;
}

int read_timeline(struct import *import, const char *const *paths, size_t count)
{
    struct model *model = import->builder.model;
    struct timeline_reading reading = {.import = import, .model = model, .store = model->store};
    for (size_t i = 0; i < count; i++) {
        uint64_t offset;
        enum timeline_end end =
            timeline_each_event(paths[i], &model->strings, take_event, &reading, &offset, import->error);
        if (end == TIMELINE_FAILED || (end != TIMELINE_WHOLE && tell_break(&reading, paths[i], end, offset)))
            return -1;
    }
    if (!reading.has_cann_events && !import->builder.has_rows)
        return error_set(import->error,
                         "%s is JSON, but has no task of an NPU and no call of CANN, as msprof_*.json and "
                         "trace_view.json have",
                         paths[0]);
    if (reading.has_damage_marker && model->stated_wholeness != CAPTURE_DAMAGED) {
        model->stated_wholeness = CAPTURE_DAMAGED;
        model_note(model, "Data was lost or rejected before %s was made: its first lane says what.",
                   path_name(paths[0]));
    }
    if (model_lacks(model, PART_KERNELS))
        model_note(model, "A timeline has no shapes or counters; the capture, its tables and its database have them.");
    import_has(import, PART_KERNELS | PART_TIMES | PART_MARKS);
    return finish_processes(&reading);
}
