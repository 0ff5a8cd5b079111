#include "collector/side_files.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "channels/descriptors.h"
#include "channels/os_samplers.h"
#include "channels/threads.h"
#include "common/bytes.h"
#include "common/cann.h"
#include "common/layout.h"

enum { PROC_FILE_LIMIT = 1 << 16 };

/* A thread can be interrupted between two clocks, so the quickest of a few readings counts. */
struct instant instant_now(void)
{
    enum { TRIES = 3 };
    struct instant best = {0};
    uint64_t shortest_ns = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before_ns = read_clock_ns(CLOCK_MONOTONIC_RAW), cycles = host_cycles();
        uint64_t middle_ns = read_clock_ns(CLOCK_MONOTONIC_RAW), wall_ns = read_clock_ns(CLOCK_REALTIME);
        uint64_t took_ns = read_clock_ns(CLOCK_MONOTONIC_RAW) - before_ns;
        if (took_ns >= shortest_ns)
            continue;
        shortest_ns = took_ns;
        best = (struct instant){
            .wall_ns = wall_ns,
            .monotonic_ns = before_ns + (middle_ns - before_ns) / 2,
            .cycles = cycles,
        };
    }
    return best;
}

static void read_time_zone(void *unused)
{
    (void)unused;
    localtime_r(&(time_t){0}, &(struct tm){0});
}

/* The C library opens the time zone's file at the first conversion. */
static void load_time_zone(void)
{
    run_with_own_descriptors(read_time_zone, NULL);
}

bool instant_local_time(struct instant instant, struct tm *fields)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_time_zone);
    time_t seconds = (time_t)(instant.wall_ns / SECOND_NS);
    return localtime_r(&seconds, fields);
}

static void set_text(json_t *object, const char *key, const char *format, ...) PRINTF_LIKE(3);
static void set_text(json_t *object, const char *key, const char *format, ...)
{
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_object_set_new(object, key, json_lenient_string(text));
}

static void set_number(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static void set_switch(json_t *object, const char *key, bool on)
{
    set_text(object, key, "%s", on ? "on" : "off");
}

static void set_megahertz(json_t *object, const char *key, uint64_t khz, const char *fallback)
{
    if (khz)
        set_text(object, key, "%" PRIu64 ".%03" PRIu64 "000", khz / 1000, khz % 1000);
    else
        set_text(object, key, "%s", fallback);
}

static void set_first_line(json_t *object, const char *key, const char *path)
{
    struct text contents = {0};
    struct error ignored;
    const char *line = "NA";
    if (file_read(path, PROC_FILE_LIMIT, &contents, &ignored) == 0)
        line = text_string(&contents);
    set_text(object, key, "%.*s", (int)strcspn(line, "\n"), line);
    text_free(&contents);
}

static void begin_list_item(struct text *list)
{
    if (list->length)
        text_add(list, ",");
}

static void set_id_list(json_t *object, const char *key, int64_t first, int64_t end)
{
    struct text list = {0};
    for (int64_t id = first; id < MIN(end, first + DEVICE_LIMIT); id++) {
        begin_list_item(&list);
        text_printf(&list, "%" PRId64, id);
    }
    set_text(object, key, "%s", text_string(&list));
    text_free(&list);
}

/* The vendor's parser reads only a file's first line. */
static char *to_line(json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT);
    json_decref(object);
    return text;
}

static void put(struct writer *writer, uint32_t device, const char *stem, const char *text)
{
    char name[48];
    if (device == HOST_FOLDER)
        snprintf(name, sizeof name, "%s", stem);
    else
        snprintf(name, sizeof name, "%s.%u", stem, device);
    writer_put_file(writer, device, name, text);
}

static void put_json(struct writer *writer, uint32_t device, const char *stem, json_t *object)
{
    char *text = to_line(object);
    put(writer, device, stem, text);
    free(text);
}

/* The driver gives Arm's implementer and part number. The names are those that the vendor's files have. */
static const char *control_cpu_name(int64_t part)
{
    switch (part) {
    case 0x41d03:
        return "ARMv8_Cortex_A53";
    case 0x41d05:
        return "ARMv8_Cortex_A55";
    case 0x41d07:
        return "ARMv8_Cortex_A57";
    case 0x41d08:
        return "ARMv8_Cortex_A72";
    case 0x41d09:
        return "ARMv8_Cortex_A73";
    case 0x48d01:
        return "TaishanV110";
    default:
        return "";
    }
}

