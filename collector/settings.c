#include "collector/settings.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/threads.h"
#include "common/bytes.h"

struct reading {
    struct options *options;
    enum settings_dialect dialect;
    const char *source;
    int faults;
};

static void complain(struct reading *reading, const char *key, const json_t *value, const struct error *error)
{
    char *shown = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    notice("%s: %.100s is %.100s: %s; ignored", reading->source, key, shown ? shown : "?", error->text);
    free(shown);
    reading->faults++;
}

static int join_strings(const json_t *list, struct text *text)
{
    size_t i;
    const json_t *item;
    json_array_foreach(list, i, item) {
        if (!json_is_string(item))
            return -1;
        text_printf(text, "%s%s", i ? "," : "", json_string_value(item));
    }
    return json_is_array(list) ? 0 : -1;
}

/* A JSON value as the text that the option's flag takes. */
static int to_text(const struct option *option, const json_t *value, struct text *text, struct error *error)
{
    bool is_number = option->type == OPTION_NUMBER || option->type == OPTION_RATE;
    bool is_list = option->type == OPTION_SET || strcmp(option->values, "LIST") == 0;
    if (json_is_string(value))
        text_add(text, json_string_value(value));
    else if (json_is_boolean(value) && (option->type == OPTION_SWITCH || starts_with(option->values, "off|")))
        text_add(text, json_is_true(value) ? "on" : "off");
    else if (json_is_integer(value) && (is_number || option->type == OPTION_RANGE))
        text_printf(text, "%lld", json_integer_value(value));
    else if (is_number && json_is_real(value) && fabs(json_real_value(value)) < 1e15 &&
             (double)(long long)json_real_value(value) == json_real_value(value))
        text_printf(text, "%lld", (long long)json_real_value(value));
    else if (!is_list || join_strings(value, text))
        return error_set(error, "expected %s",
                         is_number                       ? "a whole number"
                         : is_list                       ? "a list of strings"
                         : option->type == OPTION_SWITCH ? "true or false"
                                                         : "a string");
    return text->failed ? error_no_memory(error) : 0;
}

static int set_option(struct options *options, const char *name, const json_t *value, struct error *error)
{
    const struct option *option = option_find(name, error);
    struct text text = {0};
    int result =
        !option || to_text(option, value, &text, error) || option_set(options, option, text_string(&text), error);
    text_free(&text);
    return -result;
}

/* Other people's keys. `targets` are our options' names, joined by spaces. */
struct alias {
    const char *key;
    int (*apply)(struct options *options, const char *targets, const json_t *value, struct error *error);
    const char *targets;
};

static int expect_boolean(const json_t *value, struct error *error)
{
    return json_is_boolean(value) ? 0 : error_set(error, "expected true or false");
}

static void put_all(struct options *options, const char *targets, const char *text)
{
    for (char name[64]; *targets; targets += *targets == ' ') {
        int length = strcspn(targets, " ");
        snprintf(name, sizeof name, "%.*s", length, targets);
        options_put(options, name, text);
        targets += length;
    }
}

/* Several keys can ask for one thing, so false takes nothing away. */
static int turns_on(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    if (json_is_true(value))
        put_all(options, targets, "on");
    return expect_boolean(value, error);
}

static int turns_off(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    if (json_is_false(value))
        put_all(options, targets, "off");
    return expect_boolean(value, error);
}

/* Giving a rate switches its sampler on. The targets are the switch and the rate. */
static int sets_rate(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    if (set_option(options, strchr(targets, ' ') + 1, value, error))
        return -1;
    put_all(options, targets, "on");
    return 0;
}

static int sets_start(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (!*targets && expect_boolean(value, error))
        return -1;
    if (*targets && strcmp(text, "on") != 0 && strcmp(text, "off") != 0)
        return error_set(error, "expected on|off");
    options->start = json_is_true(value) || strcmp(text, "on") == 0;
    return 0;
}

static int sets_metrics(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    const char *name =
        json_is_integer(value) ? pmu_group_by_number(json_integer_value(value)) : json_string_value(value);
    bool none =
        json_integer_value(value) == -1 || (name && (strcmp(name, "None") == 0 || strcmp(name, "AiCoreNone") == 0));
    if (!name && !none)
        return error_set(error, "expected the name of a metric group, or its number from -1 to 8");
    if (!none && option_set(options, option_find(targets, error), name, error))
        return -1;
    options->device.ai_core = !none;
    return 0;
}

static int sets_level(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    static const char *const levels[] = {"LevelNone", "Level0", "Level1", "Level2"};
    (void)targets;
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        if (json_is_string(value) && strcmp(json_string_value(value), levels[level]) == 0) {
            options->device.task_level = MIN(level, TASKS_L1);
            options->device.ai_core = options->hccl = level >= 2;
            options->device.aicpu = options->runtime_api = level >= 3;
            return 0;
        }
    }
    return error_set(error, "expected LevelNone, Level0, Level1 or Level2");
}

