/* Two runs, operator by operator. A change counts only if the medians' confidence intervals lie apart. */
#include <stdlib.h>

#include "common/sort.h"
#include "parser/analysis/activity.h"
#include "parser/analysis/compare.h"
#include "parser/analysis/statistics.h"

/* With fewer runs on a side, noise cannot be told from a change. */
enum { LEAST_RUNS = 5 };
/* A mean is worth a note if it changed this much more than the median, and all such make up this share of the time. */
enum { MEAN_APART_PERCENT = 25, NOTED_PERCENT = 1 };

enum verdict { SLOWER, FASTER, APPEARED, VANISHED, UNCLEAR, SAME, VERDICTS };
static const char *const verdict_names[VERDICTS] = {"slower", "faster", "appeared", "vanished", "unclear", "same"};

static const struct column overview_columns[] = {
    {"a", "A", COLUMN_TEXT, 0},
    {"a_capture", "Capture", COLUMN_TEXT, 0},
    {"b", "B", COLUMN_TEXT, COLUMN_NEW_LINE},
    {"b_capture", "Capture", COLUMN_TEXT, 0},
    {"slower", "Slower", COLUMN_COUNT, COLUMN_NEW_LINE},
    {"faster", "Faster", COLUMN_COUNT, 0},
    {"appeared", "Appeared", COLUMN_COUNT, 0},
    {"vanished", "Vanished", COLUMN_COUNT, 0},
    {"unclear", "Unclear", COLUMN_COUNT, 0},
    {"same", "Same", COLUMN_COUNT, 0},
    {"change_percent", "Matched operators' time", COLUMN_CHANGE, COLUMN_NEW_LINE},
    {"correlation", "Correlation", COLUMN_REAL, 0},
    {"mean_error_percent", "Mean error", COLUMN_PERCENT, 0},
    {"a_step_us", "Median step of A", COLUMN_TIME, COLUMN_NEW_LINE},
    {"b_step_us", "Median step of B", COLUMN_TIME, 0},
    {"step_change_percent", "Change", COLUMN_CHANGE, 0},
    {"step_verdict", "Verdict", COLUMN_TEXT, 0},
    {"regression", "Regression", COLUMN_TEXT, COLUMN_NEW_LINE},
};
static const struct form overview_form = {"overview", "Overview", NULL, COLUMNS(overview_columns), true};

static const struct column change_columns[] = {
    {"verdict", "Verdict", COLUMN_TEXT, 0},
    {"type", "Type", COLUMN_TEXT, 0},
    {"name", "Name", COLUMN_TEXT, 0},
    {"shapes", "Input shapes", COLUMN_TEXT, 0},
    {"a_count", "Runs A", COLUMN_COUNT, COLUMN_DETAIL},
    {"b_count", "Runs B", COLUMN_COUNT, 0},
    {"a_median_us", "Median A", COLUMN_TIME, 0},
    {"b_median_us", "Median B", COLUMN_TIME, 0},
    {"change_percent", "Change", COLUMN_CHANGE, 0},
    {"a_spread_percent", "Spread A", COLUMN_PERCENT, 0},
    {"b_spread_percent", "Spread B", COLUMN_PERCENT, 0},
    {"a_total_us", "Total A", COLUMN_TIME, COLUMN_DETAIL},
    {"b_total_us", "Total B", COLUMN_TIME, COLUMN_DETAIL},
    {"effect_us", "Effect", COLUMN_TIME, 0},
};
static const struct form changes_form = {"changes", "Operators", "0 kernels on both sides", COLUMNS(change_columns),
                                         false};

/* A count of 0 is an operator that the side lacks. */
struct side {
    int64_t count, total_ns, median_ns;
    struct spread spread;
};

struct change {
    struct group_key key; /* in the answers' texts */
    struct side sides[2];
    enum verdict verdict;
    int64_t effect_ns; /* on B's total */
};

struct diff {
    struct answers *answers;
    const struct diff_options *options;
    ARRAY(struct group_key) keys;
    ARRAY(struct change) changes;
    struct set index;
};

static const struct side absent = {0, UNKNOWN, UNKNOWN, {0}};

static struct side side_of(int64_t *durations_ns, size_t count)
{
    if (!count)
        return absent;
    struct statistics statistics = statistics_of(durations_ns, count);
    return (struct side){statistics.count, statistics.total, statistics.median, spread_of(durations_ns, count)};
}

static double change_percent(const struct side sides[2])
{
    return sides[0].count && sides[1].count ? percent_of(sides[1].median_ns - sides[0].median_ns, sides[0].median_ns)
                                            : NAN;
}

