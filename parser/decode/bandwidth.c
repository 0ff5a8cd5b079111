/*
 * HBM, DDR and the last-level cache: each record is one event's count since the previous sample. Layouts, event numbers
 * and the bytes of an access are from the vendor's published parser, and unconfirmed.
 */
#include <math.h>

#include "common/sort.h"
#include "parser/decode/sampling.h"

enum { HBM_ACCESS_BYTES = 32, LLC_EVENTS = 8 };

/* As the vendor has it: the line size, squared. No document says whether that is meant. */
enum { LLC_ACCESS_BYTES = 4096 };

/* Where the fields of a record are. */
struct layout {
    struct record_format format;
    enum sample_clock clock;
    struct sized_field {
        uint8_t at, bytes; /* 4 or 8 */
    } time, count;
    uint8_t event_at, unit_at;
};

struct count {
    int64_t ns;
    uint64_t value;
    uint32_t unit, slot;
    uint32_t losses; /* so far: what was counted over a gap has no known interval */
};

/* The counts of one unit at one time. */
struct reading {
    int64_t ns, interval_ns; /* the interval is 0 if it is not known */
    uint32_t unit, slots_seen, records;
    double sums[LLC_EVENTS];
};

struct counting {
    struct sampling *sampling;
    const struct layout *layout;
    /* Fills in the unit and the slot. If it returns false it has settled the record. NULL for HBM. */
    bool (*place)(struct counting *counting, struct reader *reader, const uint8_t *record, struct count *count);
    int (*add)(struct counting *counting, const struct reading *reading);
    bool adds_up; /* several records of a reading share a slot */
    bool writes;
    uint64_t last_us, by_master;
    ARRAY(struct count) counts;
};

DEFINE_SORT(sort_counts, struct count, BY_FIELD(unit, a->ns < b->ns))

static uint64_t load_sized(const uint8_t *record, struct sized_field field)
{
    return field.bytes == 4 ? load_u32(record, field.at) : load_u64(record, field.at);
}

static int decode_count(void *context, struct reader *reader, const uint8_t *record)
{
    struct counting *counting = context;
    const struct layout *layout = counting->layout;
    struct count count = {.value = load_sized(record, layout->count),
                          .unit = load_u32(record, layout->unit_at),
                          .slot = load_u32(record, layout->event_at),
                          .losses = (uint32_t)reader->losses};
    if (!reader_check_below(reader, "unit", count.unit, MOST_UNITS))
        return 0;
    if (!counting->place) {
        /* Reads (event 0) and writes of an HBM stack may be sampled at different times, so each is a unit here. */
        count.unit = 2 * count.unit + (count.slot != 0);
        count.slot = 0;
    } else if (!counting->place(counting, reader, record, &count)) {
        return 0;
    }
    uint64_t time = load_sized(record, layout->time);
    if (layout->time.bytes == 4)
        time = sample_unwrap(&counting->last_us, (uint32_t)time);
    count.ns = sample_time(reader, layout->clock, time);
    if (count.ns == NO_TIME)
        return 0;
    reader_use(reader);
    return array_add(counting->sampling->store, &counting->counts, count);
}

static int add_readings(struct counting *counting)
{
    const struct count *at = counting->counts.at, *before = NULL;
    for (size_t i = 0, records_before = 0; i < counting->counts.count; before = &at[i - 1]) {
        struct reading reading = {.ns = at[i].ns, .unit = at[i].unit};
        for (; i < counting->counts.count && at[i].unit == reading.unit && at[i].ns == reading.ns; i++) {
            if (!counting->adds_up)
                reading.sums[at[i].slot] = 0;
            reading.sums[at[i].slot] += (double)at[i].value;
            reading.slots_seen |= 1u << at[i].slot;
            reading.records++;
        }
        bool whole = !counting->adds_up || reading.records >= records_before;
        if (before && before->unit == reading.unit && before->losses == at[i - 1].losses && whole)
            reading.interval_ns = reading.ns - before->ns;
        records_before = reading.records;
        if (counting->add(counting, &reading))
            return -1;
    }
    return 0;
}

