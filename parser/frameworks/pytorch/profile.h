/* The model of one torch_npu folder: what PyTorch recorded on the host, tied to the model of its CANN capture. */
#ifndef PARSER_FRAMEWORKS_PYTORCH_PROFILE_H
#define PARSER_FRAMEWORKS_PYTORCH_PROFILE_H

#include "parser/model/model.h"

enum torch_level { TORCH_LEVEL_NONE, TORCH_LEVEL_0, TORCH_LEVEL_1, TORCH_LEVEL_2, TORCH_LEVEL_UNSTATED };

/* What profiler_info.json and profiler_metadata.json say. */
struct torch_settings {
    bool found; /* profiler_info.json is written when profiling stops, so a job that died has none */
    enum torch_level level;
    bool l2_cache, system_io, interconnection;
    bool wants_text;
    int64_t rank;         /* or -1 */
    bool counts_ticks;    /* FRAMEWORK's times are counter readings, not monotonic nanoseconds */
    struct clock counter; /* to monotonic nanoseconds; hz is 0 if unknown */
    int64_t monotonic_ns; /* add for the wall clock, to within a second; NO_TIME if unknown */
    json_t *metadata;     /* may be NULL */
};

struct start {
    int64_t ns;
    uint32_t index;
};

/* Things of one thread in order of start, for finding the one at an instant. */
struct starts {
    ARRAY(struct start) all;
    size_t hint;
};

struct torch_thread {
    uint32_t pid, tid;
    struct starts ops, dequeues;
    bool has_events; /* it needs a lane in the timeline */
};

/* Texts that were not recorded are UNKNOWN_TEXT. Items of types, shapes and stack are joined by ITEM_SEPARATOR. */
struct torch_op {
    int64_t start_ns, end_ns;
    int64_t sequence;             /* autograd's, or -1 */
    uint32_t thread;              /* indexes the threads, as everywhere below */
    uint32_t forward_thread : 30; /* of a backward op, PyTorch's own number for the forward thread; else 0 */
    uint32_t is_step : 1, launches : 1;
    uint32_t parent; /* the innermost op of its thread that encloses it, or NO_INDEX */
    string_id name, types, shapes, stack, modules, extra;
    uint32_t partner; /* of a forward op its backward op and the reverse, or NO_INDEX */
};

#define ITEM_SEPARATOR ";\r\n"

enum { ALL_CORES, AI_CORE_ONLY, CORE_FILTERS };

struct op_cost {
    int64_t children_ns;
    int64_t self_ns[CORE_FILTERS], total_ns[CORE_FILTERS]; /* on the device */
};

/* A task being put into torch_npu's queue, or taken out and launched by another thread. */
struct queue_span {
    int64_t start_ns, end_ns;
    uint64_t correlation;
    uint32_t thread;
    string_id title;  /* Enqueue@aclnnAdd */
    uint32_t partner; /* the span at the queue's other end, or NO_INDEX */
};
typedef ARRAY(struct queue_span) queue_span_array;

struct python_frame {
    int64_t start_ns, end_ns;
    uint32_t thread;
    string_id name;
    uint32_t id, parent; /* the id counts the thread's records; the parent indexes the frames, or is NO_INDEX */
    uint32_t module_id;  /* which instance of an nn.Module's class, else NO_INDEX */
};

struct collection {
    int64_t start_ns, end_ns;
    uint32_t pid;
};

/* A CANN call that an op caused, and that put work on a device. */
struct torch_launch {
    uint32_t call, op;
    uint32_t step;       /* or NO_INDEX */
    bool is_of_operator; /* it ran a kernel or a collective, not only a copy or an event */
};

/* An mstx mark of the capture, and the op that PyTorch recorded for it. */
struct torch_mark {
    uint32_t mark, op;
};

struct torch_step {
    uint32_t op;
    string_id id; /* the 7 of ProfilerStep#7 */
    /* What starts on a device in this range belongs to the step. Ranges rise and do not overlap. */
    int64_t from_ns, to_ns;
};

/* One device in one step. */
struct step_time {
    uint32_t device_id, step; /* NO_INDEX is the whole run */
    int64_t ns[OVERLAP_KINDS], receive_ns;
    struct interval extent, busy; /* with and without free time at the edges; busy starts at NO_TIME if none */
};

enum memory_action { MEMORY_ALLOCATE, MEMORY_FREE, MEMORY_BLOCK_FREE, MEMORY_ACTIONS };

/* A size or stream that the record's layout lacks. */
#define NO_VALUE INT64_MIN

