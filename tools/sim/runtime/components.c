/* The components' side of the profiler's commands, and the life cycle of a CANN process. */
#include <dlfcn.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/bytes.h"
#include "tools/sim/hal.h"
#include "tools/sim/profapi.h"
#include "tools/sim/reports.h"
#include "tools/sim/runtime/graphs.h"

enum { ACL_BAD_ARGUMENT = 100000, ACL_PROFILING_FAILED = 500005 };

static struct component {
    atomic_bool registered, initialised, refuses_starts;
    _Atomic uint64_t switches[HAL_DEVICES];
} components[MODULE_COUNT];
static atomic_bool quiet, takes_older_commands, is_destroyed;
static _Thread_local bool registering;

static void start(enum rt_module module, uint32_t device, uint64_t bits)
{
    if (!components[module].initialised)
        vnpu_violation("a component got the start command before the init command");
    if (!quiet)
        report_start(module, device);
    if (module == MODULE_RUNTIME)
        vnpu_set_profiled(device, true);
    components[module].switches[device] |= bits;
    graphs_start(module, device);
}

/* Only the bits that the command repeats are switched off. */
static void stop(enum rt_module module, uint32_t device, uint64_t bits)
{
    uint64_t remaining = atomic_fetch_and(&components[module].switches[device], ~bits) & ~bits;
    if (remaining)
        return;
    graphs_stop(module, device);
    if (module == MODULE_RUNTIME)
        vnpu_set_profiled(device, false);
}

/* The text comes last, after its length and a path. The older command lacks a field before them, and the padding. */
static bool has_sound_settings(const char *command, uint32_t length)
{
    enum { PATH_BYTES = 1024, SETTINGS_BYTES = 4096, PADDING_BYTES = 4 };
    size_t at = length - SETTINGS_BYTES - (takes_older_commands ? 0 : PADDING_BYTES);
    return strnlen(command + at, SETTINGS_BYTES) == load_u32(command, at - PATH_BYTES - sizeof(uint32_t));
}

static int32_t obey(enum rt_module module, uint32_t kind, const void *command, uint32_t length)
{
    enum { SWITCH_KIND = 1, BITS = 0, DEVICE_COUNT = 16, DEVICES = 20, TYPE = 280 };
    enum { COMMAND_BYTES = 5424, OLDER_COMMAND_BYTES = 5416, REFUSED = 107000 };
    enum { INIT, START, STOP, FINALIZE };
    if (registering)
        vnpu_violation("a component was called from inside its registration");
    if (is_destroyed)
        vnpu_violation("a component was called at exit, after its destruction");
    if (kind != SWITCH_KIND)
        return 0;
    uint32_t own_length = takes_older_commands ? OLDER_COMMAND_BYTES : COMMAND_BYTES;
    if (!command || length != own_length || load_u32(command, DEVICE_COUNT) > HAL_DEVICES)
        return -1;
    uint32_t type = load_u32(command, TYPE);
    if (!has_sound_settings(command, length))
        vnpu_violation("a command's settings are not where its length says");
    if (type == START && components[module].refuses_starts)
        return REFUSED;
    if (type == INIT)
        components[module].initialised = true;
    if (module == MODULE_RUNTIME && (type == INIT || type == FINALIZE) &&
        MsprofReportData(4, type == INIT ? 1 : 2, NULL, 0))
        vnpu_violation("MsprofReportData failed");
    for (uint32_t i = 0; (type == START || type == STOP) && i < load_u32(command, DEVICE_COUNT); i++) {
        uint32_t device = load_u32(command, DEVICES + 4 * i);
        if (device >= HAL_DEVICES)
            vnpu_violation("a command lists the host as a device");
        if (type == START)
            start(module, device, load_u64(command, BITS));
        else
            stop(module, device, load_u64(command, BITS));
    }
    return 0;
}

#define CALLBACK(name, module)                                         \
    static int32_t name(uint32_t kind, void *command, uint32_t length) \
    {                                                                  \
        return obey(module, kind, command, length);                    \
    }
CALLBACK(runtime_callback, MODULE_RUNTIME)
CALLBACK(acl_callback, MODULE_ACL)
CALLBACK(ge_callback, MODULE_GE)
CALLBACK(hccl_callback, MODULE_HCCL)

