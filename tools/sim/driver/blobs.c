/* Checks every field of a channel's start parameters, and reads out what they ask for. */
#include "tools/sim/driver/driver.h"

/* Reads a blob from front to back. After the first complaint, reads give 0. */
struct reader {
    const struct hal_start *start;
    uint32_t channel, offset;
    bool failed;
    struct error *error;
};

static uint32_t expect(struct reader *reader, const char *field, uint32_t value, uint32_t least, uint32_t most)
{
    if (!reader->failed && (value < least || value > most)) {
        reader->failed = true;
        if (least == most)
            error_set(reader->error, "%s is %#x, expected %#x", field, value, least);
        else
            error_set(reader->error, "%s is %u, expected %u to %u", field, value, least, most);
    }
    if (reader->failed)
        return 0;
    return value;
}

static uint32_t take(struct reader *reader, uint32_t width, const char *field, uint32_t least, uint32_t most)
{
    uint32_t value = 0;
    if (!reader->failed && reader->offset + width > reader->start->blob_bytes) {
        reader->failed = true;
        error_set(reader->error, "the blob's %u bytes end before %s", reader->start->blob_bytes, field);
    }
    if (!reader->failed)
        memcpy(&value, (const char *)reader->start->blob + reader->offset, width);
    reader->offset += width;
    return expect(reader, field, value, least, most);
}

static uint32_t word(struct reader *reader, const char *field, uint32_t least, uint32_t most)
{
    return take(reader, 4, field, least, most);
}

static void fixed(struct reader *reader, const char *field, uint32_t value)
{
    word(reader, field, value, value);
}

/* 1 is on; 0 and 2 are off. */
static bool on(struct reader *reader, const char *field)
{
    return word(reader, field, 0, 2) == 1;
}

static void same_period(struct reader *reader)
{
    fixed(reader, "the blob's period", reader->start->period_ms);
}

/* A count, then `slots` events of which the unused are 0. With no slots given there are as many as counted. */
static void take_events(struct reader *reader, uint32_t least, uint32_t slots, uint32_t width, struct vnpu_pmu *pmu)
{
    enum { LAST_EVENT = 0x7FF };
    pmu->count = word(reader, "the event count", least, slots ? slots : VNPU_USUAL_COUNTERS);
    for (uint32_t i = 0; i < pmu->count; i++)
        pmu->events[i] = take(reader, width, "an event", 0, LAST_EVENT);
    for (uint32_t i = pmu->count; i < slots; i++)
        take(reader, width, "an unused event", 0, 0);
}

static uint32_t mask_of(uint32_t cores)
{
    if (cores >= 32)
        return UINT32_MAX;
    return (1U << cores) - 1;
}

/* Counters by task have no period. */
static uint32_t pmu_period(struct reader *reader, bool by_sample)
{
    if (by_sample)
        return word(reader, "the period", 10, 1000);
    return word(reader, "the period", 0, 0);
}

static void check_track(struct reader *reader, struct request *request)
{
    enum { WITH_TASK_TIME = 0x06000000, WITH_FIRMWARE = 0x01000000 };
    if (vnpu_chip()->has_wide_ids)
        expect(reader, "sample_period", request->period_ms, 0, 0);
    same_period(reader);
    on(reader, "ts_task_track");
    on(reader, "ts_cpu_usage");
    on(reader, "ai_core_status");
    fixed(reader, "ts_timeline", 0);
    on(reader, "ai_vector_status");
    request->logs_marks = on(reader, "ts_keypoint");
    uint32_t copies = word(reader, "ts_memcpy", 0, UINT32_MAX);
    if (copies)
        expect(reader, "ts_memcpy without its options", copies & ~(WITH_TASK_TIME | WITH_FIRMWARE), 0x80000001,
               0x80000001);
    request->logs_tasks = (copies & WITH_TASK_TIME) == WITH_TASK_TIME;
    fixed(reader, "tsBlockdim", 1);
}

