/*
 * Host records between a report call and the gatherer. Each thread appends to a chain of chunks of its own, with no
 * lock and no system call until a chunk is full. The gatherer reads a chain without its owner's help.
 */
#ifndef COLLECTOR_QUEUES_H
#define COLLECTOR_QUEUES_H

#include <stdatomic.h>
#include <string.h>

#include "channels/collector_stats.h"
#include "channels/pool.h"
#include "channels/threads.h"

/* A record in a chunk follows one of these, and is padded to a multiple of its size. */
struct entry {
    uint32_t size;
    uint8_t kind;
    bool aging;
    uint16_t withheld; /* a bit for each capture that is not to get it */
};

struct chunk {
    struct chunk *_Atomic next; /* once it is set, `filled` is final */
    _Atomic size_t filled;
    char bytes[];
};

enum { CHUNK_BYTES = POOL_BUFFER_BYTES - sizeof(struct chunk), LONGEST_RECORD_BYTES = 65536 };

enum intake { INTAKE_CLOSED, INTAKE_DROPS, INTAKE_WAITS };

#define FAST_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
extern _Atomic enum intake queues_intake __attribute__((visibility("hidden")));
extern FAST_THREAD_LOCAL struct chunk *queues_own_chunk __attribute__((visibility("hidden")));
/* The captures that have had the unaging records which this thread now reports. */
extern FAST_THREAD_LOCAL uint16_t queues_withheld __attribute__((visibility("hidden")));

/* The calling thread's next chunk; NULL if the record is dropped. */
struct chunk *queues_grow(enum host_kind kind);
void queues_count_drop(enum host_kind kind);

static inline size_t entry_bytes(size_t size)
{
    return sizeof(struct entry) + (size + sizeof(struct entry) - 1) / sizeof(struct entry) * sizeof(struct entry);
}

static inline bool queues_are_open(void)
{
    return atomic_load_explicit(&queues_intake, memory_order_relaxed) != INTAKE_CLOSED;
}

static inline __attribute__((always_inline)) void queue_put(enum host_kind kind, bool aging, const void *record,
                                                            size_t size)
{
    if (!queues_are_open())
        return;
    struct chunk *chunk = queues_own_chunk;
    size_t filled = chunk ? atomic_load_explicit(&chunk->filled, memory_order_relaxed) : CHUNK_BYTES;
    if (__builtin_expect(filled + entry_bytes(size) > CHUNK_BYTES, false)) {
        if (!(chunk = queues_grow(kind)))
            return;
        filled = 0;
    }
    struct entry entry = {size, kind, aging, aging ? 0 : queues_withheld};
    memcpy(chunk->bytes + filled, &entry, sizeof entry);
    memcpy(chunk->bytes + filled + sizeof(struct entry), record, size);
    atomic_store_explicit(&chunk->filled, filled + entry_bytes(size), memory_order_release);
}

/* The rest is for the gatherer, one thread at a time. */

/* Before the intake first opens. The bell rings when records pile up. */
int queues_init(struct bell *bell, struct error *error);
/*
 * Hands over what every thread has reported so far, as runs of entries. `consume` returns false to leave a run for
 * later. Returns false if any was left.
 */
bool queues_drain(bool (*consume)(const char *entries, size_t length));
/* The drops since the last call. False if there were none. */
bool queues_take_drops(uint64_t drops[KIND_COUNT]);

#endif
