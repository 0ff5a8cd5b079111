/*
 * One rank of a MindSpore job, as its output files see it. It is filled from a capture's model or from exported
 * tables, and the writers cannot tell which.
 */
#ifndef PARSER_FRAMEWORKS_MINDSPORE_RANK_H
#define PARSER_FRAMEWORKS_MINDSPORE_RANK_H

#include "parser/frameworks/mindspore/results.h"

#define BYTES_PER_GIB 1073741824.0

/* What MindSpore itself writes for a rank; see rank_file. */
#define PLAN_FILE "memory_usage_#.pb"
#define PIPELINE_FILE "pipeline_profiling_#.json"
#define CPU_USAGE_FILE "minddata_cpu_utilization_#.json"
#define DEVICE_QUEUE_FILE "device_queue_profiling_#.txt"
#define ITERATOR_FILE "dataset_iterator_profiling_#.txt"
#define HOST_FILE HOST_FOLDER "/host_info_#.csv"

enum run_kind { RUN_COMPUTE, RUN_AICPU, RUN_COMMUNICATION };

/* One run of an operator. */
struct run {
    int64_t start_ns, end_ns;
    int64_t wait_ns; /* the idle time before it */
    uint32_t op;
    uint32_t task, stream; /* NO_INDEX if unknown */
    enum run_kind kind;
};

/* Operations that a run did; NAN if they were not counted. */
struct flops {
    double cube, vector;
};

/* All runs of one name, such as Default/net/Conv2D-op2. */
struct named_op {
    string_id name, short_name; /* the whole, and its last part */
    uint32_t first_run;
    uint32_t first_scope, scope_count; /* in the rank's scopes: the parts before the last, where they are scopes */
    uint64_t count;
    int64_t total_ns;
};

/* A row of aicpu_intermediate. */
struct aicpu_row {
    string_id type;
    int64_t total_ns, dispatch_ns, start_ns, end_ns;
};

struct rank {
    struct store *store;
    struct strings *strings;
    struct results *results;
    const char *folder; /* of the files that the framework wrote; NULL beside a bare capture */
    uint32_t id, device_id;

    const struct model *model; /* this and `device` are NULL without a capture */
    const struct device *device;
    ARRAY(struct op) ops;
    ARRAY(struct run) runs;      /* by start */
    ARRAY(struct run) open_runs; /* never ended */
    ARRAY(struct flops) flops;   /* by run; empty unless they were collected */
    ARRAY(struct aicpu_row) aicpu_rows;
    ARRAY(struct traced_step) steps; /* by end */
    const struct step_span *step_spans;
    interval_array overlap[OVERLAP_KINDS];

    /* Set by rank_index. */
    ARRAY(struct named_op) named_ops; /* by name */
    uint32_t *named_op_of;            /* by string_id of the name */
    ARRAY(string_id) scopes;
    string_id forward_start, backward_end; /* the operators at the marks of a step; both UNKNOWN_TEXT without marks */
};

/* Fills `ops` to `overlap`, as tables_read does. Fails only for lack of memory. */
int rank_from_model(struct rank *rank, struct model *model, const struct device *device);
enum run_kind run_kind_of(const char *task_type);

/* Groups the runs by name and finds the first step's operators. It interns the last strings. */
int rank_index(struct rank *rank);

/* The tensors of one side of an operator, as an array of {format, data_type, shape}. NULL without memory. */
json_t *tensors_json(const struct rank *rank, const struct tensor_texts *texts);

static inline const char *rank_text(const struct rank *rank, string_id id)
{
    return string_of(rank->strings, id);
}

static inline const struct op *op_of_run(const struct rank *rank, const struct run *run)
{
    return &rank->ops.at[run->op];
}

static inline const struct named_op *run_named_op(const struct rank *rank, const struct run *run)
{
    return &rank->named_ops.at[rank->named_op_of[op_of_run(rank, run)->name]];
}

/* The path of one of the rank's files in the framework's folder, as rank_file names it. False if it is not there. */
bool rank_input(const struct rank *rank, const char *pattern, struct path *path);

/*
 * Each adds its files to the results. One whose input is bad rejects it there, and still returns 0. After -1 the cause
 * is in the analysis, or else the store's.
 */
typedef int rank_writer(struct rank *rank);
rank_writer write_operators, write_flops, write_steps, write_timeline, write_memory, write_dataset, write_host;

/* The process of the first record in a host_info file, or 0. */
uint32_t host_pid(const char *path);
/* Tells the user why no operator ran, as far as the capture shows it. */
void note_no_operators(struct results *results, const struct model *model, const struct device *device);

#endif