static json_t *device_info(uint32_t device, const struct device_facts *facts)
{
    json_t *info = json_object();
    set_number(info, "id", device);
    set_megahertz(info, "hwts_frequency", facts->tick_khz, facts->chip->nominal_tick_mhz);
    if (facts->ai_core_mhz > 0)
        set_text(info, "aic_frequency", "%" PRId64, facts->ai_core_mhz);
    else
        set_text(info, "aic_frequency", "%s", facts->chip->nominal_ai_core_mhz);
    json_object_set(info, "aiv_frequency", json_object_get(info, "aic_frequency"));
    set_number(info, "env_type", facts->environment);
    set_number(info, "ai_core_num", facts->ai_cores);
    set_number(info, "ai_core_id", facts->first_ai_core);
    set_number(info, "aiv_num", facts->vector_cores);
    set_number(info, "ts_cpu_core_num", facts->ts_cpus);
    set_number(info, "ai_cpu_core_num", facts->ai_cpus);
    set_number(info, "ai_cpu_core_id", facts->first_ai_cpu);
    set_number(info, "aicpu_occupy_bitmap", facts->ai_cpu_bitmap);
    set_id_list(info, "ai_cpu", facts->first_ai_cpu, facts->control_cpus + facts->ai_cpus);
    set_number(info, "ctrl_cpu_core_num", facts->control_cpus);
    set_number(info, "ctrl_cpu_endian_little", facts->control_cpu_little_endian);
    set_text(info, "ctrl_cpu_id", "%s", control_cpu_name(facts->control_cpu_part));
    set_id_list(info, "ctrl_cpu", 0, facts->control_cpus);
    return info;
}

/* 0 for a card that is down, or does not say. */
static uint64_t card_megabits(const char *card)
{
    struct path path;
    struct text contents = {0};
    struct error ignored;
    if (path_format(&path, &ignored, "/sys/class/net/%s/speed", card) == 0)
        file_read(path.text, PROC_FILE_LIMIT, &contents, &ignored);
    const char *cursor = text_string(&contents);
    uint64_t speed;
    if (!scan_u64(&cursor, &speed))
        speed = 0;
    text_free(&contents);
    return speed;
}

/* Asking a card for its speed can take milliseconds, so this is done only for the network sampler. */
static void add_network_cards(json_t *cards)
{
    struct listing names;
    struct error ignored;
    if (folder_list("/sys/class/net", &names, &ignored))
        return;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t speed = card_megabits(names.names[i]);
        if (speed)
            json_array_append_new(cards, json_pack("{so sI}", "netCardName", json_lenient_string(names.names[i]),
                                                   "speed", (json_int_t)speed));
    }
    listing_free(&names);
}

static void describe_host(json_t *info, const struct options *options)
{
    const struct driver *driver = driver_get(NULL);
    uint32_t host_khz = driver ? driver->host_khz : 0;
    struct utsname system = {0};
    struct sysinfo memory = {0};
    uname(&system);
    sysinfo(&memory);
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    json_t *cpu = json_pack("{si ss ss}", "Id", 0, "Name", "", "Type", ""), *cards = json_array();
    set_megahertz(cpu, "Frequency", host_khz, "");
    set_text(cpu, "Logical_CPU_Count", "%ld", cpus);
    json_object_set_new(info, "CPU", json_pack("[o]", cpu));
    if (options->process_samplers & SAMPLE_NETWORK)
        add_network_cards(cards);
    json_object_set_new(info, "netCard", cards);
    set_number(info, "cpuNums", cpus);
    set_number(info, "sysClockFreq", sysconf(_SC_CLK_TCK));
    set_number(info, "pageSize", sysconf(_SC_PAGESIZE));
    set_number(info, "memoryTotal", (int64_t)memory.totalram * memory.mem_unit / 1024);
    set_text(info, "hostname", "%s", system.nodename);
    set_text(info, "OS", "%s-%s-%s", system.sysname, system.release, system.version);
    set_text(info, "hwtype", "%s", system.machine);
    set_first_line(info, "upTime", "/proc/uptime");
}

