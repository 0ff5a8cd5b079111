#include "parser/model/overflows.h"

#include "parser/capture/collector_stats.h"

enum { STREAMS = 1 << 16, LOG_BYTES_PER_TASK = 128 /* a start and an end */, PMU_RECORD_BYTES = 128 };

/*
 * A healthy capture lacks a record here and there, and the last ones if it stopped while the device was busy. An
 * overflow takes 32,736 tasks in a row. These shares of a ring lie far from both.
 */
enum {
    STRETCH_DIVISOR = 64, /* missing in a row: 511 tasks. Some of an overflow's may be another process's. */
    TAIL_DIVISOR = 4,     /* missing at the end: 8,184 tasks, several times what a stream's queue holds */
    ESTIMATE_DIVISOR = 2, /* missing by a total or by a rate */
};

static bool is_task_log(const char *stem)
{
    return strcmp(stem, "hwts.data") == 0 || strcmp(stem, "stars_soc.data") == 0;
}

static bool has_host_type(const struct model *model, const struct op *op, const char *type)
{
    return strcmp(model_text(model, op->host_type), type) == 0;
}

/* Missing records in a row. */
struct stretches {
    uint64_t total, present, longest;
};

static void stretch_add(struct stretches *stretches, uint64_t records)
{
    stretches->total += records;
    stretches->present += records;
    stretches->longest = MAX(stretches->longest, stretches->present);
}

static void stretch_end(struct stretches *stretches)
{
    stretches->present = 0;
}

/* The task log against the launches. */

struct stream_launches {
    size_t logged_end; /* just past the last launch that is in the log */
    uint64_t tail;     /* launches after that */
    bool is_hung;      /* its last task never ended, so those wait behind it */
};

struct launch_census {
    const struct model *model;
    const struct device_load *state;
    const uint8_t *runs;
    struct stream_launches *streams;
    struct map logged_types; /* the host's types of which some launch is in the log */
    uint64_t tasks_per_execution;
};

/* The tasks of a static graph are described once, however often they run. Its executions are launches like any other.
 */
static bool runs_once(const struct model *model, const struct launch *launch)
{
    return launch->op && !(model->ops.at[launch->op].flags & OP_STATIC);
}

static int64_t launch_ns(const struct model *model, const struct launch *launch)
{
    return clock_ns(&model->capture.host.host_clock, launch->tick);
}

static uint64_t mean_tasks_per_execution(const struct model *model, const struct device *device)
{
    uint64_t graph_tasks = 0, executions = 0;
    array_each(task, &device->tasks) {
        const struct op *op = task_op(model, task);
        /* A graph that nobody described still runs. */
        if (op->flags & OP_STATIC || !(task->flags & (TASK_ATTRIBUTED | TASK_WRAPPER)))
            graph_tasks++;
        else if (!(op->flags & OP_KERNEL) && has_host_type(model, op, "MODEL_EXECUTE"))
            executions++;
    }
    return graph_tasks / MAX(executions, 1);
}

static int take_census(struct launch_census *census, const struct device *device)
{
    const struct model *model = census->model;
    for (size_t i = 0; i < census->state->launches.count; i++) {
        const struct launch *launch = &census->state->launches.at[i];
        if (!runs_once(model, launch))
            continue;
        struct stream_launches *stream = &census->streams[launch->key.stream];
        if (!census->runs[i]) {
            stream->tail++;
            continue;
        }
        stream->logged_end = i + 1;
        stream->tail = 0;
        if (map_put(model->store, &census->logged_types, model->ops.at[launch->op].host_type, 1))
            return -1;
    }
    array_each(task, &device->open_tasks) {
        if (task->flags & TASK_LAST)
            census->streams[task->stream].is_hung = true;
    }
    census->tasks_per_execution = mean_tasks_per_execution(model, device);
    return 0;
}

/* A stream runs its tasks in order. So one has run if a later one has, and the last ones may just be waiting. */
static bool must_have_run(const struct launch_census *census, size_t index, const struct ring_stats *log)
{
    const struct stream_launches *stream = &census->streams[census->state->launches.at[index].key.stream];
    if (index < stream->logged_end)
        return true;
    return !stream->is_hung && stream->tail >= log->size_bytes / LOG_BYTES_PER_TASK / TAIL_DIVISOR;
}

/* How many tasks the log lacks for lacking this launch. It leaves some types out altogether. */
static uint64_t tasks_missing_with(const struct launch_census *census, const struct launch *launch)
{
    const struct op *op = &census->model->ops.at[launch->op];
    if (op->flags & OP_KERNEL)
        return 1;
    if (map_get(&census->logged_types, op->host_type) == NO_INDEX)
        return 0;
    if (has_host_type(census->model, op, "MODEL_EXECUTE"))
        return 1 + census->tasks_per_execution;
    return 1;
}

