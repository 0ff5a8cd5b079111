/* Gathers the communication tasks of a device into runs of collectives. */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/model/collective_rules.h"
#include "parser/model/load.h"

/* A communication task, with what it is sorted by. */
struct member {
    uint64_t group_hash;
    const struct task *task; /* among the device's tasks, or its open ones */
    uint32_t launch, run, plane;
};

struct gathering {
    struct model *model;
    struct device *device;
    ARRAY(struct member) members;
    struct map sequences; /* a group to the count of its collectives */
    uint64_t masterless;
    uint32_t *own_runs;           /* by transfer */
    struct master_state *masters; /* by launch */
    const struct task **wrappers; /* the last, by stream */
};

static bool same_instance(const struct member *a, const struct member *b)
{
    return a->launch == b->launch && a->run == b->run && a->group_hash == b->group_hash;
}

DEFINE_SORT(sort_members, struct member, BY_FIELD(launch, BY_FIELD(group_hash, BY_FIELD(run, a->plane < b->plane))))

struct placed {
    struct collective collective;
    uint32_t first, end; /* in the members */
    bool is_open;
};
DEFINE_SORT(sort_placed, struct placed, a->collective.start_ns < b->collective.start_ns)
DEFINE_SORT(sort_collective_tasks, struct collective_task, a->task.start_ns < b->task.start_ns)

/* How far the main stream of a collective has come. */
struct master_state {
    uint32_t run;
    bool has_queued_task;
    const struct task *task, *wrapper; /* the last, and what enclosed it */
};

/*
 * The number of the run that a task belongs to. Counting each task's own runs would do without loss. But a run also
 * ends when its main stream goes back to an earlier task, so a lost task does not shift the later runs.
 */
static uint32_t run_of(struct master_state *master, uint32_t own_runs, const struct task *task,
                       const struct task *wrapper, bool is_master)
{
    const struct task *last = master->task;
    uint32_t run = MAX(master->run, own_runs + 1);
    if (!is_master)
        return run;
    /* The subtasks of one wrapper run in any order. */
    bool in_one_wrapper = task->context != NO_CONTEXT && wrapper == master->wrapper;
    if (last && last->stream == task->stream && !in_one_wrapper &&
        (task->detail < last->detail || task->id == last->id))
        run = MAX(run, master->run + 1);
    master->run = run;
    master->task = task;
    master->wrapper = wrapper;
    return run;
}

static int add_member(struct gathering *gathering, const struct task *task)
{
    const struct model *model = gathering->model;
    const struct transfer *transfer = &model->transfers.at[task->detail];
    struct member member = {.group_hash = model->collective_launches.at[transfer->launch].group_hash,
                            .task = task,
                            .launch = transfer->launch,
                            .plane = transfer->plane};
    if (transfer->is_described)
        member.group_hash = transfer->group_hash;
    member.run = run_of(&gathering->masters[transfer->launch], gathering->own_runs[task->detail], task,
                        gathering->wrappers[task->stream], transfer->is_master);
    gathering->own_runs[task->detail] = member.run;
    return array_add(model->store, &gathering->members, member);
}

/* A start without an end shows a hang only if nothing followed it: some types of task never log an end. */
static int add_open_members(struct gathering *gathering)
{
    array_each(task, &gathering->device->open_tasks) {
        if (task->flags & TASK_WRAPPER)
            gathering->wrappers[task->stream] = task;
        if (task->flags & TASK_LAST && task_op(gathering->model, task)->flags & OP_TRANSFER &&
            add_member(gathering, task))
            return -1;
    }
    array_each(transfer, &gathering->model->transfers)
        gathering->masters[transfer->launch].has_queued_task |= transfer->was_queued;
    return 0;
}

static int find_members(struct gathering *gathering)
{
    const struct model *model = gathering->model;
    gathering->own_runs = store_alloc(model->store, model->transfers.count, sizeof *gathering->own_runs);
    gathering->masters = store_alloc(model->store, model->collective_launches.count, sizeof *gathering->masters);
    gathering->wrappers = store_alloc(model->store, UINT16_MAX + 1, sizeof *gathering->wrappers);
    if (!gathering->own_runs || !gathering->masters || !gathering->wrappers)
        return -1;
    array_each(task, &gathering->device->tasks) {
        if (task->flags & TASK_WRAPPER)
            gathering->wrappers[task->stream] = task;
        if (task_op(model, task)->flags & OP_TRANSFER && task->end_ns >= gathering->device->folder->start_ns &&
            add_member(gathering, task))
            return -1;
    }
    if (add_open_members(gathering))
        return -1;
    store_free(model->store, gathering->own_runs);
    store_free(model->store, gathering->wrappers);
    return sort_members(model->store, gathering->members.at, gathering->members.count);
}

static const struct transfer *transfer_of(const struct gathering *gathering, const struct member *member)
{
    return &gathering->model->transfers.at[member->task->detail];
}

