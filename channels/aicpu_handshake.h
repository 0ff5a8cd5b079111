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
    HANDSHAKE_READY,       /* the groups are there, until aicpu_handshake_end */
    HANDSHAKE_TOO_EARLY,   /* the AI CPU's process does not run yet */
    HANDSHAKE_UNSUPPORTED, /* this driver has no event groups */
    HANDSHAKE_FAILED,      /* see the error */
};

enum handshake_result aicpu_handshake_begin(uint32_t device, struct error *error);
void aicpu_handshake_end(uint32_t device);

#endif
