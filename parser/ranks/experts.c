/*
 * Experts that get unequal numbers of tokens. The ranks of an expert group exchange tokens before and after each layer
 * of experts, so every layer lasts as long as on the rank whose experts have the most to do.
 */
#include "common/sort.h"
#include "parser/ranks/comparison.h"

/* The busiest rank's experts run this much longer than the mean rank's, beyond what its other kernels do. */
enum { UNEQUAL_PERCENT = 15 };

struct expert_rank {
    struct rank *rank;
    int64_t set;     /* ranks with the same one share their experts' tokens */
    double ns, rows; /* over its kernels of experts */
};

DEFINE_SORT(sort_by_set, struct expert_rank, a->set < b->set)

static bool exchanges_tokens(const struct job *job, const struct rank_tally *own)
{
    return strcasestr(job_text(job, own->tally.type), "alltoall");
}

/* The group with the experts' role, or else that of its all-to-alls. Fused dispatch has neither: then the stage. */
static int64_t expert_set(const struct job *job, const struct rank *rank)
{
    int64_t set = -1 - MAX(rank->stage, 0);
    array_each(own, &rank->tallies) {
        const struct job_group *group = &job->groups.at[own->group];
        if (!exchanges_tokens(job, own))
            continue;
        if (group_has_role(job, group, "ep") || group_has_role(job, group, "exp"))
            return own->group;
        set = own->group;
    }
    return set;
}

struct imbalance {
    const struct expert_rank *ranks, *busiest;
    size_t count;
    double mean_ns, mean_rows, mean_compute_ns;
    double slowest_ns; /* the sum over layers of the slowest rank's time in each */
    double exchange_ns;
};

/* The busy rank may be another one in each layer. Where the ranks' kernels do not pair up, only totals can tell. */
static double slowest_ns(const struct imbalance *imbalance)
{
    size_t kernels = imbalance->busiest->rank->expert_kernels.count;
    for (size_t i = 0; i < imbalance->count; i++)
        if (imbalance->ranks[i].rank->expert_kernels.count != kernels)
            return imbalance->busiest->ns;
    double sum_ns = 0;
    for (size_t kernel = 0; kernel < kernels; kernel++) {
        int64_t most_ns = 0;
        for (size_t i = 0; i < imbalance->count; i++)
            most_ns = MAX(most_ns, imbalance->ranks[i].rank->expert_kernels.at[kernel].ns);
        sum_ns += (double)most_ns;
    }
    return sum_ns;
}

static struct imbalance measure(const struct job *job, const struct expert_rank *ranks, size_t count)
{
    struct imbalance imbalance = {.ranks = ranks, .busiest = ranks, .count = count};
    for (size_t i = 0; i < count; i++) {
        imbalance.mean_ns += ranks[i].ns / (double)count;
        imbalance.mean_rows += ranks[i].rows / (double)count;
        imbalance.mean_compute_ns += (double)ranks[i].rank->split.compute_ns / (double)count;
        if (ranks[i].ns > imbalance.busiest->ns)
            imbalance.busiest = &ranks[i];
    }
    imbalance.slowest_ns = slowest_ns(&imbalance);
    array_each(own, &imbalance.busiest->rank->tallies)
        if (exchanges_tokens(job, own))
            imbalance.exchange_ns += (double)MIN(own->tally.exposed_ns, moving_ns(job, own));
    return imbalance;
}

/* On a slow device all kernels take longer, and after a longer profile there are more of all. */
static bool is_unequal(const struct imbalance *imbalance)
{
    double other_ns = (double)imbalance->busiest->rank->split.compute_ns - imbalance->busiest->ns;
    double mean_other_ns = imbalance->mean_compute_ns - imbalance->mean_ns, other_ratio = 1;
    if (mean_other_ns > 0)
        other_ratio = MAX(other_ns / mean_other_ns, 1);
    return 100 * imbalance->slowest_ns > (100 + UNEQUAL_PERCENT) * imbalance->mean_ns * other_ratio;
}

