/*
 * Which of a sequence's loops is the one over its steps. Loops nest, and their shape alone does not tell: 24 layers and
 * a head, 8 micro-batches and an optimizer, and 10 steps and a line of logging all look alike. So we begin with the
 * finest loop, and move out to the next one if the work that it adds is what a step would have.
 */
#include "common/sort.h"
#include "parser/model/loop_rounds.h"

#define HEAVY_ROLES (ROLE_BIT(PRODUCT) | ROLE_BIT(ATTENTION))

enum { SHORTEST_PASS = 24 };

/* What the rounds of an outer loop have besides the rounds of an inner one. */
struct addition {
    unsigned percent; /* of the outer loop's kernels */
    unsigned traits;  /* of the kernels that are added in most outer rounds */
};

static size_t rounds_before(const struct loop *loop, uint32_t place)
{
    return COUNT_LEADING(round, &loop->rounds, round->first < place);
}

static size_t rounds_within(const struct loop *loop, struct stretch stretch)
{
    return rounds_before(loop, stretch.end) - rounds_before(loop, stretch.first);
}

static struct addition find_addition(const struct sequence *sequence, const struct loop *inner,
                                     const struct loop *outer)
{
    const uint32_t in_inner = 1u << 31;
    struct stretch span = loop_span(outer);
    uint64_t inner_rounds = MAX(rounds_within(inner, span), 1), foreign = 0, length = stretch_length(span);
    struct addition addition = {0};
    for (uint32_t i = span.first; i < span.end; i++)
        sequence->tally[sequence->symbols[i]]++;
    for (uint32_t i = inner->typical.first; i < inner->typical.end; i++)
        sequence->tally[sequence->symbols[i]] |= in_inner;
    for (uint32_t i = span.first; i < span.end; i++) {
        uint32_t *tally = &sequence->tally[sequence->symbols[i]];
        uint64_t added = *tally & ~in_inner;
        if (!added)
            continue;
        /* Of a kernel that the inner rounds have too, what is added is what does not divide among them. */
        if (*tally & in_inner)
            added = added % inner_rounds <= inner_rounds / 2 ? added % inner_rounds : 0;
        else
            foreign += added;
        if (4 * added >= 3 * outer->rounds.count)
            addition.traits |= sequence->traits[sequence->symbols[i]];
        *tally = 0;
    }
    for (uint32_t i = inner->typical.first; i < inner->typical.end; i++)
        sequence->tally[sequence->symbols[i]] = 0;
    uint64_t beyond_inner = length - MIN(length, inner_rounds * stretch_length(inner->typical));
    addition.percent = (unsigned)(100 * MAX(foreign, beyond_inner) / length);
    return addition;
}

/* Whether most outer rounds have about the same number of inner ones. */
static bool nests_evenly(const struct loop *inner, const struct loop *outer)
{
    size_t usual = rounds_within(inner, outer->typical), even = 0;
    array_each(round, &outer->rounds) {
        size_t count = rounds_within(inner, *round);
        even += MAX(count, usual) - MIN(count, usual) <= (usual + 4) / 8;
    }
    return 3 * even >= 2 * outer->rounds.count;
}

/* Two anchors may give the same loop, one of them shifted against the true beginning of a round. */
static bool is_better_anchored(const struct loop *loop, const struct loop *other)
{
    if (loop->rounds.count == other->rounds.count)
        return stretch_length(loop_span(loop)) > stretch_length(loop_span(other));
    return loop->score * loop->likeness > other->score * other->likeness;
}

/* A loop may cut each step in two, of which only one part has the optimizer. Its typical round does not tell. */
static bool updates_in_most_rounds(const struct sequence *sequence, const struct loop *loop)
{
    size_t updating = 0;
    array_each(round, &loop->rounds)
        updating += (stretch_traits(sequence, *round) & ROLE_BIT(OPTIMIZER)) != 0;
    return 4 * updating >= 3 * loop->rounds.count;
}

