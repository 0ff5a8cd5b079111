/*
 * Gives each task of a device the launch that it came from. Where both sides logged the same flips, ids and batch
 * name the launch. Otherwise the batch cannot be trusted, and of the launches with those ids the time decides.
 */
#include <inttypes.h>

#include "parser/model/load.h"
#include "parser/model/overflows.h"
#include "parser/model/task_index.h"

/*
 * In the JOB layout, ids from here on are unique on the device, and the framework's streams are its own numbers (seen
 * in real 910 captures).
 */
enum { FIRST_DEVICE_WIDE_ID = 25000, STREAMS = 1 << 16 };

struct join {
    const struct model *model;
    struct device *device;
    struct device_load *state;
    struct task_index first_launch;
    uint32_t *next_launch; /* with the same key */
    uint8_t *runs;         /* of each launch, counted up to 2 */
    uint32_t first_streamless_id;
    bool by_batch, host_lost_launches;
};

/* Whether any host stream whose name holds `part` has lost records. */
static bool host_is_damaged(const struct model *model, const char *part)
{
    array_each(source, &model->capture.host.sources)
        if (source->account.damaged && strstr(source->stem, part))
            return true;
    return false;
}

static uint32_t first_streamless_id(const struct capture *capture)
{
    if (capture->chip->has_wide_task_ids)
        return 0;
    return capture->is_job_layout ? FIRST_DEVICE_WIDE_ID : NO_INDEX;
}

static struct task_key join_key(const struct join *join, struct task_key key)
{
    if (key.id >= join->first_streamless_id)
        key.stream = NO_STREAM;
    return key;
}

/* Whether a task starts so long before a launch that the error between the two clocks cannot explain it. */
static bool starts_before(const struct join *join, const struct task *task, const struct launch *launch, bool strictly)
{
    enum { CLOCK_ERROR_NS = 10000000, DRIFT_DIVISOR = 5000 };
    const struct folder *host = &join->model->capture.host;
    int64_t slack_ns = strictly ? 0 : CLOCK_ERROR_NS + MAX(task->start_ns - host->start_ns, 0) / DRIFT_DIVISOR;
    return launch->tick && task->start_ns + slack_ns < clock_ns(&host->host_clock, launch->tick);
}

static bool is_spent(const struct join *join, uint32_t launch)
{
    return join->runs[launch] && !(join->model->ops.at[join->state->launches.at[launch].op].flags & OP_IN_GRAPH);
}

static uint32_t find_launch(struct join *join, const struct task *task)
{
    const struct launch *launches = join->state->launches.at;
    uint32_t *first =
        task_index_find(&join->first_launch, join_key(join, key_of_task(task)), join->by_batch ? task->batch : 0);
    if (!first || *first == NO_INDEX)
        return NO_INDEX;
    /* Moves on to the last launch of these ids that the task can follow. One that has not run yet is left less readily.
     */
    for (uint32_t next = join->next_launch[*first]; next != NO_INDEX; next = join->next_launch[next]) {
        if (starts_before(join, task, &launches[next], !is_spent(join, *first)))
            break;
        *first = next;
    }
    if (!join->by_batch &&
        (starts_before(join, task, &launches[*first], false) || (join->host_lost_launches && is_spent(join, *first))))
        return NO_INDEX;
    return *first;
}

static void take_launch(struct task *task, const struct launch *launch)
{
    task->flags |= TASK_ATTRIBUTED;
    task->op = launch->op;
    task->call = launch->call;
    task->detail = launch->detail;
    task->batch = launch->batch;
}

static void attribute(struct join *join, struct task *task, uint32_t index)
{
    const struct launch *launch = &join->state->launches.at[index];
    if (join->runs[index] < 2)
        join->runs[index]++;
    take_launch(task, launch);
    if (task->stream == NO_STREAM)
        task->stream = launch->key.stream;
    /* Only a task that runs once cannot have lost its end together with the start of its next run. */
    if (join->runs[index] == 1 && !(task_op(join->model, task)->flags & OP_IN_GRAPH))
        task->flags &= ~TASK_SPANS_LOSS;
}

static void reject_doubtful(struct join *join, const struct task *task)
{
    if (join->state->log && join->state->log->used >= 2)
        account_reject_used(join->state->log, 2);
    folder_report(
        join->device->folder, FINDING_TASK_RECORD_LOST, 1,
        "task %u of stream %u is left out: it runs many times, and records were lost between this start and end",
        task->id, task->stream);
}

static int attribute_all(struct join *join)
{
    struct device *device = join->device;
    size_t kept = 0;
    array_each(task, &device->tasks) {
        uint32_t launch = find_launch(join, task);
        if (launch != NO_INDEX)
            attribute(join, task, launch);
        if (task->flags & TASK_BROKEN)
            continue;
        if (task->flags & TASK_SPANS_LOSS) {
            reject_doubtful(join, task);
        } else if (task->end_ns != NO_TIME) {
            if (task != &device->tasks.at[kept])
                device->tasks.at[kept] = *task;
            kept++;
        } else if (array_add(join->model->store, &device->open_tasks, *task)) {
            return -1;
        }
    }
    device->tasks.count = kept;
    return 0;
}

static void report_unrun(const struct join *join, const struct launch *first_kernel, uint64_t others)
{
    const struct model *model = join->model;
    struct device *device = join->device;
    if (first_kernel) {
        const struct op *op = &model->ops.at[first_kernel->op];
        folder_report(
            device->folder, FINDING_KERNEL_NOT_RUN, device->kernels_not_run,
            COUNTED("launched kernel") " not in the device's log, the first being %.200s (task %u of stream %u)",
            WITH_PLURAL(device->kernels_not_run),
            model_text(model, op->flags & OP_DESCRIBED ? op->name : op->host_type), first_kernel->key.id,
            first_kernel->key.stream);
    }
    if (others && join->state->log)
        folder_report(
            device->folder, FINDING_TASK_NOT_LOGGED, others,
            COUNTED("launched task") ", other than kernels, not in the device's log, which leaves out some types",
            WITH_PLURAL(others));
}

