#include "channels/device.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/threads.h"
#include "common/bytes.h"
#include "common/layout.h"

#define FIRST_CHECK_NS (50 * MILLISECOND_NS)
#define FIRST_LATE_CHECK_NS (FIRST_CHECK_NS / 16)
#define CHECK_INTERVAL_NS SECOND_NS
#define LONGEST_PAIR_INTERVAL_NS (10 * SECOND_NS)
#define QUIET_NS (2 * SECOND_NS)
enum { CLOCK_TRIES = 3 };

struct tap {
    struct plan *plan; /* NULL for a free slot */
    struct writer *writer;
    uint64_t serial; /* later taps have higher ones */
    bool is_new, is_leaving;
};

struct running {
    struct request request;
    uint64_t serial; /* 0 if the channel does not run */
    bool has_failed; /* it is tried again only when the taps change */
};

struct device {
    uint32_t id;
    const struct driver *driver;
    struct drain *drain;

    pthread_mutex_t lock; /* the device's thread lets go of it only to sleep and to call the driver */
    pthread_cond_t work, done;
    uint64_t asked, served, serial;
    uint64_t calling_since_ns; /* 0 outside a driver call */
    bool facts_asked, qos_asked, taps_changed, is_lost;
    int facts_result;
    struct error facts_error;
    struct device_facts facts;
    struct tap taps[CAPTURE_SLOTS];
    struct running channels[CHANNEL_LIMIT];
    uint64_t tapped_ns, flush_due_ns, check_due_ns, pair_due_ns;
};

/* The first tap in use from `tap` on, or NULL. */
static struct tap *tap_from(struct device *device, struct tap *tap)
{
    while (tap < device->taps + CAPTURE_SLOTS && !tap->plan)
        tap++;
    return tap < device->taps + CAPTURE_SLOTS ? tap : NULL;
}

#define each_tap(item, device) \
    for (struct tap * (item) = tap_from(device, (device)->taps); (item); (item) = tap_from(device, (item) + 1))

static void begin_call(struct device *device)
{
    device->calling_since_ns = now_ns();
    pthread_mutex_unlock(&device->lock);
}

static int end_call(struct device *device, int result)
{
    pthread_mutex_lock(&device->lock);
    device->calling_since_ns = 0;
    return result;
}

/* A tap may be gone after this: its owner does not wait for ever. */
#define CALL(device, call) (begin_call(device), end_call(device, call))

static const struct request *request_for(const struct tap *tap, uint32_t channel)
{
    for (size_t i = 0; i < tap->plan->count; i++)
        if (tap->plan->requests[i].channel == channel)
            return &tap->plan->requests[i];
    return NULL;
}

static bool can_share(const struct request *a, const struct request *b)
{
    return a->channel == b->channel &&
           (!(a->flags & CHANNEL_EXCLUSIVE) || memcmp(a->blob, b->blob, sizeof a->blob) == 0);
}

/* The later capture has its way: it is a framework's window, whose analysis needs what it asked for. */
static bool is_overruled(struct device *device, const struct tap *tap, const struct request *request)
{
    each_tap(later, device) {
        for (size_t i = 0; later->serial > tap->serial && !later->is_leaving && i < later->plan->count; i++) {
            const struct request *rival = &later->plan->requests[i];
            if (rival->flags & CHANNEL_EXCLUSIVE && strcmp(rival->stem, request->stem) == 0 &&
                !can_share(rival, request))
                return true;
        }
    }
    return false;
}

static bool is_wanted(struct device *device, const struct request *running)
{
    each_tap(tap, device) {
        const struct request *request = tap->is_leaving ? NULL : request_for(tap, running->channel);
        if (request && can_share(request, running) && !is_overruled(device, tap, request))
            return true;
    }
    return false;
}

static void fault(struct device *device, enum fault_kind kind, const struct request *request, const struct error *error)
{
    each_tap(tap, device) {
        if (tap->writer && (!request || request_for(tap, request->channel)))
            writer_fault(tap->writer, kind, "%s", error->text);
    }
}

