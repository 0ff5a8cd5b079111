#include "parser/model/links.h"

#include "common/sort.h"
#include "parser/model/traffic.h"

DEFINE_SORT(sort_runs, struct collective_run, a->start_ns < b->start_ns)

static int list_all_reduces(const struct model *model, const struct device *device, collective_run_array *runs)
{
    array_each(step, &device->step_trace) {
        for (uint32_t i = 0; i < step->span_count; i++) {
            const struct step_span *span = &device->step_spans.at[step->first_span + i];
            struct collective_run run = {
                .start_ns = span->start_ns, .end_ns = span->end_ns, .type = model->all_reduce_name};
            if (span->kind == SPAN_ALL_REDUCE && span->start_ns != NO_TIME && span->end_ns >= span->start_ns &&
                array_add(model->store, runs, run))
                return -1;
        }
    }
    return sort_runs(model->store, runs->at, runs->count);
}

struct collective_run run_of_collective(const struct model *model, const struct collective *collective)
{
    return (struct collective_run){
        .start_ns = collective->start_ns,
        .end_ns = collective->end_ns,
        .group = collective_group(model, collective),
        .type = op_type(&model->ops.at[model->collective_launches.at[collective->launch].op]),
    };
}

int collective_runs_list(const struct model *model, const struct device *device, collective_run_array *runs)
{
    if (model_lacks(model, PART_TIMES))
        return 0;
    if (!device->collectives.count)
        return list_all_reduces(model, device, runs);
    array_each(collective, &device->collectives)
        if (array_add(model->store, runs, run_of_collective(model, collective)))
            return -1;
    return 0;
}

struct link_identity {
    string_id group, transport;
    uint32_t source, destination;
};

struct summing {
    const struct model *model;
    link_total_array *sums;
    ARRAY(struct link_identity) identities;
    struct set index;
};

/* A copy within one rank crosses no link. */
static int add_to_sum(struct summing *summing, struct link_total link)
{
    struct store *store = summing->model->store;
    if (link.source == link.destination || link.destination >= INT32_MAX || link.ns <= 0)
        return 0;
    struct link_identity identity = {
        .group = link.group, .transport = link.transport, .source = link.source, .destination = link.destination};
    uint32_t place = set_intern(store, &summing->index, &summing->identities, &identity);
    if (place == NO_INDEX)
        return -1;
    link.step = NO_STEP;
    if (place == summing->sums->count)
        return array_add(store, summing->sums, link);
    struct link_total *sum = &summing->sums->at[place];
    sum->bytes = add_saturating(sum->bytes, link.bytes);
    sum->ns = add_saturating(sum->ns, link.ns);
    sum->large_bytes = add_saturating(sum->large_bytes, link.large_bytes);
    sum->large_ns = add_saturating(sum->large_ns, link.large_ns);
    return 0;
}

static int add_traffic(void *context, const struct traffic *traffic)
{
    struct summing *summing = context;
    array_each(link, &traffic->links) {
        struct link_total total = {
            .group = collective_group(summing->model, traffic->collective),
            .transport = summing->model->transport_names[link->transport],
            .source = link->source,
            .destination = link->destination,
            .bytes = (int64_t)link->volume.bytes,
            .ns = link->volume.ns,
        };
        if (link->volume.bytes >= link->volume.packets * MEASURABLE_BYTES) {
            total.large_bytes = total.bytes;
            total.large_ns = total.ns;
        }
        if (add_to_sum(summing, total))
            return -1;
    }
    return 0;
}

struct time_by_size {
    double small_ns, large_ns;
};

/* The time that each group spent in transfers of either size. */
struct group_sizes {
    const struct model *model;
    ARRAY(struct time_by_size) all;
    struct map by_group;
};

static int add_sizes(void *context, const struct traffic *traffic)
{
    struct group_sizes *sizes = context;
    string_id group = collective_group(sizes->model, traffic->collective);
    uint32_t index = map_intern(sizes->model->store, &sizes->by_group, group, &sizes->all, (struct time_by_size){0});
    if (index == NO_INDEX)
        return -1;
    array_each(size, &traffic->sizes) {
        if (size->bytes >= MEASURABLE_BYTES)
            sizes->all.at[index].large_ns += (double)size->ns;
        else
            sizes->all.at[index].small_ns += (double)size->ns;
    }
    return 0;
}

/* A matrix has only sums. One of them counts as large unless small transfers took a tenth of its group's time. */
static bool is_of_large_transfers(const struct group_sizes *sizes, const struct link_total *link)
{
    uint32_t index = map_get(&sizes->by_group, link->group);
    if (index != NO_INDEX && 9 * sizes->all.at[index].small_ns > sizes->all.at[index].large_ns)
        return false;
    return link->bytes >= MEASURABLE_BYTES;
}

int links_sum(const struct model *model, const struct device *device, link_total_array *sums)
{
    struct summing summing = {.model = model, .sums = sums};
    if (traffic_visit(model, device, add_traffic, &summing))
        return -1;
    if (sums->count)
        return 0;
    struct group_sizes sizes = {.model = model};
    if (traffic_visit_any(model, device, add_sizes, &sizes))
        return -1;
    array_each(link, &device->link_totals) {
        struct link_total total = *link;
        if (is_of_large_transfers(&sizes, link)) {
            total.large_bytes = total.bytes;
            total.large_ns = total.ns;
        }
        if (add_to_sum(&summing, total))
            return -1;
    }
    return 0;
}

struct group_rank device_rank(const struct model *model, const struct device *device)
{
    struct group_rank largest = {.rank = NO_RANK, .rank_count = NO_RANK};
    array_each(part, &device->collective_tasks) {
        if (part->task.detail == NO_INDEX)
            continue;
        const struct transfer *transfer = &model->transfers.at[part->task.detail];
        if (transfer->is_described && transfer->local_rank < transfer->rank_count &&
            transfer->rank_count > largest.rank_count)
            largest = (struct group_rank){.rank = transfer->local_rank, .rank_count = transfer->rank_count};
    }
    return largest;
}

int64_t model_rank(const struct model *model)
{
    if (model->framework.settings.has_rank)
        return model->framework.settings.rank;
    return MAX(model->capture.rank, NO_RANK);
}
