/* What the aclprof calls of libmsprofiler.so become: a framework's own start and stop. */
#include "collector/abi/abi.h"

#include <stdio.h>

#include "channels/threads.h"
#include "collector/job.h"
#include "collector/recording.h"
#include "collector/session.h"
#include "collector/switches.h"
#include "common/bytes.h"

enum { NO_METRICS = 0xFF };
/* What a start without a config stands for. */
enum { DEFAULT_SWITCHES = SWITCH_ACL_CALLS | SWITCH_LEVEL_0 | SWITCH_LEVEL_1 | SWITCH_AI_CORE };

struct acl_config {
    uint32_t device_count;
    uint32_t devices[DEVICE_LIMIT + 1]; /* the driver's ids, and then 64 for the host */
    uint32_t metrics;
    uint64_t switches;
};

/* For the holder of the session's turn. */
static struct {
    bool has_options, is_initialised, is_warming_up;
    struct options options;
    uint64_t switches;
    uint64_t listed_devices; /* by the configs that were started and not stopped */
    uint64_t later_devices;  /* those that were closed when the framework asked to follow new ones */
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

/*
 * Takes the session's turn for a call. If it cannot be had, or the job's own capture rules this API out as it does the
 * vendor's, `status` gets the call's result.
 */
static bool enter(const char *call, int32_t *status)
{
    if (!session_enter()) {
        if (!session_is_inert() && !session_has_exited())
            notice("%s is ignored: another start or stop is still under way", call);
        /* A framework raises on any other result, also from an exit handler that runs after ours. */
        *status = ACL_OK;
        return false;
    }
    enum job_claim claim = job_claim();
    if (claim == JOB_SHARES)
        return true;
    *status = claim == JOB_EXCLUDES ? ACL_ALREADY_RUNNING : ACL_UNSUPPORTED;
    session_leave();
    return false;
}

static int32_t leave_with(int32_t status)
{
    session_leave();
    return status;
}

/* The body of an exported function that makes `call` with the turn. */
#define RETURN_WITH_TURN(call)          \
    do {                                \
        int32_t refusal;                \
        if (!enter(__func__, &refusal)) \
            return refusal;             \
        return leave_with(call);        \
    } while (0)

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
    /* By ACL's key. Giving a rate also switches its sampler on. */
    static const struct setting {
        const char *option, *turns_on;
    } settings[] = {
        [1] = {.option = "storage-limit"},
        [3] = {.option = "sys-hardware-mem-freq", .turns_on = "sys-hardware-mem"},
        [4] = {.option = "llc-profiling"},
        [5] = {.option = "sys-io-sampling-freq", .turns_on = "sys-io-profiling"},
        [6] = {.option = "sys-interconnection-freq", .turns_on = "sys-interconnection-profiling"},
        [7] = {.option = "dvpp-freq", .turns_on = "dvpp-profiling"},
        [8] = {.option = "host-sys"},
        [9] = {.option = "host-sys-usage"},
        [10] = {.option = "host-sys-usage-freq"},
        [11] = {.option = "sys-lp-freq", .turns_on = "sys-lp"},
        [12] = {.option = "sys-mem-serviceflow"},
        [13] = {.option = "sys-cpu-freq", .turns_on = "sys-cpu-profiling"},
        [14] = {.option = "optype"},
        [15] = {.option = "nts-metrics"},
        [16] = {.option = "output"},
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
        if (!option || option->type == OPTION_SET)
            return ACL_OK;
        return ACL_BAD_CONFIG;
    }
    if (settings[key].turns_on)
        options_put(api_options(), settings[key].turns_on, "on");
    return ACL_OK;
}

/* No config means every device. */
static uint64_t devices_of(const struct acl_config *config)
{
    if (!config)
        return ALL_DEVICES;
    uint64_t devices = 0;
    for (uint32_t i = 0; i < MIN(config->device_count, COUNT_OF(config->devices)); i++)
        if (config->devices[i] < DEVICE_LIMIT)
            devices |= UINT64_C(1) << config->devices[i];
    return devices;
}

static uint64_t wanted_devices(void)
{
    return api.listed_devices | api.later_devices;
}

static int apply_config(struct options *options, const struct acl_config *config)
{
    /* An empty name is the chip's default group. */
    const char *metrics = "";
    if (config && config->metrics != NO_METRICS)
        metrics = pmu_group_by_number(config->metrics);
    if (!metrics)
        return -1;
    api.switches = config ? config->switches : DEFAULT_SWITCHES;
    options_from_switches(options, api.switches);
    options_put(options, "aic-metrics", metrics);
    if (config && config->metrics == NO_METRICS)
        options->device.ai_core = false;
    return 0;
}

