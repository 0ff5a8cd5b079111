/* Ties the model's kernels to the framework's operators and steps that caused them. */
#include "common/search.h"
#include "common/sort.h"
#include "parser/model/framework_stages.h"

static uint32_t call_of_run(const struct operator_run *run)
{
    return run->task ? run->task->call : run->collective->call;
}

uint32_t framework_op_of(const struct model *model, const struct operator_run *run)
{
    const struct framework_launch *launch = framework_launch_of(&model->framework, call_of_run(run));
    return launch ? launch->op : NO_INDEX;
}

uint32_t framework_step_at(const struct framework_layer *layer, int64_t ns)
{
    size_t over = COUNT_LEADING(step, &layer->steps, step->to_ns <= ns);
    if (over == layer->steps.count || ns < layer->steps.at[over].from_ns)
        return NO_INDEX;
    return (uint32_t)over;
}

uint32_t framework_step_of(const struct model *model, const struct operator_run *run)
{
    const struct framework_launch *launch = framework_launch_of(&model->framework, call_of_run(run));
    if (launch && launch->step != NO_INDEX)
        return launch->step;
    return framework_step_at(&model->framework, run->start_ns);
}

/* By time and not by the tree, since backward operators run on threads of their own. */
static uint32_t step_on_host(const struct framework_layer *layer, int64_t ns)
{
    size_t begun = COUNT_LEADING(step, &layer->steps, step->start_ns <= ns);
    if (!begun || ns > layer->steps.at[begun - 1].end_ns)
        return NO_INDEX;
    return (uint32_t)begun - 1;
}

/* The profiler wraps each step in an op of its own. One inside another is no second step. */
static int find_steps(struct model *model)
{
    struct framework_layer *layer = &model->framework;
    array_each(op, &layer->ops) {
        if (!op->is_step || (layer->steps.count && op->start_ns < array_last(&layer->steps)->end_ns))
            continue;
        struct framework_step step = {
            .start_ns = op->start_ns,
            .end_ns = op->end_ns,
            .id = intern(&model->strings, strrchr(model_text(model, op->name), '#') + 1),
        };
        if (array_add(model->store, &layer->steps, step))
            return -1;
    }
    return 0;
}

DEFINE_SORT(sort_steps, struct framework_step, a->start_ns < b->start_ns)

static int number_steps(struct model *model)
{
    struct framework_layer *layer = &model->framework;
    if ((!layer->steps.count && find_steps(model)) || sort_steps(model->store, layer->steps.at, layer->steps.count))
        return -1;
    array_each(step, &layer->steps) {
        uint64_t number;
        if (!parse_u64(model_text(model, step->id), &number) || number > UINT32_MAX)
            number = (uint64_t)(step - layer->steps.at);
        step->number = (uint32_t)number;
    }
    return 0;
}

static void add_effect(uint32_t *effects, uint32_t call, enum call_effect effect)
{
    if (call != NO_INDEX)
        effects[call] = MIN(effects[call], (uint32_t)effect);
}

static int add_collective_effects(const struct model *model, const struct device *device, uint32_t *effects)
{
    struct map first_runs = {0}; /* by call */
    array_each(collective, &device->collectives) {
        uint32_t *run = map_slot(model->store, &first_runs, collective->call);
        if (!run)
            return -1;
        if (*run == NO_INDEX)
            *run = collective->run;
        add_effect(effects, collective->call, collective->run == *run ? CALL_RAN_OPERATOR : CALL_WAS_REPLAYED);
    }
    map_free(model->store, &first_runs);
    return 0;
}

/*
 * Where the call that replayed a graph is not known, its kernels point to the one call that captured them, which did
 * not cause those runs. That shows as the same task of the same call a second time.
 */
static int add_effects(const struct model *model, const struct device *device, uint32_t *effects)
{
    struct map first_tasks = {0}; /* by call, of those in graphs */
    array_each(task, &device->tasks) {
        if (!task_has_flow(model, task))
            continue;
        uint32_t flags = task_op(model, task)->flags;
        add_effect(effects, task->call, flags & OP_DESCRIBED ? CALL_RAN_OPERATOR : CALL_RAN_OTHER_TASK);
        if (!(flags & OP_IN_GRAPH))
            continue;
        uint32_t *index = map_slot(model->store, &first_tasks, task->call);
        if (!index)
            return -1;
        if (*index == NO_INDEX) {
            *index = (uint32_t)(task - device->tasks.at);
            continue;
        }
        const struct task *first = &device->tasks.at[*index];
        if (first->id == task->id && first->stream == task->stream && first->context == task->context)
            add_effect(effects, task->call, CALL_WAS_REPLAYED);
    }
    map_free(model->store, &first_tasks);
    return add_collective_effects(model, device, effects);
}

uint32_t *call_effects(const struct model *model)
{
    uint32_t *effects = store_indexes(model->store, model->calls.count + 1);
    if (!effects)
        return NULL;
    array_each(device, &model->devices)
        if (add_effects(model, device, effects))
            return NULL;
    return effects;
}

/* The cause that the input states for a call, else the one that the times show. */
static struct cause cause_of_call(const struct model *model, struct causes *causes, uint32_t index)
{
    const struct framework_layer *layer = &model->framework;
    const struct call *call = &model->calls.at[index];
    uint32_t stated = map_get(&layer->stated_launches, index);
    if (stated == NO_INDEX)
        return cause_of(causes, map_get(&layer->threads.by_tid, model->sites.at[call->site].thread), call->start_ns);
    return (struct cause){.op = causes->sorted_ops[stated], .ns = layer->ops.at[causes->sorted_ops[stated]].start_ns};
}

