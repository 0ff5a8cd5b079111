/* The framework's allocator: its events paired into blocks, and merged with those of CANN's graph engine. */
#include "common/sort.h"
#include "parser/model/framework_stages.h"
#include "parser/model/load.h"

/* Device addresses have fewer bits than this, which leaves room for the device in one key. */
enum { ADDRESS_BITS = 56 };

/* Allocating inside these is their whole job: the operator that called them is the one to name. */
static bool only_allocates(const char *name)
{
    return strcmp(name, "empty_tensor") == 0 || strcmp(name, "malloc_workspace") == 0;
}

static string_id allocating_op(const struct model *model, struct causes *causes, const struct allocator_event *event)
{
    const struct framework_op *ops = model->framework.ops.at;
    struct cause cause = cause_of(causes, event->thread, event->ns);
    string_id innermost = UNKNOWN_TEXT;
    for (uint32_t op = cause.op; op != NO_INDEX; op = ops[op].parent) {
        const char *name = model_text(model, ops[op].name);
        if (only_allocates(name))
            continue;
        /* A queued task is enqueued inside a range named after the CANN call, below the PyTorch operator. */
        if (!cause.queued || starts_with(name, "aten") || starts_with(name, "npu"))
            return ops[op].name;
        if (innermost == UNKNOWN_TEXT)
            innermost = ops[op].name;
    }
    return innermost;
}

/* Addresses are reused, so a release belongs to the latest block at its address. */
static int pair_events(struct model *model, struct causes *causes)
{
    struct allocator *allocator = &model->framework.allocator;
    struct map latest = {0}; /* address and device to block */
    array_each(event, &allocator->events) {
        if (!event->is_internal || event->action >= MEMORY_ACTIONS)
            continue;
        uint32_t index = (uint32_t)(event - allocator->events.at);
        uint64_t key = event->address ^ (uint64_t)(uint8_t)event->device << ADDRESS_BITS;
        if (event->action == MEMORY_ALLOCATE) {
            struct allocator_block block = {
                .events = {[MEMORY_ALLOCATE] = index, [MEMORY_FREE] = NO_INDEX, [MEMORY_BLOCK_FREE] = NO_INDEX},
                .op_name = allocating_op(model, causes, event),
            };
            if (map_put(model->store, &latest, key, (uint32_t)allocator->blocks.count) ||
                array_add(model->store, &allocator->blocks, block))
                return -1;
            continue;
        }
        uint32_t block = map_get(&latest, key);
        if (block != NO_INDEX && allocator->blocks.at[block].events[event->action] == NO_INDEX)
            allocator->blocks.at[block].events[event->action] = index;
    }
    map_free(model->store, &latest);
    return 0;
}

/* PyTorch numbers the devices that the process can see; a capture has the machine's numbers. */
static int device_number(const struct model *model, int recorded)
{
    if (model->devices.count == 1 && model->capture.devices.count <= 1)
        return (int)model->devices.at[0].id;
    return recorded;
}

struct merge {
    struct model *model;
    struct allocator_moment latest[UINT8_MAX + 1]; /* by device */
};

static struct allocator_moment engine_moment(struct merge *merge, const struct memory_event *event)
{
    int device = device_number(merge->model, (int)event->device_id);
    struct allocator_moment *latest = &merge->latest[(uint8_t)device];
    latest->engine = event->totals;
    return (struct allocator_moment){
        .ns = event->ns, .engine = event->totals, .event = latest->event, .device = (int16_t)device, .of_engine = true};
}

/* Workspaces have an allocator of their own, whose totals torch_npu leaves out of the sum. */
static struct allocator_moment framework_moment(struct merge *merge, uint32_t index)
{
    const struct allocator_event *event = &merge->model->framework.allocator.events.at[index];
    int device = device_number(merge->model, event->device);
    struct allocator_moment *latest = &merge->latest[(uint8_t)device];
    if (!event->is_workspace)
        latest->event = index;
    return (struct allocator_moment){
        .ns = event->ns, .engine = latest->engine, .event = index, .device = (int16_t)device};
}

static int merge_events(struct model *model)
{
    struct allocator *allocator = &model->framework.allocator;
    const struct host_memory *engine = &model->memory;
    struct merge merge = {.model = model};
    for (size_t device = 0; device < COUNT_OF(merge.latest); device++)
        merge.latest[device].event = NO_INDEX;
    size_t count = allocator->events.count + engine->events.count;
    if (array_reserve(model->store, &allocator->moments, count))
        return -1;
    for (uint32_t ours = 0, theirs = 0; allocator->moments.count < count;) {
        struct allocator_moment *moment = &allocator->moments.at[allocator->moments.count++];
        if (ours == allocator->events.count ||
            (theirs < engine->events.count && engine->events.at[theirs].ns < allocator->events.at[ours].ns))
            *moment = engine_moment(&merge, &engine->events.at[theirs++]);
        else
            *moment = framework_moment(&merge, ours++);
    }
    return 0;
}

DEFINE_SORT(sort_events, struct allocator_event, a->ns < b->ns)

int allocator_finish(struct model *model, struct causes *causes)
{
    allocator_event_array *events = &model->framework.allocator.events;
    if (sort_events(model->store, events->at, events->count) || pair_events(model, causes))
        return -1;
    return merge_events(model);
}

