#include "parser/model/call_tree.h"

#include "parser/decode/host.h"

/* Calls of these levels do not nest: only the outermost counts. */
enum flat_level { FLAT_PUBLIC, FLAT_MODEL, FLAT_TRANSFER, FLAT_LEVELS };

struct open_call {
    uint64_t end_tick;
    uint32_t call, node; /* itself, and the innermost node at or around it */
};

struct thread_calls {
    uint32_t id, next_call;
    bool is_begun;
    ARRAY(struct open_call) stack;
    struct open_call last[FLAT_LEVELS];
};

/* FLAT_LEVELS for any other level. */
static enum flat_level flat_level_of(uint32_t level)
{
    switch (level) {
    case LEVEL_PUBLIC_API:
        return FLAT_PUBLIC;
    case LEVEL_MODEL:
        return FLAT_MODEL;
    case LEVEL_HCCL:
        return FLAT_TRANSFER;
    default:
        return FLAT_LEVELS;
    }
}

static int number_threads(struct call_chains *chains, uint32_t *thread_of_site)
{
    const struct model *model = chains->model;
    array_each(site, &model->sites) {
        if (site->level != LEVEL_NODE && flat_level_of(site->level) == FLAT_LEVELS)
            continue;
        uint32_t thread = map_intern(model->store, &chains->thread_by_id, site->thread, &chains->first, NO_INDEX);
        if (thread == NO_INDEX)
            return -1;
        thread_of_site[site - model->sites.at] = thread;
    }
    return 0;
}

int call_chains_build(struct call_chains *chains, const struct model *model)
{
    *chains = (struct call_chains){.model = model,
                                   .next = store_alloc(model->store, model->calls.count, sizeof *chains->next)};
    uint32_t *thread_of_site = store_indexes(model->store, model->sites.count);
    if (!chains->next || !thread_of_site || number_threads(chains, thread_of_site))
        return -1;
    for (size_t i = model->calls.count; chains->first.count && i-- > 0;) {
        const struct call *call = &model->calls.at[i];
        uint32_t thread = thread_of_site[call->site];
        if (thread == NO_INDEX || call->start_ns == call->end_ns)
            continue;
        chains->next[i] = chains->first.at[thread];
        chains->first.at[thread] = (uint32_t)i;
    }
    store_free(model->store, thread_of_site);
    return 0;
}

void call_chains_free(struct call_chains *chains)
{
    struct store *store = chains->model->store;
    map_free(store, &chains->thread_by_id);
    array_free(store, &chains->first);
    store_free(store, chains->next);
}

/* A thread without calls gets the spare entry after the others. */
static struct thread_calls *find_thread(struct call_sweep *sweep, uint32_t id)
{
    if (sweep->last_thread && sweep->last_thread->id == id)
        return sweep->last_thread;
    const struct call_chains *chains = sweep->chains;
    if (!sweep->threads)
        sweep->threads = store_alloc(chains->model->store, chains->first.count + 1, sizeof *sweep->threads);
    if (!sweep->threads)
        return NULL;
    uint32_t index = map_get(&chains->thread_by_id, id);
    struct thread_calls *thread = &sweep->threads[MIN(index, chains->first.count)];
    if (!thread->is_begun)
        thread->next_call = index == NO_INDEX ? NO_INDEX : chains->first.at[index];
    thread->is_begun = true;
    thread->id = id;
    return sweep->last_thread = thread;
}

static void close_before(struct thread_calls *thread, uint64_t tick)
{
    while (thread->stack.count && array_last(&thread->stack)->end_tick < tick)
        thread->stack.count--;
}

static int open_call(const struct model *model, struct thread_calls *thread, uint32_t index)
{
    const struct call *call = &model->calls.at[index];
    enum flat_level flat = flat_level_of(call->level);
    bool is_node = flat == FLAT_LEVELS;
    if (!is_node && (uint64_t)call->start_ns < thread->last[flat].end_tick)
        return 0;
    struct open_call open = {.end_tick = (uint64_t)call->end_ns, .call = index, .node = index};
    close_before(thread, open.end_tick);
    if (!is_node) {
        open.node = thread->stack.count ? array_last(&thread->stack)->node : NO_INDEX;
        thread->last[flat] = open;
    }
    return array_add(model->store, &thread->stack, open);
}

static uint32_t if_open(const struct open_call *open, uint64_t tick)
{
    return tick <= open->end_tick ? open->call : NO_INDEX;
}

int call_sweep_find(struct call_sweep *sweep, uint32_t thread_id, uint64_t tick, struct enclosure *enclosure)
{
    const struct model *model = sweep->chains->model;
    struct thread_calls *thread = find_thread(sweep, thread_id);
    if (!thread)
        return -1;
    uint32_t call = thread->next_call;
    for (; call != NO_INDEX && (uint64_t)model->calls.at[call].start_ns < tick; call = sweep->chains->next[call])
        if (open_call(model, thread, call))
            return -1;
    thread->next_call = call;
    close_before(thread, tick);
    struct open_call top = {.call = NO_INDEX, .node = NO_INDEX};
    if (thread->stack.count)
        top = *array_last(&thread->stack);
    *enclosure = (struct enclosure){.parent = top.call,
                                    .model = if_open(&thread->last[FLAT_MODEL], tick),
                                    .node = top.node,
                                    .transfer = if_open(&thread->last[FLAT_TRANSFER], tick)};
    return 0;
}

void call_sweep_free(struct call_sweep *sweep)
{
    struct store *store = sweep->chains->model->store;
    for (size_t i = 0; sweep->threads && i < sweep->chains->first.count; i++)
        array_free(store, &sweep->threads[i].stack);
    store_free(store, sweep->threads);
}
