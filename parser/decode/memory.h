/* The records of memory: a device's samplers, and the graph engine's allocations and plans. */
#ifndef PARSER_DECODE_MEMORY_H
#define PARSER_DECODE_MEMORY_H

#include "parser/decode/dictionary.h"
#include "parser/model/memory.h"

/* Each returns -1 without memory. */
int decode_device_memory(struct folder *folder, struct device_memory *memory);
/* Fills the events, in file order, and the plan. */
int decode_host_memory_records(struct folder *host, struct dictionary *dictionary, struct host_memory *memory);

/* Whether a size is one that memory can have. If not, the record is rejected. */
static inline bool reader_check_size(struct reader *reader, const char *field, uint64_t bytes)
{
    if (bytes >> MEMORY_SIZE_BITS)
        reader_reject(reader, FINDING_BAD_FIELD, field, bytes, "below 2^%d bytes", MEMORY_SIZE_BITS);
    return !(bytes >> MEMORY_SIZE_BITS);
}

#endif
