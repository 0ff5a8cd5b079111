#include "channels/catalogue.h"

#include <stdio.h>

#include "channels/threads.h"
#include "common/bytes.h"

enum { SOC_PMU_CHANNEL = 134, FIRST_VERSION_WITH_SMMU_DFX = 0x07241A, FREQUENCY_PERIOD_MS = 100, QOS_PERIOD_MS = 100 };

const struct events smmu_events = {5, {0x2, 0x8a, 0x8b, 0x8c, 0x8d}};

/* Why a channel is wanted. If none of a purpose's channels is offered, the user hears of its option. */
enum purpose {
    FOR_TRACK,
    FOR_TASKS,
    FOR_SOC,
    FOR_TRAINING,
    FOR_TASK_PMU,
    FOR_SAMPLED_PMU,
    FOR_FREQUENCY,
    FOR_L2,
    FOR_AI_CPU,
    FOR_MEMORY,
    FOR_IO,
    FOR_INTERCONNECT,
    FOR_DVPP,
    FOR_CPU,
    FOR_INSTRUCTIONS,
    PURPOSE_COUNT
};

struct wish {
    bool wanted;
    uint32_t period_ms;
    const char *option; /* NULL if the channel is only taken where it is found */
};

struct build {
    const struct device_settings *settings;
    const struct device_facts *facts;
    struct plan *plan;
    struct request *request;
};

static void add_u16(struct request *request, uint16_t value)
{
    put_u16(request->blob, request->blob_bytes, value);
    request->blob_bytes += sizeof value;
}

static void add_words(struct request *request, const uint32_t *words, size_t bytes)
{
    memcpy(request->blob + request->blob_bytes, words, bytes);
    request->blob_bytes += bytes;
}

#define WORDS(build, ...) add_words((build)->request, (uint32_t[]){__VA_ARGS__}, sizeof(uint32_t[]){__VA_ARGS__})

/* A count, then every slot as 16 bits. */
static void add_short_events(const struct build *build, const struct events *events)
{
    WORDS(build, events->count);
    for (size_t i = 0; i < PMU_SLOTS; i++)
        add_u16(build->request, events->ids[i]);
}

static uint32_t core_mask(int64_t cores)
{
    return cores >= 32 ? UINT32_MAX : (UINT32_C(1) << cores) - 1;
}

/* The builders. Each returns false if the channel is to be left out after all. */

static bool track_blob(const struct build *build)
{
    const uint32_t task_time = 0x86000001, firmware = 0x81000001, keypoints = 1, block_counts = 1;
    uint32_t copies = (build->settings->task_level ? task_time : 0) | (build->settings->task_tsfw ? firmware : 0);
    WORDS(build, build->request->period_ms, 0, 0, 0, 0, 0, keypoints, copies, block_counts);
    return true;
}

static bool ai_core_blob(const struct build *build)
{
    enum { ALMOST_FULL = 26214 };
    const struct events *events = &build->plan->cube.events;
    if (build->settings->pmu_mode == PMU_BY_SAMPLE)
        WORDS(build, 1, ALMOST_FULL, build->request->period_ms, core_mask(build->facts->ai_cores), events->count);
    else
        WORDS(build, 0, 0, 0, 0, events->count);
    for (size_t i = 0; i < PMU_SLOTS; i++)
        WORDS(build, events->ids[i]);
    WORDS(build, build->settings->wait_for_start);
    return true;
}

static bool hwts_blob(const struct build *build)
{
    WORDS(build, build->settings->wait_for_start);
    return true;
}

static bool training_blob(const struct build *build)
{
    WORDS(build, 0);
    return true;
}

static bool stars_blob(const struct build *build)
{
    const struct device_settings *settings = build->settings;
    const uint32_t tasks = 1, subtasks = 1, blocks = settings->task_block;
    WORDS(build, tasks, 0, 0, 0, 0, 0, subtasks, blocks, 0, settings->wait_for_start, 0);
    return true;
}

