/*
 * ccuN.instr, ccuN.stat and the host's descriptions of CCU instructions. Every layout is as the vendor's parser read
 * made-up records, and unconfirmed on a real capture. The device's records have neither a magic nor a counter.
 */
#include "parser/decode/ccu.h"

#include "parser/decode/host.h"
#include "parser/decode/sampling.h"

enum { SIGNALS_AT = 0, WAIT_START_AT = 32, WAIT_INSTRUCTION_AT = 40, LOOP_END_AT = 42, LOOP_START_AT = 50 };
enum { LOOP_INSTRUCTION_AT = 58, MISSION_TASK_AT = 60, MISSION_BYTES = 64 };

const struct record_format ccu_mission_format = {.size = MISSION_BYTES};

int64_t ccu_signal_ns(const struct folder *folder, const struct ccu_mission *mission, unsigned rank)
{
    enum { TICKS_PER_UNIT = 4 }; /* the record drops the two low bits */
    return ticks_ns(folder->device_clock.hz, (uint64_t)mission->signal_times[rank] * TICKS_PER_UNIT);
}

/* The record lists the ranks from the highest down. Of equally late ones the vendor names the first. */
static void take_signals(const uint8_t *record, struct ccu_mission *mission)
{
    mission->last_rank = CCU_RANKS - 1;
    for (unsigned place = 0; place < CCU_RANKS; place++) {
        unsigned rank = CCU_RANKS - 1 - place;
        mission->signal_times[rank] = load_u16(record, SIGNALS_AT + 2 * place);
        if (mission->signal_times[rank] > mission->signal_times[mission->last_rank])
            mission->last_rank = (uint8_t)rank;
    }
}

static bool check_loops(struct reader *reader, uint64_t start, uint64_t end)
{
    const struct clock *clock = &reader->source->folder->device_clock;
    if (!reader_check_tick(reader, clock, "loop start", start) || !reader_check_tick(reader, clock, "loop end", end))
        return false;
    if (end < start)
        reader_reject(reader, FINDING_BAD_TIME, "loop end", end, "no less than the start");
    return end >= start;
}

/* A record with the start of a wait is a wait, whatever its fields for loops hold. */
bool decode_ccu_mission(struct reader *reader, const uint8_t *record, struct ccu_mission *mission)
{
    const struct folder *folder = reader->source->folder;
    const struct clock *clock = &folder->device_clock;
    uint64_t wait_start = load_u64(record, WAIT_START_AT);
    uint64_t loop_start = load_u64(record, LOOP_START_AT), loop_end = load_u64(record, LOOP_END_AT);
    if (!wait_start && !loop_start) {
        reader_skip(reader); /* an empty slot */
        return false;
    }
    if (wait_start && !reader_check_tick(reader, clock, "wait start", wait_start))
        return false;
    if (!wait_start && !check_loops(reader, loop_start, loop_end))
        return false;
    *mission = (struct ccu_mission){
        .loop_start_ns = NO_TIME,
        .loop_end_ns = NO_TIME,
        .task = load_u32(record, MISSION_TASK_AT),
        .loop_instruction = load_u16(record, LOOP_INSTRUCTION_AT),
        .wait_instruction = load_u16(record, WAIT_INSTRUCTION_AT),
        .is_wait = wait_start != 0,
        .description = NO_INDEX,
        .stream = NO_STREAM,
    };
    if (clock_plausible(clock, loop_start) && clock_plausible(clock, loop_end) && loop_start <= loop_end) {
        mission->start_ns = mission->loop_start_ns = clock_ns(clock, loop_start);
        mission->end_ns = mission->loop_end_ns = clock_ns(clock, loop_end);
    }
    if (mission->is_wait) {
        take_signals(record, mission);
        mission->start_ns = clock_ns(clock, wait_start);
        mission->end_ns = mission->start_ns + ccu_signal_ns(folder, mission, mission->last_rank);
    }
    if (mission->end_ns < folder->start_ns) {
        reader_skip(reader);
        return false;
    }
    reader_use(reader);
    return true;
}

