/*
 * Runs have few steps, and some of those are warm-up, so no one test serves. A change is sure if any of three says so:
 * one of the typical steps, one of all steps, and one for a change so large that it needs no statistics.
 * The steps of whole runs get further tests, for short runs and for stalls.
 */
#include "parser/analysis/significance.h"

#include <stdlib.h>

#include "common/sort.h"
#include "parser/analysis/statistics.h"

const char *const verdict_names[VERDICTS] = {"slower", "faster", "appeared", "vanished", "unclear", "same"};

enum { TRIMMED_PERCENT = 20, OBVIOUS_PERCENT = 20, OBVIOUS_DEVIATIONS = 4, OBVIOUS_ERRORS = 4 };
/* With fewer values, the confidence interval of a median means nothing. */
enum { LEAST_FOR_INTERVAL = 5 };
/* A few steps may agree by chance, so the lenient tests take a step's standard deviation for at least this share. */
static const double LEAST_STEP_NOISE = 0.02;

DEFINE_SORT(sort_durations, int64_t, *a < *b)

/* A mean, and the square of its standard error. */
struct estimate {
    double mean, variance, freedom;
};

/* Yuen's: the mean without the `trim` values at either end, and its error from the series with those drawn in. */
static struct estimate trimmed_mean(const duration_array *sorted, size_t trim)
{
    double kept = (double)(sorted->count - 2 * trim), total = 0;
    int64_t low = sorted->at[trim], high = sorted->at[sorted->count - 1 - trim];
    struct line_fit sums = {0};
    for (size_t i = 0; i < sorted->count; i++) {
        line_fit_add(&sums, (double)(MIN(MAX(sorted->at[i], low), high) - low), 0);
        if (i >= trim && i < sorted->count - trim)
            total += (double)sorted->at[i];
    }
    struct estimate estimate = {.mean = total / kept, .freedom = kept - 1};
    if (kept > 1)
        estimate.variance = MAX(line_fit_centred(&sums).xx, 0) / (kept * (kept - 1));
    return estimate;
}

/* Student's t that chance exceeds once in 1,000 times, for so many degrees of freedom. */
static double critical_t(double freedom)
{
    static const double of_few[] = {318.3, 22.33, 10.21, 7.17, 5.89, 5.21, 4.79, 4.50, 4.30, 4.14};
    size_t whole = (size_t)MAX(freedom, 1);
    return whole <= COUNT_OF(of_few) ? of_few[whole - 1] : 3.09 + 10.5 / (double)whole;
}

/* A single value shows no noise, so the other side's has to stand for both. */
static bool means_differ(const duration_array *a, const duration_array *b, size_t trimmed_percent, double *percent)
{
    struct estimate x = trimmed_mean(a, a->count * trimmed_percent / 100);
    struct estimate y = trimmed_mean(b, b->count * trimmed_percent / 100);
    double variance = x.variance + y.variance;
    if (MIN(a->count, b->count) == 1)
        variance *= (double)(a->count + b->count);
    *percent = 100 * (y.mean - x.mean) / x.mean;
    return fabs(y.mean - x.mean) > critical_t(x.freedom + y.freedom) * sqrt(variance);
}

/* How far from the median the nearer half of a sorted series reaches. */
static int64_t median_deviation(const duration_array *sorted, int64_t median)
{
    size_t half = (sorted->count + 1) / 2;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i + half <= sorted->count; i++)
        least = MIN(least, MAX(llabs(sorted->at[i] - median), llabs(sorted->at[i + half - 1] - median)));
    return least;
}

static int64_t sorted_median(const duration_array *sorted)
{
    if (!sorted->count)
        return UNKNOWN;
    int64_t lower = sorted->at[(sorted->count - 1) / 2];
    return lower + (sorted->at[sorted->count / 2] - lower + 1) / 2;
}

int judge_series(struct store *store, const duration_array *a, const duration_array *b, double least_percent,
                 struct judgement *judgement)
{
    if (sort_durations(store, a->at, a->count) || sort_durations(store, b->at, b->count))
        return -1;
    int64_t a_ns = sorted_median(a), b_ns = sorted_median(b);
    *judgement = (struct judgement){.a_ns = a_ns, .b_ns = b_ns, .percent = NAN, .verdict = VERDICTS};
    if (a_ns <= 0 || b_ns == UNKNOWN)
        return 0;
    double percent = percent_of(b_ns - a_ns, a_ns), typical_percent, mean_percent;
    double noise_ns = OBVIOUS_DEVIATIONS * ((double)median_deviation(a, a_ns) + (double)median_deviation(b, b_ns));
    bool is_obvious = fabs(percent) >= OBVIOUS_PERCENT && (double)llabs(b_ns - a_ns) > noise_ns;
    bool is_sure =
        (means_differ(a, b, TRIMMED_PERCENT, &typical_percent) && typical_percent * percent > 0) || is_obvious;
    /* A minority of slow steps leaves the median as it was, and still costs the job its time. */
    judgement->is_by_mean = means_differ(a, b, 0, &mean_percent) && fabs(mean_percent) >= least_percent &&
                            (!is_sure || mean_percent > percent + least_percent);
    judgement->percent = judgement->is_by_mean ? mean_percent : percent;
    judgement->verdict = SAME;
    if ((is_sure || judgement->is_by_mean) && judgement->percent != 0 && fabs(judgement->percent) >= least_percent)
        judgement->verdict = judgement->percent > 0 ? SLOWER : FASTER;
    return 0;
}

