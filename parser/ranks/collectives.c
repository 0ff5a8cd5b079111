/* The collectives section: each kind of collective, what it did with its time, and how near it came to its links' rate.
 */
#include "parser/model/collective_rules.h"
#include "parser/ranks/comparison.h"

/* The eight chips of a node each have a link to every other. */
enum { MOST_HCCS_PEERS = 7 };
/* Smaller collectives are often sent whole to one rank, so what a rank moved does not tell their size. */
enum { LEAST_DERIVED_BYTES = 64 * 1024 };

static const struct column collective_columns[] = {
    {"group", "Group", COLUMN_TEXT, COLUMN_DETAIL},
    {"role", "Role", COLUMN_TEXT, 0},
    {"type", "Type", COLUMN_TEXT, 0},
    {"group_size", "Ranks", COLUMN_COUNT, 0},
    {"bytes", "Size", COLUMN_BYTES, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},
    {"exposed_us", "Exposed", COLUMN_TIME, COLUMN_DETAIL},
    {"transit_us", "Transit", COLUMN_TIME, 0},
    {"wait_us", "Wait", COLUMN_TIME, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
    {"min_us", "Fastest", COLUMN_TIME, 0},
    {"bus_gigabytes_per_second", "Bus GB/s", COLUMN_REAL, 0},
    {"link_gigabytes_per_second", "Links' GB/s", COLUMN_REAL, COLUMN_DETAIL},
    {"link_percent", "Of links", COLUMN_PERCENT, 0},
};
static const struct form collectives_form = {
    .key = "collectives", .title = "Collectives", .when_empty = "none", COLUMNS(collective_columns)};

struct answer *collectives_answer(struct report *report)
{
    return answer_for(&report->answers, &collectives_form);
}

/* The rates by which the vendor's tools judge links. Tables name no chip, and are taken for the usual one's. */
static const struct link_rates {
    const char *chip;
    double of[TRANSPORTS];
} link_rates[] = {
    {"910B", {[TRANSPORT_HCCS] = 28, [TRANSPORT_RDMA] = 25, [TRANSPORT_PCIE] = 64, [TRANSPORT_SIO] = 224}},
    {"910", {[TRANSPORT_HCCS] = 18, [TRANSPORT_RDMA] = 12.5, [TRANSPORT_PCIE] = 20}},
};

static const struct link_rates *rates_of(const struct job *job)
{
    for (size_t i = 0; i < COUNT_OF(link_rates); i++)
        if (!job->chip || strcasecmp(job->chip, link_rates[i].chip) == 0)
            return &link_rates[i];
    return NULL;
}

static bool is_given(const struct job *job, enum transport transport)
{
    return job->given_rates && job->given_rates[transport];
}

double link_rate(const struct job *job, enum transport transport)
{
    if (is_given(job, transport))
        return job->given_rates[transport];
    const struct link_rates *rates = rates_of(job);
    if (!rates || !rates->of[transport])
        return NAN;
    return rates->of[transport];
}

/* Whether the count of elements is that of one rank's piece, and not of the whole buffer. */
static bool is_in_pieces(const char *type)
{
    return strcasestr(type, "gather") || strcasestr(type, "scatter") || strcasestr(type, "alltoall");
}

/*
 * How many bytes each rank must move for a byte of the buffer. Bandwidth times this is the field's bus bandwidth, which
 * can be held against a link whatever the group's size. NAN if that size is needed and unknown.
 */
static double bus_factor(const char *type, int64_t size)
{
    bool is_all_reduce = strcasestr(type, "allreduce");
    if (!is_all_reduce && !is_in_pieces(type))
        return 1;
    if (size < 2)
        return NAN;
    return (1 + is_all_reduce) * (double)(size - 1) / (double)size;
}

static int64_t buffer_bytes(const struct job *job, const struct rank_tally *own)
{
    const struct collective_tally *tally = &own->tally;
    const char *type = job_text(job, tally->type);
    int64_t size = job->groups.at[own->group].size;
    if (tally->piece_bytes != UNKNOWN && !is_in_pieces(type))
        return tally->piece_bytes;
    if (tally->piece_bytes != UNKNOWN && size)
        return amount_of((double)tally->piece_bytes * (double)size);
    int64_t moved = tally_link_bytes(tally) / MAX(tally->traced, 1);
    double factor = bus_factor(type, size);
    if (has_varying_size(type) || isnan(factor) || moved < LEAST_DERIVED_BYTES)
        return UNKNOWN;
    return amount_of((double)moved / factor);
}

struct row_key {
    uint32_t group;
    string_id type;
    int64_t bytes;
};

static void add_to_row(struct job_row *row, const struct collective_tally *tally)
{
    collective_tally_add(&row->tally, tally);
    row->shortest_most_ns = MIN(row->shortest_most_ns, tally->most_ns);
}

int job_sum_collectives(struct job *job)
{
    ARRAY(struct row_key) keys = {0};
    struct set index = {0};
    array_each(rank, &job->ranks) {
        array_each(own, &rank->tallies) {
            struct row_key key = {.group = own->group, .type = own->tally.type, .bytes = buffer_bytes(job, own)};
            struct job_row row = {
                .tally = own->tally, .group = own->group, .bytes = key.bytes, .shortest_most_ns = own->tally.most_ns};
            own->row = set_intern(job->store, &index, &keys, &key);
            if (own->row == NO_INDEX)
                return -1;
            if (own->row < job->rows.count)
                add_to_row(&job->rows.at[own->row], &own->tally);
            else if (array_add(job->store, &job->rows, row))
                return -1;
        }
    }
    return 0;
}

/* How many links of a transport a rank can use at once. */
static double parallel_links(const struct job *job, const struct job_row *row, enum transport transport)
{
    if (transport != TRANSPORT_HCCS || is_point_to_point(job_text(job, row->tally.type)))
        return 1;
    return (double)MIN(MAX(job->groups.at[row->group].size - 1, 1), MOST_HCCS_PEERS);
}

/*
 * The transit time covers only the collective's main stream, and on real 910B runs often misses its transfers. The
 * time on the links covers all, side by side.
 */
int64_t moving_ns(const struct job *job, const struct rank_tally *own)
{
    double links = 1;
    if (own->tally.link_bytes[TRANSPORT_HCCS])
        links = parallel_links(job, &job->rows.at[own->row], TRANSPORT_HCCS);
    int64_t ns = MAX(own->tally.transit_ns, amount_of((double)own->tally.link_ns / links));
    return MIN(ns, own->tally.total_ns);
}

/* The bus bandwidth at which the busiest kind of link would be full. NAN if it is unknown. */
static double links_rate(const struct job *job, const struct job_row *row)
{
    double ideal_ns = 0;
    for (enum transport transport = 0; transport < TRANSPORTS; transport++) {
        if (!row->tally.link_bytes[transport])
            continue;
        double rate = link_rate(job, transport) * parallel_links(job, row, transport);
        if (isnan(rate))
            return NAN;
        ideal_ns = MAX(ideal_ns, (double)row->tally.link_bytes[transport] / rate);
    }
    if (!ideal_ns)
        return NAN;
    return (double)tally_link_bytes(&row->tally) / ideal_ns;
}

/* Whoever comes early waits within the collective, so only its fastest run shows what the links can do. */
static double bus_rate(const struct job *job, const struct job_row *row)
{
    const struct collective_tally *tally = &row->tally;
    const char *type = job_text(job, tally->type);
    if (has_varying_size(type) && tally->traced_ns)
        return (double)tally_link_bytes(tally) / (double)tally->traced_ns;
    if (row->bytes == UNKNOWN || !tally->least_ns)
        return NAN;
    return (double)row->bytes * bus_factor(type, job->groups.at[row->group].size) / (double)tally->least_ns;
}

static union value known_if(bool is_known, int64_t value)
{
    return WHOLE(is_known ? value : UNKNOWN);
}

static void answer_collective(struct answer *answer, const struct job *job, const struct job_row *row,
                              bool knows_exposure)
{
    const struct collective_tally *tally = &row->tally;
    const struct job_group *group = &job->groups.at[row->group];
    bool is_traced = tally->traced;
    int64_t idle_ns = tally->traced_ns - MIN(add_saturating(tally->transit_ns, tally->wait_ns), tally->traced_ns);
    double bus = bus_rate(job, row), links = links_rate(job, row);
    answer_row(answer, TEXT(job_text(job, group->name)), TEXT(job_text(job, group->role)),
               TEXT(job_text(job, tally->type)), known_if(group->size, group->size), WHOLE(row->bytes),
               WHOLE(tally->count), WHOLE(tally->total_ns), known_if(knows_exposure, tally->exposed_ns),
               known_if(is_traced, tally->transit_ns), known_if(is_traced, tally->wait_ns),
               known_if(is_traced, idle_ns), WHOLE(tally->least_ns), REAL(bus), REAL(links), REAL(100 * bus / links));
}

static void note_rates(struct answer *answer, const struct job *job)
{
    for (enum transport transport = 0; transport < TRANSPORTS; transport++) {
        bool is_used = false;
        array_each(row, &job->rows)
            is_used |= row->tally.link_bytes[transport] != 0;
        double rate = link_rate(job, transport);
        if (!is_used || isnan(rate))
            continue;
        const char *name = transport_name(transport), *reach = transport == TRANSPORT_HCCS ? " to each peer" : "";
        if (is_given(job, transport))
            answer_note(answer, "As given, %s carries %g GB/s%s.", name, rate, reach);
        else
            answer_note(answer, "Assumed: %s carries %g GB/s%s, as on a %s; --link %s=N sets another rate.", name, rate,
                        reach, rates_of(job)->chip, name);
    }
}

void answer_collectives(struct report *report, const struct job *job)
{
    struct answer *answer = collectives_answer(report);
    bool is_any_untraced = false, knows_exposure = true;
    array_each(rank, &job->ranks)
        if (rank->tallies.count && (!rank_has_split(rank) || rank->kernels_end_early))
            knows_exposure = false;
    array_each(row, &job->rows) {
        answer_collective(answer, job, row, knows_exposure);
        is_any_untraced |= !row->tally.traced;
    }
    answer_sort(answer, "total_us");
    if (!job->rows.count)
        return;
    if (job->ranks.count > 1)
        answer_note(answer, "Counts and times are sums over the ranks.");
    answer_note(answer, "Bus bandwidth is that of the fastest run, since the others include waiting.");
    note_rates(answer, job);
    if (is_any_untraced)
        answer_note(answer, "Transit and wait need level 1, and from tables also communication.json.");
}
