/* Handing data, counts and faults to a writer. Nothing here touches the disk. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/writer_state.h"
#include "common/bytes.h"

#define STATS_INTERVAL_NS SECOND_NS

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

struct folder_name subfolder_name(uint32_t device)
{
    struct folder_name name = {"host"};
    if (device < HOST_FOLDER)
        snprintf(name.text, sizeof name.text, "device_%u", device);
    return name;
}

void stats_changed(struct writer *writer, bool urgent)
{
    if (urgent) {
        writer->stats_due_ns = 0;
        pthread_cond_signal(&writer->work);
    } else if (writer->stats_due_ns == NEVER_NS) {
        writer->stats_due_ns = now_ns() + STATS_INTERVAL_NS;
    }
}

static void add_to_balance(struct balance *balance, enum block_fate fate, uint64_t amount)
{
    switch (fate) {
    case BLOCK_RECEIVED:
        balance->received += amount;
        break;
    case BLOCK_WRITTEN:
        balance->written += amount;
        break;
    case BLOCK_DROPPED:
        balance->dropped += amount;
        break;
    }
}

void count_block(struct stream *stream, const struct block *block, enum block_fate fate)
{
    add_to_balance(&stream->stats.bytes, fate, block->length);
    for (size_t i = 0; i < KIND_COUNT; i++)
        add_to_balance(&stream->writer->stats.host[i], fate, block->records[i]);
    stats_changed(stream->writer, false);
}

/* With the lock held. Returns true the first time. */
static bool mark_drop(struct writer *writer)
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

/* The names of a device's files end in its id. */
static void name_series(struct series *series, uint32_t device, const char *stem, unsigned flags)
{
    char suffix[16] = "";
    if (device != HOST_FOLDER)
        snprintf(suffix, sizeof suffix, ".%u", device);
    const char *data_folder = "data/";
    if (flags & STREAM_SIDE_FILE) {
        data_folder = "";
        series->flags = SERIES_UNSLICED;
    } else if (!(flags & (STREAM_KEPT | STREAM_DICTIONARY))) {
        series->flags = SERIES_AGES;
    }
    if (flags & STREAM_ONE_OF_MANY)
        series->flags |= SERIES_NOT_HELD;
    snprintf(series->name, sizeof series->name, "%s/%s%s%s", subfolder_name(device).text, data_folder, stem, suffix);
}

static struct stream *new_stream(struct writer *writer, uint32_t device, const char *stem, const char *name,
                                 unsigned flags)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){.writer = writer, .next = writer->streams, .flags = flags};
    name_series(&stream->series, device, stem, flags);
    snprintf(stream->stats.name, sizeof stream->stats.name, "%s", name);
    stream->stats.next = writer->stats.streams;
    writer->stats.streams = &stream->stats;
    writer->streams = stream;
    return stream;
}

