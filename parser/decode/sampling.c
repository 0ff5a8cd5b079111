#include "parser/decode/sampling.h"

#include "common/text.h"

#define YEAR_NS (366ll * 24 * 3600 * NS_PER_SECOND)

/* All from the vendor's published parser, and unconfirmed. */
const struct sampler_traits *sampler_traits(const struct chip *chip)
{
    static const struct sampler_traits traits[PMU_FAMILY_COUNT] = {
        [PMU_910] = {.ddr_access_bytes = 32, .llc_caches = 4, .core_counters = 8},
        [PMU_310P] = {.ddr_access_bytes = 32, .llc_caches = 4, .core_counters = 8},
        [PMU_910B] = {.ddr_access_bytes = 16,
                      .llc_caches = 2,
                      .core_counters = 8,
                      .last_cube_core = 24,
                      .pcie_accumulates = true},
        [PMU_310B] = {.ddr_access_bytes = 16, .llc_caches = 1, .core_counters = 8, .last_cube_core = 0},
        [PMU_950] =
            {.ddr_access_bytes = 16, .llc_caches = 4, .core_counters = 10, .last_cube_core = 35, .has_dies = true},
    };
    return &traits[chip->pmu];
}

const char *sio_link_name(const struct chip *chip, uint32_t link)
{
    static const char *const names[2][4] = {{"die 0", "die 1"}, {"D-DIE0", NULL, "U-DIE0", "U-DIE1"}};
    return link < COUNT_OF(names[0]) ? names[sampler_traits(chip)->has_dies][link] : NULL;
}

struct sampling sampling_of(struct folder *folder, struct samples *samples)
{
    return (struct sampling){.store = folder->capture->store,
                             .folder = folder,
                             .samples = samples,
                             .traits = sampler_traits(folder->capture->chip)};
}

bool sampling_is_version2(const struct folder *folder)
{
    const char *version = json_string_value(json_object_get(folder->info, "version"));
    return version && strcmp(version, "2.0") == 0;
}

int sample_add(const struct sampling *sampling, enum sampler sampler, int64_t ns, uint32_t unit, const double *values,
               size_t count)
{
    struct samples *samples = sampling->samples;
    size_t first = samples->values.count;
    if (array_reserve(sampling->store, &samples->values, first + count))
        return -1;
    memcpy(samples->values.at + first, values, count * sizeof *values);
    samples->values.count += count;
    return array_add(sampling->store, &samples->of[sampler],
                     (struct sample){.ns = ns, .unit = unit, .first_value = (uint32_t)first});
}

static __int128 wall_ns(const struct folder *folder, enum sample_clock clock, uint64_t time)
{
    const struct clock *counter = clock == HOST_TICKS ? &folder->host_clock : &folder->device_clock;
    switch (clock) {
    case SAMPLE_US:
        return folder->sample_origin_ns + (__int128)time * 1000;
    case DEVICE_MONOTONIC_US:
        return folder->device_monotonic_ns + (__int128)time * 1000;
    case DEVICE_MONOTONIC_NS:
        return folder->device_monotonic_ns + (__int128)time;
    case HOST_MONOTONIC_NS:
        return folder->monotonic_ns + (__int128)time;
    case WALL_NS:
        return time;
    default:
        return clock_plausible(counter, time) ? clock_ns(counter, time) : NO_TIME;
    }
}

static int64_t keep_beat(struct sample_beat *beat, int64_t ns)
{
    if (!beat->first_ns) {
        beat->first_ns = ns;
        beat->last_ns = ns;
    }
    int64_t step_ns = ns - beat->last_ns;
    if (step_ns > LONGEST_SAMPLE_STEP_NS)
        beat->longest_pause_ns = MAX(beat->longest_pause_ns, step_ns);
    else if (step_ns > 0)
        beat->sampling_ns += step_ns;
    beat->last_ns = MAX(beat->last_ns, ns);
    return ns;
}

int64_t sample_time(struct reader *reader, enum sample_clock clock, uint64_t time)
{
    const struct folder *folder = reader->source->folder;
    __int128 ns = wall_ns(folder, clock, time), since_start = ns - folder->start_ns;
    if (since_start < -YEAR_NS || since_start > YEAR_NS || ns > INT64_MAX || (!time && clock != SAMPLE_US))
        reader_reject(reader, FINDING_BAD_TIME, "time", time, "a time near the capture's");
    else if (since_start < 0)
        reader_skip(reader);
    else
        return keep_beat(&reader->source->beat, (int64_t)ns);
    return NO_TIME;
}

int read_sample_records(struct source *source, struct record_format format,
                        int (*decode)(void *context, struct reader *reader, const uint8_t *record), void *context)
{
    if (source && source->account.bytes % format.size == 0 &&
        source->slices[source->slice_count - 1].number == source->slice_count - 1)
        format.looks_whole = NULL;
    return read_records(source, &format, decode, context);
}

uint64_t sample_unwrap(uint64_t *last_us, uint32_t us)
{
    int64_t step = (int32_t)(us - (uint32_t)*last_us);
    /* Records of different units may be slightly out of order, so a small step back is no wrap. */
    if (!*last_us || (step < 0 && (uint64_t)-step > *last_us))
        *last_us = us;
    else
        *last_us += (uint64_t)step;
    return *last_us;
}

bool next_u64(const char **cursor, uint64_t *value)
{
    *cursor += strspn(*cursor, " \t");
    return scan_u64(cursor, value);
}

bool next_fixed(const char **cursor, int decimals, uint64_t *value)
{
    char number[48] = "";
    *cursor += strspn(*cursor, " \t");
    size_t length = strspn(*cursor, "0123456789.");
    if (length >= sizeof number)
        return false;
    memcpy(number, *cursor, length);
    *cursor += length;
    return parse_fixed(number, decimals, value);
}

bool next_link_time(const char **cursor, uint64_t *ns)
{
    enum { FRACTION_DIGITS = 9 };
    uint64_t fraction;
    if (!next_u64(cursor, ns))
        return false;
    *cursor += **cursor == ':';
    size_t digits = strspn(*cursor, "0123456789");
    if (!digits)
        return true;
    /* The vendor just drops the colon, which gives nanoseconds only if nine digits follow it. */
    if (digits != FRACTION_DIGITS || *ns >= UINT64_MAX / NS_PER_SECOND || !scan_u64(cursor, &fraction))
        return false;
    *ns = *ns * NS_PER_SECOND + fraction;
    return true;
}

bool skip_words(const char **cursor, unsigned count)
{
    for (; count; count--) {
        *cursor += strspn(*cursor, " \t");
        if (!**cursor)
            return false;
        *cursor += strcspn(*cursor, " \t");
    }
    return true;
}