static struct stretches find_missing_launches(const struct launch_census *census, const struct ring_stats *log)
{
    struct stretches missing = {0};
    for (size_t i = 0; i < census->state->launches.count; i++) {
        const struct launch *launch = &census->state->launches.at[i];
        if (!runs_once(census->model, launch))
            continue;
        if (census->runs[i])
            stretch_end(&missing);
        else if (must_have_run(census, i, log) && launch_ns(census->model, launch) >= log->since_ns)
            stretch_add(&missing, tasks_missing_with(census, launch));
    }
    return missing;
}

static bool find_task_log(struct folder *folder, struct ring_stats *log)
{
    size_t position = 0;
    while (collector_stats_next_ring(folder, &position, log)) {
        if (is_task_log(log->stem))
            return true;
    }
    return false;
}

/* Not an overflow, but found in the same way: the device was given work before all its channels ran. */
static void report_late_start(const struct model *model, const struct device_load *state)
{
    struct folder *folder = state->device->folder;
    int64_t late_until_ns = collector_stats_late_until_ns(folder);
    if (!late_until_ns)
        return;
    uint64_t early = 0;
    array_each(launch, &state->launches) {
        if (runs_once(model, launch) && launch_ns(model, launch) < late_until_ns)
            early++;
    }
    if (early)
        folder_report(folder, FINDING_COLLECTOR_FAULT, early,
                      COUNTED("task") " launched before the device had started all its channels, and so not recorded "
                                      "in full",
                      WITH_PLURAL(early));
}

static bool lacks_a_launch(const struct model *model, const struct device_load *state, const uint8_t *runs)
{
    for (size_t i = 0; i < state->launches.count; i++) {
        if (!runs[i] && runs_once(model, &state->launches.at[i]))
            return true;
    }
    return false;
}

int count_missing_launches(struct load *load, struct device *device, const uint8_t *runs)
{
    struct device_load *state = &load->devices[device->id];
    report_late_start(load->model, state);
    struct ring_stats log;
    if (!find_task_log(device->folder, &log) || !lacks_a_launch(load->model, state, runs))
        return 0;
    struct launch_census census = {.model = load->model, .state = state, .runs = runs};
    census.streams = store_alloc(load->store, STREAMS, sizeof *census.streams);
    if (!census.streams || take_census(&census, device))
        return -1;
    struct stretches missing = find_missing_launches(&census, &log);
    /* Where the collector has seen the ring in danger, any missing task confirms it. */
    if (log.probable_overflows || missing.longest >= log.size_bytes / LOG_BYTES_PER_TASK / STRETCH_DIVISOR)
        state->tasks_missing_from_log = missing.total;
    store_free(load->store, census.streams);
    map_free(load->store, &census.logged_types);
    return 0;
}

/* The witnesses. Each returns about how many records an overflow took from a stream, or 0 if it sees none. */

struct inquiry {
    const struct model *model;
    const struct device *device;
    const struct device_load *state;
    const struct ring_stats *ring;
};

/* Only a reader that was away for about so long can have missed the records of that time. */
static bool reader_was_away_for(const struct ring_stats *ring, int64_t ns)
{
    return ring->longest_gap_ns >= ns - ns / 8;
}

/*
 * One execution of a large graph, or a graph that loops on the device, can outlast a ring with no launch in between.
 * But a graph always has a task running, if only a wait. So a task of it that starts out of a long silence follows a
 * hole in the log, which the graph's pace turns into a count.
 */
static uint64_t graph_tasks_in_silence(const struct inquiry *inquiry)
{
    int64_t busy_until_ns = MAX(inquiry->ring->since_ns, inquiry->device->folder->start_ns);
    int64_t silence_ns = 0, graph_until_ns = 0;
    double graph_ns = 0, graph_tasks = 0;
    array_each(task, &inquiry->device->tasks) {
        /* What launches a graph goes on to wait for it, so only its start says that the device was heard from. */
        if (!(task_op(inquiry->model, task)->flags & OP_STATIC)) {
            bool is_launched = task->flags & TASK_ATTRIBUTED;
            busy_until_ns = MAX(busy_until_ns, is_launched ? task->start_ns : task->end_ns);
            continue;
        }
        silence_ns = MAX(silence_ns, task->start_ns - busy_until_ns);
        busy_until_ns = MAX(busy_until_ns, task->end_ns);
        graph_tasks++;
        graph_ns += (double)MAX(task->end_ns - MAX(task->start_ns, graph_until_ns), 0);
        graph_until_ns = MAX(graph_until_ns, task->end_ns);
    }
    if (graph_ns <= 0 || !reader_was_away_for(inquiry->ring, silence_ns))
        return 0;
    uint64_t ring_tasks = inquiry->ring->size_bytes / LOG_BYTES_PER_TASK;
    if ((double)silence_ns * graph_tasks / graph_ns < (double)ring_tasks / ESTIMATE_DIVISOR)
        return 0;
    return ring_tasks;
}

