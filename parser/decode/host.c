/*
 * API calls, tasks, operators, tensors, an operator's contexts and the stream encoding were checked on real 910B and
 * 310B captures of 2024 to 2026. Collectives and model names are read as the vendor's parser read made-up records.
 * Attributes, copies, graphs and logical streams are from its published source, and unconfirmed.
 *
 * No record has a version. The header's data length means something only in a task's record and in one of varying size:
 * elsewhere real captures have 0, 65534 or 65535 there.
 */
#include "parser/decode/host.h"

#include "parser/capture/names.h"

const struct record_format api_format = {.size = API_BYTES, .magic = HOST_MAGIC};
const struct record_format compact_format = {.size = COMPACT_BYTES, .magic = HOST_MAGIC};
const struct record_format additional_format = {.size = ADDITIONAL_BYTES, .magic = HOST_MAGIC};
const struct record_format variable_format = {.size = HOST_HEADER_BYTES, .magic = HOST_MAGIC, .varies = true};

/* Most payloads begin with the hash of an operator's name, and lists go on with a count and the items. */
enum { NAME_AT = 24, COUNT_AT = 32, ITEMS_AT = 36 };

int read_host_records(struct folder *host, const char *kind, const struct record_format *format,
                      int (*decode)(void *context, struct reader *reader, const uint8_t *record), void *context)
{
    char stem[96];
    snprintf(stem, sizeof stem, "unaging.%s", kind);
    if (read_records(folder_source(host, stem), format, decode, context) ||
        read_records(folder_source(host, stem + strlen("un")), format, decode, context))
        return -1;
    return 0;
}

static int skip_record(void *context, struct reader *reader, const uint8_t *record)
{
    (void)context;
    (void)record;
    reader_skip(reader);
    return 0;
}

int skip_needless_host_streams(struct folder *host)
{
    /* CANN 9.1 reports each of these right after its original, with wider ids. Alone they would be worth a warning. */
    static const char *const originals[] = {"aging.compact.task_track", "unaging.compact.task_track",
                                            "unaging.compact.capture_stream_info"};
    for (size_t i = 0; i < COUNT_OF(originals); i++) {
        char repeat[96];
        snprintf(repeat, sizeof repeat, "%s_v2", originals[i]);
        if (folder_source(host, originals[i]) &&
            read_records(folder_source(host, repeat), &compact_format, skip_record, NULL))
            return -1;
    }
    /* A CCU's task is in task_track too, and its instructions have descriptions of their own. */
    if (read_host_records(host, "additional.ccu_task_info", &additional_format, skip_record, NULL))
        return -1;
    /* This tells each stream's hardware queue, but the device's records name the stream itself. */
    return read_host_records(host, "compact.stream_sq_info", &compact_format, skip_record, NULL);
}

static bool used(struct reader *reader)
{
    reader_use(reader);
    return true;
}

bool decode_api(struct reader *reader, const uint8_t *record, struct api_record *api)
{
    enum { REQUEST_AT = 12 };
    const struct clock *clock = &reader->source->folder->host_clock;
    *api = (struct api_record){
        .level = load_u16(record, HOST_LEVEL_AT),
        .type = load_u32(record, HOST_TYPE_AT),
        .thread = load_u32(record, HOST_THREAD_AT),
        .request = load_u32(record, REQUEST_AT),
        .begin_tick = load_u64(record, HOST_TIME_AT),
        .end_tick = load_u64(record, API_END_AT),
        .item = load_u64(record, API_ITEM_AT),
    };
    /* An end of all ones marks an event, of which two make a call (unconfirmed). */
    api->is_event = api->end_tick == UINT64_MAX;
    if (!api->begin_tick) {
        reader_skip(reader);
        reader_report(reader, (struct finding){.kind = FINDING_API_WITHOUT_BEGIN, .field = "begin", .found = "0"},
                      "a call that began before the collection has no duration, and is left out");
        return false;
    }
    if (!reader_check_tick(reader, clock, "begin", api->begin_tick) ||
        (!api->is_event && !reader_check_tick(reader, clock, "end", api->end_tick)))
        return false;
    if (api->end_tick >= api->begin_tick)
        return used(reader);
    reader_reject(reader, FINDING_BAD_TIME, "end", api->end_tick, "no less than the begin");
    return false;
}

