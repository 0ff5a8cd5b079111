/* npuprof sample: samples devices and the host with no application. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "channels/pool.h"
#include "channels/threads.h"
#include "collector/recording.h"
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"

int parse_devices(const char *text, uint64_t *devices, struct error *error)
{
    uint64_t visible, id;
    *devices = 0;
    if (strcmp(text, "none") == 0)
        return 0;
    if (!driver_get(error) || driver_devices(&visible, error))
        return -1;
    if (strcmp(text, "all") == 0)
        return (*devices = visible) ? 0 : error_set(error, "the driver shows no device (see npuprof doctor)");
    for (const char *rest = text;; rest++) {
        if (!scan_u64(&rest, &id) || (*rest && *rest != ','))
            return error_set(error, "the devices are '%.100s', expected all or a list of ids such as 0,1", text);
        if (id >= DEVICE_LIMIT || !(visible >> id & 1))
            return error_set(error, "there is no device %" PRIu64 " (see npuprof doctor)", id);
        *devices |= UINT64_C(1) << id;
        if (!*rest)
            return 0;
    }
}

static void wait_for_end(const sigset_t *endings, uint64_t duration_s)
{
    uint64_t end_ns = duration_s ? now_ns() + duration_s * SECOND_NS : NEVER_NS;
    for (uint64_t now; (now = now_ns()) < end_ns;)
        if (sigtimedwait(endings, NULL, &(struct timespec){(end_ns - now) / SECOND_NS, (end_ns - now) % SECOND_NS}) > 0)
            return;
}

int sample_system(struct given_options *given, uint64_t devices, struct path *capture, struct error *error)
{
    struct options *options = &given->options;
    struct path process;
    if (options->process_samplers && !options->sampled_pid)
        return error_set(error, "--host-sys needs --host-sys-pid");
    if (options->sampled_pid &&
        (path_format(&process, error, "/proc/%" PRIu64, options->sampled_pid) || !is_folder(process.text)))
        return error_set(error, "--host-sys-pid: there is no process %" PRIu64, options->sampled_pid);
    if (!devices && !options->process_samplers && !options->system_samplers)
        return error_set(error, "nothing to sample: give devices, --host-sys or --host-sys-usage");
    if (given_prepare_output(given, error))
        return -1;
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, &before);
    options->host_only = !devices;
    pool_set_limit(options->buffer_mb << 20);
    struct recording *recording = recording_create(options, 0, error);
    int result = recording ? recording_begin(recording, error) : -1;
    if (result == 0) {
        recording_set_devices(recording, devices);
        wait_for_end(&endings, options->duration_s);
    }
    if (recording && !recording_end(recording, capture) && result == 0)
        result = error_set(error, "%s could not be finished", capture->text);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static int run(const struct arguments *arguments)
{
    struct given_options given;
    struct error error;
    struct path capture;
    uint64_t devices;
    const char *list = argument(arguments, "devices");
    if (given_from_arguments(&given, IN_SYSTEM, arguments))
        return EXIT_USAGE;
    if (parse_devices(list ? list : "all", &devices, &error) || sample_system(&given, devices, &capture, &error))
        return failure(&error);
    return finish_capture(&given, capture.text, false);
}

const struct command sample_command = {
    .name = "sample",
    .operands = "",
    .summary = "sample devices with no application, until --duration is over or a signal comes",
    .flags = (const struct flag[]){{"devices", 'd', "LIST", "all, none, or driver ids such as 0,1 [all]"}, {0}},
    .more_flags = system_flags,
    .run = run,
};