/* Checks a list against `known`, and tells whether it has `wanted`. */
static int find_in_list(const json_t *list, const char *known, const char *wanted, bool *found, struct error *error)
{
    size_t i;
    const json_t *item;
    bool sound = json_is_array(list);
    *found = false;
    json_array_foreach(list, i, item) {
        sound = sound && json_is_string(item) && list_has(known, json_string_value(item), json_string_length(item));
        *found |= sound && strcmp(json_string_value(item), wanted) == 0;
    }
    return sound ? 0 : error_set(error, "expected a list of some of %s", known);
}

static int sets_activities(struct options *options, const char *known, const json_t *value, struct error *error)
{
    bool has_npu;
    if (find_in_list(value, known, "NPU", &has_npu, error))
        return -1;
    options->host_only = !has_npu;
    return 0;
}

static int sets_export_type(struct options *options, const char *known, const json_t *value, struct error *error)
{
    return find_in_list(value, known, "db", &options->export_database, error);
}

static int sets_shapes(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    return turns_on(options, options->device.task_level == TASKS_L0 ? targets : "", value, error);
}

/* For a key that concerns what the framework records itself: a word of `known`, or with none, a positive number. */
static int only_checks(struct options *options, const char *known, const json_t *value, struct error *error)
{
    (void)options;
    if (!*known)
        return json_integer_value(value) > 0 ? 0 : error_set(error, "expected a whole number above 0");
    if (!json_is_string(value) || !list_has(known, json_string_value(value), json_string_length(value)))
        return error_set(error, "expected one of %s", known);
    return 0;
}

/* For a key that the graph engine reads itself. */
static int only_text(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    (void)options, (void)targets;
    return json_is_string(value) ? 0 : error_set(error, "expected a string");
}

/* Applied in this order, and before our own keys, so that the order in the text does not matter. */
static const struct alias mindspore_keys[] = {
    {"start", sets_start, ""},
    {"output_path", set_option, "output"},
    {"profiler_level", sets_level, ""},
    {"aicore_metrics", sets_metrics, "aic-metrics"},
    {"aic_metrics", sets_metrics, "aic-metrics"},
    {"op_time", turns_off, "task-time ai-core"},
    {"profile_memory", turns_on, "task-memory sys-hardware-mem"},
    {"profile_communication", turns_on, "hccl"},
    {"l2_cache", turns_on, "l2"},
    {"data_process", turns_on, "aicpu"},
    {"hbm_ddr", turns_on, "sys-hardware-mem"},
    {"pcie", turns_on, "sys-interconnection-profiling"},
    {"sys_interconnection", turns_on, "sys-interconnection-profiling"},
    {"sys_io", turns_on, "sys-io-profiling"},
    {"mstx", turns_on, "msproftx"},
    {"record_shapes", sets_shapes, "aicore-shape"},
    {"activities", sets_activities, "CPU,NPU,GPU"},
    {"export_type", sets_export_type, "text,db"},
    {"profile_framework", only_checks, "all,time,memory"},
    {"timeline_limit", only_checks, ""},
    {"parallel_strategy", turns_on, ""},
    {"sync_enable", turns_on, ""},
    {"with_stack", turns_on, ""},
    {"data_simplification", turns_on, ""},
    {0},
};

static const struct alias cann_keys[] = {
    {"switch", sets_start, "switch"},
    {"aic_metrics", sets_metrics, "aic-metrics"},
    {"sys_hardware_mem_freq", sets_rate, "sys-hardware-mem sys-hardware-mem-freq"},
    {"sys_io_sampling_freq", sets_rate, "sys-io-profiling sys-io-sampling-freq"},
    {"sys_interconnection_freq", sets_rate, "sys-interconnection-profiling sys-interconnection-freq"},
    {"sys_cpu_freq", sets_rate, "sys-cpu-profiling sys-cpu-freq"},
    {"dvpp_freq", sets_rate, "dvpp-profiling dvpp-freq"},
    {"task_trace", only_text, ""},
    {"fp_point", only_text, ""},
    {"bp_point", only_text, ""},
    {0},
};

static void name_unknown_key(struct reading *reading, const char *key, const struct alias *aliases)
{
    char keys[128][40];
    size_t count = 0;
    struct suggestion nearest = {.typed = key};
    for (; aliases->key; aliases++)
        suggestion_offer(&nearest, aliases->key);
    for (const struct option *option = option_table; option->name && count < COUNT_OF(keys); option++, count++) {
        snprintf(keys[count], sizeof keys[count], "%s", option->name);
        for (char *dash; (dash = strchr(keys[count], '-'));)
            *dash = '_';
        suggestion_offer(&nearest, keys[count]);
    }
    notice("%s: unknown key %.100s ignored%s%s%s", reading->source, key, nearest.best ? "; did you mean " : "",
           nearest.best ? nearest.best : "", nearest.best ? "?" : "");
    reading->faults++;
}

