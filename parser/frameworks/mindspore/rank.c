#include "parser/frameworks/mindspore/rank.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* In the JOB layout the framework names the operators at these tags of a step. */
enum { FORWARD_TAG = 1, BACKWARD_TAG = 2 };

/* Releases of CANN differ in their word for a collective. */
static enum run_kind run_kind_of(const char *task_type)
{
    if (strcasecmp(task_type, "HCCL") == 0 || strcasecmp(task_type, "COMMUNICATION") == 0)
        return RUN_COMMUNICATION;
    if (strcasecmp(task_type, "AI_CPU") == 0)
        return RUN_AICPU;
    return RUN_COMPUTE;
}

struct run run_of_task(const struct rank_writer *rank, const struct task *task)
{
    const struct op *op = task_op(rank->model, task);
    return (struct run){
        .start_ns = task->start_ns,
        .end_ns = task->end_ns,
        .op = op,
        .name = op->name,
        .core_type = op->core_type,
        .model_id = op->described_model_id,
        .task = task->id,
        .stream = task->stream == NO_STREAM ? NO_INDEX : task->stream,
        .kind = rank->kinds[task->op],
    };
}

/* A collective has the ids of the task that it starts with, or those that a table states. */
static struct run run_of_collective(const struct rank_writer *rank, const struct collective *collective)
{
    const struct collective_launch *launch = &rank->model->collective_launches.at[collective->launch];
    const struct task *first = rank->first_tasks[collective - rank->device->collectives.at];
    struct run run = {
        .start_ns = collective->start_ns,
        .end_ns = collective->end_ns,
        .op = &rank->model->ops.at[launch->op],
        .name = collective->name,
        .core_type = rank->collective_core,
        .model_id = launch->model_id,
        .task = NO_INDEX,
        .stream = NO_INDEX,
        .kind = RUN_COMMUNICATION,
    };
    if (first) {
        run.task = first->id;
        run.stream = first->stream;
    } else if (launch->stated.is_given) {
        run.core_type = run.op->core_type;
        run.task = launch->stated.task;
        run.stream = launch->stated.stream;
    }
    return run;
}

struct run run_at(const struct rank_writer *rank, size_t row)
{
    struct operator_run run = operator_at(rank->device, row);
    if (run.task)
        return run_of_task(rank, run.task);
    return run_of_collective(rank, run.collective);
}

bool rank_input(const struct rank_writer *rank, const char *pattern, struct path *path)
{
    struct error too_long;
    return rank->folder && !path_format(path, &too_long, "%s/%s", rank->folder, rank_file(pattern, rank->id).text) &&
           access(path->text, F_OK) == 0;
}

/* MindSpore puts the path of cells before an operator's name. Any other slash is just part of a name. */
static bool has_scopes(const char *name)
{
    return starts_with(name, "Default") || starts_with(name, "Gradients") || starts_with(name, "recompute_Default");
}

static int add_named_op(struct rank_writer *rank, struct strings *strings, string_id name_id, size_t first_row)
{
    const char *name = rank_text(rank, name_id), *part = name;
    struct named_op named = {
        .name = name_id, .first_row = (uint32_t)first_row, .first_scope = (uint32_t)rank->scopes.count};
    for (const char *end; (end = strchr(part, '/')); part = end + 1)
        if (has_scopes(name) &&
            array_add(rank->store, &rank->scopes, intern_bytes(strings, part, (size_t)(end - part))))
            return -1;
    named.scope_count = (uint32_t)rank->scopes.count - named.first_scope;
    named.short_name = intern(strings, part);
    rank->named_op_of[name_id] = (uint32_t)rank->named_ops.count;
    return array_add(rank->store, &rank->named_ops, named);
}

static int by_name(const void *a, const void *b, void *rank)
{
    return strcmp(rank_text(rank, ((const struct named_op *)a)->name),
                  rank_text(rank, ((const struct named_op *)b)->name));
}

