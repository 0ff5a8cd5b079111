/*
 * The functions of libprofapi.so that collect nothing here. They are exported all the same: a call that fell through
 * to the vendor's library could wake its collector, and two collectors take each other's channels and poll events.
 */
#include "collector/abi/abi.h"

#include "collector/queues.h"

#define HAS_NOTHING_TO_DO(name) \
    EXPORT int64_t name(void)   \
    {                           \
        return 0;               \
    }

#define IS_REFUSED(name, result) \
    EXPORT int64_t name(void)    \
    {                            \
        TELL_UNSUPPORTED();      \
        return result;           \
    }

/* Fails nobody: it is called around custom operators whether or not they are profiled. */
#define IS_LEFT_OUT(name)       \
    EXPORT int64_t name(void)   \
    {                           \
        if (queues_are_open())  \
            TELL_UNSUPPORTED(); \
        return 0;               \
    }

/* The report path of releases before CANN 7, model ids that no record needs, and features of the AI CPU's side. */
HAS_NOTHING_TO_DO(MsprofReportData)
HAS_NOTHING_TO_DO(MsprofSetDeviceIdByGeModelIdx)
HAS_NOTHING_TO_DO(MsprofUnsetDeviceIdByGeModelIdx)
HAS_NOTHING_TO_DO(MsprofSetConfig)
HAS_NOTHING_TO_DO(AdprofCheckFeatureIsOn)
HAS_NOTHING_TO_DO(ProfAclSetCategoryName)

/* For tools that drive the vendor's collector, or read its raw data. */
IS_REFUSED(MsprofStart, FAILED)
IS_REFUSED(MsprofStop, FAILED)
IS_REFUSED(MsprofSubscribeRawData, FAILED)
IS_REFUSED(MsprofUnSubscribeRawData, FAILED)
IS_REFUSED(profGetDeviceIdByGeModelIdx, FAILED)

/* Subscription to operator times through a pipe. */
IS_REFUSED(ProfAclSubscribe, ACL_UNSUPPORTED)
IS_REFUSED(ProfAclUnSubscribe, ACL_UNSUPPORTED)
IS_REFUSED(ProfOpSubscribe, ACL_UNSUPPORTED)
IS_REFUSED(ProfOpUnSubscribe, ACL_UNSUPPORTED)
IS_REFUSED(ProfAclGetOpVal, ACL_UNSUPPORTED)
IS_REFUSED(ProfAclGetId, ACL_UNSUPPORTED)
IS_REFUSED(ProfAclGetOpTime, 0)
IS_REFUSED(ProfAclGetOpAttriVal, 0)
IS_REFUSED(ProfGetOpExecutionTime, 0)

/* Tensor descriptions that a custom operator gives of itself. */
IS_LEFT_OUT(ProfAclRangePushEx)
IS_LEFT_OUT(ProfAclRangePop)