static struct memory_usage engine_usage(struct memory_totals totals)
{
    return (struct memory_usage){
        .allocated_bytes = (int64_t)totals.allocated_bytes,
        .reserved_bytes = (int64_t)totals.reserved_bytes,
        .active_bytes = NO_VALUE,
    };
}

size_t allocator_line_count(const struct model *model)
{
    return 2 * model->framework.allocator.moments.count;
}

bool allocator_line_at(const struct model *model, size_t index, struct allocator_line *line)
{
    const struct allocator *allocator = &model->framework.allocator;
    const struct allocator_moment *moment = &allocator->moments.at[index / 2];
    bool is_sum = index % 2;
    *line = (struct allocator_line){
        .component = COMPONENT_FRAMEWORK, .device = moment->device, .ns = moment->ns, .stream = NO_VALUE};
    if (moment->of_engine && !is_sum) {
        line->component = COMPONENT_ENGINE;
        line->usage = engine_usage(moment->engine);
        return true;
    }
    if (moment->event != NO_INDEX) {
        const struct allocator_event *event = &allocator->events.at[moment->event];
        line->usage = event->usage;
        line->stream = event->stream;
        if (event->is_workspace) {
            line->component = COMPONENT_WORKSPACE;
            return !is_sum;
        }
    }
    if (is_sum) {
        line->component = COMPONENT_BOTH;
        line->usage.allocated_bytes = (int64_t)((uint64_t)line->usage.allocated_bytes + moment->engine.allocated_bytes);
        line->usage.reserved_bytes = (int64_t)((uint64_t)line->usage.reserved_bytes + moment->engine.reserved_bytes);
    }
    return true;
}

static const struct memory_usage no_usage = {
    .allocated_bytes = NO_VALUE, .reserved_bytes = NO_VALUE, .active_bytes = NO_VALUE};

static struct allocation_line engine_line(const struct model *model, const struct allocation *allocation)
{
    return (struct allocation_line){
        .name = allocation->op_name,
        .of_engine = true,
        .device = device_number(model, (int)allocation->device_id),
        .bytes = (int64_t)allocation->bytes,
        .ns = {[MEMORY_ALLOCATE] = allocation->start_ns,
               [MEMORY_FREE] = allocation->end_ns,
               [MEMORY_BLOCK_FREE] = NO_TIME},
        .at_start = engine_usage(allocation->at_start),
        .at_end = allocation->end_ns == NO_TIME ? no_usage : engine_usage(allocation->at_end),
        .stream = NO_VALUE,
    };
}

static struct allocation_line block_line(const struct model *model, const struct allocator_block *block)
{
    const struct allocator_event *events = model->framework.allocator.events.at;
    const struct allocator_event *first = &events[block->events[MEMORY_ALLOCATE]];
    struct allocation_line line = {
        .name = block->op_name,
        .device = device_number(model, first->device),
        .bytes = first->bytes,
        .at_start = first->usage,
        .at_end = no_usage,
        .stream = first->stream,
    };
    if (block->events[MEMORY_FREE] != NO_INDEX)
        line.at_end = events[block->events[MEMORY_FREE]].usage;
    else if (block->events[MEMORY_BLOCK_FREE] != NO_INDEX)
        line.at_end = events[block->events[MEMORY_BLOCK_FREE]].usage;
    for (size_t action = 0; action < MEMORY_ACTIONS; action++)
        line.ns[action] = block->events[action] == NO_INDEX ? NO_TIME : events[block->events[action]].ns;
    return line;
}

size_t allocation_line_count(const struct model *model)
{
    return model->framework.allocator.blocks.count + model->memory.allocations.count;
}

struct allocation_line allocation_line_at(const struct model *model, size_t index)
{
    const struct allocator *allocator = &model->framework.allocator;
    if (index < allocator->blocks.count)
        return block_line(model, &allocator->blocks.at[index]);
    return engine_line(model, &model->memory.allocations.at[index - allocator->blocks.count]);
}

static bool keeps_device(const struct framework_cut *cut, int device)
{
    return !cut->devices || (device >= 0 && device < DEVICE_ID_LIMIT && cut->devices >> device & 1);
}

/* A block stays if it was live at any time in the cut, since it counts toward the peak there. */
static bool keeps_block(const struct model *model, const struct framework_cut *cut, const struct allocator_block *block)
{
    struct allocation_line line = block_line(model, block);
    int64_t end_ns = MAX(line.ns[MEMORY_FREE], line.ns[MEMORY_BLOCK_FREE]);
    if (end_ns == NO_TIME)
        end_ns = INT64_MAX;
    return keeps_device(cut, line.device) && intervals_touch(cut->times, line.ns[MEMORY_ALLOCATE], end_ns);
}

void allocator_cut(struct model *model, const struct framework_cut *cut)
{
    struct allocator *allocator = &model->framework.allocator;
    KEEP_IF(&allocator->blocks, block, keeps_block(model, cut, block));
    KEEP_IF(&allocator->moments, moment,
            keeps_device(cut, moment->device) && intervals_touch(cut->times, moment->ns, moment->ns));
}
