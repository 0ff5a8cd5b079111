/* Communication that no kernel hides: the causes that transfers show, and then whatever is left. */
#include "parser/model/collective_rules.h"
#include "parser/ranks/comparison.h"

enum {
    EXPOSED_PERCENT = 10,  /* of the run */
    AVOIDABLE_PERCENT = 5, /* the same, beyond the last collective of each step */
    LAST_PERCENT = 25,     /* if that one takes more, it should be split */
    SMALL_PERCENT = 20,    /* of the collectives */
    SLOWED_PERCENT = 80,   /* of the usual speed */
};
/* What the vendor's advisor expects of a copy between chips, where the run has no sound copy to compare with. */
static const double SOUND_COPY_GIGABYTES_PER_SECOND = 18;

static struct report_finding finding_of(const struct diagnosis *diagnosis, const char *code, const char *action)
{
    struct report_finding finding = {.code = code, .rank = UNKNOWN, .device = UNKNOWN, .action = action};
    if (diagnosis->job->ranks.count == 1)
        finding.device = diagnosis->least_exposed->device;
    return finding;
}

#define SET_EVIDENCE(finding, ...) \
    memcpy((finding)->evidence, (struct evidence[MOST_EVIDENCE]){__VA_ARGS__}, sizeof(finding)->evidence)

/* A transfer also lasts while its peer is late. It was sent again only if the collective was that long on every rank.
 */
static void find_retransmission(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    const struct job_row *stalled = NULL;
    array_each(row, &job->rows)
        if (row->shortest_most_ns >= RETRANSMISSION_NS && row->tally.link_bytes[TRANSPORT_RDMA])
            stalled = row;
    int64_t count = 0, ns = 0;
    array_each(rank, &job->ranks) {
        count = add_saturating(count, rank->sums.stalled_count);
        ns = add_saturating(ns, rank->sums.stalled_ns);
    }
    if (!stalled || !count || job->ranks.count == 1)
        return;
    struct report_finding finding =
        finding_of(diagnosis, "retransmission",
                   "Look for lost packets (hccn_tool -i N -stat -g), and check that the hosts and the switches agree "
                   "on PFC and on HCCL_RDMA_TC and HCCL_RDMA_SL.");
    finding.subject = job_text(job, stalled->tally.type);
    finding.gain_ns = claim_exposed(diagnosis, ns);
    SET_EVIDENCE(&finding, COUNT_EVIDENCE("transfers", count), TIME_EVIDENCE("transit_us", ns));
    if (finding.gain_ns)
        report_finding(diagnosis->report, finding,
                       "%s RDMA %s 4 s or more, %s in all, and %.100s of %s was that long on each of its ranks here. "
                       "That is the time after which a lost packet is sent again.",
                       COUNT_TEXT(count), by_count(count, "transfer took", "transfers took"), TIME_TEXT(ns),
                       finding.subject, group_title(job, &job->groups.at[stalled->group]).text);
}

/* Copies of one kind beside those that are not. */
struct slowdown {
    double speed, usual_speed;
    const char *usual; /* where that speed is from */
    int64_t lost_ns;   /* 0 unless they are clearly slower */
};

static struct slowdown slowdown_of(const struct job *job, struct volume slowed, struct volume others)
{
    struct slowdown slowdown = {.speed = volume_gigabytes_per_second(&slowed),
                                .usual_speed = volume_gigabytes_per_second(&others),
                                .usual = "of the others"};
    double sound_speed = slowdown.usual_speed;
    if (!others.ns) {
        sound_speed = SOUND_COPY_GIGABYTES_PER_SECOND;
        slowdown.usual_speed = fmax(link_rate(job, TRANSPORT_HCCS), sound_speed);
        slowdown.usual = "that is assumed of the link";
    }
    if (100 * slowdown.speed < SLOWED_PERCENT * sound_speed)
        slowdown.lost_ns = amount_of((double)slowed.ns * (1 - slowdown.speed / slowdown.usual_speed));
    return slowdown;
}

