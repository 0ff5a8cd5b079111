#include "parser/analysis/kinship.h"

#include <stdlib.h>

struct interval model_collection(const struct model *model)
{
    struct interval time = NO_INTERVAL;
    if (model->start_ns != NO_TIME && model->end_ns != NO_TIME)
        interval_widen(&time, model->start_ns, model->end_ns);
    array_each(device, &model->devices)
        if (device->operators.count && !model_lacks(model, PART_TIMES))
            interval_widen(&time, operator_at(device, 0).start_ns,
                           operator_at(device, device->operators.count - 1).end_ns);
    return time;
}

/* Forms of one run may differ in their steps, and so in their origins, but never by much. */
static bool is_same_run(const struct relative *a, const struct relative *b)
{
    bool ranks_agree = a->rank == b->rank || a->rank == NO_RANK || b->rank == NO_RANK;
    return !(a->is_raw && b->is_raw) && ranks_agree && a->operators && a->origin_ns > 0 &&
           llabs(a->origin_ns - b->origin_ns) < NS_PER_SECOND;
}

struct relative model_relative(const struct model *model, int64_t rank, const struct usage *usage)
{
    return (struct relative){.rank = rank,
                             .time = model_collection(model),
                             .origin_ns = model->origin_ns,
                             .operators = (int64_t)usage->count,
                             .device_ns = usage->total_ns,
                             .is_raw = !model_lacks(model, PART_LEDGER)};
}

int kinship_add(struct kinship *kinship, struct relative relative)
{
    uint64_t work = hash_mix((uint64_t)relative.operators) ^ (uint64_t)relative.device_ns;
    uint32_t *latest = map_slot(kinship->store, &kinship->by_work, work);
    if (!latest)
        return -1;
    if (*latest != NO_INDEX && is_same_run(&kinship->all.at[*latest], &relative))
        return 1;
    *latest = (uint32_t)kinship->all.count;
    return array_add(kinship->store, &kinship->all, relative);
}

static bool have_own_ranks(const struct kinship *kinship)
{
    struct map ranks = {0};
    array_each(relative, &kinship->all)
        if (relative->rank != NO_RANK)
            map_put(kinship->store, &ranks, (uint64_t)relative->rank, 0);
    bool are_distinct = ranks.count == kinship->all.count;
    map_free(kinship->store, &ranks);
    return are_distinct;
}

static bool ran_together(const struct kinship *kinship)
{
    interval_array times = {0};
    array_each(relative, &kinship->all)
        if (relative->time.start_ns < relative->time.end_ns)
            (void)array_add(kinship->store, &times, relative->time);
    bool all_have_times = times.count == kinship->all.count;
    intervals_normalize(kinship->store, &times);
    bool overlap = times.count == 1;
    array_free(kinship->store, &times);
    return all_have_times && overlap;
}

bool kinship_is_one_job(const struct kinship *kinship)
{
    return kinship->all.count < 2 || have_own_ranks(kinship) || ran_together(kinship);
}
