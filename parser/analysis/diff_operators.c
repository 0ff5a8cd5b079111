/* Two runs, operator by operator. A change counts only if the medians' confidence intervals lie apart. */
#include <stdlib.h>

#include "common/sort.h"
#include "parser/analysis/diff.h"
#include "parser/analysis/statistics.h"

/* With fewer runs on a side, noise cannot be told from a change. */
enum { LEAST_RUNS = 5 };
/*
 * A few runs differ, as when one of several like layers got slower, if at least two lie beyond all those of the other
 * side, by three times its quartile range and a tenth of its median.
 */
enum { FEWEST_OUTLIERS = 2, OUTLYING_RANGES = 3, OUTLYING_PERCENT = 10, NOTED_PERCENT = 1 };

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
struct runs {
    int64_t count, total_ns, median_ns, most_ns;
    const int64_t *durations_ns;
    struct spread spread;
};

struct change {
    struct group_key key; /* in the answers' texts */
    struct runs sides[2];
    enum verdict verdict;
    int64_t effect_ns; /* on B's total */
    bool is_minority;
};

struct matching {
    struct answers *answers;
    const struct diff_options *options;
    ARRAY(struct group_key) keys;
    ARRAY(struct change) changes;
    struct set index;
};

static const struct runs absent = {.total_ns = UNKNOWN, .median_ns = UNKNOWN};

static struct runs runs_of(int64_t *durations_ns, size_t count)
{
    if (!count)
        return absent;
    struct statistics statistics = statistics_of(durations_ns, count);
    return (struct runs){.count = statistics.count,
                         .total_ns = statistics.total,
                         .median_ns = statistics.median,
                         .most_ns = statistics.most,
                         .durations_ns = durations_ns,
                         .spread = spread_of(durations_ns, count)};
}

static double change_percent(const struct runs sides[2])
{
    if (!sides[0].count || !sides[1].count)
        return NAN;
    return percent_of(sides[1].median_ns - sides[0].median_ns, sides[0].median_ns);
}

static double mean_change_percent(const struct runs sides[2])
{
    int64_t a_ns = mean_of(sides[0].total_ns, sides[0].count);
    return percent_of(mean_of(sides[1].total_ns, sides[1].count) - a_ns, a_ns);
}

static bool has_outliers(const struct runs *side, const struct runs *other)
{
    int64_t margin_ns = MAX(OUTLYING_RANGES * other->spread.quartile_range, other->median_ns / 100 * OUTLYING_PERCENT);
    int64_t count = 0;
    for (int64_t i = 0; i < side->count; i++)
        count += side->durations_ns[i] > other->most_ns + margin_ns;
    /* A longer run has more of the rare slow ones. */
    return count >= FEWEST_OUTLIERS && count * other->count >= FEWEST_OUTLIERS * side->count;
}

static double spread_percent(const struct runs *side)
{
    return side->count > 1 ? percent_of(side->spread.quartile_range, side->median_ns) : NAN;
}

static enum verdict judge(const struct runs sides[2], double least_percent)
{
    const struct runs *a = &sides[0], *b = &sides[1];
    if (!a->count || !b->count)
        return a->count ? VANISHED : APPEARED;
    if (a->median_ns == b->median_ns || fabs(change_percent(sides)) < least_percent ||
        (b->spread.low <= a->spread.high && a->spread.low <= b->spread.high))
        return SAME;
    if (MIN(a->count, b->count) < LEAST_RUNS)
        return UNCLEAR;
    return b->median_ns > a->median_ns ? SLOWER : FASTER;
}

static int add_side(struct matching *matching, const struct pool *pool, size_t which)
{
    struct store *store = matching->answers->store;
    array_each(group, &pool->groups) {
        struct change first = {.key = group->key, .sides = {absent, absent}};
        uint32_t place = set_intern(store, &matching->index, &matching->keys, &first.key);
        if (place == NO_INDEX || (place == matching->changes.count && array_add(store, &matching->changes, first)))
            return -1;
        matching->changes.at[place].sides[which] = runs_of(group->durations_ns, group->count);
    }
    return 0;
}

static int64_t effect_on_total(const struct runs *a, const struct runs *b)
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
    int64_t matched_ns[2];
    struct line_fit medians; /* their logarithms */
};

static void agree(struct agreement *sums, const struct change *change)
{
    const struct runs *a = &change->sides[0], *b = &change->sides[1];
    if (a->count && b->count) {
        sums->matched_ns[0] += a->total_ns;
        sums->matched_ns[1] += b->total_ns;
    }
    if (a->median_ns <= 0 || b->median_ns <= 0)
        return;
    double x = log((double)a->median_ns), y = log((double)b->median_ns);
    sums->a_ns += (double)b->count * (double)a->median_ns;
    sums->change_ns += change->verdict == SAME || change->is_minority ? 0 : (double)change->effect_ns;
    sums->error_percent += fabs(change_percent(change->sides));
    line_fit_add(&sums->medians, x, y);
}

