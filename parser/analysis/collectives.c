#include "parser/analysis/collectives.h"

#include "parser/model/collective_rules.h"
#include "parser/model/links.h"

/* Collectives are alike if their elements are, or else if they moved as many bytes. */
struct tally_key {
    string_id group, type;
    int64_t piece_bytes, link_bytes;
};

struct tallying {
    const struct activity *activity;
    struct communication *communication;
    ARRAY(struct tally_key) keys;
    struct set index;
    int64_t *exposed_ns; /* by collective */
    bool *is_tallied;
};

/* By HCCL's number of the data type. */
static int64_t element_bytes(uint32_t data_type)
{
    static const uint8_t sizes[] = {1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2, 16, 0, 1, 1, 1, 1};
    return data_type < COUNT_OF(sizes) ? sizes[data_type] : 0;
}

/* A batch of sends and receives has one count for all of them, which tells nothing. */
static int64_t piece_bytes(const struct collective_launch *launch, const char *type)
{
    if (has_varying_size(type) || strcasestr(type, "batch") || launch->count >> MEMORY_SIZE_BITS)
        return UNKNOWN;
    int64_t bytes = (int64_t)launch->count * element_bytes(launch->data_type);
    return bytes ? bytes : UNKNOWN;
}

static void add(int64_t *sum, int64_t amount)
{
    *sum = add_saturating(*sum, MAX(amount, 0));
}

static void take_traffic(struct collective_tally *one, const struct traffic *traffic)
{
    const struct volume *volumes = traffic->volumes;
    one->traced = 1;
    one->traced_ns = one->total_ns;
    one->transit_ns = traffic->transit_ns;
    one->wait_ns = traffic->wait_ns;
    int64_t named_bytes = 0, named_ns = 0;
    for (enum transport transport = 0; transport < TRANSPORTS; transport++) {
        if (transport == TRANSPORT_SDMA)
            continue;
        add(&one->link_bytes[transport], (int64_t)volumes[transport].bytes);
        if (transport == TRANSPORT_RDMA)
            continue;
        add(&named_bytes, (int64_t)volumes[transport].bytes);
        add(&named_ns, volumes[transport].ns);
    }
    if (!named_bytes)
        add(&one->link_bytes[TRANSPORT_SDMA], (int64_t)volumes[TRANSPORT_SDMA].bytes);
    add(&one->link_ns, MAX(named_ns, volumes[TRANSPORT_SDMA].ns));
    add(&one->link_ns, volumes[TRANSPORT_RDMA].ns);
}

static void sum_packets(struct transfer_sums *sums, const struct packet_size *size, bool is_overlapped)
{
    if (size->transport == TRANSPORT_RDMA && size->ns / (int64_t)size->count >= RETRANSMISSION_NS) {
        add(&sums->stalled_count, (int64_t)size->count);
        add(&sums->stalled_ns, size->ns);
    }
    int64_t bytes;
    if (size->transport == TRANSPORT_RDMA || size->bytes < MEASURABLE_BYTES ||
        __builtin_mul_overflow(size->bytes, size->count, &bytes))
        return;
    if (size->bytes % COPY_BLOCK_BYTES) {
        add(&sums->unaligned_bytes, bytes);
        add(&sums->unaligned_ns, size->ns);
    } else {
        add(&sums->aligned_bytes, bytes);
        add(&sums->aligned_ns, size->ns);
    }
    if (is_overlapped) {
        add(&sums->overlapped_bytes, bytes);
        add(&sums->overlapped_ns, size->ns);
    } else {
        add(&sums->alone_bytes, bytes);
        add(&sums->alone_ns, size->ns);
    }
}

static int add_to_tally(struct tallying *tallying, const struct collective_tally *one)
{
    const struct model *model = tallying->activity->model;
    struct communication *communication = tallying->communication;
    struct tally_key key = {.group = one->group, .type = one->type, .piece_bytes = one->piece_bytes};
    if (one->piece_bytes == UNKNOWN && !has_varying_size(model_text(model, one->type)))
        key.link_bytes = tally_link_bytes(one);
    uint32_t place = set_intern(model->store, &tallying->index, &tallying->keys, &key);
    if (place == NO_INDEX)
        return -1;
    if (place == communication->tallies.count)
        return array_add(model->store, &communication->tallies, *one);
    collective_tally_add(&communication->tallies.at[place], one);
    return 0;
}

void collective_tally_add(struct collective_tally *sum, const struct collective_tally *part)
{
    sum->group_size = MAX(sum->group_size, part->group_size);
    sum->least_ns = MIN(sum->least_ns, part->least_ns);
    sum->most_ns = MAX(sum->most_ns, part->most_ns);
    add(&sum->count, part->count);
    add(&sum->total_ns, part->total_ns);
    add(&sum->exposed_ns, part->exposed_ns);
    add(&sum->traced, part->traced);
    add(&sum->traced_ns, part->traced_ns);
    add(&sum->transit_ns, part->transit_ns);
    add(&sum->wait_ns, part->wait_ns);
    add(&sum->link_ns, part->link_ns);
    for (enum transport transport = 0; transport < TRANSPORTS; transport++)
        add(&sum->link_bytes[transport], part->link_bytes[transport]);
}

static struct collective_tally tally_of_run(struct collective_run run, int64_t exposed_ns)
{
    int64_t ns = run.end_ns - run.start_ns;
    return (struct collective_tally){.group = run.group,
                                     .type = run.type,
                                     .piece_bytes = UNKNOWN,
                                     .group_size = UNKNOWN,
                                     .count = 1,
                                     .total_ns = ns,
                                     .least_ns = ns,
                                     .most_ns = ns,
                                     .exposed_ns = exposed_ns};
}

