/* What the aclprof calls of libmsprofiler.so become: a framework's own start and stop. */
#include "collector/abi/abi.h"

#include <stdio.h>

#include "channels/threads.h"
#include "collector/job.h"
#include "collector/recording.h"
#include "collector/session.h"
#include "common/bytes.h"

enum { NO_METRICS = 0xFF, DEFAULT_SWITCHES = 0x807 };

struct acl_config {
    uint32_t device_count, devices[DEVICE_LIMIT + 1], metrics;
    uint64_t switches;
};

/* For the holder of the session's turn. */
static struct {
    bool has_options, is_initialised, is_warming_up;
    struct options options;
    uint64_t switches, listed_devices, later_devices;
} api;

static struct options *api_options(void)
{
    if (!api.has_options) {
        options_init(&api.options);
        api.options.export = false;
        api.has_options = true;
    }
    return &api.options;
}

/* Runs `call` with the session's turn, unless the job's own capture rules the API out. */
#define WITH_TURN(call) (session_enter() ? leave_with(refusal() ? refusal() : (call)) : without_turn(__func__))

/* A framework raises on any other result, also from an exit handler that runs after ours. */
static int32_t without_turn(const char *call)
{
    if (!session_is_inert() && !session_has_exited())
        notice("%s is ignored: another start or stop is still under way", call);
    return ACL_OK;
}

static int32_t refusal(void)
{
    enum job_claim claim = job_claim();
    return claim == JOB_EXCLUDES ? ACL_ALREADY_RUNNING : claim == JOB_IS_DYNAMIC ? ACL_UNSUPPORTED : ACL_OK;
}

static int32_t leave_with(int32_t status)
{
    session_leave();
    return status;
}

/* A folder that cannot be written is reported later, and fails nothing: a framework would raise an exception. */
static int32_t init(const char *folder, uint32_t length)
{
    if (api.is_initialised)
        return ACL_SECOND_INIT;
    if (!folder || !length)
        return ACL_BAD_ARGUMENT;
    struct path path;
    struct error error;
    if (path_format(&path, &error, "%.*s", (int)MIN(length, PATH_MAX), folder) ||
        option_set(api_options(), option_find("output", &error), path.text, &error) ||
        output_resolve(api_options(), ".", &error))
        return ACL_BAD_PATH;
    api.is_initialised = true;
    return ACL_OK;
}

static int32_t set_config(uint32_t key, const char *value, size_t length)
{
    static const struct setting {
        const char *option, *turns_on;
    } settings[] = {
        [1] = {"storage-limit", NULL},
        [3] = {"sys-hardware-mem-freq", "sys-hardware-mem"},
        [4] = {"llc-profiling", NULL},
        [5] = {"sys-io-sampling-freq", "sys-io-profiling"},
        [6] = {"sys-interconnection-freq", "sys-interconnection-profiling"},
        [7] = {"dvpp-freq", "dvpp-profiling"},
        [8] = {"host-sys", NULL},
        [9] = {"host-sys-usage", NULL},
        [10] = {"host-sys-usage-freq", NULL},
        [11] = {"sys-lp-freq", NULL},
        [12] = {"sys-mem-serviceflow", NULL},
        [13] = {"sys-cpu-freq", "sys-cpu-profiling"},
        [14] = {"optype", NULL},
        [15] = {"nts-metrics", NULL},
        [16] = {"output", NULL},
    };
    struct path text;
    struct error error;
    if (key >= COUNT_OF(settings) || !settings[key].option || !value ||
        path_format(&text, &error, "%.*s", (int)MIN(length, PATH_MAX), value))
        return ACL_BAD_ARGUMENT;
    const struct option *option = option_find(settings[key].option, &error);
    if (!option || option_set(api_options(), option, text.text, &error)) {
        notice("aclprofSetConfig: %s is %.100s: %s", settings[key].option, text.text, error.text);
        /* What only we lack must not stop a job that works with the vendor's collector. */
        return !option || option->type == OPTION_SET ? ACL_OK : ACL_BAD_CONFIG;
    }
    if (settings[key].turns_on)
        options_put(api_options(), settings[key].turns_on, "on");
    return ACL_OK;
}

static uint64_t devices_of(const struct acl_config *config)
{
    uint64_t devices = 0;
    for (uint32_t i = 0; config && i < MIN(config->device_count, COUNT_OF(config->devices)); i++)
        devices |= config->devices[i] < DEVICE_LIMIT ? UINT64_C(1) << config->devices[i] : 0;
    return config ? devices : ALL_DEVICES;
}

/* A second start is no error, and changes no setting. */
static int32_t add_devices(const struct acl_config *config)
{
    api.listed_devices |= devices_of(config);
    session_set_devices(OWNER_FRAMEWORK, api.listed_devices | api.later_devices);
    return ACL_OK;
}

