/* What npuprof's collector says of a capture in collector.json: its counts, the driver's rings, and its faults. */
#ifndef PARSER_CAPTURE_COLLECTOR_STATS_H
#define PARSER_CAPTURE_COLLECTOR_STATS_H

#include "parser/capture/capture.h"

/* Enters the drops and faults in the ledgers, and marks the streams that they touched. Before the streams are read. */
void collector_stats_open(struct capture *capture);
/* Enters what only shows afterwards: overflows, given the launched kernels that the device never logged, and files
 * gone. */
void collector_stats_close(struct folder *folder, uint64_t kernels_not_run);
/* Whether a slice begins where its channel was started anew, so that it does not continue the one before. */
bool collector_stats_restart_at(const struct source *source, uint64_t slice_number);
/* The counts as text, for a terminal. */
void collector_stats_text(const struct capture *capture, struct text *text);

#endif
