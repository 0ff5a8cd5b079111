#include "collector/options.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/bytes.h"

#define AT(field) offsetof(struct options, field)
#define SWITCH(field, initial) OPTION_SWITCH, AT(field), "on|off", initial
#define CHOICE(field, values, initial) OPTION_CHOICE, AT(field), values, initial
#define RATE(field, initial) OPTION_RATE, AT(field), "HZ", initial
#define LIST(field) OPTION_TEXT, AT(field), "LIST", NULL

enum { SWITCH_AI_CORE = 0x4, SWITCH_TRAINING = 0x40, SWITCH_GE_L0 = 0x200, SWITCH_GE_L1 = 0x1000000 };
enum { SWITCH_TASK_TRACK = 0x4000000, SWITCH_VECTOR_CORE = 0x20000000 };
#define SWITCH_TYPE_FILTER (UINT64_C(1) << 33)
#define SWITCH_SHAPES (UINT64_C(1) << 35)
/* Operator details, AI CPU models and model loads: every start has them. */
#define SWITCHES_ALWAYS UINT64_C(0xC000000080000000)

static const uint64_t level_switches[] = {
    [TASKS_L0] = 0x800, [TASKS_L1] = 0x2, [TASKS_L2] = 0x2000, [TASKS_L3] = 0x8000};