static void check_core_pmu(struct reader *reader, struct request *request)
{
    enum { ALMOST_FULL = 26214 };
    bool by_sample = word(reader, "the type", 0, 1);
    request->by_sample = by_sample;
    fixed(reader, "the threshold", by_sample ? ALMOST_FULL : 0);
    request->period_ms = pmu_period(reader, by_sample);
    expect(reader, "sample_period", reader->start->period_ms, request->period_ms, request->period_ms);
    if (by_sample)
        request->core_masks[0] = mask_of(vnpu_chip()->cube_cores);
    fixed(reader, "the core mask", request->core_masks[0]);
    take_events(reader, 1, VNPU_USUAL_COUNTERS, 4, &request->counted[0]);
    word(reader, "the tag", 0, 1);
}

static void check_hwts(struct reader *reader, struct request *request)
{
    word(reader, "the tag", 0, 1);
    request->logs_tasks = true;
}

static void check_training(struct reader *reader, struct request *request)
{
    (void)request;
    fixed(reader, "the only word", 0);
}

static void check_stars(struct reader *reader, struct request *request)
{
    /* The vendor's collector gives no period, and its mspti this one. */
    enum { MSPTI_PERIOD_MS = 20 };
    if (request->period_ms)
        expect(reader, "sample_period", request->period_ms, MSPTI_PERIOD_MS, MSPTI_PERIOD_MS);
    request->logs_tasks = on(reader, "acsq_task");
    for (int i = 0; i < 5; i++)
        on(reader, "an accelerator's switch");
    request->logs_subtasks = on(reader, "ffts_context_task");
    on(reader, "ffts_block");
    on(reader, "sdma_dmu");
    word(reader, "the tag", 0, 1);
    word(reader, "blockShinkFlag", 0, 1);
}

static void check_ffts(struct reader *reader, struct request *request, bool by_sample)
{
    enum { BY_TASK = 9, BY_SAMPLE = 10, WITH_BLOCKS = 4, WORDS_BEFORE_EVENTS = 4 };
    uint32_t mode = word(reader, "the mode", 1, 3), cores[] = {vnpu_chip()->cube_cores, vnpu_chip()->vector_cores};
    request->by_sample = by_sample;
    for (int side = 0; side < 2; side++) {
        if (!(mode >> side & 1)) {
            for (uint32_t i = 0; i < WORDS_BEFORE_EVENTS + core_counters() / 2; i++)
                fixed(reader, "a word of the side that is off", 0);
            continue;
        }
        uint32_t type = word(reader, "the type", 0, 15);
        if (by_sample)
            expect(reader, "the type", type, BY_SAMPLE, BY_SAMPLE);
        else
            expect(reader, "the type", type & ~WITH_BLOCKS, BY_TASK, BY_TASK);
        request->period_ms = pmu_period(reader, by_sample);
        request->core_masks[side] = mask_of(cores[side]);
        fixed(reader, "the core mask", request->core_masks[side]);
        take_events(reader, 1, core_counters(), 2, &request->counted[side]);
    }
    bool is_wide = vnpu_chip()->has_wide_ids;
    uint32_t period_ms = is_wide ? request->period_ms : 0;
    uint32_t width = is_wide ? 4 : 2;
    expect(reader, "sample_period", reader->start->period_ms, period_ms, period_ms);
    take(reader, width, "the tag", 0, 1);
    if (is_wide)
        fixed(reader, "blockShinkFlag", 0);
    take(reader, width, "aicScale", 0, 1);
}

static void check_ffts_by_task(struct reader *reader, struct request *request)
{
    check_ffts(reader, request, false);
}

static void check_ffts_by_sample(struct reader *reader, struct request *request)
{
    check_ffts(reader, request, true);
}

