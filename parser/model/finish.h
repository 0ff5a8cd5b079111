/* The stages that every model goes through once its input is read, whatever that was. finish.c gives their order. */
#ifndef PARSER_MODEL_FINISH_H
#define PARSER_MODEL_FINISH_H

#include "parser/model/model.h"

/* Those without an error fail only for lack of memory. */

/* operators.c. The rows of op_summary, from tasks and collectives that are in order. Each reader calls it. */
int list_operators(const struct model *model, struct device *device);
int give_collectives_ops(struct model *model);
int hide_operators(struct model *model, const struct selection *selection);

/* pmu_limits.c. The same check as for a capture, of the values that a table gave. */
void check_recorded_counters(struct model *model);

/* marked_steps.c */
int find_marked_steps(struct model *model, struct device *device);

/* select.c works out what a selection keeps, and cut.c removes the rest. */
int model_select(struct model *model, const struct selection *selection, struct error *error);

struct cut {
    const struct selection *selection;
    interval_array *device_times; /* by device */
    interval_array host_times, framework_times;
    /* Steps were chosen by id: an operator stays with its step, and on the host whatever reaches into the times. */
    bool follows_steps;
};
/* The index of the selection's range of steps that has a step, or NO_INDEX if the step is not chosen. */
uint32_t range_of_step(const struct selection *selection, const struct device *device, uint32_t index);
uint32_t range_of_traced_step(const struct selection *selection, const struct device *device, size_t index);
int model_cut(struct model *model, struct cut *cut);
/* Keeps the calls that are not NO_INDEX in `moved`, and leaves their new indexes there. */
void keep_calls(struct model *model, uint32_t *moved);

/* overlap.c, memory.c and samples.c */
int analyse_overlap(const struct model *model, struct device *device);
void mark_flows(struct model *model);
int find_memory_peaks(struct model *model);
int make_core_metrics(const struct model *model, struct device *device);

#endif
