/* Which of a device's channels run, and which captures get their data. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/aicpu_handshake.h"
#include "channels/device_state.h"
#include "channels/hbm_maker.h"
#include "channels/os_samplers.h"
#include "common/bytes.h"
#include "common/layout.h"

#define each_channel(item, device) \
    for (struct channel_state * (item) = (device)->channels; (item) < (device)->channels + CHANNEL_LIMIT; (item)++)

void tap_fault(const struct tap *tap, enum fault_kind kind, const struct error *error)
{
    if (tap->request.writer)
        writer_fault(tap->request.writer, kind, "%s", error->text);
    else
        notice("%s", error->text);
}

void tap_remove(struct device *device, struct tap *tap)
{
    drain_end_route(device->drain, tap - device->taps);
    free(tap->plan);
    *tap = (struct tap){0};
}

static void refuse_tap(struct device *device, struct tap *tap, const struct error *error)
{
    tap_fault(tap, FAULT_DEVICE_FAILED, error);
    tap_remove(device, tap);
}

static void store_pair(const struct device *device, const struct tap *tap, const struct clock_pair *pair)
{
    if (!tap->writer)
        return;
    char line[96];
    int length = snprintf(line, sizeof line, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", pair->host_ns,
                          pair->host_cycles, pair->device_ticks, pair->round_trip_ns);
    stream_append(writer_stream(tap->writer, device->id, CLOCK_PAIRS_FILE, STREAM_SIDE_FILE), line, length);
    writer_wake(tap->writer);
}

void tap_make_plan(struct device *device, struct tap *tap)
{
    if (device->facts_result) {
        refuse_tap(device, tap, &device->facts_error);
        return;
    }
    if (!tap->plan)
        tap->plan = malloc(sizeof *tap->plan);
    if (!tap->plan) {
        struct error error;
        error_write(&error, 0, "device %u: out of memory", device->id);
        refuse_tap(device, tap, &error);
        return;
    }
    plan_make(tap->plan, &tap->request.settings, &device->facts);
    tap->needs_plan = false;
    tap->writer = tap->request.writer;
    if (tap->writer)
        tap->request.describe(tap->request.owner, device->id, &device->facts, tap->plan);
    store_pair(device, tap, &device->facts.clock);
}

static bool can_share(const struct request *a, const struct request *b)
{
    if (a->channel != b->channel)
        return false;
    return !(a->flags & CHANNEL_EXCLUSIVE) || memcmp(a->blob, b->blob, sizeof a->blob) == 0;
}

/* Whether a plan needs the same counters set otherwise. Those by task and by sample differ in channel, not in stem. */
static bool conflicts_with(const struct plan *plan, const struct request *request)
{
    for (const struct request *rival = plan->requests; rival < plan->requests + plan->count; rival++) {
        if (rival->flags & CHANNEL_EXCLUSIVE && strcmp(rival->stem, request->stem) == 0 && !can_share(rival, request))
            return true;
    }
    return false;
}

/* The later capture has its way: it is a framework's window, whose analysis needs what it asked for. */
static bool is_overruled(struct device *device, const struct tap *tap, const struct request *request)
{
    each_planned_tap(other, device)
    {
        if (other->serial > tap->serial && !other->is_leaving && conflicts_with(other->plan, request))
            return true;
    }
    return false;
}

static bool is_wanted(struct device *device, const struct request *running)
{
    each_planned_tap(tap, device)
    {
        const struct request *request = plan_request(tap->plan, running->channel);
        if (request && !tap->is_leaving && can_share(request, running) && !is_overruled(device, tap, request))
            return true;
    }
    return false;
}

static void device_fault(struct device *device, enum fault_kind kind, const struct error *error)
{
    each_planned_tap(tap, device)
    {
        if (tap->writer)
            writer_fault(tap->writer, kind, "%s", error->text);
    }
}

/* Enters a fault in each capture that wants the channel. */
static void tell_users(struct device *device, uint32_t channel, enum fault_kind kind, const struct error *error)
{
    each_planned_tap(tap, device)
    {
        if (tap->writer && plan_request(tap->plan, channel))
            writer_fault(tap->writer, kind, "%s", error->text);
    }
}

static void channel_fault(struct device *device, const struct request *request, const char *verb, int status)
{
    struct error error;
    error_write(&error, 0, "device %u: cannot %s channel %u (%s): %s (%d)", device->id, verb, request->channel,
                request->stem, driver_status_text(status), status);
    tell_users(device, request->channel, FAULT_CHANNEL_FAILED, &error);
}