static void take_qos_streams(struct reader *reader, uint32_t least)
{
    enum { MOST_STREAMS = 8, SLOTS = 20 };
    uint32_t count = take(reader, 2, "the stream count", least, MOST_STREAMS);
    take(reader, 2, "the mode", 0, 0);
    for (uint32_t i = 0; i < SLOTS; i++)
        take(reader, 1, "a stream id", 0, i < count ? UINT8_MAX : 0);
}

/* Returns the period, or 0 if the sampler is off. */
static uint32_t take_soc_sampler(struct reader *reader, const char *field, uint32_t least, uint32_t most)
{
    if (on(reader, "a sampler's switch"))
        return word(reader, field, least, most);
    return word(reader, field, 0, 0);
}

static void check_wide_soc_samplers(struct reader *reader, struct request *request)
{
    enum { US_PER_MS = 1000, SECOND_US = 1000000 };
    take_soc_sampler(reader, "the accelerators' period in ms", 1, 1000);
    uint32_t on_chip_us = take_soc_sampler(reader, "the on-chip period in microseconds", 100, SECOND_US);
    take_soc_sampler(reader, "the period between dies in microseconds", 20000, SECOND_US);
    take_soc_sampler(reader, "the period between chips in microseconds", 20000, SECOND_US);
    request->period_ms = take_soc_sampler(reader, "the power period in microseconds", 10000, SECOND_US) / US_PER_MS;
    for (int i = 0; i < 4; i++)
        fixed(reader, "a word of an unused sampler", 0);
    fixed(reader, "the QoS period", on_chip_us);
    take_qos_streams(reader, 0);
}

static void check_soc_samplers(struct reader *reader, struct request *request)
{
    enum { OFFERED = 4, ALL = 7 };
    if (vnpu_chip()->has_wide_ids) {
        check_wide_soc_samplers(reader, request);
        return;
    }
    for (int i = 0; i < ALL; i++) {
        bool is_on = word(reader, "a sampler's switch", 0, i < OFFERED ? 2 : 0) == 1;
        word(reader, "a sampler's period", is_on, 1000);
    }
}

static void check_bandwidth(struct reader *reader, struct request *request)
{
    struct vnpu_pmu *pmu = &request->counted[0];
    same_period(reader);
    fixed(reader, "the master id", UINT32_MAX);
    pmu->count = word(reader, "the event count", 1, 2);
    for (uint32_t i = 0; i < pmu->count; i++)
        pmu->events[i] = word(reader, "an event", 0, 1);
}

static void check_llc(struct reader *reader, struct request *request)
{
    same_period(reader);
    request->writes = word(reader, "the direction", 1, 2) == 2;
}

static void check_ts_cpu(struct reader *reader, struct request *request)
{
    same_period(reader);
    take_events(reader, 1, 0, 4, &request->counted[0]);
}

static void check_l2(struct reader *reader, struct request *request)
{
    take_events(reader, 1, 0, 4, &request->counted[0]);
}

static void check_memory(struct reader *reader, uint32_t scope)
{
    fixed(reader, "the third word", scope);
    fixed(reader, "the fourth word", 0);
}

static void check_app_memory(struct reader *reader, struct request *request)
{
    (void)request;
    same_period(reader);
    fixed(reader, "the second word", 0);
    check_memory(reader, 0);
}

static void check_device_memory(struct reader *reader, struct request *request)
{
    (void)request;
    same_period(reader);
    fixed(reader, "the second word", 0);
    check_memory(reader, 1);
}

static void check_module_memory(struct reader *reader, struct request *request)
{
    same_period(reader);
    request->host_cycles = word(reader, "the timestamp mode", 0, 1);
    check_memory(reader, 0);
}

static void check_frequency(struct reader *reader, struct request *request)
{
    (void)request;
    same_period(reader);
    fixed(reader, "the version", 1);
}

