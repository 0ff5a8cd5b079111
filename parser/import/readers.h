/* The readers of what is not a capture. Each fills a builder, and returns -1 with the cause, or for lack of memory. */
#ifndef PARSER_IMPORT_READERS_H
#define PARSER_IMPORT_READERS_H

#include "parser/import/builder.h"

/* One input as it is read. */
struct import {
    struct builder builder;
    struct error *error;
    const char *folder;    /* NULL for a single file */
    struct listing names;  /* in that folder */
    uint32_t usual_device; /* of rows that name none */
    int64_t total_ns;      /* of all operators so far */
    bool has_rounded_memory;
    /* For a reader that restates the vendor's tables: their basic columns are required, and kept as they are. */
    bool restates;
    uint64_t unnamed_rows;  /* of operators, which are then left out */
    uint64_t counted_runs;  /* by op_statistic */
    struct map known_steps; /* of the step trace, by a hash of device, model, iteration and end */
};

typedef int file_reader(struct import *import, const char *path);

/*
 * Reads the files of the folder's latest export that have this stem and extension. Returns how many there were, or -1.
 * A file whose name has a device, as before 2024, sets usual_device.
 */
int import_files(struct import *import, const char *stem, const char *extension, file_reader *read);

/* operator_table.c: op_summary or kernel_details. */
file_reader read_operator_table;
/* step_tables.c: the vendor's step_trace; and torch_npu's step_trace_time. */
file_reader read_step_trace, read_step_totals;
/* memory_tables.c: all of them that the folder has. */
int read_memory_tables(struct import *import);
/* communication_files.c: communication.json, after the operators; and communication_matrix.json. */
file_reader read_communication, read_link_matrix;

#endif
