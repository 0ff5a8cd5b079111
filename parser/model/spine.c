/* A device's operators as a sequence of symbols, in which repetition can be looked for. */
#include "parser/model/structure.h"

/* aclnnEmbedding and aclnnIndexSelect run the same type of kernel, but mark different places in a step. */
static uint64_t hash_of_call(const char *name)
{
    return starts_with(name, "aclnn") ? hash_bytes(name, strcspn(name, "_")) : 0;
}

static uint16_t traits_of(const struct model *model, const struct op *op)
{
    return (uint16_t)(1u << op_role(model, op) | (op_is_backward(model, op) ? TRAIT_BACKWARD : 0));
}

struct symbols {
    struct map by_key;
    uint32_t *by_type; /* where the type alone decides, as for each of a million kernels that are their own types */
};

/* Where the op's symbol is kept, which starts as NO_INDEX. NULL without memory. */
static uint32_t *symbol_slot(struct symbols *symbols, const struct model *model, const struct op *op)
{
    const struct known_type *known = find_known_type(model_text(model, op_type(op)));
    uint64_t of_call = hash_of_call(model_text(model, op->name));
    bool is_on_aicpu = op_is_on_aicpu(model, op);
    if (!known && !of_call && !is_on_aicpu)
        return &symbols->by_type[op_type(op)];
    uint64_t of_type = known ? (uintptr_t)known : op_type(op);
    return map_slot(model->store, &symbols->by_key, hash_mix(hash_mix(of_type) + of_call) + is_on_aicpu);
}

int alphabet_make(struct alphabet *alphabet, const struct model *model)
{
    *alphabet = (struct alphabet){.symbol_of_op = store_indexes(model->store, model->ops.count)};
    struct symbols symbols = {.by_type = store_indexes(model->store, model->strings.all.count)};
    if (!alphabet->symbol_of_op || !symbols.by_type)
        return -1;
    for (size_t i = 0; i < model->ops.count; i++) {
        const struct op *op = &model->ops.at[i];
        uint32_t *symbol = symbol_slot(&symbols, model, op);
        if (!symbol)
            return -1;
        if (*symbol == NO_INDEX) {
            *symbol = (uint32_t)alphabet->traits.count;
            if (array_add(model->store, &alphabet->traits, traits_of(model, op)))
                return -1;
        }
        alphabet->symbol_of_op[i] = *symbol;
    }
    map_free(model->store, &symbols.by_key);
    store_free(model->store, symbols.by_type);
    return 0;
}

void alphabet_free(struct alphabet *alphabet, struct store *store)
{
    store_free(store, alphabet->symbol_of_op);
    array_free(store, &alphabet->traits);
}

struct stream_use {
    uint32_t kernels;
    uint32_t bursts;      /* of kernels with none of another stream between them */
    uint32_t overlapping; /* kernels that ran together with the one before or after, which was on another stream */
};

struct streams {
    struct stream_use *uses; /* by stream */
    uint16_t busiest;
    uint32_t kernels;
};

static bool computes(const struct model *model, struct operator_run run)
{
    return run.task && task_op(model, run.task)->flags & OP_COMPUTES;
}

/* Tables round their times, so neighbours on one stream seem to overlap a little. */
static bool run_together(struct operator_run earlier, struct operator_run later)
{
    enum { ROUNDING_NS = 1000 };
    int64_t shared_ns = MIN(earlier.end_ns, later.end_ns) - later.start_ns;
    return shared_ns > ROUNDING_NS && 2 * shared_ns >= MIN(run_ns(earlier), run_ns(later));
}

static int survey_streams(struct streams *streams, const struct model *model, const struct device *device)
{
    *streams = (struct streams){.uses = store_alloc(model->store, NO_STREAM + 1, sizeof *streams->uses)};
    if (!streams->uses)
        return -1;
    struct operator_run previous = {0};
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        if (!computes(model, run))
            continue;
        struct stream_use *use = &streams->uses[run.task->stream];
        streams->kernels++;
        if (++use->kernels > streams->uses[streams->busiest].kernels)
            streams->busiest = run.task->stream;
        if (previous.task && previous.task->stream != run.task->stream) {
            bool overlaps = model_lacks(model, PART_TIMES) || run.start_ns < previous.end_ns;
            use->bursts++;
            use->overlapping += overlaps;
            streams->uses[previous.task->stream].overlapping += overlaps;
        }
        previous = run;
    }
    return 0;
}