static void describe_process(json_t *info, const struct options *options)
{
    uint64_t pid = options->sampled_pid;
    if (!pid)
        pid = (uint64_t)getpid();
    char name_file[48];
    snprintf(name_file, sizeof name_file, "/proc/%" PRIu64 "/comm", pid);
    set_text(info, "pid", "%" PRIu64, pid);
    set_first_line(info, "pid_name", name_file);
    const char *rank_text = getenv("RANK_ID");
    uint64_t rank;
    if (rank_text && parse_u64(rank_text, &rank) && rank <= INT32_MAX)
        set_number(info, "rank_id", (int64_t)rank);
    else
        set_number(info, "rank_id", -1);
}

/* The host's folder names the chip of the first device. -1 if there is none. */
static int chip_id_of(const struct folder_description *folder)
{
    if (folder->facts)
        return folder->facts->chip->id;
    const struct driver *driver = driver_get(NULL);
    return driver ? driver->chip_id : -1;
}

static json_t *info_json(const struct folder_description *folder)
{
    json_t *info = json_pack("{ss ss ss ss ss si si}", "version", "1.0", "platform_version", "", "devices", "",
                             "jobInfo", "NA", "platform", "", "cpuCores", 1, "netCardNums", 0);
    if (chip_id_of(folder) >= 0)
        set_text(info, "platform_version", "%d", chip_id_of(folder));
    json_t *devices = json_array();
    if (folder->facts) {
        set_text(info, "devices", "%u", folder->device);
        json_array_append_new(devices, device_info(folder->device, folder->facts));
    }
    json_object_set_new(info, "DeviceInfo", devices);
    const struct driver *driver = driver_get(NULL);
    set_number(info, "drvVersion", driver ? driver->version : 0);
    describe_process(info, folder->options);
    describe_host(info, folder->options);
    return info;
}

static bool has_word(const struct option *option, uint64_t value, uint64_t index)
{
    if (option->type == OPTION_SET)
        return value >> index & 1;
    return value == index;
}

/* The words of `values` that an option's value stands for. */
static void set_words(json_t *sample, const struct option *option, uint64_t value)
{
    struct text words = {0};
    const char *word = option->values;
    for (uint64_t index = 0; *word; index++) {
        size_t length = strcspn(word, "|");
        if (has_word(option, value, index)) {
            begin_list_item(&words);
            text_append(&words, word, length);
        }
        word += length;
        if (*word == '|')
            word++;
    }
    set_text(sample, option->sample_key, "%s", text_string(&words));
    text_free(&words);
}

/* The vendor writes a number that has no default as text, which is empty while it is not set. */
static void set_numeric_option(json_t *sample, const struct option *option, uint64_t value)
{
    const char *key = option->sample_key;
    if (option->initial && option->type == OPTION_RATE)
        set_number(sample, key, period_ms(value));
    else if (option->initial)
        set_number(sample, key, (int64_t)value);
    else if (!value)
        set_text(sample, key, "%s", "");
    else if (option->type == OPTION_MEGABYTES)
        set_text(sample, key, "%" PRIu64 "MB", value);
    else
        set_text(sample, key, "%" PRIu64, value);
}

static void set_option(json_t *sample, const struct options *options, const struct option *option)
{
    switch (option->type) {
    case OPTION_TEXT:
    case OPTION_METRICS:
        set_text(sample, option->sample_key, "%s", (const char *)options + option->offset);
        break;
    case OPTION_SWITCH:
        set_switch(sample, option->sample_key, *option_field(options, option));
        break;
    case OPTION_CHOICE:
    case OPTION_SET:
        set_words(sample, option, *option_field(options, option));
        break;
    default:
        set_numeric_option(sample, option, *option_field(options, option));
    }
}

/* The cube cores and the vector cores have the same four settings, under keys of their own. */
struct pmu_keys {
    const char *on, *mode, *metrics, *events;
};

/* `choice` has no events if that side counts nothing. */
static void set_pmu_side(json_t *sample, const struct pmu_keys *keys, const struct pmu_choice *choice,
                         enum pmu_mode mode)
{
    static const char *const mode_names[] = {[PMU_BY_TASK] = "task-based", [PMU_BY_SAMPLE] = "sample-based"};
    bool is_on = choice->events.count > 0;
    set_switch(sample, keys->on, is_on);
    set_text(sample, keys->mode, "%s", is_on ? mode_names[mode] : "");
    set_text(sample, keys->metrics, "%s", choice->group);
    set_text(sample, keys->events, "%s", events_text(&choice->events).text);
}