static int find_launches(struct model *model, struct causes *causes)
{
    struct framework_layer *layer = &model->framework;
    uint32_t *effects = call_effects(model);
    if (!effects)
        return -1;
    for (uint32_t call = 0; call < model->calls.count; call++) {
        if (effects[call] == NO_INDEX || effects[call] == CALL_WAS_REPLAYED)
            continue;
        struct cause cause = cause_of_call(model, causes, call);
        if (cause.op == NO_INDEX)
            continue;
        struct framework_launch launch = {
            .call = call,
            .op = cause.op,
            .step = step_on_host(layer, cause.ns),
            .is_of_operator = effects[call] == CALL_RAN_OPERATOR,
        };
        if (array_add(model->store, &layer->launches, launch))
            return -1;
    }
    store_free(model->store, effects);
    return 0;
}

/* torch_npu sets an mstx mark from inside an op whose name begins with mstx_. */
static int find_marks(struct model *model, struct causes *causes)
{
    struct framework_layer *layer = &model->framework;
    array_each(mark, &model->user_marks) {
        if (!mark->is_extended)
            continue;
        uint32_t op = cause_of(causes, map_get(&layer->threads.by_tid, mark->thread), mark->start_ns).op;
        while (op != NO_INDEX && !starts_with(model_text(model, layer->ops.at[op].name), "mstx_"))
            op = layer->ops.at[op].parent;
        struct framework_mark tie = {.mark_id = mark->id, .op = op};
        if (op != NO_INDEX && array_add(model->store, &layer->marks, tie))
            return -1;
    }
    return 0;
}

struct kernel {
    const struct framework_launch *launch;
    int64_t start_ns, end_ns;
    bool on_ai_core;
};

/* Visits what the ops launched. A collective counts once, as a whole, and not again by its tasks. */
static void visit_kernels(struct model *model, void (*visit)(struct framework_layer *, const struct kernel *))
{
    struct framework_layer *layer = &model->framework;
    string_id ai_core = intern(&model->strings, "AI_CORE");
    array_each(device, &model->devices) {
        array_each(task, &device->tasks) {
            const struct framework_launch *launch = framework_launch_of(layer, task->call);
            if (launch && task_has_flow(model, task) && !(task_op(model, task)->flags & OP_TRANSFER))
                visit(layer, &(struct kernel){.launch = launch,
                                              .start_ns = task->start_ns,
                                              .end_ns = task->end_ns,
                                              .on_ai_core = task_kind(model, task) == ai_core});
        }
        array_each(collective, &device->collectives) {
            const struct framework_launch *launch = framework_launch_of(layer, collective->call);
            if (launch)
                visit(layer, &(struct kernel){
                                 .launch = launch, .start_ns = collective->start_ns, .end_ns = collective->end_ns});
        }
    }
}

static void add_cost(struct framework_layer *layer, const struct kernel *kernel)
{
    struct op_cost *cost = &layer->costs[kernel->launch->op];
    cost->self_ns[ALL_CORES] += kernel->end_ns - kernel->start_ns;
    if (kernel->on_ai_core)
        cost->self_ns[AI_CORE_ONLY] += kernel->end_ns - kernel->start_ns;
}

int framework_add_up(struct model *model)
{
    struct framework_layer *layer = &model->framework;
    store_free(model->store, layer->call_launches);
    layer->call_launches = store_indexes(model->store, model->calls.count + 1);
    if (!layer->call_launches)
        return -1;
    array_each(launch, &layer->launches) {
        layer->call_launches[launch->call] = (uint32_t)(launch - layer->launches.at);
        layer->ops.at[launch->op].launches = true;
    }
    visit_kernels(model, add_cost);
    /* Children follow their parent, so a backward pass has finished an op when it reaches it. */
    for (size_t op = layer->ops.count; op-- > 0;)
        for (size_t filter = 0; filter < CORE_FILTERS; filter++) {
            uint32_t parent = layer->ops.at[op].parent;
            layer->costs[op].total_ns[filter] += layer->costs[op].self_ns[filter];
            if (parent != NO_INDEX)
                layer->costs[parent].total_ns[filter] += layer->costs[op].total_ns[filter];
        }
    return 0;
}

static void widen_step(struct framework_layer *layer, const struct kernel *kernel)
{
    if (kernel->launch->step == NO_INDEX)
        return;
    struct framework_step *step = &layer->steps.at[kernel->launch->step];
    step->from_ns = MIN(step->from_ns, kernel->start_ns);
    step->to_ns = MAX(step->to_ns, kernel->end_ns);
    layer->steps_have_ranges = true;
}

/*
 * As in torch_npu, a range runs from a step's first kernel to the later of its last kernel and its end on the host.
 * Where two would overlap, the earlier step has the time.
 */
static void set_step_ranges(struct model *model)
{
    struct framework_layer *layer = &model->framework;
    array_each(step, &layer->steps) {
        step->from_ns = INT64_MAX;
        step->to_ns = step->end_ns;
    }
    visit_kernels(model, widen_step);
    int64_t taken_ns = INT64_MIN;
    array_each(step, &layer->steps) {
        if (step->from_ns == INT64_MAX)
            step->from_ns = step->start_ns;
        step->from_ns = MAX(step->from_ns, taken_ns);
        step->to_ns = MAX(step->from_ns, step->to_ns);
        taken_ns = step->to_ns;
    }
}

int framework_finish(struct model *model)
{
    struct causes causes;
    if (framework_build_tree(model, &causes) || number_steps(model) || find_launches(model, &causes) ||
        find_marks(model, &causes) || allocator_finish(model, &causes))
        return -1;
    if (model->framework.tensors && tensor_timeline_make(model, &causes))
        return -1;
    causes_free(model->store, &causes);
    if (framework_add_up(model))
        return -1;
    set_step_ranges(model);
    return 0;
}
