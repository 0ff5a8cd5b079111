/*
 * The records of a device's scheduler and counters, checked, in one form for all chips. Each decoder settles its
 * record in the ledger, and returns true if the record is sound and to be used.
 */
#ifndef PARSER_DECODE_DEVICE_H
#define PARSER_DECODE_DEVICE_H

#include "parser/capture/reader.h"
#include "parser/decode/names.h"

enum { DEVICE_MAGIC = 0x6bd3, DEVICE_MAGIC_AT = 2 };
#define DEVICE_FORMAT(bytes)                                                    \
    {                                                                           \
        .size = (bytes), .magic_offset = DEVICE_MAGIC_AT, .magic = DEVICE_MAGIC \
    }

#define NO_CONTEXT UINT16_MAX
/* The stream of a record that names none. */
#define NO_STREAM UINT16_MAX

struct task_key {
    uint32_t id;
    uint16_t stream, context;
};

/* The start or the end of a task. */
struct task_event {
    uint64_t tick;
    struct task_key key;
    uint8_t device_type;
    bool is_end;
};

/* A chip with one side has only PMU_CUBE. */
enum pmu_side { PMU_CUBE, PMU_VECTOR, PMU_SIDES };
enum { PMU_COUNTERS = 10 };

struct pmu_counts {
    uint64_t cycles, counters[PMU_COUNTERS];
};

struct pmu_record {
    struct task_key key;
    uint64_t end_tick; /* 0 on HWTS chips, whose records have no time */
    enum pmu_side side;
    bool is_mix;
    bool is_partner; /* a block, or all, of the side that does not lead a MIX kernel */
    bool overflowed;
    struct pmu_counts counts;
};

/* The streams of one scheduler, and how to decode them. */
struct log_family {
    const char *task_stem, *pmu_stem;
    struct record_format task_format, pmu_format;
    bool (*decode_task)(struct reader *reader, const uint8_t *record, struct task_event *event);
    bool (*decode_pmu)(struct reader *reader, const uint8_t *record, struct pmu_record *pmu);
};

extern const struct log_family hwts_logs, hwts_vector_logs, stars_logs, wide_stars_logs;

/* Stream ids have 11 bits, or 15 in a capture that has_wide_streams. */
enum { NARROW_STREAM_MASK = 0x07ff, WIDE_STREAM_MASK = 0x7fff };

/* The head of a STARS record, a task's or a sample's, is 16 bits: 6 of kind, 4 of rolling counter, 6 of SQE type. */
enum { STARS_KIND_MASK = 0x3f, STARS_COUNT_SHIFT = 6, STARS_SQE_SHIFT = 10 };

/* The ids in the stream word and the task word of a STARS or AI CPU record. */
struct task_key unpack_ids(const struct capture *capture, uint16_t stream_word, uint16_t task_word);

/* The key of a task that is no subtask. */
static inline struct task_key whole_task_key(uint32_t id, uint16_t stream)
{
    return (struct task_key){.id = id, .stream = stream, .context = NO_CONTEXT};
}

/* Changes of the AI cores' frequency in MHz, or of a voltage in mV. */
enum { POWER_ENTRIES = 55 };
struct power_record {
    enum power_quantity { POWER_CORE_FREQUENCY, POWER_CORE_VOLTAGE, POWER_BUS_VOLTAGE, POWER_QUANTITIES } quantity;
    size_t count;
    struct power_entry {
        uint64_t tick;
        uint32_t value;
    } entries[POWER_ENTRIES];
};
extern const struct record_format power_format;
bool decode_power(struct reader *reader, const uint8_t *record, struct power_record *power);

enum { CACHE_COUNTERS = 8 };
extern const struct record_format cache_format;
struct task_key decode_cache(struct reader *reader, const uint8_t *record, uint64_t counters[CACHE_COUNTERS]);

#endif
