/*
 * aicpu.data has records with a host record's header, stamped with the device's counter. Before it, each type had a
 * DATA_PREPROCESS stream of its own, with the same fields after a shorter head. A kernel's run in that old form was
 * checked on real 910 records; the rest is from the vendor's published parser, and unconfirmed.
 */
#include "parser/decode/aicpu.h"

#include "parser/decode/dictionary.h"

enum { AICPU_RUN, AICPU_QUEUE, AICPU_STEP, AICPU_WAIT };
enum { OLD_RUN = 60, OLD_STEP = 61, OLD_QUEUE = 100 };
enum { OLD_TAG_AT = 2, OLD_IDS_AT = 4, OLD_TIME_AT = 8, OLD_FIELDS_AT = 16 };

/* The span between two readings of a clock of `hz`, or NO_TIME. Real 910 records have 0 for both in places. */
static int64_t span_ns(uint64_t hz, uint64_t from, uint64_t to)
{
    if ((to && !from) || to < from || (to - from) / hz >= UINT32_MAX)
        return NO_TIME;
    return ticks_ns(hz, to - from);
}

/* `ids` points at the stream and task words, and `fields` at the start in microseconds. */
static int decode_run(struct aicpu_records *records, struct reader *reader, const uint8_t *ids, const uint8_t *fields)
{
    enum { START_AT = 8, COMPUTE_AT = 16, COPY_AT = 24, COPY_END_AT = 32, END_AT = 48, SUBMIT_AT = 64, AFTER_AT = 88 };
    enum { DISPATCH_AT = 100, US_HZ = 1000000 };
    const struct folder *folder = reader->source->folder;
    uint64_t start = load_u64(fields, START_AT), end = load_u64(fields, END_AT);
    if (!start || !end) {
        reader_skip(reader); /* a kernel that the AI CPU did not time */
        return 0;
    }
    if (end < start) {
        reader_reject(reader, FINDING_BAD_TIME, "end", end, "no less than the start");
        return 0;
    }
    struct task_key key = whole_task_key(load_u16(ids, 2), NO_STREAM);
    if (!folder->capture->chip->has_wide_task_ids)
        key = unpack_ids(folder->capture, load_u16(ids, 0), load_u16(ids, 2));
    struct aicpu_run run = {
        .compute_ns = span_ns(US_HZ, load_u64(fields, COMPUTE_AT), load_u64(fields, COPY_AT)),
        .copy_ns = span_ns(US_HZ, load_u64(fields, COPY_AT), load_u64(fields, COPY_END_AT)),
        .dispatch_ns = load_u32(fields, DISPATCH_AT) * 1000ll,
        .total_ns = span_ns(folder->device_clock.hz, load_u64(fields, SUBMIT_AT), load_u64(fields, AFTER_AT)),
        .stream = key.stream == NO_STREAM ? NO_INDEX : key.stream,
        .task = key.id,
    };
    if (!reader_check_tick(reader, &folder->device_clock, "end", end))
        return 0;
    run.start_ns = sample_time(reader, DEVICE_TICKS, start);
    if (run.start_ns == NO_TIME)
        return 0;
    run.end_ns = clock_ns(&folder->device_clock, end);
    reader_use(reader);
    return array_add(records->store, &records->aicpu->runs, run);
}

int add_queue_event(struct aicpu_records *records, struct reader *reader, struct queue_event event)
{
    reader_use(reader);
    check_formula(reader, string_of(records->strings, event.action));
    check_formula(reader, string_of(records->strings, event.source));
    return array_add(records->store, &records->aicpu->queue_events, event);
}

static int decode_queue(struct aicpu_records *records, struct reader *reader, int64_t ns, const uint8_t *fields)
{
    enum { ACTION_BYTES = 16, SOURCE_BYTES = 64, SIZE_AT = 88 };
    const char *action = (const char *)fields, *source = action + ACTION_BYTES;
    if (ns == NO_TIME)
        return 0;
    struct queue_event event = {.ns = ns, .queue_size = load_u64(fields, SIZE_AT)};
    event.action = intern_bytes(records->strings, action, strnlen(action, ACTION_BYTES));
    event.source = intern_bytes(records->strings, source, strnlen(source, SOURCE_BYTES));
    return add_queue_event(records, reader, event);
}

static int decode_step(struct aicpu_records *records, struct reader *reader, uint64_t tick, const uint8_t *fields)
{
    enum { INDEX_AT = 0, MODEL_AT = 8, TAG_AT = 12 };
    const struct clock *clock = &reader->source->folder->device_clock;
    if (!reader_use_if_timely(reader, "time", tick))
        return 0;
    return array_add(records->store, &records->step_marks,
                     (struct aicpu_step_mark){.ns = clock_ns(clock, tick),
                                              .index = load_u64(fields, INDEX_AT),
                                              .model_id = load_u32(fields, MODEL_AT),
                                              .tag = load_u16(fields, TAG_AT)});
}

