#include "parser/analysis/readings.h"

/* The vendor's GB/s are 2^30 bytes a second. An access to the L2 cache reads 128 bytes, or writes 512. */
#define GIBIBYTE 0x1p30
static const struct source_column {
    const char *name; /* without its side */
    enum reading_kind reading;
    double factor;
} source_columns[] = {
    {"cube_utilization", CUBE_LOADED_NS, 0.01},
    {"mac_ratio", MULTIPLY_CYCLES, 1},
    {"mac_exe_ratio", MULTIPLY_CYCLES, 1},
    {"cube_fops", COUNTED_FLOP, 1},
    {"vector_fops", COUNTED_FLOP, 1},
    {"vec_fops", COUNTED_FLOP, 1},
    {"read_main_memory_datas", MOVED_BYTES, 1024},
    {"write_main_memory_datas", MOVED_BYTES, 1024},
    {"main_mem_read_bw", MOVED_RATE, GIBIBYTE},
    {"main_mem_write_bw", MOVED_RATE, GIBIBYTE},
    {"r0_read_cache_", L2_BYTES, 128},
    {"r1_read_cache_", L2_BYTES, 128},
    {"write_cache_", L2_BYTES, 512},
    {"r0_read_cache_hit", L2_HITS, 1},
    {"r1_read_cache_hit", L2_HITS, 1},
    {"write_cache_hit", L2_HITS, 1},
    {"read_local_l2_hit", L2_HITS, 1},
    {"write_local_l2_hit", L2_HITS, 1},
    {"r0_read_cache_miss", L2_MISSES, 1},
    {"r1_read_cache_miss", L2_MISSES, 1},
    {"write_cache_miss", L2_MISSES, 1},
    {"read_local_l2_miss", L2_MISSES, 1},
    {"write_local_l2_miss", L2_MISSES, 1},
    {"l0a_read_bw", L0_RATE, GIBIBYTE},
    {"l0b_read_bw", L0_RATE, GIBIBYTE},
    {"ub_read_bw", UB_RATE, GIBIBYTE},
    {"ub_write_bw", UB_RATE, GIBIBYTE},
    {"vec_bankgroup_cflt_ratio", CONFLICT_CYCLES, 1},
    {"vec_bank_cflt_ratio", CONFLICT_CYCLES, 1},
};

/* Two groups may count the same thing, as Memory and MemoryUB do, so a reading comes from one pass: the earliest. */
static void add_term(struct reading_plan *plan, const struct pmu_plan *pmu, size_t column, enum reading_kind reading,
                     double factor)
{
    for (const struct reading_term *term = plan->terms; term < plan->terms + plan->count; term++)
        if (term->reading == reading && pmu->columns[term->column].pass != pmu->columns[column].pass)
            return;
    plan->terms[plan->count++] = (struct reading_term){.column = column, .reading = reading, .factor = factor};
    plan->present |= 1u << reading;
}

void reading_plan_make(struct reading_plan *plan, const struct pmu_plan *pmu)
{
    plan->count = plan->present = 0;
    for (size_t i = 0; pmu && i < pmu->count; i++) {
        const struct pmu_column *column = &pmu->columns[i];
        const char *name = column->name;
        if (!column->shown || column->formula == PMU_UNAVAILABLE)
            continue;
        if (starts_with(name, "aic_") || starts_with(name, "aiv_"))
            name += strlen("aic_");
        if (column->formula == PMU_TOTAL_TIME)
            add_term(plan, pmu, i, CORE_NS, 1000);
        for (const struct source_column *source = source_columns; source < source_columns + COUNT_OF(source_columns);
             source++)
            if (starts_with(name, source->name))
                add_term(plan, pmu, i, source->reading, source->factor);
    }
}

/* 0 if the input has no log of the clock. */
static double logged_mhz(const struct device *device, int64_t ns)
{
    size_t begun = COUNT_LEADING(change, &device->frequencies, change->ns <= ns);
    return device->frequencies.count ? device->frequencies.at[MAX(begun, 1) - 1].mhz : 0;
}

void readings_take(struct readings *readings, const struct reading_plan *plan, const struct model *model,
                   const struct device *device, const struct task *task, const struct pmu_values *values)
{
    double *at = readings->at, ns = (double)(task->end_ns - task->start_ns);
    *readings = (struct readings){0};
    if (!values->cycles[PMU_CUBE] && !values->cycles[PMU_VECTOR])
        return;
    at[CUBE_CYCLES] = (double)values->cycles[PMU_CUBE];
    at[VECTOR_CYCLES] = (double)values->cycles[PMU_VECTOR];
    at[READ_RUNS] = 1;
    at[READ_NS] = ns;
    at[CLOCK_CYCLES] = ns * logged_mhz(device, task->end_ns) / 1000;
    for (const struct reading_term *term = plan->terms; term < plan->terms + plan->count; term++) {
        const struct pmu_column *column = &model->pmu->columns[term->column];
        double value = values->at[term->column] * term->factor;
        if (column->pass && isnan(value)) {
            readings->unjoined_runs[term->reading] = 1;
            at[term->reading] = 0;
        }
        if (readings->unjoined_runs[term->reading])
            continue;
        if (!(value > 0) || (term->reading == CORE_NS && column->side != leading_side(readings)))
            continue;
        /* Tables have three decimals. A capture's ratios are rounded to those too, so that both give one answer. */
        if (column->formula == PMU_RATIO)
            value = (double)(int)(MIN(value, 1) * 1000 + 0.5) / 1000; /* NOLINT(bugprone-incorrect-roundings) */
        if (column->formula == PMU_RATIO || column->formula == PMU_BANDWIDTH)
            value *= at[column->side];
        else if (column->formula == PMU_CUBE_UTILIZATION)
            value *= ns;
        at[term->reading] += value;
    }
}
