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
    uint64_t tasks_without_folder, kernels_without_folder;
    bool was_enabled;            /* the runtime sent it the task that begins profiling */
    bool *own_streams;           /* by id: those that this process is known to have used */
    uint64_t last_homeless_tick; /* the end of the last counter record that has no task, or 0 */
    struct flips host_flips, device_flips;
    ARRAY(struct device_mark) step_marks, trace_marks; /* of ts_track, and of the training trace */
    task_array tracked_tasks;                          /* timed by ts_track */
    struct map block_counts;   /* where the device decided the tiling: run_key to blocks, with their ratio above */
    struct account *log;       /* of the task log; NULL without one */
    ARRAY(int64_t) loss_ticks; /* about when the task log lost records */
    uint64_t tasks_missing_from_log; /* so many that its ring must have overflowed; else 0 */
    struct aicpu_collectives aicpu_collectives;
    bool has_aicpu_transfers; /* outlasts aicpu_collectives */
    ARRAY(struct fusion_event) fusion_events;
    ARRAY(struct block_run) block_runs;
};

struct load {
    struct model *model;
    struct store *store;
    const struct load_options *options;
    struct error *error;
    struct dictionary dictionary;
    int64_t latest_ns;              /* no sound time lies after it */
    int64_t last_call_ns;           /* the host was reporting until then; NO_TIME without calls */
    uint64_t launches_without_task; /* launch calls of the collection that hold no task_track record */
    ARRAY(struct aicpu_group) aicpu_groups;
    struct map ccu_instructions[2]; /* of loops, then of waits: from their ids to the model's ccu_descriptions */
    struct map dpu_kernels;         /* from dpu_task_key to the kernel's name */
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

static inline void take_launch(struct task *task, const struct launch *launch)
{
    task->flags |= TASK_ATTRIBUTED;
    task->op = launch->op;
    task->call = launch->call;
    task->detail = launch->detail;
    task->batch = launch->batch;
}

/* Whether one time is earlier than another by more than a launch takes, and than two clocks can drift apart. */
static inline bool is_well_before(const struct model *model, int64_t ns, int64_t later_ns)
{
    enum { MARGIN_NS = 2000000, DRIFT_DIVISOR = 5000 };
    return ns + MARGIN_NS + MAX(ns - model->start_ns, 0) / DRIFT_DIVISOR < later_ns;
}

/* More than 1%, and more than the one at each end of a collection that can fall between two of its records. */
static inline bool is_many(uint64_t count, uint64_t total)
{
    return count > 2 && count * 100 > total;
}

/* times.c. `problem` follows the word "it". */
void reject_task_time(struct load *load, struct device *device, struct task *task, const char *problem);
/* unlogged.c. `runs` tells for each of the device's launches whether the log has it. -1 without memory. */
int judge_unlogged(struct load *load, struct device *device, const uint8_t *runs);
void judge_devices_without_folder(struct load *load);

/* dpu.c and task_parts.c: each takes a record that lies in another decoder's stream. -1 without memory. */
int add_dpu_launch(struct load *load, struct reader *reader, const uint8_t *record);
int add_fusion_event(struct load *load, struct device *device, struct reader *reader, const uint8_t *record);
int add_block_run(struct load *load, struct device *device, struct reader *reader, const uint8_t *record);

/* The schedulers of a chip; the list ends with NULL. */
const struct log_family *const *log_families(const struct chip *chip);

/* A stage returns -1 if memory ran out or the work was cancelled, or else after setting the load's error. */
typedef int model_stage(struct load *load);
typedef int device_stage(struct load *load, struct device *device);

model_stage read_calls, read_launches, finish_calls, read_model_maps;
device_stage read_ts_track, pair_tasks, attach_counters, read_frequencies, finish_tasks, make_steps;
device_stage tie_replays;
device_stage launch_framework_tasks, join_tasks, apply_block_counts, report_tasks, make_collectives, read_cache_rates;
model_stage plan_counters, trim_to_collection;
model_stage find_latest_time, check_call_times;
device_stage check_task_times, judge_unattributed_tasks, check_counters, check_for_missing_counters;

#endif
