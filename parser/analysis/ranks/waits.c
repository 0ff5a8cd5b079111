/* Who arrived last at each collective, and how long the others waited. */
#include "parser/analysis/ranks/job.h"
#include "parser/analysis/statistics.h"

/* A rank is slow if it trails the median arrival at most collectives, by this share of its time in all. */
enum { SLOW_PERCENT_OF_TIME = 3, SLOW_PERCENT_OF_MEETINGS = 60, NOTICEABLE_PERCENT = 1 };

struct arrivals {
    struct rank **ranks;
    int64_t *ns, *sorted_ns, *spacing_ns;
    size_t count;
};

static void settle(struct arrivals *arrivals)
{
    size_t count = arrivals->count, last = 0;
    for (size_t i = 0; i < count; i++) {
        last = arrivals->ns[i] > arrivals->ns[last] ? i : last;
        arrivals->sorted_ns[i] = arrivals->ns[i];
    }
    int64_t median_ns = select_value(arrivals->sorted_ns, count, (count - 1) / 2), all_waited_ns = 0;
    for (size_t i = 0; i < count; i++) {
        struct rank *rank = arrivals->ranks[i];
        int64_t behind_ns = MAX(arrivals->ns[i] - median_ns, 0);
        rank->meetings++;
        rank->waited_ns += arrivals->ns[last] - arrivals->ns[i];
        rank->behind_ns += behind_ns;
        rank->times_behind += behind_ns > arrivals->spacing_ns[i] / 100 * NOTICEABLE_PERCENT;
        all_waited_ns += arrivals->ns[last] - arrivals->ns[i];
    }
    arrivals->ranks[last]->times_last++;
    arrivals->ranks[last]->awaited_ns += mean_of(all_waited_ns, (int64_t)count - 1);
}

static void measure_group(struct job *job, const struct job_group *group, struct arrivals *arrivals)
{
    int64_t first = 0, end = 0;
    array_each(index, &group->seats) {
        const struct seat *seat = &job->seats.at[*index];
        first = MIN(first, seat->shift);
        end = MAX(end, seat->shift + (int64_t)seat->meetings.count);
    }
    for (int64_t place = first; place < end; place++) {
        arrivals->count = 0;
        array_each(index, &group->seats) {
            const struct seat *seat = &job->seats.at[*index];
            struct rank *rank = &job->ranks.at[seat->rank];
            int64_t own_place = place - seat->shift, own_count = (int64_t)seat->meetings.count;
            if (!seat->is_matched || !own_count || own_place < 0 || own_place >= own_count)
                continue;
            arrivals->ranks[arrivals->count] = rank;
            arrivals->spacing_ns[arrivals->count] = rank->split.whole_ns / own_count;
            arrivals->ns[arrivals->count++] = job_time_ns(&rank->clock, seat->meetings.at[own_place].start_ns);
        }
        if (arrivals->count > 1)
            settle(arrivals);
    }
}

int job_measure_waits(struct job *job)
{
    size_t count = job->ranks.count;
    int64_t *times = store_alloc(job->store, 3 * count, sizeof *times);
    struct rank **ranks = store_alloc(job->store, count, sizeof *ranks);
    if (!times || !ranks)
        return -1;
    array_each(group, &job->groups)
        measure_group(job, group, &(struct arrivals){ranks, times, times + count, times + 2 * count, 0});
    array_each(rank, &job->ranks)
        rank->is_slow = rank->meetings && percent_of(rank->behind_ns, rank->split.whole_ns) >= SLOW_PERCENT_OF_TIME &&
                        percent_of(rank->times_behind, rank->meetings) >= SLOW_PERCENT_OF_MEETINGS;
    return 0;
}
