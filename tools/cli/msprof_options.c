/* The vendor's flags as options of the collector. What it takes and we cannot collect is named, and left out. */
#include <string.h>
#include <strings.h>

#include "common/bytes.h"
#include "tools/cli/msprof_collect.h"

#define ONLY_310 "it is for the first Ascend 310; reads are counted instead"
#define NO_SUCH_GROUP "no chip that the collector drives has that group; the usual one is counted instead"

/* Values of the vendor's that our option of the same name lacks. */
static const struct lacking_value {
    const char *name, *value, *reason;
} lacking_values[] = {
    {.name = "host-sys", .value = "disk", .reason = "it needs iotop, run as root"},
    {.name = "host-sys", .value = "osrt", .reason = "it needs perf and ltrace, run as root"},
    {.name = "host-sys", .value = "numa", .reason = "the vendor's msprof starts no sampler for it either"},
    {.name = "llc-profiling", .value = "capacity", .reason = ONLY_310},
    {.name = "llc-profiling", .value = "bandwidth", .reason = ONLY_310},
    {.name = "aic-metrics", .value = "PipeStallCycle", .reason = NO_SUCH_GROUP},
    {.name = "aic-metrics", .value = "ScalarRatio", .reason = NO_SUCH_GROUP},
};

/* Flags for which the vendor collects more than we do. */
static const struct {
    const char *name, *lacking;
} partly_served[] = {
    {.name = "sys-io-profiling", .lacking = "the network device's counters for NETDEV_STATS"},
    {.name = "host-sys-usage", .lacking = "the list of the host's processes"},
};

/* Says it once, however often the flag is repeated, and keeps it for the ledger. */
static void tell_uncollected(struct given_options *given, const char *message)
{
    char *uncollected = given->options.uncollected;
    if (strstr(uncollected, message))
        return;
    msprof_warn("%s.", message);
    size_t length = strlen(uncollected);
    snprintf(uncollected + length, UNCOLLECTED_BYTES - length, "%s\n", message);
}

static void leave_out(struct given_options *given, const char *name, const char *value, const char *reason)
{
    char message[256];
    snprintf(message, sizeof message, "--%s=%.60s is not collected: %s", name, value, reason);
    make_printable(message);
    tell_uncollected(given, message);
}

static void tell_partly_served(struct given_options *given)
{
    for (size_t i = 0; i < COUNT_OF(partly_served); i++) {
        struct error message;
        if (!*option_field(&given->options, option_find(partly_served[i].name, &message)))
            continue;
        error_write(&message, 0, "--%s is collected without %s", partly_served[i].name, partly_served[i].lacking);
        tell_uncollected(given, message.text);
    }
}

static const struct lacking_value *find_lacking(const char *name, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(lacking_values); i++)
        if (strcmp(lacking_values[i].name, name) == 0 && strcasecmp(lacking_values[i].value, value) == 0)
            return &lacking_values[i];
    return NULL;
}

enum { LEFT_OUT = 1 };

/* Returns 0, LEFT_OUT or -1. */
static int set_value(struct given_options *given, const char *name, const char *value, struct error *error)
{
    if (given_set(given, name, value, error) == 0)
        return 0;
    const struct lacking_value *lacking = find_lacking(name, value);
    if (!lacking)
        return -1;
    leave_out(given, name, lacking->value, lacking->reason);
    return LEFT_OUT;
}

/* The vendor adds up the lists of a repeated flag. `list` has room for every item that the option takes. */
static int add_items(struct given_options *given, const struct msprof_flag *flag, char *list, size_t size,
                     struct error *error)
{
    for (const char *rest = flag->value; *rest;) {
        char item[64];
        size_t length = strcspn(rest, ","), used = strlen(list);
        snprintf(item, sizeof item, "%.*s", (int)length, rest);
        int result = set_value(given, flag->name, item, error);
        if (result < 0)
            return -1;
        if (result != LEFT_OUT && !list_has_word(list, item, length))
            snprintf(list + used, size - used, "%s%s", used ? "," : "", item);
        rest += length + (rest[length] == ',');
    }
    return given_set(given, flag->name, list, error);
}

