/*
 * Sample-based PMU records: what one core counted since its previous sample. They take the place of the tasks' records,
 * in the same files, and have no magic. From the vendor's published parser; unconfirmed.
 */

#include "parser/decode/sampling.h"

enum { CORE_MODE = 0, CORE_COUNTERS = 8, USUAL_COUNTERS = 8 };
/* These offsets are from the end of the counters, whose number depends on the chip. */
enum { CORE_CYCLES = 0, CORE_TIME = 8, CORE_COUNT = 16, CORE_ID = 17, CORE_TAIL = 24 };

struct core_stream {
    struct sampling *sampling;
    enum sampler sampler; /* SAMPLERS if the core's id tells */
    struct last_sample last[UINT8_MAX + 1];
};

static int decode_core_sample(void *context, struct reader *reader, const uint8_t *record)
{
    struct core_stream *stream = context;
    const struct sampler_traits *traits = stream->sampling->traits;
    const uint8_t *tail = record + CORE_COUNTERS + 8 * traits->core_counters;
    if (!load_u8(record, CORE_MODE)) {
        reader_skip(reader); /* padding */
        return 0;
    }
    unsigned count = load_u8(tail, CORE_COUNT), core = load_u8(tail, CORE_ID);
    if (!reader_check_count(reader, "counters", count, traits->core_counters))
        return 0;
    int64_t ns = sample_time(reader, traits->has_dies ? DEVICE_TICKS : DEVICE_MONOTONIC_NS, load_u64(tail, CORE_TIME));
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);

    double values[CORE_SAMPLE_COUNTERS + PMU_COUNTERS] = {[CORE_SAMPLE_CYCLES] = (double)load_u64(tail, CORE_CYCLES)};
    double cycles =
        (double)sample_interval(&stream->last[core], reader, ns) / 1000 * (double)stream->sampling->folder->core_mhz;
    values[CORE_SAMPLE_PERCENT] = percent_or_nan(values[CORE_SAMPLE_CYCLES], cycles);
    for (unsigned i = 0; i < count; i++)
        values[CORE_SAMPLE_COUNTERS + i] = (double)load_u64(record, CORE_COUNTERS + 8 * i);
    enum sampler sampler = stream->sampler;
    if (sampler == SAMPLERS)
        sampler = core > traits->last_cube_core ? SAMPLER_VECTOR_CORE : SAMPLER_CUBE_CORE;
    return sample_add(stream->sampling, sampler, ns, core, values, COUNT_OF(values));
}

static bool whole_core_sample(const uint8_t *record)
{
    const uint8_t *tail = record + CORE_COUNTERS + USUAL_COUNTERS * sizeof(uint64_t);
    unsigned count = load_u8(tail, CORE_COUNT);
    return load_u8(record, CORE_MODE) && count >= 1 && count <= USUAL_COUNTERS &&
           looks_like_uptime(load_u64(tail, CORE_TIME)) && fits_bits(load_u64(tail, CORE_CYCLES), 40);
}

int decode_core_samples(struct sampling *sampling)
{
    static const struct {
        const char *stem, *mode;
        enum sampler sampler;
    } streams[] = {
        {"ffts_profile.data", "ai_core_profiling_mode", SAMPLERS},
        {"aicore.data", "ai_core_profiling_mode", SAMPLER_CUBE_CORE},
        {"aiVectorCore.data", "aiv_profiling_mode", SAMPLER_VECTOR_CORE},
    };
    unsigned counters = sampling->traits->core_counters;
    struct record_format format = {.size = CORE_COUNTERS + 8 * counters + CORE_TAIL,
                                   .looks_whole = counters == USUAL_COUNTERS ? whole_core_sample : NULL};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (strcmp(folder_setting(sampling->folder, streams[i].mode), "sample-based") != 0)
            continue;
        struct core_stream stream = {.sampling = sampling, .sampler = streams[i].sampler};
        if (read_sample_records(folder_source(sampling->folder, streams[i].stem), format, decode_core_sample, &stream))
            return -1;
    }
    return 0;
}