static struct slowdown by_alignment(const struct job *job, const struct transfer_sums *sums)
{
    return slowdown_of(job, (struct volume){.bytes = (uint64_t)sums->unaligned_bytes, .ns = sums->unaligned_ns},
                       (struct volume){.bytes = (uint64_t)sums->aligned_bytes, .ns = sums->aligned_ns});
}

static struct slowdown by_overlap(const struct job *job, const struct transfer_sums *sums)
{
    return slowdown_of(job, (struct volume){.bytes = (uint64_t)sums->overlapped_bytes, .ns = sums->overlapped_ns},
                       (struct volume){.bytes = (uint64_t)sums->alone_bytes, .ns = sums->alone_ns});
}

typedef struct slowdown comparer(const struct job *job, const struct transfer_sums *sums);

/* The worst rank's, if most ranks that copy have it. What only a few have is the fault of their links. */
static struct slowdown common_slowdown(const struct job *job, comparer *compare)
{
    struct slowdown worst = {0};
    size_t copying = 0, slowed = 0;
    array_each(rank, &job->ranks) {
        struct slowdown own = compare(job, &rank->sums);
        copying += rank->sums.aligned_ns || rank->sums.unaligned_ns;
        slowed += own.lost_ns > 0;
        if (own.lost_ns > worst.lost_ns)
            worst = own;
    }
    if (2 * slowed <= copying)
        worst.lost_ns = 0;
    return worst;
}

static void name_slowdown(struct diagnosis *diagnosis, struct report_finding finding, struct slowdown slowdown,
                          const char *copies)
{
    finding.gain_ns = claim_exposed(diagnosis, slowdown.lost_ns);
    SET_EVIDENCE(&finding, REAL_EVIDENCE("gigabytes_per_second", slowdown.speed),
                 REAL_EVIDENCE("usual_gigabytes_per_second", slowdown.usual_speed),
                 TIME_EVIDENCE("lost_us", slowdown.lost_ns));
    if (finding.gain_ns)
        report_finding(diagnosis->report, finding,
                       "Large transfers %s move %.1f GB/s, against the %.1f GB/s %s, and so take %s longer.", copies,
                       slowdown.speed, slowdown.usual_speed, slowdown.usual, TIME_TEXT(slowdown.lost_ns));
}

static void find_small_collectives(struct diagnosis *diagnosis)
{
    const struct rank *rank = diagnosis->least_exposed;
    int64_t count = 0;
    array_each(own, &rank->tallies)
        count = add_saturating(count, own->tally.count);
    /* One a step, such as the sum of the loss, has nothing to be merged with. */
    if (rank->sums.small_count < 2 * (int64_t)MAX(rank->steps.count, 1) ||
        percent_of(rank->sums.small_count, count) < SMALL_PERCENT)
        return;
    struct report_finding finding =
        finding_of(diagnosis, "small-collectives",
                   "Merge them: use larger gradient buckets (bucket_cap_mb) or a larger batch, reduce several "
                   "scalars as one tensor, and prefer ZeRO-1 or 2 to ZeRO-3 if memory allows.");
    finding.gain_ns = claim_exposed(diagnosis, rank->sums.small_ns);
    SET_EVIDENCE(&finding, COUNT_EVIDENCE("small_collectives", rank->sums.small_count),
                 COUNT_EVIDENCE("collectives", count), TIME_EVIDENCE("exposed_us", rank->sums.small_ns));
    if (finding.gain_ns)
        report_finding(diagnosis->report, finding,
                       "%s of a rank's %s collectives move under 1 MB, so their time is mostly latency, and %s of it "
                       "is exposed. Assumed: what one takes beyond %s is waiting, and each leaves a gap of %s.",
                       COUNT_TEXT(rank->sums.small_count), COUNT_TEXT(count), TIME_TEXT(rank->sums.small_ns),
                       TIME_TEXT(LONGEST_LATENCY_NS), TIME_TEXT(TASK_GAP_NS));
}

