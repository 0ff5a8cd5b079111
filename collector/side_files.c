#include "collector/side_files.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "channels/threads.h"
#include "common/bytes.h"
#include "common/layout.h"

enum { PROC_FILE_LIMIT = 1 << 16 };

struct instant instant_now(void)
{
    enum { TRIES = 3 };
    struct instant best = {0};
    uint64_t shortest_ns = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before_ns = read_clock_ns(CLOCK_MONOTONIC_RAW), cycles = host_cycles();
        uint64_t middle_ns = read_clock_ns(CLOCK_MONOTONIC_RAW), wall_ns = read_clock_ns(CLOCK_REALTIME);
        uint64_t took_ns = read_clock_ns(CLOCK_MONOTONIC_RAW) - before_ns;
        if (took_ns < shortest_ns)
            best = (struct instant){wall_ns, before_ns + (middle_ns - before_ns) / 2, cycles};
        shortest_ns = MIN(shortest_ns, took_ns);
    }
    return best;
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
    set_text(object, key, on ? "on" : "off");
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
    const char *line = file_read(path, PROC_FILE_LIMIT, &contents, &ignored) ? "NA" : text_string(&contents);
    set_text(object, key, "%.*s", (int)strcspn(line, "\n"), line);
    text_free(&contents);
}

static void set_id_list(json_t *object, const char *key, int64_t first, int64_t end)
{
    struct text list = {0};
    for (int64_t id = first; id < MIN(end, first + DEVICE_LIMIT); id++)
        text_printf(&list, "%s%" PRId64, id > first ? "," : "", id);
    set_text(object, key, "%s", text_string(&list));
    text_free(&list);
}

static const char *event_list(char list[static 64], const struct events *events)
{
    *list = '\0';
    for (uint32_t i = 0, length = 0; i < events->count; i++)
        length += sprintf(list + length, "%s0x%x", i ? "," : "", events->ids[i]);
    return list;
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
    snprintf(name, sizeof name, device == HOST_FOLDER ? "%s" : "%s.%u", stem, device);
    writer_put_file(writer, device, name, text);
}

static void put_json(struct writer *writer, uint32_t device, const char *stem, json_t *object)
{
    char *text = to_line(object);
    put(writer, device, stem, text);
    free(text);
}

static const char *control_cpu_name(int64_t part)
{
    static const struct {
        int64_t part;
        const char *name;
    } names[] = {{0x41d03, "ARMv8_Cortex_A53"}, {0x41d05, "ARMv8_Cortex_A55"}, {0x41d07, "ARMv8_Cortex_A57"},
                 {0x41d08, "ARMv8_Cortex_A72"}, {0x41d09, "ARMv8_Cortex_A73"}, {0x48d01, "TaishanV110"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].part == part)
            return names[i].name;
    return "";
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

/* Asking a card for its speed can take milliseconds, so this is done only for the network sampler. */
static void add_network_cards(json_t *cards)
{
    struct listing names;
    struct error ignored;
    if (folder_list("/sys/class/net", &names, &ignored))
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct path path;
        struct text contents = {0};
        uint64_t speed;
        if (!path_format(&path, &ignored, "/sys/class/net/%s/speed", names.names[i]) &&
            !file_read(path.text, PROC_FILE_LIMIT, &contents, &ignored) &&
            scan_u64(&(const char *){text_string(&contents)}, &speed) && speed)
            json_array_append_new(cards, json_pack("{so sI}", "netCardName", json_lenient_string(names.names[i]),
                                                   "speed", (json_int_t)speed));
        text_free(&contents);
    }
    listing_free(&names);
}

