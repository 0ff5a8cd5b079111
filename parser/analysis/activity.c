#include "parser/analysis/activity.h"

#include "parser/analysis/statistics.h"
#include "parser/model/links.h"

const struct split unknown_split = {
    .whole_ns = UNKNOWN, .compute_ns = UNKNOWN, .exposed_ns = UNKNOWN, .idle_ns = UNKNOWN, .communication_ns = UNKNOWN};

void split_add(struct split *sum, struct split part)
{
    sum->whole_ns += part.whole_ns;
    sum->compute_ns += part.compute_ns;
    sum->exposed_ns += part.exposed_ns;
    sum->idle_ns += part.idle_ns;
    sum->communication_ns += part.communication_ns;
}

static int sum_lengths(struct store *store, struct coverage *coverage)
{
    coverage->before_ns = store_resize(store, NULL, coverage->set.count + 1, sizeof *coverage->before_ns);
    if (!coverage->before_ns)
        return -1;
    int64_t total_ns = 0;
    for (size_t i = 0; i < coverage->set.count; i++) {
        coverage->before_ns[i] = total_ns;
        total_ns += coverage->set.at[i].end_ns - coverage->set.at[i].start_ns;
    }
    return 0;
}

/* `started` counts the intervals that start by `ns`. On entry it is a guess, which saves most of the search. */
static int64_t covered_until(const struct coverage *coverage, int64_t ns, size_t *started)
{
    enum { NEAR = 3 };
    const interval_array *set = &coverage->set;
    size_t first = *started && set->at[*started - 1].start_ns <= ns ? *started : 0;
    size_t end = first + NEAR < set->count && set->at[first + NEAR].start_ns > ns ? first + NEAR : set->count;
    *started = FIRST_FAILING(i, first, end, set->at[i].start_ns <= ns);
    if (!*started)
        return 0;
    const struct interval *last = &set->at[*started - 1];
    return coverage->before_ns[*started - 1] + MIN(last->end_ns, ns) - last->start_ns;
}

static int64_t covered(const struct coverage *coverage, int64_t start_ns, int64_t end_ns, size_t *started)
{
    int64_t before_ns = covered_until(coverage, start_ns, started);
    return covered_until(coverage, end_ns, started) - before_ns;
}

/* They are in no row, but the device was not idle. */
static int add_undescribed(struct activity *activity)
{
    struct store *store = activity->model->store;
    array_each(task, &activity->device->tasks)
        if (task->flags & TASK_UNDESCRIBED &&
            array_add(store, &activity->computing.set,
                      (struct interval){.start_ns = task->start_ns, .end_ns = task->end_ns}))
            return -1;
    return intervals_normalize(store, &activity->computing.set);
}

/* Returns when the log ended, or INT64_MAX if no step began after that. Only logged work is in the coverages yet. */
static int64_t find_end_of_log(struct activity *activity)
{
    const struct device *device = activity->device;
    int64_t end_ns =
        MAX(intervals_hull(&activity->computing.set).end_ns, intervals_hull(&activity->communicating.set).end_ns);
    if (!device->steps.count || array_last(&device->steps)->start_ns < end_ns || array_last(&device->steps)->has_totals)
        return INT64_MAX;
    activity->logged_steps = COUNT_LEADING(step, &device->steps, step->end_ns <= end_ns);
    return end_ns;
}

/* Collectives are mostly operators too, but on a 910 only the step trace has them. */
static int unite_work(struct activity *activity)
{
    const struct model *model = activity->model;
    const struct device *device = activity->device;
    interval_array *computing = &activity->computing.set, *communicating = &activity->communicating.set;
    collective_run_array collectives = {0};
    if (collective_runs_list(model, device, &collectives))
        return -1;
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        interval_array *set = run_op(model, run)->flags & OP_COMPUTES ? computing : communicating;
        if (intervals_unite(model->store, set, run.start_ns, run.end_ns))
            return -1;
    }
    if (device->undescribed_kernels && add_undescribed(activity))
        return -1;
    int64_t log_end_ns = find_end_of_log(activity);
    array_each(run, &collectives) {
        struct interval logged = {.start_ns = run->start_ns, .end_ns = MIN(run->end_ns, log_end_ns)};
        if (logged.start_ns < log_end_ns && array_add(model->store, communicating, logged))
            return -1;
    }
    activity->communicates = communicating->count || collectives.count;
    array_free(model->store, &collectives);
    return intervals_normalize(model->store, communicating);
}

