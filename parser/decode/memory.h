/* The records of memory: a device's samplers, and the graph engine's allocations and plans. */
#ifndef PARSER_DECODE_MEMORY_H
#define PARSER_DECODE_MEMORY_H

#include "parser/decode/dictionary.h"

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
typedef ARRAY(struct memory_event) memory_event_array;

/* A block in the static plan of a graph. */
struct planned_block {
    int64_t bytes;
    uint64_t first_node, last_node;
    string_id op_name, model_name;
    uint32_t graph_id;
};
typedef ARRAY(struct planned_block) planned_block_array;

/* Each returns -1 without memory. */
int decode_device_memory(struct folder *folder, struct device_memory *memory);
/* Fills the events, in file order, and the plan. */
int decode_host_memory_records(struct folder *host, struct dictionary *dictionary, memory_event_array *events,
                               planned_block_array *plan);

/* Whether a size is one that memory can have. If not, the record is rejected. */
static inline bool reader_check_size(struct reader *reader, const char *field, uint64_t bytes)
{
    if (bytes >> MEMORY_SIZE_BITS)
        reader_reject(reader, FINDING_BAD_FIELD, field, bytes, "below 2^%d bytes", MEMORY_SIZE_BITS);
    return !(bytes >> MEMORY_SIZE_BITS);
}

#endif
