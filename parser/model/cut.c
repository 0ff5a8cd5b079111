/* Removes from a model what a selection leaves out. A thing belongs to the cut in which it starts, so that cuts side by
 * side share nothing. */
#include "parser/model/finish.h"

/* Where each index of a device's arrays has moved; NO_INDEX for what is gone. */
struct moves {
    uint32_t *tasks, *collectives, *steps;
};

/* Any index but NO_INDEX marks what stays, until keep_marked numbers those. */
enum { STAYS = 0 };

static uint32_t mark_if(bool stays)
{
    return stays ? STAYS : NO_INDEX;
}

#define keep_marked(array, moved)                                 \
    do {                                                          \
        uint32_t marked_count = 0;                                \
        for (size_t place = 0; place < (array)->count; place++) { \
            if ((moved)[place] == NO_INDEX)                       \
                continue;                                         \
            (array)->at[marked_count] = (array)->at[place];       \
            (moved)[place] = marked_count++;                      \
        }                                                         \
        (array)->count = marked_count;                            \
    } while (0)

static uint32_t *move_of_row(const struct moves *moves, uint32_t row)
{
    if (row & COLLECTIVE_ROW)
        return &moves->collectives[row & ~COLLECTIVE_ROW];
    return &moves->tasks[row];
}

/* A step that the chosen time cuts through would seem short or idle, so only its operators stay. */
static bool step_stays(const struct cut *cut, const struct device *device, const interval_array *times, uint32_t index)
{
    const struct step *step = &device->steps.at[index];
    if (cut->follows_steps && range_of_step(cut->selection, device, index) == NO_INDEX)
        return false;
    if (cut->follows_steps && !cut->selection->from_ns && !cut->selection->to_ns)
        return true;
    return !step->has_totals && intervals_hold(times, step->start_ns) && intervals_hold(times, step->end_ns - 1);
}

static void mark_what_stays(const struct cut *cut, const struct device *device, const interval_array *times,
                            const struct moves *moves)
{
    for (size_t i = 0; i < device->tasks.count; i++)
        moves->tasks[i] = mark_if(intervals_hold(times, device->tasks.at[i].start_ns));
    for (size_t i = 0; i < device->collectives.count; i++)
        moves->collectives[i] = mark_if(intervals_hold(times, device->collectives.at[i].start_ns));
    for (uint32_t i = 0; i < device->steps.count; i++)
        moves->steps[i] = mark_if(step_stays(cut, device, times, i));
    /* Steps can overlap on a device, so time alone would also keep the operators of their neighbours. */
    for (size_t row = 0; cut->follows_steps && row < device->operators.count; row++)
        if (range_of_step(cut->selection, device, operator_step(device, row)) == NO_INDEX)
            *move_of_row(moves, device->operators.at[row]) = NO_INDEX;
}

static void move_operators(struct device *device, const struct moves *moves)
{
    size_t count = 0;
    for (size_t row = 0; row < device->operators.count; row++) {
        uint32_t index = *move_of_row(moves, device->operators.at[row]), step = operator_step(device, row);
        if (index == NO_INDEX)
            continue;
        if (device->operator_steps)
            device->operator_steps[count] = step == NO_INDEX ? NO_INDEX : moves->steps[step];
        device->operators.at[count++] = index | (device->operators.at[row] & COLLECTIVE_ROW);
    }
    device->operators.count = count;
}

static int cut_tasks(struct model *model, const struct cut *cut, struct device *device, const interval_array *times)
{
    struct moves moves = {
        .tasks = store_indexes(model->store, device->tasks.count + 1),
        .collectives = store_indexes(model->store, device->collectives.count + 1),
        .steps = store_indexes(model->store, device->steps.count + 1),
    };
    if (!moves.tasks || !moves.collectives || !moves.steps)
        return -1;
    mark_what_stays(cut, device, times, &moves);
    size_t task_count = device->tasks.count, step_count = device->steps.count;
    keep_marked(&device->tasks, moves.tasks);
    keep_marked(&device->collectives, moves.collectives);
    keep_marked(&device->steps, moves.steps);
    device->lost_steps_to_cut = device->steps.count < step_count;
    move_operators(device, &moves);
    model->tasks_left_out += task_count - device->tasks.count;
    array_each(part, &device->collective_tasks)
        part->collective = moves.collectives[part->collective];
    KEEP_IF(&device->collective_tasks, part, part->collective != NO_INDEX);
    store_free(model->store, moves.tasks);
    store_free(model->store, moves.collectives);
    store_free(model->store, moves.steps);
    return 0;
}

static bool traced_step_stays(const struct cut *cut, const struct device *device, const interval_array *times,
                              const struct traced_step *step)
{
    bool is_chosen = cut->follows_steps || !selection_has_steps(cut->selection) ||
                     range_of_traced_step(cut->selection, device, (size_t)(step - device->step_trace.at)) != NO_INDEX;
    return is_chosen && intervals_hold(times, step->start_ns);
}