static int32_t start(const struct acl_config *config, bool warm_up)
{
    /* A second start is no error. It adds its devices, and changes no setting. */
    bool ends_warm_up = api.is_warming_up && !warm_up;
    if (session_runs(OWNER_FRAMEWORK) && !ends_warm_up) {
        api.listed_devices |= devices_of(config);
        session_set_devices(OWNER_FRAMEWORK, wanted_devices());
        return ACL_OK;
    }
    struct options options = *api_options();
    if (apply_config(&options, config))
        return ACL_BAD_CONFIG;
    api.listed_devices = devices_of(config);
    api.is_warming_up = warm_up;
    struct error error;
    if (output_resolve(&options, ".", &error))
        return ACL_BAD_PATH;
    if (session_start(OWNER_FRAMEWORK, &options, wanted_devices(), warm_up))
        return ACL_FAILED;
    return ACL_OK;
}

/* The capture ends with the stop of its last listed device. A capture that could not be written fails no framework. */
static int32_t stop(const struct acl_config *config)
{
    if (!session_runs(OWNER_FRAMEWORK))
        return ACL_OK;
    if (api.listed_devices == ALL_DEVICES) {
        api.listed_devices = 0;
    } else {
        /* The vendor demands the start's bits again. */
        if (config && devices_of(config) == api.listed_devices && config->switches != api.switches)
            return ACL_BAD_CONFIG;
        api.listed_devices &= ~devices_of(config);
    }
    if (api.listed_devices) {
        session_set_devices(OWNER_FRAMEWORK, wanted_devices());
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
    session_set_devices(OWNER_FRAMEWORK, wanted_devices());
    return ACL_OK;
}

EXPORT int32_t ProfAclInit(uint32_t kind, const char *folder, uint32_t length)
{
    RETURN_WITH_TURN(init(folder, length));
}

EXPORT int32_t ProfAclSetConfig(uint32_t key, const char *value, size_t length)
{
    RETURN_WITH_TURN(set_config(key, value, length));
}

EXPORT int32_t ProfAclWarmup(uint32_t kind, const struct acl_config *config)
{
    RETURN_WITH_TURN(start(config, true));
}

EXPORT int32_t ProfAclStart(uint32_t kind, const struct acl_config *config)
{
    RETURN_WITH_TURN(start(config, false));
}

EXPORT int32_t ProfAclStop(uint32_t kind, const struct acl_config *config)
{
    RETURN_WITH_TURN(stop(config));
}

EXPORT int32_t ProfAclFinalize(uint32_t kind)
{
    RETURN_WITH_TURN(finalize());
}

EXPORT int32_t ProfAclRegisterDeviceCallback(void)
{
    RETURN_WITH_TURN(follow_later_devices());
}

EXPORT int32_t ProfAclDrvGetDevNum(void)
{
    uint64_t devices;
    struct error ignored;
    if (session_is_inert() || !driver_get(NULL) || driver_devices(&devices, &ignored))
        return FAILED;
    return __builtin_popcountll(devices);
}

/* The caller takes these for C++ objects, and reads only their texts, none of which may be empty. */
static const struct feature {
    const void *table;
    char name[64];
    const void *info_table;
    char compatible[16], version[16], component[16], component_version[16], message[128];
} features[] = {
    {.name = "ATTR",
     .compatible = "1",
     .version = "2",
     .component = "all",
     .component_version = "all",
     .message = "operator attributes"},
    {.name = "AICORE_SHAPE",
     .compatible = "1",
     .version = "1",
     .component = "all",
     .component_version = "all",
     .message = "shapes at level 0"},
    {.name = "MemoryAccess",
     .compatible = "1",
     .version = "2",
     .component = "all",
     .component_version = "all",
     .message = "the MemoryAccess metric group"},
};
_Static_assert(sizeof *features == 272, "layout");

static int32_t list_features(size_t *count, const void **list, bool with_memory_access)
{
    if (!count || !list)
        return ACL_BAD_ARGUMENT;
    *count = with_memory_access ? COUNT_OF(features) : COUNT_OF(features) - 1;
    *list = features;
    return ACL_OK;
}

EXPORT int32_t ProfAclGetCompatibleFeatures(size_t *count, const void **list)
{
    return list_features(count, list, false);
}

/* The vendor lists the last feature only here, and only on a 910B. */
EXPORT int32_t ProfAclGetCompatibleFeaturesV2(size_t *count, const void **list)
{
    if (session_is_inert() || !driver_get(NULL))
        return list_features(count, list, false);
    const struct npu_model *chip = npu_model_find(driver_get(NULL)->chip_id);
    return list_features(count, list, chip && chip_in(chip, ON_910B));
}
