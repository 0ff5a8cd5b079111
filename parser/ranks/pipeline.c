/*
 * A pipeline: its stages, one that has more work than the others, and the time in which it fills and drains.
 *
 * With m micro-batches a step, the first passes through every stage, and the other m - 1 follow at the pace of the
 * slowest. Moving layers between stages leaves the first one's way as long as it was. So evening the stages out wins
 * (m - 1) / m of the slowest stage's work above the mean.
 */
#include <stdio.h>

#include "common/sort.h"
#include "parser/analysis/statistics.h"
#include "parser/model/collective_rules.h"
#include "parser/ranks/comparison.h"

enum {
    UNEQUAL_PERCENT = 5, /* of compute above the mean stage's */
    BUBBLE_PERCENT = 15, /* of the run. Every pipeline has some */
};

/* Sends also pass keys and values round a ring of context-parallel ranks, but that group has a role of its own. */
static bool joins_stages(const struct job *job, const struct rank_tally *own)
{
    const struct job_group *group = &job->groups.at[own->group];
    if (!is_point_to_point(job_text(job, own->tally.type)))
        return false;
    return group->role == UNKNOWN_TEXT || group_has_role(job, group, "pp") || group_has_role(job, group, "default");
}

/* The framework lists a pipeline's ranks in the order of its stages. */
static void take_listed_stages(struct job *job)
{
    array_each(group, &job->groups) {
        if (strcmp(job_text(job, group->role), "pp") != 0 || group->ranks.count < 2 || job->is_renumbered)
            continue;
        job->stage_count = MAX(job->stage_count, (int64_t)group->ranks.count);
        for (size_t i = 0; i < group->ranks.count; i++)
            if (job_rank(job, group->ranks.at[i]))
                job_rank(job, group->ranks.at[i])->stage = (int64_t)i;
    }
}

static uint32_t root_of(uint32_t *parents, uint32_t rank)
{
    while (parents[rank] != rank) {
        parents[rank] = parents[parents[rank]];
        rank = parents[rank];
    }
    return rank;
}

/* Without that list, ranks that send to each other are taken for one pipeline, in the order of their numbers. */
static int infer_stages(struct job *job)
{
    const rank_pointer *ranks = ranks_in_order(job);
    uint32_t *parents = store_indexes(job->store, job->ranks.count);
    uint32_t *senders = store_indexes(job->store, job->groups.count + 1); /* the first of each group */
    int64_t *lengths = store_alloc(job->store, job->ranks.count, sizeof *lengths);
    if (!ranks || !parents || !senders || !lengths)
        return -1;
    for (uint32_t i = 0; i < job->ranks.count; i++) {
        parents[i] = i;
        array_each(own, &ranks[i]->tallies) {
            if (!joins_stages(job, own))
                continue;
            senders[own->group] = MIN(senders[own->group], i);
            parents[root_of(parents, i)] = root_of(parents, senders[own->group]);
        }
    }
    for (uint32_t i = 0; i < job->ranks.count; i++)
        job_rank(job, ranks[i]->id)->stage = lengths[root_of(parents, i)]++;
    for (uint32_t i = 0; i < job->ranks.count; i++) {
        int64_t length = lengths[root_of(parents, i)];
        if (length == 1)
            job_rank(job, ranks[i]->id)->stage = UNKNOWN;
        else
            job->stage_count = MAX(job->stage_count, length);
    }
    return 0;
}

static int mark_groups_across_stages(struct job *job)
{
    uint32_t *first_stages = store_indexes(job->store, job->groups.count + 1);
    if (!first_stages)
        return -1;
    array_each(rank, &job->ranks) {
        for (size_t i = 0; rank->stage != UNKNOWN && i < rank->tallies.count; i++) {
            uint32_t group = rank->tallies.at[i].group;
            if (first_stages[group] == NO_INDEX)
                first_stages[group] = (uint32_t)rank->stage;
            job->groups.at[group].spans_stages |= first_stages[group] != rank->stage;
        }
    }
    return 0;
}

/* Whatever a collective across stages takes beyond its fastest run on any rank is waiting. */
static void measure_waiting(const struct job *job, struct rank *rank)
{
    array_each(own, &rank->tallies) {
        if (!job->groups.at[own->group].spans_stages)
            continue;
        double needed_ns = (double)own->tally.count * (double)job->rows.at[own->row].tally.least_ns;
        int64_t waiting_ns = MIN(own->tally.exposed_ns, amount_of((double)own->tally.total_ns - needed_ns));
        rank->pipeline_wait_ns = MIN(rank->pipeline_wait_ns + waiting_ns, MAX(rank->split.exposed_ns, 0));
    }
}

