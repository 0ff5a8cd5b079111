/* The links between ranks, and one that is slower than the others of its kind. */
#include <stdio.h>

#include "common/sort.h"
#include "parser/analysis/statistics.h"
#include "parser/ranks/comparison.h"

/* A link is slow below this share of the median bandwidth of its kind. */
enum { SLOW_LINK_PERCENT = 60 };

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
                                       .when_empty = "no transfers between ranks were recorded",
                                       COLUMNS(link_columns)};

struct answer *links_answer(struct report *report)
{
    struct answer *answer = answer_for(&report->answers, &links_form);
    if (answer && report->model && report->model->capture.is_level0)
        answer->form.when_empty = "level 0 records no transfers";
    return answer;
}

DEFINE_SORT(sort_links, struct job_link,
            BY_FIELD(total.transport,
                     BY_FIELD(group, BY_FIELD(total.source, a->total.destination < b->total.destination))))

/* Both ends of a link may list it. Afterwards the links of one transport are side by side. */
static int merge_links(struct job *job)
{
    if (sort_links(job->store, job->links.at, job->links.count))
        return -1;
    size_t count = 0;
    array_each(link, &job->links) {
        if (!count || sort_links_before(&job->links.at[count - 1], link)) {
            job->links.at[count++] = *link;
            continue;
        }
        struct link_total *sum = &job->links.at[count - 1].total;
        sum->bytes += link->total.bytes;
        sum->ns += link->total.ns;
        sum->large_bytes += link->total.large_bytes;
        sum->large_ns += link->total.large_ns;
    }
    job->links.count = count;
    return 0;
}

/* In gigabytes a second, over the transfers that are large enough to tell; NAN without any. */
static double measured_speed(const struct link_total *link)
{
    if (!link->large_bytes || !link->large_ns)
        return NAN;
    return (double)link->large_bytes / (double)link->large_ns;
}

/* Of two middle ones the faster counts, so that one link of two can be slow. */
static double median_speed(const struct job_link *links, size_t count, int64_t *scratch)
{
    size_t measured = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(measured_speed(&links[i].total)))
            scratch[measured++] = amount_of(measured_speed(&links[i].total) * 1e6);
    if (!measured)
        return NAN;
    return (double)select_value(scratch, measured, measured / 2) / 1e6;
}

struct slow_links {
    const struct job_link *worst;
    double usual_speed; /* of the worst one's kind */
    int64_t worst_lost_ns, lost_ns, count;
};

static void answer_transport(struct diagnosis *diagnosis, const struct job_link *links, size_t count, double usual,
                             struct slow_links *slow)
{
    const struct job *job = diagnosis->job;
    for (size_t i = 0; i < count; i++) {
        const struct link_total *link = &links[i].total;
        double speed = measured_speed(link);
        answer_row(links_answer(diagnosis->report), TEXT(job_text(job, job->groups.at[links[i].group].name)),
                   WHOLE(link->source), WHOLE(link->destination), TEXT(job_text(job, link->transport)),
                   WHOLE(link->bytes), WHOLE(link->ns), REAL((double)link->bytes / (double)MAX(link->ns, 1)),
                   REAL(100 * (1 - speed / usual)));
        if (isnan(speed) || 100 * speed >= SLOW_LINK_PERCENT * usual)
            continue;
        int64_t lost_ns = amount_of((double)link->large_ns * (1 - speed / usual));
        slow->count++;
        slow->lost_ns = add_saturating(slow->lost_ns, lost_ns);
        if (lost_ns <= slow->worst_lost_ns)
            continue;
        slow->worst = &links[i];
        slow->worst_lost_ns = lost_ns;
        slow->usual_speed = usual;
    }
}

/* The job's number of a rank within a group, where the framework lists the group. */
static int64_t global_rank(const struct job_group *group, uint32_t rank)
{
    return rank < group->ranks.count ? group->ranks.at[rank] : rank;
}

static void name_slow_link(struct diagnosis *diagnosis, const struct slow_links *slow)
{
    const struct job *job = diagnosis->job;
    const struct link_total *link = &slow->worst->total;
    const struct job_group *group = &job->groups.at[slow->worst->group];
    /* Where no rank's time is split, none of it is known to be hidden. */
    int64_t gain_ns = slow->lost_ns;
    if (diagnosis->least_exposed)
        gain_ns = claim_exposed(diagnosis, slow->lost_ns);
    if (!gain_ns)
        return;
    char subject[32], others[64] = "";
    snprintf(subject, sizeof subject, "%" PRIu32 "-%" PRIu32, link->source, link->destination);
    if (slow->count > 1)
        snprintf(others, sizeof others, " It is the worst of %" PRId64 " slow links.", slow->count);
    struct report_finding finding = {
        .code = "slow-link",
        .rank = UNKNOWN,
        .device = UNKNOWN,
        .subject = subject,
        .action = "Check that link's port, cable and switch (npu-smi info -t hccs, or hccn_tool for RoCE), and "
                  "whether another job shares it. Until it is mended, place the group on other devices.",
        .gain_ns = gain_ns,
        .evidence = {COUNT_EVIDENCE("bytes", link->large_bytes), TIME_EVIDENCE("transit_us", link->large_ns),
                     REAL_EVIDENCE("gigabytes_per_second", measured_speed(link)),
                     REAL_EVIDENCE("median_gigabytes_per_second", slow->usual_speed),
                     COUNT_EVIDENCE("slow_links", slow->count)},
    };
    report_finding(diagnosis->report, finding,
                   "The %.20s link from rank %" PRId64 " to rank %" PRId64 " of %s carried %s in large transfers at "
                   "%.1f GB/s; the median link does %.1f GB/s.%s",
                   job_text(job, link->transport), global_rank(group, link->source),
                   global_rank(group, link->destination), group_title(job, group).text, BYTES_TEXT(link->large_bytes),
                   measured_speed(link), slow->usual_speed, others);
}

int find_slow_links(struct diagnosis *diagnosis)
{
    struct job *job = diagnosis->job;
    struct slow_links slow = {0};
    int64_t *scratch = store_alloc(job->store, job->links.count + 1, sizeof *scratch);
    if (!scratch || merge_links(job))
        return -1;
    const struct job_link *links = job->links.at;
    for (size_t first = 0, end = 0; first < job->links.count; first = end) {
        while (end < job->links.count && links[end].total.transport == links[first].total.transport)
            end++;
        double usual = median_speed(links + first, end - first, scratch);
        answer_transport(diagnosis, links + first, end - first, usual, &slow);
    }
    if (slow.worst)
        name_slow_link(diagnosis, &slow);
    struct answer *answer = links_answer(diagnosis->report);
    answer_sort(answer, "shortfall_percent");
    bool has_small = false;
    array_each(link, &job->links)
        has_small |= isnan(measured_speed(&link->total));
    if (has_small)
        answer_note(answer, "Links are compared only by transfers of 1 MB or more: smaller ones show only latency.");
    return 0;
}
