/* The one pool of buffers between the application, the readers and the disk: bounded, and given back when idle. */
#ifndef CHANNELS_POOL_H
#define CHANNELS_POOL_H

#include <stdbool.h>
#include <stddef.h>

enum { POOL_BUFFER_BYTES = 128 << 10 };

/* How full the pool may be for a request to succeed. A burst of host records must not cost device data. */
enum pool_share {
    SHARE_HOST,
    SHARE_DEVICE,
    SHARE_ALWAYS, /* for a taker that is about to give one back */
};

/* 0 leaves the limit as it is: a slow device may still be sending the end of a capture that has stopped. */
void pool_set_limit(size_t bytes);
size_t pool_limit(void);

/* POOL_BUFFER_BYTES of memory, or NULL. */
void *pool_take(enum pool_share share);
void pool_give(void *buffer);
/* Returns to the system the spare buffers that nobody took since the last call, or all of them. */
void pool_trim(bool all);

#endif
