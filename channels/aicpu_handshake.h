/*
 * The host's half of the AI CPU's handshake. When profiling starts, each AI CPU process on the device registers its
 * channel, and then looks for an event group of a fixed name in our process, to say so. If it finds none within
 * 100 ms, it fails its initialisation, and its records may never come.
 */
#ifndef CHANNELS_AICPU_HANDSHAKE_H
#define CHANNELS_AICPU_HANDSHAKE_H

#include "channels/driver.h"
#include "channels/threads.h"

/* The AI CPU's process may start at any time. This leaves several tries within its 100 ms. */
#define HANDSHAKE_RETRY_NS (20 * MILLISECOND_NS)

enum handshake_result {
    HANDSHAKE_READY,       /* the groups are there, until event_groups_release */
    HANDSHAKE_TOO_EARLY,   /* the AI CPU's process does not run yet */
    HANDSHAKE_UNSUPPORTED, /* this driver has no event groups */
    HANDSHAKE_FAILED,      /* see the error */
};

enum handshake_result aicpu_handshake_begin(uint32_t device, struct error *error);
/* Makes the group of another process of the device, which greets us alike. Returns the driver's status. */
int event_group_hold(uint32_t device, const char *name);
/* Once for each handshake that was ready, and each group that was held. */
void event_groups_release(uint32_t device);

#endif
