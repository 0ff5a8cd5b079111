/*
 * A device's channels, shared among the captures that tap it. Every call that travels to the device is made by a
 * thread of its own. That thread waits as long as the driver does, up to a minute a call; the application waits for
 * about PATIENCE_NS, and then goes on.
 *
 * Each request returns at once, so that devices work side by side; device_wait follows it.
 */
#ifndef CHANNELS_DEVICE_H
#define CHANNELS_DEVICE_H

#include "channels/drain.h"

/* The driver must be bound. A device lasts as long as the process. One thread at a time may ask for a new one. */
struct device *device_get(uint32_t id, struct error *error);

/* What one capture wants of a device. */
struct tap_request {
    void *owner; /* stands for the capture in the calls below */
    struct device_settings settings;
    struct writer *writer; /* NULL during a warm-up: the channels run, and their data is discarded */
    /* Called on the device's thread once the device has answered, before the writer gets data. Not without a writer. */
    void (*describe)(void *owner, uint32_t device, const struct device_facts *facts, const struct plan *plan);
};

/* Starts the channels that the settings need, or joins those that run. It replaces the owner's present tap. */
void device_request_tap(struct device *device, const struct tap_request *request);
/* The tap goes on getting data until the channels that only it needed have stopped. */
void device_request_untap(struct device *device, const void *owner);
void device_request_facts(struct device *device, bool with_qos);

/* Fails if the device is too slow to hold an application for. The requests are still carried out afterwards. */
int device_wait(struct device *device, struct error *error);
/* After device_request_facts and a successful wait. */
int device_facts(struct device *device, struct device_facts *facts, struct error *error);

/* Whether a tap of this owner is left, and the driver has not yet overstayed its own limits. */
bool device_is_worth_awaiting(struct device *device, const void *owner);
/* Takes away the owner's taps that are left, as a fault. Neither the owner nor its writer is used afterwards. */
void device_abandon(struct device *device, const void *owner);

#endif