/* clang-format off */
const struct option option_table[] = {
    {"output", IN_BOTH, OPTION_TEXT, AT(output), "DIR", NULL,
     "the folder in which captures are made", .most = PATH_MAX - 256, .sample_key = "result_dir"},
    {"export", IN_BOTH, SWITCH(export, "on"), "export the captures at the end", .least = 0},
    {"storage-limit", IN_BOTH, OPTION_MEGABYTES, AT(storage_limit_mb), "SIZE", NULL,
     "remove a capture's oldest slices to keep it within this size", 200, UINT32_MAX, .sample_key = "storageLimit"},
    {"compress", IN_BOTH, SWITCH(compress, "off"), "write zstd slices, which only npuprof reads", .least = 0},
    {"buffer-size", IN_BOTH, OPTION_MEGABYTES, AT(buffer_mb), "SIZE", "256MB",
     "the most memory for data that waits for the disk", .least = 4, 65536},
    {"when-full", IN_PROGRAM, CHOICE(when_full, "drop|wait", "drop"),
     "with full buffers, drop and count host records, or make the caller wait", .least = 0},
    {"flush-interval", IN_BOTH, OPTION_NUMBER, AT(device.flush_interval_ms), "MS", "100",
     "how often the device is asked for what it holds; 0 is never", .least = 0, 60000},

    {"delay", IN_PROGRAM, OPTION_NUMBER, AT(delay_s), "SECONDS", NULL,
     "start this long after CANN is initialised", 1, UINT32_MAX, .sample_key = "delayTime"},
    {"duration", IN_BOTH, OPTION_NUMBER, AT(duration_s), "SECONDS", NULL,
     "stop after this long", 1, UINT32_MAX, .sample_key = "durationTime"},
    {"steps", IN_PROGRAM, OPTION_RANGE, AT(steps), "FIRST-LAST", NULL,
     "collect only these steps, counted from 1", .least = 1, UINT32_MAX},
    {"dynamic", IN_PROGRAM, SWITCH(dynamic, "off"), "wait for npuprof ctl to start and stop collection", .least = 0},

    {"task-time", IN_PROGRAM, CHOICE(device.task_level, "off|l0|l1|l2|l3|on", "l1"),
     "device tasks; l1, which is on, adds operator types and shapes to l0", .least = 0},
    {"ascendcl", IN_PROGRAM, SWITCH(ascendcl, "on"), "ACL calls", .sample_key = "acl", 0x1},
    {"runtime-api", IN_PROGRAM, SWITCH(runtime_api, "off"), "runtime calls", .sample_key = "runtimeApi", 0x100},
    {"ge-api", IN_PROGRAM, CHOICE(ge_level, "off|l0|l1", "off"), "graph engine calls", .sample_key = "geApi"},
    {"hccl", IN_PROGRAM, SWITCH(hccl, "off"), "details of collectives", .sample_key = "hcclTrace", 0x20},
    {"aicpu", IN_PROGRAM, SWITCH(device.aicpu, "off"), "details of AI CPU operators", .sample_key = "aicpuTrace", 0x8},
    {"training-trace", IN_PROGRAM, SWITCH(device.training_trace, "on"), "step marks of graph execution",
     .sample_key = "ts_fw_training"},
    {"task-memory", IN_PROGRAM, SWITCH(task_memory, "off"), "memory that operators take and release",
     .sample_key = "taskMemory", 0x1000},
    {"task-tsfw", IN_PROGRAM, SWITCH(device.task_tsfw, "off"), "the scheduler firmware's own tasks",
     .sample_key = "taskTsfw", 0x400},
    {"task-block", IN_PROGRAM, CHOICE(device.task_block, "off|all", "off"), "each block of a task (910B, 310B)",
     .least = 0},
    {"aicore-shape", IN_PROGRAM, SWITCH(aicore_shape, "off"), "shapes at task time l0", .sample_key = "aicoreShape",
     SWITCH_SHAPES},
    {"optype", IN_PROGRAM, LIST(operator_types), "operator types for CANN to single out", .most = 256, "opType"},
    {"msproftx", IN_PROGRAM, SWITCH(msproftx, "off"), "mstx and msproftx marks and ranges", .sample_key = "msproftx",
     0x80},
    {"mstx-domain-include", IN_PROGRAM, LIST(included_domains), "keep only the marks of these domains",
     .most = LIST_TEXT_BYTES - 1, "mstxDomainInclude"},
    {"mstx-domain-exclude", IN_PROGRAM, LIST(excluded_domains), "leave out the marks of these domains",
     .most = LIST_TEXT_BYTES - 1, "mstxDomainExclude"},

    {"ai-core", IN_BOTH, SWITCH(device.ai_core, "on"), "AI core PMU counters", .sample_key = "ai_core_profiling",
     SWITCH_AI_CORE},
    {"aic-mode", IN_BOTH, CHOICE(device.pmu_mode, "task-based|sample-based", "task-based"),
     "count for each task, or by sampling", .sample_key = "ai_core_profiling_mode"},
    {"aic-metrics", IN_BOTH, OPTION_METRICS, AT(device.metrics), "GROUP", NULL,
     "the metric group, or Custom:EVENT,...", .most = METRICS_TEXT_BYTES - 2, "ai_core_metrics"},
    {"aic-freq", IN_BOTH, RATE(device.pmu_hz, "100"), "the rate of PMU samples", 1, 100,
     .sample_key = "aicore_sampling_interval"},
    {"l2", IN_PROGRAM, SWITCH(device.l2, "off"), "L2 cache counters", .sample_key = "l2CacheTaskProfiling", 0x10},
    {"instr-profiling", IN_PROGRAM, SWITCH(device.instructions, "off"), "the instruction trace (910B)",
     .sample_key = "instrProfiling", 0x800000},
    {"instr-profiling-freq", IN_PROGRAM, OPTION_NUMBER, AT(device.instruction_cycles), "CYCLES", "1000",
     "the period of the instruction trace", 300, 30000, .sample_key = "instrProfilingFreq"},

    {"sys-hardware-mem", IN_BOTH, SWITCH(device.memory, "off"), "device memory use, and HBM, DDR, LLC and QoS traffic",
     .sample_key = "hardware_mem"},
    {"sys-hardware-mem-freq", IN_BOTH, RATE(device.memory_hz, "50"), "the rate of memory samples", 1, 100,
     .sample_key = "memInterval"},
    {"llc-profiling", IN_BOTH, CHOICE(device.llc_mode, "read|write", "read"), "which LLC traffic to count",
     .sample_key = "llc_profiling"},
    {"sys-io-profiling", IN_BOTH, SWITCH(device.io, "off"), "NIC and RoCE traffic", .sample_key = "io_profiling"},
    {"sys-io-sampling-freq", IN_BOTH, RATE(device.io_hz, "100"), "the rate of NIC and RoCE samples", 1, 100,
     .sample_key = "io_sampling_interval"},
    {"sys-interconnection-profiling", IN_BOTH, SWITCH(device.interconnect, "off"), "PCIe and HCCS traffic",
     .sample_key = "interconnection_profiling"},
    {"sys-interconnection-freq", IN_BOTH, RATE(device.interconnect_hz, "50"), "the rate of PCIe and HCCS samples", 1,
     50, .sample_key = "interconnection_sampling_interval"},
    {"dvpp-profiling", IN_BOTH, SWITCH(device.dvpp, "off"), "the media engines", .sample_key = "dvpp_profiling"},
    {"dvpp-freq", IN_BOTH, RATE(device.dvpp_hz, "50"), "the rate of media engine samples", 1, 100,
     .sample_key = "dvpp_sampling_interval"},
    {"sys-cpu-profiling", IN_BOTH, SWITCH(device.cpu, "off"), "the scheduler CPU's PMU, and no other device CPU's",
     .sample_key = "cpu_profiling"},
    {"sys-cpu-freq", IN_BOTH, RATE(device.cpu_hz, "50"), "the rate of scheduler CPU samples", 1, 50,
     .sample_key = "cpu_sampling_interval"},

    {"host-sys", IN_BOTH, OPTION_SET, AT(process_samplers), "cpu|mem|network", NULL,
     "sample the process on the host", .sample_key = "host_sys"},
    {"host-sys-pid", IN_SYSTEM, OPTION_NUMBER, AT(sampled_pid), "PID", NULL, "the process for --host-sys", .least = 1,
     INT32_MAX},
    {"host-sys-usage", IN_BOTH, OPTION_SET, AT(system_samplers), "cpu|mem", NULL,
     "sample the host's totals, without a list of processes", .sample_key = "hostSysUsage"},
    {"host-sys-usage-freq", IN_BOTH, RATE(sampler_hz, "50"), "the rate of host samples", 1, 50,
     .sample_key = "hostProfilingSamplingInterval"},
    {0},
};
/* clang-format on */

