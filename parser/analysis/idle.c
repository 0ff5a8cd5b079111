/* Tells the gaps in which a device waited for the host from those in which it had work queued. */
#include "parser/analysis/idle.h"

#include "parser/analysis/statistics.h"

/* In real 910B captures a queued kernel follows the one before within about 2 us. */
enum { LONGEST_QUEUED_NS = 5000 };
enum { LATENCY_SAMPLES = 1024, LATENCY_PERCENTILE = 10 };

struct judging {
    struct idle *idle;
    const struct model *model;
    const struct device *device;
    interval_array replays; /* the calls that run a graph, on the device's clock */
    int64_t queued_ns[LATENCY_SAMPLES];
    size_t queued_count;
};

/* No kernel starts before its launch does, so the most negative delay is how far the two clocks differ at least. */
static void measure_launches(struct idle *idle, const struct model *model, const struct device *device)
{
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        const struct call *launch = run_launch(model, run);
        if (!launch)
            continue;
        idle->launch_count++;
        idle->clock_offset_ns = MIN(idle->clock_offset_ns, run.start_ns - launch->start_ns);
    }
}

/* aclmdlExecute, aclmdlRIExecuteAsync, ModelExecute and their like. */
static bool runs_graph(const char *name)
{
    return strstr(name, "Execute") && (strstr(name, "mdl") || strstr(name, "Model") || strstr(name, "Graph"));
}

static int find_replays(struct judging *judging)
{
    const struct model *model = judging->model;
    int64_t offset_ns = judging->idle->clock_offset_ns;
    bool *is_replay = store_alloc(model->store, model->sites.count + 1, sizeof *is_replay);
    if (!is_replay)
        return -1;
    for (size_t i = 0; i < model->sites.count; i++)
        is_replay[i] = runs_graph(model_text(model, model->sites.at[i].name));
    /* A synchronous one lasts as long as its graph, and only its start is the launch. */
    array_each(call, &model->calls) {
        int64_t start_ns = call->start_ns + offset_ns;
        if (is_replay[call->site] && intervals_unite(model->store, &judging->replays, start_ns, start_ns + 1))
            return -1;
    }
    store_free(model->store, is_replay);
    return 0;
}

static bool waited_for_host(struct judging *judging, struct interval gap, uint32_t row)
{
    const struct model *model = judging->model;
    struct operator_run next = operator_at(judging->device, row);
    const struct call *launch = run_launch(model, next);
    if (launch)
        return launch->end_ns + judging->idle->clock_offset_ns > gap.start_ns;
    if (gap.end_ns - gap.start_ns <= LONGEST_QUEUED_NS)
        return false;
    if (run_is_replayed(model, next) && judging->replays.count)
        return intervals_touch(&judging->replays, gap.start_ns, gap.end_ns);
    /* The host has no part in what happens within one replay. */
    if (run_is_replayed(model, next) && row && run_is_replayed(model, operator_at(judging->device, row - 1)) &&
        operator_step(judging->device, row) == operator_step(judging->device, row - 1))
        return false;
    judging->idle->assumed_count++;
    return true;
}

/* `row` is the first operator from the gap's end on. On a 910 a collective that is no operator may end the gap. */
static int judge_gap(struct judging *judging, struct interval gap, uint32_t row)
{
    struct idle *idle = judging->idle;
    const struct device *device = judging->device;
    bool ends_gap = row < device->operators.count && operator_at(device, row).start_ns == gap.end_ns;
    if (!ends_gap) {
        idle->ns[IDLE_UNEXPLAINED] += gap.end_ns - gap.start_ns;
        return 0;
    }
    if (waited_for_host(judging, gap, row))
        return array_add(judging->model->store, &idle->waits, (struct host_wait){.time = gap, .next_row = row});
    idle->ns[IDLE_QUEUED] += gap.end_ns - gap.start_ns;
    if (gap.end_ns - gap.start_ns > LONGEST_QUEUED_NS)
        return 0;
    idle->dispatch_ns += gap.end_ns - gap.start_ns;
    if (judging->queued_count < LATENCY_SAMPLES)
        judging->queued_ns[judging->queued_count++] = gap.end_ns - gap.start_ns;
    return 0;
}

int idle_find(struct idle *idle, const struct activity *activity)
{
    const struct device *device = activity->device;
    const interval_array *busy = &activity->busy.set;
    struct judging judging = {.idle = idle, .model = activity->model, .device = device};
    *idle = (struct idle){.activity = activity};
    if (busy->count < 2)
        return 0;
    measure_launches(idle, activity->model, device);
    if (idle->launch_count < device->operators.count && find_replays(&judging))
        return -1;
    uint32_t row = 0;
    for (size_t i = 1; i < busy->count; i++) {
        struct interval gap = {.start_ns = busy->at[i - 1].end_ns, .end_ns = busy->at[i].start_ns};
        while (row < device->operators.count && operator_at(device, row).start_ns < gap.end_ns)
            row++;
        if (!intervals_touch(&device->holes, gap.start_ns, gap.end_ns - 1) && judge_gap(&judging, gap, row))
            return -1;
    }
    if (judging.queued_count)
        idle->latency_ns =
            select_value(judging.queued_ns, judging.queued_count, judging.queued_count * LATENCY_PERCENTILE / 100);
    array_free(activity->model->store, &judging.replays);
    return idle_attribute(idle);
}

const char *idle_cause_name(const struct model *model, enum idle_cause cause)
{
    static const char *const names[IDLE_CAUSES] = {
        [IDLE_GARBAGE] = "collecting garbage",
        [IDLE_COMPILING] = "compiling",
        [IDLE_DATA] = "loading data",
        [IDLE_ALLOCATING] = "allocating",
        [IDLE_SYNCHRONISING] = "synchronising",
        [IDLE_LAUNCHING] = "launching",
        [IDLE_FRAMEWORK] = "framework operators",
        [IDLE_PROGRAM] = "outside CANN",
        [IDLE_UNSEEN] = "not recorded",
        [IDLE_QUEUED] = "work was queued",
        [IDLE_UNEXPLAINED] = "no operator follows",
    };
    return cause == IDLE_PROGRAM && model->framework.ops.count ? "Python" : names[cause];
}

int64_t idle_host_ns(const struct idle *idle)
{
    int64_t ns = 0;
    for (enum idle_cause cause = 0; cause < HOST_CAUSES; cause++)
        ns += idle->ns[cause];
    return ns;
}
