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

/* Sets errno for the one way in which it can fail. */
static int slice_path(const struct slicer *slicer, const struct series *series, uint64_t number, const char *suffix,
                      struct path *path, struct error *error)
{
    errno = ENAMETOOLONG;
    if (series->flags & SERIES_UNSLICED)
        return path_format(path, error, "%s/%s", slicer->folder.text, series->name);
    const char *compression = is_compressed(slicer, series) ? ZSTD_SUFFIX : "";
    return path_format(path, error, "%s/%s.slice_%" PRIu64 "%s%s", slicer->folder.text, series->name, number,
                       compression, suffix);
}

static void count_stored(struct slicer *slicer, size_t bytes)
{
    pthread_mutex_lock(&slicer->lock);
    slicer->stored_bytes += bytes;
    pthread_mutex_unlock(&slicer->lock);
}

static int put_whole(const char *path, const void *bytes, size_t length, struct error *error)
{
    if (file_replace(path, bytes, length, error))
        return -1;
    chmod(path, FILE_MODE);
    return 0;
}

/* One frame for each append, so that a killed process leaves a slice that can be read. */
static int compress(struct compressor *compressor, const void **bytes, size_t *length, struct error *error)
{
    if (!compressor->context)
        compressor->context = ZSTD_createCCtx();
    size_t room = ZSTD_compressBound(*length);
    char *frame = text_reserve(&compressor->frame, room);
    errno = ENOMEM;
    if (!compressor->context || !frame)
        return error_no_memory(error);
    ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);
    size_t frame_bytes = ZSTD_compress2(compressor->context, frame, room, *bytes, *length);
    if (ZSTD_isError(frame_bytes))
        return error_set(error, "cannot compress: %s", ZSTD_getErrorName(frame_bytes));
    *bytes = frame;
    *length = frame_bytes;
    return 0;
}

static int create_slice(struct series *series, const char *path, struct error *error)
{
    series->file = file_hold(file_create(path, error));
    if (series->file.fd < 0)
        return error_errno(error, "cannot create %s", path);
    chmod(path, FILE_MODE);
    series->is_open = true;
    series->file_bytes = 0;
    series->data_bytes = 0;
    return 0;
}

/* Makes the series' descriptor that of its present slice. */
static int open_slice(const struct slicer *slicer, struct series *series, struct error *error)
{
    if (series->is_open && file_is_held(&series->file))
        return 0;
    struct path path;
    if (slice_path(slicer, series, series->number, "", &path, error))
        return -1;
    if (!series->is_open)
        return create_slice(series, path.text, error);
    /* It is not held, or the application has closed it: see struct held_file. */
    series->file = file_hold(open(path.text, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW));
    if (series->file.fd < 0)
        return error_errno(error, "cannot write %s", path.text);
    return 0;
}

static bool cut_back(const struct series *series)
{
    off_t length = (off_t)series->file_bytes;
    return file_is_held(&series->file) && ftruncate(series->file.fd, length) == 0 &&
           lseek(series->file.fd, length, SEEK_SET) == length;
}

/* Takes back a write that failed half way, and describes the failure. */
static int undo_append(const struct slicer *slicer, struct series *series, struct error *error)
{
    int cause = errno;
    struct path path;
    slice_path(slicer, series, series->number, "", &path, error);
    if (series->file_bytes == 0) {
        file_release(&series->file);
        unlink(path.text);
        series->is_open = false;
    } else if (!cut_back(series) || cause == EFBIG) {
        /* Nothing more can follow in this slice, so it counts as full. */
        series->data_bytes = SLICE_BYTES;
    }
    errno = cause;
    return error_errno(error, "cannot write %s", path.text);
}

int slicer_append(struct slicer *slicer, struct series *series, struct compressor *compressor, const void *bytes,
                  size_t length, struct error *error)
{
    size_t data_bytes = length;
    if (is_compressed(slicer, series) && compress(compressor, &bytes, &length, error))
        return -1;
    if (open_slice(slicer, series, error))
        return -1;
    if (write_all(series->file.fd, bytes, length))
        return undo_append(slicer, series, error);
    if (series->flags & SERIES_NOT_HELD && file_release(&series->file))
        return undo_append(slicer, series, error);
    series->file_bytes += length;
    series->data_bytes += data_bytes;
    count_stored(slicer, length);
    return 0;
}

