/* What only a whole timeline tells: where its arrows lead, each transfer's collective, and each process's device. */
#include "common/sort.h"
#include "parser/import/timeline_reading.h"

/* A thing, by the spot at which it starts. */
struct placed {
    struct spot spot;
    uint32_t index;
};
typedef ARRAY(struct placed) placed_array;

static bool spot_before(struct spot a, struct spot b)
{
    return a.ns != b.ns ? a.ns < b.ns : a.lane < b.lane;
}
DEFINE_SORT(sort_placed, struct placed, spot_before(a->spot, b->spot))

static int place(struct store *store, placed_array *all, int64_t ns, uint32_t lane)
{
    return array_add(store, all, (struct placed){.spot = {.ns = ns, .lane = lane}, .index = (uint32_t)all->count});
}

/* The index of the first thing that starts at a spot, or NO_INDEX. */
static uint32_t thing_at(const placed_array *all, struct spot spot)
{
    size_t first = COUNT_LEADING(placed, all, spot_before(placed->spot, spot));
    if (first == all->count || spot_before(spot, all->at[first].spot))
        return NO_INDEX;
    return all->at[first].index;
}

struct tying {
    struct timeline_reading *reading;
    placed_array ops, marks;
    uint32_t unused_connection; /* counts down, for tasks that have no connection id */
};

/* Of two ops that start together, the arrow leaves the inner one, so that goes first. */
DEFINE_SORT(sort_inner_first, struct framework_op, BY_FIELD(start_ns, a->end_ns < b->end_ns))

static int place_host(struct tying *tying)
{
    struct model *model = tying->reading->model;
    struct framework_layer *layer = &model->framework;
    if (sort_inner_first(model->store, layer->ops.at, layer->ops.count))
        return -1;
    array_each(op, &layer->ops)
        if (place(model->store, &tying->ops, op->start_ns, layer->threads.all.at[op->thread].tid))
            return -1;
    array_each(mark, &model->user_marks)
        if (place(model->store, &tying->marks, mark->start_ns, mark->thread))
            return -1;
    if (sort_placed(model->store, tying->ops.at, tying->ops.count))
        return -1;
    return sort_placed(model->store, tying->marks.at, tying->marks.count);
}

/* The tasks of a process, then its collectives. */
static int place_targets(struct store *store, const struct timeline_process *process, placed_array *targets)
{
    array_each(task, &process->tasks)
        if (place(store, targets, task->task.start_ns, task->lane))
            return -1;
    array_each(collective, &process->collectives)
        if (place(store, targets, collective->collective.start_ns, collective->lane))
            return -1;
    return sort_placed(store, targets->at, targets->count);
}

static int tie_to_op(struct tying *tying, struct timeline_process *process, uint32_t target, uint32_t op)
{
    if (target == NO_INDEX || op == NO_INDEX)
        return 0;
    uint32_t *connection;
    if (target < process->tasks.count)
        connection = &process->tasks.at[target].task.call;
    else
        connection = &process->collectives.at[target - process->tasks.count].launch.call;
    if (*connection == NO_INDEX)
        *connection = tying->unused_connection--;
    struct added_tie tie = {.connection = *connection, .op = op};
    return array_add(tying->reading->store, &tying->reading->import->builder.ties, tie);
}

static int follow_arrows(struct tying *tying, struct timeline_process *process)
{
    struct timeline_reading *reading = tying->reading;
    placed_array targets = {0}, ranges = {0};
    array_each(range, &process->ranges)
        if (place(reading->store, &ranges, range->range.start_ns, range->lane))
            return -1;
    if (place_targets(reading->store, process, &targets) || sort_placed(reading->store, ranges.at, ranges.count))
        return -1;
    array_each(end, &process->arrow_ends) {
        uint32_t index = end->start == NO_INDEX ? map_get(&reading->arrow_ids, end->id) : end->start;
        if (index == NO_INDEX)
            continue;
        struct spot start = reading->arrow_starts.at[index];
        if (end->kind == ARROW_FROM_OP) {
            if (tie_to_op(tying, process, thing_at(&targets, end->spot), thing_at(&tying->ops, start)))
                return -1;
            continue;
        }
        uint32_t range = thing_at(&ranges, end->spot), mark = thing_at(&tying->marks, start);
        if (range != NO_INDEX && mark != NO_INDEX)
            process->ranges.at[range].range.id = reading->model->user_marks.at[mark].id;
    }
    array_free(reading->store, &targets);
    array_free(reading->store, &ranges);
    array_free(reading->store, &process->arrow_ends);
    return 0;
}

static const char *lane_name(const struct model *model, const struct timeline_process *process, uint32_t lane)
{
    uint32_t name = map_get(&process->lane_names, lane);
    return name == NO_INDEX ? "" : model_text(model, name);
}

/* A lane is called "Group NAME Communication". Before 2025 NAME only counted the groups, and says nothing. */
static string_id group_of_lane(struct model *model, const struct timeline_process *process, uint32_t lane)
{
    static const char head[] = "Group ", tail[] = " Communication";
    const char *name = lane_name(model, process, lane);
    if (!starts_with(name, head) || !ends_with(name + strlen(head), tail))
        return UNKNOWN_TEXT;
    name += strlen(head);
    size_t length = strlen(name) - strlen(tail);
    if (length <= GROUP_DIGITS && strspn(name, "0123456789") == length)
        return UNKNOWN_TEXT;
    return intern_bytes(&model->strings, name, length);
}

DEFINE_SORT(sort_by_lane, struct lane_collective, BY_FIELD(lane, a->collective.start_ns < b->collective.start_ns))

