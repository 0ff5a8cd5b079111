/* The timeline of a model: its parts, and those that show calls, tasks and what follows from them. */
#include <inttypes.h>

#include "parser/decode/host.h"
#include "parser/export/events.h"
#include "parser/export/timeline_replays.h"
#include "parser/export/usage.h"

static timeline_maker add_damage, add_calls, add_tasks, add_answer_steps, add_frequency, add_overlap;

static timeline_maker *const parts[] = {
    add_damage,      add_calls,     add_replay_arrows, add_tasks,        add_steps,        add_answer_steps,
    add_collectives, add_frequency, add_overlap,       add_user_marks,   add_aicpu_phases, add_memory,
    add_samples,     add_os_calls,  add_voltages,      add_ccu_missions, add_task_parts,   add_dpu_tasks,
};

const struct flow_kind host_to_device = {.category = "HostToDevice", .name = "HostToDevice", .numbered = true};

int model_timeline(const struct model *model, struct timeline *timeline)
{
    timeline->store = model->store;
    timeline->strings = &model->strings;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i](model, timeline))
            return -1;
    return 0;
}

uint32_t labelled_process(const struct model *model, struct timeline *timeline, uint32_t id, const char *label,
                          unsigned index, const char *name)
{
    enum { INDEX_SHIFT = 5, PID_SHIFT = 10, INDEXES = 32 };
    /* The vendor's fields have five bits each. What does not fit goes to the pid's, so that no two processes merge. */
    uint32_t pid = (model->capture.pid + index / INDEXES + 2 * (id / INDEXES)) << PID_SHIFT |
                   index % INDEXES << INDEX_SHIFT | id % INDEXES;
    if (!label)
        return NO_INDEX;
    return timeline_process(timeline, (struct process){.pid = pid, .sort_index = index, .name = name, .label = label});
}

uint32_t model_process(const struct model *model, struct timeline *timeline, const struct device *device,
                       unsigned index, const char *name)
{
    enum { HOST_ID = 31 };
    if (!device)
        return labelled_process(model, timeline, HOST_ID, "CPU", index, name);
    const char *label = store_printf(timeline->store, "NPU %u", device->id);
    return labelled_process(model, timeline, device->id, label, index, name);
}

/* Without a start, or with times that count from the device's, a marker at 0 would lie far from all other events. */
static int64_t damage_ns(const struct model *model)
{
    if (model->window.start_ns > 0)
        return model->window.start_ns;
    int64_t first_ns = INT64_MAX;
    array_each(device, &model->devices) {
        if (device->tasks.count)
            first_ns = MIN(first_ns, device->tasks.at[0].start_ns);
        if (device->step_trace.count)
            first_ns = MIN(first_ns, device->step_trace.at[0].end_ns);
    }
    array_each(op, &model->framework.ops)
        first_ns = MIN(first_ns, op->start_ns);
    if (first_ns == INT64_MAX)
        first_ns = MAX(model->origin_ns, model->end_ns);
    return MAX(first_ns, 1000);
}

static void write_damage(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct finding *finding = &model->ledger.findings.at[index];
    if (finding_severity(finding->kind) != DAMAGE)
        return;
    event_begin(events, EVENT_INSTANT, 0, PHRASE(finding_code(finding->kind)), NULL, damage_ns(model), 0);
    event_text(events, "file", PHRASE(text_or(finding->file, "")));
    event_text(events, "message", PHRASE(finding->message));
    event_end(events);
}

static void write_stated_damage(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    (void)index;
    event_begin(events, EVENT_INSTANT, 0, PHRASE("damaged input"), NULL, model->origin_ns, 0);
    event_text(events, "message", PHRASE(text_string(&model->notes)));
    event_end(events);
}

/* Whoever sees only the timeline must learn that it is not whole. */
static int add_damage(const struct model *model, struct timeline *timeline)
{
    if (model_wholeness(model) != CAPTURE_DAMAGED)
        return 0;
    struct series series = {.count = model->ledger.findings.count, .write = write_damage, .context = model};
    const char *name = DAMAGE_PROCESS " (see diagnostics.json)";
    if (!ledger_damaged(&model->ledger)) {
        series = (struct series){.count = 1, .write = write_stated_damage, .context = model};
        name = DAMAGE_PROCESS;
    }
    series.process = model_process(model, timeline, NULL, PROCESS_DAMAGE, name);
    if (timeline_lane(timeline, series.process, 0, "Damage"))
        return -1;
    return timeline_add(timeline, series);
}

static void write_call(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct call *call = &model->calls.at[index];
    const struct call_site *site = &model->sites.at[call->site];
    if (site->name == UNKNOWN_TEXT && model_lacks(model, PART_LEDGER))
        return;
    event_slice(events, site->thread, INTERNED(site->title), call->start_ns, call->end_ns);
    event_uint(events, "Thread Id", site->thread);
    event_text(events, "Mode", INTERNED(site->mode));
    event_text(events, "level", INTERNED(site->level_name));
    event_text(events, "id", INTERNED(site->label));
    event_text(events, "item_id", INTERNED(site->item));
    event_uint(events, "connection_id", index + 1);
    if (call->starts_flow || (call->starts_replay && !events->cursor))
        event_flow(events, &host_to_device, launch_flow_id((uint32_t)index), false);
    event_end(events);
}