bool decode_ccu_description(struct reader *reader, const uint8_t *record, bool is_wait,
                            struct ccu_description *description)
{
    enum { RANK_AT = 48, STREAM_AT = 58, TASK_AT = 60, DIE_AT = 64, INSTRUCTION_AT = 66 };
    enum { REDUCTION_AT = 69, INPUT_TYPE_AT = 70, OUTPUT_TYPE_AT = 71, BYTES_AT = 72, MASK_AT = 76 };
    enum { CHANNELS_AT = 80, PEERS_AT = 112 };
    struct host_header header;
    if (!decode_header(reader, record, &header) || !reader_check_below(reader, "die", record[DIE_AT], CCU_DIES))
        return false;
    *description = (struct ccu_description){
        .task = load_u32(record, TASK_AT),
        .rank = load_u32(record, RANK_AT),
        .stream = load_u16(record, STREAM_AT),
        .instruction = load_u16(record, INSTRUCTION_AT),
        .die = record[DIE_AT],
    };
    if (is_wait) {
        description->mask = load_u32(record, MASK_AT);
    } else {
        description->bytes = load_u64(record, BYTES_AT);
        description->reduction = record[REDUCTION_AT];
        description->input_type = record[INPUT_TYPE_AT];
        description->output_type = record[OUTPUT_TYPE_AT];
    }
    /* An unused place has all ones for its channel or its peer. */
    for (unsigned place = 0; place < CCU_RANKS; place++) {
        unsigned channel = load_u16(record, CHANNELS_AT + 2 * place);
        if (channel < CCU_CHANNELS && load_u32(record, PEERS_AT + 4 * place) != UINT32_MAX)
            description->channels[channel / 64] |= UINT64_C(1) << channel % 64;
    }
    reader_use(reader);
    return true;
}

/*
 * A record of ccuN.stat has an entry for each channel: ten blocks of twelve entries, then two half blocks of four whose
 * first bytes are reserved.
 */
enum {
    ENTRY_BYTES = 20,
    ENTRY_TICK_AT = 0,
    ENTRY_DELAYS_AT = 8,
    BLOCK_BYTES = 256,
    STATISTICS_BYTES = 11 * BLOCK_BYTES
};

static const uint8_t *entry_of(const uint8_t *record, size_t channel)
{
    enum { BLOCKS = 10, BLOCK_ENTRIES = 12, HALF_ENTRIES = 4, HALF_RESERVED_BYTES = 24 };
    enum { IN_BLOCKS = BLOCKS * BLOCK_ENTRIES, HALVES_AT = BLOCKS * BLOCK_BYTES, HALF_BYTES = BLOCK_BYTES / 2 };
    if (channel < IN_BLOCKS)
        return record + channel / BLOCK_ENTRIES * BLOCK_BYTES + channel % BLOCK_ENTRIES * ENTRY_BYTES;
    size_t rest = channel - IN_BLOCKS;
    return record + HALVES_AT + rest / HALF_ENTRIES * HALF_BYTES + HALF_RESERVED_BYTES +
           rest % HALF_ENTRIES * ENTRY_BYTES;
}

struct channel_reading {
    struct sampling *sampling;
    unsigned die;
};

/* A channel that has carried nothing has the tick 0. */
static int decode_channels(void *context, struct reader *reader, const uint8_t *record)
{
    const struct channel_reading *reading = context;
    const struct folder *folder = reader->source->folder;
    for (unsigned channel = 0; channel < CCU_CHANNELS; channel++) {
        uint64_t tick = load_u64(entry_of(record, channel), ENTRY_TICK_AT);
        if (tick && !reader_check_tick(reader, &folder->device_clock, "tick", tick))
            return 0;
    }
    reader_use(reader);
    for (unsigned channel = 0; channel < CCU_CHANNELS; channel++) {
        const uint8_t *entry = entry_of(record, channel);
        uint64_t tick = load_u64(entry, ENTRY_TICK_AT);
        int64_t ns = tick ? clock_ns(&folder->device_clock, tick) : NO_TIME;
        double delays[CCU_DELAYS];
        for (unsigned i = 0; i < CCU_DELAYS; i++)
            delays[i] = load_u32(entry, ENTRY_DELAYS_AT + 4 * i);
        if (ns >= folder->start_ns && sample_add(reading->sampling, SAMPLER_CCU_CHANNEL, ns,
                                                 reading->die * CCU_CHANNELS + channel, delays, CCU_DELAYS))
            return -1;
    }
    return 0;
}

int decode_ccu_channels(struct sampling *sampling)
{
    static const struct record_format format = {.size = STATISTICS_BYTES};
    static const char *const stems[CCU_DIES] = {"ccu0.stat", "ccu1.stat"};
    for (unsigned die = 0; die < CCU_DIES; die++)
        if (read_records(folder_source(sampling->folder, stems[die]), &format, decode_channels,
                         &(struct channel_reading){.sampling = sampling, .die = die}))
            return -1;
    return 0;
}
