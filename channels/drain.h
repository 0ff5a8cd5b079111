/*
 * Emptying the driver's rings: one thread polls for the process, and one a device reads. A ring overflows without a
 * sign, so these threads never wait for a disk or a device. A reader that is late is helped by the others. They all
 * park while no channel runs.
 */
#ifndef CHANNELS_DRAIN_H
#define CHANNELS_DRAIN_H

#include "channels/catalogue.h"
#include "channels/writer.h"

enum {
    /* So many captures can run at once: the job's, a framework's and the program's own. */
    CAPTURE_SLOTS = 3,
    /* A ring feeds those, and as many that have stopped and still wait for a slow device. */
    ROUTE_LIMIT = 2 * CAPTURE_SLOTS,
};

/* Receives the names that the AI CPU sends at its stop. Set it before the first channel starts. */
extern void (*drain_name_handler)(const char *name, size_t length);

/* Starts a device's reader, which lasts as long as the process. */
struct drain *drain_start(uint32_t device, struct error *error);

/* These three wait for a reader that is inside the driver. */

/* A ring is read from before its channel starts until after it has stopped. */
int drain_open_ring(struct drain *drain, const struct request *request, struct error *error);
void drain_close_ring(struct drain *drain, uint32_t channel);
/* Empties the rings on the calling thread, and has all that written. The reader leaves small amounts for later. */
void drain_now(struct drain *drain);

/* The rest never waits for the driver. */

/* Says that a channel has begun or ceased to run: only then may the driver be polled. */
void drain_count_channel(int change);
/* Where a ring's records go for one capture. */
void drain_route(struct drain *drain, uint32_t channel, unsigned route, struct stream *stream);
/* On return, the streams of that route are no longer used. */
void drain_end_route(struct drain *drain, unsigned route);
/* Makes the reader look at once and often: the driver's stop waits for it, and then discards what is unread. */
void drain_hurry(struct drain *drain);

/* When task data last came from the device, or the host last reported anything. */
uint64_t drain_last_activity_ns(const struct drain *drain);
void drain_note_host_activity(void);

#endif
