/* The task log and the task counters of the HWTS generation: the 910 and the 310P. */
#include "parser/decode/device.h"

enum { TYPE_MASK = 7, COUNT_SHIFT = 4, TASK_AT = 6, STREAM_MASK = 0x7ff };
enum { TYPE_START, TYPE_END, TYPE_TASK_PMU = 5 };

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
        .key = {load_u16(record, TASK_AT), load_u32(record, STREAM_AT) & STREAM_MASK, NO_CONTEXT},
        .device_type = record[TASK_TYPE_AT] == DEVICE_TYPE_AI_CPU ? DEVICE_TYPE_AI_CPU : DEVICE_TYPE_UNKNOWN,
        .is_end = type == TYPE_END,
    };
    if (!reader_check_tick(reader, &reader->source->folder->device_clock, "tick", event->tick))
        return false;
    reader_use(reader);
    return true;
}

static bool decode_pmu(struct reader *reader, const uint8_t *record, struct pmu_record *pmu)
{
    enum { CYCLES_AT = 16, COUNTERS_AT = 32, STREAM_AT = 96, COUNTERS = 8 };
    reader_roll(reader, record[0] >> COUNT_SHIFT);
    if ((record[0] & TYPE_MASK) != TYPE_TASK_PMU) {
        reader_reject(reader, FINDING_BAD_FIELD, "record type", record[0] & TYPE_MASK, "%d", TYPE_TASK_PMU);
        return false;
    }
    *pmu = (struct pmu_record){
        .key = {load_u16(record, TASK_AT), load_u32(record, STREAM_AT) & STREAM_MASK, NO_CONTEXT},
        .counts.cycles = load_u64(record, CYCLES_AT),
    };
    memcpy(pmu->counts.counters, record + COUNTERS_AT, COUNTERS * sizeof(uint64_t));
    reader_use(reader);
    return true;
}

#define HWTS_DECODERS                                           \
    .task_format = {.size = 64, DEVICE_MAGIC_AT, DEVICE_MAGIC}, \
    .pmu_format = {.size = 128, DEVICE_MAGIC_AT, DEVICE_MAGIC}, .decode_task = decode_task, .decode_pmu = decode_pmu

const struct log_family hwts_logs = {"hwts.data", "aicore.data", HWTS_DECODERS};
const struct log_family hwts_vector_logs = {"hwts.aiv_data", "aiVectorCore.data", HWTS_DECODERS};