static int place(struct gathering *gathering, struct placed *placed)
{
    struct model *model = gathering->model;
    const struct member *first = &gathering->members.at[placed->first];
    const struct collective_launch *launch = &model->collective_launches.at[first->launch];
    const char *name = model_text(model, launch->name);
    struct collective *collective = &placed->collective;
    uint32_t *sequence =
        map_slot(model->store, &gathering->sequences, first->group_hash ^ (strstr(name, "AicpuKernel") != NULL));
    if (!sequence)
        return -1;
    /* It starts as NO_INDEX, so the first is 0. */
    if (!placed->first || first[-1].launch != first->launch || first[-1].group_hash != first->group_hash)
        ++*sequence;
    *collective = (struct collective){.start_ns = INT64_MAX,
                                      .end_ns = NO_TIME,
                                      .group = launch->group,
                                      .launch = first->launch,
                                      .sequence = *sequence,
                                      .run = first->run,
                                      .call = launch->call,
                                      .is_replayed = task_op(model, first->task)->flags & OP_REPLAYED};
    if (collective->is_replayed)
        collective->call = first->task->call;
    placed->is_open = gathering->masters[first->launch].has_queued_task;
    for (const struct member *member = first; member < gathering->members.at + placed->end; member++) {
        const struct task *task = member->task;
        const struct transfer *transfer = transfer_of(gathering, member);
        if (transfer->is_described)
            collective->group = transfer->group;
        placed->is_open |= task->end_ns == NO_TIME;
        if (transfer->is_master || task->end_ns == NO_TIME) {
            collective->start_ns = MIN(collective->start_ns, task->start_ns);
            collective->end_ns = MAX(collective->end_ns, task->end_ns);
        }
    }
    /* The vendor's name: the last three digits of the group's hash, its place in the group, and which run it is. */
    char group[24] = "N/A";
    if (collective->group != UNKNOWN_TEXT)
        snprintf(group, sizeof group, "%" PRIu64, first->group_hash);
    collective->name = intern_printf(&model->strings, "%s_%s_%u_%u", name, group + MAX(strlen(group), 3) - 3,
                                     collective->sequence, collective->run);
    return 0;
}

static bool is_payload(const struct gathering *gathering, const struct member *member)
{
    return is_rdma_payload(transfer_of(gathering, member));
}

/*
 * The bandwidth of one task, or of the RDMA exchange that it begins. If the plane ends within the handshake, the
 * payloads alone are timed. Returns where the tasks that have this bandwidth end.
 */
static const struct member *measure(const struct gathering *gathering, const struct member *first,
                                    const struct member *end, size_t handshake, double *gigabytes_per_second)
{
    const struct member *row_end = first + 1, *last = first;
    double bytes = (double)transfer_of(gathering, first)->bytes;
    if (is_payload(gathering, first)) {
        for (; row_end < end && row_end->plane == first->plane && is_payload(gathering, row_end); row_end++)
            bytes += (double)transfer_of(gathering, row_end)->bytes;
        last = row_end - 1;
        if ((size_t)(end - row_end) >= handshake && last[handshake].plane == first->plane)
            last += handshake;
    }
    int64_t ns = last->task->end_ns - first->task->start_ns;
    *gigabytes_per_second = ns > 0 ? bytes / (double)ns : 0;
    return row_end;
}

/* What it did so far says nothing of how long it takes, so it is no row. */
static int keep_open(struct gathering *gathering, struct collective collective)
{
    const struct model *model = gathering->model;
    folder_report(gathering->device->folder, FINDING_INCOMPLETE_COLLECTIVE, 1,
                  "%.200s started %.6f s into the run and never ended, so it has no row: it hung, or profiling "
                  "stopped while it ran",
                  model_text(model, collective.name), (double)(collective.start_ns - model->start_ns) / NS_PER_SECOND);
    collective.end_ns = NO_TIME;
    return array_add(model->store, &gathering->device->open_collectives, collective);
}

static int keep(struct gathering *gathering, const struct placed *placed)
{
    struct device *device = gathering->device;
    const char *name = model_text(gathering->model, placed->collective.name);
    size_t handshake = rdma_handshake_tasks(name);
    const struct member *end = gathering->members.at + placed->end;
    if (placed->is_open)
        return keep_open(gathering, placed->collective);
    for (const struct member *member = gathering->members.at + placed->first; member < end;) {
        double rate;
        for (const struct member *row_end = measure(gathering, member, end, handshake, &rate); member < row_end;
             member++)
            if (array_add(gathering->model->store, &device->collective_tasks,
                          (struct collective_task){.task = *member->task,
                                                   .collective = (uint32_t)device->collectives.count,
                                                   .gigabytes_per_second = rate}))
                return -1;
    }
    return array_add(gathering->model->store, &device->collectives, placed->collective);
}

int make_collectives(struct load *load, struct device *device)
{
    struct gathering gathering = {.model = load->model, .device = device};
    ARRAY(struct placed) instances = {0};
    if (!load->model->transfers.count)
        return 0;
    if (find_members(&gathering))
        return -1;
    for (struct placed placed = {0}; placed.end < gathering.members.count; placed.first = placed.end) {
        while (placed.end < gathering.members.count &&
               same_instance(&gathering.members.at[placed.first], &gathering.members.at[placed.end]))
            placed.end++;
        if (place(&gathering, &placed))
            return -1;
        if (placed.collective.start_ns == INT64_MAX)
            gathering.masterless++;
        else if (array_add(load->store, &instances, placed))
            return -1;
    }
    if (sort_placed(load->store, instances.at, instances.count))
        return -1;
    array_each(placed, &instances)
        if (keep(&gathering, placed))
            return -1;
    if (gathering.masterless)
        folder_report(
            device->folder, FINDING_INCOMPLETE_COLLECTIVE, gathering.masterless,
            COUNTED("collective") " without a task on the main stream, and so without a span; the other tasks "
                                  "are in task_time",
            WITH_PLURAL(gathering.masterless));
    array_free(load->store, &instances);
    array_free(load->store, &gathering.members);
    map_free(load->store, &gathering.sequences);
    store_free(load->store, gathering.masters);
    return sort_collective_tasks(load->store, device->collective_tasks.at, device->collective_tasks.count);
}