/*
 * The lanes of a group's planes follow the lane of its collectives. A side stream may begin to wait long before its
 * collective starts, so a transfer belongs to the last collective that had started when it ended.
 */
static size_t collective_of_transfer(const struct timeline_process *process, const struct lane_transfer *transfer)
{
    enum { ROUNDING_NS = 2 };
    size_t end = COUNT_LEADING(collective, &process->collectives, collective->lane < transfer->lane);
    if (!end)
        return NO_INDEX;
    const struct lane_collective *all = process->collectives.at;
    int64_t ns = MAX(transfer->run.task.start_ns, transfer->run.task.end_ns - ROUNDING_NS);
    size_t first = FIRST_FAILING(i, 0, end, all[i].lane < all[end - 1].lane);
    return FIRST_FAILING(i, first + 1, end, all[i].collective.start_ns <= ns) - 1;
}

static int hand_collectives(struct timeline_reading *reading, struct timeline_process *process,
                            struct added_device *device)
{
    struct builder *builder = &reading->import->builder;
    size_t first_launch = reading->model->collective_launches.count;
    if (sort_by_lane(reading->store, process->collectives.at, process->collectives.count))
        return -1;
    array_each(each, &process->collectives) {
        struct added_collective added = {.collective = each->collective, .step = NO_STEP};
        added.collective.group = group_of_lane(reading->model, process, each->lane);
        each->launch.is_from_aicpu = is_aicpu_collective(model_text(reading->model, each->collective.name));
        if (builder_add_collective(builder, device, added, each->launch))
            return -1;
    }
    array_each(each, &process->transfers) {
        size_t collective = collective_of_transfer(process, each);
        if (collective == NO_INDEX)
            continue;
        const char *name = lane_name(reading->model, process, each->lane);
        uint64_t plane;
        if (!starts_with(name, "Plane ") || !parse_u64(name + strlen("Plane "), &plane))
            plane = each->lane - process->collectives.at[collective].lane - 1;
        each->transfer.plane = (uint32_t)plane;
        each->run.collective = (uint32_t)(first_launch + collective);
        if (builder_add_transfer(builder, device, each->run, each->transfer))
            return -1;
    }
    array_free(reading->store, &process->collectives);
    array_free(reading->store, &process->transfers);
    return 0;
}

/* A range that no mark leads to is a phase of an AI CPU kernel: the two look alike. */
static int hand_tasks(struct store *store, struct timeline_process *process, struct added_device *added)
{
    array_each(each, &process->tasks) {
        int result;
        if (each->task.end_ns == NO_TIME)
            result = array_add(store, &added->device.open_tasks, each->task);
        else
            result = array_add(store, &added->tasks, (struct added_task){.task = each->task, .step = NO_STEP});
        if (result)
            return -1;
    }
    array_free(store, &process->tasks);
    array_each(each, &process->ranges) {
        device_range_array *ranges = each->range.id == UINT64_MAX ? &added->device.aicpu.phases : &added->device.ranges;
        if (array_add(store, ranges, each->range))
            return -1;
    }
    array_each(value, &process->sampled_values)
        if (array_add(store, &added->sampled_values, *value))
            return -1;
    array_each(frequency, &process->frequencies)
        if (array_add(store, &added->device.frequencies, *frequency))
            return -1;
    return 0;
}

/* A table of steps comes first. */
static int hand_steps(struct store *store, const struct timeline_process *process, struct device *device)
{
    if (device->step_trace.count || device->step_spans.count)
        return 0;
    array_each(step, &process->steps)
        if (array_add(store, &device->step_trace, *step))
            return -1;
    array_each(span, &process->step_spans)
        if (array_add(store, &device->step_spans, *span))
            return -1;
    return 0;
}

static int hand_memory(struct import *import, const struct timeline_process *process, struct device *device)
{
    struct model *model = import->builder.model;
    array_each(sample, &process->memory_samples)
        if (array_add(model->store, &device->memory.samples, *sample))
            return -1;
    array_each(event, &process->memory_totals) {
        event->device_id = device->id;
        if (array_add(model->store, &model->memory.events, *event))
            return -1;
    }
    if (process->memory_samples.count || process->memory_totals.count)
        import_has(import, PART_MEMORY);
    return 0;
}

static bool is_of_device(const struct timeline_process *process)
{
    return process->tasks.count || process->collectives.count || process->ranges.count || process->steps.count ||
           process->frequencies.count || process->memory_samples.count || process->memory_totals.count ||
           process->sampled_values.count;
}

int finish_processes(struct timeline_reading *reading)
{
    struct tying tying = {.reading = reading, .unused_connection = NO_INDEX - 1};
    bool wants_memory = model_lacks(reading->model, PART_MEMORY);
    if (reading->arrow_starts.count && place_host(&tying))
        return -1;
    array_each(process, &reading->processes) {
        if (!is_of_device(process))
            continue;
        struct added_device *added = import_device(reading->import, process->device_id);
        if (!added || (process->arrow_ends.count && follow_arrows(&tying, process)) ||
            hand_collectives(reading, process, added) || hand_tasks(reading->store, process, added) ||
            hand_steps(reading->store, process, &added->device) ||
            (wants_memory && hand_memory(reading->import, process, &added->device)))
            return -1;
    }
    array_free(reading->store, &tying.ops);
    array_free(reading->store, &tying.marks);
    array_free(reading->store, &reading->arrow_starts);
    map_free(reading->store, &reading->arrow_ids);
    return 0;
}
