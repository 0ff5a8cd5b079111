/*
 * The one model of a run, whatever input it came from: flat arrays that link by index, interned strings, and wall-clock
 * nanoseconds. Every output and every answer reads it and none changes it, so they cannot disagree.
 */
#ifndef PARSER_MODEL_MODEL_H
#define PARSER_MODEL_MODEL_H

#include "common/search.h"
#include "common/strings.h"
#include "parser/capture/capture.h"
#include "parser/decode/aicpu.h"
#include "parser/decode/ccu.h"
#include "parser/decode/device.h"
#include "parser/decode/dpu.h"
#include "parser/decode/framework.h"
#include "parser/decode/samples.h"
#include "parser/decode/task_parts.h"
#include "parser/model/framework.h"
#include "parser/model/fusion.h"
#include "parser/model/intervals.h"
#include "parser/model/marks.h"
#include "parser/model/memory.h"
#include "parser/model/selection.h"

/* A model id that is absent, as the vendor's tables print it. */
#define NO_MODEL UINT32_MAX

enum { NO_RANK = -1, NO_STEP = -1 };

/*
 * What all calls of one API, for one item, on one thread have in common. A site without a name is that of a stand-in:
 * the input ties a framework's operator to a kernel, and lacks the call between them.
 */
struct call_site {
    uint32_t level, type, thread;
    string_id name;        /* in api_statistic and the database */
    string_id level_name;  /* acl, node, ... */
    string_id title;       /* in the timeline: AscendCL@aclrtMalloc */
    string_id mode, label; /* the timeline's Mode and id */
    string_id item;        /* the operator or task that the call is for */
    uint32_t model_id;     /* the item of a model-level call, else NO_MODEL */
};

/* One API call on the host. Its connection id is its index plus 1. */
struct call {
    int64_t start_ns, end_ns;
    uint32_t site;
    uint16_t level;     /* as in its site */
    bool starts_flow;   /* an arrow leads from it to a task or a collective that it launched */
    bool starts_replay; /* the same for one that a graph replays */
};

enum op_flag {
    OP_DESCRIBED = 1 << 0,      /* the host said which operator it is: name to attributes are set */
    OP_LISTED = 1 << 1,         /* a row of op_summary */
    OP_COMPUTES = 1 << 2,       /* counts as computing in the overlap analysis */
    OP_KERNEL = 1 << 3,         /* the device logs every run of it */
    OP_OUTSIDE_WINDOW = 1 << 4, /* does not by itself widen the window of the overlap analysis */
    OP_TYPED_BY_DEVICE = 1 << 5,
    OP_COPY = 1 << 6,     /* an asynchronous copy; the task's detail indexes the model's copies, if known */
    OP_TRANSFER = 1 << 7, /* part of a collective; the task's detail indexes the model's transfers */
    OP_HAS_FLOW = 1 << 8,
    OP_IN_GRAPH = 1 << 9,         /* reported once, run many times */
    OP_SHOWN_BY_ENGINE = 1 << 10, /* any copy: the timeline gives the device's type for it */
    OP_STATIC =
        1 << 11, /* in a graph that the device runs by itself; a dynamic graph's tasks are launched one by one */
    OP_REPLAYED = 1 << 14,   /* of a capture: in such a graph, or in one that was captured from a stream */
    OP_RUNS_GRAPH = 1 << 15, /* MODEL_EXECUTE; its described_model_id is the graph that the runtime names, if any */
};

/* What a task is. Tasks that are alike share one. Index 0 is the op of a task that the host did not report. */
struct op {
    uint32_t flags;
    string_id host_type; /* KERNEL_AIVEC, EVENT_RECORD, ... */
    string_id kernel;
    uint32_t model_id; /* of the task */

    string_id name, type, core_type, state, hf32;
    uint32_t described_model_id;
    uint32_t blocks, mix_blocks;    /* 0 if unknown */
    struct tensor_texts tensors[2]; /* INPUTS and OUTPUTS */
    string_id attributes, grid, block;
};

