/* Records about the AI cores beside the task counters: their frequency and voltage, and their L2 cache counters. */
#include "parser/decode/device.h"

enum { ENTRY_COUNT_AT = 0, QUANTITY_AT = 4, ENTRIES_AT = 8, ENTRY_BYTES = 16, VALUE_AT = 8 };

const struct record_format power_format = {.size = ENTRIES_AT + POWER_ENTRIES * ENTRY_BYTES};
const struct record_format cache_format = {.size = 72};

/*
 * Each record lists changes, as a tick and a value. In lpmInfoConv.data, which newer drivers write in place of
 * lpmFreqConv.data, a field tells frequencies from voltages. Both were checked on real 910B captures.
 */
bool decode_power(struct reader *reader, const uint8_t *record, struct power_record *power)
{
    uint32_t count = load_u32(record, ENTRY_COUNT_AT), quantity = POWER_CORE_FREQUENCY;
    if (!reader_check_count(reader, "entry count", count, POWER_ENTRIES))
        return false;
    if (starts_with(reader->source->stem, "lpmInfo"))
        quantity = load_u32(record, QUANTITY_AT);
    if (quantity >= POWER_QUANTITIES) {
        reader_unknown_kind(reader, quantity);
        return false;
    }
    power->quantity = quantity;
    power->count = 0;
    for (const uint8_t *at = record + ENTRIES_AT; count--; at += ENTRY_BYTES) {
        struct power_entry entry = {.tick = load_u64(at, 0), .value = load_u32(at, VALUE_AT)};
        /* The driver leaves zeros where it has no reading. */
        if (!entry.tick || !entry.value)
            continue;
        if (!reader_check_tick(reader, &reader->source->folder->device_clock, "tick", entry.tick))
            return false;
        power->entries[power->count++] = entry;
    }
    reader_use(reader);
    return true;
}

/* Its ids are plain, unlike those of the task log (seen in a real 910B capture), and it has no time. */
struct task_key decode_cache(struct reader *reader, const uint8_t *record, uint64_t counters[CACHE_COUNTERS])
{
    enum { STREAM_AT = 2, TASK_AT = 4, COUNTERS_AT = 8 };
    memcpy(counters, record + COUNTERS_AT, CACHE_COUNTERS * sizeof *counters);
    reader_use(reader);
    return whole_task_key(load_u16(record, TASK_AT), load_u16(record, STREAM_AT));
}
