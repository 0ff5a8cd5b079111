/* A device's thread, and the requests that it serves. */
#include "channels/device.h"

#include <stdlib.h>

#include "channels/aicpu_handshake.h"
#include "channels/device_state.h"
#include "common/bytes.h"

#define FIRST_CHECK_NS (50 * MILLISECOND_NS)
#define FIRST_AICPU_CHECK_NS (3 * MILLISECOND_NS)
#define CHECK_INTERVAL_NS SECOND_NS
#define LONGEST_PAIR_INTERVAL_NS (10 * SECOND_NS)
#define QUIET_NS (2 * SECOND_NS)
/* A healthy device answers within milliseconds. */
#define SLOW_CALL_NS (500 * MILLISECOND_NS)
/* Listing the channels can wait for a whole stop's time behind another caller, and then as long for the device. */
#define LONGEST_CALL_NS ((2 * DRIVER_STOP_LIMIT_S + 5) * SECOND_NS)

#define each_tap(item, device) \
    for (struct tap * (item) = (device)->taps; (item) < (device)->taps + ROUTE_LIMIT; (item)++)

static void probe(struct device *device)
{
    struct device_facts facts;
    struct error error = {""};
    bool with_qos = device->qos_asked;
    uint64_t last_serial = device->serial;
    device->facts_asked = false;
    device->qos_asked = false;
    enter_driver(device);
    int result = driver_probe(device->id, with_qos, &facts, &error);
    leave_driver(device);
    device->facts_result = result;
    device->facts_error = error;
    if (result == 0) {
        device->facts = facts;
        device->is_lost = false;
    }
    /* A tap that came meanwhile has asked for a probe of its own. */
    each_tap(tap, device) {
        if (tap->needs_plan && tap->serial <= last_serial)
            tap_make_plan(device, tap);
    }
}

static void begin_chores(struct device *device)
{
    uint64_t now = now_ns();
    device->tapped_ns = now;
    device->pair_due_ns = now + FIRST_CHECK_NS;
    device->flush_due_ns = now + FIRST_CHECK_NS;
    device->check_due_ns = now + FIRST_CHECK_NS;
    if (taps_await_channels(device))
        device->check_due_ns = now + FIRST_AICPU_CHECK_NS;
}

static void serve_requests(struct device *device)
{
    uint64_t asked = device->asked;
    bool taps_changed = device->taps_changed;
    device->taps_changed = false;
    if (device->facts_asked)
        probe(device);
    if (taps_changed) {
        taps_apply(device);
        begin_chores(device);
    }
    device->served = asked;
    pthread_cond_broadcast(&device->done);
}

/* The shortest that any capture asks for, or NEVER_NS. */
static uint64_t flush_interval_ns(struct device *device)
{
    uint64_t interval_ns = NEVER_NS;
    each_planned_tap(tap, device)
    {
        if (tap->plan->flush_interval_ns)
            interval_ns = MIN(interval_ns, tap->plan->flush_interval_ns);
    }
    return interval_ns;
}

static void flush_if_due(struct device *device, uint64_t now)
{
    uint64_t interval_ns = flush_interval_ns(device);
    if (interval_ns == NEVER_NS)
        device->flush_due_ns = NEVER_NS;
    if (now < device->flush_due_ns)
        return;
    device->flush_due_ns = next_beat_ns(now, interval_ns);
    /* The driver waits for each answer by polling, so a quiet process asks only at the checks. */
    bool is_quiet = now >= drain_last_activity_ns(device->drain) + QUIET_NS;
    if (!is_quiet || now >= device->check_due_ns)
        taps_flush(device);
}

/* Checks and clock pairs come often at first, for short runs and late channels, and then thin out. */
static void check_if_due(struct device *device, uint64_t now)
{
    if (now < device->check_due_ns)
        return;
    uint64_t age_ns = now - device->tapped_ns;
    if (age_ns < CHECK_INTERVAL_NS)
        device->check_due_ns = now + age_ns;
    else
        device->check_due_ns = next_beat_ns(now, CHECK_INTERVAL_NS);
    bool with_pair = now >= device->pair_due_ns;
    if (with_pair)
        device->pair_due_ns = now + MIN(age_ns / 2, LONGEST_PAIR_INTERVAL_NS);
    taps_check_device(device, with_pair);
    taps_start_late_channels(device);
}

/* Returns when more is due. */
static uint64_t do_chores(struct device *device)
{
    if (!planned_tap_from(device, device->taps) || device->is_lost)
        return NEVER_NS;
    bool handshake_is_early = taps_try_handshake(device);
    uint64_t now = now_ns();
    flush_if_due(device, now);
    check_if_due(device, now);
    uint64_t due_ns = MIN(device->flush_due_ns, device->check_due_ns);
    if (handshake_is_early)
        due_ns = MIN(due_ns, next_beat_ns(now, HANDSHAKE_RETRY_NS));
    return due_ns;
}

