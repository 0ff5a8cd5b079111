/* HBM, DDR and the last-level cache: each record is one event's count since the previous sample. */
#include <math.h>

#include "common/sort.h"
#include "parser/decode/sampling.h"

enum { HBM_ACCESS_BYTES = 32, LLC_EVENTS = 8 };

/* As the vendor has it: the line size, squared. No document says whether that is meant. */
enum { LLC_ACCESS_BYTES = 4096 };

/* Where the fields of a record are. A size of 4 marks a 32-bit field. */
struct layout {
    struct record_format format;
    enum sample_clock clock;
    uint8_t time, time_size, count, count_size, event, unit;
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
    /* Fills in the unit and the slot. If it returns false it has settled the record. */
    bool (*place)(struct counting *counting, struct reader *reader, const uint8_t *record, struct count *count);
    int (*add)(struct counting *counting, const struct reading *reading);
    bool adds_up; /* several records of a reading share a slot */
    bool writes;
    uint64_t last_us, by_master;
    ARRAY(struct count) counts;
};

DEFINE_SORT(sort_counts, struct count, a->unit != b->unit ? a->unit < b->unit : a->ns < b->ns)

static uint64_t load_sized(const uint8_t *record, size_t offset, size_t size)
{
    return size == 4 ? load_u32(record, offset) : load_u64(record, offset);
}

static int decode_count(void *context, struct reader *reader, const uint8_t *record)
{
    struct counting *counting = context;
    const struct layout *layout = counting->layout;
    struct count count = {.value = load_sized(record, layout->count, layout->count_size),
                          .unit = load_u32(record, layout->unit),
                          .slot = load_u32(record, layout->event),
                          .losses = (uint32_t)reader->losses};
    if (count.unit >= MOST_UNITS) {
        reader_reject(reader, FINDING_BAD_FIELD, "unit", count.unit, "below %d", MOST_UNITS);
        return 0;
    }
    if (!counting->place(counting, reader, record, &count))
        return 0;
    uint64_t time = load_sized(record, layout->time, layout->time_size);
    if (layout->time_size == 4)
        time = sample_unwrap(&counting->last_us, (uint32_t)time);
    if ((count.ns = sample_time(reader, layout->clock, time)) == NO_TIME)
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
            double *sum = &reading.sums[at[i].slot];
            *sum = (counting->adds_up ? *sum : 0) + (double)at[i].value;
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

static bool whole_version1(const uint8_t *record)
{
    return load_u64(record, 0) && !(load_u64(record, 0) >> 45) && !(load_u64(record, 8) >> 45) &&
           load_u32(record, 16) < 256 && load_u32(record, 20) < MOST_UNITS;
}

static bool is_wall_time(uint64_t ns)
{
    return ns >> 60 >= 1 && ns >> 60 < 4;
}

static bool whole_hbm_version2(const uint8_t *record)
{
    return load_u32(record, 12) < MOST_UNITS && is_wall_time(load_u64(record, 24));
}

static bool whole_llc_version2(const uint8_t *record)
{
    return load_u32(record, 12) < MOST_UNITS && is_wall_time(load_u64(record, 16));
}

static bool whole_ddr(const uint8_t *record)
{
    return load_u32(record, 8) < 2 && load_u32(record, 12) < MOST_UNITS && load_u32(record, 16) == UINT32_MAX;
}

static const struct layout
    version1 = {{24, .looks_whole = whole_version1}, SAMPLE_US, 0, 8, 8, 8, .event = 16, .unit = 20},
    hbm_version2 = {{32, .looks_whole = whole_hbm_version2}, WALL_NS, 24, 8, 16, 8, .event = 8, .unit = 12},
    llc_version2 = {{24, .looks_whole = whole_llc_version2}, WALL_NS, 16, 8, 4, 4, .event = 8, .unit = 12},
    ddr = {{20, .looks_whole = whole_ddr}, SAMPLE_US, 0, 4, 4, 4, .event = 8, .unit = 12};
enum { DDR_MASTER = 16 };

/* Reads and writes of a stack may be sampled at different times, so each is a unit of its own here. */
static bool place_hbm(struct counting *counting, struct reader *reader, const uint8_t *record, struct count *count)
{
    (void)counting, (void)reader, (void)record;
    count->unit = 2 * count->unit + (count->slot != 0);
    count->slot = 0;
    return true;
}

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
    struct counting counting = {sampling, layout, place_hbm, add_hbm, .adds_up = false};
    return read_counts(&counting, folder_source(sampling->folder, "hbm.data"));
}

static bool place_ddr(struct counting *counting, struct reader *reader, const uint8_t *record, struct count *count)
{
    if (load_u32(record, DDR_MASTER) != UINT32_MAX) {
        counting->by_master++;
        reader_skip(reader);
        return false;
    }
    count->unit = 0;
    count->slot = count->slot != 0;
    return true;
}

static int add_ddr(struct counting *counting, const struct reading *reading)
{
    if (!reading->interval_ns)
        return 0;
    double rate = per_second(counting->sampling->traits->ddr_access_bytes / MEGABYTE, reading->interval_ns);
    return sample_of(counting->sampling, SAMPLER_DDR, reading->ns, 0,
                     reading->slots_seen & 1 ? reading->sums[0] * rate : NAN,
                     reading->slots_seen & 2 ? reading->sums[1] * rate : NAN);
}

int decode_ddr(struct sampling *sampling)
{
    struct counting counting = {sampling, &ddr, place_ddr, add_ddr, .adds_up = true};
    struct source *source = folder_source(sampling->folder, "ddr.data");
    int result = read_counts(&counting, source);
    if (counting.by_master)
        ledger_add(
            &sampling->folder->ledger,
            (struct finding){FINDING_KIND_NOT_DECODED, counting.by_master, source->account.name, .field = "master"},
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
    const uint8_t *event = count->slot > UINT8_MAX ? NULL : memchr(events, (int)count->slot, LLC_EVENTS);
    if (!event) {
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

static double sum_of(const struct reading *reading, uint32_t slots)
{
    double sum = (reading->slots_seen & slots) == slots ? 0 : NAN;
    for (unsigned slot = 0; slot < LLC_EVENTS; slot++)
        sum += slots >> slot & 1 ? reading->sums[slot] : 0;
    return sum;
}

static int add_llc(struct counting *counting, const struct reading *reading)
{
    double lookups = sum_of(reading, LLC_LOOKUPS),
           megabytes = sum_of(reading, LLC_ACCESSES) * LLC_ACCESS_BYTES / MEGABYTE;
    return sample_of(counting->sampling, counting->writes ? SAMPLER_LLC_WRITE : SAMPLER_LLC_READ, reading->ns,
                     reading->unit, lookups > 0 ? 100 * sum_of(reading, LLC_HITS) / lookups : NAN,
                     reading->interval_ns ? per_second(megabytes, reading->interval_ns) : NAN);
}

int decode_llc(struct sampling *sampling)
{
    const char *mode = folder_setting(sampling->folder, "llc_profiling");
    const struct layout *layout = sampling_is_version2(sampling->folder) ? &llc_version2 : &version1;
    struct counting counting = {sampling, layout, place_llc, add_llc, .writes = strcmp(mode, "write") == 0};
    if (!counting.writes && strcmp(mode, "read") != 0)
        return 0;
    return read_counts(&counting, folder_source(sampling->folder, "llc.data"));
}
