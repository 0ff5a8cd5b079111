/* Calls that CANN's libraries bind when they load, and for which the virtual NPU has nothing to do. None reads its
 * arguments. The calls that the libraries can do without are left out. */
#include "tools/sim/hal.h"

#define ANSWERS(status, name)                              \
    __attribute__((visibility("default"))) int name(void); \
    int name(void)                                         \
    {                                                      \
        return status;                                     \
    }

/* Host memory needs no upkeep. */
ANSWERS(HAL_OK, drvDfxShowReport)
ANSWERS(HAL_OK, drvFlushCache)
ANSWERS(HAL_OK, drvMemPrefetchToDevice)
ANSWERS(HAL_OK, halHostUnregister)
ANSWERS(HAL_OK, halHostUnregisterEx)
ANSWERS(HAL_OK, halMemAdvise)

/* Completions are handed out by stream, whichever queue they were bound to. */
ANSWERS(HAL_OK, halResourceConfig)

/* The device's daemon, which would start the AI CPU's process. */
ANSWERS(HAL_OK, TsdOpen)
ANSWERS(HAL_OK, TsdOpenEx)
ANSWERS(HAL_OK, TsdClose)
ANSWERS(HAL_OK, TsdCloseEx)
ANSWERS(HAL_OK, TsdOpenAicpuSd)
ANSWERS(HAL_OK, TsdSetAttr)
ANSWERS(HAL_OK, TsdSetMsprofReporterCallback)

/* Sessions with services on the device. */
ANSWERS(HAL_UNSUPPORTED, drvHdcAddMsgBuffer)
ANSWERS(HAL_UNSUPPORTED, drvHdcAllocMsg)
ANSWERS(HAL_UNSUPPORTED, drvHdcClientCreate)
ANSWERS(HAL_UNSUPPORTED, drvHdcClientDestroy)
ANSWERS(HAL_UNSUPPORTED, drvHdcEpollClose)
ANSWERS(HAL_UNSUPPORTED, drvHdcEpollCreate)
ANSWERS(HAL_UNSUPPORTED, drvHdcEpollCtl)
ANSWERS(HAL_UNSUPPORTED, drvHdcEpollWait)
ANSWERS(HAL_UNSUPPORTED, drvHdcFreeMsg)
ANSWERS(HAL_UNSUPPORTED, drvHdcGetCapacity)
ANSWERS(HAL_UNSUPPORTED, drvHdcGetMsgBuffer)
ANSWERS(HAL_UNSUPPORTED, drvHdcReuseMsg)
ANSWERS(HAL_UNSUPPORTED, drvHdcServerCreate)
ANSWERS(HAL_UNSUPPORTED, drvHdcServerDestroy)
ANSWERS(HAL_UNSUPPORTED, drvHdcSessionAccept)
ANSWERS(HAL_UNSUPPORTED, drvHdcSessionClose)
ANSWERS(HAL_UNSUPPORTED, drvHdcSessionConnect)
ANSWERS(HAL_UNSUPPORTED, drvHdcSetSessionReference)
ANSWERS(HAL_UNSUPPORTED, halHdcGetSessionAttr)
ANSWERS(HAL_UNSUPPORTED, halHdcRecv)
ANSWERS(HAL_UNSUPPORTED, halHdcSend)
ANSWERS(HAL_UNSUPPORTED, halHdcSessionConnectEx)

/* Memory shared between devices or processes. */
ANSWERS(HAL_UNSUPPORTED, drvGetP2PStatus)
ANSWERS(HAL_UNSUPPORTED, halDeviceCanAccessPeer)
ANSWERS(HAL_UNSUPPORTED, halDeviceDisableP2P)
ANSWERS(HAL_UNSUPPORTED, halDeviceEnableP2P)
ANSWERS(HAL_UNSUPPORTED, halGetPairDevicesInfo)
ANSWERS(HAL_UNSUPPORTED, halShmemCloseHandle)
ANSWERS(HAL_UNSUPPORTED, halShmemCreateHandle)
ANSWERS(HAL_UNSUPPORTED, halShmemDestroyHandle)
ANSWERS(HAL_UNSUPPORTED, halShmemOpenHandle)
ANSWERS(HAL_UNSUPPORTED, halShmemSetPidHandle)

/* Host callbacks, groups of cores, and what only the vendor's collector asks for. */
ANSWERS(HAL_UNSUPPORTED, halCqReportGet)
ANSWERS(HAL_UNSUPPORTED, halCqReportIrqWait)
ANSWERS(HAL_UNSUPPORTED, halReportRelease)
ANSWERS(HAL_UNSUPPORTED, halGetCapabilityGroupInfo)
ANSWERS(HAL_UNSUPPORTED, halMemGetInfo)
ANSWERS(HAL_UNSUPPORTED, halProfSampleDataReport)
ANSWERS(HAL_UNSUPPORTED, halProfSampleRegister)
