/*
 * A device's task scheduler, as CANN's own runtime drives it: through queues of 64-byte entries.
 *
 * An entry runs inside the call that submits it, on the real clock, and one task at a time on each device. So a queue
 * is always empty, and a task that waits for an event or a notification never has to.
 */
#ifndef TOOLS_SIM_DRIVER_SCHEDULER_H
#define TOOLS_SIM_DRIVER_SCHEDULER_H

#include "tools/sim/driver/driver.h"
#include "tools/sim/hal_runtime.h"

enum { ENTRY_BYTES = 64, COMPLETION_BYTES = 32, QUEUE_LIMIT = 2048, STREAM_LIMIT = 32768, NO_GRAPH = -1 };
/* The firmware's version, by which the runtime decides what it may send. 8.5.0 and 9.1 know none above this. */
enum { FIRMWARE_VERSION = 35 };

enum id_kind { ID_STREAM, ID_EVENT, ID_GRAPH, ID_NOTIFY, ID_CACHE_OPERATION, ID_QUEUE, ID_COMPLETION_QUEUE, ID_KINDS };

struct queue {
    uint8_t *own_entries;
    uint8_t *entries; /* its own, or those of the graph's stream that it was lent to */
    uint32_t depth, tail;
};

struct completion {
    struct completion *next;
    uint32_t stream;
    uint8_t bytes[COMPLETION_BYTES];
};

struct stream {
    bool in_graph; /* its entries wait in the queue, and run each time that the graph does */
    uint16_t graph, queue;
};

/* Its lock is taken before the device's. */
struct scheduler {
    pthread_mutex_t lock;
    uint32_t device;
    bool taken_ids[ID_KINDS][STREAM_LIMIT];
    struct queue queues[QUEUE_LIMIT];
    struct stream streams[STREAM_LIMIT];
    uint32_t stream_end; /* above every stream id that was given out */
    struct completion *completions;
    uint8_t *progress; /* HWTS only: memory shared with the runtime, with each stream's last task */
    uint64_t tasks_run;
};

struct copy {
    const void *source;
    void *target;
    uint64_t bytes;
};

/* A queue entry, decoded. */
struct work {
    struct vnpu_task task; /* without its times */
    const char *code;      /* of a kernel */
    struct copy copy;
    int32_t graph; /* that it runs in, or NO_GRAPH */
};

static inline void *load_address(const uint8_t *entry, size_t offset)
{
    void *address;
    memcpy(&address, entry + offset, sizeof address);
    return address;
}

/* Both schedulers lay a mark out alike. */
static inline struct vnpu_mark load_mark(const uint8_t *body)
{
    enum { INDEX_AT = 0, GRAPH_AT = 8, TAG_AT = 16 };
    return (struct vnpu_mark){
        .index = load_u64(body, INDEX_AT), .model = load_u64(body, GRAPH_AT), .tag = load_u16(body, TAG_AT)};
}

/* memory.c: how much device memory follows an address, which is 0 for any other memory. */
size_t device_bytes_at(const void *address);

/* queues.c: returns a zeroed completion to fill, which the runtime gets when it asks about that stream. */
uint8_t *add_completion(struct scheduler *scheduler, uint32_t stream);

/* stars.c and hwts.c: each takes one entry that was just put into a queue. */
void stars_submit(struct scheduler *scheduler, uint32_t queue, const uint8_t *entry);
void hwts_submit(struct scheduler *scheduler, const uint8_t *entry);

/* work.c: runs a task now, and returns its last tick. */
uint64_t work_run(struct scheduler *scheduler, struct work *work);

#endif
