#include "channels/driver.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/descriptors.h"
#include "channels/hbm_maker.h"
#include "channels/threads.h"
#include "common/bytes.h"
#include "common/files.h"

#define DRIVER_LIBRARY "libascend_hal.so"
#define DEFAULT_ROOT "/usr/local/Ascend"

/* halGetDeviceInfo takes a part of the chip, and the fact that is asked of it. */
enum { MODULE_SYSTEM = 0, MODULE_AI_CPU = 1, MODULE_CONTROL_CPU = 2, MODULE_AI_CORE = 4, MODULE_TS_CPU = 5 };
enum { MODULE_VECTOR_CORE = 7, MODULE_QOS = 9 };
enum { INFO_ENVIRONMENT = 0, INFO_VERSION = 1, INFO_CORES = 3, INFO_MHZ = 4, INFO_OCCUPANCY = 8, INFO_ID = 9 };
enum { INFO_ENDIAN = 11, INFO_TICKS = 13, INFO_MONOTONIC = 14, INFO_HOST_KHZ = 24, INFO_TICK_KHZ = 25 };
enum { INFO_QOS_CONFIG = 33 };
enum { FIRST_VERSION_WITH_RATES = 0x071905, FIRST_VERSION_WITH_AICPU_CHANNELS = 0x072316 };
enum { SETTINGS_LIMIT_BYTES = 1 << 16 };
enum { STATE_FAULT = 2, STATE_LINK_LOST = 4 };

struct channel_list {
    uint32_t chip_type, count;
    struct {
        char name[32];
        uint32_t type, id;
    } entries[CHANNEL_LIMIT];
};

#define REQUIRED(symbol, field)                                                         \
    {                                                                                   \
        .name = (symbol), .offset = offsetof(struct driver, field), .is_required = true \
    }
#define OPTIONAL(symbol, field)                                    \
    {                                                              \
        .name = (symbol), .offset = offsetof(struct driver, field) \
    }

static const struct symbol {
    const char *name;
    size_t offset;
    bool is_required;
} symbols[] = {
    REQUIRED("drvGetDevNum", device_count),
    REQUIRED("drvGetDevIDs", device_ids),
    REQUIRED("halGetDeviceInfo", device_info),
    REQUIRED("prof_drv_get_channels", channels),
    REQUIRED("prof_drv_start", start),
    REQUIRED("prof_channel_poll", poll),
    REQUIRED("prof_channel_read", read),
    REQUIRED("prof_stop", stop),
    OPTIONAL("halProfDataFlush", flush),
    OPTIONAL("halGetAPIVersion", api_version),
    OPTIONAL("drvGetPlatformInfo", platform_side),
    OPTIONAL("drvDeviceGetPhyIdByIndex", physical_id),
    OPTIONAL("drvDeviceStatus", device_status),
    OPTIONAL("halGetDeviceInfoByBuff", device_info_buffer),
    OPTIONAL("drvGetDeviceSplitMode", split_mode),
    OPTIONAL("halGetSocVersion", soc_version),
    OPTIONAL("halQueryDevpid", device_process),
    OPTIONAL("halEschedAttachDevice", attach_events),
    OPTIONAL("halEschedDettachDevice", detach_events),
    OPTIONAL("halEschedQueryInfo", query_events),
    OPTIONAL("halEschedCreateGrpEx", create_event_group),
    OPTIONAL("halEschedSubscribeEvent", subscribe_events),
};

static struct driver driver;
static struct error binding_error;
static bool bound;

/* 0 where the driver has no answer. */
static int64_t info(uint32_t device, int module, int key)
{
    int64_t value = 0;
    if (driver.device_info(device, module, key, &value))
        return 0;
    return value;
}

/* The chip's id is the second byte of the hardware version. */
static int chip_id_of(uint32_t device, int *chip_id, struct error *error)
{
    int64_t version = 0;
    int status = driver.device_info(device, MODULE_SYSTEM, INFO_VERSION, &version);
    if (status)
        return error_set(error, "device %u: cannot read the chip type: %s (%d)", device, driver_status_text(status),
                         status);
    *chip_id = (uint8_t)(version >> 8);
    return 0;
}

int driver_devices(uint64_t *mask, struct error *error)
{
    uint32_t count = 0, ids[DEVICE_LIMIT] = {0};
    int status = driver.device_count(&count);
    count = MIN(count, DEVICE_LIMIT);
    if (status == 0 && count)
        status = driver.device_ids(ids, count);
    *mask = 0;
    if (status == DRIVER_NO_DEVICE)
        return 0;
    if (status)
        return error_set(error, "the driver cannot list its devices: %s (%d)", driver_status_text(status), status);
    for (uint32_t i = 0; i < count; i++) {
        if (ids[i] < DEVICE_LIMIT)
            *mask |= UINT64_C(1) << ids[i];
    }
    return 0;
}

