/* Finds the tasks whose counters cannot be right, in a capture or a table. Exports print them; no analysis uses them.
 */
#include "parser/model/counters.h"
#include "parser/model/finish.h"
#include "parser/model/pmu.h"

/* Tables round a ratio to three decimals. */
#define HIGHEST_RATIO 1.001

/*
 * A core's time is its cycles at a frequency that is only nominal or sampled, so real tables have it up to 1.5% beyond
 * the task's. A chip's highest frequency is about a tenth above its nominal one.
 */
static double longest_core_us(const struct task *task)
{
    const double frequency_error = 1.2, rounding_us = 1;
    return (double)(task->end_ns - task->start_ns) * (frequency_error / 1000) + rounding_us;
}

/* The plan's ratios, by side. */
struct ratios {
    size_t count;
    const struct pmu_column *columns[PMU_COLUMNS];
};

static bool side_is_implausible(const struct ratios *ratios, const struct side_counts *side, double longest_us)
{
    if (!side->counts || !side->counts->cycles)
        return false;
    double most = (double)side->counts->cycles * HIGHEST_RATIO;
    bool exceeds = side->time_us > longest_us;
    for (size_t i = 0; i < ratios->count; i++)
        exceeds |= pmu_weighted_sum(ratios->columns[i], side->counts) > most;
    return exceeds;
}

static bool counts_are_implausible(const struct model *model, const struct device *device, const struct task *task,
                                   const struct ratios ratios[PMU_SIDES])
{
    struct task_counters counters;
    struct side_counts sides[PMU_SIDES];
    counters_load(device, task->pmu, &counters);
    pmu_take_sides(model, device, task, &counters, sides);
    /* Level 0 records no block counts, and so gives no core time. Still, there are only so many cores to count. */
    const struct folder *folder = device->folder;
    double longest_us = longest_core_us(task);
    double cycles_per_us = (double)folder->core_mhz * MAX(folder->cube_cores, folder->vector_cores);
    if (counters.head.overflowed || (cycles_per_us > 0 && (double)counters.lead.cycles > cycles_per_us * longest_us))
        return true;
    return side_is_implausible(&ratios[PMU_CUBE], &sides[PMU_CUBE], longest_us) ||
           side_is_implausible(&ratios[PMU_VECTOR], &sides[PMU_VECTOR], longest_us);
}

int check_counters(struct load *load, struct device *device)
{
    const struct model *model = load->model;
    struct ratios ratios[PMU_SIDES] = {0};
    if (!model->pmu)
        return 0;
    for (const struct pmu_column *column = model->pmu->columns; column < model->pmu->columns + model->pmu->count;
         column++)
        if (column->formula == PMU_RATIO && column->shown)
            ratios[column->side].columns[ratios[column->side].count++] = column;
    const struct task *first = NULL;
    uint64_t count = 0;
    array_each(task, &device->tasks) {
        if (!task->pmu || !counts_are_implausible(model, device, task, ratios))
            continue;
        task->flags |= TASK_IMPLAUSIBLE;
        if (!count++)
            first = task;
    }
    if (!first)
        return 0;
    struct counters_head head;
    char found[24];
    snprintf(found, sizeof found, "%" PRIu64, counters_cycles(device, first->pmu, &head));
    ledger_add(&device->folder->ledger,
               (struct finding){.kind = FINDING_IMPLAUSIBLE_COUNTER,
                                .count = count,
                                .file = device->folder->name,
                                .field = "total cycles",
                                .found = found},
               COUNTED("task") " with counters that overflowed or cannot be right, printed as recorded and used in no "
                               "analysis; the first is %.200s, with %s cycles in %.3f us",
               WITH_PLURAL(count), model_text(model, task_name(model, first)), found,
               (double)(first->end_ns - first->start_ns) / 1000);
    return 0;
}

static bool values_are_implausible(const struct pmu_plan *plan, const struct pmu_values *values, double longest_us)
{
    for (size_t i = 0; i < plan->count; i++) {
        enum pmu_formula formula = plan->columns[i].formula;
        if (formula == PMU_RATIO && (values->at[i] > HIGHEST_RATIO || values->at[i] < 0))
            return true;
        if (formula == PMU_TOTAL_TIME && values->at[i] > longest_us)
            return true;
    }
    return false;
}

void check_recorded_counters(struct model *model)
{
    const struct task *first = NULL;
    uint64_t count = 0;
    if (!model->pmu || !model->pmu->is_recorded)
        return;
    array_each(device, &model->devices) {
        array_each(task, &device->tasks) {
            struct pmu_values values;
            if (pmu_is_implausible(task) || !pmu_evaluate(model, device, task, true, &values) ||
                !values_are_implausible(model->pmu, &values, longest_core_us(task)))
                continue;
            task->flags |= TASK_IMPLAUSIBLE;
            if (!count++)
                first = task;
        }
    }
    if (first)
        model_note(model,
                   "The counters of " COUNTED("kernel") " are implausible (a ratio above 1, or a core time beyond the "
                                                        "kernel's) and are not used; the first is %.200s.",
                   WITH_PLURAL(count), model_text(model, task_name(model, first)));
}
