/*
 * The records of collectives that the AI CPU drives, as in the MC2 operators that fuse computing with communication.
 * No real capture has them: every layout is from the vendor's published parser.
 */
#include "parser/decode/aicpu.h"

enum { COMMUNICATION_TURN = 4, COMPUTE_TURN, AICPU_COLLECTIVE = 10, AICPU_FLIP, AICPU_BOUND, AICPU_TRANSFERS };

static struct task_key key_of(const struct reader *reader, uint16_t stream_word, uint32_t task_word)
{
    const struct capture *capture = reader->source->folder->capture;
    if (capture->chip->has_wide_task_ids)
        return whole_task_key(task_word, NO_STREAM);
    return unpack_ids(capture, stream_word, (uint16_t)task_word);
}

/* On a chip with wide ids, the two words are the halves of one. */
static struct task_key key_at(const struct reader *reader, const uint8_t *record, size_t offset)
{
    const struct capture *capture = reader->source->folder->capture;
    if (capture->chip->has_wide_task_ids)
        return whole_task_key(load_u32(record, offset), NO_STREAM);
    return unpack_ids(capture, load_u16(record, offset), load_u16(record, offset + sizeof(uint16_t)));
}

/* A turn is a row of ticks, each of which begins a phase, but for the last. */
static int decode_turn(struct aicpu_records *records, struct reader *reader, const uint8_t *record,
                       const char *const *phases, size_t count)
{
    enum { IDS_AFTER_TICKS = 12, TURN_AFTER_TICKS = 18 };
    const struct clock *clock = &reader->source->folder->device_clock;
    const uint8_t *ticks = record + HOST_HEADER_BYTES, *rest = ticks + 8 * (count + 1);
    struct task_key key = key_at(reader, rest, IDS_AFTER_TICKS);
    for (size_t i = 0; i <= count; i++)
        if (load_u64(ticks, 8 * i) && !reader_check_tick(reader, clock, "tick", load_u64(ticks, 8 * i)))
            return 0;
    reader_use(reader);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = load_u64(ticks, 8 * i), end = load_u64(ticks, 8 * (i + 1));
        if (!start || end < start)
            continue; /* only the first turn starts the server, and only the last ends it */
        struct device_range phase = {
            .start_ns = clock_ns(clock, start), .end_ns = clock_ns(clock, end), .task = key.id, .stream = key.stream};
        phase.message = intern_printf(records->strings, "%s %u", phases[i], rest[TURN_AFTER_TICKS]);
        if (array_add(records->store, &records->aicpu->phases, phase))
            return -1;
    }
    return 0;
}

static int decode_aicpu_collective(struct aicpu_records *records, struct reader *reader, const uint8_t *record,
                                   int64_t ns)
{
    enum { RANKS_AT = 50, STREAM_AT = 54, TASK_AT = 56 };
    struct aicpu_collective collective = {.ns = ns,
                                          .kernel =
                                              key_of(reader, load_u16(record, STREAM_AT), load_u32(record, TASK_AT)),
                                          .details = collective_fields(record),
                                          .rank_count = load_u32(record, RANKS_AT)};
    reader_use(reader);
    return array_add(records->store, &records->collectives.launches, collective);
}

static int decode_bound(struct aicpu_records *records, struct reader *reader, const uint8_t *record, int64_t ns)
{
    enum { KERNEL_AT = 24, TASK_AT = 28, IS_LAST_AT = 32 };
    if (load_u16(record, IS_LAST_AT) > 1) {
        reader_reject(reader, FINDING_BAD_FIELD, "position", load_u16(record, IS_LAST_AT), "0 or 1");
        return 0;
    }
    reader_use(reader);
    return array_add(records->store, &records->collectives.bounds,
                     (struct aicpu_bound){.ns = ns,
                                          .kernel = key_at(reader, record, KERNEL_AT),
                                          .task = key_at(reader, record, TASK_AT),
                                          .is_last = load_u16(record, IS_LAST_AT)});
}

