/*
 * The task log and the task counters of chips whose task scheduler is STARS: the 910B, the 310B and, in a wider form,
 * the 950. The runtime hands STARS each task as a queue entry (SQE), whose type the log repeats. FFTS+ is the unit that
 * runs one task as several subtasks, each known by a context id; a MIX kernel, which uses cube and vector cores
 * together, is such a task.
 *
 * Layouts were checked on real 910B and 310B captures, except where a comment says otherwise. All that concerns the 950
 * is from the vendor's published parser, and unconfirmed.
 */
#include "parser/decode/device.h"

enum { STREAM_WORD_AT = 4, TASK_WORD_AT = 6, WIDE_TASK_AT = 4 };
enum { SUBTASK_TYPE_AT = 16, CONTEXT_AT = 18, CORE_AT = 20, CORE_IS_VECTOR = 1, PMU_END_AT = 120 };
enum { KIND_START = 0, KIND_END = 1, KIND_SUBTASK_START = 34, KIND_SUBTASK_END = 35 };
enum { KIND_TASK_PMU = 40, KIND_BLOCK_PMU = 41, KIND_WIDE_PMU = 42 };
enum { SQE_PLACE_HOLDER = 3, SQE_EVENT_RECORD = 4 };

/*
 * With 15-bit stream ids, the top bit of the stream word says that the two words have swapped their low 15 bits. Real
 * 910B captures of 2026 have this on MIX kernels.
 */
static struct task_key unpack_wide_stream(uint16_t stream_word, uint16_t task_word)
{
    enum { SWAPPED = 0x8000 };
    if (stream_word & SWAPPED)
        return whole_task_key((stream_word & WIDE_STREAM_MASK) | (task_word & ~WIDE_STREAM_MASK),
                              task_word & WIDE_STREAM_MASK);
    return whole_task_key(task_word, stream_word & WIDE_STREAM_MASK);
}

/*
 * With 11-bit stream ids, the stream word has room for flags. Bit 12 says that the task id's top 3 bits have moved into
 * it, and bit 13 that the two words have swapped their low 12 bits. Both rules are from the vendor's published parser;
 * real captures confirm only the case without them, where bit 15 may be set and means nothing.
 */
static struct task_key unpack_narrow_stream(uint16_t stream_word, uint16_t task_word)
{
    enum { TOP_MOVED = 1 << 12, MOVED_BITS = 0xe000, SWAPPED = 1 << 13, SWAPPED_BITS = 0x0fff };
    if (stream_word & TOP_MOVED)
        return whole_task_key((stream_word & MOVED_BITS) | (task_word & ~MOVED_BITS), stream_word & NARROW_STREAM_MASK);
    if (stream_word & SWAPPED)
        return whole_task_key((stream_word & SWAPPED_BITS) | (task_word & ~SWAPPED_BITS),
                              task_word & NARROW_STREAM_MASK);
    return whole_task_key(task_word, stream_word & NARROW_STREAM_MASK);
}

struct task_key unpack_ids(const struct capture *capture, uint16_t stream_word, uint16_t task_word)
{
    if (capture->has_wide_streams)
        return unpack_wide_stream(stream_word, task_word);
    return unpack_narrow_stream(stream_word, task_word);
}

/* Place holders and event records are never swapped, whatever their top bit (seen in real 910B captures). */
static struct task_key key_of(const struct reader *reader, const uint8_t *record, bool is_never_swapped)
{
    const struct capture *capture = reader->source->folder->capture;
    uint16_t stream_word = load_u16(record, STREAM_WORD_AT), task_word = load_u16(record, TASK_WORD_AT);
    if (capture->chip->has_wide_task_ids)
        return whole_task_key(load_u32(record, WIDE_TASK_AT), NO_STREAM);
    if (capture->has_wide_streams && is_never_swapped)
        return whole_task_key(task_word, stream_word & WIDE_STREAM_MASK);
    return unpack_ids(capture, stream_word, task_word);
}

