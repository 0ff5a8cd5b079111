#include "parser/import/builder.h"

#include <strings.h>

#include "common/sort.h"
#include "parser/model/collective_rules.h"
#include "parser/model/finish.h"
#include "parser/model/marked_steps.h"
#include "parser/model/ops.h"

DEFINE_SORT(sort_tasks, struct added_task, a->task.start_ns < b->task.start_ns)
DEFINE_SORT(sort_collectives, struct added_collective, a->collective.start_ns < b->collective.start_ns)
DEFINE_SORT(sort_devices, struct added_device *, (*a)->device.id < (*b)->device.id)
DEFINE_SORT(sort_by_end, struct traced_step, a->end_ns < b->end_ns)
DEFINE_SORT(sort_open_tasks, struct task, a->start_ns < b->start_ns)
DEFINE_SORT(sort_ranges, struct device_range, a->start_ns < b->start_ns)
DEFINE_SORT(sort_frequencies, struct frequency, a->ns < b->ns)
DEFINE_SORT(sort_marks, struct user_mark, a->start_ns < b->start_ns)

int sort_added(struct store *store, added_task_array *tasks, added_collective_array *collectives)
{
    if (sort_tasks(store, tasks->at, tasks->count))
        return -1;
    return sort_collectives(store, collectives->at, collectives->count);
}

struct added_device *builder_device(struct builder *builder, uint32_t id)
{
    struct store *store = builder->model->store;
    uint32_t *index = map_slot(store, &builder->device_indexes, id);
    if (!index)
        return NULL;
    if (*index != NO_INDEX)
        return builder->devices.at[*index];
    struct added_device *added = store_alloc(store, 1, sizeof *added);
    if (!added || array_add(store, &builder->devices, added))
        return NULL;
    *index = (uint32_t)builder->devices.count - 1;
    added->device.id = id;
    added->device.window = ALL_TIME;
    return added;
}

uint32_t builder_op(struct builder *builder, const struct op *op)
{
    struct model *model = builder->model;
    return set_intern(model->store, &builder->op_index, &model->ops, op);
}

uint32_t builder_listed_op(struct builder *builder, struct op op)
{
    op.flags |= OP_DESCRIBED | OP_LISTED | OP_KERNEL | OP_HAS_FLOW;
    if (!is_collective_kernel(model_text(builder->model, op.name)))
        op.flags |= OP_COMPUTES;
    return builder_op(builder, &op);
}

uint32_t builder_task_op(struct builder *builder, struct op op, bool is_described)
{
    const char *type = model_text(builder->model, op.host_type);
    if (is_described) {
        op_mark_described(builder->model, &op);
        op.flags |= OP_KERNEL;
        op.described_model_id = op.model_id;
    } else {
        op.described_model_id = NO_MODEL;
    }
    if (op.model_id != NO_MODEL)
        op.flags |= OP_IN_GRAPH;
    if (strcmp(type, "MEMCPY_ASYNC") == 0)
        op.flags |= OP_COPY | OP_HAS_FLOW;
    if (strcmp(type, "EVENT_RECORD") == 0 || strcmp(type, "EVENT_WAIT") == 0)
        op.flags |= OP_HAS_FLOW;
    if (starts_with(type, "PROFILING_") || (starts_with(type, "KERNEL_") && strcmp(type, "KERNEL_AICPU") != 0))
        op.flags |= OP_OUTSIDE_WINDOW;
    return builder_op(builder, &op);
}

bool is_collective_row(const char *name, const char *core_type)
{
    if (is_collective_kernel(name))
        return false;
    if (!*core_type)
        return starts_with(name, "hcom_");
    return strcasecmp(core_type, "HCCL") == 0 || strcasecmp(core_type, "COMMUNICATION") == 0;
}

struct task plain_task(int64_t start_ns, int64_t end_ns)
{
    return (struct task){
        .start_ns = start_ns,
        .end_ns = end_ns,
        .call = NO_INDEX,
        .detail = NO_INDEX,
        .id = NO_INDEX,
        .stream = NO_STREAM,
        .context = NO_CONTEXT,
        .flags = TASK_ATTRIBUTED,
    };
}

/* Moves *end back over an underscore and the digits after it, and gives their value. False if there are none. */
static bool take_last_number(const char *name, const char **end, uint32_t *value)
{
    const char *bar = memrchr(name, '_', (size_t)(*end - name));
    if (!bar || bar + 1 + strspn(bar + 1, "0123456789") != *end)
        return false;
    uint64_t number = 0;
    *end = bar++;
    scan_u64(&bar, &number);
    *value = (uint32_t)number;
    return true;
}

/* A full name ends in _GROUP_SEQUENCE_RUN, where GROUP is the last three digits of the group's hash, or N/A. */
static void split_name(struct strings *strings, struct collective *collective, struct collective_launch *launch)
{
    const char *name = string_of(strings, collective->name), *end = name + strlen(name);
    launch->name = collective->name;
    if (!take_last_number(name, &end, &collective->run) || !take_last_number(name, &end, &collective->sequence))
        return;
    const char *group_end = end;
    if (end - name > 4 && starts_with(end - 4, "_N/A"))
        end -= 4;
    else if (!take_last_number(name, &end, &(uint32_t){0}))
        return;
    launch->name = intern_bytes(strings, name, (size_t)(end - name));
    if (collective->group == UNKNOWN_TEXT)
        collective->group = intern_bytes(strings, end + 1, (size_t)(group_end - end - 1));
}

