/* Records about the AI cores beside the task counters: their frequency, and their L2 cache counters. */
#include "parser/decode/device.h"

enum { ENTRY_COUNT_AT = 0, QUANTITY_AT = 4, ENTRIES_AT = 8, ENTRY_BYTES = 16, VALUE_AT = 8 };

const struct record_format frequency_format = {.size = ENTRIES_AT + FREQUENCY_ENTRIES * ENTRY_BYTES};
const struct record_format cache_format = {.size = 72};

/*
 * Each record lists changes, as a tick and a value. In lpmInfoConv.data, which newer drivers write in place of
 * lpmFreqConv.data, a field tells frequencies from voltages. Both were checked on real 910B captures.
 */
size_t decode_frequencies(struct reader *reader, const uint8_t *record,
                          struct frequency_entry entries[FREQUENCY_ENTRIES])
{
    enum { CORE_FREQUENCY = 0 };
    uint32_t count = load_u32(record, ENTRY_COUNT_AT), quantity = load_u32(record, QUANTITY_AT);
    if (!reader_check_count(reader, "entry count", count, FREQUENCY_ENTRIES))
        return 0;
    if (quantity != CORE_FREQUENCY && starts_with(reader->source->stem, "lpmInfo")) {
        reader_skip(reader); /* voltages, which no output shows */
        return 0;
    }
    size_t kept = 0;
    for (const uint8_t *entry = record + ENTRIES_AT; count--; entry += ENTRY_BYTES) {
        entries[kept] = (struct frequency_entry){.tick = load_u64(entry, 0), .mhz = load_u32(entry, VALUE_AT)};
        /* The driver leaves zeros where it has no reading. */
        if (!entries[kept].tick || !entries[kept].mhz)
            continue;
        if (!reader_check_tick(reader, &reader->source->folder->device_clock, "tick", entries[kept++].tick))
            return 0;
    }
    reader_use(reader);
    return kept;
}

/* Its ids are plain, unlike those of the task log (seen in a real 910B capture), and it has no time. */
struct task_key decode_cache(struct reader *reader, const uint8_t *record, uint64_t counters[CACHE_COUNTERS])
{
    enum { STREAM_AT = 2, TASK_AT = 4, COUNTERS_AT = 8 };
    memcpy(counters, record + COUNTERS_AT, CACHE_COUNTERS * sizeof *counters);
    reader_use(reader);
    return whole_task_key(load_u16(record, TASK_AT), load_u16(record, STREAM_AT));
}
