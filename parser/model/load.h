/* The state that lives only while a model is built, and the stages that build it. load.c gives their order. */
#ifndef PARSER_MODEL_LOAD_H
#define PARSER_MODEL_LOAD_H

#include "parser/capture/names.h"
#include "parser/decode/aicpu.h"
#include "parser/decode/dictionary.h"
#include "parser/model/flips.h"
#include "parser/model/model.h"

/* A task as the host handed it to a device. */
struct launch {
    uint64_t tick;
    struct task_key key;
    uint32_t batch, op, call, detail;
};

struct device_load {
    struct device *device;         /* NULL if the capture has no folder for this id, or it is not selected */
    ARRAY(struct launch) launches; /* in order of time for each key */
    uint64_t kernels_without_folder;
    struct flips host_flips, device_flips;
    ARRAY(struct device_mark) step_marks, trace_marks; /* of ts_track, and of the training trace */
    task_array tracked_tasks;                          /* timed by ts_track */
    struct map block_counts;   /* where the device decided the tiling: run_key to blocks, with their ratio above */
    struct account *log;       /* of the task log; NULL without one */
    ARRAY(int64_t) loss_ticks; /* about when the task log lost records */
    uint64_t tasks_missing_from_log; /* so many that its ring must have overflowed; else 0 */
    struct aicpu_collectives aicpu_collectives;
    bool has_aicpu_transfers; /* outlasts aicpu_collectives */
};

struct load {
    struct model *model;
    struct store *store;
    const struct load_options *options;
    struct error *error;
    struct dictionary dictionary;
    ARRAY(struct aicpu_group) aicpu_groups;
    struct device_load devices[DEVICE_ID_LIMIT]; /* by id */
};

static inline uint64_t run_key(uint16_t stream, uint32_t id, uint32_t batch)
{
    return (uint64_t)stream << 48 ^ (uint64_t)batch << 16 ^ id;
}

static inline struct task new_task(struct task_key key, uint64_t start_tick, uint8_t device_type)
{
    return (struct task){(int64_t)start_tick,    NO_TIME,
                         .call = NO_INDEX,       .detail = NO_INDEX,
                         .id = key.id,           .stream = key.stream,
                         .context = key.context, .device_type = device_type};
}

static inline struct task_key key_of_task(const struct task *task)
{
    return (struct task_key){task->id, task->stream, task->context};
}

/* The schedulers of a chip; the list ends with NULL. */
const struct log_family *const *log_families(const struct chip *chip);

/* A stage returns -1 if memory ran out or the work was cancelled, or else after setting the load's error. */
typedef int model_stage(struct load *load);
typedef int device_stage(struct load *load, struct device *device);

model_stage read_calls, read_launches, finish_calls, read_model_maps;
device_stage read_ts_track, pair_tasks, attach_counters, read_frequencies, finish_tasks, make_steps;
device_stage launch_framework_tasks, join_tasks, apply_block_counts, report_tasks, make_collectives, read_cache_rates;
model_stage plan_counters, trim_to_collection;
device_stage check_counters;

#endif
