/* The sections on idle time, and what they mean: a device that waits for its host throughout, or stalls now and then.
 */
#include "parser/analysis/report.h"
#include "parser/analysis/settings.h"
#include "parser/analysis/waits.h"

/*
 * A device is host-bound if it waits for this share of the time. Every run waits a little, as each step begins. Where
 * launches are not known the waits are only assumed, and more is needed.
 */
enum { BOUND_PERCENT = 10, ASSUMED_BOUND_PERCENT = 20 };
/* Below that, one of the causes that a run can do without is still named, from this share on. */
enum { CAUSE_PERCENT = 2 };
/* A gap is a stall if it is this long, and this share of the median step or, without steps, of all the time. */
enum { STALL_NS = 1000000, STALL_PERCENT_OF_STEP = 25, STALL_PERCENT_OF_ALL = 10 };
enum { DISPATCH_PERCENT = 25 };
enum { FEWEST_WAITS = 3, FEWEST_BLOCKING_LAUNCHES = 10 };

static const struct column idle_columns[] = {
    {"device", "Device", COLUMN_ID, 0},
    {"waited_for", "Waited for", COLUMN_TEXT, 0},
    {"cause", "Cause", COLUMN_TEXT, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
    {"share_percent", "Share of the run", COLUMN_PERCENT, 0},
};
static const struct form idle_form = {
    .key = "idle", .title = "Idle time by cause", .when_empty = "none is known", COLUMNS(idle_columns)};

static const struct column wait_columns[] = {
    {"device", "Device", COLUMN_ID, 0}, {"operator", "Operator", COLUMN_TEXT, 0}, {"source", "Source", COLUMN_TEXT, 0},
    {"gaps", "Gaps", COLUMN_COUNT, 0},  {"idle_us", "Idle", COLUMN_TIME, 0},
};
static const struct form waits_form = {
    .key = "waits", .title = "Operators that the device waited for", .when_empty = "none", COLUMNS(wait_columns)};

static const char fewer_launches[] =
    "Launch less often: replay the step as a graph (torch_npu.npu.NPUGraph, or torch.compile with torchair), fuse "
    "small kernels, or use larger batches.";

static const char *const actions[HOST_CAUSES] = {
    [IDLE_GARBAGE] = "Call gc.freeze() after warm-up, or gc.disable() and collect at the same step on every rank.",
    [IDLE_COMPILING] = "Use built operators: torch_npu.npu.set_compile_mode(jit_compile=False). Or keep shapes fixed, "
                       "and warm up before profiling.",
    [IDLE_DATA] = "Load data ahead of the step: more DataLoader workers, pin_memory=True and a larger prefetch_factor.",
    [IDLE_ALLOCATING] = "Reuse device memory: avoid empty_cache() and aclrtMalloc in the loop, and set "
                        "PYTORCH_NPU_ALLOC_CONF=expandable_segments:True.",
    [IDLE_SYNCHRONISING] = "Do not wait for the device in the loop: remove .item(), .cpu(), prints of tensors and "
                           "synchronize(), and copy with non_blocking=True.",
    [IDLE_LAUNCHING] = fewer_launches,
    [IDLE_FRAMEWORK] = fewer_launches,
    [IDLE_PROGRAM] = fewer_launches,
    [IDLE_UNSEEN] = fewer_launches,
};

struct verdict {
    struct idle idle;
    int64_t whole_ns;
    size_t wait_count; /* without the stalls, as are the next two */
    int64_t wait_ns, gain_ns;
    int64_t lost_overlap_ns; /* part of the gain */
    struct wait_place longest;
};

static int64_t shortest_stall_ns(const struct report *report, int64_t whole_ns)
{
    int64_t step_ns = report->median_step_ns;
    if (step_ns == UNKNOWN)
        return MAX(whole_ns / 100 * STALL_PERCENT_OF_ALL, STALL_NS);
    return MAX(step_ns / 100 * STALL_PERCENT_OF_STEP, STALL_NS);
}

static bool is_assumed(const struct idle *idle)
{
    return 2 * idle->assumed_count > idle->waits.count;
}

/* Long gaps that come back in most steps are how the run works, and no stalls. */
static bool stalls_recur(const struct idle *idle, int64_t stall_ns)
{
    size_t count = 0, steps = idle->activity->device->steps.count;
    array_each(wait, &idle->waits)
        count += wait->time.end_ns - wait->time.start_ns >= stall_ns;
    return steps && count >= FEWEST_WAITS && 2 * count >= steps;
}

static void sum_waits(struct verdict *verdict, int64_t stall_ns)
{
    array_each(wait, &verdict->idle.waits) {
        int64_t ns = wait->time.end_ns - wait->time.start_ns;
        if (ns >= stall_ns)
            continue;
        verdict->wait_count++;
        verdict->wait_ns += ns;
        verdict->gain_ns += MAX(ns - verdict->idle.latency_ns, 0);
    }
}

static bool is_host_bound(const struct verdict *verdict)
{
    int least_percent = is_assumed(&verdict->idle) ? ASSUMED_BOUND_PERCENT : BOUND_PERCENT;
    return verdict->wait_count >= FEWEST_WAITS && percent_of(verdict->wait_ns, verdict->whole_ns) >= least_percent;
}

/* Of the causes before `end`, leaving out those that have a bit in `taken`. */
static enum idle_cause largest_cause(const struct idle *idle, enum idle_cause end, unsigned taken)
{
    enum idle_cause largest = end;
    for (enum idle_cause cause = 0; cause < end; cause++)
        if (!(taken >> cause & 1) && (largest == end || idle->ns[cause] > idle->ns[largest]))
            largest = cause;
    return largest;
}

static void describe_causes(struct text *out, const struct model *model, const struct verdict *verdict)
{
    enum { MOST_NAMED = 3, LEAST_PERCENT = 5 };
    const struct idle *idle = &verdict->idle;
    unsigned taken = 1u << IDLE_UNSEEN;
    for (int i = 0; i < MOST_NAMED; i++) {
        enum idle_cause cause = largest_cause(idle, HOST_CAUSES, taken);
        double percent = percent_of(idle->ns[cause], idle_host_ns(idle));
        if (percent >= LEAST_PERCENT)
            text_printf(out, "%s%s %.0f%%",
                        i ? ", " : " Meanwhile the host's time went to: ", idle_cause_name(model, cause), percent);
        taken |= 1u << cause;
    }
    if (out->length)
        text_add(out, ".");
    text_printf(out, " The longest waits, %s, were for %.200s", TIME_TEXT(verdict->longest.ns), verdict->longest.name);
    if (verdict->longest.source)
        text_printf(out, " at %.200s", verdict->longest.source);
    text_add(out, ".");
    if (is_assumed(idle))
        text_add(out, " The input has no launches, so each gap over 5 us is assumed to be the host's.");
}

/* The stream whose kernels take longest. */
static uint16_t main_stream(const struct model *model, const struct device *device)
{
    int64_t *totals_ns = store_alloc(model->store, NO_STREAM + 1, sizeof *totals_ns);
    uint16_t busiest = NO_STREAM;
    for (size_t row = 0; totals_ns && row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        if (!run.task)
            continue;
        totals_ns[run.task->stream] += run_ns(run);
        if (totals_ns[run.task->stream] > totals_ns[busiest])
            busiest = run.task->stream;
    }
    store_free(model->store, totals_ns);
    return busiest;
}

/* A kernel of a side stream that was launched late ran alone. With the host ahead it could run beside the others. */
static void add_lost_overlap(struct report *report, struct verdict *verdict)
{
    const struct device *device = verdict->idle.activity->device;
    uint16_t stream = main_stream(report->model, device);
    array_each(wait, &verdict->idle.waits) {
        struct operator_run run = operator_at(device, wait->next_row);
        int64_t end_ns = run.end_ns;
        if (wait->next_row + 1 < device->operators.count)
            end_ns = MIN(end_ns, operator_at(device, wait->next_row + 1).start_ns);
        if (run.task && run.task->stream != stream && run_op(report->model, run)->flags & OP_COMPUTES &&
            report_claim(report, device, wait->next_row))
            verdict->lost_overlap_ns += end_ns - run.start_ns;
    }
    verdict->gain_ns += verdict->lost_overlap_ns;
}

/* A replay spares the launches, and nothing that the host does beside them. */
static int64_t replay_gain_ns(const struct verdict *verdict)
{
    const struct idle *idle = &verdict->idle;
    const struct activity *activity = idle->activity;
    size_t replayed = 0;
    array_each(wait, &idle->waits)
        replayed += run_is_replayed(activity->model, operator_at(activity->device, wait->next_row));
    if (2 * replayed > idle->waits.count)
        return 0;
    int64_t ns = idle->ns[IDLE_LAUNCHING] + idle->ns[IDLE_FRAMEWORK] + idle->ns[IDLE_PROGRAM] + idle->ns[IDLE_UNSEEN];
    return MIN(ns + verdict->lost_overlap_ns, verdict->gain_ns);
}

static struct report_finding finding_of(const struct verdict *verdict, const char *code)
{
    const struct idle *idle = &verdict->idle;
    return (struct report_finding){
        .code = code,
        .rank = UNKNOWN,
        .device = idle->activity->device->id,
        .subject = verdict->longest.name,
        .action = actions[largest_cause(idle, HOST_CAUSES, 0)],
        .gain_ns = MAX(verdict->gain_ns, 1),
        .evidence = {TIME_EVIDENCE("elapsed_us", verdict->whole_ns), TIME_EVIDENCE("host_wait_us", verdict->wait_ns),
                     COUNT_EVIDENCE("gaps", verdict->wait_count),
                     TIME_EVIDENCE("clock_offset_us", idle->clock_offset_ns),
                     TIME_EVIDENCE("python_us", idle->ns[IDLE_PROGRAM]),
                     TIME_EVIDENCE("framework_us", idle->ns[IDLE_FRAMEWORK]),
                     TIME_EVIDENCE("launching_us", idle->ns[IDLE_LAUNCHING]),
                     TIME_EVIDENCE("synchronising_us", idle->ns[IDLE_SYNCHRONISING]),
                     TIME_EVIDENCE("allocating_us", idle->ns[IDLE_ALLOCATING]),
                     TIME_EVIDENCE("compiling_us", idle->ns[IDLE_COMPILING]),
                     TIME_EVIDENCE("loading_data_us", idle->ns[IDLE_DATA]),
                     TIME_EVIDENCE("collecting_garbage_us", idle->ns[IDLE_GARBAGE]),
                     TIME_EVIDENCE("graph_replay_gain_us", replay_gain_ns(verdict)),
                     TIME_EVIDENCE("lost_overlap_us", verdict->lost_overlap_ns),
                     TEXT_EVIDENCE("source", verdict->longest.source)},
    };
}

/* A host that waits for each kernel can never run ahead, however fast it is. That is the cause, then, of all the gaps.
 */
static bool name_blocking_launches(struct report *report, const struct verdict *verdict)
{
    static const char variable[] = "ASCEND_LAUNCH_BLOCKING";
    const struct idle *idle = &verdict->idle;
    char value[8];
    bool is_set = saved_variable(report->model, variable, value, sizeof value) && strcmp(value, "1") == 0;
    if (!is_set &&
        (idle->launch_count < FEWEST_BLOCKING_LAUNCHES || 2 * idle->synchronisation_count <= idle->launch_count))
        return false;
    struct report_finding finding = finding_of(verdict, "blocking-launches");
    finding.action = "Synchronise once, after many launches, and check that ASCEND_LAUNCH_BLOCKING is not 1. If this "
                     "is a benchmark that times each call, its kernels' times are right as they are.";
    if (is_set) {
        finding.subject = variable;
        finding.action = "Unset ASCEND_LAUNCH_BLOCKING; it is for debugging.";
    }
    report_finding(report, finding,
                   "%sThe host waited for the device %s times in %s launches, so it never ran ahead, and device %u sat "
                   "idle for %s, %.0f%% of the time.",
                   is_set ? "ASCEND_LAUNCH_BLOCKING is 1. " : "", COUNT_TEXT(idle->synchronisation_count),
                   COUNT_TEXT(idle->launch_count), idle->activity->device->id, TIME_TEXT(verdict->wait_ns),
                   percent_of(verdict->wait_ns, verdict->whole_ns));
    return true;
}

static void name_host_bound(struct report *report, const struct verdict *verdict, size_t device_count)
{
    struct report_finding finding = finding_of(verdict, "host-bound");
    struct text more = {0};
    int64_t replay_ns = replay_gain_ns(verdict);
    describe_causes(&more, report->model, verdict);
    if (gain_matters(report, verdict->lost_overlap_ns))
        text_printf(&more, " Kernels of other streams that came too late to overlap add %s.",
                    TIME_TEXT(verdict->lost_overlap_ns));
    if (gain_matters(report, replay_ns))
        text_printf(&more, " Graph replay could win up to %s.", TIME_TEXT(replay_ns));
    else if (finding.action == fewer_launches)
        finding.action = "The graph is replayed already: shorten the host's work between replays, or do it while the "
                         "device runs the one before.";
    if (device_count > 1)
        text_printf(&more, " %zu devices are host-bound.", device_count);
    report_finding(report, finding, "Device %u waited for the host for %s, %.0f%% of the time, in %s gaps.%s",
                   verdict->idle.activity->device->id, TIME_TEXT(verdict->wait_ns),
                   percent_of(verdict->wait_ns, verdict->whole_ns), COUNT_TEXT(verdict->wait_count),
                   text_string(&more));
    text_free(&more);
}

/* For a device that is not host-bound. What its stalls took is theirs, whatever the host did in them. */
static void name_lesser_waits(struct report *report, const struct verdict *verdict)
{
    const struct idle *idle = &verdict->idle;
    uint32_t device_id = idle->activity->device->id;
    enum idle_cause cause = largest_cause(idle, IDLE_SYNCHRONISING, 0);
    int64_t cause_ns = idle->ns[cause] - (idle_host_ns(idle) - verdict->wait_ns);
    if (percent_of(cause_ns, verdict->whole_ns) >= CAUSE_PERCENT) {
        struct report_finding finding = finding_of(verdict, "host-stall");
        finding.subject = idle_cause_name(report->model, cause);
        finding.action = actions[cause];
        finding.gain_ns = MIN(idle->ns[cause], verdict->gain_ns);
        report_finding(report, finding, "Device %u sat idle for %s while the host was %s.", device_id,
                       TIME_TEXT(finding.gain_ns), finding.subject);
    } else if (verdict->wait_count >= FEWEST_WAITS &&
               percent_of(verdict->wait_ns, verdict->whole_ns) >= BOUND_PERCENT) {
        struct report_finding finding = finding_of(verdict, "idle-gap");
        finding.action = "Report on the capture, or on its timeline or database, to see what the host did.";
        report_finding(
            report, finding,
            "Device %u sat idle for %s, %.0f%% of the time, in %s gaps over 5 us. The input has no launches, "
            "so it does not tell what the device waited for.",
            device_id, TIME_TEXT(verdict->wait_ns), percent_of(verdict->wait_ns, verdict->whole_ns),
            COUNT_TEXT(verdict->wait_count));
    }
}

/* The device takes a moment to start each kernel, so tiny ones leave it idle even with a full queue. */
static void name_tiny_kernels(struct report *report, const struct verdict *verdict)
{
    const struct idle *idle = &verdict->idle;
    double percent = percent_of(idle->dispatch_ns, verdict->whole_ns);
    if (!(percent >= DISPATCH_PERCENT))
        return;
    struct report_finding finding = {
        .code = "tiny-kernels",
        .rank = UNKNOWN,
        .device = idle->activity->device->id,
        .action = "Give each kernel more work: batch small calls into one, or fuse them. A faster host would not help.",
        .gain_ns = idle->dispatch_ns,
        .evidence = {TIME_EVIDENCE("between_kernels_us", idle->dispatch_ns),
                     TIME_EVIDENCE("elapsed_us", verdict->whole_ns)},
    };
    report_finding(
        report, finding,
        "Device %u spent %s, %.0f%% of the time, between kernels that were already queued. They are so short "
        "that starting them takes about as long as running them.",
        idle->activity->device->id, TIME_TEXT(idle->dispatch_ns), percent);
}

static const char *waited_for(enum idle_cause cause)
{
    if (cause < HOST_CAUSES)
        return "host";
    return cause == IDLE_QUEUED ? "device" : NULL;
}

static int answer_sections(struct report *report, struct verdict *verdict)
{
    const struct idle *idle = &verdict->idle;
    uint32_t device_id = idle->activity->device->id;
    wait_place_array places = {0};
    if (wait_places_find(idle, &report->answers.texts, &places))
        return -1;
    if (places.count)
        verdict->longest = places.at[0];
    for (enum idle_cause cause = 0; cause < IDLE_CAUSES; cause++)
        if (idle->ns[cause])
            answer_row(answer_for(&report->answers, &idle_form), WHOLE(device_id), TEXT(waited_for(cause)),
                       TEXT(idle_cause_name(report->model, cause)), WHOLE(idle->ns[cause]),
                       REAL(percent_of(idle->ns[cause], verdict->whole_ns)));
    for (size_t i = 0; report_wants(report, SECTION_WAITS) && i < places.count; i++)
        answer_row(answer_for(&report->answers, &waits_form), WHOLE(device_id), TEXT(places.at[i].name),
                   TEXT(places.at[i].source), WHOLE(places.at[i].gaps), WHOLE(places.at[i].ns));
    array_free(report->model->store, &places);
    return 0;
}

static int judge_device(struct report *report, size_t index, struct verdict *verdict)
{
    *verdict = (struct verdict){.whole_ns = activity_total(&report->activities[index]).whole_ns};
    if (idle_find(&verdict->idle, &report->activities[index]) || answer_sections(report, verdict))
        return -1;
    int64_t stall_ns = shortest_stall_ns(report, verdict->whole_ns);
    if (stalls_recur(&verdict->idle, stall_ns))
        stall_ns = INT64_MAX;
    sum_waits(verdict, stall_ns);
    report->stall_ns[index] = stall_ns;
    return 0;
}

int ask_idle(struct report *report)
{
    const struct model *model = report->model;
    struct answer *causes = answer_for(&report->answers, &idle_form),
                  *waits = answer_for(&report->answers, &waits_form);
    struct verdict worst = {0}, verdict;
    size_t bound_count = 0;
    report->stall_ns = store_alloc(model->store, model->devices.count + 1, sizeof *report->stall_ns);
    if (!report->stall_ns)
        return -1;
    for (size_t i = 0; i < model->devices.count; i++) {
        if (judge_device(report, i, &verdict))
            return -1;
        name_tiny_kernels(report, &verdict);
        bound_count += is_host_bound(&verdict);
        bool is_worse = verdict.gain_ns > worst.gain_ns;
        if (is_host_bound(&verdict) != is_host_bound(&worst))
            is_worse = is_host_bound(&verdict);
        struct verdict *lesser = is_worse ? &worst : &verdict;
        array_free(model->store, &lesser->idle.waits);
        if (is_worse)
            worst = verdict;
    }
    if (bound_count)
        add_lost_overlap(report, &worst);
    if (bound_count && !name_blocking_launches(report, &worst))
        name_host_bound(report, &worst, bound_count);
    if (!bound_count && worst.wait_count)
        name_lesser_waits(report, &worst);
    array_free(model->store, &worst.idle.waits);
    answer_sort(causes, "idle_us");
    answer_sort(waits, "idle_us");
    return 0;
}
