/*
 * Judges the launches that the device's log lacks. A stream runs its tasks in order, so a kernel is lost if a later one
 * of its stream is in the log. Those at a stream's end are lost only if the log stops while the host was still
 * reporting: every collector stops the host's reports first. Otherwise they were still queued.
 */
#include "parser/capture/cross_checks.h"
#include "parser/model/load.h"

enum { STREAMS = 1 << 16 };

/* Indexes of launches, plus 1; both are 0 if none of the stream's ran. */
struct logged_range {
    uint32_t first, last;
};

struct judging {
    struct load *load;
    const struct model *model;
    struct device *device;
    const struct device_load *state;
    const uint8_t *runs; /* by launch */
    struct logged_range *streams;
    struct map logged_types; /* the host's types of which some task is in the log */
    int64_t log_end_ns;
    bool log_is_cut;
};

enum fate { NOT_EXPECTED, QUEUED, LOST, FATES };

static int64_t launch_ns(const struct judging *judging, const struct launch *launch)
{
    return launch->tick ? clock_ns(&judging->model->capture.host.host_clock, launch->tick) : NO_TIME;
}

static const struct op *launch_op(const struct judging *judging, const struct launch *launch)
{
    return &judging->model->ops.at[launch->op];
}

static int survey_log(struct judging *judging)
{
    const struct device_load *state = judging->state;
    judging->streams = store_alloc(judging->load->store, STREAMS, sizeof *judging->streams);
    if (!judging->streams)
        return -1;
    for (uint32_t i = 0; i < state->launches.count; i++) {
        const struct launch *launch = &state->launches.at[i];
        const struct op *op = launch_op(judging, launch);
        struct logged_range *range = &judging->streams[launch->key.stream];
        if (!judging->runs[i] || op->flags & OP_IN_GRAPH)
            continue;
        if (!range->first)
            range->first = i + 1;
        range->last = i + 1;
        if (!(op->flags & OP_KERNEL) && map_put(judging->load->store, &judging->logged_types, op->host_type, 0))
            return -1;
    }
    judging->log_end_ns = judging->device->folder->start_ns;
    array_each(task, &judging->device->tasks)
        judging->log_end_ns = MAX(judging->log_end_ns, task->end_ns);
    array_each(task, &judging->device->open_tasks)
        judging->log_end_ns = MAX(judging->log_end_ns, task->start_ns);
    return 0;
}

static bool is_past_the_log(const struct judging *judging, size_t index)
{
    const struct launch *launch = &judging->state->launches.at[index];
    return !judging->runs[index] && launch->op && !(launch_op(judging, launch)->flags & OP_IN_GRAPH) &&
           index >= judging->streams[launch->key.stream].last &&
           launch_ns(judging, launch) >= judging->device->folder->start_ns;
}

/* The first and the last kernel that were launched after all that the log has of their streams. */
struct tail {
    int64_t first_ns, last_ns;
    uint16_t stream;
    bool has_several_streams, has_closing_task;
};

static struct tail find_tail(const struct judging *judging)
{
    struct tail tail = {.first_ns = NO_TIME};
    for (size_t i = 0; i < judging->state->launches.count; i++) {
        if (!is_past_the_log(judging, i))
            continue;
        const struct launch *launch = &judging->state->launches.at[i];
        const struct op *op = launch_op(judging, launch);
        if (!(op->flags & OP_KERNEL)) {
            tail.has_closing_task |= judging->streams[launch->key.stream].first &&
                                     strcmp(model_text(judging->model, op->host_type), "PROFILING_DISABLE") == 0;
            continue;
        }
        tail.last_ns = launch_ns(judging, launch);
        if (tail.first_ns == NO_TIME) {
            tail.first_ns = tail.last_ns;
            tail.stream = launch->key.stream;
        }
        tail.has_several_streams |= launch->key.stream != tail.stream;
    }
    return tail;
}