static bool ffts_blob(const struct build *build)
{
    enum { CUBE = 1, VECTOR = 2, BY_TASK = 1, BY_SAMPLE = 2, BY_BLOCK = 4, BY_SUBTASK = 8, ALL_CORES = 0 };
    uint32_t by_task = BY_TASK | (build->settings->task_block ? BY_BLOCK : 0);
    uint32_t type = BY_SUBTASK | (build->settings->pmu_mode == PMU_BY_SAMPLE ? BY_SAMPLE : by_task);
    WORDS(build, CUBE | VECTOR, type, build->request->period_ms, core_mask(build->facts->ai_cores));
    add_short_events(build, &build->plan->cube.events);
    WORDS(build, type, build->request->period_ms, core_mask(build->facts->vector_cores));
    add_short_events(build, &build->plan->vector.events);
    add_u16(build->request, build->settings->wait_for_start);
    add_u16(build->request, ALL_CORES);
    build->request->period_ms = 0;
    return true;
}

static bool soc_blob(const struct build *build)
{
    enum { ACCELERATOR_PERIOD_MS = 20 };
    const struct device_settings *settings = build->settings;
    uint32_t memory = settings->memory, links = settings->interconnect;
    uint32_t link_ms = links * period_ms(settings->interconnect_hz);
    WORDS(build, memory, memory * ACCELERATOR_PERIOD_MS, memory, memory * period_ms(settings->memory_hz));
    WORDS(build, links, link_ms, links, link_ms, 0, 0, 0, 0, 0, 0);
    return true;
}

static bool bandwidth_blob(const struct build *build)
{
    enum { EVENT_COUNT = 2, READS = 0, WRITES = 1 };
    const uint32_t any_master = UINT32_MAX;
    WORDS(build, build->request->period_ms, any_master, EVENT_COUNT, READS, WRITES);
    return true;
}

static bool llc_blob(const struct build *build)
{
    WORDS(build, build->request->period_ms, build->settings->llc_mode == LLC_READ ? 1 : 2);
    return true;
}

static bool ts_cpu_blob(const struct build *build)
{
    enum { EVENT_COUNT = 2, INSTRUCTIONS = 0x8, CYCLES = 0x11 };
    WORDS(build, build->request->period_ms, EVENT_COUNT, INSTRUCTIONS, CYCLES);
    return true;
}

static bool l2_blob(const struct build *build)
{
    const struct events *events = &build->facts->chip->l2_events;
    WORDS(build, events->count);
    for (uint32_t i = 0; i < events->count; i++)
        WORDS(build, events->ids[i]);
    return !build->plan->has_soc_pmu;
}

static bool soc_pmu_blob(const struct build *build)
{
    enum { L2_BLOCK = 1, SMMU_BLOCK = 2, DFX_BLOCK = 4, EVENT_BODY_BYTES = 20, DFX_BODY_BYTES = 12 };
    enum { TOTAL_AT = 2, DFX_REGISTER = 0x0E78, DFX_MASK = 0x3FFFFFFF };
    WORDS(build, 0, L2_BLOCK | EVENT_BODY_BYTES << 16);
    add_short_events(build, &build->facts->chip->l2_events);
    WORDS(build, SMMU_BLOCK | EVENT_BODY_BYTES << 16);
    add_short_events(build, &smmu_events);
    if (driver_get(NULL)->version >= FIRST_VERSION_WITH_SMMU_DFX)
        WORDS(build, DFX_BLOCK | DFX_BODY_BYTES << 16, 1, DFX_REGISTER, DFX_MASK);
    put_u16(build->request->blob, TOTAL_AT, build->request->blob_bytes);
    build->plan->has_soc_pmu = true;
    return true;
}

static bool process_memory_blob(const struct build *build)
{
    WORDS(build, build->request->period_ms, 0, 0, 0);
    return !build->settings->system_wide;
}