static int group_by_name(struct rank_writer *rank, struct strings *strings)
{
    rank->named_op_of = store_indexes(rank->store, rank->model->strings.all.count);
    if (!rank->named_op_of)
        return -1;
    for (size_t row = 0; row < run_count(rank); row++) {
        struct run run = run_at(rank, row);
        if (rank->named_op_of[run.name] == NO_INDEX && add_named_op(rank, strings, run.name, row))
            return -1;
        struct named_op *named = &rank->named_ops.at[rank->named_op_of[run.name]];
        named->count++;
        named->total_ns = add_saturating(named->total_ns, run.end_ns - run.start_ns);
    }
    if (rank->named_ops.count)
        qsort_r(rank->named_ops.at, rank->named_ops.count, sizeof *rank->named_ops.at, by_name, rank);
    for (size_t i = 0; i < rank->named_ops.count; i++)
        rank->named_op_of[rank->named_ops.at[i].name] = (uint32_t)i;
    return 0;
}

static const struct traced_step *first_step_with_marks(const struct device *device)
{
    array_each(step, &device->step_trace)
        if (step->forward_ns != NO_TIME && step->backward_ns != NO_TIME)
            return step;
    return NULL;
}

/* The last operator to start at or before the forward mark, and the last to end before the backward mark. */
static void find_points(struct rank_writer *rank)
{
    const struct traced_step *step = first_step_with_marks(rank->device);
    struct run first = {0}, last = {0};
    for (size_t row = 0; step && row < run_count(rank); row++) {
        struct run run = run_at(rank, row);
        if (run.start_ns > step->backward_ns)
            break;
        /* Where nothing ran before the mark, the pass starts with what follows it. */
        if (run.start_ns <= step->forward_ns || !first.op)
            first = run;
        if (run.end_ns <= step->backward_ns && (!last.op || run.end_ns >= last.end_ns))
            last = run;
    }
    if (first.op && last.op) {
        rank->forward_start = first.name;
        rank->backward_end = last.name;
    }
}

int rank_index(struct rank_writer *rank, struct strings *strings)
{
    const struct model *model = rank->model;
    const struct device *device = rank->device;
    rank->collective_core = intern(strings, "HCCL");
    rank->kinds = store_alloc(rank->store, model->ops.count, sizeof *rank->kinds);
    rank->first_tasks = store_alloc(rank->store, device->collectives.count + 1, sizeof *rank->first_tasks);
    if (!rank->kinds || !rank->first_tasks)
        return -1;
    for (size_t op = 0; op < model->ops.count; op++)
        rank->kinds[op] = (uint8_t)run_kind_of(model_text(model, model->ops.at[op].core_type));
    array_each(part, &device->collective_tasks)
        if (!rank->first_tasks[part->collective] &&
            part->task.start_ns >= device->collectives.at[part->collective].start_ns)
            rank->first_tasks[part->collective] = &part->task;

    string_id forward = map_get(&device->graph.points, FORWARD_TAG);
    string_id backward = map_get(&device->graph.points, BACKWARD_TAG);
    if (forward != NO_INDEX && backward != NO_INDEX) {
        rank->forward_start = forward;
        rank->backward_end = backward;
    }
    if (rank->forward_start == UNKNOWN_TEXT)
        find_points(rank);
    return group_by_name(rank, strings);
}

/* The next item of a list that is joined by ';'. A list that has run out gives N/A. */
static json_t *next_item(const char **list)
{
    if (!*list)
        return json_string("N/A");
    size_t length = strcspn(*list, ";");
    json_t *item = string_json(*list, length);
    if ((*list)[length])
        *list += length + 1;
    else
        *list = NULL;
    return item;
}

json_t *tensors_json(const struct rank_writer *rank, const struct tensor_texts *texts)
{
    json_t *tensors = json_array();
    if (texts->formats == UNKNOWN_TEXT && texts->data_types == UNKNOWN_TEXT && texts->shapes == UNKNOWN_TEXT)
        return tensors;
    const char *formats = rank_text(rank, texts->formats), *types = rank_text(rank, texts->data_types),
               *shapes = rank_text(rank, texts->shapes);
    while (formats || types || shapes) {
        json_t *tensor = json_pack("{so so so}", "format", next_item(&formats), "data_type", next_item(&types), "shape",
                                   next_item(&shapes));
        if (json_array_append_new(tensors, tensor)) {
            json_decref(tensors);
            return NULL;
        }
    }
    return tensors;
}
