/* The files of ASCEND_PROFILER_OUTPUT, each a view of a finished model. */
#ifndef PARSER_FRAMEWORKS_PYTORCH_VIEWS_H
#define PARSER_FRAMEWORKS_PYTORCH_VIEWS_H

#include "parser/export/database/database.h"
#include "parser/export/export.h"

/* Functions that make something return -1 without memory. Those that write report in the outputs' error. */

/* A table that has no rows stays unwritten. */
table_maker kernel_details_table, operator_details_table, step_time_table, torch_allocation_table, torch_memory_table,
    torch_module_memory_table;

/* Where no kernel is tied to a step, torch_npu takes the whole run for one step without a name. */
static inline size_t torch_step_count(const struct model *model)
{
    return model->framework.steps_have_ranges ? model->framework.steps.count : 1;
}

/* One device in one step. */
struct step_time {
    uint32_t device_id, step; /* NO_INDEX is the whole run */
    int64_t ns[OVERLAP_KINDS], receive_ns;
    struct interval extent, busy; /* with and without free time at the edges; busy starts at NO_TIME if none */
};
typedef ARRAY(struct step_time) step_time_array;

int torch_time_steps(const struct model *model, step_time_array *all);
/* When the step began on the host, or else the first op; NO_TIME without ops. */
int64_t torch_step_origin_ns(const struct model *model, const struct step_time *time);

/* In the order of step_trace_time's columns. */
enum step_figure {
    STEP_COMPUTING,
    STEP_EXPOSED,
    STEP_OVERLAPPED,
    STEP_COMMUNICATION,
    STEP_FREE,
    STEP_STAGE,
    STEP_BUBBLE,
    STEP_EXPOSED_WITHOUT_RECEIVE,
    STEP_PREPARING,
    STEP_FIGURES,
};
struct step_figures {
    int64_t ns[STEP_FIGURES];
};
/* torch_npu's table counts the free time at a step's edges, and its database does not: that is `busy_only`. */
struct step_figures torch_step_figures(const struct model *model, const struct step_time *time, bool busy_only);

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
/* The table of steps in analysis.db. */
int torch_add_step_times(struct database *database, const struct model *model);

/* Writes the two communication files if `as_json`, and adds the three tables if there is a database. */
int torch_write_communication(struct outputs *outputs, const struct model *model, bool as_json,
                              struct database *database, struct text *notes);

#endif
