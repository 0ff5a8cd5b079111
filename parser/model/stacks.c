/*
 * Layers. Where the sequence repeats itself exactly, back to back, one round is taken as the pattern of a kind of
 * layer. Its layers are then all places that have this pattern, and the places next to them that nearly have it, such
 * as the one layer in which a kernel fell back to the AI CPU.
 */
#include "common/sort.h"
#include "parser/model/repeats.h"

enum {
    SHORTEST_LAYER = 2,
    MOST_KINDS = 16,
    LIKE_BETWEEN_PERCENT = 50, /* for a stretch between two layers to be one too */
    LIKE_BESIDE_PERCENT = 75,  /* for one at either end of a stack, where there is less to go by */
    PHRASE_SHIFT = 8,          /* makes a phrase of 8 symbols */
};

/* Kernel i equals kernel i + period throughout. */
struct run {
    uint32_t first, period, rounds;
};
typedef ARRAY(struct run) run_array;

static uint32_t run_length(const struct run *run)
{
    return run->period * run->rounds;
}

static struct stretch run_pattern(const struct run *run)
{
    return (struct stretch){.first = run->first, .end = run->first + run->period};
}

DEFINE_SORT(sort_longest_first, struct run, run_length(a) > run_length(b))
DEFINE_SORT(sort_layers, struct found_layer, a->kernels.first < b->kernels.first)

bool may_be_layer(const struct sequence *sequence, struct stretch stretch)
{
    uint32_t rest = stretch_length(stretch) - 1;
    bool is_one_kind = match_forward(sequence, stretch.first, stretch.first + 1, rest) == rest;
    /* An optimizer's loop over the parameters is no layer, nor is a loop of casts or norms. */
    unsigned traits = stretch_traits(sequence, stretch);
    return !is_one_kind && traits & ~(SIMPLE_ROLES | TRAIT_BACKWARD | ROLE_BIT(OPTIMIZER));
}

static bool is_chance(const struct sequence *sequence, const struct run *run)
{
    enum { SHORTEST_OF_A_PAIR = 8, SHORT_RUN = 24, SMALL_SHARE = 12 };
    if (run->rounds == 2 && run->period < SHORTEST_OF_A_PAIR)
        return true;
    return run_length(run) < SHORT_RUN && run_length(run) < sequence->count / SMALL_SHARE;
}

struct run_search {
    const struct sequence *sequence;
    uint32_t *compared_until; /* by period, which keeps the search linear */
    run_array *runs;
};

static int try_period(struct run_search *search, uint32_t earlier, uint32_t place)
{
    const struct sequence *sequence = search->sequence;
    uint32_t period = place - earlier;
    if (period < SHORTEST_LAYER || period > sequence->count / 2 || place < search->compared_until[period])
        return 0;
    uint32_t before = match_backward(sequence, earlier, place, UINT32_MAX);
    uint32_t after = match_forward(sequence, earlier, place, UINT32_MAX);
    search->compared_until[period] = place + after;
    if (before + after < period)
        return 0;
    struct run run = {.first = earlier - before, .period = period, .rounds = (before + after) / period + 1};
    if (is_chance(sequence, &run) || !may_be_layer(sequence, run_pattern(&run)))
        return 0;
    return array_add(sequence->store, search->runs, run);
}

/*
 * The periods worth trying at a place are the distances to the last use of its symbol, and of the phrase that ends
 * there: a layer has a symbol or a phrase that it uses only once. Places are kept plus 1, so that 0 is none.
 */
static int find_runs(const struct sequence *sequence, run_array *runs)
{
    enum { MOST_BUCKETS = 1 << 14 };
    size_t bucket_count = 64;
    while (bucket_count < MIN(4 * (size_t)sequence->count, MOST_BUCKETS))
        bucket_count *= 2;
    uint32_t *last_of_phrase = store_alloc(sequence->store, bucket_count + sequence->count / 2 + 1, sizeof(uint32_t));
    if (!last_of_phrase)
        return -1;
    struct run_search search = {.sequence = sequence, .compared_until = last_of_phrase + bucket_count, .runs = runs};
    uint64_t phrase = 0;
    int failed = 0;
    for (uint32_t i = 0; i < sequence->count; i++) {
        phrase = (phrase << PHRASE_SHIFT) + hash_mix(sequence->symbols[i]);
        uint32_t *of_symbol = &sequence->tally[sequence->symbols[i]];
        uint32_t *of_phrase = &last_of_phrase[hash_mix(phrase) & (bucket_count - 1)];
        if (*of_symbol)
            failed |= try_period(&search, *of_symbol - 1, i);
        if (*of_phrase && *of_phrase != *of_symbol && sequence->symbols[*of_phrase - 1] == sequence->symbols[i])
            failed |= try_period(&search, *of_phrase - 1, i);
        *of_symbol = *of_phrase = i + 1;
    }
    for (uint32_t i = 0; i < sequence->count; i++)
        sequence->tally[sequence->symbols[i]] = 0;
    store_free(sequence->store, last_of_phrase);
    return failed ? -1 : sort_longest_first(sequence->store, runs->at, runs->count);
}

