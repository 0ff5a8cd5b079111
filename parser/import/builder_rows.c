/* Joins the rows of a table of operators to the same runs in a timeline or a database. */
#include <stdlib.h>

#include "parser/import/builder.h"

/* Older exports passed times through doubles, which hold a time since 1970 to within 250 ns. */
enum { MATCH_NS = 300, MOST_AT_ONCE = 256 };

void builder_set_rows_aside(struct builder *builder)
{
    builder->has_rows = true;
    array_each(entry, &builder->devices) {
        struct added_device *added = *entry;
        added->task_rows = added->tasks;
        added->collective_rows = added->collectives;
        added->tasks = (added_task_array){0};
        added->collectives = (added_collective_array){0};
    }
}

void builder_keep_only_rows(struct builder *builder)
{
    struct model *model = builder->model;
    model->framework = (struct framework_layer){.settings = model->framework.settings};
    model->user_marks.count = builder->calls.count = builder->ties.count = 0;
    model->absent |= PART_MARKS;
    array_each(entry, &builder->devices) {
        struct added_device *added = *entry;
        added->tasks.count = added->collectives.count = added->device.open_collectives.count = 0;
        added->device.open_tasks.count = added->device.collective_tasks.count = added->device.ranges.count = 0;
    }
}

/* How far apart a row and a task are, or INT64_MAX if they cannot be the same run. */
static int64_t distance_ns(const struct task *row, const struct task *task)
{
    if ((row->stream != NO_STREAM && row->stream != task->stream) || (row->id != NO_INDEX && row->id != task->id))
        return INT64_MAX;
    return llabs(row->start_ns - task->start_ns) + llabs(row->end_ns - task->end_ns);
}

/* The task that no earlier row has taken and that is most like this one, or NULL. */
static struct task *find_task(const struct model *model, added_task_array *tasks, const struct task *row)
{
    struct task *nearest = NULL;
    int64_t least_ns = INT64_MAX;
    size_t first = COUNT_LEADING(added, tasks, added->task.start_ns < row->start_ns - MATCH_NS);
    for (size_t i = first; i < MIN(tasks->count, first + MOST_AT_ONCE); i++) {
        struct task *task = &tasks->at[i].task;
        if (task->start_ns > row->start_ns + MATCH_NS)
            break;
        if (task->op == NO_INDEX || task_name(model, task) != task_op(model, row)->name)
            continue;
        if (distance_ns(row, task) < least_ns) {
            least_ns = distance_ns(row, task);
            nearest = task;
        }
    }
    return nearest;
}

static int join_task(struct builder *builder, struct task *row, struct task *task)
{
    const struct op *seen = task_op(builder->model, task);
    struct op op = *task_op(builder->model, row);
    op.flags |= seen->flags & OP_IN_GRAPH;
    op.host_type = seen->host_type;
    op.model_id = seen->model_id;
    row->op = builder_op(builder, &op);
    row->call = task->call;
    row->stream = task->stream;
    row->id = task->id;
    row->batch = task->batch;
    row->context = task->context;
    task->op = NO_INDEX;
    if (row->op == NO_INDEX)
        return -1;
    return 0;
}

/* An operator without a row was taken out of the table by its user, and stays out. */
static int join_tasks(struct builder *builder, struct added_device *added)
{
    const struct model *model = builder->model;
    array_each(row, &added->task_rows) {
        struct task *task = find_task(model, &added->tasks, &row->task);
        if (task && join_task(builder, &row->task, task))
            return -1;
    }
    KEEP_IF(&added->tasks, other, other->task.op != NO_INDEX && !(task_op(model, &other->task)->flags & OP_LISTED));
    array_each(other, &added->tasks)
        if (array_add(model->store, &added->task_rows, *other))
            return -1;
    array_free(model->store, &added->tasks);
    added->tasks = added->task_rows;
    return 0;
}

/* Tables have the full name of a collective, or in some releases only the name of its launch. */
static struct collective *find_collective(const struct model *model, added_collective_array *collectives,
                                          const struct collective *row)
{
    size_t first = COUNT_LEADING(added, collectives, added->collective.start_ns < row->start_ns - MATCH_NS);
    for (size_t i = first; i < MIN(collectives->count, first + MOST_AT_ONCE); i++) {
        struct collective *collective = &collectives->at[i].collective;
        if (collective->start_ns > row->start_ns + MATCH_NS)
            break;
        if (collective->launch != NO_INDEX &&
            (collective->name == row->name || model->collective_launches.at[collective->launch].name == row->name))
            return collective;
    }
    return NULL;
}

static void join_collective(struct model *model, struct collective *row, struct collective *collective)
{
    struct collective_launch *launch = &model->collective_launches.at[collective->launch];
    launch->type = model->collective_launches.at[row->launch].type;
    row->launch = collective->launch;
    if (strlen(model_text(model, row->group)) <= GROUP_DIGITS)
        row->group = collective->group;
    launch->group = row->group;
    collective->launch = NO_INDEX;
}

static int join_collectives(struct model *model, struct added_device *added)
{
    array_each(row, &added->collective_rows) {
        struct collective *collective = find_collective(model, &added->collectives, &row->collective);
        if (collective)
            join_collective(model, &row->collective, collective);
    }
    array_each(other, &added->collectives) {
        uint32_t launch = other->collective.launch;
        if (launch != NO_INDEX && model->collective_launches.at[launch].is_from_aicpu &&
            array_add(model->store, &added->collective_rows, *other))
            return -1;
    }
    array_free(model->store, &added->collectives);
    added->collectives = added->collective_rows;
    return 0;
}

int builder_join_rows(struct builder *builder)
{
    struct store *store = builder->model->store;
    array_each(entry, &builder->devices) {
        struct added_device *added = *entry;
        if (sort_added(store, &added->task_rows, &added->collective_rows) ||
            sort_added(store, &added->tasks, &added->collectives) || join_tasks(builder, added) ||
            join_collectives(builder->model, added))
            return -1;
    }
    return 0;
}
