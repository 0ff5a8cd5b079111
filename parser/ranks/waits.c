/* Who arrived last at each collective, and how long the others waited. */
#include "parser/analysis/statistics.h"
#include "parser/ranks/job.h"

/* A rank is slow if it keeps trailing the median arrival, by this share of its time in all. */
enum { SLOW_PERCENT_OF_TIME = 3, SLOW_PERCENT_OF_COLLECTIVES = 60, NOTICEABLE_PERCENT = 1, PARTS = 5 };

struct arrival {
    struct rank *rank;
    int64_t ns, spacing_ns; /* the mean time between the rank's collectives */
    unsigned part;
};

struct arrivals {
    struct arrival *at;
    int64_t *sorted_ns;
    size_t count;
};

static void settle(struct arrivals *arrivals)
{
    size_t count = arrivals->count;
    const struct arrival *last = arrivals->at;
    array_each(arrival, arrivals) {
        if (arrival->ns > last->ns)
            last = arrival;
        arrivals->sorted_ns[arrival - arrivals->at] = arrival->ns;
    }
    int64_t median_ns = select_value(arrivals->sorted_ns, count, (count - 1) / 2), all_waited_ns = 0;
    array_each(arrival, arrivals) {
        struct rank *rank = arrival->rank;
        int64_t behind_ns = MAX(arrival->ns - median_ns, 0);
        int64_t noticeable_ns = arrival->spacing_ns / 100 * NOTICEABLE_PERCENT;
        rank->collectives++;
        rank->waited_ns = add_saturating(rank->waited_ns, last->ns - arrival->ns);
        rank->behind_ns = add_saturating(rank->behind_ns, behind_ns);
        rank->times_behind += behind_ns > noticeable_ns;
        rank->parts_behind |= (unsigned)(behind_ns > noticeable_ns) << arrival->part;
        rank->times_apart += last->ns - median_ns > noticeable_ns;
        all_waited_ns = add_saturating(all_waited_ns, last->ns - arrival->ns);
    }
    last->rank->times_last++;
    last->rank->awaited_ns = add_saturating(last->rank->awaited_ns, mean_of(all_waited_ns, (int64_t)count - 1));
}

/*
 * Collectives that queue behind each other start together on all ranks, however slow one is. Then only the others can
 * tell, and they must do so throughout the run, or one stall would make a rank slow.
 */
static bool keeps_trailing(const struct rank *rank)
{
    bool throughout = __builtin_popcount(rank->parts_behind) >= PARTS - 1;
    return percent_of(rank->times_behind, throughout ? rank->times_apart : rank->collectives) >=
           SLOW_PERCENT_OF_COLLECTIVES;
}

static void measure_group(struct job *job, const struct job_group *group, struct arrivals *arrivals)
{
    int64_t first = 0, end = 0;
    array_each(index, &group->members) {
        const struct group_member *member = &job->members.at[*index];
        first = MIN(first, member->shift);
        end = MAX(end, member->shift + (int64_t)member->collectives.count);
    }
    for (int64_t place = first; place < end; place++) {
        arrivals->count = 0;
        array_each(index, &group->members) {
            const struct group_member *member = &job->members.at[*index];
            struct rank *rank = &job->ranks.at[member->rank];
            int64_t own_place = place - member->shift, own_count = (int64_t)member->collectives.count;
            if (!member->is_matched || !own_count || own_place < 0 || own_place >= own_count)
                continue;
            arrivals->at[arrivals->count++] =
                (struct arrival){.rank = rank,
                                 .ns = job_time_ns(&rank->clock, member->collectives.at[own_place].start_ns),
                                 .spacing_ns = rank->split.whole_ns / own_count,
                                 .part = (unsigned)(own_place * PARTS / own_count)};
        }
        if (arrivals->count > 1)
            settle(arrivals);
    }
}

int job_measure_waits(struct job *job)
{
    struct arrivals arrivals = {.at = store_alloc(job->store, job->ranks.count, sizeof *arrivals.at),
                                .sorted_ns = store_alloc(job->store, job->ranks.count, sizeof *arrivals.sorted_ns)};
    if (!arrivals.at || !arrivals.sorted_ns)
        return -1;
    array_each(group, &job->groups)
        measure_group(job, group, &arrivals);
    array_each(rank, &job->ranks)
        rank->is_slow =
            percent_of(rank->behind_ns, rank->split.whole_ns) >= SLOW_PERCENT_OF_TIME && keeps_trailing(rank);
    return 0;
}
