/* One device's collectives, added up. parser/ranks judges them, since most causes show only beside other ranks. */
#ifndef PARSER_ANALYSIS_COLLECTIVES_H
#define PARSER_ANALYSIS_COLLECTIVES_H

#include "parser/analysis/activity.h"
#include "parser/model/traffic.h"

/* The collectives of one group, type and size. */
struct collective_tally {
    string_id group, type;
    int64_t piece_bytes; /* its count of elements in bytes, or UNKNOWN */
    int64_t group_size;  /* or UNKNOWN */
    int64_t count, total_ns, least_ns, most_ns;
    int64_t exposed_ns; /* that no kernel hid; of collectives that overlap, the earlier has the shared time */
    /* Over the `traced` ones of them, of which the input tells what they did. */
    int64_t traced, traced_ns, transit_ns, wait_ns;
    int64_t link_bytes[TRANSPORTS], link_ns; /* here SDMA is only what went over no named link */
};

/* Sums over a device's transfers. Each is in a summary under its key. */
#define TRANSFER_SUMS(X)                                                                           \
    X(small_count)   /* collectives of a whole group that moved too little to fill a link */       \
    X(small_ns)      /* their exposed time, as far as it can be latency */                         \
    X(aligned_bytes) /* these four are of large copies between chips */                            \
    X(aligned_ns)                                                                                  \
    X(unaligned_bytes)                                                                             \
    X(unaligned_ns)                                                                                \
    X(alone_bytes) /* the same copies, by whether kernels ran for a quarter of their collective */ \
    X(alone_ns)                                                                                    \
    X(overlapped_bytes)                                                                            \
    X(overlapped_ns)                                                                               \
    X(stalled_count) /* RDMA transfers that lasted as long as a retransmission */                  \
    X(stalled_ns)

struct transfer_sums {
#define X(name) int64_t name;
    TRANSFER_SUMS(X)
#undef X
};

enum {
    /* The copy engine moves blocks of this size, and is slower on a copy that ends within one. */
    COPY_BLOCK_BYTES = 512,
    /* A small collective takes 10 to 40 us once all ranks are there. What it takes beyond this is waiting. */
    LONGEST_LATENCY_NS = 100000,
    /* A stream pauses about this long between two operators. */
    TASK_GAP_NS = 2000,
};
/* HCCL's default timeout before the network card sends a packet again is 4.096 us times 2^20. */
#define RETRANSMISSION_NS ((int64_t)4 * NS_PER_SECOND)

struct communication {
    ARRAY(struct collective_tally) tallies;
    struct transfer_sums sums;
    int64_t unpipelined_ns; /* compute in steps before their first send or receive and after their last, or UNKNOWN */
};

/* -1 without memory. */
int communication_tally(const struct activity *activity, struct communication *communication);
void collective_tally_add(struct collective_tally *sum, const struct collective_tally *part);

static inline int64_t tally_link_bytes(const struct collective_tally *tally)
{
    int64_t bytes = 0;
    for (enum transport transport = 0; transport < TRANSPORTS; transport++)
        bytes = add_saturating(bytes, tally->link_bytes[transport]);
    return bytes;
}

/* Each run of these has another size, and its count of elements tells none. */
static inline bool has_varying_size(const char *type)
{
    return strcasestr(type, "alltoallv");
}

#endif