/* Copies the value of a line KEY=VALUE, if the file has one. */
static void read_setting(const char *path, const char *key, char *value, size_t size)
{
    struct text contents = {0};
    struct error ignored;
    file_read(path, SETTINGS_LIMIT_BYTES, &contents, &ignored);
    const char *line = text_string(&contents);
    while (*line) {
        size_t length = strcspn(line, "\r\n"), key_length = strlen(key);
        if (starts_with(line, key) && line[key_length] == '=')
            snprintf(value, size, "%.*s", (int)(length - key_length - 1), line + key_length + 1);
        line += length;
        line += strspn(line, "\r\n");
    }
    text_free(&contents);
}

static void read_install_root(void *argument)
{
    struct path *root = argument;
    read_setting("/etc/ascend_install.info", "Driver_Install_Path_Param", root->text, sizeof root->text);
}

/* The bare name comes first: it finds the copy that CANN has loaded, and channel state is per copy. */
static void *open_library(void)
{
    void *library = dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NODELETE);
    if (library)
        return library;
    error_write(&binding_error, 0, "no NPU driver: %s", dlerror());

    struct path root = {DEFAULT_ROOT}, path;
    struct error ignored;
    run_with_own_descriptors(read_install_root, &root);
    if (path_format(&path, &ignored, "%s/driver/lib64/driver/" DRIVER_LIBRARY, root.text) || !is_file(path.text))
        return NULL;
    library = dlopen(path.text, RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        error_write(&binding_error, 0, "cannot load the NPU driver: %s", dlerror());
    return library;
}

static int bind_symbols(void *library)
{
    for (const struct symbol *symbol = symbols; symbol < symbols + COUNT_OF(symbols); symbol++) {
        void *function = dlsym(library, symbol->name);
        if (!function && symbol->is_required)
            return error_set(&binding_error, DRIVER_LIBRARY " has no function %s", symbol->name);
        memcpy((char *)&driver + symbol->offset, &function, sizeof function);
    }
    return 0;
}

static void find_folder(void *library)
{
    Dl_info place;
    struct path file;
    struct error ignored;
    if (dladdr(dlsym(library, "prof_drv_start"), &place) && realpath(place.dli_fname, file.text))
        path_format(&driver.folder, &ignored, "%.*s", (int)(path_name(file.text) - file.text - 1), file.text);
}

static void learn_host_facts(void)
{
    enum { SIDE_DEVICE, SIDE_HOST };
    if (!driver.api_version || driver.api_version(&driver.version))
        driver.version = 0;
    uint32_t side = SIDE_HOST;
    driver.on_device = driver.platform_side && driver.platform_side(&side) == 0 && side == SIDE_DEVICE;
    driver.chip_id = -1;
    uint64_t devices;
    struct error ignored;
    if (driver_devices(&devices, &ignored) || !devices)
        return;
    uint32_t first = device_from(devices, 0);
    chip_id_of(first, &driver.chip_id, &ignored);
    if (driver.version >= FIRST_VERSION_WITH_RATES)
        driver.host_khz = info(first, MODULE_SYSTEM, INFO_HOST_KHZ);
}

static void bind_driver(void)
{
    void *library = open_library();
    if (!library || bind_symbols(library))
        return;
    find_folder(library);
    learn_host_facts();
    bound = true;
}

const struct driver *driver_get(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_driver);
    if (bound)
        return &driver;
    if (error)
        *error = binding_error;
    return NULL;
}

/* The library is in driver/lib64/driver, and the version in driver/version.info. */
void driver_read_package_version(char *version, size_t size)
{
    struct path path;
    struct error ignored;
    *version = '\0';
    if (*driver.folder.text && path_format(&path, &ignored, "%s/../../version.info", driver.folder.text) == 0)
        read_setting(path.text, "Version", version, size);
}

const char *driver_status_text(int status)
{
    switch (status) {
    case DRIVER_NO_CHANNEL_LEFT:
        return "this virtual device has no channel left";
    case DRIVER_TAKEN:
        return "taken by another process";
    case DRIVER_NOT_RUNNING:
        return "the channel is not running";
    case DRIVER_NO_DEVICE:
        return "no device";
    case DRIVER_BAD_DEVICE:
        return "no such device";
    case DRIVER_BAD_ARGUMENT:
        return "bad argument";
    case DRIVER_SAMPLER_REFUSED:
        return "the sampler refused to start";
    case DRIVER_TIMED_OUT:
        return "the device did not answer in time";
    case DRIVER_WRONG_STATE:
        return "wrong channel state";
    case DRIVER_NO_MEMORY:
        return "out of memory";
    case DRIVER_COPY_FAILED:
        return "copy failed";
    case DRIVER_NOT_OPENED:
        return "this process has not opened the device";
    case DRIVER_DATA_LOST:
        return "the driver lost data";
    case DRIVER_UNSUPPORTED:
        return "not supported";
    default:
        return "driver failure";
    }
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
    if (state == STATE_FAULT)
        return error_set(error, "device %u: the driver reports a fault", device);
    if (state == STATE_LINK_LOST)
        return error_set(error, "device %u: the link to it is lost", device);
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
    if (driver_get(NULL) && driver.host_khz)
        return host_cycles();
    return read_clock_ns(CLOCK_MONOTONIC_RAW);
}

