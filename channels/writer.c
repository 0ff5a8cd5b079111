/* A writer's thread, from its start to its end. */
#include "channels/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "channels/writer_state.h"
#include "common/bytes.h"
#include "common/layout.h"

#define STALL_NS SECOND_NS
/* Space held back on the disk, so that a full one can still take the stats and the end of the capture. */
#define RESERVE_FILE ".reserve"
enum { RESERVE_BYTES = 256 << 10 };

static bool is_disk_full(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

static bool set_reserve(struct writer *writer, bool held)
{
    static const char zeros[4096];
    struct path path;
    struct error ignored;
    if (path_format(&path, &ignored, "%s/" RESERVE_FILE, writer->slicer.folder.text))
        return true;
    int fd = held ? file_create(path.text, &ignored) : -1, result = fd < 0;
    /* Not every file system can allocate without writing. */
    if (fd >= 0 && fallocate(fd, 0, 0, RESERVE_BYTES))
        for (size_t done = 0; done < RESERVE_BYTES && !result; done += sizeof zeros)
            result = write_all(fd, zeros, sizeof zeros);
    bool refused = result && is_disk_full(errno);
    if (fd >= 0)
        close(fd);
    if (result)
        unlink(path.text);
    return !refused;
}

/* Enters the failure that errno and `error` describe. Returns true if the reserve was given up, so a retry may work. */
static bool disk_failed(struct writer *writer, const struct error *error)
{
    if (!is_disk_full(errno)) {
        writer_fault(writer, FAULT_WRITE_FAILED, "%s", error->text);
        return false;
    }
    writer_fault(writer, FAULT_DISK_FULL, "%s: the disk is full: data is being dropped, and counted",
                 writer->slicer.folder.text);
    bool had_reserve = !writer->disk_full;
    writer->disk_full = true;
    writer->retry_ns = now_ns() + STATS_INTERVAL_NS;
    set_reserve(writer, false);
    return had_reserve;
}

/* For what the reserve is there for. */
#define WITH_RESERVE(writer, error, attempt) \
    ((attempt) == 0 || (disk_failed(writer, error) && ((attempt) == 0 || (disk_failed(writer, error), false))))

static void note_progress(struct writer *writer)
{
    uint64_t now = now_ns();
    pthread_mutex_lock(&writer->lock);
    bool stalled = now - MIN(now, writer->progress_ns) > STALL_NS;
    writer->progress_ns = now;
    pthread_mutex_unlock(&writer->lock);
    if (stalled)
        writer_fault(writer, FAULT_DISK_STALLED, "%s: the disk stalled for over a second", writer->slicer.folder.text);
}

static void announce(const struct writer *writer)
{
    char line[NAME_MAX + 2];
    int length = snprintf(line, sizeof line, "%.*s\n", NAME_MAX, path_name(writer->slicer.folder.text));
    int fd = open(writer->list.text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, FILE_MODE);
    if (fd < 0 || write_all(fd, line, length))
        notice("cannot write %s, so the capture will not be exported by itself", writer->list.text);
    if (fd >= 0)
        close(fd);
}

static void make_folder(struct writer *writer)
{
    struct error error;
    writer->has_folder = slicer_make_folder(&writer->slicer, "", &error) == 0;
    if (!writer->has_folder) {
        writer->folder_error = error;
        notice("%s; the program runs on, and nothing is recorded", error.text);
        return;
    }
    if (*writer->list.text)
        announce(writer);
    if (!set_reserve(writer, true)) {
        errno = ENOSPC;
        disk_failed(writer, &error);
    }
    note_progress(writer);
}

static int put_side_file(struct writer *writer, const struct side_file *file, struct error *error)
{
    char folder[16], name[96];
    subfolder_name(folder, file->device);
    snprintf(name, sizeof name, "%s/data", folder);
    if (!writer->has_subfolder[file->device] &&
        (slicer_make_folder(&writer->slicer, folder, error) || slicer_make_folder(&writer->slicer, name, error)))
        return -1;
    writer->has_subfolder[file->device] = true;
    snprintf(name, sizeof name, "%s/%s", folder, file->name);
    return slicer_put_file(&writer->slicer, name, file->text, strlen(file->text), error);
}

/* Without its side files a whole device is lost, so those that fail are kept for the next batch, unless `is_last`. */
static void write_side_files(struct writer *writer, struct side_file *files, bool is_last)
{
    struct side_file **link = &writer->owed_files;
    while (*link)
        link = &(*link)->next;
    *link = files;
    for (struct side_file *file; (file = writer->owed_files);) {
        struct error error;
        bool failed = writer->has_folder && !WITH_RESERVE(writer, &error, put_side_file(writer, file, &error));
        note_progress(writer);
        if (failed && !is_last)
            return;
        writer->owed_files = file->next;
        free(file);
    }
}

static void begin_after_restart(struct writer *writer, struct stream *stream)
{
    struct error error;
    if (slicer_close_slice(&writer->slicer, &stream->series, true, &error))
        disk_failed(writer, &error);
    pthread_mutex_lock(&writer->lock);
    if (stream->stats.restart_count < RESTART_LIMIT)
        stream->stats.restart_slices[stream->stats.restart_count++] = stream->series.number;
    stats_changed(writer, true);
    pthread_mutex_unlock(&writer->lock);
}

static bool write_block(struct writer *writer, struct stream *stream, const struct block *block)
{
    struct error error;
    bool written = false;
    if (!writer->has_folder)
        return false;
    if (block->follows_restart)
        begin_after_restart(writer, stream);
    if (stream->flags & STREAM_DICTIONARY)
        written = WITH_RESERVE(writer, &error,
                               slicer_append(&writer->slicer, &stream->series, block->bytes, block->length, &error));
    else if (!writer->disk_full && slicer_append(&writer->slicer, &stream->series, block->bytes, block->length, &error))
        disk_failed(writer, &error);
    else
        written = !writer->disk_full;
    if (slicer_close_slice(&writer->slicer, &stream->series, false, &error))
        disk_failed(writer, &error);
    if (!slicer_age(&writer->slicer))
        writer_fault(writer, FAULT_OVER_LIMIT, "%s is over its storage limit, and what is left cannot be aged",
                     writer->slicer.folder.text);
    return written;
}

static void settle(struct writer *writer, struct stream *stream, struct block *block, bool written,
                   size_t backlog_bytes)
{
    pthread_mutex_lock(&writer->lock);
    if (written)
        count_block(stream, block, written);
    else
        count_block(stream, block, dropped);
    writer->backlog_bytes -= backlog_bytes;
    pthread_mutex_unlock(&writer->lock);
    block_free(block);
}

static void write_taken(struct writer *writer, struct stream *stream)
{
    for (struct block *block; (block = stream->taken);) {
        bool written = write_block(writer, stream, block);
        note_progress(writer);
        stream->taken = block->next;
        settle(writer, stream, block, written, block->capacity);
    }
}

/*
 * A name comes only once, and records use it for ever after. So names that fail are kept for the next batch, unless
 * `is_last`. They leave the backlog at once, since callers may be waiting for that to shrink.
 */
static void write_dictionary(struct writer *writer, struct stream *stream, bool is_last)
{
    struct block **link = &stream->owed;
    while (*link)
        link = &(*link)->next;
    *link = stream->taken;
    pthread_mutex_lock(&writer->lock);
    for (; stream->taken; stream->taken = stream->taken->next)
        writer->backlog_bytes -= stream->taken->capacity;
    pthread_mutex_unlock(&writer->lock);
    for (struct block *block; (block = stream->owed);) {
        bool written = write_block(writer, stream, block);
        note_progress(writer);
        if (!written && writer->has_folder && !is_last)
            return;
        stream->owed = block->next;
        settle(writer, stream, block, written, 0);
    }
}

static void write_stats(struct writer *writer, bool finished)
{
    pthread_mutex_lock(&writer->lock);
    for (struct stream *stream = writer->streams; stream; stream = stream->next) {
        stream->stats.aged_slices = stream->series.aged_slices;
        stream->stats.aged_bytes = stream->series.aged_bytes;
    }
    writer->stats.finished = finished;
    writer->stats_due_ns = NEVER_NS;
    char *text = collector_stats_render(&writer->stats);
    pthread_mutex_unlock(&writer->lock);
    struct path path;
    struct error error;
    if (text && writer->has_folder && !path_format(&path, &error, "%s/" COLLECTOR_FILE, writer->slicer.folder.text))
        (void)WITH_RESERVE(writer, &error, file_replace(path.text, text, strlen(text), &error));
    free(text);
}

struct batch {
    struct stream *streams;
    struct side_file *files;
    bool stats_due, is_last;
};

/* Takes everything at one instant, so that a dictionary is never behind the records that use it. */
static struct batch take_batch(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->woken && !writer->closing && condition_wait(&writer->work, &writer->lock, writer->stats_due_ns))
        continue;
    writer->woken = false;
    writer->progress_ns = now_ns();
    struct batch batch = {writer->streams, NULL, writer->stats_due_ns <= writer->progress_ns, writer->closing};
    for (struct stream *stream = writer->streams; stream; stream = stream->next) {
        stream->taken = stream->first;
        stream->first = stream->last = NULL;
    }
    struct side_file **end = &batch.files;
    for (; writer->files && !writer->files->ends_capture; writer->files = writer->files->next) {
        *end = writer->files;
        end = &writer->files->next;
    }
    *end = NULL;
    if (!writer->files)
        writer->files_end = &writer->files;
    pthread_mutex_unlock(&writer->lock);
    return batch;
}

