/* The functions of libprofapi.so that CANN's components call. A result other than 0 can stop the application. */
#include "collector/abi/abi.h"

#include "collector/job.h"
#include "collector/names.h"
#include "collector/queues.h"
#include "collector/session.h"
#include "common/bytes.h"
#include "common/layout.h"

enum { FAILED = -1, BATCH_LIMIT_BYTES = 128 << 10 };

EXPORT int32_t MsprofRegisterCallback(uint32_t module, component_callback *callback)
{
    if (!callback)
        return FAILED;
    session_register(module, callback);
    return 0;
}

EXPORT int32_t MsprofInit(uint32_t kind, void *data, uint32_t length)
{
    enum { FROM_ACL_JSON = 1, FROM_GE = 2, GE_OPTIONS_AT = 2048, GE_OPTIONS_BYTES = 2048 };
    if (!session_enter())
        return 0;
    const char *text = data;
    if (text && kind == FROM_ACL_JSON)
        job_init(DIALECT_ACL_JSON, "acl.json", text, strnlen(text, length));
    else if (text && kind == FROM_GE && length >= GE_OPTIONS_AT + GE_OPTIONS_BYTES)
        job_init(DIALECT_GE, "PROFILING_OPTIONS", text + GE_OPTIONS_AT,
                 strnlen(text + GE_OPTIONS_AT, GE_OPTIONS_BYTES));
    else
        job_init(DIALECT_OURS, NULL, NULL, 0);
    session_leave();
    return 0;
}

EXPORT int32_t MsprofFinalize(void)
{
    if (session_enter()) {
        job_finalize();
        session_leave();
    }
    return 0;
}

EXPORT int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open)
{
    if (device >= DEVICE_LIMIT)
        return 0;
    session_note_device(device, open);
    if (session_enter()) {
        if (open)
            job_wake();
        session_leave();
    }
    return 0;
}

/* Components leave the level at 0 in a call that is not to be reported. */
EXPORT int32_t MsprofReportApi(uint32_t aging, const void *record)
{
    if (!record)
        return FAILED;
    if (load_u16(record, HOST_LEVEL_AT))
        queue_put(KIND_API, aging == 1, record, API_BYTES);
    return 0;
}

EXPORT int32_t MsprofReportEvent(uint32_t aging, const void *record)
{
    if (!record)
        return FAILED;
    queue_put(KIND_EVENT, aging == 1, record, API_BYTES);
    return 0;
}

EXPORT int32_t MsprofReportCompactInfo(uint32_t aging, const void *record, uint32_t length)
{
    if (!record)
        return FAILED;
    queue_put(KIND_COMPACT, aging == 1, record, COMPACT_BYTES);
    return 0;
}

static int32_t report_odd_size(uint32_t aging, const void *record, uint32_t length)
{
    if (length < ADDITIONAL_BYTES) {
        char padded[ADDITIONAL_BYTES] = {0};
        queue_put(KIND_ADDITIONAL, aging == 1, memcpy(padded, record, length), ADDITIONAL_BYTES);
    } else if (length <= LONGEST_RECORD_BYTES) {
        queue_put(KIND_VARIABLE, false, record, length);
    } else if (queues_are_open()) {
        queues_count_drop(KIND_VARIABLE);
    }
    return length <= LONGEST_RECORD_BYTES ? 0 : FAILED;
}

EXPORT int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *record, uint32_t length)
{
    if (!record)
        return FAILED;
    if (length != ADDITIONAL_BYTES)
        return report_odd_size(aging, record, length);
    queue_put(KIND_ADDITIONAL, aging == 1, record, ADDITIONAL_BYTES);
    return 0;
}

EXPORT int32_t MsprofReportBatchAdditionalInfo(uint32_t aging, const void *records, uint32_t length)
{
    if (!records || length % ADDITIONAL_BYTES || length > BATCH_LIMIT_BYTES)
        return FAILED;
    for (uint32_t at = 0; at < length; at += ADDITIONAL_BYTES)
        queue_put(KIND_ADDITIONAL, aging == 1, (const char *)records + at, ADDITIONAL_BYTES);
    return 0;
}

EXPORT size_t MsprofGetBatchReportMaxSize(uint32_t kind)
{
    return kind == 0 ? BATCH_LIMIT_BYTES : 0;
}

static int32_t register_text(enum dictionary dictionary, uint16_t level, uint32_t type, const char *text)
{
    return !text ? FAILED : session_is_inert() ? 0 : names_set(dictionary, type_key(level, type), text);
}

EXPORT int32_t MsprofRegTypeInfo(uint16_t level, uint32_t type, const char *name)
{
    return register_text(DICTIONARY_TYPES, level, type, name);
}

EXPORT int32_t MsprofRegDataFormat(uint16_t level, uint32_t type, const char *json)
{
    return register_text(DICTIONARY_FORMATS, level, type, json);
}

EXPORT uint64_t MsprofGetHashId(const char *text, size_t length)
{
    return session_is_inert() ? string_hash(text, length) : names_intern(text, length);
}

EXPORT char *MsprofId2Str(uint64_t id)
{
    struct name *name = names_find(DICTIONARY_STRINGS, id);
    return name ? name->text : "";
}

EXPORT uint64_t MsprofSysCycleTime(void)
{
    return host_timestamp();
}

EXPORT bool MsprofHostFreqIsEnable(void)
{
    const struct driver *driver = driver_get(NULL);
    return driver && driver->host_khz;
}

EXPORT char *MsprofGetPath(void)
{
    return (char *)session_folder();
}

EXPORT bool MsprofCheckOpSwitch(uint32_t kind, const char *operator_type, size_t length)
{
    return kind == 0 && operator_type && session_singles_out(operator_type, length);
}

EXPORT int32_t profSetProfCommand(void *command, uint32_t length)
{
    if (!command || length != COMMAND_BYTES)
        return FAILED;
    if (!session_is_inert())
        components_broadcast(command);
    return 0;
}

EXPORT int32_t profSetStepInfo(uint64_t index, uint16_t tag, void *stream)
{
    return session_is_inert() ? 0 : job_step(index, tag, stream);
}

EXPORT_ALIAS(MsprofStr2Id, MsprofGetHashId);
EXPORT_ALIAS(ProfStr2Id, MsprofGetHashId);
EXPORT_ALIAS(AdprofGetHashId, MsprofGetHashId);
EXPORT_ALIAS(AdprofReportAdditionalInfo, MsprofReportAdditionalInfo);
EXPORT_ALIAS(AdprofReportBatchAdditionalInfo, MsprofReportBatchAdditionalInfo);
EXPORT_ALIAS(AdprofGetBatchReportMaxSize, MsprofGetBatchReportMaxSize);