static bool device_memory_blob(const struct build *build)
{
    WORDS(build, build->request->period_ms, 0, 1, 0);
    return true;
}

static bool module_memory_blob(const struct build *build)
{
    WORDS(build, build->request->period_ms, driver_get(NULL)->host_khz != 0, 0, 0);
    return !build->settings->system_wide;
}

static bool frequency_blob(const struct build *build)
{
    const uint32_t version = 1;
    WORDS(build, build->request->period_ms, version);
    return true;
}

static bool qos_blob(const struct build *build)
{
    enum { STREAM_SLOTS = 20 };
    WORDS(build, build->request->period_ms, build->facts->qos_stream_count);
    build->request->period_ms = QOS_PERIOD_MS;
    memcpy(build->request->blob + build->request->blob_bytes, build->facts->qos_streams, QOS_STREAM_LIMIT);
    build->request->blob_bytes += STREAM_SLOTS;
    return build->facts->qos_stream_count > 0;
}

static bool instruction_blob(const struct build *build)
{
    WORDS(build, build->settings->instruction_cycles, 0);
    return true;
}

enum {
    RAW = 1,
    SAMPLER = CHANNEL_PERIPHERAL,
    TASK_PMU = CHANNEL_FLUSHED | CHANNEL_EXCLUSIVE,
    ON_SERVERS = ON_910 | ON_310P | ON_910B,
};

