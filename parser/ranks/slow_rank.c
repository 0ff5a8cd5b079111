/*
 * A rank that keeps the others waiting. Arriving late is not enough, since a rank also does so when it has waited for
 * a third. It must itself have computed longer than its peers, or sat idle longer, which is its host's doing.
 */
#include "parser/analysis/statistics.h"
#include "parser/ranks/comparison.h"

enum {
    SLOW_PERCENT = 3,                 /* of its time, or of a step's, by which a slow rank is late */
    SLOW_PERCENT_OF_COLLECTIVES = 60, /* at which it is, unless that happens in several steps */
    LEAST_LATE_STEPS = 2,             /* one is a stall, which has a finding of its own */
};

struct slowness {
    struct rank *rank;
    int64_t peer_compute_ns, peer_idle_ns; /* the medians of the ranks in its stage */
    int64_t peer_hidden_ns;                /* the most communication that one of them hides behind kernels */
    int64_t device_ns, host_ns;            /* by which it exceeds them */
};

/*
 * Collectives that queue behind each other start together on all ranks, however slow one is. Then only the others can
 * tell, and they must do so throughout the run, or one stall would make a rank slow.
 */
static bool keeps_trailing(const struct rank *rank)
{
    int64_t telling = rank->times_compared;
    if (__builtin_popcount(rank->parts_behind) >= PARTS_OF_RUN - 1)
        telling = rank->times_apart;
    return percent_of(rank->times_behind, telling) >= SLOW_PERCENT_OF_COLLECTIVES;
}

static struct number_list late_steps(const struct rank *rank)
{
    struct number_list steps = {0};
    array_each(step, &rank->steps)
        if (percent_of(step->late_ns, step->split.whole_ns) >= SLOW_PERCENT && step->id >= 0 && step->id < INT64_MAX)
            number_list_add(&steps, step->id, step->id);
    return steps;
}

static bool arrives_late(const struct rank *rank)
{
    if (!rank_has_split(rank) || percent_of(rank->behind_ns, rank->split.whole_ns) < SLOW_PERCENT)
        return false;
    return keeps_trailing(rank) || late_steps(rank).count >= LEAST_LATE_STEPS;
}

/* `computes` and `idles` have room for every rank. */
static struct slowness compare_with_peers(const struct job *job, struct rank *rank, int64_t *computes, int64_t *idles)
{
    struct slowness slowness = {.rank = rank};
    size_t count = 0;
    array_each(peer, &job->ranks) {
        if (peer == rank || peer->stage != rank->stage || !rank_has_split(peer))
            continue;
        computes[count] = amount_of((double)peer->split.compute_ns * stretch_ratio(rank, peer));
        slowness.peer_hidden_ns = MAX(slowness.peer_hidden_ns, peer->split.communication_ns - peer->split.exposed_ns);
        idles[count++] = amount_of((double)peer->split.idle_ns * stretch_ratio(rank, peer));
    }
    if (!count)
        return slowness;
    slowness.peer_compute_ns = select_value(computes, count, (count - 1) / 2);
    slowness.peer_idle_ns = select_value(idles, count, (count - 1) / 2);
    slowness.device_ns = MAX(rank->split.compute_ns - slowness.peer_compute_ns, 0);
    slowness.host_ns = MAX(rank->split.idle_ns - slowness.peer_idle_ns, 0);
    /* A rank whose experts get more tokens computes longer on a sound device. */
    if (rank->extra_expert_ns)
        slowness.device_ns = 0;
    return slowness;
}

/* A device that waits for its host also lacks the kernels that would hide its collectives. */
static int64_t lost_overlap_ns(struct diagnosis *diagnosis, const struct slowness *slowness)
{
    if (slowness->host_ns <= slowness->device_ns)
        return 0;
    return claim_exposed(diagnosis, MIN(slowness->host_ns, slowness->peer_hidden_ns));
}