static void channel_fault(struct device *device, const struct request *request, const char *verb, int status)
{
    struct error error;
    error_write(&error, 0, "device %u: cannot %s channel %u (%s): %s (%d)", device->id, verb, request->channel,
                request->stem, driver_status_text(status), status);
    fault(device, FAULT_CHANNEL_FAILED, request, &error);
}

static void route(struct device *device, const struct request *running)
{
    each_tap(tap, device) {
        const struct request *request = tap->writer ? request_for(tap, running->channel) : NULL;
        unsigned flags = running->flags & CHANNEL_KEPT ? STREAM_KEPT : 0;
        if (request && can_share(request, running))
            drain_route(device->drain, running->channel, tap - device->taps,
                        writer_stream(tap->writer, device->id, running->stem, flags));
    }
}

static void start_channel(struct device *device, const struct request *wanted)
{
    struct running *channel = &device->channels[wanted->channel];
    channel->request = *wanted;
    const struct request *request = &channel->request;
    struct error error;
    if (drain_open_ring(device->drain, request, &error)) {
        channel->has_failed = true;
        fault(device, FAULT_CHANNEL_FAILED, request, &error);
        return;
    }
    route(device, request);
    int status = CALL(device, request_start(request, device->id));
    if (status) {
        channel->has_failed = true;
        drain_close_ring(device->drain, request->channel);
        channel_fault(device, request, "start", status);
        return;
    }
    channel->serial = ++device->serial;
    drain_count_channel(+1);
}

static const struct request *next_to_start(struct device *device)
{
    each_tap(tap, device) {
        for (size_t i = 0; !tap->is_leaving && i < tap->plan->count; i++) {
            const struct request *request = &tap->plan->requests[i];
            const struct running *channel = &device->channels[request->channel];
            if (!channel->serial && !channel->has_failed && device->facts.offered[request->channel] &&
                !is_overruled(device, tap, request))
                return request;
        }
    }
    return NULL;
}

static void start_wanted(struct device *device)
{
    for (const struct request *request; (request = next_to_start(device));)
        start_channel(device, request);
}

/* Channels stop in the order in which they started. */
static struct running *next_to_stop(struct device *device)
{
    struct running *first = NULL;
    for (struct running *channel = device->channels; channel < device->channels + CHANNEL_LIMIT; channel++)
        if (channel->serial && (!first || channel->serial < first->serial) && !is_wanted(device, &channel->request))
            first = channel;
    return first;
}

static void stop_unwanted(struct device *device)
{
    for (struct running *channel; (channel = next_to_stop(device));) {
        drain_now(device->drain);
        drain_hurry(device->drain);
        int status = CALL(device, device->driver->stop(device->id, channel->request.channel));
        drain_count_channel(-1);
        drain_close_ring(device->drain, channel->request.channel);
        channel->serial = 0;
        if (status)
            channel_fault(device, &channel->request, "cleanly stop", status);
    }
}

/* Fetches what the device holds for the channels that go on running. A flush raises no poll event. */
static void flush_channels(struct device *device)
{
    for (struct running *channel = device->channels; channel < device->channels + CHANNEL_LIMIT; channel++) {
        uint32_t bytes = 0;
        if (device->driver->flush && channel->serial && channel->request.flags & CHANNEL_FLUSHED && !device->is_lost &&
            is_wanted(device, &channel->request))
            CALL(device, device->driver->flush(device->id, channel->request.channel, &bytes));
    }
    drain_now(device->drain);
}

static void store_pair(const struct device *device, const struct tap *tap, const struct clock_pair *pair)
{
    char line[96];
    int length = snprintf(line, sizeof line, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", pair->host_ns,
                          pair->host_cycles, pair->device_ticks, pair->round_trip_ns);
    if (!tap->writer)
        return;
    stream_append(writer_stream(tap->writer, device->id, CLOCK_PAIRS_FILE, STREAM_SIDE_FILE), line, length);
    writer_wake(tap->writer);
}

static void note_lost(struct device *device, const struct error *error)
{
    device->is_lost = true;
    fault(device, FAULT_DEVICE_LOST, NULL, error);
}

