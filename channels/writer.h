/*
 * A capture's writer: its threads alone touch the capture's disk. Everything else hands it blocks and never waits, so a
 * full, broken or stalled disk costs data, which is counted, and nothing more. Any thread may call these.
 */
#ifndef CHANNELS_WRITER_H
#define CHANNELS_WRITER_H

#include "channels/collector_stats.h"
#include "channels/pool.h"
#include "common/error.h"

/* The device id that stands for the host's folder. */
enum { HOST_FOLDER = DEVICE_LIMIT };
#define WRITER_THREAD "npuprof-write"
#define END_INFO_FILE "end_info"

/* Whole records on their way to one stream. */
struct block {
    struct block *next;
    uint32_t length, capacity;
    uint32_t records[KIND_COUNT]; /* host records only */
    bool pooled, follows_restart;
    char bytes[];
};

struct block *block_take(enum pool_share share);
void block_free(struct block *block);

enum stream_flags {
    STREAM_KEPT = 1 << 0,        /* never aged */
    STREAM_DICTIONARY = 1 << 1,  /* written before the records that were submitted with it or later */
    STREAM_SIDE_FILE = 1 << 2,   /* one growing file beside the data folder */
    STREAM_ONE_OF_MANY = 1 << 3, /* there can be more of these than a process may have open files */
};

struct writer_settings {
    const char *folder; /* absolute */
    const char *list;   /* a file to append the folder's name to, or "" */
    uint64_t limit_bytes;
    bool compress;
};

struct writer *writer_open(const struct writer_settings *settings, struct error *error);
/*
 * Writes what is queued and ends. It gives up on a disk that makes no progress, and leaves the rest to the thread.
 * The writer and its streams are gone afterwards. Returns true if the capture is there and finished.
 * `fault` gets "", or why the capture was not written whole.
 */
bool writer_close(struct writer *writer, struct error *fault);

/* Finds or makes a stream; NULL without memory. It gets a file with its first bytes. */
struct stream *writer_stream(struct writer *writer, uint32_t device, const char *stem, unsigned flags);
struct writer *stream_writer(const struct stream *stream);

/* Takes the block over. It waits for the next writer_wake. */
void stream_submit(struct stream *stream, struct block *block);
void stream_copy(struct stream *stream, const struct block *block);
void stream_append(struct stream *stream, const void *bytes, size_t length);
/* What comes next does not continue what came before: it begins a new slice, which the stats name. */
void stream_restart(struct stream *stream);
void writer_wake(struct writer *writer);
/* The memory that waits for the disk. */
size_t writer_backlog_bytes(struct writer *writer);

/* Queues a side file of a device's folder, and makes that folder. It is written after the data that came before it. */
void writer_put_file(struct writer *writer, uint32_t device, const char *name, const char *text);

void writer_set_versions(struct writer *writer, const struct software_versions *versions);
void writer_add_device(struct writer *writer, uint32_t device, const struct device_identity *identity);
/* A device's channels have started, and the application did not wait for that. */
void writer_mark_late_start(struct writer *writer, uint32_t device);

/* Data that never became a block. */
void stream_count_drop(struct stream *stream, size_t bytes);
void writer_count_drops(struct writer *writer, const uint64_t records[KIND_COUNT]);
/* From now on, nothing that the stream's channel sends should be missing from it. */
void stream_mark_running(struct stream *stream);
/* Keeps the worst of what one drain of a ring has found. */
void stream_record_drain(struct stream *stream, const struct ring_health *drain);
/* Enters a fault in the stats and, the first time, tells of it on stderr. */
void writer_fault(struct writer *writer, enum fault_kind kind, const char *format, ...) PRINTF_LIKE(3);
/* Only enters it, for a fault that the user has been told of. Returns true the first time. */
bool writer_enter_fault(struct writer *writer, enum fault_kind kind, const char *message);

#endif
