/* Finds the parts that a capture lacks, and those that are of another run, by what its other parts say. */
#include "common/layout.h"
#include "parser/capture/cross_checks.h"
#include "parser/capture/names.h"

static bool has_bytes(struct folder *folder, const char *stem)
{
    const struct source *source = folder_source(folder, stem);
    return source && source->account.bytes;
}

bool has_task_log(struct folder *folder)
{
    return has_bytes(folder, "stars_soc.data") || has_bytes(folder, "hwts.data") || has_bytes(folder, "hwts.aiv_data");
}

static const char *level_of(const struct folder *folder)
{
    const char *level = folder_setting(folder, "profLevel");
    return *level ? level : folder_setting(folder, "prof_level");
}

static bool is_on(const struct folder *folder, const char *key)
{
    return strcmp(folder_setting(folder, key), "on") == 0;
}

/* The vendor's collector has a switch for each channel. npuprof's states only the option that sets them. */
bool asks_for_task_log(const struct folder *folder)
{
    if (json_object_get(folder->sample, "stars_acsq_task") || json_object_get(folder->sample, "hwts_log"))
        return is_on(folder, "stars_acsq_task") || is_on(folder, "hwts_log");
    return *level_of(folder) && strcmp(level_of(folder), "off") != 0 &&
           strcmp(folder_setting(folder, "taskTime"), "off") != 0;
}

static bool has_closed_slice(const struct folder *folder)
{
    array_each(source, &folder->sources)
        for (size_t i = 0; i < source->slice_count; i++)
            if (source->slices[i].has_done)
                return true;
    return false;
}

/* The host's samplers are exempt: other programs, such as perf and iotop, write their files. */
static void report_unclosed_slices(struct folder *folder)
{
    array_each(source, &folder->sources) {
        for (size_t i = 0; i < source->slice_count; i++) {
            if (source->slices[i].has_done || starts_with(source->stem, "host_") || strstr(source->stem, "ctrl_cpu"))
                continue;
            source->account.damaged = true;
            source->lacks_tail |= i + 1 == source->slice_count;
            ledger_add(&folder->ledger,
                       (struct finding){.kind = FINDING_UNCLOSED_SLICE, .file = source->slices[i].file},
                       "other slices have a .done file and this one has none, so it was probably copied only in part");
        }
    }
}

/* Some people keep no .done file at all, and a run that was killed has none for its last slices. */
static void check_slices(struct capture *capture)
{
    bool has_done_files = has_closed_slice(&capture->host);
    array_each(folder, &capture->devices)
        has_done_files |= has_closed_slice(folder);
    if (!has_done_files)
        return;
    if (capture->host.end_ns != NO_TIME)
        report_unclosed_slices(&capture->host);
    array_each(folder, &capture->devices)
        if (folder->end_ns != NO_TIME)
            report_unclosed_slices(folder);
}

static bool has_framework_records(const struct folder *folder)
{
    array_each(source, &folder->sources)
        if (starts_with(source->stem, "Framework."))
            return true;
    return false;
}

static bool has_records(const struct folder *folder)
{
    array_each(source, &folder->sources)
        if (source->account.bytes)
            return true;
    return false;
}

/*
 * Even a process that launches nothing leaves the names of the runtime's types. Releases that state no level kept the
 * host's records in the device's folder, and sampling alone has no task log.
 */
static void check_host_folder(struct capture *capture)
{
    array_each(folder, &capture->devices) {
        if (has_records(&capture->host) || folder->end_ns == NO_TIME || !*level_of(folder) || !has_task_log(folder) ||
            has_framework_records(folder))
            continue;
        folder_report(&capture->host, FINDING_MISSING_PART, 1, "%s missing, so nothing names the tasks that %s logged",
                      capture->host.info ? "its records are" : "this folder is", folder->name);
        return;
    }
}

static bool has_folder(const struct capture *capture, const char *name)
{
    struct path path;
    return !path_format(&path, &(struct error){0}, "%s/%s", capture->path, name) && is_folder(path.text);
}

static void check_listed_devices(struct capture *capture)
{
    uint64_t seen = 0;
    size_t i;
    const json_t *stream;
    json_array_foreach(json_object_get(capture->collector, "streams"), i, stream) {
        const char *name = text_or(json_string_value(json_object_get(stream, "name")), "");
        char folder[32];
        uint32_t id;
        snprintf(folder, sizeof folder, "%.*s", (int)strcspn(name, "/"), name);
        if (!parse_device_folder(folder, &id) || seen >> id & 1)
            continue;
        seen |= 1ull << id;
        if (!has_folder(capture, folder))
            ledger_add(&capture->host.ledger, (struct finding){.kind = FINDING_MISSING_PART, .file = folder},
                       "this folder is missing, and " COLLECTOR_FILE " lists its streams");
    }
}

static void check_task_log(struct folder *folder)
{
    bool counts_tasks = strcmp(folder_setting(folder, "ai_core_profiling_mode"), "task-based") == 0 &&
                        (has_bytes(folder, "ffts_profile.data") || has_bytes(folder, "aicore.data"));
    if (counts_tasks && folder->end_ns != NO_TIME && asks_for_task_log(folder) && !has_task_log(folder))
        folder_report(folder, FINDING_MISSING_PART, 1, "the task log is missing, though there are counters of tasks");
}

/* Above level 0 the runtime sends each device a task that enables profiling, and reports it like any other. */
static void check_task_track(struct capture *capture)
{
    struct folder *host = &capture->host;
    if (capture->collector || capture->is_level0 || host->end_ns == NO_TIME || !has_records(host) ||
        !is_on(host, "stars_acsq_task") || has_bytes(host, "aging.compact.task_track") ||
        has_bytes(host, "unaging.compact.task_track"))
        return;
    array_each(folder, &capture->devices) {
        if (!has_task_log(folder) || !has_bytes(host, "aging.api_event.data"))
            continue;
        folder_report(host, FINDING_HOST_RECORDS_LOST, 1,
                      "task_track is missing, so nothing names the tasks that %s logged", folder->name);
        return;
    }
}

/* One capture is one process from one start to one stop. A device may join late, and leave early. */
static void check_same_run(struct folder *folder, const struct folder *first)
{
    bool ended_before = folder->end_ns != NO_TIME && folder->end_ns + NS_PER_SECOND < first->start_ns;
    bool began_after = first->end_ns != NO_TIME && first->end_ns + NS_PER_SECOND < folder->start_ns;
    if (folder->pid && first->pid && folder->pid != first->pid)
        folder_report(folder, FINDING_MIXED_RUNS, 1, "this folder is of process %u, and %s of process %u", folder->pid,
                      first->name, first->pid);
    else if (first->device_id == NO_INDEX && (ended_before || began_after))
        folder_report(folder, FINDING_MIXED_RUNS, 1, "its collection and that of %s have no time in common",
                      first->name);
    else if (*level_of(folder) && *level_of(first) && strcmp(level_of(folder), level_of(first)) != 0)
        folder_report(folder, FINDING_MIXED_RUNS, 1, "its sample.json has the level '%.20s', and that of %s '%.20s'",
                      level_of(folder), first->name, level_of(first));
}

void check_parts(struct capture *capture, bool reads_all_devices)
{
    check_slices(capture);
    if (capture->is_job_layout)
        return;
    check_host_folder(capture);
    check_task_track(capture);
    if (reads_all_devices)
        check_listed_devices(capture);
    const struct folder *first = capture->host.info ? &capture->host : capture->devices.at;
    array_each(folder, &capture->devices) {
        check_task_log(folder);
        check_same_run(folder, first);
    }
}
