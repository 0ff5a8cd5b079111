/* Two runs, operator by operator. A change counts only if the medians' confidence intervals lie apart. */
#include <stdlib.h>

#include "common/sort.h"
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
static const struct form overview_form = {
    .key = "overview", .title = "Overview", COLUMNS(overview_columns), .is_record = true};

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
static const struct form changes_form = {
    .key = "changes", .title = "Operators", .when_empty = "0 kernels on both sides", COLUMNS(change_columns)};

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

static const struct side absent = {.total_ns = UNKNOWN, .median_ns = UNKNOWN};

static struct side side_of(int64_t *durations_ns, size_t count)
{
    if (!count)
        return absent;
    struct statistics statistics = statistics_of(durations_ns, count);
    return (struct side){.count = statistics.count,
                         .total_ns = statistics.total,
                         .median_ns = statistics.median,
                         .spread = spread_of(durations_ns, count)};
}

static double change_percent(const struct side sides[2])
{
    if (!sides[0].count || !sides[1].count)
        return NAN;
    return percent_of(sides[1].median_ns - sides[0].median_ns, sides[0].median_ns);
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
    if (MIN(a->count, b->count) < LEAST_RUNS)
        return UNCLEAR;
    return b->median_ns > a->median_ns ? SLOWER : FASTER;
}

static int add_side(struct diff *diff, const struct pool *pool, size_t which)
{
    struct store *store = diff->answers->store;
    array_each(group, &pool->groups) {
        struct change first = {.key = group->key, .sides = {absent, absent}};
        uint32_t place = set_intern(store, &diff->index, &diff->keys, &first.key);
        if (place == NO_INDEX || (place == diff->changes.count && array_add(store, &diff->changes, first)))
            return -1;
        diff->changes.at[place].sides[which] = side_of(group->durations_ns, group->count);
    }
    return 0;
}

static int64_t effect_on_total(const struct side *a, const struct side *b)
{
    if (!a->count)
        return b->total_ns;
    if (!b->count)
        return -a->total_ns;
    return b->count * (b->median_ns - a->median_ns);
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
    struct line_fit medians; /* their logarithms */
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
    line_fit_add(&sums->medians, x, y);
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
        if (effect_ns > largest_ns) {
            largest = change;
            largest_ns = effect_ns;
            largest_percent = percent;
        }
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
        if (!worst && change->verdict == SLOWER && change_percent(change->sides) > limit)
            worst = change;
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

int diff_pools(struct answers *answers, const struct pool *a, const struct pool *b, const struct diff_options *options,
               bool *regressed)
{
    struct diff diff = {.answers = answers, .options = options};
    if (add_side(&diff, a, 0) || add_side(&diff, b, 1))
        return -1;
    int64_t counts[VERDICTS] = {0};
    struct agreement sums = {0};
    array_each(change, &diff.changes) {
        change->verdict = judge(change->sides, options->least_percent);
        change->effect_ns = effect_on_total(&change->sides[0], &change->sides[1]);
        counts[change->verdict]++;
        agree(&sums, change);
    }
    if (sort_changes(answers->store, diff.changes.at, diff.changes.count))
        return -1;
    struct side steps[2] = {side_of(a->steps_ns.at, a->steps_ns.count), side_of(b->steps_ns.at, b->steps_ns.count)};
    double matched = sums.medians.count;
    double total_percent = matched ? 100 * sums.change_ns / sums.a_ns : NAN;
    struct text regression = {0};
    find_regression(&diff, total_percent, steps, &regression);
    *regressed = regression.length;
    answer_row(answer_for(answers, &overview_form), TEXT(a->path), TEXT(wholeness_names[a->wholeness]), TEXT(b->path),
               TEXT(wholeness_names[b->wholeness]), WHOLE(counts[SLOWER]), WHOLE(counts[FASTER]),
               WHOLE(counts[APPEARED]), WHOLE(counts[VANISHED]), WHOLE(counts[UNCLEAR]), WHOLE(counts[SAME]),
               REAL(total_percent), REAL(line_fit_correlation(&sums.medians)),
               REAL(matched ? sums.error_percent / matched : NAN), WHOLE(steps[0].median_ns), WHOLE(steps[1].median_ns),
               REAL(change_percent(steps)),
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
    if (!matched && counts[APPEARED] && counts[VANISHED])
        answer_note(answer, "Nothing matched. If one side has no shapes, as at level 0, try --by type or --by name.");
    return 0;
}
