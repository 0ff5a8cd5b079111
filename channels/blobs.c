#include "channels/blobs.h"

#include "channels/os_samplers.h"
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

/* The count, and then every slot, used or not. */
static void add_event_slots(struct request *request, const struct events *events, uint32_t slots)
{
    add_word(request, events->count);
    add_bytes(request, events->ids, slots * sizeof *events->ids);
}

static bool is_950_family(const struct blob_inputs *inputs)
{
    return chip_in(inputs->facts->chip, ON_950_FAMILY);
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
        .blocks = inputs->settings->task_block != BLOCKS_OFF,
        .wait_for_start = inputs->settings->wait_for_start,
        .shrink_blocks = inputs->settings->task_block == BLOCKS_SHRUNK && is_950_family(inputs),
    };
    add_bytes(inputs->request, &blob, sizeof blob);
    return true;
}

bool ai_core_blob(const struct blob_inputs *inputs)
{
    enum { VENDORS_ALMOST_FULL = 26214 };
    const struct events *events = &inputs->plan->cube.events;
    struct {
        uint32_t by_sample, almost_full, period_ms, core_mask, event_count, events[USUAL_PMU_SLOTS], wait_for_start;
    } blob = {.event_count = events->count, .wait_for_start = inputs->settings->wait_for_start};
    for (size_t i = 0; i < USUAL_PMU_SLOTS; i++)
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
static void add_ffts_side(const struct blob_inputs *inputs, int64_t cores, const struct pmu_choice *choice)
{
    enum { BY_TASK = 1, BY_SAMPLE = 2, BY_BLOCK = 4, BY_SUBTASK = 8 };
    uint32_t type = BY_SUBTASK;
    if (inputs->settings->pmu_mode == PMU_BY_SAMPLE)
        type |= BY_SAMPLE;
    else if (inputs->settings->task_block)
        type |= BY_TASK | BY_BLOCK;
    else
        type |= BY_TASK;
    add_word(inputs->request, type);
    add_word(inputs->request, inputs->request->period_ms);
    add_word(inputs->request, core_mask(cores));
    add_event_slots(inputs->request, &choice->events, inputs->facts->chip->pmu_slots);
}

bool ffts_blob(const struct blob_inputs *inputs)
{
    enum { CUBE = 1, VECTOR = 2 };
    struct request *request = inputs->request;
    add_word(request, CUBE | VECTOR);
    add_ffts_side(inputs, inputs->facts->ai_cores, &inputs->plan->cube);
    add_ffts_side(inputs, inputs->facts->vector_cores, &inputs->plan->vector);
    if (is_950_family(inputs)) {
        struct {
            uint32_t wait_for_start, shrink_blocks, only_some_cores;
        } tail = {.wait_for_start = inputs->settings->wait_for_start};
        add_bytes(request, &tail, sizeof tail);
        return true;
    }
    struct {
        uint16_t wait_for_start, only_some_cores;
    } tail = {.wait_for_start = inputs->settings->wait_for_start};
    add_bytes(request, &tail, sizeof tail);
    /* Before the 950, this channel takes its period from the blob alone. */
    request->period_ms = 0;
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

static void begin_soc_pmu_block(struct request *request, uint16_t kind, uint16_t body_bytes)
{
    add_bytes(request, &kind, sizeof kind);
    add_bytes(request, &body_bytes, sizeof body_bytes);
}

static void add_soc_pmu_events(struct request *request, uint16_t kind, const struct events *events)
{
    begin_soc_pmu_block(request, kind, sizeof events->count + USUAL_PMU_SLOTS * sizeof *events->ids);
    add_event_slots(request, events, USUAL_PMU_SLOTS);
}

/* A header that holds the total size, and then a block for each unit that is to count. */
bool soc_pmu_blob(const struct blob_inputs *inputs)
{
    enum { L2_BLOCK = 1, SMMU_BLOCK = 2, SMMU_DFX_BLOCK = 4, TOTAL_SIZE_AT = 2 };
    static const struct {
        uint32_t register_count, register_offset, mask;
    } page_faults = {.register_count = 1, .register_offset = 0x0E78, .mask = 0x3FFFFFFF};
    struct request *request = inputs->request;
    add_word(request, 0);
    add_soc_pmu_events(request, L2_BLOCK, &inputs->facts->chip->l2_events);
    add_soc_pmu_events(request, SMMU_BLOCK, &smmu_events);
    if (driver_get(NULL)->version >= FIRST_VERSION_WITH_DFX && chip_in(inputs->facts->chip, COUNTS_PAGE_FAULTS)) {
        begin_soc_pmu_block(request, SMMU_DFX_BLOCK, sizeof page_faults);
        add_bytes(request, &page_faults, sizeof page_faults);
    }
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

/*
 * A 950 traces three groups of each die: the first, the middle one and the last. More than 18 groups lie on two dies.
 * `position` counts through the traced groups; returns false if the chip has no such.
 */
static bool find_traced_group(uint32_t groups, unsigned position, uint32_t *group)
{
    enum { GROUPS_OF_DIE = 18, TRACED_OF_DIE = 3 };
    bool has_two_dies = groups > GROUPS_OF_DIE;
    uint32_t of_first_die = has_two_dies ? groups / 2 : groups;
    const uint32_t traced[] = {0,         of_first_die / 2, of_first_die - 1, of_first_die, groups - of_first_die / 2,
                               groups - 1};
    if (position >= (has_two_dies ? COUNT_OF(traced) : TRACED_OF_DIE))
        return false;
    *group = traced[position];
    return true;
}

bool bus_trace_blob(const struct blob_inputs *inputs)
{
    enum { VENDORS_PERIOD_CYCLES = 16 };
    struct {
        uint32_t period_cycles, samples_program_counter, core, group;
    } blob = {.period_cycles = VENDORS_PERIOD_CYCLES, .core = inputs->index % CORES_OF_GROUP};
    if (!find_traced_group((uint32_t)inputs->facts->ai_cores, inputs->index / CORES_OF_GROUP, &blob.group))
        return false;
    add_bytes(inputs->request, &blob, sizeof blob);
    /* Asked by this byte, the channel's stop tells whether data was lost. */
    const uint8_t tells_of_loss = ON;
    if (driver_get(NULL)->version >= FIRST_VERSION_WITH_LOSS)
        add_bytes(inputs->request, &tells_of_loss, sizeof tells_of_loss);
    return true;
}

static void add_qos_streams(const struct blob_inputs *inputs, uint32_t period)
{
    struct {
        uint32_t period;
        uint16_t stream_count, mode;
        uint8_t streams[20];
    } blob = {.period = period};
    if (inputs->settings->memory) {
        blob.stream_count = inputs->facts->qos_stream_count;
        memcpy(blob.streams, inputs->facts->qos_streams, sizeof inputs->facts->qos_streams);
    }
    add_bytes(inputs->request, &blob, sizeof blob);
}

/*
 * Before the 950, the vendor starts this channel with the task log, even when all its samplers are off. So do we. The
 * 950 takes all periods but the accelerators' in microseconds, and samples power and the QoS streams here too.
 */
bool soc_blob(const struct blob_inputs *inputs)
{
    enum { ACCELERATOR_PERIOD_MS = 20, US_PER_MS = 1000 };
    const struct device_settings *settings = inputs->settings;
    bool is_950 = is_950_family(inputs);
    struct soc_sampler {
        uint32_t is_on, period;
    };
    struct {
        struct soc_sampler accelerators, on_chip, between_dies, between_chips, power, unused[2];
    } blob = {0};
    if (settings->memory) {
        uint32_t period = is_950 ? period_us(settings->memory_hz) : period_ms(usual_memory_hz(settings));
        blob.accelerators = (struct soc_sampler){.is_on = ON, .period = ACCELERATOR_PERIOD_MS};
        blob.on_chip = (struct soc_sampler){.is_on = ON, .period = period};
    }
    if (settings->interconnect) {
        uint32_t period = period_ms(settings->interconnect_hz) * (is_950 ? US_PER_MS : 1);
        blob.between_dies = (struct soc_sampler){.is_on = ON, .period = period};
        blob.between_chips = blob.between_dies;
    }
    if (is_950 && settings->low_power)
        blob.power = (struct soc_sampler){.is_on = ON, .period = period_us(settings->low_power_hz)};
    add_bytes(inputs->request, &blob, sizeof blob);
    if (is_950)
        add_qos_streams(inputs, blob.on_chip.period);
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
    uint32_t period = inputs->request->period_ms;
    /* As from the vendor's collector, a 950 gets its faster rates too, even where they round to a period of 0. */
    if (is_950_family(inputs))
        period = period_ms(inputs->settings->memory_hz);
    add_qos_streams(inputs, period);
    inputs->request->period_ms = CHANNEL_PERIOD_MS;
    return inputs->facts->qos_stream_count > 0;
}

/* The channel is told nothing. The settings of its process lie in the blob's place, where captures compare theirs. */
bool os_samplers_blob(const struct blob_inputs *inputs)
{
    const struct device_settings *settings = inputs->settings;
    struct os_sampler_settings wanted = {
        .counters_period_ms = settings->cpu ? period_ms(settings->cpu_hz) : 0,
        .totals_period_ms = settings->os_totals ? period_ms(settings->os_totals_hz) : 0,
        .processes_period_ms = settings->os_processes ? period_ms(settings->os_processes_hz) : 0,
        .counts_bus = settings->cpu && chip_in(inputs->facts->chip, ON_910_96),
    };
    memcpy(inputs->request->blob, &wanted, sizeof wanted);
    return true;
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
