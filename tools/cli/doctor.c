/* npuprof doctor: says what would keep this machine from being profiled. */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "channels/device.h"
#include "collector/recording.h"
#include "collector/settings.h"
#include "collector/symbols.h"
#include "common/bytes.h"
#include "common/cann.h"
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"
#include "tools/cli/prefix.h"

enum { LITTLE_SPACE_MB = 1024, NO_SPACE_MB = 20 };
enum verdict { FINE, NOTE, PROBLEM };

static void say(int *problems, enum verdict verdict, const char *format, ...) PRINTF_LIKE(3);
static void say(int *problems, enum verdict verdict, const char *format, ...)
{
    static const char *const labels[] = {[FINE] = "ok", [NOTE] = "note", [PROBLEM] = "PROBLEM"};
    *problems += verdict == PROBLEM;
    printf("%-9s", labels[verdict]);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

static void check_installation(int *problems)
{
    struct text preload = {0};
    struct error error;
    if (preload_value(&preload, &error))
        say(problems, PROBLEM, "collector: %s", error.text);
    else
        say(problems, FINE, "collector: %.*s", (int)strcspn(preload.bytes, ":"), preload.bytes);
    text_free(&preload);

    const char *settings = getenv(OPTIONS_VARIABLE), *preloaded = getenv("LD_PRELOAD");
    if (!settings || !*settings)
        return;
    struct options options;
    options_init(&options);
    if (settings_read(&options, DIALECT_OURS, OPTIONS_VARIABLE, settings, strlen(settings)))
        say(problems, PROBLEM, OPTIONS_VARIABLE " has faults; they are named on stderr");
    if (!preloaded || !strstr(preloaded, "libnpuprof_collector"))
        say(problems, PROBLEM, OPTIONS_VARIABLE " is set, but the collector is not preloaded: eval \"$(npuprof env)\"");
}

static int load_symbols(const char *path, struct symbols *symbols, struct error *error)
{
    struct link_map *map;
    void *library = dlopen(path, RTLD_LAZY);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map))
        return error_set(error, "%s", dlerror());
    *symbols = symbols_of(map->l_addr, map->l_ld);
    return 0;
}

/* Names that begin with an underscore are C++'s and the compiler's, and no part of the interface. */
static int list_lacking_functions(const struct cann *cann, struct text *names, struct error *error)
{
    struct path collector;
    struct symbols theirs, ours;
    if (find_collector(&collector, error) || load_symbols(cann->library.text, &theirs, error) ||
        load_symbols(collector.text, &ours, error))
        return -1;
    for (size_t i = 0; i < theirs.count; i++) {
        const char *name = symbols_function_name(&theirs, i);
        if (name && name[0] != '_' && !symbols_find_function(&ours, name))
            text_printf(names, " %s", name);
    }
    return 0;
}

static void check_cann_functions(int *problems, const struct cann *cann)
{
    struct text lacking = {0};
    struct error error;
    if (list_lacking_functions(cann, &lacking, &error))
        say(problems, NOTE, "CANN: cannot compare its functions with the collector's: %s", error.text);
    else if (lacking.length)
        say(problems, NOTE, "CANN: the collector lacks these of its functions, so calls to them are not recorded:%s",
            text_string(&lacking));
    else
        say(problems, FINE, "CANN: the collector has every function of its " PROFAPI_LIBRARY);
    text_free(&lacking);
}

/* Without CANN a machine can still be sampled, and a program may bring its own. */
static void check_cann(int *problems)
{
    /* The collector has run under the published source of these releases, on the virtual NPU. */
    static const char checked[] = "9.1.0,8.5.0";
    struct cann cann;
    if (!cann_find(&cann)) {
        say(problems, NOTE, "CANN: none found on LD_LIBRARY_PATH, in ASCEND_HOME_PATH or in /usr/local/Ascend");
        return;
    }
    if (list_has(checked, cann.version, strlen(cann.version)))
        say(problems, FINE, "CANN %s: %s; npuprof was checked against this release", cann.version, cann.library.text);
    else
        say(problems, NOTE,
            "CANN %s: %s; npuprof was not checked against it, only against 9.1.0 and 8.5.0: run npuprof selftest",
            *cann.version ? cann.version : "of unknown version", cann.library.text);
    check_cann_functions(problems, &cann);
}

/* Returns the number of devices that have a file, which is named davinciN. Three more files serve all devices. */
static int check_device_files(int *problems, const char *folder)
{
    struct listing names;
    struct error error;
    int devices = 0;
    if (folder_list(folder, &names, &error))
        return 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.names[i];
        uint64_t id;
        bool is_device = starts_with(name, "davinci") && parse_u64(name + strlen("davinci"), &id);
        if (!is_device && !list_has("davinci_manager,devmm_svm,hisi_hdc", name, strlen(name)))
            continue;
        devices += is_device;
        struct path path;
        if (path_format(&path, &error, "%s/%s", folder, name) == 0 && access(path.text, R_OK | W_OK))
            say(problems, PROBLEM, "permissions: %s: %s; join its group, usually HwHiAiUser", path.text,
                strerror(errno));
    }
    listing_free(&names);
    return devices;
}