static double spread_percent(const struct side *side)
{
    return side->count > 1 ? percent_of(side->spread.quartile_range, side->median_ns) : NAN;
}

static enum verdict judge(const struct side sides[2], double least_percent)
{
    const struct side *a = &sides[0], *b = &sides[1];
    if (!a->count || !b->count)
        return a->count ? VANISHED : APPEARED;
    if (a->median_ns == b->median_ns || fabs(change_percent(sides)) < least_percent ||
        (b->spread.low <= a->spread.high && a->spread.low <= b->spread.high))
        return SAME;
    return MIN(a->count, b->count) < LEAST_RUNS ? UNCLEAR : b->median_ns > a->median_ns ? SLOWER : FASTER;
}

static int add_side(struct diff *diff, const struct profile *profile, size_t which)
{
    struct store *store = diff->answers->store;
    struct strings *texts = &diff->answers->texts;
    struct groups groups;
    if (groups_make(&groups, profile, diff->options->grouping) || groups_gather_durations(&groups, profile))
        return -1;
    array_each(group, &groups.all) {
        struct group_key key = {intern(texts, profile_text(profile, group->key.type)),
                                intern(texts, profile_text(profile, group->key.name)),
                                intern(texts, profile_text(profile, group->key.shapes))};
        uint32_t place = set_intern(store, &diff->index, &diff->keys, &key);
        if (place == NO_INDEX || (place == diff->changes.count &&
                                  array_add(store, &diff->changes, (struct change){key, .sides = {absent, absent}})))
            return -1;
        diff->changes.at[place].sides[which] = side_of(group->durations_ns, group->count);
    }
    return 0;
}

static struct side steps_of(const struct profile *profile)
{
    int64_t *durations_ns = step_durations(profile);
    return durations_ns ? side_of(durations_ns, profile->steps.count) : absent;
}

/* Sure changes first, then the unclear and the rest, each by what it costs or saves. */
static int tier(const struct change *change)
{
    return change->verdict < UNCLEAR ? 0 : (int)change->verdict;
}
DEFINE_SORT(sort_changes, struct change,
            tier(a) != tier(b) ? tier(a) < tier(b) : llabs(a->effect_ns) > llabs(b->effect_ns))

/* Over the operators that both sides have. */
struct agreement {
    double a_ns, change_ns, error_percent;
    double count, x, y, xx, xy, yy; /* of the medians' logarithms */
};

static void agree(struct agreement *sums, const struct change *change)
{
    const struct side *a = &change->sides[0], *b = &change->sides[1];
    if (a->median_ns <= 0 || b->median_ns <= 0)
        return;
    double x = log((double)a->median_ns), y = log((double)b->median_ns);
    sums->a_ns += (double)b->count * (double)a->median_ns;
    sums->change_ns += change->verdict == SAME ? 0 : (double)change->effect_ns;
    sums->error_percent += fabs(change_percent(change->sides));
    sums->count++, sums->x += x, sums->y += y, sums->xx += x * x, sums->xy += x * y, sums->yy += y * y;
}

static double correlation(const struct agreement *s)
{
    double xx = s->count * s->xx - s->x * s->x, yy = s->count * s->yy - s->y * s->y;
    return MIN(xx, yy) > 1e-9 ? (s->count * s->xy - s->x * s->y) / sqrt(xx * yy) : NAN;
}

static void answer_change(struct answer *answer, const struct strings *texts, const struct change *change)
{
    const struct side *a = &change->sides[0], *b = &change->sides[1];
    answer_row(answer, TEXT(verdict_names[change->verdict]), TEXT(string_of(texts, change->key.type)),
               TEXT(string_of(texts, change->key.name)), TEXT(string_of(texts, change->key.shapes)), WHOLE(a->count),
               WHOLE(b->count), WHOLE(a->median_ns), WHOLE(b->median_ns), REAL(change_percent(change->sides)),
               REAL(spread_percent(a)), REAL(spread_percent(b)), WHOLE(a->total_ns), WHOLE(b->total_ns),
               WHOLE(change->effect_ns));
}

