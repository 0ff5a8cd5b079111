/* The records of a device's AI CPU: aicpu.data, and the older DATA_PREPROCESS streams, binary or text. */
#ifndef PARSER_DECODE_AICPU_H
#define PARSER_DECODE_AICPU_H

#include "parser/decode/host.h"
#include "parser/decode/sampling.h"
#include "parser/decode/user_marks.h"

/* One run of a kernel. A duration that the record does not give is NO_TIME. */
struct aicpu_run {
    int64_t start_ns, end_ns;
    int64_t compute_ns, copy_ns;
    int64_t dispatch_ns, total_ns; /* from its submission to its start, and to its end */
    string_id name;                /* UNKNOWN_TEXT if no record names it */
    uint32_t stream, task;         /* NO_INDEX in the text form, which has a name instead */
};

/* A batch leaving the queue of the data preprocessor. */
struct queue_event {
    int64_t ns;
    uint64_t queue_size;
    string_id action, source;
};

/* GetNext waiting for a batch. The times are as recorded: microseconds on the AI CPU's own clock. */
struct queue_wait {
    uint64_t start_us, end_us, queue_size;
    string_id node;
};

struct aicpu {
    ARRAY(struct aicpu_run) runs;           /* by start */
    ARRAY(struct queue_event) queue_events; /* in file order, as is the next */
    ARRAY(struct queue_wait) queue_waits;
    device_range_array phases; /* of communication that it drives, by start; their message is their name */
};

/* Longer than any capture, and short enough for nanoseconds in 64 bits. */
#define LONGEST_AICPU_US (1ull << 52)

/* A step mark of a model that the AI CPU drives. */
struct aicpu_step_mark {
    int64_t ns;
    uint64_t index;
    uint32_t model_id;
    uint16_t tag;
};

/*
 * A kernel on the AI CPU can drive a collective by itself, making up the tasks that the host would otherwise launch.
 * It then describes the collective, each task, and which tasks are the first and the last of the main stream.
 */
struct aicpu_collective {
    int64_t ns;
    struct task_key kernel;
    struct collective_record details;
    uint32_t rank_count;
};

struct aicpu_transfer {
    int64_t ns;
    struct task_key task;
    struct transfer_record details;
};

struct aicpu_bound {
    int64_t ns;
    struct task_key kernel, task;
    bool is_last;
};

struct aicpu_collectives {
    ARRAY(struct aicpu_collective) launches;
    ARRAY(struct aicpu_transfer) transfers;
    ARRAY(struct aicpu_bound) bounds;
};

/* The host's record of the streams that such a kernel and its tasks use. */
enum { AICPU_GROUP_STREAMS = 8 };
struct aicpu_group {
    uint64_t hash;
    uint32_t rank_count, kernel_stream, stream_count, streams[AICPU_GROUP_STREAMS];
};
/* Settles the record, and returns whether it is sound. */
bool decode_aicpu_group(struct reader *reader, const uint8_t *record, struct aicpu_group *group);

struct aicpu_records {
    struct store *store;
    struct strings *strings;
    struct aicpu *aicpu; /* filled in file order, and runs are named only where a record has the name */
    ARRAY(struct aicpu_step_mark) step_marks;
    struct aicpu_collectives collectives;
};

/* Returns -1 without memory. */
int decode_aicpu(struct folder *folder, struct aicpu_records *records);

/* A record of aicpu.data that is none of the basic types, for decode_aicpu. */
int decode_aicpu_collective_record(struct aicpu_records *records, struct reader *reader, const uint8_t *record);

/* The text forms, for decode_aicpu. Each reads the messages of an open stream. */
typedef int aicpu_text_decoder(struct aicpu_records *records, struct reader *reader);
aicpu_text_decoder decode_run_messages, decode_queue_messages, decode_wait_messages;

/* Each settles the present record. */
int add_queue_event(struct aicpu_records *records, struct reader *reader, struct queue_event event);
int add_queue_wait(struct aicpu_records *records, struct reader *reader, struct queue_wait wait);

#endif