static void check_qos(struct reader *reader, struct request *request)
{
    (void)request;
    word(reader, "the period of the memory samplers", vnpu_chip()->has_wide_ids ? 0 : 10, 1000);
    take_qos_streams(reader, 1);
}

static void check_bus_trace(struct reader *reader)
{
    enum { PERIOD_CYCLES = 16, FIRST_CHANNEL = 11, CORES_OF_GROUP = 3, FIRST_API_WITH_LOSS = 0x07241A };
    fixed(reader, "the period in cycles", PERIOD_CYCLES);
    word(reader, "the mode", 0, 1);
    fixed(reader, "the core", (reader->channel - FIRST_CHANNEL) % CORES_OF_GROUP);
    word(reader, "the group", 0, vnpu_chip()->cube_cores - 1);
    if (settings()->api_version >= FIRST_API_WITH_LOSS)
        take(reader, 1, "reportDataLoss", 0, 1);
}

static void check_aicpu(struct reader *reader, struct request *request)
{
    enum { CHIP_950 = 15, FIRST_API_WITH_FAST_AICPU = 0x072419 };
    bool is_fast = vnpu_chip()->id == CHIP_950 && settings()->api_version >= FIRST_API_WITH_FAST_AICPU;
    expect(reader, "sample_period", request->period_ms, is_fast ? 5 : 10, 10000);
}

static void check_instructions(struct reader *reader, struct request *request)
{
    (void)request;
    if (vnpu_chip()->has_wide_ids) {
        check_bus_trace(reader);
        return;
    }
    word(reader, "the period in cycles", 300, 30000);
    word(reader, "the second word", 0, UINT32_MAX);
}

static void check_soc_pmu(struct reader *reader, struct request *request)
{
    enum { L2 = 1, SMMU, SMMU_DFX = 4, EVENTS_BYTES = 20, DFX_BYTES = 12, FIRST_API_WITH_DFX = 0x07241A };
    take(reader, 2, "the header's kind", 0, 0);
    take(reader, 2, "the total size", reader->start->blob_bytes, reader->start->blob_bytes);
    do {
        uint32_t kind = take(reader, 2, "a block's kind", L2, SMMU_DFX);
        bool is_dfx = kind == SMMU_DFX && settings()->api_version >= FIRST_API_WITH_DFX;
        uint32_t body_bytes = is_dfx ? DFX_BYTES : EVENTS_BYTES;
        take(reader, 2, "a block's size", body_bytes, body_bytes);
        if (is_dfx) {
            fixed(reader, "the register count", 1);
            word(reader, "the register offset", 0, UINT16_MAX);
            word(reader, "the register mask", 1, UINT32_MAX);
        } else if (expect(reader, "a block's kind", kind, L2, SMMU)) {
            take_events(reader, 1, VNPU_USUAL_COUNTERS, 2, &request->counted[kind - L2]);
        }
    } while (!reader->failed && reader->offset < reader->start->blob_bytes);
}

enum { SCHEDULER, PERIPHERAL };
#define NO_PERIOD .most_ms = 0
#define ANY_PERIOD .most_ms = 10000
#define SAMPLED .least_ms = 10, .most_ms = 10000

