/* How operators nest on each thread, which one caused what, and which backward operator answers a forward one. */
#include "common/search.h"
#include "common/sort.h"
#include "parser/model/framework_stages.h"

enum { NEARBY_STARTS = 16 };

/* The last thing to start at or before an instant, or NO_INDEX. Callers move forward in time, so look ahead first. */
static uint32_t last_started(struct starts *starts, int64_t ns)
{
    const struct start *at = starts->all.at;
    size_t low = 0, high = starts->all.count;
    if (starts->hint && at[starts->hint - 1].ns <= ns)
        low = starts->hint;
    if (low + NEARBY_STARTS < high && at[low + NEARBY_STARTS].ns > ns)
        high = low + NEARBY_STARTS;
    starts->hint = FIRST_FAILING(i, low, high, at[i].ns <= ns);
    return starts->hint ? at[starts->hint - 1].index : NO_INDEX;
}

static uint32_t first_lasting_until(const struct framework_layer *layer, uint32_t op, int64_t ns)
{
    while (op != NO_INDEX && layer->ops.at[op].end_ns < ns)
        op = layer->ops.at[op].parent;
    return op;
}

uint32_t innermost_op(struct causes *causes, uint32_t thread, int64_t ns)
{
    return first_lasting_until(causes->layer, last_started(&causes->threads[thread].ops, ns), ns);
}

/* torch_npu hands most work to a second thread through a queue. There the cause is the op that enqueued the task. */
struct cause cause_of(struct causes *causes, uint32_t thread, int64_t ns)
{
    const struct framework_layer *layer = causes->layer;
    if (thread == NO_INDEX)
        return (struct cause){.op = NO_INDEX, .ns = ns};
    uint32_t dequeue = last_started(&causes->threads[thread].dequeues, ns);
    if (dequeue == NO_INDEX || layer->dequeues.at[dequeue].end_ns < ns)
        return (struct cause){.op = innermost_op(causes, thread, ns), .ns = ns};
    if (layer->dequeues.at[dequeue].partner == NO_INDEX)
        return (struct cause){.op = NO_INDEX, .queued = true, .ns = NO_TIME};
    const struct queue_span *enqueue = &layer->enqueues.at[layer->dequeues.at[dequeue].partner];
    return (struct cause){
        .op = innermost_op(causes, enqueue->thread, enqueue->start_ns), .queued = true, .ns = enqueue->start_ns};
}

static int nest_ops(struct model *model, struct causes *causes)
{
    struct framework_layer *layer = &model->framework;
    for (uint32_t index = 0; index < layer->ops.count; index++) {
        struct framework_op *op = &layer->ops.at[index];
        struct starts *starts = &causes->threads[op->thread].ops;
        causes->sorted_ops[op->parent] = index;
        op->parent = NO_INDEX;
        if (starts->all.count)
            op->parent = first_lasting_until(layer, array_last(&starts->all)->index, op->end_ns);
        if (op->parent != NO_INDEX)
            layer->costs[op->parent].children_ns += op->end_ns - op->start_ns;
        if (array_add(model->store, &starts->all, (struct start){.ns = op->start_ns, .index = index}))
            return -1;
    }
    return 0;
}

static uint64_t sequence_key(int64_t sequence, bool is_backward)
{
    return (uint64_t)sequence << 1 | is_backward;
}

/* Several operators share a sequence number. The last to start on each side is the one that autograd recorded. */
static int pair_forward_and_backward(struct model *model)
{
    framework_op_array *ops = &model->framework.ops;
    struct map latest = {0};
    array_each(op, ops)
        if (op->sequence >= 0 &&
            map_put(model->store, &latest, sequence_key(op->sequence, op->forward_thread), (uint32_t)(op - ops->at)))
            return -1;
    array_each(op, ops) {
        op->partner = NO_INDEX;
        if (op->sequence >= 0 && map_get(&latest, sequence_key(op->sequence, op->forward_thread)) == op - ops->at)
            op->partner = map_get(&latest, sequence_key(op->sequence, !op->forward_thread));
    }
    map_free(model->store, &latest);
    return 0;
}

