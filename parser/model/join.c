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
    struct load *load;
    const struct model *model;
    struct device *device;
    struct device_load *state;
    struct task_index first_launch;
    uint32_t *next_launch;       /* with the same key */
    uint8_t *runs;               /* of each launch, counted up to 2 */
    ARRAY(uint32_t) early_tasks; /* those that start before their launch */
    size_t leftovers;            /* the same, before the collection */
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

static void count_if_lost(struct join *join, const struct task *task)
{
    join->device->kernels_lost += task_op(join->model, task)->flags & OP_LISTED && !(task->flags & TASK_WRAPPER);
}

/* A graph's tasks are reported when profiling begins, which may be after their first run. */
static bool is_early(const struct join *join, const struct task *task, uint32_t launch)
{
    return launch != NO_INDEX && !(task_op(join->model, task)->flags & OP_IN_GRAPH) &&
           starts_before(join, task, &join->state->launches.at[launch], false);
}

/* One from before the collection may be a leftover in the ring, whose ids a launch happens to repeat. */
static int mark_early(struct join *join, const struct task *task, uint32_t index)
{
    if (task->end_ns >= join->device->folder->start_ns)
        return array_add(join->model->store, &join->early_tasks, index);
    join->leftovers++;
    return 0;
}

static int attribute_all(struct join *join)
{
    struct device *device = join->device;
    struct store *store = join->model->store;
    size_t kept = 0;
    array_each(task, &device->tasks) {
        uint32_t launch = find_launch(join, task);
        bool is_repeat = launch != NO_INDEX && is_spent(join, launch);
        if (launch != NO_INDEX)
            attribute(join, task, launch);
        if ((task->flags & (TASK_BROKEN | TASK_SPANS_LOSS)) == TASK_SPANS_LOSS)
            reject_doubtful(join, task);
        if (task->flags & (TASK_BROKEN | TASK_SPANS_LOSS)) {
            if (!is_repeat && join->state->log && join->state->log->damaged)
                count_if_lost(join, task);
        } else if (task->end_ns != NO_TIME) {
            if (is_early(join, task, launch) && mark_early(join, task, (uint32_t)kept))
                return -1;
            if (task != &device->tasks.at[kept])
                device->tasks.at[kept] = *task;
            kept++;
        } else if (array_add(store, &device->open_tasks, *task)) {
            return -1;
        }
    }
    device->tasks.count = kept;
    return 0;
}

/* The device's log covers every process: in real captures, one that launched nothing received thousands of records. */
static int list_own_streams(const struct join *join)
{
    bool *own = join->state->own_streams = store_alloc(join->model->store, STREAMS, sizeof *own);
    if (!own)
        return -1;
    array_each(launch, &join->state->launches)
        own[launch->key.stream] = true;
    array_each(flip, &join->state->host_flips.all)
        own[flip->stream] = true;
    return 0;
}

/* A few such tasks have wrong times. With many, it is the clocks that are misread, and their durations may be right. */
static void judge_early_tasks(struct join *join)
{
    struct device *device = join->device;
    size_t early = join->early_tasks.count + join->leftovers;
    if (is_many(join->early_tasks.count, device->tasks.count) || early * 3 > device->tasks.count * 2) {
        folder_report(device->folder, FINDING_BAD_CLOCK, 1,
                      "%zu of %zu tasks start before they were launched, so the clocks are misread: a rate in "
                      "info.json or a start pair is wrong, or these records are of another run",
                      early, device->tasks.count);
        return;
    }
    for (size_t i = 0; i < join->early_tasks.count; i++) {
        struct task *task = &device->tasks.at[join->early_tasks.at[i]];
        reject_task_time(join->load, device, task, "starts before it was launched");
        count_if_lost(join, task);
    }
    if (join->early_tasks.count)
        KEEP_IF(&device->tasks, task, !(task->flags & TASK_BROKEN));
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
        .load = load,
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
    if (attribute_all(&join) || list_own_streams(&join))
        return -1;
    judge_early_tasks(&join);
    if (judge_unlogged(load, device, join.runs) || count_missing_launches(load, device, join.runs))
        return -1;
    array_free(load->store, &join.early_tasks);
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
