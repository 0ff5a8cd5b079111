/* Memory usage: what the samplers saw on each device, what the graph engine allocated, and the peaks of both. */
#ifndef PARSER_MODEL_MEMORY_H
#define PARSER_MODEL_MEMORY_H

#include "parser/decode/memory.h"

struct model;

/* One block, from its allocation to its release. */
struct allocation {
    int64_t start_ns, end_ns; /* the end is NO_TIME unless it was released */
    uint64_t address, bytes;
    struct memory_totals at_start, at_end;
    string_id op_name;
    uint32_t device_id;
    uint32_t first_event, last_event; /* sequence numbers; the last is NO_INDEX if it was never freed */
    enum {
        ALLOCATION_RELEASED,
        ALLOCATION_NEVER_FREED,
        ALLOCATION_REPLACED, /* its address was handed out again, at last_event, with no release on record */
    } fate;
};

enum peak_kind {
    PEAK_ALLOCATED, /* by the graph engine's allocator, as is the next */
    PEAK_RESERVED,
    PEAK_OF_PROCESS, /* sampled, as is the next */
    PEAK_OF_DEVICE,
    PEAK_KINDS,
};

/* The first time that a measure was at its highest. */
struct memory_peak {
    int64_t ns;
    uint64_t bytes;
    uint32_t device_id;
    enum peak_kind kind;
    uint32_t event;    /* the sequence number of the event that reached it; NO_INDEX if sampled */
    string_id op_name; /* of that event */
};

struct host_memory {
    memory_event_array events;            /* by time */
    ARRAY(struct allocation) allocations; /* by start */
    planned_block_array plan;             /* in file order */
    ARRAY(struct memory_peak) peaks;      /* by device, then kind; only of what was measured */
};

/* NULL if the id is not known. */
const char *memory_module_name(uint32_t module);
enum { MEMORY_MODULES = 78 };
/* In a module read from a table or a database that has no known id: the other bits are its string_id. */
#define MODULE_BY_NAME (1u << 31)

const char *memory_peak_name(enum peak_kind kind);
/* NULL if that was not measured on the device. */
const struct memory_peak *memory_peak_find(const struct model *model, uint32_t device_id, enum peak_kind kind);

/* For a peak of PEAK_ALLOCATED or PEAK_RESERVED. */
static inline bool allocation_live_at(const struct allocation *allocation, const struct memory_peak *peak)
{
    return allocation->device_id == peak->device_id && allocation->first_event <= peak->event &&
           peak->event < allocation->last_event;
}

#endif