static void write_batch(struct writer *writer, const struct batch *batch)
{
    if (writer->disk_full && now_ns() >= writer->retry_ns) {
        writer->disk_full = !set_reserve(writer, true);
        writer->retry_ns = now_ns() + STATS_INTERVAL_NS;
    }
    write_side_files(writer, batch->files, false);
    for (struct stream *stream = batch->streams; stream; stream = stream->next)
        if (stream->flags & STREAM_DICTIONARY)
            write_dictionary(writer, stream, batch->is_last);
    for (struct stream *stream = batch->streams; stream; stream = stream->next)
        write_taken(writer, stream);
    if (batch->stats_due && !batch->is_last)
        write_stats(writer, false);
}

static void finish(struct writer *writer)
{
    struct error error;
    if (writer->has_folder)
        set_reserve(writer, false);
    write_side_files(writer, NULL, true);
    for (struct stream *stream = writer->streams; stream; stream = stream->next) {
        if (slicer_close_slice(&writer->slicer, &stream->series, true, &error))
            disk_failed(writer, &error);
        note_progress(writer);
    }
    write_stats(writer, true);
    write_side_files(writer, writer->files, true);
}

static void writer_free(struct writer *writer)
{
    for (struct stream *stream; (stream = writer->streams); free(stream))
        writer->streams = stream->next;
    slicer_free(&writer->slicer);
    pthread_cond_destroy(&writer->work);
    pthread_cond_destroy(&writer->ended);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;
    make_folder(writer);
    for (struct batch batch = {0}; !batch.is_last;) {
        batch = take_batch(writer);
        write_batch(writer, &batch);
    }
    finish(writer);
    pthread_mutex_lock(&writer->lock);
    writer->has_ended = true;
    bool abandoned = writer->abandoned;
    pthread_cond_signal(&writer->ended);
    pthread_mutex_unlock(&writer->lock);
    if (abandoned)
        writer_free(writer);
    return NULL;
}

