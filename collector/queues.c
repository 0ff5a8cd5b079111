#include "collector/queues.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WAIT_NS (500 * MICROSECOND_NS)
/* A thread wakes the gatherer each time it has filled this fraction of the pool. */
enum { WAKES_PER_POOL = 64 };

struct queue {
    struct queue *next;
    atomic_size_t full_chunks;
    atomic_bool is_orphan; /* its thread has ended */
    struct chunk *oldest;  /* this and the next are the gatherer's */
    size_t read_bytes;
};

_Atomic enum intake queues_intake;
FAST_THREAD_LOCAL struct chunk *queues_own_chunk;
static FAST_THREAD_LOCAL struct queue *own_queue;

static struct queue *_Atomic newcomers;
static struct queue *known;
static _Atomic uint64_t dropped[KIND_COUNT];
static _Atomic uint32_t gatherer_is_wanted; /* a futex */
static atomic_bool is_initialised;
static pthread_key_t exit_key;

static void leave_queue(void *queue)
{
    own_queue = NULL;
    queues_own_chunk = NULL;
    ((struct queue *)queue)->is_orphan = true;
}

int queues_init(struct error *error)
{
    if (is_initialised)
        return 0;
    errno = pthread_key_create(&exit_key, leave_queue);
    if (errno)
        return error_errno(error, "cannot create a thread key");
    is_initialised = true;
    return 0;
}

void queues_wake_gatherer(void)
{
    if (!atomic_exchange(&gatherer_is_wanted, true))
        syscall(SYS_futex, &gatherer_is_wanted, FUTEX_WAKE_PRIVATE, 1);
}

void queues_wait(uint64_t deadline_ns)
{
    struct timespec deadline = {.tv_sec = deadline_ns / SECOND_NS, .tv_nsec = deadline_ns % SECOND_NS};
    syscall(SYS_futex, &gatherer_is_wanted, FUTEX_WAIT_BITSET_PRIVATE, false, &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    gatherer_is_wanted = false;
}

void queues_count_drop(enum host_kind kind)
{
    atomic_fetch_add_explicit(&dropped[kind], 1, memory_order_relaxed);
}

static struct chunk *take_chunk(enum pool_share share)
{
    struct chunk *chunk = pool_take(share);
    if (chunk) {
        atomic_init(&chunk->next, NULL);
        atomic_init(&chunk->filled, 0);
    }
    return chunk;
}

static struct chunk *first_chunk(void)
{
    if (!is_initialised)
        return NULL;
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    struct chunk *chunk = take_chunk(SHARE_ALWAYS);
    if (!chunk) {
        free(queue);
        return NULL;
    }
    queue->oldest = chunk;
    own_queue = queue;
    pthread_setspecific(exit_key, queue);
    queue->next = newcomers;
    while (!atomic_compare_exchange_weak(&newcomers, &queue->next, queue))
        continue;
    return chunk;
}

/* A thread may always have two chunks. Otherwise quiet threads could hold the whole pool for ever. */
static enum pool_share share_of(const struct queue *queue)
{
    if (queue->full_chunks == 0)
        return SHARE_ALWAYS;
    return SHARE_HOST;
}

static struct chunk *next_chunk(struct queue *queue)
{
    struct chunk *chunk;
    while (!(chunk = take_chunk(share_of(queue)))) {
        if (queues_intake != INTAKE_WAITS)
            return NULL;
        queues_wake_gatherer();
        sleep_ns(WAIT_NS);
    }
    size_t full_chunks = ++queue->full_chunks;
    queues_own_chunk->next = chunk;
    if (full_chunks % (pool_limit() / WAKES_PER_POOL / POOL_BUFFER_BYTES + 1) == 0)
        queues_wake_gatherer();
    return chunk;
}

struct chunk *queues_grow(enum host_kind kind)
{
    int saved = errno;
    struct chunk *chunk;
    if (own_queue)
        chunk = next_chunk(own_queue);
    else
        chunk = first_chunk();
    if (chunk)
        queues_own_chunk = chunk;
    else
        queues_count_drop(kind);
    errno = saved;
    return chunk;
}

/* Stops at the chunk that was the newest at the start, so that a busy thread cannot keep the gatherer to itself. */
static bool drain_queue(struct queue *queue, bool (*consume)(const char *entries, size_t length))
{
    for (size_t full_chunks = queue->full_chunks;; full_chunks--) {
        struct chunk *chunk = queue->oldest, *next = chunk->next;
        size_t filled = atomic_load_explicit(&chunk->filled, memory_order_acquire);
        if (filled > queue->read_bytes && !consume(chunk->bytes + queue->read_bytes, filled - queue->read_bytes))
            return false;
        queue->read_bytes = filled;
        if (!next || !full_chunks)
            return true;
        queue->oldest = next;
        queue->read_bytes = 0;
        queue->full_chunks--;
        pool_give(chunk);
    }
}

bool queues_drain(bool (*consume)(const char *entries, size_t length))
{
    for (struct queue *queue = atomic_exchange(&newcomers, NULL), *next; queue; queue = next) {
        next = queue->next;
        queue->next = known;
        known = queue;
    }
    bool complete = true;
    for (struct queue **link = &known, *queue; (queue = *link);) {
        /* Read first: only a thread that had ended before the draining can have added nothing since. */
        bool was_orphan = queue->is_orphan;
        bool drained = drain_queue(queue, consume);
        complete &= drained;
        if (was_orphan && drained) {
            *link = queue->next;
            pool_give(queue->oldest);
            free(queue);
        } else {
            link = &queue->next;
        }
    }
    return complete;
}

bool queues_take_drops(uint64_t drops[KIND_COUNT])
{
    uint64_t any = 0;
    for (size_t i = 0; i < KIND_COUNT; i++) {
        drops[i] = atomic_exchange(&dropped[i], 0);
        any |= drops[i];
    }
    return any;
}
