/* Within each step, the runs that we know by name come first. What is left between them may make runs without one. */
#include "parser/analysis/kernel_runs.h"

enum { FEWEST_KERNELS = 3, FEWEST_COMPUTING = 2, LONGEST_ROUND = 16, FEWEST_ROUNDS = 3 };

struct search {
    struct kernel_runs *runs;
    const struct sequence *sequence;
    struct patterns patterns;
    word_set *words;  /* by symbol */
    bool *is_simple;  /* by symbol: a fused kernel could take it in */
    struct map kinds; /* by a hash of what they consist of */
};

static const struct op *op_of_kernel(const struct kernel_runs *runs, uint32_t kernel)
{
    return run_op(runs->model, operator_at(runs->device, runs->spine.rows[kernel]));
}

static int add_run(struct search *search, struct kernel_run run, const struct known_run *known)
{
    struct kernel_runs *runs = search->runs;
    struct store *store = runs->model->store;
    int64_t kernels = run.length - (uint32_t)__builtin_popcount(run.passed);
    uint64_t key = known ? hash_mix((uintptr_t)known) + (uint64_t)kernels
                         : hash_bytes(search->sequence->symbols + run.first, run.length * sizeof(uint32_t));
    struct run_kind first = {.known = known, .example = (uint32_t)runs->all.count, .kernels = kernels};
    run.kind = map_intern(store, &search->kinds, key, &runs->kinds, first);
    if (run.kind == NO_INDEX)
        return -1;
    struct run_kind *kind = &runs->kinds.at[run.kind];
    int64_t last_ns = 0;
    for (uint32_t place = 0; place < run.length; place++) {
        uint32_t row = kernel_run_row(runs, &run, place);
        last_ns = row == NO_INDEX ? 0 : run_ns(operator_at(runs->device, row));
        kind->total_ns += last_ns;
    }
    kind->last_ns += last_ns;
    kind->count++;
    kind->in_layers += operator_layer(runs->device, runs->spine.rows[run.first]) != NO_INDEX;
    return array_add(store, &runs->all, run);
}

/* Layout kernels alone, or around a single computation, are the matter of another finding. */
static int add_unnamed(struct search *search, struct stretch kernels)
{
    const unsigned computing = SIMPLE_ROLES & ~ROLE_BIT(LAYOUT) & ~ROLE_BIT(GENERATOR);
    if (stretch_length(kernels) < FEWEST_KERNELS ||
        stretch_count_with(search->sequence, kernels, computing) < FEWEST_COMPUTING)
        return 0;
    return add_run(search, (struct kernel_run){.first = kernels.first, .length = stretch_length(kernels)}, NULL);
}

/* The length of a round of the loop with which the kernels begin, as an optimizer's over its parameters; or 0. */
static uint32_t round_length(const struct sequence *sequence, struct stretch kernels)
{
    for (uint32_t period = 1; period <= MIN(LONGEST_ROUND, stretch_length(kernels) / FEWEST_ROUNDS); period++) {
        /* A few like kernels in a row are common within one formula. */
        uint32_t wanted = MAX(period * (FEWEST_ROUNDS - 1), 2 * FEWEST_ROUNDS);
        if (period + wanted <= stretch_length(kernels) &&
            match_forward(sequence, kernels.first, kernels.first + period, wanted) == wanted)
            return period;
    }
    return 0;
}

/* `rest` has only simple kernels. Each round of a loop in it is a run, and so is what stands between loops. */
static int split_simple_kernels(struct search *search, struct stretch rest)
{
    struct stretch piece = {.first = rest.first, .end = rest.first};
    while (piece.end < rest.end) {
        uint32_t period = round_length(search->sequence, (struct stretch){.first = piece.end, .end = rest.end});
        if (!period && ++piece.end - piece.first < LONGEST_RUN)
            continue;
        if (add_unnamed(search, piece))
            return -1;
        uint32_t equal =
            period ? match_forward(search->sequence, piece.end, piece.end + period, rest.end - piece.end - period) : 0;
        for (uint32_t round = 0; period && round <= equal / period; round++, piece.end += period)
            if (add_unnamed(search, (struct stretch){.first = piece.end, .end = piece.end + period}))
                return -1;
        piece.first = piece.end;
    }
    return add_unnamed(search, piece);
}