static unsigned roll_and_get_kind(struct reader *reader, const uint8_t *record)
{
    reader_roll(reader, load_u16(record, 0) >> STARS_COUNT_SHIFT & ROLLING_MASK);
    return record[0] & STARS_KIND_MASK;
}

static enum pmu_side side_of_core(const uint8_t *record)
{
    return record[CORE_AT] & CORE_IS_VECTOR ? PMU_VECTOR : PMU_CUBE;
}

/* Cube, vector and MIX kernels all log SQE type 0: which core ran a kernel is known only from the host's records. */
static bool decode_task(struct reader *reader, const uint8_t *record, struct task_event *event)
{
    enum { TICK_AT = 8 };
    unsigned kind = roll_and_get_kind(reader, record), sqe = load_u16(record, 0) >> STARS_SQE_SHIFT;
    bool is_subtask = kind == KIND_SUBTASK_START || kind == KIND_SUBTASK_END;
    if (kind > KIND_END && !is_subtask) {
        reader_unknown_kind(reader, kind);
        return false;
    }
    *event = (struct task_event){
        .tick = load_u64(record, TICK_AT),
        .key = key_of(reader, record, sqe == SQE_PLACE_HOLDER || sqe == SQE_EVENT_RECORD),
        .device_type = sqe,
        .is_end = kind == KIND_END || kind == KIND_SUBTASK_END,
    };
    if (is_subtask) {
        event->key.context = load_u16(record, CONTEXT_AT);
        event->device_type = MIN(DEVICE_TYPE_SUBTASK + record[SUBTASK_TYPE_AT], DEVICE_TYPE_UNKNOWN);
    }
    return reader_use_if_timely(reader, "tick", event->tick);
}

/*
 * A task's record holds the counters of one side, cube or vector, summed over its blocks. The FFTS type says which: 0
 * is cube, 4 is FFTS+, where the subtask type decides, and any other is vector. Of a MIX kernel that is the leading
 * side; the other side exists only as a record for each block. Real captures have FFTS types 0, 1 and 5, and MIX
 * kernels that the cube leads; the other cases are from the vendor's published parser.
 */
static bool decode_pmu(struct reader *reader, const uint8_t *record, struct pmu_record *pmu)
{
    enum { FLAGS_AT = 17, OVERFLOW = 4, FFTS_TYPE_AT = 21, FFTS_TYPE_SHIFT = 5 };
    enum { CYCLES_AT = 32, COUNTERS_AT = 48, COUNTERS = 8 };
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
        enum pmu_side core = side_of_core(record);
        if (!pmu->is_mix || core == pmu->side) {
            reader_skip(reader); /* the task's own record holds the sum of these */
            return false;
        }
        pmu->side = core;
    }
    pmu->counts = (struct pmu_counts){.cycles = load_u64(record, CYCLES_AT)};
    memcpy(pmu->counts.counters, record + COUNTERS_AT, COUNTERS * sizeof(uint64_t));
    return reader_use_if_timely(reader, "end", pmu->end_tick);
}

/* The 950 has ten counters, and a MIX kernel leaves one whole record for each side. */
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
        .side = side_of_core(record),
        .is_mix = flags & MIX,
        .is_partner = flags & MIX && !(flags & LEADS),
        .overflowed = flags & OVERFLOW,
        .counts.cycles = load_u64(record, CYCLES_AT),
    };
    memcpy(pmu->counts.counters, record + COUNTERS_AT, sizeof pmu->counts.counters);
    return reader_use_if_timely(reader, "end", pmu->end_tick);
}

const struct log_family stars_logs = {
    .task_stem = "stars_soc.data",
    .pmu_stem = "ffts_profile.data",
    .task_format = DEVICE_FORMAT(64),
    .pmu_format = DEVICE_FORMAT(128),
    .decode_task = decode_task,
    .decode_pmu = decode_pmu,
};
const struct log_family wide_stars_logs = {
    .task_stem = "stars_soc.data",
    .pmu_stem = "ffts_profile.data",
    .task_format = DEVICE_FORMAT(32),
    .pmu_format = DEVICE_FORMAT(128),
    .decode_task = decode_task,
    .decode_pmu = decode_wide_pmu,
};
