/* Ties the capture's kernels to the operators and steps that caused them. */
#include "parser/frameworks/pytorch/profile.h"

struct tying {
    struct torch_profile *profile;
    string_id ai_core;
    struct interval *step_kernels; /* by step; ends at 0 while it has none */
};

/*
 * Until a call is looked at, its entry in call_launches says what it put on a device; the lowest value wins. The
 * kernels of a replayed graph all point to the one call that captured them, which did not cause those runs.
 */
enum { WAS_REPLAYED, RAN_OPERATOR, RAN_OTHER_TASK };

static void mark_call(struct torch_profile *profile, uint32_t call, uint32_t mark)
{
    if (call != NO_INDEX)
        profile->call_launches[call] = MIN(profile->call_launches[call], mark);
}

static int mark_calls(struct torch_profile *profile, const struct device *device)
{
    const struct model *model = profile->model;
    struct map first_tasks = {0}; /* by call, of those in graphs */
    array_each(task, &device->tasks) {
        if (!task_has_flow(model, task))
            continue;
        mark_call(profile, task->call, task_op(model, task)->flags & OP_DESCRIBED ? RAN_OPERATOR : RAN_OTHER_TASK);
        if (!(task_op(model, task)->flags & OP_IN_GRAPH))
            continue;
        uint32_t *index = map_slot(model->store, &first_tasks, task->call);
        if (!index)
            return -1;
        const struct task *first = *index == NO_INDEX ? NULL : &device->tasks.at[*index];
        if (!first)
            *index = (uint32_t)(task - device->tasks.at);
        else if (first->id == task->id && first->stream == task->stream && first->context == task->context)
            mark_call(profile, task->call, WAS_REPLAYED);
    }
    array_each(collective, &device->collectives)
        mark_call(profile, model->collective_launches.at[collective->launch].call,
                  collective->run > 1 ? WAS_REPLAYED : RAN_OPERATOR);
    map_free(model->store, &first_tasks);
    return 0;
}