static int32_t start(const struct acl_config *config, bool warm_up)
{
    if (session_runs(OWNER_FRAMEWORK) && (warm_up || !api.is_warming_up))
        return add_devices(config);
    struct options options = *api_options();
    const char *metrics = !config ? "" : pmu_group_by_number(config->metrics);
    if (!metrics && config->metrics != NO_METRICS)
        return ACL_BAD_CONFIG;
    api.switches = config ? config->switches : DEFAULT_SWITCHES;
    options_from_switches(&options, api.switches);
    options.device.ai_core &= metrics != NULL;
    options_put(&options, "aic-metrics", metrics ? metrics : "");
    api.listed_devices = devices_of(config);
    api.is_warming_up = warm_up;
    struct error error;
    if (output_resolve(&options, ".", &error))
        return ACL_BAD_PATH;
    return session_start(OWNER_FRAMEWORK, &options, api.listed_devices | api.later_devices, warm_up) ? ACL_FAILED
                                                                                                     : ACL_OK;
}

static int32_t stop(const struct acl_config *config)
{
    if (!session_runs(OWNER_FRAMEWORK))
        return ACL_OK;
    if (config && api.listed_devices != ALL_DEVICES && config->switches != api.switches &&
        devices_of(config) == api.listed_devices)
        return ACL_BAD_CONFIG;
    api.listed_devices = api.listed_devices == ALL_DEVICES ? 0 : api.listed_devices & ~devices_of(config);
    if (api.listed_devices) {
        session_set_devices(OWNER_FRAMEWORK, api.listed_devices | api.later_devices);
    } else {
        api.later_devices = 0;
        session_stop(OWNER_FRAMEWORK, NULL);
    }
    return ACL_OK;
}

static int32_t finalize(void)
{
    session_stop(OWNER_FRAMEWORK, NULL);
    session_finalize_components();
    api.has_options = api.is_initialised = false;
    api.later_devices = 0;
    return ACL_OK;
}

static int32_t follow_later_devices(void)
{
    api.later_devices = ~session_open_devices();
    session_set_devices(OWNER_FRAMEWORK, api.listed_devices | api.later_devices);
    return ACL_OK;
}

EXPORT int32_t ProfAclInit(uint32_t kind, const char *folder, uint32_t length)
{
    return WITH_TURN(init(folder, length));
}

EXPORT int32_t ProfAclSetConfig(uint32_t key, const char *value, size_t length)
{
    return WITH_TURN(set_config(key, value, length));
}

EXPORT int32_t ProfAclWarmup(uint32_t kind, const struct acl_config *config)
{
    return WITH_TURN(start(config, true));
}

EXPORT int32_t ProfAclStart(uint32_t kind, const struct acl_config *config)
{
    return WITH_TURN(start(config, false));
}

EXPORT int32_t ProfAclStop(uint32_t kind, const struct acl_config *config)
{
    return WITH_TURN(stop(config));
}

EXPORT int32_t ProfAclFinalize(uint32_t kind)
{
    return WITH_TURN(finalize());
}

EXPORT int32_t ProfAclRegisterDeviceCallback(void)
{
    return WITH_TURN(follow_later_devices());
}

EXPORT int32_t ProfAclDrvGetDevNum(void)
{
    uint64_t devices;
    struct error ignored;
    return session_is_inert() || !driver_get(NULL) || driver_devices(&devices, &ignored)
               ? -1
               : __builtin_popcountll(devices);
}

/* The caller takes these for C++ objects, and reads only their texts. */
static const struct feature {
    const void *table;
    char name[64];
    const void *info_table;
    char compatible[16], version[16], component[16], component_version[16], message[128];
} features[] = {
    {NULL, "ATTR", NULL, "1", "2", "all", "all", "operator attributes"},
    {NULL, "AICORE_SHAPE", NULL, "1", "1", "all", "all", "shapes at level 0"},
    {NULL, "MemoryAccess", NULL, "1", "2", "all", "all", "the MemoryAccess metric group"},
};
_Static_assert(sizeof *features == 272, "layout");

static int32_t list_features(size_t *count, const void **list, bool with_memory_access)
{
    if (!count || !list)
        return ACL_BAD_ARGUMENT;
    *count = COUNT_OF(features) - !with_memory_access;
    *list = features;
    return ACL_OK;
}

EXPORT int32_t ProfAclGetCompatibleFeatures(size_t *count, const void **list)
{
    return list_features(count, list, false);
}

EXPORT int32_t ProfAclGetCompatibleFeaturesV2(size_t *count, const void **list)
{
    const struct driver *driver = session_is_inert() ? NULL : driver_get(NULL);
    const struct npu_model *chip = driver ? npu_model_find(driver->chip_id) : NULL;
    return list_features(count, list, chip && chip_in(chip, ON_910B));
}
