/*
 * Fills a model from an input that is not a capture. A reader adds what it finds, in any order, and clears the bits of
 * model->absent for the parts that its input has. Functions here fail only for lack of memory, with -1 or NO_INDEX.
 */
#ifndef PARSER_IMPORT_BUILDER_H
#define PARSER_IMPORT_BUILDER_H

#include "parser/model/pmu.h"

/* No run has times beyond these, and within them no sum overflows. Readers refuse the others. */
#define LATEST_TIME_NS (INT64_MAX / 2)
#define LONGEST_TASK_NS ((int64_t)24 * 3600 * NS_PER_SECOND)
enum { LARGEST_DEVICE_ID = UINT16_MAX };

/* A step is an id, or NO_STEP. */
struct added_task {
    struct task task;
    int64_t step;
};

struct added_collective {
    struct collective collective;
    int64_t step;
};

struct added_device {
    struct device device;
    ARRAY(struct added_task) tasks;
    ARRAY(struct added_collective) collectives;
    ARRAY(struct step) step_totals;
};

/* Starts with `model` set. */
struct builder {
    struct model *model;
    ARRAY(struct added_device *) devices;
    struct map device_indexes;
    struct set op_index;
    struct pmu_plan *plan;
    bool has_allocator_sums;
};

/* Adds the device if it is new. NULL without memory. */
struct added_device *builder_device(struct builder *builder, uint32_t id);

/* The index of an op, which is added if new. */
uint32_t builder_op(struct builder *builder, const struct op *op);
/* The same for a row of op_summary, whose flags follow from its name and core type. */
uint32_t builder_listed_op(struct builder *builder, struct op op);
/* Whether a row of op_summary or kernel_details is a whole collective, and not a kernel. The core may be "". */
bool is_collective_row(const char *name, const char *core_type);

/* A task of which only the times are known. */
struct task plain_task(int64_t start_ns, int64_t end_ns);

/*
 * Adds a collective and a launch for it. Its name is the full one, such as hcom_allReduce__033_1_1, which gives the
 * launch's name, and the group where that is UNKNOWN_TEXT. Of `launch`, set at least `call` and `model_id`.
 */
int builder_add_collective(struct builder *builder, struct added_device *device, struct added_collective added,
                           struct collective_launch launch);

/*
 * The index of a metric, by its title in op_summary or its name in a database, among the values that pmu_record takes.
 * It is added if new. NO_INDEX also if the title is no metric's, or there are too many.
 */
uint32_t builder_metric(struct builder *builder, const char *title);

/* For an input that lacks the kernels. `step` is NO_STEP where the run has no steps, and the totals are of all of it.
 */
int builder_add_step_totals(struct builder *builder, uint32_t device_id, int64_t step, struct step_totals totals);

/*
 * A line of memory_record, whose component is such as GE, PTA+GE or APP; a block, whose end is NO_TIME if it was never
 * freed; what one of CANN's modules has reserved; and a sample. An unknown size is negative.
 */
int builder_add_totals(struct builder *builder, uint32_t device_id, int64_t ns, const char *component,
                       int64_t allocated, int64_t reserved);
int builder_add_block(struct builder *builder, uint32_t device_id, struct interval life, int64_t bytes,
                      string_id owner);
int builder_add_module(struct builder *builder, uint32_t device_id, int64_t ns, const char *name, int64_t bytes);
int builder_add_sample(struct builder *builder, uint32_t device_id, int64_t ns, enum memory_scope scope, int64_t bytes);

/* Puts everything in order, and hands it to the model, which is then ready for model_finish. */
int builder_finish(struct builder *builder);
/* The part of that which is in builder_memory.c. */
int builder_finish_memory(struct model *model);

#endif