static bool is_better(const struct sequence *sequence, const struct loop *outer, const struct loop *inner)
{
    enum {
        MUCH_MORE_ALIKE = 20,
        PIECES_LIKENESS = 70,
        ADDED_TO_CALLS_PERCENT = 10,
        ADDED_TO_PASSES_PERCENT = 3,
        ADDED_TO_INFERENCE_PERCENT = 30,
    };
    if (2 * (uint64_t)stretch_length(outer->typical) < 3 * (uint64_t)stretch_length(inner->typical))
        return is_better_anchored(outer, inner);
    if (5 * (uint64_t)stretch_length(outer->reach) < 4 * inner->score)
        return false;
    bool is_even = outer->likeness == 100 || nests_evenly(inner, outer);
    struct addition addition = find_addition(sequence, inner, outer);
    unsigned inner_traits = stretch_traits(sequence, inner->typical);
    if (addition.traits & ~inner_traits & ROLE_BIT(OPTIMIZER))
        return true;
    if (inner_traits & ROLE_BIT(OPTIMIZER) && inner_traits & HEAVY_ROLES)
        return !updates_in_most_rounds(sequence, inner) && updates_in_most_rounds(sequence, outer);
    /* Rounds that are unlike each other, and in which an exact repetition comes apart, are only its pieces. */
    if (outer->likeness == 100 && inner->likeness <= PIECES_LIKENESS)
        return true;
    if (holds_layers(sequence, inner->typical) && stretch_length(inner->typical) >= SHORTEST_PASS) {
        /* The inner rounds are passes through a model. Those that decode a request are steps, and so is its prefill. */
        bool is_inference =
            inner_traits & ROLE_BIT(ATTENTION) && !(stretch_traits(sequence, outer->typical) & TRAIT_BACKWARD);
        return addition.percent >= (is_inference || !is_even ? ADDED_TO_INFERENCE_PERCENT : ADDED_TO_PASSES_PERCENT);
    }
    if (addition.percent >= ADDED_TO_CALLS_PERCENT || outer->likeness >= inner->likeness + MUCH_MORE_ALIKE)
        return true;
    uint64_t inner_length = stretch_length(loop_span(inner));
    if (is_even && 100 * (inner_length - inner->score) >= ADDED_TO_CALLS_PERCENT * inner_length)
        return true;
    /* A few simple kernels now and then are logging or set-up. Anything more is the head of a model. */
    return is_even && addition.traits & ~(SIMPLE_ROLES | TRAIT_BACKWARD);
}

/* NULL if there are none. */
static struct loop *choose_loop(const struct sequence *sequence, const loop_array *loops)
{
    struct loop *chosen = loops->count ? loops->at : NULL;
    array_each(loop, loops)
        if (loop != chosen && is_better(sequence, loop, chosen))
            chosen = loop;
    return chosen;
}

/* Of a stretch outside the loop, the traits of the kernels that the loop's rounds lack. */
static unsigned foreign_traits(const struct sequence *sequence, const struct loop *loop, struct stretch outside)
{
    unsigned traits = 0;
    for (uint32_t i = loop->typical.first; i < loop->typical.end; i++)
        sequence->tally[sequence->symbols[i]] = true;
    for (uint32_t i = outside.first; i < outside.end; i++)
        if (!sequence->tally[sequence->symbols[i]])
            traits |= sequence->traits[sequence->symbols[i]];
    for (uint32_t i = loop->typical.first; i < loop->typical.end; i++)
        sequence->tally[sequence->symbols[i]] = false;
    return traits;
}

static uint64_t kernels_in_layers(const struct sequence *sequence, struct stretch stretch)
{
    struct sequence part = sequence_part(sequence, stretch);
    found_layer_array layers = {0};
    uint64_t count = 0;
    find_stacks(&part, &layers);
    array_each(layer, &layers)
        count += stretch_length(layer->kernels);
    array_free(sequence->store, &layers);
    return count;
}

/* A profile of a single step has loops too: over its layers, its micro-batches or its parameters. */
static bool is_within_one_step(const struct sequence *sequence, const struct loop *loop)
{
    enum { MOST_PERCENT = 60, MANY_ROUNDS = 5, MANY_PRODUCTS = 4, MOST_LAYERS = 256, OTHER_LAYERS_PERCENT = 20 };
    struct stretch head = {.first = 0, .end = loop->reach.first};
    struct stretch tail = {.first = loop->reach.end, .end = sequence->count};
    unsigned own = stretch_traits(sequence, loop->typical);
    unsigned in_head = foreign_traits(sequence, loop, head), in_tail = foreign_traits(sequence, loop, tail);
    bool is_pass = holds_layers(sequence, loop->typical), has_few_rounds = loop->rounds.count < MANY_ROUNDS;
    bool is_minor = 100 * loop->score < MOST_PERCENT * (uint64_t)sequence->count;
    bool is_simple = !(own & ~(SIMPLE_ROLES | ROLE_BIT(OPTIMIZER)));
    bool has_model_outside =
        stretch_count_with(sequence, head, HEAVY_ROLES) + stretch_count_with(sequence, tail, HEAVY_ROLES) >=
        MANY_PRODUCTS;

    /* A loop that is the lesser part needs two things in its favour. Set-up can be long, but it has no products. */
    if (is_minor && is_pass + !has_few_rounds + !has_model_outside < 2)
        return true;
    /* The parameters of a model that ran once, or its micro-batches. */
    if ((is_simple && has_model_outside) || in_tail & ~own & ROLE_BIT(OPTIMIZER))
        return true;
    /* The backward layers or micro-batches, beside the forward ones. */
    uint64_t in_other_layers = kernels_in_layers(sequence, head) + kernels_in_layers(sequence, tail);
    if (100 * in_other_layers >= OTHER_LAYERS_PERCENT * (uint64_t)sequence->count &&
        (own & TRAIT_BACKWARD || is_minor || !is_pass))
        return true;
    /* A model's layers have products, and before them comes an embedding, or after them another product. */
    bool are_layers =
        !is_pass && loop->rounds.count <= MOST_LAYERS && stretch_count_with(sequence, loop->typical, HEAVY_ROLES) > 1;
    return are_layers && (in_head & (ROLE_BIT(LOOKUP) | HEAVY_ROLES) || in_tail & HEAVY_ROLES);
}

