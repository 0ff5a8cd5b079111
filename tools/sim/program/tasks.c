/* A task's two halves: the host calls that launch it, and its run on a stream. */
#include "tools/sim/program/truth.h"

uint64_t draw(const struct job *job, struct worker *worker)
{
    return vnpu_hash(vnpu_hash(job->options->seed, worker->rank), worker->draws++);
}

bool has_fault(const struct job *job, const struct worker *worker, enum fault fault)
{
    return job->options->faults[fault] && (fault == FAULT_REGRESSION || worker->rank == job->options->faulty_rank);
}

struct group group_of(const struct job *job, const struct action *action)
{
    if (action->group.name)
        return action->group;
    return (struct group){.name = WORLD_GROUP, .count = (uint32_t)job->worker_count};
}

uint32_t remote_rank(const struct job *job, const struct worker *worker, const struct action *action)
{
    struct group group = group_of(job, action);
    uint32_t hops = action->engine == ENGINE_NOTIFY_WAIT ? group.count - 1 : 1;
    return (worker->rank - group.first + hops) % group.count;
}

uint64_t spend(const struct job *job, struct worker *worker, uint64_t usual_ns)
{
    return worker->thread.now_ns += vnpu_jitter(usual_ns, 250, draw(job, worker));
}

static struct rt_stream *stream_of(const struct job *job, struct worker *worker, const struct action *action)
{
    bool on_compute = action->stream == STREAM_LAUNCH && job->options->mode == MODE_EAGER;
    return &worker->streams[on_compute ? STREAM_COMPUTE : action->stream];
}

static struct numbered submit(struct job *job, struct worker *worker, const struct action *action)
{
    struct rt_stream *stream = stream_of(job, worker, action);
    bool is_kernel = action->engine <= ENGINE_AICPU;
    for (;;) {
        struct vnpu_task task = {.engine = action->engine};
        bool is_flip = rt_number_task(stream, &task);
        struct numbered numbered = {task.stream, task.id, stream->batch, spend(job, worker, 400)};
        report_task(&worker->thread, &task, stream->batch, is_kernel && !is_flip ? action->operation.name : NULL);
        if (!is_flip)
            return numbered;
        execute(job, worker, &(struct action){ENGINE_FLIP, action->stream, .mark = task.mark}, numbered);
    }
}

static struct numbered launch_kernel(struct job *job, struct worker *worker, const struct action *action)
{
    enum { STALL_NS = 20000000, SLOW_PYTHON_NS = 60000 };
    struct rt_thread *thread = &worker->thread;
    const struct rt_operator *operation = &action->operation;
    if (job->options->mode == MODE_ACL_GRAPH) {
        struct numbered numbered = submit(job, worker, action);
        report_captured_operator(thread, GRAPH_MODEL, &(struct vnpu_task){.stream = numbered.stream, .id = numbered.id},
                                 operation);
        return numbered;
    }
    if (has_fault(job, worker, FAULT_HOST_BOUND))
        spend(job, worker, SLOW_PYTHON_NS);
    uint64_t call_ns = spend(job, worker, 1200);
    if (action->is_target && has_fault(job, worker, FAULT_HOST_STALL) && job->step == job->options->steps / 2 + 1) {
        truth_stall(job, worker, operation->name, STALL_NS);
        thread->now_ns += STALL_NS;
    }
    uint64_t node_ns = spend(job, worker, 1500), runtime_ns = spend(job, worker, 500);
    struct numbered numbered = submit(job, worker, action);
    spend(job, worker, 900);
    report_call(thread, CALL_KERNEL_LAUNCH, runtime_ns, NULL, 0);
    spend(job, worker, 300);
    report_call(thread, CALL_NODE, node_ns, operation->name, 0);
    report_operator(thread, operation);
    spend(job, worker, 400);
    if (!thread->unaging)
        report_call(thread, CALL_OPERATOR, call_ns, NULL, 0);
    return numbered;
}

static bool runs_on_ccu(const struct action *action)
{
    return vnpu_chip()->has_wide_ids && action->transfer && action->engine != ENGINE_NOTIFY_RECORD;
}

