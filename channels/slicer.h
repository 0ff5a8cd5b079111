/* A capture's files on disk: numbered slices with their .done marks, compression, and ageing. One thread uses it. */
#ifndef CHANNELS_SLICER_H
#define CHANNELS_SLICER_H

#include <stdbool.h>
#include <stdint.h>

#include "common/files.h"

enum series_flags {
    SERIES_AGES = 1 << 0,     /* its old slices may go to meet the storage limit */
    SERIES_UNSLICED = 1 << 1, /* one plain file that grows */
};

/* The slices of one stem. */
struct series {
    char name[192]; /* relative to the capture, without the slice number */
    unsigned flags;
    bool is_open;
    int fd;
    uint64_t number, file_bytes, data_bytes; /* of the open slice, or of the next */
    uint64_t aged_slices, aged_bytes;
};

/* Starts zeroed but for the first three fields. */
struct slicer {
    struct path folder;
    uint64_t limit_bytes; /* 0 for none */
    bool compress;

    uint64_t stored_bytes;
    struct closed_slice *oldest, *newest;
    struct ZSTD_CCtx_s *compressor;
    struct text frame;
};

/* Each of these returns 0, or -1 with errno set. */

/* Writes all the bytes, which must be whole records, or none. */
int slicer_append(struct slicer *slicer, struct series *series, const void *bytes, size_t length, struct error *error);
/* Closes the open slice if it is full, or in any case if the series has ended. */
int slicer_close_slice(struct slicer *slicer, struct series *series, bool ended, struct error *error);
/* Writes a whole file and its .done. */
int slicer_put_file(struct slicer *slicer, const char *name, const void *bytes, size_t length, struct error *error);
/* Makes a folder of the capture, with the vendor's mode whatever the umask. */
int slicer_make_folder(struct slicer *slicer, const char *name, struct error *error);

/* Removes the oldest slices while the capture is over its limit. False if that is not enough. */
bool slicer_age(struct slicer *slicer);
void slicer_free(struct slicer *slicer);

#endif