struct writer *writer_open(const struct writer_settings *settings, struct error *error)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(error), NULL;
    pthread_mutex_init(&writer->lock, NULL);
    condition_init(&writer->work);
    condition_init(&writer->ended);
    writer->files_end = &writer->files;
    writer->progress_ns = now_ns();
    writer->slicer.limit_bytes = settings->limit_bytes;
    writer->slicer.compress = settings->compress;
    if (path_format(&writer->slicer.folder, error, "%s", settings->folder) ||
        path_format(&writer->list, error, "%s", settings->list) ||
        thread_start(WRITER_THREAD, run_writer, writer, error)) {
        writer_free(writer);
        return NULL;
    }
    return writer;
}

/* The message of the first write that failed, or "". */
static void find_write_fault(const struct collector_stats *stats, struct error *message)
{
    *message->text = '\0';
    for (const struct fault *fault = stats->faults; fault < stats->faults + stats->fault_count; fault++) {
        if (fault->kind == FAULT_WRITE_FAILED || fault->kind == FAULT_DISK_FULL) {
            error_write(message, 0, "%s", fault->message);
            return;
        }
    }
}

bool writer_close(struct writer *writer, struct error *fault)
{
    struct path folder = writer->slicer.folder;
    uint64_t began_ns = now_ns();
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->work);
    for (uint64_t deadline;
         !writer->has_ended && now_ns() < (deadline = MAX(began_ns, writer->progress_ns) + PATIENCE_NS);)
        condition_wait(&writer->ended, &writer->lock, deadline);
    bool ended = writer->has_ended;
    writer->abandoned = !ended;
    pthread_mutex_unlock(&writer->lock);
    if (!ended) {
        error_write(fault, 0,
                    "%s: the disk is stalled; the capture is finished only if it recovers before the program ends",
                    folder.text);
        notice("%s", fault->text);
        return false;
    }
    bool exists = writer->has_folder;
    if (exists)
        find_write_fault(&writer->stats, fault);
    else
        *fault = writer->folder_error;
    writer_free(writer);
    return exists;
}