static uint64_t tasks_not_logged(const struct inquiry *inquiry)
{
    if (inquiry->state->tasks_missing_from_log)
        return inquiry->state->tasks_missing_from_log;
    return graph_tasks_in_silence(inquiry);
}

/* Whether a task is a kernel that ran while the ring's channel did. */
static bool is_observed_kernel(const struct inquiry *inquiry, const struct task *task)
{
    return task_op(inquiry->model, task)->flags & OP_KERNEL && !(task->flags & TASK_WRAPPER) &&
           task->start_ns >= inquiry->ring->since_ns;
}

static bool is_core_kernel(const struct inquiry *inquiry, const struct task *task)
{
    return is_observed_kernel(inquiry, task) && task->device_type != DEVICE_TYPE_AI_CPU;
}

/* A sampler keeps its beat, so a pause that is long enough to fill the ring at the stream's own rate is a hole. */
static uint64_t sampled_records_missing(const struct inquiry *inquiry)
{
    const struct source *source = folder_source(inquiry->device->folder, inquiry->ring->stem);
    if (!source || !source->beat.sampling_ns)
        return 0;
    int64_t pause_ns = source->beat.longest_pause_ns;
    if (!reader_was_away_for(inquiry->ring, pause_ns))
        pause_ns = 0;
    int64_t first_pause_ns = source->beat.first_ns - MAX(inquiry->ring->since_ns, source->folder->start_ns);
    if (reader_was_away_for(inquiry->ring, first_pause_ns))
        pause_ns = MAX(pause_ns, first_pause_ns);
    double paused_share = (double)pause_ns / (double)source->beat.sampling_ns;
    double paused_bytes = paused_share * (double)source->account.bytes;
    if (pause_ns <= LONGEST_SAMPLE_STEP_NS || paused_bytes < (double)inquiry->ring->size_bytes / ESTIMATE_DIVISOR)
        return 0;
    return (uint64_t)MIN(paused_share * (double)source->account.read, UINT32_MAX);
}

static uint64_t kernels_without_counters(const struct inquiry *inquiry)
{
    if (strcmp(folder_setting(inquiry->device->folder, "ai_core_profiling_mode"), "sample-based") == 0)
        return sampled_records_missing(inquiry);
    uint64_t ring_records = inquiry->ring->size_bytes / PMU_RECORD_BYTES, kernels = 0;
    struct stretches missing = {0};
    bool has_hole = false;
    array_each(task, &inquiry->device->tasks) {
        if (!is_core_kernel(inquiry, task))
            continue;
        if (task->pmu) {
            has_hole |= missing.present >= ring_records / STRETCH_DIVISOR;
            stretch_end(&missing);
            continue;
        }
        /* A MIX kernel has one more record for each block of its other side. */
        stretch_add(&missing, 1 + task_op(inquiry->model, task)->mix_blocks);
        kernels++;
    }
    /* Channels stop one after the other, so the last kernels may lack their counters. */
    if (has_hole || missing.present >= ring_records / TAIL_DIVISOR)
        return kernels;
    return 0;
}

static uint64_t shortfall(const struct inquiry *inquiry, uint64_t expected, uint64_t present, uint64_t record_bytes)
{
    if (expected < present + inquiry->ring->size_bytes / record_bytes / ESTIMATE_DIVISOR)
        return 0;
    return expected - present;
}

static uint64_t kernels_without_cache_counters(const struct inquiry *inquiry)
{
    enum { CACHE_RECORD_BYTES = 80 };
    uint64_t kernels = 0;
    array_each(task, &inquiry->device->tasks) {
        if (is_core_kernel(inquiry, task))
            kernels++;
    }
    return shortfall(inquiry, kernels, inquiry->device->cache_rates.count, CACHE_RECORD_BYTES);
}

/* A mark is a task too, so the task log knows how many there were. */
static uint64_t marks_not_tracked(const struct inquiry *inquiry)
{
    enum { TRACK_RECORD_BYTES = 40 };
    uint64_t marks = 0;
    array_each(task, &inquiry->device->tasks) {
        const struct op *op = task_op(inquiry->model, task);
        if (!(op->flags & OP_KERNEL) && has_host_type(inquiry->model, op, "PROFILER_TRACE_EX"))
            marks++;
    }
    const struct source *source = folder_source(inquiry->device->folder, inquiry->ring->stem);
    return shortfall(inquiry, marks, source ? source->account.read : 0, TRACK_RECORD_BYTES);
}