enum task_flag {
    TASK_WRAPPER = 1 << 0,     /* it only encloses its subtasks, so tables and timelines leave it out */
    TASK_ATTRIBUTED = 1 << 1,  /* the host reported it */
    TASK_LAST = 1 << 2,        /* of a task that never ended: nothing followed it on its stream */
    TASK_BROKEN = 1 << 3,      /* one of its records is missing or wrong; only while the model is built */
    TASK_SPANS_LOSS = 1 << 4,  /* records were lost between its start and its end */
    TASK_IMPLAUSIBLE = 1 << 5, /* its counters cannot be right: see pmu_is_implausible */
    TASK_UNDESCRIBED = 1 << 6, /* a kernel that nothing names: no row, but the device was busy with it */
};

/* One run of one task on a device. */
struct task {
    int64_t start_ns, end_ns;
    uint32_t op;
    uint32_t call;   /* that launched it or replayed its graph, or NO_INDEX */
    uint32_t pmu;    /* see pmu.h; 0 without counters */
    uint32_t detail; /* see OP_COPY and OP_TRANSFER; else NO_INDEX */
    uint32_t id, batch;
    uint16_t stream, context;
    uint8_t device_type; /* indexes the model's device_types */
    uint8_t flags;
};
typedef ARRAY(struct task) task_array;

struct copy {
    uint64_t bytes;
    uint32_t direction;
    string_id direction_name;
};

/* A collective as the host launched it. */
struct collective_launch {
    string_id name, type, group, algorithm;
    uint64_t group_hash, count;
    uint32_t call, model_id;
    uint32_t op;           /* derived: has its name and type, so that a collective can be treated like a kernel */
    string_id group_label; /* derived: the group's name, else its hash */
    uint32_t data_type;    /* HCCL's number; HCCL_ABSENT without a record */
    uint32_t rank_count;
    bool relay, retry;
    /* The ids in its row of a table, which lacks its tasks. Each is NO_INDEX if the row has none. */
    struct {
        bool is_given;
        uint32_t task, stream;
    } stated;
    bool is_from_aicpu; /* by a kernel on the AI CPU, which is the row of op_summary that stands for it */
};

enum { HCCL_ABSENT = 65534 };

/* One task of a collective as the host described it. */
struct transfer {
    uint32_t launch;              /* indexes collective_launches */
    bool was_queued;              /* its stream had not come to it when the log ended */
    bool is_master, is_described; /* the fields below are set only if it is described */
    string_id name, group;
    uint64_t group_hash, notify_id, bytes;
    double estimated_us;
    uint32_t local_rank, remote_rank, rank_count, plane;
    uint32_t data_type, link_type, transport_type, rdma_type; /* HCCL's numbers; see decode/names.h */
};

/* One run of a collective on a device, from the first start to the last end of its master tasks. */
struct collective {
    int64_t start_ns, end_ns;
    string_id name, group; /* the full name: hcom_allReduce__033_1_1 */
    uint32_t launch;
    uint32_t sequence, run; /* the two numbers that end the name */
    uint32_t call;          /* as a task's */
    bool is_replayed;       /* its tasks are OP_REPLAYED */
};

struct collective_task {
    struct task task; /* as in the device's tasks */
    uint32_t collective;
    double gigabytes_per_second;
};

/* What went over one link. `source` and `destination` are ranks within the group. */
struct link_total {
    string_id group, transport;
    uint32_t source, destination;
    int64_t bytes, ns;
    int64_t large_bytes, large_ns; /* the part that went in transfers large enough to measure; set by links_sum */
    int64_t step;                  /* an id, or NO_STEP for the whole run */
};
typedef ARRAY(struct link_total) link_total_array;

/* A step of the user's program on one device, as answers and filters know it. */
struct step {
    int64_t start_ns, end_ns, id;
    int64_t period_ns; /* from its start to the next one's, even if a selection leaves that out; 0 if not known */
    /* Where the input lacks the kernels, and has these totals instead. Its times are then its collectives', or NO_TIME.
     */
    bool has_totals;
    struct step_totals {
        int64_t computing_ns, exposed_ns, communication_ns, free_ns;
    } totals;
};

