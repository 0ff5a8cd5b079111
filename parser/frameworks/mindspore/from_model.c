/* A rank from one device of a capture. */
#include "parser/frameworks/mindspore/rank.h"

#include "parser/model/pmu.h"

static struct run task_run(const struct rank *rank, const struct task *task)
{
    return (struct run){.start_ns = task->start_ns,
                        .end_ns = task->end_ns,
                        .op = task->op,
                        .task = task->id,
                        .stream = task->stream,
                        .kind = run_kind_of(rank_text(rank, rank->ops.at[task->op].core_type))};
}

/* A collective becomes an operator of its own, on the stream of the task that it starts with. */
static int collective_run(struct rank *rank, const struct collective *collective, const struct task *first,
                          struct run *run)
{
    const struct collective_launch *launch = &rank->model->collective_launches.at[collective->launch];
    *run = (struct run){.start_ns = collective->start_ns,
                        .end_ns = collective->end_ns,
                        .op = (uint32_t)rank->ops.count,
                        .task = first ? first->id : NO_INDEX,
                        .stream = first ? first->stream : NO_INDEX,
                        .kind = RUN_COMMUNICATION};
    return array_add(rank->store, &rank->ops,
                     (struct op){.name = collective->name,
                                 .type = launch->type,
                                 .core_type = intern(rank->strings, "HCCL"),
                                 .described_model_id = launch->model_id});
}

static int add_runs(struct rank *rank)
{
    const struct device *device = rank->device;
    const struct task **first_tasks = store_alloc(rank->store, device->collectives.count + 1, sizeof *first_tasks);
    if (!first_tasks || array_reserve(rank->store, &rank->runs, device->operators.count))
        return -1;
    array_each(part, &device->collective_tasks)
        if (!first_tasks[part->collective] && part->task.start_ns >= device->collectives.at[part->collective].start_ns)
            first_tasks[part->collective] = &part->task;
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run source = operator_at(device, row);
        struct run *run = &rank->runs.at[rank->runs.count++];
        if (source.task)
            *run = task_run(rank, source.task);
        else if (collective_run(rank, source.collective, first_tasks[source.collective - device->collectives.at], run))
            return -1;
        run->wait_ns = operator_wait_ns(device, row);
    }
    array_each(task, &device->open_tasks)
        if (task_op(rank->model, task)->flags & OP_LISTED &&
            array_add(rank->store, &rank->open_runs, task_run(rank, task)))
            return -1;
    return 0;
}

/* PMU_COLUMNS if the plan shows neither name. */
static size_t shown_column(const struct pmu_plan *plan, const char *name, const char *name_with_side)
{
    for (size_t i = 0; plan && i < plan->count; i++) {
        const struct pmu_column *column = &plan->columns[i];
        if (column->shown && (strcmp(column->title, name) == 0 || strcmp(column->title, name_with_side) == 0))
            return i;
    }
    return PMU_COLUMNS;
}

static int add_flops(struct rank *rank)
{
    size_t cube = shown_column(rank->model->pmu, "cube_fops", "aic_cube_fops");
    size_t vector = shown_column(rank->model->pmu, "vector_fops", "aiv_vector_fops");
    for (size_t row = 0; cube < PMU_COLUMNS && vector < PMU_COLUMNS && row < rank->runs.count; row++) {
        const struct task *task = operator_at(rank->device, row).task;
        struct pmu_values values;
        struct flops flops = {NAN, NAN};
        if (task && pmu_evaluate(rank->model, rank->device, task, false, &values))
            flops = (struct flops){values.at[cube], values.at[vector]};
        if (array_add(rank->store, &rank->flops, flops))
            return -1;
    }
    return 0;
}

/* Where no task is known as an AI CPU operator, the AI CPU's own records still tell what it ran. */
static int add_aicpu_records(struct rank *rank)
{
    array_each(run, &rank->runs)
        if (run->kind == RUN_AICPU)
            return 0;
    array_each(run, &rank->device->aicpu.runs) {
        const char *name = rank_text(rank, run->name), *part = path_name(name);
        string_id type = run->name == UNKNOWN_TEXT ? intern_printf(rank->strings, "%u_%u", run->stream, run->task)
                                                   : intern_bytes(rank->strings, part, strcspn(part, "-"));
        struct aicpu_row row = {type, run->total_ns, run->dispatch_ns, run->start_ns, run->end_ns};
        if (array_add(rank->store, &rank->aicpu_rows, row))
            return -1;
    }
    return 0;
}

/* In the JOB layout the framework names the operators at the marks. */
static void take_points(struct rank *rank)
{
    enum { FORWARD_TAG = 1, BACKWARD_TAG };
    string_id first = map_get(&rank->device->graph.points, FORWARD_TAG);
    string_id last = map_get(&rank->device->graph.points, BACKWARD_TAG);
    if (first != NO_INDEX && last != NO_INDEX) {
        rank->forward_start = first;
        rank->backward_end = last;
    }
}

int rank_from_model(struct rank *rank, struct model *model, const struct device *device)
{
    rank->model = model;
    rank->device = device;
    rank->step_spans = device->step_spans.at;
    memcpy(rank->overlap, device->overlap, sizeof rank->overlap);
    take_points(rank);
    array_each(op, &model->ops)
        if (array_add(rank->store, &rank->ops, *op))
            return -1;
    array_each(step, &device->step_trace)
        if (array_add(rank->store, &rank->steps, *step))
            return -1;
    return add_runs(rank) || add_flops(rank) || add_aicpu_records(rank) ? -1 : 0;
}
