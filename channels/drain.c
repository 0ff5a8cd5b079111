#include "channels/drain.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "channels/threads.h"
#include "common/bytes.h"
#include "common/layout.h"

/*
 * Waking a thread costs more than the copying that it then does. So an event only tells a reader that data has begun
 * to flow, and from then on the reader sets its own pace. The timer also covers for events that another poller takes.
 */
#define POLL_PAUSE_NS (250 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (50 * MILLISECOND_NS)
#define LATE_NS (20 * MILLISECOND_NS)
#define SHORTEST_PAUSE_NS MILLISECOND_NS
#define HURRIED_PAUSE_NS (200 * MICROSECOND_NS)
#define HURRY_NS (20 * MILLISECOND_NS)
#define RATE_WINDOW_NS (100 * MILLISECOND_NS)
#define NAMES_MARKER "###drv_hashdata###"

enum { AICPU_CHANNEL = 143, POLL_TIMEOUT_S = 5, WORTH_WRITING_BYTES = 2 << 20 };

struct ring {
    struct ring *next;
    uint32_t channel, flags, record_bytes, size_bytes;
    struct stream *streams[CAPTURE_SLOTS];
    bool names_follow, has_failed;
    uint64_t drained_ns;
    uint64_t window_ns, window_bytes, bytes_per_second; /* the rate over the last whole window */
    uint32_t carried_bytes;
    char carried[RECORD_LIMIT_BYTES]; /* the start of a record that a read cut */
};

struct drain {
    uint32_t device;
    struct bell bell;
    _Atomic uint64_t hurry_until_ns, activity_ns;
    pthread_mutex_t lock; /* held while reading */
    struct ring *rings;
    uint64_t pause_ns;   /* that the last round planned */
    struct block *spill; /* takes what the pool has no room for: the ring must be emptied all the same */
};

void (*drain_name_handler)(const char *name, size_t length);

static _Atomic uint64_t host_activity_ns;
static struct drain *_Atomic drains[DEVICE_LIMIT];
static struct {
    struct bell bell;
    atomic_int running_channels;
    bool started;
} poller;

static void *run_poller(void *unused)
{
    (void)unused;
    const struct driver *driver = driver_get(NULL);
    for (;;) {
        /* With no channel running, poll fails at once. */
        while (poller.running_channels == 0)
            bell_wait(&poller.bell, NEVER_NS);
        struct poll_event events[CHANNEL_LIMIT];
        int count = driver->poll(events, CHANNEL_LIMIT, POLL_TIMEOUT_S);
        uint64_t rung = 0;
        for (int i = 0; i < MIN(count, CHANNEL_LIMIT); i++) {
            uint32_t device = events[i].device;
            if (device < DEVICE_LIMIT && drains[device] && !(rung >> device & 1))
                bell_ring(&drains[device]->bell);
            rung |= UINT64_C(1) << device % DEVICE_LIMIT;
        }
        if (count)
            sleep_ns(POLL_PAUSE_NS);
    }
    return NULL;
}

void drain_count_channel(int change)
{
    poller.running_channels += change;
    bell_ring(&poller.bell);
}

/* From the marker on, the AI CPU's records hold comma-separated names. Cuts them off the block. */
static void take_names(struct ring *ring, struct block *block)
{
    enum { TEXT_BYTES = ADDITIONAL_BYTES - HOST_HEADER_BYTES };
    uint32_t length = block->length;
    for (uint32_t at = 0; at + ADDITIONAL_BYTES <= length; at += ADDITIONAL_BYTES) {
        const char *text = block->bytes + at + HOST_HEADER_BYTES, *end = text + strnlen(text, TEXT_BYTES);
        const char *marker = memmem(text, end - text, NAMES_MARKER, strlen(NAMES_MARKER));
        if (!marker && !ring->names_follow)
            continue;
        ring->names_follow = true;
        block->length = MIN(block->length, at);
        for (text = marker ? marker + strlen(NAMES_MARKER) : text; text < end; text++) {
            const char *comma = memchr(text, ',', end - text), *name = text;
            text = comma ? comma : end;
            if (text > name && drain_name_handler)
                drain_name_handler(name, text - name);
        }
    }
}

