#include "parser/model/traffic.h"

#include "common/sort.h"
#include "parser/model/collective_rules.h"

/* HCCL's link types and transport types, as decode/names.c names them. */
enum { LINK_ON_CHIP, LINK_HCCS, LINK_PCIE, LINK_ROCE, LINK_SIO, LINK_HCCS_SWITCH };
enum { BY_SDMA = 0 };

/* A packet is large above these sizes, from which on the vendor expects a link's full bandwidth. */
enum { LARGE_RDMA_BYTES = 500000, LARGE_COPY_BYTES = 32000000 };

struct member {
    uint32_t collective, plane, index; /* the index is into collective_tasks */
};

DEFINE_SORT(sort_members, struct member, BY_FIELD(collective, a->plane < b->plane))

struct tracer {
    const struct model *model;
    const struct device *device;
    struct traffic traffic;
    size_t closing_tasks;
    bool on_master_plane, in_transit;
};

const char *transport_name(enum transport transport)
{
    static const char *const names[] = {"RDMA", "HCCS", "PCIE", "SDMA", "SIO", "LOCAL", NULL};
    return names[transport];
}

static void volume_add(struct volume *total, struct volume part)
{
    total->bytes += part.bytes;
    total->ns += part.ns;
    total->packets += part.packets;
    total->large_packets += part.large_packets;
}

static int add_size(struct store *store, struct traffic *traffic, struct packet_size size)
{
    uint32_t *index = map_slot(store, &traffic->size_index, size.bytes * TRANSPORTS + size.transport);
    if (!index)
        return -1;
    if (*index == NO_INDEX) {
        *index = (uint32_t)traffic->sizes.count;
        return array_add(store, &traffic->sizes, size);
    }
    traffic->sizes.at[*index].count += size.count;
    traffic->sizes.at[*index].ns += size.ns;
    return 0;
}

static int add_link(struct store *store, struct traffic *traffic, struct link link)
{
    uint32_t *index = map_slot(store, &traffic->link_index, (uint64_t)link.source << 32 | link.destination);
    if (!index)
        return -1;
    if (*index == NO_INDEX) {
        *index = (uint32_t)traffic->links.count;
        return array_add(store, &traffic->links, link);
    }
    traffic->links.at[*index].transport = link.transport;
    volume_add(&traffic->links.at[*index].volume, link.volume);
    return 0;
}

int traffic_add(struct store *store, struct traffic *total, const struct traffic *part)
{
    total->elapsed_ns += part->elapsed_ns;
    total->transit_ns += part->transit_ns;
    total->wait_ns += part->wait_ns;
    total->synchronization_ns += part->synchronization_ns;
    for (int i = 0; i < TRANSPORTS; i++)
        volume_add(&total->volumes[i], part->volumes[i]);
    array_each(size, &part->sizes)
        if (add_size(store, total, *size))
            return -1;
    array_each(link, &part->links)
        if (add_link(store, total, *link))
            return -1;
    return 0;
}

void traffic_free(struct store *store, struct traffic *traffic)
{
    array_free(store, &traffic->sizes);
    array_free(store, &traffic->links);
    map_free(store, &traffic->size_index);
    map_free(store, &traffic->link_index);
    *traffic = (struct traffic){0};
}

static const struct task *task_of(const struct tracer *tracer, const struct member *member)
{
    return &tracer->device->collective_tasks.at[member->index].task;
}

static const struct transfer *transfer_of(const struct tracer *tracer, const struct member *member)
{
    return &tracer->model->transfers.at[task_of(tracer, member)->detail];
}

static bool is_named(const struct tracer *tracer, const struct transfer *transfer, const char *name)
{
    return transfer->is_described && strcmp(model_text(tracer->model, transfer->name), name) == 0;
}

static bool is_payload(const struct tracer *tracer, const struct member *member)
{
    return is_rdma_payload(transfer_of(tracer, member));
}

static enum transport copy_transport(uint32_t link_type)
{
    switch (link_type) {
    case LINK_ON_CHIP:
        return TRANSPORT_LOCAL;
    case LINK_HCCS:
    case LINK_HCCS_SWITCH:
        return TRANSPORT_HCCS;
    case LINK_PCIE:
        return TRANSPORT_PCIE;
    case LINK_SIO:
        return TRANSPORT_SIO;
    default:
        return TRANSPORT_OTHER;
    }
}

static int add_packet(struct tracer *tracer, const struct transfer *transfer, enum transport transport, uint64_t bytes,
                      int64_t ns)
{
    struct store *store = tracer->model->store;
    struct traffic *traffic = &tracer->traffic;
    bool large = transport < TRANSPORTS && bytes > (transport == TRANSPORT_RDMA ? LARGE_RDMA_BYTES : LARGE_COPY_BYTES);
    struct volume packet = {.bytes = bytes, .ns = ns, .packets = 1, .large_packets = large};
    uint32_t source = transfer->local_rank, destination = transfer->remote_rank;
    struct link link = {.source = source,
                        .destination = destination == UINT32_MAX ? source : destination,
                        .transport = transport,
                        .volume = packet};
    if (source != UINT32_MAX && add_link(store, traffic, link))
        return -1;
    if (transport == TRANSPORT_LOCAL)
        return 0;
    if (tracer->on_master_plane) {
        traffic->transit_ns += ns;
        tracer->in_transit = true;
    }
    if (transport == TRANSPORT_OTHER)
        transport = TRANSPORT_SDMA;
    else if (transport != TRANSPORT_RDMA)
        volume_add(&traffic->volumes[TRANSPORT_SDMA],
                   (struct volume){.bytes = bytes, .ns = ns, .packets = 0, .large_packets = 0});
    volume_add(&traffic->volumes[transport], packet);
    return add_size(store, traffic, (struct packet_size){.transport = transport, .bytes = bytes, .count = 1, .ns = ns});
}

