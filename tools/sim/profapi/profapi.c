/* A libprofapi.so that is never woken, for a preloaded collector to displace. It answers as the vendor's does before
 * profiling is initialised. */
#include "tools/sim/profapi.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { NOT_INITIALISED = 6, ACL_UNSUPPORTED = 200006 };

#define ANSWER(result, ...) \
    __VA_ARGS__             \
    {                       \
        return result;      \
    }

ANSWER(0, int32_t MsprofRegisterCallback(uint32_t module, int32_t (*callback)(uint32_t, void *, uint32_t)))
ANSWER(0, int32_t MsprofInit(uint32_t kind, void *data, uint32_t length))
ANSWER(0, int32_t MsprofFinalize(void))
ANSWER(0, int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open))
ANSWER(NOT_INITIALISED, int32_t MsprofReportApi(uint32_t aging, const void *record))
ANSWER(NOT_INITIALISED, int32_t MsprofReportEvent(uint32_t aging, const void *record))
ANSWER(NOT_INITIALISED, int32_t MsprofReportCompactInfo(uint32_t aging, const void *record, uint32_t length))
ANSWER(NOT_INITIALISED, int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *record, uint32_t length))
ANSWER(0, int32_t MsprofReportData(uint32_t module, uint32_t operation, void *data, uint32_t length))
ANSWER(0, int32_t MsprofRegTypeInfo(uint16_t level, uint32_t type, const char *name))
ANSWER(0, int32_t MsprofSetDeviceIdByGeModelIdx(uint32_t model, uint32_t device))
ANSWER(0, uint64_t MsprofGetHashId(const char *text, size_t length))
ANSWER(0, uint64_t MsprofSysCycleTime(void))
ANSWER(false, bool MsprofHostFreqIsEnable(void))
ANSWER(ACL_UNSUPPORTED, int32_t ProfAclInit(uint32_t kind, const char *folder, uint32_t length))
ANSWER(ACL_UNSUPPORTED, int32_t ProfAclStart(uint32_t kind, const void *config))
ANSWER(ACL_UNSUPPORTED, int32_t ProfAclStop(uint32_t kind, const void *config))
ANSWER(0, int32_t ProfAclFinalize(uint32_t kind))

/* No simulated component is linked to these, but a program can look them up on the library's handle. */
#define ONLY_BY_HANDLE(result, name)                           \
    __attribute__((visibility("default"))) int64_t name(void); \
    ANSWER(result, int64_t name(void))

ONLY_BY_HANDLE(NOT_INITIALISED, MsprofReportBatchAdditionalInfo)
ONLY_BY_HANDLE(0, MsprofGetBatchReportMaxSize)
ONLY_BY_HANDLE(0, MsprofRegDataFormat)
ONLY_BY_HANDLE(0, MsprofStr2Id)
ONLY_BY_HANDLE(0, MsprofCheckOpSwitch)
ONLY_BY_HANDLE(0, MsprofUnsetDeviceIdByGeModelIdx)
ONLY_BY_HANDLE(0, MsprofRegisterProfileCallback)
ONLY_BY_HANDLE(0, profRegDeviceStateCallback)
ONLY_BY_HANDLE(0, profSetProfCommand)
ONLY_BY_HANDLE(0, profSetStepInfo)
ONLY_BY_HANDLE(0, ProfRegisterMstxFunc)
ONLY_BY_HANDLE(0, ProfEnableMstxFunc)
ONLY_BY_HANDLE(0, InitInjectionMstx)
