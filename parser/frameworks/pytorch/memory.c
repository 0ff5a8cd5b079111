#include "parser/frameworks/pytorch/memory.h"

#include "common/sort.h"
#include "parser/frameworks/pytorch/records.h"

enum { MEMORY_ADDRESS = 0, MEMORY_TIME = 8, MEMORY_SIZE = 16, MEMORY_ALLOCATED = 24, MEMORY_RESERVED = 32 };
enum { MEMORY_LEAST_BYTES = 58 };
enum { DEVICE_NPU = 20, DEVICE_NPU_IN_TORCH_1_11 = 9, WORKSPACE_COMPONENT = 1, INTERNAL_ALLOCATOR = 0 };

/* No device holds this much, and sums of smaller sizes cannot overflow. */
#define LARGEST_BYTES ((int64_t)1 << 56)

/* A record's length tells its release. An offset of 0 means that the field is absent. */
static const struct memory_layout {
    uint8_t bytes, active, stream, device_type, device, component, action, allocator, tid, pid;
} layouts[] = {
    {77, 40, 48, 56, 57, 58, 59, 60, 61, 69}, /* from 7.1.0 */
    {76, 40, 48, 56, 57, 0, 58, 59, 60, 68},  /* from 6.0.rc2 */
    {75, 40, 48, 56, 57, 0, 58, 0, 59, 67},   /* 6.0.rc1 */
    {MEMORY_LEAST_BYTES, 0, 0, 40, 41, 0, 0, 0, 42, 50},
};

static bool read_size(struct torch_record *record, size_t offset, const char *field, int64_t *bytes)
{
    *bytes = load_i64(record->bytes, offset);
    return (*bytes > -LARGEST_BYTES && *bytes < LARGEST_BYTES) ||
           record_reject(record, FINDING_BAD_FIELD, field, (uint64_t)*bytes, "a size that a device can hold");
}

static int decode_event(struct torch_record *record)
{
    const uint8_t *bytes = record->bytes;
    const struct memory_layout *layout = layouts;
    while (layout->bytes != record->length)
        if (++layout == layouts + COUNT_OF(layouts))
            return record_reject(record, FINDING_BAD_COUNT, "length", record->length, "58, 75, 76 or 77");
    if (bytes[layout->device_type] != DEVICE_NPU && bytes[layout->device_type] != DEVICE_NPU_IN_TORCH_1_11) {
        record->fate = RECORD_SKIPPED;
        return 0;
    }
    struct torch_memory_event event = {
        .address = load_u64(bytes, MEMORY_ADDRESS),
        .active_bytes = NO_VALUE,
        .stream = layout->stream ? load_i64(bytes, layout->stream) : NO_VALUE,
        .device = (int8_t)bytes[layout->device],
        .is_workspace = layout->component && bytes[layout->component] == WORKSPACE_COMPONENT,
        .is_internal = !layout->allocator || bytes[layout->allocator] == INTERNAL_ALLOCATOR,
    };
    if (!record_time(record, MEMORY_TIME, "time", &event.ns) || !read_size(record, MEMORY_SIZE, "size", &event.bytes) ||
        !read_size(record, MEMORY_ALLOCATED, "total allocated", &event.allocated_bytes) ||
        !read_size(record, MEMORY_RESERVED, "total reserved", &event.reserved_bytes) ||
        (layout->active && !read_size(record, layout->active, "total active", &event.active_bytes)) ||
        !record_thread(record, layout->pid, layout->tid, &event.thread))
        return 0;
    event.action = layout->action ? bytes[layout->action] : event.bytes < 0 ? MEMORY_FREE : MEMORY_ALLOCATE;
    return array_add(record->profile->model->store, &record->profile->memory_events, event);
}

const struct torch_format memory_format = {"torch.memory_usage", MEMORY_LEAST_BYTES, false, decode_event};

