/*
 * The findings of single ranks, as a job shows them: one for each code. Ranks run side by side, so their gains do not
 * add up, and the rank that has the most to gain speaks for the others.
 */
#include "common/sort.h"
#include "parser/ranks/comparison.h"

enum { MOST_SUBJECTS = 3 };

DEFINE_SORT(sort_findings, struct job_finding, BY_FIELD(code, BY_FIELD(rank, a->gain_ns > b->gain_ns)))

/* One rank's findings of one code, the largest first. */
struct share {
    const struct job_finding *first;
    size_t count;
    int64_t gain_ns;
};

/* What makes a slow rank slow is in slow-rank's gain already. */
static int64_t uncounted_ns(const struct job *job, const struct share *share)
{
    return MAX(share->gain_ns - job->ranks.at[share->first->rank].slow_ns, 0);
}

static void add_subjects(struct text *message, const struct job *job, const struct share *share)
{
    text_printf(message, " This rank has %zu more like it", share->count - 1);
    for (size_t i = 1; i < MIN(share->count, MOST_SUBJECTS + 1) && share->first[i].subject != UNKNOWN_TEXT; i++)
        text_printf(message, "%s %.60s", by_count((int64_t)i, ":", ","), job_text(job, share->first[i].subject));
    text_add(message, ".");
}

static void pass_on(struct diagnosis *diagnosis, const struct share *share, int64_t other_ranks)
{
    const struct job *job = diagnosis->job;
    const struct job_finding *first = share->first;
    const struct rank *rank = &job->ranks.at[first->rank];
    struct report_finding finding = {.code = job_text(job, first->code),
                                     .rank = rank->id,
                                     .device = rank->device,
                                     .subject = job_text(job, first->subject),
                                     .action = job_text(job, first->action),
                                     .gain_ns = uncounted_ns(job, share),
                                     .evidence_json = job_text(job, first->evidence)};
    if (!first->has_device && diagnosis->report->model)
        finding.rank = finding.device = UNKNOWN;
    struct text message = {0};
    text_add(&message, job_text(job, first->message));
    if (share->count > 1)
        add_subjects(&message, job, share);
    if (other_ranks)
        text_printf(&message, " %" PRId64 " more %s it too.", other_ranks,
                    by_count(other_ranks, "rank has", "ranks have"));
    if (finding.gain_ns < share->gain_ns) {
        text_add(&message, " The time by which this rank is slow counts under slow-rank.");
        if (!gain_matters(diagnosis->report, finding.gain_ns))
            finding.gain_ns = 0;
    }
    report_finding(diagnosis->report, finding, "%s", text_string(&message));
    text_free(&message);
}

static struct share share_from(const struct job *job, size_t start)
{
    struct share share = {.first = &job->findings.at[start]};
    for (size_t i = start; i < job->findings.count; i++) {
        const struct job_finding *finding = &job->findings.at[i];
        if (finding->code != share.first->code || finding->rank != share.first->rank)
            break;
        share.count++;
        share.gain_ns = add_saturating(share.gain_ns, finding->gain_ns);
    }
    return share;
}

int merge_rank_findings(struct diagnosis *diagnosis)
{
    struct job *job = diagnosis->job;
    if (sort_findings(job->store, job->findings.at, job->findings.count))
        return -1;
    for (size_t next = 0; next < job->findings.count;) {
        struct share best = share_from(job, next);
        int64_t other_ranks = 0;
        next += best.count;
        while (next < job->findings.count && job->findings.at[next].code == best.first->code) {
            struct share share = share_from(job, next);
            if (uncounted_ns(job, &share) > uncounted_ns(job, &best))
                best = share;
            next += share.count;
            other_ranks++;
        }
        pass_on(diagnosis, &best, other_ranks);
    }
    return 0;
}