/* Medians hide a change in a minority of runs, as when one of several layers with the same shapes got slower. */
static void note_minority(struct answer *answer, const struct diff *diff, double matched_ns)
{
    const struct change *largest = NULL;
    double all_ns = 0, largest_ns = 0, largest_percent = 0;
    array_each(change, &diff->changes) {
        const struct side *a = &change->sides[0], *b = &change->sides[1];
        if (change->verdict != SAME)
            continue;
        int64_t a_mean_ns = mean_of(a->total_ns, a->count), longer_ns = mean_of(b->total_ns, b->count) - a_mean_ns;
        double percent = percent_of(longer_ns, a_mean_ns), effect_ns = fabs((double)longer_ns * (double)b->count);
        if (!(fabs(percent - change_percent(change->sides)) >= MEAN_APART_PERCENT))
            continue;
        all_ns += effect_ns;
        if (effect_ns > largest_ns)
            largest = change, largest_ns = effect_ns, largest_percent = percent;
    }
    if (largest && 100 * all_ns >= NOTED_PERCENT * matched_ns)
        answer_note(answer, "%.200s kept its median, but its mean changed by %+.0f%%, so some of its runs differ%s.",
                    string_of(&diff->answers->texts, largest->key.type), largest_percent,
                    diff->options->grouping & BY_NAME ? "" : "; --by name may tell which");
}

/* Says what passed the limit, if anything did. */
static void find_regression(const struct diff *diff, double total_percent, const struct side steps[2], struct text *out)
{
    double limit = diff->options->fail_percent;
    const struct change *worst = NULL;
    array_each(change, &diff->changes)
        worst = !worst && change->verdict == SLOWER && change_percent(change->sides) > limit ? change : worst;
    if (worst)
        text_printf(out, "%.200s is %.1f%% slower", string_of(&diff->answers->texts, worst->key.type),
                    change_percent(worst->sides));
    else if (total_percent > limit)
        text_printf(out, "the matched operators are %.1f%% slower in all", total_percent);
    else if (judge(steps, diff->options->least_percent) == SLOWER && change_percent(steps) > limit)
        text_printf(out, "a step is %.1f%% slower", change_percent(steps));
    if (out->length)
        text_printf(out, ", and the limit is %g%%", limit);
}

int diff_profiles(struct answers *answers, const struct profile *a, const struct profile *b,
                  const struct diff_options *options, bool *regressed)
{
    struct diff diff = {answers, .options = options};
    if (add_side(&diff, a, 0) || add_side(&diff, b, 1))
        return -1;
    int64_t counts[VERDICTS] = {0};
    struct agreement sums = {0};
    array_each(change, &diff.changes) {
        const struct side *before = &change->sides[0], *after = &change->sides[1];
        counts[change->verdict = judge(change->sides, options->least_percent)]++;
        change->effect_ns = !before->count  ? after->total_ns
                            : !after->count ? -before->total_ns
                                            : after->count * (after->median_ns - before->median_ns);
        agree(&sums, change);
    }
    if (sort_changes(answers->store, diff.changes.at, diff.changes.count))
        return -1;
    struct side steps[2] = {steps_of(a), steps_of(b)};
    double total_percent = sums.count ? 100 * sums.change_ns / sums.a_ns : NAN;
    struct text regression = {0};
    find_regression(&diff, total_percent, steps, &regression);
    *regressed = regression.length;
    answer_row(answer_for(answers, &overview_form), TEXT(a->path), TEXT(wholeness_names[a->wholeness]), TEXT(b->path),
               TEXT(wholeness_names[b->wholeness]), WHOLE(counts[SLOWER]), WHOLE(counts[FASTER]),
               WHOLE(counts[APPEARED]), WHOLE(counts[VANISHED]), WHOLE(counts[UNCLEAR]), WHOLE(counts[SAME]),
               REAL(total_percent), REAL(correlation(&sums)), REAL(sums.count ? sums.error_percent / sums.count : NAN),
               WHOLE(steps[0].median_ns), WHOLE(steps[1].median_ns), REAL(change_percent(steps)),
               TEXT(steps[0].count && steps[1].count ? verdict_names[judge(steps, options->least_percent)] : NULL),
               TEXT(regression.bytes));
    text_free(&regression);
    if (judge(steps, options->least_percent) == SAME && fabs(change_percent(steps)) >= options->least_percent)
        answer_note(answer_for(answers, &overview_form),
                    "Step times vary too much within a run to call %+.1f%% a change.", change_percent(steps));
    note_minority(answer_for(answers, &overview_form), &diff, sums.a_ns);
    struct answer *answer = answer_for(answers, &changes_form);
    array_each(change, &diff.changes)
        answer_change(answer, &answers->texts, change);
    if (counts[UNCLEAR])
        answer_note(answer, "An operator is unclear if it differs but ran fewer than %d times on a side.", LEAST_RUNS);
    if (!sums.count && counts[APPEARED] && counts[VANISHED])
        answer_note(answer, "Nothing matched. If one side has no shapes, as at level 0, try --by type or --by name.");
    return 0;
}
