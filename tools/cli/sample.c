/* npuprof sample: samples devices and the host with no application. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "channels/pool.h"
#include "channels/threads.h"
#include "collector/recording.h"
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"

static int parse_device_list(const char *text, uint64_t visible, uint64_t *devices, struct error *error)
{
    for (const char *rest = text;; rest++) {
        uint64_t id;
        if (!scan_u64(&rest, &id) || (*rest && *rest != ','))
            return error_set(error, "the devices are '%.100s', expected all or a list of ids such as 0,1", text);
        if (id >= DEVICE_LIMIT || !(visible >> id & 1))
            return error_set(error, "there is no device %" PRIu64 " (see npuprof doctor)", id);
        *devices |= UINT64_C(1) << id;
        if (!*rest)
            return 0;
    }
}

int parse_devices(const char *text, uint64_t *devices, struct error *error)
{
    *devices = 0;
    if (strcasecmp(text, "none") == 0)
        return 0;
    uint64_t visible;
    if (!driver_get(error) || driver_devices(&visible, error))
        return -1;
    if (strcasecmp(text, "all") != 0)
        return parse_device_list(text, visible, devices, error);
    if (!visible)
        return error_set(error, "the driver shows no device (see npuprof doctor)");
    *devices = visible;
    return 0;
}

static void wait_for_end(const sigset_t *endings, uint64_t duration_s)
{
    uint64_t end_ns = NEVER_NS;
    if (duration_s)
        end_ns = now_ns() + duration_s * SECOND_NS;
    for (uint64_t now = now_ns(); now < end_ns; now = now_ns()) {
        struct timespec rest = {.tv_sec = (end_ns - now) / SECOND_NS, .tv_nsec = (end_ns - now) % SECOND_NS};
        if (sigtimedwait(endings, NULL, &rest) > 0)
            return;
    }
}

static int check_subjects(const struct options *options, uint64_t devices, struct error *error)
{
    struct path process;
    if (options->process_samplers && !options->sampled_pid)
        return error_set(error, "--host-sys needs --host-sys-pid");
    if (options->sampled_pid &&
        (path_format(&process, error, "/proc/%" PRIu64, options->sampled_pid) || !is_folder(process.text)))
        return error_set(error, "--host-sys-pid: there is no process %" PRIu64, options->sampled_pid);
    /* If msprof was asked only for what it cannot collect, the capture is there to say so. */
    if (!devices && !options->process_samplers && !options->system_samplers && !*options->uncollected)
        return error_set(error, "nothing to sample: give devices, --host-sys or --host-sys-usage");
    return 0;
}

int sample_system(struct given_options *given, uint64_t devices, struct path *capture, struct error *error)
{
    struct options *options = &given->options;
    if (check_subjects(options, devices, error) || given_prepare_output(given, error))
        return -1;
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    options->host_only = !devices;
    pool_set_limit(options->buffer_mb << 20);
    struct recording *recording = recording_create(options, 0, error);
    if (!recording)
        return -1;
    sigprocmask(SIG_BLOCK, &endings, &before);
    int result = recording_begin(recording, error);
    if (result == 0) {
        recording_set_devices(recording, devices);
        wait_for_end(&endings, options->duration_s);
    }
    struct error fault;
    if (!recording_end(recording, capture, &fault) && result == 0)
        result = error_set(error, "%s could not be finished", capture->text);
    sigprocmask(SIG_SETMASK, &before, NULL);
    /* No application is held up here, so a slow device gets all the time that the driver gives it. */
    recordings_await_pending();
    return result;
}

static int run(const struct arguments *arguments)
{
    struct given_options given;
    struct error error;
    struct path capture;
    uint64_t devices;
    const char *list = argument(arguments, "devices");
    if (!list)
        list = "all";
    if (given_from_arguments(&given, IN_SYSTEM, arguments))
        return EXIT_USAGE;
    if (parse_devices(list, &devices, &error) || sample_system(&given, devices, &capture, &error))
        return failure(&error);
    return finish_capture(&given, capture.text, NULL);
}

const struct command sample_command = {
    .name = "sample",
    .operands = "",
    .summary = "sample devices with no application, until --duration is over or a signal comes",
    .flags = (const struct flag[]){{"devices", 'd', "LIST", "all, none, or driver ids such as 0,1 [all]"}, {0}},
    .more_flags = system_flags,
    .run = run,
};