/* A layer may have a loop of its own, over its experts or heads. The attention tells which of the two is the layer. */
static bool is_mostly_layers(const struct sequence *sequence, struct stretch stretch, unsigned least_percent)
{
    const unsigned attention = ROLE_BIT(ATTENTION) | ROLE_BIT(SOFTMAX);
    struct sequence part = sequence_part(sequence, stretch);
    found_layer_array layers = {0};
    uint64_t covered = 0;
    unsigned traits = 0;
    find_stacks(&part, &layers);
    array_each(layer, &layers) {
        covered += stretch_length(layer->kernels);
        traits |= stretch_traits(&part, layer->kernels);
    }
    array_free(sequence->store, &layers);
    bool leaves_out_attention = stretch_traits(sequence, stretch) & ROLE_BIT(ATTENTION) && !(traits & attention);
    return covered * 100 >= (uint64_t)part.count * least_percent && !leaves_out_attention;
}

bool holds_layers(const struct sequence *sequence, struct stretch stretch)
{
    enum { LEAST_PERCENT = 40 };
    return is_mostly_layers(sequence, stretch, LEAST_PERCENT);
}

/* Micro-batches repeat too, and so do the groups of a model in which every sixth layer is of another kind. */
static bool is_group_of_layers(const struct sequence *sequence, const struct run *run)
{
    enum { LEAST_PERCENT = 60 };
    return is_mostly_layers(sequence, run_pattern(run), LEAST_PERCENT);
}

/* The same for every rotation of the pattern, since where a layer begins is a matter of chance. */
static uint64_t kind_of(const struct sequence *sequence, struct stretch pattern)
{
    uint64_t sum = 0, previous = sequence->symbols[pattern.end - 1];
    for (uint32_t i = pattern.first; i < pattern.end; i++) {
        sum += hash_mix(previous << 32 | sequence->symbols[i]);
        previous = sequence->symbols[i];
    }
    return sum;
}

struct stacking {
    const struct sequence *sequence;
    bool *is_taken; /* by kernel */
    found_layer_array *layers;
    struct stretch pattern; /* of the kind at hand */
    uint64_t kind;
};

static bool is_free(const struct stacking *stacking, struct stretch stretch)
{
    return !memchr(stacking->is_taken + stretch.first, true, stretch_length(stretch));
}

static int take(struct stacking *stacking, struct stretch kernels, bool is_odd)
{
    memset(stacking->is_taken + kernels.first, true, stretch_length(kernels));
    return array_add(stacking->sequence->store, stacking->layers,
                     (struct found_layer){.kernels = kernels, .kind = stacking->kind, .is_odd = is_odd});
}

static int take_if_like(struct stacking *stacking, struct stretch kernels, unsigned least_percent)
{
    if (!is_free(stacking, kernels) || likeness_percent(stacking->sequence, stacking->pattern, kernels) < least_percent)
        return 0;
    return take(stacking, kernels, true);
}

/* A rolling hash finds the places, in linear time however nearly the pattern matches elsewhere. */
static int take_equal_layers(struct stacking *stacking)
{
    const uint64_t base = 0x9e3779b97f4a7c15;
    const struct sequence *sequence = stacking->sequence;
    uint32_t period = stretch_length(stacking->pattern), free_count = 0;
    uint64_t wanted = 0, hash = 0, leaving = 1;
    for (uint32_t i = stacking->pattern.first; i < stacking->pattern.end; i++) {
        wanted = wanted * base + sequence->symbols[i];
        leaving *= base;
    }
    for (uint32_t i = 0; i < sequence->count; i++) {
        hash = hash * base + sequence->symbols[i];
        if (i >= period)
            hash -= leaving * sequence->symbols[i - period];
        free_count = stacking->is_taken[i] ? 0 : free_count + 1;
        if (hash != wanted || free_count < period)
            continue;
        struct stretch kernels = {.first = i + 1 - period, .end = i + 1};
        if (match_forward(sequence, stacking->pattern.first, kernels.first, period) < period)
            continue;
        if (take(stacking, kernels, false))
            return -1;
        free_count = 0;
    }
    return 0;
}

