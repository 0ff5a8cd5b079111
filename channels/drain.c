#include "channels/drain.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "channels/os_samplers.h"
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
#define HELP_MARGIN_NS (2 * MILLISECOND_NS)
#define SHORTEST_PAUSE_NS MILLISECOND_NS
#define HURRIED_PAUSE_NS (200 * MICROSECOND_NS)
#define HURRY_NS (20 * MILLISECOND_NS)
#define RATE_WINDOW_NS (100 * MILLISECOND_NS)
#define NAMES_MARKER "###drv_hashdata###"

enum { POLL_TIMEOUT_S = 5, WORTH_WRITING_BYTES = 2 << 20 };

struct ring {
    struct ring *next;
    uint32_t channel, flags, record_bytes, size_bytes;
    struct stream *streams[ROUTE_LIMIT];
    bool names_follow, has_failed;
    uint64_t emptied_ns;                                /* just before the read that last found it empty */
    uint64_t window_ns, window_bytes, bytes_per_second; /* the rate over the last whole window */
    uint32_t carried_bytes;
    char carried[RECORD_LIMIT_BYTES]; /* the start of a record that a read cut */
};

/* The list of rings changes under both locks, the read lock first. */
struct drain {
    uint32_t device;
    struct bell bell;
    _Atomic uint64_t hurry_until_ns, activity_ns;
    _Atomic uint64_t help_after_ns; /* when another device's reader should step in; 0 for never */
    pthread_mutex_t read_lock;      /* held for a whole round, and so inside the driver */
    pthread_mutex_t route_lock;     /* held while the rings' streams are used, and never inside the driver */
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

static void wake_readers(const struct poll_event *events, int count)
{
    bool is_woken[DEVICE_LIMIT] = {false};
    for (int i = 0; i < MIN(count, CHANNEL_LIMIT); i++) {
        uint32_t device = events[i].device;
        if (device >= DEVICE_LIMIT || is_woken[device] || !drains[device])
            continue;
        is_woken[device] = true;
        bell_ring(&drains[device]->bell);
    }
}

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
        wake_readers(events, count);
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

static void hand_over_names(const char *text, const char *end)
{
    while (text < end) {
        const char *comma = memchr(text, ',', end - text);
        const char *name_end = comma ? comma : end;
        if (name_end > text && drain_name_handler)
            drain_name_handler(text, name_end - text);
        text = name_end + 1;
    }
}

/* From the marker on, the AI CPU's records hold comma-separated names. Cuts them off the block. */
static void take_names(struct ring *ring, struct block *block)
{
    enum { TEXT_BYTES = ADDITIONAL_BYTES - HOST_HEADER_BYTES };
    uint32_t length = block->length;
    for (uint32_t at = 0; at + ADDITIONAL_BYTES <= length; at += ADDITIONAL_BYTES) {
        const char *text = block->bytes + at + HOST_HEADER_BYTES, *end = text + strnlen(text, TEXT_BYTES);
        const char *marker = memmem(text, end - text, NAMES_MARKER, strlen(NAMES_MARKER));
        if (marker) {
            ring->names_follow = true;
            text = marker + strlen(NAMES_MARKER);
        }
        if (ring->names_follow) {
            block->length = MIN(block->length, at);
            hand_over_names(text, end);
        }
    }
}

/* Takes the block over. One stream gets the block itself, and the others get copies. */
static void deliver(struct drain *drain, struct ring *ring, struct block *block)
{
    bool is_spilled = block == drain->spill;
    struct stream *owner = NULL;
    pthread_mutex_lock(&drain->route_lock);
    for (size_t i = 0; i < ROUTE_LIMIT && block->length; i++) {
        struct stream *stream = ring->streams[i];
        if (!stream)
            continue;
        if (ring->channel == OS_SAMPLERS_CHANNEL)
            os_samplers_unpack(stream, drain->device, block->bytes, block->length);
        else if (is_spilled)
            stream_count_drop(stream, block->length);
        else if (owner)
            stream_copy(stream, block);
        else
            owner = stream;
    }
    if (owner)
        stream_submit(owner, block);
    pthread_mutex_unlock(&drain->route_lock);
    if (!owner && !is_spilled)
        block_free(block);
}

static struct block *begin_block(struct drain *drain, const struct ring *ring)
{
    struct block *block = block_take(SHARE_DEVICE);
    if (!block)
        block = drain->spill;
    memcpy(block->bytes, ring->carried, ring->carried_bytes);
    block->length = ring->carried_bytes;
    return block;
}

/* A read ends wherever the data does, also inside a record. That part waits for the next block. */
static void end_block(struct drain *drain, struct ring *ring, struct block *block)
{
    ring->carried_bytes = block->length % ring->record_bytes;
    block->length -= ring->carried_bytes;
    memcpy(ring->carried, block->bytes + block->length, ring->carried_bytes);
    if (ring->flags & CHANNEL_AI_CPU)
        take_names(ring, block);
    deliver(drain, ring, block);
}

static void enter_read_failure(struct drain *drain, struct ring *ring, int status)
{
    /* A channel that is starting or stopping is not running. */
    if (status == DRIVER_NOT_RUNNING || ring->has_failed)
        return;
    ring->has_failed = true;
    pthread_mutex_lock(&drain->route_lock);
    for (size_t i = 0; i < ROUTE_LIMIT; i++) {
        if (ring->streams[i])
            writer_fault(stream_writer(ring->streams[i]), FAULT_CHANNEL_FAILED,
                         "device %u: cannot read channel %u: %s (%d)", drain->device, ring->channel,
                         driver_status_text(status), status);
    }
    pthread_mutex_unlock(&drain->route_lock);
}

/* Returns false if the ring has no more. */
static bool fill_block(struct drain *drain, struct ring *ring, struct block *block)
{
    const struct driver *driver = driver_get(NULL);
    while (block->length < block->capacity) {
        ring->emptied_ns = now_ns();
        char *end = block->bytes + block->length;
        int got = driver->read(drain->device, ring->channel, end, block->capacity - block->length);
        if (got < 0)
            enter_read_failure(drain, ring, got);
        if (got <= 0)
            return false;
        block->length += got;
    }
    return true;
}

/* Reads until the ring is empty, or has given its whole size, so that the others get their turn. */
static uint64_t read_ring(struct drain *drain, struct ring *ring)
{
    uint64_t total_bytes = 0;
    bool has_more = true;
    while (has_more && total_bytes < ring->size_bytes) {
        struct block *block = begin_block(drain, ring);
        has_more = fill_block(drain, ring, block);
        total_bytes += block->length - ring->carried_bytes;
        end_block(drain, ring, block);
    }
    return total_bytes;
}

/*
 * After an overflow the ring shows only the backlog modulo its size. So one is probable if the ring was found nearly
 * full, or if the reader was kept away for longer than the recent rate takes to fill it. The parser
 * does not depend on this guess: it looks for what is missing.
 */
static bool probably_overflowed(const struct drain *drain, const struct ring *ring, uint64_t backlog_bytes,
                                uint64_t gap_ns)
{
    uint64_t expected_bytes = ring->bytes_per_second * (gap_ns / MILLISECOND_NS) / 1000;
    return backlog_bytes >= ring->size_bytes - ring->size_bytes / 16 ||
           (gap_ns > drain->pause_ns + LATE_NS && expected_bytes >= ring->size_bytes);
}

static void record_health(struct drain *drain, const struct ring *ring, const struct ring_health *health)
{
    pthread_mutex_lock(&drain->route_lock);
    for (size_t i = 0; i < ROUTE_LIMIT; i++) {
        if (ring->streams[i])
            stream_record_drain(ring->streams[i], health);
    }
    pthread_mutex_unlock(&drain->route_lock);
}

static void update_rate(struct ring *ring, uint64_t read_bytes, uint64_t now)
{
    ring->window_bytes += read_bytes;
    if (now - ring->window_ns < RATE_WINDOW_NS)
        return;
    ring->bytes_per_second = ring->window_bytes * 1000 / ((now - ring->window_ns) / MILLISECOND_NS);
    ring->window_ns = now;
    ring->window_bytes = 0;
}

/* Returns how long the ring can be left alone: at its present rate, until it is an eighth full. */
static uint64_t drain_ring(struct drain *drain, struct ring *ring)
{
    uint64_t last_emptied_ns = ring->emptied_ns;
    uint64_t backlog_bytes = read_ring(drain, ring);
    uint64_t now = now_ns(), gap_ns = now - last_emptied_ns;
    struct ring_health health = {
        .channel = ring->channel,
        .ring_bytes = ring->size_bytes,
        .highest_backlog_bytes = MIN(backlog_bytes, ring->size_bytes),
        .longest_gap_ns = gap_ns,
        .probable_overflows = probably_overflowed(drain, ring, backlog_bytes, gap_ns),
    };
    record_health(drain, ring, &health);
    update_rate(ring, backlog_bytes, now);
    if (!backlog_bytes)
        return NEVER_NS;
    if (ring->flags & CHANNEL_FLUSHED)
        drain->activity_ns = now;
    return gap_ns * (ring->size_bytes / 8) / backlog_bytes;
}

/* The writer of the capture that a route leads to, or NULL. */
static struct writer *writer_of_route(const struct drain *drain, size_t route)
{
    for (const struct ring *ring = drain->rings; ring; ring = ring->next) {
        if (ring->streams[route])
            return stream_writer(ring->streams[route]);
    }
    return NULL;
}

static void wake_writers(struct drain *drain, size_t worth_writing_bytes)
{
    pthread_mutex_lock(&drain->route_lock);
    for (size_t route = 0; route < ROUTE_LIMIT; route++) {
        struct writer *writer = writer_of_route(drain, route);
        if (writer && writer_backlog_bytes(writer) >= worth_writing_bytes)
            writer_wake(writer);
    }
    pthread_mutex_unlock(&drain->route_lock);
}

/* With the read lock held. Returns the time until the next round, or NEVER_NS if there is no ring. */
static uint64_t run_round(struct drain *drain, size_t worth_writing_bytes)
{
    uint64_t pause_ns = NEVER_NS;
    for (struct ring *ring = drain->rings; ring; ring = ring->next) {
        uint64_t safe_ns = drain_ring(drain, ring);
        safe_ns = MAX(safe_ns, SHORTEST_PAUSE_NS);
        safe_ns = MIN(safe_ns, LONGEST_PAUSE_NS);
        pause_ns = MIN(pause_ns, safe_ns);
    }
    wake_writers(drain, worth_writing_bytes);
    drain->pause_ns = MIN(pause_ns, LONGEST_PAUSE_NS);
    drain->help_after_ns = drain->rings ? now_ns() + pause_ns + HELP_MARGIN_NS : 0;
    return pause_ns;
}

static uint64_t drain_rings(struct drain *drain, size_t worth_writing_bytes)
{
    pthread_mutex_lock(&drain->read_lock);
    uint64_t pause_ns = run_round(drain, worth_writing_bytes);
    pthread_mutex_unlock(&drain->read_lock);
    return pause_ns;
}

/*
 * On overloaded cores, a thread can wait for its turn for longer than a ring takes to fill. So a reader that has the
 * processor also serves the devices whose readers are late.
 */
static void help_late_readers(size_t worth_writing_bytes)
{
    for (uint32_t device = 0; device < DEVICE_LIMIT; device++) {
        struct drain *other = drains[device];
        if (!other)
            continue;
        uint64_t help_after_ns = other->help_after_ns;
        if (!help_after_ns || now_ns() < help_after_ns || pthread_mutex_trylock(&other->read_lock))
            continue;
        run_round(other, worth_writing_bytes);
        pthread_mutex_unlock(&other->read_lock);
    }
}

static uint64_t next_round_ns(const struct drain *drain, uint64_t pause_ns)
{
    if (pause_ns == NEVER_NS)
        return NEVER_NS;
    uint64_t now = now_ns();
    if (now < drain->hurry_until_ns)
        return next_beat_ns(now, HURRIED_PAUSE_NS);
    return next_beat_ns(now, pause_ns);
}

static void *run_reader(void *argument)
{
    struct drain *drain = argument;
    for (;;) {
        size_t small_pool_bytes = pool_limit() / 16;
        size_t worth_writing_bytes = MIN(WORTH_WRITING_BYTES, small_pool_bytes);
        uint64_t pause_ns = drain_rings(drain, worth_writing_bytes);
        help_late_readers(worth_writing_bytes);
        bell_wait(&drain->bell, next_round_ns(drain, pause_ns));
    }
    return NULL;
}

static int start_poller(struct error *error)
{
    if (poller.started)
        return 0;
    bell_init(&poller.bell);
    if (thread_start("npuprof-poll", run_poller, NULL, error))
        return -1;
    poller.started = true;
    return 0;
}

static struct drain *new_drain(uint32_t device)
{
    struct drain *drain = calloc(1, sizeof *drain);
    struct block *spill = calloc(1, POOL_BUFFER_BYTES);
    if (!drain || !spill) {
        free(drain);
        free(spill);
        return NULL;
    }
    spill->capacity = POOL_BUFFER_BYTES - sizeof *spill;
    drain->device = device;
    drain->spill = spill;
    pthread_mutex_init(&drain->read_lock, NULL);
    pthread_mutex_init(&drain->route_lock, NULL);
    bell_init(&drain->bell);
    return drain;
}

struct drain *drain_start(uint32_t device, struct error *error)
{
    if (start_poller(error))
        return NULL;
    if (drains[device])
        return drains[device];
    struct drain *drain = new_drain(device);
    if (!drain) {
        error_no_memory(error);
        return NULL;
    }
    if (thread_start("npuprof-read", run_reader, drain, error)) {
        free(drain->spill);
        free(drain);
        return NULL;
    }
    drains[device] = drain;
    return drain;
}

/* The link to a channel's ring, or the NULL link at the end of the list. */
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
    ring->emptied_ns = now_ns();
    ring->window_ns = ring->emptied_ns;
    pthread_mutex_lock(&drain->read_lock);
    pthread_mutex_lock(&drain->route_lock);
    *find_ring(drain, request->channel) = ring;
    pthread_mutex_unlock(&drain->route_lock);
    pthread_mutex_unlock(&drain->read_lock);
    bell_ring(&drain->bell);
    return 0;
}