struct stream *writer_stream(struct writer *writer, uint32_t device, const char *stem, unsigned flags)
{
    char name[sizeof writer->streams->stats.name];
    snprintf(name, sizeof name, "%s/%s", subfolder_name(device).text, stem);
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

/* While the disk is slow, nearly empty blocks would use up the pool. So a block joins the one before, if it fits. */
static bool merge_into_last(struct stream *stream, const struct block *block)
{
    struct block *last = stream->last;
    if (!last || block->follows_restart || last->capacity - last->length < block->length)
        return false;
    memcpy(last->bytes + last->length, block->bytes, block->length);
    last->length += block->length;
    for (size_t i = 0; i < KIND_COUNT; i++)
        last->records[i] += block->records[i];
    return true;
}

static void enqueue(struct stream *stream, struct block *block)
{
    block->next = NULL;
    if (stream->last)
        stream->last->next = block;
    else
        stream->first = block;
    stream->last = block;
    stream->writer->backlog_bytes += block->capacity;
}

void stream_submit(struct stream *stream, struct block *block)
{
    struct writer *writer = stream->writer;
    pthread_mutex_lock(&writer->lock);
    count_block(stream, block, BLOCK_RECEIVED);
    block->follows_restart = stream->has_restarted;
    stream->has_restarted = false;
    bool is_merged = merge_into_last(stream, block);
    if (!is_merged)
        enqueue(stream, block);
    pthread_mutex_unlock(&writer->lock);
    if (is_merged)
        block_free(block);
}

static void drop_unsubmitted(struct stream *stream, const struct block *counts)
{
    pthread_mutex_lock(&stream->writer->lock);
    count_block(stream, counts, BLOCK_RECEIVED);
    count_block(stream, counts, BLOCK_DROPPED);
    bool first = mark_drop(stream->writer);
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
    struct block *copy = NULL;
    if (has_room)
        copy = malloc(sizeof *copy + counts->length);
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
    bool first = mark_drop(writer);
    pthread_mutex_unlock(&writer->lock);
    if (first)
        tell_of_drops();
}

void stream_mark_running(struct stream *stream)
{
    pthread_mutex_lock(&stream->writer->lock);
    if (!stream->stats.ring.since_wall_ns)
        stream->stats.ring.since_wall_ns = read_clock_ns(CLOCK_REALTIME);
    pthread_mutex_unlock(&stream->writer->lock);
}

static void flag_overflow(struct writer *writer, struct stream_stats *stream)
{
    pthread_mutex_lock(&writer->lock);
    bool first = stream->ring.probable_overflows == 0;
    stream->ring.probable_overflows++;
    stats_changed(writer, first);
    pthread_mutex_unlock(&writer->lock);
    if (first)
        notice("%s: the driver's ring may have overflowed; npuprof check will tell", stream->name);
}

void stream_record_drain(struct stream *stream, const struct ring_health *drain)
{
    pthread_mutex_lock(&stream->writer->lock);
    struct ring_health *worst = &stream->stats.ring;
    /* The AI CPU's two channels share a stream, which is listed under the first. */
    if (!worst->channel)
        worst->channel = drain->channel;
    worst->ring_bytes = MAX(worst->ring_bytes, drain->ring_bytes);
    worst->highest_backlog_bytes = MAX(worst->highest_backlog_bytes, drain->highest_backlog_bytes);
    worst->longest_gap_ns = MAX(worst->longest_gap_ns, drain->longest_gap_ns);
    pthread_mutex_unlock(&stream->writer->lock);
    if (drain->probable_overflows)
        flag_overflow(stream->writer, &stream->stats);
}

void check_task_logs(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct stream_stats *log = collector_stats_find_short_log(&writer->stats);
    bool is_news = log && !log->ring.probable_overflows;
    pthread_mutex_unlock(&writer->lock);
    if (is_news)
        flag_overflow(writer, log);
}

void writer_set_versions(struct writer *writer, const struct software_versions *versions)
{
    pthread_mutex_lock(&writer->lock);
    writer->stats.versions = *versions;
    stats_changed(writer, true);
    pthread_mutex_unlock(&writer->lock);
}

void writer_add_device(struct writer *writer, uint32_t device, const struct device_identity *identity)
{
    pthread_mutex_lock(&writer->lock);
    struct device_stats *entry = &writer->stats.devices[device];
    if (!entry->is_recorded || entry->identity.hbm_maker != identity->hbm_maker)
        stats_changed(writer, true);
    entry->identity = *identity;
    entry->is_recorded = true;
    pthread_mutex_unlock(&writer->lock);
}

void writer_mark_late_start(struct writer *writer, uint32_t device)
{
    pthread_mutex_lock(&writer->lock);
    writer->stats.devices[device].late_until_wall_ns = read_clock_ns(CLOCK_REALTIME);
    pthread_mutex_unlock(&writer->lock);
    writer_fault(writer, FAULT_DEVICE_SLOW,
                 "device %u was slow to start its channels, and is recorded in full only from then on", device);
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

bool writer_enter_fault(struct writer *writer, enum fault_kind kind, const char *message)
{
    pthread_mutex_lock(&writer->lock);
    bool first = collector_stats_add_fault(&writer->stats, kind, message);
    stats_changed(writer, first);
    pthread_mutex_unlock(&writer->lock);
    return first;
}

void writer_fault(struct writer *writer, enum fault_kind kind, const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    if (writer_enter_fault(writer, kind, message.text))
        notice("%s", message.text);
}

void writer_put_file(struct writer *writer, uint32_t device, const char *name, const char *text)
{
    struct side_file *file = NULL;
    if (text)
        file = malloc(sizeof *file + strlen(text) + 1);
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
