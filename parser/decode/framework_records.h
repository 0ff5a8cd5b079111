/* What a framework records on the host. Decoders and importers fill these; model/framework.h ties them together. */
#ifndef PARSER_DECODE_FRAMEWORK_RECORDS_H
#define PARSER_DECODE_FRAMEWORK_RECORDS_H

#include "common/strings.h"

struct framework_thread {
    uint32_t pid, tid;
};

/* A `thread` below is an index into `all`. */
struct framework_threads {
    ARRAY(struct framework_thread) all;
    struct map by_tid;
};

/* Finds or adds a thread. NO_INDEX without memory. */
static inline uint32_t framework_thread_add(struct store *store, struct framework_threads *threads, uint32_t pid,
                                            uint32_t tid)
{
    uint32_t index = map_get(&threads->by_tid, tid);
    if (index != NO_INDEX)
        return index;
    index = (uint32_t)threads->all.count;
    if (array_add(store, &threads->all, (struct framework_thread){.pid = pid, .tid = tid}) ||
        map_put(store, &threads->by_tid, tid, index))
        return NO_INDEX;
    return index;
}

/* What joins the items of an op's types, shapes and stack. A stack has its innermost frame first. */
#define ITEM_SEPARATOR ";\r\n"

/* An operator, or any other named range. Texts that were not recorded are UNKNOWN_TEXT. */
struct framework_op {
    int64_t start_ns, end_ns;
    int64_t sequence; /* autograd's number, or -1 */
    uint32_t thread;
    uint32_t forward_thread : 30; /* of a backward op, the framework's own number for the forward thread; else 0 */
    uint32_t is_step : 1;         /* its name holds STEP_OP_PREFIX */
    uint32_t launches : 1;        /* derived: it is the op of a launch */
    string_id name, types, shapes, stack, modules, extra;
    uint32_t parent;  /* derived: the innermost op of its thread that encloses it, or NO_INDEX */
    uint32_t partner; /* derived: of a forward op its backward op and the reverse, or NO_INDEX */
};
typedef ARRAY(struct framework_op) framework_op_array;

#define STEP_OP_PREFIX "ProfilerStep#"

/* A task being put into the framework's queue, or taken out and launched by another thread. */
struct queue_span {
    int64_t start_ns, end_ns;
    uint64_t correlation; /* the same at both ends of the queue */
    uint32_t thread;
    string_id name;   /* of a dequeued task: aclnnAdd */
    string_id title;  /* derived: Enqueue@aclnnAdd */
    uint32_t partner; /* derived: the span at the queue's other end, or NO_INDEX */
};
typedef ARRAY(struct queue_span) queue_span_array;

struct python_frame {
    int64_t start_ns, end_ns;
    uint32_t thread;
    string_id name;
    uint32_t id, parent_id; /* they count the thread's calls and returns; an outermost frame's parent is 0 */
    uint32_t module_id;     /* which instance of an nn.Module's class, else NO_INDEX */
};
typedef ARRAY(struct python_frame) python_frame_array;

struct garbage_collection {
    int64_t start_ns, end_ns;
    uint32_t pid;
};
typedef ARRAY(struct garbage_collection) garbage_collection_array;

/* A tensor is freed first, and its block later, once no stream uses it. */
enum memory_action { MEMORY_ALLOCATE, MEMORY_FREE, MEMORY_BLOCK_FREE, MEMORY_ACTIONS };

/* A size or a stream that was not recorded. */
#define NO_VALUE INT64_MIN

struct memory_usage {
    int64_t allocated_bytes, reserved_bytes, active_bytes;
};

struct allocator_event {
    int64_t ns;
    uint64_t address;
    int64_t bytes, stream;
    struct memory_usage usage; /* of its allocator, afterwards */
    uint32_t thread;
    int8_t device; /* as the framework numbers them */
    uint8_t action;
    bool is_workspace; /* of the allocator for kernels' scratch memory */
    bool is_internal;  /* the framework owns the memory, and was not lent it */
};
typedef ARRAY(struct allocator_event) allocator_event_array;

#endif
