#include "parser/decode/ts_track.h"

enum { MODE_AT = 0, TAG_AT = 1, SIZE_AT = 2, TICK_AT = 8, TRACK_BYTES = 40, NARROW_STREAM_MASK = 0x7ff };
enum { TRACE_TAG_AT = 0, TRACE_TASK_AT = 8, TRACE_STREAM_AT = 10, TRACE_TICK_AT = 12, TRACE_BYTES = 20 };

static bool looks_like_track(const uint8_t *record)
{
    return record[MODE_AT] <= 1 && record[TAG_AT] && record[TAG_AT] < 32 && load_u16(record, SIZE_AT) == TRACK_BYTES;
}

/* Tags and job ids are small, and the tick of a device that has been up for less than years is neither small nor huge.
 */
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
    bool wide = capture->chip->has_wide_task_ids;
    entry->index = load_u64(record, INDEX_AT);
    entry->model_id = load_u64(record, MODEL_AT);
    entry->value = load_u16(record, wide ? WIDE_TAG_ID_AT : TAG_ID_AT);
    entry->key.stream = load_u16(record, wide ? WIDE_STREAM_AT : STREAM_AT);
    entry->key.id = wide ? load_u32(record, WIDE_TASK_AT) : load_u16(record, TASK_AT);
}

bool decode_ts_record(struct reader *reader, const uint8_t *record, struct ts_record *entry)
{
    enum {
        STREAM_AT = 16,
        TASK_AT = 18,
        VALUE_AT = 20,
        COPY_STATE_AT = 20,
        TASK_STATE_AT = 22,
        FLIP_NUMBER_AT = 18,
        FLIP_TASK_AT = 22
    };
    const struct folder *folder = reader->source->folder;
    const struct capture *capture = folder->capture;
    *entry = (struct ts_record){record[TAG_AT], load_u64(record, TICK_AT),
                                .key = {load_u16(record, TASK_AT), load_u16(record, STREAM_AT), NO_CONTEXT}};
    if (record[MODE_AT] > 1 || !entry->tag) {
        reader_reject(reader, FINDING_BAD_FIELD, entry->tag ? "mode" : "tag", entry->tag ? record[MODE_AT] : 0,
                      entry->tag ? "0 or 1" : "1 or more");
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
    case TRACK_BLOCKS:
        entry->key = unpack_ids(capture, entry->key.stream, (uint16_t)entry->key.id, false);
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
        entry->key.stream &= capture->has_wide_streams ? 0x7fff : NARROW_STREAM_MASK;
    if (!reader_check_tick(reader, &folder->device_clock, "tick", entry->tick))
        return false;
    reader_use(reader);
    return true;
}

bool decode_training_trace(struct reader *reader, const uint8_t *record, struct ts_record *entry)
{
    *entry = (struct ts_record){TRACK_MARK, load_u64(record, TRACE_TICK_AT),
                                .key = {load_u16(record, TRACE_TASK_AT), load_u16(record, TRACE_STREAM_AT), NO_CONTEXT},
                                .index = load_u64(record, TRACE_TAG_AT)};
    if (!reader_check_tick(reader, &reader->source->folder->device_clock, "tick", entry->tick))
        return false;
    reader_use(reader);
    return true;
}