static bool is_small(const struct collective_tally *one)
{
    if (one->piece_bytes != UNKNOWN)
        return one->piece_bytes < MEASURABLE_BYTES && tally_link_bytes(one) < MEASURABLE_BYTES;
    return one->traced && tally_link_bytes(one) < MEASURABLE_BYTES;
}

/* `traffic` is NULL if the input does not tell what the collective did. */
static int tally_collective(struct tallying *tallying, size_t index, const struct traffic *traffic)
{
    const struct model *model = tallying->activity->model;
    const struct collective *collective = &tallying->activity->device->collectives.at[index];
    const struct collective_launch *launch = &model->collective_launches.at[collective->launch];
    struct transfer_sums *sums = &tallying->communication->sums;
    struct collective_tally one = tally_of_run(run_of_collective(model, collective), tallying->exposed_ns[index]);
    const char *type = model_text(model, one.type);
    tallying->is_tallied[index] = true;
    one.piece_bytes = piece_bytes(launch, type);
    if (launch->rank_count && launch->rank_count < INT32_MAX)
        one.group_size = launch->rank_count;
    if (traffic) {
        take_traffic(&one, traffic);
        array_each(size, &traffic->sizes)
            sum_packets(sums, size, one.exposed_ns < one.total_ns - one.total_ns / 4);
    }
    if (is_small(&one) && !is_point_to_point(type)) {
        sums->small_count++;
        if (one.exposed_ns)
            add(&sums->small_ns, MIN(one.exposed_ns, LONGEST_LATENCY_NS) + TASK_GAP_NS);
    }
    return add_to_tally(tallying, &one);
}

static int tally_traffic(void *context, const struct traffic *traffic)
{
    struct tallying *tallying = context;
    return tally_collective(tallying, (size_t)(traffic->collective - tallying->activity->device->collectives.at),
                            traffic);
}

/* Without kernels only the totals are known, so every collective is taken to be hidden by the same share. */
static void find_exposed_times(const struct activity *activity, const collective_run_array *runs, int64_t *exposed_ns)
{
    struct split total = activity_total(activity);
    int64_t reached_ns = INT64_MIN;
    for (size_t i = 0; i < runs->count; i++) {
        int64_t start_ns = MAX(runs->at[i].start_ns, reached_ns);
        reached_ns = MAX(reached_ns, runs->at[i].end_ns);
        if (activity->busy.set.count)
            exposed_ns[i] = activity_between(activity, start_ns, reached_ns).exposed_ns;
        else if (total.communication_ns > 0)
            exposed_ns[i] = llround((double)(reached_ns - start_ns) *
                                    MIN((double)total.exposed_ns / (double)total.communication_ns, 1));
    }
}

static int64_t unpipelined_ns(const struct activity *activity, const collective_run_array *runs)
{
    int64_t outside_ns = UNKNOWN;
    size_t next = 0;
    if (!activity->busy.set.count)
        return UNKNOWN;
    array_each(step, &activity->device->steps) {
        struct interval pipelined = NO_INTERVAL;
        for (; next < runs->count && runs->at[next].start_ns < step->end_ns; next++) {
            const struct collective_run *run = &runs->at[next];
            if (run->start_ns >= step->start_ns && is_point_to_point(model_text(activity->model, run->type)))
                interval_widen(&pipelined, run->start_ns, MIN(run->end_ns, step->end_ns));
        }
        if (pipelined.start_ns > pipelined.end_ns)
            continue;
        outside_ns = MAX(outside_ns, 0) + activity_between(activity, step->start_ns, pipelined.start_ns).compute_ns +
                     activity_between(activity, pipelined.end_ns, step->end_ns).compute_ns;
    }
    return outside_ns;
}

static int tally_all(struct tallying *tallying, const collective_run_array *runs)
{
    const struct device *device = tallying->activity->device;
    if (traffic_visit_any(tallying->activity->model, device, tally_traffic, tallying))
        return -1;
    for (size_t i = 0; i < device->collectives.count; i++)
        if (!tallying->is_tallied[i] && tally_collective(tallying, i, NULL))
            return -1;
    /* A 910 has only the all-reduces of its step trace. */
    for (size_t i = 0; !device->collectives.count && i < runs->count; i++) {
        struct collective_tally one = tally_of_run(runs->at[i], tallying->exposed_ns[i]);
        if (add_to_tally(tallying, &one))
            return -1;
    }
    return 0;
}

int communication_tally(const struct activity *activity, struct communication *communication)
{
    struct store *store = activity->model->store;
    collective_run_array runs = {0};
    if (collective_runs_list(activity->model, activity->device, &runs))
        return -1;
    size_t count = MAX(runs.count, activity->device->collectives.count) + 1;
    struct tallying tallying = {.activity = activity,
                                .communication = communication,
                                .exposed_ns = store_alloc(store, count, sizeof *tallying.exposed_ns),
                                .is_tallied = store_alloc(store, count, sizeof *tallying.is_tallied)};
    if (!tallying.exposed_ns || !tallying.is_tallied)
        return -1;
    *communication = (struct communication){.unpipelined_ns = unpipelined_ns(activity, &runs)};
    find_exposed_times(activity, &runs, tallying.exposed_ns);
    int result = tally_all(&tallying, &runs);
    array_free(store, &runs);
    store_free(store, tallying.exposed_ns);
    store_free(store, tallying.is_tallied);
    return result;
}
