#include "channels/catalogue.h"

#include <stdio.h>

#include "channels/blobs.h"
#include "channels/os_samplers.h"
#include "channels/threads.h"
#include "common/bytes.h"

enum { FREQUENCY_PERIOD_MS = 100, AI_CPU_PERIOD_MS = 10, FAST_AI_CPU_PERIOD_MS = 5, OS_SAMPLERS_PERIOD_MS = 40 };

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
    FOR_UNIFIED_BUS,
    FOR_COLLECTIVE_UNIT,
    FOR_DVPP,
    FOR_CPU,
    FOR_OS,
    FOR_INSTRUCTIONS,
    PURPOSE_COUNT
};

struct wish {
    bool wanted;
    uint32_t period_ms;
    const char *option; /* NULL if the channel is only taken where it is found */
};

enum {
    RAW = 1, /* the record size where no layout is known */
    SAMPLER = CHANNEL_PERIPHERAL,
    AI_CPU = SAMPLER | CHANNEL_FLUSHED | CHANNEL_AI_CPU,
    TASK_PMU = CHANNEL_FLUSHED | CHANNEL_EXCLUSIVE,
    ON_STARS_SERVERS = ON_910B | ON_950_FAMILY,
    ON_SERVERS = ON_910 | ON_310P | ON_STARS_SERVERS,
};

/* A row is the id, the file's stem, the chips, the record size, the flags, the purpose and the blob. */
#define CHANNEL(number, name, on, size, traits, why, builder)                                                       \
    {                                                                                                               \
        .id = (number), .stem = (name), .chips = (on), .record_bytes = (size), .flags = (traits), .purpose = (why), \
        .blob = (builder)                                                                                           \
    }