/* Allocating inside these is their whole job: the operator that called them is the one to name. */
static bool only_allocates(const char *name)
{
    return strcmp(name, "empty_tensor") == 0 || strcmp(name, "malloc_workspace") == 0;
}

static string_id allocating_op(struct torch_profile *profile, const struct torch_memory_event *event)
{
    struct cause cause = torch_cause(profile, event->thread, event->ns);
    string_id innermost = UNKNOWN_TEXT;
    for (uint32_t op = cause.op; op != NO_INDEX; op = profile->ops.at[op].parent) {
        string_id id = profile->ops.at[op].name;
        const char *name = torch_text(profile, id);
        if (only_allocates(name))
            continue;
        /* A queued task is enqueued inside a range named after the CANN call, below the PyTorch operator. */
        if (!cause.queued || starts_with(name, "aten") || starts_with(name, "npu"))
            return id;
        if (innermost == UNKNOWN_TEXT)
            innermost = id;
    }
    return innermost;
}

static int pair_allocations(struct torch_profile *profile)
{
    struct store *store = profile->model->store;
    struct map latest = {0}; /* address and device to allocation */
    array_each(event, &profile->memory_events) {
        if (!event->is_internal || event->action >= MEMORY_ACTIONS)
            continue;
        uint32_t index = (uint32_t)(event - profile->memory_events.at);
        uint64_t key = event->address ^ (uint64_t)(uint8_t)event->device << 56;
        if (event->action == MEMORY_ALLOCATE) {
            struct torch_allocation allocation = {{index, NO_INDEX, NO_INDEX}, allocating_op(profile, event)};
            if (map_put(store, &latest, key, (uint32_t)profile->allocations.count) ||
                array_add(store, &profile->allocations, allocation))
                return -1;
            continue;
        }
        uint32_t allocation = map_get(&latest, key);
        if (allocation != NO_INDEX && profile->allocations.at[allocation].events[event->action] == NO_INDEX)
            profile->allocations.at[allocation].events[event->action] = index;
    }
    map_free(store, &latest);
    return 0;
}

/* PyTorch numbers the devices that the process can see; a capture has the machine's numbers. */
static int device_number(const struct torch_profile *profile, int recorded)
{
    return profile->model->devices.count == 1 ? (int)profile->model->devices.at[0].id : recorded;
}

static int merge_events(struct torch_profile *profile)
{
    const struct host_memory *engine = &profile->model->memory;
    struct memory_moment latest[UINT8_MAX + 1]; /* by device */
    for (size_t device = 0; device < COUNT_OF(latest); device++)
        latest[device] = (struct memory_moment){NO_INDEX, NO_INDEX, false};
    if (array_reserve(profile->model->store, &profile->memory_moments,
                      profile->memory_events.count + engine->events.count))
        return -1;
    for (uint32_t ours = 0, theirs = 0; ours < profile->memory_events.count || theirs < engine->events.count;) {
        bool of_engine =
            ours == profile->memory_events.count ||
            (theirs < engine->events.count && engine->events.at[theirs].ns < profile->memory_events.at[ours].ns);
        int device = of_engine ? (int)engine->events.at[theirs].device_id : profile->memory_events.at[ours].device;
        struct memory_moment *state = &latest[(uint8_t)device_number(profile, device)], moment = *state;
        moment.of_engine = of_engine;
        if (of_engine)
            moment.engine_event = theirs++;
        else
            moment.torch_event = ours++;
        if (of_engine || !profile->memory_events.at[moment.torch_event].is_workspace)
            *state = moment;
        profile->memory_moments.at[profile->memory_moments.count++] = moment;
    }
    return 0;
}

DEFINE_SORT(sort_events, struct torch_memory_event, a->ns < b->ns)

int torch_follow_memory(struct torch_profile *profile)
{
    if (sort_events(profile->model->store, profile->memory_events.at, profile->memory_events.count))
        return -1;
    return pair_allocations(profile) || merge_events(profile) ? -1 : 0;
}