/* A program that waited for these kernels and then launched more has seen them end. A wait names no stream. */
static bool host_saw_them_end(const struct judging *judging, const struct tail *tail)
{
    const struct model *model = judging->model;
    bool has_one_stream = !tail->has_several_streams && model->capture.devices.count == 1;
    array_each(launch, &judging->state->launches)
        has_one_stream &= launch->key.stream == tail->stream || !(launch_op(judging, launch)->flags & OP_KERNEL);
    size_t i = COUNT_LEADING(call, &model->calls, call->start_ns <= tail->first_ns);
    for (; i < model->calls.count && model->calls.at[i].start_ns < tail->last_ns; i++) {
        const char *name = model_text(model, model->sites.at[model->calls.at[i].site].name);
        bool waits = (starts_with(name, "aclrtSynchronizeDevice") && model->capture.devices.count == 1) ||
                     (starts_with(name, "aclrtSynchronizeStream") && has_one_stream);
        if (waits && model->calls.at[i].end_ns < tail->last_ns)
            return true;
    }
    return false;
}

static bool is_stuck(const struct device *device)
{
    array_each(task, &device->open_tasks)
        if (task->flags & TASK_LAST)
            return true;
    return false;
}

/*
 * A log that ends within a task may be that of a hang. Then it takes more to call it cut: counters of later tasks, a
 * wait that returned, or the lack of the task that ends profiling, which real captures log even beside a hung kernel.
 */
static bool find_whether_cut(const struct judging *judging)
{
    const struct device_load *state = judging->state;
    const struct folder *folder = judging->device->folder;
    if (state->log && state->log->damaged)
        return true;
    struct tail tail = find_tail(judging);
    if (tail.first_ns == NO_TIME || folder->end_ns == NO_TIME)
        return false;
    int64_t due_ns = MAX(judging->log_end_ns, tail.first_ns);
    int64_t reported_ns = MAX(judging->load->last_call_ns, launch_ns(judging, array_last(&state->launches)));
    int64_t counted_ns = NO_TIME;
    if (state->last_homeless_tick)
        counted_ns = clock_ns(&folder->device_clock, state->last_homeless_tick);
    if (counted_ns > due_ns && counted_ns < reported_ns)
        return true;
    if (!is_well_before(judging->model, due_ns, reported_ns))
        return false;
    return !is_stuck(judging->device) || tail.has_closing_task || counted_ns > due_ns ||
           host_saw_them_end(judging, &tail);
}

/* A graph need not run, and the log has nothing of a warm-up. */
static enum fate fate_of(const struct judging *judging, size_t index)
{
    const struct launch *launch = &judging->state->launches.at[index];
    const struct logged_range *range = &judging->streams[launch->key.stream];
    const struct folder *folder = judging->device->folder;
    int64_t ns = launch_ns(judging, launch);
    if (launch_op(judging, launch)->flags & OP_IN_GRAPH || ns < folder->start_ns)
        return NOT_EXPECTED;
    if (!judging->state->log && !asks_for_task_log(folder))
        return NOT_EXPECTED;
    if (index >= range->last)
        return judging->log_is_cut ? LOST : QUEUED;
    bool is_at_start = index < range->first && !is_well_before(judging->model, folder->start_ns, ns);
    return is_at_start ? QUEUED : LOST;
}

/* A wrapper is not counted beside its subtasks, which are the launches before it. */
static bool is_wrapper(const struct device_load *state, const struct launch *launch)
{
    return launch->key.context == NO_CONTEXT && launch > state->launches.at && launch[-1].tick == launch->tick &&
           launch[-1].key.context != NO_CONTEXT && launch[-1].key.id == launch->key.id;
}

struct absences {
    uint64_t kernels[FATES], others;
    const struct launch *first[FATES];
};

static void report_kernels(const struct judging *judging, struct finding finding, const struct launch *first,
                           const char *why)
{
    const struct op *op = launch_op(judging, first);
    finding.file = judging->device->folder->name;
    ledger_add(&judging->device->folder->ledger, finding,
               COUNTED("launched kernel") " not in the device's log%s; the first is %.200s (task %u of stream %u)",
               WITH_PLURAL(finding.count), why,
               model_text(judging->model, op->flags & OP_DESCRIBED ? op->name : op->host_type), first->key.id,
               first->key.stream);
}