/* A A B is no benchmark of A, nor is any short stretch that happens to come twice. */
static bool is_chance(const struct sequence *sequence, const struct loop *loop)
{
    enum { FEWEST_KERNELS = 6 };
    return loop->score < FEWEST_KERNELS && loop->rounds.count < 3 && loop->score < sequence->count;
}

static void take_rounds(struct loop *loop, stretch_array *rounds)
{
    *rounds = loop->rounds;
    loop->rounds = (stretch_array){0};
}

/*
 * If the end of the sequence repeats, for less than a step, what came one step earlier: the earliest stretch that may
 * be that step. Otherwise an empty one. A kernel that is used just twice tells the length. The tally counts the uses.
 */
static struct stretch find_partly_repeated(const struct sequence *sequence, const uint32_t *first_uses)
{
    enum { FEWEST_REPEATED = 24 };
    uint32_t compared_until = 0;
    for (uint32_t later = 0; later < sequence->count; later++) {
        uint32_t symbol = sequence->symbols[later];
        if (sequence->tally[symbol] != 2 || first_uses[symbol] == later || later < compared_until)
            continue;
        uint32_t earlier = first_uses[symbol];
        compared_until = later + match_forward(sequence, earlier, later, UINT32_MAX);
        if (compared_until < sequence->count)
            continue;
        uint32_t before = match_backward(sequence, earlier, later, UINT32_MAX);
        uint32_t repeated = before + sequence->count - later;
        if (repeated >= FEWEST_REPEATED && repeated < later - earlier)
            return (struct stretch){.first = earlier - before, .end = later - before};
    }
    return (struct stretch){0};
}

/*
 * Where the whole step begins, since the profile may begin within one too. The kernels that it uses just twice, as the
 * tally tells, are of a head or a tail. If they stand at neither of its ends, the step begins among them.
 */
static uint32_t find_lone_beginning(const struct sequence *sequence, uint32_t length)
{
    enum { NEAR_END = 16 };
    uint32_t lead = 0, trail = 0, latest = sequence->count - length;
    while (sequence->tally[sequence->symbols[lead]] != 2)
        lead++;
    while (sequence->tally[sequence->symbols[sequence->count - 1 - trail]] != 2)
        trail++;
    if (MIN(lead, trail) <= NEAR_END)
        return lead <= trail ? 0 : latest;
    uint32_t first = MIN(lead, latest);
    for (uint32_t i = first; sequence->pauses_ns && i <= latest; i++)
        if (sequence->tally[sequence->symbols[i]] == 2 && sequence->pauses_ns[i] > sequence->pauses_ns[first])
            first = i;
    return first;
}

/* A profile of more than one step and less than two has no loop over them, but one that is whole. */
static int find_lone_step(const struct sequence *sequence, struct stretch *step)
{
    uint32_t symbol_count = 0;
    for (uint32_t i = 0; i < sequence->count; i++)
        symbol_count = MAX(symbol_count, sequence->symbols[i] + 1);
    uint32_t *first_uses = store_indexes(sequence->store, (size_t)symbol_count + 1);
    if (!first_uses)
        return -1;
    for (uint32_t i = 0; i < sequence->count; i++)
        if (!sequence->tally[sequence->symbols[i]]++)
            first_uses[sequence->symbols[i]] = i;
    *step = find_partly_repeated(sequence, first_uses);
    if (step->end && !step->first) {
        step->first = find_lone_beginning(sequence, step->end);
        step->end += step->first;
    }
    for (uint32_t i = 0; i < sequence->count; i++)
        sequence->tally[sequence->symbols[i]] = 0;
    store_free(sequence->store, first_uses);
    if (step->end && !holds_layers(sequence, *step))
        *step = (struct stretch){0};
    return 0;
}

