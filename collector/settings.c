#include "collector/settings.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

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

/* Returns false if the value is not a list of strings. */
static bool join_strings(const json_t *list, struct text *text)
{
    size_t i;
    const json_t *item;
    json_array_foreach(list, i, item) {
        if (!json_is_string(item))
            return false;
        if (i > 0)
            text_add(text, ",");
        text_add(text, json_string_value(item));
    }
    return json_is_array(list);
}

/* Python writes a number that it has computed as 20.0. Returns false if the value is no whole number. */
static bool add_whole_number(const json_t *value, struct text *text)
{
    const double largest_exact = 1e15;
    double real = json_real_value(value);
    if (json_is_integer(value))
        text_printf(text, "%lld", json_integer_value(value));
    else if (json_is_real(value) && fabs(real) < largest_exact && (double)(long long)real == real)
        text_printf(text, "%lld", (long long)real);
    else
        return false;
    return true;
}

/* A JSON value as the text that the option's flag takes. Every option takes that text as a string. */
static int to_text(const struct option *option, const json_t *value, struct text *text, struct error *error)
{
    bool can_be_off = option->type == OPTION_SWITCH || starts_with(option->values, "off|");
    if (json_is_string(value)) {
        text_add(text, json_string_value(value));
    } else if (json_is_boolean(value) && can_be_off) {
        text_add(text, json_is_true(value) ? "on" : "off");
    } else if (option->type == OPTION_SWITCH) {
        return error_set(error, "expected true or false");
    } else if (option->type == OPTION_NUMBER || option->type == OPTION_RATE) {
        if (!add_whole_number(value, text))
            return error_set(error, "expected a whole number");
    } else if (option->type == OPTION_SET || strcmp(option->values, "LIST") == 0) {
        if (!join_strings(value, text))
            return error_set(error, "expected a list of strings");
    } else if (option->type != OPTION_RANGE || !add_whole_number(value, text)) {
        return error_set(error, "expected a string");
    }
    if (text->failed)
        return error_no_memory(error);
    return 0;
}

static int set_option(struct options *options, const char *name, const json_t *value, struct error *error)
{
    const struct option *option = option_find(name, error);
    if (!option)
        return -1;
    struct text text = {0};
    int result = to_text(option, value, &text, error);
    if (result == 0)
        result = option_set(options, option, text_string(&text), error);
    text_free(&text);
    return result;
}

/* A key of MindSpore's or CANN's, and how it is turned into our options. */
struct alias {
    const char *key;
    int (*apply)(struct options *options, const char *with, const json_t *value, struct error *error);
    const char *with; /* for `apply`: names of our options, joined by spaces, or the words allowed, joined by commas */
};

static int expect_boolean(const json_t *value, struct error *error)
{
    if (!json_is_boolean(value))
        return error_set(error, "expected true or false");
    return 0;
}

