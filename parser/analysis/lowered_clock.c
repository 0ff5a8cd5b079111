/* Kernels that ran while the AI cores' clock was below its nominal rate, as when a chip is hot or short of power. */
#include "parser/analysis/report.h"

/* The vendor's advisor allows the same. */
enum { LOWERED_PERCENT = 5 };

struct slowdown {
    int64_t kernels, kernel_ns, lost_ns;
    uint32_t nominal_mhz, lowest_mhz;
};

/* An export does not say what is nominal, so there the highest rate stands for it. */
static uint32_t nominal_mhz(const struct device *device)
{
    uint32_t mhz = 0;
    if (device->folder)
        return (uint32_t)device->folder->core_mhz;
    array_each(entry, &device->frequencies)
        mhz = MAX(mhz, entry->mhz);
    return mhz;
}

static bool is_lowered(uint32_t mhz, uint32_t nominal)
{
    return mhz && 100 * (uint64_t)mhz < (100 - LOWERED_PERCENT) * (uint64_t)nominal;
}

/* An idle chip lowers its clock by design, so only the rate in the middle of a kernel counts. */
static struct slowdown measure(const struct model *model, const struct device *device)
{
    struct slowdown slowdown = {.nominal_mhz = nominal_mhz(device), .lowest_mhz = UINT32_MAX};
    array_each(entry, &device->frequencies)
        slowdown.lowest_mhz = MIN(slowdown.lowest_mhz, entry->mhz);
    if (!is_lowered(slowdown.lowest_mhz, slowdown.nominal_mhz))
        return slowdown;
    slowdown.lowest_mhz = slowdown.nominal_mhz;
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        size_t known = COUNT_LEADING(entry, &device->frequencies, entry->ns <= run.start_ns + run_ns(run) / 2);
        uint32_t mhz = device->frequencies.at[MAX(known, 1) - 1].mhz;
        if (!(run_op(model, run)->flags & OP_COMPUTES) || !is_lowered(mhz, slowdown.nominal_mhz))
            continue;
        slowdown.kernels++;
        slowdown.kernel_ns += run_ns(run);
        slowdown.lost_ns += llround((double)run_ns(run) * (1 - (double)mhz / slowdown.nominal_mhz));
        slowdown.lowest_mhz = MIN(slowdown.lowest_mhz, mhz);
    }
    return slowdown;
}

int ask_lowered_clock(struct report *report)
{
    array_each(device, &report->model->devices) {
        struct slowdown slowdown = measure(report->model, device);
        if (!slowdown.lost_ns)
            continue;
        struct report_finding finding = {
            .code = "lowered-clock",
            .rank = UNKNOWN,
            .device = device->id,
            .action = "Check the card's temperature and power with npu-smi info, and its cooling.",
            .gain_ns = slowdown.lost_ns,
            .evidence = {COUNT_EVIDENCE("nominal_mhz", slowdown.nominal_mhz),
                         COUNT_EVIDENCE("lowest_mhz", slowdown.lowest_mhz), COUNT_EVIDENCE("kernels", slowdown.kernels),
                         TIME_EVIDENCE("kernels_us", slowdown.kernel_ns)},
        };
        report_finding(report, finding,
                       "%s kernels ran on device %u while its clock was down to as little as %u of %u MHz. The gain "
                       "assumes that their time follows the clock.",
                       COUNT_TEXT(slowdown.kernels), device->id, slowdown.lowest_mhz, slowdown.nominal_mhz);
    }
    return 0;
}