/* The device reads its clock somewhere within the round trip, so the shortest trip gives the best pair. */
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
        if (round_trip_ns >= pair->round_trip_ns)
            continue;
        *pair = (struct clock_pair){
            .host_ns = before_ns + round_trip_ns / 2,
            .host_cycles = before_cycles + cycles / 2,
            .device_ticks = ticks,
            .round_trip_ns = round_trip_ns,
        };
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
    if (facts->chip->stars)
        facts->vector_cores = info(device, MODULE_VECTOR_CORE, INFO_CORES);
    facts->ts_cpus = info(device, MODULE_TS_CPU, INFO_CORES);
    facts->ai_cpus = info(device, MODULE_AI_CPU, INFO_CORES);
    if (facts->ai_cpus)
        facts->first_ai_cpu = info(device, MODULE_AI_CPU, INFO_ID);
    facts->ai_cpu_bitmap = info(device, MODULE_AI_CPU, INFO_OCCUPANCY);
    facts->control_cpus = info(device, MODULE_CONTROL_CPU, INFO_CORES);
    facts->control_cpu_part = info(device, MODULE_CONTROL_CPU, INFO_ID);
    facts->control_cpu_little_endian = info(device, MODULE_CONTROL_CPU, INFO_ENDIAN);
}

static void probe_identity(uint32_t device, const struct npu_model *chip, struct device_identity *identity)
{
    if (!driver.soc_version || driver.soc_version(device, identity->sku, sizeof identity->sku))
        *identity->sku = '\0';
    identity->sku[sizeof identity->sku - 1] = '\0';
    /* Of our chips, the driver knows the maker only for the 910B. */
    if (chip_in(chip, ON_910B))
        hbm_maker_ask(device);
    identity->hbm_maker = hbm_maker(device);
}

/* The vendor's collector falls back on HDC with an old driver, and on a virtual part of a 910 or a 310P. */
static bool has_aicpu_over_hdc(uint32_t device, const struct npu_model *chip)
{
    if (driver.version < FIRST_VERSION_WITH_AICPU_CHANNELS)
        return true;
    uint32_t split_mode = 0;
    return chip_in(chip, ON_HWTS) && driver.split_mode && driver.split_mode(device, &split_mode) == 0 && split_mode;
}

/* The device's monotonic clock takes another round trip, so its reading is moved back to the instant of the pair. */
static uint64_t device_ns_at(uint32_t device, const struct clock_pair *pair)
{
    uint64_t before_ns = read_clock_ns(CLOCK_MONOTONIC_RAW);
    uint64_t device_ns = info(device, MODULE_SYSTEM, INFO_MONOTONIC);
    uint64_t round_trip_ns = read_clock_ns(CLOCK_MONOTONIC_RAW) - before_ns;
    uint64_t later_by_ns = before_ns + round_trip_ns / 2 - pair->host_ns;
    return device_ns - MIN(device_ns, later_by_ns);
}

/* The vendor's collector takes a 950's measured rate only if it is near the nominal one. 0 stands for that. */
static int64_t tick_khz_of(uint32_t device, const struct npu_model *chip)
{
    enum { NOMINAL_950_KHZ = 1000000, TOLERANCE_KHZ = 500 };
    if (driver.version < FIRST_VERSION_WITH_RATES)
        return 0;
    int64_t khz = info(device, MODULE_SYSTEM, INFO_TICK_KHZ);
    if (chip_in(chip, ON_950) && llabs(khz - NOMINAL_950_KHZ) > TOLERANCE_KHZ)
        return 0;
    return khz;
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
    facts->tick_khz = tick_khz_of(device, facts->chip);
    facts->has_aicpu_over_hdc = has_aicpu_over_hdc(device, facts->chip);
    probe_identity(device, facts->chip, &facts->identity);
    probe_cores(device, facts);
    if (with_qos)
        probe_qos_streams(device, facts);
    if (driver_list_channels(device, facts->offered, error) ||
        driver_clock_pair(device, START_CLOCK_TRIES, &facts->clock, error))
        return -1;
    facts->device_ns = device_ns_at(device, &facts->clock);
    return 0;
}
