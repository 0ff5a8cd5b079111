/* Putting a writer's blocks and files on a disk that may be full, broken or slow. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "channels/writer_state.h"
#include "common/bytes.h"
#include "common/layout.h"

#define STALL_NS SECOND_NS
#define FULL_DISK_RETRY_NS SECOND_NS

/* Space held back on the disk, so that a full one can still take the names, the counts and the end of the capture. */
#define RESERVE_FILE ".reserve"
enum { RESERVE_BYTES = 256 << 10 };

static bool is_disk_full(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

static int reserve_path(const struct writer *writer, struct path *path)
{
    struct error ignored;
    return path_format(path, &ignored, "%s/" RESERVE_FILE, writer->slicer.folder.text);
}

static void give_up_reserve(const struct writer *writer)
{
    struct path path;
    if (reserve_path(writer, &path) == 0)
        unlink(path.text);
}

static int allocate_reserve(int fd)
{
    static const char zeros[4096];
    if (fallocate(fd, 0, 0, RESERVE_BYTES) == 0)
        return 0;
    /* Not every file system can allocate without writing. */
    for (size_t done = 0; done < RESERVE_BYTES; done += sizeof zeros) {
        if (write_all(fd, zeros, sizeof zeros))
            return -1;
    }
    return 0;
}

/* Returns false only if the disk has no room for it. */
static bool take_reserve(const struct writer *writer)
{
    struct path path;
    struct error ignored;
    if (reserve_path(writer, &path))
        return true;
    struct held_file file = file_hold(file_create(path.text, &ignored));
    bool is_taken = file.fd >= 0 && allocate_reserve(file.fd) == 0;
    bool has_room = is_taken || !is_disk_full(errno);
    file_release(&file);
    if (!is_taken)
        unlink(path.text);
    return has_room;
}

/* Returns true if that has freed the reserve. */
static bool enter_full_disk(struct writer *writer)
{
    writer_fault(writer, FAULT_DISK_FULL, "%s: the disk is full: data is being dropped, and counted",
                 writer->slicer.folder.text);
    writer->retry_ns = now_ns() + FULL_DISK_RETRY_NS;
    give_up_reserve(writer);
    return !atomic_exchange(&writer->disk_full, true);
}

/*
 * Enters the failure that errno and `error` describe. Returns true if it has freed the reserve, so that a second try
 * may work. It does so only once, which ends the loops below.
 */
static bool enter_failure(struct writer *writer, const struct error *error)
{
    if (is_disk_full(errno))
        return enter_full_disk(writer);
    writer_fault(writer, FAULT_WRITE_FAILED, "%s", error->text);
    return false;
}

void disk_retry_if_full(struct writer *writer)
{
    if (!writer->disk_full || now_ns() < writer->retry_ns)
        return;
    writer->disk_full = !take_reserve(writer);
    writer->retry_ns = now_ns() + FULL_DISK_RETRY_NS;
}

/* Whoever waits for the writer goes on waiting as long as this is called. */
static void mark_progress(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t now = now_ns();
    bool has_stalled = now - writer->progress_ns > STALL_NS;
    writer->progress_ns = now;
    pthread_mutex_unlock(&writer->lock);
    if (has_stalled)
        writer_fault(writer, FAULT_DISK_STALLED, "%s: the disk stalled for over a second", writer->slicer.folder.text);
}

/* Tells the program that launched the application which folder to export. */
static void add_to_list(const struct writer *writer)
{
    char line[NAME_MAX + 2];
    int length = snprintf(line, sizeof line, "%.*s\n", NAME_MAX, path_name(writer->slicer.folder.text));
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    struct held_file list = file_hold(open(writer->list.text, flags, FILE_MODE));
    if (list.fd < 0 || write_all(list.fd, line, length))
        notice("cannot write %s, so the capture will not be exported by itself", writer->list.text);
    file_release(&list);
}

void disk_begin(struct writer *writer)
{
    if (slicer_make_folder(&writer->slicer, "", &writer->folder_error)) {
        notice("%s; the program runs on, and nothing is recorded", writer->folder_error.text);
        return;
    }
    writer->has_folder = true;
    if (*writer->list.text)
        add_to_list(writer);
    if (!take_reserve(writer))
        enter_full_disk(writer);
    mark_progress(writer);
}

static int make_subfolder(struct writer *writer, uint32_t device, struct error *error)
{
    if (writer->has_subfolder[device])
        return 0;
    struct folder_name folder = subfolder_name(device);
    char data_folder[32];
    snprintf(data_folder, sizeof data_folder, "%s/data", folder.text);
    if (slicer_make_folder(&writer->slicer, folder.text, error) ||
        slicer_make_folder(&writer->slicer, data_folder, error))
        return -1;
    writer->has_subfolder[device] = true;
    return 0;
}

static bool write_side_file(struct writer *writer, const struct side_file *file)
{
    char name[96];
    snprintf(name, sizeof name, "%s/%s", subfolder_name(file->device).text, file->name);
    struct error error;
    while (make_subfolder(writer, file->device, &error) ||
           slicer_put_file(&writer->slicer, name, file->text, strlen(file->text), &error)) {
        if (!enter_failure(writer, &error))
            return false;
    }
    return true;
}

/* Without its side files a whole device is lost, so they are tried until the capture ends. */
void disk_write_side_files(struct writer *writer, struct side_file *files, bool is_last)
{
    struct side_file **end = &writer->refused_files;
    while (*end)
        end = &(*end)->next;
    *end = files;
    while (writer->refused_files) {
        struct side_file *file = writer->refused_files;
        bool is_refused = writer->has_folder && !write_side_file(writer, file);
        mark_progress(writer);
        if (is_refused && !is_last)
            return;
        writer->refused_files = file->next;
        free(file);
    }
}

static void begin_after_restart(struct stream *stream)
{
    struct writer *writer = stream->writer;
    struct error error;
    if (slicer_close_slice(&writer->slicer, &stream->series, &error))
        enter_failure(writer, &error);
    pthread_mutex_lock(&writer->lock);
    if (stream->stats.restart_count < RESTART_LIMIT)
        stream->stats.restart_slices[stream->stats.restart_count++] = stream->series.number;
    stats_changed(writer, true);
    pthread_mutex_unlock(&writer->lock);
}

/* Only names may use the space of the reserve. */
static bool append_block(struct stream *stream, struct compressor *compressor, const struct block *block)
{
    struct writer *writer = stream->writer;
    bool may_use_reserve = stream->flags & STREAM_DICTIONARY;
    if (writer->disk_full && !may_use_reserve)
        return false;
    struct error error;
    while (slicer_append(&writer->slicer, &stream->series, compressor, block->bytes, block->length, &error)) {
        if (!enter_failure(writer, &error) || !may_use_reserve)
            return false;
    }
    return true;
}

static enum block_fate write_block(struct stream *stream, struct compressor *compressor, const struct block *block)
{
    struct writer *writer = stream->writer;
    if (!writer->has_folder)
        return BLOCK_DROPPED;
    if (block->follows_restart)
        begin_after_restart(stream);
    bool is_written = append_block(stream, compressor, block);
    struct error error;
    if (slicer_close_slice_if_full(&writer->slicer, &stream->series, &error))
        enter_failure(writer, &error);
    if (!slicer_age(&writer->slicer))
        writer_fault(writer, FAULT_OVER_LIMIT, "%s is over its storage limit, and what is left cannot be aged",
                     writer->slicer.folder.text);
    mark_progress(writer);
    return is_written ? BLOCK_WRITTEN : BLOCK_DROPPED;
}

void disk_write_records(struct stream *stream, struct compressor *compressor)
{
    struct writer *writer = stream->writer;
    while (stream->taken) {
        struct block *block = stream->taken;
        enum block_fate fate = write_block(stream, compressor, block);
        stream->taken = block->next;
        pthread_mutex_lock(&writer->lock);
        count_block(stream, block, fate);
        writer->backlog_bytes -= block->capacity;
        pthread_mutex_unlock(&writer->lock);
        block_free(block);
    }
}

/*
 * A name comes only once, and records use it for ever after. So names that fail are kept for the next batch, unless
 * `is_last`. They leave the backlog at once, since callers may be waiting for that to shrink.
 */
void disk_write_dictionary(struct stream *stream, struct compressor *compressor, bool is_last)
{
    struct writer *writer = stream->writer;
    struct block **end = &stream->refused;
    while (*end)
        end = &(*end)->next;
    *end = stream->taken;
    pthread_mutex_lock(&writer->lock);
    for (; stream->taken; stream->taken = stream->taken->next)
        writer->backlog_bytes -= stream->taken->capacity;
    pthread_mutex_unlock(&writer->lock);

    while (stream->refused) {
        struct block *block = stream->refused;
        enum block_fate fate = write_block(stream, compressor, block);
        if (fate == BLOCK_DROPPED && writer->has_folder && !is_last)
            return;
        stream->refused = block->next;
        pthread_mutex_lock(&writer->lock);
        count_block(stream, block, fate);
        pthread_mutex_unlock(&writer->lock);
        block_free(block);
    }
}

static char *render_stats(struct writer *writer, bool finished)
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
    return text;
}

void disk_write_stats(struct writer *writer, bool finished)
{
    char *text = render_stats(writer, finished);
    struct path path;
    struct error error;
    if (text && writer->has_folder &&
        path_format(&path, &error, "%s/" COLLECTOR_FILE, writer->slicer.folder.text) == 0) {
        while (file_replace(path.text, text, strlen(text), &error) && enter_failure(writer, &error))
            continue;
    }
    free(text);
}

void disk_end(struct writer *writer)
{
    if (writer->has_folder)
        give_up_reserve(writer);
    disk_write_side_files(writer, NULL, true);
    for (struct stream *stream = writer->streams; stream; stream = stream->next) {
        struct error error;
        if (slicer_close_slice(&writer->slicer, &stream->series, &error))
            enter_failure(writer, &error);
        mark_progress(writer);
    }
    disk_write_stats(writer, true);
    disk_write_side_files(writer, writer->files, true);
}
