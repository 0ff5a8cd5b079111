#include "parser/capture/side_files.h"

#include <inttypes.h>
#include <time.h>

#include "parser/capture/cross_checks.h"
#include "parser/capture/names.h"

enum {
    LARGEST_SIDE_FILE = 64 << 20,
    LARGEST_RESULTS_FILE = 256 << 20,
    MOST_JSON_VALUES = 1 << 23,
    HORIZON_SECONDS = 86400
};
/* A JOB folder (2020 to 2021) names no chip. Those seen come from a 910, whose real info.json has these figures. */
enum { JOB_PLATFORM = 1, JOB_TICK_HZ = 100000000, JOB_CORE_MHZ = 1000, JOB_CORES = 32 };
/* About the year 2096 and 63 years of uptime: sums of such times fit in 64 bits. */
#define LATEST_WALL_US 4000000000000000
#define LATEST_MONOTONIC_NS 2000000000000000000

/* A value takes up to a hundred times its text's size in memory, so they are counted, roughly, before any is made. */
static int check_value_count(const struct text *text, const char *path, struct error *error)
{
    size_t values = 0;
    for (const char *c = text->bytes; c < text->bytes + text->length; c++)
        values += *c == ',' || *c == '[' || *c == '{';
    if (values > MOST_JSON_VALUES)
        return error_set(error, "%s: past the limit of %d JSON values", path, MOST_JSON_VALUES);
    return 0;
}

static json_t *read_json(const char *path, size_t limit, struct error *error)
{
    struct text text = {0};
    json_t *root = NULL;
    if (!file_read(path, limit, &text, error) && !check_value_count(&text, path, error)) {
        /* Process and host names are copied into these files in whatever encoding they have. */
        utf8_repair(text.bytes, text.bytes, text.length, "?");
        size_t mark = byte_order_mark(text.bytes);
        json_error_t problem;
        root = json_loadb(text.bytes + mark, text.length - mark, 0, &problem);
        /* sample.json has a mask of 64 bits, which jansson cannot hold as an integer. */
        if (!root && json_error_code(&problem) == json_error_numeric_overflow)
            root = json_loadb(text.bytes + mark, text.length - mark, JSON_DECODE_INT_AS_REAL, &problem);
        if (!root)
            error_set(error, "%s: not valid JSON: line %d, column %d: %s", path, problem.line, problem.column,
                      problem.text);
    }
    text_free(&text);
    if (!root || json_is_object(root))
        return root;
    json_decref(root);
    error_set(error, "%s: not a JSON object", path);
    return NULL;
}

json_t *json_object_read(const char *path, struct error *error)
{
    return read_json(path, LARGEST_SIDE_FILE, error);
}

json_t *json_results_read(const char *path, struct error *error)
{
    return read_json(path, LARGEST_RESULTS_FILE, error);
}

/* A side file being read. */
struct side_file {
    struct path path;
    struct error *error;
};

/* In a device folder most names end in the device's id. */
static int locate(struct side_file *file, const struct folder *folder, const char *name, bool numbered)
{
    const char *capture = folder->capture->path;
    if (numbered && folder->device_id != NO_INDEX)
        return path_format(&file->path, file->error, "%s/%s/%s.%u", capture, folder->name, name, folder->device_id);
    return path_format(&file->path, file->error, "%s/%s/%s", capture, folder->name, name);
}

static json_t *read_object(struct side_file *file, const struct folder *folder, const char *name, bool numbered)
{
    if (locate(file, folder, name, numbered))
        return NULL;
    return json_object_read(file->path.text, file->error);
}

struct range {
    uint64_t least, most;
    int decimals; /* the value is scaled by 10^decimals */
    const char *expected;
};

/* Numbers are strings in some keys and releases, and numbers in others. */
static int number_field(struct side_file *file, const json_t *object, const char *key, struct range range,
                        uint64_t *value)
{
    const json_t *field = json_object_get(object, key);
    char text[64] = "";
    if (!field)
        return error_set(file->error, "%s: field %s is missing, expected %s", file->path.text, key, range.expected);
    if (json_is_string(field))
        snprintf(text, sizeof text, "%s", json_string_value(field));
    else
        json_dumpb(field, text, sizeof text - 1, JSON_ENCODE_ANY);
    if (!parse_fixed(text, range.decimals, value) || *value < range.least || *value > range.most)
        return error_set(file->error, "%s: field %s is '%s', expected %s", file->path.text, key, text, range.expected);
    return 0;
}