/*
 * A compiled graph passes from stream to stream in long bursts, all of which belong to the spine. A stream that runs
 * beside the busiest one falls between its kernels, at places that differ from step to step.
 */
static bool is_side_stream(const struct streams *streams, uint16_t stream)
{
    enum { SHORTEST_BURST = 6, RARELY = 10 };
    const struct stream_use *use = &streams->uses[stream];
    if (stream == streams->busiest)
        return false;
    bool is_scattered = use->kernels < (uint64_t)SHORTEST_BURST * use->bursts;
    bool is_minor = 2 * (uint64_t)use->kernels < streams->uses[streams->busiest].kernels;
    return is_scattered && (is_minor || (uint64_t)use->overlapping * RARELY >= use->kernels);
}

static void fill(struct spine *spine, const struct model *model, const struct device *device,
                 const struct alphabet *alphabet, const struct streams *streams)
{
    bool has_times = !model_lacks(model, PART_TIMES);
    struct operator_run previous = {0};
    int64_t busy_until_ns = INT64_MAX, pause_ns = 0;
    uint32_t count = 0;
    for (uint32_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        pause_ns = MAX(pause_ns, row ? run.start_ns - busy_until_ns : 0);
        busy_until_ns = row ? MAX(busy_until_ns, run.end_ns) : run.end_ns;
        /* A benchmark of collectives has nothing else. */
        if (streams->kernels && (!computes(model, run) || is_side_stream(streams, run.task->stream)))
            continue;
        if (!streams->kernels && run.task && device->collectives.count)
            continue;
        if (has_times && count && run.task && run.task->stream == NO_STREAM && run_together(previous, run))
            continue;
        spine->rows[count] = row;
        spine->symbols[count] = alphabet->symbol_of_op[run_op_index(model, run)];
        spine->pauses_ns[count++] = pause_ns;
        pause_ns = 0;
        previous = run;
    }
    spine->sequence.count = count;
    spine->sequence.pauses_ns = has_times ? spine->pauses_ns : NULL;
}

int spine_make(struct spine *spine, const struct model *model, const struct device *device,
               const struct alphabet *alphabet)
{
    struct store *store = model->store;
    size_t most = device->operators.count + 1;
    struct streams streams;
    *spine = (struct spine){
        .rows = store_resize(store, NULL, most, sizeof *spine->rows),
        .symbols = store_resize(store, NULL, most, sizeof *spine->symbols),
        .pauses_ns = store_resize(store, NULL, most, sizeof *spine->pauses_ns),
    };
    spine->sequence = (struct sequence){
        .store = store,
        .symbols = spine->symbols,
        .traits = alphabet->traits.at,
        .tally = store_alloc(store, alphabet->traits.count, sizeof *spine->sequence.tally),
    };
    if (!spine->rows || !spine->symbols || !spine->pauses_ns || !spine->sequence.tally ||
        survey_streams(&streams, model, device))
        return -1;
    fill(spine, model, device, alphabet, &streams);
    store_free(store, streams.uses);
    return 0;
}

uint32_t spine_end_of_step(const struct spine *spine, const struct device *device, uint32_t first)
{
    uint32_t step = operator_step(device, spine->rows[first]), end = first + 1;
    while (end < spine->sequence.count && operator_step(device, spine->rows[end]) == step)
        end++;
    return end;
}

void spine_free(struct spine *spine)
{
    struct store *store = spine->sequence.store;
    store_free(store, spine->rows);
    store_free(store, spine->symbols);
    store_free(store, spine->pauses_ns);
    store_free(store, spine->sequence.tally);
}