static void check_device(struct device *device, bool with_pair)
{
    struct clock_pair pair;
    struct error error;
    if (CALL(device, driver_check_device(device->id, &error))) {
        note_lost(device, &error);
    } else if (with_pair && CALL(device, driver_clock_pair(device->id, CLOCK_TRIES, &pair, &error)) == 0) {
        each_tap(tap, device)
            store_pair(device, tap, &pair);
    }
}

/* The AI CPU's channels are offered only after the runtime has had the start command. */
static bool awaits_channels(struct device *device)
{
    bool awaited = false;
    each_tap(tap, device) {
        for (size_t i = 0; i < tap->plan->count; i++)
            awaited |= !device->facts.offered[tap->plan->requests[i].channel];
    }
    return awaited;
}

static void start_late_channels(struct device *device)
{
    bool offered[CHANNEL_LIMIT];
    struct error ignored;
    if (awaits_channels(device) && CALL(device, driver_list_channels(device->id, offered, &ignored)) == 0) {
        memcpy(device->facts.offered, offered, sizeof offered);
        start_wanted(device);
    }
}

static void remove_tap(struct device *device, struct tap *tap)
{
    for (size_t i = 0; i < tap->plan->count; i++)
        drain_route(device->drain, tap->plan->requests[i].channel, tap - device->taps, NULL);
    free(tap->plan);
    *tap = (struct tap){0};
}

static void tell_of_lent_channels(struct device *device, const struct tap *tap)
{
    for (size_t i = 0; tap->writer && !tap->is_leaving && i < tap->plan->count; i++)
        if (is_overruled(device, tap, &tap->plan->requests[i]))
            writer_fault(
                tap->writer, FAULT_CHANNEL_LENT,
                "device %u: the program's own profiling window has other settings for %s, and has it to itself",
                device->id, tap->plan->requests[i].stem);
}

static void apply_taps(struct device *device)
{
    bool any_leaving = false;
    each_tap(tap, device)
        any_leaving |= tap->is_leaving;
    if (any_leaving && !device->is_lost)
        check_device(device, true);
    flush_channels(device);
    stop_unwanted(device);
    each_tap(tap, device) {
        if (tap->is_new)
            store_pair(device, tap, &device->facts.clock);
        tap->is_new = false;
        tell_of_lent_channels(device, tap);
    }
    for (struct running *channel = device->channels; channel < device->channels + CHANNEL_LIMIT; channel++) {
        channel->has_failed = false;
        if (channel->serial)
            route(device, &channel->request);
    }
    start_wanted(device);
    device->tapped_ns = now_ns();
    device->pair_due_ns = device->flush_due_ns = device->tapped_ns + FIRST_CHECK_NS;
    device->check_due_ns = device->tapped_ns + (awaits_channels(device) ? FIRST_LATE_CHECK_NS : FIRST_CHECK_NS);
}

static void serve(struct device *device)
{
    uint64_t asked = device->asked;
    if (device->facts_asked) {
        struct device_facts facts;
        struct error error = {""};
        bool with_qos = device->qos_asked;
        device->facts_asked = false;
        device->facts_result = CALL(device, driver_probe(device->id, with_qos, &facts, &error));
        device->facts_error = error;
        if (device->facts_result == 0)
            device->facts = facts, device->is_lost = false;
    }
    if (device->taps_changed) {
        device->taps_changed = false;
        apply_taps(device);
    }
    device->served = asked;
    pthread_cond_signal(&device->done);
}

