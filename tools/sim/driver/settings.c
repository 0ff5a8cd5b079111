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

static const struct vnpu_chip chips[] = {
    {"910b", 5, 50000, 1650, 20, 40, 6, .has_stars = true, .splits_cores = true, .memory_bytes = GIB(64),
     .has_hbm = true, .channels = "1 3 4 6 8-42 44 47 50 52-84 86-98 129-145"},
    {"910", 1, 100000, 1000, 32, 0, 14, .logs_aicpu_apart = true, .memory_bytes = GIB(32), .has_hbm = true,
     .channels = "1 3 4 6-10 43-47 129-131 142-145"},
    {"310p", 4, 38400, 1150, 8, 0, 7, .memory_bytes = GIB(24), .channels = "1 3 7-10 43-45 47 130-132 135-145"},
    {"310b", 7, 48000, 1250, 1, 1, 1, .has_stars = true, .memory_bytes = GIB(8),
     .channels = "4 6-8 10 44 47 50 52-54 130-132 135-145"},
};

static struct settings current = {.log_fd = -1, .truth_fd = -1};

#define CHANNEL_RANGE NONE, NONE, HAL_CHANNELS - 1
static const struct number {
    const char *key;
    _Atomic int64_t *value;
    int64_t preset, least, most;
} numbers[] = {
    {"devices", &current.devices, 1, 0, HAL_DEVICES},
    {"api-version", &current.api_version, 0x072418, 0, 0xFFFFFF},
    {"host-cycles", &current.host_cycles, 1, 0, 1},
    {"expanded-ids", &current.expanded_ids, 1, 0, 1},
    {"frequency-history", &current.frequency_history, 1, 0, 1},
    {"drift-ppm", &current.drift_ppm, 0, -10000, 10000},
    {"clock-offset-ns", &current.clock_offset_ns, 0, 0, INT64_C(1) << 60},
    {"open", &current.all_open, 0, 0, 1},
    {"start-delay-ms", &current.start_delay_ms, 0, 0, 60000},
    {"hide", &current.hidden, CHANNEL_RANGE},
    {"taken", &current.taken, CHANNEL_RANGE},
    {"fail-start", &current.failing_start, CHANNEL_RANGE},
    {"fail-read", &current.failing_read, CHANNEL_RANGE},
    {"lose-device", &current.lost_device, NONE, NONE, HAL_DEVICES - 1},
    {"lose-after-ms", &current.lost_after_ms, 0, 0, INT32_MAX},
    {"raw", &current.raw_channel, CHANNEL_RANGE},
    {"raw-mbps", &current.raw_mb_per_s, 25, 1, 10000},
    {"raw-bytes", &current.raw_limit_bytes, INT64_C(1) << 60, 0, INT64_C(1) << 60},
};

static const struct trait {
    const char *key;
    uint32_t *value;
    int64_t least;
} traits[] = {
    {"tick-khz", &current.chip.tick_khz, 1},
    {"core-mhz", &current.chip.core_mhz, 1},
    {"cube-cores", &current.chip.cube_cores, 1},
    {"vector-cores", &current.chip.vector_cores, 0},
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
    return error_set(error, "'%s' is not 910, 310p, 310b or 910b", name);
}

static int open_to_append(const char *path, int *fd, struct error *error)
{
    *fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    return *fd < 0 ? error_errno(error, "%s", path) : 0;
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
    int result = copy ? 0 : -1;
    for (char *value; !result && (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        struct error error;
        if (*key && (result = apply_one(key, value ? value : "1", &error)))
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
    return vnpu_chip()->splits_cores && current.expanded_ids;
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