const char *const memory_component_names[MEMORY_COMPONENTS] = {"PTA", "GE", "PTA+GE", "WORKSPACE"};

static struct memory_usage torch_usage(const struct torch_memory_event *event)
{
    return (struct memory_usage){event->allocated_bytes, event->reserved_bytes, event->active_bytes};
}

static struct memory_usage engine_usage(struct memory_totals totals)
{
    return (struct memory_usage){(int64_t)totals.allocated_bytes, (int64_t)totals.reserved_bytes, NO_VALUE};
}

bool torch_memory_line(const struct torch_profile *profile, size_t index, struct memory_line *line)
{
    const struct memory_moment *moment = &profile->memory_moments.at[index / 2];
    const struct torch_memory_event *torch =
        moment->torch_event == NO_INDEX ? NULL : &profile->memory_events.at[moment->torch_event];
    const struct memory_event *engine =
        moment->engine_event == NO_INDEX ? NULL : &profile->model->memory.events.at[moment->engine_event];
    if (engine && moment->of_engine)
        *line = (struct memory_line){COMPONENT_ENGINE, device_number(profile, (int)engine->device_id), engine->ns,
                                     engine_usage(engine->totals), NO_VALUE};
    else if (torch)
        *line =
            (struct memory_line){torch->is_workspace ? COMPONENT_WORKSPACE : COMPONENT_TORCH,
                                 device_number(profile, torch->device), torch->ns, torch_usage(torch), torch->stream};
    else
        return false;
    if (index % 2 == 0)
        return true;
    if (line->component == COMPONENT_WORKSPACE)
        return false;
    line->component = COMPONENT_BOTH;
    line->usage = torch ? torch_usage(torch) : (struct memory_usage){0};
    line->stream = torch ? torch->stream : NO_VALUE;
    if (engine) {
        line->usage.allocated_bytes = (int64_t)((uint64_t)line->usage.allocated_bytes + engine->totals.allocated_bytes);
        line->usage.reserved_bytes = (int64_t)((uint64_t)line->usage.reserved_bytes + engine->totals.reserved_bytes);
    }
    return true;
}

static const struct memory_usage no_usage = {NO_VALUE, NO_VALUE, NO_VALUE};

static struct allocation_line engine_line(const struct torch_profile *profile, const struct allocation *allocation)
{
    return (struct allocation_line){
        .name = allocation->op_name,
        .of_engine = true,
        .device = device_number(profile, (int)allocation->device_id),
        .bytes = (int64_t)allocation->bytes,
        .ns = {allocation->start_ns, allocation->end_ns, NO_TIME},
        .at_start = engine_usage(allocation->at_start),
        .at_end = allocation->end_ns == NO_TIME ? no_usage : engine_usage(allocation->at_end),
        .stream = NO_VALUE,
    };
}

struct allocation_line torch_allocation_line(const struct torch_profile *profile, size_t index)
{
    if (index >= profile->allocations.count)
        return engine_line(profile, &profile->model->memory.allocations.at[index - profile->allocations.count]);
    const struct torch_allocation *allocation = &profile->allocations.at[index];
    const struct torch_memory_event *events = profile->memory_events.at;
    const struct torch_memory_event *first = &events[allocation->events[MEMORY_ALLOCATE]];
    uint32_t last = allocation->events[allocation->events[MEMORY_FREE] != NO_INDEX ? MEMORY_FREE : MEMORY_BLOCK_FREE];
    struct allocation_line line = {
        .name = allocation->name,
        .device = device_number(profile, first->device),
        .bytes = first->bytes,
        .at_start = torch_usage(first),
        .at_end = last == NO_INDEX ? no_usage : torch_usage(&events[last]),
        .stream = first->stream,
    };
    for (size_t action = 0; action < MEMORY_ACTIONS; action++)
        line.ns[action] = allocation->events[action] == NO_INDEX ? NO_TIME : events[allocation->events[action]].ns;
    return line;
}
