/* What each device did during each step, as torch_npu counts it. Functions return -1 without memory. */
#ifndef PARSER_EXPORT_STEP_TIMES_H
#define PARSER_EXPORT_STEP_TIMES_H

#include "parser/export/database/database.h"
#include "parser/model/model.h"

#define ANALYSIS_DATABASE "analysis.db"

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

/* The table of steps in analysis.db. */
int torch_add_step_times(struct database *database, const struct model *model);

#endif