static struct numbered launch_transfer(struct job *job, struct worker *worker, const struct action *action)
{
    enum { CALL_TO_NODE_NS = 2000 };
    struct rt_thread *thread = &worker->thread;
    struct group group = group_of(job, action);
    struct rt_collective collective = {.group = group.name,
                                       .algorithm = "RING-RING",
                                       .rank = worker->rank - group.first,
                                       .ranks = group.count,
                                       .elements = action->elements};
    if (action->opens_collective) {
        worker->collective_call_ns = spend(job, worker, 1200);
        thread->now_ns += CALL_TO_NODE_NS;
    }
    uint64_t begin_ns = spend(job, worker, 400);
    struct numbered numbered = submit(job, worker, action);
    spend(job, worker, 400);
    uint32_t remote = remote_rank(job, worker, action);
    uint32_t sender = action->engine == ENGINE_NOTIFY_WAIT ? remote : worker->rank;
    uint64_t notify_id = action->bytes ? UINT64_MAX : 4096 + 8 * (uint64_t)sender;
    struct rt_transfer transfer = {action->transfer, remote, action->bytes, notify_id, action->duration_ns};
    report_transfer(thread, &collective, &transfer);
    if (runs_on_ccu(action))
        report_ccu_step(thread, &collective, &transfer,
                        &(struct vnpu_task){.stream = numbered.stream, .id = numbered.id});
    report_call(thread, CALL_MASTER_TASK, begin_ns, action->transfer, 0);
    if (!action->closes_collective)
        return numbered;
    spend(job, worker, 400);
    report_operator(thread, &action->operation);
    report_collective(thread, &collective);
    report_call(thread, CALL_NODE, worker->collective_call_ns + CALL_TO_NODE_NS, action->operation.name, 0);
    spend(job, worker, 400);
    if (!thread->unaging && strcmp(action->operation.type, "hcom_allReduce_") == 0)
        report_call(thread, CALL_ALL_REDUCE, worker->collective_call_ns, NULL, 0);
    return numbered;
}

struct numbered launch(struct job *job, struct worker *worker, const struct action *action)
{
    static const enum rt_call calls[] = {
        [ENGINE_COPY] = CALL_COPY,
        [ENGINE_EVENT_RECORD] = CALL_RECORD_EVENT,
        [ENGINE_EVENT_WAIT] = CALL_WAIT_EVENT,
        [ENGINE_MODEL] = CALL_REPLAY,
        [ENGINE_MARK] = CALL_STEP,
    };
    if (action->transfer)
        return launch_transfer(job, worker, action);
    if (action->engine <= ENGINE_AICPU)
        return launch_kernel(job, worker, action);
    struct rt_thread *thread = &worker->thread;
    bool runs_graph = action->engine == ENGINE_MODEL && job->options->mode == MODE_GRAPH;
    bool is_users = action->mark.tag == TAG_USER_INSTANT || action->mark.tag == TAG_USER_RANGE;
    uint64_t begin_ns = spend(job, worker, 800);
    if (runs_graph)
        report_event(thread, CALL_MODEL_EXECUTE, (uint32_t)job->step, GRAPH_MODEL);
    struct numbered numbered = submit(job, worker, action);
    if (action->engine == ENGINE_COPY)
        report_copy(thread, action->bytes);
    spend(job, worker, 1000);
    if (runs_graph)
        report_event(thread, CALL_MODEL_EXECUTE, (uint32_t)job->step, GRAPH_MODEL);
    else if (!thread->unaging && !is_users)
        report_call(thread, calls[action->engine], begin_ns, NULL, action->mark.tag);
    return numbered;
}

/* Each worker keeps its own time. These go to and from that of a sound clock. */
static uint64_t drift_ns(const struct job *job, const struct worker *worker, uint64_t time_ns)
{
    bool drifts = has_fault(job, worker, FAULT_CLOCK_OFFSET) && time_ns < NEVER_NS;
    return drifts ? (time_ns - job->start_ns) * FAULTY_CLOCK_PPM / 1000000 : 0;
}

static uint64_t last_notify_ns(const struct job *job, const struct worker *worker, struct group group)
{
    const struct worker *first = &job->workers[group.first];
    uint64_t latest_ns = 0;
    for (const struct worker *other = first; other < first + group.count; other++)
        latest_ns = MAX(latest_ns, other->notify_ns - drift_ns(job, other, other->notify_ns));
    return latest_ns + drift_ns(job, worker, latest_ns);
}