/* Whether the rounds are only the layers of a lone step, or the two pieces into which a profile cuts its steps. */
static bool is_within_lone_step(const struct sequence *sequence, const struct loop *loop, struct stretch step)
{
    if (loop->rounds.count == 2) {
        uint64_t shorter = MIN(stretch_length(loop->rounds.at[0]), stretch_length(loop->rounds.at[1]));
        return 4 * shorter < 3 * (uint64_t)stretch_length(step);
    }
    bool is_pass = holds_layers(sequence, loop->typical) && stretch_length(loop->typical) >= SHORTEST_PASS;
    if (is_pass || stretch_traits(sequence, loop->typical) & ROLE_BIT(OPTIMIZER))
        return false;
    return foreign_traits(sequence, loop, step) & ~(SIMPLE_ROLES | TRAIT_BACKWARD);
}

int find_steps(const struct sequence *sequence, stretch_array *steps)
{
    loop_array loops = {0};
    struct stretch lone;
    if (find_loops(sequence, NO_INDEX, &loops) || find_lone_step(sequence, &lone))
        return -1;
    struct loop *loop = choose_loop(sequence, &loops);
    if (loop && !is_chance(sequence, loop) && !is_within_one_step(sequence, loop) &&
        !(lone.end && is_within_lone_step(sequence, loop, lone)))
        take_rounds(loop, steps);
    loops_free(sequence->store, &loops);
    return steps->count || !lone.end ? 0 : array_add(sequence->store, steps, lone);
}

/* Their kind is the anchor's symbol, since they have no pattern. `anchor` is as for find_loops. */
static int add_uneven_layers(const struct sequence *sequence, uint32_t anchor, found_layer_array *layers)
{
    enum { FEWEST_LAYERS = 3 };
    loop_array loops = {0};
    if (find_loops(sequence, anchor, &loops))
        return -1;
    /* Without an attention to go by, only a loop that makes up most of the step is taken for its layers. */
    array_each(loop, &loops) {
        bool is_most = anchor != NO_INDEX || 3 * loop->score >= 2 * (uint64_t)sequence->count;
        if (!is_most || loop->rounds.count < FEWEST_LAYERS || !may_be_layer(sequence, loop->typical))
            array_free(sequence->store, &loop->rounds);
    }
    KEEP_IF(&loops, loop, loop->rounds.count);
    const struct loop *loop = choose_loop(sequence, &loops);
    for (size_t i = 0; loop && i < loop->rounds.count; i++) {
        struct found_layer layer = {.kernels = loop->rounds.at[i], .kind = anchor};
        /* A micro-batch's last layer would otherwise reach to the next one's first. */
        if (stretch_length(layer.kernels) > 2 * stretch_length(loop->typical))
            layer.kernels.end = layer.kernels.first + stretch_length(loop->typical);
        if (array_add(sequence->store, layers, layer))
            return -1;
    }
    loops_free(sequence->store, &loops);
    return 0;
}

DEFINE_SORT(sort_layers, struct found_layer, a->kernels.first < b->kernels.first)

/* Each kind of attention, such as the forward and the backward one, anchors layers of its own. */
int find_uneven_layers(const struct sequence *step, found_layer_array *layers)
{
    enum { MOST_ANCHORS = 4 };
    struct sequence sequence = *step;
    sequence.pauses_ns = NULL; /* the host pauses between steps, and not between layers */
    uint32_t anchors[MOST_ANCHORS] = {NO_INDEX};
    size_t count = 0;
    for (const uint32_t *symbol = step->symbols; symbol < step->symbols + step->count && count < MOST_ANCHORS;
         symbol++) {
        bool is_new = step->traits[*symbol] & ROLE_BIT(ATTENTION);
        for (size_t i = 0; i < count; i++)
            is_new &= anchors[i] != *symbol;
        if (is_new)
            anchors[count++] = *symbol;
    }
    for (size_t i = 0; i < MAX(count, 1); i++)
        if (add_uneven_layers(&sequence, anchors[i], layers))
            return -1;
    if (sort_layers(step->store, layers->at, layers->count))
        return -1;
    size_t kept = 0;
    array_each(layer, layers)
        if (!kept || layer->kernels.first >= layers->at[kept - 1].kernels.end)
            layers->at[kept++] = *layer;
    layers->count = kept;
    return 0;
}
