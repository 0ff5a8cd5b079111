#include "parser/model/shortfall.h"

static bool has(const struct model *model, enum finding_kind kind)
{
    return model->ledger.tallies[kind].findings;
}

static bool host_is_damaged(const struct model *model)
{
    array_each(source, &model->capture.host.sources)
        if (source->account.damaged)
            return true;
    return has(model, FINDING_HOST_RECORDS_LOST) || has(model, FINDING_MIXED_RUNS) || has(model, FINDING_UNFINISHED) ||
           (!model->capture.host.sources.count && !model->capture.is_job_layout);
}

const char *why_undescribed(const struct model *model)
{
    if (model_lacks(model, PART_LEDGER))
        return "no host record of the capture names them, and their time counts as idle here";
    if (host_is_damaged(model))
        return "the host's records of them are lost";
    return "no host record names them, as with a graph that was captured, or kernels that were launched, before "
           "profiling began";
}

bool undescribed_matter(const struct device *device, uint64_t count, int64_t ns)
{
    int64_t described_ns = 0;
    for (size_t row = 0; count && row < device->operators.count; row++)
        described_ns += run_ns(operator_at(device, row));
    return count && (count * 100 > device->operators.count || ns > described_ns / 100);
}

/* The earliest kinds in the ledger's list are causes, and the later ones their effects. */
static const char *first_damage_code(const struct model *model)
{
    if (model_lacks(model, PART_LEDGER))
        return "see diagnostics.json";
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (finding_severity(kind) == DAMAGE && has(model, kind))
            return finding_code(kind);
    return "";
}

static void note_device(struct model *model, const struct device *device)
{
    uint64_t launched = device->operators.count + device->kernels_lost + device->kernels_queued;
    if (device->kernels_lost)
        model_note(model,
                   "Device %u lacks %" PRIu64 " of %" PRIu64 " kernels (%.1f%%), whose records were lost or rejected "
                   "(%s).",
                   device->id, device->kernels_lost, launched, 100 * (double)device->kernels_lost / (double)launched,
                   first_damage_code(model));
    if (device->kernels_queued * 100 > launched)
        model_note(model,
                   "Device %u lacks %" PRIu64 " of %" PRIu64
                   " kernels (%.1f%%), which had not run when the log ended: the job hung, or profiling stopped before "
                   "the device was synchronised.",
                   device->id, device->kernels_queued, launched,
                   100 * (double)device->kernels_queued / (double)launched);
    if (undescribed_matter(device, device->undescribed_kernels, device->undescribed_ns))
        model_note(model, "Device %u has " COUNTED("undescribed kernel") " (%.3f ms) in no table of operators: %s.",
                   device->id, WITH_PLURAL(device->undescribed_kernels), (double)device->undescribed_ns / 1e6,
                   why_undescribed(model));
}

void note_shortfall(struct model *model)
{
    if (model->capture.is_being_recorded)
        model_note(model, "This capture is still being recorded, by process %u, so its last records are not here yet.",
                   model->capture.pid);
    array_each(device, &model->devices)
        note_device(model, device);
    if (model->kernels_without_device)
        model_note(
            model,
            "Warning: the capture has no folder for the device of " COUNTED(
                "launched kernel") ", so no figure has them: that folder was lost, or the device was not profiled.",
            WITH_PLURAL(model->kernels_without_device));
    if (model->kernels_misdescribed)
        model_note(model, "The name, type or shapes of " COUNTED("kernel") " were among the host's lost records.",
                   WITH_PLURAL(model->kernels_misdescribed));
}
