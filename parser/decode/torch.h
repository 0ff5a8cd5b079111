/* The records that torch_npu leaves in a profile's FRAMEWORK folder. */
#ifndef PARSER_DECODE_TORCH_H
#define PARSER_DECODE_TORCH_H

#include "parser/capture/capture.h"
#include "parser/decode/torch_tensors.h"

#define FRAMEWORK_FOLDER "FRAMEWORK"

/* torch_npu reads the processor's counter where the driver tells its rate, and the monotonic clock elsewhere. */
struct torch_clock {
    bool counts_ticks;
    struct clock counter; /* if it counts ticks */
    int64_t monotonic_ns; /* if not: add this for the wall clock */
};

struct torch_decoder {
    const char *folder; /* the one above FRAMEWORK */
    struct torch_clock clock;
    struct store *store;
    struct strings *strings;
    struct ledger *ledger;
    struct progress *progress;

    /* Where the records go. */
    struct framework_threads *threads;
    framework_op_array *ops;
    queue_span_array *enqueues, *dequeues;
    python_frame_array *frames;
    garbage_collection_array *garbage_collections;
    allocator_event_array *allocator_events; /* of NPUs */
    struct tensor_records *tensors;          /* NULL leaves them unread */
};

/* Adds a line to `notes` for each file that it does not know. A profile need not have the folder. */
int torch_decode(const struct torch_decoder *decoder, struct text *notes, struct error *error);

#endif
