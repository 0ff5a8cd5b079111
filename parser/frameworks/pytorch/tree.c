/* How operators nest on each thread, which one caused what, and which backward operator answers a forward one. */
#include "common/sort.h"
#include "parser/frameworks/pytorch/profile.h"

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
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (at[middle].ns <= ns)
            low = middle + 1;
        else
            high = middle;
    }
    starts->hint = low;
    return low ? at[low - 1].index : NO_INDEX;
}

static uint32_t first_lasting_until(const struct torch_profile *profile, uint32_t op, int64_t ns)
{
    while (op != NO_INDEX && profile->ops.at[op].end_ns < ns)
        op = profile->ops.at[op].parent;
    return op;
}

/* The innermost op of a thread at an instant, or NO_INDEX. */
static uint32_t torch_op_at(struct torch_profile *profile, uint32_t thread, int64_t ns)
{
    return first_lasting_until(profile, last_started(&profile->threads.at[thread].ops, ns), ns);
}

struct cause torch_cause(struct torch_profile *profile, uint32_t thread, int64_t ns)
{
    uint32_t index = last_started(&profile->threads.at[thread].dequeues, ns);
    const struct queue_span *dequeue = index == NO_INDEX ? NULL : &profile->dequeues.at[index];
    if (!dequeue || dequeue->end_ns < ns)
        return (struct cause){torch_op_at(profile, thread, ns), false, ns};
    if (dequeue->partner == NO_INDEX)
        return (struct cause){NO_INDEX, true, NO_TIME};
    const struct queue_span *enqueue = &profile->enqueues.at[dequeue->partner];
    return (struct cause){torch_op_at(profile, enqueue->thread, enqueue->start_ns), true, enqueue->start_ns};
}

static int nest_ops(struct torch_profile *profile)
{
    array_each(op, &profile->ops) {
        struct torch_thread *thread = &profile->threads.at[op->thread];
        uint32_t previous = thread->ops.all.count ? array_last(&thread->ops.all)->index : NO_INDEX;
        op->parent = first_lasting_until(profile, previous, op->end_ns);
        if (op->parent != NO_INDEX)
            profile->costs[op->parent].children_ns += op->end_ns - op->start_ns;
        thread->has_events = true;
        if (array_add(profile->model->store, &thread->ops.all,
                      (struct start){op->start_ns, (uint32_t)(op - profile->ops.at)}))
            return -1;
    }
    return 0;
}

/* Several operators share a sequence number. The last to start on each side is the one that autograd recorded. */
static int pair_forward_and_backward(struct torch_profile *profile)
{
    struct store *store = profile->model->store;
    struct map latest = {0};
    array_each(op, &profile->ops)
        if (op->sequence >= 0 && map_put(store, &latest, (uint64_t)op->sequence << 1 | (op->forward_thread != 0),
                                         (uint32_t)(op - profile->ops.at)))
            return -1;
    array_each(op, &profile->ops) {
        uint64_t key = (uint64_t)op->sequence << 1 | (op->forward_thread != 0);
        if (op->sequence >= 0 && map_get(&latest, key) == op - profile->ops.at)
            op->partner = map_get(&latest, key ^ 1);
    }
    map_free(store, &latest);
    return 0;
}

static int index_threads(struct torch_profile *profile)
{
    array_each(frame, &profile->frames)
        profile->threads.at[frame->thread].has_events = true;
    array_each(enqueue, &profile->enqueues)
        profile->threads.at[enqueue->thread].has_events = true;
    array_each(dequeue, &profile->dequeues) {
        struct torch_thread *thread = &profile->threads.at[dequeue->thread];
        thread->has_events = true;
        if (array_add(profile->model->store, &thread->dequeues.all,
                      (struct start){dequeue->start_ns, (uint32_t)(dequeue - profile->dequeues.at)}))
            return -1;
    }
    return 0;
}

DEFINE_SORT(sort_ops, struct torch_op,
            a->start_ns < b->start_ns || (a->start_ns == b->start_ns && a->end_ns > b->end_ns))
DEFINE_SORT(sort_collections, struct collection, a->start_ns < b->start_ns)

int torch_build_tree(struct torch_profile *profile)
{
    struct store *store = profile->model->store;
    if (sort_ops(store, profile->ops.at, profile->ops.count) ||
        sort_collections(store, profile->collections.at, profile->collections.count) ||
        !(profile->costs = store_alloc(store, profile->ops.count + 1, sizeof *profile->costs)))
        return -1;
    return nest_ops(profile) || pair_forward_and_backward(profile) || index_threads(profile) ? -1 : 0;
}
