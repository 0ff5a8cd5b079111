/* Each layer of A against the one at the same place in B, by its kernels' time in each step. */
#include "parser/analysis/diff.h"

static const struct column layer_columns[] = {
    {"verdict", "Verdict", COLUMN_TEXT, 0},      {"layer", "Kind", COLUMN_ID, 0},
    {"number", "Number", COLUMN_ID, 0},          {"a_median_us", "Median A", COLUMN_TIME, 0},
    {"b_median_us", "Median B", COLUMN_TIME, 0}, {"change_percent", "Change", COLUMN_CHANGE, 0},
};
static const struct form layers_form = {
    .key = "layers", .title = "Layers that changed", .when_empty = "none", COLUMNS(layer_columns)};

static const struct layer_times *counterpart(const struct side *side, const struct layer_times *layer)
{
    uint32_t index = map_get(&side->layer_index, (uint64_t)layer->kind << 32 | layer->number);
    return index == NO_INDEX ? NULL : &side->layers.at[index];
}

static bool have_like_layers(const struct side *a, const struct side *b)
{
    array_each(layer, &a->layers)
        if (!counterpart(b, layer))
            return false;
    return a->layers.count == b->layers.count;
}

int diff_layers(const struct diff *diff, struct slowdown *worst)
{
    struct answer *answer = answer_for(diff->answers, &layers_form);
    if (!have_like_layers(diff->a, diff->b)) {
        answer_note(answer, "A has %zu layers in a step and B %zu, or other kinds, so they are not compared.",
                    diff->a->layers.count, diff->b->layers.count);
        return 0;
    }
    size_t same = 0;
    array_each(layer, &diff->a->layers) {
        const struct layer_times *later = counterpart(diff->b, layer);
        struct judgement judgement;
        if (judge_series(diff->answers->store, &layer->ns, &later->ns, diff->options->least_percent, &judgement))
            return -1;
        if (judgement.verdict > FASTER) {
            same++;
            continue;
        }
        /* One run of a layer says nothing of its noise. */
        if (MIN(layer->ns.count, later->ns.count) == 1)
            judgement.verdict = UNCLEAR;
        answer_row(answer, TEXT(verdict_names[judgement.verdict]), WHOLE(layer->kind), WHOLE(layer->number),
                   WHOLE(judgement.a_ns), WHOLE(judgement.b_ns), REAL(judgement.percent));
        double effect_ns = judgement.percent / 100 * (double)judgement.a_ns * (double)later->ns.count;
        if (judgement.verdict == SLOWER && counts_for_gate(diff, judgement.percent, effect_ns) &&
            judgement.percent > worst->percent)
            *worst = (struct slowdown){.name = store_printf(diff->answers->store, "layer %u", layer->number),
                                       .percent = judgement.percent};
    }
    answer_sort(answer, "change_percent");
    if (same && answer_rows(answer))
        answer_note(answer, "The other %zu are the same.", same);
    return 0;
}