/* `gap` lies between two equal layers, or between one and an end of the sequence. */
static int take_like_layers(struct stacking *stacking, struct stretch gap, bool follows_layer, bool precedes_layer)
{
    enum { MOST_ODD_IN_A_ROW = 3 };
    uint32_t period = stretch_length(stacking->pattern), length = stretch_length(gap);
    uint32_t count = (length + period / 2) / period;
    if (follows_layer && precedes_layer && count <= MOST_ODD_IN_A_ROW) {
        for (uint32_t i = 0; i < count; i++) {
            struct stretch part = {.first = gap.first + length * i / count,
                                   .end = gap.first + length * (i + 1) / count};
            if (take_if_like(stacking, part, LIKE_BETWEEN_PERCENT))
                return -1;
        }
        return 0;
    }
    length = MIN(length, period);
    struct stretch after = {.first = gap.first, .end = gap.first + length};
    struct stretch before = {.first = gap.end - length, .end = gap.end};
    if (follows_layer && take_if_like(stacking, after, LIKE_BESIDE_PERCENT))
        return -1;
    return precedes_layer ? take_if_like(stacking, before, LIKE_BESIDE_PERCENT) : 0;
}

static int take_kind(struct stacking *stacking, const struct run *run)
{
    stacking->pattern = run_pattern(run);
    stacking->kind = kind_of(stacking->sequence, stacking->pattern);
    size_t first = stacking->layers->count;
    if (take_equal_layers(stacking))
        return -1;
    size_t end = stacking->layers->count;
    for (size_t i = first; i <= end; i++) {
        struct stretch gap = {.first = 0, .end = stacking->sequence->count};
        if (i > first)
            gap.first = stacking->layers->at[i - 1].kernels.end;
        if (i < end)
            gap.end = stacking->layers->at[i].kernels.first;
        if (gap.first < gap.end && take_like_layers(stacking, gap, i > first, i < end))
            return -1;
    }
    return 0;
}

/* A run may begin with the last few kernels of a longer one. What is left of it may still be a run. */
static bool trim_to_free(const struct stacking *stacking, struct run *run)
{
    struct stretch left = {.first = run->first, .end = run->first + run_length(run)};
    while (left.first < left.end && stacking->is_taken[left.first])
        left.first++;
    while (left.first < left.end && stacking->is_taken[left.end - 1])
        left.end--;
    run->first = left.first;
    run->rounds = stretch_length(left) / run->period;
    return run->rounds >= 2 && is_free(stacking, left);
}

int find_stacks(const struct sequence *sequence, found_layer_array *layers)
{
    enum { LEAST_SHARE = 50 }; /* a run that is less than one part in this many of the longest is a detail */
    run_array runs = {0};
    if (sequence->count < 3 * SHORTEST_LAYER)
        return 0;
    if (find_runs(sequence, &runs))
        return -1;
    if (!runs.count)
        return 0;
    struct stacking stacking = {.sequence = sequence,
                                .is_taken = store_alloc(sequence->store, sequence->count, sizeof(bool)),
                                .layers = layers};
    if (!stacking.is_taken)
        return -1;
    size_t tried = 0;
    uint32_t longest_taken = 0;
    for (struct run *run = runs.at; run < runs.at + runs.count && tried < MOST_KINDS; run++) {
        if (run_length(run) < longest_taken / LEAST_SHARE)
            break;
        if (!trim_to_free(&stacking, run))
            continue;
        tried++;
        if (is_group_of_layers(sequence, run))
            continue;
        if (take_kind(&stacking, run))
            return -1;
        longest_taken = MAX(longest_taken, run_length(run));
    }
    store_free(sequence->store, stacking.is_taken);
    array_free(sequence->store, &runs);
    return sort_layers(sequence->store, layers->at, layers->count);
}
