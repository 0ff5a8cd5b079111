/* A job's report: the order in which its ranks are compared, and its overview and operators. */
#include "parser/analysis/statistics.h"
#include "parser/ranks/comparison.h"

static int compare_ranks(struct report *report, struct job *job)
{
    array_each(rank, &job->ranks)
        report->elapsed_ns = MAX(report->elapsed_ns, rank->split.whole_ns);
    if (job_number_ranks(job) || job_unite_groups(job) || job_sum_collectives(job) || job_find_stages(job) ||
        job_align(job) || job_measure_waits(job))
        return -1;
    answer_collectives(report, job);
    return 0;
}

static struct diagnosis begin_diagnosis(struct report *report, struct job *job)
{
    struct diagnosis diagnosis = {.report = report, .job = job};
    array_each(rank, &job->ranks) {
        bool splits_unlogged_time = rank->kernels_end_early && rank->logged_steps == UNKNOWN;
        if (!rank_has_split(rank) || !rank->split.communication_ns || splits_unlogged_time)
            continue;
        int64_t exposed_ns = MAX(rank->split.exposed_ns - rank->pipeline_wait_ns, 0);
        /* Shares are compared, since ranks may have been profiled for different stretches. */
        if (!diagnosis.least_exposed ||
            (double)exposed_ns * stretch_ratio(diagnosis.least_exposed, rank) < (double)diagnosis.exposed_ns) {
            diagnosis.least_exposed = rank;
            diagnosis.exposed_ns = exposed_ns;
        }
    }
    diagnosis.unclaimed_ns = diagnosis.exposed_ns;
    return diagnosis;
}

static int diagnose(struct diagnosis *diagnosis)
{
    if (find_hang(diagnosis) || find_pipeline_faults(diagnosis) || find_unequal_experts(diagnosis) ||
        find_slow_ranks(diagnosis) || find_slow_links(diagnosis) || find_clock_offsets(diagnosis))
        return -1;
    find_transfer_faults(diagnosis);
    find_exposed_communication(diagnosis);
    return 0;
}

int report_communication(struct report *report, struct job *job, bool wants_ranks)
{
    if (compare_ranks(report, job) || (wants_ranks && answer_ranks(report, job)))
        return -1;
    struct diagnosis diagnosis = begin_diagnosis(report, job);
    if (job->ranks.count == 1 || !diagnosis.least_exposed)
        return diagnose(&diagnosis);
    /* The devices' own findings are in the job too, and come back merged. */
    struct answer *findings = findings_answer(report);
    if (!findings)
        return -1;
    findings->values.count = 0;
    if (diagnose(&diagnosis))
        return -1;
    return merge_rank_findings(&diagnosis);
}

static void answer_operators(struct report *report, const struct job *job, struct overview *overview)
{
    array_each(sum, &job->operators) {
        overview->operators += (int64_t)sum->group.usage.count;
        overview->device_ns += sum->group.usage.total_ns;
    }
    array_each(sum, &job->operators) {
        const struct group *group = &sum->group;
        int64_t count = (int64_t)group->usage.count;
        struct statistics statistics = {.count = count,
                                        .total = group->usage.total_ns,
                                        .mean = mean_of(group->usage.total_ns, count),
                                        .least = sum->least_ns,
                                        .median = UNKNOWN,
                                        .most = sum->most_ns,
                                        .p99 = UNKNOWN};
        report_operator(report, &job->strings, group, &statistics, overview->device_ns);
    }
    answer_sort(operators_answer(report), "total_us");
}

bool job_damaged(const struct job *job)
{
    bool damaged = job->failures.count || absent_folders(job);
    array_each(rank, &job->ranks)
        damaged |= rank->wholeness == CAPTURE_DAMAGED;
    return damaged;
}

static void note_partial_ranks(struct answer *answer, const struct job *job)
{
    size_t count = 0;
    array_each(rank, &job->ranks)
        count += rank->lacks_kernels;
    if (count)
        answer_note(answer,
                    "%zu of %zu ranks have no table of kernels, so only their collectives count among the operators.",
                    count, job->ranks.count);
}

void report_empty_job(struct report *report)
{
    answer_no_ranks(report);
    collectives_answer(report);
    links_answer(report);
    operators_answer(report);
}

static void answer_overview(struct report *report, const struct job *job)
{
    struct overview overview = {.path = job->path,
                                .chip = job->chip,
                                .wholeness = CAPTURE_WHOLE,
                                .ranks = (int64_t)job->ranks.count,
                                .devices = UNKNOWN,
                                .step_ns = median_of_steps(job, job->ranks.at, job->ranks.count),
                                .origin_ns = job->origin_ns,
                                .peak_bytes = UNKNOWN};
    array_each(rank, &job->ranks) {
        overview_add_split(&overview, rank->split);
        overview.steps = MAX(overview.steps, (int64_t)rank->steps.count);
        overview.peak_bytes = MAX(overview.peak_bytes, rank->peak_bytes);
        overview.wholeness = MIN(overview.wholeness, rank->wholeness);
    }
    if (job_damaged(job))
        overview.wholeness = CAPTURE_DAMAGED;
    answer_operators(report, job, &overview);
    struct answer *answer = report_overview(report, &overview);
    if (job->notes != UNKNOWN_TEXT)
        answer_note(answer, "%s", string_of(&job->strings, job->notes));
    note_partial_ranks(answer, job);
}

int report_job(struct report *report, struct job *job, bool has_all_devices)
{
    if (compare_ranks(report, job) || answer_ranks(report, job))
        return -1;
    struct diagnosis diagnosis = begin_diagnosis(report, job);
    report_failures(report, job);
    if (diagnose(&diagnosis) || find_missing_ranks(&diagnosis, has_all_devices) || merge_rank_findings(&diagnosis))
        return -1;
    answer_overview(report, job);
    return 0;
}