static bool is_task_level(const char *name)
{
    return strcmp(name, "task-time") == 0 || strcmp(name, "task-trace") == 0;
}

/* With the vendor, either of the two flags can switch tasks off, and otherwise the first level holds. */
static int take_task_level(struct given_options *given, const struct msprof_line *line, struct error *error)
{
    const char *level = NULL;
    for (const struct msprof_flag *flag = line->flags; flag < line->flags + line->flag_count; flag++) {
        if (!is_task_level(flag->name))
            continue;
        if (option_set(&given->options, option_find("task-time", error), flag->value, error))
            return error_wrap(error, "--%s is '%.100s'", flag->name, flag->value);
        if (!level && strcasecmp(flag->value, "off") != 0)
            level = flag->value;
    }
    if (msprof_value_is(line, "task-time", "off") || msprof_value_is(line, "task-trace", "off"))
        level = "off";
    if (!level)
        return 0;
    return given_set(given, "task-time", level, error);
}

static int take_refused(struct given_options *given, const struct msprof_line *line, const struct refusal *refusal,
                        struct error *error)
{
    const char *value = msprof_value(line, refusal->name);
    if (!value || refusal->kind == REFUSED_DETAIL)
        return 0;
    if (refusal->kind != REFUSED_CHOICE) {
        int is_on = msprof_choice(line, refusal->name, "off", "on", error);
        if (is_on <= 0)
            return is_on;
    }
    if (refusal->kind == REFUSED_OBSOLETE)
        msprof_warn("--%s is ignored: %s.", refusal->name, refusal->reason);
    else
        leave_out(given, refusal->name, value, refusal->reason);
    return 0;
}

static int take_flag(struct msprof_options *taken, const struct msprof_flag *flag, struct error *error)
{
    struct given_options *given = &taken->given;
    const struct option *option = option_find(flag->name, error);
    if (!option || is_task_level(flag->name))
        return 0;
    if (given->options.device.system_wide && !(option->scope & IN_SYSTEM)) {
        if (strcasecmp(flag->value, "off") != 0)
            leave_out(given, flag->name, flag->value, "it needs a program");
        return 0;
    }
    if (strcmp(flag->name, "host-sys") == 0)
        return add_items(given, flag, taken->host_sys, sizeof taken->host_sys, error);
    if (strcmp(flag->name, "host-sys-usage") == 0)
        return add_items(given, flag, taken->host_sys_usage, sizeof taken->host_sys_usage, error);
    if (set_value(given, flag->name, flag->value, error) < 0)
        return -1;
    return 0;
}

/* The vendor overrules these without a word. */
static int settle_contradictions(struct given_options *given, struct error *error)
{
    const struct options *options = &given->options;
    if (options->aicore_shape && options->device.task_level != TASKS_L0 &&
        given_set(given, "aicore-shape", "off", error))
        return -1;
    if (options->device.system_wide)
        return given_set(given, "aic-mode", "sample-based", error);
    return 0;
}

int msprof_options_take(struct msprof_options *taken, const struct msprof_line *line, struct error *error)
{
    struct given_options *given = &taken->given;
    *taken->host_sys = *taken->host_sys_usage = '\0';
    given_init(given, line->mode == MSPROF_SAMPLE ? IN_SYSTEM : IN_PROGRAM);
    for (int i = 0; i < line->flag_count; i++)
        if (take_flag(taken, &line->flags[i], error))
            return -1;
    for (const struct refusal *refusal = refused_options; refusal->name; refusal++)
        if (take_refused(given, line, refusal, error))
            return -1;
    if (take_task_level(given, line, error) || settle_contradictions(given, error))
        return -1;
    tell_partly_served(given);
    return options_check(&given->options, error);
}
