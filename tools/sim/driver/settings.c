/* The chips, and the settings that choose one and plant faults. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "tools/sim/driver/driver.h"

#define GIB(count) ((uint64_t)(count) << 30)

#define LIKE_950                                                                                                      \
    .tick_khz = 1000000, .core_mhz = 1650, .cube_cores = 32, .vector_cores = 64, .aicpu_cores = 6, .has_stars = true, \
    .splits_cores = true, .has_wide_ids = true, .memory_bytes = GIB(128), .has_hbm = true,                            \
    .channels = "1 3 4 6 8-28 44 47 50 52-54 129-149 151"

static const struct vnpu_chip chips[] = {
    {
        .name = "910b",
        .id = 5,
        .tick_khz = 50000,
        .core_mhz = 1650,
        .cube_cores = 20,
        .vector_cores = 40,
        .aicpu_cores = 6,
        .has_stars = true,
        .splits_cores = true,
        .memory_bytes = GIB(64),
        .has_hbm = true,
        .channels = "1 3 4 6 8-42 44 47 50 52-84 86-98 129-145",
    },
    {
        .name = "910",
        .id = 1,
        .tick_khz = 100000,
        .core_mhz = 1000,
        .cube_cores = 32,
        .aicpu_cores = 14,
        .logs_aicpu_apart = true,
        .memory_bytes = GIB(32),
        .has_hbm = true,
        .channels = "1 3 4 6-10 43-47 129-131 142-145",
    },
    {
        .name = "310p",
        .id = 4,
        .tick_khz = 38400,
        .core_mhz = 1150,
        .cube_cores = 8,
        .aicpu_cores = 7,
        .memory_bytes = GIB(24),
        .channels = "1 3 7-10 43-45 47 130-132 135-145",
    },
    {
        .name = "310b",
        .id = 7,
        .tick_khz = 48000,
        .core_mhz = 1250,
        .cube_cores = 1,
        .vector_cores = 1,
        .aicpu_cores = 1,
        .has_stars = true,
        .memory_bytes = GIB(8),
        .channels = "4 6-8 10 44 47 50 52-54 130-132 135-145",
    },
    {.name = "950", .id = 15, LIKE_950},
    {.name = "910_96", .id = 16, LIKE_950},
};

static struct settings current = {.log_fd = -1, .truth_fd = -1};

#define CHANNEL_RANGE .preset = NONE, .least = NONE, .most = HAL_CHANNELS - 1
static const struct number {
    const char *key;
    _Atomic int64_t *value;
    int64_t preset, least, most;
} numbers[] = {
    {.key = "devices", .value = &current.devices, .preset = 1, .most = HAL_DEVICES},
    {.key = "api-version", .value = &current.api_version, .preset = 0x072418, .most = 0xFFFFFF},
    {.key = "host-cycles", .value = &current.host_cycles, .preset = 1, .most = 1},
    {.key = "expanded-ids", .value = &current.expanded_ids, .preset = 1, .most = 1},
    {.key = "running-mhz", .value = &current.running_mhz, .most = 10000},
    {.key = "frequency-history", .value = &current.frequency_history, .preset = 1, .most = 1},
    {.key = "drift-ppm", .value = &current.drift_ppm, .least = -10000, .most = 10000},
    {.key = "clock-offset-ns", .value = &current.clock_offset_ns, .most = INT64_C(1) << 60},
    {.key = "open", .value = &current.all_open, .most = 1},
    {.key = "start-delay-ms", .value = &current.start_delay_ms, .most = 60000},
    {.key = "flush-delay-ms", .value = &current.flush_delay_ms, .most = 60000},
    {.key = "stop-delay-ms", .value = &current.stop_delay_ms, .most = 60000},
    {.key = "aicpu-delay-ms", .value = &current.aicpu_delay_ms, .most = 60000},
    {.key = "aicpu-patience-ms", .value = &current.aicpu_patience_ms, .preset = 100, .most = 60000},
    {.key = "event-groups", .value = &current.event_groups, .preset = EVENT_GROUP_LIMIT, .most = EVENT_GROUP_LIMIT},
    {.key = "os-samplers", .value = &current.has_os_samplers, .preset = 1, .most = 1},
    {.key = "os-samplers-delay-ms", .value = &current.os_samplers_delay_ms, .most = 60000},
    {.key = "device-processes", .value = &current.device_processes, .preset = 2, .most = 1000},
    {.key = "hold-read", .value = &current.held_read, CHANNEL_RANGE},
    {.key = "hide", .value = &current.hidden, CHANNEL_RANGE},
    {.key = "taken", .value = &current.taken, CHANNEL_RANGE},
    {.key = "fail-start", .value = &current.failing_start, CHANNEL_RANGE},
    {.key = "fail-read", .value = &current.failing_read, CHANNEL_RANGE},
    {.key = "lose-device", .value = &current.lost_device, .preset = NONE, .least = NONE, .most = HAL_DEVICES - 1},
    {.key = "lose-after-ms", .value = &current.lost_after_ms, .most = INT32_MAX},
    {.key = "raw", .value = &current.raw_channel, CHANNEL_RANGE},
    {.key = "raw-mbps", .value = &current.raw_mb_per_s, .preset = 25, .least = 1, .most = 10000},
    {.key = "raw-bytes", .value = &current.raw_limit_bytes, .preset = INT64_C(1) << 60, .most = INT64_C(1) << 60},
};

static const struct trait {
    const char *key;
    uint32_t *value;
    int64_t least;
} traits[] = {
    {.key = "tick-khz", .value = &current.chip.tick_khz, .least = 1},
    {.key = "core-mhz", .value = &current.chip.core_mhz, .least = 1},
    {.key = "cube-cores", .value = &current.chip.cube_cores, .least = 1},
    {.key = "vector-cores", .value = &current.chip.vector_cores, .least = 0},
};

static int read_number(const char *text, int64_t least, int64_t most, int64_t *value, struct error *error)
{
    char *end;
    *value = strtoll(text, &end, starts_with(text, "0x") ? 16 : 10);
    if (end == text || *end || *value < least || *value > most)
        return error_set(error, "'%s' is not a number from %" PRId64 " to %" PRId64, text, least, most);
    return 0;
}

static int choose_chip(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(chips); i++)
        if (strcmp(chips[i].name, name) == 0) {
            current.chip = chips[i];
            return 0;
        }
    return error_set(error, "'%s' is not 910, 310p, 310b, 910b, 950 or 910_96", name);
}

static int open_to_append(const char *path, int *fd, struct error *error)
{
    *fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (*fd < 0)
        return error_errno(error, "%s", path);
    return 0;
}

static int apply_one(const char *key, const char *text, struct error *error)
{
    if (strcmp(key, "chip") == 0)
        return choose_chip(text, error);
    if (strcmp(key, "log") == 0)
        return open_to_append(text, &current.log_fd, error);
    if (strcmp(key, "truth") == 0)
        return open_to_append(text, &current.truth_fd, error);
    int64_t value;
    for (const struct number *number = numbers; number < numbers + COUNT_OF(numbers); number++)
        if (strcmp(number->key, key) == 0) {
            if (read_number(text, number->least, number->most, &value, error))
                return -1;
            *number->value = value;
            return 0;
        }
    for (const struct trait *trait = traits; trait < traits + COUNT_OF(traits); trait++)
        if (strcmp(trait->key, key) == 0) {
            if (read_number(text, trait->least, 1000000, &value, error))
                return -1;
            *trait->value = (uint32_t)value;
            return 0;
        }
    return error_set(error, "no such setting");
}

static int apply(const char *list)
{
    char *copy = strdup(list), *rest = copy;
    if (!copy)
        return -1;
    int result = 0;
    while (rest && result == 0) {
        char *value = strsep(&rest, ",");
        const char *key = strsep(&value, "=");
        if (!*key)
            continue;
        struct error error;
        result = apply_one(key, value ? value : "1", &error);
        if (result)
            fprintf(stderr, "virtual NPU: %s: %s\n", key, error.text);
    }
    free(copy);
    return result;
}

static void load(void)
{
    current.chip = chips[0];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i].value = numbers[i].preset;
    const char *list = getenv("NPUPROF_SIM");
    if (list && apply(list))
        _exit(2);
}

const struct settings *settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return &current;
}

int vnpu_configure(const char *list)
{
    settings();
    return apply(list);
}

const struct vnpu_chip *vnpu_chip(void)
{
    return &settings()->chip;
}

bool vnpu_expands_ids(void)
{
    return vnpu_chip()->splits_cores && !vnpu_chip()->has_wide_ids && current.expanded_ids;
}

void log_line(const char *format, ...)
{
    if (settings()->log_fd < 0)
        return;
    char line[512];
    va_list list;
    va_start(list, format);
    vsnprintf(line, sizeof line, format, list);
    va_end(list);
    dprintf(current.log_fd, "%s\n", line);
}

void vnpu_violation(const char *what)
{
    fprintf(stderr, "virtual NPU: %s\n", what);
    abort();
}
