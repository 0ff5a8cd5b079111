/* From the PMU settings of a capture to its columns. */
#include <stdlib.h>

#include "parser/model/load.h"
#include "parser/model/pmu_groups.h"

static const char *const group_keys[PMU_SIDES] = {"ai_core_metrics", "aiv_metrics"};
static const char *const event_keys[PMU_SIDES] = {"ai_core_profiling_events", "aiv_profiling_events"};

struct planning {
    struct pmu_plan *plan;
    struct folder *folder;
    enum pmu_side side;
    const char *prefix;
    struct event_list events;
    bool lacks_event;
};

bool parse_events(const char *text, struct event_list *list)
{
    for (list->count = 0; *text; text += *text == ',') {
        char *end;
        unsigned long event = strtoul(text, &end, 16);
        if (end == text || event > UINT16_MAX || list->count == PMU_COUNTERS)
            return false;
        list->events[list->count++] = (unsigned)event;
        text = end + strspn(end, " ");
    }
    return true;
}

size_t event_position(const struct event_list *list, unsigned event)
{
    size_t i = 0;
    while (i < list->count && list->events[i] != event)
        i++;
    return i;
}

static struct pmu_column *add_column(struct planning *planning, const char *name, const char *ending,
                                     enum pmu_formula formula, bool shown)
{
    struct pmu_column *column = &planning->plan->columns[planning->plan->count++];
    *column = (struct pmu_column){.formula = formula, .side = planning->side, .shown = shown || !*planning->prefix};
    snprintf(column->name, sizeof column->name, "%.4s%.32s%.8s", planning->prefix, name, ending);
    const char *unit = "";
    if (strstr(column->name, "time"))
        unit = "(us)";
    else if (strstr(name, "bw"))
        unit = "(GB/s)";
    else if (strstr(name, "datas"))
        unit = "(KB)";
    snprintf(column->title, sizeof column->title, "%.4s%.32s%.8s%s", planning->prefix, name, ending, unit);
    return column;
}

static void add_metric(struct planning *planning, const struct metric *metric, const char *ending,
                       enum pmu_formula formula)
{
    struct pmu_column *column =
        add_column(planning, metric->name, ending, formula, metric->shown_on >> planning->side & 1);
    for (const struct event_term *term = metric->terms; term < metric->terms + PMU_TERMS && term->weight != 0; term++) {
        size_t counter = event_position(&planning->events, term->event);
        if (counter < planning->events.count) {
            column->terms[column->term_count++] =
                (struct pmu_term){.counter = (unsigned)counter, .weight = term->weight};
        } else if (!term->optional) {
            column->formula = PMU_UNAVAILABLE;
            planning->lacks_event |= column->shown;
        }
    }
    /* Optional terms can stand for each other, but one of them is needed. */
    if (metric->terms[0].optional && !column->term_count) {
        column->formula = PMU_UNAVAILABLE;
        planning->lacks_event |= column->shown;
    }
}

static void complain(struct planning *planning, const char *key, const char *problem)
{
    struct folder *folder = planning->folder;
    ledger_add(&folder->ledger,
               (struct finding){.kind = FINDING_PMU_SETTINGS,
                                .file = store_printf(folder->capture->store, "%s/sample.json", folder->name),
                                .field = key,
                                .found = folder_setting(folder, key)},
               "%s is '%.100s': %s", key, folder_setting(folder, key), problem);
}