int add_queue_wait(struct aicpu_records *records, struct reader *reader, struct queue_wait wait)
{
    if (wait.end_us < wait.start_us || wait.end_us > LONGEST_AICPU_US) {
        reader_reject(reader, FINDING_BAD_TIME, "end", wait.end_us, "a time no less than the start");
        return 0;
    }
    reader_use(reader);
    check_formula(reader, string_of(records->strings, wait.node));
    return array_add(records->store, &records->aicpu->queue_waits, wait);
}

static int decode_wait(struct aicpu_records *records, struct reader *reader, const uint8_t *fields)
{
    enum { NODE_AT = 0, SIZE_AT = 8, START_AT = 16, END_AT = 24, GET_NEXT = 1 };
    string_id node = intern(records->strings, load_u32(fields, NODE_AT) == GET_NEXT ? "GetNext_dequeue_wait" : "");
    return add_queue_wait(records, reader,
                          (struct queue_wait){.start_us = load_u64(fields, START_AT),
                                              .end_us = load_u64(fields, END_AT),
                                              .queue_size = load_u64(fields, SIZE_AT),
                                              .node = node});
}

static int decode_record(void *context, struct reader *reader, const uint8_t *record)
{
    const uint8_t *fields = record + HOST_HEADER_BYTES;
    uint64_t tick = load_u64(record, HOST_TIME_AT);
    switch (load_u32(record, HOST_TYPE_AT)) {
    case AICPU_RUN:
        return decode_run(context, reader, fields, fields + sizeof(uint64_t));
    case AICPU_QUEUE:
        return decode_queue(context, reader, sample_time(reader, DEVICE_TICKS, tick), fields);
    case AICPU_STEP:
        return decode_step(context, reader, tick, fields);
    case AICPU_WAIT:
        return decode_wait(context, reader, fields);
    default:
        return decode_aicpu_collective_record(context, reader, record);
    }
}

static int decode_old_record(struct aicpu_records *records, struct reader *reader, const uint8_t *record)
{
    uint64_t time = load_u64(record, OLD_TIME_AT);
    switch (load_u16(record, OLD_TAG_AT)) {
    case OLD_RUN:
        return decode_run(records, reader, record + OLD_IDS_AT, record + OLD_TIME_AT);
    case OLD_QUEUE:
        return decode_queue(records, reader, sample_time(reader, DEVICE_MONOTONIC_US, time), record + OLD_FIELDS_AT);
    default:
        return decode_step(records, reader, time, record + OLD_FIELDS_AT);
    }
}

static const struct old_stream {
    const char *stem;
    uint32_t size, tag; /* 0 if it is always text */
    aicpu_text_decoder *decode_text;
} old_streams[] = {
    {"DATA_PREPROCESS.AICPU", 128, OLD_RUN, decode_run_messages},
    {"DATA_PREPROCESS.DP", 128, OLD_QUEUE, decode_queue_messages},
    {"DATA_PREPROCESS.AICPU_MODEL", 64, OLD_STEP, NULL},
    {"DATA_PREPROCESS.AICPUMI", 0, 0, decode_wait_messages},
};

static int read_old_stream(struct aicpu_records *records, struct source *source, const struct old_stream *stream)
{
    struct reader reader;
    int result = 0;
    if (reader_open(&reader, source, NULL))
        return -1;
    if (!stream->size || (stream->decode_text && !reader_begins_with(&reader, HOST_MAGIC))) {
        result = stream->decode_text(records, &reader);
        return reader_close(&reader) | result;
    }
    reader.format = (struct record_format){.size = stream->size, .magic = HOST_MAGIC};
    reader.slices.kind = SLICES_OF_MARKED_RECORDS;
    for (const uint8_t *record; !result && (record = reader_next(&reader));) {
        if (load_u16(record, OLD_TAG_AT) == stream->tag)
            result = decode_old_record(records, &reader, record);
        else
            reader_unknown_kind(&reader, load_u16(record, OLD_TAG_AT));
    }
    return reader_close(&reader) | result;
}

int decode_aicpu(struct folder *folder, struct aicpu_records *records)
{
    for (size_t i = 0; i < COUNT_OF(old_streams); i++) {
        struct source *source = folder_source(folder, old_streams[i].stem);
        if (source && read_old_stream(records, source, &old_streams[i]))
            return -1;
    }
    return read_records(folder_source(folder, "aicpu.data"), &additional_format, decode_record, records);
}
