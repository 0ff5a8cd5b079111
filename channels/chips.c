#include "channels/chips.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/bytes.h"
#include "common/text.h"

#define PIPE "PipeUtilization"
#define PIPELINE "PipelineExecuteUtilization"
#define CUSTOM "Custom:"

static const struct npu_model chips[] = {
    {
        .id = 1,
        .name = "Ascend 910",
        .pmu_slots = USUAL_PMU_SLOTS,
        .nominal_tick_mhz = "100",
        .nominal_ai_core_mhz = "800",
        .default_metrics = PIPE,
        .l2_events = EVENTS(0x5b, 0x59, 0x5c, 0x7d, 0x7e, 0x71, 0x79, 0x7c),
    },
    {
        .id = 4,
        .name = "Ascend 310P",
        .pmu_slots = USUAL_PMU_SLOTS,
        .nominal_tick_mhz = "38.4",
        .nominal_ai_core_mhz = "1150",
        .default_metrics = PIPE,
        .l2_events = EVENTS(0x78, 0x79, 0x77, 0x71, 0x6a, 0x6c, 0x74, 0x62),
    },
    {
        .id = 5,
        .name = "Ascend 910B",
        .stars = true,
        .pmu_slots = USUAL_PMU_SLOTS,
        .nominal_tick_mhz = "50",
        .nominal_ai_core_mhz = "800",
        .default_metrics = PIPE,
        .l2_events = EVENTS(0xf6, 0xfb, 0xfc, 0xbf, 0x90, 0x91, 0x9c, 0x9d),
    },
    {
        .id = 7,
        .name = "Ascend 310B",
        .stars = true,
        .pmu_slots = USUAL_PMU_SLOTS,
        .nominal_tick_mhz = "48",
        .nominal_ai_core_mhz = "1250",
        .default_metrics = PIPELINE,
        .l2_events = EVENTS(0xf6, 0xfb, 0xfc, 0xbf, 0x90, 0x91, 0x9c, 0x9d),
    },
    {
        .id = 15,
        .name = "Ascend 950",
        .stars = true,
        .pmu_slots = MOST_PMU_SLOTS,
        .nominal_tick_mhz = "1000",
        .nominal_ai_core_mhz = "800",
        .default_metrics = PIPE,
        .l2_events = EVENTS(0x0, 0x81, 0x82, 0x83, 0x74, 0x75),
    },
    {
        .id = 16,
        .name = "Ascend 910_96",
        .stars = true,
        .pmu_slots = MOST_PMU_SLOTS,
        .nominal_tick_mhz = "1000",
        .nominal_ai_core_mhz = "1650",
        .default_metrics = PIPE,
        .l2_events = EVENTS(0x0, 0x81, 0x82, 0x83, 0x74, 0x75),
    },
};

/* Order matters: counter i of a record belongs to event i. */
static const struct group {
    const char *name;
    int number; /* in aclprof's and MindSpore's calls */
    unsigned chips;
    struct events events;
} groups[] = {
    {.name = "ArithmeticUtilization",
     .number = 0,
     .chips = BEFORE_950,
     .events = EVENTS(0x49, 0x4a, 0x4b, 0x4c, 0x4d, 0x4e, 0x4f)},
    {.name = PIPE, .number = 1, .chips = BEFORE_950, .events = EVENTS(0x8, 0xa, 0x9, 0xb, 0xc, 0xd, 0x54, 0x55)},
    {.name = "Memory",
     .number = 2,
     .chips = BEFORE_950,
     .events = EVENTS(0x15, 0x16, 0x31, 0x32, 0xf, 0x10, 0x12, 0x13)},
    {.name = "MemoryL0",
     .number = 3,
     .chips = BEFORE_950,
     .events = EVENTS(0x1b, 0x1c, 0x21, 0x22, 0x27, 0x28, 0x29, 0x2a)},
    {.name = "ResourceConflictRatio", .number = 4, .chips = BEFORE_950, .events = EVENTS(0x64, 0x65, 0x66)},
    {.name = "MemoryUB",
     .number = 5,
     .chips = ON_HWTS | ON_910B,
     .events = EVENTS(0x10, 0x13, 0x37, 0x38, 0x3d, 0x3e, 0x43, 0x44)},
    {.name = "MemoryUB",
     .number = 5,
     .chips = ON_310B,
     .events = EVENTS(0x37, 0x38, 0x1a5, 0x1a6, 0x17f, 0x180, 0x191)},
    {.name = "L2Cache",
     .number = 6,
     .chips = ON_FIRST_STARS,
     .events = EVENTS(0x500, 0x502, 0x504, 0x506, 0x508, 0x50a)},
    {.name = PIPELINE, .number = 7, .chips = ON_310B, .events = EVENTS(0x12c, 0x49, 0x4a, 0x9, 0x302, 0xc, 0xd, 0x303)},
    {.name = "MemoryAccess",
     .number = 8,
     .chips = ON_910B,
     .events = EVENTS(0x32, 0x3d, 0x3e, 0x206, 0x20c, 0x50c, 0x50d, 0x50e)},

    {.name = "ArithmeticUtilization", .number = 0, .chips = ON_950_FAMILY, .events = EVENTS(0x323, 0x324)},
    {.name = PIPE,
     .number = 1,
     .chips = ON_950_FAMILY,
     .events = EVENTS(0x501, 0x301, 0x1, 0x701, 0x202, 0x203, 0x34, 0x35, 0x714)},
    {.name = "Memory",
     .number = 2,
     .chips = ON_950_FAMILY,
     .events = EVENTS(0x422, 0x423, 0x56f, 0x571, 0x570, 0x572, 0x707, 0x709)},
    {.name = "MemoryL0",
     .number = 3,
     .chips = ON_950_FAMILY,
     .events = EVENTS(0x304, 0x703, 0x306, 0x705, 0x712, 0x30a, 0x308)},
    {.name = "ResourceConflictRatio",
     .number = 4,
     .chips = ON_950_FAMILY,
     .events = EVENTS(0x540, 0x556, 0x502, 0x528)},
    {.name = "MemoryUB",
     .number = 5,
     .chips = ON_950_FAMILY,
     .events = EVENTS(0x3, 0x5, 0x70c, 0x206, 0x204, 0x571, 0x572)},
    {.name = "L2Cache",
     .number = 6,
     .chips = ON_950_FAMILY,
     .events = EVENTS(0x424, 0x425, 0x426, 0x42a, 0x42b, 0x42c)},
};

