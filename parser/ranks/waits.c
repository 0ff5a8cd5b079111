/* Who arrived last at each collective, and how long the others waited. */
#include "parser/analysis/statistics.h"
#include "parser/ranks/comparison.h"

/* A rank is noticeably late if it trails by this share of the time between two of its collectives. */
enum { NOTICEABLE_PERCENT = 1 };

struct arrival {
    struct rank *rank;
    struct rank_step *step; /* may be NULL */
    int64_t ns, spacing_ns; /* the mean time between the rank's collectives */
    unsigned part;
};

struct arrivals {
    struct arrival *at;
    int64_t *sorted_ns;
    size_t count;
    bool spans_stages;
};

static void count_lateness(const struct arrival *arrival, int64_t median_ns, int64_t last_ns)
{
    struct rank *rank = arrival->rank;
    int64_t behind_ns = MAX(arrival->ns - median_ns, 0);
    int64_t noticeable_ns = arrival->spacing_ns / 100 * NOTICEABLE_PERCENT;
    rank->behind_ns = add_saturating(rank->behind_ns, behind_ns);
    rank->times_compared++;
    rank->times_behind += behind_ns > noticeable_ns;
    rank->parts_behind |= (unsigned)(behind_ns > noticeable_ns) << arrival->part;
    rank->times_apart += last_ns - median_ns > noticeable_ns;
    if (arrival->step)
        arrival->step->late_ns = MAX(arrival->step->late_ns, behind_ns);
}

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
        rank->collectives++;
        rank->waited_ns = add_saturating(rank->waited_ns, last->ns - arrival->ns);
        /* The stages of a pipeline end a step one after the other, so across them lateness is no fault. */
        if (!arrivals->spans_stages)
            count_lateness(arrival, median_ns, last->ns);
        all_waited_ns = add_saturating(all_waited_ns, last->ns - arrival->ns);
    }
    last->rank->times_last++;
    last->rank->awaited_ns = add_saturating(last->rank->awaited_ns, mean_of(all_waited_ns, (int64_t)count - 1));
}

static void measure_group(struct job *job, const struct job_group *group, struct arrivals *arrivals)
{
    int64_t first = 0, end = 0;
    arrivals->spans_stages = group->spans_stages;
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
            int64_t start_ns = member->collectives.at[own_place].start_ns;
            arrivals->at[arrivals->count++] =
                (struct arrival){.rank = rank,
                                 .step = rank_step_at(rank, start_ns),
                                 .ns = job_time_ns(&rank->clock, start_ns),
                                 .spacing_ns = rank->split.whole_ns / own_count,
                                 .part = (unsigned)(own_place * PARTS_OF_RUN / own_count)};
        }
        if (arrivals->count > 1)
            settle(arrivals);
    }
}

int job_measure_waits(struct job *job)
{
    struct arrivals arrivals = {.at = store_alloc(job->store, job->members.count + 1, sizeof *arrivals.at),
                                .sorted_ns =
                                    store_alloc(job->store, job->members.count + 1, sizeof *arrivals.sorted_ns)};
    if (!arrivals.at || !arrivals.sorted_ns)
        return -1;
    array_each(group, &job->groups)
        measure_group(job, group, &arrivals);
    return 0;
}
