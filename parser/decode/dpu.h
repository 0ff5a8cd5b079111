/*
 * The tasks of a DPU, the data processing unit of a network card, which the host reports with their times. Each decoder
 * settles its record, and returns true if the record is sound and to be used.
 */
#ifndef PARSER_DECODE_DPU_H
#define PARSER_DECODE_DPU_H

#include "parser/decode/dictionary.h"

/* A kernel, or one task of a collective. */
struct dpu_task {
    int64_t start_ns, end_ns;
    string_id name, type; /* the type is a kernel's */
    uint32_t thread, id;
    uint16_t dpu, stream;
    bool is_transfer;
    struct dpu_transfer {
        uint64_t group_hash, notify_id, bytes;
        double estimated_us;
        string_id group;
        uint32_t local_rank, remote_rank, rank_count, aicpu_task;
        uint16_t plane, device;
        uint8_t reduction, data_type, link_type, transport_type, rdma_type; /* HCCL's numbers */
    } transfer;
};

/* What joins a kernel to its launch. */
static inline uint64_t dpu_task_key(uint16_t dpu, uint32_t id)
{
    return (uint64_t)dpu << 32 | id;
}

/* Whether a record of task_track is a launch on a DPU. It gives the kernel's name, and no more. */
bool is_dpu_launch(const uint8_t *record);
bool decode_dpu_launch(struct reader *reader, const uint8_t *record, uint64_t *key, uint64_t *kernel_hash);

/* A kernel is left without its name. */
bool decode_dpu_kernel(struct reader *reader, const uint8_t *record, struct dictionary *dictionary,
                       struct dpu_task *task);
bool decode_dpu_transfer(struct reader *reader, const uint8_t *record, struct dictionary *dictionary,
                         struct dpu_task *task);

#endif
