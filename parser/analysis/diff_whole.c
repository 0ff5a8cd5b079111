/* Two runs as wholes: by their steps, or where those are not alike by their totals. */
#include "parser/analysis/diff.h"

/* Two runs repeat the same work if their shares of each type's kernels differ by no more than this in all. */
static const double LIKE_MIX = 0.1;
/* Counts of kernels that differ by less are the same amount of work. */
static const double LIKE_AMOUNT = 0.02;

static const struct column whole_columns[] = {
    {"measure", "Measure", COLUMN_TEXT, 0},         {"verdict", "Verdict", COLUMN_TEXT, 0},
    {"a_count", "Count A", COLUMN_COUNT, 0},        {"b_count", "Count B", COLUMN_COUNT, 0},
    {"a_us", "Median A", COLUMN_TIME, 0},           {"b_us", "Median B", COLUMN_TIME, 0},
    {"change_percent", "Change", COLUMN_CHANGE, 0},
};
static const struct form whole_form = {
    .key = "whole", .title = "The whole", .when_empty = "unknown", COLUMNS(whole_columns)};

static const char *const step_titles[MEASURES] = {"step time", "device time of a step", "duration of a step"};
static const char *const run_titles[MEASURES] = {"elapsed time", "device time"};
static const char *const equal_work_titles[MEASURES] = {"elapsed time for equal work", "device time for equal work"};

static bool have_like_mix(const struct side *a, const struct side *b)
{
    double a_count = kernels_in(a, PER_RUN) * (double)a->sums[PER_RUN].count;
    double b_count = kernels_in(b, PER_RUN) * (double)b->sums[PER_RUN].count, shared = 0;
    array_each(use, &a->types) {
        const struct type_use *later = side_type(b, use->type);
        if (later)
            shared += MIN((double)use->in[PER_RUN].count / a_count, (double)later->in[PER_RUN].count / b_count);
    }
    return 2 * (1 - shared) <= LIKE_MIX;
}

/*
 * Whether one side ran more of the steps that the other has too few of to show them. More launches of a single kernel
 * could as well be a regression, so they are not excused.
 */
static bool differ_in_length_alone(const struct side *a, const struct side *b)
{
    bool one_has_steps = !a->sums[PER_STEP].count != !b->sums[PER_STEP].count;
    bool is_shorter = kernels_in(b, PER_RUN) < kernels_in(a, PER_RUN);
    return one_has_steps && (is_shorter || a->types.count > 1) && have_like_mix(a, b);
}

/* What a device of A would have spent in B's kernels, as a multiple of what it spent in its own. */
static double ratio_of_work(const struct side *a, const struct side *b)
{
    double ns = 0;
    array_each(use, &b->types) {
        const struct type_use *earlier = side_type(a, use->type);
        struct amount known = earlier ? earlier->in[PER_RUN] : use->in[PER_RUN];
        ns += (double)use->in[PER_RUN].count * (double)known.ns / (double)known.count;
    }
    return ns / (double)b->sums[PER_RUN].count / ((double)MAX(a->pool.total_ns, 1) / (double)a->sums[PER_RUN].count);
}

static void scale(const duration_array *times, double factor)
{
    array_each(ns, times)
        *ns = llround(MIN((double)*ns * factor, (double)(INT64_MAX / 2)));
}

/* Busy time goes with the kernels' time, and idle time with their number. */
static void scale_to_work_of_b(const struct side *a, const struct side *b)
{
    const struct unit_sums *sums = &a->sums[PER_RUN];
    double work = ratio_of_work(a, b), launches = kernels_in(b, PER_RUN) / kernels_in(a, PER_RUN);
    double idle_share = (double)sums->split.idle_ns / (double)MAX(sums->split.whole_ns, 1);
    scale(&sums->device_times_ns, work);
    scale(&sums->times_ns, idle_share * launches + (1 - idle_share) * work);
}

/* Says how the totals are compared, and gives their titles. */
static const char *const *prepare_totals(const struct side *a, const struct side *b, struct answer *answer)
{
    double a_kernels = kernels_in(a, PER_RUN), b_kernels = kernels_in(b, PER_RUN);
    if (a->sums[PER_STEP].count || b->sums[PER_STEP].count)
        answer_note(answer, "The two sides have no like steps, so their totals are compared.");
    if (!(a_kernels > 0 && b_kernels > 0) || fabs(b_kernels / a_kernels - 1) < LIKE_AMOUNT)
        return run_titles;
    answer_note(answer, "Their work differs: a device ran %.0f kernels in A and %.0f in B.", a_kernels, b_kernels);
    if (!differ_in_length_alone(a, b))
        return run_titles;
    answer_note(answer, "The mix of kernels is the same, so A's times are scaled to B's work.");
    scale_to_work_of_b(a, b);
    return equal_work_titles;
}

/* Inferred steps that begin at another kernel leave out another pause. */
static bool have_like_durations(const struct side *a, const struct side *b)
{
    if (!a->has_inferred_steps && !b->has_inferred_steps)
        return true;
    return a->order.count && b->order.count && a->order.at[0].type == b->order.at[0].type;
}

static const duration_array *series_of(const struct side *side, enum unit unit, enum measure measure)
{
    if (measure == STEP_DURATION)
        return &side->step_durations_ns;
    return measure == ELAPSED_TIME ? &side->sums[unit].times_ns : &side->sums[unit].device_times_ns;
}

/* Without periods the step time is the duration already. */
static bool counts_duration(const struct diff *diff)
{
    return diff->unit == PER_STEP && (diff->a->has_periods || diff->b->has_periods) &&
           have_like_durations(diff->a, diff->b);
}

int diff_whole(const struct diff *diff, struct whole_change changes[MEASURES])
{
    struct answer *answer = answer_for(diff->answers, &whole_form);
    const char *const *titles = diff->unit == PER_STEP ? step_titles : prepare_totals(diff->a, diff->b, answer);
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        const duration_array *a = series_of(diff->a, diff->unit, measure), *b = series_of(diff->b, diff->unit, measure);
        struct judgement *judgement = &changes[measure].judgement;
        if (judge_steps(diff->answers->store, a, b, diff->options->least_percent, judgement))
            return -1;
        if (judgement->verdict == VERDICTS || (measure == STEP_DURATION && !counts_duration(diff)))
            continue;
        changes[measure].title = titles[measure];
        answer_row(answer, TEXT(titles[measure]), TEXT(verdict_names[judgement->verdict]), WHOLE(a->count),
                   WHOLE(b->count), WHOLE(judgement->a_ns), WHOLE(judgement->b_ns), REAL(judgement->percent));
        if (judgement->is_by_mean)
            answer_note(answer, "The change of the %s is that of its mean, which tells more than the median here.",
                        titles[measure]);
    }
    return 0;
}
