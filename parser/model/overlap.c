/* What follows from the finished tasks of a device: the rows of op_summary, the flows, and where its time went. */
#include "parser/model/load.h"

int list_operators(struct load *load, struct device *device)
{
    if (array_reserve(load->store, &device->operators, device->tasks.count + device->collectives.count))
        return -1;
    uint32_t *rows = device->operators.at, collective = 0;
    size_t count = 0;
    for (uint32_t i = 0; i < device->tasks.count; i++) {
        const struct task *task = &device->tasks.at[i];
        for (; collective < device->collectives.count && device->collectives.at[collective].start_ns <= task->start_ns;
             collective++)
            rows[count++] = collective | COLLECTIVE_ROW;
        if (task_op(load->model, task)->flags & OP_LISTED)
            rows[count++] = i;
    }
    for (; collective < device->collectives.count; collective++)
        rows[count++] = collective | COLLECTIVE_ROW;
    device->operators.count = count;
    if (device->collectives.count)
        KEEP_IF(&device->operators, row,
                !(*row & COLLECTIVE_ROW) ||
                    !load->model->collective_launches.at[device->collectives.at[*row & ~COLLECTIVE_ROW].launch]
                         .is_from_aicpu);
    return 0;
}

static void mark_task_flows(struct model *model, const task_array *tasks)
{
    array_each(task, tasks)
        if (task_has_flow(model, task))
            model->calls.at[task->call].starts_flow = true;
}

int mark_flows(struct load *load)
{
    struct model *model = load->model;
    array_each(device, &model->devices) {
        mark_task_flows(model, &device->tasks);
        mark_task_flows(model, &device->open_tasks);
        array_each(collective, &device->collectives) {
            uint32_t call = model->collective_launches.at[collective->launch].call;
            if (call != NO_INDEX)
                model->calls.at[call].starts_flow = true;
        }
    }
    return 0;
}

int intervals_unite(struct store *store, interval_array *set, int64_t start_ns, int64_t end_ns)
{
    if (set->count && start_ns <= array_last(set)->end_ns) {
        array_last(set)->end_ns = MAX(array_last(set)->end_ns, end_ns);
        return 0;
    }
    return start_ns < end_ns ? array_add(store, set, (struct interval){start_ns, end_ns}) : 0;
}

/* Adds to `result` what `holes` leave of `whole`. *next skips the holes that earlier calls have passed. */
static int subtract(struct store *store, struct interval whole, const interval_array *holes, size_t *next,
                    interval_array *result)
{
    while (*next < holes->count && holes->at[*next].end_ns <= whole.start_ns)
        ++*next;
    for (size_t i = *next; i < holes->count && holes->at[i].start_ns < whole.end_ns; i++) {
        if (intervals_unite(store, result, whole.start_ns, holes->at[i].start_ns))
            return -1;
        whole.start_ns = holes->at[i].end_ns;
    }
    return whole.start_ns < whole.end_ns ? intervals_unite(store, result, whole.start_ns, whole.end_ns) : 0;
}

static int subtract_all(struct store *store, const interval_array *wholes, const interval_array *holes,
                        interval_array *result)
{
    size_t next = 0;
    array_each(whole, wholes)
        if (subtract(store, *whole, holes, &next, result))
            return -1;
    return 0;
}

int overlap_complete(struct store *store, interval_array sets[OVERLAP_KINDS], struct interval window)
{
    interval_array without_communication = {0};
    size_t next = 0;
    if (subtract_all(store, &sets[OVERLAP_COMMUNICATION], &sets[OVERLAP_COMPUTING], &sets[OVERLAP_EXPOSED]) ||
        subtract(store, window, &sets[OVERLAP_COMMUNICATION], &next, &without_communication) ||
        subtract_all(store, &without_communication, &sets[OVERLAP_COMPUTING], &sets[OVERLAP_FREE]))
        return -1;
    array_free(store, &without_communication);
    return 0;
}

static void widen(struct interval *window, int64_t start_ns, int64_t end_ns)
{
    *window = (struct interval){MIN(window->start_ns, start_ns), MAX(window->end_ns, end_ns)};
}

int analyse_overlap(struct load *load, struct device *device)
{
    struct store *store = load->store;
    interval_array *sets = device->overlap;
    struct interval window = {INT64_MAX, INT64_MIN};
    bool any_operator = device->collectives.count;
    array_each(task, &device->tasks) {
        uint32_t flags = task_op(load->model, task)->flags;
        any_operator |= flags & OP_DESCRIBED;
        if (flags & OP_COMPUTES && intervals_unite(store, &sets[OVERLAP_COMPUTING], task->start_ns, task->end_ns))
            return -1;
        if (flags & OP_COMPUTES || !(flags & OP_OUTSIDE_WINDOW))
            widen(&window, task->start_ns, task->end_ns);
    }
    array_each(collective, &device->collectives) {
        if (intervals_unite(store, &sets[OVERLAP_COMMUNICATION], collective->start_ns, collective->end_ns))
            return -1;
        widen(&window, collective->start_ns, collective->end_ns);
    }
    return any_operator ? overlap_complete(store, sets, window) : 0;
}
