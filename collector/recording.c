#include "collector/recording.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channels/device.h"
#include "channels/threads.h"
#include "collector/gather.h"
#include "collector/host_sampler.h"
#include "collector/settings.h"
#include "common/map.h"

/* The vendor's collector has the same default. */
static int choose_output(const struct options *options, const char *fallback, struct path *output, struct error *error)
{
    const char *work = getenv("ASCEND_WORK_PATH");
    if (*options->output)
        return path_format(output, error, "%s", options->output);
    if (work && *work)
        return path_format(output, error, "%s/profiling_data", work);
    return path_format(output, error, "%s", fallback);
}

static int make_absolute(const char *path, struct path *absolute, struct error *error)
{
    struct path here;
    if (path[0] == '/')
        return path_format(absolute, error, "%s", path);
    if (!getcwd(here.text, sizeof here.text))
        return error_errno(error, "cannot find the current folder");
    if (strcmp(path, ".") == 0)
        return path_format(absolute, error, "%s", here.text);
    return path_format(absolute, error, "%s/%s", here.text, path);
}

int output_resolve(struct options *options, const char *fallback, struct error *error)
{
    struct path chosen, absolute;
    if (choose_output(options, fallback, &chosen, error) || make_absolute(chosen.text, &absolute, error))
        return -1;
    memcpy(options->output, absolute.text, sizeof absolute.text);
    return 0;
}

struct recording *recording_create(const struct options *options, unsigned slot, struct error *error)
{
    if (gather_start(error))
        return NULL;
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        error_no_memory(error);
        return NULL;
    }
    recording->options = *options;
    recording->slot = slot;
    return recording;
}

/* The vendor's form, which the frameworks look for: a count, the local time in ms, the pid, and letters from A to R. */
static int name_folder(struct recording *recording, struct error *error)
{
    enum { LETTERS = 8, ALPHABET = 18 };
    static unsigned counter;
    char date[32] = "", letters[LETTERS + 1] = "";
    struct tm fields;
    if (instant_local_time(recording->start, &fields))
        strftime(date, sizeof date, "%Y%m%d%H%M%S", &fields);
    uint64_t random = hash_mix(recording->start.wall_ns ^ hash_mix(recording->start.cycles));
    for (size_t i = 0; i < LETTERS; i++) {
        letters[i] = 'A' + random % ALPHABET;
        random /= ALPHABET;
    }
    return path_format(&recording->folder, error, "%s/PROF_%06u_%s%03" PRIu64 "_%08d%s", recording->options.output,
                       ++counter, date, recording->start.wall_ns / MILLISECOND_NS % 1000, getpid(), letters);
}

/* msprof has said these once for the whole job, so no process says them again. */
static void enter_uncollected(struct writer *writer, const char *uncollected)
{
    char lines[UNCOLLECTED_BYTES];
    snprintf(lines, sizeof lines, "%s", uncollected);
    for (char *rest = lines; rest && *rest;)
        writer_enter_fault(writer, FAULT_NOT_COLLECTED, strsep(&rest, "\n"));
}

int recording_begin(struct recording *recording, struct error *error)
{
    const struct options *options = &recording->options;
    struct error no_driver;
    bool has_driver = driver_get(&no_driver);
    recording->start = instant_now();
    struct path list = {""};
    if (name_folder(recording, error))
        return -1;
    if (options->launcher_pid && path_format(&list, error, CAPTURE_LIST_FORMAT, options->output, options->launcher_pid))
        return -1;
    struct writer_settings settings = {
        .folder = recording->folder.text,
        .list = list.text,
        .limit_bytes = options->storage_limit_mb << 20,
        .compress = options->compress,
    };
    struct writer *writer = writer_open(&settings, error);
    if (!writer)
        return -1;
    side_files_begin(writer, &(struct folder_description){.device = HOST_FOLDER, .options = options}, recording->start);
    gather_attach(recording->slot, writer, options->when_full == FULL_WAIT);
    if (!has_driver && !options->host_only)
        writer_fault(writer, FAULT_NO_DRIVER, "%s; only host data is recorded", no_driver.text);
    enter_uncollected(writer, options->uncollected);
    recording->writer = writer;
    recording->sampler = host_sampler_start(options, writer);
    /* The devices of a warm-up join again, now with a folder. */
    recording->joined = 0;
    return 0;
}

