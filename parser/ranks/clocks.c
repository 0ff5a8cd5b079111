/*
 * A collective ends at nearly one instant on all its ranks. So the ends of two ranks' collectives, matched rightly, lie
 * on a straight line, whose height is the offset of their clocks and whose slope is the drift.
 */
#include <stdlib.h>

#include "parser/analysis/statistics.h"
#include "parser/ranks/comparison.h"

enum {
    SAMPLES = 24,          /* on which a matching is judged */
    LEAST_FOR_DRIFT = 5,   /* collectives */
    LEAST_OVERLAP = 6,     /* unless a rank has fewer */
    FARTHEST_SHIFT = 4096, /* from matching first with first */
    CLOSE_FIT_NS = 20000,  /* real collectives end within some microseconds of each other */
    WORST_FIT_NS = 500000,
    TIE_NS = 500,
    SAME_CLOCK_NS = 1000000,
};
static const double PPB = 1e-9, LARGEST_DRIFT = 1e-3;
#define NO_FIT INT64_MAX

/* A member's collectives against those of a member whose rank has the job's time. */
struct pairing {
    const struct group_member *member, *leader;
    const struct rank *rank, *leading_rank;
};

struct point {
    int64_t ns, offset_ns;
};

struct line {
    struct point through;
    double slope;
};

static double residual_ns(const struct line *line, struct point point)
{
    return (double)(point.offset_ns - line->through.offset_ns) - line->slope * (double)(point.ns - line->through.ns);
}