/* The same for a field that only some outputs need: anything else is 0. */
static uint32_t optional_number(const json_t *object, const char *key)
{
    struct error ignored;
    struct side_file file = {.error = &ignored};
    uint64_t value;
    if (number_field(&file, object, key, (struct range){.least = 0, .most = UINT32_MAX, .decimals = 0, .expected = ""},
                     &value))
        return 0;
    return (uint32_t)value;
}

static const char *text_field(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

const char *folder_setting(const struct folder *folder, const char *key)
{
    return text_field(folder->sample, key, "");
}

static int read_chip(struct side_file *file, struct folder *folder, const struct chip **chip)
{
    /* npuprof's collector names no chip on a machine that has none. */
    static const struct chip no_chip = {.name = "unknown", .vendor_name = "UNKNOWN"};
    if (folder->device_id == NO_INDEX && !*text_field(folder->info, "platform_version", "?")) {
        *chip = &no_chip;
        return 0;
    }
    uint64_t platform;
    if (number_field(file, folder->info, "platform_version",
                     (struct range){.least = 0, .most = UINT32_MAX, .decimals = 0, .expected = known_platforms},
                     &platform))
        return -1;
    const struct chip *known = folder->capture->chip;
    *chip = chip_find(platform);
    if (!*chip)
        return error_set(file->error, "%s: field platform_version is %" PRIu64 ", an unknown chip; expected %s",
                         file->path.text, platform, known_platforms);
    if (known && known != *chip)
        return error_set(file->error, "%s: field platform_version is %" PRIu64 ", expected %u as in the other folders",
                         file->path.text, platform, known->platform);
    return 0;
}

static int read_rates(struct side_file *file, struct folder *folder)
{
    const struct range rate = {
        .least = SLOWEST_CLOCK_HZ, .most = FASTEST_CLOCK_HZ, .decimals = 6, .expected = "MHz from 1 to 10000"};
    const json_t *cpus = json_object_get(folder->info, "CPU");
    const json_t *cpu = json_array_get(cpus, json_array_size(cpus) - 1);
    if (!cpu)
        return error_set(file->error, "%s: field CPU is missing or empty, expected the host's counter rate",
                         file->path.text);
    /* A measured rate has six decimals. Some 310B hosts write a bare 1000 where others write nothing. */
    const char *frequency = text_field(cpu, "Frequency", "?");
    folder->stamps_ns = !*frequency || strcmp(frequency, "1000") == 0;
    if (!folder->stamps_ns && number_field(file, cpu, "Frequency", rate, &folder->host_clock.hz))
        return -1;
    if (folder->device_id == NO_INDEX)
        return 0;
    const json_t *device = json_array_get(json_object_get(folder->info, "DeviceInfo"), 0);
    if (!device)
        return error_set(file->error, "%s: field DeviceInfo is missing or empty, expected one device", file->path.text);
    folder->core_mhz = optional_number(device, "aic_frequency");
    folder->cube_cores = optional_number(device, "ai_core_num");
    folder->vector_cores = optional_number(device, "aiv_num");
    return number_field(file, device, "hwts_frequency", rate, &folder->device_clock.hz);
}

/* Reads `key: value` lines as an object. */
static json_t *read_log(struct side_file *file)
{
    struct text text = {0};
    if (file_read(file->path.text, LARGEST_SIDE_FILE, &text, file->error)) {
        text_free(&text);
        return NULL;
    }
    json_t *object = json_object();
    char *rest = text.bytes + byte_order_mark(text.bytes);
    for (char *value; (value = strsep(&rest, "\r\n"));) {
        char *key = strsep(&value, ":");
        if (!value)
            continue;
        key += strspn(key, " \t");
        value += strspn(value, " \t");
        key[strcspn(key, " \t")] = value[strcspn(value, " \t")] = '\0';
        json_object_set_new(object, key, json_string(value));
    }
    text_free(&text);
    return object;
}

static const struct range any_tick = {.least = 0, .most = UINT64_MAX, .decimals = 0, .expected = "a counter value"};
static const struct range monotonic = {
    .least = 0, .most = LATEST_MONOTONIC_NS, .decimals = 0, .expected = "nanoseconds since boot"};
static const struct range wall = {
    .least = 1, .most = LATEST_WALL_US, .decimals = 0, .expected = "microseconds since 1970"};

static int read_start(struct side_file *file, struct folder *folder)
{
    json_t *start = read_object(file, folder, "start_info", true);
    uint64_t wall_us = 0, raw_ns = 0;
    int result = !start || number_field(file, start, "collectionTimeBegin", wall, &wall_us) ||
                 number_field(file, start, "clockMonotonicRaw", monotonic, &raw_ns);
    json_decref(start);
    if (result)
        return -1;
    folder->start_ns = (int64_t)wall_us * 1000;
    folder->monotonic_ns = folder->start_ns - (int64_t)raw_ns;
    return 0;
}

/* Each device's folder has a reading of the same two clocks, which does as well if the host's own is absent. */
static int locate_host_pair(struct side_file *file, const struct folder *folder)
{
    if (locate(file, folder, "host_start.log", true))
        return -1;
    for (uint32_t id = 0; folder->device_id == NO_INDEX && id < DEVICE_ID_LIMIT && !is_file(file->path.text); id++) {
        struct path copy;
        if (path_format(&copy, file->error, "%s/device_%u/host_start.log.%u", folder->capture->path, id, id))
            return -1;
        if (is_file(copy.text))
            file->path = copy;
    }
    return 0;
}

/*
 * The host's counter and its monotonic clock at the start. `cntvct_diff`, in ticks, is added to the clock as the
 * vendor's published parser does. A host without a counter rate stamps its records in CLOCK_MONOTONIC_RAW nanoseconds
 * (seen in real captures).
 */
static int read_host_pair(struct side_file *file, struct folder *folder)
{
    struct clock *clock = &folder->host_clock;
    if (locate_host_pair(file, folder))
        return -1;
    json_t *log = read_log(file);
    uint64_t raw_ns = 0;
    int result = !log || number_field(file, log, "clock_monotonic_raw", monotonic, &raw_ns) ||
                 (clock->hz && number_field(file, log, "cntvct", any_tick, &clock->tick));
    uint32_t lag_ticks = optional_number(log, "cntvct_diff");
    json_decref(log);
    if (result)
        return -1;
    if (folder->stamps_ns)
        clock->hz = NS_PER_SECOND;
    raw_ns += (uint64_t)ticks_ns(clock->hz, lag_ticks);
    if (folder->stamps_ns)
        clock->tick = raw_ns;
    clock->ns = folder->sample_origin_ns = (int64_t)raw_ns + folder->monotonic_ns;
    return 0;
}

static int read_device_pair(struct side_file *file, struct folder *folder)
{
    if (locate(file, folder, "dev_start.log", true))
        return -1;
    json_t *log = read_log(file);
    uint64_t raw_ns = 0;
    int result = !log || number_field(file, log, "cntvct", any_tick, &folder->device_clock.tick) ||
                 number_field(file, log, "clock_monotonic_raw", monotonic, &raw_ns);
    json_decref(log);
    if (result)
        return -1;
    folder->device_monotonic_ns = folder->host_clock.ns - (int64_t)raw_ns;
    folder->device_clock.ns = folder->host_clock.ns;
    return 0;
}

static void report_unfinished(const struct side_file *file, struct folder *folder)
{
    struct finding finding = {.kind = FINDING_UNFINISHED, .file = file->path.text + strlen(folder->capture->path) + 1};
    bool is_there = is_file(file->path.text);
    if (!is_there && is_being_recorded(folder)) {
        folder->capture->is_being_recorded = true;
        ledger_add(&folder->ledger, finding, "the capture is still being recorded, by process %u", folder->pid);
        return;
    }
    ledger_add(&folder->ledger, finding, "the run did not finish: this file is %s, so the last records may be lost",
               is_there ? "not whole" : "missing");
}

static void read_end(struct side_file *file, struct folder *folder)
{
    json_t *end = read_object(file, folder, "end_info", true);
    uint64_t wall_us = 0, raw_ns = 0;
    bool finished = end && !number_field(file, end, "collectionTimeEnd", wall, &wall_us);
    bool has_raw = finished && !number_field(file, end, "clockMonotonicRaw", monotonic, &raw_ns);
    json_decref(end);
    if (!finished) {
        folder->end_ns = folder->latest_ns = NO_TIME;
        report_unfinished(file, folder);
        return;
    }
    folder->end_ns = folder->latest_ns = (int64_t)wall_us * 1000;
    if (has_raw)
        folder->latest_ns = (int64_t)raw_ns + folder->monotonic_ns;
    /* Generous, since the wall clock may have been set during the run. */
    uint64_t seconds = 2 * (uint64_t)(MAX(folder->end_ns - folder->start_ns, 0) / NS_PER_SECOND) + HORIZON_SECONDS;
    folder->host_clock.horizon_ticks = folder->host_clock.hz * MIN(seconds, LONGEST_SECONDS);
    folder->device_clock.horizon_ticks = folder->device_clock.hz * MIN(seconds, LONGEST_SECONDS);
}

static void stamp(struct capture *capture, int64_t ns)
{
    time_t seconds = ns / NS_PER_SECOND;
    struct tm utc;
    strftime(capture->stamp, sizeof capture->stamp, "%Y%m%d%H%M%S", gmtime_r(&seconds, &utc));
}

static void describe_capture(struct capture *capture, const struct folder *folder, const struct chip *chip)
{
    const char *level = text_field(folder->sample, "profLevel", folder_setting(folder, "prof_level"));
    const json_t *rank = json_object_get(folder->info, "rank_id");
    capture->chip = chip;
    capture->driver_version = optional_number(folder->info, "drvVersion");
    capture->is_level0 = strcmp(level, "l0") == 0 || strcmp(level, "level0") == 0;
    capture->pid = folder->pid;
    capture->rank = json_is_integer(rank) ? MAX(json_integer_value(rank), -1) : -1;
    capture->process_name = store_printf(capture->store, "%s", text_field(folder->info, "pid_name", "NA"));
    capture->host_name = store_printf(capture->store, "%s", text_field(folder->info, "hostname", ""));
    stamp(capture, folder->start_ns);
}

int side_files_read(struct folder *folder, struct error *error)
{
    struct side_file file = {.error = error};
    const struct chip *chip = NULL;
    folder->info = read_object(&file, folder, "info.json", true);
    if (!folder->info || read_chip(&file, folder, &chip) || read_rates(&file, folder))
        return -1;
    folder->pid = optional_number(folder->info, "pid");
    folder->sample = read_object(&file, folder, "sample.json", false);
    if (!folder->sample || read_start(&file, folder) || read_host_pair(&file, folder) ||
        (folder->device_id != NO_INDEX && read_device_pair(&file, folder)))
        return -1;
    read_end(&file, folder);
    if (!folder->capture->chip)
        describe_capture(folder->capture, folder, chip);
    return 0;
}

void side_files_assume(struct folder *folder)
{
    struct capture *capture = folder->capture;
    folder->device_clock = (struct clock){.hz = JOB_TICK_HZ};
    folder->host_clock = (struct clock){.hz = NS_PER_SECOND};
    folder->core_mhz = JOB_CORE_MHZ;
    folder->cube_cores = JOB_CORES;
    if (capture->chip)
        return;
    describe_capture(capture, folder, chip_find(JOB_PLATFORM));
    struct error ignored;
    struct side_file file = {.error = &ignored};
    if (path_format(&file.path, &ignored, "%s/host_start.log.%u", capture->path, folder->device_id))
        return;
    json_t *log = read_log(&file);
    uint64_t wall_ns;
    if (log && !number_field(&file, log, "clock_realtime",
                             (struct range){.least = 1, .most = LATEST_WALL_US * 1000, .decimals = 0, .expected = ""},
                             &wall_ns))
        stamp(capture, (int64_t)wall_ns);
    json_decref(log);
}
