/*
 * Judges the tasks of a device that no launch explains. The runtime makes a few itself; a graph that was captured
 * before profiling has none that are reported; the log covers every process on the device; and host records get lost.
 */
#include "parser/model/load.h"

enum { STREAMS = 1 << 16 };

/* A stream numbers its tasks in order, so these are ours: they carry on from the last one that the host reported. */
struct chain {
    bool is_begun;
    uint16_t id;
    uint32_t batch;
};

struct judging {
    const struct load *load;
    const struct model *model;
    struct device *device;
    const bool *own_streams;
    struct chain *chains; /* by stream */
    bool can_blame_others;
    uint64_t nameless, chained, while_reporting, routine, launched;
};

/* The log of an HWTS chip has no type for a kernel on the AI cores, which only its counters show. */
static bool is_kernel(const struct model *model, const struct task *task)
{
    return task->pmu || device_type_is_kernel(model->capture.chip, task->device_type);
}

/* Only elimination points to another process: no record of ours is lost, and we ran no graph that could hide there. */
static bool can_blame_others(const struct load *load, const struct device *device)
{
    const struct model *model = load->model;
    const struct capture *capture = &model->capture;
    if (capture->is_job_layout || capture->chip->has_wide_task_ids || !capture->host.info ||
        capture->host.end_ns == NO_TIME || ledger_damaged(&capture->host.ledger) || load->launches_without_task)
        return false;
    array_each(folder, &capture->devices)
        if (folder == device->folder && folder->ledger.tallies[FINDING_MIXED_RUNS].findings)
            return false;
    array_each(op, &model->ops)
        if (strcmp(model_text(model, op->host_type), "MODEL_EXECUTE") == 0)
            return false;
    array_each(site, &model->sites) {
        const char *name = model_text(model, site->name);
        if (strcmp(name, "ModelExecute") == 0 || (starts_with(name, "aclmdl") && strstr(name, "Execute")))
            return false;
    }
    return true;
}

static bool continues_chain(struct judging *judging, const struct task *task)
{
    enum { MOST_UNLOGGED_IDS = 64 };
    struct chain *chain = &judging->chains[task->stream];
    chain->is_begun &= task->batch == chain->batch && (uint16_t)(task->id - chain->id) < MOST_UNLOGGED_IDS;
    chain->id = (uint16_t)task->id;
    return chain->is_begun;
}

static void count_undescribed(struct device *device, struct task *task)
{
    task->flags |= TASK_UNDESCRIBED;
    device->undescribed_kernels++;
    device->undescribed_ns += task->end_ns - task->start_ns;
}

/* Releases before 2025 give no name to a kernel that the program launches itself, nor does any to the runtime's own. */
static bool is_nameless(const struct judging *judging, const struct task *task)
{
    uint32_t flags = task_op(judging->model, task)->flags;
    return (flags & (OP_KERNEL | OP_DESCRIBED | OP_TRANSFER)) == OP_KERNEL && !(task->flags & TASK_WRAPPER) &&
           task->end_ns >= judging->device->folder->start_ns && is_kernel(judging->model, task);
}

static void judge_attributed(struct judging *judging, struct task *task)
{
    uint32_t flags = task_op(judging->model, task)->flags;
    if (!(flags & OP_IN_GRAPH))
        judging->chains[task->stream] =
            (struct chain){.is_begun = task->stream != NO_STREAM, .id = (uint16_t)task->id, .batch = task->batch};
    judging->launched += (flags & OP_KERNEL) != 0;
    judging->nameless += is_nameless(judging, task);
}

static void judge_unattributed(struct judging *judging, struct task *task)
{
    struct device *device = judging->device;
    bool is_chained = continues_chain(judging, task);
    if (task->flags & TASK_WRAPPER || task->end_ns < device->folder->start_ns)
        return;
    device->unattributed_tasks++;
    if (judging->can_blame_others && !judging->own_streams[task->stream]) {
        device->foreign_tasks++;
        return;
    }
    if (is_kernel(judging->model, task))
        count_undescribed(device, task);
    else
        judging->routine++;
    /* A program may launch more after the host's reports have stopped, and before the device's log does. */
    bool may_be_kernel = is_kernel(judging->model, task) || task->device_type == DEVICE_TYPE_UNKNOWN;
    if (may_be_kernel && task->start_ns < judging->load->last_call_ns) {
        judging->while_reporting++;
        judging->chained += is_chained && is_well_before(judging->model, task->start_ns, judging->load->last_call_ns);
    }
}

/* A launch call without its task is no loss by itself: an operator may be computed on the host. */
static uint64_t count_lost_launches(const struct judging *judging)
{
    uint64_t taskless = judging->load->launches_without_task;
    if (taskless && 2 * taskless >= judging->while_reporting)
        return MIN(taskless, judging->while_reporting);
    return is_many(judging->chained, judging->launched) ? judging->chained : 0;
}

static void report(const struct judging *judging)
{
    struct device *device = judging->device;
    struct folder *folder = device->folder;
    uint64_t unexplained = device->unattributed_tasks - device->foreign_tasks, lost = count_lost_launches(judging);
    if (device->foreign_tasks)
        folder_report(folder, FINDING_OTHER_PROCESS, device->foreign_tasks,
                      COUNTED("task") " ran on streams that this process never used, and it ran no graph: probably "
                                      "another process shares the device",
                      WITH_PLURAL(device->foreign_tasks));
    if (unexplained)
        ledger_add(&folder->ledger,
                   (struct finding){.kind = FINDING_UNATTRIBUTED_TASKS,
                                    .count = unexplained,
                                    .file = folder->name,
                                    .is_routine = judging->routine == unexplained},
                   COUNTED("task") " without a host record, and so without a name, among them " COUNTED(
                       "kernel") ": in task_time and the timeline, not in op_summary",
                   WITH_PLURAL(unexplained), WITH_PLURAL(unexplained - judging->routine));
    if (lost)
        folder_report(folder, FINDING_HOST_RECORDS_LOST, lost,
                      "the host's task_track lacks " COUNTED("task") " that this process launched and the device ran",
                      WITH_PLURAL(lost));
}

static bool has_unexplained_task(const struct model *model, const struct device *device)
{
    array_each(task, &device->tasks)
        if (!(task->flags & TASK_WRAPPER) && (!(task->flags & TASK_ATTRIBUTED) ||
                                              (task_op(model, task)->flags & (OP_KERNEL | OP_DESCRIBED)) == OP_KERNEL))
            return true;
    return false;
}

int judge_unattributed_tasks(struct load *load, struct device *device)
{
    if (!has_unexplained_task(load->model, device))
        return 0;
    struct judging judging = {.load = load,
                              .model = load->model,
                              .device = device,
                              .own_streams = load->devices[device->id].own_streams,
                              .chains = store_alloc(load->store, STREAMS, sizeof *judging.chains),
                              .can_blame_others = can_blame_others(load, device)};
    if (!judging.chains)
        return -1;
    array_each(task, &device->tasks) {
        if (task->flags & TASK_ATTRIBUTED)
            judge_attributed(&judging, task);
        else
            judge_unattributed(&judging, task);
    }
    for (size_t i = 0; is_many(judging.nameless, judging.launched) && i < device->tasks.count; i++)
        if (is_nameless(&judging, &device->tasks.at[i]))
            count_undescribed(device, &device->tasks.at[i]);
    report(&judging);
    store_free(load->store, judging.chains);
    return 0;
}
