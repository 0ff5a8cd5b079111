/* Cuts memory, marks, the AI CPU and the samples to the windows that select_window has set. */
#include "parser/model/usage.h"

/* What the window leaves out only for being older than the collection stays: a graph allocates as it is loaded. */
static struct interval cut_of(struct interval window, int64_t start_ns)
{
    return (struct interval){window.start_ns > start_ns ? window.start_ns : INT64_MIN, window.end_ns};
}

/* Also finds the end of a run that was killed, if a sample was its last record. */
static void cut_samples(struct model *model, struct samples *samples, struct interval cut)
{
    for (sample_array *all = samples->of; all < samples->of + SAMPLERS; all++) {
        if (all->count && model->capture.host.end_ns == NO_TIME)
            model->end_ns = MAX(model->end_ns, array_last(all)->ns);
        KEEP_IF(all, sample, interval_holds(cut, sample->ns));
    }
    KEEP_IF(&samples->os_calls, call, interval_holds(cut, call->start_ns));
    KEEP_IF(&samples->tlb, counts, interval_holds(cut, counts->start_ns));
    KEEP_IF(&samples->page_faults, counts, interval_holds(cut, counts->start_ns));
}

static void cut_device(struct model *model, struct device *device)
{
    struct interval cut = cut_of(device->window, device->folder->start_ns);
    cut_samples(model, &device->samples, cut);
    if (device->memory.samples.count && model->capture.host.end_ns == NO_TIME)
        model->end_ns = MAX(model->end_ns, array_last(&device->memory.samples)->ns);
    KEEP_IF(&device->memory.samples, sample, interval_holds(cut, sample->ns));
    KEEP_IF(&device->memory.modules, sample, interval_holds(cut, sample->ns));
    KEEP_IF(&device->marks, mark, interval_holds(device->window, mark->ns));
    KEEP_IF(&device->ranges, range, interval_holds(cut, range->start_ns) && range->end_ns >= device->folder->start_ns);
    KEEP_IF(&device->aicpu.runs, run, interval_holds(cut, run->start_ns));
    KEEP_IF(&device->aicpu.phases, phase, interval_holds(device->window, phase->start_ns));
    KEEP_IF(&device->aicpu.queue_events, event, interval_holds(cut, event->ns));
}

/* A block stays if it was live at any time in the cut, since it counts toward the peak there. */
static void cut_allocations(struct host_memory *memory, struct interval cut, uint64_t devices)
{
    uint32_t first = 0;
    while (first < memory->events.count && memory->events.at[first].ns < cut.start_ns)
        first++;
    KEEP_IF(&memory->events, event, devices >> event->device_id & 1 && interval_holds(cut, event->ns));
    KEEP_IF(&memory->allocations, block,
            devices >> block->device_id & 1 && block->start_ns < cut.end_ns && block->last_event >= first);
}

/* A mark also stays if a device's cut keeps a range of it, however early the host set it. */
static int cut_user_marks(struct model *model, struct interval cut)
{
    struct map on_device = {0};
    array_each(device, &model->devices)
        array_each(range, &device->ranges)
            if (map_put(model->store, &on_device, range->id, 0))
                return -1;
    KEEP_IF(&model->user_marks, mark,
            interval_holds(cut, mark->start_ns) || (mark->is_extended && map_get(&on_device, mark->id) != NO_INDEX));
    map_free(model->store, &on_device);
    return 0;
}

int cut_usage(struct load *load)
{
    struct model *model = load->model;
    struct interval cut = cut_of(model->window, model->start_ns);
    uint64_t devices = load->options->selection.devices;
    array_each(device, &model->devices)
        cut_device(model, device);
    cut_samples(model, &model->host_samples, cut);
    cut_allocations(&model->memory, cut, devices ? devices : UINT64_MAX);
    return cut_user_marks(model, cut);
}