static int add_calls(const struct model *model, struct timeline *timeline)
{
    if (!model->calls.count || model_lacks(model, PART_CALLS))
        return 0;
    uint32_t process = model_process(model, timeline, NULL, PROCESS_CANN, "CANN");
    array_each(site, &model->sites)
        if (timeline_lane(timeline, process, site->thread, "Thread %u", site->thread))
            return -1;
    return timeline_add(
        timeline,
        (struct series){.process = process, .count = model->calls.count, .write = write_call, .context = model});
}

static void write_task_extras(const struct model *model, const struct task *task, struct events *events)
{
    const struct op *op = task_op(model, task);
    if (op->flags & OP_COPY && task->detail != NO_INDEX) {
        const struct copy *copy = &model->copies.at[task->detail];
        event_uint(events, "size(B)", copy->bytes);
        event_real(events, "bandwidth(GB/s)",
                   task->end_ns > task->start_ns ? (double)copy->bytes / (double)(task->end_ns - task->start_ns) : 0);
        event_text(events, "operation", INTERNED(copy->direction_name));
    }
    if (op->grid != UNKNOWN_TEXT) {
        event_text(events, "Grid Dim", INTERNED(op->grid));
        event_text(events, "Block Dim", INTERNED(op->block));
    }
}

ALWAYS_INLINE void write_task_as(const struct model *model, const struct task *task, enum event_kind kind, size_t index,
                                 struct events *events)
{
    const struct op *op = task_op(model, task);
    if (task->flags & TASK_WRAPPER)
        return;
    /* The vendor types a copy by the engine that made it. */
    bool typed_by_device = op->flags & OP_SHOWN_BY_ENGINE && task->device_type != DEVICE_TYPE_UNKNOWN;
    event_begin(events, kind, lane_of(model, task->stream), INTERNED(task_name(model, task)), NULL, task->start_ns,
                task->end_ns);
    event_uint(events, "Model Id", op->model_id);
    event_text(events, "Task Type",
               INTERNED(typed_by_device ? model->device_types[task->device_type] : task_kind(model, task)));
    event_uint(events, "Physic Stream Id", task->stream);
    event_uint(events, "Task Id", task->id);
    event_uint(events, "Batch Id", task->batch);
    event_uint(events, "Subtask Id", task_context(task));
    event_uint(events, "connection_id", (uint64_t)connection_id(task->call));
    if (op->flags & OP_COPY || op->grid != UNKNOWN_TEXT)
        write_task_extras(model, task, events);
    if (kind != EVENT_SLICE)
        event_text(events, "End", PHRASE("never logged"));
    if (task_has_flow(model, task)) {
        uint64_t id = launch_flow_id(task->call);
        if (op->flags & OP_REPLAYED && events->cursor)
            id = replay_flow_id(task->call, kind == EVENT_SLICE ? REPLAYED_TASK : REPLAYED_OPEN_TASK, index);
        event_flow(events, &host_to_device, id, true);
    }
    event_end(events);
}

static void write_task(const struct series *series, size_t index, struct events *events)
{
    write_task_as(series->context, (const struct task *)series->item + index, EVENT_SLICE, index, events);
}

/* A task of a table, a database or a timeline shows what that input has, and no placeholders. */
static void write_imported_task(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct task *task = (const struct task *)series->item + index;
    const struct op *op = task_op(model, task);
    event_slice(events, lane_of(model, task->stream), INTERNED(task_name(model, task)), task->start_ns, task->end_ns);
    event_text_if_known(events, "Task Type", task_kind(model, task));
    event_text_if_known(events, "OP Type", op->type);
    event_text_if_known(events, "Input Shapes", op->tensors[INPUTS].shapes);
    event_text_if_known(events, "Input Data Types", op->tensors[INPUTS].data_types);
    event_text_if_known(events, "Output Shapes", op->tensors[OUTPUTS].shapes);
    if (op->blocks)
        event_uint(events, "Block Num", op->blocks);
    if (op->model_id != NO_MODEL)
        event_uint(events, "Model Id", op->model_id);
    if (task->id != NO_INDEX)
        event_uint(events, "Task Id", task->id);
    write_task_extras(model, task, events);
    if (task_has_flow(model, task))
        event_flow(events, &host_to_device, launch_flow_id(task->call), true);
    event_end(events);
}

/* Where its stream went on, the task must have ended, and an open slice would swallow all that follows. */
static void write_open_task(const struct series *series, size_t index, struct events *events)
{
    const struct task *task = (const struct task *)series->item + index;
    write_task_as(series->context, task, task->flags & TASK_LAST ? EVENT_OPEN_SLICE : EVENT_INSTANT, index, events);
}

