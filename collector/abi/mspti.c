#include "collector/abi/mspti.h"

#include "collector/abi/abi.h"
#include "collector/session.h"

/* The kinds of hook. CANN 8.5 also has forms that take a C++ reference, which is passed as a pointer. */
enum hook_kind {
    HOOK_DEVICE_OLDER = 1,
    HOOK_API_BY_REFERENCE = 2,
    HOOK_EVENT_BY_REFERENCE = 3,
    HOOK_COMPACT = 4,
    HOOK_ADDITIONAL = 5,
    HOOK_CLOCK_OLDER = 8,
    HOOK_API = 9,
    HOOK_EVENT = 10,
    HOOK_TYPE = 11,
    HOOK_STRING = 12,
    HOOK_CLOCK = 13,
    HOOK_DATA_FORMAT = 15,
    HOOK_DEVICE = 16,
};

struct device_state {
    uint32_t chip, device;
    bool is_open;
};
typedef int32_t device_hook(struct device_state *state, uint32_t length);

struct mspti_hooks mspti_hooks;
static device_hook *_Atomic on_device;

void mspti_tell_device(uint32_t device, bool is_open)
{
    device_hook *hook = on_device;
    struct device_state state = {.device = device, .is_open = is_open};
    if (hook)
        hook(&state, sizeof state);
}

/* A new hook hears of the devices that are open already. */
EXPORT int32_t profRegDeviceStateCallback(device_hook *hook)
{
    uint64_t open_devices = session_open_devices();
    on_device = hook;
    each_device(id, open_devices)
        mspti_tell_device(id, true);
    return 0;
}

/* NULL takes a hook away. */
EXPORT int32_t MsprofRegisterProfileCallback(int32_t kind, void *hook, uint32_t length)
{
    switch (kind) {
    case HOOK_API:
    case HOOK_API_BY_REFERENCE:
        mspti_hooks.api = hook;
        return 0;
    case HOOK_EVENT:
    case HOOK_EVENT_BY_REFERENCE:
        mspti_hooks.event = hook;
        return 0;
    case HOOK_COMPACT:
        mspti_hooks.compact = hook;
        return 0;
    case HOOK_ADDITIONAL:
        mspti_hooks.additional = hook;
        return 0;
    case HOOK_TYPE:
        mspti_hooks.type = hook;
        return 0;
    case HOOK_STRING:
        mspti_hooks.string = hook;
        return 0;
    case HOOK_DEVICE:
    case HOOK_DEVICE_OLDER:
        return profRegDeviceStateCallback(hook);
    /* mspti chooses between cycles and nanoseconds by the rule that we follow too, and CANN ignores the formats' hook.
     */
    case HOOK_CLOCK:
    case HOOK_CLOCK_OLDER:
    case HOOK_DATA_FORMAT:
        return 0;
    default:
        notice("a tool such as mspti asks for hook %d, which npuprof cannot serve; run that tool without npuprof",
               kind);
        return FAILED;
    }
}

/* The mspti of CANN 8.5 sets these two only to switch the vendor's library to its hooks. They get no data. */
EXPORT int32_t profRegReporterCallback(void *hook)
{
    return 0;
}

EXPORT int32_t profRegCtrlCallback(void *hook)
{
    return 0;
}

EXPORT int32_t profSetProfCommand(void *bytes, uint32_t length)
{
    struct component_command command;
    if (!bytes || !component_command_read(&command, bytes, length))
        return FAILED;
    if (session_is_inert() || session_has_exited())
        return 0;
    if (!session_enter())
        return FAILED;
    int result = session_obey_mspti(&command);
    session_leave();
    return result;
}