static int find_unnamed(struct search *search, struct stretch kernels)
{
    for (uint32_t first = kernels.first, end; first + FEWEST_KERNELS <= kernels.end; first = end + 1) {
        for (end = first; end < kernels.end && search->is_simple[search->sequence->symbols[end]];)
            end++;
        if (end - first >= FEWEST_KERNELS && split_simple_kernels(search, (struct stretch){.first = first, .end = end}))
            return -1;
    }
    return 0;
}

/* An aclnn call first makes its inputs contiguous, with kernels that have the call's name before their own. */
static bool is_of_same_call(const struct kernel_runs *runs, uint32_t earlier, uint32_t kernel)
{
    const char *name = model_text(runs->model, op_of_kernel(runs, kernel)->name);
    return starts_with(name, "aclnn") &&
           strncmp(name, model_text(runs->model, op_of_kernel(runs, earlier)->name), strcspn(name, "_") + 1) == 0;
}

/* How many kernels before a match belong to it, of those from `earliest` on. */
static uint32_t count_leading(const struct search *search, const struct match *match, uint32_t kernel,
                              uint32_t earliest)
{
    enum { MOST_LEADING = 4 };
    const uint32_t *symbols = search->sequence->symbols;
    uint32_t first = kernel;
    earliest = MAX(earliest, kernel - MIN(kernel, MIN(MOST_LEADING, LONGEST_RUN - match->length)));
    while (first > earliest && words_are_layout(search->words[symbols[first - 1]]) &&
           is_of_same_call(search->runs, first - 1, kernel))
        first--;
    if (first > earliest && match->known->takes_cast && words_are_cast(search->words[symbols[first - 1]]))
        first--;
    return kernel - first;
}

static int search_step(struct search *search, struct stretch step)
{
    struct stretch unclaimed = {.first = step.first};
    for (uint32_t kernel = step.first; kernel < step.end; kernel++) {
        struct match match =
            patterns_match(&search->patterns, search->words, search->sequence->symbols + kernel, step.end - kernel);
        if (!match.known)
            continue;
        uint32_t leading = count_leading(search, &match, kernel, unclaimed.first);
        struct kernel_run run = {
            .first = kernel - leading, .length = leading + match.length, .passed = match.passed << leading};
        unclaimed.end = run.first;
        if (find_unnamed(search, unclaimed) || add_run(search, run, match.known))
            return -1;
        unclaimed.first = run.first + run.length;
        kernel = unclaimed.first - 1;
    }
    unclaimed.end = step.end;
    return find_unnamed(search, unclaimed);
}

static int describe_symbols(struct search *search, const struct alphabet *alphabet)
{
    const struct model *model = search->runs->model;
    search->words = store_alloc(model->store, alphabet->traits.count, sizeof *search->words);
    search->is_simple = store_alloc(model->store, alphabet->traits.count, sizeof *search->is_simple);
    if (!search->words || !search->is_simple)
        return -1;
    /* Symbols are numbered in the order of their first ops. */
    for (uint32_t i = 0, symbol = 0; i < model->ops.count; i++) {
        const struct op *op = &model->ops.at[i];
        if (alphabet->symbol_of_op[i] != symbol)
            continue;
        /* No kernel of ours would save a change of format, which the next product needs. */
        search->is_simple[symbol] = alphabet->traits.at[symbol] & SIMPLE_ROLES && !op_is_on_aicpu(model, op) &&
                                    strcmp(model_text(model, op_type(op)), "TransData") != 0;
        search->words[symbol++] = words_of(model, op);
    }
    return 0;
}

int kernel_runs_find(struct kernel_runs *runs, const struct model *model, const struct device *device,
                     const struct alphabet *alphabet)
{
    *runs = (struct kernel_runs){.model = model, .device = device};
    struct search search = {.runs = runs, .sequence = &runs->spine.sequence};
    const struct chip *chip = model->capture.chip;
    patterns_make(&search.patterns, !chip || chip->has_two_pmu_sides);
    if (spine_make(&runs->spine, model, device, alphabet) || describe_symbols(&search, alphabet))
        return -1;
    for (struct stretch step = {0}; step.end < search.sequence->count; step.first = step.end) {
        step.end = spine_end_of_step(&runs->spine, device, step.first);
        if (stretch_length(step) > 1 && search_step(&search, step))
            return -1;
    }
    store_free(model->store, search.words);
    store_free(model->store, search.is_simple);
    map_free(model->store, &search.kinds);
    return 0;
}

void kernel_runs_free(struct kernel_runs *runs)
{
    spine_free(&runs->spine);
    array_free(runs->model->store, &runs->all);
    array_free(runs->model->store, &runs->kinds);
}