/* A record has room for two tasks. An entry without a group is empty. */
static int decode_transfers(struct aicpu_records *records, struct reader *reader, const uint8_t *record)
{
    enum { ENTRY_BYTES = 116, NAME_AT = 0, GROUP_AT = 16, LOCAL_AT = 24, REMOTE_AT = 28, RANKS_AT = 32 };
    enum { NOTIFY_AT = 40, TICK_AT = 48, ESTIMATE_AT = 56, BYTES_AT = 80, TASK_AT = 88, STREAM_AT = 96, PLANE_AT = 98 };
    enum { DATA_TYPE_AT = 101, LINK_AT, TRANSPORT_AT, RDMA_AT };
    const struct clock *clock = &reader->source->folder->device_clock;
    const uint8_t *first = record + HOST_HEADER_BYTES, *end = record + ADDITIONAL_BYTES;
    for (const uint8_t *entry = first; entry < end; entry += ENTRY_BYTES)
        if (load_u64(entry, GROUP_AT) && !reader_check_tick(reader, clock, "time", load_u64(entry, TICK_AT)))
            return 0;
    reader_use(reader);
    for (const uint8_t *entry = first; entry < end; entry += ENTRY_BYTES) {
        struct transfer_record details = {
            .name_hash = load_u64(entry, NAME_AT),
            .group_hash = load_u64(entry, GROUP_AT),
            .notify_id = load_u64(entry, NOTIFY_AT),
            .bytes = load_u64(entry, BYTES_AT),
            .estimated_us = load_f64(entry, ESTIMATE_AT),
            .local_rank = load_u32(entry, LOCAL_AT),
            .remote_rank = load_u32(entry, REMOTE_AT),
            .rank_count = load_u32(entry, RANKS_AT),
            .plane = load_u16(entry, PLANE_AT),
            .data_type = entry[DATA_TYPE_AT],
            .link_type = entry[LINK_AT],
            .transport_type = entry[TRANSPORT_AT],
            .rdma_type = entry[RDMA_AT],
        };
        if (details.group_hash && array_add(records->store, &records->collectives.transfers,
                                            (struct aicpu_transfer){.ns = clock_ns(clock, load_u64(entry, TICK_AT)),
                                                                    .task = key_of(reader, load_u16(entry, STREAM_AT),
                                                                                   load_u32(entry, TASK_AT)),
                                                                    .details = details}))
            return -1;
    }
    return 0;
}

int decode_aicpu_collective_record(struct aicpu_records *records, struct reader *reader, const uint8_t *record)
{
    static const char *const communication[] = {"StartServer", "TaskWaitRequest", "TaskOrchestration",
                                                "TaskLaunch",  "TaskExecute",     "Finalize"};
    static const char *const compute[] = {"WaitCompute", "Compute"};
    const struct clock *clock = &reader->source->folder->device_clock;
    uint32_t type = load_u32(record, HOST_TYPE_AT);
    uint64_t tick = load_u64(record, HOST_TIME_AT);
    switch (type) {
    case COMMUNICATION_TURN:
        return decode_turn(records, reader, record, communication, COUNT_OF(communication));
    case COMPUTE_TURN:
        return decode_turn(records, reader, record, compute, COUNT_OF(compute));
    case AICPU_TRANSFERS:
        return decode_transfers(records, reader, record);
    case AICPU_COLLECTIVE:
    case AICPU_BOUND:
        if (!reader_check_tick(reader, clock, "time", tick))
            return 0;
        if (type == AICPU_BOUND)
            return decode_bound(records, reader, record, clock_ns(clock, tick));
        return decode_aicpu_collective(records, reader, record, clock_ns(clock, tick));
    case AICPU_FLIP:
        reader_skip(reader); /* times tell repeated ids apart */
        return 0;
    default:
        reader_unknown_kind(reader, type);
        return 0;
    }
}

bool decode_aicpu_group(struct reader *reader, const uint8_t *record, struct aicpu_group *group)
{
    enum { HASH_AT = 24, RANKS_AT = 32, KERNEL_STREAM_AT = 44, COUNT_AT = 48, STREAMS_AT = 52 };
    *group = (struct aicpu_group){.hash = load_u64(record, HASH_AT),
                                  .rank_count = load_u32(record, RANKS_AT),
                                  .kernel_stream = load_u32(record, KERNEL_STREAM_AT),
                                  .stream_count = load_u32(record, COUNT_AT)};
    memcpy(group->streams, record + STREAMS_AT, sizeof group->streams);
    if (!reader_check_count(reader, "stream count", group->stream_count, AICPU_GROUP_STREAMS))
        return false;
    reader_use(reader);
    return true;
}
