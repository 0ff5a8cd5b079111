/* The sections that have a row for each rank: its time, its steps and its clock. */
#include "parser/analysis/statistics.h"
#include "parser/ranks/comparison.h"

static const struct column rank_columns[] = {
    {"rank", "Rank", COLUMN_ID, 0},
    {"device", "Device", COLUMN_ID, COLUMN_DETAIL},
    {"stage", "Stage", COLUMN_ID, COLUMN_DETAIL},
    {"steps", "Steps", COLUMN_COUNT, 0},
    {"median_step_us", "Median step", COLUMN_TIME, 0},
    {"elapsed_us", "Elapsed", COLUMN_TIME, COLUMN_DETAIL},
    {"compute_us", "Compute", COLUMN_TIME, 0},
    {"exposed_us", "Exposed comm.", COLUMN_TIME, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
    {"last_percent", "Came last", COLUMN_PERCENT, 0},
    {"awaited_us", "Others waited", COLUMN_TIME, 0},
    {"waited_us", "It waited", COLUMN_TIME, 0},
    {"peak_memory_bytes", "Peak memory", COLUMN_BYTES, COLUMN_DETAIL},
    {"capture", "Capture", COLUMN_TEXT, COLUMN_DETAIL},
    {"host", "Host", COLUMN_TEXT, COLUMN_DETAIL},
    {"folder", "Folder", COLUMN_TEXT, COLUMN_DETAIL},
};
static const struct form ranks_form = {.key = "ranks", .title = "Ranks", .when_empty = "none", COLUMNS(rank_columns)};

static const struct column step_columns[] = {
    {"rank", "Rank", COLUMN_ID, 0},
    {"step", "Step", COLUMN_ID, 0},
    {"start_us", "Start", COLUMN_TIME, COLUMN_SINCE_ORIGIN},
    {"duration_us", "Duration", COLUMN_TIME, 0},
    {"period_us", "Period", COLUMN_TIME, 0},
    {"compute_us", "Compute", COLUMN_TIME, 0},
    {"exposed_us", "Exposed comm.", COLUMN_TIME, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
    {"late_us", "Late by", COLUMN_TIME, 0},
};
static const struct form steps_form = {
    .key = "rank_steps", .title = "Steps by rank", .when_empty = "the input marks none", COLUMNS(step_columns)};

static const struct column clock_columns[] = {
    {"rank", "Rank", COLUMN_ID, 0},
    {"reference", "Set by", COLUMN_ID, 0},
    {"matched", "Collectives", COLUMN_COUNT, 0},
    {"shift", "Shift", COLUMN_ID, 0},
    {"at_us", "At", COLUMN_TIME, COLUMN_DETAIL | COLUMN_SINCE_ORIGIN},
    {"offset_us", "Offset", COLUMN_TIME, 0},
    {"drift_ppm", "Drift (ppm)", COLUMN_REAL, 0},
    {"residual_us", "Median residual", COLUMN_TIME, 0},
    {"max_residual_us", "Max residual", COLUMN_TIME, 0},
    {"match", "Match", COLUMN_TEXT, 0},
};
static const struct form clocks_form = {
    .key = "clocks", .title = "Clocks", .when_empty = "none", COLUMNS(clock_columns)};

int64_t median_of_steps(const struct job *job, const struct rank *ranks, size_t count)
{
    ARRAY(int64_t) durations = {0};
    for (size_t i = 0; i < count; i++) {
        size_t before = durations.count;
        array_each(step, &ranks[i].steps)
            if (step->period_ns != UNKNOWN)
                (void)array_add(job->store, &durations, step->period_ns);
        if (durations.count > before)
            continue;
        /* A duration lacks the host's time before the next step, so it counts only where no period is known. */
        array_each(step, &ranks[i].steps)
            (void)array_add(job->store, &durations, step->split.whole_ns);
    }
    if (!durations.count)
        return UNKNOWN;
    int64_t median = median_of(durations.at, durations.count);
    array_free(job->store, &durations);
    return median;
}

static void answer_rank(struct answer *answer, const struct job *job, const struct rank *rank)
{
    const struct split *split = &rank->split;
    int64_t awaited_ns = UNKNOWN, waited_ns = UNKNOWN;
    if (rank->collectives) {
        awaited_ns = rank->awaited_ns;
        waited_ns = rank->waited_ns;
    }
    answer_row(answer, WHOLE(rank->id), WHOLE(rank->device), WHOLE(rank->stage), WHOLE(rank->steps.count),
               WHOLE(median_of_steps(job, rank, 1)), WHOLE(split->whole_ns), WHOLE(split->compute_ns),
               WHOLE(split->exposed_ns), WHOLE(split->idle_ns), REAL(percent_of(rank->times_last, rank->collectives)),
               WHOLE(awaited_ns), WHOLE(waited_ns), WHOLE(rank->peak_bytes), TEXT(wholeness_names[rank->wholeness]),
               TEXT(rank->host_name), TEXT(rank->folder));
}

static void answer_steps(struct answer *answer, const struct job *job, const struct rank *rank)
{
    array_each(step, &rank->steps) {
        int64_t start_ns = UNKNOWN;
        if (step->start_ns != UNKNOWN)
            start_ns = job_time_ns(&rank->clock, step->start_ns) - job->origin_ns;
        answer_row(answer, WHOLE(rank->id), WHOLE(step->id), WHOLE(start_ns), WHOLE(step->split.whole_ns),
                   WHOLE(step->period_ns), WHOLE(step->split.compute_ns), WHOLE(step->split.exposed_ns),
                   WHOLE(step->split.idle_ns), WHOLE(step->late_ns));
    }
}

static void answer_unset_clock(struct answer *answer, const struct rank *rank, int64_t offset_ns, double drift,
                               const char *match)
{
    answer_row(answer, WHOLE(rank->id), WHOLE(UNKNOWN), WHOLE(UNKNOWN), WHOLE(UNKNOWN), WHOLE(UNKNOWN),
               WHOLE(offset_ns), REAL(drift), WHOLE(UNKNOWN), WHOLE(UNKNOWN), TEXT(match));
}

static void answer_clock(struct answer *answer, const struct job *job, const struct rank *rank)
{
    const struct rank_clock *clock = &rank->clock;
    if (!clock->is_aligned) {
        answer_unset_clock(answer, rank, UNKNOWN, NAN, "none");
        return;
    }
    if (!clock->matched) {
        answer_unset_clock(answer, rank, 0, 0, "reference");
        return;
    }
    double drift_ppm = NAN;
    if (clock->has_drift)
        drift_ppm = clock->drift / (1 - clock->drift) * 1e6;
    answer_row(answer, WHOLE(rank->id), WHOLE(clock->reference), WHOLE(clock->matched), WHOLE(clock->shift),
               WHOLE(clock->anchor_ns - clock->offset_ns - job->origin_ns), WHOLE(clock->offset_ns), REAL(drift_ppm),
               WHOLE(clock->residual_ns), WHOLE(clock->worst_ns), TEXT(clock->is_ambiguous ? "ambiguous" : "clear"));
}

static void note_ranks(struct answer *answer, const struct job *job)
{
    const struct rank *awaited = job->ranks.at;
    size_t unmatched = 0;
    array_each(rank, &job->ranks) {
        if (rank->awaited_ns > awaited->awaited_ns)
            awaited = rank;
        unmatched += !rank->clock.is_aligned;
    }
    if (job->stage_count)
        answer_note(answer, "They form a pipeline of %" PRId64 " stages, which wait for each other by design.",
                    job->stage_count);
    else if (awaited->awaited_ns)
        answer_note(answer, "The others waited longest for rank %" PRId64 ": %s each.", awaited->id,
                    TIME_TEXT(awaited->awaited_ns));
    if (unmatched && job->ranks.count > 1)
        answer_note(answer, "%zu of %zu ranks share no collective with another, so their clocks and waits are unknown.",
                    unmatched, job->ranks.count);
    if (job->is_renumbered)
        answer_note(answer, "Rank numbers were missing or repeated, so these count the folders in order.");
    if (job->is_cut)
        answer_note(answer, "Waits cover each rank's first %s collectives.", COUNT_TEXT(SUMMARY_COLLECTIVES));
}

int answer_ranks(struct report *report, const struct job *job)
{
    const rank_pointer *ranks = ranks_in_order(job);
    if (!ranks)
        return -1;
    for (size_t i = 0; i < job->ranks.count; i++) {
        answer_rank(answer_for(&report->answers, &ranks_form), job, ranks[i]);
        answer_clock(answer_for(&report->answers, &clocks_form), job, ranks[i]);
        if (report_wants(report, SECTION_RANK_STEPS))
            answer_steps(answer_for(&report->answers, &steps_form), job, ranks[i]);
    }
    note_ranks(answer_for(&report->answers, &ranks_form), job);
    return 0;
}

void answer_no_ranks(struct report *report)
{
    answer_for(&report->answers, &ranks_form);
    answer_for(&report->answers, &steps_form);
    answer_for(&report->answers, &clocks_form);
}
