/* What a writer's thread and those who feed it share. Only writer.c and streams.c include this. */
#ifndef CHANNELS_WRITER_STATE_H
#define CHANNELS_WRITER_STATE_H

#include <stdio.h>

#include "channels/slicer.h"
#include "channels/threads.h"
#include "channels/writer.h"

#define STATS_INTERVAL_NS SECOND_NS

struct stream {
    struct writer *writer;
    struct stream *next;
    unsigned flags;
    bool has_restarted;
    struct block *first, *last; /* queued */
    struct stream_stats stats;

    /* The writer's thread alone uses these. */
    struct block *taken;
    struct block *owed; /* of a dictionary: what the disk refused, to be tried again */
    struct series series;
};

struct side_file {
    struct side_file *next;
    uint32_t device;
    bool ends_capture; /* goes to the disk last */
    char name[64];
    char text[];
};

struct writer {
    pthread_mutex_t lock;
    pthread_cond_t work, ended;
    struct stream *streams;
    struct side_file *files, **files_end;
    struct collector_stats stats;
    size_t backlog_bytes;
    uint64_t progress_ns, stats_due_ns;
    bool woken, closing, has_ended, abandoned, told_of_drops;

    /* The writer's thread alone uses these. */
    struct slicer slicer;
    struct path list;
    struct side_file *owed_files; /* that the disk refused, to be tried again */
    struct error folder_error;
    bool has_folder, has_subfolder[HOST_FOLDER + 1], disk_full;
    uint64_t retry_ns;
};

static inline void subfolder_name(char name[16], uint32_t device)
{
    snprintf(name, 16, device == HOST_FOLDER ? "host" : "device_%u", device % 256);
}

/* The rest wants the lock held. */

static inline void stats_changed(struct writer *writer, bool urgent)
{
    if (urgent || writer->stats_due_ns == NEVER_NS)
        writer->stats_due_ns = urgent ? 0 : now_ns() + STATS_INTERVAL_NS;
    if (urgent)
        pthread_cond_signal(&writer->work);
}

static inline void add_counts(struct stream *stream, const struct block *block, size_t column)
{
    *(uint64_t *)((char *)&stream->stats.bytes + column) += block->length;
    for (size_t i = 0; i < KIND_COUNT; i++)
        *(uint64_t *)((char *)&stream->writer->stats.host[i] + column) += block->records[i];
    stats_changed(stream->writer, false);
}

#define count_block(stream, block, column) add_counts(stream, block, offsetof(struct balance, column))

#endif