/* Takes the block over. */
static void deliver(struct drain *drain, struct ring *ring, struct block *block)
{
    struct stream *owner = NULL;
    for (size_t i = 0; i < CAPTURE_SLOTS && block->length; i++) {
        if (ring->streams[i] && block == drain->spill)
            stream_count_drop(ring->streams[i], block->length);
        else if (ring->streams[i] && owner)
            stream_copy(ring->streams[i], block);
        else if (ring->streams[i])
            owner = ring->streams[i];
    }
    if (owner)
        stream_submit(owner, block);
    else if (block != drain->spill)
        block_free(block);
}

static struct block *begin_block(struct drain *drain, const struct ring *ring)
{
    struct block *block = block_take(SHARE_DEVICE);
    block = block ? block : drain->spill;
    memcpy(block->bytes, ring->carried, ring->carried_bytes);
    block->length = ring->carried_bytes;
    return block;
}

static void note_read_failure(const struct drain *drain, struct ring *ring, int status)
{
    /* A channel that is starting or stopping is not running. */
    if (status == DRIVER_NOT_RUNNING || ring->has_failed)
        return;
    ring->has_failed = true;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        if (ring->streams[i])
            writer_fault(stream_writer(ring->streams[i]), FAULT_CHANNEL_FAILED,
                         "device %u: cannot read channel %u: %s (%d)", drain->device, ring->channel,
                         driver_status_text(status), status);
}

/* Reads until the ring is empty, or has given its whole size, so that the others get their turn. */
static uint64_t read_ring(struct drain *drain, struct ring *ring)
{
    const struct driver *driver = driver_get(NULL);
    uint64_t total = 0;
    int got = 1;
    while (got > 0 && total < ring->size_bytes) {
        struct block *block = begin_block(drain, ring);
        while (block->length < block->capacity &&
               (got = driver->read(drain->device, ring->channel, block->bytes + block->length,
                                   block->capacity - block->length)) > 0) {
            block->length += got;
            total += got;
        }
        ring->carried_bytes = block->length % ring->record_bytes;
        block->length -= ring->carried_bytes;
        memcpy(ring->carried, block->bytes + block->length, ring->carried_bytes);
        if (ring->flags & CHANNEL_AI_CPU)
            take_names(ring, block);
        deliver(drain, ring, block);
    }
    if (got < 0)
        note_read_failure(drain, ring, got);
    return total;
}

/*
 * After an overflow the ring shows only the backlog modulo its size. So one is probable if the ring was found nearly
 * full, or if the reader was kept away for longer than the recent rate takes to fill it.
 */
static bool probably_overflowed(const struct drain *drain, const struct ring *ring, uint64_t backlog_bytes,
                                uint64_t gap_ns)
{
    uint64_t expected_bytes = ring->bytes_per_second * (gap_ns / MILLISECOND_NS) / 1000;
    return backlog_bytes >= ring->size_bytes - ring->size_bytes / 16 ||
           (gap_ns > drain->pause_ns + LATE_NS && expected_bytes >= ring->size_bytes);
}

/* Returns how long the ring can be left alone: at its present rate, until it is an eighth full. */
static uint64_t drain_ring(struct drain *drain, struct ring *ring)
{
    uint64_t backlog_bytes = read_ring(drain, ring), now = now_ns(), gap_ns = now - ring->drained_ns;
    struct ring_health found = {ring->channel, ring->size_bytes, MIN(backlog_bytes, ring->size_bytes), gap_ns,
                                probably_overflowed(drain, ring, backlog_bytes, gap_ns)};
    ring->drained_ns = now;
    if (backlog_bytes && ring->flags & CHANNEL_FLUSHED)
        drain->activity_ns = now;
    ring->window_bytes += backlog_bytes;
    if (now - ring->window_ns >= RATE_WINDOW_NS) {
        ring->bytes_per_second = ring->window_bytes * 1000 / ((now - ring->window_ns) / MILLISECOND_NS);
        ring->window_ns = now;
        ring->window_bytes = 0;
    }
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        if (ring->streams[i])
            stream_note_drain(ring->streams[i], &found);
    return backlog_bytes ? gap_ns * (ring->size_bytes / 8) / backlog_bytes : NEVER_NS;
}

/* Returns the time until the next round. */
static uint64_t drain_rings(struct drain *drain, size_t worth_writing_bytes)
{
    struct writer *writers[CAPTURE_SLOTS] = {0};
    pthread_mutex_lock(&drain->lock);
    uint64_t pause_ns = drain->rings ? LONGEST_PAUSE_NS : NEVER_NS;
    for (struct ring *ring = drain->rings; ring; ring = ring->next) {
        uint64_t safe_ns = drain_ring(drain, ring);
        pause_ns = MIN(pause_ns, MAX(safe_ns, SHORTEST_PAUSE_NS));
        for (size_t i = 0; i < CAPTURE_SLOTS; i++)
            if (ring->streams[i])
                writers[i] = stream_writer(ring->streams[i]);
    }
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        if (writers[i] && writer_backlog_bytes(writers[i]) >= worth_writing_bytes)
            writer_wake(writers[i]);
    drain->pause_ns = MIN(pause_ns, LONGEST_PAUSE_NS);
    pthread_mutex_unlock(&drain->lock);
    return pause_ns;
}

