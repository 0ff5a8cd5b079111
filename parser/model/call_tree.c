#include "parser/model/call_tree.h"

#include "parser/decode/host.h"

/* Calls of these levels do not nest: only the outermost counts. */
enum flat_level { FLAT_PUBLIC, FLAT_MODEL, FLAT_TRANSFER, FLAT_LEVELS };

struct open_call {
    uint64_t end_tick;
    uint32_t call, node; /* itself, and the innermost node at or around it */
};

struct thread_calls {
    uint32_t id;
    ARRAY(struct open_call) stack;
    struct open_call last[FLAT_LEVELS];
};

static struct thread_calls *find_thread(struct call_sweep *sweep, uint32_t id)
{
    if (sweep->last_thread && sweep->last_thread->id == id)
        return sweep->last_thread;
    struct store *store = sweep->model->store;
    uint32_t *index = map_slot(store, &sweep->thread_by_id, id);
    if (!index || (*index == NO_INDEX && array_add(store, &sweep->threads, (struct thread_calls){.id = id})))
        return NULL;
    if (*index == NO_INDEX)
        *index = (uint32_t)sweep->threads.count - 1;
    return sweep->last_thread = &sweep->threads.at[*index];
}

static void close_before(struct thread_calls *thread, uint64_t tick)
{
    while (thread->stack.count && array_last(&thread->stack)->end_tick < tick)
        thread->stack.count--;
}

static int open_call(struct call_sweep *sweep, uint32_t index)
{
    const struct call *call = &sweep->model->calls.at[index];
    bool is_node = call->level == LEVEL_NODE;
    int flat = call->level == LEVEL_PUBLIC_API ? FLAT_PUBLIC
               : call->level == LEVEL_MODEL    ? FLAT_MODEL
               : call->level == LEVEL_HCCL     ? FLAT_TRANSFER
                                               : -1;
    if ((flat < 0 && !is_node) || call->start_ns == call->end_ns)
        return 0;
    struct thread_calls *thread = find_thread(sweep, sweep->model->sites.at[call->site].thread);
    if (!thread)
        return -1;
    if (!is_node && (uint64_t)call->start_ns < thread->last[flat].end_tick)
        return 0;
    struct open_call open = {(uint64_t)call->end_ns, index, index};
    close_before(thread, open.end_tick);
    if (!is_node) {
        open.node = thread->stack.count ? array_last(&thread->stack)->node : NO_INDEX;
        thread->last[flat] = open;
    }
    return array_add(sweep->model->store, &thread->stack, open);
}

static uint32_t if_open(const struct open_call *open, uint64_t tick)
{
    return tick <= open->end_tick ? open->call : NO_INDEX;
}

int call_sweep_find(struct call_sweep *sweep, uint32_t thread_id, uint64_t tick, struct enclosure *enclosure)
{
    const struct model *model = sweep->model;
    for (; sweep->next_call < model->calls.count && (uint64_t)model->calls.at[sweep->next_call].start_ns < tick;
         sweep->next_call++)
        if (open_call(sweep, (uint32_t)sweep->next_call))
            return -1;
    struct thread_calls *thread = find_thread(sweep, thread_id);
    if (!thread)
        return -1;
    close_before(thread, tick);
    struct open_call top =
        thread->stack.count ? *array_last(&thread->stack) : (struct open_call){0, NO_INDEX, NO_INDEX};
    *enclosure = (struct enclosure){top.call, if_open(&thread->last[FLAT_MODEL], tick), top.node,
                                    if_open(&thread->last[FLAT_TRANSFER], tick)};
    return 0;
}

void call_sweep_free(struct call_sweep *sweep)
{
    struct store *store = sweep->model->store;
    array_each(thread, &sweep->threads)
        array_free(store, &thread->stack);
    array_free(store, &sweep->threads);
    map_free(store, &sweep->thread_by_id);
}