/* Leads a channel's ring to every capture that can use it. */
static void route(struct device *device, const struct channel_state *channel)
{
    const struct request *running = &channel->request;
    unsigned flags = running->flags & CHANNEL_KEPT ? STREAM_KEPT : 0;
    each_planned_tap(tap, device)
    {
        const struct request *request = plan_request(tap->plan, running->channel);
        if (!tap->writer || !request || !can_share(request, running))
            continue;
        struct stream *stream = writer_stream(tap->writer, device->id, running->stem, flags);
        if (!stream) {
            writer_fault(tap->writer, FAULT_WRITE_FAILED, "cannot write %s: out of memory", running->stem);
            continue;
        }
        drain_route(device->drain, running->channel, tap - device->taps, stream);
        if (channel->serial)
            stream_mark_running(stream);
    }
}

/* Data can arrive before the driver's start returns, so the ring is read and routed first. Returns its status. */
static int open_and_start(struct device *device, const struct channel_state *channel)
{
    struct error ignored;
    enter_driver(device);
    int failed = drain_open_ring(device->drain, &channel->request, &ignored);
    leave_driver(device);
    if (failed)
        return DRIVER_NO_MEMORY;
    route(device, channel);
    enter_driver(device);
    int status = request_start(&channel->request, device->id);
    if (status)
        drain_close_ring(device->drain, channel->request.channel);
    leave_driver(device);
    return status;
}

static void start_channel(struct device *device, const struct request *wanted)
{
    struct channel_state *channel = &device->channels[wanted->channel];
    channel->request = *wanted;
    int status = open_and_start(device, channel);
    if (status) {
        channel->has_failed = true;
        channel_fault(device, &channel->request, "start", status);
        return;
    }
    channel->serial = ++device->serial;
    drain_count_channel(+1);
    route(device, channel);
}

static bool can_start(struct device *device, const struct tap *tap, const struct request *request)
{
    const struct channel_state *channel = &device->channels[request->channel];
    if (request->channel == OS_SAMPLERS_CHANNEL && !device->has_os_samplers)
        return false;
    return !channel->serial && !channel->has_failed && device->facts.offered[request->channel] &&
           !is_overruled(device, tap, request);
}

/* The taps can change during any start, so the search begins anew each time. */
static const struct request *next_to_start(struct device *device)
{
    each_planned_tap(tap, device)
    {
        if (tap->is_leaving)
            continue;
        for (size_t i = 0; i < tap->plan->count; i++) {
            if (can_start(device, tap, &tap->plan->requests[i]))
                return &tap->plan->requests[i];
        }
    }
    return NULL;
}

static void start_wanted(struct device *device)
{
    for (const struct request *request = next_to_start(device); request; request = next_to_start(device))
        start_channel(device, request);
}

/* Channels stop in the order in which they started, as with the vendor's collector. */
static struct channel_state *next_to_stop(struct device *device)
{
    struct channel_state *first = NULL;
    each_channel(channel, device)
    {
        if (!channel->serial || is_wanted(device, &channel->request))
            continue;
        if (!first || channel->serial < first->serial)
            first = channel;
    }
    return first;
}

static void stop_channel(struct device *device, struct channel_state *channel)
{
    enter_driver(device);
    drain_now(device->drain);
    drain_hurry(device->drain);
    uint64_t began_ns = now_ns();
    int status = device->driver->stop(device->id, channel->request.channel);
    /* The driver reports success even when it has given the device up. Only the time that it took tells. */
    if (status == 0 && now_ns() - began_ns >= DRIVER_STOP_LIMIT_S * SECOND_NS)
        status = DRIVER_TIMED_OUT;
    drain_count_channel(-1);
    drain_close_ring(device->drain, channel->request.channel);
    leave_driver(device);
    channel->serial = 0;
    if (status)
        channel_fault(device, &channel->request, "cleanly stop", status);
}

static void stop_unwanted(struct device *device)
{
    for (struct channel_state *channel = next_to_stop(device); channel; channel = next_to_stop(device))
        stop_channel(device, channel);
}

/* What the capture that has its way asks of the device's own samplers, or NULL. */
static const struct request *wanted_of_os_samplers(struct device *device)
{
    each_planned_tap(tap, device)
    {
        const struct request *request = plan_request(tap->plan, OS_SAMPLERS_CHANNEL);
        if (request && !tap->is_leaving && !is_overruled(device, tap, request))
            return request;
    }
    return NULL;
}

