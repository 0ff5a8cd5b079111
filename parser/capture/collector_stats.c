#include "parser/capture/collector_stats.h"

#include <inttypes.h>

#include "common/layout.h"
#include "parser/capture/side_files.h"

/* The kinds of host records, and what the names of their files contain. */
static const struct {
    const char *kind, *in_stem;
} host_kinds[] = {
    {.kind = "api", .in_stem = ".api_event."},     {.kind = "event", .in_stem = ".api_event."},
    {.kind = "compact", .in_stem = ".compact."},   {.kind = "additional", .in_stem = ".additional."},
    {.kind = "variable", .in_stem = ".variable."},
};

static uint64_t count_of(const json_t *object, const char *key)
{
    return (uint64_t)MAX(json_integer_value(json_object_get(object, key)), 0);
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static const json_t *host_counts(const struct capture *capture, size_t kind)
{
    return json_object_get(json_object_get(capture->collector, "host_records"), host_kinds[kind].kind);
}

static void enter_host_drops(struct capture *capture, size_t kind)
{
    const json_t *counts = host_counts(capture, kind);
    uint64_t dropped = count_of(counts, "dropped");
    if (!dropped)
        return;
    ledger_add(&capture->host.ledger,
               (struct finding){.kind = FINDING_COLLECTOR_DROPPED, .count = dropped, .file = COLLECTOR_FILE},
               "the collector dropped %" PRIu64 " of the %" PRIu64 " %s records that were reported", dropped,
               count_of(counts, "reported"), host_kinds[kind].kind);
    array_each(source, &capture->host.sources) {
        if (strstr(source->stem, host_kinds[kind].in_stem) && !ends_with(source->stem, "_dic"))
            source->account.damaged = true;
    }
}

/* The stem of one of the stats' streams, if that is in this folder. */
static const char *stem_in(const struct folder *folder, const json_t *stream)
{
    const char *name = text_of(stream, "name");
    size_t length = strlen(folder->name);
    if (!starts_with(name, folder->name) || name[length] != '/')
        return NULL;
    return name + length + 1;
}

static bool holds_host_records(const char *stem)
{
    return (starts_with(stem, "aging.") || starts_with(stem, "unaging.")) && !ends_with(stem, "_dic");
}

static void enter_stream_drops(struct folder *folder)
{
    size_t i;
    const json_t *stream;
    json_array_foreach(json_object_get(folder->capture->collector, "streams"), i, stream) {
        const char *stem = stem_in(folder, stream);
        uint64_t dropped = count_of(stream, "dropped_bytes");
        if (!stem || !dropped || holds_host_records(stem))
            continue;
        struct source *source = folder_source(folder, stem);
        if (source)
            source->account.damaged = true;
        ledger_add(&folder->ledger,
                   (struct finding){.kind = FINDING_COLLECTOR_DROPPED, .file = text_of(stream, "name")},
                   "the collector dropped %" PRIu64 " of the %" PRIu64 " bytes that it received", dropped,
                   count_of(stream, "received_bytes"));
    }
}

static void enter_faults(struct capture *capture)
{
    size_t i;
    const json_t *fault;
    json_array_foreach(json_object_get(capture->collector, "faults"), i, fault) {
        struct finding finding = {
            .kind = FINDING_COLLECTOR_NOTE,
            .count = count_of(fault, "count"),
            .file = COLLECTOR_FILE,
            .field = "code",
            .found = text_of(fault, "code"),
        };
        if (json_is_true(json_object_get(fault, "loses_data")))
            finding.kind = FINDING_COLLECTOR_FAULT;
        ledger_add(&capture->host.ledger, finding, "%s", text_of(fault, "message"));
    }
}

/* NULL for the host, and in a capture of release 0.1. */
static const json_t *device_entry(const struct folder *folder)
{
    size_t i;
    const json_t *device;
    json_array_foreach(json_object_get(folder->capture->collector, "devices"), i, device) {
        if (count_of(device, "id") == folder->device_id)
            return device;
    }
    return NULL;
}

static void read_identities(struct capture *capture)
{
    capture->cann_version = json_string_value(json_object_get(capture->collector, "cann_version"));
    capture->driver_package_version = json_string_value(json_object_get(capture->collector, "driver_version"));
    array_each(folder, &capture->devices) {
        const json_t *device = device_entry(folder);
        folder->sku = json_string_value(json_object_get(device, "sku"));
        folder->hbm_maker = (uint32_t)count_of(device, "hbm_maker");
    }
}

void collector_stats_open(struct capture *capture)
{
    struct path path;
    struct error error;
    if (path_format(&path, &error, "%s/" COLLECTOR_FILE, capture->path) || !is_file(path.text))
        return;
    capture->collector = json_object_read(path.text, &error);
    uint64_t format = count_of(capture->collector, "format");
    if (!format)
        ledger_add(&capture->host.ledger,
                   (struct finding){.kind = FINDING_BAD_FIELD, .file = COLLECTOR_FILE, .field = "format"},
                   "this file is not whole, so what the collector dropped is not known");
    if (format > COLLECTOR_FORMAT)
        ledger_add(&capture->host.ledger,
                   (struct finding){.kind = FINDING_COLLECTOR_NOTE, .file = COLLECTOR_FILE, .field = "format"},
                   "format %" PRIu64 " is from a newer npuprof; this one reads format %d, and may miss something",
                   format, COLLECTOR_FORMAT);
    read_identities(capture);
    enter_faults(capture);
    for (size_t kind = 0; kind < COUNT_OF(host_kinds); kind++)
        enter_host_drops(capture, kind);
    enter_stream_drops(&capture->host);
    array_each(folder, &capture->devices)
        enter_stream_drops(folder);
}

bool collector_lent_channel(const struct capture *capture, const char *stem)
{
    size_t i;
    const json_t *fault;
    json_array_foreach(json_object_get(capture->collector, "faults"), i, fault) {
        if (strcmp(text_of(fault, "code"), "channel-lent") == 0 && strstr(text_of(fault, "message"), stem))
            return true;
    }
    return false;
}

/* A capture that was cut short, or lent the stream's channel to another, has holes that no overflow made. */
static bool ran_undisturbed(const struct capture *capture, const char *stem)
{
    size_t i;
    const json_t *fault;
    json_array_foreach(json_object_get(capture->collector, "faults"), i, fault) {
        const char *code = text_of(fault, "code");
        if (strcmp(code, "device-failed") == 0 || strcmp(code, "device-lost") == 0 ||
            strcmp(code, "channel-failed") == 0)
            return false;
    }
    return !collector_lent_channel(capture, stem) && json_is_true(json_object_get(capture->collector, "finished"));
}

static bool has_all_that_was_read(struct folder *folder, const json_t *stream, const char *stem)
{
    const struct source *source = folder_source(folder, stem);
    uint64_t present = source ? source->account.bytes : 0;
    return !count_of(stream, "dropped_bytes") && present >= count_of(stream, "written_bytes");
}

bool collector_stats_next_ring(struct folder *folder, size_t *position, struct ring_stats *ring)
{
    const json_t *streams = json_object_get(folder->capture->collector, "streams");
    while (*position < json_array_size(streams)) {
        const json_t *stream = json_array_get(streams, (*position)++);
        const json_t *counts = json_object_get(stream, "ring");
        const char *stem = stem_in(folder, stream);
        if (!stem || !count_of(counts, "size_bytes"))
            continue;
        *ring = (struct ring_stats){
            .name = text_of(stream, "name"),
            .stem = stem,
            .size_bytes = count_of(counts, "size_bytes"),
            .highest_backlog_bytes = count_of(counts, "highest_backlog_bytes"),
            .probable_overflows = count_of(counts, "probable_overflows"),
            .longest_gap_ns = (int64_t)count_of(counts, "longest_gap_ns"),
            .since_ns = (int64_t)count_of(counts, "since_ns"),
            .is_whole = has_all_that_was_read(folder, stream, stem) && ran_undisturbed(folder->capture, stem),
        };
        return true;
    }
    return false;
}

int64_t collector_stats_late_until_ns(const struct folder *folder)
{
    return (int64_t)count_of(device_entry(folder), "late_until_ns");
}

/* Reading a stream finds the slices missing before and between others. The stats also know of those after them. */
static void enter_missing(struct folder *folder, const json_t *stream, const char *stem)
{
    const struct source *source = folder_source(folder, stem);
    uint64_t aged = count_of(stream, "aged_slices"), written = count_of(stream, "written_bytes");
    uint64_t present = source ? source->account.bytes : 0;
    struct finding finding = {.kind = FINDING_AGED_SLICES, .count = aged, .file = text_of(stream, "name")};
    if (aged && !(source && source->opened))
        ledger_add(&folder->ledger, finding, "its first %" PRIu64 " slices were removed for the storage limit", aged);
    if (aged || present >= written || (source && source->account.damaged) || strcmp(stem, CLOCK_PAIRS_FILE) == 0)
        return;
    ledger_add(&folder->ledger, (struct finding){.kind = FINDING_MISSING_SLICE, .file = finding.file},
               "the collector wrote %" PRIu64 " bytes, and %" PRIu64 " are here", written, present);
}

void collector_stats_close(struct folder *folder)
{
    size_t i;
    const json_t *stream;
    json_array_foreach(json_object_get(folder->capture->collector, "streams"), i, stream) {
        const char *stem = stem_in(folder, stream);
        if (stem)
            enter_missing(folder, stream, stem);
    }
}

bool collector_stats_restart_at(const struct source *source, uint64_t slice_number)
{
    size_t i, k;
    const json_t *stream, *number;
    json_array_foreach(json_object_get(source->folder->capture->collector, "streams"), i, stream) {
        if (strcmp(text_of(stream, "name"), source->account.name) != 0)
            continue;
        json_array_foreach(json_object_get(stream, "restart_slices"), k, number) {
            if ((uint64_t)json_integer_value(number) == slice_number)
                return true;
        }
    }
    return false;
}

/* The file's texts may hold anything, and go to a terminal. */
static void add_known(struct text *text, const char *value)
{
    char printable[64];
    snprintf(printable, sizeof printable, "%s", value ? value : "unknown");
    make_printable(printable);
    text_add(text, printable);
}

void collector_stats_describe(const struct capture *capture, struct text *text)
{
    if (!json_object_get(capture->collector, "devices"))
        return;
    text_add(text, "CANN ");
    add_known(text, capture->cann_version);
    text_add(text, ", driver ");
    add_known(text, capture->driver_package_version);
    if (capture->driver_version)
        text_printf(text, " (API 0x%06" PRIx64 ")", capture->driver_version);
    text_add(text, "\n");
    array_each(folder, &capture->devices) {
        text_printf(text, "%s: SKU ", folder->name);
        add_known(text, folder->sku);
        if (folder->hbm_maker)
            text_printf(text, ", HBM of maker %u", folder->hbm_maker);
        text_add(text, "\n");
    }
}

static void add_streams(const struct capture *capture, struct text *text)
{
    text_printf(text, "\n%-36s %15s %18s %13s\n", "driver ring", "highest backlog", "longest gap (ms)",
                "dropped bytes");
    size_t i;
    const json_t *stream;
    json_array_foreach(json_object_get(capture->collector, "streams"), i, stream) {
        const json_t *ring = json_object_get(stream, "ring");
        char name[64];
        snprintf(name, sizeof name, "%s", text_of(stream, "name"));
        make_printable(name);
        if (count_of(ring, "size_bytes") && count_of(stream, "received_bytes"))
            text_printf(text, "%-36s %14.1f%% %18.1f %13" PRIu64 "\n", name,
                        100.0 * (double)count_of(ring, "highest_backlog_bytes") / (double)count_of(ring, "size_bytes"),
                        (double)count_of(ring, "longest_gap_ns") / 1e6, count_of(stream, "dropped_bytes"));
    }
}

void collector_stats_text(const struct capture *capture, struct text *text)
{
    if (!capture->collector)
        return;
    text_printf(text, "\n%-12s %12s %12s %12s\n", "host records", "reported", "written", "dropped");
    for (size_t kind = 0; kind < COUNT_OF(host_kinds); kind++) {
        const json_t *counts = host_counts(capture, kind);
        text_printf(text, "%-12s %12" PRIu64 " %12" PRIu64 " %12" PRIu64 "\n", host_kinds[kind].kind,
                    count_of(counts, "reported"), count_of(counts, "written"), count_of(counts, "dropped"));
    }
    if (capture->devices.count)
        add_streams(capture, text);
    array_each(folder, &capture->devices) {
        if (folder->device_clock.knot_count)
            text_printf(text, "%s: its clock ran %+.2f ppm from the host's; times are corrected for that\n",
                        folder->name, clock_drift_ppm(&folder->device_clock));
    }
}