static int add_task_series(const struct model *model, struct timeline *timeline, const struct device *device,
                           const task_array *tasks,
                           void (*write)(const struct series *series, size_t index, struct events *events))
{
    if (!tasks->count)
        return 0;
    uint32_t process = hardware_process(model, timeline, device);
    /* A bit for each stream, since a look-up for each task would show in the time of an export. */
    uint64_t named[(UINT16_MAX + 1) / 64] = {0};
    array_each(task, tasks) {
        if (named[task->stream / 64] >> task->stream % 64 & 1)
            continue;
        named[task->stream / 64] |= 1ull << task->stream % 64;
        if (name_stream_lane(model, timeline, process, task->stream))
            return -1;
    }
    return timeline_add(
        timeline, (struct series){
                      .process = process, .count = tasks->count, .write = write, .context = model, .item = tasks->at});
}

static int add_tasks(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices)
        if (add_task_series(model, timeline, device, &device->tasks,
                            model_lacks(model, PART_LEDGER) ? write_imported_task : write_task) ||
            add_task_series(model, timeline, device, &device->open_tasks, write_open_task))
            return -1;
    return 0;
}

static void write_answer_step(const struct series *series, size_t index, struct events *events)
{
    const struct step *step = (const struct step *)series->item + index;
    char name[32];
    if (step->start_ns == NO_TIME)
        return;
    snprintf(name, sizeof name, "Step %" PRId64, step->id);
    event_slice(events, FIRST_STEP_LANE - 1, PHRASE(name), step->start_ns, step->end_ns);
    event_end(events);
}

/* The steps that a report goes by, where the input has no step trace to show. A capture's timeline is the vendor's. */
static int add_answer_steps(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices) {
        if (!model_lacks(model, PART_LEDGER) || model_lacks(model, PART_TIMES) || device->step_trace.count ||
            !device->steps.count)
            continue;
        struct series series = {
            .process = hardware_process(model, timeline, device),
            .count = device->steps.count,
            .write = write_answer_step,
            .item = device->steps.at,
        };
        if (timeline_lane(timeline, series.process, FIRST_STEP_LANE - 1, "Steps") || timeline_add(timeline, series))
            return -1;
    }
    return 0;
}

/* One more sample, at the end, makes viewers draw the last value. */
static void write_frequency(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct device *device = series->item;
    struct frequency frequency = device->frequencies.at[MIN(index, device->frequencies.count - 1)];
    if (index == device->frequencies.count) {
        int64_t end_ns = MIN(model->end_ns, device->window.end_ns);
        if (end_ns <= frequency.ns)
            return;
        frequency.ns = end_ns;
    }
    event_counter(events, PHRASE("AI Core Freq"), frequency.ns);
    event_uint(events, "MHz", frequency.mhz);
    event_end(events);
}

static int add_frequency(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices)
        if (device->frequencies.count &&
            timeline_add(timeline, (struct series){.process = model_process(model, timeline, device, PROCESS_FREQUENCY,
                                                                            "AI Core Freq"),
                                                   .count = device->frequencies.count + 1,
                                                   .write = write_frequency,
                                                   .context = model,
                                                   .item = device}))
            return -1;
    return 0;
}

struct overlap_lane {
    enum overlap_kind kind;
    string_id name;
};

static void write_overlap(const struct series *series, size_t index, struct events *events)
{
    const struct overlap_lane *lane = series->context;
    const struct interval *interval = (const struct interval *)series->item + index;
    event_slice(events, lane->kind, INTERNED(lane->name), interval->start_ns, interval->end_ns);
    event_end(events);
}

static int add_overlap(const struct model *model, struct timeline *timeline)
{
    struct overlap_lane *lanes = store_alloc(timeline->store, OVERLAP_KINDS, sizeof *lanes);
    if (!lanes)
        return -1;
    array_each(device, &model->devices) {
        const interval_array *sets = device->overlap;
        if (!sets[OVERLAP_COMPUTING].count && !sets[OVERLAP_COMMUNICATION].count && !sets[OVERLAP_FREE].count)
            continue;
        uint32_t process = model_process(model, timeline, device, PROCESS_OVERLAP, "Overlap Analysis");
        for (enum overlap_kind kind = 0; kind < OVERLAP_KINDS; kind++) {
            lanes[kind] = (struct overlap_lane){.kind = kind, .name = model->overlap_names[kind]};
            if (timeline_lane(timeline, process, kind, "%s", model_text(model, lanes[kind].name)) ||
                timeline_add(timeline, (struct series){.process = process,
                                                       .count = sets[kind].count,
                                                       .write = write_overlap,
                                                       .context = &lanes[kind],
                                                       .item = sets[kind].at}))
                return -1;
        }
    }
    return 0;
}
