/* A device's operators, which are the rows of op_summary, and those of them that answers leave out. */
#include "parser/model/finish.h"

/* A collective that the AI CPU drives has no row: the kernel that drives it stands for it. */
static size_t list_collective(const struct model *model, struct device *device, uint32_t index, size_t count)
{
    if (model->collective_launches.at[device->collectives.at[index].launch].is_from_aicpu)
        return count;
    device->operators.at[count] = index | COLLECTIVE_ROW;
    return count + 1;
}

int list_operators(const struct model *model, struct device *device)
{
    if (array_reserve(model->store, &device->operators, device->tasks.count + device->collectives.count))
        return -1;
    uint32_t collective = 0;
    size_t count = 0;
    for (uint32_t i = 0; i < device->tasks.count; i++) {
        const struct task *task = &device->tasks.at[i];
        while (collective < device->collectives.count && device->collectives.at[collective].start_ns <= task->start_ns)
            count = list_collective(model, device, collective++, count);
        if (task_op(model, task)->flags & OP_LISTED)
            device->operators.at[count++] = i;
    }
    while (collective < device->collectives.count)
        count = list_collective(model, device, collective++, count);
    device->operators.count = count;
    return 0;
}

int give_collectives_ops(struct model *model)
{
    struct map ops = {0};
    array_each(launch, &model->collective_launches) {
        if (launch->stated.is_given)
            continue; /* its row gave it an op */
        uint32_t *index = map_slot(model->store, &ops, (uint64_t)launch->name << 32 | launch->type);
        if (!index)
            return -1;
        if (*index == NO_INDEX) {
            struct op op = {
                .name = launch->name, .type = launch->type, .model_id = NO_MODEL, .described_model_id = NO_MODEL};
            *index = (uint32_t)model->ops.count;
            if (array_add(model->store, &model->ops, op))
                return -1;
        }
        launch->op = *index;
        launch->group_label = launch->group;
        if (launch->group == UNKNOWN_TEXT && launch->group_hash)
            launch->group_label = intern_printf(&model->strings, "%" PRIu64, launch->group_hash);
    }
    map_free(model->store, &ops);
    return 0;
}

static bool is_same_work(const struct model *model, const struct collective *collective, const struct task *task)
{
    int64_t shared_ns = MIN(collective->end_ns, task->end_ns) - MAX(collective->start_ns, task->start_ns);
    int64_t longer_ns = MAX(collective->end_ns - collective->start_ns, task->end_ns - task->start_ns);
    return !model->collective_launches.at[collective->launch].is_from_aicpu && shared_ns >= longer_ns - shared_ns;
}

/*
 * The vendor's tables list a collective that runs on the vector cores or the AI CPU twice: as itself, and as its
 * AivKernel or AicpuKernel. It counts once, as the collective.
 */
static bool repeats_collective(const struct model *model, const struct device *device, const struct task *task)
{
    if (!task || task_op(model, task)->flags & OP_COMPUTES || model_lacks(model, PART_TIMES))
        return false;
    size_t next = COUNT_LEADING(collective, &device->collectives, collective->start_ns <= task->start_ns);
    return (next > 0 && is_same_work(model, &device->collectives.at[next - 1], task)) ||
           (next < device->collectives.count && is_same_work(model, &device->collectives.at[next], task));
}

static bool is_named(const struct selection *selection, const char *name)
{
    for (size_t i = 0; i < selection->name_count; i++)
        if (name_matches(selection->names[i], name))
            return true;
    return false;
}

/* To a user, ops that differ only in how they were launched are one operator. */
struct operator_key {
    string_id name, type;
    struct tensor_texts tensors[2];
};

struct op_choice {
    bool is_wanted;
    uint32_t operator_index;
};

/* By op. NULL without memory. */
static struct op_choice *choose_ops(const struct model *model, const struct selection *selection)
{
    struct op_choice *choices = store_alloc(model->store, model->ops.count, sizeof *choices);
    ARRAY(struct operator_key) keys = {0};
    struct set index = {0};
    for (size_t i = 0; choices && i < model->ops.count; i++) {
        const struct op *op = &model->ops.at[i];
        struct operator_key key = {.name = op->name, .type = op->type, .tensors = {op->tensors[0], op->tensors[1]}};
        choices[i].is_wanted = !selection->name_count || is_named(selection, model_text(model, op->name)) ||
                               is_named(selection, model_text(model, op_type(op)));
        if (selection->skipped_runs)
            choices[i].operator_index = set_intern(model->store, &index, &keys, &key);
    }
    array_free(model->store, &keys);
    set_free(model->store, &index);
    return choices;
}

static int hide_on_device(const struct model *model, struct device *device, const struct selection *selection,
                          const struct op_choice *choices)
{
    struct map run_counts = {0};
    device->visibility = store_alloc(model->store, device->operators.count + 1, sizeof *device->visibility);
    if (!device->visibility)
        return -1;
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        const struct op_choice *choice = &choices[run_op_index(model, run)];
        bool is_warm_up = false;
        if (selection->skipped_runs) {
            uint32_t *earlier = map_slot(model->store, &run_counts, choice->operator_index);
            if (!earlier)
                return -1;
            is_warm_up = ++*earlier < selection->skipped_runs; /* NO_INDEX wraps to 0 */
        }
        bool is_on_stream = !selection->streams.count ||
                            (run_stream(run) != NO_STREAM && numbers_have(&selection->streams, run_stream(run)));
        if (repeats_collective(model, device, run.task))
            device->visibility[row] = ROW_REPEATED;
        else if (!choice->is_wanted || !is_on_stream || is_warm_up)
            device->visibility[row] = ROW_FILTERED;
    }
    map_free(model->store, &run_counts);
    return 0;
}

int hide_operators(struct model *model, const struct selection *selection)
{
    bool may_repeat = false;
    array_each(op, &model->ops)
        may_repeat |= (op->flags & (OP_LISTED | OP_COMPUTES)) == OP_LISTED;
    model->hides_operators = selection_hides(selection);
    if (!may_repeat && !model->hides_operators)
        return 0;
    struct op_choice *choices = choose_ops(model, selection);
    if (!choices)
        return -1;
    array_each(device, &model->devices)
        if (hide_on_device(model, device, selection, choices))
            return -1;
    store_free(model->store, choices);
    return 0;
}
