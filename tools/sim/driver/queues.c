/* The ids, task queues and completions that CANN's runtime asks the driver for. */
#include <stdlib.h>

#include "tools/sim/driver/scheduler.h"

/* Returns NULL for a device that does not exist. A scheduler is made at its first use, and lasts. */
static struct scheduler *scheduler_lock(uint32_t device)
{
    static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
    static struct scheduler *schedulers[HAL_DEVICES];
    if (device >= settings()->devices)
        return NULL;
    pthread_mutex_lock(&table_lock);
    if (!schedulers[device]) {
        schedulers[device] = calloc(1, sizeof *schedulers[device]);
        if (!schedulers[device])
            vnpu_violation("out of memory");
        pthread_mutex_init(&schedulers[device]->lock, NULL);
        schedulers[device]->device = device;
    }
    struct scheduler *scheduler = schedulers[device];
    pthread_mutex_unlock(&table_lock);
    pthread_mutex_lock(&scheduler->lock);
    return scheduler;
}

static int unlock_with(struct scheduler *scheduler, int status)
{
    pthread_mutex_unlock(&scheduler->lock);
    return status;
}

/* Returns the queue with its scheduler locked, or NULL with nothing locked. */
static struct queue *queue_lock(uint32_t device, uint32_t id, struct scheduler **scheduler)
{
    *scheduler = id < QUEUE_LIMIT ? scheduler_lock(device) : NULL;
    if (!*scheduler)
        return NULL;
    if ((*scheduler)->queues[id].depth)
        return &(*scheduler)->queues[id];
    unlock_with(*scheduler, HAL_OK);
    return NULL;
}

/* The lowest free id is taken, so a destroyed stream's or graph's id soon names another. */
static int take_id(struct scheduler *scheduler, enum id_kind kind, uint32_t *id)
{
    uint32_t limit = kind == ID_QUEUE ? QUEUE_LIMIT : STREAM_LIMIT;
    const bool *first_free = memchr(scheduler->taken_ids[kind], false, limit);
    if (!first_free)
        return HAL_NO_RESOURCES;
    *id = (uint32_t)(first_free - scheduler->taken_ids[kind]);
    scheduler->taken_ids[kind][*id] = true;
    return HAL_OK;
}

int halResourceIdAlloc(uint32_t device, const struct hal_id_request *request, uint32_t *id)
{
    struct scheduler *scheduler = request->kind < ID_QUEUE ? scheduler_lock(device) : NULL;
    if (!scheduler)
        return HAL_BAD_ARGUMENT;
    int status = take_id(scheduler, request->kind, id);
    if (!status && request->kind == ID_STREAM) {
        scheduler->streams[*id] = (struct stream){0};
        scheduler->stream_end = MAX(scheduler->stream_end, *id + 1);
    }
    return unlock_with(scheduler, status);
}

/* In real captures a destroyed stream leaves a flip whose task and number are all ones. */
static void end_stream(struct scheduler *scheduler, uint16_t stream)
{
    struct work flip = {
        .task = {.engine = ENGINE_FLIP, .stream = stream, .id = UINT16_MAX, .mark.index = UINT16_MAX},
        .graph = NO_GRAPH,
    };
    work_run(scheduler, &flip);
    scheduler->streams[stream] = (struct stream){0};
}

int halResourceIdFree(uint32_t device, const struct hal_id_request *request)
{
    struct scheduler *scheduler =
        request->kind < ID_QUEUE && request->id < STREAM_LIMIT ? scheduler_lock(device) : NULL;
    if (!scheduler)
        return HAL_BAD_ARGUMENT;
    scheduler->taken_ids[request->kind][request->id] = false;
    if (request->kind == ID_STREAM)
        end_stream(scheduler, (uint16_t)request->id);
    return unlock_with(scheduler, HAL_OK);
}

