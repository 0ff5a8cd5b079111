/* The task log and the task counters of the STARS generation: the 910B, the 310B and, in a wider form, the 950. */
#include "parser/decode/device.h"

enum { KIND_MASK = 0x3f, COUNT_SHIFT = 6, SQE_SHIFT = 10, STREAM_WORD_AT = 4, TASK_WORD_AT = 6, WIDE_TASK_AT = 4 };
enum { SUBTASK_TYPE_AT = 16, CONTEXT_AT = 18, CORE_AT = 20, PMU_END_AT = 120 };
enum {
    KIND_START,
    KIND_END,
    KIND_SUBTASK_START = 34,
    KIND_SUBTASK_END,
    KIND_TASK_PMU = 40,
    KIND_BLOCK_PMU,
    KIND_WIDE_PMU
};
enum { SQE_PLACE_HOLDER = 3, SQE_EVENT_RECORD = 4 };

struct task_key unpack_ids(const struct capture *capture, uint16_t stream_word, uint16_t task_word, bool plain)
{
    const unsigned s = stream_word, t = task_word;
    if (capture->has_wide_streams && s & 0x8000 && !plain)
        return (struct task_key){(s & 0x7fff) | (t & 0x8000), t & 0x7fff, NO_CONTEXT};
    if (capture->has_wide_streams)
        return (struct task_key){t, s & 0x7fff, NO_CONTEXT};
    if (s & 0x1000)
        return (struct task_key){(t & 0x1fff) | (s & 0xe000), s & 0x7ff, NO_CONTEXT};
    if (s & 0x2000)
        return (struct task_key){(s & 0xfff) | (t & 0xf000), t & 0x7ff, NO_CONTEXT};
    return (struct task_key){t, s & 0x7ff, NO_CONTEXT};
}

static struct task_key key_of(const struct reader *reader, const uint8_t *record, bool plain)
{
    const struct capture *capture = reader->source->folder->capture;
    if (capture->chip->has_wide_task_ids)
        return (struct task_key){load_u32(record, WIDE_TASK_AT), NO_STREAM, NO_CONTEXT};
    return unpack_ids(capture, load_u16(record, STREAM_WORD_AT), load_u16(record, TASK_WORD_AT), plain);
}

static unsigned roll_and_get_kind(struct reader *reader, const uint8_t *record)
{
    reader_roll(reader, load_u16(record, 0) >> COUNT_SHIFT & 15);
    return record[0] & KIND_MASK;
}

static bool use_if_timely(struct reader *reader, const char *field, uint64_t tick)
{
    if (!reader_check_tick(reader, &reader->source->folder->device_clock, field, tick))
        return false;
    reader_use(reader);
    return true;
}

static bool decode_task(struct reader *reader, const uint8_t *record, struct task_event *event)
{
    enum { TICK_AT = 8 };
    unsigned kind = roll_and_get_kind(reader, record), sqe = load_u16(record, 0) >> SQE_SHIFT;
    bool is_subtask = kind == KIND_SUBTASK_START || kind == KIND_SUBTASK_END;
    if (kind > KIND_END && !is_subtask) {
        reader_unknown_kind(reader, kind);
        return false;
    }
    *event = (struct task_event){
        .tick = load_u64(record, TICK_AT),
        .key = key_of(reader, record, sqe == SQE_PLACE_HOLDER || sqe == SQE_EVENT_RECORD),
        .device_type = is_subtask ? MIN(DEVICE_TYPE_SUBTASK + record[SUBTASK_TYPE_AT], DEVICE_TYPE_UNKNOWN) : (int)sqe,
        .is_end = kind == KIND_END || kind == KIND_SUBTASK_END,
    };
    if (is_subtask)
        event->key.context = load_u16(record, CONTEXT_AT);
    return use_if_timely(reader, "tick", event->tick);
}

