/* The values of the PMU columns. */
#include "parser/model/pmu.h"

#include <math.h>

#include "common/search.h"
#include "parser/model/counters.h"

static const struct pmu_counts idle;

static inline double metric_of(const struct pmu_column *column, const struct pmu_counts *counts, double time_us,
                               double mhz)
{
    const double bits_per_gibibyte = 0x1p33, cycles = (double)counts->cycles;
    if (column->formula == PMU_UNAVAILABLE)
        return NAN;
    if (!counts->cycles)
        return 0;
    switch (column->formula) {
    case PMU_TIME:
        return time_us * (pmu_weighted_sum(column, counts) / cycles);
    case PMU_RATIO:
        return pmu_weighted_sum(column, counts) / cycles;
    case PMU_QUOTIENT: {
        uint64_t below = counts->counters[column->terms[1].counter];
        return below ? (double)counts->counters[column->terms[0].counter] / (double)below : 0;
    }
    case PMU_BANDWIDTH:
        return mhz > 0 ? pmu_weighted_sum(column, counts) / (cycles / (mhz * 1e6)) / bits_per_gibibyte : NAN;
    default:
        return pmu_weighted_sum(column, counts);
    }
}

double pmu_metric(const struct pmu_column *column, const struct pmu_counts *counts, double time_us, double mhz)
{
    return metric_of(column, counts, time_us, mhz);
}

static double mhz_at(const struct device *device, int64_t ns)
{
    if (!device->frequencies.count)
        return (double)device->folder->core_mhz;
    size_t begun = COUNT_LEADING(change, &device->frequencies, change->ns <= ns);
    return device->frequencies.at[MAX(begun, 1) - 1].mhz;
}

/* The cycles are summed over all blocks, which run in waves of as many as there are cores. */
static double time_of(uint64_t cycles, uint32_t blocks, uint32_t cores, double mhz)
{
    if (!cycles)
        return 0;
    if (!blocks || !cores || mhz <= 0)
        return NAN;
    uint64_t waves = ((uint64_t)blocks + cores - 1) / cores;
    return (double)cycles * (double)waves / (mhz * blocks);
}

void pmu_take_sides(const struct model *model, const struct device *device, const struct task *task,
                    const struct task_counters *counters, struct side_counts sides[PMU_SIDES])
{
    const struct op *op = task_op(model, task);
    const struct counters_head head = counters->head;
    const uint32_t cores[PMU_SIDES] = {head.on_vector_cores ? device->folder->vector_cores : device->folder->cube_cores,
                                       device->folder->vector_cores};
    struct side_counts *lead = &sides[head.side], *other = &sides[!head.side];
    double mhz = mhz_at(device, task->end_ns);
    *lead = (struct side_counts){&counters->lead, time_of(counters->lead.cycles, op->blocks, cores[head.side], mhz)};
    *other = (struct side_counts){&idle, 0};
    if (model->capture.chip->has_wide_task_ids) {
        lead->time_us = (double)(task->end_ns - task->start_ns) / 1000;
        if (head.has_partner)
            *other = (struct side_counts){&counters->partner, lead->time_us};
    } else if (head.has_partner) {
        /* There is a record for each block, so fewer mean that some were lost, and their sum would be too small. */
        bool whole = head.partner_records >= op->mix_blocks;
        *other = (struct side_counts){whole ? &counters->partner : NULL,
                                      time_of(counters->partner.cycles, head.partner_records, cores[!head.side], mhz)};
    } else if (head.is_mix && op->mix_blocks) {
        other->counts = NULL;
    }
}

static double derived_value(const struct model *model, const struct device *device, const struct task *task,
                            const struct pmu_column *column, const struct pmu_values *values)
{
    const struct pmu_plan *plan = model->pmu;
    if (column->formula == PMU_MEMORY_BOUND) {
        double busiest = fmax(values->at[plan->vec_ratio], values->at[plan->mac_ratio]);
        return busiest == 0 ? 0 : values->at[plan->mte2_ratio] / busiest;
    }
    /* A chip with one side counts vector kernels on the same cores, and those leave the cube idle. */
    bool cube_idle = !model->capture.chip->has_two_pmu_sides && values->at[plan->mac_ratio] < 0.0005;
    double capacity =
        (double)device->folder->core_mhz * device->folder->cube_cores * (double)(task->end_ns - task->start_ns) / 1000;
    if (isnan(values->at[1]))
        return NAN;
    return cube_idle || task->end_ns == task->start_ns ? 0 : 100 * (double)values->cycles[PMU_CUBE] / capacity;
}

bool pmu_evaluate(const struct model *model, const struct device *device, const struct task *task, bool all,
                  struct pmu_values *values)
{
    if (!task->pmu || !model->pmu)
        return false;
    if (model->pmu->is_recorded) {
        pmu_recall(model, device, task->pmu, values);
        return true;
    }
    struct task_counters counters;
    struct side_counts sides[PMU_SIDES];
    counters_load(device, task->pmu, &counters);
    pmu_take_sides(model, device, task, &counters, sides);
    for (enum pmu_side side = 0; side < PMU_SIDES; side++)
        values->cycles[side] = sides[side].counts ? sides[side].counts->cycles : 0;
    for (size_t i = 0; i < model->pmu->count; i++) {
        const struct pmu_column *column = &model->pmu->columns[i];
        const struct side_counts *side = &sides[column->side];
        if (!column->shown && !all)
            continue;
        if (column->formula >= PMU_MEMORY_BOUND)
            values->at[i] = derived_value(model, device, task, column, values);
        else if (!side->counts)
            values->at[i] = NAN;
        else if (column->formula == PMU_TOTAL_TIME)
            values->at[i] = side->time_us;
        else if (column->formula == PMU_CYCLES)
            values->at[i] = (double)side->counts->cycles;
        else
            values->at[i] = metric_of(column, side->counts, side->time_us, (double)device->folder->core_mhz);
    }
    return true;
}
