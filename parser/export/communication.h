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
#define COMM_ANALYZER_TIME_COLUMNS                                                                             \
    "hccl_op_name TEXT, group_name TEXT, start_timestamp NUMERIC, elapse_time NUMERIC, transit_time NUMERIC, " \
    "wait_time NUMERIC, synchronization_time NUMERIC, idle_time NUMERIC"
#define COMM_ANALYZER_BANDWIDTH_COLUMNS                                                                     \
    "hccl_op_name TEXT, group_name TEXT, transport_type TEXT, transit_size NUMERIC, transit_time NUMERIC, " \
    "bandwidth NUMERIC, large_packet_ratio NUMERIC, package_size NUMERIC, count NUMERIC, total_duration NUMERIC"
#define COMM_ANALYZER_MATRIX_COLUMNS                                                                                \
    "hccl_op_name TEXT, group_name TEXT, src_rank TEXT, dst_rank TEXT, transport_type TEXT, transit_size NUMERIC, " \
    "transit_time NUMERIC, bandwidth NUMERIC"

enum { COMMUNICATION_EXTRA_CELLS = 4 };

/* Appends a collective's rows to CommAnalyzerTime and CommAnalyzerBandwidth, each followed by the extra cells. */
void communication_rows(struct database_table *times, struct database_table *bandwidths, const struct model *model,
                        const struct traffic *traffic, const struct cell *extra, size_t extra_count);

#endif