static int read_counts(struct counting *counting, struct source *source)
{
    struct store *store = counting->sampling->store;
    int failed = read_sample_records(source, counting->layout->format, decode_count, counting) ||
                 sort_counts(store, counting->counts.at, counting->counts.count) || add_readings(counting);
    array_free(store, &counting->counts);
    return -failed;
}

enum { V1_TIME_AT = 0, V1_COUNT_AT = 8, V1_EVENT_AT = 16, V1_UNIT_AT = 20 };
/* Of the second version, and of DDR. */
enum { EVENT_AT = 8, UNIT_AT = 12, HBM_TIME_AT = 24, LLC_TIME_AT = 16, DDR_MASTER_AT = 16 };
#define ALL_MASTERS UINT32_MAX

/* 2^45 microseconds are more than a year, and no interval has as many accesses. */
static bool whole_version1(const uint8_t *record)
{
    uint64_t us = load_u64(record, V1_TIME_AT);
    return us && fits_bits(us, 45) && fits_bits(load_u64(record, V1_COUNT_AT), 45) &&
           load_u32(record, V1_EVENT_AT) <= UINT8_MAX && load_u32(record, V1_UNIT_AT) < MOST_UNITS;
}

/* Between the years 2006 and 2116. */
static bool is_wall_time(uint64_t ns)
{
    return !fits_bits(ns, 60) && fits_bits(ns, 62);
}

static bool whole_hbm_version2(const uint8_t *record)
{
    return load_u32(record, UNIT_AT) < MOST_UNITS && is_wall_time(load_u64(record, HBM_TIME_AT));
}

static bool whole_llc_version2(const uint8_t *record)
{
    return load_u32(record, UNIT_AT) < MOST_UNITS && is_wall_time(load_u64(record, LLC_TIME_AT));
}

static bool whole_ddr(const uint8_t *record)
{
    return load_u32(record, EVENT_AT) <= 1 && load_u32(record, UNIT_AT) < MOST_UNITS &&
           load_u32(record, DDR_MASTER_AT) == ALL_MASTERS;
}

static const struct layout version1 = {.format = {.size = 24, .looks_whole = whole_version1},
                                       .clock = SAMPLE_US,
                                       .time = {V1_TIME_AT, 8},
                                       .count = {V1_COUNT_AT, 8},
                                       .event_at = V1_EVENT_AT,
                                       .unit_at = V1_UNIT_AT};
static const struct layout hbm_version2 = {.format = {.size = 32, .looks_whole = whole_hbm_version2},
                                           .clock = WALL_NS,
                                           .time = {HBM_TIME_AT, 8},
                                           .count = {16, 8},
                                           .event_at = EVENT_AT,
                                           .unit_at = UNIT_AT};
static const struct layout llc_version2 = {.format = {.size = 24, .looks_whole = whole_llc_version2},
                                           .clock = WALL_NS,
                                           .time = {LLC_TIME_AT, 8},
                                           .count = {4, 4},
                                           .event_at = EVENT_AT,
                                           .unit_at = UNIT_AT};
static const struct layout ddr = {.format = {.size = 20, .looks_whole = whole_ddr},
                                  .clock = SAMPLE_US,
                                  .time = {0, 4},
                                  .count = {4, 4},
                                  .event_at = EVENT_AT,
                                  .unit_at = UNIT_AT};

static int add_hbm(struct counting *counting, const struct reading *reading)
{
    if (!reading->interval_ns)
        return 0;
    return sample_of(counting->sampling, reading->unit % 2 ? SAMPLER_HBM_WRITE : SAMPLER_HBM_READ, reading->ns,
                     reading->unit / 2,
                     per_second(reading->sums[0] * HBM_ACCESS_BYTES / MEGABYTE, reading->interval_ns));
}

int decode_hbm(struct sampling *sampling)
{
    const struct layout *layout = sampling_is_version2(sampling->folder) ? &hbm_version2 : &version1;
    struct counting counting = {.sampling = sampling, .layout = layout, .add = add_hbm};
    return read_counts(&counting, folder_source(sampling->folder, "hbm.data"));
}