void find_transfer_faults(struct diagnosis *diagnosis)
{
    if (!diagnosis->least_exposed)
        return;
    find_retransmission(diagnosis);
    name_slowdown(diagnosis,
                  finding_of(diagnosis, "unaligned-transfers",
                             "Pad the tensors or buckets, so that each rank's piece is a multiple of 512 bytes."),
                  common_slowdown(diagnosis->job, by_alignment), "whose size is no multiple of 512 bytes");
    name_slowdown(diagnosis,
                  finding_of(diagnosis, "contention",
                             "Kernels and transfers compete for the memory. Overlap these collectives with kernels "
                             "that need less of it, or time a run without the overlap."),
                  common_slowdown(diagnosis->job, by_overlap), "that run beside kernels");
    find_small_collectives(diagnosis);
}

/* Where a rank's exposed time is. */
struct exposure {
    const struct rank_tally *largest; /* one tally of the group that has the most */
    int64_t largest_ns;               /* of that whole group */
    int64_t moving_ns;                /* in which data moved; UNKNOWN unless the input tells for all collectives */
};

static int64_t exposed_part(const struct job *job, const struct rank_tally *own)
{
    if (!job->groups.at[own->group].spans_stages)
        return own->tally.exposed_ns;
    double needed_ns = (double)own->tally.count * (double)job->rows.at[own->row].tally.least_ns;
    return MIN(own->tally.exposed_ns, amount_of(needed_ns));
}

static struct exposure exposure_of(const struct job *job, const struct rank *rank)
{
    struct exposure exposure = {0};
    int64_t *by_group = store_alloc(job->store, job->groups.count + 1, sizeof *by_group);
    bool is_traced = rank->tallies.count;
    for (size_t i = 0; by_group && i < rank->tallies.count; i++) {
        const struct rank_tally *own = &rank->tallies.at[i];
        is_traced &= own->tally.traced == own->tally.count;
        exposure.moving_ns = add_saturating(exposure.moving_ns, MIN(moving_ns(job, own), exposed_part(job, own)));
        by_group[own->group] = add_saturating(by_group[own->group], exposed_part(job, own));
        if (by_group[own->group] > exposure.largest_ns) {
            exposure.largest = own;
            exposure.largest_ns = by_group[own->group];
        }
    }
    if (!is_traced)
        exposure.moving_ns = UNKNOWN;
    return exposure;
}

static const char *overlap_action(const struct job *job, const struct rank_tally *own)
{
    const struct job_group *group = &job->groups.at[own->group];
    const char *type = job_text(job, own->tally.type);
    if (is_point_to_point(type))
        return "Overlap the sends and receives with compute (--overlap-p2p-communication with interleaved stages, "
               "or --use-cp-send-recv-overlap for context parallelism).";
    if (strcasestr(type, "alltoall"))
        return "Overlap the exchange of tokens with compute (--moe-alltoall-overlap-comm in MindSpeed), and keep the "
               "group within one node.";
    if (group_has_role(job, group, "tp"))
        return "Fuse each product with its collective (--use-ascend-mc2, or torch_npu.npu_mm_all_reduce_base), or "
               "lower the tensor-parallel size if memory allows.";
    return "Overlap the collectives with compute (--overlap-grad-reduce and --overlap-param-gather in Megatron, "
           "async_op=True by hand), send 16-bit gradients, or accumulate more micro-batches before each exchange.";
}

static bool has_absent_ranks(const struct job *job)
{
    return MAX(job->rank_count, 2) > (int64_t)job->ranks.count;
}

static const char *waiting_action(const struct job *job)
{
    if (has_absent_ranks(job))
        return "Find the rank or stage that this one waits for: profile all ranks, and report on the folder above "
               "them.";
    return "No one rank is always late, so even out each step: give the ranks batches of like length, run Python's "
           "garbage collector at the same step on all, and see --show rank_steps.";
}

