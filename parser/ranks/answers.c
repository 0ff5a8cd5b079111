/* What a report says of many ranks. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/sort.h"
#include "parser/analysis/statistics.h"
#include "parser/ranks/job.h"

/* A link is slow below this share of the median bandwidth of its kind, if it carried a comparable load. */
enum { SLOW_LINK_PERCENT = 60, COMPARABLE_LOAD_PERCENT = 25 };
enum { OFF_CLOCK_NS = 1000000, MOST_FINDINGS = 4 };

static const struct column rank_columns[] = {
    {"rank", "Rank", COLUMN_ID, 0},
    {"device", "Device", COLUMN_ID, COLUMN_DETAIL},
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
    {"start_us", "Start", COLUMN_TIME, 0},
    {"duration_us", "Duration", COLUMN_TIME, 0},
    {"compute_us", "Compute", COLUMN_TIME, 0},
    {"exposed_us", "Exposed comm.", COLUMN_TIME, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
};
static const struct form steps_form = {
    .key = "rank_steps", .title = "Steps by rank", .when_empty = "the input marks none", COLUMNS(step_columns)};

static const struct column link_columns[] = {
    {"group", "Group", COLUMN_TEXT, 0},
    {"source", "From", COLUMN_ID, 0},
    {"destination", "To", COLUMN_ID, 0},
    {"transport", "Transport", COLUMN_TEXT, 0},
    {"bytes", "Size", COLUMN_BYTES, 0},
    {"transit_us", "Transit", COLUMN_TIME, 0},
    {"gigabytes_per_second", "GB/s", COLUMN_REAL, 0},
    {"shortfall_percent", "Below median", COLUMN_PERCENT, 0},
};
static const struct form links_form = {.key = "links",
                                       .title = "Links, slowest first",
                                       .when_empty = "no transfers were recorded; level 0 has none",
                                       COLUMNS(link_columns)};

static const struct column clock_columns[] = {
    {"rank", "Rank", COLUMN_ID, 0},
    {"reference", "Set by", COLUMN_ID, 0},
    {"matched", "Collectives", COLUMN_COUNT, 0},
    {"shift", "Shift", COLUMN_ID, 0},
    {"at_us", "At", COLUMN_TIME, COLUMN_DETAIL},
    {"offset_us", "Offset", COLUMN_TIME, 0},
    {"drift_ppm", "Drift (ppm)", COLUMN_REAL, 0},
    {"residual_us", "Median residual", COLUMN_TIME, 0},
    {"max_residual_us", "Max residual", COLUMN_TIME, 0},
    {"match", "Match", COLUMN_TEXT, 0},
};
static const struct form clocks_form = {
    .key = "clocks", .title = "Clocks", .when_empty = "none", COLUMNS(clock_columns)};

typedef const struct rank *rank_pointer;
DEFINE_SORT(sort_ranks, rank_pointer, (*a)->id < (*b)->id)

int64_t median_of_steps(const struct job *job, const struct rank *ranks, size_t count)
{
    ARRAY(int64_t) durations = {0};
    for (size_t i = 0; i < count; i++)
        array_each(step, &ranks[i].steps)
            (void)array_add(job->store, &durations, step->split.whole_ns);
    int64_t median = durations.count ? median_of(durations.at, durations.count) : UNKNOWN;
    array_free(job->store, &durations);
    return median;
}

static void answer_rank(struct report *report, struct job *job, const struct rank *rank)
{
    const struct split *split = &rank->split;
    answer_row(
        answer_for(&report->answers, &ranks_form), WHOLE(rank->id), WHOLE(rank->device), WHOLE(rank->steps.count),
        WHOLE(median_of_steps(job, rank, 1)), WHOLE(split->whole_ns), WHOLE(split->compute_ns),
        WHOLE(split->exposed_ns), WHOLE(split->idle_ns), REAL(percent_of(rank->times_last, rank->collectives)),
        WHOLE(rank->collectives ? rank->awaited_ns : UNKNOWN), WHOLE(rank->collectives ? rank->waited_ns : UNKNOWN),
        WHOLE(rank->peak_bytes), TEXT(wholeness_names[rank->wholeness]), TEXT(rank->host_name), TEXT(rank->folder));
    struct answer *steps = report_wants(report, SECTION_RANK_STEPS) ? answer_for(&report->answers, &steps_form) : NULL;
    array_each(step, &rank->steps)
        answer_row(
            steps, WHOLE(rank->id), WHOLE(step->id),
            WHOLE(step->start_ns == UNKNOWN ? UNKNOWN : job_time_ns(&rank->clock, step->start_ns) - job->origin_ns),
            WHOLE(step->split.whole_ns), WHOLE(step->split.compute_ns), WHOLE(step->split.exposed_ns),
            WHOLE(step->split.idle_ns));
}

static void answer_clock(struct answer *answer, const struct job *job, const struct rank *rank)
{
    const struct rank_clock *clock = &rank->clock;
    if (!clock->matched)
        answer_row(answer, WHOLE(rank->id), WHOLE(UNKNOWN), WHOLE(UNKNOWN), WHOLE(UNKNOWN), WHOLE(UNKNOWN),
                   WHOLE(clock->is_aligned ? 0 : UNKNOWN), REAL(clock->is_aligned ? 0 : NAN), WHOLE(UNKNOWN),
                   WHOLE(UNKNOWN), TEXT(clock->is_aligned ? "reference" : "none"));
    else
        answer_row(answer, WHOLE(rank->id), WHOLE(clock->reference), WHOLE(clock->matched), WHOLE(clock->shift),
                   WHOLE(clock->anchor_ns - clock->offset_ns - job->origin_ns), WHOLE(clock->offset_ns),
                   REAL(clock->has_drift ? clock->drift / (1 - clock->drift) * 1e6 : NAN), WHOLE(clock->residual_ns),
                   WHOLE(clock->worst_ns), TEXT(clock->is_ambiguous ? "ambiguous" : "clear"));
}

static void name_slow_rank(struct report *report, const struct rank *rank)
{
    report_finding(
        report,
        (struct report_finding){.code = "slow-rank", .rank = rank->id, .device = rank->device, .subject = rank->folder},
        "Rank %" PRId64 " came last to %s of %s collectives, and each other rank waited %s for it, which is "
        "%.1f%% of the time. It computed for %s and sat idle for %s.",
        rank->id, COUNT_TEXT(rank->times_last), COUNT_TEXT(rank->collectives), TIME_TEXT(rank->awaited_ns),
        percent_of(rank->awaited_ns, rank->split.whole_ns), TIME_TEXT(rank->split.compute_ns),
        TIME_TEXT(rank->split.idle_ns));
}

static void name_clock(struct report *report, const struct rank *rank)
{
    const struct rank_clock *clock = &rank->clock;
    report_finding(report,
                   (struct report_finding){
                       .code = "clock-offset", .rank = rank->id, .device = rank->device, .subject = rank->host_name},
                   "The clock of rank %" PRId64 " is %s %s and drifts by %+.0f ppm. Its times here are corrected, to "
                   "within %s.%s",
                   rank->id, TIME_TEXT(llabs(clock->offset_ns)), clock->offset_ns > 0 ? "ahead" : "behind",
                   clock->drift * 1e6, TIME_TEXT(clock->worst_ns),
                   clock->is_ambiguous ? " Steps repeat so evenly that this may be off by whole steps." : "");
}

struct speed {
    string_id transport;
    uint32_t link;
};
DEFINE_SORT(sort_speeds, struct speed, a->transport < b->transport)

static double gigabytes_per_second(const struct link_volume *volume)
{
    return (double)volume->bytes / (double)MAX(volume->ns, 1);
}

/* Links of one transport are compared with each other. Of two middle ones the faster counts, so one of two can be slow.
 */
static void answer_transport(struct report *report, const struct job *job, const struct speed *links, size_t count,
                             int64_t *scratch)
{
    for (size_t i = 0; i < count; i++)
        scratch[i] = job->links.at[links[i].link].bytes;
    int64_t usual_bytes = median_of(scratch, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = llround(MIN(gigabytes_per_second(&job->links.at[links[i].link]), 1e9) * 1e6);
    double usual = (double)select_value(scratch, count, count / 2) / 1e6;
    for (size_t i = 0, named = 0; i < count; i++) {
        const struct link_key *key = &job->link_keys.at[links[i].link];
        const struct link_volume *volume = &job->links.at[links[i].link];
        const char *group = string_of(&job->strings, key->group), *transport = string_of(&job->strings, key->transport);
        double speed = gigabytes_per_second(volume);
        answer_row(answer_for(&report->answers, &links_form), TEXT(group), WHOLE(key->source), WHOLE(key->destination),
                   TEXT(transport), WHOLE(volume->bytes), WHOLE(volume->ns), REAL(speed),
                   REAL(100 * (1 - speed / usual)));
        if (100 * speed >= SLOW_LINK_PERCENT * usual ||
            percent_of(volume->bytes, usual_bytes) < COMPARABLE_LOAD_PERCENT || named++ >= MOST_FINDINGS)
            continue;
        char subject[32];
        snprintf(subject, sizeof subject, "%" PRIu32 "-%" PRIu32, key->source, key->destination);
        report_finding(report, finding_on_device("slow-link", UNKNOWN, subject),
                       "The %s link from rank %" PRIu32 " to rank %" PRIu32 " of group %.200s carried %s at %.1f GB/s; "
                       "the median link does %.1f GB/s.",
                       transport, key->source, key->destination, group, BYTES_TEXT(volume->bytes), speed, usual);
    }
}

int report_links(struct report *report, const struct job *job)
{
    size_t count = job->links.count;
    struct speed *links = store_alloc(job->store, count + 1, sizeof *links);
    int64_t *scratch = store_alloc(job->store, count + 1, sizeof *scratch);
    for (uint32_t i = 0; links && i < count; i++)
        links[i] = (struct speed){.transport = job->link_keys.at[i].transport, .link = i};
    if (!links || !scratch || sort_speeds(job->store, links, count))
        return -1;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && links[end].transport == links[first].transport)
            end++;
        answer_transport(report, job, links + first, end - first, scratch);
    }
    answer_sort(answer_for(&report->answers, &links_form), "shortfall_percent");
    return 0;
}

