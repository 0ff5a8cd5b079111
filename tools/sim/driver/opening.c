/* How CANN's runtime opens a device, and what it asks about it first. */
#include <unistd.h>

#include "tools/sim/driver/scheduler.h"

/* At level 0 the runtime sends STARS no order, so its log needs none. HWTS waits for one. */
int halDeviceOpen(uint32_t device, const void *options, void *answer)
{
    (void)options;
    (void)answer;
    if (device >= settings()->devices)
        return HAL_BAD_DEVICE;
    vnpu_set_open(device, true);
    device_set_logging(device, vnpu_chip()->has_stars);
    return HAL_OK;
}

int halDeviceClose(uint32_t device, const void *options)
{
    (void)options;
    device_set_logging(device, false);
    vnpu_set_open(device, false);
    return HAL_OK;
}

/* The runtime's order to the AI CPU's process, through the device's daemon. */
int UpdateProfilingMode(uint32_t device, uint32_t switches)
{
    enum { PROFILING_ON = 1 };
    if (switches & PROFILING_ON)
        device_start_aicpu(device);
    return HAL_OK;
}

bool halSupportFeature(uint32_t device, int32_t feature)
{
    enum { AICPU_CHANNEL = 1, TELLS_PLAIN_MEMORY = 2, LENDS_QUEUES = 4, EXPANDED_IDS = 7 };
    (void)device;
    if (feature == LENDS_QUEUES || feature == EXPANDED_IDS)
        return vnpu_expands_ids();
    return feature == AICPU_CHANNEL || feature == TELLS_PLAIN_MEMORY;
}

/* The SKU that has the chip's number of cores. */
int halGetSocVersion(uint32_t device, char *name, uint32_t room)
{
    static const struct {
        const char *chip, *sku;
    } skus[] = {{"910b", "Ascend910B3"},
                {"910", "Ascend910A"},
                {"310p", "Ascend310P3"},
                {"310b", "Ascend310B1"},
                {"950", "Ascend950PR_9589"}};
    if (device >= settings()->devices)
        return HAL_BAD_DEVICE;
    for (size_t i = 0; i < COUNT_OF(skus); i++)
        if (strcmp(skus[i].chip, vnpu_chip()->name) == 0 && strlen(skus[i].sku) < room) {
            memcpy(name, skus[i].sku, strlen(skus[i].sku) + 1);
            return HAL_OK;
        }
    return HAL_BAD_ARGUMENT;
}

int halGetDeviceSplitMode(uint32_t device, uint32_t *mode)
{
    return drvGetDeviceSplitMode(device, mode);
}

/* No reductions by DMA, and no groups of cores. */
int halGetChipCapability(uint32_t device, void *capabilities)
{
    memset(capabilities, 0, 4 * sizeof(uint32_t));
    return device < settings()->devices ? HAL_OK : HAL_BAD_DEVICE;
}

int drvDeviceGetBareTgid(void)
{
    return getpid();
}

int drvDeviceGetIndexByPhyId(uint32_t physical, uint32_t *index)
{
    return drvDeviceGetPhyIdByIndex(physical, index);
}