/* By medians, so that a few collectives which end apart do not bend it. Leaves the residuals' sizes in `scratch`. */
static struct line robust_line(const struct point *points, size_t count, int64_t *scratch)
{
    struct line line = {.through = points[0]};
    size_t half = count / 2;
    for (size_t i = 0; count >= LEAST_FOR_DRIFT && i < half; i++) {
        const struct point *early = &points[i], *late = &points[count - half + i];
        double slope = (double)(late->offset_ns - early->offset_ns) / (double)MAX(late->ns - early->ns, 1);
        scratch[i] = llround(MAX(MIN(slope, LARGEST_DRIFT), -LARGEST_DRIFT) / PPB);
    }
    if (count >= LEAST_FOR_DRIFT)
        line.slope = (double)median_of(scratch, half) * PPB;
    for (size_t i = 0; i < count; i++)
        scratch[i] = llround(residual_ns(&line, points[i]));
    line.through.offset_ns += median_of(scratch, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = llabs(llround(residual_ns(&line, points[i])));
    return line;
}

/* The member's k-th collective is taken for the leader's (k + shift)-th, from k = *first on. Returns how many. */
static size_t overlap(const struct pairing *pairing, int64_t shift, size_t *first)
{
    int64_t end = MIN((int64_t)pairing->member->collectives.count, (int64_t)pairing->leader->collectives.count - shift);
    *first = (size_t)MAX(-shift, 0);
    return (size_t)MAX(end - (int64_t)*first, 0);
}

static const struct collective_run *counterpart(const struct pairing *pairing, size_t index, int64_t shift)
{
    return &pairing->leader->collectives.at[(int64_t)index + shift];
}

static struct point point_of(const struct pairing *pairing, size_t index, int64_t shift)
{
    int64_t ns = pairing->member->collectives.at[index].end_ns;
    return (struct point){
        .ns = ns,
        .offset_ns = ns - job_time_ns(&pairing->leading_rank->clock, counterpart(pairing, index, shift)->end_ns)};
}

struct match {
    int64_t shift, misfit_ns, offset_ns;
    size_t count;
};

static struct match judge(const struct pairing *pairing, int64_t shift)
{
    size_t first, most = MIN(pairing->member->collectives.count, pairing->leader->collectives.count);
    struct match match = {.shift = shift, .misfit_ns = NO_FIT, .count = overlap(pairing, shift, &first)};
    if (!match.count || match.count < MIN(most, MAX(LEAST_OVERLAP, most / 8)))
        return match;
    struct point points[SAMPLES];
    int64_t scratch[SAMPLES];
    size_t count = MIN(match.count, SAMPLES);
    for (size_t i = 0; i < count; i++) {
        /* Uneven spacing, or the samples could all fall on the same place of a step. */
        size_t stride = match.count / count, index = first + i * match.count / count + hash_mix(i) % stride;
        if (pairing->member->collectives.at[index].type != counterpart(pairing, index, shift)->type)
            return match;
        points[i] = point_of(pairing, index, shift);
    }
    match.offset_ns = robust_line(points, count, scratch).through.offset_ns;
    match.misfit_ns = select_value(scratch, count, count - 1 - count / 8);
    return match;
}

static int64_t step_at(const struct rank *rank, int64_t ns)
{
    const struct rank_step *step = rank_step_at(rank, ns);
    return step ? step->id : UNKNOWN;
}

static bool has_same_clock(const struct pairing *pairing, const struct match *match)
{
    size_t first;
    overlap(pairing, match->shift, &first);
    int64_t ns = pairing->member->collectives.at[first].end_ns;
    return llabs(match->offset_ns - (ns - job_time_ns(&pairing->rank->clock, ns))) < SAME_CLOCK_NS;
}

/* Among matchings that fit alike: clocks that agree, then step numbers that agree, then the most collectives. */
static uint64_t preference(const struct pairing *pairing, const struct match *match)
{
    size_t first;
    overlap(pairing, match->shift, &first);
    int64_t step = step_at(pairing->rank, pairing->member->collectives.at[first].start_ns);
    bool same_step =
        step != UNKNOWN && step == step_at(pairing->leading_rank, counterpart(pairing, first, match->shift)->start_ns);
    return (uint64_t)has_same_clock(pairing, match) << 33 | (uint64_t)same_step << 32 | match->count;
}

/* The matching that the clocks suggest as they stand. */
static struct match nearest_match(const struct pairing *pairing)
{
    size_t middle = pairing->member->collectives.count / 2, nearest = 0;
    int64_t ns = job_time_ns(&pairing->rank->clock, pairing->member->collectives.at[middle].end_ns),
            least_ns = INT64_MAX;
    for (size_t i = 0; i < pairing->leader->collectives.count; i++) {
        int64_t distance_ns =
            llabs(ns - job_time_ns(&pairing->leading_rank->clock, pairing->leader->collectives.at[i].end_ns));
        if (distance_ns < least_ns)
            nearest = i;
        least_ns = MIN(least_ns, distance_ns);
    }
    return judge(pairing, (int64_t)nearest - (int64_t)middle);
}

static struct match find_match(const struct pairing *pairing, bool *is_ambiguous)
{
    struct match best = nearest_match(pairing);
    if (best.misfit_ns <= CLOSE_FIT_NS && has_same_clock(pairing, &best) && llabs(best.offset_ns) <= CLOSE_FIT_NS)
        return best;
    int64_t lowest = -(int64_t)MIN(pairing->member->collectives.count, FARTHEST_SHIFT);
    int64_t highest = (int64_t)MIN(pairing->leader->collectives.count, FARTHEST_SHIFT);
    for (int64_t shift = lowest; shift <= highest; shift++) {
        struct match match = judge(pairing, shift);
        if (match.misfit_ns < best.misfit_ns)
            best = match;
    }
    if (best.misfit_ns > WORST_FIT_NS)
        return (struct match){.misfit_ns = NO_FIT};
    int64_t tie_ns = MIN(2 * best.misfit_ns + TIE_NS, WORST_FIT_NS);
    size_t ties = 0;
    for (int64_t shift = lowest; shift <= highest; shift++) {
        struct match match = judge(pairing, shift);
        ties += match.misfit_ns <= tie_ns;
        if (match.misfit_ns <= tie_ns && preference(pairing, &match) > preference(pairing, &best))
            best = match;
    }
    *is_ambiguous = ties > 1 && !has_same_clock(pairing, &best);
    return best;
}

/* Least squares over the points near a first line. A slope within three standard errors of 0 is taken as 0. */
static struct line refine(struct line rough, double reach_ns, const struct point *points, size_t count, bool *has_slope)
{
    struct line level = {.through = rough.through};
    struct line_fit sums = {0};
    for (size_t i = 0; i < count; i++) {
        if (fabs(residual_ns(&rough, points[i])) > reach_ns)
            continue;
        line_fit_add(&sums, (double)(points[i].ns - rough.through.ns), residual_ns(&level, points[i]));
    }
    struct line_fit fit = line_fit_centred(&sums);
    *has_slope = fit.count >= LEAST_FOR_DRIFT && fit.xx > 0;
    double slope = 0;
    if (*has_slope)
        slope = fit.xy / fit.xx;
    if (slope * slope * fit.xx * (fit.count - 2) < 9 * (fit.yy - slope * fit.xy) || fabs(slope) > LARGEST_DRIFT)
        slope = 0;
    level.through.offset_ns += llround((fit.y - slope * fit.x) / fit.count);
    level.slope = slope;
    return level;
}

static int set_clock(struct job *job, const struct pairing *pairing, int64_t shift, struct rank_clock *clock)
{
    size_t first, count = overlap(pairing, shift, &first);
    struct point *points = store_alloc(job->store, count, sizeof *points);
    int64_t *sizes = store_alloc(job->store, count, sizeof *sizes);
    if (!points || !sizes)
        return -1;
    for (size_t i = 0; i < count; i++)
        points[i] = point_of(pairing, first + i, shift);
    struct line line = robust_line(points, count, sizes);
    line = refine(line, 4.5 * (double)median_of(sizes, count) + TIE_NS, points, count, &clock->has_drift);
    for (size_t i = 0; i < count; i++)
        sizes[i] = llabs(llround(residual_ns(&line, points[i])));
    struct statistics residuals = statistics_of(sizes, count);
    clock->anchor_ns = line.through.ns;
    clock->offset_ns = line.through.offset_ns;
    clock->drift = line.slope;
    clock->is_aligned = true;
    clock->reference = pairing->leading_rank->id;
    clock->matched = (int64_t)count;
    clock->shift = shift;
    clock->residual_ns = residuals.median;
    clock->worst_ns = residuals.most;
    store_free(job->store, points);
    store_free(job->store, sizes);
    return 0;
}

/* Matches a group's members to the leader's, and appends the ranks whose clocks that sets to the queue. */
static int match_group(struct job *job, struct group_member *leader, uint32_t *queue, size_t *count)
{
    struct job_group *group = &job->groups.at[leader->group];
    if (group->is_visited)
        return 0;
    group->is_visited = leader->is_matched = true;
    array_each(index, &group->members) {
        struct group_member *member = &job->members.at[*index];
        struct rank *rank = &job->ranks.at[member->rank];
        struct pairing pairing = {
            .member = member, .leader = leader, .rank = rank, .leading_rank = &job->ranks.at[leader->rank]};
        if (member == leader)
            continue;
        bool is_ambiguous = false;
        struct match match = find_match(&pairing, &is_ambiguous);
        if (match.misfit_ns == NO_FIT || (rank->clock.is_aligned && !has_same_clock(&pairing, &match)))
            continue;
        member->shift = match.shift;
        member->is_matched = true;
        if (rank->clock.is_aligned)
            continue;
        if (set_clock(job, &pairing, match.shift, &rank->clock))
            return -1;
        rank->clock.is_ambiguous = is_ambiguous;
        queue[(*count)++] = member->rank;
    }
    return 0;
}

/* Ranks that share no group with the root are reached through those that do; any others get a root of their own. */
static int align_from(struct job *job, size_t root, uint32_t *queue)
{
    array_each(rank, &job->ranks)
        rank->clock = (struct rank_clock){.anchor_ns = rank->start_ns};
    array_each(group, &job->groups)
        group->is_visited = false;
    array_each(member, &job->members) {
        member->is_matched = false;
        member->shift = 0;
    }
    for (size_t i = 0, next = 0, count = 0; i < job->ranks.count; i++) {
        size_t index = (root + i) % job->ranks.count, before = count;
        struct rank *rank = &job->ranks.at[index];
        if (rank->clock.is_aligned)
            continue;
        rank->clock.is_aligned = true;
        rank->clock.reference = rank->id;
        for (queue[count++] = (uint32_t)index; next < count; next++)
            array_each(member, &job->ranks.at[queue[next]].members)
                if (match_group(job, &job->members.at[*member], queue, &count))
                    return -1;
        rank->clock.is_aligned = count > before + 1;
    }
    return 0;
}

int job_align(struct job *job)
{
    size_t count = job->ranks.count, root = 0;
    uint32_t *queue = store_indexes(job->store, count);
    int64_t *offsets = store_alloc(job->store, count, sizeof *offsets);
    if (!queue || !offsets)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (job->ranks.at[i].id < job->ranks.at[root].id)
            root = i;
    if (align_from(job, root, queue))
        return -1;
    /* If most ranks differ from the first, it is the first whose clock is off. */
    for (size_t i = 0; i < count; i++)
        offsets[i] = job->ranks.at[i].clock.offset_ns;
    int64_t lower_ns = select_value(offsets, count, (count - 1) / 2),
            upper_ns = select_value(offsets, count, count / 2);
    int64_t usual_ns = llabs(lower_ns) < llabs(upper_ns) ? lower_ns : upper_ns;
    for (root = 0; llabs(job->ranks.at[root].clock.offset_ns - usual_ns) >= SAME_CLOCK_NS;)
        root++;
    if (llabs(usual_ns) >= SAME_CLOCK_NS && align_from(job, root, queue))
        return -1;
    job->origin_ns = INT64_MAX;
    array_each(rank, &job->ranks)
        if (rank->start_ns && (rank->split.whole_ns != UNKNOWN || rank->steps.count))
            job->origin_ns = MIN(job->origin_ns, job_time_ns(&rank->clock, rank->start_ns));
    if (job->origin_ns == INT64_MAX)
        job->origin_ns = UNKNOWN;
    return 0;
}