static bool begins_with_warm_up(const duration_array *steps)
{
    for (size_t i = 1; i < steps->count; i++)
        if (steps->at[i] > steps->at[0])
            return false;
    return steps->count > 2;
}

static struct estimate mean_step(const duration_array *sorted)
{
    struct estimate estimate = trimmed_mean(sorted, 0);
    double least_ns = LEAST_STEP_NOISE * estimate.mean;
    estimate.variance = MAX(estimate.variance, least_ns * least_ns / (double)sorted->count);
    return estimate;
}

/*
 * With two steps a side Student's t asks for 22 standard errors, which no real regression reaches. Warm-up is no noise,
 * but the change must hold with it as well as without.
 */
static bool is_well_above(duration_array slow, duration_array fast, bool has_warm_up)
{
    double change_ns = mean_step(&slow).mean - mean_step(&fast).mean;
    slow.count -= has_warm_up;
    fast.count -= has_warm_up;
    struct estimate x = mean_step(&fast), y = mean_step(&slow);
    return MIN(slow.count, fast.count) > 1 &&
           MIN(change_ns, y.mean - x.mean) > OBVIOUS_ERRORS * sqrt(x.variance + y.variance);
}

/* The test that operators get: the confidence intervals of the medians lie apart. It may reorder both series. */
static bool median_is_above(const duration_array *slow, const duration_array *fast)
{
    return MIN(slow->count, fast->count) >= LEAST_FOR_INTERVAL &&
           spread_of(slow->at, slow->count).low > spread_of(fast->at, fast->count).high;
}

/*
 * Stalls widen their own side's variance by as much as they move its mean, so they are held against the noise of the
 * calm side alone. What that side spent beyond its median may be warm-up, which a shorter run pays in full too.
 */
static bool has_stalls(const duration_array *stalled, const duration_array *calm)
{
    if (calm->count < 2 || sorted_median(calm) <= 0)
        return false;
    struct estimate x = mean_step(calm), y = mean_step(stalled);
    double lengths = (double)calm->count / (double)stalled->count;
    double warm_up_ns = MAX(x.mean - (double)sorted_median(calm), 0) * MAX(lengths - 1, 0);
    double excess_ns = y.mean - x.mean - warm_up_ns, errors = critical_t(x.freedom);
    if (100 * excess_ns >= OBVIOUS_PERCENT * x.mean)
        errors = MIN(errors, OBVIOUS_ERRORS);
    return excess_ns > errors * sqrt(x.variance * (1 + lengths));
}

int judge_steps(struct store *store, const duration_array *a, const duration_array *b, double least_percent,
                struct judgement *judgement)
{
    bool has_warm_up = begins_with_warm_up(a) && begins_with_warm_up(b);
    if (judge_series(store, a, b, least_percent, judgement))
        return -1;
    if (judgement->verdict == VERDICTS)
        return 0;
    double a_mean = trimmed_mean(a, 0).mean, mean_percent = 100 * (trimmed_mean(b, 0).mean - a_mean) / a_mean;
    double median_percent = percent_of(judgement->b_ns - judgement->a_ns, judgement->a_ns);
    bool mean_moved = fabs(mean_percent) >= least_percent && (mean_percent > 0 ? has_stalls(b, a) : has_stalls(a, b));
    const duration_array *slow = a, *fast = b;
    if (median_percent > 0) {
        slow = b;
        fast = a;
    }
    bool median_moved = fabs(median_percent) >= least_percent && median_percent != 0 &&
                        (is_well_above(*slow, *fast, has_warm_up) || median_is_above(slow, fast));
    /* Of the changes that are sure, the worst counts, and the median's where the mean's is much the same. */
    if (median_moved && (judgement->verdict == SAME || median_percent > judgement->percent)) {
        judgement->percent = median_percent;
        judgement->is_by_mean = false;
        judgement->verdict = median_percent > 0 ? SLOWER : FASTER;
    }
    if (mean_moved && (judgement->verdict == SAME || mean_percent > judgement->percent + least_percent)) {
        judgement->percent = mean_percent;
        judgement->is_by_mean = true;
        judgement->verdict = mean_percent > 0 ? SLOWER : FASTER;
    }
    return 0;
}
