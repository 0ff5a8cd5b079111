/*
 * The 950's records of fusion tasks and of blocks. The layouts are as the vendor's parser read made-up records, and
 * unconfirmed on a real capture.
 */
#include "parser/decode/task_parts.h"

enum { HEAD_AT = 0, TASK_AT = 4 };

static void roll(struct reader *reader, const uint8_t *record)
{
    reader_roll(reader, load_u16(record, HEAD_AT) >> STARS_COUNT_SHIFT & ROLLING_MASK);
}

/* The record has a bit for each engine, in the order of enum fusion_engine. Of several, the vendor takes the highest.
 */
static enum fusion_engine engine_of(unsigned bits)
{
    enum fusion_engine engine = FUSION_UNKNOWN;
    for (; bits; bits >>= 1)
        engine++;
    return engine;
}

bool decode_fusion_event(struct reader *reader, const uint8_t *record, struct fusion_event *event)
{
    enum { TICK_AT = 8, ENGINE_AT = 16, ACCELERATOR_AT = 18 };
    enum { ENGINE_MASK = 0x1f, MISSION_SHIFT = 5, MISSION_MASK = 0xf };
    uint64_t tick = load_u64(record, TICK_AT);
    unsigned head = load_u16(record, HEAD_AT), engine_word = load_u16(record, ENGINE_AT);
    roll(reader, record);
    if (!reader_use_if_timely(reader, "tick", tick))
        return false;
    int64_t ns = clock_ns(&reader->source->folder->device_clock, tick);
    *event = (struct fusion_event){
        .part = {.start_ns = ns,
                 .end_ns = ns,
                 .task = load_u32(record, TASK_AT),
                 .accelerator = load_u16(record, ACCELERATOR_AT),
                 .engine = engine_of(engine_word & ENGINE_MASK),
                 .mission = engine_word >> MISSION_SHIFT & MISSION_MASK,
                 .device_type = head >> STARS_SQE_SHIFT},
        .losses = reader->losses,
        .is_end = (head & STARS_KIND_MASK) == KIND_FUSION_END,
    };
    return true;
}

/* The record has the form of a task's counters. No output of the vendor's shows a block's own counters. */
bool decode_block_run(struct reader *reader, const uint8_t *record, struct block_run *block)
{
    enum { CORE_TYPE_AT = 20, CORE_IS_VECTOR = 1, CORE_AT = 21, START_AT = 112, END_AT = 120 };
    const struct clock *clock = &reader->source->folder->device_clock;
    uint64_t start = load_u64(record, START_AT), end = load_u64(record, END_AT);
    roll(reader, record);
    if (!reader_check_tick(reader, clock, "start", start) || !reader_check_tick(reader, clock, "end", end))
        return false;
    if (end < start) {
        reader_reject(reader, FINDING_BAD_TIME, "end", end, "no less than the start");
        return false;
    }
    *block = (struct block_run){.start_ns = clock_ns(clock, start),
                                .end_ns = clock_ns(clock, end),
                                .task = load_u32(record, TASK_AT),
                                .side = record[CORE_TYPE_AT] & CORE_IS_VECTOR ? PMU_VECTOR : PMU_CUBE,
                                .core = record[CORE_AT]};
    reader_use(reader);
    return true;
}