/* Their channel then starts as the AI CPU's do, once it is listed. */
static void launch_os_samplers(struct device *device)
{
    const struct request *wanted = wanted_of_os_samplers(device);
    if (!wanted || device->has_os_samplers)
        return;
    device->channels[OS_SAMPLERS_CHANNEL].request = *wanted;
    struct os_sampler_settings settings;
    memcpy(&settings, wanted->blob, sizeof settings);
    struct error error;
    int32_t pid = 0;
    enter_driver(device);
    enum launch_result result = os_samplers_launch(device->id, &settings, &pid, &error);
    leave_driver(device);
    device->has_os_samplers = result == LAUNCH_DONE;
    device->os_samplers_pid = pid;
    device->facts.offered[OS_SAMPLERS_CHANNEL] = false;
    if (result == LAUNCH_DONE)
        return;
    error_wrap(&error, "device %u: its CPUs, memory and processes are not sampled", device->id);
    tell_users(device, OS_SAMPLERS_CHANNEL, result == LAUNCH_FAILED ? FAULT_CHANNEL_FAILED : FAULT_NOT_OFFERED, &error);
}

/* Their process does not outlast a stop of its channel. */
static void stop_and_close_unwanted(struct device *device)
{
    const struct channel_state *channel = &device->channels[OS_SAMPLERS_CHANNEL];
    bool has_run = channel->serial != 0;
    stop_unwanted(device);
    if (!device->has_os_samplers || channel->serial || (!has_run && is_wanted(device, &channel->request)))
        return;
    if (!has_run && !channel->has_failed) {
        struct error error;
        error_write(&error, 0, "device %u: the samplers of its CPUs, memory and processes did not come up in time",
                    device->id);
        tell_users(device, OS_SAMPLERS_CHANNEL, FAULT_NOT_OFFERED, &error);
    }
    device->has_os_samplers = false;
    enter_driver(device);
    os_samplers_close(device->id, device->os_samplers_pid);
    leave_driver(device);
}

static bool can_flush(struct device *device, const struct channel_state *channel)
{
    return device->driver->flush && !device->is_lost && channel->serial && channel->request.flags & CHANNEL_FLUSHED &&
           is_wanted(device, &channel->request);
}

void taps_flush(struct device *device)
{
    each_channel(channel, device)
    {
        if (!can_flush(device, channel))
            continue;
        /* What a failed flush leaves on the device comes with the next, or with the stop. */
        uint32_t pending_bytes = 0;
        enter_driver(device);
        device->driver->flush(device->id, channel->request.channel, &pending_bytes);
        leave_driver(device);
    }
    /* A flush raises no poll event. */
    enter_driver(device);
    drain_now(device->drain);
    leave_driver(device);
}

static void take_clock_pair(struct device *device)
{
    enum { TRIES = 3 };
    struct clock_pair pair;
    struct error ignored;
    enter_driver(device);
    int failed = driver_clock_pair(device->id, TRIES, &pair, &ignored);
    leave_driver(device);
    if (failed)
        return;
    each_planned_tap(tap, device) store_pair(device, tap, &pair);
}

/* The first probe only asks for it. */
static void record_hbm_maker(struct device *device)
{
    struct device_identity *identity = &device->facts.identity;
    if (!hbm_maker(device->id))
        return;
    identity->hbm_maker = hbm_maker(device->id);
    each_planned_tap(tap, device)
    {
        if (tap->writer)
            writer_add_device(tap->writer, device->id, identity);
    }
}

void taps_check_device(struct device *device, bool with_pair)
{
    record_hbm_maker(device);
    struct error error;
    enter_driver(device);
    int failed = driver_check_device(device->id, &error);
    leave_driver(device);
    if (failed) {
        device->is_lost = true;
        device_fault(device, FAULT_DEVICE_LOST, &error);
    } else if (with_pair) {
        take_clock_pair(device);
    }
}

static bool tap_awaits_aicpu(const struct device *device, const struct tap *tap)
{
    for (const struct request *request = tap->plan->requests; request < tap->plan->requests + tap->plan->count;
         request++) {
        if (request->flags & CHANNEL_AI_CPU && !device->facts.offered[request->channel])
            return true;
    }
    return false;
}

static bool taps_await_aicpu(struct device *device)
{
    each_planned_tap(tap, device)
    {
        if (!tap->is_leaving && tap_awaits_aicpu(device, tap))
            return true;
    }
    return false;
}

bool taps_await_channels(struct device *device)
{
    return taps_await_aicpu(device) || (device->has_os_samplers && !device->facts.offered[OS_SAMPLERS_CHANNEL]);
}

bool taps_try_handshake(struct device *device)
{
    if (device->handshake != HANDSHAKE_NOT_BEGUN || !taps_await_aicpu(device))
        return false;
    struct error error;
    enter_driver(device);
    enum handshake_result result = aicpu_handshake_begin(device->id, &error);
    leave_driver(device);
    if (result == HANDSHAKE_TOO_EARLY)
        return true;
    device->handshake = result == HANDSHAKE_READY ? HANDSHAKE_HELD : HANDSHAKE_GIVEN_UP;
    if (result == HANDSHAKE_FAILED)
        device_fault(device, FAULT_AICPU_HANDSHAKE, &error);
    return false;
}

