/* What to tell the user when no operator ran: most often the job died because another one had the card. */
#include "parser/frameworks/mindspore/rank.h"

#include <inttypes.h>

static void note_memory(struct results *results, const struct model *model, uint32_t device_id)
{
    const struct memory_peak *all = memory_peak_find(model, device_id, PEAK_OF_DEVICE);
    const struct memory_peak *own = memory_peak_find(model, device_id, PEAK_OF_PROCESS);
    if (!all) {
        results_note(results, "device %u: memory was not sampled; npu-smi info shows who holds it now", device_id);
        return;
    }
    double used_gib = (double)all->bytes / BYTES_PER_GIB;
    unsigned capacity_gib = model->capture.chip->memory_gib;
    struct text line = {0};
    text_printf(&line, "device %u: ", device_id);
    if (capacity_gib && used_gib <= capacity_gib)
        text_printf(&line, "%.1f GiB of %u GiB was free: ", capacity_gib - used_gib, capacity_gib);
    text_printf(&line, "%.1f GiB was in use", used_gib);
    if (own)
        text_printf(&line, ", %.1f GiB of it by this process", (double)own->bytes / BYTES_PER_GIB);
    results_note(results, "%s", text_string(&line));
    text_free(&line);
}

/* An empty table is no proof that nothing ran, so each finding says only what the capture shows. */
static const char *finding(const struct model *model, const struct device *device)
{
    if (model->is_cut)
        return "no operator of this process starts in the chosen part";
    if (!device->tasks.count && !device->open_tasks.count)
        return "the capture has no record of a task";
    array_each(task, &device->open_tasks)
        if (task_op(model, task)->flags & OP_LISTED)
            return "no operator of this process ran to its end";
    if (ledger_damaged(&model->ledger) || device->unattributed_tasks > device->foreign_tasks)
        return "no operator of this process is known to have run";
    return "no operator of this process ran";
}

void note_no_operators(struct results *results, const struct model *model, const struct device *device)
{
    results_note(results, "device %u: %s, so the operator tables are empty", device->id, finding(model, device));
    if (device->foreign_tasks)
        results_note(results, "device %u: %" PRIu64 " tasks probably belong to another process", device->id,
                     device->foreign_tasks);
    if (device->unattributed_tasks > device->foreign_tasks)
        results_note(results, "device %u: %" PRIu64 " tasks have no host record, so their process is not known",
                     device->id, device->unattributed_tasks - device->foreign_tasks);
    if (device->foreign_tasks || device->memory.samples.count)
        note_memory(results, model, device->id);
}
