/* The memory of torch_npu's allocators and of CANN's graph engine, as the lines that tables and databases share. */
#ifndef PARSER_FRAMEWORKS_PYTORCH_MEMORY_H
#define PARSER_FRAMEWORKS_PYTORCH_MEMORY_H

#include "parser/frameworks/pytorch/profile.h"

enum memory_component { COMPONENT_TORCH, COMPONENT_ENGINE, COMPONENT_BOTH, COMPONENT_WORKSPACE, MEMORY_COMPONENTS };
extern const char *const memory_component_names[MEMORY_COMPONENTS];

/* Throughout, what is not known is NO_VALUE or NO_TIME. */
struct memory_usage {
    int64_t allocated_bytes, reserved_bytes, active_bytes;
};

struct memory_line {
    enum memory_component component;
    int device;
    int64_t ns;
    struct memory_usage usage;
    int64_t stream;
};

/* Each event has two indexes: its own totals, then their sum with the other allocator's. */
static inline size_t torch_memory_line_count(const struct torch_profile *profile)
{
    return 2 * profile->memory_moments.count;
}
/* False if the index has no line. */
bool torch_memory_line(const struct torch_profile *profile, size_t index, struct memory_line *line);

struct allocation_line {
    string_id name;
    bool of_engine;
    int device;
    int64_t bytes;
    int64_t ns[MEMORY_ACTIONS];
    struct memory_usage at_start, at_end;
    int64_t stream;
};

static inline size_t torch_allocation_line_count(const struct torch_profile *profile)
{
    return profile->allocations.count + profile->model->memory.allocations.count;
}
struct allocation_line torch_allocation_line(const struct torch_profile *profile, size_t index);

/* From the allocation to a later action. */
static inline int64_t allocation_lifetime_ns(const struct allocation_line *line, enum memory_action action)
{
    return line->ns[action] == NO_TIME ? NO_TIME : line->ns[action] - line->ns[MEMORY_ALLOCATE];
}

#endif
