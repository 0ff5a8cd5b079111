#include "parser/analysis/groups.h"

#include "common/sort.h"
#include "parser/model/op_roles.h"

DEFINE_SORT(sort_groups, struct group, a->usage.total_ns > b->usage.total_ns)

static struct group_key key_of(const struct model *model, const struct op *op, enum grouping grouping)
{
    struct group_key key = {.type = op_type(op), .is_on_aicpu = op_is_on_aicpu(model, op)};
    if (grouping & BY_NAME)
        key.name = op->name;
    if (grouping & BY_SHAPE)
        key.shapes = op->tensors[INPUTS].shapes;
    return key;
}

/* Sorting moves the groups, and each finds its old place through its first op. */
static int order_groups(struct groups *groups)
{
    struct store *store = groups->model->store;
    uint32_t *places = store_indexes(store, groups->all.count + 1);
    if (!places || sort_groups(store, groups->all.at, groups->all.count))
        return -1;
    for (size_t i = 0; i < groups->all.count; i++)
        places[groups->of_op[groups->all.at[i].op]] = (uint32_t)i;
    for (size_t i = 0; i < groups->model->ops.count; i++)
        if (groups->of_op[i] != NO_INDEX)
            groups->of_op[i] = places[groups->of_op[i]];
    store_free(store, places);
    return 0;
}

int groups_make(struct groups *groups, const struct tallies *tallies, const struct device *device,
                enum grouping grouping)
{
    const struct model *model = tallies->model;
    *groups = (struct groups){.model = model, .of_op = store_indexes(model->store, model->ops.count)};
    if (!groups->of_op)
        return -1;
    ARRAY(struct group_key) keys = {0};
    struct set index = {0};
    size_t first = device ? COUNT_LEADING(tally, &tallies->all, tally->device_id < device->id) : 0;
    for (size_t i = first; i < tallies->all.count && (!device || tallies->all.at[i].device_id == device->id); i++) {
        const struct op_tally *tally = &tallies->all.at[i];
        struct group_key key = key_of(model, &model->ops.at[tally->op], grouping);
        uint32_t place = set_intern(model->store, &index, &keys, &key);
        if (place == NO_INDEX)
            return -1;
        if (place == groups->all.count &&
            array_add(model->store, &groups->all, (struct group){.key = key, .op = tally->op}))
            return -1;
        groups->of_op[tally->op] = place;
        usage_add(&groups->all.at[place].usage, &tally->usage);
        usage_add(&groups->usage, &tally->usage);
    }
    array_free(model->store, &keys);
    set_free(model->store, &index);
    return order_groups(groups);
}

int groups_gather_durations(struct groups *groups)
{
    const struct model *model = groups->model;
    int64_t *end = store_resize(model->store, NULL, groups->usage.count + 1, sizeof *end);
    if (!end)
        return -1;
    groups->durations_ns = end;
    /* Each group's share is filled from its end, which leaves the pointer at its start. */
    array_each(group, &groups->all) {
        end += group->usage.count;
        group->durations_ns = end;
    }
    array_each(device, &model->devices) {
        for (size_t row = 0; row < device->operators.count; row++) {
            struct operator_run run = operator_at(device, row);
            if (!operator_is_hidden(device, row))
                *--groups->all.at[groups->of_op[run_op_index(model, run)]].durations_ns = run_ns(run);
        }
    }
    return 0;
}

void groups_free(struct groups *groups)
{
    store_free(groups->model->store, groups->durations_ns);
    array_free(groups->model->store, &groups->all);
    store_free(groups->model->store, groups->of_op);
}

bool grouping_by_word(const char *word, enum grouping *grouping)
{
    static const char *const words[] = {[BY_TYPE] = "type", [BY_NAME] = "name", [BY_SHAPE] = "shape"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcmp(word, words[i]) == 0) {
            *grouping = (enum grouping)i;
            return true;
        }
    }
    return false;
}
