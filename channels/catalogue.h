/* Every driver channel as one row: its id, file, chips and record size, when it is wanted, and its start blob. */
#ifndef CHANNELS_CATALOGUE_H
#define CHANNELS_CATALOGUE_H

#include <stddef.h>

#include "channels/driver.h"

enum task_level { TASKS_OFF, TASKS_L0, TASKS_L1, TASKS_L2, TASKS_L3 };
enum pmu_mode { PMU_BY_TASK, PMU_BY_SAMPLE };

/* BLOCKS_SHRUNK leaves it to the scheduler which blocks it logs. Before the 950, that is all of them. */
enum task_blocks { BLOCKS_OFF, BLOCKS_ALL, BLOCKS_SHRUNK };
enum llc_mode { LLC_READ, LLC_WRITE };

/* What the user asked of the devices. Switches, choices and numbers share one type, for the option table. */
struct device_settings {
    uint64_t task_level, task_tsfw, task_block, training_trace, aicpu, l2;
    uint64_t ai_core, pmu_mode, pmu_hz;
    uint64_t instructions, instruction_cycles;
    uint64_t memory, memory_hz, llc_mode;
    uint64_t io, io_hz, interconnect, interconnect_hz, dvpp, dvpp_hz, cpu, cpu_hz;
    uint64_t low_power, low_power_hz;
    uint64_t os_totals, os_totals_hz, os_processes, os_processes_hz;
    uint64_t flush_interval_ms;
    char metrics[METRICS_TEXT_BYTES];
    bool system_wide;    /* there is no application, so no task channels */
    bool wait_for_start; /* the scheduler begins at the runtime's enable task, not at once */
};

static inline uint32_t period_ms(uint64_t hz)
{
    return 1000 / hz;
}

static inline uint32_t period_us(uint64_t hz)
{
    return 1000000 / hz;
}

/* The memory samplers take 100 samples a second at most. Only those of a 950's SoC go faster. */
enum { USUAL_MEMORY_LIMIT_HZ = 100 };
static inline uint64_t usual_memory_hz(const struct device_settings *settings)
{
    return settings->memory_hz < USUAL_MEMORY_LIMIT_HZ ? settings->memory_hz : USUAL_MEMORY_LIMIT_HZ;
}

enum channel_flags {
    CHANNEL_PERIPHERAL = 1 << 0, /* not served by the scheduler */
    CHANNEL_FLUSHED = 1 << 1,    /* the device can be asked to send what it holds */
    CHANNEL_EXCLUSIVE = 1 << 2,  /* the blob decides what the records mean, so two captures may not be able to share */
    CHANNEL_AI_CPU = 1 << 3,     /* is listed only once its device process runs, and ends with a list of names */
    CHANNEL_KEPT = 1 << 4,       /* never aged */
};

enum { STEM_BYTES = 40, RECORD_LIMIT_BYTES = 2816 };

/* One channel to start. */
struct request {
    uint32_t channel, flags, period_ms;
    uint32_t record_bytes; /* 1 where no layout is known */
    uint32_t blob_bytes;
    unsigned char blob[BLOB_LIMIT_BYTES];
    char stem[STEM_BYTES];
};

/* Returns the driver's status. The ring must be read already. */
int request_start(const struct request *request, uint32_t device);

enum { PLAN_LIMIT = 120 };

struct plan {
    struct request requests[PLAN_LIMIT]; /* in starting order */
    size_t count;
    uint64_t flush_interval_ns; /* 0 for never */
    bool has_pmu, has_soc_pmu;
    struct pmu_choice cube, vector;
    char unmet[256]; /* the options that this device cannot serve, joined by ", " */
};

void plan_make(struct plan *plan, const struct device_settings *settings, const struct device_facts *facts);
/* NULL if the plan does not have that channel. */
const struct request *plan_request(const struct plan *plan, uint32_t channel);
/* The events that the SoC PMU channel counts beside the chip's L2 events. */
extern const struct events smmu_events;

#endif
