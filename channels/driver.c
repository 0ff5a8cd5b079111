#include "channels/driver.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

#include "channels/threads.h"
#include "common/bytes.h"
#include "common/files.h"

#define DRIVER_LIBRARY "libascend_hal.so"

enum { MODULE_SYSTEM = 0, MODULE_AI_CPU = 1, MODULE_CONTROL_CPU = 2, MODULE_AI_CORE = 4, MODULE_TS_CPU = 5 };
enum { MODULE_VECTOR_CORE = 7, MODULE_QOS = 9 };
enum { INFO_ENVIRONMENT = 0, INFO_VERSION = 1, INFO_CORES = 3, INFO_MHZ = 4, INFO_OCCUPANCY = 8, INFO_ID = 9 };
enum { INFO_ENDIAN = 11, INFO_TICKS = 13, INFO_MONOTONIC = 14, INFO_HOST_KHZ = 24, INFO_TICK_KHZ = 25 };
enum { INFO_QOS_CONFIG = 33 };
enum { FIRST_VERSION_WITH_RATES = 0x071905 };
enum { STATE_FAULT = 2, STATE_LINK_LOST = 4 };

struct channel_list {
    uint32_t chip_type, count;
    struct {
        char name[32];
        uint32_t type, id;
    } entries[CHANNEL_LIMIT];
};

static const struct symbol {
    const char *name;
    size_t offset;
    bool required;
} symbols[] = {
    {"drvGetDevNum", offsetof(struct driver, device_count), true},
    {"drvGetDevIDs", offsetof(struct driver, device_ids), true},
    {"halGetDeviceInfo", offsetof(struct driver, device_info), true},
    {"prof_drv_get_channels", offsetof(struct driver, channels), true},
    {"prof_drv_start", offsetof(struct driver, start), true},
    {"prof_channel_poll", offsetof(struct driver, poll), true},
    {"prof_channel_read", offsetof(struct driver, read), true},
    {"prof_stop", offsetof(struct driver, stop), true},
    {"halProfDataFlush", offsetof(struct driver, flush), false},
    {"halGetAPIVersion", offsetof(struct driver, api_version), false},
    {"drvGetPlatformInfo", offsetof(struct driver, platform_side), false},
    {"drvDeviceStatus", offsetof(struct driver, device_status), false},
    {"halGetDeviceInfoByBuff", offsetof(struct driver, device_info_buffer), false},
};

static struct driver driver;
static struct error binding_error;
static bool bound;

/* 0 where the driver has no answer. */
static int64_t info(uint32_t device, int module, int key)
{
    int64_t value = 0;
    return driver.device_info(device, module, key, &value) ? 0 : value;
}

static int chip_id_of(uint32_t device, int *chip_id, struct error *error)
{
    int64_t version = 0;
    int status = driver.device_info(device, MODULE_SYSTEM, INFO_VERSION, &version);
    if (status)
        return error_set(error, "device %u: cannot read the chip type: %s (%d)", device, driver_status_text(status),
                         status);
    *chip_id = (version >> 8) & 0xFF;
    return 0;
}

int driver_devices(uint64_t *mask, struct error *error)
{
    uint32_t count = 0, ids[DEVICE_LIMIT] = {0};
    int status = driver.device_count(&count);
    count = status ? 0 : MIN(count, DEVICE_LIMIT);
    if (status == 0 && count)
        status = driver.device_ids(ids, count);
    if (status && status != DRIVER_NO_DEVICE)
        return error_set(error, "the driver cannot list its devices: %s (%d)", driver_status_text(status), status);
    *mask = 0;
    for (uint32_t i = 0; i < count; i++)
        *mask |= ids[i] < DEVICE_LIMIT ? UINT64_C(1) << ids[i] : 0;
    return 0;
}

/* The bare name comes first: it finds the copy that CANN has loaded, and channel state is per copy. */
static void *open_library(void)
{
    void *library = dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NODELETE);
    if (library)
        return library;
    error_write(&binding_error, 0, "no NPU driver: %s", dlerror());

    static const char key[] = "Driver_Install_Path_Param=";
    struct text settings = {0};
    struct error ignored;
    file_read("/etc/ascend_install.info", 1 << 16, &settings, &ignored);
    const char *root = strstr(text_string(&settings), key);
    root = root ? root + strlen(key) : "/usr/local/Ascend";
    struct path path;
    if (!path_format(&path, &ignored, "%.*s/driver/lib64/driver/" DRIVER_LIBRARY, (int)strcspn(root, "\r\n"), root) &&
        is_file(path.text) && !(library = dlopen(path.text, RTLD_LAZY | RTLD_NODELETE)))
        error_write(&binding_error, 0, "cannot load the NPU driver: %s", dlerror());
    text_free(&settings);
    return library;
}