static void apply_faults(const struct job *job, const struct worker *worker, const struct action *action,
                         struct vnpu_task *task, uint64_t *duration_ns)
{
    if (action->engine <= ENGINE_MIX && has_fault(job, worker, FAULT_SLOW_RANK))
        *duration_ns += *duration_ns * 3 / 10;
    if (action->engine == ENGINE_CUBE && has_fault(job, worker, FAULT_REGRESSION))
        *duration_ns += *duration_ns / 10;
    if (action->transfer && action->bytes && has_fault(job, worker, FAULT_SLOW_LINK))
        *duration_ns *= 4;
    if (action->is_target && has_fault(job, worker, FAULT_MEMORY_BOUND)) {
        *duration_ns *= 8;
        task->load = (struct vnpu_load){.compute = action->load.compute / 8, .memory = 960};
    }
    if (action->is_target && has_fault(job, worker, FAULT_HANG) && job->step == job->options->steps)
        *duration_ns = NEVER_NS;
}

static struct vnpu_task time_task(struct job *job, struct worker *worker, const struct action *action,
                                  struct numbered numbered)
{
    enum { LAUNCH_TO_START_NS = 4000, GAP_NS = 400, NOTIFY_TRAVEL_NS = 1500 };
    struct rt_stream *stream = stream_of(job, worker, action);
    struct vnpu_task task = {
        .engine = action->engine,
        .stream = numbered.stream,
        .id = numbered.id,
        .blocks = action->operation.blocks,
        .mix_blocks = action->operation.blocks * action->operation.mix_ratio,
        .seed = draw(job, worker),
        .load = action->load,
        .mark = action->mark,
        .on_ccu = runs_on_ccu(action),
    };
    if (task.on_ccu)
        task.ccu_peer = remote_rank(job, worker, action);
    uint64_t duration_ns = vnpu_jitter(action->duration_ns, 25, draw(job, worker));
    apply_faults(job, worker, action, &task, &duration_ns);
    uint64_t free_ns = stream->free_ns + vnpu_jitter(GAP_NS, 500, draw(job, worker));
    task.start_ns = MIN(MAX(free_ns, worker->thread.now_ns + LAUNCH_TO_START_NS), NEVER_NS);
    task.end_ns = task.start_ns + duration_ns;
    uint64_t awaited_ns = action->engine == ENGINE_EVENT_WAIT ? worker->event_ns
                          : action->engine == ENGINE_NOTIFY_WAIT
                              ? last_notify_ns(job, worker, group_of(job, action)) + NOTIFY_TRAVEL_NS
                              : 0;
    stream->free_ns = task.end_ns = MIN(MAX(task.end_ns, awaited_ns + duration_ns), NEVER_NS);
    task.hangs = task.end_ns == NEVER_NS;
    if (action->engine == ENGINE_EVENT_RECORD)
        worker->event_ns = task.end_ns;
    if (action->engine == ENGINE_NOTIFY_RECORD)
        worker->notify_ns = task.end_ns;
    return task;
}

void execute(struct job *job, struct worker *worker, const struct action *action, struct numbered numbered)
{
    struct vnpu_task task = time_task(job, worker, action, numbered);
    if (!worker->is_local)
        return;
    enum task_state state = task.start_ns == NEVER_NS ? TASK_NEVER_STARTED : task.hangs ? TASK_HUNG : TASK_DONE;
    struct vnpu_outcome outcome = {0};
    if (task.hangs)
        task.end_ns = task.start_ns;
    if (state != TASK_NEVER_STARTED)
        vnpu_execute(worker->thread.device, &task, &outcome);
    if (action->opens_collective) {
        worker->collective_count++;
        worker->collective_start_ns = outcome.start_ns;
        worker->collective_start_tick = outcome.start_tick;
    }
    truth_task(job, worker, action, numbered, state, &outcome);
    if (action->closes_collective && state == TASK_DONE)
        truth_collective(job, worker, action, &outcome);
}

void synchronize(const struct job *job, struct worker *worker)
{
    enum { GIVE_UP_NS = 10000000 };
    uint64_t begin_ns = spend(job, worker, 1000), end_ns = begin_ns;
    for (const struct rt_stream *stream = worker->streams; stream < worker->streams + STREAM_COUNT; stream++)
        end_ns = MAX(end_ns, stream->free_ns == NEVER_NS ? begin_ns + GIVE_UP_NS : stream->free_ns);
    worker->thread.now_ns = end_ns;
    spend(job, worker, 3000);
    report_call(&worker->thread, CALL_SYNCHRONIZE, begin_ns, NULL, 0);
}