/* One of the like stretches of kernels that a step repeats. */
struct layer {
    int64_t start_ns, end_ns;
    uint32_t step;   /* indexes the device's steps; NO_INDEX in a run without any */
    uint32_t kind;   /* below the model's layer_kinds: forward and backward layers are of two */
    uint32_t number; /* among the step's layers of that kind, from 0 */
};

/* A row of the step trace: one iteration of a model, or one step of a framework. Absent instants are NO_TIME. */
struct traced_step {
    int64_t start_ns, end_ns, forward_ns, backward_ns;
    int64_t previous_end_ns; /* of the step that ended last before forward_ns */
    uint64_t model_id, iteration;
    uint32_t first_span, span_count; /* in the device's step_spans, by start */
};

struct step_span {
    int64_t start_ns, end_ns;
    enum { SPAN_ALL_REDUCE, SPAN_GET_NEXT } kind;
    uint16_t stream, tag;
};

/* A tagged instant that a device logged: the raw material of steps, and the device side of user marks. */
struct device_mark {
    int64_t ns;
    uint64_t index, model_id;
    uint32_t task;
    uint16_t stream, tag;
};

struct frequency {
    int64_t ns;
    uint32_t mhz;
};

struct voltage {
    int64_t ns;
    uint32_t millivolts;
};
typedef ARRAY(struct voltage) voltage_array;
enum { CORE_VOLTAGE, BUS_VOLTAGE, VOLTAGES };

enum overlap_kind { OVERLAP_COMPUTING, OVERLAP_COMMUNICATION, OVERLAP_EXPOSED, OVERLAP_FREE, OVERLAP_KINDS };

struct cache_rates {
    double hit, victim; /* NAN where the chip does not count it */
    uint32_t task;
    uint16_t stream;
    string_id op_name;
    int64_t start_ns; /* of its task, or NO_TIME */
};

/* In a device's operators, marks an index of its collectives; the others index its tasks. */
#define COLLECTIVE_ROW (1u << 31)

/* Arrays of things in time are in order of start, except the step trace, which is in order of end. */
struct device {
    uint32_t id;
    struct folder *folder; /* NULL unless the input is a capture */
    task_array tasks;
    task_array open_tasks;     /* started and never ended; their end_ns is NO_TIME */
    task_array unrun_tasks;    /* described by the host and absent from the log; they have no times */
    ARRAY(uint32_t) operators; /* the rows of op_summary: see operator_at */
    uint32_t *operator_steps;  /* by row: see operator_step */
    uint8_t *visibility;       /* by row: see operator_visibility */
    uint32_t *operator_layers; /* by row: see operator_layer */
    ARRAY(struct step) steps;
    bool steps_are_inferred; /* from the repetition of its kernels, since nothing marks them */
    bool lost_steps_to_cut;  /* the selection left out some, or cut through them */
    ARRAY(struct layer) layers;
    struct step whole_run; /* used only if it has totals: those of a run without kernels and without steps */
    ARRAY(uint32_t) pmu_words;
    ARRAY(int64_t) stated_waits; /* in a table's rows; if there are any, a task's detail indexes them */
    ARRAY(struct collective) collectives;
    ARRAY(struct collective) open_collectives; /* begun, and not all of their tasks ended; end_ns is NO_TIME */
    ARRAY(struct collective_task) collective_tasks;
    link_total_array link_totals;          /* of an input that lacks the tasks of collectives; see links.h */
    struct stated_traffic *stated_traffic; /* NULL unless the input states what its collectives did; see traffic.h */
    ARRAY(struct traced_step) step_trace;
    size_t early_steps; /* traced steps that ended before the collection began, and are gone */
    ARRAY(struct step_span) step_spans;
    ARRAY(struct device_mark) marks;     /* of the user: tags 11 and 12 */
    ARRAY(struct frequency) frequencies; /* the value at the start, then the changes */
    voltage_array voltages[VOLTAGES];    /* every change, also before the collection and outside a cut */
    ARRAY(struct cache_rates) cache_rates;
    interval_array overlap[OVERLAP_KINDS];
    device_range_array ranges; /* the marks, paired */
    struct device_memory memory;
    struct aicpu aicpu;
    ARRAY(struct ccu_mission) ccu_missions;
    struct task_parts parts;
    struct samples samples;
    struct framework_graph graph; /* of the JOB layout, in file order and with the streams that it names */
    struct interval window;       /* what the start of the collection and the selection keep */
    interval_array holes;         /* what the selection leaves out within the window */
    uint64_t kernels_not_run;     /* launched, and absent from the device's log */
    uint64_t kernels_lost;        /* launched and without a row, through damage */
    uint64_t kernels_queued;      /* launched, and not yet run when the log ended */
    uint64_t undescribed_kernels; /* see TASK_UNDESCRIBED; these figures are of the whole run, before any cut */
    int64_t undescribed_ns;
    uint64_t unattributed_tasks; /* logged, and absent from the host's records */
    uint64_t foreign_tasks;      /* those of them that probably belong to another process */
};

