/*
 * Memory that unlinked temporary files back, for what is past the limit. While there is any, one thread drops its
 * pages from the process whenever too many are resident. That loses nothing, so it is safe while they are in use.
 */
#ifndef COMMON_SPILL_H
#define COMMON_SPILL_H

#include <stddef.h>

/* $TMPDIR, or else a folder that is on a disk. */
const char *spill_folder(void);
/* A new, empty file there, which has no name. Returns the descriptor, or -1 with errno set. */
int spill_file(void);

/*
 * Zeroed. Of all spilled memory together, about `resident_bytes` stay resident: the least that any caller named.
 * Both return NULL with errno set, and spill_resize then leaves the memory as it was.
 */
void *spill_alloc(size_t bytes, size_t resident_bytes);
void *spill_resize(void *data, size_t bytes);
/* Gives up resizing, and with it the descriptor that this needs. */
void spill_fix_size(void *data);
void spill_free(void *data);

#endif
