/* The life of the job. One real thread plays every worker, action by action, on simulated clocks. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/sim/hal.h"
#include "tools/sim/profapi.h"
#include "tools/sim/program/mindspore.h"
#include "tools/sim/program/truth.h"

const char *const mode_names[MODE_COUNT] = {"eager", "graph", "acl-graph"};
const char *const fault_names[FAULT_COUNT] = {
    [FAULT_SLOW_RANK] = "slow-rank",
    [FAULT_SLOW_LINK] = "slow-link",
    [FAULT_HOST_STALL] = "host-stall",
    [FAULT_MEMORY_BOUND] = "memory-bound",
    [FAULT_LEAK] = "leak",
    [FAULT_REGRESSION] = "regression",
    [FAULT_CLOCK_OFFSET] = "clock-offset",
    [FAULT_HANG] = "hang",
    [FAULT_HOST_BOUND] = "host-bound",
    [FAULT_BLOCKING_LAUNCHES] = "blocking-launches",
    [FAULT_LAYOUT] = "layout",
    [FAULT_AICPU] = "aicpu",
    [FAULT_UNFUSED] = "unfused",
    [FAULT_IDLE_CORES] = "idle-cores",
    [FAULT_LAST_WAVE] = "last-wave",
    [FAULT_UNALIGNED_SHAPES] = "unaligned-shapes",
    [FAULT_BLOCKING_COLLECTIVES] = "blocking-collectives",
    [FAULT_UNALIGNED] = "unaligned",
    [FAULT_CONTENTION] = "contention",
    [FAULT_PIPELINE_IMBALANCE] = "pipeline-imbalance",
    [FAULT_UNEQUAL_EXPERTS] = "unequal-experts",
    [FAULT_SMALL_COLLECTIVES] = "small-collectives",
};

enum { NS_PER_MS = 1000000 };

#define each_worker(worker, job) \
    for (struct worker * (worker) = (job)->workers; (worker) < (job)->workers + (job)->worker_count; (worker)++)

void pace(struct job *job, bool exactly)
{
    uint64_t earliest_ns = NEVER_NS, latest_ns = 0;
    each_worker(worker, job)
        if (worker->is_local) {
            earliest_ns = MIN(earliest_ns, worker->thread.now_ns);
            latest_ns = MAX(latest_ns, worker->thread.now_ns);
        }
    if (!exactly && earliest_ns < job->paced_ns + NS_PER_MS)
        return;
    job->paced_ns = earliest_ns;
    if (!job->options->rush)
        vnpu_sleep_until(exactly ? latest_ns : earliest_ns);
    each_worker(worker, job)
        if (worker->is_local) {
            vnpu_advance(worker->thread.device, worker->thread.now_ns);
            job->reader_gone = job->reader_gone || !vnpu_await_reader(worker->thread.device);
        }
}

static void launch_and_execute(struct job *job, struct worker *worker, const struct action *action)
{
    execute(job, worker, action, launch(job, worker, action));
    if (action->engine <= ENGINE_AICPU && has_fault(job, worker, FAULT_BLOCKING_LAUNCHES))
        synchronize(job, worker);
}

static void mark_device(struct job *job, struct worker *worker, uint64_t index, uint16_t tag)
{
    launch_and_execute(job, worker,
                       &(struct action){ENGINE_MARK, STREAM_LAUNCH, 100, .mark = {index, RT_NO_MODEL, tag}});
}

static void tell_mark(struct worker *worker, const struct rt_user_mark *mark)
{
    report_user_mark(&worker->thread, mark);
    truth_user_mark(worker, mark);
}

static void begin_range(struct job *job, int depth, const char *text)
{
    if (!job->marks_on)
        return;
    each_worker(worker, job) {
        job->mark_count += worker->is_local;
        worker->ranges[depth] = (struct rt_user_mark){text, depth ? "phases" : "default", job->mark_count,
                                                      .start_ns = spend(job, worker, 500)};
        mark_device(job, worker, job->mark_count, TAG_USER_RANGE);
    }
}

static void end_range(struct job *job, int depth)
{
    if (!job->marks_on)
        return;
    each_worker(worker, job) {
        mark_device(job, worker, worker->ranges[depth].id, TAG_USER_RANGE);
        worker->ranges[depth].end_ns = spend(job, worker, 500);
        tell_mark(worker, &worker->ranges[depth]);
    }
}

static void mark_instant(struct job *job, const char *text, bool on_device)
{
    if (!job->marks_on)
        return;
    each_worker(worker, job) {
        job->mark_count += worker->is_local;
        uint64_t now_ns = spend(job, worker, 500);
        tell_mark(worker, &(struct rt_user_mark){text, "default", job->mark_count, now_ns, now_ns});
        if (on_device)
            mark_device(job, worker, job->mark_count, TAG_USER_INSTANT);
    }
}

static void tell_fusion(struct worker *worker, const struct action *action)
{
    const char *name = action->operation.name;
    char originals[3][sizeof action->operation.name + 16];
    struct rt_fusion fusion = {name, .input_bytes = action->output_bytes, .output_bytes = action->output_bytes,
                               .weight_bytes = 8192, .workspace_bytes = 1536};
    for (const char *const *part = (const char *const[]){"ReduceMean", "Sub", "Mul", NULL}; *part; part++) {
        snprintf(originals[fusion.original_count], sizeof originals[0], "%s/%s", name, *part);
        fusion.originals[fusion.original_count] = originals[fusion.original_count];
        fusion.original_count++;
    }
    report_fusion(&worker->thread, &fusion);
    truth_fusion(worker, &fusion);
}

/* A graph's tasks are reported once, here, and run in every step. */
static void load_graph(struct job *job, struct worker *worker)
{
    struct rt_thread *thread = &worker->thread;
    bool is_compiled = job->options->mode == MODE_GRAPH;
    thread->unaging = true;
    if (is_compiled)
        report_event(thread, CALL_MODEL_LOAD, 0, GRAPH_MODEL);
    for (int stream = 0; !is_compiled && stream < STREAM_LAUNCH; stream++)
        report_captured_stream(thread, GRAPH_MODEL, worker->streams[stream].id, worker->streams[STREAM_LAUNCH].id);
    for (size_t i = 0; i < job->plan.count; i++) {
        const struct action *action = &job->plan.actions[i];
        worker->graph[i] = launch(job, worker, action);
        if (is_compiled && action->output_bytes && strcmp(action->operation.type, "LayerNorm") == 0)
            tell_fusion(worker, action);
    }
    if (is_compiled) {
        memory_plan_graph(job, worker);
        report_model(thread, GRAPH_MODEL, "transformer_train");
        spend(job, worker, 5000);
        report_event(thread, CALL_MODEL_LOAD, 0, GRAPH_MODEL);
    }
    thread->unaging = false;
}

