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
    uint64_t unnamed_rows;   /* of operators, which are then left out */
    uint64_t counted_runs;   /* by op_statistic */
    struct map known_steps;  /* of the step trace, by a hash of device, model, iteration and end */
    bool rows_lack_device;   /* the table of operators names none */
    uint64_t rejected_count; /* of events or rows whose times are impossible */
    const char *table_name;  /* of the last table of operators that was read, or NULL */
    uint64_t table_rows;     /* of all of them */
    const char *fuller_form; /* what was read beside them: "timeline" or "database" */
    uint64_t fuller_rows;    /* the operators in that */
    bool has_other_run;      /* it turned out to be of another run */
    bool skips_host_side;    /* so it is not read */
};

typedef int file_reader(struct import *import, const char *path);

/*
 * Reads the files of the folder's latest export that have this stem and extension. Returns how many there were, or -1.
 * A file whose name has a device, as before 2024, sets usual_device.
 */
int import_files(struct import *import, const char *stem, const char *extension, file_reader *read);

/* Whether something can have these times. If not, it counts as rejected, which makes the input damaged. */
bool import_times(struct import *import, int64_t start_ns, int64_t end_ns);
/* The device of a timeline or a database. Beside a table that names no device, it is that table's. NULL without memory.
 */
struct added_device *import_device(struct import *import, uint32_t id);

static inline void import_has(struct import *import, unsigned parts)
{
    import->builder.model->absent &= ~parts;
}

/* operator_table.c: op_summary or kernel_details. */
file_reader read_operator_table;
/* step_tables.c: the vendor's step_trace; and torch_npu's step_trace_time. */
file_reader read_step_trace, read_step_totals;
/* memory_tables.c: all of them that the folder has. */
int read_memory_tables(struct import *import);
/* communication_files.c: communication.json, after the operators; and communication_matrix.json. */
file_reader read_communication, read_link_matrix;
/* Such a file describes the device that its name ends in, else the first that has collectives. NULL without memory. */
struct added_device *described_device(struct import *import, const char *path);
/* Maps the full name of each of a device's collectives to its index. */
int index_collectives(struct store *store, const struct added_device *device, struct map *by_name);
/* timeline.c: a Chrome timeline of msprof or torch_npu, in one or more slices. */
int read_timeline(struct import *import, const char *const *paths, size_t count);
/* database.c: a database of msprof, torch_npu or MindSpore, or their analysis.db. */
file_reader read_database;
/* opprof.c: the folder of `msprof op`. */
int read_opprof(struct import *import);

/* table_checks.c holds a table of operators against its neighbours. The first two are due before builder_join_rows. */
bool is_of_another_run(const struct builder *builder);
uint64_t count_operators_beside_rows(const struct builder *builder);
void check_table_length(struct import *import);

/* diagnostics_file.c. The second is for a file that was named alone. Both are due after the tables of operators. */
file_reader read_diagnostics, read_diagnostics_beside;

#endif