/* The optimiser needs the last gradients, so even a job that overlaps all that it can exposes one collective a step. */
static int64_t unavoidable_ns(const struct job *job, const struct rank *rank)
{
    int64_t longest_traced_ns = 0, shortest_ns = INT64_MAX;
    array_each(own, &rank->tallies) {
        longest_traced_ns = MAX(longest_traced_ns, moving_ns(job, own) / own->tally.count);
        shortest_ns = MIN(shortest_ns, own->tally.least_ns);
    }
    /* The first release's summaries have no tallies. */
    array_each(index, &rank->members)
        array_each(run, &job->members.at[*index].collectives)
            shortest_ns = MIN(shortest_ns, run->end_ns - run->start_ns);
    if (shortest_ns == INT64_MAX)
        return 0;
    /* Without its transfers, a long collective cannot be told from a long wait. */
    int64_t one_ns = longest_traced_ns ? longest_traced_ns : shortest_ns;
    double steps = rank->logged_steps == UNKNOWN ? (double)rank->steps.count : (double)rank->logged_steps;
    return MIN(amount_of((double)one_ns * steps), rank->split.whole_ns / 100 * LAST_PERCENT);
}

void find_exposed_communication(struct diagnosis *diagnosis)
{
    const struct job *job = diagnosis->job;
    const struct rank *rank = diagnosis->least_exposed;
    if (!rank || percent_of(diagnosis->unclaimed_ns, rank->split.whole_ns) < EXPOSED_PERCENT)
        return;
    if (percent_of(diagnosis->unclaimed_ns - unavoidable_ns(job, rank), rank->split.whole_ns) < AVOIDABLE_PERCENT)
        return;
    struct exposure exposure = exposure_of(job, rank);
    struct report_finding finding =
        finding_of(diagnosis, "exposed-communication", "Overlap the collectives with compute, or send less.");
    struct text message = {0};
    text_printf(&message, "Collectives that no kernel hides take %s of %s", TIME_TEXT(diagnosis->exposed_ns),
                TIME_TEXT(rank->split.whole_ns));
    if (job->ranks.count > 1)
        text_printf(&message, " even on rank %" PRId64 ", which has the least", rank->id);
    if (rank->pipeline_wait_ns)
        text_add(&message, ", without its waiting for other stages");
    text_add(&message, ".");
    if (exposure.largest) {
        const struct job_group *group = &job->groups.at[exposure.largest->group];
        finding.subject = job_text(job, group->name);
        finding.action = overlap_action(job, exposure.largest);
        if (exposure.largest_ns < diagnosis->exposed_ns)
            text_printf(&message, " Of that, %s is in %s.", TIME_TEXT(exposure.largest_ns),
                        group_title(job, group).text);
        else if (group->name != UNKNOWN_TEXT)
            text_printf(&message, " All are of %s.", group_title(job, group).text);
    }
    if (exposure.moving_ns != UNKNOWN) {
        text_printf(&message, " Data moves for about %s; the rest is waiting and handshakes.",
                    TIME_TEXT(exposure.moving_ns));
        if (exposure.moving_ns < diagnosis->exposed_ns / 2)
            finding.action = waiting_action(job);
    }
    if (diagnosis->unclaimed_ns < diagnosis->exposed_ns)
        text_printf(&message, " Other findings count %s.", TIME_TEXT(diagnosis->exposed_ns - diagnosis->unclaimed_ns));
    finding.gain_ns = diagnosis->unclaimed_ns;
    SET_EVIDENCE(
        &finding, TIME_EVIDENCE("exposed_us", diagnosis->exposed_ns), TIME_EVIDENCE("elapsed_us", rank->split.whole_ns),
        TIME_EVIDENCE("communication_us", rank->split.communication_ns), TIME_EVIDENCE("moving_us", exposure.moving_ns),
        TIME_EVIDENCE("pipeline_wait_us", rank->pipeline_wait_ns));
    report_finding(diagnosis->report, finding, "%s", text_string(&message));
    text_free(&message);
}