static void run_graph(struct job *job)
{
    struct action start = {ENGINE_MODEL, STREAM_LAUNCH, .duration_ns = 1000};
    each_worker(worker, job) {
        worker->model = job->options->mode == MODE_GRAPH ? GRAPH_MODEL : RT_NO_MODEL;
        launch_and_execute(job, worker, &start);
        worker->model = GRAPH_MODEL;
        for (int stream = 0; stream < STREAM_LAUNCH; stream++)
            worker->streams[stream].free_ns = worker->streams[STREAM_LAUNCH].free_ns;
    }
    for (size_t i = 0; i < job->plan.count; i++) {
        job->plan.actions[i].mark.index = job->step;
        each_worker(worker, job)
            execute(job, worker, &job->plan.actions[i], worker->graph[i]);
    }
    each_worker(worker, job) {
        worker->model = RT_NO_MODEL;
        worker->streams[STREAM_LAUNCH].free_ns = worker->streams[STREAM_COMPUTE].free_ns;
    }
}

static void run_eagerly(struct job *job)
{
    static const char *const names[PHASE_COUNT] = {"forward", "backward", "optimizer"};
    plan_step(job);
    size_t i = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        begin_range(job, 1, names[phase]);
        for (; i < job->plan.phase_ends[phase]; i++) {
            each_worker(worker, job) {
                memory_follow_action(job, worker, i);
                launch_and_execute(job, worker, &job->plan.actions[i]);
            }
            pace(job, false);
        }
        end_range(job, 1);
    }
}