static void bind_driver(void)
{
    void *library = open_library();
    if (!library)
        return;
    for (const struct symbol *symbol = symbols; symbol < symbols + COUNT_OF(symbols); symbol++) {
        void *function = dlsym(library, symbol->name);
        if (!function && symbol->required) {
            error_write(&binding_error, 0, DRIVER_LIBRARY " has no function %s", symbol->name);
            return;
        }
        memcpy((char *)&driver + symbol->offset, &function, sizeof function);
    }
    if (!driver.api_version || driver.api_version(&driver.version))
        driver.version = 0;
    uint32_t side = 1;
    driver.on_device = driver.platform_side && driver.platform_side(&side) == 0 && side == 0;
    driver.chip_id = -1;
    uint64_t devices;
    struct error ignored;
    if (driver_devices(&devices, &ignored) == 0 && devices) {
        uint32_t first = __builtin_ctzll(devices);
        chip_id_of(first, &driver.chip_id, &ignored);
        if (driver.version >= FIRST_VERSION_WITH_RATES)
            driver.host_khz = info(first, MODULE_SYSTEM, INFO_HOST_KHZ);
    }
    bound = true;
}

const struct driver *driver_get(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_driver);
    if (!bound && error)
        *error = binding_error;
    return bound ? &driver : NULL;
}

const char *driver_status_text(int status)
{
    static const struct {
        int status;
        const char *text;
    } texts[] = {
        {DRIVER_NO_DEVICE, "no device"},
        {2, "no such device"},
        {3, "bad argument"},
        {4, "the sampler refused to start"},
        {16, "the device did not answer in time"},
        {30, "wrong channel state"},
        {40, "out of memory"},
        {58, "copy failed"},
        {-11, "this virtual device has no channel left"},
        {DRIVER_NOT_RUNNING, "the channel is not running"},
        {DRIVER_TAKEN, "taken by another process"},
        {DRIVER_NOT_OPENED, "this process has not opened the device"},
        {DRIVER_DATA_LOST, "the driver lost data"},
        {DRIVER_UNSUPPORTED, "not supported"},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i].status == status)
            return texts[i].text;
    return "driver failure";
}

int driver_list_channels(uint32_t device, bool offered[CHANNEL_LIMIT], struct error *error)
{
    struct channel_list list = {0};
    int status = driver.channels(device, &list);
    if (status)
        return error_set(error, "device %u: cannot list its channels: %s (%d)", device, driver_status_text(status),
                         status);
    memset(offered, 0, CHANNEL_LIMIT * sizeof *offered);
    for (uint32_t i = 0; i < MIN(list.count, CHANNEL_LIMIT); i++)
        if (list.entries[i].id < CHANNEL_LIMIT)
            offered[list.entries[i].id] = true;
    return 0;
}

int driver_check_device(uint32_t device, struct error *error)
{
    int32_t state = 0;
    if (!driver.device_status || driver.device_status(device, &state))
        return 0;
    if (state == STATE_FAULT || state == STATE_LINK_LOST)
        return error_set(error, "device %u: %s", device,
                         state == STATE_FAULT ? "the driver reports a fault" : "the link to it is lost");
    return 0;
}

uint64_t host_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t cycles;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#else
#error "no cycle counter for this architecture"
#endif
}

uint64_t host_timestamp(void)
{
    return driver_get(NULL) && driver.host_khz ? host_cycles() : read_clock_ns(CLOCK_MONOTONIC_RAW);
}