static double extra_compute_ns(const struct imbalance *imbalance)
{
    return MAX((double)imbalance->busiest->rank->split.compute_ns - imbalance->mean_compute_ns, 0);
}

/* More tokens also make the kernels between the products longer, and the exchanges. */
static int64_t gain_of(const struct imbalance *imbalance)
{
    double between_ns = MAX(extra_compute_ns(imbalance) - (imbalance->busiest->ns - imbalance->mean_ns), 0);
    return amount_of(imbalance->slowest_ns - imbalance->mean_ns + between_ns +
                     imbalance->exchange_ns * (1 - imbalance->mean_ns / imbalance->slowest_ns));
}

static void name_imbalance(struct diagnosis *diagnosis, const struct imbalance *imbalance)
{
    const struct expert_rank *busiest = imbalance->busiest;
    int64_t gain_ns = gain_of(imbalance);
    /* What is not the busiest rank's own compute is exposed time even on that rank. */
    claim_exposed(diagnosis, gain_ns - amount_of(extra_compute_ns(imbalance)));
    struct text message = {0};
    text_printf(
        &message,
        "The experts of %zu ranks run for %s on average, but each layer waits for its busiest rank, which makes "
        "%s. Rank %" PRId64 " has the most: %s",
        imbalance->count, TIME_TEXT(amount_of(imbalance->mean_ns)), TIME_TEXT(amount_of(imbalance->slowest_ns)),
        busiest->rank->id, TIME_TEXT(amount_of(busiest->ns)));
    double rows_ratio = NAN;
    if (imbalance->mean_rows > 0) {
        rows_ratio = busiest->rows / imbalance->mean_rows;
        text_printf(&message, ", for %ld%% of the mean rank's rows", lround(100 * rows_ratio));
    }
    struct report_finding finding = {
        .code = "unequal-experts",
        .rank = busiest->rank->id,
        .device = busiest->rank->device,
        .subject = "GroupedMatmul",
        .action = "Even out the routing: in training raise the load-balancing loss (--moe-aux-loss-coeff) or cap "
                  "each expert (--moe-expert-capacity-factor); in serving, replicate or move the busy experts (EPLB).",
        .gain_ns = gain_ns,
        .evidence = {COUNT_EVIDENCE("ranks", imbalance->count), TIME_EVIDENCE("expert_us", amount_of(busiest->ns)),
                     TIME_EVIDENCE("mean_expert_us", amount_of(imbalance->mean_ns)),
                     TIME_EVIDENCE("slowest_expert_us", amount_of(imbalance->slowest_ns)),
                     REAL_EVIDENCE("rows_ratio", rows_ratio)},
    };
    report_finding(diagnosis->report, finding, "%s.", text_string(&message));
    text_free(&message);
}

int find_unequal_experts(struct diagnosis *diagnosis)
{
    struct job *job = diagnosis->job;
    ARRAY(struct expert_rank) all = {0};
    array_each(rank, &job->ranks) {
        struct expert_rank own = {.rank = rank, .set = expert_set(job, rank)};
        array_each(kernel, &rank->expert_kernels) {
            own.ns += (double)kernel->ns;
            own.rows += (double)MAX(kernel->rows, 0);
        }
        if (own.ns > 0 && rank_has_split(rank) && array_add(job->store, &all, own))
            return -1;
    }
    if (sort_by_set(job->store, all.at, all.count))
        return -1;
    struct imbalance worst = {0};
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.at[end].set == all.at[first].set)
            end++;
        struct imbalance imbalance = measure(job, all.at + first, end - first);
        if (!is_unequal(&imbalance) || !gain_matters(diagnosis->report, gain_of(&imbalance)))
            continue;
        for (size_t i = first; i < end; i++)
            all.at[i].rank->extra_expert_ns = amount_of(all.at[i].ns - imbalance.mean_ns);
        if (!worst.count || gain_of(&imbalance) > gain_of(&worst))
            worst = imbalance;
    }
    if (worst.count)
        name_imbalance(diagnosis, &worst);
    return 0;
}
