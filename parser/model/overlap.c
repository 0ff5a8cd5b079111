/* What only timelines need: the calls that start an arrow, and when each device computed, communicated or was free. */
#include "parser/model/finish.h"

static void mark_flow(struct call *call, bool is_replayed)
{
    if (is_replayed)
        call->starts_replay = true;
    else
        call->starts_flow = true;
}

static void mark_task_flows(struct model *model, const task_array *tasks)
{
    array_each(task, tasks)
        if (task_has_flow(model, task))
            mark_flow(&model->calls.at[task->call], task_op(model, task)->flags & OP_REPLAYED);
}

void mark_flows(struct model *model)
{
    array_each(device, &model->devices) {
        mark_task_flows(model, &device->tasks);
        mark_task_flows(model, &device->open_tasks);
        array_each(collective, &device->collectives)
            if (collective->call != NO_INDEX)
                mark_flow(&model->calls.at[collective->call], collective->is_replayed);
    }
}

int overlap_complete(struct store *store, interval_array sets[OVERLAP_KINDS], struct interval window,
                     const interval_array *holes)
{
    interval_array whole = {.at = &window, .count = 1}, observed = {0}, silent = {0};
    const interval_array *computing = &sets[OVERLAP_COMPUTING], *communication = &sets[OVERLAP_COMMUNICATION];
    if (intervals_subtract(store, communication, computing, &sets[OVERLAP_EXPOSED]) ||
        intervals_subtract(store, &whole, holes, &observed) ||
        intervals_subtract(store, &observed, communication, &silent) ||
        intervals_subtract(store, &silent, computing, &sets[OVERLAP_FREE]))
        return -1;
    array_free(store, &observed);
    array_free(store, &silent);
    return 0;
}

int analyse_overlap(const struct model *model, struct device *device)
{
    struct store *store = model->store;
    interval_array *sets = device->overlap;
    struct interval window = NO_INTERVAL;
    bool has_operator = device->collectives.count;
    array_each(task, &device->tasks) {
        uint32_t flags = task_op(model, task)->flags;
        has_operator |= flags & OP_DESCRIBED;
        if (flags & OP_COMPUTES && intervals_unite(store, &sets[OVERLAP_COMPUTING], task->start_ns, task->end_ns))
            return -1;
        if (flags & OP_COMPUTES || !(flags & OP_OUTSIDE_WINDOW))
            interval_widen(&window, task->start_ns, task->end_ns);
    }
    array_each(collective, &device->collectives) {
        if (intervals_unite(store, &sets[OVERLAP_COMMUNICATION], collective->start_ns, collective->end_ns))
            return -1;
        interval_widen(&window, collective->start_ns, collective->end_ns);
    }
    if (!has_operator || model_lacks(model, PART_KERNELS))
        return 0;
    return overlap_complete(store, sets, window, &device->holes);
}
