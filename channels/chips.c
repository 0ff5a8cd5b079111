#include "channels/chips.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/bytes.h"
#include "common/text.h"

#define PIPE "PipeUtilization"
#define PIPELINE "PipelineExecuteUtilization"
#define CUSTOM "Custom:"

static const struct npu_model chips[] = {
    {1, false, "Ascend 910", "100", "800", PIPE, {8, {0x5b, 0x59, 0x5c, 0x7d, 0x7e, 0x71, 0x79, 0x7c}}},
    {4, false, "Ascend 310P", "38.4", "1150", PIPE, {8, {0x78, 0x79, 0x77, 0x71, 0x6a, 0x6c, 0x74, 0x62}}},
    {5, true, "Ascend 910B", "50", "800", PIPE, {8, {0xf6, 0xfb, 0xfc, 0xbf, 0x90, 0x91, 0x9c, 0x9d}}},
    {7, true, "Ascend 310B", "48", "1250", PIPELINE, {8, {0xf6, 0xfb, 0xfc, 0xbf, 0x90, 0x91, 0x9c, 0x9d}}},
};

/* Order matters: counter i of a record belongs to event i. */
static const struct group {
    const char *name;
    int number;
    unsigned chips;
    struct events events;
} groups[] = {
    {"ArithmeticUtilization", 0, ON_ALL, {7, {0x49, 0x4a, 0x4b, 0x4c, 0x4d, 0x4e, 0x4f}}},
    {PIPE, 1, ON_ALL, {8, {0x8, 0xa, 0x9, 0xb, 0xc, 0xd, 0x54, 0x55}}},
    {"Memory", 2, ON_ALL, {8, {0x15, 0x16, 0x31, 0x32, 0xf, 0x10, 0x12, 0x13}}},
    {"MemoryL0", 3, ON_ALL, {8, {0x1b, 0x1c, 0x21, 0x22, 0x27, 0x28, 0x29, 0x2a}}},
    {"ResourceConflictRatio", 4, ON_ALL, {3, {0x64, 0x65, 0x66}}},
    {"MemoryUB", 5, ON_HWTS | ON_910B, {8, {0x10, 0x13, 0x37, 0x38, 0x3d, 0x3e, 0x43, 0x44}}},
    {"MemoryUB", 5, ON_310B, {7, {0x37, 0x38, 0x1a5, 0x1a6, 0x17f, 0x180, 0x191}}},
    {"L2Cache", 6, ON_STARS, {6, {0x500, 0x502, 0x504, 0x506, 0x508, 0x50a}}},
    {PIPELINE, 7, ON_310B, {8, {0x12c, 0x49, 0x4a, 0x9, 0x302, 0xc, 0xd, 0x303}}},
    {"MemoryAccess", 8, ON_910B, {8, {0x32, 0x3d, 0x3e, 0x206, 0x20c, 0x50c, 0x50d, 0x50e}}},
};

/* What the cube cores of a 910B count when asked for PipeUtilization. */
static const struct pmu_choice cube_pipes = {PIPE "Exct", {8, {0x416, 0x417, 0x9, 0x302, 0xc, 0x303, 0x54, 0x55}}};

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

static int parse_custom(const char *metrics, struct pmu_choice *choice, struct error *error)
{
    char *end = (char *)metrics + strlen(CUSTOM) - 1;
    do {
        const char *event = end + 1;
        unsigned long id = strtoul(event, &end, event[0] == '0' && tolower(event[1]) == 'x' ? 16 : 10);
        if (!isdigit((unsigned char)*event) || id > UINT16_MAX || (*end && *end != ',') ||
            choice->events.count == PMU_SLOTS)
            return error_set(error, "expected " CUSTOM " and 1 to %d event numbers, such as " CUSTOM "0x49,0x8",
                             PMU_SLOTS);
        choice->events.ids[choice->events.count++] = id;
    } while (*end);
    /* The vendor's parser names the columns after this text, so it is written the vendor's way. */
    int length = sprintf(choice->group, CUSTOM);
    for (uint32_t i = 0; i < choice->events.count; i++)
        length += sprintf(choice->group + length, "%s0x%x", i ? "," : "", choice->events.ids[i]);
    return 0;
}

static int find_group(const struct npu_model *chip, const char *name, struct pmu_choice *choice, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    for (const struct group *group = groups; group < groups + COUNT_OF(groups); group++) {
        if (strcmp(group->name, name) == 0 && (!chip || chip_in(chip, group->chips))) {
            snprintf(choice->group, sizeof choice->group, "%s", name);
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

int pmu_choose(const struct npu_model *chip, const char *metrics, struct pmu_choice *cube, struct pmu_choice *vector,
               struct error *error)
{
    if (!*metrics)
        metrics = chip ? chip->default_metrics : PIPE;
    if (strcmp(metrics, cube_pipes.group) == 0)
        metrics = PIPE;
    *vector = (struct pmu_choice){0};
    if (starts_with(metrics, CUSTOM) ? parse_custom(metrics, vector, error) : find_group(chip, metrics, vector, error))
        return -1;
    *cube = chip && chip_in(chip, ON_910B) && strcmp(metrics, PIPE) == 0 ? cube_pipes : *vector;
    return 0;
}