/* `titles` remembers those of one end of the queue, by name. */
static string_id title_of(struct model *model, struct map *titles, const char *end, string_id name)
{
    uint32_t *title = map_slot(model->store, titles, name);
    if (!title)
        return UNKNOWN_TEXT;
    if (*title == NO_INDEX)
        *title = intern_printf(&model->strings, "%s@%s", end, model_text(model, name));
    return *title;
}

/* Only the dequeuing thread knows which task it is, so an enqueue is named after its dequeue. */
static int pair_queue_spans(struct model *model, struct causes *causes)
{
    struct framework_layer *layer = &model->framework;
    struct map enqueues = {0}, enqueue_titles = {0}, dequeue_titles = {0};
    string_id unnamed = intern(&model->strings, "Enqueue");
    array_each(enqueue, &layer->enqueues) {
        enqueue->title = unnamed;
        enqueue->partner = NO_INDEX;
        if (map_put(model->store, &enqueues, enqueue->correlation, (uint32_t)(enqueue - layer->enqueues.at)))
            return -1;
    }
    array_each(dequeue, &layer->dequeues) {
        struct start start = {.ns = dequeue->start_ns, .index = (uint32_t)(dequeue - layer->dequeues.at)};
        dequeue->partner = map_get(&enqueues, dequeue->correlation);
        if (dequeue->partner != NO_INDEX) {
            struct queue_span *enqueue = &layer->enqueues.at[dequeue->partner];
            enqueue->partner = start.index;
            enqueue->title = title_of(model, &enqueue_titles, "Enqueue", dequeue->name);
        }
        dequeue->title = title_of(model, &dequeue_titles, "Dequeue", dequeue->name);
        if (array_add(model->store, &causes->threads[dequeue->thread].dequeues.all, start))
            return -1;
    }
    map_free(model->store, &enqueues);
    map_free(model->store, &enqueue_titles);
    map_free(model->store, &dequeue_titles);
    return 0;
}

/* Of two ops that start together, the longer is the parent. */
DEFINE_SORT(sort_ops, struct framework_op,
            a->start_ns < b->start_ns || (a->start_ns == b->start_ns && a->end_ns > b->end_ns))
DEFINE_SORT(sort_spans, struct queue_span, a->start_ns < b->start_ns)
DEFINE_SORT(sort_frames, struct python_frame, a->start_ns < b->start_ns)
DEFINE_SORT(sort_collections, struct garbage_collection, a->start_ns < b->start_ns)

int framework_build_tree(struct model *model, struct causes *causes)
{
    struct store *store = model->store;
    struct framework_layer *layer = &model->framework;
    causes->layer = layer;
    causes->threads = store_alloc(store, layer->threads.all.count + 1, sizeof *causes->threads);
    causes->sorted_ops = store_indexes(store, layer->ops.count + 1);
    layer->costs = store_alloc(store, layer->ops.count + 1, sizeof *layer->costs);
    if (!causes->threads || !causes->sorted_ops || !layer->costs)
        return -1;
    /* Until nest_ops, an op's parent holds its place before sorting. */
    for (uint32_t op = 0; op < layer->ops.count; op++)
        layer->ops.at[op].parent = op;
    if (sort_ops(store, layer->ops.at, layer->ops.count) ||
        sort_spans(store, layer->enqueues.at, layer->enqueues.count) ||
        sort_spans(store, layer->dequeues.at, layer->dequeues.count) ||
        sort_frames(store, layer->frames.at, layer->frames.count) ||
        sort_collections(store, layer->garbage_collections.at, layer->garbage_collections.count))
        return -1;
    if (nest_ops(model, causes) || pair_forward_and_backward(model))
        return -1;
    return pair_queue_spans(model, causes);
}

void causes_free(struct store *store, struct causes *causes)
{
    for (size_t thread = 0; thread < causes->layer->threads.all.count; thread++) {
        array_free(store, &causes->threads[thread].ops.all);
        array_free(store, &causes->threads[thread].dequeues.all);
    }
    store_free(store, causes->threads);
    store_free(store, causes->sorted_ops);
}
