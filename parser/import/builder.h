/*
 * Fills a model from an input that is not a capture. A reader adds what it finds, in any order, and clears the bits of
 * model->absent for the parts that its input has. Functions here fail only for lack of memory, with -1 or NO_INDEX.
 */
#ifndef PARSER_IMPORT_BUILDER_H
#define PARSER_IMPORT_BUILDER_H

#include "parser/decode/names.h"
#include "parser/model/pmu.h"

/* No run has times beyond these, and within them no sum overflows. Readers refuse the others. */
#define LATEST_TIME_NS (INT64_MAX / 2)
#define LONGEST_TASK_NS ((int64_t)24 * 3600 * NS_PER_SECOND)
enum { LARGEST_DEVICE_ID = UINT16_MAX };
/* A collective's name has only so many digits of its group's hash. */
enum { GROUP_DIGITS = 3 };

/*
 * A step is an id, or NO_STEP. Until builder_finish, the `call` of a task or a launch is the input's connection id, or
 * NO_INDEX, and the `collective` of a transfer's run is the index of that collective's launch.
 */
struct added_task {
    struct task task;
    int64_t step;
};
typedef ARRAY(struct added_task) added_task_array;

struct added_collective {
    struct collective collective;
    int64_t step;
};
typedef ARRAY(struct added_collective) added_collective_array;

/* One of the values that decode/samples.h lists for a sampler. */
struct sampled_value {
    int64_t ns;
    double value;
    uint32_t unit;
    uint8_t sampler, index;
};
typedef ARRAY(struct sampled_value) sampled_value_array;

struct added_device {
    struct device device;
    added_task_array tasks;
    added_collective_array collectives;
    ARRAY(struct step) step_totals;
    sampled_value_array sampled_values;
    /* What a table of operators gave, while a timeline or a database is read beside it. */
    added_task_array task_rows;
    added_collective_array collective_rows;
};

struct added_call {
    struct call call;
    uint32_t connection;
};

/* The input says that this op of the framework caused the tasks of a connection. */
struct added_tie {
    uint32_t connection, op;
};

/* Starts with `model` set. */
struct builder {
    struct model *model;
    ARRAY(struct added_device *) devices;
    struct map device_indexes;
    struct set op_index;
    struct pmu_plan *plan;
    bool has_allocator_sums;
    struct set site_index;
    ARRAY(struct added_call) calls;
    ARRAY(struct added_tie) ties;
    sampled_value_array host_values;
    bool has_rows; /* see builder_set_rows_aside */
};

/* Adds the device if it is new. NULL without memory. */
struct added_device *builder_device(struct builder *builder, uint32_t id);

/* The index of an op, which is added if new. */
uint32_t builder_op(struct builder *builder, const struct op *op);
/* The same for a row of op_summary, whose flags follow from its name and core type. */
uint32_t builder_listed_op(struct builder *builder, struct op op);
/* The same for a task of a timeline or a database, which `is_described` if the host said which operator it ran. */
uint32_t builder_task_op(struct builder *builder, struct op op, bool is_described);
/* Whether a row of op_summary or kernel_details is a whole collective, and not a kernel. The core may be "". */
bool is_collective_row(const char *name, const char *core_type);

/* A task of which only the times are known. */
struct task plain_task(int64_t start_ns, int64_t end_ns);

/*
 * Adds a collective and a launch for it. Its name is the full one, such as hcom_allReduce__033_1_1, which gives the
 * launch's name, and the group where that is UNKNOWN_TEXT. Of `launch`, set at least `call` and `model_id`.
 * One that never ended has NO_TIME as its end.
 */
int builder_add_collective(struct builder *builder, struct added_device *device, struct added_collective added,
                           struct collective_launch launch);

/* Adds one task of a collective: `run` has its times, its ids and its collective. See struct added_task. */
int builder_add_transfer(struct builder *builder, struct added_device *device, struct collective_task run,
                         struct transfer transfer);
/* HCCL's number for a name, or HCCL_ABSENT; and the runtime's for the direction of a copy, or COPY_OTHER. */
uint32_t hccl_number(enum hccl_list list, const char *name);
uint32_t copy_direction_number(const char *name);
/* A size from this on is a placeholder. */
#define LARGEST_TRANSFER_BYTES ((uint64_t)1 << MEMORY_SIZE_BITS)

/* A collective that a kernel on the AI CPU drives is named after that kernel. */
static inline bool is_aicpu_collective(const char *full_name)
{
    return strstr(full_name, "AicpuKernel");
}

/* The index of a site, which is added if new. Its level's name and its title follow from `level` and `name`. */
uint32_t builder_site(struct builder *builder, struct call_site site);
int builder_add_call(struct builder *builder, uint32_t site, struct interval times, uint32_t connection);

/*
 * A table knows its operators best. After it was read, this sets its rows aside. The tasks and collectives that are
 * added later then only tell those rows their calls and streams, and only tasks that are no operators stay as they are.
 */
void builder_set_rows_aside(struct builder *builder);
int builder_join_rows(struct builder *builder);
/* Before that, this takes back all that was added since then, for a timeline or a database that turns out to be broken.
 */
void builder_keep_only_rows(struct builder *builder);

/*
 * The index of a metric, by its title in op_summary or its name in a database, among the values that pmu_record takes.
 * It is added if new. NO_INDEX also if the title is no metric's, or there are too many.
 */
uint32_t builder_metric(struct builder *builder, const char *title);
/* PMU_UNAVAILABLE if the title is no metric's. */
enum pmu_formula metric_formula(const char *title);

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
/* Its parts in builder_memory.c, builder_calls.c, builder_samples.c and builder_transfers.c. */
int builder_finish_memory(struct model *model);
int builder_finish_calls(struct builder *builder);
int builder_finish_samples(struct store *store, sampled_value_array *values, struct samples *samples);
int builder_finish_transfers(struct builder *builder, struct device *device);
/* Both are by start. */
int sort_added(struct store *store, added_task_array *tasks, added_collective_array *collectives);

#endif