static void put_all(struct options *options, const char *targets, const char *text)
{
    while (*targets) {
        char name[64];
        int length = strcspn(targets, " ");
        snprintf(name, sizeof name, "%.*s", length, targets);
        options_put(options, name, text);
        targets += length;
        targets += strspn(targets, " ");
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

static int sets_start(struct options *options, const char *unused, const json_t *value, struct error *error)
{
    (void)unused;
    if (expect_boolean(value, error))
        return -1;
    options->start = json_is_true(value);
    return 0;
}

static bool is_word(const json_t *value, const char *word)
{
    return json_is_string(value) && strcasecmp(json_string_value(value), word) == 0;
}

static int sets_start_by_word(struct options *options, const char *unused, const json_t *value, struct error *error)
{
    (void)unused;
    if (!is_word(value, "on") && !is_word(value, "off"))
        return error_set(error, "expected on|off");
    options->start = is_word(value, "on");
    return 0;
}

/* MindSpore names a group by its number in older releases, and by its name in newer ones. */
static int sets_metrics(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    if (json_integer_value(value) == -1 || is_no_metric_group(text_or(json_string_value(value), ""))) {
        options->device.ai_core = false;
        return 0;
    }
    const char *name = json_string_value(value);
    if (json_is_integer(value))
        name = pmu_group_by_number(json_integer_value(value));
    if (!name)
        return error_set(error, "expected the name of a metric group, or its number from -1 to 8");
    if (option_set(options, option_find(targets, error), name, error))
        return -1;
    options->device.ai_core = true;
    return 0;
}

/* The frameworks' levels: 1 adds shapes, counters and collectives to 0, and 2 adds the AI CPU and runtime calls. */
static int sets_level(struct options *options, const char *unused, const json_t *value, struct error *error)
{
    enum { NONE, LEVEL_0, LEVEL_1, LEVEL_2 };
    static const char *const names[] = {
        [NONE] = "LevelNone", [LEVEL_0] = "Level0", [LEVEL_1] = "Level1", [LEVEL_2] = "Level2"};
    static const uint64_t task_levels[] = {
        [NONE] = TASKS_OFF, [LEVEL_0] = TASKS_L0, [LEVEL_1] = TASKS_L1, [LEVEL_2] = TASKS_L1};
    (void)unused;
    for (size_t level = 0; level < COUNT_OF(names); level++) {
        if (is_word(value, names[level])) {
            options->device.task_level = task_levels[level];
            options->device.ai_core = options->hccl = level >= LEVEL_1;
            options->device.aicpu = options->runtime_api = level >= LEVEL_2;
            return 0;
        }
    }
    return error_set(error, "expected LevelNone, Level0, Level1 or Level2");
}

static bool is_one_of(const json_t *value, const char *words)
{
    return json_is_string(value) && list_has_word(words, json_string_value(value), json_string_length(value));
}

/* Checks a list against `known`, and tells whether it has `wanted`. */
static int find_in_list(const json_t *list, const char *known, const char *wanted, bool *found, struct error *error)
{
    size_t i;
    const json_t *item;
    bool sound = json_is_array(list);
    *found = false;
    json_array_foreach(list, i, item) {
        sound &= is_one_of(item, known);
        *found |= sound && is_word(item, wanted);
    }
    if (!sound)
        return error_set(error, "expected a list of some of %s", known);
    return 0;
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

/* The higher levels have shapes anyway. */
static int sets_shapes(struct options *options, const char *targets, const json_t *value, struct error *error)
{
    if (options->device.task_level != TASKS_L0)
        return expect_boolean(value, error);
    return turns_on(options, targets, value, error);
}

/* The next four are for keys that the framework or the graph engine acts on by itself. */

static int checks_word(struct options *options, const char *known, const json_t *value, struct error *error)
{
    (void)options;
    if (!is_one_of(value, known))
        return error_set(error, "expected one of %s", known);
    return 0;
}

static int checks_count(struct options *options, const char *unused, const json_t *value, struct error *error)
{
    (void)options;
    (void)unused;
    if (json_integer_value(value) <= 0)
        return error_set(error, "expected a whole number above 0");
    return 0;
}

static int checks_boolean(struct options *options, const char *unused, const json_t *value, struct error *error)
{
    (void)options;
    (void)unused;
    return expect_boolean(value, error);
}

static int checks_text(struct options *options, const char *unused, const json_t *value, struct error *error)
{
    (void)options;
    (void)unused;
    if (!json_is_string(value))
        return error_set(error, "expected a string");
    return 0;
}

/* Applied in this order, and before our own keys, so that the order in the text does not matter. */
static const struct alias mindspore_keys[] = {
    {.key = "start", .apply = sets_start},
    {.key = "output_path", .apply = set_option, .with = "output"},
    {.key = "profiler_level", .apply = sets_level},
    {.key = "aicore_metrics", .apply = sets_metrics, .with = "aic-metrics"},
    {.key = "aic_metrics", .apply = sets_metrics, .with = "aic-metrics"},
    {.key = "op_time", .apply = turns_off, .with = "task-time ai-core"},
    {.key = "profile_memory", .apply = turns_on, .with = "task-memory sys-hardware-mem"},
    {.key = "profile_communication", .apply = turns_on, .with = "hccl"},
    {.key = "l2_cache", .apply = turns_on, .with = "l2"},
    {.key = "data_process", .apply = turns_on, .with = "aicpu"},
    {.key = "hbm_ddr", .apply = turns_on, .with = "sys-hardware-mem"},
    {.key = "pcie", .apply = turns_on, .with = "sys-interconnection-profiling"},
    {.key = "sys_interconnection", .apply = turns_on, .with = "sys-interconnection-profiling"},
    {.key = "sys_io", .apply = turns_on, .with = "sys-io-profiling"},
    {.key = "mstx", .apply = turns_on, .with = "msproftx"},
    {.key = "record_shapes", .apply = sets_shapes, .with = "aicore-shape"},
    {.key = "activities", .apply = sets_activities, .with = "CPU,NPU,GPU"},
    {.key = "export_type", .apply = sets_export_type, .with = "text,db"},
    {.key = "profile_framework", .apply = checks_word, .with = "all,time,memory"},
    {.key = "timeline_limit", .apply = checks_count},
    {.key = "parallel_strategy", .apply = checks_boolean},
    {.key = "sync_enable", .apply = checks_boolean},
    {.key = "with_stack", .apply = checks_boolean},
    {.key = "data_simplification", .apply = checks_boolean},
    {0},
};

static const struct alias cann_keys[] = {
    {.key = "switch", .apply = sets_start_by_word},
    {.key = "aic_metrics", .apply = sets_metrics, .with = "aic-metrics"},
    {.key = "sys_hardware_mem_freq", .apply = sets_rate, .with = "sys-hardware-mem sys-hardware-mem-freq"},
    {.key = "sys_io_sampling_freq", .apply = sets_rate, .with = "sys-io-profiling sys-io-sampling-freq"},
    {.key = "sys_interconnection_freq",
     .apply = sets_rate,
     .with = "sys-interconnection-profiling sys-interconnection-freq"},
    {.key = "sys_cpu_freq", .apply = sets_rate, .with = "sys-cpu-profiling sys-cpu-freq"},
    {.key = "sys_lp_freq", .apply = sets_rate, .with = "sys-lp sys-lp-freq"},
    {.key = "dvpp_freq", .apply = sets_rate, .with = "dvpp-profiling dvpp-freq"},
    {.key = "task_trace", .apply = checks_text},
    {.key = "fp_point", .apply = checks_text},
    {.key = "bp_point", .apply = checks_text},
    {0},
};

static void name_unknown_key(struct reading *reading, const char *key, const struct alias *aliases)
{
    enum { KEY_LIMIT = 128, KEY_BYTES = 40 };
    char our_keys[KEY_LIMIT][KEY_BYTES];
    struct suggestion nearest = {.typed = key};
    for (const struct alias *alias = aliases; alias->key; alias++)
        suggestion_offer(&nearest, alias->key);
    for (size_t i = 0; i < KEY_LIMIT && option_table[i].name; i++) {
        snprintf(our_keys[i], KEY_BYTES, "%s", option_table[i].name);
        for (char *c = our_keys[i]; *c; c++)
            if (*c == '-')
                *c = '_';
        suggestion_offer(&nearest, our_keys[i]);
    }
    if (nearest.best)
        notice("%s: unknown key %.100s ignored; did you mean %s?", reading->source, key, nearest.best);
    else
        notice("%s: unknown key %.100s ignored", reading->source, key);
    reading->faults++;
}

/* A key whose value is null counts as not given, as Python's None does. */
static void read_keys(struct reading *reading, json_t *object, const struct alias *aliases)
{
    struct error error;
    for (const struct alias *alias = aliases; alias->key; alias++) {
        const json_t *value = json_object_get(object, alias->key);
        if (value && !json_is_null(value) && alias->apply(reading->options, alias->with, value, &error))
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
    return is_word(json_object_get(object, key), "on");
}

/* The vendor's msprof passes --task-time on as it was typed, and has two more keys that can switch it off. */
static void read_vendor_task_level(struct options *options, const json_t *object)
{
    const char *level_key = json_object_get(object, "prof_level") ? "prof_level" : "profLevel";
    const char *digit = strpbrk(text_of(object, level_key), "0123");
    if (strcmp(text_of(object, "taskTime"), "off") == 0 || strcmp(text_of(object, "taskTrace"), "off") == 0)
        options->device.task_level = TASKS_OFF;
    else if (digit)
        options->device.task_level = TASKS_L0 + *digit - '0';
}

/* Two rates come as periods in microseconds. */
static void read_vendor_rate(struct options *options, const char *name, const json_t *period)
{
    enum { US_PER_SECOND = 1000000 };
    if (json_integer_value(period) <= 0)
        return;
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", US_PER_SECOND / json_integer_value(period));
    options_put(options, name, digits);
}

/* What the vendor's msprof says in more than one key, or asks for in vain. */
static void read_vendor_extras(struct reading *reading, const json_t *object)
{
    static const char *const unserved[] = {"host_disk_profiling", "host_osrt_profiling"};
    struct options *options = reading->options;
    read_vendor_task_level(options, object);
    if (is_on(object, "taskBlock"))
        options->device.task_block = is_on(object, "taskBlockShink") ? BLOCKS_SHRUNK : BLOCKS_ALL;
    if (is_on(object, "host_cpu_profiling"))
        options->process_samplers |= SAMPLE_CPU;
    if (is_on(object, "host_mem_profiling"))
        options->process_samplers |= SAMPLE_MEMORY;
    if (is_on(object, "host_network_profiling"))
        options->process_samplers |= SAMPLE_NETWORK;
    read_vendor_rate(options, "sys-hardware-mem-freq", json_object_get(object, "hardware_mem_sampling_interval"));
    read_vendor_rate(options, "sys-lp-freq", json_object_get(object, "sysLpFreq"));
    for (size_t i = 0; i < COUNT_OF(unserved); i++)
        if (is_on(object, unserved[i]))
            complain(reading, unserved[i], json_object_get(object, unserved[i]), &(struct error){"not supported"});
}

/* It gives a rate as a period in milliseconds, and "" or 0 for what was not asked for. */
static void read_vendor_option(struct reading *reading, const struct option *option, const json_t *value)
{
    enum { MS_PER_SECOND = 1000 };
    char digits[24] = "";
    json_int_t number = json_integer_value(value);
    if (number > 0 && option->type == OPTION_RATE)
        snprintf(digits, sizeof digits, "%lld", MS_PER_SECOND / number);
    else if (number > 0)
        snprintf(digits, sizeof digits, "%lld", number);
    const char *text = json_is_string(value) ? json_string_value(value) : digits;
    struct error error;
    if (*text && option_set(reading->options, option, text, &error))
        complain(reading, option->sample_key, value, &error);
}

static void read_vendor_launcher(struct reading *reading, const json_t *object)
{
    for (const struct option *option = option_table; option->name; option++)
        if (option->sample_key)
            read_vendor_option(reading, option, json_object_get(object, option->sample_key));
    read_vendor_extras(reading, object);
}

static void read_launcher(struct reading *reading, json_t *object)
{
    json_t *flags = json_object_get(object, LAUNCHER_FLAGS_KEY), *value;
    json_int_t pid = json_integer_value(json_object_get(object, LAUNCHER_PID_KEY));
    if (pid > 0) {
        reading->options->launcher_pid = pid;
        snprintf(reading->options->launcher_socket, LAUNCHER_SOCKET_BYTES, "%s", text_of(object, LAUNCHER_SOCKET_KEY));
    }
    const char *uncollected = text_of(object, LAUNCHER_UNCOLLECTED_KEY);
    if (*uncollected)
        snprintf(reading->options->uncollected, UNCOLLECTED_BYTES, "%s", uncollected);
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

/* acl.json and the graph engine have the vendor's defaults, which differ from each other's and from ours. */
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
    if (length >= strlen(byte_order_mark) && memcmp(text, byte_order_mark, strlen(byte_order_mark)) == 0) {
        text += strlen(byte_order_mark);
        length -= strlen(byte_order_mark);
    }
    json_error_t fault;
    json_t *object = json_loadb(text, length, JSON_DECODE_ANY, &fault);
    if (!object) {
        notice("%s is not valid JSON (line %d, column %d: %s), and is ignored", source, fault.line, fault.column,
               fault.text);
        return -1;
    }
    if (!json_is_object(object)) {
        notice("%s is not a JSON object, and is ignored", source);
        json_decref(object);
        return -1;
    }
    struct reading reading = {.options = options, .dialect = dialect, .source = source};
    read_object(&reading, object);
    json_decref(object);
    struct error error;
    if (options_check(options, &error)) {
        notice("%s: %s", source, error.text);
        reading.faults++;
    }
    return reading.faults;
}
