/* What a collective did with its time, and the bytes that it moved over each transport and link. */
#ifndef PARSER_MODEL_TRAFFIC_H
#define PARSER_MODEL_TRAFFIC_H

#include "parser/model/model.h"

/* In the order of communication.json. SDMA includes HCCS, PCIe and SIO. The last two are only those of links. */
enum transport {
    TRANSPORT_RDMA,
    TRANSPORT_HCCS,
    TRANSPORT_PCIE,
    TRANSPORT_SDMA,
    TRANSPORT_SIO,
    TRANSPORTS,
    TRANSPORT_LOCAL = TRANSPORTS,
    TRANSPORT_OTHER,
};
/* As the vendor's files have it; NULL for TRANSPORT_OTHER. */
const char *transport_name(enum transport transport);

struct volume {
    uint64_t bytes;
    int64_t ns;
    uint64_t packets, large_packets; /* 0 for those that SDMA only includes */
};

/* The packets of one size on one transport. */
struct packet_size {
    enum transport transport;
    uint64_t bytes, count;
    int64_t ns;
};

struct link {
    uint32_t source, destination; /* ranks within the group */
    enum transport transport;
    struct volume volume;
};

struct traffic {
    const struct collective *collective; /* NULL in a total */
    uint64_t group_hash;                 /* 0 if unknown */
    int64_t start_ns;
    /* On the master plane. Synchronization is the waiting before the first transit; the rest of the time is idle. */
    int64_t elapsed_ns, transit_ns, wait_ns, synchronization_ns;
    struct volume volumes[TRANSPORTS];
    ARRAY(struct packet_size) sizes; /* these two in order of first appearance */
    ARRAY(struct link) links;
    struct map size_index, link_index;
};

/* At level 0 the host does not say what a collective's tasks do, so all of its time would seem idle. */
static inline bool traffic_known(const struct model *model, const struct device *device)
{
    return device->collectives.count && !model->capture.is_level0;
}

/*
 * If it is known, calls `receive` for each collective of a device in order of start, until it returns non-zero. The
 * traffic lasts for the call. Returns -1 then, or without memory.
 */
int traffic_visit(const struct model *model, const struct device *device,
                  int (*receive)(void *context, const struct traffic *traffic), void *context);

/* What communication.json or analysis.db says of a device's collectives. Their links are not in it. */
struct stated_traffic {
    ARRAY(struct traffic) all;
    struct map by_name;
};
/* The entry of the collective with this full name, which is added if new. It lasts until the next call. */
struct traffic *stated_traffic_for(struct store *store, struct device *device, string_id name);
/* Like traffic_visit, with what the input states in place of what its tasks show. */
int traffic_visit_any(const struct model *model, const struct device *device,
                      int (*receive)(void *context, const struct traffic *traffic), void *context);

/*
 * A transfer has a latency of some microseconds, in which a link could move 100 kB. From this size on, that is under a
 * tenth of its time, so bytes over time tell the link's speed.
 */
enum { MEASURABLE_BYTES = 1000000 };

/* Adds to a total, which starts as {0}. -1 without memory. */
int traffic_add(struct store *store, struct traffic *total, const struct traffic *part);
void traffic_free(struct store *store, struct traffic *traffic);

static inline int64_t traffic_idle_ns(const struct traffic *traffic)
{
    return traffic->elapsed_ns - traffic->transit_ns - traffic->wait_ns;
}

/* 0 if it took no time. A gigabyte is 10^9 bytes here, and a megabyte 10^6. */
static inline double volume_gigabytes_per_second(const struct volume *volume)
{
    return volume->ns ? (double)volume->bytes / (double)volume->ns : 0;
}

#endif
