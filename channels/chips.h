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
    ON_HWTS = ON_910 | ON_310P,
    ON_STARS = ON_910B | ON_310B,
    ON_ALL = ON_HWTS | ON_STARS,
};

enum { PMU_SLOTS = 8, METRICS_TEXT_BYTES = 72 };

/* Some start blobs hold this as it is. */
struct events {
    uint32_t count;
    uint16_t ids[PMU_SLOTS];
};

/* Such as 0x49,0x8: the form of the vendor's files. */
struct events_text {
    char text[PMU_SLOTS * sizeof "0xffff"];
};
struct events_text events_text(const struct events *events);

/* A list of events, for a table. */
#define EVENTS(...)                                                                           \
    {                                                                                         \
        .count = sizeof((uint16_t[]){__VA_ARGS__}) / sizeof(uint16_t), .ids = { __VA_ARGS__ } \
    }

struct npu_model {
    int id;
    bool stars; /* its scheduler is STARS, not HWTS */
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
    char group[METRICS_TEXT_BYTES];
    struct events events;
};

/* Resolves a group name or "Custom:EVENT,...". "" is the chip's default. Without a chip, checks the spelling alone. */
int pmu_choose(const struct npu_model *chip, const char *metrics, struct pmu_choice *cube, struct pmu_choice *vector,
               struct error *error);
/* The group that aclprof and MindSpore mean by a number, or NULL. */
const char *pmu_group_by_number(int64_t number);

#endif