/* Each controller has records of its own, which add up. Event 0 is reading. */
static bool place_ddr(struct counting *counting, struct reader *reader, const uint8_t *record, struct count *count)
{
    if (load_u32(record, DDR_MASTER_AT) != ALL_MASTERS) {
        counting->by_master++;
        reader_skip(reader);
        return false;
    }
    count->unit = 0;
    count->slot = count->slot != 0;
    return true;
}

/* The sum of the slots whose bits are set; NAN if one of them was not sampled. */
static double sum_of(const struct reading *reading, uint32_t slots)
{
    if ((reading->slots_seen & slots) != slots)
        return NAN;
    double sum = 0;
    for (unsigned slot = 0; slot < LLC_EVENTS; slot++)
        if (slots >> slot & 1)
            sum += reading->sums[slot];
    return sum;
}

static int add_ddr(struct counting *counting, const struct reading *reading)
{
    if (!reading->interval_ns)
        return 0;
    double rate = per_second(counting->sampling->traits->ddr_access_bytes / MEGABYTE, reading->interval_ns);
    return sample_of(counting->sampling, SAMPLER_DDR, reading->ns, 0, sum_of(reading, 1 << 0) * rate,
                     sum_of(reading, 1 << 1) * rate);
}

int decode_ddr(struct sampling *sampling)
{
    struct counting counting = {
        .sampling = sampling, .layout = &ddr, .place = place_ddr, .add = add_ddr, .adds_up = true};
    struct source *source = folder_source(sampling->folder, "ddr.data");
    int result = read_counts(&counting, source);
    if (counting.by_master)
        ledger_add(&sampling->folder->ledger,
                   (struct finding){.kind = FINDING_KIND_NOT_DECODED,
                                    .count = counting.by_master,
                                    .file = source->account.name,
                                    .field = "master"},
                   "DDR counts of a single bus master are not decoded; the totals are");
    return result;
}

/* The events of reading, then of writing, by slot; and the slots that make up each sum. */
static const uint8_t llc_events[2][LLC_EVENTS] = {{0x00, 0x01, 0x02, 0x13, 0x20, 0x22, 0x34, 0x36},
                                                  {0x00, 0x01, 0x03, 0x14, 0x21, 0x23, 0x35, 0x37}};
enum { LLC_ACCESSES = 0x03, LLC_HITS = 0xac, LLC_LOOKUPS = 0x50 };

static bool place_llc(struct counting *counting, struct reader *reader, const uint8_t *record, struct count *count)
{
    (void)record;
    const uint8_t *events = llc_events[counting->writes];
    const uint8_t *event = memchr(events, (uint8_t)count->slot, LLC_EVENTS);
    if (!event || count->slot > UINT8_MAX) {
        reader_unknown_kind(reader, count->slot);
        return false;
    }
    if (count->unit >= counting->sampling->traits->llc_caches) {
        reader_skip(reader);
        return false;
    }
    count->slot = (uint32_t)(event - events);
    return true;
}

static int add_llc(struct counting *counting, const struct reading *reading)
{
    double lookups = sum_of(reading, LLC_LOOKUPS),
           megabytes = sum_of(reading, LLC_ACCESSES) * LLC_ACCESS_BYTES / MEGABYTE;
    return sample_of(counting->sampling, counting->writes ? SAMPLER_LLC_WRITE : SAMPLER_LLC_READ, reading->ns,
                     reading->unit, percent_or_nan(sum_of(reading, LLC_HITS), lookups),
                     reading->interval_ns ? per_second(megabytes, reading->interval_ns) : NAN);
}

int decode_llc(struct sampling *sampling)
{
    const char *mode = folder_setting(sampling->folder, "llc_profiling");
    const struct layout *layout = sampling_is_version2(sampling->folder) ? &llc_version2 : &version1;
    struct counting counting = {.sampling = sampling,
                                .layout = layout,
                                .place = place_llc,
                                .add = add_llc,
                                .writes = strcmp(mode, "write") == 0};
    if (!counting.writes && strcmp(mode, "read") != 0)
        return 0;
    return read_counts(&counting, folder_source(sampling->folder, "llc.data"));
}