/* What an input may be unable to tell. Where a part is absent, an empty array does not mean that nothing happened. */
enum part_of_run {
    PART_LEDGER = 1 << 0,  /* the raw records, and so a check of them */
    PART_KERNELS = 1 << 1, /* single kernels */
    PART_TIMES = 1 << 2,   /* exact start times: without them only durations can be trusted */
    PART_CALLS = 1 << 3,
    PART_MARKS = 1 << 4,
    PART_MEMORY = 1 << 5,
    ALL_PARTS = (1 << 6) - 1,
};

enum wholeness { WHOLENESS_UNKNOWN, CAPTURE_WHOLE, CAPTURE_DAMAGED };
extern const char *const wholeness_names[3];

/* A device's AI cores and their nominal clock. Each is 0 if it is not known. */
struct cores {
    uint32_t mhz, cube, vector;
};

struct model {
    struct store *store;
    const char *path;                /* of the input, as the user knows it */
    unsigned absent;                 /* bits of enum part_of_run */
    struct text notes;               /* sentences on what the input lacks */
    enum wholeness stated_wholeness; /* without a ledger: what the input says of its capture */
    struct cores stated_cores;       /* the same; see model_cores */
    struct capture capture;          /* of any other input, at most the chip, the host, the process and the rank */
    struct ledger ledger;            /* of all folders */
    struct strings strings;
    unsigned jobs;
    int64_t start_ns, end_ns; /* of the collection; without end_info the end is the last record's */
    int64_t origin_ns; /* times in answers count from here: the start of the first operator or step, before any cut */
    bool hides_operators;                    /* some may be ROW_FILTERED */
    bool is_cut;                             /* devices, steps or times were chosen */
    struct interval window;                  /* the same for the host: it spans those of the devices */
    uint64_t tasks_left_out, calls_left_out; /* sound, but outside the window */
    uint64_t kernels_without_device;         /* launched on devices of which the capture has no folder */
    uint64_t kernels_misdescribed;           /* whose name, type or tensors are among lost records */

    ARRAY(struct call_site) sites;
    ARRAY(struct call) calls;
    ARRAY(struct op) ops;
    ARRAY(struct copy) copies;
    ARRAY(struct collective_launch) collective_launches;
    ARRAY(struct transfer) transfers;
    ARRAY(struct ccu_description) ccu_descriptions;
    ARRAY(struct dpu_task) dpu_tasks; /* by DPU, then by start */
    user_mark_array user_marks;       /* by start */
    fusion_array fusions;
    struct host_memory memory;
    struct framework_layer framework;
    struct samples host_samples;
    struct map logical_streams; /* physical stream to the lane that shows it */
    struct map model_names;     /* model id to string_id */
    string_id device_types[128], overlap_names[OVERLAP_KINDS], transport_names[8];
    string_id all_reduce_name, framework_level_name;
    uint32_t layer_kinds;
    bool says_block_dim;          /* the vendor's formats call the number of blocks as they did before CANN 9 */
    bool is_for_answers;          /* see load_options */
    const struct pmu_plan *pmu;   /* NULL if no task has counters */
    ARRAY(struct device) devices; /* by id */
};

