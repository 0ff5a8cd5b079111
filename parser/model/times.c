/*
 * Rejects the tasks and calls whose times cannot be right, and tells when it is the clocks that are misread. A decoder
 * refuses only what lies a day past the collection; here the host's records and the devices' bear on each other.
 */
#include "parser/model/finish.h"
#include "parser/model/load.h"

/* Records may be stamped while the collection stops, and the clocks' rates are good to far less than this share. */
enum { LATE_MARGIN_NS = NS_PER_SECOND / 4, LATE_DIVISOR = 200 };

static bool is_nearly_all(uint64_t count, uint64_t total)
{
    enum { FEWEST = 3 };
    return count >= FEWEST && count * 10 >= total * 9;
}

static int64_t last_call_ns(const struct model *model, int64_t limit_ns)
{
    int64_t last_ns = NO_TIME;
    array_each(call, &model->calls)
        if (call->end_ns > last_ns && call->end_ns <= limit_ns)
            last_ns = call->end_ns;
    return last_ns;
}

static int64_t last_task_ns(const struct model *model)
{
    int64_t last_ns = NO_TIME;
    array_each(device, &model->devices)
        array_each(task, &device->tasks)
            last_ns = MAX(last_ns, task->end_ns);
    return last_ns;
}

static int64_t with_margin(const struct model *model, int64_t end_ns)
{
    return end_ns + LATE_MARGIN_NS + MAX(end_ns - model->start_ns, 0) / LATE_DIVISOR;
}

/* Where both the host's records and a device's go on past end_info, it is end_info that is early. */
int find_latest_time(struct load *load)
{
    const struct model *model = load->model;
    int64_t end_ns = model->capture.host.latest_ns;
    bool is_known = !model->capture.is_job_layout && model->capture.host.end_ns != NO_TIME;
    array_each(folder, &model->capture.devices) {
        is_known &= folder->end_ns != NO_TIME;
        end_ns = MAX(end_ns, folder->latest_ns);
    }
    load->latest_ns = INT64_MAX;
    load->last_call_ns = last_call_ns(model, INT64_MAX);
    if (!is_known)
        return 0;
    if (load->last_call_ns > end_ns)
        end_ns = MAX(end_ns, MIN(load->last_call_ns, last_task_ns(model)));
    load->latest_ns = with_margin(model, end_ns);
    if (load->last_call_ns > load->latest_ns)
        load->last_call_ns = last_call_ns(model, load->latest_ns);
    return 0;
}

static void report_misread(struct folder *folder, uint64_t count, uint64_t total, const char *what)
{
    folder_report(folder, FINDING_BAD_CLOCK, 1,
                  "%" PRIu64 " of %" PRIu64 " %s, so the clocks are misread: a rate in info.json, start_info or a "
                  "start pair is wrong, or these records are of another run",
                  count, total, what);
}

static void check_rejected_times(struct folder *folder)
{
    uint64_t rejected = folder->ledger.tallies[FINDING_BAD_TIME].count, timed = 0;
    array_each(source, &folder->sources)
        if (!ends_with(source->stem, "_dic"))
            timed += source->account.used + source->account.rejected;
    if (is_nearly_all(rejected, timed))
        report_misread(folder, rejected, timed, "records have times far from the collection");
}

void reject_task_time(struct load *load, struct device *device, struct task *task, const char *problem)
{
    struct account *log = load->devices[device->id].log;
    task->flags |= TASK_BROKEN;
    if (log)
        account_reject_used(log, MIN(log->used, task->end_ns == NO_TIME ? 1u : 2u));
    folder_report(device->folder, FINDING_BAD_TIME, 1, "task %u of stream %u is left out: it %s", task->id,
                  task->stream, problem);
}

static bool is_late(const struct load *load, const struct task *task)
{
    return !(task->flags & TASK_BROKEN) && MAX(task->start_ns, task->end_ns) > load->latest_ns;
}

/* A warm-up leaves older tasks too, but then the start pair is older than they are. */
int check_task_times(struct load *load, struct device *device)
{
    struct folder *folder = device->folder;
    int64_t earliest_ns = MIN(folder->start_ns, folder->device_clock.ns) - LATE_MARGIN_NS;
    uint64_t late = 0, early = 0;
    check_rejected_times(folder);
    if (load->model->capture.is_job_layout)
        return 0;
    array_each(task, &device->tasks) {
        late += is_late(load, task);
        early += task->start_ns < earliest_ns;
    }
    if (is_nearly_all(late + early, device->tasks.count)) {
        report_misread(folder, late + early, device->tasks.count, "tasks lie outside the collection");
        return 0;
    }
    for (size_t i = 0; late && i < device->tasks.count; i++)
        if (is_late(load, &device->tasks.at[i]))
            reject_task_time(load, device, &device->tasks.at[i], "lies well past the end of the collection");
    size_t step_count = device->step_trace.count;
    KEEP_IF(&device->step_trace, step, step->end_ns <= load->latest_ns);
    if (device->step_trace.count < step_count)
        folder_report(folder, FINDING_BAD_TIME, step_count - device->step_trace.count,
                      COUNTED("step") " left out, ending well past the end of the collection",
                      WITH_PLURAL(step_count - device->step_trace.count));
    return 0;
}

int check_call_times(struct load *load)
{
    struct model *model = load->model;
    struct folder *host = &model->capture.host;
    uint64_t late = 0;
    check_rejected_times(host);
    /* A graph's loading is older than the collection, but those calls are in a stream of their own. */
    if (folder_source(host, "aging.api_event.data") && model->calls.count && load->last_call_ns != NO_TIME &&
        is_well_before(model, load->last_call_ns, MIN(host->start_ns, host->host_clock.ns)))
        report_misread(host, model->calls.count, model->calls.count, "calls ended before the collection");
    array_each(call, &model->calls)
        late += call->end_ns > load->latest_ns;
    if (!late)
        return 0;
    if (is_nearly_all(late, model->calls.count)) {
        report_misread(host, late, model->calls.count, "calls lie outside the collection");
        return 0;
    }
    uint32_t *moved = store_alloc(model->store, model->calls.count, sizeof *moved);
    if (!moved)
        return -1;
    for (size_t i = 0; i < model->calls.count; i++)
        if (model->calls.at[i].end_ns > load->latest_ns)
            moved[i] = NO_INDEX;
    keep_calls(model, moved);
    model->calls_left_out -= late; /* those are sound ones */
    store_free(model->store, moved);
    folder_report(host, FINDING_BAD_TIME, late, COUNTED("call") " left out, ending well past the end of the collection",
                  WITH_PLURAL(late));
    return 0;
}