static void answer_change(struct answer *answer, const struct strings *texts, const struct change *change)
{
    const struct runs *a = &change->sides[0], *b = &change->sides[1];
    answer_row(answer, TEXT(verdict_names[change->verdict]), TEXT(string_of(texts, change->key.type)),
               TEXT(string_of(texts, change->key.name)), TEXT(string_of(texts, change->key.shapes)), WHOLE(a->count),
               WHOLE(b->count), WHOLE(a->median_ns), WHOLE(b->median_ns), REAL(change_percent(change->sides)),
               REAL(spread_percent(a)), REAL(spread_percent(b)), WHOLE(a->total_ns), WHOLE(b->total_ns),
               WHOLE(change->effect_ns));
}

static void note_minority(const struct matching *matching, double matched_ns, struct operator_verdicts *verdicts)
{
    const struct change *largest = NULL;
    double all_ns = 0;
    array_each(change, &matching->changes) {
        if (!change->is_minority)
            continue;
        all_ns += fabs((double)change->effect_ns);
        if (!largest || llabs(change->effect_ns) > llabs(largest->effect_ns))
            largest = change;
    }
    if (!largest || 100 * all_ns < NOTED_PERCENT * matched_ns)
        return;
    verdicts->minority_note =
        store_printf(matching->answers->store,
                     "%.200s kept its median, but its mean changed by %+.0f%%, so some of its runs differ%s.",
                     string_of(&matching->answers->texts, largest->key.type), mean_change_percent(largest->sides),
                     matching->options->grouping & BY_NAME ? "" : "; the layers, or --by name, may tell which");
}

static void judge_change(struct change *change, double least_percent)
{
    const struct runs *a = &change->sides[0], *b = &change->sides[1];
    change->verdict = judge(change->sides, least_percent);
    change->effect_ns = effect_on_total(a, b);
    if (change->verdict != SAME || MIN(a->count, b->count) < LEAST_RUNS || !(has_outliers(a, b) || has_outliers(b, a)))
        return;
    change->is_minority = true;
    change->verdict = UNCLEAR;
    change->effect_ns = b->total_ns - llround((double)a->total_ns / (double)a->count * (double)b->count);
}

static void find_worst(const struct diff *diff, const struct matching *matching, struct slowdown *worst)
{
    array_each(change, &matching->changes) {
        double percent = change_percent(change->sides);
        if (!worst->name && change->verdict == SLOWER && counts_for_gate(diff, percent, (double)change->effect_ns))
            *worst = (struct slowdown){.name = string_of(&diff->answers->texts, change->key.type), .percent = percent};
    }
}

int diff_operators(const struct diff *diff, struct operator_verdicts *verdicts)
{
    struct answers *answers = diff->answers;
    struct matching matching = {.answers = answers, .options = diff->options};
    struct agreement sums = {0};
    if (add_side(&matching, &diff->a->pool, 0) || add_side(&matching, &diff->b->pool, 1))
        return -1;
    array_each(change, &matching.changes) {
        judge_change(change, diff->options->least_percent);
        verdicts->counts[change->verdict]++;
        agree(&sums, change);
    }
    if (sort_changes(answers->store, matching.changes.at, matching.changes.count))
        return -1;
    verdicts->change_percent = 100 * sums.change_ns / sums.a_ns;
    verdicts->correlation = line_fit_correlation(&sums.medians);
    verdicts->mean_error_percent = sums.error_percent / sums.medians.count;
    verdicts->matched_percent[0] = percent_of(sums.matched_ns[0], diff->a->pool.total_ns);
    verdicts->matched_percent[1] = percent_of(sums.matched_ns[1], diff->b->pool.total_ns);
    find_worst(diff, &matching, &verdicts->worst);
    note_minority(&matching, sums.a_ns, verdicts);
    struct answer *answer = answer_for(answers, &changes_form);
    array_each(change, &matching.changes)
        answer_change(answer, &answers->texts, change);
    if (verdicts->counts[UNCLEAR])
        answer_note(answer,
                    "An operator is unclear if it differs but ran fewer than %d times on a side, or if only a few of "
                    "its runs differ.",
                    LEAST_RUNS);
    if (!sums.medians.count && verdicts->counts[APPEARED] && verdicts->counts[VANISHED])
        answer_note(answer, "Nothing matched. If one side has no shapes, as at level 0, try --by type or --by name.");
    return 0;
}
