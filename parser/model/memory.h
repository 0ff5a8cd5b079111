/* Memory usage: what the samplers saw on each device, what the graph engine allocated, and the peaks of both. */
#ifndef PARSER_MODEL_MEMORY_H
#define PARSER_MODEL_MEMORY_H

#include "common/strings.h"

struct model;

/* The vendor's `APP` and `Device`. */
enum memory_scope { MEMORY_OF_PROCESS, MEMORY_OF_DEVICE };

static inline const char *memory_scope_name(enum memory_scope scope)
{
    return scope == MEMORY_OF_PROCESS ? "APP" : "Device";
}

/* Every size is below 2 to this power. */
enum { MEMORY_SIZE_BITS = 48 };

/* Memory in use, from npu_mem. */
struct memory_sample {
    int64_t ns;
    uint64_t ddr_bytes, hbm_bytes;
    enum memory_scope scope;
};

struct module_sample {
    int64_t ns;
    int64_t reserved_bytes; /* -1 if the driver could not tell */
    uint32_t module;        /* see memory_module_name */
};

struct device_memory {
    ARRAY(struct memory_sample) samples; /* by time */
    ARRAY(struct module_sample) modules; /* by module, then time */
};

/* The allocator's totals just after an event. */
struct memory_totals {
    uint64_t allocated_bytes, reserved_bytes;
};

struct memory_event {
    int64_t ns;
    uint64_t address;
    int64_t bytes; /* negative for a release */
    struct memory_totals totals;
    string_id op_name; /* empty if unknown */
    uint32_t device_id, thread;
    uint32_t sequence; /* its place among all events of the capture, which orders those of one instant */
};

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

/* A block in the static plan of a graph. */
struct planned_block {
    int64_t bytes;
    uint64_t first_node, last_node;
    string_id op_name, model_name;
    uint32_t graph_id;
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
    ARRAY(struct memory_event) events;    /* by time */
    ARRAY(struct allocation) allocations; /* by start */
    ARRAY(struct planned_block) plan;     /* in file order */
    ARRAY(struct memory_peak) peaks;      /* by device, then kind; only of what was measured */
};

/* NULL if the id is not known. */
const char *memory_module_name(uint32_t module);
enum { MEMORY_MODULES = 78 };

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
