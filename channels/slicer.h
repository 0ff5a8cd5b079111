/*
 * A capture's files on disk: numbered slices with their .done marks, compression, and ageing. Several threads may
 * write at once, each to a series of its own.
 */
#ifndef CHANNELS_SLICER_H
#define CHANNELS_SLICER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "channels/descriptors.h"
#include "common/files.h"

enum series_flags {
    SERIES_AGES = 1 << 0,     /* its old slices may go to meet the storage limit */
    SERIES_UNSLICED = 1 << 1, /* one plain file that grows */
    SERIES_NOT_HELD = 1 << 2, /* its file is open only during an append */
};

/* The slices of one stem. */
struct series {
    char name[192]; /* relative to the capture, without the slice number */
    unsigned flags;
    bool is_open;
    struct held_file file;
    uint64_t number, file_bytes, data_bytes; /* of the open slice, or of the next */
    uint64_t aged_slices, aged_bytes;        /* under the slicer's lock */
};

struct slicer {
    struct path folder;
    uint64_t limit_bytes; /* 0 for none */
    bool compress;

    pthread_mutex_t lock; /* of the rest */
    uint64_t stored_bytes;
    struct closed_slice *oldest, *newest;
};

/* What one thread needs in order to compress. It starts zeroed. */
struct compressor {
    struct ZSTD_CCtx_s *context;
    struct text frame;
};

/* Each of these returns 0, or -1 with errno set. */

/* Writes all the bytes, which must be whole records, or none. */
int slicer_append(struct slicer *slicer, struct series *series, struct compressor *compressor, const void *bytes,
                  size_t length, struct error *error);
/* Closes the open slice, if there is one. */
int slicer_close_slice(struct slicer *slicer, struct series *series, struct error *error);
int slicer_close_slice_if_full(struct slicer *slicer, struct series *series, struct error *error);
/* Writes a whole file and its .done. */
int slicer_put_file(struct slicer *slicer, const char *name, const void *bytes, size_t length, struct error *error);
/* Makes a folder of the capture, or with "" the capture's own, with the vendor's mode whatever the umask. */
int slicer_make_folder(struct slicer *slicer, const char *name, struct error *error);

/* Removes the oldest slices while the capture is over its limit. False if that is not enough. */
bool slicer_age(struct slicer *slicer);
void slicer_free(struct slicer *slicer);
void compressor_free(struct compressor *compressor);

#endif