/* A rule covers the offered channels after the rule before it, up to `last`. */
static const struct rule {
    uint32_t last, type, least_ms, most_ms;
    void (*check)(struct reader *reader, struct request *request); /* NULL: no blob */
} rules[] = {
    {.last = CHANNEL_HBM, .type = PERIPHERAL, SAMPLED, .check = check_bandwidth},
    {.last = CHANNEL_MEDIA, .type = PERIPHERAL, SAMPLED},
    {.last = CHANNEL_DDR, .type = PERIPHERAL, SAMPLED, .check = check_bandwidth},
    {.last = CHANNEL_LLC, .type = PERIPHERAL, SAMPLED, .check = check_llc},
    {.last = CHANNEL_HCCS, .type = PERIPHERAL, SAMPLED},
    {.last = CHANNEL_TS_CPU, .type = SCHEDULER, SAMPLED, .check = check_ts_cpu},
    {.last = 42, .type = SCHEDULER, NO_PERIOD, .check = check_instructions},
    {.last = CHANNEL_CORE_PMU, .type = SCHEDULER, ANY_PERIOD, .check = check_core_pmu},
    {.last = CHANNEL_TS_TRACK, .type = SCHEDULER, ANY_PERIOD, .check = check_track},
    {.last = CHANNEL_HWTS, .type = SCHEDULER, NO_PERIOD, .check = check_hwts},
    {.last = CHANNEL_TRAINING, .type = SCHEDULER, NO_PERIOD, .check = check_training},
    {.last = CHANNEL_L2, .type = SCHEDULER, NO_PERIOD, .check = check_l2},
    {.last = CHANNEL_STARS, .type = SCHEDULER, ANY_PERIOD, .check = check_stars},
    {.last = CHANNEL_SOC_SAMPLERS, .type = PERIPHERAL, NO_PERIOD, .check = check_soc_samplers},
    {.last = CHANNEL_FFTS_BY_TASK, .type = SCHEDULER, NO_PERIOD, .check = check_ffts_by_task},
    {.last = CHANNEL_FFTS_BY_SAMPLE, .type = SCHEDULER, ANY_PERIOD, .check = check_ffts_by_sample},
    {.last = 98, .type = SCHEDULER, NO_PERIOD, .check = check_instructions},
    {.last = CHANNEL_ROCE, .type = PERIPHERAL, SAMPLED},
    {.last = CHANNEL_APP_MEMORY, .type = PERIPHERAL, SAMPLED, .check = check_app_memory},
    {.last = CHANNEL_DEVICE_MEMORY, .type = PERIPHERAL, SAMPLED, .check = check_device_memory},
    {.last = CHANNEL_FREQUENCY, .type = PERIPHERAL, SAMPLED, .check = check_frequency},
    {.last = 133, .type = PERIPHERAL, SAMPLED, .check = check_qos},
    {.last = CHANNEL_SOC_PMU, .type = SCHEDULER, NO_PERIOD, .check = check_soc_pmu},
    {.last = 141, .type = PERIPHERAL, SAMPLED},
    {.last = CHANNEL_MODULE_MEMORY, .type = PERIPHERAL, SAMPLED, .check = check_module_memory},
    {.last = CHANNEL_LAST_AICPU, .type = PERIPHERAL, ANY_PERIOD, .check = check_aicpu},
    {.last = CHANNEL_UNIFIED_BUS, .type = PERIPHERAL, SAMPLED},
    {.last = CHANNEL_LAST_CCU, .type = SCHEDULER, NO_PERIOD},
};

int blob_check(uint32_t channel, const struct hal_start *start, struct request *request, struct error *error)
{
    const struct rule *rule = rules;
    while (rule < rules + COUNT_OF(rules) - 1 && channel > rule->last)
        rule++;
    struct reader reader = {.start = start, .channel = channel, .error = error};
    expect(&reader, "channel_type", start->type, rule->type, rule->type);
    expect(&reader, "real_time", start->real_time, 1, 1);
    *request = (struct request){
        .period_ms = expect(&reader, "sample_period", start->period_ms, rule->least_ms, rule->most_ms),
    };
    if (rule->check)
        rule->check(&reader, request);
    if (!reader.failed && reader.offset != start->blob_bytes)
        return error_set(error, "the blob has %u bytes, expected %u", start->blob_bytes, reader.offset);
    return reader.failed ? -1 : 0;
}

bool channel_needs_process(uint32_t channel, const struct request *request)
{
    return (channel >= CHANNEL_CORE_PMU && channel <= CHANNEL_STARS && !request->by_sample) ||
           channel == CHANNEL_FFTS_BY_TASK || channel == CHANNEL_SOC_PMU;
}
