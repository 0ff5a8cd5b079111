/* torch.memory_usage: one record each time an allocator of PyTorch hands out memory or takes it back. */
#include "parser/decode/torch_file.h"

enum { MEMORY_ADDRESS = 0, MEMORY_TIME = 8, MEMORY_SIZE = 16, MEMORY_ALLOCATED = 24, MEMORY_RESERVED = 32 };
enum { MEMORY_LEAST_BYTES = 58 };
enum { WORKSPACE_COMPONENT = 1, INTERNAL_ALLOCATOR = 0 };

/*
 * A record has no version, but each release that changed it made it longer, so its length tells its layout.
 * These are offsets, and 0 means that the field is absent.
 */
struct memory_layout {
    uint8_t bytes, active, stream, device_type, device, component, action, allocator, tid, pid;
};

/* clang-format off */
static const struct memory_layout layouts[] = {
    /* From 7.1.0. */
    {.bytes = 77, .active = 40, .stream = 48, .device_type = 56, .device = 57, .component = 58, .action = 59,
     .allocator = 60, .tid = 61, .pid = 69},
    /* From 6.0.rc2. */
    {.bytes = 76, .active = 40, .stream = 48, .device_type = 56, .device = 57, .action = 58, .allocator = 59,
     .tid = 60, .pid = 68},
    /* 6.0.rc1. */
    {.bytes = 75, .active = 40, .stream = 48, .device_type = 56, .device = 57, .action = 58, .tid = 59, .pid = 67},
    {.bytes = MEMORY_LEAST_BYTES, .device_type = 40, .device = 41, .tid = 42, .pid = 50},
};
/* clang-format on */

static const struct memory_layout *layout_of(const struct torch_record *record)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].bytes == record->length)
            return &layouts[i];
    return NULL;
}

static bool read_size(struct torch_record *record, size_t offset, const char *field, int64_t *bytes)
{
    *bytes = load_i64(record->bytes, offset);
    if (*bytes <= -(int64_t)LARGEST_TORCH_BYTES || *bytes >= (int64_t)LARGEST_TORCH_BYTES)
        return record_reject(record, FINDING_BAD_FIELD, field, (uint64_t)*bytes, "a size that a device can hold");
    return true;
}

static int decode_event(struct torch_record *record)
{
    const uint8_t *bytes = record->bytes;
    const struct memory_layout *layout = layout_of(record);
    if (!layout) {
        record_reject(record, FINDING_BAD_COUNT, "length", record->length, "58, 75, 76 or 77");
        return 0;
    }
    /* The file also has the allocations of CPU tensors, which matter only to the flow of tensors. */
    bool is_cpu = bytes[layout->device_type] == TORCH_CPU && record->decoder->tensors;
    if (!is_cpu && !torch_is_npu(bytes[layout->device_type])) {
        record->fate = RECORD_SKIPPED;
        return 0;
    }
    struct allocator_event event = {
        .address = load_u64(bytes, MEMORY_ADDRESS),
        .usage.active_bytes = NO_VALUE,
        .stream = layout->stream ? load_i64(bytes, layout->stream) : NO_VALUE,
        .device = (int8_t)bytes[layout->device],
        .action = MEMORY_ALLOCATE,
        .is_workspace = layout->component && bytes[layout->component] == WORKSPACE_COMPONENT,
        .is_internal = !layout->allocator || bytes[layout->allocator] == INTERNAL_ALLOCATOR,
    };
    if (!record_time(record, MEMORY_TIME, "time", &event.ns) || !read_size(record, MEMORY_SIZE, "size", &event.bytes) ||
        !read_size(record, MEMORY_ALLOCATED, "total allocated", &event.usage.allocated_bytes) ||
        !read_size(record, MEMORY_RESERVED, "total reserved", &event.usage.reserved_bytes) ||
        (layout->active && !read_size(record, layout->active, "total active", &event.usage.active_bytes)) ||
        !record_thread(record, layout->pid, layout->tid, &event.thread))
        return 0;
    /* In the oldest layout, only the size's sign tells a release from an allocation. */
    if (layout->action)
        event.action = bytes[layout->action];
    else if (event.bytes < 0)
        event.action = MEMORY_FREE;
    if (!is_cpu)
        return array_add(record->decoder->store, record->decoder->allocator_events, event);
    event.device = ON_CPU;
    return array_add(record->decoder->store, &record->decoder->tensors->cpu_events, event);
}

const struct torch_format memory_format = {
    .name = "torch.memory_usage", .least_bytes = MEMORY_LEAST_BYTES, .decode = decode_event};
