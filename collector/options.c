#include "collector/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "collector/switches.h"
#include "common/bytes.h"

/* A level includes those below it. */
static const uint64_t level_switches[] = {
    [TASKS_L0] = SWITCH_LEVEL_0,
    [TASKS_L1] = SWITCH_LEVEL_1,
    [TASKS_L2] = SWITCH_LEVEL_2,
    [TASKS_L3] = SWITCH_LEVEL_3,
};

/* A JSON key has _ where the flag has -. */
static bool same_name(const char *flag, const char *name)
{
    while (*flag && (*flag == *name || (*flag == '-' && *name == '_'))) {
        flag++;
        name++;
    }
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

typedef int text_comparison(const char *a, const char *b, size_t length);

/* The index of a word among those joined by `separator`, or -1. */
static int index_in(const char *words, char separator, const char *word, size_t length, text_comparison *compare)
{
    for (int index = 0;; index++) {
        const char *end = strchrnul(words, separator);
        if ((size_t)(end - words) == length && compare(words, word, length) == 0)
            return index;
        if (!*end)
            return -1;
        words = end + 1;
    }
}

bool list_has(const char *list, const char *item, size_t length)
{
    return length && index_in(list, ',', item, length, strncmp) >= 0;
}

bool list_has_word(const char *list, const char *word, size_t length)
{
    return length && index_in(list, ',', word, length, strncasecmp) >= 0;
}

static int set_choice(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    int index = index_in(option->values, '|', text, strlen(text), strncasecmp);
    if (index < 0)
        return error_set(error, "expected %s", option->values);
    bool is_on = strcasecmp(text, "on") == 0;
    if (option->type == OPTION_SWITCH)
        *field = is_on;
    else if (is_on && strcmp(option->name, "task-time") == 0)
        *field = TASKS_L1;
    else
        *field = index;
    return 0;
}

/* The items that are known count even if another is not. */
static int set_items(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    int result = 0;
    *field = 0;
    while (*text) {
        int length = strcspn(text, ",");
        int index = index_in(option->values, '|', text, length, strncasecmp);
        if (index < 0)
            result = error_set(error, "%.*s is not supported; expected a comma-separated list of %s", length, text,
                               option->values);
        else
            *field |= 1u << index;
        text += length;
        if (*text == ',')
            text++;
    }
    return result;
}

static int set_number(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    const char *unit = option->type == OPTION_MEGABYTES ? "MB" : "";
    uint64_t value;
    if (!scan_u64(&text, &value) || strcasecmp(text, unit) != 0 || value < option->least || value > option->most)
        return error_set(error, "expected %s from %" PRIu64 "%s to %" PRIu64 "%s", *unit ? "a size" : "a whole number",
                         option->least, unit, option->most, unit);
    *field = value;
    return 0;
}

/* FIRST-LAST, or one number for both. */
static bool parse_range(const char *text, uint64_t *first, uint64_t *last)
{
    if (!scan_u64(&text, first))
        return false;
    *last = *first;
    return !*text || (*text == '-' && parse_u64(text + 1, last));
}

static int set_range(const struct option *option, const char *text, uint64_t *field, struct error *error)
{
    uint64_t first, last;
    if (!parse_range(text, &first, &last) || first < option->least || last < first || last > option->most)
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

bool is_no_metric_group(const char *text)
{
    return strcasecmp(text, "None") == 0 || strcasecmp(text, "AiCoreNone") == 0;
}

int option_set(struct options *options, const struct option *option, const char *text, struct error *error)
{
    uint64_t *field = option_field(options, option);
    if (option->type == OPTION_METRICS && is_no_metric_group(text)) {
        options->device.ai_core = false;
        return 0;
    }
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
    bool timed = options->delay_s || options->duration_s;
    bool filtered = *options->included_domains || *options->excluded_domains;
    int kinds_of_window = timed + (options->steps[0] != 0) + (options->dynamic != 0);
    if (kinds_of_window > 1)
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
    /* To the bits of aclprofStart the vendor adds step marks only beside task time, and never the vector cores. */
    if (device->training_trace && (device->task_level || !options->api_switches))
        switches |= SWITCH_TRAINING;
    if (device->ai_core && !options->api_switches)
        switches |= SWITCH_VECTOR_CORE;
    if (options->ge_level >= GE_L0)
        switches |= SWITCH_GE_LEVEL_0;
    if (options->ge_level >= GE_L1)
        switches |= SWITCH_GE_LEVEL_1;
    if (*options->operator_types)
        switches |= SWITCH_TYPE_FILTER;
    return switches;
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
    options->ge_level = GE_OFF;
    if (switches & SWITCH_GE_LEVEL_0)
        options->ge_level = GE_L0;
    if (switches & SWITCH_GE_LEVEL_1)
        options->ge_level = GE_L1;
}