/*
 * Adds an RDMA exchange, and moves *member past it. A handshake that the next payload or the plane's end cuts short
 * ends there, so that every payload's bytes are counted.
 */
static int trace_exchange(struct tracer *tracer, const struct member **member, const struct member *past)
{
    const struct member *first = *member, *next = first;
    uint64_t bytes = 0;
    for (; next < past && is_payload(tracer, next); next++)
        bytes += transfer_of(tracer, next)->bytes;
    for (size_t n = 0; n < tracer->closing_tasks && next < past && !is_payload(tracer, next); n++)
        next++;
    *member = next;
    return add_packet(tracer, transfer_of(tracer, first), TRANSPORT_RDMA, bytes,
                      task_of(tracer, next - 1)->end_ns - task_of(tracer, first)->start_ns);
}

static int trace_task(struct tracer *tracer, const struct member *member)
{
    const struct transfer *transfer = transfer_of(tracer, member);
    int64_t ns = task_of(tracer, member)->end_ns - task_of(tracer, member)->start_ns;
    if (transfer->transport_type == BY_SDMA &&
        (is_named(tracer, transfer, "Memcpy") || is_named(tracer, transfer, "Reduce_Inline")))
        return add_packet(tracer, transfer, copy_transport(transfer->link_type), transfer->bytes, ns);
    if (tracer->on_master_plane && is_named(tracer, transfer, "Notify_Wait")) {
        tracer->traffic.wait_ns += ns;
        if (!tracer->in_transit)
            tracer->traffic.synchronization_ns += ns;
    }
    return 0;
}

static int trace_plane(struct tracer *tracer, const struct member *first, const struct member *past)
{
    for (const struct member *member = first; tracer->on_master_plane && member < past; member++) {
        int64_t ns = task_of(tracer, member)->end_ns - task_of(tracer, first)->start_ns;
        tracer->traffic.elapsed_ns = MAX(tracer->traffic.elapsed_ns, ns);
    }
    for (const struct member *member = first; member < past;) {
        if (is_payload(tracer, member)) {
            if (trace_exchange(tracer, &member, past))
                return -1;
        } else if (trace_task(tracer, member++)) {
            return -1;
        }
    }
    return 0;
}

static int trace_collective(struct tracer *tracer, const struct member *first, const struct member *past)
{
    const struct collective *collective = &tracer->device->collectives.at[first->collective];
    const struct member *master = NULL;
    for (const struct member *member = first; member < past; member++)
        if (transfer_of(tracer, member)->is_master && (!master || member->index < master->index))
            master = member;
    const struct transfer *transfer = transfer_of(tracer, master ? master : first);
    tracer->closing_tasks = rdma_handshake_tasks(model_text(tracer->model, collective->name));
    tracer->in_transit = false;
    tracer->traffic.collective = collective;
    tracer->traffic.start_ns = collective->start_ns;
    tracer->traffic.group_hash = tracer->model->collective_launches.at[collective->launch].group_hash;
    if (transfer->is_described && transfer->group_hash)
        tracer->traffic.group_hash = transfer->group_hash;
    for (const struct member *end = first; first < past; first = end) {
        while (end < past && end->plane == first->plane)
            end++;
        tracer->on_master_plane = master && master->plane == first->plane;
        if (trace_plane(tracer, first, end))
            return -1;
    }
    return 0;
}

int traffic_visit(const struct model *model, const struct device *device,
                  int (*receive)(void *context, const struct traffic *traffic), void *context)
{
    if (!traffic_known(model, device))
        return 0;
    size_t count = device->collective_tasks.count;
    struct member *members = store_alloc(model->store, count, sizeof *members);
    if (!members)
        return -1;
    for (uint32_t i = 0; i < count; i++) {
        const struct collective_task *task = &device->collective_tasks.at[i];
        const struct transfer *transfer = &model->transfers.at[task->task.detail];
        members[i] = (struct member){
            .collective = task->collective, .plane = transfer->is_described ? transfer->plane : NO_INDEX, .index = i};
    }
    struct tracer tracer = {.model = model, .device = device};
    int result = sort_members(model->store, members, count);
    for (size_t first = 0, past = 0; first < count && members[first].collective != NO_INDEX && !result; first = past) {
        while (past < count && members[past].collective == members[first].collective)
            past++;
        if (trace_collective(&tracer, members + first, members + past) || receive(context, &tracer.traffic))
            result = -1;
        traffic_free(model->store, &tracer.traffic);
    }
    store_free(model->store, members);
    return result;
}

struct traffic *stated_traffic_for(struct store *store, struct device *device, string_id name)
{
    if (!device->stated_traffic)
        device->stated_traffic = store_alloc(store, 1, sizeof *device->stated_traffic);
    struct stated_traffic *stated = device->stated_traffic;
    if (!stated)
        return NULL;
    uint32_t index = map_intern(store, &stated->by_name, name, &stated->all, (struct traffic){0});
    return index == NO_INDEX ? NULL : &stated->all.at[index];
}

int traffic_visit_any(const struct model *model, const struct device *device,
                      int (*receive)(void *context, const struct traffic *traffic), void *context)
{
    const struct stated_traffic *stated = device->stated_traffic;
    if (!stated)
        return traffic_visit(model, device, receive, context);
    array_each(collective, &device->collectives) {
        uint32_t index = map_get(&stated->by_name, collective->name);
        if (index == NO_INDEX)
            continue;
        struct traffic traffic = stated->all.at[index];
        traffic.collective = collective;
        if (receive(context, &traffic))
            return -1;
    }
    return 0;
}
