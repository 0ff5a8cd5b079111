/* Pairs a kernel that is new in B with what it replaced in A: by its place in the step, or by its framework operator.
 */
#include "parser/analysis/diff.h"
#include "parser/analysis/statistics.h"

/* The two orders are aligned through a window of so many kernels, which bounds the work and a replaced run's length. */
enum { WINDOW = 128, MOST_ALIGNMENTS = 8192, MOST_NAMED_TYPES = 24 };

static const struct column replacement_columns[] = {
    {"a_types", "In A", COLUMN_TEXT, 0},
    {"b_types", "In B", COLUMN_TEXT, 0},
    {"paired_by", "Paired by", COLUMN_TEXT, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"a_us", "Each in A", COLUMN_TIME, 0},
    {"b_us", "Each in B", COLUMN_TIME, 0},
    {"change_percent", "Change", COLUMN_CHANGE, 0},
    {"effect_us", "Effect", COLUMN_TIME, 0},
};
static const struct form replacements_form = {
    .key = "replacements", .title = "Replaced kernels", .when_empty = "none", COLUMNS(replacement_columns)};

struct replacement {
    string_id types[2];
    int64_t count, ns[2];
};

struct aligning {
    const struct diff *diff;
    const struct side *sides[2];
    size_t next[2];
    ARRAY(struct replacement) all;
    struct map index, paired_types;
    uint8_t common[WINDOW + 1][WINDOW + 1]; /* the longest common subsequence from each two places in the window on */
};

static size_t kernels_left(const struct aligning *aligning, size_t side)
{
    return aligning->sides[side]->order.count - aligning->next[side];
}

static const struct placed_kernel *next_kernels(const struct aligning *aligning, size_t side)
{
    return aligning->sides[side]->order.at + aligning->next[side];
}

/* A type that runs as often on both sides was not replaced, and so marks where a replaced run ends. */
static bool is_landmark(const struct diff *diff, string_id type)
{
    const struct type_use *a = side_type(diff->a, type), *b = side_type(diff->b, type);
    return a && b &&
           a->in[diff->unit].count * diff->b->sums[diff->unit].count ==
               b->in[diff->unit].count * diff->a->sums[diff->unit].count;
}

/* How many kernels of each side to pass over until the two agree again. */
static void find_difference(struct aligning *aligning, size_t lengths[2])
{
    const struct placed_kernel *a = next_kernels(aligning, 0), *b = next_kernels(aligning, 1);
    size_t a_count = MIN(kernels_left(aligning, 0), WINDOW), b_count = MIN(kernels_left(aligning, 1), WINDOW);
    uint8_t(*common)[WINDOW + 1] = aligning->common;
    memset(aligning->common, 0, sizeof aligning->common);
    for (size_t i = a_count; i-- > 0;)
        for (size_t k = b_count; k-- > 0;)
            common[i][k] = a[i].type == b[k].type ? common[i + 1][k + 1] + 1 : MAX(common[i + 1][k], common[i][k + 1]);
    /* A replaced run has ordinary kernels such as Mul in it, so it goes on for as long as that loses no match. */
    size_t i = 0, k = 0;
    for (;;) {
        bool a_waits = i < a_count && is_landmark(aligning->diff, a[i].type);
        bool b_waits = k < b_count && is_landmark(aligning->diff, b[k].type);
        bool agree = i < a_count && k < b_count && a[i].type == b[k].type;
        bool b_passes = k < b_count && !b_waits && (a_waits || !side_type(aligning->sides[0], b[k].type));
        bool a_passes = i < a_count && ((b_waits && !a_waits) || common[i + 1][k] == common[i][k]);
        if (agree && a_waits)
            break;
        if (a_passes && !b_passes)
            i++;
        else if (k < b_count && !agree)
            k++;
        else
            break;
    }
    lengths[0] = i;
    lengths[1] = k;
}

static string_id describe_run(struct aligning *aligning, size_t side, size_t length, int64_t *ns)
{
    struct answers *answers = aligning->diff->answers;
    const struct placed_kernel *kernels = next_kernels(aligning, side);
    struct text types = {0};
    for (size_t i = 0; i < length; i++) {
        *ns += kernels[i].ns;
        map_put(answers->store, &aligning->paired_types, kernels[i].type, 0);
        if (i < MOST_NAMED_TYPES)
            text_printf(&types, "%s%s", i ? " + " : "", string_of(&answers->texts, kernels[i].type));
    }
    if (length > MOST_NAMED_TYPES)
        text_printf(&types, " and %zu more", length - MOST_NAMED_TYPES);
    string_id id = intern(&answers->texts, text_string(&types));
    text_free(&types);
    return id;
}

