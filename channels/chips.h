/* The chips that the collector can drive, and the PMU events that each counts for a metric group. */
#ifndef CHANNELS_CHIPS_H
#define CHANNELS_CHIPS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* Sets of chips: a bit a chip id. */
enum {
    ON_910 = 1 << 1,
    ON_310P = 1 << 4,
    ON_910B = 1 << 5,
    ON_310B = 1 << 7,
    ON_950 = 1 << 15,
    ON_910_96 = 1 << 16,
    ON_HWTS = ON_910 | ON_310P,
    ON_FIRST_STARS = ON_910B | ON_310B,
    ON_950_FAMILY = ON_950 | ON_910_96,
    ON_STARS = ON_FIRST_STARS | ON_950_FAMILY,
    BEFORE_950 = ON_HWTS | ON_FIRST_STARS,
    ON_ALL = ON_HWTS | ON_STARS,
    COUNTS_PAGE_FAULTS = ON_910B | ON_950,
};

/* A unit counts eight events at a time, but an AI core of the 950 family ten. */
enum { USUAL_PMU_SLOTS = 8, MOST_PMU_SLOTS = 10, METRICS_TEXT_BYTES = 72 };

struct events {
    uint32_t count;
    uint16_t ids[MOST_PMU_SLOTS];
};

/* Such as 0x49,0x8: the form of the vendor's files. */
struct events_text {
    char text[MOST_PMU_SLOTS * sizeof "0xffff"];
};
struct events_text events_text(const struct events *events);
/* The L2 cache's events have two digits each, and the vendor's parser looks them up as text. */
struct events_text cache_events_text(const struct events *events);

/* A list of events, for a table. */
#define EVENTS(...)                                                                           \
    {                                                                                         \
        .count = sizeof((uint16_t[]){__VA_ARGS__}) / sizeof(uint16_t), .ids = { __VA_ARGS__ } \
    }

struct npu_model {
    int id;
    bool stars; /* its scheduler is STARS, not HWTS */
    uint32_t pmu_slots;
    const char *name;
    const char *nominal_tick_mhz, *nominal_ai_core_mhz; /* for a driver that tells neither */
    const char *default_metrics;
    struct events l2_events;
};

const struct npu_model *npu_model_find(int id);

static inline bool chip_in(const struct npu_model *chip, unsigned set)
{
    return set >> chip->id & 1;
}

struct pmu_choice {
    char group[sizeof "Custom:" + sizeof(struct events_text)];
    struct events events;
};

/* Resolves a group name or "Custom:EVENT,...". "" is the chip's default. Without a chip, checks the spelling alone. */
int pmu_choose(const struct npu_model *chip, const char *metrics, struct pmu_choice *cube, struct pmu_choice *vector,
               struct error *error);
/* The group that aclprof and MindSpore mean by a number, or NULL. */
const char *pmu_group_by_number(int64_t number);

#endif
