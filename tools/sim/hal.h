/* The profiling ABI of libascend_hal.so, as the virtual driver offers it. */
#ifndef TOOLS_SIM_HAL_H
#define TOOLS_SIM_HAL_H

#include <stdbool.h>
#include <stdint.h>

enum hal_status {
    HAL_OK = 0,
    HAL_FAILED = -1,
    HAL_NOT_RUNNING = -4,
    HAL_TAKEN = -10,
    HAL_NO_DEVICE = 1,
    HAL_BAD_DEVICE = 2,
    HAL_BAD_ARGUMENT = 3,
    HAL_SAMPLER_REFUSED = 4,
    HAL_NO_RESOURCES = 14,
    HAL_TIMED_OUT = 16,
    HAL_WRONG_STATE = 30,
    HAL_NO_MEMORY = 40,
    HAL_COPY_FAILED = 58,
    HAL_NOT_OPEN = 115,
    HAL_UNSUPPORTED = 0xFFFE,
};

enum { HAL_DEVICES = 64, HAL_CHANNELS = 160, HAL_BLOB_BYTES = 128, HAL_GROUP_NAME_BYTES = 16 };

struct hal_start {
    uint32_t type, period_ms, real_time;
    const void *blob;
    uint32_t blob_bytes;
};

struct hal_channel_list {
    uint32_t chip, count;
    struct {
        char name[32];
        uint32_t type, id;
    } channels[HAL_CHANNELS];
};

struct hal_ready {
    uint32_t device, channel;
};

struct hal_process_query {
    int32_t host_pid;
    uint32_t device, virtual_function, process_type;
    char reserved[8];
};

struct hal_group {
    uint32_t type, thread_count;
    char name[HAL_GROUP_NAME_BYTES];
    int32_t reserved[3];
};

struct hal_buffer {
    void *bytes;
    uint32_t size;
};

/* These two are libtsdclient.so's, for which the driver stands in. */
struct tsd_launch {
    uint32_t process_type;
    const void *variables;
    uint64_t variable_count;
    const char *path;
    uint64_t path_length;
    const struct {
        const char *text;
        uint64_t length;
    } * arguments;
    uint64_t argument_count;
    int32_t *pid;
};

struct tsd_process {
    int32_t pid;
    uint32_t type, state;
};

#pragma GCC visibility push(default)
int drvGetDevNum(uint32_t *count);
int drvGetDevIDs(uint32_t *ids, uint32_t length);
int drvGetPlatformInfo(uint32_t *side);
int drvDeviceStatus(uint32_t device, int32_t *state);
int drvGetDeviceSplitMode(uint32_t device, uint32_t *mode);
int drvDeviceGetPhyIdByIndex(uint32_t index, uint32_t *physical);
int halGetAPIVersion(int32_t *version);
int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t *value);
int halGetDeviceInfoByBuff(uint32_t device, int32_t module, int32_t info, void *buffer, int32_t *size);

int prof_drv_get_channels(uint32_t id, struct hal_channel_list *list);
int prof_drv_start(uint32_t device_id, uint32_t id, const struct hal_start *start);
int prof_channel_poll(struct hal_ready *ready, int room, int seconds);
int prof_channel_read(uint32_t device, uint32_t id, char *buffer, uint32_t size);
int halProfDataFlush(uint32_t device, uint32_t id, uint32_t *pending);
int prof_stop(uint32_t device_id, uint32_t id);

int halQueryDevpid(struct hal_process_query query, int32_t *pid);
int halEschedAttachDevice(uint32_t id);
int halEschedDettachDevice(uint32_t id);
int halEschedCreateGrpEx(uint32_t id, const struct hal_group *wanted, uint32_t *group_id);
int halEschedQueryInfo(uint32_t id, int32_t type, const struct hal_buffer *in, const struct hal_buffer *out);
int halEschedSubscribeEvent(uint32_t id, uint32_t group_id, uint32_t thread, uint64_t events);
int halEschedWaitEvent(uint32_t id, uint32_t group_id, uint32_t thread, int32_t timeout_ms, void *event);

uint32_t TsdCapabilityGet(uint32_t id, int32_t kind, bool *answer);
uint32_t TsdProcessOpen(uint32_t id, const struct tsd_launch *launch);
uint32_t TsdGetProcListStatus(uint32_t id, struct tsd_process *processes, uint32_t count);
uint32_t ProcessCloseSubProcList(uint32_t id, const struct tsd_process *processes, uint32_t count);
#pragma GCC visibility pop

#endif
