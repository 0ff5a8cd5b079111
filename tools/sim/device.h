/* The inside of the virtual NPU: how the simulated runtime, and tests, give it work and faults. Times are the host's
 * CLOCK_MONOTONIC_RAW. A real driver has none of this. */
#ifndef TOOLS_SIM_DEVICE_H
#define TOOLS_SIM_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum vnpu_channel {
    CHANNEL_HBM = 1,
    CHANNEL_PCIE = 3,
    CHANNEL_NIC = 4,
    CHANNEL_MEDIA = 6,
    CHANNEL_DDR = 7,
    CHANNEL_LLC = 8,
    CHANNEL_HCCS = 9,
    CHANNEL_TS_CPU = 10,
    CHANNEL_CORE_PMU = 43,
    CHANNEL_TS_TRACK = 44,
    CHANNEL_HWTS = 45,
    CHANNEL_TRAINING = 46,
    CHANNEL_L2 = 47,
    CHANNEL_STARS = 50,
    CHANNEL_SOC_SAMPLERS = 52,
    CHANNEL_FFTS_BY_TASK = 53,
    CHANNEL_FFTS_BY_SAMPLE = 54,
    CHANNEL_ROCE = 129,
    CHANNEL_APP_MEMORY = 130,
    CHANNEL_DEVICE_MEMORY = 131,
    CHANNEL_FREQUENCY = 132,
    CHANNEL_SOC_PMU = 134,
    CHANNEL_MODULE_MEMORY = 142,
    CHANNEL_AICPU = 143,
    CHANNEL_LAST_AICPU = 144,
    CHANNEL_OS_SAMPLERS = 145,
    CHANNEL_UNIFIED_BUS = 146,
    CHANNEL_LAST_CCU = 151,
};

struct vnpu_chip {
    const char *name;
    uint32_t id, tick_khz, core_mhz, cube_cores, vector_cores, aicpu_cores;
    bool has_stars;
    bool splits_cores;     /* cube and vector cores are apart, each with a PMU; MIX kernels use both */
    bool logs_aicpu_apart; /* AI CPU tasks are in the scheduler's track, not in the task log */
    bool has_hbm;
    bool has_wide_ids; /* the 950: task ids have 32 bits and are unique in the process, and records have new layouts */
    uint64_t memory_bytes;
    const char *channels; /* ids and ranges */
};

enum vnpu_engine {
    ENGINE_CUBE,
    ENGINE_VECTOR,
    ENGINE_MIX, /* the cube cores lead */
    ENGINE_AICPU,
    ENGINE_COPY,
    ENGINE_EVENT_RECORD,
    ENGINE_EVENT_WAIT,
    ENGINE_NOTIFY_RECORD,
    ENGINE_NOTIFY_WAIT,
    ENGINE_MODEL,
    ENGINE_MARK,
    ENGINE_FLIP,
    ENGINE_OTHER, /* the runtime's housekeeping */
};

/* As the ground truth names it. */
static inline const char *vnpu_engine_name(enum vnpu_engine engine)
{
    static const char *const names[] = {"cube",         "vector",     "mix",           "aicpu",       "copy",
                                        "event_record", "event_wait", "notify_record", "notify_wait", "model",
                                        "mark",         "flip",       "other"};
    return names[engine];
}

/* How busy a kernel keeps its pipes, in thousandths. */
struct vnpu_load {
    uint16_t compute, memory;
};

struct vnpu_mark {
    uint64_t index, model; /* for a flip, the index is its number */
    uint16_t tag;
};

struct vnpu_task {
    enum vnpu_engine engine;
    uint8_t entry_type; /* on STARS, of the queue entry that it came in; 0 for the engine's usual one */
    uint16_t stream;
    uint32_t id, blocks, mix_blocks;
    uint64_t start_ns, end_ns;
    uint64_t seed; /* varies the counters */
    struct vnpu_load load;
    struct vnpu_mark mark;
    bool on_ccu; /* a transfer or a wait of a 950's collective */
    uint32_t ccu_peer;
    bool hangs;   /* starts and never ends */
    bool foreign; /* another process's: only the task log shows it */
};