static bool decode_pmu(struct reader *reader, const uint8_t *record, struct pmu_record *pmu)
{
    enum {
        FLAGS_AT = 17,
        OVERFLOW = 4,
        FFTS_TYPE_AT = 21,
        FFTS_TYPE_SHIFT = 5,
        CYCLES_AT = 32,
        COUNTERS_AT = 48,
        COUNTERS = 8
    };
    enum { FFTS_CUBE = 0, FFTS_PLUS = 4, SUBTASK_CUBE = 0, SUBTASK_MIX_CUBE = 6, SUBTASK_MIX_VECTOR = 7 };
    unsigned kind = roll_and_get_kind(reader, record), ffts = record[FFTS_TYPE_AT] >> FFTS_TYPE_SHIFT,
             subtask = record[SUBTASK_TYPE_AT];
    if (kind != KIND_TASK_PMU && kind != KIND_BLOCK_PMU) {
        reader_unknown_kind(reader, kind);
        return false;
    }
    const struct chip *chip = reader->source->folder->capture->chip;
    bool is_plus = ffts == FFTS_PLUS && chip->has_contexts;
    bool cube_leads = !chip->has_two_pmu_sides || ffts == FFTS_CUBE ||
                      (is_plus && (subtask == SUBTASK_CUBE || subtask == SUBTASK_MIX_CUBE));
    pmu->key = key_of(reader, record, false);
    pmu->end_tick = load_u64(record, PMU_END_AT);
    pmu->side = cube_leads ? PMU_CUBE : PMU_VECTOR;
    pmu->is_mix = is_plus && (subtask == SUBTASK_MIX_CUBE || subtask == SUBTASK_MIX_VECTOR);
    pmu->is_partner = kind == KIND_BLOCK_PMU;
    pmu->overflowed = kind == KIND_TASK_PMU && record[FLAGS_AT] & OVERFLOW;
    if (is_plus)
        pmu->key.context = load_u16(record, CONTEXT_AT);
    if (pmu->is_partner) {
        enum pmu_side core = record[CORE_AT] & 1 ? PMU_VECTOR : PMU_CUBE;
        if (!pmu->is_mix || core == pmu->side) {
            reader_skip(reader); /* the task's own record holds the sum of these */
            return false;
        }
        pmu->side = core;
    }
    pmu->counts = (struct pmu_counts){.cycles = load_u64(record, CYCLES_AT)};
    memcpy(pmu->counts.counters, record + COUNTERS_AT, COUNTERS * sizeof(uint64_t));
    return use_if_timely(reader, "end", pmu->end_tick);
}

static bool decode_wide_pmu(struct reader *reader, const uint8_t *record, struct pmu_record *pmu)
{
    enum { CYCLES_AT = 8, FLAGS_AT = 17, LEADS = 1, MIX = 2, OVERFLOW = 4, COUNTERS_AT = 32 };
    unsigned kind = roll_and_get_kind(reader, record), flags = record[FLAGS_AT];
    if (kind != KIND_WIDE_PMU) {
        reader_unknown_kind(reader, kind);
        return false;
    }
    *pmu = (struct pmu_record){
        .key = key_of(reader, record, false),
        .end_tick = load_u64(record, PMU_END_AT),
        .side = record[CORE_AT] & 1 ? PMU_VECTOR : PMU_CUBE,
        .is_mix = flags & MIX,
        .is_partner = flags & MIX && !(flags & LEADS),
        .overflowed = flags & OVERFLOW,
        .counts.cycles = load_u64(record, CYCLES_AT),
    };
    memcpy(pmu->counts.counters, record + COUNTERS_AT, sizeof pmu->counts.counters);
    return use_if_timely(reader, "end", pmu->end_tick);
}

#define STARS_STREAMS(task_bytes)                                                                                \
    "stars_soc.data", "ffts_profile.data", .task_format = {.size = (task_bytes), DEVICE_MAGIC_AT, DEVICE_MAGIC}, \
                                           .pmu_format = {.size = 128, DEVICE_MAGIC_AT, DEVICE_MAGIC},           \
                                           .decode_task = decode_task

const struct log_family stars_logs = {STARS_STREAMS(64), .decode_pmu = decode_pmu};
const struct log_family wide_stars_logs = {STARS_STREAMS(32), .decode_pmu = decode_wide_pmu};
