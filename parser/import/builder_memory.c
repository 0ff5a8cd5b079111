/* Memory as tables and databases give it: totals, blocks and samples by time, without the events that link them. */
#include <strings.h>

#include "common/sort.h"
#include "parser/import/builder.h"

DEFINE_SORT(sort_events, struct memory_event, a->ns < b->ns)
DEFINE_SORT(sort_allocations, struct allocation, a->start_ns < b->start_ns)
DEFINE_SORT(sort_samples, struct memory_sample, a->ns < b->ns)
DEFINE_SORT(sort_modules, struct module_sample, BY_FIELD(module, a->ns < b->ns))

int builder_add_totals(struct builder *builder, uint32_t device_id, int64_t ns, const char *component,
                       int64_t allocated, int64_t reserved)
{
    if (strcasecmp(component, "APP") == 0)
        return builder_add_sample(builder, device_id, ns, MEMORY_OF_PROCESS, reserved);
    /* A component such as PTA+GE adds up the allocators, so where there is one it alone counts. */
    bool is_sum = strchr(component, '+');
    if (is_sum && !builder->has_allocator_sums)
        builder->model->memory.events.count = 0;
    builder->has_allocator_sums |= is_sum;
    if (is_sum != builder->has_allocator_sums || strcasecmp(component, "WORKSPACE") == 0)
        return 0;
    struct memory_event event = {
        .ns = ns,
        .totals = {.allocated_bytes = (uint64_t)allocated, .reserved_bytes = (uint64_t)reserved},
        .device_id = device_id,
    };
    return array_add(builder->model->store, &builder->model->memory.events, event);
}

int builder_add_block(struct builder *builder, uint32_t device_id, struct interval life, int64_t bytes, string_id owner)
{
    struct allocation block = {
        .start_ns = life.start_ns,
        .end_ns = life.end_ns,
        .bytes = (uint64_t)bytes,
        .op_name = owner,
        .device_id = device_id,
        .fate = life.end_ns == NO_TIME ? ALLOCATION_NEVER_FREED : ALLOCATION_RELEASED,
    };
    return bytes < 0 ? 0 : array_add(builder->model->store, &builder->model->memory.allocations, block);
}

static uint32_t module_named(struct strings *strings, const char *name)
{
    for (uint32_t module = 0; module < MEMORY_MODULES; module++)
        if (memory_module_name(module) && strcmp(memory_module_name(module), name) == 0)
            return module;
    return MODULE_BY_NAME | intern(strings, name);
}

int builder_add_module(struct builder *builder, uint32_t device_id, int64_t ns, const char *name, int64_t bytes)
{
    struct added_device *added = builder_device(builder, device_id);
    struct module_sample sample = {
        .ns = ns, .reserved_bytes = MAX(bytes, -1), .module = module_named(&builder->model->strings, name)};
    if (added)
        return array_add(builder->model->store, &added->device.memory.modules, sample);
    return -1;
}

int builder_add_sample(struct builder *builder, uint32_t device_id, int64_t ns, enum memory_scope scope, int64_t bytes)
{
    if (bytes < 0)
        return 0;
    struct added_device *added = builder_device(builder, device_id);
    struct memory_sample sample = {.ns = ns, .hbm_bytes = (uint64_t)bytes, .scope = scope};
    if (added)
        return array_add(builder->model->store, &added->device.memory.samples, sample);
    return -1;
}

static uint32_t first_event_from(const struct host_memory *memory, int64_t ns)
{
    return (uint32_t)COUNT_LEADING(event, &memory->events, event->ns < ns);
}

int builder_finish_memory(struct model *model)
{
    struct store *store = model->store;
    struct host_memory *memory = &model->memory;
    if (sort_events(store, memory->events.at, memory->events.count) ||
        sort_allocations(store, memory->allocations.at, memory->allocations.count))
        return -1;
    array_each(event, &memory->events)
        event->sequence = (uint32_t)(event - memory->events.at);
    array_each(block, &memory->allocations) {
        block->first_event = first_event_from(memory, block->start_ns);
        block->last_event = block->end_ns == NO_TIME ? NO_INDEX : first_event_from(memory, block->end_ns);
    }
    array_each(device, &model->devices)
        if (sort_samples(store, device->memory.samples.at, device->memory.samples.count) ||
            sort_modules(store, device->memory.modules.at, device->memory.modules.count))
            return -1;
    return 0;
}