static const rank_pointer *ranks_in_order(struct job *job)
{
    rank_pointer *ranks = store_alloc(job->store, job->ranks.count, sizeof *ranks);
    for (size_t i = 0; ranks && i < job->ranks.count; i++)
        ranks[i] = &job->ranks.at[i];
    return !ranks || sort_ranks(job->store, ranks, job->ranks.count) ? NULL : ranks;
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
    if (awaited->awaited_ns)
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

int report_ranks(struct report *report, struct job *job)
{
    const rank_pointer *ranks = job_align(job) || job_measure_waits(job) ? NULL : ranks_in_order(job);
    if (!ranks)
        return -1;
    array_each(rank, &job->ranks)
        report->elapsed_ns = MAX(report->elapsed_ns, rank->split.whole_ns);
    for (size_t i = 0, slow = 0, off = 0; i < job->ranks.count; i++) {
        answer_rank(report, job, ranks[i]);
        answer_clock(answer_for(&report->answers, &clocks_form), job, ranks[i]);
        if (ranks[i]->is_slow && slow++ < MOST_FINDINGS)
            name_slow_rank(report, ranks[i]);
        if (llabs(ranks[i]->clock.offset_ns) >= OFF_CLOCK_NS && off++ < MOST_FINDINGS)
            name_clock(report, ranks[i]);
    }
    note_ranks(answer_for(&report->answers, &ranks_form), job);
    return report_links(report, job);
}

static int64_t absent_folders(const struct job *job)
{
    return MAX(job->folder_count - job->summary_count - (int64_t)job->failures.count, 0);
}

static void name_missing_ranks(struct report *report, const struct job *job, const rank_pointer *ranks, bool is_whole)
{
    struct text list = {0};
    int64_t missing = 0, first = UNKNOWN, count = MAX(job->rank_count, job->folder_count);
    for (size_t i = 0; is_whole && !job->is_renumbered && i <= job->ranks.count; i++) {
        int64_t from = i ? ranks[i - 1]->id + 1 : 0, end = i < job->ranks.count ? ranks[i]->id : count;
        if (from >= end)
            continue;
        text_printf(&list, "%s%" PRId64, missing ? ", " : "", from);
        if (end - from > 1)
            text_printf(&list, "-%" PRId64, end - 1);
        if (!missing)
            first = from;
        missing += end - from;
    }
    const char *advice = absent_folders(job) ? " Run the workers again: they do only what is missing." : "";
    if (missing)
        report_finding(
            report,
            (struct report_finding){.code = "missing-rank", .rank = first, .device = UNKNOWN, .subject = list.bytes},
            "%s %.800s %s missing.%s", missing > 1 ? "Ranks" : "Rank", list.bytes, missing > 1 ? "are" : "is", advice);
    else if (absent_folders(job))
        report_finding(report, finding_on_device("missing-rank", UNKNOWN, NULL),
                       "%" PRId64 " of the %" PRId64 " folders that the workers shared have no summary.%s",
                       absent_folders(job), job->folder_count, advice);
    text_free(&list);
}

static void pass_on_findings(struct report *report, const struct job *job)
{
    report_failures(report, job);
    array_each(finding, &job->findings) {
        const struct rank *rank = &job->ranks.at[finding->rank];
        char others[64] = "";
        if (finding->others)
            snprintf(others, sizeof others, " %" PRId64 " more like it on other ranks.", finding->others);
        report_finding(report,
                       (struct report_finding){.code = string_of(&job->strings, finding->code),
                                               .rank = rank->id,
                                               .device = rank->device,
                                               .subject = string_of(&job->strings, finding->subject),
                                               .action = string_of(&job->strings, finding->action),
                                               .gain_ns = MAX(finding->gain_ns, 0),
                                               .evidence_json = string_of(&job->strings, finding->evidence)},
                       "%s%s", string_of(&job->strings, finding->message), others);
    }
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
    answer_for(&report->answers, &ranks_form);
    answer_for(&report->answers, &steps_form);
    answer_for(&report->answers, &links_form);
    answer_for(&report->answers, &clocks_form);
    operators_answer(report);
}

void report_failures(struct report *report, const struct job *job)
{
    array_each(failure, &job->failures)
        report_finding(report, finding_on_device("unreadable-rank", UNKNOWN, NULL), "%s", *failure);
}

int report_job(struct report *report, struct job *job, bool has_all_devices)
{
    const rank_pointer *ranks = report_ranks(report, job) ? NULL : ranks_in_order(job);
    if (!ranks)
        return -1;
    name_missing_ranks(report, job, ranks, has_all_devices);
    pass_on_findings(report, job);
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
    return 0;
}
