#include "parser/analysis/pool.h"

#include "common/sort.h"

DEFINE_SORT(sort_groups, struct pooled_group, a->total_ns > b->total_ns)

const char *unfinished_name(const struct model *model)
{
    array_each(device, &model->devices) {
        string_id name = UNKNOWN_TEXT;
        array_each(collective, &device->open_collectives)
            name = collective->name;
        array_each(task, &device->open_tasks)
            if ((task->flags & (TASK_LAST | TASK_WRAPPER)) == TASK_LAST && task_op(model, task)->flags & OP_KERNEL)
                name = task_name(model, task);
        if (name != UNKNOWN_TEXT)
            return model_text(model, name);
    }
    return NULL;
}

void pool_init(struct pool *pool, struct strings *strings, const char *path, enum grouping grouping)
{
    *pool = (struct pool){.store = strings->store,
                          .strings = strings,
                          .path = path,
                          .grouping = grouping,
                          .kinship.store = strings->store};
}

static int add_group(struct pool *pool, const struct model *model, const struct group *group)
{
    struct group_key key = {
        .type = intern(pool->strings, model_text(model, group->key.type)),
        .name = intern(pool->strings, model_text(model, group->key.name)),
        .shapes = intern(pool->strings, model_text(model, group->key.shapes)),
    };
    size_t count = group->usage.count;
    uint32_t place = set_intern(pool->store, &pool->index, &pool->keys, &key);
    if (place == NO_INDEX)
        return -1;
    if (place == pool->groups.count && array_add(pool->store, &pool->groups, (struct pooled_group){.key = key}))
        return -1;
    if (array_add(pool->store, &pool->parts, (struct pooled_part){.group = place, .count = count}) ||
        array_reserve(pool->store, &pool->durations_ns, pool->durations_ns.count + count))
        return -1;
    memcpy(pool->durations_ns.at + pool->durations_ns.count, group->durations_ns, count * sizeof(int64_t));
    pool->durations_ns.count += count;
    pool->groups.at[place].count += count;
    pool->groups.at[place].total_ns += group->usage.total_ns;
    return 0;
}

int pool_add(struct pool *pool, const struct model *model, int64_t rank)
{
    struct tallies tallies;
    struct groups groups;
    if (tallies_make(&tallies, model, 0) || groups_make(&groups, &tallies, NULL, pool->grouping) ||
        groups_gather_durations(&groups))
        return -1;
    int is_known = kinship_add(&pool->kinship, model_relative(model, rank, &groups.usage));
    if (is_known)
        return MIN(is_known, 0);
    array_each(group, &groups.all)
        if (add_group(pool, model, group))
            return -1;
    pool->total_ns += groups.usage.total_ns;
    pool->wholeness = MAX(pool->wholeness, model_wholeness(model));
    const char *unfinished = unfinished_name(model);
    if (!pool->unfinished && unfinished)
        pool->unfinished = store_printf(pool->store, "%s", unfinished);
    if (!pool->notes && model->notes.length)
        pool->notes = store_printf(pool->store, "%s", model->notes.bytes);
    return 0;
}

bool pool_has_shapes(const struct pool *pool)
{
    array_each(group, &pool->groups)
        if (group->key.shapes != UNKNOWN_TEXT)
            return true;
    return false;
}

int pool_drop_shapes(struct pool *pool)
{
    uint32_t *places = store_indexes(pool->store, pool->groups.count + 1);
    size_t count = pool->groups.count;
    if (!places)
        return -1;
    set_free(pool->store, &pool->index);
    pool->index = (struct set){0};
    pool->keys.count = pool->groups.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pooled_group group = pool->groups.at[i];
        group.key.shapes = UNKNOWN_TEXT;
        places[i] = set_intern(pool->store, &pool->index, &pool->keys, &group.key);
        if (places[i] == NO_INDEX)
            return -1;
        if (places[i] == pool->groups.count)
            pool->groups.at[pool->groups.count++] = (struct pooled_group){.key = group.key};
        pool->groups.at[places[i]].count += group.count;
        pool->groups.at[places[i]].total_ns += group.total_ns;
    }
    array_each(part, &pool->parts)
        part->group = places[part->group];
    store_free(pool->store, places);
    return 0;
}

int pool_finish(struct pool *pool)
{
    int64_t *end = store_resize(pool->store, NULL, pool->durations_ns.count + 1, sizeof *end);
    if (!end)
        return -1;
    pool->all_durations_ns = end;
    array_each(group, &pool->groups) {
        end += group->count;
        group->durations_ns = end;
    }
    const int64_t *next = pool->durations_ns.at;
    array_each(part, &pool->parts) {
        struct pooled_group *group = &pool->groups.at[part->group];
        group->durations_ns -= part->count;
        memcpy(group->durations_ns, next, part->count * sizeof *next);
        next += part->count;
    }
    array_free(pool->store, &pool->durations_ns);
    array_free(pool->store, &pool->parts);
    array_free(pool->store, &pool->keys);
    set_free(pool->store, &pool->index);
    if (!kinship_is_one_job(&pool->kinship))
        pool->notes = store_printf(pool->store,
                                   "Its %zu runs are not the ranks of one job, and their operators are pooled; "
                                   "`npuprof report` lists them.%s%s",
                                   pool->kinship.all.count, pool->notes ? " " : "", pool->notes ? pool->notes : "");
    return sort_groups(pool->store, pool->groups.at, pool->groups.count);
}

void pool_free(struct pool *pool)
{
    store_free(pool->store, pool->all_durations_ns);
    array_free(pool->store, &pool->groups);
}