static void queue_for_ageing(struct slicer *slicer, struct series *series)
{
    if (!slicer->limit_bytes || !(series->flags & SERIES_AGES))
        return;
    struct closed_slice *slice = malloc(sizeof *slice);
    if (!slice)
        return;
    *slice = (struct closed_slice){.series = series, .number = series->number, .file_bytes = series->file_bytes};
    pthread_mutex_lock(&slicer->lock);
    if (slicer->oldest)
        slicer->newest->next = slice;
    else
        slicer->oldest = slice;
    slicer->newest = slice;
    pthread_mutex_unlock(&slicer->lock);
}

static int put_slice_mark(const struct slicer *slicer, const struct series *series, struct error *error)
{
    char mark[96];
    int length = snprintf(mark, sizeof mark, "filesize:%" PRIu64 "\nstarttime:0\nendtime  :0\n", series->file_bytes);
    struct path path;
    if (slice_path(slicer, series, series->number, DONE_SUFFIX, &path, error))
        return -1;
    return put_whole(path.text, mark, length, error);
}

int slicer_close_slice(struct slicer *slicer, struct series *series, struct error *error)
{
    if (!series->is_open)
        return 0;
    int result = 0;
    /* A network file system may tell of a failed write only now. */
    if (file_release(&series->file))
        result = error_errno(error, "cannot write %s/%s", slicer->folder.text, series->name);
    else if (!(series->flags & SERIES_UNSLICED))
        result = put_slice_mark(slicer, series, error);
    int cause = errno;
    queue_for_ageing(slicer, series);
    series->is_open = false;
    series->number++;
    errno = cause;
    return result;
}

int slicer_close_slice_if_full(struct slicer *slicer, struct series *series, struct error *error)
{
    if (series->data_bytes < SLICE_BYTES || series->flags & SERIES_UNSLICED)
        return 0;
    return slicer_close_slice(slicer, series, error);
}

int slicer_put_file(struct slicer *slicer, const char *name, const void *bytes, size_t length, struct error *error)
{
    struct path path, mark_path;
    errno = ENAMETOOLONG;
    if (path_format(&path, error, "%s/%s", slicer->folder.text, name) ||
        path_format(&mark_path, error, "%s" DONE_SUFFIX, path.text))
        return -1;
    char mark[32];
    int mark_length = snprintf(mark, sizeof mark, "filesize:%zu\n", length);
    if (put_whole(path.text, bytes, length, error) || put_whole(mark_path.text, mark, mark_length, error))
        return -1;
    count_stored(slicer, length);
    return 0;
}

int slicer_make_folder(struct slicer *slicer, const char *name, struct error *error)
{
    struct path path = slicer->folder;
    errno = ENAMETOOLONG;
    if (*name && path_format(&path, error, "%s/%s", slicer->folder.text, name))
        return -1;
    if (folder_make(path.text, error))
        return -1;
    chmod(path.text, FOLDER_MODE);
    return 0;
}

static void remove_slice(struct slicer *slicer, const struct closed_slice *slice)
{
    struct path path;
    struct error ignored;
    if (slice_path(slicer, slice->series, slice->number, "", &path, &ignored))
        return;
    if (unlink(path.text) && errno != ENOENT)
        return;
    slicer->stored_bytes -= slice->file_bytes;
    slice->series->aged_slices++;
    slice->series->aged_bytes += slice->file_bytes;
    if (slice_path(slicer, slice->series, slice->number, DONE_SUFFIX, &path, &ignored) == 0)
        unlink(path.text);
}

bool slicer_age(struct slicer *slicer)
{
    if (!slicer->limit_bytes)
        return true;
    pthread_mutex_lock(&slicer->lock);
    while (slicer->stored_bytes > slicer->limit_bytes && slicer->oldest) {
        struct closed_slice *slice = slicer->oldest;
        slicer->oldest = slice->next;
        remove_slice(slicer, slice);
        free(slice);
    }
    bool fits = slicer->stored_bytes <= slicer->limit_bytes;
    pthread_mutex_unlock(&slicer->lock);
    return fits;
}

void slicer_free(struct slicer *slicer)
{
    while (slicer->oldest) {
        struct closed_slice *slice = slicer->oldest;
        slicer->oldest = slice->next;
        free(slice);
    }
    pthread_mutex_destroy(&slicer->lock);
}

void compressor_free(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->context);
    text_free(&compressor->frame);
}