/* The first entry that stays gives the frequency at the start of the cut. */
static void cut_frequencies(struct device *device, struct interval hull)
{
    KEEP_IF(&device->frequencies, entry, entry == device->frequencies.at || entry->ns < hull.end_ns);
    KEEP_IF(&device->frequencies, entry, entry == array_last(&device->frequencies) || entry[1].ns > hull.start_ns);
    if (device->frequencies.count && hull.start_ns < hull.end_ns)
        device->frequencies.at[0].ns = MAX(device->frequencies.at[0].ns, hull.start_ns);
}

/* A graph allocates as it is loaded, so a cut from the start of the collection also keeps what is older than that. */
static void reach_back(interval_array *times, int64_t start_ns)
{
    if (times->count && times->at[0].start_ns <= start_ns)
        times->at[0].start_ns = INT64_MIN;
}

static void cut_samples(struct samples *samples, const interval_array *times)
{
    for (sample_array *all = samples->of; all < samples->of + SAMPLERS; all++)
        KEEP_IF(all, sample, intervals_hold(times, sample->ns));
    KEEP_IF(&samples->os_calls, call, intervals_hold(times, call->start_ns));
    KEEP_IF(&samples->tlb, counts, intervals_hold(times, counts->start_ns));
    KEEP_IF(&samples->page_faults, counts, intervals_hold(times, counts->start_ns));
    /* These sums cannot be cut, and must not pass for those of the part. */
    samples->cpu_events.count = samples->cpu_functions.count = samples->media_engines.count = 0;
}

static void cut_usage(struct device *device, const interval_array *times)
{
    cut_samples(&device->samples, times);
    KEEP_IF(&device->memory.samples, sample, intervals_hold(times, sample->ns));
    KEEP_IF(&device->memory.modules, sample, intervals_hold(times, sample->ns));
    KEEP_IF(&device->marks, mark, intervals_hold(times, mark->ns));
    KEEP_IF(&device->ranges, range, intervals_hold(times, range->start_ns));
    KEEP_IF(&device->aicpu.runs, run, intervals_hold(times, run->start_ns));
    KEEP_IF(&device->aicpu.phases, phase, intervals_hold(times, phase->start_ns));
    KEEP_IF(&device->aicpu.queue_events, event, intervals_hold(times, event->ns));
    KEEP_IF(&device->ccu_missions, mission, intervals_hold(times, mission->start_ns));
    KEEP_IF(&device->parts.fusions, part, intervals_hold(times, part->start_ns));
    KEEP_IF(&device->parts.blocks, outer, intervals_hold(times, outer->start_ns));
    KEEP_IF(&device->parts.pipes, span, intervals_hold(times, span->start_ns));
}

/* Totals that an input gives for each step can follow a choice of whole steps, and no other. */
static void cut_link_totals(struct model *model, const struct cut *cut, struct device *device)
{
    const struct selection *selection = cut->selection;
    bool can_follow = cut->follows_steps && !selection->from_ns && !selection->to_ns;
    array_each(link, &device->link_totals)
        can_follow &= link->step != NO_STEP;
    if (device->link_totals.count && !can_follow) {
        model_note(model, "The links of device %u are left out: the input has only their totals.", device->id);
        device->link_totals.count = 0;
    }
    struct map kept_ids = {0};
    array_each(step, &device->steps)
        (void)map_put(model->store, &kept_ids, (uint64_t)step->id, STAYS);
    KEEP_IF(&device->link_totals, link, map_get(&kept_ids, (uint64_t)link->step) == STAYS);
    map_free(model->store, &kept_ids);
}

static int cut_device(struct model *model, const struct cut *cut, struct device *device, interval_array *times)
{
    struct interval hull = intervals_hull(times);
    int64_t collection_start_ns = device->window.start_ns;
    if (cut_tasks(model, cut, device, times))
        return -1;
    device->unrun_tasks.count = 0;
    device->whole_run.has_totals = false;
    KEEP_IF(&device->open_collectives, collective, intervals_hold(times, collective->start_ns));
    KEEP_IF(&device->open_tasks, task, intervals_hold(times, task->start_ns));
    KEEP_IF(&device->step_trace, step, traced_step_stays(cut, device, times, step));
    KEEP_IF(&device->cache_rates, rates, intervals_hold(times, rates->start_ns));
    cut_frequencies(device, hull);
    cut_link_totals(model, cut, device);
    device->window = (struct interval){.start_ns = MAX(hull.start_ns, collection_start_ns), .end_ns = hull.end_ns};
    for (size_t i = 1; i < times->count; i++)
        if (intervals_unite(model->store, &device->holes, times->at[i - 1].end_ns, times->at[i].start_ns))
            return -1;
    reach_back(times, collection_start_ns);
    cut_usage(device, times);
    return 0;
}