struct torch_memory_event {
    int64_t ns;
    uint64_t address;
    int64_t bytes, allocated_bytes, reserved_bytes, active_bytes, stream;
    uint32_t thread;
    int8_t device;
    uint8_t action;
    bool is_workspace, is_internal;
};

struct torch_allocation {
    uint32_t events[MEMORY_ACTIONS]; /* index the memory events, or are NO_INDEX */
    string_id name;
};

/* An event of torch_npu's allocators or of CANN's graph engine, with the latest of the other kind on its device. */
struct memory_moment {
    uint32_t torch_event, engine_event; /* NO_INDEX if there was none yet */
    bool of_engine;
};

struct torch_profile {
    const char *folder;
    struct torch_settings settings;
    /* Holds the store, the strings and the ledger. Without a capture it has nothing else. */
    struct model *model;
    bool has_capture;
    enum torch_level level; /* as stated, else as the capture shows */
    bool counts_ticks;
    struct clock clock;   /* if it counts ticks */
    int64_t monotonic_ns; /* if not */

    /* Arrays of things in time are in order of start. */
    ARRAY(struct torch_thread) threads;
    struct map thread_ids;
    ARRAY(struct torch_op) ops;
    struct op_cost *costs; /* by op */
    queue_span_array enqueues, dequeues;
    ARRAY(struct python_frame) frames;
    ARRAY(struct collection) collections;
    ARRAY(struct torch_launch) launches;
    uint32_t *call_launches; /* by call; NO_INDEX if no op caused it */
    ARRAY(struct torch_mark) marks;
    ARRAY(struct torch_step) steps;
    bool steps_have_ranges; /* some kernel was tied to a step */
    ARRAY(struct step_time) step_times;
    ARRAY(struct torch_memory_event) memory_events; /* of NPUs */
    ARRAY(struct torch_allocation) allocations;
    ARRAY(struct memory_moment) memory_moments;
};

/* folder.c */
#define FRAMEWORK_FOLDER "FRAMEWORK"
/* Whether the folder's name, its settings or its files show that torch_npu wrote it. */
bool torch_wrote(const char *folder);
/* The names of the PROF_* folders in it. */
int torch_captures(const char *folder, struct listing *names, struct error *error);
int torch_read_settings(const char *folder, struct torch_settings *settings, struct text *notes, struct error *error);

/* profile.c. torch_profile_free is due even after a failure. */
int torch_profile_load(struct torch_profile *profile, const char *folder, const struct load_options *options,
                       struct text *notes, struct error *error);
void torch_profile_free(struct torch_profile *profile);

/* The stages of loading, in order. Those without an error fail only for lack of memory. */
int torch_decode(struct torch_profile *profile, struct text *notes, struct error *error);
int torch_build_tree(struct torch_profile *profile);
int torch_tie_kernels(struct torch_profile *profile);
int torch_time_steps(struct torch_profile *profile);
int torch_follow_memory(struct torch_profile *profile);

/* tree.c: the op that caused what a thread does at an instant. It moves hints, so only one thread may call it. */
struct cause {
    uint32_t op; /* or NO_INDEX */
    bool queued;
    int64_t ns; /* when the work was asked for */
};
struct cause torch_cause(struct torch_profile *profile, uint32_t thread, int64_t ns);

/* steps.c: the step that launched a kernel or a collective, else the one in whose range it starts, else NO_INDEX. */
uint32_t torch_step_of(const struct torch_profile *profile, struct operator_run run);
/* When the step began on the host, or else the first op; NO_TIME without ops. */
int64_t torch_step_origin_ns(const struct torch_profile *profile, const struct step_time *time);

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
struct step_figures torch_step_figures(const struct torch_profile *profile, const struct step_time *time,
                                       bool busy_only);

/* NULL if no op caused the call, which may be NO_INDEX. */
static inline const struct torch_launch *torch_launch_of(const struct torch_profile *profile, uint32_t call)
{
    uint32_t launch = call == NO_INDEX ? NO_INDEX : profile->call_launches[call];
    return launch == NO_INDEX ? NULL : &profile->launches.at[launch];
}

static inline const struct torch_launch *torch_launch_of_run(const struct torch_profile *profile,
                                                             struct operator_run run)
{
    return torch_launch_of(profile, run.task ? run.task->call
                                             : profile->model->collective_launches.at[run.collective->launch].call);
}

static inline const char *torch_text(const struct torch_profile *profile, string_id id)
{
    return model_text(profile->model, id);
}

#endif