static void plan_side(struct planning *planning)
{
    const char *group_key = group_keys[planning->side], *event_key = event_keys[planning->side];
    const char *group = folder_setting(planning->folder, group_key);
    struct pmu_column *time = add_column(planning, "total_time", "", PMU_TOTAL_TIME, true);
    snprintf(time->title, sizeof time->title, "%s_time(us)", planning->side == PMU_CUBE ? "aicore" : "aiv");
    add_column(planning, "total_cycles", "", PMU_CYCLES, true);
    const struct metric *metrics = metric_group(planning->folder->capture->chip->pmu, group);
    if (!parse_events(folder_setting(planning->folder, event_key), &planning->events)) {
        complain(planning, event_key, "not a list of events, so only times and cycles are shown");
        return;
    }
    for (size_t i = 0; starts_with(group, "Custom") && i < planning->events.count; i++) {
        char name[16];
        snprintf(name, sizeof name, "r%x", planning->events.events[i]);
        add_metric(planning,
                   &(struct metric){.name = name,
                                    .formula = PMU_AMOUNT,
                                    .shown_on = ON_BOTH,
                                    .terms = {{planning->events.events[i], 1, false}}},
                   "", PMU_AMOUNT);
    }
    if (!metrics && !starts_with(group, "Custom"))
        complain(planning, group_key, "no metric group of this chip, so only times and cycles are shown");
    for (const struct metric *metric = metrics; metric && metric->name; metric++) {
        if (metric->formula == PMU_TIME) {
            add_metric(planning, metric, "_time", PMU_TIME);
            add_metric(planning, metric, "_ratio", PMU_RATIO);
        } else {
            add_metric(planning, metric, "", metric->formula);
        }
    }
    if (planning->lacks_event)
        complain(planning, event_key, "it lacks an event of the metric group, so some columns are N/A");
}

/* The plan's count if there is none. */
static size_t find_column(const struct pmu_plan *plan, const char *name, const char *other_name)
{
    size_t i = 0;
    while (i < plan->count && strcmp(plan->columns[i].name, name) != 0 &&
           strcmp(plan->columns[i].name, other_name) != 0)
        i++;
    return i;
}

void pmu_plan_make(struct pmu_plan *plan, struct folder *folder)
{
    bool two_sides = folder->capture->chip->has_two_pmu_sides;
    *plan = (struct pmu_plan){0};
    plan_side(&(struct planning){.plan = plan, .folder = folder, .side = PMU_CUBE, .prefix = two_sides ? "aic_" : ""});
    if (two_sides)
        plan_side(&(struct planning){.plan = plan, .folder = folder, .side = PMU_VECTOR, .prefix = "aiv_"});
    size_t metrics = plan->count;
    bool has_cube = find_column(plan, "mac_ratio", "aic_mac_ratio") < metrics;
    struct planning derived = {.plan = plan, .folder = folder, .side = PMU_CUBE, .prefix = ""};
    plan->vec_ratio = find_column(plan, "vec_ratio", "vec_exe_ratio");
    plan->mac_ratio = find_column(plan, "mac_ratio", "mac_exe_ratio");
    plan->mte2_ratio = find_column(plan, "mte2_ratio", "mte2_exe_ratio");
    if (plan->vec_ratio < metrics && plan->mac_ratio < metrics && plan->mte2_ratio < metrics)
        add_column(&derived, "memory_bound", "", PMU_MEMORY_BOUND, true);
    if (has_cube)
        add_column(&derived, "cube_utilization(%)", "", PMU_CUBE_UTILIZATION, true);
}

static bool same_settings(const struct folder *a, const struct folder *b)
{
    for (enum pmu_side side = 0; side < PMU_SIDES; side++)
        if (strcmp(folder_setting(a, group_keys[side]), folder_setting(b, group_keys[side])) != 0 ||
            strcmp(folder_setting(a, event_keys[side]), folder_setting(b, event_keys[side])) != 0)
            return false;
    return true;
}

/* One table has one header, so the first device with counters decides. */
int plan_counters(struct load *load)
{
    struct folder *first = NULL;
    array_each(device, &load->model->devices) {
        bool has_counters = false;
        for (size_t i = 0; device->pmu_words.count && !has_counters && i < device->tasks.count; i++)
            has_counters = device->tasks.at[i].pmu;
        if (has_counters && !first)
            first = device->folder;
        if (!has_counters || same_settings(first, device->folder))
            continue;
        folder_report(device->folder, FINDING_PMU_SETTINGS, 1,
                      "its counters differ from those of %s and are not shown; export it alone with --device %u",
                      first->name, device->id);
        array_each(task, &device->tasks)
            task->pmu = 0;
    }
    if (!first)
        return 0;
    struct pmu_plan *plan = store_alloc(load->store, 1, sizeof *plan);
    if (!plan)
        return -1;
    pmu_plan_make(plan, first);
    load->model->pmu = plan;
    return 0;
}
