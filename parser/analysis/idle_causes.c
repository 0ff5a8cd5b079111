/* What the host was doing while a device waited for it. Only the threads that feed that device count. */
#include "parser/analysis/idle.h"
#include "parser/model/host_calls.h"

/* aclopCompileAndExecute only launches once its operator is in the cache, which takes microseconds. */
enum { SHORTEST_COMPILATION_NS = 1000000 };
#define MAY_COMPILE IDLE_CAUSES

struct attribution {
    struct idle *idle;
    const struct model *model;
    interval_array waits;
    struct map threads;
    interval_array doing[HOST_CAUSES]; /* on the device's clock */
};

static enum idle_cause cause_of_call(const char *name)
{
    if (strstr(name, "Compile") || strstr(name, "Build"))
        return strstr(name, "Execute") ? MAY_COMPILE : IDLE_COMPILING;
    if (strstr(name, "Malloc") || strstr(name, "Free") || strcasestr(name, "mapMem"))
        return IDLE_ALLOCATING;
    /* A copy that is not asynchronous waits for the stream too. */
    if (strstr(name, "Synchronize") || (strcasestr(name, "Memcpy") && !strstr(name, "Async")))
        return IDLE_SYNCHRONISING;
    return IDLE_LAUNCHING;
}

static bool loads_data(const char *name)
{
    return strcasestr(name, "DataLoader") || strstr(name, "DataPipe");
}

/* Real operators have a namespace, as aten::add has. The others are steps and the user's labels around Python. */
static enum idle_cause cause_of_op(const char *name)
{
    if (loads_data(name))
        return IDLE_DATA;
    return strstr(name, "::") ? IDLE_FRAMEWORK : IDLE_PROGRAM;
}

static int find_threads(struct attribution *attribution)
{
    const struct model *model = attribution->model;
    const struct device *device = attribution->idle->activity->device;
    for (enum host_layer layer = 0; layer < HOST_LAYERS; layer++) {
        uint32_t previous = NO_INDEX;
        for (size_t row = 0; host_call_count(model, layer) && row < device->operators.count; row++) {
            uint32_t call = launching_call(model, layer, operator_at(device, row));
            uint32_t thread = call == NO_INDEX ? previous : host_call_at(model, layer, call).thread;
            if (thread != previous && map_put(model->store, &attribution->threads, thread, 0))
                return -1;
            previous = thread;
        }
    }
    return 0;
}

/* Where nothing tells which threads those are, as when a graph is replayed, all count. */
static bool feeds_device(const struct attribution *attribution, uint32_t thread)
{
    return !attribution->threads.count || map_get(&attribution->threads, thread) != NO_INDEX;
}

/* Things that come in order of start are merged at once, which keeps the sets small. */
static int add_doing(struct attribution *attribution, enum idle_cause cause, int64_t start_ns, int64_t end_ns)
{
    struct store *store = attribution->model->store;
    interval_array *set = &attribution->doing[cause];
    struct interval time = {.start_ns = start_ns + attribution->idle->clock_offset_ns,
                            .end_ns = end_ns + attribution->idle->clock_offset_ns};
    if (set->count && time.start_ns < array_last(set)->start_ns)
        return array_add(store, set, time);
    return intervals_unite(store, set, time.start_ns, time.end_ns);
}

static int add_calls(struct attribution *attribution)
{
    const struct model *model = attribution->model;
    uint8_t *causes = store_alloc(model->store, model->sites.count + 1, sizeof *causes);
    if (!causes)
        return -1;
    for (size_t i = 0; i < model->sites.count; i++) {
        const struct call_site *site = &model->sites.at[i];
        bool counts = site->name != UNKNOWN_TEXT && feeds_device(attribution, site->thread);
        causes[i] = (uint8_t)(counts ? cause_of_call(model_text(model, site->name)) : IDLE_PROGRAM);
    }
    const interval_array *synchronising = &attribution->doing[IDLE_SYNCHRONISING];
    array_each(call, &model->calls) {
        enum idle_cause cause = causes[call->site];
        size_t earlier = synchronising->count;
        if (cause == MAY_COMPILE)
            cause = call->end_ns - call->start_ns >= SHORTEST_COMPILATION_NS ? IDLE_COMPILING : IDLE_LAUNCHING;
        if (cause != IDLE_PROGRAM && add_doing(attribution, cause, call->start_ns, call->end_ns))
            return -1;
        attribution->idle->synchronisation_count += synchronising->count - earlier;
    }
    store_free(model->store, causes);
    return 0;
}

static int add_framework_ops(struct attribution *attribution)
{
    const struct model *model = attribution->model;
    struct map causes = {0}; /* by name */
    for (size_t i = 0; i < model->framework.ops.count; i++) {
        struct host_call op = host_call_at(model, LAYER_FRAMEWORK, i);
        uint32_t *cause = map_slot(model->store, &causes, op.name);
        if (!cause)
            return -1;
        if (*cause == NO_INDEX)
            *cause = cause_of_op(model_text(model, op.name));
        if (*cause != IDLE_PROGRAM && feeds_device(attribution, op.thread) &&
            add_doing(attribution, *cause, op.start_ns, op.end_ns))
            return -1;
    }
    map_free(model->store, &causes);
    return 0;
}

/* A collection holds Python's lock, so it stops every thread. */
static int add_other_work(struct attribution *attribution)
{
    const struct model *model = attribution->model;
    array_each(collection, &model->framework.garbage_collections)
        if (add_doing(attribution, IDLE_GARBAGE, collection->start_ns, collection->end_ns))
            return -1;
    array_each(span, &model->framework.dequeues)
        if (add_doing(attribution, IDLE_LAUNCHING, span->start_ns, span->end_ns))
            return -1;
    array_each(mark, &model->user_marks)
        if (mark->end_ns > mark->start_ns && loads_data(model_text(model, mark->message)) &&
            add_doing(attribution, IDLE_DATA, mark->start_ns, mark->end_ns))
            return -1;
    return 0;
}

static int64_t length_of(const interval_array *set)
{
    int64_t ns = 0;
    array_each(interval, set)
        ns += interval->end_ns - interval->start_ns;
    return ns;
}

static int share_waits(struct attribution *attribution)
{
    struct store *store = attribution->model->store;
    int64_t left_ns = length_of(&attribution->waits);
    bool shows_host = attribution->model->framework.ops.count;
    for (enum idle_cause cause = 0; cause < IDLE_PROGRAM; cause++) {
        interval_array *doing = &attribution->doing[cause], rest = {0};
        if (!doing->count)
            continue;
        if (intervals_normalize(store, doing) || intervals_subtract(store, &attribution->waits, doing, &rest))
            return -1;
        attribution->idle->ns[cause] = left_ns - length_of(&rest);
        left_ns -= attribution->idle->ns[cause];
        shows_host = true;
        array_free(store, doing);
        array_free(store, &attribution->waits);
        attribution->waits = rest;
    }
    attribution->idle->ns[shows_host ? IDLE_PROGRAM : IDLE_UNSEEN] = left_ns;
    return 0;
}

int idle_attribute(struct idle *idle)
{
    struct attribution attribution = {.idle = idle, .model = idle->activity->model};
    struct store *store = attribution.model->store;
    if (!idle->waits.count)
        return 0;
    array_each(wait, &idle->waits)
        if (array_add(store, &attribution.waits, wait->time))
            return -1;
    if (find_threads(&attribution) || add_calls(&attribution) || add_framework_ops(&attribution) ||
        add_other_work(&attribution) || share_waits(&attribution))
        return -1;
    array_free(store, &attribution.waits);
    map_free(store, &attribution.threads);
    return 0;
}