/* Checks and clock pairs come often at first, for short runs and late channels, and then thin out. */
static uint64_t do_chores(struct device *device)
{
    uint64_t flush_interval_ns = NEVER_NS, now = now_ns(), age_ns = now - device->tapped_ns;
    bool tapped = false;
    each_tap(tap, device) {
        tapped |= !tap->is_leaving;
        if (tap->plan->flush_interval_ns)
            flush_interval_ns = MIN(flush_interval_ns, tap->plan->flush_interval_ns);
    }
    if (!tapped || device->is_lost)
        return NEVER_NS;
    if (flush_interval_ns == NEVER_NS) {
        device->flush_due_ns = NEVER_NS;
    } else if (now >= device->flush_due_ns) {
        device->flush_due_ns = next_beat_ns(now, flush_interval_ns);
        /* The driver waits for each answer by polling, so a quiet process asks only at the checks. */
        if (now < drain_last_activity_ns(device->drain) + QUIET_NS || now >= device->check_due_ns)
            flush_channels(device);
    }
    if (now >= device->check_due_ns) {
        bool with_pair = now >= device->pair_due_ns;
        device->check_due_ns = age_ns < CHECK_INTERVAL_NS ? now + age_ns : next_beat_ns(now, CHECK_INTERVAL_NS);
        if (with_pair)
            device->pair_due_ns = now + MIN(age_ns / 2, LONGEST_PAIR_INTERVAL_NS);
        check_device(device, with_pair);
        start_late_channels(device);
    }
    return MIN(device->flush_due_ns, device->check_due_ns);
}

static void *run_device(void *argument)
{
    struct device *device = argument;
    pthread_mutex_lock(&device->lock);
    for (;;) {
        if (device->served != device->asked)
            serve(device);
        uint64_t next_ns = device->served == device->asked ? do_chores(device) : 0;
        if (device->served == device->asked)
            condition_wait(&device->work, &device->lock, next_ns);
    }
    return NULL;
}

struct device *device_get(uint32_t id, struct error *error)
{
    static struct device *devices[DEVICE_LIMIT];
    if (devices[id])
        return devices[id];
    struct device *device = calloc(1, sizeof *device);
    if (!device)
        return error_no_memory(error), NULL;
    device->id = id;
    device->driver = driver_get(NULL);
    pthread_mutex_init(&device->lock, NULL);
    condition_init(&device->work);
    condition_init(&device->done);
    device->drain = drain_start(id, error);
    if (device->drain && thread_start("npuprof-device", run_device, device, error) == 0)
        return devices[id] = device;
    free(device);
    return NULL;
}

static void ask_and_unlock(struct device *device)
{
    device->asked++;
    pthread_cond_signal(&device->work);
    pthread_mutex_unlock(&device->lock);
}

void device_request_facts(struct device *device, bool with_qos)
{
    pthread_mutex_lock(&device->lock);
    device->facts_asked = true;
    device->qos_asked = with_qos;
    ask_and_unlock(device);
}

void device_request_tap(struct device *device, unsigned slot, const struct plan *plan, struct writer *writer)
{
    pthread_mutex_lock(&device->lock);
    struct tap *tap = &device->taps[slot];
    *tap = (struct tap){tap->plan ? tap->plan : malloc(sizeof *plan), writer, ++device->serial, .is_new = true};
    if (tap->plan)
        *tap->plan = *plan;
    else if (writer)
        writer_fault(writer, FAULT_DEVICE_FAILED, "device %u: out of memory", device->id);
    device->taps_changed = true;
    ask_and_unlock(device);
}

void device_request_untap(struct device *device, unsigned slot)
{
    pthread_mutex_lock(&device->lock);
    device->taps[slot].is_leaving = true;
    device->taps_changed = true;
    ask_and_unlock(device);
}

int device_wait(struct device *device, struct error *error)
{
    pthread_mutex_lock(&device->lock);
    bool answered;
    while (!(answered = device->served == device->asked)) {
        uint64_t now = now_ns(),
                 deadline_ns = (device->calling_since_ns ? device->calling_since_ns : now) + PATIENCE_NS;
        if (now >= deadline_ns)
            break;
        condition_wait(&device->done, &device->lock, deadline_ns);
    }
    each_tap(tap, device) {
        if (tap->is_leaving)
            remove_tap(device, tap);
    }
    pthread_mutex_unlock(&device->lock);
    return answered ? 0 : error_set(error, "device %u does not answer", device->id);
}

int device_facts(struct device *device, struct device_facts *facts, struct error *error)
{
    pthread_mutex_lock(&device->lock);
    int result = device->facts_result;
    *facts = device->facts;
    *error = device->facts_error;
    pthread_mutex_unlock(&device->lock);
    return result;
}
