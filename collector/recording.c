#include "collector/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "channels/device.h"
#include "channels/threads.h"
#include "collector/gather.h"
#include "collector/host_sampler.h"
#include "collector/settings.h"
#include "common/map.h"

int output_resolve(struct options *options, const char *fallback, struct error *error)
{
    const char *work = getenv("ASCEND_WORK_PATH");
    struct path given, here = {""}, absolute;
    bool in_work = !*options->output && work && *work;
    if (path_format(&given, error, "%s%s",
                    *options->output ? options->output
                    : in_work        ? work
                                     : fallback,
                    in_work ? "/profiling_data" : ""))
        return -1;
    bool relative = given.text[0] != '/', is_here = strcmp(given.text, ".") == 0;
    if (relative && !getcwd(here.text, sizeof here.text))
        return error_errno(error, "cannot find the current folder");
    if (path_format(&absolute, error, "%s%s%s", here.text, relative && !is_here ? "/" : "", is_here ? "" : given.text))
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

static int name_folder(struct recording *recording, struct error *error)
{
    enum { LETTERS = 8, ALPHABET = 18 };
    static unsigned counter;
    char date[32] = "", letters[LETTERS + 1] = "";
    struct tm fields;
    if (localtime_r(&(time_t){recording->start.wall_ns / SECOND_NS}, &fields))
        strftime(date, sizeof date, "%Y%m%d%H%M%S", &fields);
    uint64_t random = hash_mix(recording->start.wall_ns ^ hash_mix(recording->start.cycles));
    for (size_t i = 0; i < LETTERS; i++, random /= ALPHABET)
        letters[i] = 'A' + random % ALPHABET;
    return path_format(&recording->folder, error, "%s/PROF_%06u_%s%03" PRIu64 "_%08d%s", recording->options.output,
                       ++counter, date, recording->start.wall_ns / MILLISECOND_NS % 1000, getpid(), letters);
}

int recording_begin(struct recording *recording, struct error *error)
{
    const struct options *options = &recording->options;
    struct error no_driver;
    bool has_driver = driver_get(&no_driver);
    recording->start = instant_now();
    struct path list = {""};
    if (name_folder(recording, error) || (options->launcher_pid && path_format(&list, error, CAPTURE_LIST_FORMAT,
                                                                               options->output, options->launcher_pid)))
        return -1;
    struct writer *writer = writer_open(&(struct writer_settings){recording->folder.text, list.text,
                                                                  options->storage_limit_mb << 20, options->compress},
                                        error);
    if (!writer)
        return -1;
    side_files_begin(writer, &(struct folder_description){.device = HOST_FOLDER, .options = options}, recording->start);
    gather_attach(recording->slot, writer, options->when_full == FULL_WAIT);
    if (!has_driver && !options->host_only)
        writer_fault(writer, FAULT_NO_DRIVER, "%s; only host data is recorded", no_driver.text);
    recording->writer = writer;
    recording->sampler = host_sampler_start(options, writer);
    /* The devices of a warm-up join again, now with a folder. */
    recording->joined = 0;
    return 0;
}

static void device_fault(const struct recording *recording, const struct error *error)
{
    if (recording->writer)
        writer_fault(recording->writer, FAULT_DEVICE_FAILED, "%s", error->text);
    else
        notice("%s", error->text);
}

/* Returns the devices that answered. */
static uint64_t wait_for(const struct recording *recording, uint64_t devices)
{
    struct error error;
    each_device(id, devices) {
        if (device_wait(device_get(id, &error), &error)) {
            device_fault(recording, &error);
            devices &= ~(UINT64_C(1) << id);
        }
    }
    return devices;
}

static int tap_device(struct recording *recording, uint32_t id, struct error *error)
{
    struct device *device = device_get(id, error);
    struct device_facts facts;
    if (device_facts(device, &facts, error))
        return -1;
    struct plan *plan = malloc(sizeof *plan);
    if (!plan)
        return error_no_memory(error);
    plan_make(plan, &recording->options.device, &facts);
    if (recording->writer && !(recording->described >> id & 1)) {
        side_files_begin(recording->writer, &(struct folder_description){id, &recording->options, &facts, plan},
                         recording->start);
        recording->described |= UINT64_C(1) << id;
        if (*plan->unmet)
            writer_fault(recording->writer, FAULT_NOT_OFFERED, "this %s offers nothing for %s", facts.chip->name,
                         plan->unmet);
    }
    device_request_tap(device, recording->slot, plan, recording->writer);
    recording->tapped |= UINT64_C(1) << id;
    free(plan);
    return 0;
}

static void add_devices(struct recording *recording, uint64_t devices)
{
    struct error error;
    uint64_t asked = 0;
    each_device(id, devices) {
        struct device *device = device_get(id, &error);
        if (device)
            device_request_facts(device, recording->options.device.memory);
        else
            device_fault(recording, &error);
        asked |= (uint64_t)(device != NULL) << id;
    }
    uint64_t answered = wait_for(recording, asked);
    each_device(id, answered) {
        if (tap_device(recording, id, &error))
            device_fault(recording, &error);
    }
    wait_for(recording, answered & recording->tapped);
}

void recording_set_devices(struct recording *recording, uint64_t devices)
{
    uint64_t leaving = recording->tapped & ~devices, joining = devices & ~recording->joined;
    struct error ignored;
    each_device(id, leaving)
        device_request_untap(device_get(id, &ignored), recording->slot);
    wait_for(recording, leaving);
    recording->tapped &= ~leaving;
    recording->joined = devices;
    if (joining && driver_get(NULL) && !recording->options.host_only)
        add_devices(recording, joining);
}

bool recording_end(struct recording *recording, struct path *folder)
{
    recording_set_devices(recording, 0);
    bool exists = false;
    if (recording->writer) {
        host_sampler_stop(recording->sampler);
        gather_detach(recording->slot);
        struct instant end = instant_now();
        each_device(id, recording->described)
            side_files_end(recording->writer, id, end);
        side_files_end(recording->writer, HOST_FOLDER, end);
        struct error fault;
        exists = writer_close(recording->writer, &fault);
        if (!exists)
            notice_recall(&fault);
    }
    if (folder)
        *folder = recording->folder;
    free(recording);
    return exists;
}