#define NEEDS_CHANNEL_145 "it needs channel 145, which only the vendor's closed libtsdclient.so can start"
#define ONLY_MDC "it is for the automotive chips; elsewhere vector cores follow the --aic-* options"
#define ONLY_950 "it is for the Ascend 950, which the collector does not drive"

const struct refusal refused_options[] = {
    {"sys-profiling", NEEDS_CHANNEL_145},
    {"sys-sampling-freq", NEEDS_CHANNEL_145},
    {"sys-pid-profiling", NEEDS_CHANNEL_145},
    {"sys-pid-sampling-freq", NEEDS_CHANNEL_145},
    {"ai-vector-core", ONLY_MDC},
    {"aiv-mode", ONLY_MDC},
    {"aiv-metrics", ONLY_MDC},
    {"aiv-freq", ONLY_MDC},
    {"sys-lp", ONLY_950},
    {"sys-lp-freq", ONLY_950},
    {"nts-metrics", "its channel is not published"},
    {"npu-events", "--l2 counts the standard events"},
    {"sys-mem-serviceflow", "--sys-hardware-mem samples the first eight QoS streams"},
    {"model-execution", "CANN no longer acts on it; see --ge-api"},
    {0},
};

static bool same_name(const char *flag, const char *name)
{
    for (; *flag && (*flag == *name || (*flag == '-' && *name == '_')); flag++)
        name++;
    return !*flag && !*name;
}

const struct option *option_find(const char *name, struct error *error)
{
    for (const struct option *option = option_table; option->name; option++)
        if (same_name(option->name, name))
            return option;
    *error = (struct error){""};
    for (const struct refusal *refusal = refused_options; refusal->name; refusal++)
        if (same_name(refusal->name, name))
            error_write(error, 0, "not supported: %s", refusal->reason);
    return NULL;
}

/* The index of a word among those joined by `separator`, or -1. */
static int index_in(const char *words, char separator, const char *word, size_t length)
{
    for (int index = 0;; index++) {
        const char *end = strchrnul(words, separator);
        if ((size_t)(end - words) == length && memcmp(words, word, length) == 0)
            return index;
        if (!*end)
            return -1;
        words = end + 1;
    }
}

bool list_has(const char *list, const char *item, size_t length)
{
    return length && index_in(list, ',', item, length) >= 0;
}

static int set_choice(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    int index = index_in(option->values, '|', text, strlen(text));
    if (index < 0)
        return error_set(error, "expected %s", option->values);
    if (option->type == OPTION_SWITCH)
        *field = index == 0;
    else
        *field = strcmp(text, "on") == 0 ? TASKS_L1 : (uint64_t)index;
    return 0;
}

/* The items that are known count even if another is not. */
static int set_items(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    int result = 0;
    for (*field = 0; *text; text += *text == ',') {
        int length = strcspn(text, ","), index = index_in(option->values, '|', text, length);
        if (index < 0)
            result = error_set(error, "%.*s is not supported; expected a comma-separated list of %s", length, text,
                               option->values);
        else
            *field |= 1u << index;
        text += length;
    }
    return result;
}