static void mark_step(struct job *job, uint16_t tag)
{
    if (job->options->mode != MODE_GRAPH)
        each_worker(worker, job)
            mark_device(job, worker, job->step, tag);
}

static void run_step(struct job *job)
{
    char name[32];
    snprintf(name, sizeof name, "step %" PRIu64, job->step);
    job->marks_on = false;
    each_worker(worker, job)
        job->marks_on |= (rt_switches(MODULE_RUNTIME, worker->thread.device) & SWITCH_MARKS) != 0;
    begin_range(job, 0, name);
    mark_step(job, TAG_STEP_START);
    if (job->options->parallelism == PARALLEL_PIPELINE)
        play_pipeline_step(job);
    else if (job->options->parallelism == PARALLEL_EXPERTS)
        play_experts_step(job);
    else if (job->options->mode == MODE_EAGER)
        run_eagerly(job);
    else
        run_graph(job);
    mark_step(job, TAG_STEP_END);
    mark_instant(job, "loss ready", true);
    end_range(job, 0);
    each_worker(worker, job)
        synchronize(job, worker);
    pace(job, false);
}

static void train(struct job *job)
{
    each_worker(worker, job) {
        memory_hold_weights(job, worker, true);
        if (job->options->mode != MODE_EAGER)
            load_graph(job, worker);
    }
    for (job->step = 1; job->step <= job->options->steps; job->step++)
        run_step(job);
    mark_instant(job,
                 "checkpoint saved: embedding; attention norms; query, key and value projections; output projections; "
                 "feed-forward norms; up and down projections; head; both moments of the optimizer",
                 false);
    each_worker(worker, job)
        memory_hold_weights(job, worker, false);
}

static int make_workers(struct job *job, struct error *error)
{
    static const uint16_t stream_ids[STREAM_COUNT] = {2, 5, 6, 3};
    const struct options *options = job->options;
    size_t count = options->one_rank ? options->ranks : options->devices;
    if (!(job->workers = calloc(count, sizeof *job->workers)))
        return error_no_memory(error);
    job->worker_count = count;
    if (plan_step(job))
        return error_no_memory(error);
    each_worker(worker, job) {
        worker->rank = (uint32_t)(worker - job->workers);
        worker->is_local = !options->one_rank || worker->rank == options->rank;
        worker->model = RT_NO_MODEL;
        worker->thread = (struct rt_thread){.id = (uint32_t)getpid() + worker->rank, .device = HAL_DEVICES};
        for (int i = 0; i < STREAM_COUNT; i++) {
            bool in_graph = options->mode != MODE_EAGER && i != STREAM_LAUNCH;
            worker->streams[i] =
                (struct rt_stream){.id = stream_ids[i], .next_task = in_graph ? 0 : options->first_task_id};
        }
        if (options->mode != MODE_EAGER && !(worker->graph = calloc(job->plan.count, sizeof *worker->graph)))
            return error_no_memory(error);
    }
    return 0;
}

static int32_t user_device(const struct job *job, const struct worker *worker)
{
    return (int32_t)(job->options->one_rank ? worker->rank % DEVICES_A_HOST : worker->rank);
}

/* Ranks never meet, so each sets its own wall clock to make all start together, whenever they really run. */
static void set_clocks(struct job *job)
{
    const uint64_t new_year_2026_ns = UINT64_C(1767225600000000000);
    const struct options *options = job->options;
    if (!options->one_rank)
        return;
    bool is_off = has_fault(job, &job->workers[options->rank], FAULT_CLOCK_OFFSET);
    job->start_ns = vnpu_now_ns() + options->lead_ms * NS_PER_MS;
    wall_clock_set(job->start_ns, new_year_2026_ns + (is_off ? FAULTY_CLOCK_OFFSET_NS : 0));
}