static void set_pmu(json_t *sample, const struct device_settings *settings, const struct npu_model *chip)
{
    static const struct pmu_keys cube_keys = {
        .on = "ai_core_profiling",
        .mode = "ai_core_profiling_mode",
        .metrics = "ai_core_metrics",
        .events = "ai_core_profiling_events",
    };
    static const struct pmu_keys vector_keys = {
        .on = "aiv_profiling",
        .mode = "aiv_profiling_mode",
        .metrics = "aiv_metrics",
        .events = "aiv_profiling_events",
    };
    struct pmu_choice cube, vector;
    struct error ignored;
    bool is_on = settings->ai_core && chip && pmu_choose(chip, settings->metrics, &cube, &vector, &ignored) == 0;
    if (!is_on)
        cube = (struct pmu_choice){0};
    /* Only chips with STARS have vector cores that count by themselves. */
    if (!is_on || !chip->stars)
        vector = (struct pmu_choice){0};
    set_pmu_side(sample, &cube_keys, &cube, settings->pmu_mode);
    set_pmu_side(sample, &vector_keys, &vector, settings->pmu_mode);
    set_number(sample, "aiv_sampling_interval", period_ms(settings->pmu_hz));
}

/* What the vendor's parser needs in order to read the samplers' files. */
static void set_samplers(json_t *sample, const struct folder_description *folder, const struct npu_model *chip)
{
    const struct device_settings *settings = &folder->options->device;
    struct events_text l2 = {""};
    if (settings->l2 && chip)
        l2 = cache_events_text(&chip->l2_events);
    set_text(sample, "l2CacheTaskProfilingEvents", "%s", l2.text);
    set_text(sample, "npuEvents", "%s", "");
    if (chip && folder->plan && folder->plan->has_soc_pmu)
        set_text(sample, "npuEvents", "HA:%s;SMMU:%s%s", l2.text, events_text(&smmu_events).text,
                 chip_in(chip, COUNTS_PAGE_FAULTS) ? ";SMMU_DFX:" : "");
    const char *memory_events = settings->memory ? "read,write" : "";
    set_text(sample, "hbm_profiling_events", "%s", memory_events);
    set_text(sample, "ddr_profiling_events", "%s", memory_events);
    set_number(sample, "ddr_master_id", 0);
    set_number(sample, "memInterval", period_ms(usual_memory_hz(settings)));
    set_number(sample, "hardware_mem_sampling_interval", period_us(settings->memory_hz));
    set_number(sample, "sysLpFreq", period_us(settings->low_power_hz));
    set_text(sample, "qosEvents", "%s", folder->facts ? folder->facts->qos_names : "");
    set_text(sample, "ts_cpu_profiling_events", "%s", settings->cpu ? DEVICE_CPU_EVENTS : "");
    set_text(sample, "ai_ctrl_cpu_profiling_events", "%s", settings->cpu ? DEVICE_CPU_EVENTS : "");
    set_switch(sample, "host_cpu_profiling", folder->options->process_samplers & SAMPLE_CPU);
    set_switch(sample, "host_mem_profiling", folder->options->process_samplers & SAMPLE_MEMORY);
    set_switch(sample, "host_network_profiling", folder->options->process_samplers & SAMPLE_NETWORK);
}

char *sample_json(const struct folder_description *folder)
{
    const struct npu_model *chip = npu_model_find(chip_id_of(folder));
    const struct device_settings *settings = &folder->options->device;
    json_t *sample = json_pack("{sb}", "hostProfiling", folder->device == HOST_FOLDER);
    for (const struct option *option = option_table; option->name; option++)
        if (option->sample_key)
            set_option(sample, folder->options, option);
    set_text(sample, "devices", "%u", folder->device);
    set_text(sample, "job_id", "%u", folder->device);
    set_switch(sample, "taskTime", settings->task_level);
    set_switch(sample, "taskTrace", settings->task_level);
    set_switch(sample, "taskBlock", settings->task_block);
    set_switch(sample, "taskBlockShink", settings->task_block == BLOCKS_SHRUNK);
    if (settings->task_level == TASKS_OFF)
        set_text(sample, "prof_level", "off");
    else
        set_text(sample, "prof_level", "level%u", (unsigned)(settings->task_level - TASKS_L0));
    set_pmu(sample, settings, chip);
    set_samplers(sample, folder, chip);
    return to_line(sample);
}

