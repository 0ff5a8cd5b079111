/* Findings about the input of a job: ranks that are missing or unreadable, and clocks that are off. */
#include <stdio.h>
#include <stdlib.h>

#include "parser/ranks/comparison.h"

enum { OFF_CLOCK_NS = 1000000, MOST_NAMED = 4 };

void number_list_add(struct number_list *list, int64_t first, int64_t last)
{
    enum { LONGEST_RANGE = 48 };
    if (!list->count)
        list->first = first;
    bool is_new_range = !list->count || first != list->last + 1;
    list->count += last - first + 1;
    list->last = last;
    if (list->is_full)
        return;
    if (is_new_range) {
        list->range_first = first;
        list->last_start = strlen(list->text);
    }
    char *end = list->text + list->last_start;
    size_t room = sizeof list->text - list->last_start;
    const char *comma = list->last_start ? ", " : "";
    list->is_full = room < LONGEST_RANGE + sizeof " and more";
    if (list->is_full)
        snprintf(end, room, " and more");
    else if (last == list->range_first)
        snprintf(end, room, "%s%" PRId64, comma, last);
    else
        snprintf(end, room, "%s%" PRId64 "-%" PRId64, comma, list->range_first, last);
}

int64_t absent_folders(const struct job *job)
{
    return MAX(job->folder_count - job->summary_count - (int64_t)job->failures.count, 0);
}

void list_missing_ranks(const struct job *job, const rank_pointer *ranks, int64_t count, struct number_list *missing)
{
    int64_t expected = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (ranks[i]->id > expected)
            number_list_add(missing, expected, ranks[i]->id - 1);
        expected = ranks[i]->id + 1;
    }
    if (count > expected)
        number_list_add(missing, expected, count - 1);
}

int find_missing_ranks(struct diagnosis *diagnosis, bool has_all_devices)
{
    const struct job *job = diagnosis->job;
    struct number_list missing = {0};
    const rank_pointer *ranks = ranks_in_order(job);
    if (!ranks)
        return -1;
    if (has_all_devices && !job->is_renumbered)
        list_missing_ranks(job, ranks, MAX(job->rank_count, job->folder_count), &missing);
    struct report_finding finding = {
        .code = "missing-rank",
        .rank = UNKNOWN,
        .device = UNKNOWN,
        .action = "Profile every rank and put their folders side by side: the cause of a wait may be on one that is "
                  "not here.",
        .evidence = {COUNT_EVIDENCE("missing_ranks", missing.count), COUNT_EVIDENCE("ranks", job->ranks.count),
                     COUNT_EVIDENCE("absent_folders", absent_folders(job))},
    };
    const char *advice = "";
    if (absent_folders(job)) {
        advice = " Run the workers again: they do only what is missing.";
        finding.action = "Repeat the export or analyse command, with any number of workers.";
    }
    if (missing.count) {
        finding.rank = missing.first;
        finding.subject = missing.text;
        report_finding(diagnosis->report, finding, "%s %s %s missing.%s", by_count(missing.count, "Rank", "Ranks"),
                       missing.text, by_count(missing.count, "is", "are"), advice);
    } else if (absent_folders(job)) {
        report_finding(diagnosis->report, finding,
                       "%" PRId64 " of the %" PRId64 " folders that the workers shared have no summary.%s",
                       absent_folders(job), job->folder_count, advice);
    }
    return 0;
}

void report_failures(struct report *report, const struct job *job)
{
    struct report_finding finding = {
        .code = "unreadable-rank",
        .rank = UNKNOWN,
        .device = UNKNOWN,
        .action = "Copy that folder again, or export it anew. Its rank is in no figure here.",
        .evidence = {COUNT_EVIDENCE("unreadable_folders", job->failures.count),
                     COUNT_EVIDENCE("read_folders", job->taken.count)},
    };
    for (size_t i = 0; i < MIN(job->failures.count, MOST_NAMED); i++) {
        char others[64] = "";
        if (i + 1 == MOST_NAMED && job->failures.count > MOST_NAMED)
            snprintf(others, sizeof others, " (and %zu more folders)", job->failures.count - MOST_NAMED);
        report_finding(report, finding, "%s%s", job->failures.at[i], others);
    }
}

int find_clock_offsets(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    const rank_pointer *ranks = ranks_in_order(job);
    if (!ranks)
        return -1;
    struct number_list off = {0};
    const struct rank *worst = NULL;
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (llabs(ranks[i]->clock.offset_ns) < OFF_CLOCK_NS)
            continue;
        number_list_add(&off, ranks[i]->id, ranks[i]->id);
        if (!worst || llabs(ranks[i]->clock.offset_ns) > llabs(worst->clock.offset_ns))
            worst = ranks[i];
    }
    if (!worst)
        return 0;
    const struct rank_clock *clock = &worst->clock;
    struct text remarks = {0};
    if (clock->is_ambiguous)
        text_add(&remarks, " Steps repeat so evenly that this may be off by whole steps.");
    if (off.count > 1)
        text_printf(&remarks, " The clocks of ranks %s are all off.", off.text);
    struct report_finding finding = {
        .code = "clock-offset",
        .rank = worst->id,
        .device = worst->device,
        .subject = worst->host_name,
        .action = "Keep the hosts' clocks in step, with chrony or PTP. Until then compare their times only through "
                  "this report or its --timeline.",
        .evidence = {TIME_EVIDENCE("offset_us", clock->offset_ns), REAL_EVIDENCE("drift_ppm", clock->drift * 1e6),
                     TIME_EVIDENCE("max_residual_us", clock->worst_ns), COUNT_EVIDENCE("collectives", clock->matched),
                     COUNT_EVIDENCE("ranks", off.count)},
    };
    report_finding(diagnosis->report, finding,
                   "The clock of rank %" PRId64 " is %s %s and drifts by %+.0f ppm. Its times here are corrected, to "
                   "within %s.%s",
                   worst->id, TIME_TEXT(llabs(clock->offset_ns)), clock->offset_ns > 0 ? "ahead" : "behind",
                   clock->drift * 1e6, TIME_TEXT(clock->worst_ns), text_string(&remarks));
    text_free(&remarks);
    return 0;
}