/* Runs on the device's thread. A device that is opened again has its folder already. */
static void describe_device(void *owner, uint32_t id, const struct device_facts *facts, const struct plan *plan)
{
    struct recording *recording = owner;
    uint64_t bit = UINT64_C(1) << id;
    if (atomic_fetch_or(&recording->described, bit) & bit)
        return;
    struct folder_description folder = {.device = id, .options = &recording->options, .facts = facts, .plan = plan};
    side_files_begin(recording->writer, &folder, recording->start);
    if (*plan->unmet)
        writer_fault(recording->writer, FAULT_NOT_OFFERED, "this %s offers nothing for %s", facts->chip->name,
                     plan->unmet);
    if (recording->options.device.aicpu && facts->has_aicpu_over_hdc)
        writer_fault(recording->writer, FAULT_NOT_OFFERED,
                     "this driver sends the AI CPU's records over HDC, which npuprof does not read: --aicpu gives "
                     "nothing, and AI CPU operators have only their times");
}

/* For a device that has been tapped, and so exists. */
static struct device *tapped_device(uint32_t id)
{
    struct error ignored;
    return device_get(id, &ignored);
}

static void wait_for(uint64_t devices)
{
    struct error error;
    each_device(id, devices) {
        if (device_wait(tapped_device(id), &error))
            notice("%s; the program goes on, and the collector waits for it in the background", error.text);
    }
}

static void add_devices(struct recording *recording, uint64_t devices)
{
    struct tap_request request = {
        .owner = recording,
        .settings = recording->options.device,
        .writer = recording->writer,
        .describe = describe_device,
    };
    each_device(id, devices) {
        struct error error;
        struct device *device = device_get(id, &error);
        if (device) {
            device_request_tap(device, &request);
            recording->tapped |= UINT64_C(1) << id;
        } else if (recording->writer) {
            writer_fault(recording->writer, FAULT_DEVICE_FAILED, "%s", error.text);
        } else {
            notice("%s", error.text);
        }
    }
    recording->ever_tapped |= recording->tapped;
    wait_for(devices & recording->tapped);
}

void recording_set_devices(struct recording *recording, uint64_t devices)
{
    uint64_t leaving = recording->tapped & ~devices, joining = devices & ~recording->joined;
    each_device(id, leaving)
        device_request_untap(tapped_device(id), recording);
    wait_for(leaving);
    recording->tapped &= ~leaving;
    recording->joined = devices;
    if (joining && driver_get(NULL) && !recording->options.host_only)
        add_devices(recording, joining);
}

/* The captures that have stopped, and whose last data a slow device still holds. */
static struct {
    atomic_int count;
    _Atomic uint64_t deadline_ns;
} pending = {.deadline_ns = NEVER_NS};

#define PENDING_CHECK_NS (10 * MILLISECOND_NS)

static bool awaits_device(const struct recording *recording)
{
    each_device(id, recording->ever_tapped) {
        if (device_is_worth_awaiting(tapped_device(id), recording))
            return true;
    }
    return false;
}

/* Frees the recording. Returns true if there is a capture. */
static bool finish(struct recording *recording, struct error *fault)
{
    each_device(id, recording->ever_tapped)
        device_abandon(tapped_device(id), recording);
    bool exists = false;
    if (recording->writer) {
        each_device(id, recording->described)
            side_files_end(recording->writer, id, recording->end);
        side_files_end(recording->writer, HOST_FOLDER, recording->end);
        exists = writer_close(recording->writer, fault);
    }
    free(recording);
    return exists;
}

static void *finish_when_answered(void *argument)
{
    struct recording *recording = argument;
    while (awaits_device(recording) && now_ns() < pending.deadline_ns) {
        notices_print();
        sleep_ns(PENDING_CHECK_NS);
    }
    struct error ignored;
    finish(recording, &ignored);
    pending.count--;
    return NULL;
}

static bool finish_in_background(struct recording *recording)
{
    struct error ignored;
    pending.count++;
    if (thread_start("npuprof-finish", finish_when_answered, recording, &ignored) == 0)
        return true;
    pending.count--;
    return false;
}

bool recording_end(struct recording *recording, struct path *folder, struct error *fault)
{
    recording_set_devices(recording, 0);
    if (recording->writer) {
        host_sampler_stop(recording->sampler);
        gather_detach(recording->slot);
    }
    recording->end = instant_now();
    if (folder)
        *folder = recording->folder;
    *fault->text = '\0';
    bool has_writer = recording->writer;
    struct path place = recording->folder;
    if (!awaits_device(recording) || !finish_in_background(recording))
        return finish(recording, fault);
    if (has_writer)
        error_write(fault, 0, "%s is not finished yet: a device is slow to stop", place.text);
    return has_writer;
}

void recordings_await_pending(void)
{
    while (pending.count)
        sleep_ns(PENDING_CHECK_NS);
}

void recordings_finish_pending(void)
{
    pending.deadline_ns = now_ns() + PATIENCE_NS;
    /* Past the deadline, only a disk is waited for. */
    uint64_t latest_ns = pending.deadline_ns + PATIENCE_NS;
    while (pending.count && now_ns() < latest_ns)
        sleep_ns(PENDING_CHECK_NS);
}