static int make_queue(struct scheduler *scheduler, uint32_t depth, struct hal_queue_grant *grant)
{
    uint8_t *entries = calloc(depth, ENTRY_BYTES);
    if (!entries || take_id(scheduler, ID_QUEUE, &grant->queue)) {
        free(entries);
        return HAL_NO_RESOURCES;
    }
    scheduler->queues[grant->queue] = (struct queue){.own_entries = entries, .entries = entries, .depth = depth};
    grant->completion_queue = grant->queue;
    return HAL_OK;
}

static int grant_queue(struct scheduler *scheduler, const struct hal_queue_request *request,
                       struct hal_queue_grant *grant)
{
    switch (request->kind) {
    case HAL_QUEUE_TASKS:
    case HAL_QUEUE_CONTROL:
        return make_queue(scheduler, request->depth, grant);
    case HAL_QUEUE_COMPLETIONS:
        return take_id(scheduler, ID_COMPLETION_QUEUE, &grant->completion_queue);
    case HAL_QUEUE_PROGRESS:
        free(scheduler->progress);
        scheduler->progress = calloc(STREAM_LIMIT, COMPLETION_BYTES);
        grant->memory = scheduler->progress;
        return grant->memory ? HAL_OK : HAL_NO_MEMORY;
    default:
        return HAL_UNSUPPORTED;
    }
}

int halSqCqAllocate(uint32_t device, const struct hal_queue_request *request, struct hal_queue_grant *grant)
{
    struct scheduler *scheduler = scheduler_lock(device);
    if (!scheduler)
        return HAL_BAD_DEVICE;
    *grant = (struct hal_queue_grant){0};
    return unlock_with(scheduler, grant_queue(scheduler, request, grant));
}

int halSqCqFree(uint32_t device, const struct hal_queue_name *name)
{
    if (name->kind != HAL_QUEUE_TASKS && name->kind != HAL_QUEUE_CONTROL)
        return HAL_OK;
    struct scheduler *scheduler;
    struct queue *queue = queue_lock(device, name->queue, &scheduler);
    if (!queue)
        return HAL_BAD_ARGUMENT;
    free(queue->own_entries);
    *queue = (struct queue){0};
    scheduler->taken_ids[ID_QUEUE][name->queue] = false;
    return unlock_with(scheduler, HAL_OK);
}

enum queue_property { ENABLED, HEAD, TAIL, HAS_COMPLETION = 4, REGISTERS };

static void put_address(uint32_t *values, const void *address)
{
    values[0] = (uint32_t)((uintptr_t)address >> 32);
    values[1] = (uint32_t)(uintptr_t)address;
}

static bool has_completion(const struct scheduler *scheduler, uint32_t queue)
{
    for (const struct completion *completion = scheduler->completions; completion; completion = completion->next)
        if (scheduler->streams[completion->stream].queue == queue)
            return true;
    return false;
}

int halSqCqQuery(uint32_t device, struct hal_queue_property *query)
{
    static char registers[65536];
    struct scheduler *scheduler;
    const struct queue *queue = queue_lock(device, query->name.queue, &scheduler);
    if (!queue)
        return HAL_BAD_ARGUMENT;
    int status = HAL_OK;
    switch (query->property) {
    case ENABLED:
        query->values[0] = true;
        break;
    case HEAD:
    case TAIL:
        query->values[0] = queue->tail;
        break;
    case HAS_COMPLETION:
        query->values[0] = has_completion(scheduler, query->name.queue);
        break;
    case REGISTERS:
        put_address(query->values, registers);
        query->values[2] = sizeof registers;
        break;
    default:
        status = HAL_UNSUPPORTED;
    }
    return unlock_with(scheduler, status);
}

/* The runtime copies a graph's entries into device memory itself, and then sets the tail behind them. */
int halSqCqConfig(uint32_t device, const struct hal_queue_property *setting)
{
    struct scheduler *scheduler;
    struct queue *queue = queue_lock(device, setting->name.queue, &scheduler);
    if (!queue)
        return HAL_BAD_ARGUMENT;
    if (setting->property == TAIL)
        queue->tail = setting->values[0] % queue->depth;
    return unlock_with(scheduler, HAL_OK);
}