bool decode_header(struct reader *reader, const uint8_t *record, struct host_header *header)
{
    *header = (struct host_header){.tick = load_u64(record, HOST_TIME_AT),
                                   .level = load_u16(record, HOST_LEVEL_AT),
                                   .thread = load_u32(record, HOST_THREAD_AT)};
    return reader_check_tick(reader, &reader->source->folder->host_clock, "time", header->tick);
}

static bool check_at_most(struct reader *reader, const char *field, uint64_t value, unsigned most)
{
    if (value > most)
        reader_reject(reader, FINDING_BAD_FIELD, field, value, "at most %u", most);
    return value <= most;
}

/*
 * The data length tells the release: 16 has no kernel name (real captures of 2024), 24 has one (2025), and 40 also has
 * the extension. The top 4 bits of the device id are 0 for an NPU.
 */
bool decode_track(struct reader *reader, const uint8_t *record, struct track_record *track)
{
    enum {
        DEVICE_AT = 24,
        STREAM_AT = 26,
        TASK_AT = 28,
        BATCH_AT = 30,
        TYPE_AT = 32,
        KERNEL_AT = 40,
        EXTENSION_AT = 48
    };
    enum { LENGTH_WITHOUT_KERNEL = 16, LENGTH_WITH_EXTENSION = 40, DEVICE_BITS = 12 };
    uint32_t device = load_u16(record, DEVICE_AT), length = load_u32(record, HOST_LENGTH_AT);
    if (device >> DEVICE_BITS) {
        reader_unknown_kind(reader, device >> DEVICE_BITS); /* neither an NPU nor a DPU */
        return false;
    }
    if (!decode_header(reader, record, &track->header) ||
        !check_at_most(reader, "device id", device, DEVICE_ID_LIMIT - 1) ||
        !check_at_most(reader, "task type", load_u64(record, TYPE_AT), UINT16_MAX))
        return false;
    track->device = device;
    track->stream = load_u16(record, STREAM_AT);
    track->task = load_u16(record, TASK_AT);
    track->batch = load_u16(record, BATCH_AT);
    if (reader->source->folder->capture->chip->has_wide_task_ids) {
        track->task = load_u32(record, TASK_AT); /* it takes the batch's place too */
        track->batch = 0;
    }
    track->type = load_u32(record, TYPE_AT);
    track->kernel_hash = length == LENGTH_WITHOUT_KERNEL ? 0 : load_u64(record, KERNEL_AT);
    track->has_extension = length == LENGTH_WITH_EXTENSION;
    memcpy(track->extension, record + EXTENSION_AT, sizeof track->extension);
    return used(reader);
}

static void split_blocks(uint32_t word, struct operator_record *node)
{
    node->blocks = blocks_of(word);
    node->mix_blocks = mix_blocks_of(word);
}

bool decode_node(struct reader *reader, const uint8_t *record, struct host_header *header, struct operator_record *node)
{
    enum { CORE_TYPE_AT = 32, TYPE_AT = 36, BLOCKS_AT = 44, FLAG_AT = 48 };
    *node = (struct operator_record){.name_hash = load_u64(record, NAME_AT),
                                     .type_hash = load_u64(record, TYPE_AT),
                                     .core_type = load_u32(record, CORE_TYPE_AT),
                                     .hf32 = load_u32(record, FLAG_AT) != 0};
    split_blocks(load_u32(record, BLOCKS_AT), node);
    return decode_header(reader, record, header) && used(reader);
}

static bool decode_list(struct reader *reader, const uint8_t *record, struct list_record *list, const char *field,
                        size_t item_bytes)
{
    list->name_hash = load_u64(record, NAME_AT);
    list->count = load_u32(record, COUNT_AT);
    list->items = record + ITEMS_AT;
    return decode_header(reader, record, &list->header) &&
           reader_check_count(reader, field, list->count, (ADDITIONAL_BYTES - ITEMS_AT) / item_bytes);
}

bool decode_tensors(struct reader *reader, const uint8_t *record, struct list_record *tensors)
{
    return decode_list(reader, record, tensors, "tensor count", sizeof(struct tensor)) && used(reader);
}

