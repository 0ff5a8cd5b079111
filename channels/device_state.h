/* What a device's thread and those who ask things of it share. Only device.c and taps.c include this. */
#ifndef CHANNELS_DEVICE_STATE_H
#define CHANNELS_DEVICE_STATE_H

#include "channels/device.h"
#include "channels/threads.h"

/* One capture's use of the device. Its index is its route in the drain. */
struct tap {
    struct tap_request request; /* its owner is NULL for a free tap */
    uint64_t serial;            /* later requests have higher ones */
    struct plan *plan;          /* NULL until the device has answered */
    struct writer *writer;      /* the request's, once that has the device's folder */
    bool needs_plan;
    bool is_starting; /* its channels have not all been started */
    bool is_overdue;  /* the application has stopped waiting for that */
    bool is_leaving;
};

struct channel_state {
    struct request request;
    uint64_t serial; /* in the order of starting; 0 if the channel does not run */
    bool has_failed; /* it is tried again only when the taps change */
};

enum handshake_state { HANDSHAKE_NOT_BEGUN, HANDSHAKE_HELD, HANDSHAKE_GIVEN_UP };

struct device {
    uint32_t id;
    const struct driver *driver;
    struct drain *drain;

    pthread_mutex_t lock; /* the device's thread lets go of it only to sleep and to call the driver */
    pthread_cond_t work, done;
    uint64_t asked, served; /* counts of requests */
    uint64_t asked_ns;      /* of the last request */
    uint64_t progress_ns;   /* when the thread last entered or left the driver */
    bool is_in_driver;
    uint64_t serial;

    bool facts_asked, qos_asked, taps_changed, is_lost;
    int facts_result;
    struct error facts_error;
    struct device_facts facts;
    struct tap taps[ROUTE_LIMIT];
    struct channel_state channels[CHANNEL_LIMIT];
    enum handshake_state handshake;
    bool has_os_samplers; /* their process was launched, and not closed yet */
    int32_t os_samplers_pid;
    uint64_t tapped_ns, flush_due_ns, check_due_ns, pair_due_ns;
};

/* All below wants the lock held. */

/* Around a call that may wait for the device. Any tap may be gone afterwards: its owner does not wait for ever. */
static inline void enter_driver(struct device *device)
{
    device->is_in_driver = true;
    device->progress_ns = now_ns();
    pthread_mutex_unlock(&device->lock);
}

static inline void leave_driver(struct device *device)
{
    pthread_mutex_lock(&device->lock);
    device->is_in_driver = false;
    device->progress_ns = now_ns();
}

/* The first tap with a plan from `tap` on, or NULL. */
static inline struct tap *planned_tap_from(struct device *device, struct tap *tap)
{
    for (; tap < device->taps + ROUTE_LIMIT; tap++) {
        if (tap->plan)
            return tap;
    }
    return NULL;
}

#define each_planned_tap(item, device)                                           \
    for (struct tap * (item) = planned_tap_from(device, (device)->taps); (item); \
         (item) = planned_tap_from(device, (item) + 1))

/* taps.c */

/* Enters a fault in the tap's capture. A warm-up has none, so its faults only go to stderr. */
void tap_fault(const struct tap *tap, enum fault_kind kind, const struct error *error);
void tap_remove(struct device *device, struct tap *tap);
/* Makes the tap's plan from the device's facts, or removes the tap if there are none. */
void tap_make_plan(struct device *device, struct tap *tap);

/* Starts and stops channels as the taps now need, and removes the taps that were leaving. */
void taps_apply(struct device *device);
/* Fetches what the device holds for the channels that go on running. */
void taps_flush(struct device *device);
/* Finds out whether the device is still there, and with `with_pair` stores a clock pair. */
void taps_check_device(struct device *device, bool with_pair);

/* Whether a tap needs a channel that its process on the device has not registered yet. */
bool taps_await_channels(struct device *device);
/* Tries the AI CPU's handshake, if it is due. Returns true if it must be tried again soon. */
bool taps_try_handshake(struct device *device);
void taps_start_late_channels(struct device *device);

#endif