/* In the vendor's starting order. The driver's list has the last word on what a device offers. */
static const struct channel {
    uint32_t id;
    const char *stem;
    unsigned chips;
    uint32_t record_bytes, flags;
    enum purpose purpose;
    bool (*blob)(const struct build *build);
} catalogue[] = {
    {7, "ddr.data", ON_HWTS | ON_310B, 20, SAMPLER, FOR_MEMORY, bandwidth_blob},
    {1, "hbm.data", ON_SERVERS, 24, SAMPLER, FOR_MEMORY, bandwidth_blob},
    {8, "llc.data", ON_ALL, 24, SAMPLER | CHANNEL_EXCLUSIVE, FOR_MEMORY, llc_blob},
    {135, "dvpp.venc", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {136, "dvpp.jpege", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {137, "dvpp.vdec", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {138, "dvpp.jpegd", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {139, "dvpp.vpc", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {140, "dvpp.png", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {141, "dvpp.scd", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {6, "dvpp.data", ON_910 | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL},
    {4, "nic.data", ON_910 | ON_STARS, RAW, SAMPLER, FOR_IO, NULL},
    {3, "pcie.data", ON_SERVERS, 96, SAMPLER, FOR_INTERCONNECT, NULL},
    {9, "hccs.data", ON_SERVERS, RAW, SAMPLER, FOR_INTERCONNECT, NULL},
    {129, "roce.data", ON_910 | ON_910B, RAW, SAMPLER, FOR_IO, NULL},
    {130, "npu_mem.app", ON_ALL, 32, SAMPLER | CHANNEL_FLUSHED, FOR_MEMORY, process_memory_blob},
    {131, "npu_mem.data", ON_ALL, 32, SAMPLER | CHANNEL_FLUSHED, FOR_MEMORY, device_memory_blob},
    {142, "npu_module_mem.data", ON_ALL, 24, SAMPLER | CHANNEL_FLUSHED, FOR_MEMORY, module_memory_blob},
    {132, "lpmInfoConv.data", ON_910B, 888, SAMPLER, FOR_FREQUENCY, frequency_blob},
    {132, "lpmFreqConv.data", ON_310P | ON_310B, 888, SAMPLER, FOR_FREQUENCY, frequency_blob},
    {133, "qos.data", ON_910B, 64, SAMPLER, FOR_MEMORY, qos_blob},
    {143, "aicpu.data", ON_ALL, 256, SAMPLER | CHANNEL_FLUSHED | CHANNEL_AI_CPU, FOR_AI_CPU, NULL},
    {144, "aicpu.data", ON_ALL, 256, SAMPLER | CHANNEL_FLUSHED | CHANNEL_AI_CPU, FOR_AI_CPU, NULL},
    {10, "tscpu.data", ON_ALL, RAW, 0, FOR_CPU, ts_cpu_blob},
    {44, "ts_track.data", ON_ALL, 40, CHANNEL_FLUSHED, FOR_TRACK, track_blob},
    {43, "aicore.data", ON_HWTS, 128, TASK_PMU, FOR_TASK_PMU, ai_core_blob},
    {43, "aicore.data", ON_HWTS, 96, TASK_PMU, FOR_SAMPLED_PMU, ai_core_blob},
    {45, "hwts.data", ON_HWTS, 64, CHANNEL_FLUSHED, FOR_TASKS, hwts_blob},
    {46, "training_trace.data", ON_ALL, 20, CHANNEL_KEPT, FOR_TRAINING, training_blob},
    {SOC_PMU_CHANNEL, "socpmu.data", ON_910B, 80, 0, FOR_L2, soc_pmu_blob},
    {47, "l2_cache.data", ON_ALL, 72, CHANNEL_FLUSHED, FOR_L2, l2_blob},
    {50, "stars_soc.data", ON_STARS, 64, CHANNEL_FLUSHED, FOR_TASKS, stars_blob},
    {52, "stars_soc_profile.data", ON_STARS, 64, SAMPLER | CHANNEL_EXCLUSIVE, FOR_SOC, soc_blob},
    {53, "ffts_profile.data", ON_STARS, 128, TASK_PMU, FOR_TASK_PMU, ffts_blob},
    {54, "ffts_profile.data", ON_STARS, 96, CHANNEL_EXCLUSIVE, FOR_SAMPLED_PMU, ffts_blob},
};

static void list_wishes(struct wish *wishes, const struct device_settings *settings, const struct npu_model *chip,
                        bool pmu)
{
    enum { AI_CPU_PERIOD_MS = 10 };
    bool application = !settings->system_wide, tasks = application && settings->task_level;
    bool sampled = settings->pmu_mode == PMU_BY_SAMPLE;
    /* Collectives that run on the AI CPU report through its channels. */
    bool collectives = tasks && (chip_in(chip, ON_910B) || (chip_in(chip, ON_310P) && settings->task_level > TASKS_L0));
    wishes[FOR_TRACK] = (struct wish){application, period_ms(settings->cpu_hz), NULL};
    wishes[FOR_TASKS] = (struct wish){tasks, 0, "task-time"};
    wishes[FOR_SOC] = (struct wish){tasks || settings->memory || settings->interconnect, 0, NULL};
    wishes[FOR_TRAINING] = (struct wish){tasks && settings->training_trace, 0, NULL};
    wishes[FOR_TASK_PMU] = (struct wish){pmu && !sampled, 0, "ai-core"};
    wishes[FOR_SAMPLED_PMU] = (struct wish){pmu && sampled, period_ms(settings->pmu_hz), "aic-mode"};
    wishes[FOR_FREQUENCY] = (struct wish){pmu, FREQUENCY_PERIOD_MS, NULL};
    wishes[FOR_L2] = (struct wish){settings->l2, 0, "l2"};
    wishes[FOR_AI_CPU] = (struct wish){collectives || (application && settings->aicpu), AI_CPU_PERIOD_MS, NULL};
    wishes[FOR_MEMORY] = (struct wish){settings->memory, period_ms(settings->memory_hz), "sys-hardware-mem"};
    wishes[FOR_IO] = (struct wish){settings->io, period_ms(settings->io_hz), "sys-io-profiling"};
    wishes[FOR_INTERCONNECT] =
        (struct wish){settings->interconnect, period_ms(settings->interconnect_hz), "sys-interconnection-profiling"};
    wishes[FOR_DVPP] = (struct wish){settings->dvpp, period_ms(settings->dvpp_hz), "dvpp-profiling"};
    wishes[FOR_CPU] = (struct wish){settings->cpu, period_ms(settings->cpu_hz), "sys-cpu-profiling"};
    wishes[FOR_INSTRUCTIONS] = (struct wish){settings->instructions, 0, "instr-profiling"};
}

static void consider(struct build *build, const struct channel *channel, struct wish *wishes)
{
    struct wish *wish = &wishes[channel->purpose];
    bool offered = build->facts->offered[channel->id];
    /* The AI CPU's channels are listed only later, when its processes have registered them. */
    if (channel->flags & CHANNEL_AI_CPU && !build->facts->has_aicpu_over_hdc)
        offered = true;
    if (!wish->wanted || !offered || !chip_in(build->facts->chip, channel->chips))
        return;
    build->request = &build->plan->requests[build->plan->count];
    *build->request = (struct request){.channel = channel->id,
                                       .flags = channel->flags,
                                       .period_ms = wish->period_ms,
                                       .record_bytes = channel->record_bytes};
    snprintf(build->request->stem, STEM_BYTES, "%s", channel->stem);
    if (channel->blob && !channel->blob(build))
        return;
    build->plan->count++;
    wish->option = NULL;
}

enum { INSTRUCTION_CHANNELS = 75 };
_Static_assert(COUNT_OF(catalogue) + INSTRUCTION_CHANNELS <= PLAN_LIMIT, "a plan holds every channel");

/* Three channels to a group of cores, numbered through three ranges of ids. */
static void consider_instructions(struct build *build, struct wish *wishes)
{
    static const uint32_t ranges[][2] = {{11, 42}, {55, 84}, {86, 98}};
    static const char *const cores[] = {"aic", "aiv0", "aiv1"};
    unsigned index = 0;
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        for (uint32_t id = ranges[i][0]; id <= ranges[i][1]; id++, index++) {
            char stem[STEM_BYTES];
            snprintf(stem, sizeof stem, "instr.group_%u_%s", index / 3, cores[index % 3]);
            consider(build, &(struct channel){id, stem, ON_910B, RAW, 0, FOR_INSTRUCTIONS, instruction_blob}, wishes);
        }
    }
}

static void note_unmet(struct plan *plan, const char *option)
{
    size_t length = strlen(plan->unmet);
    snprintf(plan->unmet + length, sizeof plan->unmet - length, "%s--%s", length ? ", " : "", option);
}

void plan_make(struct plan *plan, const struct device_settings *settings, const struct device_facts *facts)
{
    *plan = (struct plan){.flush_interval_ns = settings->flush_interval_ms * MILLISECOND_NS};
    struct error ignored;
    plan->has_pmu =
        settings->ai_core && !pmu_choose(facts->chip, settings->metrics, &plan->cube, &plan->vector, &ignored);
    if (settings->ai_core && !plan->has_pmu)
        note_unmet(plan, "aic-metrics");
    if (settings->task_block && !facts->chip->stars)
        note_unmet(plan, "task-block");

    struct wish wishes[PURPOSE_COUNT];
    list_wishes(wishes, settings, facts->chip, plan->has_pmu);
    struct build build = {settings, facts, plan, NULL};
    for (size_t i = 0; i < COUNT_OF(catalogue); i++)
        consider(&build, &catalogue[i], wishes);
    consider_instructions(&build, wishes);
    for (size_t i = 0; i < PURPOSE_COUNT; i++)
        if (wishes[i].wanted && wishes[i].option)
            note_unmet(plan, wishes[i].option);
}

int request_start(const struct request *request, uint32_t device)
{
    struct start_parameters parameters = {
        .channel_type = request->flags & CHANNEL_PERIPHERAL ? 1 : 0,
        .period_ms = request->period_ms,
        .real_time = 1,
        .blob = request->blob_bytes ? request->blob : NULL,
        .blob_bytes = request->blob_bytes,
    };
    return driver_get(NULL)->start(device, request->channel, &parameters);
}
