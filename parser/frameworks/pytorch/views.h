/* The files of ASCEND_PROFILER_OUTPUT, each a view of a finished model. */
#ifndef PARSER_FRAMEWORKS_PYTORCH_VIEWS_H
#define PARSER_FRAMEWORKS_PYTORCH_VIEWS_H

#include "parser/export/database/database.h"
#include "parser/export/export.h"
#include "parser/export/step_times.h"

/* Functions that make something return -1 without memory. Those that write report in the outputs' error. */

/* A table that has no rows stays unwritten. */
table_maker kernel_details_table, operator_details_table, step_time_table, torch_allocation_table, torch_memory_table,
    torch_module_memory_table;

extern const char *const memory_component_names[MEMORY_COMPONENTS];

/* From the allocation to a later action. */
static inline int64_t allocation_lifetime_ns(const struct allocation_line *line, enum memory_action action)
{
    if (line->ns[action] == NO_TIME)
        return NO_TIME;
    return line->ns[action] - line->ns[MEMORY_ALLOCATE];
}

/* torch_npu leaves a cell empty where the vendor's parser has N/A. */
static inline void cell_text_or_empty(struct row *row, string_id id)
{
    if (id == UNKNOWN_TEXT)
        cell_empty(row);
    else
        cell_text(row, id);
}

/* PyTorch's events and the capture's, with arrows from operators to kernels, for Chrome JSON or for Perfetto. */
int torch_timeline(const struct model *model, enum format format, struct timeline *timeline);

#define HOST_STACKS_FILE "stacks_host.log"
#define DEVICE_STACKS_FILE "stacks_device.log"
int torch_write_stacks(struct outputs *outputs, const struct model *model);

/* ascend_pytorch_profiler.db */
int torch_fill_database(struct database *database, const struct model *model);

/* Writes the two communication files if `as_json`, and adds the three tables if there is a database. */
int torch_write_communication(struct outputs *outputs, const struct model *model, bool as_json,
                              struct database *database, struct text *notes);

#endif
