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
    uint16_t withheld; /* a bit for each capture that is not to get it; only the gatherer sets any */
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
        chunk = queues_grow(kind);
        if (!chunk)
            return;
        filled = 0;
    }
    struct entry entry = {.size = size, .kind = kind, .aging = aging};
    memcpy(chunk->bytes + filled, &entry, sizeof entry);
    memcpy(chunk->bytes + filled + sizeof(struct entry), record, size);
    atomic_store_explicit(&chunk->filled, filled + entry_bytes(size), memory_order_release);
}

/* Ends the gatherer's wait, or its next one. It takes no lock, so a signal handler may call it. */
void queues_wake_gatherer(void);

/* The rest is for the gatherer, one thread at a time. */

/* Before the intake first opens. */
int queues_init(struct error *error);
/* Returns at the deadline, or earlier when records pile up. */
void queues_wait(uint64_t deadline_ns);
/*
 * Hands over what every thread has reported so far, as runs of entries. `consume` returns false to leave a run for
 * later. Returns false if any was left.
 */
bool queues_drain(bool (*consume)(const char *entries, size_t length));
/* The drops since the last call. False if there were none. */
bool queues_take_drops(uint64_t drops[KIND_COUNT]);

#endif