static bool has_own_type(const struct aligning *aligning, size_t side, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!side_type(aligning->sides[!side], next_kernels(aligning, side)[i].type))
            return true;
    return false;
}

/* Kernels of several streams change places all the time. Only a type that the other side lacks makes a replacement. */
static int add_difference(struct aligning *aligning, const size_t lengths[2])
{
    if (!lengths[0] || !lengths[1] || !(has_own_type(aligning, 0, lengths[0]) || has_own_type(aligning, 1, lengths[1])))
        return 0;
    int64_t ns[2] = {0, 0};
    struct replacement first = {
        .types = {describe_run(aligning, 0, lengths[0], &ns[0]), describe_run(aligning, 1, lengths[1], &ns[1])}};
    uint32_t index = map_intern(aligning->diff->answers->store, &aligning->index,
                                (uint64_t)first.types[0] << 32 | first.types[1], &aligning->all, first);
    if (index == NO_INDEX)
        return -1;
    aligning->all.at[index].count++;
    aligning->all.at[index].ns[0] += ns[0];
    aligning->all.at[index].ns[1] += ns[1];
    return 0;
}

static int align(struct aligning *aligning)
{
    for (size_t count = 0; kernels_left(aligning, 0) && kernels_left(aligning, 1) && count < MOST_ALIGNMENTS;) {
        size_t lengths[2] = {1, 1};
        if (next_kernels(aligning, 0)->type != next_kernels(aligning, 1)->type) {
            count++;
            find_difference(aligning, lengths);
            if (add_difference(aligning, lengths))
                return -1;
        }
        aligning->next[0] += lengths[0];
        aligning->next[1] += lengths[1];
    }
    return 0;
}

static void answer_replacement(struct answer *answer, const struct strings *texts, const char *paired_by,
                               struct replacement pair)
{
    answer_row(answer, TEXT(string_of(texts, pair.types[0])), TEXT(string_of(texts, pair.types[1])), TEXT(paired_by),
               WHOLE(pair.count), WHOLE(mean_of(pair.ns[0], pair.count)), WHOLE(mean_of(pair.ns[1], pair.count)),
               REAL(percent_of(pair.ns[1] - pair.ns[0], pair.ns[0])), WHOLE(pair.ns[1] - pair.ns[0]));
}

static bool is_unpaired(const struct aligning *aligning, size_t side, const struct type_use *use)
{
    return use->caller != UNKNOWN_TEXT && !side_type(aligning->sides[!side], use->type) &&
           map_get(&aligning->paired_types, use->type) == NO_INDEX;
}

/* For a kernel that moved too, or that is not in the step which was aligned. */
static int pair_by_caller(struct answer *answer, const struct aligning *aligning)
{
    const struct diff *diff = aligning->diff;
    struct map vanished = {0}; /* by caller */
    array_each(use, &diff->a->types)
        if (is_unpaired(aligning, 0, use) && map_put(diff->answers->store, &vanished, use->caller, use->type))
            return -1;
    array_each(use, &diff->b->types) {
        if (!is_unpaired(aligning, 1, use) || map_get(&vanished, use->caller) == NO_INDEX)
            continue;
        const struct type_use *earlier = side_type(diff->a, map_get(&vanished, use->caller));
        int64_t count = MAX(mean_of(use->in[diff->unit].count, MAX(diff->b->sums[diff->unit].count, 1)), 1);
        struct replacement pair = {.types = {earlier->type, use->type},
                                   .count = count,
                                   .ns = {count * mean_of(earlier->in[PER_RUN].ns, earlier->in[PER_RUN].count),
                                          count * mean_of(use->in[PER_RUN].ns, use->in[PER_RUN].count)}};
        answer_replacement(answer, &diff->answers->texts, string_of(&diff->answers->texts, use->caller), pair);
    }
    return 0;
}

static bool has_type_of_its_own(const struct side *side, const struct side *other)
{
    array_each(use, &side->types)
        if (!side_type(other, use->type))
            return true;
    return false;
}

int diff_replacements(const struct diff *diff)
{
    struct answer *answer = answer_for(diff->answers, &replacements_form);
    struct aligning aligning = {.diff = diff, .sides = {diff->a, diff->b}};
    if (!has_type_of_its_own(diff->a, diff->b) && !has_type_of_its_own(diff->b, diff->a))
        return 0;
    if (align(&aligning))
        return -1;
    array_each(pair, &aligning.all)
        answer_replacement(answer, &diff->answers->texts, "place", *pair);
    if (pair_by_caller(answer, &aligning))
        return -1;
    answer_sort(answer, "effect_us");
    if (answer_rows(answer) && diff->unit == PER_STEP)
        answer_note(answer, "Counts and effects are those of one step.");
    return 0;
}
