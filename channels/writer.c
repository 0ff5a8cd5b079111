/* A writer's thread, from its start to its end. */
#include "channels/writer.h"

#include <stdlib.h>

#include "channels/writer_state.h"
#include "common/bytes.h"

enum { HELPER_LIMIT = 15, WORTH_A_HELPER_BYTES = 1 << 20 };

/* All that was queued at one instant. So a dictionary is never behind the records that use it. */
struct batch {
    struct stream *streams;
    struct side_file *files;
    size_t bytes;
    bool stats_are_due, is_last;
    struct stream *_Atomic unclaimed; /* the first stream whose records no thread has begun to write */
};

/* With the lock held. Those that end the capture stay queued. */
static struct side_file *take_side_files(struct writer *writer)
{
    struct side_file *taken = NULL, **end = &taken;
    while (writer->files && !writer->files->ends_capture) {
        *end = writer->files;
        end = &writer->files->next;
        writer->files = writer->files->next;
    }
    *end = NULL;
    if (!writer->files)
        writer->files_end = &writer->files;
    return taken;
}

static void take_batch(struct writer *writer, struct batch *batch)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->woken && !writer->closing && condition_wait(&writer->work, &writer->lock, writer->stats_due_ns))
        continue;
    writer->woken = false;
    writer->progress_ns = now_ns();
    for (struct stream *stream = writer->streams; stream; stream = stream->next) {
        stream->taken = stream->first;
        stream->first = NULL;
        stream->last = NULL;
    }
    batch->streams = writer->streams;
    batch->unclaimed = writer->streams;
    batch->files = take_side_files(writer);
    batch->bytes = writer->backlog_bytes;
    batch->stats_are_due = writer->stats_due_ns <= writer->progress_ns;
    batch->is_last = writer->closing;
    pthread_mutex_unlock(&writer->lock);
}

static struct stream *claim_stream(struct batch *batch)
{
    struct stream *stream = batch->unclaimed;
    while (stream && !atomic_compare_exchange_weak(&batch->unclaimed, &stream, stream->next))
        continue;
    return stream;
}

static void write_unclaimed(struct batch *batch, struct compressor *compressor)
{
    for (struct stream *stream = claim_stream(batch); stream; stream = claim_stream(batch))
        disk_write_records(stream, compressor);
}

static void *run_helper(void *batch)
{
    struct compressor compressor = {0};
    notices_defer();
    write_unclaimed(batch, &compressor);
    compressor_free(&compressor);
    return NULL;
}

static size_t taken_bytes(const struct stream *stream)
{
    size_t bytes = 0;
    for (const struct block *block = stream->taken; block; block = block->next)
        bytes += block->length;
    return bytes;
}

/*
 * On overloaded cores the scheduler gives each thread an equal share, and one share does not keep up with several
 * devices. So a writer that has fallen behind takes a thread for each stream that has much to write.
 */
static size_t count_wanted_helpers(const struct batch *batch)
{
    if (batch->bytes < pool_limit() / 32)
        return 0;
    size_t busy_streams = 0;
    for (const struct stream *stream = batch->streams; stream; stream = stream->next) {
        if (taken_bytes(stream) >= WORTH_A_HELPER_BYTES)
            busy_streams++;
    }
    if (busy_streams == 0)
        return 0;
    return MIN(busy_streams - 1, HELPER_LIMIT);
}

static void write_records(struct batch *batch, struct compressor *compressor)
{
    pthread_t helpers[HELPER_LIMIT];
    size_t wanted = count_wanted_helpers(batch), started = 0;
    struct error ignored;
    while (started < wanted && !thread_start_joinable(WRITER_THREAD, run_helper, batch, &helpers[started], &ignored))
        started++;
    write_unclaimed(batch, compressor);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
}

static void write_batch(struct writer *writer, struct batch *batch, struct compressor *compressor)
{
    disk_retry_if_full(writer);
    disk_write_side_files(writer, batch->files, false);
    for (struct stream *stream = batch->streams; stream; stream = stream->next) {
        if (stream->flags & STREAM_DICTIONARY)
            disk_write_dictionary(stream, compressor, batch->is_last);
    }
    write_records(batch, compressor);
    if (batch->stats_are_due && !batch->is_last)
        disk_write_stats(writer, false);
}

static void writer_free(struct writer *writer)
{
    while (writer->streams) {
        struct stream *stream = writer->streams;
        writer->streams = stream->next;
        free(stream);
    }
    slicer_free(&writer->slicer);
    pthread_cond_destroy(&writer->work);
    pthread_cond_destroy(&writer->ended);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;
    descriptors_leave_application();
    disk_begin(writer);
    struct compressor compressor = {0};
    struct batch batch = {0};
    while (!batch.is_last) {
        take_batch(writer, &batch);
        write_batch(writer, &batch, &compressor);
    }
    compressor_free(&compressor);
    check_task_logs(writer);
    disk_end(writer);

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
    if (!writer) {
        error_no_memory(error);
        return NULL;
    }
    pthread_mutex_init(&writer->lock, NULL);
    pthread_mutex_init(&writer->slicer.lock, NULL);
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

/* Returns false if the disk made no progress for too long. The thread then frees the writer, whenever it ends. */
static bool wait_for_end(struct writer *writer)
{
    uint64_t began_ns = now_ns();
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->work);
    while (!writer->has_ended) {
        uint64_t deadline_ns = MAX(began_ns, writer->progress_ns) + PATIENCE_NS;
        if (now_ns() >= deadline_ns)
            break;
        condition_wait(&writer->ended, &writer->lock, deadline_ns);
    }
    bool has_ended = writer->has_ended;
    writer->abandoned = !has_ended;
    pthread_mutex_unlock(&writer->lock);
    return has_ended;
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
    bool has_ended = wait_for_end(writer);
    notices_print();
    if (!has_ended) {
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