struct load_options {
    unsigned jobs;       /* 0 is the cores available */
    size_t memory_limit; /* in bytes; see store_open */
    struct selection selection;
    struct progress *progress;
    bool no_drift;            /* device times follow from the start pair alone, as the vendor has them */
    bool skips_other_devices; /* those not selected are not even checked, and one that is missing is an error */
    bool for_answers;         /* adds what no export may show: types from names, inferred steps, periods and layers */
    bool for_ledger;          /* only the ledger will be read, so what only outputs need is left out */
    bool for_tensors;         /* a framework's layer gets its tensor_timeline */
    bool prefers_block_dim;   /* see says_block_dim. BLOCK_HEADER_VARIABLE overrules it */
};

#define BLOCK_HEADER_VARIABLE "NPUPROF_BLOCK_HEADER"

/* An empty model for a reader to fill, in which every part is absent. NULL on failure, as for the next three. */
struct model *model_new(const char *path, const struct load_options *options, struct error *error);
/* A model filled from the capture at `path`, one of those that captures_find gives. */
struct model *model_read_capture(const char *path, const struct load_options *options, struct error *error);
/* Applies the selection to a filled model and derives the rest. It takes NULL, and frees a model that fails. */
struct model *model_finish(struct model *model, const struct load_options *options, struct error *error);
/* The finished model of a capture. parser/import has the same for any input. */
struct model *model_load(const char *path, const struct load_options *options, struct error *error);
/* Makes a model that has been exported what for_answers would have made it. -1 without memory. */
int model_prepare_for_answers(struct model *model);
void model_free(struct model *model);

/* Adds a sentence to the notes. */
void model_note(struct model *model, const char *format, ...) PRINTF_LIKE(2);
enum wholeness model_wholeness(const struct model *model);
/* As the input states them. The devices of a run are alike. */
struct cores model_cores(const struct model *model);

/* Fills the exposed and the free time of a window from the computing and the communication. Holes are not free. */
int overlap_complete(struct store *store, interval_array sets[OVERLAP_KINDS], struct interval window,
                     const interval_array *holes);

/* Whether any of these parts is absent. */
static inline bool model_lacks(const struct model *model, unsigned parts)
{
    return model->absent & parts;
}

/* NULL if there is none. */
static inline struct device *model_device(const struct model *model, uint32_t id)
{
    size_t place = COUNT_LEADING(device, &model->devices, device->id < id);
    return place < model->devices.count && model->devices.at[place].id == id ? &model->devices.at[place] : NULL;
}

/* Level 0 records no types. Where none could be derived from the name, the name stands in. */
static inline string_id op_type(const struct op *op)
{
    return op->type == UNKNOWN_TEXT ? op->name : op->type;
}

static inline string_id collective_group(const struct model *model, const struct collective *collective)
{
    if (collective->group != UNKNOWN_TEXT)
        return collective->group;
    return model->collective_launches.at[collective->launch].group_label;
}

static inline const char *model_text(const struct model *model, string_id id)
{
    return string_of(&model->strings, id);
}

static inline const struct op *task_op(const struct model *model, const struct task *task)
{
    return &model->ops.at[task->op];
}

/* The host's word for the task's type, or the device's where the host has none. */
static inline string_id task_general_type(const struct model *model, const struct task *task)
{
    const struct op *op = task_op(model, task);
    return op->flags & OP_TYPED_BY_DEVICE ? model->device_types[task->device_type] : op->host_type;
}

/* The core that it ran on if that is known, else its general type. */
static inline string_id task_kind(const struct model *model, const struct task *task)
{
    string_id core_type = task_op(model, task)->core_type;
    return core_type != UNKNOWN_TEXT ? core_type : task_general_type(model, task);
}

static inline string_id task_name(const struct model *model, const struct task *task)
{
    const struct op *op = task_op(model, task);
    return op->flags & OP_DESCRIBED ? op->name : task_general_type(model, task);
}