bool decode_contexts(struct reader *reader, const uint8_t *record, struct list_record *contexts)
{
    if (!decode_list(reader, record, contexts, "context count", sizeof(uint32_t)))
        return false;
    for (size_t i = 0; i < contexts->count; i++)
        if (!check_at_most(reader, "context id", load_u32(contexts->items, 4 * i), UINT16_MAX - 1))
            return false;
    if (contexts->header.level != LEVEL_HCCL)
        return used(reader);
    if (contexts->count == 2)
        return check_at_most(reader, "first context id", load_u32(contexts->items, 0), load_u32(contexts->items, 4)) &&
               used(reader);
    reader_reject(reader, FINDING_BAD_COUNT, "context count", contexts->count, "2, the ends of a range");
    return false;
}

bool decode_attributes(struct reader *reader, const uint8_t *record, struct list_record *named, uint64_t *text_hash)
{
    enum { TEXT_AT = 36 };
    named->name_hash = load_u64(record, NAME_AT);
    *text_hash = load_u64(record, TEXT_AT);
    return decode_header(reader, record, &named->header) && used(reader);
}

struct collective_record collective_fields(const uint8_t *record)
{
    enum { FLAGS_AT = 24, DATA_TYPE_AT = 25, ALGORITHM_AT = 26, ELEMENTS_AT = 34, GROUP_AT = 42, RELAY = 1, RETRY = 2 };
    return (struct collective_record){
        .algorithm_hash = load_u64(record, ALGORITHM_AT),
        .count = load_u64(record, ELEMENTS_AT),
        .group_hash = load_u64(record, GROUP_AT),
        .data_type = record[DATA_TYPE_AT],
        .relay = record[FLAGS_AT] & RELAY,
        .retry = record[FLAGS_AT] & RETRY,
    };
}

bool decode_collective(struct reader *reader, const uint8_t *record, struct collective_record *collective)
{
    *collective = collective_fields(record);
    return decode_header(reader, record, &collective->header) && used(reader);
}

bool decode_transfer(struct reader *reader, const uint8_t *record, struct transfer_record *transfer)
{
    enum {
        GROUP_AT = 40,
        LOCAL_AT = 48,
        REMOTE_AT = 52,
        RANKS_AT = 56,
        PLANE_AT = 64,
        CONTEXT_AT = 68,
        NOTIFY_AT = 72
    };
    enum { ESTIMATE_AT = 88, BYTES_AT = 112, DATA_TYPE_AT = 124, LINK_AT = 128, TRANSPORT_AT = 132, RDMA_AT = 136 };
    *transfer = (struct transfer_record){
        .name_hash = load_u64(record, NAME_AT),
        .group_hash = load_u64(record, GROUP_AT),
        .notify_id = load_u64(record, NOTIFY_AT),
        .bytes = load_u64(record, BYTES_AT),
        .estimated_us = load_f64(record, ESTIMATE_AT),
        .local_rank = load_u32(record, LOCAL_AT),
        .remote_rank = load_u32(record, REMOTE_AT),
        .rank_count = load_u32(record, RANKS_AT),
        .plane = load_u32(record, PLANE_AT),
        .context = load_u32(record, CONTEXT_AT),
        .data_type = load_u32(record, DATA_TYPE_AT),
        .link_type = load_u32(record, LINK_AT),
        .transport_type = load_u32(record, TRANSPORT_AT),
        .rdma_type = load_u32(record, RDMA_AT),
    };
    return decode_header(reader, record, &transfer->header) && used(reader);
}

bool decode_copy(struct reader *reader, const uint8_t *record, struct copy_record *copy)
{
    enum { BYTES_AT = 24, MOST_AT = 32, DIRECTION_AT = 40 };
    copy->bytes = load_u64(record, BYTES_AT);
    copy->most_per_task = load_u64(record, MOST_AT);
    copy->direction = load_u16(record, DIRECTION_AT);
    /* An earlier form has the direction in place of the maximum, which is never so small. */
    if (copy->most_per_task <= UINT8_MAX && copy_direction_name((uint32_t)copy->most_per_task)) {
        copy->direction = (uint16_t)copy->most_per_task;
        copy->most_per_task = UINT64_MAX;
    }
    return decode_header(reader, record, &copy->header) && used(reader);
}

