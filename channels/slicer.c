#include "channels/slicer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "common/layout.h"

enum { SLICE_BYTES = 2 << 20, ZSTD_LEVEL = 1 };

struct closed_slice {
    struct series *series;
    uint64_t number, file_bytes;
    struct closed_slice *next;
};

static bool is_compressed(const struct slicer *slicer, const struct series *series)
{
    return slicer->compress && !(series->flags & SERIES_UNSLICED);
}

static int slice_path(const struct slicer *slicer, const struct series *series, uint64_t number, const char *suffix,
                      struct path *path, struct error *error)
{
    errno = ENAMETOOLONG;
    if (series->flags & SERIES_UNSLICED)
        return path_format(path, error, "%s/%s", slicer->folder.text, series->name);
    return path_format(path, error, "%s/%s.slice_%" PRIu64 "%s%s", slicer->folder.text, series->name, number,
                       is_compressed(slicer, series) ? ZSTD_SUFFIX : "", suffix);
}

static int create(const char *path, struct error *error)
{
    int fd = file_create(path, error);
    /* An application that has closed its stdout may print all the same. */
    int high = fd >= 0 && fd <= STDERR_FILENO ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    if (high >= 0) {
        close(fd);
        fd = high;
    }
    if (fd >= 0)
        fchmod(fd, FILE_MODE);
    return fd;
}

static int put_whole(const char *path, const void *bytes, size_t length, struct error *error)
{
    if (file_replace(path, bytes, length, error))
        return -1;
    chmod(path, FILE_MODE);
    return 0;
}

/* One frame for each append, so that a killed process leaves a slice that can be read. */
static int compress(struct slicer *slicer, const void **bytes, size_t *length, struct error *error)
{
    if (!slicer->compressor && (slicer->compressor = ZSTD_createCCtx())) {
        ZSTD_CCtx_setParameter(slicer->compressor, ZSTD_c_compressionLevel, ZSTD_LEVEL);
        ZSTD_CCtx_setParameter(slicer->compressor, ZSTD_c_checksumFlag, 1);
    }
    size_t room = ZSTD_compressBound(*length);
    char *frame = text_reserve(&slicer->frame, room);
    errno = ENOMEM;
    if (!slicer->compressor || !frame)
        return error_no_memory(error);
    *length = ZSTD_compress2(slicer->compressor, frame, room, *bytes, *length);
    *bytes = frame;
    return ZSTD_isError(*length) ? error_set(error, "cannot compress: %s", ZSTD_getErrorName(*length)) : 0;
}

/* Takes back a write that failed half way. */
static void undo_append(struct series *series, const char *path)
{
    int cause = errno;
    if (series->file_bytes == 0) {
        close(series->fd);
        unlink(path);
        series->is_open = false;
    } else if (ftruncate(series->fd, series->file_bytes) || lseek(series->fd, series->file_bytes, SEEK_SET) < 0 ||
               cause == EFBIG) {
        series->data_bytes = SLICE_BYTES;
    }
    errno = cause;
}

int slicer_append(struct slicer *slicer, struct series *series, const void *bytes, size_t length, struct error *error)
{
    struct path path;
    size_t data_bytes = length;
    if (is_compressed(slicer, series) && compress(slicer, &bytes, &length, error))
        return -1;
    if (!series->is_open) {
        if (slice_path(slicer, series, series->number, "", &path, error) || (series->fd = create(path.text, error)) < 0)
            return -1;
        series->is_open = true;
        series->file_bytes = series->data_bytes = 0;
    }
    if (write_all(series->fd, bytes, length)) {
        int cause = errno;
        slice_path(slicer, series, series->number, "", &path, error);
        errno = cause;
        undo_append(series, path.text);
        return error_errno(error, "cannot write %s", path.text);
    }
    series->file_bytes += length;
    series->data_bytes += data_bytes;
    slicer->stored_bytes += length;
    return 0;
}

static void queue_for_ageing(struct slicer *slicer, struct series *series)
{
    struct closed_slice *slice = slicer->limit_bytes && series->flags & SERIES_AGES ? malloc(sizeof *slice) : NULL;
    if (!slice)
        return;
    *slice = (struct closed_slice){series, series->number, series->file_bytes, NULL};
    *(slicer->oldest ? &slicer->newest->next : &slicer->oldest) = slice;
    slicer->newest = slice;
}

int slicer_close_slice(struct slicer *slicer, struct series *series, bool ended, struct error *error)
{
    bool unsliced = series->flags & SERIES_UNSLICED;
    if (!series->is_open || !(ended || (series->data_bytes >= SLICE_BYTES && !unsliced)))
        return 0;
    series->is_open = false;
    queue_for_ageing(slicer, series);
    /* A network file system may tell of a failed write only now. */
    if (close(series->fd))
        return series->number++, error_errno(error, "cannot write %s/%s", slicer->folder.text, series->name);
    char mark[96];
    int length = snprintf(mark, sizeof mark, "filesize:%" PRIu64 "\nstarttime:0\nendtime  :0\n", series->file_bytes);
    struct path path;
    return unsliced ? 0
                    : -(slice_path(slicer, series, series->number++, DONE_SUFFIX, &path, error) ||
                        put_whole(path.text, mark, length, error));
}

int slicer_put_file(struct slicer *slicer, const char *name, const void *bytes, size_t length, struct error *error)
{
    char mark[32];
    int mark_length = snprintf(mark, sizeof mark, "filesize:%zu\n", length);
    struct path path;
    errno = ENAMETOOLONG;
    if (path_format(&path, error, "%s/%s", slicer->folder.text, name) || put_whole(path.text, bytes, length, error) ||
        path_format(&path, error, "%s/%s" DONE_SUFFIX, slicer->folder.text, name) ||
        put_whole(path.text, mark, mark_length, error))
        return -1;
    slicer->stored_bytes += length;
    return 0;
}

int slicer_make_folder(struct slicer *slicer, const char *name, struct error *error)
{
    struct path path;
    errno = ENAMETOOLONG;
    if (path_format(&path, error, "%s%s%s", slicer->folder.text, *name ? "/" : "", name) ||
        folder_make(path.text, error))
        return -1;
    chmod(path.text, FOLDER_MODE);
    return 0;
}

static struct closed_slice *pop_oldest(struct slicer *slicer)
{
    struct closed_slice *slice = slicer->oldest;
    if (slice)
        slicer->oldest = slice->next;
    return slice;
}

bool slicer_age(struct slicer *slicer)
{
    while (slicer->limit_bytes && slicer->stored_bytes > slicer->limit_bytes) {
        struct closed_slice *slice = pop_oldest(slicer);
        if (!slice)
            return false;
        struct path path;
        struct error ignored;
        if (!slice_path(slicer, slice->series, slice->number, "", &path, &ignored) &&
            (unlink(path.text) == 0 || errno == ENOENT)) {
            slicer->stored_bytes -= slice->file_bytes;
            slice->series->aged_slices++;
            slice->series->aged_bytes += slice->file_bytes;
            if (!slice_path(slicer, slice->series, slice->number, DONE_SUFFIX, &path, &ignored))
                unlink(path.text);
        }
        free(slice);
    }
    return true;
}

void slicer_free(struct slicer *slicer)
{
    while (slicer->oldest)
        free(pop_oldest(slicer));
    ZSTD_freeCCtx(slicer->compressor);
    text_free(&slicer->frame);
}