static void describe_host(json_t *info, const struct options *options, uint32_t host_khz)
{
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

static json_t *info_json(const struct folder_description *folder)
{
    const struct driver *driver = driver_get(NULL);
    json_t *info = json_pack("{ss ss ss ss ss si si}", "version", "1.0", "platform_version", "", "devices", "",
                             "jobInfo", "NA", "platform", "", "cpuCores", 1, "netCardNums", 0);
    int chip_id = folder->facts ? folder->facts->chip->id : driver ? driver->chip_id : -1;
    if (chip_id >= 0)
        set_text(info, "platform_version", "%d", chip_id);
    if (folder->facts)
        set_text(info, "devices", "%u", folder->device);
    json_object_set_new(info, "DeviceInfo",
                        folder->facts ? json_pack("[o]", device_info(folder->device, folder->facts)) : json_array());
    set_number(info, "drvVersion", driver ? driver->version : 0);

    char name_file[48];
    uint64_t pid = folder->options->sampled_pid ? folder->options->sampled_pid : (uint64_t)getpid(), rank;
    snprintf(name_file, sizeof name_file, "/proc/%" PRIu64 "/comm", pid);
    set_text(info, "pid", "%" PRIu64, pid);
    set_first_line(info, "pid_name", name_file);
    const char *rank_text = getenv("RANK_ID");
    set_number(info, "rank_id", rank_text && parse_u64(rank_text, &rank) && rank <= INT32_MAX ? (int64_t)rank : -1);
    describe_host(info, folder->options, driver ? driver->host_khz : 0);
    return info;
}

/* The words of `values` that an option's value stands for. */
static void set_words(json_t *sample, const struct option *option, uint64_t value)
{
    struct text words = {0};
    const char *word = option->values;
    for (uint64_t i = 0; *word; i++, word += *word == '|') {
        int length = strcspn(word, "|");
        if (option->type == OPTION_SET ? value >> i & 1 : value == i)
            text_printf(&words, "%s%.*s", words.length ? "," : "", length, word);
        word += length;
    }
    set_text(sample, option->sample_key, "%s", text_string(&words));
    text_free(&words);
}

static void set_option(json_t *sample, const struct options *options, const struct option *option)
{
    const char *key = option->sample_key;
    if (option->type == OPTION_TEXT || option->type == OPTION_METRICS) {
        set_text(sample, key, "%s", (const char *)options + option->offset);
        return;
    }
    uint64_t value = *option_field(options, option);
    if (option->type == OPTION_SWITCH)
        set_switch(sample, key, value);
    else if (option->type == OPTION_CHOICE || option->type == OPTION_SET)
        set_words(sample, option, value);
    else if (option->initial)
        set_number(sample, key, option->type == OPTION_RATE ? period_ms(value) : (int64_t)value);
    else
        set_text(sample, key, "%.0" PRIu64 "%s", value, value && option->type == OPTION_MEGABYTES ? "MB" : "");
}

static void set_pmu(json_t *sample, const struct device_settings *settings, const struct npu_model *chip)
{
    struct pmu_choice cube = {0}, vector = {0};
    struct error ignored;
    bool on = settings->ai_core && chip && !pmu_choose(chip, settings->metrics, &cube, &vector, &ignored);
    const char *mode = settings->pmu_mode == PMU_BY_SAMPLE ? "sample-based" : "task-based";
    const struct {
        const char *keys[4];
        const struct pmu_choice *choice;
        bool on;
    } sides[] = {
        {{"ai_core_profiling", "ai_core_profiling_mode", "ai_core_metrics", "ai_core_profiling_events"}, &cube, on},
        {{"aiv_profiling", "aiv_profiling_mode", "aiv_metrics", "aiv_profiling_events"}, &vector, on && chip->stars},
    };
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        char list[64];
        set_switch(sample, sides[i].keys[0], sides[i].on);
        set_text(sample, sides[i].keys[1], "%s", sides[i].on ? mode : "");
        set_text(sample, sides[i].keys[2], "%s", sides[i].on ? sides[i].choice->group : "");
        set_text(sample, sides[i].keys[3], "%s", sides[i].on ? event_list(list, &sides[i].choice->events) : "");
    }
    set_number(sample, "aiv_sampling_interval", period_ms(settings->pmu_hz));
}