static int open_devices(struct job *job, struct error *error)
{
    if (aclInit(NULL))
        return error_set(error, "aclInit failed");
    each_worker(worker, job) {
        int32_t device = user_device(job, worker);
        if (!worker->is_local)
            continue;
        if (rt_driver_id(device) < 0)
            return error_set(error, "device %d is not visible", device);
        worker->thread.device = (uint32_t)rt_driver_id(device);
        if (job->options->busy_card)
            vnpu_set_memory(worker->thread.device,
                            (struct vnpu_memory){.others_bytes = vnpu_chip()->memory_bytes / 1024 * 963});
        aclrtSetDevice(device);
    }
    return 0;
}

/* As a framework that profiles itself, and fails on any result but 0. */
static int call_aclprof(const struct job *job, bool start, struct error *error)
{
    enum { HOST = 64, PIPE_UTILIZATION = 1, LEVEL_1_WITH_AICPU = 0x86F, MODEL_TRACE_BIT = 62 };
    const char *folder = job->options->aclprof_folder;
    struct {
        uint32_t count, devices[HOST + 1], metrics;
        uint64_t bits;
    } config = {.metrics = PIPE_UTILIZATION, .bits = UINT64_C(1) << MODEL_TRACE_BIT | LEVEL_1_WITH_AICPU};
    const struct mindspore *mindspore = job->options->mindspore;
    if (mindspore) {
        folder = mindspore->folder.text;
        config.metrics = mindspore->metrics;
        config.bits = mindspore->bits;
    }
    each_worker(worker, job)
        if (worker->is_local)
            config.devices[config.count++] = worker->thread.device;
    config.devices[config.count++] = HOST;
    int32_t status = 0;
    if (folder && start && !(status = ProfAclInit(0, folder, (uint32_t)strlen(folder))))
        status = ProfAclStart(0, &config);
    if (folder && !start && !(status = ProfAclStop(0, &config)))
        status = ProfAclFinalize(0);
    return status ? error_set(error, "aclprof could not %s: error %d", start ? "start" : "stop", status) : 0;
}

/* The AI CPU's process takes a while to come up, and the profiler then needs a moment to notice its channel. */
static void await_aicpu_channel(const struct worker *worker)
{
    enum { PATIENCE_MS = 2000 };
    for (int i = 0; i < PATIENCE_MS && (rt_switches(MODULE_RUNTIME, worker->thread.device) & SWITCH_AICPU) &&
                    !vnpu_send(worker->thread.device, CHANNEL_AICPU, "", 0);
         i++)
        vnpu_sleep_until(vnpu_now_ns() + NS_PER_MS);
}

static int play(struct job *job, struct error *error)
{
    if (make_workers(job, error))
        return -1;
    set_clocks(job);
    if (open_devices(job, error) || call_aclprof(job, true, error))
        return -1;
    if (job->worker_count > 1)
        rt_load_hccl();
    each_worker(worker, job)
        await_aicpu_channel(worker);
    job->start_ns = MAX(job->start_ns, vnpu_now_ns() + NS_PER_MS / 10);
    each_worker(worker, job)
        worker->thread.now_ns = job->start_ns;
    truth_job(job);
    if (job->options->busy_card) {
        play_busy_card(job, &job->workers[job->options->rank]);
        pace(job, true);
        /* MindSpore's exit hook runs after an uncaught exception too. */
        if (job->options->mindspore && (call_aclprof(job, false, error) || mindspore_save(job, error)))
            return -1;
        return error_set(error, "the device has too little free memory to build the network");
    }
    train(job);
    pace(job, true);
    if (call_aclprof(job, false, error) || mindspore_save(job, error))
        return -1;
    each_worker(worker, job)
        if (worker->is_local)
            aclrtResetDevice(user_device(job, worker));
    return aclFinalize() ? error_set(error, "aclFinalize failed") : 0;
}

int job_run(const struct options *options, struct error *error)
{
    struct job job = {.options = options};
    int result = play(&job, error);
    each_worker(worker, &job)
        free(worker->graph);
    free(job.workers);
    free(job.plan.actions);
    return result;
}
