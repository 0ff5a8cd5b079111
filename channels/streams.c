/* Handing data, counts and faults to a writer. Nothing here touches the disk. */
#include <stdarg.h>
#include <stdlib.h>

#include "channels/writer_state.h"
#include "common/bytes.h"

struct block *block_take(enum pool_share share)
{
    struct block *block = pool_take(share);
    if (block)
        *block = (struct block){.capacity = POOL_BUFFER_BYTES - sizeof *block, .pooled = true};
    return block;
}

void block_free(struct block *block)
{
    if (block->pooled)
        pool_give(block);
    else
        free(block);
}

/* With the lock held. Returns true the first time. */
static bool note_drop(struct writer *writer)
{
    bool first = !writer->told_of_drops;
    writer->told_of_drops = true;
    stats_changed(writer, first);
    return first;
}

static void tell_of_drops(void)
{
    notice("the buffers are full: records are being dropped, and counted (see --buffer-size and --when-full)");
}

static struct stream *new_stream(struct writer *writer, uint32_t device, const char *stem, const char *name,
                                 unsigned flags)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){.writer = writer, .next = writer->streams, .flags = flags};
    char folder[16], suffix[16] = "";
    subfolder_name(folder, device);
    if (device != HOST_FOLDER)
        snprintf(suffix, sizeof suffix, ".%u", device);
    snprintf(stream->series.name, sizeof stream->series.name, "%s/%s%s%s", folder,
             flags & STREAM_SIDE_FILE ? "" : "data/", stem, suffix);
    stream->series.flags = flags & STREAM_SIDE_FILE ? SERIES_UNSLICED : flags ? 0 : SERIES_AGES;
    snprintf(stream->stats.name, sizeof stream->stats.name, "%s", name);
    stream->stats.next = writer->stats.streams;
    writer->stats.streams = &stream->stats;
    return writer->streams = stream;
}

struct stream *writer_stream(struct writer *writer, uint32_t device, const char *stem, unsigned flags)
{
    char folder[16], name[sizeof writer->streams->stats.name];
    subfolder_name(folder, device);
    snprintf(name, sizeof name, "%s/%s", folder, stem);
    pthread_mutex_lock(&writer->lock);
    struct stream *stream = writer->streams;
    while (stream && strcmp(stream->stats.name, name) != 0)
        stream = stream->next;
    if (!stream)
        stream = new_stream(writer, device, stem, name, flags);
    pthread_mutex_unlock(&writer->lock);
    return stream;
}

struct writer *stream_writer(const struct stream *stream)
{
    return stream->writer;
}

void stream_submit(struct stream *stream, struct block *block)
{
    struct writer *writer = stream->writer;
    pthread_mutex_lock(&writer->lock);
    count_block(stream, block, received);
    /* While the disk is slow, nearly empty blocks would use up the pool. */
    struct block *last = stream->last;
    block->follows_restart = stream->has_restarted;
    stream->has_restarted = false;
    bool merged = last && !block->follows_restart && last->capacity - last->length >= block->length;
    if (merged) {
        memcpy(last->bytes + last->length, block->bytes, block->length);
        last->length += block->length;
        for (size_t i = 0; i < KIND_COUNT; i++)
            last->records[i] += block->records[i];
    } else {
        block->next = NULL;
        *(last ? &last->next : &stream->first) = block;
        stream->last = block;
        writer->backlog_bytes += block->capacity;
    }
    pthread_mutex_unlock(&writer->lock);
    if (merged)
        block_free(block);
}

static void drop_unsubmitted(struct stream *stream, const struct block *counts)
{
    pthread_mutex_lock(&stream->writer->lock);
    count_block(stream, counts, received);
    count_block(stream, counts, dropped);
    bool first = note_drop(stream->writer);
    pthread_mutex_unlock(&stream->writer->lock);
    if (first)
        tell_of_drops();
}