static int gather_unrun(struct join *join)
{
    const struct launch *first_kernel = NULL;
    uint64_t others = 0;
    for (size_t i = 0; i < join->state->launches.count; i++) {
        const struct launch *launch = &join->state->launches.at[i];
        uint32_t flags = join->model->ops.at[launch->op].flags;
        if (join->runs[i] || !launch->op)
            continue;
        /* A wrapper is not counted beside its subtasks, which are the launches before it. */
        bool is_wrapper = launch->key.context == NO_CONTEXT && i && launch[-1].tick == launch->tick &&
                          launch[-1].key.context != NO_CONTEXT && launch[-1].key.id == launch->key.id;
        if (flags & OP_KERNEL && !is_wrapper && !join->device->kernels_not_run++)
            first_kernel = launch;
        others += !(flags & OP_KERNEL);
        struct task task = new_task(launch->key, (uint64_t)NO_TIME, DEVICE_TYPE_UNKNOWN);
        take_launch(&task, launch);
        if (flags & OP_DESCRIBED && array_add(join->model->store, &join->device->unrun_tasks, task))
            return -1;
    }
    report_unrun(join, first_kernel, others);
    return 0;
}

/*
 * The device's log covers every process: in real captures, one that launched nothing received thousands of records. A
 * stream that this one never used is another's, unless records were lost.
 */
static int count_unattributed(struct join *join)
{
    const struct model *model = join->model;
    struct device *device = join->device;
    bool *known = NULL;
    bool can_tell = !model->capture.is_job_layout && !model->capture.chip->has_wide_task_ids &&
                    model->capture.host.info && model->capture.host.end_ns != NO_TIME && !host_is_damaged(model, "");
    array_each(task, &device->tasks) {
        if (task->flags & (TASK_ATTRIBUTED | TASK_WRAPPER) || task->end_ns < device->folder->start_ns)
            continue;
        if (!known) {
            known = store_alloc(model->store, STREAMS, sizeof *known);
            if (!known)
                return -1;
            array_each(launch, &join->state->launches)
                known[launch->key.stream] = true;
            array_each(flip, &join->state->host_flips.all)
                known[flip->stream] = true;
        }
        device->unattributed_tasks++;
        device->foreign_tasks += can_tell && !known[task->stream];
    }
    store_free(model->store, known);
    return 0;
}

static bool batches_hold(const struct join *join)
{
    const struct source *ts_track = folder_source(join->device->folder, "ts_track.data");
    return flips_are_logged(&join->model->capture) && !join->host_lost_launches &&
           !(ts_track && ts_track->account.damaged) &&
           flips_agree(&join->state->host_flips, &join->state->device_flips);
}

int join_tasks(struct load *load, struct device *device)
{
    const struct capture *capture = &load->model->capture;
    struct device_load *state = &load->devices[device->id];
    size_t count = state->launches.count;
    struct join join = {
        .model = load->model,
        .device = device,
        .state = state,
        .first_launch.store = load->store,
        .next_launch = store_alloc(load->store, count, sizeof *join.next_launch),
        .runs = store_alloc(load->store, count, sizeof *join.runs),
        .first_streamless_id = first_streamless_id(capture),
        .host_lost_launches = host_is_damaged(load->model, "task_track"),
    };
    if (!join.next_launch || !join.runs)
        return -1;
    join.by_batch = batches_hold(&join);
    bool repeats = false;
    for (size_t i = count; i-- > 0;) {
        const struct launch *launch = &state->launches.at[i];
        if (task_index_prepend(&join.first_launch, join_key(&join, launch->key), join.by_batch ? launch->batch : 0,
                               (uint32_t)i, join.next_launch))
            return -1;
        repeats |= join.next_launch[i] != NO_INDEX;
    }
    if (repeats && !join.by_batch && flips_are_logged(capture))
        folder_report(device->folder, FINDING_JOINED_BY_TIME, 1,
                      "host and device disagree on where task ids start again, so repeated ids are matched by time");
    if (attribute_all(&join) || gather_unrun(&join) || count_unattributed(&join) ||
        count_missing_launches(load, device, join.runs))
        return -1;
    task_index_free(&join.first_launch);
    store_free(load->store, join.next_launch);
    store_free(load->store, join.runs);
    array_free(load->store, &state->launches);
    return 0;
}

/* Where the device decides a kernel's tiling, its count in ts_track replaces the host's (unconfirmed). */
int apply_block_counts(struct load *load, struct device *device)
{
    struct model *model = load->model;
    const struct map *counts = &load->devices[device->id].block_counts;
    struct map variants = {0}; /* an op and a count to the op with that count */
    for (size_t i = 0; counts->count && i < device->tasks.count; i++) {
        struct task *task = &device->tasks.at[i];
        uint32_t count = map_get(counts, run_key(task->stream, task->id, task->batch));
        struct op op = *task_op(model, task);
        if (count == NO_INDEX || !(op.flags & OP_DESCRIBED))
            continue;
        op.blocks = blocks_of(count);
        op.mix_blocks = mix_blocks_of(count);
        task->op = map_intern(load->store, &variants, (uint64_t)task->op << 32 | count, &model->ops, op);
        if (task->op == NO_INDEX)
            return -1;
    }
    map_free(load->store, &variants);
    return 0;
}
