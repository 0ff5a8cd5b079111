/* The simulated training job: its options, the plan of a step, and the workers that carry it out. */
#ifndef TOOLS_SIM_PROGRAM_JOB_H
#define TOOLS_SIM_PROGRAM_JOB_H

#include "common/bytes.h"
#include "common/error.h"
#include "tools/sim/reports.h"

enum mode { MODE_EAGER, MODE_GRAPH, MODE_ACL_GRAPH, MODE_COUNT };
extern const char *const mode_names[MODE_COUNT];

enum fault {
    FAULT_SLOW_RANK,
    FAULT_SLOW_LINK,
    FAULT_HOST_STALL,
    FAULT_MEMORY_BOUND,
    FAULT_LEAK,
    FAULT_REGRESSION,
    FAULT_CLOCK_OFFSET,
    FAULT_HANG,
    FAULT_HOST_BOUND,
    FAULT_BLOCKING_LAUNCHES,
    FAULT_LAYOUT,
    FAULT_AICPU,
    FAULT_UNFUSED,
    FAULT_IDLE_CORES,
    FAULT_LAST_WAVE,
    FAULT_UNALIGNED_SHAPES,
    FAULT_BLOCKING_COLLECTIVES,
    FAULT_UNALIGNED,
    FAULT_CONTENTION,
    FAULT_PIPELINE_IMBALANCE,
    FAULT_UNEQUAL_EXPERTS,
    FAULT_SMALL_COLLECTIVES,
    FAULT_COUNT
};
extern const char *const fault_names[FAULT_COUNT];

enum parallelism { PARALLEL_DATA, PARALLEL_PIPELINE, PARALLEL_EXPERTS };

struct options {
    enum parallelism parallelism;
    uint64_t micro_batches; /* in a step of a pipeline */
    uint64_t devices, steps, layers, seed, rank, ranks, faulty_rank, first_task_id, lead_ms;
    enum mode mode;
    bool faults[FAULT_COUNT];
    bool one_rank; /* this process plays only `rank` */
    bool busy_card, rush;
    const char *aclprof_folder;
    const struct mindspore *mindspore; /* NULL unless the job plays MindSpore */
};

/* In a graph, the launching stream stands outside; otherwise it is the compute stream. */
enum stream { STREAM_COMPUTE, STREAM_DATA, STREAM_COMMUNICATION, STREAM_LAUNCH, STREAM_COUNT };
enum phase { PHASE_FORWARD, PHASE_BACKWARD, PHASE_OPTIMIZER, PHASE_COUNT };

enum step_tag {
    TAG_MODEL_START,
    TAG_MODEL_END,
    TAG_FORWARD_START,
    TAG_BACKWARD_END,
    TAG_ITERATION_END,
    TAG_USER_INSTANT = 11,
    TAG_USER_RANGE,
    TAG_ALL_REDUCE = 10000,
    TAG_STEP_START = 60000,
    TAG_STEP_END,
};

/* The ranks of a collective. */
struct group {
    const char *name; /* NULL for all ranks */
    uint32_t first, count;
};

/* One task of a step, the same for every worker. */
struct action {
    enum vnpu_engine engine;
    enum stream stream;
    uint64_t duration_ns;
    struct vnpu_load load;
    bool opens_collective, closes_collective;
    bool is_target; /* the kernel that faults strike */
    struct vnpu_mark mark;
    struct rt_operator operation; /* has a type for kernels and for the tasks of a collective */
    const char *transfer;         /* names a task of a collective */
    struct group group;
    uint64_t bytes, elements; /* what a copy or a transfer moves; what its collective reduces */
    uint64_t output_bytes;    /* allocated when it is launched */
    size_t releases;          /* 1 + the index of the action whose output it frees, or 0 */
};

struct plan {
    struct action *actions;
    size_t count, phase_ends[PHASE_COUNT];
};