void *rt_by_handle(const char *name)
{
    void *library = dlopen("libprofapi.so", RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        vnpu_violation("libprofapi.so lacks a function");
    return function;
}

static void register_component(enum rt_module module)
{
    static const struct {
        uint32_t id;
        int32_t (*callback)(uint32_t, void *, uint32_t);
    } modules[] = {{7, runtime_callback}, {48, acl_callback}, {45, ge_callback}, {3, hccl_callback}};
    if (atomic_exchange(&components[module].registered, true))
        return;
    __typeof__(MsprofRegisterCallback) *register_callback = MsprofRegisterCallback;
    if (module == MODULE_HCCL)
        register_callback = rt_by_handle("MsprofRegisterCallback");
    registering = true;
    if (register_callback(modules[module].id, modules[module].callback))
        vnpu_violation("MsprofRegisterCallback failed");
    registering = false;
}

static void load_components(void)
{
    register_component(MODULE_ACL);
    register_component(MODULE_RUNTIME);
    register_component(MODULE_GE);
}

void rt_load_hccl(void)
{
    enum { PATIENCE_MS = 10000, NS_PER_MS = 1000000 };
    register_component(MODULE_HCCL);
    /* The commands that it missed come from another thread. Setting up a communicator takes longer than they do. */
    int waited_ms = 0;
    for (uint32_t device = 0; device < HAL_DEVICES; device++)
        while (rt_switches(MODULE_RUNTIME, device) && !rt_switches(MODULE_HCCL, device)) {
            if (++waited_ms > PATIENCE_MS)
                vnpu_violation("a component that registered during profiling was never started");
            vnpu_sleep_until(vnpu_now_ns() + NS_PER_MS);
        }
}

void rt_keep_quiet(void)
{
    quiet = true;
}

void rt_use_older_commands(void)
{
    takes_older_commands = true;
}

void rt_refuse_starts(enum rt_module module)
{
    components[module].refuses_starts = true;
}

uint64_t rt_switches(enum rt_module module, uint32_t device)
{
    return device < HAL_DEVICES ? atomic_load(&components[module].switches[device]) : 0;
}

uint64_t rt_timestamp(uint64_t time_ns)
{
    return MsprofHostFreqIsEnable() ? vnpu_cycles_at(time_ns) : time_ns;
}

enum { FROM_VARIABLE, FROM_ACL_JSON, FROM_GE, UNCONFIGURED = 0xFF };

static int init_acl(const char *config_path)
{
    const char *variable = getenv("PROFILER_SAMPLECONFIG");
    if (variable && *variable)
        return MsprofInit(FROM_VARIABLE, "", 0);
    json_t *config = config_path ? json_load_file(config_path, 0, NULL) : NULL;
    if (config_path && !config)
        return -1;
    char *text = json_dumps(json_object_get(config, "profiler"), JSON_COMPACT);
    int status = text ? MsprofInit(FROM_ACL_JSON, text, (uint32_t)strlen(text)) : MsprofInit(UNCONFIGURED, NULL, 0);
    free(text);
    json_decref(config);
    return status;
}

static int init_graph_engine(void)
{
    const char *mode = getenv("PROFILING_MODE"), *options = getenv("PROFILING_OPTIONS");
    if (!mode || strcmp(mode, "true") != 0)
        return MsprofInit(UNCONFIGURED, NULL, 0);
    if (!options || !*options)
        options = "{\"output\":\"./\",\"training_trace\":\"on\",\"task_trace\":\"on\",\"hccl\":\"on\","
                  "\"aicpu\":\"on\",\"aic_metrics\":\"PipeUtilization\"}";
    struct {
        char job[2048], options[2048];
    } data = {"0", ""};
    if ((size_t)snprintf(data.options, sizeof data.options, "%s", options) >= sizeof data.options)
        return -1;
    return MsprofInit(FROM_GE, &data, sizeof data);
}

void PrepareRuntimeProcessExitImpl(void)
{
    is_destroyed = true;
}

/* CANN opens most of its runtime after its first calls to the profiler. At exit, that part is then destroyed first. */
static void load_rest_of_runtime(void)
{
    static atomic_flag is_loaded = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_loaded))
        atexit(PrepareRuntimeProcessExitImpl);
}

int aclInit(const char *config_path)
{
    load_components();
    if (init_acl(config_path) || init_graph_engine())
        return ACL_PROFILING_FAILED;
    load_rest_of_runtime();
    return 0;
}

/* Both GE and ACL finalise. */
int aclFinalize(void)
{
    int status = MsprofFinalize();
    return MsprofFinalize() || status ? ACL_PROFILING_FAILED : 0;
}

int rt_driver_id(int32_t device)
{
    uint32_t count = 0;
    drvGetDevNum(&count);
    const char *list = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!list || !*list)
        return device >= 0 && (uint32_t)device < count ? device : -1;
    for (int32_t k = 0;; k++) {
        char *end;
        unsigned long id = strtoul(list, &end, 10);
        if (end == list || id >= count)
            return -1;
        if (k == device)
            return (int)id;
        list = end + (*end == ',');
    }
}

int aclrtSetDevice(int32_t device)
{
    enum { NOTIFICATIONS = 2 };
    int id = rt_driver_id(device);
    if (id < 0)
        return ACL_BAD_ARGUMENT;
    load_components();
    rt_use_device((uint32_t)id);
    vnpu_set_open((uint32_t)id, true);
    for (int i = 0; i < NOTIFICATIONS; i++)
        MsprofNotifySetDevice(0, (uint32_t)id, true);
    load_rest_of_runtime();
    return 0;
}

int aclrtResetDevice(int32_t device)
{
    int id = rt_driver_id(device);
    if (id < 0)
        return ACL_BAD_ARGUMENT;
    MsprofNotifySetDevice(0, (uint32_t)id, false);
    vnpu_set_open((uint32_t)id, false);
    return 0;
}
