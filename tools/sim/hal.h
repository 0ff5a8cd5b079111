/* The profiling ABI of libascend_hal.so, as the virtual driver offers it. */
#ifndef TOOLS_SIM_HAL_H
#define TOOLS_SIM_HAL_H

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

enum { HAL_DEVICES = 64, HAL_CHANNELS = 160, HAL_BLOB_BYTES = 128 };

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
#pragma GCC visibility pop

#endif
