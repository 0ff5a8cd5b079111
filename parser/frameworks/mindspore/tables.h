/* Exported tables in place of a capture: op_summary, with step_trace and op_statistic if they lie beside it. */
#ifndef PARSER_FRAMEWORKS_MINDSPORE_TABLES_H
#define PARSER_FRAMEWORKS_MINDSPORE_TABLES_H

#include "parser/frameworks/mindspore/rank.h"

enum table_kind { OP_SUMMARY, STEP_TRACE, OP_STATISTIC, TABLE_KINDS };

struct tables {
    ARRAY(const char *) paths[TABLE_KINDS];
    uint64_t devices; /* a bit for each id */
};

bool is_op_summary_name(const char *name);
/* Finds the tables of the newest export in a folder. They are all absent if there is no op_summary. */
int tables_find(struct tables *tables, struct results *results, const char *folder, const struct listing *listing);
/* Reads the rows of the rank's device. */
int tables_read(const struct tables *tables, struct rank *rank);

#endif