static void read_keys(struct reading *reading, json_t *object, const struct alias *aliases)
{
    struct error error;
    for (const struct alias *alias = aliases; alias->key; alias++) {
        const json_t *value = json_object_get(object, alias->key);
        if (value && !json_is_null(value) && alias->apply(reading->options, alias->targets, value, &error))
            complain(reading, alias->key, value, &error);
        json_object_del(object, alias->key);
    }
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (!option_find(key, &error) && !*error.text)
            name_unknown_key(reading, key, aliases);
        else if (!json_is_null(value) && set_option(reading->options, key, value, &error))
            complain(reading, key, value, &error);
    }
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool is_on(const json_t *object, const char *key)
{
    return strcmp(text_of(object, key), "on") == 0;
}

/* What the vendor's msprof says in more than one key, or asks for in vain. */
static void read_vendor_extras(struct reading *reading, const json_t *object)
{
    static const char *const unserved[] = {"sys_profiling", "pid_profiling", "host_disk_profiling",
                                           "host_osrt_profiling"};
    struct options *options = reading->options;
    const char *level = text_of(object, json_object_get(object, "prof_level") ? "prof_level" : "profLevel");
    const char *digit = strpbrk(level, "0123");
    if (strcmp(text_of(object, "taskTime"), "off") == 0 || strcmp(text_of(object, "taskTrace"), "off") == 0)
        options->device.task_level = TASKS_OFF;
    else if (digit)
        options->device.task_level = TASKS_L0 + *digit - '0';
    options->device.task_block = is_on(object, "taskBlock");
    options->process_samplers |= is_on(object, "host_cpu_profiling") * SAMPLE_CPU |
                                 is_on(object, "host_mem_profiling") * SAMPLE_MEMORY |
                                 is_on(object, "host_network_profiling") * SAMPLE_NETWORK;
    json_int_t period_us = json_integer_value(json_object_get(object, "hardware_mem_sampling_interval"));
    if (period_us > 0 && period_us <= 1000000)
        options->device.memory_hz = MIN(1000000 / period_us, 100);
    for (size_t i = 0; i < COUNT_OF(unserved); i++)
        if (is_on(object, unserved[i]))
            complain(reading, unserved[i], json_object_get(object, unserved[i]), &(struct error){"not supported"});
}

static void read_vendor_launcher(struct reading *reading, const json_t *object)
{
    for (const struct option *option = option_table; option->name; option++) {
        const json_t *value = option->sample_key ? json_object_get(object, option->sample_key) : NULL;
        json_int_t number = json_integer_value(value);
        char digits[24] = "";
        if (number > 0)
            snprintf(digits, sizeof digits, "%lld", option->type == OPTION_RATE ? 1000 / number : number);
        const char *text = json_is_string(value) ? json_string_value(value) : digits;
        struct error error;
        if (*text && option_set(reading->options, option, text, &error))
            complain(reading, option->sample_key, value, &error);
    }
    read_vendor_extras(reading, object);
}

static void read_launcher(struct reading *reading, json_t *object)
{
    json_t *flags = json_object_get(object, LAUNCHER_FLAGS_KEY), *value;
    json_int_t pid = json_integer_value(json_object_get(object, LAUNCHER_PID_KEY));
    if (pid > 0)
        reading->options->launcher_pid = pid;
    if (!flags)
        read_vendor_launcher(reading, object);
    const char *key;
    json_object_foreach(flags, key, value) {
        struct error error;
        const struct option *option = option_find(key, &error);
        if (!option)
            name_unknown_key(reading, key, &(struct alias){0});
        else if (option_set(reading->options, option, text_of(flags, key), &error))
            complain(reading, key, value, &error);
    }
}

static void read_object(struct reading *reading, json_t *object)
{
    struct options *options = reading->options;
    switch (reading->dialect) {
    case DIALECT_OURS:
        read_keys(reading, object, mindspore_keys);
        break;
    case DIALECT_ACL_JSON:
        options->export = false;
        options->runtime_api = true;
        read_keys(reading, object, cann_keys);
        break;
    case DIALECT_GE:
        options->start = true;
        options->export = options->device.ai_core = options->device.training_trace = false;
        read_keys(reading, object, cann_keys);
        break;
    case DIALECT_LAUNCHER:
        read_launcher(reading, object);
        break;
    }
}

int settings_read(struct options *options, enum settings_dialect dialect, const char *source, const char *text,
                  size_t length)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    size_t skipped = length >= 3 && memcmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    json_error_t fault;
    json_t *object = json_loadb(text + skipped, length - skipped, JSON_DECODE_ANY, &fault);
    struct reading reading = {options, dialect, source, json_is_object(object) ? 0 : -1};
    struct error error;
    if (!object)
        notice("%s is not valid JSON (line %d, column %d: %s), and is ignored", source, fault.line, fault.column,
               fault.text);
    else if (!json_is_object(object))
        notice("%s is not a JSON object, and is ignored", source);
    else
        read_object(&reading, object);
    if (reading.faults >= 0 && options_check(options, &error)) {
        notice("%s: %s", source, error.text);
        reading.faults++;
    }
    json_decref(object);
    return reading.faults;
}
