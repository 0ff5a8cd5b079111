/* The files of ASCEND_PROFILER_OUTPUT, each a view of a finished profile. */
#ifndef PARSER_FRAMEWORKS_PYTORCH_VIEWS_H
#define PARSER_FRAMEWORKS_PYTORCH_VIEWS_H

#include "parser/export/database/database.h"
#include "parser/export/export.h"
#include "parser/frameworks/pytorch/profile.h"

/* Functions that make something return -1 without memory. Those that write report in the outputs' error. */

/* A table that has no rows stays unwritten. */
typedef int torch_table_maker(const struct torch_profile *profile, struct table *table);
torch_table_maker kernel_details_table, operator_details_table, step_time_table, torch_allocation_table,
    torch_memory_table, torch_module_memory_table;

/* torch_npu leaves a cell empty where the vendor's parser has N/A. */
static inline void cell_text_or_empty(struct row *row, string_id id)
{
    if (id == UNKNOWN_TEXT)
        cell_empty(row);
    else
        cell_text(row, id);
}

/* PyTorch's events and the capture's, with arrows from operators to kernels, for Chrome JSON or for Perfetto. */
int torch_timeline(const struct torch_profile *profile, enum format format, struct timeline *timeline);

#define HOST_STACKS_FILE "stacks_host.log"
#define DEVICE_STACKS_FILE "stacks_device.log"
int torch_write_stacks(struct outputs *outputs, const struct torch_profile *profile);

/* ascend_pytorch_profiler.db */
int torch_fill_database(struct database *database, const struct torch_profile *profile);
/* The table of steps in analysis.db. */
void torch_add_step_times(struct database *database, const struct torch_profile *profile);

/* Writes the two communication files if `as_json`, and adds the three tables if there is a database. */
int torch_write_communication(struct outputs *outputs, const struct torch_profile *profile, bool as_json,
                              struct database *database, struct text *notes);

#endif