static void *run_device(void *argument)
{
    struct device *device = argument;
    pthread_mutex_lock(&device->lock);
    for (;;) {
        while (device->served != device->asked)
            serve_requests(device);
        uint64_t due_ns = do_chores(device);
        if (device->served == device->asked)
            condition_wait(&device->work, &device->lock, due_ns);
    }
    return NULL;
}

struct device *device_get(uint32_t id, struct error *error)
{
    static struct device *devices[DEVICE_LIMIT];
    if (devices[id])
        return devices[id];
    struct device *device = calloc(1, sizeof *device);
    if (!device) {
        error_no_memory(error);
        return NULL;
    }
    device->id = id;
    device->driver = driver_get(NULL);
    pthread_mutex_init(&device->lock, NULL);
    condition_init(&device->work);
    condition_init(&device->done);
    device->drain = drain_start(id, error);
    if (!device->drain || thread_start("npuprof-device", run_device, device, error)) {
        free(device);
        return NULL;
    }
    devices[id] = device;
    return device;
}

static void wake_for_request(struct device *device)
{
    device->asked++;
    device->asked_ns = now_ns();
    pthread_cond_signal(&device->work);
}

void device_request_facts(struct device *device, bool with_qos)
{
    pthread_mutex_lock(&device->lock);
    device->facts_asked = true;
    device->qos_asked |= with_qos;
    wake_for_request(device);
    pthread_mutex_unlock(&device->lock);
}

static void abandon_tap(struct device *device, struct tap *tap)
{
    struct error error;
    error_write(&error, 0, "device %u did not answer in time, so data of it may be missing", device->id);
    tap_fault(tap, FAULT_DEVICE_FAILED, &error);
    tap_remove(device, tap);
}

static struct tap *find_staying_tap(struct device *device, const void *owner)
{
    each_tap(tap, device) {
        if (tap->request.owner == owner && !tap->is_leaving)
            return tap;
    }
    return NULL;
}

/*
 * A device that is opened again before its channels have stopped keeps its tap: two would both feed one stream. With
 * no tap free, at least half are leaving, and the one that came first gives way.
 */
static struct tap *choose_tap(struct device *device, const void *owner)
{
    each_tap(tap, device) {
        if (tap->request.owner == owner)
            return tap;
    }
    struct tap *oldest = device->taps;
    each_tap(tap, device) {
        if (!tap->request.owner)
            return tap;
        if (tap->is_leaving && (!oldest->is_leaving || tap->serial < oldest->serial))
            oldest = tap;
    }
    abandon_tap(device, oldest);
    return oldest;
}

void device_request_tap(struct device *device, const struct tap_request *request)
{
    pthread_mutex_lock(&device->lock);
    struct tap *tap = choose_tap(device, request->owner);
    tap->request = *request;
    tap->serial = ++device->serial;
    tap->needs_plan = true;
    tap->is_starting = true;
    tap->is_leaving = false;
    device->facts_asked = true;
    device->qos_asked |= request->settings.memory != 0;
    device->taps_changed = true;
    wake_for_request(device);
    pthread_mutex_unlock(&device->lock);
}

void device_request_untap(struct device *device, const void *owner)
{
    pthread_mutex_lock(&device->lock);
    struct tap *tap = find_staying_tap(device, owner);
    if (tap) {
        tap->is_leaving = true;
        device->taps_changed = true;
        wake_for_request(device);
    }
    pthread_mutex_unlock(&device->lock);
}

/*
 * The application waits for PATIENCE_NS from its request, or from the beginning of a call that was under way by then.
 * Past that it waits only while the calls are quick: a busy machine can take long over a hundred channels.
 */
static uint64_t wait_deadline_ns(const struct device *device)
{
    uint64_t began_ns = device->asked_ns;
    if (device->is_in_driver)
        began_ns = MIN(began_ns, device->progress_ns);
    return MAX(began_ns + PATIENCE_NS, device->progress_ns + SLOW_CALL_NS);
}

int device_wait(struct device *device, struct error *error)
{
    pthread_mutex_lock(&device->lock);
    while (device->served != device->asked && now_ns() < wait_deadline_ns(device))
        condition_wait(&device->done, &device->lock, wait_deadline_ns(device));
    bool has_answered = device->served == device->asked;
    each_tap(tap, device) {
        if (tap->is_starting)
            tap->is_overdue = true;
    }
    pthread_mutex_unlock(&device->lock);
    if (!has_answered)
        return error_set(error, "device %u does not answer", device->id);
    return 0;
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

bool device_is_worth_awaiting(struct device *device, const void *owner)
{
    bool has_tap = false;
    pthread_mutex_lock(&device->lock);
    each_tap(tap, device) {
        if (tap->request.owner == owner)
            has_tap = true;
    }
    bool is_stuck = now_ns() > MAX(device->progress_ns, device->asked_ns) + LONGEST_CALL_NS;
    pthread_mutex_unlock(&device->lock);
    return has_tap && !is_stuck;
}

void device_abandon(struct device *device, const void *owner)
{
    pthread_mutex_lock(&device->lock);
    each_tap(tap, device) {
        if (tap->request.owner == owner)
            abandon_tap(device, tap);
    }
    pthread_mutex_unlock(&device->lock);
}
