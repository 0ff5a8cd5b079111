/* Tells the PMU metrics among an input's columns by their titles, which differ with the chip and the metric group. */
#include <ctype.h>
#include <stdio.h>

#include "parser/import/builder.h"

static const char *const first_words[] = {
    "aic_",      "aiv_",         "aicore_", "total_cycles", "mac_",         "vec_",       "vector_",     "cube_",
    "scalar_",   "mte",          "fixpipe", "icache_",      "ub_",          "l0",         "l1_",         "l2_",
    "main_mem_", "write_cache_", "r0_",     "r1_",          "memory_bound", "read_main_", "write_main_", "gm_to_",
};

/* The first that a name has decides. */
static const struct {
    const char *word, *unit;
    enum pmu_formula formula;
} kinds[] = {
    {"total_time", "(us)", PMU_TOTAL_TIME},
    {"aicore_time", "(us)", PMU_TOTAL_TIME},
    {"aiv_time", "(us)", PMU_TOTAL_TIME},
    {"total_cycles", "", PMU_CYCLES},
    {"_time", "(us)", PMU_TIME},
    {"_ratio", "", PMU_RATIO},
    {"_rate", "", PMU_QUOTIENT},
    {"_bw", "(GB/s)", PMU_BANDWIDTH},
    {"_datas", "(KB)", PMU_KILOBYTES},
    {"_fops", "", PMU_AMOUNT},
    {"_instr", "", PMU_AMOUNT},
    {"_cache_", "", PMU_AMOUNT},
    {"memory_bound", "", PMU_MEMORY_BOUND},
    {"cube_utilization", "(%)", PMU_CUBE_UTILIZATION},
};

/* In lower case, with underscores for blanks, and without its unit. False if it is too long for a metric. */
static bool take_name(const char *title, struct pmu_column *column)
{
    title += strspn(title, " \t");
    size_t length = strcspn(title, "(");
    while (length && isspace((unsigned char)title[length - 1]))
        length--;
    if (length >= sizeof column->name)
        return false;
    for (size_t i = 0; i < length; i++)
        column->name[i] = (char)(title[i] == ' ' ? '_' : tolower((unsigned char)title[i]));
    return true;
}

static bool describe(const char *title, struct pmu_column *column)
{
    *column = (struct pmu_column){.shown = true};
    if (!take_name(title, column))
        return false;
    size_t first = 0, kind = 0;
    while (first < COUNT_OF(first_words) && !starts_with(column->name, first_words[first]))
        first++;
    while (kind < COUNT_OF(kinds) && !strstr(column->name, kinds[kind].word))
        kind++;
    if (first == COUNT_OF(first_words) || kind == COUNT_OF(kinds))
        return false;
    column->formula = kinds[kind].formula;
    column->side = starts_with(column->name, "aiv_") ? PMU_VECTOR : PMU_CUBE;
    snprintf(column->title, sizeof column->title, "%s%s", column->name, kinds[kind].unit);
    /* Tables and databases have different names for a side's whole time. */
    if (column->formula == PMU_TOTAL_TIME) {
        snprintf(column->name, sizeof column->name, "%s",
                 column->side == PMU_VECTOR ? "aiv_total_time" : "aic_total_time");
        snprintf(column->title, sizeof column->title, "%s",
                 column->side == PMU_VECTOR ? "aiv_time(us)" : "aicore_time(us)");
    }
    return true;
}

enum pmu_formula metric_formula(const char *title)
{
    struct pmu_column column;
    return describe(title, &column) ? column.formula : PMU_UNAVAILABLE;
}

uint32_t builder_metric(struct builder *builder, const char *title)
{
    struct pmu_column column;
    if (!describe(title, &column))
        return NO_INDEX;
    if (!builder->plan)
        builder->model->pmu = builder->plan = store_alloc(builder->model->store, 1, sizeof *builder->plan);
    struct pmu_plan *plan = builder->plan;
    if (!plan)
        return NO_INDEX;
    plan->is_recorded = true;
    for (uint32_t i = 0; i < plan->count; i++)
        if (strcmp(plan->columns[i].name, column.name) == 0)
            return i;
    if (plan->count == PMU_COLUMNS)
        return NO_INDEX;
    plan->columns[plan->count] = column;
    return (uint32_t)plan->count++;
}
