#include "parser/capture/chip.h"

#include "common/bytes.h"

#define HWTS_INFERENCE .scheduler = SCHEDULER_HWTS, .pmu = PMU_310P
#define STARS_EDGE .name = "310B", .scheduler = SCHEDULER_STARS, .pmu = PMU_310B
#define STARS_950                                                                                                      \
    .name = "950", .scheduler = SCHEDULER_STARS, .pmu = PMU_950, .has_two_pmu_sides = true, .has_wide_task_ids = true, \
    .pads_steps_with_zeros = true

/*
 * Platforms 1 (910), 5 (910B) and 7 (310B) were checked on real captures. The other rows follow the vendor's published
 * parser, and are unconfirmed.
 */
static const struct chip chips[] = {
    {"910", "Ascend910A", 1, SCHEDULER_HWTS, PMU_910, .memory_gib = 32, .usual_tick_hz = 100000000, .has_flips = true,
     .times_aicpu_in_ts_track = true},
    {"610", "UNKNOWN", 2, HWTS_INFERENCE},
    {"310P", "UNKNOWN", 3, HWTS_INFERENCE, .has_flips = true, .times_model_tasks_in_ts_track = true},
    {"310P", "Ascend310P", 4, HWTS_INFERENCE, .has_flips = true, .times_model_tasks_in_ts_track = true,
     .has_frequency_log = true},
    {"910B", "Ascend910B", 5, SCHEDULER_STARS, PMU_910B, .usual_tick_hz = 50000000, .has_flips = true,
     .has_two_pmu_sides = true, .has_contexts = true, .has_wide_streams = true, .pads_steps_with_zeros = true,
     .has_frequency_log = true},
    {.platform = 7,
     STARS_EDGE,
     .vendor_name = "Ascend310B",
     .usual_tick_hz = 48000000,
     .has_flips = true,
     .has_frequency_log = true},
    {.platform = 8, STARS_EDGE, .vendor_name = "UNKNOWN", .has_flips = true},
    {.platform = 11, STARS_EDGE, .vendor_name = "UNKNOWN"},
    {.platform = 15, STARS_950, .vendor_name = "Ascend950"},
    {.platform = 16, STARS_950, .vendor_name = "UNKNOWN"},
};

const char known_platforms[] = "1 (910), 2 (610), 3 or 4 (310P), 5 (910B, 910C), 7, 8 or 11 (310B), 15 or 16 (950)";

const struct chip *chip_find(uint64_t platform)
{
    for (size_t i = 0; i < COUNT_OF(chips); i++)
        if (chips[i].platform == platform)
            return &chips[i];
    return NULL;
}

const struct chip *chip_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(chips) && strcmp(name, "UNKNOWN") != 0; i++)
        if (strcmp(chips[i].name, name) == 0 || strcmp(chips[i].vendor_name, name) == 0)
            return &chips[i];
    return NULL;
}
