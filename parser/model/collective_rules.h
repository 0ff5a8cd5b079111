/* What the name of a collective says about it, and how its RDMA tasks form an exchange. */
#ifndef PARSER_MODEL_COLLECTIVE_RULES_H
#define PARSER_MODEL_COLLECTIVE_RULES_H

#include "parser/decode/names.h"
#include "parser/model/model.h"

/*
 * Whether a collective's name or type is that of a send, a receive or a batch of both, which involve two ranks and not
 * the whole group. No record has a field for this. Each layer spells it its own way: hcom_send_, hcom_receive_,
 * hcom_batchSendRecv_, Receive, HcclRecv. The vendor's published parser also looks for the words in any case.
 */
static inline bool is_point_to_point(const char *name)
{
    return strcasestr(name, "send") || strcasestr(name, "receive") || strcasestr(name, "recv");
}

/* Whether a kernel carries out a collective, on the vector cores or the AI CPU. HCCL names those so. */
static inline bool is_collective_kernel(const char *name)
{
    return ends_with(name, "AivKernel") || ends_with(name, "AicpuKernel");
}

/* A receive alone, whose time is a pipeline's bubble. A batch also sends, so it is none. */
static inline bool is_receive(const char *name)
{
    return is_point_to_point(name) && !strcasestr(name, "send");
}

/*
 * An RDMA payload task only rings the network card's doorbell, so its own duration says nothing of the transfer. An
 * exchange is a row of payload tasks on one plane, and the handshake after them: it lasts from the start of the first
 * payload to the end of the handshake. From the vendor's published parser; unconfirmed on real captures.
 */
static inline bool is_rdma_payload(const struct transfer *transfer)
{
    return transfer->is_described && transfer->rdma_type == RDMA_SEND_PAYLOAD;
}

/* The handshake is a notify and a wait. Collectives of a whole group add a barrier, which is another such pair. */
static inline size_t rdma_handshake_tasks(const char *collective_name)
{
    return is_point_to_point(collective_name) ? 2 : 4;
}

#endif