static void report_absences(const struct judging *judging, const struct absences *absences)
{
    static const char *const reasons[FATES] = {
        [NOT_EXPECTED] = ", being of a warm-up, of a graph that did not run, or of a run without task times",
        [QUEUED] = ", probably still queued when the collection stopped, or launched as it began",
        [LOST] = "",
    };
    struct device *device = judging->device;
    for (enum fate fate = 0; fate < FATES; fate++) {
        struct finding finding = {
            .kind = FINDING_KERNEL_NOT_RUN, .count = absences->kernels[fate], .is_routine = fate != QUEUED};
        if (finding.count)
            report_kernels(judging, finding, absences->first[fate], reasons[fate]);
        device->kernels_not_run += finding.count;
    }
    device->kernels_lost += absences->kernels[LOST];
    device->kernels_queued = absences->kernels[QUEUED];
    if (absences->kernels[LOST])
        report_kernels(judging, (struct finding){.kind = FINDING_KERNELS_LOST, .count = absences->kernels[LOST]},
                       absences->first[LOST], ", which lacks records or ends before the run did");
    if (absences->others && judging->state->log)
        folder_report(
            device->folder, FINDING_TASK_NOT_LOGGED, absences->others,
            COUNTED("launched task") ", other than kernels, not in the device's log, which leaves out some types",
            WITH_PLURAL(absences->others));
}

static int judge_launch(struct judging *judging, struct absences *absences, size_t index)
{
    const struct launch *launch = &judging->state->launches.at[index];
    const struct op *op = launch_op(judging, launch);
    if (op->flags & OP_KERNEL && !is_wrapper(judging->state, launch)) {
        enum fate fate = fate_of(judging, index);
        if (!absences->kernels[fate]++)
            absences->first[fate] = launch;
    }
    absences->others += !(op->flags & OP_KERNEL);
    bool would_be_logged = op->flags & OP_KERNEL || map_get(&judging->logged_types, op->host_type) != NO_INDEX;
    if (op->flags & OP_TRANSFER && would_be_logged && is_past_the_log(judging, index))
        judging->model->transfers.at[launch->detail].was_queued = true;
    if (!(op->flags & OP_DESCRIBED))
        return 0;
    struct task task = new_task(launch->key, (uint64_t)NO_TIME, DEVICE_TYPE_UNKNOWN);
    take_launch(&task, launch);
    return array_add(judging->load->store, &judging->device->unrun_tasks, task);
}

int judge_unlogged(struct load *load, struct device *device, const uint8_t *runs)
{
    const struct device_load *state = &load->devices[device->id];
    struct judging judging = {.load = load, .model = load->model, .device = device, .state = state, .runs = runs};
    struct absences absences = {0};
    for (size_t i = 0; i < state->launches.count; i++) {
        if (runs[i] || !state->launches.at[i].op)
            continue;
        if (!judging.streams) {
            if (survey_log(&judging))
                return -1;
            judging.log_is_cut = find_whether_cut(&judging);
        }
        if (judge_launch(&judging, &absences, i))
            return -1;
    }
    report_absences(&judging, &absences);
    store_free(load->store, judging.streams);
    map_free(load->store, &judging.logged_types);
    return 0;
}

/*
 * The runtime reports the tasks of every device, also of one that the program left out of its profile. So among other
 * devices, one without a folder is missing only if msprof profiled them all, or if profiling was enabled on it.
 * The "devices":"64" of the host's sample.json is no evidence: 64 is the id of the host itself, in every capture.
 */
static bool was_profiled(const struct load *load, const struct device_load *state)
{
    const struct capture *capture = &load->model->capture;
    if (capture->collector || capture->host.end_ns == NO_TIME || !asks_for_task_log(&capture->host))
        return false;
    return !capture->devices.count || *folder_setting(&capture->host, "app") || state->was_enabled;
}

void judge_devices_without_folder(struct load *load)
{
    for (uint32_t id = 0; id < DEVICE_ID_LIMIT; id++) {
        const struct device_load *state = &load->devices[id];
        uint64_t count = state->kernels_without_folder;
        if (!count)
            continue;
        struct ledger *ledger = &load->model->capture.host.ledger;
        bool is_lost = was_profiled(load, state);
        ledger_add(ledger, (struct finding){.kind = FINDING_KERNEL_NOT_RUN, .count = count, .is_routine = is_lost},
                   COUNTED("kernel") " launched on device %u, of which there is no device data", WITH_PLURAL(count),
                   id);
        if (is_lost)
            ledger_add(ledger, (struct finding){.kind = FINDING_MISSING_PART},
                       "device_%u is missing, and with it " COUNTED("kernel") " that the host launched there", id,
                       WITH_PLURAL(count));
        load->model->kernels_without_device += count;
    }
}
