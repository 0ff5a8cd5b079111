/* The vendor's communication analysis: communication.json, communication_matrix.json and their database. */
#ifndef PARSER_EXPORT_COMMUNICATION_H
#define PARSER_EXPORT_COMMUNICATION_H

#include "parser/export/database/database.h"
#include "parser/model/traffic.h"

enum communication_file {
    COMMUNICATION_JSON = 1,
    COMMUNICATION_MATRIX_JSON = 2,
    COMMUNICATION_DB = 4, /* communication_analyzer.db */
};

/* Which of them has that name, or 0. */
unsigned communication_file_named(const char *name);

/*
 * Adds the files that `files` has bits for. They describe the first device that has collectives; those of a further one
 * have _device_N before their extension.
 */
int communication_write(struct outputs *outputs, const struct model *model, unsigned files);
/* The same as a set of its own, in `folder`, or if that is NULL in the capture's `analyze`. */
int export_communication(const struct model *model, const char *folder, unsigned files, struct error *error);

/* For frameworks, which regroup the entries by step. Appends the JSON object that is a collective's entry. */
void communication_entry(struct text *json, const struct traffic *traffic);

/* What follows the @ in an entry's key, and stands in group_name: the hash in decimal, or N/A. */
struct group_key {
    char text[NUMBER_BYTES];
};
struct group_key communication_group(const struct traffic *traffic);

/* Frameworks add columns to these. */
#define COMM_ANALYZER_TIME_COLUMNS                                                                                    \
    COLUMN("hccl_op_name", TEXT), COLUMN("group_name", TEXT), NUMERIC_COLUMN("start_timestamp", REAL),                \
        NUMERIC_COLUMN("elapse_time", REAL), NUMERIC_COLUMN("transit_time", REAL), NUMERIC_COLUMN("wait_time", REAL), \
        NUMERIC_COLUMN("synchronization_time", REAL), NUMERIC_COLUMN("idle_time", REAL)
#define COMM_ANALYZER_BANDWIDTH_COLUMNS                                                                                \
    COLUMN("hccl_op_name", TEXT), COLUMN("group_name", TEXT), COLUMN("transport_type", TEXT),                          \
        NUMERIC_COLUMN("transit_size", REAL), NUMERIC_COLUMN("transit_time", REAL), NUMERIC_COLUMN("bandwidth", REAL), \
        NUMERIC_COLUMN("large_packet_ratio", REAL), NUMERIC_COLUMN("package_size", REAL),                              \
        NUMERIC_COLUMN("count", COUNT), NUMERIC_COLUMN("total_duration", REAL)
#define COMM_ANALYZER_MATRIX_COLUMNS                                                                                \
    COLUMN("hccl_op_name", TEXT), COLUMN("group_name", TEXT), COLUMN("src_rank", TEXT), COLUMN("dst_rank", TEXT),   \
        COLUMN("transport_type", TEXT), NUMERIC_COLUMN("transit_size", REAL), NUMERIC_COLUMN("transit_time", REAL), \
        NUMERIC_COLUMN("bandwidth", REAL)

enum { COMMUNICATION_EXTRA_CELLS = 4 };

/* Appends a collective's rows to CommAnalyzerTime and CommAnalyzerBandwidth, each followed by the extra cells. */
void communication_rows(struct database_table *times, struct database_table *bandwidths, const struct model *model,
                        const struct traffic *traffic, const struct cell *extra, size_t extra_count);

#endif