#define NEVER_NS (UINT64_MAX / 2)

/* A task as the runtime numbered it. */
struct numbered {
    uint16_t stream;
    uint32_t id;
    uint16_t batch;
    uint64_t launch_ns;
};

/* One rank. Those of other processes are simulated too, silently, since collectives wait for them. */
struct worker {
    uint32_t rank;
    bool is_local;
    struct rt_thread thread;
    struct rt_stream streams[STREAM_COUNT];
    struct numbered *graph; /* by action */
    uint32_t model;         /* of the tasks being run */
    uint64_t draws;
    uint64_t moves;               /* of its stage in this step of a pipeline */
    uint64_t event_ns, notify_ns; /* when the latest of each was recorded */
    uint64_t collective_call_ns, collective_count, collective_start_tick, collective_start_ns;
    uint64_t allocated_bytes, reserved_bytes;
    struct rt_user_mark ranges[2]; /* the step's and the phase's */
};

struct job {
    const struct options *options;
    struct worker *workers;
    size_t worker_count;
    struct plan plan;
    uint64_t start_ns, paced_ns, step, mark_count;
    bool marks_on, reader_gone;
};

/* plan.c. Fills the plan for the job's present step. Its length never changes. */
int plan_step(struct job *job);

/* kernel_faults.c. Changes the finished plan. */
void plant_kernel_faults(struct job *job);

/* tasks.c */
uint64_t draw(const struct job *job, struct worker *worker);
bool has_fault(const struct job *job, const struct worker *worker, enum fault fault);
struct group group_of(const struct job *job, const struct action *action);
/* Within the group. */
uint32_t remote_rank(const struct job *job, const struct worker *worker, const struct action *action);
/* Lets about this much host time pass, and returns the new time. */
uint64_t spend(const struct job *job, struct worker *worker, uint64_t usual_ns);
/* The host's part: numbers the task and reports the calls that launch it. */
struct numbered launch(struct job *job, struct worker *worker, const struct action *action);
/* The device's part. Every worker must have run the actions before this one. */
void execute(struct job *job, struct worker *worker, const struct action *action, struct numbered numbered);
void synchronize(const struct job *job, struct worker *worker);

/* unfused.c */
struct unfused_kernel {
    const char *type;
    size_t tensors; /* how many of the activation's size it reads and writes; the others have one value for each row */
};
/* They end with one that has no type. NULL if the kernel of that type stays fused. */
const struct unfused_kernel *unfused_kernels(const struct job *job, const char *type);

/* memory.c */
enum { WEIGHT_BYTES_A_LAYER = 48 << 20 };
void memory_hold_weights(struct job *job, struct worker *worker, bool hold);
void memory_follow_action(struct job *job, struct worker *worker, size_t index);
void memory_plan_graph(struct job *job, struct worker *worker);

/* job.c */
int job_run(const struct options *options, struct error *error);
/* Keeps simulated time from running ahead of the real clock, or of a profiler that is reading. */
void pace(struct job *job, bool exactly);

/* parallel.c */
void play_pipeline_step(struct job *job);
void play_experts_step(struct job *job);
void slow_down_transfer(const struct job *job, struct action *transfer, bool is_last);

/* busy.c */
void play_busy_card(struct job *job, struct worker *worker);

/* wall_clock.c: moves this process's CLOCK_REALTIME so that it shows `wall_ns` at the instant `time_ns`. */
void wall_clock_set(uint64_t time_ns, uint64_t wall_ns);
uint64_t wall_clock_at(uint64_t time_ns);

/* The clock of a rank with FAULT_CLOCK_OFFSET. */
#define FAULTY_CLOCK_OFFSET_NS UINT64_C(90000000000)
enum { FAULTY_CLOCK_PPM = 200 };

#define WORLD_GROUP "hccl_world_group"
enum { GRAPH_MODEL = 1, DEVICES_A_HOST = 8 };

#endif