/* What the host's description of a CCU's step and the device's record of it must agree on. */
enum { CCU_WAIT_INSTRUCTION = 3, CCU_LOOP_INSTRUCTION = 7 };

static inline uint32_t vnpu_ccu_die(uint32_t task)
{
    return task % 2;
}

static inline uint32_t vnpu_ccu_channel(uint32_t peer)
{
    return 1 + peer % 11;
}

/* Only the cores of a 950 have more than eight counters. */
enum { VNPU_USUAL_COUNTERS = 8, VNPU_COUNTERS = 10 };

struct vnpu_pmu {
    uint32_t count; /* 0 if nothing was counted */
    uint32_t events[VNPU_COUNTERS];
    uint64_t cycles, counters[VNPU_COUNTERS];
};

/* What happened on the device. */
struct vnpu_outcome {
    uint64_t start_tick, end_tick, start_ns, end_ns; /* of a MIX kernel: the operator, not its wrapper */
    struct vnpu_pmu cube, vector, l2;                /* a chip with one PMU fills `cube` */
    struct vnpu_aicpu {
        uint64_t submit_tick, run_tick, done_tick, after_tick; /* 0 if not traced */
        uint32_t compute_us, copy_us, dispatch_us;
    } aicpu;
};

struct vnpu_memory {
    uint64_t application_bytes, others_bytes;
};

/* One value that a sampler sent. */
struct vnpu_sample {
    uint32_t device, unit;        /* the stack, cache, core or module */
    const char *sampler, *metric; /* static text; a PMU counter has no metric, but an event */
    uint64_t time_ns, value;
    uint32_t event;
};

#pragma GCC visibility push(default)
/* Applies "key=value,..." over NPUPROF_SIM. Returns 0, or -1 after saying what is wrong. */
int vnpu_configure(const char *list);
const struct vnpu_chip *vnpu_chip(void);
/* Whether device records use the encoding with 15-bit stream ids. */
bool vnpu_expands_ids(void);

uint64_t vnpu_now_ns(void);
void vnpu_sleep_until(uint64_t time_ns);
uint64_t vnpu_tick_at(uint32_t device, uint64_t time_ns);
/* The host's cycle counter at an instant, going by the rate that the driver reports. */
uint64_t vnpu_cycles_at(uint64_t time_ns);

void vnpu_set_open(uint32_t id, bool open);
/* The runtime's order to the scheduler. Without it, started channels say nothing of this process's tasks. */
void vnpu_set_profiled(uint32_t id, bool profiled);
void vnpu_set_memory(uint32_t id, struct vnpu_memory memory);
/* The observer is called from the device's thread, or from the one that stops a sampler. It holds up the device. */
void vnpu_observe(void (*observer)(const struct vnpu_sample *sample));

/* Schedules a task. Its records are sent, in time order, by the calls of vnpu_advance() that pass their time. */
void vnpu_execute(uint32_t id, const struct vnpu_task *task, struct vnpu_outcome *outcome);
void vnpu_advance(uint32_t id, uint64_t time_ns);
/* Sends bytes as they are. False if the channel is not running. */
bool vnpu_send(uint32_t device, uint32_t id, const void *bytes, size_t length);
/* Waits until no ring of the device is more than a quarter full. False if that took two seconds. */
bool vnpu_await_reader(uint32_t id);
/* The events that the running PMU channel counts, in `cube` and `vector`. */
void vnpu_counted_events(uint32_t id, struct vnpu_outcome *outcome);

/* Ends the process: the profiler did what would corrupt or hang a real one. */
_Noreturn void vnpu_violation(const char *what);
#pragma GCC visibility pop

/* SplitMix64's finaliser: every random choice is a hash of a seed and a position. */
static inline uint64_t vnpu_hash(uint64_t seed, uint64_t position)
{
    uint64_t bits = seed + (position + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* `value`, moved by up to `permille` thousandths either way. */
static inline uint64_t vnpu_jitter(uint64_t value, uint32_t permille, uint64_t random)
{
    uint64_t reach = value * permille / 1000;
    return value - reach + random % (2 * reach + 1);
}

#endif
