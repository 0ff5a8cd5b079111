#include "parser/analysis/kinship.h"

#include <stdlib.h>

#include "common/sort.h"

enum { ORIGIN_GRAIN_NS = 1000 };
#define CLOCK_ALLOWANCE_NS ((int64_t)600 * NS_PER_SECOND)

DEFINE_SORT(sort_by_start, struct relative, a->time.start_ns < b->time.start_ns)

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

/* A group with a name, such as hccl_world_group, has it in every job. */
void relative_add_group(struct relative *relative, const char *label)
{
    uint64_t hash;
    if (parse_u64(label, &hash))
        relative->groups[hash % GROUP_NUMBERS / 64] |= 1ull << hash % GROUP_NUMBERS % 64;
}

struct relative model_relative(const struct model *model, int64_t rank, const struct usage *usage)
{
    struct relative relative = {.rank = rank,
                                .time = model_collection(model),
                                .origin_ns = model->origin_ns,
                                .operators = (int64_t)usage->count,
                                .device_ns = usage->total_ns,
                                .is_raw = !model_lacks(model, PART_LEDGER)};
    array_each(device, &model->devices)
        array_each(collective, &device->collectives)
            relative_add_group(&relative, model_text(model, collective_group(model, collective)));
    return relative;
}

static uint64_t origin_key(const struct relative *relative, int64_t shift)
{
    return hash_mix((uint64_t)relative->operators) ^ (uint64_t)(relative->origin_ns / ORIGIN_GRAIN_NS + shift);
}

/*
 * A table rounds each duration, so its total may be off by a nanosecond a row. The totals of two ranks can be as near
 * as that, so such a form must also begin at the same moment.
 */
static bool has_rounded_form(const struct kinship *kinship, const struct relative *relative)
{
    for (int64_t shift = -1; shift <= 1; shift++) {
        uint32_t index = map_get(&kinship->by_origin, origin_key(relative, shift));
        if (index == NO_INDEX)
            continue;
        const struct relative *known = &kinship->all.at[index];
        if (is_same_run(known, relative) && llabs(known->device_ns - relative->device_ns) <= relative->operators)
            return true;
    }
    return false;
}

int kinship_add(struct kinship *kinship, struct relative relative)
{
    if (has_rounded_form(kinship, &relative))
        return 1;
    uint64_t work = hash_mix((uint64_t)relative.operators) ^ (uint64_t)relative.device_ns;
    uint32_t *latest = map_slot(kinship->store, &kinship->by_work, work);
    if (!latest)
        return -1;
    if (*latest != NO_INDEX && is_same_run(&kinship->all.at[*latest], &relative))
        return 1;
    *latest = (uint32_t)kinship->all.count;
    if (map_put(kinship->store, &kinship->by_origin, origin_key(&relative, 0), *latest))
        return -1;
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

/* Unites the ranks that follow each other closely into sittings, each with all their groups. Returns their count. */
static size_t unite_sittings(struct relative *by_start, size_t count)
{
    size_t sittings = 0;
    for (size_t i = 0; i < count; i++) {
        if (!sittings || by_start[i].time.start_ns - by_start[sittings - 1].time.end_ns > CLOCK_ALLOWANCE_NS) {
            by_start[sittings++] = by_start[i];
            continue;
        }
        struct relative *sitting = &by_start[sittings - 1];
        sitting->time.end_ns = MAX(sitting->time.end_ns, by_start[i].time.end_ns);
        for (size_t word = 0; word < GROUP_WORDS; word++)
            sitting->groups[word] |= by_start[i].groups[word];
    }
    return sittings;
}

/* If they share a group, the first takes all groups of the second. */
static bool absorb(struct relative *first, const struct relative *second)
{
    bool shares = false;
    for (size_t word = 0; word < GROUP_WORDS; word++)
        shares |= (first->groups[word] & second->groups[word]) != 0;
    for (size_t word = 0; shares && word < GROUP_WORDS; word++)
        first->groups[word] |= second->groups[word];
    return shares;
}

/* A rank without times contradicts nothing. */
static bool are_tied_by_time_or_groups(const struct kinship *kinship)
{
    ARRAY(struct relative) timed = {0};
    array_each(relative, &kinship->all)
        if (relative->time.start_ns > 0 && relative->time.start_ns < relative->time.end_ns)
            (void)array_add(kinship->store, &timed, *relative);
    if (!timed.at)
        return true;
    (void)sort_by_start(kinship->store, timed.at, timed.count);
    size_t apart = unite_sittings(timed.at, timed.count);
    for (size_t before = 0; before != apart;) {
        before = apart;
        for (size_t i = apart; i-- > 1;)
            if (absorb(&timed.at[0], &timed.at[i]))
                timed.at[i] = timed.at[--apart];
    }
    array_free(kinship->store, &timed);
    return apart < 2;
}

bool kinship_is_one_job(const struct kinship *kinship)
{
    if (kinship->all.count < 2 || ran_together(kinship))
        return true;
    return have_own_ranks(kinship) && are_tied_by_time_or_groups(kinship);
}
