/*
 * ts_track.data is written by the scheduler's firmware: records of 40 bytes with a tag, and with neither magic nor
 * counter. Only flips were seen in real captures (910B); the other layouts are from the vendor's published parser. The
 * training trace was checked on real 910 captures of 2020.
 */
#include "parser/decode/ts_track.h"

enum { MODE_AT = 0, TAG_AT = 1, SIZE_AT = 2, TICK_AT = 8, TRACK_BYTES = 40, TAG_LIMIT = 32 };
enum { TRACE_TAG_AT = 0, TRACE_TASK_AT = 8, TRACE_STREAM_AT = 10, TRACE_TICK_AT = 12, TRACE_BYTES = 20 };

static bool looks_like_track(const uint8_t *record)
{
    return record[MODE_AT] <= 1 && record[TAG_AT] && record[TAG_AT] < TAG_LIMIT &&
           load_u16(record, SIZE_AT) == TRACK_BYTES;
}

/* Tags and job ids are small, and a device's tick is neither small nor huge: it has been up for seconds to years. */
static bool looks_like_trace(const uint8_t *record)
{
    uint64_t tick = load_u64(record, TRACE_TICK_AT);
    return load_u64(record, TRACE_TAG_AT) <= UINT32_MAX && tick >> 24 && !(tick >> 54) &&
           load_u16(record, TRACE_STREAM_AT) <= NARROW_STREAM_MASK;
}

const struct record_format ts_track_format = {.size = TRACK_BYTES, .looks_whole = looks_like_track};
const struct record_format training_trace_format = {.size = TRACE_BYTES, .looks_whole = looks_like_trace};

static void read_mark(const struct capture *capture, const uint8_t *record, struct ts_record *entry)
{
    enum { INDEX_AT = 16, MODEL_AT = 24, STREAM_AT = 32, TASK_AT = 34, TAG_ID_AT = 36 };
    enum { WIDE_TAG_ID_AT = 32, WIDE_STREAM_AT = 34, WIDE_TASK_AT = 36 };
    entry->index = load_u64(record, INDEX_AT);
    entry->model_id = load_u64(record, MODEL_AT);
    if (capture->chip->has_wide_task_ids) {
        entry->value = load_u16(record, WIDE_TAG_ID_AT);
        entry->key = whole_task_key(load_u32(record, WIDE_TASK_AT), load_u16(record, WIDE_STREAM_AT));
    } else {
        entry->value = load_u16(record, TAG_ID_AT);
        entry->key = whole_task_key(load_u16(record, TASK_AT), load_u16(record, STREAM_AT));
    }
}

bool decode_ts_record(struct reader *reader, const uint8_t *record, struct ts_record *entry)
{
    enum { STREAM_AT = 16, TASK_AT = 18, VALUE_AT = 20, COPY_STATE_AT = 20, TASK_STATE_AT = 22 };
    enum { FLIP_NUMBER_AT = 18, FLIP_TASK_AT = 22 };
    const struct capture *capture = reader->source->folder->capture;
    *entry = (struct ts_record){.tag = record[TAG_AT],
                                .tick = load_u64(record, TICK_AT),
                                .key = whole_task_key(load_u16(record, TASK_AT), load_u16(record, STREAM_AT))};
    if (!entry->tag) {
        reader_reject(reader, FINDING_BAD_FIELD, "tag", 0, "1 or more");
        return false;
    }
    if (record[MODE_AT] > 1) {
        reader_reject(reader, FINDING_BAD_FIELD, "mode", record[MODE_AT], "0 or 1");
        return false;
    }
    switch (entry->tag) {
    case TRACK_MARK:
        read_mark(capture, record, entry);
        break;
    case TRACK_COPY:
        entry->state = record[COPY_STATE_AT];
        break;
    case TRACK_TASK_STATE:
        entry->value = load_u16(record, VALUE_AT);
        entry->state = record[TASK_STATE_AT];
        break;
    case TRACK_FLIP:
        entry->value = load_u16(record, FLIP_NUMBER_AT);
        entry->key.id = load_u16(record, FLIP_TASK_AT);
        break;
    case TRACK_BLOCKS: /* the only one whose ids are packed as in the task log */
        entry->key = unpack_ids(capture, entry->key.stream, (uint16_t)entry->key.id);
        entry->value = load_u32(record, VALUE_AT);
        break;
    case TRACK_OLD_FLIP:
        reader_skip(reader);
        return false;
    default:
        reader_unknown_kind(reader, entry->tag);
        return false;
    }
    if (!capture->chip->has_wide_task_ids)
        entry->key.stream &= capture->has_wide_streams ? WIDE_STREAM_MASK : NARROW_STREAM_MASK;
    return reader_use_if_timely(reader, "tick", entry->tick);
}

bool decode_training_trace(struct reader *reader, const uint8_t *record, struct ts_record *entry)
{
    *entry =
        (struct ts_record){.tag = TRACK_MARK,
                           .tick = load_u64(record, TRACE_TICK_AT),
                           .key = whole_task_key(load_u16(record, TRACE_TASK_AT), load_u16(record, TRACE_STREAM_AT)),
                           .index = load_u64(record, TRACE_TAG_AT)};
    return reader_use_if_timely(reader, "tick", entry->tick);
}
