/* Reads the samplers of each folder, and sums up the cores' counters. */
#include <math.h>

#include "common/sort.h"
#include "parser/decode/memory.h"
#include "parser/decode/sampling.h"
#include "parser/model/finish.h"
#include "parser/model/pmu.h"
#include "parser/model/usage.h"

DEFINE_SORT(sort_samples, struct sample, a->ns < b->ns)
DEFINE_SORT(sort_os_calls, struct os_call, a->start_ns < b->start_ns)

static int run_decoders(struct sampling *sampling, sample_decoder *const *decoders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (decoders[i](sampling))
            return -1;
    for (sample_array *all = sampling->samples->of; all < sampling->samples->of + SAMPLERS; all++)
        if (sort_samples(sampling->store, all->at, all->count))
            return -1;
    return 0;
}

int read_samples(struct load *load, struct device *device)
{
    static sample_decoder *const decoders[] = {
        decode_hbm,   decode_ddr,         decode_llc,          decode_pcie,       decode_hccs,
        decode_qos,   decode_soc_samples, decode_core_samples, decode_system_cpu, decode_system_memory,
        decode_nic,   decode_roce,        decode_netdev,       decode_processes,  decode_cpu_counters,
        decode_media, decode_ub,          decode_ccu_channels};
    struct sampling sampling = sampling_of(device->folder, &device->samples);
    (void)load;
    if (decode_device_memory(device->folder, &device->memory))
        return -1;
    return run_decoders(&sampling, decoders, COUNT_OF(decoders));
}

int read_host_samples(struct load *load)
{
    static sample_decoder *const decoders[] = {decode_host_cpu,  decode_host_memory, decode_host_network,
                                               decode_host_disk, decode_system_cpu,  decode_system_memory,
                                               decode_processes};
    struct samples *samples = &load->model->host_samples;
    struct sampling sampling = sampling_of(&load->model->capture.host, samples);
    if (run_decoders(&sampling, decoders, COUNT_OF(decoders)) || decode_os_calls(&sampling, &load->model->strings) ||
        sort_os_calls(load->store, samples->os_calls.at, samples->os_calls.count))
        return -1;
    return 0;
}

struct core_sums {
    bool sampled;
    struct pmu_counts counts;
};

static uint64_t whole(double count)
{
    return count < 0x1p64 ? (uint64_t)count : UINT64_MAX;
}

static void sum_cores(const struct samples *samples, enum sampler sampler, struct core_sums sums[UINT8_MAX + 1])
{
    array_each(sample, &samples->of[sampler]) {
        const double *values = sample_values(samples, sample);
        struct core_sums *core = &sums[sample->unit];
        core->sampled = true;
        core->counts.cycles += whole(values[CORE_SAMPLE_CYCLES]);
        for (size_t i = 0; i < PMU_COUNTERS; i++)
            core->counts.counters[i] += whole(values[CORE_SAMPLE_COUNTERS + i]);
    }
}

/* The vendor has a core's metrics in the order of their events. That of a 950's fixed-point pipe is the last. */
static void put_fixpipe_last(struct core_metric *last)
{
    struct core_metric before = last[-1];
    if (!starts_with(before.name, "fixpipe_"))
        return;
    last[-1] = *last;
    *last = before;
}

/* The task table's columns of the same side, without their prefix, and without times and cycles. */
static int add_core_metrics(struct device *device, const struct pmu_plan *plan, struct core_metric metric,
                            const struct pmu_counts *counts)
{
    bool two_sides = device->folder->capture->chip->has_two_pmu_sides;
    enum pmu_side side = two_sides && metric.sampler == SAMPLER_VECTOR_CORE ? PMU_VECTOR : PMU_CUBE;
    size_t prefix = two_sides ? strlen("aic_") : 0;
    struct store *store = device->folder->capture->store;
    double vec = NAN, mac = NAN, mte2 = NAN;
    for (size_t i = 0; i < plan->count; i++) {
        const struct pmu_column *column = &plan->columns[i];
        if (column->side != side || column->formula <= PMU_TIME || column->formula >= PMU_MEMORY_BOUND ||
            ends_with(column->name, "_time"))
            continue;
        metric.name = column->name + prefix;
        metric.title = column->title + prefix;
        metric.value = pmu_metric(column, counts, NAN, (double)device->folder->core_mhz);
        if (starts_with(metric.name, "vec_"))
            vec = metric.value;
        else if (starts_with(metric.name, "mac_"))
            mac = metric.value;
        else if (starts_with(metric.name, "mte2_"))
            mte2 = metric.value;
        if (array_add(store, &device->samples.core_metrics, metric))
            return -1;
    }
    /* Unlike the task table, this one has memory_bound for any side that counts these three pipes. */
    if (isnan(vec) || isnan(mac) || isnan(mte2))
        return 0;
    if (device->folder->capture->chip->pmu == PMU_950)
        put_fixpipe_last(array_last(&device->samples.core_metrics));
    metric.name = metric.title = "memory_bound";
    metric.value = fmax(vec, mac) == 0 ? 0 : mte2 / fmax(vec, mac);
    return array_add(store, &device->samples.core_metrics, metric);
}

int make_core_metrics(const struct model *model, struct device *device)
{
    device->samples.core_metrics.count = 0;
    if (!device->samples.of[SAMPLER_CUBE_CORE].count && !device->samples.of[SAMPLER_VECTOR_CORE].count)
        return 0;
    struct pmu_plan *plan = store_alloc(model->store, 1, sizeof *plan);
    if (!plan)
        return -1;
    pmu_plan_make(plan, device->folder);
    for (enum sampler sampler = SAMPLER_CUBE_CORE; sampler <= SAMPLER_VECTOR_CORE; sampler++) {
        struct core_sums sums[UINT8_MAX + 1] = {0};
        sum_cores(&device->samples, sampler, sums);
        for (uint32_t core = 0; core < COUNT_OF(sums); core++)
            if (sums[core].sampled &&
                add_core_metrics(device, plan, (struct core_metric){.core = core, .sampler = sampler},
                                 &sums[core].counts))
                return -1;
    }
    return 0;
}