/* start_info and end_info have the same keys, and each leaves the other's empty. `edge` is Begin or End. */
static json_t *time_json(const char *edge, struct instant instant)
{
    json_t *info = json_pack("{ss ss ss ss}", "collectionDateBegin", "", "collectionDateEnd", "", "collectionTimeBegin",
                             "", "collectionTimeEnd", "");
    char date[32] = "", key[32];
    struct tm fields;
    if (instant_local_time(instant, &fields))
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", &fields);
    uint64_t wall_us = instant.wall_ns / MICROSECOND_NS;
    snprintf(key, sizeof key, "collectionDate%s", edge);
    set_text(info, key, "%s.%06" PRIu64, date, wall_us % 1000000);
    snprintf(key, sizeof key, "collectionTime%s", edge);
    set_text(info, key, "%" PRIu64, wall_us);
    /* The wall clock is stored in whole microseconds, so the other clock moves back with it. */
    set_text(info, "clockMonotonicRaw", "%" PRIu64, instant.monotonic_ns - instant.wall_ns % MICROSECOND_NS);
    return info;
}

#define CLOCK_LINES "clock_monotonic_raw: %" PRIu64 "\ncntvct: %" PRIu64 "\n"

static void put_host_clock_log(struct writer *writer, struct instant start)
{
    char text[160];
    snprintf(text, sizeof text, "[Host]\n" CLOCK_LINES "cntvct_diff: 0\n", start.monotonic_ns, start.cycles);
    put(writer, HOST_FOLDER, "host_start.log", text);
}

/* The two halves of the start pair. */
static void put_device_clock_logs(struct writer *writer, uint32_t device, const struct device_facts *facts)
{
    char text[160];
    snprintf(text, sizeof text, "[Device%u]\n" CLOCK_LINES "cntvct_diff: 0\n", device, facts->clock.host_ns,
             facts->clock.host_cycles);
    put(writer, device, "host_start.log", text);
    snprintf(text, sizeof text, CLOCK_LINES, facts->device_ns, facts->clock.device_ticks);
    put(writer, device, "dev_start.log", text);
}

static void record_versions(struct writer *writer)
{
    struct software_versions versions = {0};
    struct cann cann;
    if (cann_find(&cann))
        snprintf(versions.cann, sizeof versions.cann, "%s", cann.version);
    const struct driver *driver = driver_get(NULL);
    if (driver) {
        versions.driver_api = driver->version;
        driver_read_package_version(versions.driver, sizeof versions.driver);
    }
    writer_set_versions(writer, &versions);
}

struct beginning {
    struct writer *writer;
    const struct folder_description *folder;
    struct instant start;
};

/* info.json is last, because it is what makes a folder a capture. */
static void put_first_files(void *argument)
{
    const struct beginning *beginning = argument;
    const struct folder_description *folder = beginning->folder;
    struct writer *writer = beginning->writer;
    char *sample = sample_json(folder);
    writer_put_file(writer, folder->device, "sample.json", sample);
    free(sample);
    if (folder->facts) {
        writer_add_device(writer, folder->device, &folder->facts->identity);
        put_device_clock_logs(writer, folder->device, folder->facts);
    } else {
        record_versions(writer);
        put_host_clock_log(writer, beginning->start);
    }
    put_json(writer, folder->device, "start_info", time_json("Begin", beginning->start));
    put_json(writer, folder->device, "info.json", info_json(folder));
    writer_wake(writer);
}

void side_files_begin(struct writer *writer, const struct folder_description *folder, struct instant start)
{
    /* The driver is bound here, with the application's descriptors. The rest reads files of /proc and others. */
    driver_get(NULL);
    struct beginning beginning = {.writer = writer, .folder = folder, .start = start};
    run_with_own_descriptors(put_first_files, &beginning);
}

void side_files_end(struct writer *writer, uint32_t device, struct instant end)
{
    put_json(writer, device, END_INFO_FILE, time_json("End", end));
}