bool decode_graph_stream(struct reader *reader, const uint8_t *record, struct graph_stream_record *graph)
{
    enum { STATUS_AT = 24, STREAM_AT = 26, MODEL_AT = 30, DEVICE_AT = 32 };
    *graph = (struct graph_stream_record){.device = record[DEVICE_AT],
                                          .stream = load_u16(record, STREAM_AT),
                                          .model_id = load_u16(record, MODEL_AT),
                                          .is_destroyed = load_u16(record, STATUS_AT)};
    return decode_header(reader, record, &graph->header) &&
           check_at_most(reader, "status", load_u16(record, STATUS_AT), 1) && used(reader);
}

/* A kernel of a captured graph has no launch to describe it. The fixed form has room for three tensors at most. */
bool decode_graph_operator(struct reader *reader, const uint8_t *record, struct graph_operator_record *graph)
{
    enum { MODEL_AT = 24, DEVICE_AT = 28, STREAM_AT = 32, TASK_AT = 36, CORE_TYPE_AT = 40, BLOCKS_AT = 44 };
    enum { OP_NAME_AT = 48, TYPE_AT = 56, ATTRIBUTES_AT = 64, FLAG_AT = 80, TENSOR_COUNT_AT = 84, TENSORS_AT = 88 };
    size_t size = reader->format.size;
    if (reader->format.varies) {
        size += load_u32(record, HOST_LENGTH_AT);
        record = reader_extend(reader, size);
        if (!record)
            return false;
        if (size < TENSORS_AT) {
            reader_reject(reader, FINDING_BAD_FIELD, "data length", size - HOST_HEADER_BYTES, "at least %d",
                          TENSORS_AT - HOST_HEADER_BYTES);
            return false;
        }
    }
    *graph = (struct graph_operator_record){
        .node = {load_u64(record, OP_NAME_AT), load_u64(record, TYPE_AT), load_u32(record, CORE_TYPE_AT),
                 .hf32 = load_u32(record, FLAG_AT) != 0},
        .tick = load_u64(record, HOST_TIME_AT),
        .attributes_hash = load_u64(record, ATTRIBUTES_AT),
        .model_id = load_u32(record, MODEL_AT),
        .device = load_u32(record, DEVICE_AT),
        .stream = load_u32(record, STREAM_AT),
        .task = load_u32(record, TASK_AT),
        .tensor_count = load_u32(record, TENSOR_COUNT_AT),
        .tensors = record + TENSORS_AT,
    };
    split_blocks(load_u32(record, BLOCKS_AT), &graph->node);
    return reader_check_count(reader, "tensor count", graph->tensor_count,
                              (size - TENSORS_AT) / sizeof(struct tensor)) &&
           check_at_most(reader, "device id", graph->device, DEVICE_ID_LIMIT - 1) &&
           check_at_most(reader, "stream id", graph->stream, UINT16_MAX) && used(reader);
}

bool decode_model_name(struct reader *reader, const uint8_t *record, uint32_t *model_id, uint64_t *name_hash)
{
    enum { MODEL_AT = 36 };
    *name_hash = load_u64(record, NAME_AT);
    *model_id = load_u32(record, MODEL_AT);
    return used(reader);
}

bool decode_logical_stream(struct reader *reader, const uint8_t *record, uint32_t *logical,
                           struct list_record *physical)
{
    enum { LOGICAL_AT = 24, STREAM_COUNT_AT = 28, STREAMS_AT = 32 };
    *logical = load_u32(record, LOGICAL_AT);
    *physical = (struct list_record){.count = load_u32(record, STREAM_COUNT_AT), .items = record + STREAMS_AT};
    return reader_check_count(reader, "stream count", physical->count, (ADDITIONAL_BYTES - STREAMS_AT) / 4) &&
           used(reader);
}

bool decode_stream_encoding(struct reader *reader, const uint8_t *record)
{
    enum { STATUS_AT = 24, EXPANDED = 1 };
    return used(reader) && record[STATUS_AT] == EXPANDED;
}