/* What the vendor's parser needs in order to read the samplers' files. */
static void set_samplers(json_t *sample, const struct folder_description *folder, const struct npu_model *chip)
{
    const struct device_settings *settings = &folder->options->device;
    char l2[64] = "", smmu[64];
    if (settings->l2 && chip)
        event_list(l2, &chip->l2_events);
    set_text(sample, "l2CacheTaskProfilingEvents", "%s", l2);
    set_text(sample, "npuEvents", "%s", "");
    if (folder->plan && folder->plan->has_soc_pmu)
        set_text(sample, "npuEvents", "HA:%s;SMMU:%s", l2, event_list(smmu, &smmu_events));
    set_text(sample, "hbm_profiling_events", "%s", settings->memory ? "read,write" : "");
    set_text(sample, "ddr_profiling_events", "%s", settings->memory ? "read,write" : "");
    set_number(sample, "ddr_master_id", 0);
    set_number(sample, "hardware_mem_sampling_interval", 1000000 / settings->memory_hz);
    set_text(sample, "qosEvents", "%s", folder->facts ? folder->facts->qos_names : "");
    set_text(sample, "ts_cpu_profiling_events", "%s", settings->cpu ? "0x8,0x11" : "");
    set_switch(sample, "host_cpu_profiling", folder->options->process_samplers & SAMPLE_CPU);
    set_switch(sample, "host_mem_profiling", folder->options->process_samplers & SAMPLE_MEMORY);
    set_switch(sample, "host_network_profiling", folder->options->process_samplers & SAMPLE_NETWORK);
}

char *sample_json(const struct folder_description *folder)
{
    const struct driver *driver = driver_get(NULL);
    const struct npu_model *chip = folder->facts ? folder->facts->chip
                                   : driver      ? npu_model_find(driver->chip_id)
                                                 : NULL;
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
    set_text(sample, "prof_level", settings->task_level ? "level%u" : "off",
             (unsigned)(settings->task_level - TASKS_L0));
    set_pmu(sample, settings, chip);
    set_samplers(sample, folder, chip);
    return to_line(sample);
}

static void put_time(struct writer *writer, uint32_t device, bool is_end, struct instant instant)
{
    json_t *info = json_pack("{ss ss ss ss}", "collectionDateBegin", "", "collectionDateEnd", "", "collectionTimeBegin",
                             "", "collectionTimeEnd", "");
    char date[32] = "";
    struct tm fields;
    if (localtime_r(&(time_t){instant.wall_ns / SECOND_NS}, &fields))
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", &fields);
    uint64_t wall_us = instant.wall_ns / MICROSECOND_NS;
    set_text(info, is_end ? "collectionDateEnd" : "collectionDateBegin", "%s.%06" PRIu64, date, wall_us % 1000000);
    set_text(info, is_end ? "collectionTimeEnd" : "collectionTimeBegin", "%" PRIu64, wall_us);
    /* The wall clock is stored in whole microseconds, so the other clock moves back with it. */
    set_text(info, "clockMonotonicRaw", "%" PRIu64, instant.monotonic_ns - instant.wall_ns % MICROSECOND_NS);
    put_json(writer, device, is_end ? END_INFO_FILE : "start_info", info);
}

static void put_clock_logs(struct writer *writer, const struct folder_description *folder, struct instant start)
{
    const struct clock_pair *pair = folder->facts ? &folder->facts->clock : NULL;
    char text[160];
    int length = sprintf(text, pair ? "[Device%u]\n" : "[Host]\n", folder->device);
    sprintf(text + length, "clock_monotonic_raw: %" PRIu64 "\ncntvct: %" PRIu64 "\ncntvct_diff: 0\n",
            pair ? pair->host_ns : start.monotonic_ns, pair ? pair->host_cycles : start.cycles);
    put(writer, folder->device, "host_start.log", text);
    if (pair) {
        sprintf(text, "clock_monotonic_raw: %" PRIu64 "\ncntvct: %" PRIu64 "\n", folder->facts->device_ns,
                pair->device_ticks);
        put(writer, folder->device, "dev_start.log", text);
    }
}

/* info.json is last, because it is what makes a folder a capture. */
void side_files_begin(struct writer *writer, const struct folder_description *folder, struct instant start)
{
    char *sample = sample_json(folder);
    writer_put_file(writer, folder->device, "sample.json", sample);
    free(sample);
    put_clock_logs(writer, folder, start);
    put_time(writer, folder->device, false, start);
    put_json(writer, folder->device, "info.json", info_json(folder));
    writer_wake(writer);
}

void side_files_end(struct writer *writer, uint32_t device, struct instant end)
{
    put_time(writer, device, true, end);
}
