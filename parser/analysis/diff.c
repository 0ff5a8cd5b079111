/* Two runs: the whole is judged first, and the other files of diff then say where a change comes from. */
#include "parser/analysis/diff.h"

#include <inttypes.h>

/* Inferred steps may be found at another grain on each side, such as a micro-batch for a batch. */
static const double LIKE_STEP_RATIO = 1.5;
enum { LEAST_EFFECT_PERCENT = 1 };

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
    {"a_step_us", "Median duration of a step in A", COLUMN_TIME, COLUMN_DETAIL},
    {"b_step_us", "In B", COLUMN_TIME, COLUMN_DETAIL},
    {"step_change_percent", "Change", COLUMN_CHANGE, COLUMN_DETAIL},
    {"step_verdict", "Verdict", COLUMN_TEXT, COLUMN_DETAIL},
    {"regression", "Regression", COLUMN_TEXT, COLUMN_NEW_LINE},
    {"warning", "Warning", COLUMN_TEXT, COLUMN_NEW_LINE},
    {"a_matched_percent", "Time matched in A", COLUMN_PERCENT, COLUMN_NEW_LINE},
    {"b_matched_percent", "In B", COLUMN_PERCENT, 0},
    {"a_peak_memory_bytes", "Peak memory of A", COLUMN_BYTES, 0},
    {"b_peak_memory_bytes", "Of B", COLUMN_BYTES, 0},
};
static const struct form overview_form = {
    .key = "overview", .title = "Overview", COLUMNS(overview_columns), .is_record = true};

double kernels_in(const struct side *side, enum unit unit)
{
    int64_t count = 0;
    array_each(use, &side->types)
        count += use->in[unit].count;
    return (double)count / (double)side->sums[unit].count;
}

static double ratio_of_kernels(const struct side *a, const struct side *b, enum unit unit)
{
    double ratio = kernels_in(a, unit) / kernels_in(b, unit);
    return MAX(ratio, 1 / ratio);
}

/* Inferred steps are not alike if they differ much more in their kernels than the whole runs do. */
static enum unit choose_unit(const struct side *a, const struct side *b)
{
    if (!a->sums[PER_STEP].count || !b->sums[PER_STEP].count)
        return PER_RUN;
    bool is_inferred = a->has_inferred_steps || b->has_inferred_steps;
    return is_inferred && ratio_of_kernels(a, b, PER_STEP) > LIKE_STEP_RATIO * ratio_of_kernels(a, b, PER_RUN)
               ? PER_RUN
               : PER_STEP;
}

bool counts_for_gate(const struct diff *diff, double percent, double effect_ns)
{
    bool matters = 100 * effect_ns >= LEAST_EFFECT_PERCENT * (double)diff->b->pool.total_ns;
    return percent > diff->options->fail_percent && (matters || diff->options->judged == JUDGE_KERNELS);
}

static bool has_ranks_of(const struct kinship *job, const struct kinship *other)
{
    array_each(wanted, &other->all) {
        bool is_there = wanted->rank == NO_RANK;
        array_each(relative, &job->all)
            is_there |= relative->rank == wanted->rank || relative->rank == NO_RANK;
        if (!is_there)
            return false;
    }
    return true;
}

/* One rank may be held against another, and a job may run on other cards the next time. */
bool sides_have_like_devices(const struct side *a, const struct side *b)
{
    const struct kinship *first = &a->pool.kinship, *second = &b->pool.kinship;
    return a->sums[PER_RUN].count == b->sums[PER_RUN].count &&
           (first->all.count < 2 || (has_ranks_of(first, second) && has_ranks_of(second, first)));
}

/* Of the most telling measure that both sides have. A side is shown alone only if the other has none at all. */
static void find_peaks(const struct side *a, const struct side *b, int64_t peaks[2])
{
    peaks[0] = peaks[1] = UNKNOWN;
    for (size_t kind = 0; kind < PEAK_KINDS; kind++) {
        int64_t a_bytes = a->peak_bytes[kind], b_bytes = b->peak_bytes[kind];
        if (a_bytes && (b_bytes || peaks[0] == UNKNOWN))
            peaks[0] = a_bytes;
        if (b_bytes && (a_bytes || peaks[1] == UNKNOWN))
            peaks[1] = b_bytes;
        if (a_bytes && b_bytes)
            return;
    }
    if (peaks[0] != UNKNOWN && peaks[1] != UNKNOWN)
        peaks[0] = peaks[1] = UNKNOWN;
}

static void describe_doubts(struct text *out, const struct side *side, const char *letter)
{
    if (side->pool.unfinished)
        text_printf(out, " %s hung, or was stopped in mid-run: %.200s never ended.", letter, side->pool.unfinished);
    if (side->pool.wholeness == CAPTURE_DAMAGED)
        text_printf(out, " %s lost data.", letter);
    if (!kinship_is_one_job(&side->pool.kinship))
        text_printf(out, " %s pools %zu unrelated runs.", letter, side->pool.kinship.all.count);
}