int driver_clock_pair(uint32_t device, int tries, struct clock_pair *pair, struct error *error)
{
    *pair = (struct clock_pair){.round_trip_ns = UINT64_MAX};
    for (int i = 0; i < tries; i++) {
        int64_t ticks = 0;
        uint64_t before_ns = read_clock_ns(CLOCK_MONOTONIC_RAW), before_cycles = host_cycles();
        int status = driver.device_info(device, MODULE_SYSTEM, INFO_TICKS, &ticks);
        uint64_t cycles = host_cycles() - before_cycles, round_trip_ns = read_clock_ns(CLOCK_MONOTONIC_RAW) - before_ns;
        if (status)
            return error_set(error, "device %u: cannot read its clock: %s (%d)", device, driver_status_text(status),
                             status);
        if (round_trip_ns < pair->round_trip_ns)
            *pair =
                (struct clock_pair){before_ns + round_trip_ns / 2, before_cycles + cycles / 2, ticks, round_trip_ns};
    }
    return 0;
}

static void probe_qos_streams(uint32_t device, struct device_facts *facts)
{
    enum { LIST_STREAMS, NAME_STREAM };
    struct qos_query {
        uint32_t device;
        uint16_t count, mode;
        uint8_t streams[20];
        char name[256];
    } list = {.device = device, .mode = LIST_STREAMS};
    int32_t size = sizeof list;
    if (!driver.device_info_buffer || driver.device_info_buffer(device, MODULE_QOS, INFO_QOS_CONFIG, &list, &size))
        return;
    for (size_t i = 0; i < MIN(list.count, QOS_STREAM_LIMIT); i++) {
        struct qos_query named = {.device = device, .mode = NAME_STREAM, .streams = {list.streams[i]}};
        size = sizeof named;
        if (driver.device_info_buffer(device, MODULE_QOS, INFO_QOS_CONFIG, &named, &size))
            continue;
        size_t length = strlen(facts->qos_names);
        snprintf(facts->qos_names + length, sizeof facts->qos_names - length, "%s%.60s", length ? "," : "", named.name);
        facts->qos_streams[facts->qos_stream_count++] = list.streams[i];
    }
}

static void probe_cores(uint32_t device, struct device_facts *facts)
{
    facts->ai_core_mhz = info(device, MODULE_AI_CORE, INFO_MHZ);
    facts->ai_cores = info(device, MODULE_AI_CORE, INFO_CORES);
    facts->first_ai_core = info(device, MODULE_AI_CORE, INFO_ID);
    facts->vector_cores = facts->chip->stars ? info(device, MODULE_VECTOR_CORE, INFO_CORES) : 0;
    facts->ts_cpus = info(device, MODULE_TS_CPU, INFO_CORES);
    facts->ai_cpus = info(device, MODULE_AI_CPU, INFO_CORES);
    facts->first_ai_cpu = facts->ai_cpus ? info(device, MODULE_AI_CPU, INFO_ID) : 0;
    facts->ai_cpu_bitmap = info(device, MODULE_AI_CPU, INFO_OCCUPANCY);
    facts->control_cpus = info(device, MODULE_CONTROL_CPU, INFO_CORES);
    facts->control_cpu_part = info(device, MODULE_CONTROL_CPU, INFO_ID);
    facts->control_cpu_little_endian = info(device, MODULE_CONTROL_CPU, INFO_ENDIAN);
}

int driver_probe(uint32_t device, bool with_qos, struct device_facts *facts, struct error *error)
{
    enum { START_CLOCK_TRIES = 10 };
    int chip_id;
    if (chip_id_of(device, &chip_id, error))
        return -1;
    *facts = (struct device_facts){.chip = npu_model_find(chip_id)};
    if (!facts->chip)
        return error_set(error, "device %u: the collector does not know chip %d", device, chip_id);
    facts->environment = info(device, MODULE_SYSTEM, INFO_ENVIRONMENT);
    facts->tick_khz = driver.version >= FIRST_VERSION_WITH_RATES ? info(device, MODULE_SYSTEM, INFO_TICK_KHZ) : 0;
    probe_cores(device, facts);
    if (with_qos)
        probe_qos_streams(device, facts);
    if (driver_list_channels(device, facts->offered, error) ||
        driver_clock_pair(device, START_CLOCK_TRIES, &facts->clock, error))
        return -1;
    uint64_t before_ns = read_clock_ns(CLOCK_MONOTONIC_RAW), device_ns = info(device, MODULE_SYSTEM, INFO_MONOTONIC);
    uint64_t later_by_ns = before_ns + (read_clock_ns(CLOCK_MONOTONIC_RAW) - before_ns) / 2 - facts->clock.host_ns;
    facts->device_ns = device_ns - MIN(device_ns, later_by_ns);
    return 0;
}