/* In the vendor's starting order. The driver's list has the last word on what a device offers. */
static const struct channel {
    uint32_t id;
    const char *stem;
    unsigned chips;
    uint32_t record_bytes, flags;
    enum purpose purpose;
    blob_builder *blob; /* NULL for a channel without one */
} catalogue[] = {
    CHANNEL(7, "ddr.data", ON_HWTS | ON_310B, 20, SAMPLER, FOR_MEMORY, bandwidth_blob),
    CHANNEL(1, "hbm.data", ON_SERVERS, 24, SAMPLER, FOR_MEMORY, bandwidth_blob),
    CHANNEL(8, "llc.data", ON_ALL, 24, SAMPLER | CHANNEL_EXCLUSIVE, FOR_MEMORY, llc_blob),
    CHANNEL(135, "dvpp.venc", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(136, "dvpp.jpege", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(137, "dvpp.vdec", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(138, "dvpp.jpegd", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(139, "dvpp.vpc", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(140, "dvpp.png", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(141, "dvpp.scd", ON_310P | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(6, "dvpp.data", ON_910 | ON_STARS, RAW, SAMPLER, FOR_DVPP, NULL),
    CHANNEL(4, "nic.data", ON_910 | ON_STARS, RAW, SAMPLER, FOR_IO, NULL),
    CHANNEL(3, "pcie.data", ON_SERVERS, 96, SAMPLER, FOR_INTERCONNECT, NULL),
    CHANNEL(9, "hccs.data", ON_SERVERS, RAW, SAMPLER, FOR_INTERCONNECT, NULL),
    CHANNEL(146, "ub.data", ON_950_FAMILY, 128, SAMPLER, FOR_UNIFIED_BUS, NULL),
    CHANNEL(129, "roce.data", ON_910 | ON_STARS_SERVERS, RAW, SAMPLER, FOR_IO, NULL),
    CHANNEL(130, "npu_mem.app", ON_ALL, 32, SAMPLER | CHANNEL_FLUSHED, FOR_MEMORY, process_memory_blob),
    CHANNEL(131, "npu_mem.data", ON_ALL, 32, SAMPLER | CHANNEL_FLUSHED, FOR_MEMORY, device_memory_blob),
    CHANNEL(142, "npu_module_mem.data", ON_ALL, 24, SAMPLER | CHANNEL_FLUSHED, FOR_MEMORY, module_memory_blob),
    CHANNEL(132, "lpmInfoConv.data", ON_910B, 888, SAMPLER, FOR_FREQUENCY, frequency_blob),
    CHANNEL(132, "lpmFreqConv.data", ON_310P | ON_310B | ON_950_FAMILY, 888, SAMPLER, FOR_FREQUENCY, frequency_blob),
    CHANNEL(133, "qos.data", ON_STARS_SERVERS, 64, SAMPLER, FOR_MEMORY, qos_blob),
    CHANNEL(AICPU_CHANNEL, "aicpu.data", ON_ALL, 256, AI_CPU, FOR_AI_CPU, NULL),
    CHANNEL(CUSTOM_AICPU_CHANNEL, "aicpu.data", ON_ALL, 256, AI_CPU, FOR_AI_CPU, NULL),
    CHANNEL(147, "ccu0.instr", ON_950_FAMILY, 64, 0, FOR_COLLECTIVE_UNIT, NULL),
    CHANNEL(149, "ccu1.instr", ON_950_FAMILY, 64, 0, FOR_COLLECTIVE_UNIT, NULL),
    CHANNEL(148, "ccu0.stat", ON_950_FAMILY, 2816, 0, FOR_COLLECTIVE_UNIT, NULL),
    CHANNEL(151, "ccu1.stat", ON_950_FAMILY, 2816, 0, FOR_COLLECTIVE_UNIT, NULL),
    CHANNEL(10, "tscpu.data", ON_ALL, RAW, 0, FOR_CPU, ts_cpu_blob),
    CHANNEL(44, "ts_track.data", ON_ALL, 40, CHANNEL_FLUSHED, FOR_TRACK, track_blob),
    CHANNEL(43, "aicore.data", ON_HWTS, 128, TASK_PMU, FOR_TASK_PMU, ai_core_blob),
    CHANNEL(43, "aicore.data", ON_HWTS, 96, TASK_PMU, FOR_SAMPLED_PMU, ai_core_blob),
    CHANNEL(45, "hwts.data", ON_HWTS, 64, CHANNEL_FLUSHED, FOR_TASKS, hwts_blob),
    CHANNEL(46, "training_trace.data", ON_ALL, 20, CHANNEL_KEPT, FOR_TRAINING, training_blob),
    CHANNEL(134, "socpmu.data", ON_STARS_SERVERS, 80, 0, FOR_L2, soc_pmu_blob),
    CHANNEL(47, "l2_cache.data", ON_ALL, 72, CHANNEL_FLUSHED, FOR_L2, l2_blob),
    CHANNEL(50, "stars_soc.data", ON_FIRST_STARS, 64, CHANNEL_FLUSHED, FOR_TASKS, stars_blob),
    CHANNEL(50, "stars_soc.data", ON_950_FAMILY, 32, CHANNEL_FLUSHED, FOR_TASKS, stars_blob),
    CHANNEL(52, "stars_soc_profile.data", ON_STARS, 64, SAMPLER | CHANNEL_EXCLUSIVE, FOR_SOC, soc_blob),
    CHANNEL(53, "ffts_profile.data", ON_STARS, 128, TASK_PMU, FOR_TASK_PMU, ffts_blob),
    CHANNEL(54, "ffts_profile.data", ON_FIRST_STARS, 96, CHANNEL_EXCLUSIVE, FOR_SAMPLED_PMU, ffts_blob),
    CHANNEL(54, "ffts_profile.data", ON_950_FAMILY, 112, CHANNEL_EXCLUSIVE, FOR_SAMPLED_PMU, ffts_blob),
    CHANNEL(OS_SAMPLERS_CHANNEL, "adprof.data", ON_SERVERS, OS_PACKET_BYTES, SAMPLER | CHANNEL_EXCLUSIVE, FOR_OS,
            os_samplers_blob),
};

static uint32_t ai_cpu_period_ms(const struct npu_model *chip)
{
    if (chip_in(chip, ON_950) && driver_get(NULL)->version >= FIRST_VERSION_WITH_FAST_AICPU)
        return FAST_AI_CPU_PERIOD_MS;
    return AI_CPU_PERIOD_MS;
}

/* What the 950 family adds to the wishes of every chip, and what it changes in them. */
static void list_950_wishes(struct wish *wishes, const struct device_settings *settings)
{
    wishes[FOR_TRACK].period_ms = 0;
    wishes[FOR_SOC].wanted = settings->low_power || settings->memory || settings->interconnect;
    /* The unified bus (UB) joins both chips and nodes, so either option asks for it. */
    const struct wish *links = &wishes[settings->interconnect ? FOR_INTERCONNECT : FOR_IO];
    wishes[FOR_UNIFIED_BUS] = (struct wish){.wanted = links->wanted, .period_ms = links->period_ms};
    /* Each die has a unit that runs collectives, the CCU. */
    wishes[FOR_COLLECTIVE_UNIT].wanted = wishes[FOR_TASKS].wanted && settings->task_level >= TASKS_L1;
}

static void list_wishes(struct wish *wishes, const struct device_settings *settings, const struct npu_model *chip,
                        bool pmu)
{
    bool application = !settings->system_wide, tasks = application && settings->task_level;
    bool sampled = settings->pmu_mode == PMU_BY_SAMPLE;
    /* Collectives that run on the AI CPU report through its channels. */
    bool collectives =
        tasks && (chip_in(chip, ON_STARS_SERVERS) || (chip_in(chip, ON_310P) && settings->task_level > TASKS_L0));
    wishes[FOR_TRACK] = (struct wish){.wanted = application, .period_ms = period_ms(settings->cpu_hz)};
    wishes[FOR_TASKS] = (struct wish){.wanted = tasks, .option = "task-time"};
    wishes[FOR_SOC] = (struct wish){.wanted = tasks || settings->memory || settings->interconnect};
    wishes[FOR_TRAINING] = (struct wish){.wanted = tasks && settings->training_trace};
    wishes[FOR_TASK_PMU] = (struct wish){.wanted = pmu && !sampled, .option = "ai-core"};
    wishes[FOR_SAMPLED_PMU] =
        (struct wish){.wanted = pmu && sampled, .period_ms = period_ms(settings->pmu_hz), .option = "aic-mode"};
    wishes[FOR_FREQUENCY] = (struct wish){.wanted = pmu, .period_ms = FREQUENCY_PERIOD_MS};
    wishes[FOR_L2] = (struct wish){.wanted = settings->l2, .option = "l2"};
    wishes[FOR_AI_CPU] =
        (struct wish){.wanted = collectives || (application && settings->aicpu), .period_ms = ai_cpu_period_ms(chip)};
    wishes[FOR_MEMORY] = (struct wish){
        .wanted = settings->memory, .period_ms = period_ms(usual_memory_hz(settings)), .option = "sys-hardware-mem"};
    wishes[FOR_IO] =
        (struct wish){.wanted = settings->io, .period_ms = period_ms(settings->io_hz), .option = "sys-io-profiling"};
    wishes[FOR_INTERCONNECT] = (struct wish){.wanted = settings->interconnect,
                                             .period_ms = period_ms(settings->interconnect_hz),
                                             .option = "sys-interconnection-profiling"};
    wishes[FOR_DVPP] =
        (struct wish){.wanted = settings->dvpp, .period_ms = period_ms(settings->dvpp_hz), .option = "dvpp-profiling"};
    wishes[FOR_CPU] =
        (struct wish){.wanted = settings->cpu, .period_ms = period_ms(settings->cpu_hz), .option = "sys-cpu-profiling"};
    wishes[FOR_OS] = (struct wish){.wanted = settings->cpu || settings->os_totals || settings->os_processes,
                                   .period_ms = OS_SAMPLERS_PERIOD_MS};
    wishes[FOR_INSTRUCTIONS] = (struct wish){.wanted = settings->instructions, .option = "instr-profiling"};
    if (chip_in(chip, ON_950_FAMILY))
        list_950_wishes(wishes, settings);
}

static void consider(struct blob_inputs *inputs, const struct channel *channel, struct wish *wishes)
{
    struct wish *wish = &wishes[channel->purpose];
    bool offered = inputs->facts->offered[channel->id];
    /* These channels are listed only later, when their processes on the device have registered them. */
    bool is_late = channel->flags & CHANNEL_AI_CPU || channel->id == OS_SAMPLERS_CHANNEL;
    if (is_late && !inputs->facts->has_aicpu_over_hdc)
        offered = true;
    if (!wish->wanted || !offered || !chip_in(inputs->facts->chip, channel->chips))
        return;
    inputs->request = &inputs->plan->requests[inputs->plan->count];
    *inputs->request = (struct request){.channel = channel->id,
                                        .flags = channel->flags,
                                        .period_ms = wish->period_ms,
                                        .record_bytes = channel->record_bytes};
    snprintf(inputs->request->stem, STEM_BYTES, "%s", channel->stem);
    if (channel->blob && !channel->blob(inputs))
        return;
    inputs->plan->count++;
    wish->option = NULL;
    /* A 950 need have no other link than its unified bus. */
    if (channel->purpose == FOR_UNIFIED_BUS)
        wishes[FOR_IO].option = wishes[FOR_INTERCONNECT].option = NULL;
}

enum { INSTRUCTION_CHANNELS = 75 };
_Static_assert(COUNT_OF(catalogue) + INSTRUCTION_CHANNELS <= PLAN_LIMIT, "a plan holds every channel");

static void consider_instruction_channel(struct blob_inputs *inputs, uint32_t id, struct wish *wishes)
{
    static const char *const cores[CORES_OF_GROUP] = {"aic", "aiv0", "aiv1"};
    unsigned group = inputs->index / CORES_OF_GROUP;
    const char *core = cores[inputs->index % CORES_OF_GROUP];
    char stem[STEM_BYTES];
    snprintf(stem, sizeof stem, "instr.group_%u_%s", group, core);
    struct channel of_910b = CHANNEL(id, stem, ON_910B, RAW, 0, FOR_INSTRUCTIONS, instruction_blob);
    consider(inputs, &of_910b, wishes);
    snprintf(stem, sizeof stem, "instr.biu_perf_group%u_%s", group, core);
    struct channel of_950 = CHANNEL(id, stem, ON_950_FAMILY, 4, 0, FOR_INSTRUCTIONS, bus_trace_blob);
    consider(inputs, &of_950, wishes);
}

/* The channels are numbered through three ranges of ids. */
static void consider_instructions(struct blob_inputs *inputs, struct wish *wishes)
{
    static const uint32_t ranges[][2] = {{11, 42}, {55, 84}, {86, 98}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        for (uint32_t id = ranges[i][0]; id <= ranges[i][1]; id++, inputs->index++)
            consider_instruction_channel(inputs, id, wishes);
    }
}

static void add_unmet(struct plan *plan, const char *option)
{
    size_t length = strlen(plan->unmet);
    snprintf(plan->unmet + length, sizeof plan->unmet - length, "%s--%s", length ? ", " : "", option);
}

/* Three options share their channel. */
static void add_unmet_os_samplers(struct plan *plan, const struct device_settings *settings)
{
    if (settings->os_totals)
        add_unmet(plan, "sys-profiling");
    if (settings->os_processes)
        add_unmet(plan, "sys-pid-profiling");
    if (settings->cpu)
        add_unmet(plan, "sys-cpu-profiling of the control CPUs and AI CPUs");
}

const struct request *plan_request(const struct plan *plan, uint32_t channel)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->requests[i].channel == channel)
            return &plan->requests[i];
    }
    return NULL;
}

void plan_make(struct plan *plan, const struct device_settings *settings, const struct device_facts *facts)
{
    *plan = (struct plan){.flush_interval_ns = settings->flush_interval_ms * MILLISECOND_NS};
    struct error ignored;
    plan->has_pmu =
        settings->ai_core && !pmu_choose(facts->chip, settings->metrics, &plan->cube, &plan->vector, &ignored);
    if (settings->ai_core && !plan->has_pmu)
        add_unmet(plan, "aic-metrics");
    if (settings->task_block && !facts->chip->stars)
        add_unmet(plan, "task-block");
    if (settings->memory && settings->memory_hz > USUAL_MEMORY_LIMIT_HZ && !chip_in(facts->chip, ON_950_FAMILY))
        add_unmet(plan, "sys-hardware-mem-freq above 100");

    struct wish wishes[PURPOSE_COUNT] = {0};
    list_wishes(wishes, settings, facts->chip, plan->has_pmu);
    struct blob_inputs inputs = {.settings = settings, .facts = facts, .plan = plan};
    for (size_t i = 0; i < COUNT_OF(catalogue); i++)
        consider(&inputs, &catalogue[i], wishes);
    consider_instructions(&inputs, wishes);
    for (size_t i = 0; i < PURPOSE_COUNT; i++)
        if (wishes[i].wanted && wishes[i].option)
            add_unmet(plan, wishes[i].option);
    if (!plan_request(plan, OS_SAMPLERS_CHANNEL))
        add_unmet_os_samplers(plan, settings);
}

int request_start(const struct request *request, uint32_t device)
{
    enum { TYPE_SCHEDULER, TYPE_PERIPHERAL };
    struct start_parameters parameters = {
        .channel_type = request->flags & CHANNEL_PERIPHERAL ? TYPE_PERIPHERAL : TYPE_SCHEDULER,
        .period_ms = request->period_ms,
        .real_time = 1,
        .blob_bytes = request->blob_bytes,
    };
    if (request->blob_bytes)
        parameters.blob = request->blob;
    return driver_get(NULL)->start(device, request->channel, &parameters);
}
