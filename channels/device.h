/*
 * A device's channels, shared among the captures that tap it. Every call that travels to the device is made by a
 * thread of its own, so a device that stops answering holds the application up once, and only for PATIENCE_NS.
 *
 * One thread calls these at a time. Each request returns at once, so that devices work side by side; device_wait
 * follows it.
 */
#ifndef CHANNELS_DEVICE_H
#define CHANNELS_DEVICE_H

#include "channels/drain.h"

/* The driver must be bound. A device lasts as long as the process. */
struct device *device_get(uint32_t id, struct error *error);

void device_request_facts(struct device *device, bool with_qos);
/* Starts the plan's channels, or joins those that run. Without a writer their data is discarded. */
void device_request_tap(struct device *device, unsigned slot, const struct plan *plan, struct writer *writer);
void device_request_untap(struct device *device, unsigned slot);

/* Fails if the device does not answer. Even so, the writer of an untapped slot is no longer used afterwards. */
int device_wait(struct device *device, struct error *error);
/* After device_request_facts and a successful wait. */
int device_facts(struct device *device, struct device_facts *facts, struct error *error);

#endif
