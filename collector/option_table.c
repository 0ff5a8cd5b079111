/* Every option that a user can give, and those of the vendor's that are refused. */
#include "collector/options.h"

#include <stddef.h>

#include "collector/switches.h"

#define AT(field) offsetof(struct options, field)
#define SWITCH(field) .type = OPTION_SWITCH, .offset = AT(field), .values = "on|off"
#define CHOICE(field, words) .type = OPTION_CHOICE, .offset = AT(field), .values = words
#define RATE(field) .type = OPTION_RATE, .offset = AT(field), .values = "HZ"
#define LIST(field) .type = OPTION_TEXT, .offset = AT(field), .values = "LIST"

/* clang-format off */
const struct option option_table[] = {
    {.name = "output", .scope = IN_BOTH, .type = OPTION_TEXT, .offset = AT(output), .values = "DIR",
     .help = "the folder in which captures are made", .most = PATH_MAX - 256, .sample_key = "result_dir"},
    {.name = "export", .scope = IN_BOTH, SWITCH(export), .initial = "on",
     .help = "export the captures at the end"},
    {.name = "storage-limit", .scope = IN_BOTH, .type = OPTION_MEGABYTES, .offset = AT(storage_limit_mb),
     .values = "SIZE",
     .help = "remove a capture's oldest slices to keep it within this size", .least = 200, .most = UINT32_MAX,
     .sample_key = "storageLimit"},
    {.name = "compress", .scope = IN_BOTH, SWITCH(compress), .initial = "off",
     .help = "write zstd slices, which only npuprof reads"},
    {.name = "buffer-size", .scope = IN_BOTH, .type = OPTION_MEGABYTES, .offset = AT(buffer_mb), .values = "SIZE",
     .initial = "256MB",
     .help = "the most memory for data that waits for the disk", .least = 4, .most = 65536},
    {.name = "when-full", .scope = IN_PROGRAM, CHOICE(when_full, "drop|wait"), .initial = "drop",
     .help = "with full buffers, drop and count host records, or make the caller wait"},
    {.name = "flush-interval", .scope = IN_BOTH, .type = OPTION_NUMBER, .offset = AT(device.flush_interval_ms),
     .values = "MS", .initial = "100",
     .help = "how often the device is asked for what it holds; 0 is never", .most = 60000},

    {.name = "delay", .scope = IN_PROGRAM, .type = OPTION_NUMBER, .offset = AT(delay_s), .values = "SECONDS",
     .help = "start this long after CANN is initialised", .least = 1, .most = UINT32_MAX, .sample_key = "delayTime"},
    {.name = "duration", .scope = IN_BOTH, .type = OPTION_NUMBER, .offset = AT(duration_s), .values = "SECONDS",
     .help = "stop after this long", .least = 1, .most = UINT32_MAX, .sample_key = "durationTime"},
    {.name = "steps", .scope = IN_PROGRAM, .type = OPTION_RANGE, .offset = AT(steps), .values = "FIRST-LAST",
     .help = "collect only these steps, counted from 1", .least = 1, .most = UINT32_MAX},
    {.name = "dynamic", .scope = IN_PROGRAM, SWITCH(dynamic), .initial = "off",
     .help = "wait for npuprof ctl to start and stop collection"},

    {.name = "task-time", .scope = IN_PROGRAM, CHOICE(device.task_level, "off|l0|l1|l2|l3|on"), .initial = "l1",
     .help = "device tasks; l1, which is on, adds operator types and shapes to l0"},
    {.name = "ascendcl", .scope = IN_PROGRAM, SWITCH(ascendcl), .initial = "on",
     .help = "ACL calls", .sample_key = "acl", .switch_bit = SWITCH_ACL_CALLS},
    {.name = "runtime-api", .scope = IN_PROGRAM, SWITCH(runtime_api), .initial = "off",
     .help = "runtime calls", .sample_key = "runtimeApi", .switch_bit = SWITCH_RUNTIME_CALLS},
    {.name = "ge-api", .scope = IN_PROGRAM, CHOICE(ge_level, "off|l0|l1"), .initial = "off",
     .help = "graph engine calls", .sample_key = "geApi"},
    {.name = "hccl", .scope = IN_PROGRAM, SWITCH(hccl), .initial = "off",
     .help = "details of collectives", .sample_key = "hcclTrace", .switch_bit = SWITCH_HCCL},
    {.name = "aicpu", .scope = IN_PROGRAM, SWITCH(device.aicpu), .initial = "off",
     .help = "details of AI CPU operators", .sample_key = "aicpuTrace", .switch_bit = SWITCH_AI_CPU},
    {.name = "training-trace", .scope = IN_PROGRAM, SWITCH(device.training_trace), .initial = "on",
     .help = "step marks of graph execution", .sample_key = "ts_fw_training"},
    {.name = "task-memory", .scope = IN_PROGRAM, SWITCH(task_memory), .initial = "off",
     .help = "memory that operators take and release", .sample_key = "taskMemory", .switch_bit = SWITCH_TASK_MEMORY},
    {.name = "task-tsfw", .scope = IN_PROGRAM, SWITCH(device.task_tsfw), .initial = "off",
     .help = "the scheduler firmware's own tasks", .sample_key = "taskTsfw", .switch_bit = SWITCH_FIRMWARE},
    {.name = "task-block", .scope = IN_PROGRAM, CHOICE(device.task_block, "off|all"), .initial = "off",
     .help = "each block of a task (910B, 310B)"},
    {.name = "aicore-shape", .scope = IN_PROGRAM, SWITCH(aicore_shape), .initial = "off",
     .help = "shapes at task time l0", .sample_key = "aicoreShape", .switch_bit = SWITCH_SHAPES},
    {.name = "optype", .scope = IN_PROGRAM, LIST(operator_types),
     .help = "operator types for CANN to single out", .most = 256, .sample_key = "opType"},
    {.name = "msproftx", .scope = IN_PROGRAM, SWITCH(msproftx), .initial = "off",
     .help = "mstx and msproftx marks and ranges", .sample_key = "msproftx", .switch_bit = SWITCH_MARKS},
    {.name = "mstx-domain-include", .scope = IN_PROGRAM, LIST(included_domains),
     .help = "keep only the marks of these domains", .most = LIST_TEXT_BYTES - 1, .sample_key = "mstxDomainInclude"},
    {.name = "mstx-domain-exclude", .scope = IN_PROGRAM, LIST(excluded_domains),
     .help = "leave out the marks of these domains", .most = LIST_TEXT_BYTES - 1, .sample_key = "mstxDomainExclude"},

    {.name = "ai-core", .scope = IN_BOTH, SWITCH(device.ai_core), .initial = "on",
     .help = "AI core PMU counters", .sample_key = "ai_core_profiling", .switch_bit = SWITCH_AI_CORE},
    {.name = "aic-mode", .scope = IN_BOTH, CHOICE(device.pmu_mode, "task-based|sample-based"), .initial = "task-based",
     .help = "count for each task, or by sampling", .sample_key = "ai_core_profiling_mode"},
    {.name = "aic-metrics", .scope = IN_BOTH, .type = OPTION_METRICS, .offset = AT(device.metrics), .values = "GROUP",
     .help = "the metric group, or Custom:EVENT,...; record takes A,B or all", .most = METRICS_TEXT_BYTES - 2, .sample_key = "ai_core_metrics"},
    {.name = "aic-freq", .scope = IN_BOTH, RATE(device.pmu_hz), .initial = "100",
     .help = "the rate of PMU samples", .least = 1, .most = 100, .sample_key = "aicore_sampling_interval"},
    {.name = "l2", .scope = IN_PROGRAM, SWITCH(device.l2), .initial = "off",
     .help = "L2 cache counters", .sample_key = "l2CacheTaskProfiling", .switch_bit = SWITCH_L2_CACHE},
    {.name = "instr-profiling", .scope = IN_PROGRAM, SWITCH(device.instructions), .initial = "off",
     .help = "the instruction trace (910B)", .sample_key = "instrProfiling", .switch_bit = SWITCH_INSTRUCTIONS},
    {.name = "instr-profiling-freq", .scope = IN_PROGRAM, .type = OPTION_NUMBER,
     .offset = AT(device.instruction_cycles), .values = "CYCLES", .initial = "1000",
     .help = "the period of the instruction trace", .least = 300, .most = 30000, .sample_key = "instrProfilingFreq"},

    {.name = "sys-hardware-mem", .scope = IN_BOTH, SWITCH(device.memory), .initial = "off",
     .help = "device memory use, and HBM, DDR, LLC and QoS traffic", .sample_key = "hardware_mem"},
    {.name = "sys-hardware-mem-freq", .scope = IN_BOTH, RATE(device.memory_hz), .initial = "50",
     .help = "the rate of memory samples", .least = 1, .most = 100, .sample_key = "memInterval"},
    {.name = "llc-profiling", .scope = IN_BOTH, CHOICE(device.llc_mode, "read|write"), .initial = "read",
     .help = "which LLC traffic to count", .sample_key = "llc_profiling"},
    {.name = "sys-io-profiling", .scope = IN_BOTH, SWITCH(device.io), .initial = "off",
     .help = "NIC and RoCE traffic", .sample_key = "io_profiling"},
    {.name = "sys-io-sampling-freq", .scope = IN_BOTH, RATE(device.io_hz), .initial = "100",
     .help = "the rate of NIC and RoCE samples", .least = 1, .most = 100, .sample_key = "io_sampling_interval"},
    {.name = "sys-interconnection-profiling", .scope = IN_BOTH, SWITCH(device.interconnect), .initial = "off",
     .help = "PCIe and HCCS traffic", .sample_key = "interconnection_profiling"},
    {.name = "sys-interconnection-freq", .scope = IN_BOTH, RATE(device.interconnect_hz), .initial = "50",
     .help = "the rate of PCIe and HCCS samples", .least = 1, .most = 50,
     .sample_key = "interconnection_sampling_interval"},
    {.name = "dvpp-profiling", .scope = IN_BOTH, SWITCH(device.dvpp), .initial = "off",
     .help = "the media engines", .sample_key = "dvpp_profiling"},
    {.name = "dvpp-freq", .scope = IN_BOTH, RATE(device.dvpp_hz), .initial = "50",
     .help = "the rate of media engine samples", .least = 1, .most = 100, .sample_key = "dvpp_sampling_interval"},
    {.name = "sys-cpu-profiling", .scope = IN_BOTH, SWITCH(device.cpu), .initial = "off",
     .help = "the scheduler CPU's PMU, and no other device CPU's", .sample_key = "cpu_profiling"},
    {.name = "sys-cpu-freq", .scope = IN_BOTH, RATE(device.cpu_hz), .initial = "50",
     .help = "the rate of scheduler CPU samples", .least = 1, .most = 50, .sample_key = "cpu_sampling_interval"},

    {.name = "host-sys", .scope = IN_BOTH, .type = OPTION_SET, .offset = AT(process_samplers),
     .values = "cpu|mem|network",
     .help = "sample the process on the host", .sample_key = "host_sys"},
    {.name = "host-sys-pid", .scope = IN_SYSTEM, .type = OPTION_NUMBER, .offset = AT(sampled_pid), .values = "PID",
     .help = "the process for --host-sys", .least = 1, .most = INT32_MAX},
    {.name = "host-sys-usage", .scope = IN_BOTH, .type = OPTION_SET, .offset = AT(system_samplers),
     .values = "cpu|mem",
     .help = "sample the host's totals, without a list of processes", .sample_key = "hostSysUsage"},
    {.name = "host-sys-usage-freq", .scope = IN_BOTH, RATE(sampler_hz), .initial = "50",
     .help = "the rate of host samples", .least = 1, .most = 50, .sample_key = "hostProfilingSamplingInterval"},
    {0},
};
/* clang-format on */

