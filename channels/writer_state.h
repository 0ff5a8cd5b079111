/* What a writer's threads and those who feed it share. Only writer.c, disk.c and streams.c include this. */
#ifndef CHANNELS_WRITER_STATE_H
#define CHANNELS_WRITER_STATE_H

#include <stdatomic.h>

#include "channels/slicer.h"
#include "channels/threads.h"
#include "channels/writer.h"

struct stream {
    struct writer *writer;
    struct stream *next;
    unsigned flags;
    bool has_restarted;
    struct block *first, *last; /* queued */
    struct stream_stats stats;

    /* Only the thread that is writing this stream uses these. */
    struct block *taken;
    struct block *refused; /* of a dictionary: what the disk did not take, to be tried again */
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

    /* The writer's thread alone changes these, and never while its helpers run. */
    struct path list;
    struct side_file *refused_files; /* that the disk did not take, to be tried again */
    struct error folder_error;
    bool has_folder, has_subfolder[HOST_FOLDER + 1];

    /* Its helpers change these too. */
    struct slicer slicer;
    atomic_bool disk_full;
    _Atomic uint64_t retry_ns; /* when a full disk is tried again */
};

struct folder_name {
    char text[16];
};

/* streams.c */

struct folder_name subfolder_name(uint32_t device);
/* With the lock held: collector.json is to be written within a second, or if urgent at once. */
void stats_changed(struct writer *writer, bool urgent);
/* With the lock held. */
enum block_fate { BLOCK_RECEIVED, BLOCK_WRITTEN, BLOCK_DROPPED };
void count_block(struct stream *stream, const struct block *block, enum block_fate fate);
/* Flags an overflow that only the totals of the whole capture show. */
void check_task_logs(struct writer *writer);

/* disk.c. What fails there is counted, or entered as a fault. */

/* Makes the capture's folder, and holds space back in it. */
void disk_begin(struct writer *writer);
void disk_retry_if_full(struct writer *writer);
/* Takes the files over. Unless `is_last`, those that fail are kept for the next call. */
void disk_write_side_files(struct writer *writer, struct side_file *files, bool is_last);
/* These two write the stream's taken blocks. */
void disk_write_records(struct stream *stream, struct compressor *compressor);
void disk_write_dictionary(struct stream *stream, struct compressor *compressor, bool is_last);
void disk_write_stats(struct writer *writer, bool finished);
/* Closes the slices, and writes collector.json and the files that end the capture. */
void disk_end(struct writer *writer);

#endif
