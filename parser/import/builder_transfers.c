/* The tasks of collectives, from which links and ranks derive as they do for a capture. */
#include "common/sort.h"
#include "parser/import/builder.h"

/* Every number that has a name is below this. */
enum { LISTED_NUMBERS = 32 };

uint32_t copy_direction_number(const char *name)
{
    for (uint32_t number = 0; number < LISTED_NUMBERS; number++)
        if (copy_direction_name(number) && strcmp(copy_direction_name(number), name) == 0)
            return number;
    return COPY_OTHER;
}

uint32_t hccl_number(enum hccl_list list, const char *name)
{
    for (uint32_t number = 0; number < LISTED_NUMBERS; number++)
        if (hccl_name(list, number) && strcmp(hccl_name(list, number), name) == 0)
            return number;
    return strcmp(name, "INVALID_TYPE") == 0 ? UINT32_MAX : HCCL_ABSENT;
}

int builder_add_transfer(struct builder *builder, struct added_device *device, struct collective_task run,
                         struct transfer transfer)
{
    struct model *model = builder->model;
    run.task.detail = (uint32_t)model->transfers.count;
    if (array_add(model->store, &model->transfers, transfer))
        return -1;
    return array_add(model->store, &device->device.collective_tasks, run);
}

DEFINE_SORT(sort_members, struct collective_task, a->task.start_ns < b->task.start_ns)

/* The same run among the device's tasks, or NULL. */
static struct task *find_task(struct device *device, const struct task *run)
{
    enum { MOST_AT_ONCE = 256 };
    size_t first = COUNT_LEADING(task, &device->tasks, task->start_ns < run->start_ns);
    for (size_t i = first; i < MIN(device->tasks.count, first + MOST_AT_ONCE); i++) {
        struct task *task = &device->tasks.at[i];
        if (task->start_ns != run->start_ns)
            break;
        if (task->id == run->id && task->stream == run->stream && task->context == run->context)
            return task;
    }
    return NULL;
}

static int link_task(struct builder *builder, struct device *device, struct collective_task *member)
{
    struct task *task = find_task(device, &member->task);
    if (!task)
        return 0;
    struct op op = *task_op(builder->model, task);
    op.flags = (op.flags & ~(uint32_t)OP_COPY) | OP_TRANSFER;
    task->op = builder_op(builder, &op);
    task->detail = member->task.detail;
    member->task.op = task->op;
    member->task.call = task->call;
    if (task->op == NO_INDEX)
        return -1;
    return 0;
}

/* A collective starts with its first task on the main stream, so where the input names no master, that one tells. */
static int find_masters(struct model *model, const struct device *device)
{
    uint32_t *planes = store_indexes(model->store, device->collectives.count + 1);
    if (!planes)
        return -1;
    array_each(member, &device->collective_tasks) {
        const struct transfer *transfer = &model->transfers.at[member->task.detail];
        if (transfer->is_master) {
            store_free(model->store, planes);
            return 0;
        }
        if (member->task.start_ns == device->collectives.at[member->collective].start_ns)
            planes[member->collective] = MIN(planes[member->collective], transfer->plane);
    }
    array_each(member, &device->collective_tasks) {
        struct transfer *transfer = &model->transfers.at[member->task.detail];
        transfer->is_master = transfer->plane == planes[member->collective];
    }
    store_free(model->store, planes);
    return 0;
}

int builder_finish_transfers(struct builder *builder, struct device *device)
{
    struct model *model = builder->model;
    struct map by_launch = {0};
    for (uint32_t i = 0; device->collective_tasks.count && i < device->collectives.count; i++)
        if (map_put(model->store, &by_launch, device->collectives.at[i].launch, i))
            return -1;
    array_each(member, &device->collective_tasks)
        member->collective = map_get(&by_launch, member->collective);
    map_free(model->store, &by_launch);
    KEEP_IF(&device->collective_tasks, member, member->collective != NO_INDEX);
    if (sort_members(model->store, device->collective_tasks.at, device->collective_tasks.count))
        return -1;
    array_each(member, &device->collective_tasks) {
        const struct collective *collective = &device->collectives.at[member->collective];
        struct transfer *transfer = &model->transfers.at[member->task.detail];
        transfer->launch = collective->launch;
        transfer->group = collective->group;
        transfer->rank_count = model->collective_launches.at[collective->launch].rank_count;
        if (link_task(builder, device, member))
            return -1;
    }
    return find_masters(model, device);
}