/* The most AI CPU kernels that the task log has between two runs that the AI CPU reported. */
static uint64_t longest_unreported_stretch(const struct inquiry *inquiry)
{
    const struct aicpu *aicpu = &inquiry->device->aicpu;
    struct stretches missing = {0};
    size_t next_run = 0;
    array_each(task, &inquiry->device->tasks) {
        if (!is_observed_kernel(inquiry, task) || task->device_type != DEVICE_TYPE_AI_CPU)
            continue;
        stretch_add(&missing, 1);
        for (; next_run < aicpu->runs.count && aicpu->runs.at[next_run].start_ns <= task->end_ns; next_run++)
            stretch_end(&missing);
    }
    return missing.longest;
}

/* The AI CPU reports its kernels only if asked to, and describes the tasks of the collectives that it drives. */
static uint64_t aicpu_records_missing(const struct inquiry *inquiry)
{
    enum { AICPU_RECORD_BYTES = 256, LATE_READER_NS = 100000000 };
    uint64_t missing = 0;
    if (inquiry->device->aicpu.runs.count)
        missing = longest_unreported_stretch(inquiry);
    /* Tasks can lack a description for other reasons, so they count only if the reader was late. */
    if (inquiry->state->has_aicpu_transfers && inquiry->ring->longest_gap_ns >= LATE_READER_NS)
        missing += inquiry->device->unattributed_tasks;
    return shortfall(inquiry, missing, 0, AICPU_RECORD_BYTES);
}

static const struct witness {
    const char *stem; /* NULL for all other streams */
    uint64_t (*count_missing)(const struct inquiry *inquiry);
    const char *what_is_missing;
} witnesses[] = {
    {.stem = "hwts.data", .count_missing = tasks_not_logged, .what_is_missing = "tasks that ran"},
    {.stem = "stars_soc.data", .count_missing = tasks_not_logged, .what_is_missing = "tasks that ran"},
    {.stem = "aicore.data", .count_missing = kernels_without_counters, .what_is_missing = "sets of counters"},
    {.stem = "ffts_profile.data", .count_missing = kernels_without_counters, .what_is_missing = "sets of counters"},
    {.stem = "l2_cache.data", .count_missing = kernels_without_cache_counters, .what_is_missing = "sets of counters"},
    {.stem = "socpmu.data", .count_missing = kernels_without_cache_counters, .what_is_missing = "sets of counters"},
    {.stem = "ts_track.data", .count_missing = marks_not_tracked, .what_is_missing = "marks"},
    {.stem = "aicpu.data", .count_missing = aicpu_records_missing, .what_is_missing = "records"},
    {.count_missing = sampled_records_missing, .what_is_missing = "samples"},
};

static const struct witness *witness_for(const char *stem)
{
    const struct witness *witness = witnesses;
    while (witness->stem && strcmp(witness->stem, stem) != 0)
        witness++;
    return witness;
}

static void report_ring(const struct inquiry *inquiry)
{
    enum { NS_PER_MS = 1000000 };
    const struct ring_stats *ring = inquiry->ring;
    struct folder *folder = inquiry->device->folder;
    struct source *source = folder_source(folder, ring->stem);
    const struct witness *witness = witness_for(ring->stem);
    uint64_t missing = 0;
    if (ring->is_whole)
        missing = witness->count_missing(inquiry);
    if (missing) {
        if (source)
            source->account.damaged = true;
        ledger_add(&folder->ledger,
                   (struct finding){.kind = FINDING_RING_OVERFLOW, .count = missing, .file = ring->name},
                   "the driver's ring overflowed, and about %" PRIu64 " %s are missing; it holds %" PRIu64
                   " bytes, and went unread for up to %" PRId64 " ms",
                   missing, witness->what_is_missing, ring->size_bytes, ring->longest_gap_ns / NS_PER_MS);
    } else if (ring->probable_overflows) {
        ledger_add(
            &folder->ledger,
            (struct finding){.kind = FINDING_PROBABLE_OVERFLOW, .count = ring->probable_overflows, .file = ring->name},
            "the driver's ring of %" PRIu64 " bytes held up to %" PRIu64 ", and went unread for up to %" PRId64
            " ms: it may have overflowed",
            ring->size_bytes, ring->highest_backlog_bytes, ring->longest_gap_ns / NS_PER_MS);
    }
}

int report_overflows(struct load *load, struct device *device)
{
    struct ring_stats ring;
    struct inquiry inquiry = {
        .model = load->model, .device = device, .state = &load->devices[device->id], .ring = &ring};
    size_t position = 0;
    while (collector_stats_next_ring(device->folder, &position, &ring))
        report_ring(&inquiry);
    return 0;
}
