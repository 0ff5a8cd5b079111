/* libdrvdsmi_host.so, the driver's management library: only the call that tells who made a device's HBM. */
#include "tools/sim/device.h"
#include "tools/sim/hal.h"

__attribute__((visibility("default"))) int dsmi_get_hbm_manufacturer_id(uint32_t device, uint32_t *code);

/* The maker is the low byte, and the exclusive or of all four bytes is 0. */
int dsmi_get_hbm_manufacturer_id(uint32_t device, uint32_t *code)
{
    enum { MAKER = 87 };
    int32_t state;
    int status = drvDeviceStatus(device, &state);
    if (status)
        return status;
    if (!vnpu_chip()->splits_cores)
        return HAL_UNSUPPORTED;
    *code = MAKER << 24 | MAKER;
    return HAL_OK;
}
