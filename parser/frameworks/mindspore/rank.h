/* What the writers of one rank's files share: the rank's device in the model, and its operators grouped by name. */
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

/* MindSpore sorts operators by their Task Type. Only those that compute are in its AI core tables. */
enum run_kind { RUN_COMPUTE, RUN_AICPU, RUN_COMMUNICATION };

/* All runs of one name, such as Default/net/Conv2D-op2. */
struct named_op {
    string_id name, short_name; /* the whole, and its last part */
    uint32_t first_row;
    uint32_t first_scope, scope_count; /* in the writer's scopes: the parts before the last, where they are scopes */
    uint64_t count;
    int64_t total_ns;
};

struct rank_writer {
    struct store *store; /* for what lasts as long as the writer */
    struct results *results;
    const char *folder; /* of the files that the framework wrote; NULL beside a bare capture */
    uint32_t id, device_id;
    const struct model *model;
    const struct device *device; /* an empty one if the model lacks the rank's */

    /* Set by rank_index. */
    uint8_t *kinds;                   /* by op */
    const struct task **first_tasks;  /* by collective: the one that it starts with, or NULL */
    string_id collective_core;        /* the Task Type of a capture's collectives */
    ARRAY(struct named_op) named_ops; /* by name */
    uint32_t *named_op_of;            /* by string_id of the name */
    ARRAY(string_id) scopes;
    string_id forward_start, backward_end; /* the operators at the marks of a step; both UNKNOWN_TEXT without marks */
};

/* `strings` are the model's, to which it adds the parts of names. Fails only for lack of memory. */
int rank_index(struct rank_writer *rank, struct strings *strings);

/* A row of op_summary as MindSpore sees it, to which a collective is one more operator on a stream. */
struct run {
    int64_t start_ns, end_ns;
    const struct op *op;
    string_id name, core_type;
    uint32_t model_id;
    uint32_t task, stream; /* NO_INDEX if unknown */
    enum run_kind kind;
};

struct run run_at(const struct rank_writer *rank, size_t row);
struct run run_of_task(const struct rank_writer *rank, const struct task *task);

static inline size_t run_count(const struct rank_writer *rank)
{
    return rank->device->operators.count;
}

static inline const char *rank_text(const struct rank_writer *rank, string_id id)
{
    return model_text(rank->model, id);
}

static inline const struct named_op *named_op_of(const struct rank_writer *rank, string_id name)
{
    return &rank->named_ops.at[rank->named_op_of[name]];
}

/* Whether steps or times were chosen. What has no time on the model's clock cannot follow that, and is left out. */
static inline bool rank_is_cut(const struct rank_writer *rank)
{
    return selection_cuts_time(&rank->results->options->load.selection);
}

/* The tensors of one side of an operator, as an array of {format, data_type, shape}. NULL without memory. */
json_t *tensors_json(const struct rank_writer *rank, const struct tensor_texts *texts);

/* The path of one of the rank's files in the framework's folder, as rank_file names it. False if it is not there. */
bool rank_input(const struct rank_writer *rank, const char *pattern, struct path *path);

/*
 * Each adds its files to the results. One whose input is bad rejects it there, and still returns 0. After -1 the cause
 * is in the analysis, or else the store's.
 */
typedef int rank_files(const struct rank_writer *rank);
rank_files write_operators, write_flops, write_steps, write_timeline, write_memory, write_dataset, write_host;

/* The process of the first record in a host_info file, or 0. */
uint32_t host_pid(const char *path);
/* Tells the user why no operator ran, as far as the capture shows it. */
void note_no_operators(struct results *results, const struct model *model, const struct device *device);

#endif
