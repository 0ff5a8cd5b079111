/*
 * What npuprof's collector says of a capture in collector.json: what it was made with, its counts, the driver's rings,
 * and its faults.
 */
#ifndef PARSER_CAPTURE_COLLECTOR_STATS_H
#define PARSER_CAPTURE_COLLECTOR_STATS_H

#include "parser/capture/capture.h"

/*
 * Fills in the versions and the devices' identities, enters the drops and faults in the ledgers, and marks the streams
 * that they touched. Before the streams are read.
 */
void collector_stats_open(struct capture *capture);
/* Enters what only shows after the streams are read: files that are gone. */
void collector_stats_close(struct folder *folder);
/* Whether a slice begins where its channel was started anew, so that it does not continue the one before. */
bool collector_stats_restart_at(const struct source *source, uint64_t slice_number);

/* How the collector read one of the driver's rings. */
struct ring_stats {
    const char *name, *stem; /* of its stream: device_0/hwts.data, and hwts.data */
    uint64_t size_bytes, highest_backlog_bytes, probable_overflows;
    int64_t longest_gap_ns; /* between two reads */
    int64_t since_ns;       /* from when its channel fed the capture; 0 if the file does not say */
    bool is_whole;          /* the collector knows of no other reason for a record of it to be missing */
};

/* Gives a folder's rings in turn. `*position` starts at 0. Returns false after the last. */
bool collector_stats_next_ring(struct folder *folder, size_t *position, struct ring_stats *ring);
/* Until when the program ran on without this device's channels, because they were slow to start; or 0. */
int64_t collector_stats_late_until_ns(const struct folder *folder);

/* For a terminal: a line on the software and one on each device, where they are known; and the counts. */
void collector_stats_describe(const struct capture *capture, struct text *text);
void collector_stats_text(const struct capture *capture, struct text *text);

/* Whether the program's own profiling window had the stream's channel for a time. The ledger warns of that. */
bool collector_lent_channel(const struct capture *capture, const char *stem);

#endif