struct results {
    struct whole_change whole[MEASURES];
    struct slowdown layer;
    struct operator_verdicts operators;
};

/* Says what passed the limit, if anything did. */
static void find_regression(const struct diff *diff, const struct results *results, struct text *out)
{
    const struct operator_verdicts *operators = &results->operators;
    double limit = diff->options->fail_percent;
    unsigned judged = diff->options->judged;
    if (diff->b->pool.unfinished && !isnan(limit)) {
        text_add(out, "B did not finish");
        return;
    }
    for (enum measure measure = 0; measure < MEASURES && !out->length; measure++) {
        const struct whole_change *whole = &results->whole[measure];
        if (judged & (measure == DEVICE_TIME ? JUDGE_DEVICE : JUDGE_STEP) && whole->title &&
            whole->judgement.verdict == SLOWER && whole->judgement.percent > limit)
            text_printf(out, "the %s is %.1f%% longer", whole->title, whole->judgement.percent);
    }
    const struct slowdown *part = operators->worst.name ? &operators->worst : &results->layer;
    const char *separator = out->length ? ", " : "";
    if (judged & JUDGE_KERNELS && part->name)
        text_printf(out, "%s%.200s is %.1f%% slower", separator, part->name, part->percent);
    else if (judged & JUDGE_KERNELS && operators->change_percent > limit)
        text_printf(out, "%sthe matched operators are %.1f%% slower in all", separator, operators->change_percent);
    if (out->length)
        text_printf(out, ", and the limit is %g%%", limit);
}

static void note_noise(const struct diff *diff, const struct results *results, struct answer *answer)
{
    const struct judgement *step = &results->whole[ELAPSED_TIME].judgement;
    if (step->verdict == SAME && fabs(step->percent) < diff->options->least_percent)
        step = &results->whole[STEP_DURATION].judgement;
    if (diff->unit == PER_STEP && step->verdict == SAME && fabs(step->percent) >= diff->options->least_percent)
        answer_note(answer, "Step times vary too much within a run to call %+.1f%% a change.", step->percent);
}

static void answer_overview(const struct diff *diff, const struct results *results, const char *regression)
{
    const struct side *a = diff->a, *b = diff->b;
    const struct operator_verdicts *operators = &results->operators;
    const int64_t *counts = operators->counts;
    struct judgement step = results->whole[STEP_DURATION].judgement;
    struct text doubts = {0};
    int64_t peaks[2];
    find_peaks(a, b, peaks);
    describe_doubts(&doubts, a, "A");
    describe_doubts(&doubts, b, "B");
    if (!sides_have_like_devices(a, b))
        text_printf(&doubts, " The ranks or devices differ: A has %" PRId64 " at work, and B %" PRId64 ".",
                    a->sums[PER_RUN].count, b->sums[PER_RUN].count);
    if (doubts.length)
        text_add(&doubts, " So what is missing on a side is no saving.");
    struct answer *answer = answer_for(diff->answers, &overview_form);
    answer_row(answer, TEXT(a->pool.path), TEXT(wholeness_names[a->pool.wholeness]), TEXT(b->pool.path),
               TEXT(wholeness_names[b->pool.wholeness]), WHOLE(counts[SLOWER]), WHOLE(counts[FASTER]),
               WHOLE(counts[APPEARED]), WHOLE(counts[VANISHED]), WHOLE(counts[UNCLEAR]), WHOLE(counts[SAME]),
               REAL(operators->change_percent), REAL(operators->correlation), REAL(operators->mean_error_percent),
               WHOLE(step.a_ns), WHOLE(step.b_ns), REAL(step.percent),
               TEXT(step.verdict == VERDICTS ? NULL : verdict_names[step.verdict]), TEXT(regression),
               TEXT(doubts.length ? doubts.bytes + 1 : NULL), REAL(operators->matched_percent[0]),
               REAL(operators->matched_percent[1]), WHOLE(peaks[0]), WHOLE(peaks[1]));
    text_free(&doubts);
    note_noise(diff, results, answer);
    if (operators->minority_note)
        answer_note(answer, "%s", operators->minority_note);
}

int diff_sides(struct answers *answers, const struct side *a, const struct side *b, const struct diff_options *options,
               bool *regressed)
{
    struct diff diff = {.answers = answers, .options = options, .a = a, .b = b, .unit = choose_unit(a, b)};
    struct results results = {0};
    answer_for(answers, &overview_form);
    if (diff_whole(&diff, results.whole) || diff_parts(&diff) || diff_replacements(&diff) ||
        diff_layers(&diff, &results.layer) || diff_operators(&diff, &results.operators))
        return -1;
    struct text regression = {0};
    find_regression(&diff, &results, &regression);
    *regressed = regression.length;
    answer_overview(&diff, &results, regression.bytes);
    text_free(&regression);
    return 0;
}