static void *run_reader(void *argument)
{
    struct drain *drain = argument;
    for (;;) {
        size_t small_pool_bytes = pool_limit() / 16;
        uint64_t pause_ns = drain_rings(drain, MIN(WORTH_WRITING_BYTES, small_pool_bytes)), now = now_ns();
        if (pause_ns != NEVER_NS && now < drain->hurry_until_ns)
            pause_ns = HURRIED_PAUSE_NS;
        bell_wait(&drain->bell, pause_ns == NEVER_NS ? NEVER_NS : next_beat_ns(now, pause_ns));
    }
    return NULL;
}

struct drain *drain_start(uint32_t device, struct error *error)
{
    if (!poller.started) {
        bell_init(&poller.bell);
        if (thread_start("npuprof-poll", run_poller, NULL, error))
            return NULL;
        poller.started = true;
    }
    if (drains[device])
        return drains[device];
    struct drain *drain = calloc(1, sizeof *drain);
    struct block *spill = calloc(1, POOL_BUFFER_BYTES);
    if (drain && spill) {
        spill->capacity = POOL_BUFFER_BYTES - sizeof *spill;
        drain->device = device;
        drain->spill = spill;
        pthread_mutex_init(&drain->lock, NULL);
        bell_init(&drain->bell);
        if (thread_start("npuprof-read", run_reader, drain, error) == 0) {
            drains[device] = drain;
            return drain;
        }
    } else {
        error_no_memory(error);
    }
    free(drain);
    free(spill);
    return NULL;
}

static struct ring **find_ring(struct drain *drain, uint32_t channel)
{
    struct ring **link = &drain->rings;
    while (*link && (*link)->channel != channel)
        link = &(*link)->next;
    return link;
}

int drain_open_ring(struct drain *drain, const struct request *request, struct error *error)
{
    struct ring *ring = calloc(1, sizeof *ring);
    if (!ring)
        return error_no_memory(error);
    ring->channel = request->channel;
    ring->flags = request->flags;
    ring->record_bytes = request->record_bytes;
    ring->size_bytes = request->channel == AICPU_CHANNEL ? AICPU_RING_BYTES : RING_BYTES;
    ring->drained_ns = ring->window_ns = now_ns();
    pthread_mutex_lock(&drain->lock);
    *find_ring(drain, request->channel) = ring;
    pthread_mutex_unlock(&drain->lock);
    bell_ring(&drain->bell);
    return 0;
}

void drain_close_ring(struct drain *drain, uint32_t channel)
{
    pthread_mutex_lock(&drain->lock);
    struct ring **link = find_ring(drain, channel), *ring = *link;
    if (ring) {
        /* The rest of this record never came. It is kept for the parser to name. */
        deliver(drain, ring, begin_block(drain, ring));
        *link = ring->next;
    }
    pthread_mutex_unlock(&drain->lock);
    free(ring);
}

void drain_route(struct drain *drain, uint32_t channel, unsigned slot, struct stream *stream)
{
    pthread_mutex_lock(&drain->lock);
    struct ring *ring = *find_ring(drain, channel);
    /* The AI CPU's two channels share a stream, and its records do not count on from each other. */
    if (ring && stream && stream != ring->streams[slot] && !(ring->flags & CHANNEL_AI_CPU))
        stream_restart(stream);
    if (ring)
        ring->streams[slot] = stream;
    pthread_mutex_unlock(&drain->lock);
}

void drain_now(struct drain *drain)
{
    drain_rings(drain, 1);
}

uint64_t drain_last_activity_ns(const struct drain *drain)
{
    uint64_t device_ns = drain->activity_ns, host_ns = host_activity_ns;
    return MAX(device_ns, host_ns);
}

void drain_note_host_activity(void)
{
    host_activity_ns = now_ns();
}

void drain_hurry(struct drain *drain)
{
    drain->hurry_until_ns = now_ns() + HURRY_NS;
    bell_ring(&drain->bell);
}