/* Whether the timeline has an arrow to it from its call. */
static inline bool task_has_flow(const struct model *model, const struct task *task)
{
    return task->call != NO_INDEX && task_op(model, task)->flags & OP_HAS_FLOW && !(task->flags & TASK_WRAPPER);
}

/* The context as the vendor's formats print it. */
static inline uint32_t task_context(const struct task *task)
{
    return task->context == NO_CONTEXT ? UINT32_MAX : task->context;
}

/* -1 for NO_INDEX. */
static inline int64_t connection_id(uint32_t call)
{
    return call == NO_INDEX ? -1 : (int64_t)call + 1;
}

/* A row of op_summary: a task or a collective, and the other pointer is NULL. */
struct operator_run {
    int64_t start_ns, end_ns;
    const struct task *task;
    const struct collective *collective;
};

static inline struct operator_run operator_at(const struct device *device, size_t row)
{
    uint32_t index = device->operators.at[row];
    if (index & COLLECTIVE_ROW) {
        const struct collective *collective = &device->collectives.at[index & ~COLLECTIVE_ROW];
        return (struct operator_run){
            .start_ns = collective->start_ns, .end_ns = collective->end_ns, .collective = collective};
    }
    const struct task *task = &device->tasks.at[index];
    return (struct operator_run){.start_ns = task->start_ns, .end_ns = task->end_ns, .task = task};
}

/* Indexes the device's steps, or is NO_INDEX. */
static inline uint32_t operator_step(const struct device *device, size_t row)
{
    return device->operator_steps ? device->operator_steps[row] : NO_INDEX;
}

/* Indexes the device's layers, or is NO_INDEX. */
static inline uint32_t operator_layer(const struct device *device, size_t row)
{
    return device->operator_layers ? device->operator_layers[row] : NO_INDEX;
}

/* Answers leave out a row that is not shown. The device was busy with it all the same. */
enum visibility {
    ROW_SHOWN,
    ROW_FILTERED, /* by name, stream or as warm-up. It still counts in shares and findings */
    ROW_REPEATED, /* it only repeats a collective that has a row too, and counts nowhere */
};

static inline enum visibility operator_visibility(const struct device *device, size_t row)
{
    return device->visibility ? device->visibility[row] : ROW_SHOWN;
}

static inline bool operator_is_hidden(const struct device *device, size_t row)
{
    return operator_visibility(device, row) != ROW_SHOWN;
}

static inline int64_t run_ns(struct operator_run run)
{
    return run.end_ns - run.start_ns;
}

static inline uint32_t run_op_index(const struct model *model, struct operator_run run)
{
    return run.task ? run.task->op : model->collective_launches.at[run.collective->launch].op;
}

static inline const struct op *run_op(const struct model *model, struct operator_run run)
{
    return &model->ops.at[run_op_index(model, run)];
}

/* NO_STREAM for a collective, which uses several, and where the input does not say. */
static inline uint16_t run_stream(struct operator_run run)
{
    return run.task ? run.task->stream : NO_STREAM;
}

static inline bool run_is_replayed(const struct model *model, struct operator_run run)
{
    if (run.task)
        return task_op(model, run.task)->flags & OP_IN_GRAPH;
    return model->collective_launches.at[run.collective->launch].model_id != NO_MODEL;
}

/* The call that launched this very run, or NULL. What a graph replays was launched once, for all its runs. */
static inline const struct call *run_launch(const struct model *model, struct operator_run run)
{
    uint32_t call = run.task ? run.task->call : run.collective->call;
    if (call == NO_INDEX || run_is_replayed(model, run) ||
        model->sites.at[model->calls.at[call].site].name == UNKNOWN_TEXT)
        return NULL;
    return &model->calls.at[call];
}

/* The idle time since the end of the row before, and 0 for the first, unless a table states it. */
static inline int64_t operator_wait_ns(const struct device *device, size_t row)
{
    const struct task *task = operator_at(device, row).task;
    if (task && device->stated_waits.count)
        return device->stated_waits.at[task->detail];
    int64_t wait_ns = row ? operator_at(device, row).start_ns - operator_at(device, row - 1).end_ns : 0;
    return MAX(wait_ns, 0);
}

#endif