int builder_add_collective(struct builder *builder, struct added_device *device, struct added_collective added,
                           struct collective_launch launch)
{
    struct model *model = builder->model;
    split_name(&model->strings, &added.collective, &launch);
    launch.group = added.collective.group;
    added.collective.launch = (uint32_t)model->collective_launches.count;
    if (array_add(model->store, &model->collective_launches, launch))
        return -1;
    if (added.collective.end_ns != NO_TIME)
        return array_add(model->store, &device->collectives, added);
    added.collective.call = NO_INDEX;
    return array_add(model->store, &device->device.open_collectives, added.collective);
}

int builder_add_step_totals(struct builder *builder, uint32_t device_id, int64_t step, struct step_totals totals)
{
    struct added_device *added = builder_device(builder, device_id);
    struct step entry = {.start_ns = NO_TIME, .end_ns = NO_TIME, .id = step, .has_totals = true, .totals = totals};
    if (added)
        return array_add(builder->model->store, &added->step_totals, entry);
    return -1;
}

/* The steps that have collectives are there already. Any other has no time, and comes after them. */
static int attach_step_totals(struct store *store, const struct added_device *added, struct device *device)
{
    struct map indexes = {0};
    for (uint32_t i = 0; added->step_totals.count && i < device->steps.count; i++)
        if (map_put(store, &indexes, (uint64_t)device->steps.at[i].id, i))
            return -1;
    array_each(step, &added->step_totals) {
        uint32_t index = map_get(&indexes, (uint64_t)step->id);
        if (index != NO_INDEX) {
            device->steps.at[index].has_totals = true;
            device->steps.at[index].totals = step->totals;
        } else if (step->id == NO_STEP) {
            device->whole_run = *step;
        } else if (array_add(store, &device->steps, *step)) {
            return -1;
        }
    }
    map_free(store, &indexes);
    return 0;
}

static int make_stated_steps(struct store *store, const struct added_device *added, struct device *device)
{
    struct step_maker maker = {0};
    for (size_t row = 0; row < device->operators.count; row++) {
        uint32_t index = device->operators.at[row];
        int64_t step =
            index & COLLECTIVE_ROW ? added->collectives.at[index & ~COLLECTIVE_ROW].step : added->tasks.at[index].step;
        if (step == NO_STEP)
            continue;
        if (!maker.store && step_maker_open(&maker, store, device))
            return -1;
        if (step_maker_add(&maker, row, step))
            return -1;
    }
    if (maker.store)
        step_maker_close(&maker);
    return 0;
}

/*
 * Inputs repeat a frequency. The model has the first and the changes; and where the end of the collection is unknown
 * also the last, so that a timeline shows how long it held.
 */
static int order_frequencies(const struct model *model, struct device *device)
{
    if (sort_frequencies(model->store, device->frequencies.at, device->frequencies.count))
        return -1;
    size_t count = 0;
    array_each(frequency, &device->frequencies)
        if (!count || frequency->mhz != device->frequencies.at[count - 1].mhz ||
            (model->end_ns == NO_TIME && frequency == array_last(&device->frequencies)))
            device->frequencies.at[count++] = *frequency;
    device->frequencies.count = count;
    return 0;
}

static int finish_device(struct builder *builder, struct added_device *added)
{
    struct model *model = builder->model;
    struct store *store = model->store;
    struct device *device = &added->device;
    if (sort_added(store, &added->tasks, &added->collectives) || order_frequencies(model, device) ||
        builder_finish_samples(store, &added->sampled_values, &device->samples) ||
        sort_open_tasks(store, device->open_tasks.at, device->open_tasks.count) ||
        sort_ranges(store, device->ranges.at, device->ranges.count) ||
        sort_by_end(store, device->step_trace.at, device->step_trace.count) ||
        array_reserve(store, &device->tasks, added->tasks.count) ||
        array_reserve(store, &device->collectives, added->collectives.count))
        return -1;
    array_each(task, &added->tasks)
        device->tasks.at[device->tasks.count++] = task->task;
    array_each(collective, &added->collectives)
        device->collectives.at[device->collectives.count++] = collective->collective;
    if (builder_finish_transfers(builder, device) || list_operators(model, device) ||
        make_stated_steps(store, added, device) || attach_step_totals(store, added, device))
        return -1;
    array_free(store, &added->tasks);
    array_free(store, &added->collectives);
    return array_add(store, &model->devices, *device);
}

int builder_finish(struct builder *builder)
{
    struct model *model = builder->model;
    if (sort_devices(model->store, builder->devices.at, builder->devices.count))
        return -1;
    array_each(added, &builder->devices)
        if (finish_device(builder, *added))
            return -1;
    set_free(model->store, &builder->op_index);
    if (builder_finish_calls(builder) || builder_finish_memory(model) ||
        builder_finish_samples(model->store, &builder->host_values, &model->host_samples) ||
        sort_marks(model->store, model->user_marks.at, model->user_marks.count))
        return -1;
    const struct framework_layer *layer = &model->framework;
    if (!layer->threads.all.count && !layer->garbage_collections.count)
        return 0;
    return framework_finish(model);
}