static bool has_staying_tap(struct device *device)
{
    each_planned_tap(tap, device)
    {
        if (!tap->is_leaving)
            return true;
    }
    return false;
}

static void end_handshake(struct device *device)
{
    if (device->handshake == HANDSHAKE_HELD) {
        enter_driver(device);
        event_groups_release(device->id);
        leave_driver(device);
    }
    device->handshake = HANDSHAKE_NOT_BEGUN;
}

static void list_channels_again(struct device *device)
{
    bool offered[CHANNEL_LIMIT];
    struct error ignored;
    enter_driver(device);
    int failed = driver_list_channels(device->id, offered, &ignored);
    leave_driver(device);
    if (!failed)
        memcpy(device->facts.offered, offered, sizeof offered);
}

void taps_start_late_channels(struct device *device)
{
    if (!taps_await_channels(device))
        return;
    list_channels_again(device);
    start_wanted(device);
}

/* The AI CPU keeps its records until its channel starts. So one that has appeared since the last look is started now.
 */
static void fetch_last_aicpu_records(struct device *device, const struct tap *tap)
{
    static const uint32_t channels[] = {AICPU_CHANNEL, CUSTOM_AICPU_CHANNEL};
    uint64_t serial = tap->serial;
    if (!tap->writer || !tap_awaits_aicpu(device, tap))
        return;
    list_channels_again(device);
    for (size_t i = 0; i < COUNT_OF(channels) && tap->serial == serial; i++) {
        const struct request *request = plan_request(tap->plan, channels[i]);
        if (request && can_start(device, tap, request))
            start_channel(device, request);
    }
}

static void prepare_leaving(struct device *device)
{
    bool any_leaving = false;
    each_planned_tap(tap, device)
    {
        if (!tap->is_leaving)
            continue;
        any_leaving = true;
        fetch_last_aicpu_records(device, tap);
    }
    if (any_leaving)
        taps_check_device(device, true);
}

static void tell_of_lent_channels(struct device *device, const struct tap *tap)
{
    if (!tap->writer || tap->is_leaving)
        return;
    for (size_t i = 0; i < tap->plan->count; i++) {
        if (is_overruled(device, tap, &tap->plan->requests[i]))
            writer_fault(
                tap->writer, FAULT_CHANNEL_LENT,
                "device %u: the program's own profiling window has other settings for %s, and has it to itself",
                device->id, tap->plan->requests[i].stem);
    }
}

static void end_starting(struct device *device, struct tap *tap)
{
    struct error error;
    if (tap->is_starting && tap->is_leaving) {
        error_write(&error, 0, "device %u did not start its channels before the capture stopped", device->id);
        tap_fault(tap, FAULT_DEVICE_FAILED, &error);
    } else if (tap->is_starting && tap->is_overdue && tap->writer) {
        writer_mark_late_start(tap->writer, device->id);
    }
    tap->is_starting = false;
    tap->is_overdue = false;
}

/* A tap that begins to leave during these steps has not had them all. It stays for the next round. */
static void stop_and_remove_leaving(struct device *device)
{
    uint64_t leaving_serials[ROUTE_LIMIT] = {0};
    for (size_t i = 0; i < ROUTE_LIMIT; i++) {
        if (device->taps[i].is_leaving)
            leaving_serials[i] = device->taps[i].serial;
    }
    if (!device->is_lost)
        prepare_leaving(device);
    taps_flush(device);
    stop_and_close_unwanted(device);
    if (!has_staying_tap(device))
        end_handshake(device);
    for (size_t i = 0; i < ROUTE_LIMIT; i++) {
        struct tap *tap = &device->taps[i];
        if (tap->is_leaving && tap->serial == leaving_serials[i]) {
            end_starting(device, tap);
            tap_remove(device, tap);
        }
    }
}

void taps_apply(struct device *device)
{
    stop_and_remove_leaving(device);
    each_planned_tap(tap, device) tell_of_lent_channels(device, tap);
    each_channel(channel, device)
    {
        channel->has_failed = false;
        if (channel->serial)
            route(device, channel);
    }
    /* The runtime gets its start command next, and passes it on to the AI CPU. */
    taps_try_handshake(device);
    launch_os_samplers(device);
    start_wanted(device);
    each_planned_tap(tap, device)
    {
        if (!tap->needs_plan)
            end_starting(device, tap);
    }
}