int job_find_stages(struct job *job)
{
    if (job->ranks.count < 2)
        return 0;
    take_listed_stages(job);
    if ((!job->stage_count && infer_stages(job)) || mark_groups_across_stages(job))
        return -1;
    array_each(rank, &job->ranks)
        measure_waiting(job, rank);
    return 0;
}

/* A stage, as its median rank shows it. One slow rank among its replicas does not make it heavy. */
struct stage {
    const struct rank *rank;
    double compute_ns, work_ns;
};

DEFINE_SORT(sort_stages, struct stage, BY_FIELD(rank->stage, a->compute_ns < b->compute_ns))

/* A layer also brings the gaps between its kernels, and the collectives of its tensors or experts. */
static double work_ns(const struct job *job, const struct rank *rank)
{
    double ns = (double)rank->split.compute_ns + (double)rank->split.idle_ns;
    array_each(own, &rank->tallies) {
        const struct job_group *group = &job->groups.at[own->group];
        if (!group->spans_stages && group->role != UNKNOWN_TEXT && !group_has_role(job, group, "dp"))
            ns += (double)own->tally.exposed_ns;
    }
    return ns;
}

struct pipeline {
    ARRAY(struct stage) stages; /* those that have a rank here */
    const struct stage *heaviest, *lightest;
    double mean_compute_ns, mean_work_ns;
    double micro_batches;
    double once_share; /* of the work, which is done once a step, as the optimiser's is */
};

static int list_stages(const struct job *job, struct pipeline *pipeline)
{
    ARRAY(struct stage) all = {0};
    array_each(rank, &job->ranks) {
        if (rank->stage == UNKNOWN || !rank_has_split(rank))
            continue;
        double ratio = all.count ? stretch_ratio(all.at[0].rank, rank) : 1;
        struct stage stage = {
            .rank = rank, .compute_ns = (double)rank->split.compute_ns * ratio, .work_ns = work_ns(job, rank) * ratio};
        if (array_add(job->store, &all, stage))
            return -1;
    }
    if (sort_stages(job->store, all.at, all.count))
        return -1;
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.at[end].rank->stage == all.at[first].rank->stage)
            end++;
        if (array_add(job->store, &pipeline->stages, all.at[(first + end - 1) / 2]))
            return -1;
    }
    return 0;
}

/*
 * The last stage has a receive and a send for each micro-batch, or one batch of both for each and one more. Every other
 * stage has more. So this is never too low, which keeps the gain an upper bound. 0 if the rank has none.
 */
static double micro_batches_of(const struct job *job, const struct rank *rank)
{
    double steps = (double)MAX(rank->steps.count, 1), singles = 0, batches = 0;
    array_each(own, &rank->tallies) {
        if (!joins_stages(job, own))
            continue;
        if (strcasestr(job_text(job, own->tally.type), "batch"))
            batches += (double)own->tally.count / steps;
        else
            singles += (double)own->tally.count / steps;
    }
    if (singles)
        return ceil(singles / 2 + batches);
    if (batches)
        return MAX(ceil(batches) - 1, 1);
    return 0;
}

static void measure_pipeline(const struct job *job, struct pipeline *pipeline)
{
    pipeline->heaviest = pipeline->lightest = pipeline->stages.at;
    pipeline->micro_batches = pipeline->once_share = INFINITY;
    array_each(stage, &pipeline->stages) {
        const struct rank *rank = stage->rank;
        pipeline->mean_compute_ns += stage->compute_ns / (double)pipeline->stages.count;
        pipeline->mean_work_ns += stage->work_ns / (double)pipeline->stages.count;
        if (stage->compute_ns > pipeline->heaviest->compute_ns)
            pipeline->heaviest = stage;
        if (stage->compute_ns < pipeline->lightest->compute_ns)
            pipeline->lightest = stage;
        if (micro_batches_of(job, rank))
            pipeline->micro_batches = MIN(pipeline->micro_batches, micro_batches_of(job, rank));
        if (rank->unpipelined_ns != UNKNOWN && rank->split.compute_ns > rank->unpipelined_ns)
            pipeline->once_share =
                MIN(pipeline->once_share, (double)rank->unpipelined_ns / (double)rank->split.compute_ns);
    }
    if (isinf(pipeline->once_share))
        pipeline->once_share = 0;
}

