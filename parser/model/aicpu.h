/* What a device's AI CPU says of itself: its kernels, and the queues that feed it training data. */
#ifndef PARSER_MODEL_AICPU_H
#define PARSER_MODEL_AICPU_H

#include "parser/model/marks.h"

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

#endif