/* By time and not by the tree, since backward operators run on threads of their own. */
static uint32_t step_on_host(const struct torch_profile *profile, int64_t ns)
{
    size_t low = 0, high = profile->steps.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (profile->ops.at[profile->steps.at[middle].op].start_ns <= ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low && ns <= profile->ops.at[profile->steps.at[low - 1].op].end_ns ? (uint32_t)low - 1 : NO_INDEX;
}

static int find_launches(struct torch_profile *profile)
{
    const struct model *model = profile->model;
    for (uint32_t index = 0; index < model->calls.count; index++) {
        const struct call *call = &model->calls.at[index];
        uint32_t mark = profile->call_launches[index];
        profile->call_launches[index] = NO_INDEX;
        if (mark == NO_INDEX || mark == WAS_REPLAYED)
            continue;
        uint32_t thread = map_get(&profile->thread_ids, model->sites.at[call->site].thread);
        struct cause cause =
            thread == NO_INDEX ? (struct cause){.op = NO_INDEX} : torch_cause(profile, thread, call->start_ns);
        if (cause.op == NO_INDEX)
            continue;
        profile->ops.at[cause.op].launches = true;
        profile->call_launches[index] = (uint32_t)profile->launches.count;
        if (array_add(model->store, &profile->launches,
                      (struct torch_launch){index, cause.op, step_on_host(profile, cause.ns), mark == RAN_OPERATOR}))
            return -1;
    }
    return 0;
}

static int find_marks(struct torch_profile *profile)
{
    const struct model *model = profile->model;
    array_each(mark, &model->user_marks) {
        uint32_t thread = map_get(&profile->thread_ids, mark->thread);
        uint32_t op =
            mark->is_extended && thread != NO_INDEX ? torch_cause(profile, thread, mark->start_ns).op : NO_INDEX;
        while (op != NO_INDEX && !starts_with(model_text(model, profile->ops.at[op].name), "mstx_"))
            op = profile->ops.at[op].parent;
        if (op != NO_INDEX &&
            array_add(model->store, &profile->marks, (struct torch_mark){(uint32_t)(mark - model->user_marks.at), op}))
            return -1;
    }
    return 0;
}

static void add_kernel(struct tying *tying, uint32_t call, struct interval kernel, bool on_ai_core)
{
    struct torch_profile *profile = tying->profile;
    const struct torch_launch *launch = torch_launch_of(profile, call);
    if (!launch)
        return;
    struct op_cost *cost = &profile->costs[launch->op];
    cost->self_ns[ALL_CORES] += kernel.end_ns - kernel.start_ns;
    cost->self_ns[AI_CORE_ONLY] += on_ai_core ? kernel.end_ns - kernel.start_ns : 0;
    if (launch->step == NO_INDEX)
        return;
    struct interval *range = &tying->step_kernels[launch->step];
    range->start_ns = range->end_ns ? MIN(range->start_ns, kernel.start_ns) : kernel.start_ns;
    range->end_ns = MAX(range->end_ns, kernel.end_ns);
    profile->steps_have_ranges = true;
}

static void add_kernels(struct tying *tying)
{
    const struct model *model = tying->profile->model;
    array_each(device, &model->devices) {
        /* A collective counts once, as a whole, and not again by its tasks. */
        array_each(task, &device->tasks)
            if (task_has_flow(model, task) && !(task_op(model, task)->flags & OP_TRANSFER))
                add_kernel(tying, task->call, (struct interval){task->start_ns, task->end_ns},
                           task_kind(model, task) == tying->ai_core);
        array_each(collective, &device->collectives)
            add_kernel(tying, model->collective_launches.at[collective->launch].call,
                       (struct interval){collective->start_ns, collective->end_ns}, false);
    }
}

/* Children follow their parent, so a backward pass has finished an op when it reaches it. */
static void total_costs(struct torch_profile *profile)
{
    for (size_t op = profile->ops.count; op-- > 0;)
        for (size_t filter = 0; filter < CORE_FILTERS; filter++) {
            uint32_t parent = profile->ops.at[op].parent;
            profile->costs[op].total_ns[filter] += profile->costs[op].self_ns[filter];
            if (parent != NO_INDEX)
                profile->costs[parent].total_ns[filter] += profile->costs[op].total_ns[filter];
        }
}

static int find_steps(struct torch_profile *profile)
{
    struct model *model = profile->model;
    array_each(op, &profile->ops) {
        if (!op->is_step ||
            (profile->steps.count && op->start_ns < profile->ops.at[array_last(&profile->steps)->op].end_ns))
            continue;
        struct torch_step step = {
            .op = (uint32_t)(op - profile->ops.at),
            .id = intern(&model->strings, strrchr(model_text(model, op->name), '#') + 1),
        };
        if (array_add(model->store, &profile->steps, step))
            return -1;
    }
    return 0;
}

/* From a step's first kernel to the later of its last kernel and its end on the host. The earlier step wins a tie. */
static void set_ranges(const struct tying *tying)
{
    struct torch_profile *profile = tying->profile;
    int64_t taken_ns = INT64_MIN;
    array_each(step, &profile->steps) {
        const struct torch_op *op = &profile->ops.at[step->op];
        struct interval kernels = tying->step_kernels[step - profile->steps.at];
        step->from_ns = MAX(taken_ns, kernels.end_ns ? kernels.start_ns : op->start_ns);
        step->to_ns = taken_ns = MAX(step->from_ns, MAX(kernels.end_ns, op->end_ns));
    }
}

int torch_tie_kernels(struct torch_profile *profile)
{
    struct model *model = profile->model;
    struct tying tying = {profile, .ai_core = intern(&model->strings, "AI_CORE")};
    if (find_steps(profile) || !(profile->call_launches = store_indexes(model->store, model->calls.count + 1)) ||
        !(tying.step_kernels = store_alloc(model->store, profile->steps.count + 1, sizeof *tying.step_kernels)))
        return -1;
    array_each(device, &model->devices)
        if (mark_calls(profile, device))
            return -1;
    if (find_launches(profile) || find_marks(profile))
        return -1;
    add_kernels(&tying);
    total_costs(profile);
    set_ranges(&tying);
    return 0;
}