/* Starting a channel is the only way to learn that another process has it. */
static void check_channels(int *problems, uint32_t id, const struct device_facts *facts)
{
    static struct plan plan;
    struct options options;
    options_init(&options);
    options.device.memory = true;
    plan_make(&plan, &options.device, facts);
    if (*plan.unmet)
        say(problems, PROBLEM, "device %u offers no channel for %s", id, plan.unmet);
    const struct driver *driver = driver_get(NULL);
    struct error error;
    struct drain *drain = drain_start(id, &error);
    int untried = 0, started = 0;
    for (const struct request *request = plan.requests; drain && request < plan.requests + plan.count; request++) {
        if (request->flags & CHANNEL_AI_CPU || drain_open_ring(drain, request, &error))
            continue;
        int status = request_start(request, id);
        if (status == 0) {
            drain_hurry(drain);
            driver->stop(id, request->channel);
        } else if (status != DRIVER_NOT_OPENED) {
            say(problems, PROBLEM, "device %u: channel %u (%s): %s (%d)", id, request->channel, request->stem,
                driver_status_text(status), status);
        }
        drain_close_ring(drain, request->channel);
        started += status == 0;
        untried += status == DRIVER_NOT_OPENED;
    }
    if (!drain)
        say(problems, PROBLEM, "device %u: %s", id, error.text);
    if (started)
        say(problems, FINE, "device %u: %d channels start and stop", id, started);
    if (untried)
        say(problems, NOTE, "device %u: %d task channels can be tried only from inside an application", id, untried);
}

static void check_device(int *problems, uint32_t id)
{
    struct error error;
    struct device_facts facts;
    struct device *device = device_get(id, &error);
    if (device)
        device_request_facts(device, false);
    if (!device || driver_check_device(id, &error) || device_wait(device, &error) ||
        device_facts(device, &facts, &error)) {
        say(problems, PROBLEM, "%s", error.text);
        return;
    }
    say(problems, FINE, "device %u: %s, %" PRId64 " AI cores; its clock is read in %" PRIu64 " ns", id,
        facts.chip->name, facts.ai_cores, facts.clock.round_trip_ns);
    check_channels(problems, id, &facts);
}

static bool is_rising_list(const char *list, uint64_t limit)
{
    for (uint64_t least = 0; *list;) {
        uint64_t id;
        if (!scan_u64(&list, &id) || id < least || id >= limit)
            return false;
        least = id + 1;
        if (*list == ',')
            list++;
    }
    return true;
}

static void check_visible_list(int *problems, int device_count)
{
    const char *list = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (list && !is_rising_list(list, device_count))
        say(problems, PROBLEM,
            "ASCEND_RT_VISIBLE_DEVICES is '%s': expected rising ids below %d, the devices visible here", list,
            device_count);
}

static void check_driver(int *problems, const char *device_folder)
{
    struct error error;
    uint64_t devices = 0;
    int files = check_device_files(problems, device_folder);
    const struct driver *driver = driver_get(&error);
    if (!driver) {
        say(problems, PROBLEM,
            "%s; install the Ascend driver, or in a container mount it and add its lib64/driver and "
            "lib64/common to LD_LIBRARY_PATH",
            error.text);
        return;
    }
    say(problems, FINE, "driver: API 0x%06x; host times are %s", driver->version,
        driver->host_khz ? "cycles" : "nanoseconds");
    if (driver_devices(&devices, &error))
        say(problems, PROBLEM, "%s", error.text);
    else if (!devices && files)
        say(problems, PROBLEM, "no device is visible, though %s has %d: another container may have them", device_folder,
            files);
    else if (!devices)
        say(problems, PROBLEM,
            "no device is visible: a container needs --device for /dev/davinciN, /dev/davinci_manager, "
            "/dev/devmm_svm and /dev/hisi_hdc");
    else
        check_visible_list(problems, __builtin_popcountll(devices));
    each_device(id, devices)
        check_device(problems, id);
}

/* Shortens an absolute path to the nearest that exists. */
static void climb_to_existing(char *path)
{
    while (access(path, F_OK) && strcmp(path, "/") != 0) {
        char *slash = strrchr(path, '/');
        if (slash == path)
            slash++;
        *slash = '\0';
    }
}

/* A folder that does not exist yet is judged by the nearest one above it. */
static void check_output(int *problems, struct options *options)
{
    struct error error;
    struct statvfs disk;
    char *folder = options->output;
    if (output_resolve(options, ".", &error)) {
        say(problems, PROBLEM, "output: %s", error.text);
        return;
    }
    climb_to_existing(folder);
    errno = ENOTDIR;
    if (!is_folder(folder) || access(folder, W_OK | X_OK) || statvfs(folder, &disk)) {
        say(problems, PROBLEM, "output: cannot write to %s: %s", folder, strerror(errno));
        return;
    }
    uint64_t free_mb = (uint64_t)disk.f_bavail * disk.f_frsize >> 20;
    if (free_mb >= LITTLE_SPACE_MB)
        say(problems, FINE, "disk space: %" PRIu64 " MB free in %s", free_mb, folder);
    else
        say(problems, free_mb < NO_SPACE_MB ? PROBLEM : NOTE,
            "disk space: %" PRIu64 " MB free in %s; choose another folder, or set --storage-limit", free_mb, folder);
}

static int run(const struct arguments *arguments)
{
    struct given_options given;
    if (given_from_arguments(&given, IN_PROGRAM, arguments))
        return EXIT_USAGE;
    pool_set_limit(given.options.buffer_mb << 20);
    int problems = 0;
    check_installation(&problems);
    check_cann(&problems);
    check_driver(&problems, "/dev");
    check_output(&problems, &given.options);
    return problems ? EXIT_FAILED : EXIT_COMPLETE;
}

static const struct flag flags[] = {
    {.name = "output", .letter = 'o', .value = "DIR", .help = "the folder in which captures would be made"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "check CANN, the driver, the devices and the disk of this machine",
    .flags = flags,
    .run = run,
};