/* What the cube cores of a 910B count when asked for PipeUtilization. */
static const struct pmu_choice cube_pipes = {
    .group = PIPE "Exct",
    .events = EVENTS(0x416, 0x417, 0x9, 0x302, 0xc, 0x303, 0x54, 0x55),
};

const struct npu_model *npu_model_find(int id)
{
    for (size_t i = 0; i < COUNT_OF(chips); i++)
        if (chips[i].id == id)
            return &chips[i];
    return NULL;
}

const char *pmu_group_by_number(int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i].number == number)
            return groups[i].name;
    return NULL;
}

static struct events_text format_events(const struct events *events, int digits)
{
    struct events_text list = {""};
    size_t length = 0;
    for (uint32_t i = 0; i < events->count; i++) {
        if (i > 0)
            list.text[length++] = ',';
        length += snprintf(list.text + length, sizeof list.text - length, "0x%0*x", digits, events->ids[i]);
    }
    return list;
}

struct events_text events_text(const struct events *events)
{
    return format_events(events, 1);
}

struct events_text cache_events_text(const struct events *events)
{
    return format_events(events, 2);
}

/* Reads a decimal or a hexadecimal number, and moves past it. A leading 0 does not mean octal. */
static bool scan_event(const char **cursor, uint16_t *event)
{
    const char *text = *cursor;
    if (!isdigit((unsigned char)*text))
        return false;
    int base = text[0] == '0' && tolower((unsigned char)text[1]) == 'x' ? 16 : 10;
    char *end;
    unsigned long id = strtoul(text, &end, base);
    *cursor = end;
    *event = (uint16_t)id;
    return id <= UINT16_MAX;
}

static bool scan_events(const char *cursor, uint32_t slots, struct events *events)
{
    while (events->count < slots && scan_event(&cursor, &events->ids[events->count])) {
        events->count++;
        if (*cursor != ',')
            return *cursor == '\0';
        cursor++;
    }
    return false;
}

static int parse_custom(const struct npu_model *chip, const char *metrics, struct pmu_choice *choice,
                        struct error *error)
{
    uint32_t slots = chip ? chip->pmu_slots : MOST_PMU_SLOTS;
    if (!scan_events(metrics + strlen(CUSTOM), slots, &choice->events))
        return error_set(error,
                         "expected " CUSTOM " and 1 to %d event numbers (%d on a 950), such as " CUSTOM "0x49,0x8",
                         USUAL_PMU_SLOTS, MOST_PMU_SLOTS);
    /* The vendor's parser names the columns after this text, so it is written the vendor's way. */
    snprintf(choice->group, sizeof choice->group, CUSTOM "%s", events_text(&choice->events).text);
    return 0;
}

static int find_group(const struct npu_model *chip, const char *name, struct pmu_choice *choice, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    for (const struct group *group = groups; group < groups + COUNT_OF(groups); group++) {
        if (strcasecmp(group->name, name) == 0 && (!chip || chip_in(chip, group->chips))) {
            snprintf(choice->group, sizeof choice->group, "%s", group->name);
            choice->events = group->events;
            return 0;
        }
        suggestion_offer(&nearest, group->name);
    }
    if (chip)
        return error_set(error, "the %s has no metric group %s", chip->name, name);
    if (nearest.best)
        return error_set(error, "no such metric group; did you mean %s?", nearest.best);
    return error_set(error, "expected a metric group such as " PIPE ", or " CUSTOM "EVENT,...");
}

/* The name of the group that a user's text stands for. */
static const char *plain_metrics(const struct npu_model *chip, const char *metrics)
{
    if (!*metrics && chip)
        return chip->default_metrics;
    if (!*metrics || strcasecmp(metrics, cube_pipes.group) == 0)
        return PIPE;
    return metrics;
}

int pmu_choose(const struct npu_model *chip, const char *metrics, struct pmu_choice *cube, struct pmu_choice *vector,
               struct error *error)
{
    metrics = plain_metrics(chip, metrics);
    *vector = (struct pmu_choice){0};
    if (strncasecmp(metrics, CUSTOM, strlen(CUSTOM)) == 0) {
        if (parse_custom(chip, metrics, vector, error))
            return -1;
    } else if (find_group(chip, metrics, vector, error)) {
        return -1;
    }
    *cube = *vector;
    if (chip && chip_in(chip, ON_910B) && strcasecmp(metrics, PIPE) == 0)
        *cube = cube_pipes;
    return 0;
}
