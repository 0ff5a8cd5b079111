#include "channels/blobs.h"

#include "common/bytes.h"

enum { OFF, ON };

const struct events smmu_events = EVENTS(0x2, 0x8a, 0x8b, 0x8c, 0x8d);

/* The layouts below have no padding, so a struct is its blob. */
static void add_bytes(struct request *request, const void *bytes, size_t length)
{
    memcpy(request->blob + request->blob_bytes, bytes, length);
    request->blob_bytes += length;
}

static void add_word(struct request *request, uint32_t word)
{
    add_bytes(request, &word, sizeof word);
}

/* One bit for each core. A mask has 32, so a 910B's 40 or 48 vector cores fill it. */
static uint32_t core_mask(int64_t cores)
{
    if (cores >= 32)
        return UINT32_MAX;
    return (UINT32_C(1) << cores) - 1;
}

bool track_blob(const struct blob_inputs *inputs)
{
    /* Not a switch like its neighbours, but a set of bits. The vendor sends these two sets. */
    const uint32_t with_task_time = 0x86000001, with_firmware = 0x81000001;
    struct {
        uint32_t period_ms, task_track, cpu_usage, ai_core_status, timeline, vector_status, marks, copies, block_counts;
    } blob = {.period_ms = inputs->request->period_ms, .marks = ON, .block_counts = ON};
    if (inputs->settings->task_level)
        blob.copies |= with_task_time;
    if (inputs->settings->task_tsfw)
        blob.copies |= with_firmware;
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

bool hwts_blob(const struct blob_inputs *inputs)
{
    add_word(inputs->request, inputs->settings->wait_for_start);
    return true;
}

/* It has the same word as the HWTS log, but never waits for the runtime. */
bool training_blob(const struct blob_inputs *inputs)
{
    add_word(inputs->request, OFF);
    return true;
}

bool stars_blob(const struct blob_inputs *inputs)
{
    struct {
        uint32_t tasks, accelerators[5], subtasks, blocks, sdma, wait_for_start, shrink_blocks;
    } blob = {
        .tasks = ON,
        .subtasks = ON,
        .blocks = inputs->settings->task_block,
        .wait_for_start = inputs->settings->wait_for_start,
    };
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

bool ai_core_blob(const struct blob_inputs *inputs)
{
    enum { VENDORS_ALMOST_FULL = 26214 };
    const struct events *events = &inputs->plan->cube.events;
    struct {
        uint32_t by_sample, almost_full, period_ms, core_mask, event_count, events[PMU_SLOTS], wait_for_start;
    } blob = {.event_count = events->count, .wait_for_start = inputs->settings->wait_for_start};
    for (size_t i = 0; i < PMU_SLOTS; i++)
        blob.events[i] = events->ids[i];
    if (inputs->settings->pmu_mode == PMU_BY_SAMPLE) {
        blob.by_sample = ON;
        blob.almost_full = VENDORS_ALMOST_FULL;
        blob.period_ms = inputs->request->period_ms;
        blob.core_mask = core_mask(inputs->facts->ai_cores);
    }
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

/* The settings of the cube cores, or of the vector cores. */
struct ffts_side {
    uint32_t type, period_ms, core_mask;
    struct events events;
};

static struct ffts_side ffts_side(const struct blob_inputs *inputs, int64_t cores, const struct pmu_choice *choice)
{
    enum { BY_TASK = 1, BY_SAMPLE = 2, BY_BLOCK = 4, BY_SUBTASK = 8 };
    struct ffts_side side = {
        .type = BY_SUBTASK,
        .period_ms = inputs->request->period_ms,
        .core_mask = core_mask(cores),
        .events = choice->events,
    };
    if (inputs->settings->pmu_mode == PMU_BY_SAMPLE)
        side.type |= BY_SAMPLE;
    else if (inputs->settings->task_block)
        side.type |= BY_TASK | BY_BLOCK;
    else
        side.type |= BY_TASK;
    return side;
}

bool ffts_blob(const struct blob_inputs *inputs)
{
    enum { CUBE = 1, VECTOR = 2 };
    struct {
        uint32_t sides;
        struct ffts_side cube, vector;
        uint16_t wait_for_start, only_some_cores;
    } blob = {
        .sides = CUBE | VECTOR,
        .cube = ffts_side(inputs, inputs->facts->ai_cores, &inputs->plan->cube),
        .vector = ffts_side(inputs, inputs->facts->vector_cores, &inputs->plan->vector),
        .wait_for_start = inputs->settings->wait_for_start,
    };
    add_bytes(inputs->request, &blob, sizeof blob);
    /* This channel takes its period from the blob alone. */
    inputs->request->period_ms = 0;
    return true;
}

/* Where the SoC's PMU is offered, that counts the L2 cache instead. */
bool l2_blob(const struct blob_inputs *inputs)
{
    const struct events *events = &inputs->facts->chip->l2_events;
    add_word(inputs->request, events->count);
    for (uint32_t i = 0; i < events->count; i++)
        add_word(inputs->request, events->ids[i]);
    return !inputs->plan->has_soc_pmu;
}

static void add_soc_pmu_block(struct request *request, uint16_t kind, const void *body, uint16_t body_bytes)
{
    add_bytes(request, &kind, sizeof kind);
    add_bytes(request, &body_bytes, sizeof body_bytes);
    add_bytes(request, body, body_bytes);
}

/* A header that holds the total size, and then a block for each unit that is to count. */
bool soc_pmu_blob(const struct blob_inputs *inputs)
{
    enum { L2_BLOCK = 1, SMMU_BLOCK = 2, SMMU_DFX_BLOCK = 4, TOTAL_SIZE_AT = 2, FIRST_VERSION_WITH_DFX = 0x07241A };
    static const struct {
        uint32_t register_count, register_offset, mask;
    } page_faults = {.register_count = 1, .register_offset = 0x0E78, .mask = 0x3FFFFFFF};
    struct request *request = inputs->request;
    add_word(request, 0);
    add_soc_pmu_block(request, L2_BLOCK, &inputs->facts->chip->l2_events, sizeof(struct events));
    add_soc_pmu_block(request, SMMU_BLOCK, &smmu_events, sizeof(struct events));
    if (driver_get(NULL)->version >= FIRST_VERSION_WITH_DFX)
        add_soc_pmu_block(request, SMMU_DFX_BLOCK, &page_faults, sizeof page_faults);
    put_u16(request->blob, TOTAL_SIZE_AT, request->blob_bytes);
    inputs->plan->has_soc_pmu = true;
    return true;
}

/* The scheduler's CPU is an Arm core, and these are Arm's event numbers. */
bool ts_cpu_blob(const struct blob_inputs *inputs)
{
    enum { INSTRUCTIONS = 0x8, CYCLES = 0x11 };
    struct {
        uint32_t period_ms, event_count, events[2];
    } blob = {.period_ms = inputs->request->period_ms, .event_count = 2, .events = {INSTRUCTIONS, CYCLES}};
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

bool instruction_blob(const struct blob_inputs *inputs)
{
    struct {
        uint32_t period_cycles, unused;
    } blob = {.period_cycles = inputs->settings->instruction_cycles};
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

/* The vendor starts this channel with the task log, even when all its samplers are off. So do we. */
bool soc_blob(const struct blob_inputs *inputs)
{
    enum { ACCELERATOR_PERIOD_MS = 20 };
    const struct device_settings *settings = inputs->settings;
    struct soc_sampler {
        uint32_t is_on, period_ms;
    };
    struct {
        struct soc_sampler accelerators, on_chip, between_dies, between_chips, unused[3];
    } blob = {0};
    if (settings->memory) {
        blob.accelerators = (struct soc_sampler){.is_on = ON, .period_ms = ACCELERATOR_PERIOD_MS};
        blob.on_chip = (struct soc_sampler){.is_on = ON, .period_ms = period_ms(settings->memory_hz)};
    }
    if (settings->interconnect) {
        blob.between_dies = (struct soc_sampler){.is_on = ON, .period_ms = period_ms(settings->interconnect_hz)};
        blob.between_chips = blob.between_dies;
    }
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

/* Of HBM and of DDR. A master is a unit that accesses the memory; all ones stands for any. */
bool bandwidth_blob(const struct blob_inputs *inputs)
{
    enum { READS = 0, WRITES = 1 };
    struct {
        uint32_t period_ms, master, event_count, events[2];
    } blob = {
        .period_ms = inputs->request->period_ms, .master = UINT32_MAX, .event_count = 2, .events = {READS, WRITES}};
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

/* The cache counts one direction at a time. */
bool llc_blob(const struct blob_inputs *inputs)
{
    enum { READS = 1, WRITES = 2 };
    add_word(inputs->request, inputs->request->period_ms);
    add_word(inputs->request, inputs->settings->llc_mode == LLC_READ ? READS : WRITES);
    return true;
}

bool frequency_blob(const struct blob_inputs *inputs)
{
    struct {
        uint32_t period_ms, version;
    } blob = {.period_ms = inputs->request->period_ms, .version = 1};
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

/* The blob has the memory samplers' period, while the channel itself is always started with 100 ms. */
bool qos_blob(const struct blob_inputs *inputs)
{
    enum { CHANNEL_PERIOD_MS = 100 };
    struct {
        uint32_t period_ms;
        uint16_t stream_count, mode;
        uint8_t streams[20];
    } blob = {.period_ms = inputs->request->period_ms, .stream_count = inputs->facts->qos_stream_count};
    memcpy(blob.streams, inputs->facts->qos_streams, sizeof inputs->facts->qos_streams);
    add_bytes(inputs->request, &blob, sizeof blob);
    inputs->request->period_ms = CHANNEL_PERIOD_MS;
    return blob.stream_count > 0;
}

/* The three memory samplers share a layout. Two of them describe the calling process, so they need an application. */
struct memory_blob {
    uint32_t period_ms, stamps_in_cycles, of_whole_device, unused;
};

bool process_memory_blob(const struct blob_inputs *inputs)
{
    struct memory_blob blob = {.period_ms = inputs->request->period_ms};
    add_bytes(inputs->request, &blob, sizeof blob);
    return !inputs->settings->system_wide;
}

bool device_memory_blob(const struct blob_inputs *inputs)
{
    struct memory_blob blob = {.period_ms = inputs->request->period_ms, .of_whole_device = ON};
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

/* This one runs on the host, and so stamps its records as the host's others are. */
bool module_memory_blob(const struct blob_inputs *inputs)
{
    struct memory_blob blob = {
        .period_ms = inputs->request->period_ms,
        .stamps_in_cycles = driver_get(NULL)->host_khz != 0,
    };
    add_bytes(inputs->request, &blob, sizeof blob);
    return !inputs->settings->system_wide;
}
