/* Inputs that are not the ranks of one job, such as the runs of a sweep. They are listed, and nothing is added up. */
#include "parser/ranks/comparison.h"

static const struct column run_columns[] = {
    {"name", "Run", COLUMN_TEXT, 0},
    {"devices", "Devices", COLUMN_COUNT, COLUMN_DETAIL},
    {"operators", "Operators", COLUMN_COUNT, 0},
    {"device_us", "Operator time", COLUMN_TIME, 0},
    {"elapsed_us", "Elapsed", COLUMN_TIME, 0},
    {"steps", "Steps", COLUMN_COUNT, 0},
    {"median_step_us", "Median step", COLUMN_TIME, 0},
    {"capture", "Capture", COLUMN_TEXT, 0},
    {"path", "Path", COLUMN_TEXT, COLUMN_DETAIL},
};
static const struct form runs_form = {.key = "runs", .title = "Runs", .when_empty = "none", COLUMNS(run_columns)};

/* Its path below the folder that was named. */
static const char *run_name(const struct job *job, const char *path)
{
    size_t length = strlen(job->path);
    while (length && job->path[length - 1] == '/')
        length--;
    if (strncmp(path, job->path, length) == 0 && path[length] == '/')
        return path + length + 1;
    return path;
}

static void answer_run(struct answer *answer, const struct job *job, const struct job_input *taken,
                       const struct relative *relative)
{
    const struct rank *ranks = &job->ranks.at[taken->first_rank];
    const char *path = job->inputs.at[taken->input].path;
    int64_t elapsed_ns = UNKNOWN;
    size_t steps = 0;
    for (size_t i = 0; i < taken->rank_count; i++) {
        elapsed_ns = MAX(elapsed_ns, ranks[i].split.whole_ns);
        steps = MAX(steps, ranks[i].steps.count);
    }
    answer_row(answer, TEXT(run_name(job, path)), WHOLE(taken->rank_count), WHOLE(relative->operators),
               WHOLE(relative->device_ns), WHOLE(elapsed_ns), WHOLE(steps),
               WHOLE(median_of_steps(job, ranks, taken->rank_count)), TEXT(wholeness_names[ranks->wholeness]),
               TEXT(path));
}

int report_runs(struct report *report, const struct job *job)
{
    struct overview overview = {
        .path = job->path,
        .wholeness = CAPTURE_WHOLE,
        .ranks = UNKNOWN,
        .devices = UNKNOWN,
        .steps = UNKNOWN,
        .operators = UNKNOWN,
        .device_ns = UNKNOWN,
        .step_ns = UNKNOWN,
        .origin_ns = UNKNOWN,
        .peak_bytes = UNKNOWN,
    };
    for (size_t i = 0; i < job->taken.count; i++)
        answer_run(answer_for(&report->answers, &runs_form), job, &job->taken.at[i], &job->kinship.all.at[i]);
    array_each(rank, &job->ranks)
        overview.wholeness = MIN(overview.wholeness, rank->wholeness);
    if (job_damaged(job))
        overview.wholeness = CAPTURE_DAMAGED;
    report_empty_job(report);
    report_failures(report, job);
    answer_note(report_overview(report, &overview),
                "These %zu runs are not the ranks of one job: they did not run at the same time, and do not have both "
                "rank numbers of their own and a group of collectives in common. Name one for its report, or compare "
                "them with diff or merge. If they are ranks, name their folders rank0, rank1 and so on.",
                job->taken.count);
    return 0;
}