/* With 15-bit stream ids there are more streams than queues: a graph's streams borrow queues to run. */
int halSqSwitchStreamBatch(uint32_t device, const struct hal_queue_binding *bindings, uint32_t count)
{
    for (const struct hal_queue_binding *binding = bindings; binding < bindings + count; binding++) {
        struct scheduler *scheduler;
        struct queue *queue = queue_lock(device, binding->queue, &scheduler);
        if (!queue)
            return HAL_BAD_ARGUMENT;
        queue->tail = 0;
        if (binding->stream < STREAM_LIMIT) {
            queue->entries = binding->entries;
            queue->depth = binding->depth;
            scheduler->streams[binding->stream].queue = (uint16_t)binding->queue;
        }
        unlock_with(scheduler, HAL_OK);
    }
    return HAL_OK;
}

static uint8_t *entry_at_tail(const struct queue *queue)
{
    return queue->entries + (size_t)queue->tail * ENTRY_BYTES;
}

int halSqTaskSend(uint32_t device, struct hal_entries *entries)
{
    struct scheduler *scheduler;
    struct queue *queue = queue_lock(device, entries->name.queue, &scheduler);
    if (!queue)
        return HAL_BAD_ARGUMENT;
    entries->position = queue->tail;
    for (size_t i = 0; i < entries->count; i++) {
        const uint8_t *entry = memcpy(entry_at_tail(queue), entries->entries + i * ENTRY_BYTES, ENTRY_BYTES);
        queue->tail = (queue->tail + 1) % queue->depth;
        stars_submit(scheduler, entries->name.queue, entry);
    }
    return unlock_with(scheduler, HAL_OK);
}

/* On a chip with HWTS the runtime writes each entry in place, and then rings. */
int halSqMemGet(uint32_t device, const struct hal_entry_count *wanted, struct hal_entry_space *space)
{
    struct scheduler *scheduler;
    const struct queue *queue = wanted->count == 1 ? queue_lock(device, wanted->name.queue, &scheduler) : NULL;
    if (!queue)
        return HAL_BAD_ARGUMENT;
    *space = (struct hal_entry_space){.count = 1, .entries = entry_at_tail(queue), .position = queue->tail};
    return unlock_with(scheduler, HAL_OK);
}

int halSqMsgSend(uint32_t device, const struct hal_entry_count *written)
{
    struct scheduler *scheduler;
    struct queue *queue = written->count == 1 ? queue_lock(device, written->name.queue, &scheduler) : NULL;
    if (!queue)
        return HAL_BAD_ARGUMENT;
    hwts_submit(scheduler, entry_at_tail(queue));
    queue->tail = (queue->tail + 1) % queue->depth;
    return unlock_with(scheduler, HAL_OK);
}

uint8_t *add_completion(struct scheduler *scheduler, uint32_t stream)
{
    struct completion **link = &scheduler->completions;
    while (*link)
        link = &(*link)->next;
    *link = calloc(1, sizeof **link);
    if (!*link)
        vnpu_violation("out of memory");
    (*link)->stream = stream;
    return (*link)->bytes;
}

/* Nothing completes later than its submission, so a caller that would wait is only kept from spinning. */
int halCqReportRecv(uint32_t device, struct hal_completions *completions)
{
    struct scheduler *scheduler = scheduler_lock(device);
    if (!scheduler)
        return HAL_BAD_DEVICE;
    size_t bytes = vnpu_chip()->has_stars ? COMPLETION_BYTES : COMPLETION_BYTES / 2;
    completions->count = 0;
    struct completion **link = &scheduler->completions;
    while (*link && completions->count < completions->room) {
        struct completion *completion = *link;
        if (completion->stream != completions->stream) {
            link = &completion->next;
            continue;
        }
        memcpy(completions->completions + completions->count++ * bytes, completion->bytes, bytes);
        *link = completion->next;
        free(completion);
    }
    unlock_with(scheduler, HAL_OK);
    if (completions->count || !completions->timeout_ms)
        return HAL_OK;
    vnpu_sleep_until(vnpu_now_ns() + NS_PER_MS);
    return HAL_TIMED_OUT;
}