void stream_count_drop(struct stream *stream, size_t bytes)
{
    drop_unsubmitted(stream, &(struct block){.length = bytes});
}

static void submit_copy(struct stream *stream, const struct block *counts, const void *bytes)
{
    bool has_room = stream->flags & STREAM_DICTIONARY || writer_backlog_bytes(stream->writer) < pool_limit();
    struct block *copy = has_room ? malloc(sizeof *copy + counts->length) : NULL;
    if (!copy) {
        drop_unsubmitted(stream, counts);
        return;
    }
    *copy = *counts;
    copy->capacity = counts->length;
    copy->pooled = false;
    memcpy(copy->bytes, bytes, counts->length);
    stream_submit(stream, copy);
}

void stream_copy(struct stream *stream, const struct block *block)
{
    submit_copy(stream, block, block->bytes);
}

void stream_append(struct stream *stream, const void *bytes, size_t length)
{
    if (stream && length)
        submit_copy(stream, &(struct block){.length = length}, bytes);
}

void stream_restart(struct stream *stream)
{
    pthread_mutex_lock(&stream->writer->lock);
    stream->has_restarted = stream->stats.bytes.received > 0;
    pthread_mutex_unlock(&stream->writer->lock);
}

void writer_count_drops(struct writer *writer, const uint64_t records[KIND_COUNT])
{
    pthread_mutex_lock(&writer->lock);
    for (size_t i = 0; i < KIND_COUNT; i++) {
        writer->stats.host[i].received += records[i];
        writer->stats.host[i].dropped += records[i];
    }
    bool first = note_drop(writer);
    pthread_mutex_unlock(&writer->lock);
    if (first)
        tell_of_drops();
}

void stream_note_drain(struct stream *stream, const struct ring_health *drain)
{
    pthread_mutex_lock(&stream->writer->lock);
    struct ring_health *worst = &stream->stats.ring;
    bool first_overflow = drain->probable_overflows && !worst->probable_overflows;
    worst->channel = worst->channel ? worst->channel : drain->channel;
    worst->ring_bytes = MAX(worst->ring_bytes, drain->ring_bytes);
    worst->highest_backlog_bytes = MAX(worst->highest_backlog_bytes, drain->highest_backlog_bytes);
    worst->longest_gap_ns = MAX(worst->longest_gap_ns, drain->longest_gap_ns);
    worst->probable_overflows += drain->probable_overflows;
    if (first_overflow)
        stats_changed(stream->writer, true);
    pthread_mutex_unlock(&stream->writer->lock);
    if (first_overflow)
        notice("%s: the driver's ring may have overflowed; npuprof check will tell", stream->stats.name);
}

void writer_wake(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->woken = true;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
}

size_t writer_backlog_bytes(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    size_t bytes = writer->backlog_bytes;
    pthread_mutex_unlock(&writer->lock);
    return bytes;
}

void writer_fault(struct writer *writer, enum fault_kind kind, const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&writer->lock);
    bool first = collector_stats_add_fault(&writer->stats, kind, message.text);
    stats_changed(writer, first);
    pthread_mutex_unlock(&writer->lock);
    if (first)
        notice("%s", message.text);
}

void writer_put_file(struct writer *writer, uint32_t device, const char *name, const char *text)
{
    struct side_file *file = text ? malloc(sizeof *file + strlen(text) + 1) : NULL;
    if (!file) {
        writer_fault(writer, FAULT_WRITE_FAILED, "cannot write %s: out of memory", name);
        return;
    }
    *file = (struct side_file){.device = device, .ends_capture = starts_with(name, END_INFO_FILE)};
    snprintf(file->name, sizeof file->name, "%s", name);
    memcpy(file->text, text, strlen(text) + 1);
    pthread_mutex_lock(&writer->lock);
    *writer->files_end = file;
    writer->files_end = &file->next;
    pthread_mutex_unlock(&writer->lock);
}
