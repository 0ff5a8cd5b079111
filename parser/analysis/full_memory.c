/* A card whose memory ran out, and who held it. */
#include "parser/analysis/report.h"
#include "parser/model/memory_curve.h"

#define GIB ((int64_t)1 << 30)

/* The driver keeps a few GiB for itself, and a job fails once it cannot get its next block. */
enum { FULL_PERCENT = 90, NO_ROOM_PERCENT = 99 };

static struct memory_point highest_point(const struct model *model, uint32_t device_id, enum peak_kind kind)
{
    struct memory_curve curve = {.model = model, .device_id = device_id, .kind = kind};
    struct memory_point highest = {.bytes = UNKNOWN}, point;
    for (size_t cursor = 0; memory_curve_next(&curve, &cursor, &point);)
        if (point.bytes > highest.bytes)
            highest = point;
    return highest;
}

/* A 910B comes with 32 or 64 GiB, and most captures do not say which. The smallest that fits is assumed. */
static int64_t capacity_bytes(const struct model *model, int64_t used_bytes)
{
    static const int64_t sizes_gib[] = {32, 64, 96, 128};
    if (model->capture.chip && model->capture.chip->memory_gib)
        return model->capture.chip->memory_gib * GIB;
    for (size_t i = 0; i < COUNT_OF(sizes_gib); i++)
        if (used_bytes <= sizes_gib[i] * GIB)
            return sizes_gib[i] * GIB;
    return used_bytes;
}

/* Servers fill their card on purpose, so a card that is nearly full is a fault only for a job that did not get through.
 */
static bool ended_badly(const struct model *model, const struct device *device)
{
    bool ran_nothing = !device->operators.count && !model->is_cut && !model_lacks(model, PART_KERNELS);
    return ran_nothing || model->ledger.tallies[FINDING_UNFINISHED].findings;
}

static void judge_device(struct report *report, const struct device *device)
{
    const struct model *model = report->model;
    int64_t used = highest_point(model, device->id, PEAK_OF_DEVICE).bytes;
    if (used == UNKNOWN)
        return;
    int64_t own = highest_point(model, device->id, PEAK_OF_PROCESS).bytes, capacity = capacity_bytes(model, used);
    int64_t others = own == UNKNOWN ? UNKNOWN : MAX(used - own, 0);
    bool is_known = model->capture.chip && model->capture.chip->memory_gib;
    double percent = percent_of(used, capacity);
    if (percent < FULL_PERCENT || !(ended_badly(model, device) || (is_known && percent >= NO_ROOM_PERCENT)))
        return;
    bool is_others = others > own;
    struct report_finding finding = {
        .code = "out-of-memory",
        .rank = UNKNOWN,
        .device = device->id,
        .subject = is_others ? "other processes" : "this process",
        .action = is_others ? "Find the other process with npu-smi info, and stop it or choose another card with "
                              "ASCEND_RT_VISIBLE_DEVICES."
                            : "Use smaller batches or recomputation; --show owners tells what held the memory. "
                              "PYTORCH_NPU_ALLOC_CONF=expandable_segments:True lessens fragmentation.",
        .evidence = {COUNT_EVIDENCE("used_bytes", used), COUNT_EVIDENCE("capacity_bytes", capacity),
                     COUNT_EVIDENCE("process_bytes", own), COUNT_EVIDENCE("other_bytes", others),
                     COUNT_EVIDENCE("tasks_of_other_processes", device->foreign_tasks)},
    };
    struct text more = {0};
    if (own != UNKNOWN)
        text_printf(&more, " This process held %s, and others %s.", BYTES_TEXT(own), BYTES_TEXT(others));
    if (device->foreign_tasks)
        text_printf(&more, " %s tasks of another process ran meanwhile.", COUNT_TEXT(device->foreign_tasks));
    if (!device->operators.count)
        text_add(&more, " No operator of this process ran.");
    report_finding(report, finding, "Device %u was full: %s of %s%s were in use.%s", device->id, BYTES_TEXT(used),
                   is_known ? "" : "an assumed ", BYTES_TEXT(capacity), text_string(&more));
    text_free(&more);
}

int ask_full_memory(struct report *report)
{
    array_each(device, &report->model->devices)
        judge_device(report, device);
    return 0;
}