static int make_activity(struct activity *activity)
{
    struct store *store = activity->model->store;
    if (unite_work(activity) || sum_lengths(store, &activity->computing) ||
        sum_lengths(store, &activity->communicating))
        return -1;
    if (!activity->communicating.set.count)
        activity->busy = activity->computing;
    else if (intervals_join(store, &activity->computing.set, &activity->communicating.set, &activity->busy.set) ||
             sum_lengths(store, &activity->busy))
        return -1;
    if (intervals_subtract(store, &activity->device->holes, &activity->busy.set, &activity->unseen.set))
        return -1;
    return sum_lengths(store, &activity->unseen);
}

struct activity *activities_make(const struct model *model)
{
    struct activity *activities = store_alloc(model->store, model->devices.count + 1, sizeof *activities);
    for (size_t i = 0; activities && i < model->devices.count; i++) {
        activities[i] = (struct activity){.model = model, .device = &model->devices.at[i]};
        activities[i].logged_steps = model->devices.at[i].steps.count;
        if (!model_lacks(model, PART_TIMES | PART_KERNELS) && make_activity(&activities[i]))
            return NULL;
    }
    return activities;
}

static struct split split_between(struct activity_walk *walk, int64_t start_ns, int64_t end_ns)
{
    const struct activity *activity = walk->activity;
    int64_t whole_ns = end_ns - start_ns - covered(&activity->unseen, start_ns, end_ns, &walk->unseen);
    int64_t compute_ns = covered(&activity->computing, start_ns, end_ns, &walk->computing);
    int64_t busy_ns = compute_ns;
    if (activity->communicating.set.count)
        busy_ns = covered(&activity->busy, start_ns, end_ns, &walk->busy);
    return (struct split){
        .whole_ns = whole_ns,
        .compute_ns = compute_ns,
        .exposed_ns = busy_ns - compute_ns,
        .idle_ns = whole_ns - busy_ns,
        .communication_ns = covered(&activity->communicating, start_ns, end_ns, &walk->communicating),
    };
}

struct split activity_between(const struct activity *activity, int64_t start_ns, int64_t end_ns)
{
    return split_between(&(struct activity_walk){.activity = activity}, start_ns, end_ns);
}

static struct split stated_split(const struct step_totals *totals)
{
    return (struct split){
        .whole_ns = totals->computing_ns + totals->exposed_ns + totals->free_ns,
        .compute_ns = totals->computing_ns,
        .exposed_ns = totals->exposed_ns,
        .idle_ns = totals->free_ns,
        .communication_ns = totals->communication_ns,
    };
}

struct split activity_total(const struct activity *activity)
{
    const struct device *device = activity->device;
    if (activity->busy.set.count) {
        struct interval hull = intervals_hull(&activity->busy.set);
        return activity_between(activity, hull.start_ns, hull.end_ns);
    }
    struct split sum = {0};
    if (device->whole_run.has_totals)
        sum = stated_split(&device->whole_run.totals);
    array_each(step, &device->steps)
        if (step->has_totals)
            split_add(&sum, stated_split(&step->totals));
    return sum.whole_ns ? sum : unknown_split;
}

static bool is_logged(const struct activity *activity, const struct step *step)
{
    const struct device *device = activity->device;
    return activity->logged_steps == device->steps.count ||
           step->start_ns < device->steps.at[activity->logged_steps].start_ns;
}

struct split activity_of_step(struct activity_walk *walk, const struct step *step)
{
    if (step->has_totals)
        return stated_split(&step->totals);
    if (step_ns(walk->activity->model, step) == UNKNOWN)
        return unknown_split;
    if (!is_logged(walk->activity, step)) {
        struct split split = unknown_split;
        split.whole_ns = step->end_ns - step->start_ns;
        return split;
    }
    return split_between(walk, step->start_ns, step->end_ns);
}

int64_t step_ns(const struct model *model, const struct step *step)
{
    if (step->has_totals)
        return stated_split(&step->totals).whole_ns;
    if (model_lacks(model, PART_TIMES | PART_KERNELS))
        return UNKNOWN;
    return step->period_ns ? step->period_ns : step->end_ns - step->start_ns;
}

bool steps_have_periods(const struct device *device)
{
    array_each(step, &device->steps)
        if (step->period_ns)
            return true;
    return false;
}

int step_durations(struct store *store, const struct model *model, duration_array *durations)
{
    array_each(device, &model->devices) {
        bool has_periods = steps_have_periods(device);
        array_each(step, &device->steps) {
            bool counts = step_ns(model, step) != UNKNOWN && (step->period_ns || !has_periods);
            if (counts && array_add(store, durations, step_ns(model, step)))
                return -1;
        }
    }
    return 0;
}

int64_t median_step_ns(const struct model *model)
{
    duration_array durations = {0};
    step_durations(model->store, model, &durations);
    int64_t median = durations.count ? median_of(durations.at, durations.count) : UNKNOWN;
    array_free(model->store, &durations);
    return median;
}