static void name_imbalance(struct diagnosis *diagnosis, const struct pipeline *pipeline)
{
    const struct stage *heaviest = pipeline->heaviest;
    const struct rank *heavy = heaviest->rank, *light = pipeline->lightest->rank;
    double extra_compute_ns = heaviest->compute_ns - pipeline->mean_compute_ns;
    if (100 * extra_compute_ns <= UNEQUAL_PERCENT * pipeline->mean_compute_ns)
        return;
    double extra_ns = MAX(extra_compute_ns, heaviest->work_ns - pipeline->mean_work_ns);
    double won_share = 1 - (1 - pipeline->once_share) / pipeline->micro_batches;
    int64_t gain_ns = MIN(amount_of(extra_ns * won_share), light->pipeline_wait_ns);
    if (!gain_matters(diagnosis->report, gain_ns))
        return;
    char subject[32], action[400];
    snprintf(subject, sizeof subject, "stage %" PRId64, heavy->stage);
    snprintf(action, sizeof action,
             "Move about %.0f%% of stage %" PRId64 "'s work to the other stages, first to stage %" PRId64
             " (--num-layer-list in MindSpeed, --decoder-last-pipeline-num-layers in Megatron). The embedding and the "
             "loss count as layers too.",
             100 * extra_compute_ns / heaviest->compute_ns, heavy->stage, light->stage);
    struct report_finding finding = {
        .code = "pipeline-imbalance",
        .rank = heavy->id,
        .device = heavy->device,
        .subject = subject,
        .action = action,
        .gain_ns = gain_ns,
        .evidence = {COUNT_EVIDENCE("stages", diagnosis->job->stage_count), COUNT_EVIDENCE("stage", heavy->stage),
                     TIME_EVIDENCE("compute_us", heavy->split.compute_ns),
                     TIME_EVIDENCE("mean_compute_us", amount_of(pipeline->mean_compute_ns)),
                     COUNT_EVIDENCE("lightest_stage", light->stage),
                     TIME_EVIDENCE("lightest_compute_us", light->split.compute_ns),
                     TIME_EVIDENCE("lightest_wait_us", light->pipeline_wait_ns),
                     COUNT_EVIDENCE("micro_batches", amount_of(pipeline->micro_batches))},
    };
    report_finding(diagnosis->report, finding,
                   "Stage %" PRId64 " computes for %s and stage %" PRId64 " for %s, which then waits %s for other "
                   "stages. The gain is that of equal stages with %.0f micro-batches a step, as the sends suggest.",
                   heavy->stage, TIME_TEXT(heavy->split.compute_ns), light->stage, TIME_TEXT(light->split.compute_ns),
                   TIME_TEXT(light->pipeline_wait_ns), pipeline->micro_batches);
}

/* No stage is slower than the one that waits least, so its waiting is the filling and draining alone. */
static void name_bubble(struct diagnosis *diagnosis, const struct pipeline *pipeline)
{
    const struct rank *rank = pipeline->heaviest->rank;
    array_each(other, &diagnosis->job->ranks)
        if (other->stage != UNKNOWN && rank_has_split(other) && other->pipeline_wait_ns < rank->pipeline_wait_ns)
            rank = other;
    double percent = percent_of(rank->pipeline_wait_ns, rank->split.whole_ns);
    if (percent < BUBBLE_PERCENT)
        return;
    struct report_finding finding = {
        .code = "pipeline-bubble",
        .rank = rank->id,
        .device = rank->device,
        .action = "Use more micro-batches a step (a larger global batch, or smaller micro-batches), or interleave "
                  "the stages (--num-layers-per-virtual-pipeline-stage).",
        .gain_ns = rank->pipeline_wait_ns,
        .evidence = {TIME_EVIDENCE("wait_us", rank->pipeline_wait_ns), REAL_EVIDENCE("wait_percent", percent),
                     COUNT_EVIDENCE("stages", diagnosis->job->stage_count),
                     COUNT_EVIDENCE("micro_batches", amount_of(pipeline->micro_batches))},
    };
    report_finding(diagnosis->report, finding,
                   "Even the busiest stage waits %s, %.1f%% of its time, while the pipeline fills and drains. The "
                   "sends suggest %.0f micro-batches a step for %" PRId64 " stages.",
                   TIME_TEXT(rank->pipeline_wait_ns), percent, pipeline->micro_batches, diagnosis->job->stage_count);
}

int find_pipeline_faults(struct diagnosis *diagnosis)
{
    struct pipeline pipeline = {0};
    if (list_stages(diagnosis->job, &pipeline))
        return -1;
    if (pipeline.stages.count < 2)
        return 0;
    measure_pipeline(diagnosis->job, &pipeline);
    if (isinf(pipeline.micro_batches))
        return 0;
    name_imbalance(diagnosis, &pipeline);
    name_bubble(diagnosis, &pipeline);
    return 0;
}