static void name_slow_rank(struct diagnosis *diagnosis, const struct slowness *slowness, const struct number_list *slow)
{
    const struct rank *rank = slowness->rank;
    struct number_list steps = late_steps(rank);
    bool is_host = slowness->host_ns > slowness->device_ns;
    struct text message = {0};
    text_printf(&message, "Rank %" PRId64 " keeps the others waiting", rank->id);
    if (steps.count)
        text_printf(&message, " in %s %s (%" PRId64 " of %zu)", by_count(steps.count, "step", "steps"), steps.text,
                    steps.count, rank->steps.count);
    text_printf(&message, ", and came last to %s of %s collectives. ", COUNT_TEXT(rank->times_last),
                COUNT_TEXT(rank->collectives));
    const char *action, *late;
    if (is_host) {
        late = "host";
        text_printf(&message, "Its host was late: the device sat idle for %s, against %s on its peers.",
                    TIME_TEXT(rank->split.idle_ns), TIME_TEXT(slowness->peer_idle_ns));
        action = "Report on that rank's folder to see what its host was doing. Look for what only it does, such as "
                 "logging or saving, and for CPU cores that it shares; bind each rank to cores of its own.";
    } else {
        late = "device";
        text_printf(&message, "Its device was late: it computed for %s, against %s on its peers.",
                    TIME_TEXT(rank->split.compute_ns), TIME_TEXT(slowness->peer_compute_ns));
        action = "Compare that rank with a peer by npuprof diff. If its shapes are larger, even out the batches. If "
                 "the same kernels take longer, check the card's clock and temperature, or replace it.";
    }
    if (slow->count > 1)
        text_printf(&message, " It is the slowest of ranks %s, and the gain needs all of them mended.", slow->text);
    struct report_finding finding = {
        .code = "slow-rank",
        .rank = rank->id,
        .device = rank->device,
        .subject = rank->folder,
        .action = action,
        .gain_ns = rank->slow_ns + lost_overlap_ns(diagnosis, slowness),
        .evidence = {TEXT_EVIDENCE("late", late), TEXT_EVIDENCE("steps", steps.text),
                     TEXT_EVIDENCE("slow_ranks", slow->text), TIME_EVIDENCE("awaited_us", rank->awaited_ns),
                     TIME_EVIDENCE("compute_us", rank->split.compute_ns),
                     TIME_EVIDENCE("peer_compute_us", slowness->peer_compute_ns),
                     TIME_EVIDENCE("idle_us", rank->split.idle_ns),
                     TIME_EVIDENCE("peer_idle_us", slowness->peer_idle_ns)},
    };
    report_finding(diagnosis->report, finding, "%s", text_string(&message));
    text_free(&message);
}

int find_slow_ranks(struct diagnosis *diagnosis)
{
    struct job *job = diagnosis->job;
    const rank_pointer *ranks = ranks_in_order(job);
    int64_t *computes = store_alloc(job->store, job->ranks.count, sizeof *computes);
    int64_t *idles = store_alloc(job->store, job->ranks.count, sizeof *idles);
    if (!ranks || !computes || !idles)
        return -1;
    struct slowness worst = {0};
    struct number_list slow = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct rank *rank = job_rank(job, ranks[i]->id);
        if (!arrives_late(rank))
            continue;
        struct slowness slowness = compare_with_peers(job, rank, computes, idles);
        /* Less idle time makes up for more compute, as in a host-bound job. */
        int64_t own_ns = rank->split.compute_ns + rank->split.idle_ns;
        int64_t excess_ns = own_ns - slowness.peer_compute_ns - slowness.peer_idle_ns;
        if (percent_of(MIN(excess_ns, slowness.device_ns + slowness.host_ns), rank->split.whole_ns) < SLOW_PERCENT)
            continue;
        rank->is_slow = true;
        rank->slow_ns = slowness.device_ns + slowness.host_ns;
        number_list_add(&slow, rank->id, rank->id);
        if (!worst.rank || rank->slow_ns > worst.rank->slow_ns)
            worst = slowness;
    }
    if (worst.rank)
        name_slow_rank(diagnosis, &worst, &slow);
    return 0;
}