static int set_number(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    const char *unit = option->type == OPTION_MEGABYTES ? "MB" : "";
    uint64_t value;
    if (!scan_u64(&text, &value) || strcmp(text, unit) != 0 || value < option->least || value > option->most)
        return error_set(error, "expected %s from %" PRIu64 "%s to %" PRIu64 "%s", *unit ? "a size" : "a whole number",
                         option->least, unit, option->most, unit);
    *field = value;
    return 0;
}

static int set_range(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    uint64_t first = 0, last;
    bool sound = scan_u64(&text, &first);
    last = first;
    if (!sound || (*text && (*text != '-' || !parse_u64(text + 1, &last))) || first < option->least || last < first ||
        last > option->most)
        return error_set(error, "expected a step or a range of steps from 1 on, such as 10-12");
    field[0] = first;
    field[1] = last;
    return 0;
}

static int set_text(const struct option *option, const char *text, char *field, struct error *error)
{
    struct pmu_choice cube, vector;
    if (strlen(text) > option->most)
        return error_set(error, "expected at most %" PRIu64 " characters", option->most);
    if (option->type == OPTION_METRICS && pmu_choose(NULL, text, &cube, &vector, error))
        return -1;
    memcpy(field, text, strlen(text) + 1);
    return 0;
}

int option_set(struct options *options, const struct option *option, const char *text, struct error *error)
{
    uint64_t *field = option_field(options, option);
    switch (option->type) {
    case OPTION_SWITCH:
    case OPTION_CHOICE:
        return set_choice(option, text, field, error);
    case OPTION_SET:
        return set_items(option, text, field, error);
    case OPTION_RANGE:
        return set_range(option, text, field, error);
    case OPTION_TEXT:
    case OPTION_METRICS:
        return set_text(option, text, (char *)options + option->offset, error);
    default:
        return set_number(option, text, field, error);
    }
}

void options_put(struct options *options, const char *name, const char *text)
{
    struct error ignored;
    const struct option *option = option_find(name, &ignored);
    if (option)
        option_set(options, option, text, &ignored);
}

void options_init(struct options *options)
{
    struct error ignored;
    *options = (struct options){0};
    for (const struct option *option = option_table; option->name; option++)
        if (option->initial)
            option_set(options, option, option->initial, &ignored);
}

int options_check(const struct options *options, struct error *error)
{
    bool timed = options->delay_s || options->duration_s,
         filtered = *options->included_domains || *options->excluded_domains;
    if (timed + (options->steps[0] != 0) + options->dynamic > 1)
        return error_set(error, "choose one kind of window: delay and duration, steps, or dynamic");
    if (*options->included_domains && *options->excluded_domains)
        return error_set(error, "give mstx-domain-include or mstx-domain-exclude, not both");
    if (filtered && !options->msproftx)
        return error_set(error, "a list of mstx domains needs msproftx on");
    if (options->aicore_shape && options->device.task_level != TASKS_L0)
        return error_set(error, "aicore-shape needs task-time l0; the higher levels have shapes anyway");
    return 0;
}

uint64_t options_switches(const struct options *options)
{
    const struct device_settings *device = &options->device;
    uint64_t switches = SWITCHES_ALWAYS | options->api_switches;
    for (const struct option *option = option_table; option->name; option++)
        if (option->switch_bit && *option_field(options, option))
            switches |= option->switch_bit;
    for (uint64_t level = TASKS_L0; level <= device->task_level; level++)
        switches |= level_switches[level] | SWITCH_TASK_TRACK;
    if (device->training_trace && (device->task_level || !options->api_switches))
        switches |= SWITCH_TRAINING;
    switches |= (options->ge_level ? SWITCH_GE_L0 : 0) | (options->ge_level == GE_L1 ? SWITCH_GE_L1 : 0);
    if (device->ai_core && !options->api_switches)
        switches |= SWITCH_VECTOR_CORE;
    return switches | (*options->operator_types ? SWITCH_TYPE_FILTER : 0);
}

void options_from_switches(struct options *options, uint64_t switches)
{
    options->api_switches = switches | SWITCHES_ALWAYS;
    for (const struct option *option = option_table; option->name; option++)
        if (option->switch_bit)
            *option_field(options, option) = (switches & option->switch_bit) != 0;
    options->device.task_level = TASKS_OFF;
    for (uint64_t level = TASKS_L0; level <= TASKS_L3; level++)
        if (switches & level_switches[level])
            options->device.task_level = level;
    options->device.training_trace = true;
    options->ge_level = switches & SWITCH_GE_L1 ? GE_L1 : switches & SWITCH_GE_L0 ? GE_L0 : GE_OFF;
}