static bool stays_on_host(const struct cut *cut, int64_t start_ns, int64_t end_ns)
{
    return intervals_touch(&cut->host_times, start_ns, cut->follows_steps ? end_ns : start_ns);
}

static void visit_call_links(struct model *model, void (*visit)(uint32_t *call, void *moved), void *moved)
{
    array_each(device, &model->devices) {
        task_array *arrays[] = {&device->tasks, &device->open_tasks, &device->unrun_tasks};
        for (size_t i = 0; i < COUNT_OF(arrays); i++)
            array_each(task, arrays[i])
                visit(&task->call, moved);
        array_each(part, &device->collective_tasks)
            visit(&part->task.call, moved);
        array_each(collective, &device->collectives)
            visit(&collective->call, moved);
        array_each(collective, &device->open_collectives)
            visit(&collective->call, moved);
    }
}

static void mark_link(uint32_t *call, void *moved)
{
    if (*call != NO_INDEX)
        ((uint32_t *)moved)[*call] = STAYS;
}

static void move_link(uint32_t *call, void *moved)
{
    if (*call != NO_INDEX)
        *call = ((uint32_t *)moved)[*call];
}

void keep_calls(struct model *model, uint32_t *moved)
{
    size_t count = model->calls.count;
    keep_marked(&model->calls, moved);
    model->calls_left_out += count - model->calls.count;
    visit_call_links(model, move_link, moved);
    array_each(launch, &model->collective_launches)
        move_link(&launch->call, moved);
}

/* A cut by time also keeps the calls that launched its tasks, however early. One by steps reaches back to them. */
static void mark_calls(struct model *model, const struct cut *cut, uint32_t *moved)
{
    for (size_t i = 0; i < model->calls.count; i++)
        moved[i] = mark_if(stays_on_host(cut, model->calls.at[i].start_ns, model->calls.at[i].end_ns));
    if (!cut->follows_steps)
        visit_call_links(model, mark_link, moved);
}

/* A block stays if it was live at any time in the cut, since it counts toward the peak there. */
static void cut_allocations(struct host_memory *memory, const struct cut *cut)
{
    const struct numbers *devices = &cut->selection->devices;
    struct interval hull = intervals_hull(&cut->host_times);
    uint32_t first_event = 0;
    while (first_event < memory->events.count && memory->events.at[first_event].ns < hull.start_ns)
        first_event++;
    KEEP_IF(&memory->events, event,
            numbers_have(devices, event->device_id) && intervals_hold(&cut->host_times, event->ns));
    KEEP_IF(&memory->allocations, block,
            numbers_have(devices, block->device_id) && block->start_ns < hull.end_ns &&
                block->last_event >= first_event);
}

/* A mark also stays if a device keeps a range of it, however early the host set it. */
static int cut_user_marks(struct model *model, const struct cut *cut)
{
    struct map on_device = {0};
    array_each(device, &model->devices)
        array_each(range, &device->ranges)
            if (map_put(model->store, &on_device, range->id, STAYS))
                return -1;
    KEEP_IF(&model->user_marks, mark,
            stays_on_host(cut, mark->start_ns, mark->end_ns) ||
                (mark->is_extended && map_get(&on_device, mark->id) == STAYS));
    map_free(model->store, &on_device);
    return 0;
}

static int cut_framework(struct model *model, const struct cut *cut, const uint32_t *moved_calls)
{
    struct framework_cut part = {.times = &cut->framework_times, .moved_calls = moved_calls};
    for (uint64_t id = 0; cut->selection->devices.count && id < 8 * sizeof part.devices; id++)
        part.devices |= (uint64_t)numbers_have(&cut->selection->devices, id) << id;
    return framework_cut(model, &part);
}

int model_cut(struct model *model, struct cut *cut)
{
    for (size_t i = 0; selection_cuts_time(cut->selection) && i < model->devices.count; i++)
        if (cut_device(model, cut, &model->devices.at[i], &cut->device_times[i]))
            return -1;
    uint32_t *moved_calls = store_indexes(model->store, model->calls.count + 1);
    if (!moved_calls)
        return -1;
    mark_calls(model, cut, moved_calls);
    keep_calls(model, moved_calls);
    struct interval hull = intervals_hull(&cut->host_times);
    model->window = (struct interval){.start_ns = MAX(hull.start_ns, model->start_ns), .end_ns = hull.end_ns};
    reach_back(&cut->host_times, model->start_ns);
    cut_samples(&model->host_samples, &cut->host_times);
    KEEP_IF(&model->dpu_tasks, task, intervals_hold(&cut->host_times, task->start_ns));
    cut_allocations(&model->memory, cut);
    if (cut_user_marks(model, cut) || cut_framework(model, cut, moved_calls))
        return -1;
    store_free(model->store, moved_calls);
    return 0;
}
