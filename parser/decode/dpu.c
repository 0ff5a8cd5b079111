/* The layouts are those of the runtime's published header, and unconfirmed on a real capture. */
#include "parser/decode/dpu.h"

#include "parser/decode/host.h"

/* A device word has the kind of device above its id. */
enum { DEVICE_KIND_SHIFT = 12, DEVICE_ID_MASK = 0xfff, DEVICE_KIND_DPU = 1 };
/* A launch and a kernel begin alike. */
enum { DEVICE_AT = 24, STREAM_AT = 26, TASK_AT = 28, TYPE_AT = 32 };

bool is_dpu_launch(const uint8_t *record)
{
    return load_u16(record, DEVICE_AT) >> DEVICE_KIND_SHIFT == DEVICE_KIND_DPU;
}

bool decode_dpu_launch(struct reader *reader, const uint8_t *record, uint64_t *key, uint64_t *kernel_hash)
{
    enum { KERNEL_AT = 40 };
    struct host_header header;
    if (!decode_header(reader, record, &header))
        return false;
    *key = dpu_task_key(load_u16(record, DEVICE_AT) & DEVICE_ID_MASK, load_u32(record, TASK_AT));
    *kernel_hash = load_u64(record, KERNEL_AT);
    reader_use(reader);
    return true;
}

/* The header's time is the task's end. */
static bool decode_times(struct reader *reader, const uint8_t *record, uint64_t start_tick, struct dpu_task *task)
{
    const struct folder *host = reader->source->folder;
    struct host_header header;
    if (!decode_header(reader, record, &header) || !reader_check_tick(reader, &host->host_clock, "start", start_tick))
        return false;
    if (header.tick < start_tick) {
        reader_reject(reader, FINDING_BAD_TIME, "time", header.tick, "no less than the start");
        return false;
    }
    *task = (struct dpu_task){.start_ns = clock_ns(&host->host_clock, start_tick),
                              .end_ns = clock_ns(&host->host_clock, header.tick),
                              .thread = header.thread};
    if (task->end_ns < host->start_ns) {
        reader_skip(reader);
        return false;
    }
    reader_use(reader);
    return true;
}

bool decode_dpu_kernel(struct reader *reader, const uint8_t *record, struct dictionary *dictionary,
                       struct dpu_task *task)
{
    enum { START_AT = 40, TYPE_AI_CPU_KERNEL = 1 };
    if (!decode_times(reader, record, load_u64(record, START_AT), task))
        return false;
    uint32_t type = load_u32(record, TYPE_AT);
    task->dpu = load_u16(record, DEVICE_AT) & DEVICE_ID_MASK;
    task->stream = load_u16(record, STREAM_AT);
    task->id = load_u32(record, TASK_AT);
    if (type == TYPE_AI_CPU_KERNEL)
        task->type = intern(dictionary->strings, "AI_CPU");
    else
        task->type = dictionary_type(dictionary, load_u16(record, HOST_LEVEL_AT), type);
    return true;
}

bool decode_dpu_transfer(struct reader *reader, const uint8_t *record, struct dictionary *dictionary,
                         struct dpu_task *task)
{
    enum { NAME_AT = 24, GROUP_AT = 40, LOCAL_AT = 48, REMOTE_AT = 52, RANKS_AT = 56, NOTIFY_AT = 64, START_AT = 72 };
    enum { ESTIMATE_AT = 80, BYTES_AT = 104, ID_AT = 112, AICPU_TASK_AT = 116, LANE_AT = 120, PLANE_AT = 122 };
    enum { NPU_AT = 124, DPU_AT = 126, REDUCTION_AT = 128, DATA_TYPE_AT, LINK_AT, TRANSPORT_AT, RDMA_AT };
    if (!decode_times(reader, record, load_u64(record, START_AT), task))
        return false;
    string_id group = dictionary_find(dictionary, load_u64(record, GROUP_AT));
    task->name = dictionary_name(dictionary, load_u64(record, NAME_AT));
    task->dpu = load_u16(record, DPU_AT) & DEVICE_ID_MASK;
    task->stream = load_u16(record, LANE_AT);
    task->id = load_u32(record, ID_AT);
    task->is_transfer = true;
    task->transfer = (struct dpu_transfer){
        .group_hash = load_u64(record, GROUP_AT),
        .notify_id = load_u64(record, NOTIFY_AT),
        .bytes = load_u64(record, BYTES_AT),
        .estimated_us = load_f64(record, ESTIMATE_AT),
        .group = group == NO_INDEX ? UNKNOWN_TEXT : group,
        .local_rank = load_u32(record, LOCAL_AT),
        .remote_rank = load_u32(record, REMOTE_AT),
        .rank_count = load_u32(record, RANKS_AT),
        .aicpu_task = load_u32(record, AICPU_TASK_AT),
        .plane = load_u16(record, PLANE_AT),
        .device = load_u16(record, NPU_AT),
        .reduction = record[REDUCTION_AT],
        .data_type = record[DATA_TYPE_AT],
        .link_type = record[LINK_AT],
        .transport_type = record[TRANSPORT_AT],
        .rdma_type = record[RDMA_AT],
    };
    return true;
}