/*
 * The rest of this record never came. It is kept for the parser to name. An overflow takes one ring's size, so where
 * that is no multiple of the record's, this is how the stream ends after one.
 */
static void deliver_cut_record(struct drain *drain, struct ring *ring)
{
    deliver(drain, ring, begin_block(drain, ring));
    if (ring->size_bytes % ring->record_bytes)
        record_health(drain, ring, &(struct ring_health){.probable_overflows = 1});
}

void drain_close_ring(struct drain *drain, uint32_t channel)
{
    pthread_mutex_lock(&drain->read_lock);
    struct ring **link = find_ring(drain, channel), *ring = *link;
    if (ring) {
        if (ring->carried_bytes)
            deliver_cut_record(drain, ring);
        pthread_mutex_lock(&drain->route_lock);
        *link = ring->next;
        pthread_mutex_unlock(&drain->route_lock);
    }
    pthread_mutex_unlock(&drain->read_lock);
    free(ring);
}

void drain_route(struct drain *drain, uint32_t channel, unsigned route, struct stream *stream)
{
    pthread_mutex_lock(&drain->route_lock);
    struct ring *ring = *find_ring(drain, channel);
    if (ring && ring->streams[route] != stream) {
        /* The AI CPU's two channels share a stream, and its records do not count on from each other. */
        if (!(ring->flags & CHANNEL_AI_CPU))
            stream_restart(stream);
        ring->streams[route] = stream;
    }
    pthread_mutex_unlock(&drain->route_lock);
}

void drain_end_route(struct drain *drain, unsigned route)
{
    pthread_mutex_lock(&drain->route_lock);
    for (struct ring *ring = drain->rings; ring; ring = ring->next)
        ring->streams[route] = NULL;
    pthread_mutex_unlock(&drain->route_lock);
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
