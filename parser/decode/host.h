/*
 * The records that CANN reports on the host, checked. Each decoder settles its record in the ledger, and returns true
 * if the record is sound and to be used.
 */
#ifndef PARSER_DECODE_HOST_H
#define PARSER_DECODE_HOST_H

#include "common/layout.h"
#include "parser/capture/reader.h"
#include "parser/decode/tensors.h"

enum { LEVEL_RUNTIME_API = 5000, LEVEL_PUBLIC_API = 20000 };

extern const struct record_format api_format, compact_format, additional_format, variable_format;

/* Calls decode for the records of unaging.KIND, then aging.KIND. */
int read_host_records(struct folder *host, const char *kind, const struct record_format *format,
                      int (*decode)(void *context, struct reader *reader, const uint8_t *record), void *context);

/* Counts as skipped the records of streams that are known, and tell nothing that an output needs. */
int skip_needless_host_streams(struct folder *host);

/* Whether the reader is on a stream that is never aged: there CANN reports static graphs. */
static inline bool is_unaging(const struct reader *reader)
{
    return reader->source->stem[0] == 'u';
}

struct api_record {
    uint64_t begin_tick, end_tick, item;
    uint32_t level, type, thread, request;
    bool is_event; /* one end of a call, at begin_tick */
};
bool decode_api(struct reader *reader, const uint8_t *record, struct api_record *api);

/* The head of every other host record. */
struct host_header {
    uint64_t tick;
    uint32_t level, thread;
};
/* Leaves a sound record for the caller to settle. */
bool decode_header(struct reader *reader, const uint8_t *record, struct host_header *header);

enum { TASK_TYPE_MAINTENANCE = 6, TASK_TYPE_PROFILING_ENABLE = 64, TASK_TYPE_FLIP = 98 };

struct track_record {
    struct host_header header;
    uint32_t device, task, type;
    uint16_t stream, batch; /* in a flip, `batch` is the flip number */
    uint64_t kernel_hash;
    bool has_extension;
    uint16_t extension[6]; /* a SIMT kernel's grid and block; else the block count at 0, the mix ratio at 2 */
};
enum { EXTENSION_BLOCKS = 0, EXTENSION_RATIO = 2, EXTENSION_RATIO_MASK = 7 };
bool decode_track(struct reader *reader, const uint8_t *record, struct track_record *track);

/* In a word of blocks, the low half is the kernel's count, and the high half the ratio of a MIX kernel's other side. */
static inline uint32_t blocks_of(uint32_t word)
{
    return word & UINT16_MAX;
}

static inline uint32_t mix_blocks_of(uint32_t word)
{
    return blocks_of(word) * (word >> 16);
}

/* What an operator is; node_basic_info and capture_op_info say the same. */
struct operator_record {
    uint64_t name_hash, type_hash;
    uint32_t core_type, blocks, mix_blocks;
    bool hf32;
};
bool decode_node(struct reader *reader, const uint8_t *record, struct host_header *header,
                 struct operator_record *node);

/* A record that holds a list for a named operator; `items` points into the record. */
struct list_record {
    struct host_header header;
    uint64_t name_hash;
    uint32_t count;
    const uint8_t *items;
};
bool decode_tensors(struct reader *reader, const uint8_t *record, struct list_record *tensors);
/* The items are 32-bit ids; at the communication level they are the first and the last of a range. */
bool decode_contexts(struct reader *reader, const uint8_t *record, struct list_record *contexts);
bool decode_attributes(struct reader *reader, const uint8_t *record, struct list_record *named, uint64_t *text_hash);

struct collective_record {
    struct host_header header;
    uint64_t algorithm_hash, count, group_hash;
    uint8_t data_type;
    bool relay, retry;
};
/* All but the header, which the AI CPU stamps with another clock. */
struct collective_record collective_fields(const uint8_t *record);
bool decode_collective(struct reader *reader, const uint8_t *record, struct collective_record *collective);

struct transfer_record {
    struct host_header header;
    uint64_t name_hash, group_hash, notify_id, bytes;
    double estimated_us;
    uint32_t local_rank, remote_rank, rank_count, plane, context;
    uint32_t data_type, link_type, transport_type, rdma_type;
};
bool decode_transfer(struct reader *reader, const uint8_t *record, struct transfer_record *transfer);

struct copy_record {
    struct host_header header;
    uint64_t bytes, most_per_task;
    uint16_t direction;
};
bool decode_copy(struct reader *reader, const uint8_t *record, struct copy_record *copy);

struct graph_stream_record {
    struct host_header header;
    uint16_t device, stream, model_id;
    bool is_destroyed;
};
bool decode_graph_stream(struct reader *reader, const uint8_t *record, struct graph_stream_record *graph);

struct graph_operator_record {
    struct operator_record node;
    uint64_t tick, attributes_hash;
    uint32_t model_id, device, stream, task, tensor_count;
    const uint8_t *tensors;
};
/* For both the fixed and the variable form. */
bool decode_graph_operator(struct reader *reader, const uint8_t *record, struct graph_operator_record *graph);

bool decode_model_name(struct reader *reader, const uint8_t *record, uint32_t *model_id, uint64_t *name_hash);
/* The items are the 32-bit physical streams of one logical stream. */
bool decode_logical_stream(struct reader *reader, const uint8_t *record, uint32_t *logical,
                           struct list_record *physical);
/* Whether device records use the 15-bit stream id encoding. */
bool decode_stream_encoding(struct reader *reader, const uint8_t *record);

#endif
