/*
 * The functions of libprofapi.so that CANN's components call. A result other than 0 can stop the application: HCCL
 * gives it back from the collective. So only a wrong argument gets one, and a record that is lost is counted instead.
 */
#include "collector/abi/abi.h"

#include "collector/abi/mspti.h"
#include "collector/abi/redirect.h"
#include "collector/descriptions.h"
#include "collector/job.h"
#include "collector/names.h"
#include "collector/process_end.h"
#include "collector/queues.h"
#include "collector/session.h"
#include "common/bytes.h"
#include "common/layout.h"

enum { AGING = 1, BATCH_LIMIT_BYTES = 128 << 10 };

__attribute__((constructor)) static void at_load(void)
{
    watch_main_thread();
}

EXPORT int32_t MsprofRegisterCallback(uint32_t module, component_callback *callback)
{
    static atomic_flag told = ATOMIC_FLAG_INIT;
    if (!callback)
        return FAILED;
    const char *unreached = redirect_profapi();
    if (unreached && !atomic_flag_test_and_set(&told))
        notice("cannot take over the callers that open %s: collectives may fail while a capture runs", unreached);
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
    /* The runtime tells of one opening several times. */
    session_set_device_open(device, open);
    if (session_enter()) {
        if (open)
            job_wake();
        session_leave();
    }
    mspti_tell_device(device, open);
    return 0;
}

static __attribute__((noinline)) void report_unaging(enum host_kind kind, const void *record, uint32_t size)
{
    if (!session_is_inert() && !descriptions_keep(kind, record, size))
        queue_put(kind, false, record, size);
}

static inline __attribute__((always_inline)) void report(enum host_kind kind, uint32_t aging, const void *record,
                                                         uint32_t size)
{
    if (__builtin_expect(aging == AGING, true))
        queue_put(kind, true, record, size);
    else
        report_unaging(kind, record, size);
}

EXPORT int32_t MsprofReportApi(uint32_t aging, const void *record)
{
    if (!record)
        return FAILED;
    /* Components leave the level at 0 in a call that is not to be reported. */
    if (load_u16(record, HOST_LEVEL_AT))
        report(KIND_API, aging, record, API_BYTES);
    call_hook *hook = mspti_hooks.api;
    if (hook)
        hook(aging, record);
    return 0;
}

EXPORT int32_t MsprofReportEvent(uint32_t aging, const void *record)
{
    if (!record)
        return FAILED;
    report(KIND_EVENT, aging, record, API_BYTES);
    call_hook *hook = mspti_hooks.event;
    if (hook)
        hook(aging, record);
    return 0;
}

/* The vendor ignores the length too. */
EXPORT int32_t MsprofReportCompactInfo(uint32_t aging, const void *record, uint32_t length)
{
    if (!record)
        return FAILED;
    report(KIND_COMPACT, aging, record, COMPACT_BYTES);
    sized_hook *hook = mspti_hooks.compact;
    if (hook)
        hook(aging, record, length);
    return 0;
}

static __attribute__((noinline)) void report_odd_size(uint32_t aging, const void *record, uint32_t length)
{
    if (length < ADDITIONAL_BYTES) {
        char padded[ADDITIONAL_BYTES] = {0};
        memcpy(padded, record, length);
        report(KIND_ADDITIONAL, aging, padded, ADDITIONAL_BYTES);
    } else if (length <= LONGEST_RECORD_BYTES) {
        report(KIND_VARIABLE, aging, record, length);
    } else if (queues_are_open()) {
        queues_count_drop(KIND_VARIABLE);
    }
}

EXPORT int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *record, uint32_t length)
{
    if (!record)
        return FAILED;
    if (length == ADDITIONAL_BYTES)
        report(KIND_ADDITIONAL, aging, record, ADDITIONAL_BYTES);
    else
        report_odd_size(aging, record, length);
    sized_hook *hook = mspti_hooks.additional;
    if (hook)
        hook(aging, record, length);
    return 0;
}

EXPORT int32_t MsprofReportBatchAdditionalInfo(uint32_t aging, const void *records, uint32_t length)
{
    if (!records || length % ADDITIONAL_BYTES || length > BATCH_LIMIT_BYTES)
        return FAILED;
    for (uint32_t at = 0; at < length; at += ADDITIONAL_BYTES)
        report(KIND_ADDITIONAL, aging, (const char *)records + at, ADDITIONAL_BYTES);
    return 0;
}

EXPORT size_t MsprofGetBatchReportMaxSize(uint32_t kind)
{
    enum { BATCH_OF_ADDITIONAL_RECORDS };
    return kind == BATCH_OF_ADDITIONAL_RECORDS ? BATCH_LIMIT_BYTES : 0;
}

EXPORT int32_t MsprofRegTypeInfo(uint16_t level, uint32_t type, const char *name)
{
    if (!name)
        return FAILED;
    if (!session_is_inert())
        names_set(DICTIONARY_TYPES, type_key(level, type), name);
    type_hook *hook = mspti_hooks.type;
    if (hook)
        hook(level, type, name, strlen(name));
    return 0;
}

EXPORT int32_t MsprofRegDataFormat(uint16_t level, uint32_t type, const char *json)
{
    if (!json)
        return FAILED;
    if (!session_is_inert())
        names_set(DICTIONARY_FORMATS, type_key(level, type), json);
    return 0;
}

EXPORT uint64_t MsprofGetHashId(const char *text, size_t length)
{
    /* mspti keeps a dictionary of its own, and computes the same ids. */
    string_hook *hook = mspti_hooks.string;
    if (hook && text && length)
        hook(text, length);
    if (session_is_inert())
        return string_hash(text, length);
    return names_intern(text, length);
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
    enum { BY_OPERATOR_TYPE };
    return kind == BY_OPERATOR_TYPE && operator_type && session_singles_out(operator_type, length);
}

EXPORT int32_t profSetStepInfo(uint64_t index, uint16_t tag, void *stream)
{
    if (session_is_inert())
        return 0;
    return job_step(index, tag, stream);
}

EXPORT_ALIAS(MsprofStr2Id, MsprofGetHashId);
EXPORT_ALIAS(ProfStr2Id, MsprofGetHashId);
EXPORT_ALIAS(AdprofGetHashId, MsprofGetHashId);
EXPORT_ALIAS(AdprofReportAdditionalInfo, MsprofReportAdditionalInfo);
EXPORT_ALIAS(AdprofReportBatchAdditionalInfo, MsprofReportBatchAdditionalInfo);
EXPORT_ALIAS(AdprofGetBatchReportMaxSize, MsprofGetBatchReportMaxSize);
