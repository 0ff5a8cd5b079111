#include "parser/analysis/groups.h"

#include "common/sort.h"

DEFINE_SORT(sort_groups, struct group, a->total_ns > b->total_ns)

static struct group_key key_of(const struct kernel *kernel, enum grouping grouping)
{
    return (struct group_key){kernel->type, grouping & BY_NAME ? kernel->name : UNKNOWN_TEXT,
                              grouping & BY_SHAPE ? kernel->shapes : UNKNOWN_TEXT};
}

static void add_run(struct group *group, const struct run *run)
{
    unsigned counted = 0;
    for (enum pipe pipe = 0; pipe < PIPES; pipe++) {
        group->busy_ns[pipe] += (double)run_ns(run) * run->busy[pipe] * (1.0 / FULLY_BUSY);
        counted |= run->busy[pipe];
    }
    group->count++;
    group->total_ns += run_ns(run);
    group->counted_ns += counted ? run_ns(run) : 0;
}

/* Sorting moves the groups, and each finds its old place through its first kernel. */
static int order_groups(struct groups *groups, const struct profile *profile)
{
    uint32_t *places = store_indexes(profile->store, groups->all.count + 1);
    if (!places || sort_groups(profile->store, groups->all.at, groups->all.count))
        return -1;
    for (size_t i = 0; i < groups->all.count; i++)
        places[groups->of_kernel[groups->all.at[i].kernel]] = (uint32_t)i;
    for (size_t i = 0; i < profile->kernels.count; i++)
        if (groups->of_kernel[i] != NO_INDEX)
            groups->of_kernel[i] = places[groups->of_kernel[i]];
    store_free(profile->store, places);
    return 0;
}

int groups_make(struct groups *groups, const struct profile *profile, enum grouping grouping)
{
    struct store *store = profile->store;
    *groups = (struct groups){.of_kernel = store_indexes(store, profile->kernels.count + 1)};
    if (!groups->of_kernel)
        return -1;
    ARRAY(struct group_key) keys = {0};
    struct set index = {0};
    array_each(run, &profile->runs) {
        if (run->hidden)
            continue;
        uint32_t *place = &groups->of_kernel[run->kernel];
        if (*place == NO_INDEX) {
            struct group_key key = key_of(run_kernel(profile, run), grouping);
            *place = set_intern(store, &index, &keys, &key);
            if (*place == NO_INDEX || (*place == groups->all.count &&
                                       array_add(store, &groups->all, (struct group){key, .kernel = run->kernel})))
                return -1;
        }
        add_run(&groups->all.at[*place], run);
        groups->total_ns += run_ns(run);
        groups->run_count++;
    }
    array_free(store, &keys);
    set_free(store, &index);
    return order_groups(groups, profile);
}

int groups_gather_durations(struct groups *groups, const struct profile *profile)
{
    int64_t *end = store_resize(profile->store, NULL, groups->run_count + 1, sizeof *end);
    if (!end)
        return -1;
    array_each(group, &groups->all)
        group->durations_ns = end += group->count;
    array_each(run, &profile->runs)
        if (!run->hidden)
            *--groups->all.at[groups->of_kernel[run->kernel]].durations_ns = run_ns(run);
    return 0;
}

double group_busy_percent(const struct group *group, enum pipe pipe)
{
    return pipe < PIPES && group->counted_ns ? 100 * group->busy_ns[pipe] / (double)group->counted_ns : NAN;
}

enum pipe group_limit(const struct group *group)
{
    enum pipe busiest = 0;
    for (enum pipe pipe = 0; pipe < PIPES; pipe++)
        if (group->busy_ns[pipe] > group->busy_ns[busiest])
            busiest = pipe;
    return group->counted_ns ? busiest : PIPES;
}

const char *pipe_name(enum pipe pipe)
{
    static const char *const names[PIPES + 1] = {"cube", "vector", "scalar", "mte1", "mte2", "mte3", "fixpipe"};
    return names[pipe];
}
