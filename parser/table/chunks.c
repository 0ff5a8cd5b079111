/*
 * Writes a document on several threads. Each takes the next chunk of items, formats it into a buffer that stays in
 * its cache, learns its offset as soon as the chunk before knows its size, and writes while the others format.
 */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "common/machine.h"
#include "parser/table/outputs.h"

enum { CHUNK_ITEMS = 2048 };

struct writing {
    const struct document *document;
    struct progress *progress;
    int fd;
    FILE *stream; /* in place of `fd`. It has no offsets, so chunks are written in their turns */
    pthread_mutex_t lock;
    pthread_cond_t turn;
    size_t part, item;      /* where the next chunk begins */
    uint64_t taken, placed; /* counts of chunks */
    uint64_t offset;
    size_t drop_bytes;
    int failure; /* an errno value */
};

static int write_at(int fd, const char *bytes, size_t length, uint64_t offset)
{
    return write_all_at(fd, bytes, length, offset) ? errno : 0;
}

struct chunk {
    uint64_t number;
    size_t part, item, count; /* it may run on into the next parts */
};

static bool take_chunk(struct writing *writing, struct chunk *chunk, int failure)
{
    const struct document *document = writing->document;
    pthread_mutex_lock(&writing->lock);
    if (progress_cancelled(writing->progress))
        failure = ECANCELED;
    if (!writing->failure)
        writing->failure = failure;
    *chunk = (struct chunk){.number = writing->taken, .part = writing->part, .item = writing->item};
    while (!writing->failure && chunk->count < CHUNK_ITEMS && writing->part < document->part_count) {
        size_t items = document->parts[writing->part].count;
        size_t count = MIN(items - writing->item, CHUNK_ITEMS - chunk->count);
        chunk->count += count;
        writing->item += count;
        if (writing->item == items) {
            writing->part++;
            writing->item = 0;
        }
    }
    if (chunk->count)
        writing->taken++;
    pthread_mutex_unlock(&writing->lock);
    return chunk->count;
}

static bool format_chunk(const struct document *document, struct chunk chunk, struct buffer *buffer)
{
    buffer->cursor = buffer->start;
    for (const struct part *part = &document->parts[chunk.part]; chunk.count; part++) {
        size_t count = MIN(part->count - chunk.item, chunk.count);
        if (count && !part->format(part, chunk.item, chunk.item + count, buffer))
            return false;
        chunk.count -= count;
        chunk.item = 0;
    }
    return true;
}

/* Waits until the chunk before has its place, takes the next, and writes. Returns 0 or an errno value. */
static int place_chunk(struct writing *writing, struct chunk chunk, const char *bytes, size_t length)
{
    pthread_mutex_lock(&writing->lock);
    while (writing->placed != chunk.number)
        pthread_cond_wait(&writing->turn, &writing->lock);
    size_t dropped = MIN(writing->drop_bytes, length);
    uint64_t offset = writing->offset;
    writing->drop_bytes -= dropped;
    writing->offset += length - dropped;
    if (writing->stream && length)
        fwrite(bytes + dropped, 1, length - dropped, writing->stream);
    writing->placed++;
    pthread_cond_broadcast(&writing->turn);
    pthread_mutex_unlock(&writing->lock);
    if (writing->stream || !length)
        return 0;
    return write_at(writing->fd, bytes + dropped, length - dropped, offset);
}

static int write_chunks(void *context, size_t worker)
{
    (void)worker;
    struct writing *writing = context;
    struct buffer buffer = {0};
    struct chunk chunk;
    for (int failure = 0; take_chunk(writing, &chunk, failure);) {
        if (format_chunk(writing->document, chunk, &buffer)) {
            failure = place_chunk(writing, chunk, buffer.start, (size_t)(buffer.cursor - buffer.start));
        } else {
            place_chunk(writing, chunk, NULL, 0); /* the next chunk waits for this one's turn */
            failure = ENOMEM;
        }
        progress_add(writing->progress, chunk.count);
    }
    buffer_free(&buffer);
    return 0;
}

static size_t count_items(const struct document *document)
{
    size_t items = 0;
    for (size_t i = 0; i < document->part_count; i++)
        items += document->parts[i].count;
    return items;
}

int outputs_write(struct outputs *outputs, const char *name, const struct document *document)
{
    const char *head = text_or(document->head, ""), *tail = text_or(document->tail, "");
    struct writing writing = {.document = document,
                              .progress = outputs->progress,
                              .fd = outputs_create(outputs, name),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .turn = PTHREAD_COND_INITIALIZER,
                              .offset = strlen(head),
                              .drop_bytes = document->drop_bytes};
    if (writing.fd < 0)
        return -1;
    size_t items = count_items(document);
    progress_begin(outputs->progress, *array_last(&outputs->names), items);
    writing.failure = write_at(writing.fd, head, strlen(head), 0);
    parallel_for(outputs->jobs, MIN(outputs->jobs, items / CHUNK_ITEMS + 1), write_chunks, &writing);
    if (!writing.failure)
        writing.failure = write_at(writing.fd, tail, strlen(tail), writing.offset);
    if (close(writing.fd) && !writing.failure)
        writing.failure = errno;
    errno = writing.failure;
    if (writing.failure == ECANCELED)
        return error_set(outputs->error, "interrupted");
    if (writing.failure)
        return outputs_failure(outputs, name);
    return 0;
}

int document_print(FILE *stream, const struct document *document, unsigned jobs)
{
    struct writing writing = {.document = document,
                              .stream = stream,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .turn = PTHREAD_COND_INITIALIZER,
                              .drop_bytes = document->drop_bytes};
    fputs(text_or(document->head, ""), stream);
    parallel_for(jobs, MIN(jobs, count_items(document) / CHUNK_ITEMS + 1), write_chunks, &writing);
    fputs(text_or(document->tail, ""), stream);
    return writing.failure ? -1 : 0;
}
