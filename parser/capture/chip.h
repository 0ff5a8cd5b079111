/* Chips as data: which records a chip writes, and its quirks. */
#ifndef PARSER_CAPTURE_CHIP_H
#define PARSER_CAPTURE_CHIP_H

#include <stdbool.h>
#include <stdint.h>

enum scheduler { SCHEDULER_HWTS, SCHEDULER_STARS };

/* Which table of metric groups applies. */
enum pmu_family { PMU_910, PMU_310P, PMU_910B, PMU_310B, PMU_950, PMU_FAMILY_COUNT };

struct chip {
    const char *name;        /* as people say it */
    const char *vendor_name; /* as the vendor's database has it */
    unsigned platform;       /* platform_version in info.json */
    enum scheduler scheduler;
    enum pmu_family pmu;
    unsigned memory_gib;        /* 0 if it comes in several sizes: captures do not record it */
    unsigned usual_tick_hz;     /* of its clock in real captures; 0 if none was seen */
    bool has_flips;             /* with a recent driver it logs when a stream's task ids start again */
    bool has_two_pmu_sides;     /* cube and vector cores count apart */
    bool has_contexts;          /* a task can have subtasks */
    bool has_wide_streams;      /* may use the 15-bit stream id encoding */
    bool has_wide_task_ids;     /* task ids have 32 bits and are unique on the device; records name no stream */
    bool has_frequency_log;     /* the timeline shows the core frequency */
    bool pads_steps_with_zeros; /* the vendor's step_trace has 0.000, not N/A, for what is missing */
    bool times_aicpu_in_ts_track;
    bool times_model_tasks_in_ts_track;
};

/* NULL for a chip whose records are not known. */
const struct chip *chip_find(uint64_t platform);
/* The first chip with that name, ours or the vendor's, or NULL. */
const struct chip *chip_named(const char *name);
/* The known platform numbers, for messages. */
extern const char known_platforms[];

#endif