#define NEEDS_CHANNEL_145 "it needs channel 145, which only the vendor's closed libtsdclient.so can start"
#define ONLY_MDC "it is for the automotive chips; elsewhere vector cores follow the --aic-* options"
#define ONLY_950 "it is for the Ascend 950, which the collector does not drive"

const struct refusal refused_options[] = {
    {.name = "sys-profiling", .reason = NEEDS_CHANNEL_145},
    {.name = "sys-sampling-freq", .reason = NEEDS_CHANNEL_145},
    {.name = "sys-pid-profiling", .reason = NEEDS_CHANNEL_145},
    {.name = "sys-pid-sampling-freq", .reason = NEEDS_CHANNEL_145},
    {.name = "ai-vector-core", .reason = ONLY_MDC},
    {.name = "aiv-mode", .reason = ONLY_MDC},
    {.name = "aiv-metrics", .reason = ONLY_MDC},
    {.name = "aiv-freq", .reason = ONLY_MDC},
    {.name = "sys-lp", .reason = ONLY_950},
    {.name = "sys-lp-freq", .reason = ONLY_950},
    {.name = "nts-metrics", .reason = "its channel is not published"},
    {.name = "npu-events", .reason = "--l2 counts the standard events"},
    {.name = "sys-mem-serviceflow", .reason = "--sys-hardware-mem samples the first eight QoS streams"},
    {.name = "model-execution", .reason = "CANN no longer acts on it; see --ge-api"},
    {0},
};
