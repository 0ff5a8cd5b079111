/* The devices: their state, and what the driver tells of them. */
#include <stdlib.h>

#include "tools/sim/driver/driver.h"

static struct device devices[HAL_DEVICES];
static bool is_forked_child;

static void note_fork(void)
{
    is_forked_child = true;
}

static void prepare(void)
{
    for (uint32_t id = 0; id < HAL_DEVICES; id++) {
        pthread_mutex_init(&devices[id].lock, NULL);
        devices[id].id = id;
    }
    pthread_atfork(NULL, NULL, note_fork);
}

struct device *device_lock(uint32_t id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    if (is_forked_child)
        vnpu_violation("a forked child called the driver");
    if (id >= settings()->devices)
        return NULL;
    /* This lock stands for the kernel's and the hardware's state, which a signal handler never finds locked. */
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_mutex_lock(&devices[id].lock);
    devices[id].holders_signals = before;
    return &devices[id];
}

void device_unlock(struct device *device)
{
    sigset_t before = device->holders_signals;
    pthread_mutex_unlock(&device->lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool device_is_lost(const struct device *device)
{
    if (settings()->lost_device != device->id)
        return false;
    uint64_t after_ns = (uint64_t)settings()->lost_after_ms * NS_PER_MS;
    return !after_ns || (device->first_start_ns && vnpu_now_ns() >= device->first_start_ns + after_ns);
}

bool device_offers(struct device *device, uint32_t channel)
{
    enum { FIRST_API_WITH_AICPU = 0x072316 };
    if (channel == settings()->hidden)
        return false;
    if (channel >= CHANNEL_AICPU && channel <= CHANNEL_LAST_AICPU &&
        (!aicpu_is_registered(device) || settings()->api_version < FIRST_API_WITH_AICPU))
        return false;
    if (channel == CHANNEL_OS_SAMPLERS && !os_samplers_have_greeted(device))
        return false;
    for (char *cursor = (char *)vnpu_chip()->channels; *cursor;) {
        unsigned long first = strtoul(cursor, &cursor, 10);
        unsigned long last = *cursor == '-' ? strtoul(cursor + 1, &cursor, 10) : first;
        if (channel >= first && channel <= last)
            return true;
    }
    return false;
}

void vnpu_set_open(uint32_t id, bool open)
{
    struct device *device = device_lock(id);
    if (!device)
        return;
    if (open && !device->open)
        device->aicpu.opened_ns = vnpu_now_ns();
    device->open = open;
    device_unlock(device);
}

void device_set_logging(uint32_t id, bool logging)
{
    struct device *device = device_lock(id);
    if (!device)
        return;
    device->profiled = logging;
    device_unlock(device);
}

void vnpu_set_profiled(uint32_t id, bool profiled)
{
    device_set_logging(id, profiled);
    if (profiled)
        device_start_aicpu(id);
}

void vnpu_set_memory(uint32_t id, struct vnpu_memory memory)
{
    struct device *device = device_lock(id);
    if (!device)
        return;
    device->memory = memory;
    device_unlock(device);
}

int drvGetDevNum(uint32_t *count)
{
    if (!count)
        return HAL_BAD_ARGUMENT;
    *count = (uint32_t)settings()->devices;
    return *count ? HAL_OK : HAL_NO_DEVICE;
}

int drvGetDevIDs(uint32_t *ids, uint32_t length)
{
    if (!ids || length < settings()->devices)
        return HAL_BAD_ARGUMENT;
    for (uint32_t id = 0; id < settings()->devices; id++)
        ids[id] = id;
    return HAL_OK;
}

int drvGetPlatformInfo(uint32_t *side)
{
    enum { ON_HOST = 1 };
    if (!side)
        return HAL_BAD_ARGUMENT;
    *side = ON_HOST;
    return HAL_OK;
}

int halGetAPIVersion(int32_t *version)
{
    if (!version)
        return HAL_BAD_ARGUMENT;
    *version = (int32_t)settings()->api_version;
    return HAL_OK;
}

/* The status of a round trip to the device. */
static int reach(uint32_t id, const void *answer)
{
    if (!answer)
        return HAL_BAD_ARGUMENT;
    struct device *device = device_lock(id);
    if (!device)
        return HAL_BAD_DEVICE;
    int status = device_is_lost(device) ? HAL_TIMED_OUT : HAL_OK;
    device_unlock(device);
    return status;
}

int drvDeviceStatus(uint32_t device, int32_t *state)
{
    enum { WORKING = 1, LINK_LOST = 4 };
    int status = reach(device, state);
    if (status != HAL_OK && status != HAL_TIMED_OUT)
        return status;
    *state = status ? LINK_LOST : WORKING;
    return HAL_OK;
}

/* Answers only for the QoS streams: their ids, and the name of each. */
int halGetDeviceInfoByBuff(uint32_t device, int32_t module, int32_t info, void *buffer, int32_t *size)
{
    enum { QOS = 9, CONFIG = 33, QUERY_BYTES = 284, COUNT = 4, MODE = 6, IDS = 8, NAME = 28, FIRST_ID = 12 };
    static const char *const names[] = {"AIC_DAT", "AIV_DAT"};
    int status = reach(device, buffer);
    if (status || module != QOS || info != CONFIG)
        return status ? status : HAL_UNSUPPORTED;
    size_t stream = size && *size == QUERY_BYTES ? (size_t)load_u8(buffer, IDS) - FIRST_ID : 0;
    if (!size || *size != QUERY_BYTES || (load_u16(buffer, MODE) && stream >= COUNT_OF(names)))
        return HAL_BAD_ARGUMENT;
    if (load_u16(buffer, MODE)) {
        memcpy((char *)buffer + NAME, names[stream], strlen(names[stream]) + 1);
        return HAL_OK;
    }
    put_u16(buffer, COUNT, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put_u8(buffer, IDS + i, FIRST_ID + i);
    return HAL_OK;
}

int drvGetDeviceSplitMode(uint32_t device, uint32_t *mode)
{
    int status = reach(device, mode);
    if (!status)
        *mode = 0;
    return status;
}

int drvDeviceGetPhyIdByIndex(uint32_t index, uint32_t *physical)
{
    int status = reach(index, physical);
    if (!status)
        *physical = index;
    return status;
}

enum { SYSTEM, AICPU, CONTROL_CPU, CUBE = 4, TS_CPU, VECTOR = 7 };
enum { ENVIRONMENT, VERSION, CORES = 3, MHZ, OCCUPANCY = 8, FIRST_ID, LITTLE_ENDIAN_FLAG = 11 };
enum { TICKS = 13, UPTIME, HOST_KHZ = 24, TICK_KHZ, LINK = 40 };

static int look_up(int32_t module, int32_t info, int64_t *value)
{
    enum { CORTEX_A55 = 0x41d05, ARCHITECTURE = 2, FIRST_API_WITH_RATES = 0x071905 };
    const struct vnpu_chip *chip = vnpu_chip();
    if (module == SYSTEM && (info == HOST_KHZ || info == TICK_KHZ)) {
        if (settings()->api_version < FIRST_API_WITH_RATES)
            return HAL_UNSUPPORTED;
        *value = info == TICK_KHZ ? chip->tick_khz : settings()->host_cycles ? (int64_t)host_cycle_khz() : 0;
        return HAL_OK;
    }
    if (module == VECTOR && !chip->has_stars)
        return HAL_UNSUPPORTED;
    const int64_t facts[][3] = {
        {SYSTEM, ENVIRONMENT, 3},
        {SYSTEM, VERSION, ARCHITECTURE << 16 | chip->id << 8 | 1},
        {SYSTEM, LINK, 0},
        {SYSTEM, CORES, 1}, /* schedulers */
        {AICPU, CORES, chip->aicpu_cores},
        {AICPU, FIRST_ID, 2},
        {AICPU, OCCUPANCY, ((INT64_C(1) << chip->aicpu_cores) - 1) << 2},
        {CONTROL_CPU, CORES, 1},
        {CONTROL_CPU, FIRST_ID, CORTEX_A55},
        {CONTROL_CPU, LITTLE_ENDIAN_FLAG, 1},
        {CUBE, CORES, chip->cube_cores},
        {CUBE, FIRST_ID, 0},
        {CUBE, MHZ, chip->core_mhz},
        {TS_CPU, CORES, !chip->has_stars},
        {VECTOR, CORES, chip->vector_cores},
        {VECTOR, MHZ, chip->core_mhz},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (facts[i][0] == module && facts[i][1] == info) {
            *value = facts[i][2];
            return HAL_OK;
        }
    return HAL_UNSUPPORTED;
}

int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t *value)
{
    int status = reach(device, value);
    if (status)
        return status;
    if (module != SYSTEM || (info != TICKS && info != UPTIME))
        return look_up(module, info, value);
    *value = (int64_t)(info == TICKS ? vnpu_tick_at : device_uptime_ns)(device, vnpu_now_ns());
    return HAL_OK;
}

int prof_drv_get_channels(uint32_t id, struct hal_channel_list *list)
{
    int status = reach(id, list);
    if (status)
        return status;
    struct device *device = device_lock(id);
    list->count = 0;
    for (uint32_t channel = 0; channel < HAL_CHANNELS; channel++)
        if (device_offers(device, channel))
            list->channels[list->count++].id = channel;
    device_unlock(device);
    return HAL_OK;
}
