/*
 * The task log and the task counters of chips with the older hardware task scheduler, HWTS: the 910 and the 310P. Both
 * layouts were checked on real 910 records. The log has no names, and covers every process that uses the device.
 */
#include "parser/decode/device.h"

enum { TYPE_MASK = 7, COUNT_SHIFT = 4, TASK_AT = 6 };
enum { TYPE_START, TYPE_END, TYPE_TASK_PMU = 5 };

/*
 * Types 2 to 4 are of single blocks, which no output shows. The task type is 0 throughout real 910 logs; that 1 is the
 * AI CPU on the 310P is from the vendor's published parser.
 */
static bool decode_task(struct reader *reader, const uint8_t *record, struct task_event *event)
{
    enum { TASK_TYPE_AT = 1, TICK_AT = 8, STREAM_AT = 16 };
    unsigned type = record[0] & TYPE_MASK;
    reader_roll(reader, record[0] >> COUNT_SHIFT);
    if (type > TYPE_END) {
        reader_unknown_kind(reader, type);
        return false;
    }
    *event = (struct task_event){
        .tick = load_u64(record, TICK_AT),
        .key = whole_task_key(load_u16(record, TASK_AT), load_u32(record, STREAM_AT) & NARROW_STREAM_MASK),
        .device_type = record[TASK_TYPE_AT] == DEVICE_TYPE_AI_CPU ? DEVICE_TYPE_AI_CPU : DEVICE_TYPE_UNKNOWN,
        .is_end = type == TYPE_END,
    };
    return reader_use_if_timely(reader, "tick", event->tick);
}

/* The cycles are summed over all blocks. The record has no time, so only its order tells which run it is of. */
static bool decode_pmu(struct reader *reader, const uint8_t *record, struct pmu_record *pmu)
{
    enum { CYCLES_AT = 16, COUNTERS_AT = 32, STREAM_AT = 96, COUNTERS = 8 };
    reader_roll(reader, record[0] >> COUNT_SHIFT);
    if ((record[0] & TYPE_MASK) != TYPE_TASK_PMU) {
        reader_reject(reader, FINDING_BAD_FIELD, "record type", record[0] & TYPE_MASK, "%d", TYPE_TASK_PMU);
        return false;
    }
    *pmu = (struct pmu_record){
        .key = whole_task_key(load_u16(record, TASK_AT), load_u32(record, STREAM_AT) & NARROW_STREAM_MASK),
        .counts.cycles = load_u64(record, CYCLES_AT),
    };
    memcpy(pmu->counts.counters, record + COUNTERS_AT, COUNTERS * sizeof(uint64_t));
    reader_use(reader);
    return true;
}

#define HWTS_DECODERS                                                                               \
    .task_format = DEVICE_FORMAT(64), .pmu_format = DEVICE_FORMAT(128), .decode_task = decode_task, \
    .decode_pmu = decode_pmu

const struct log_family hwts_logs = {.task_stem = "hwts.data", .pmu_stem = "aicore.data", HWTS_DECODERS};
const struct log_family hwts_vector_logs = {
    .task_stem = "hwts.aiv_data", .pmu_stem = "aiVectorCore.data", HWTS_DECODERS};
