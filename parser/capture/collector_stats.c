#include "parser/capture/collector_stats.h"

#include <inttypes.h>

#include "common/layout.h"
#include "parser/capture/side_files.h"

/* The kinds of host records, and what the names of their files contain. */
static const struct {
    const char *kind, *in_stem;
} host_kinds[] = {
    {"api", ".api_event."},         {"event", ".api_event."},   {"compact", ".compact."},
    {"additional", ".additional."}, {"variable", ".variable."},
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
    ledger_add(&capture->host.ledger, (struct finding){FINDING_COLLECTOR_DROPPED, dropped, .file = COLLECTOR_FILE},
               "the collector dropped %" PRIu64 " of the %" PRIu64 " %s records that were reported", dropped,
               count_of(counts, "reported"), host_kinds[kind].kind);
    array_each(source, &capture->host.sources)
        source->account.damaged |= strstr(source->stem, host_kinds[kind].in_stem) && !ends_with(source->stem, "_dic");
}

/* The stem of one of the stats' streams, if that is in this folder. */
static const char *stem_in(const struct folder *folder, const json_t *stream)
{
    const char *name = text_of(stream, "name");
    size_t length = strlen(folder->name);
    return starts_with(name, folder->name) && name[length] == '/' ? name + length + 1 : NULL;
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
        ledger_add(&folder->ledger, (struct finding){FINDING_COLLECTOR_DROPPED, .file = text_of(stream, "name")},
                   "the collector dropped %" PRIu64 " of the %" PRIu64 " bytes that it received", dropped,
                   count_of(stream, "received_bytes"));
    }
}

static void enter_faults(struct capture *capture)
{
    size_t i;
    const json_t *fault;
    json_array_foreach(json_object_get(capture->collector, "faults"), i, fault) {
        bool loses_data = json_is_true(json_object_get(fault, "loses_data"));
        ledger_add(&capture->host.ledger,
                   (struct finding){loses_data ? FINDING_COLLECTOR_FAULT : FINDING_COLLECTOR_NOTE,
                                    count_of(fault, "count"), COLLECTOR_FILE, .field = "code",
                                    .found = text_of(fault, "code")},
                   "%s", text_of(fault, "message"));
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
                   (struct finding){FINDING_BAD_FIELD, .file = COLLECTOR_FILE, .field = "format"},
                   "this file is not whole, so what the collector dropped is not known");
    if (format > COLLECTOR_FORMAT)
        ledger_add(&capture->host.ledger,
                   (struct finding){FINDING_COLLECTOR_NOTE, .file = COLLECTOR_FILE, .field = "format"},
                   "format %" PRIu64 " is from a newer npuprof; this one reads format %d, and may miss something",
                   format, COLLECTOR_FORMAT);
    enter_faults(capture);
    for (size_t kind = 0; kind < COUNT_OF(host_kinds); kind++)
        enter_host_drops(capture, kind);
    enter_stream_drops(&capture->host);
    array_each(folder, &capture->devices)
        enter_stream_drops(folder);
}

static void enter_overflow(struct folder *folder, const json_t *stream, const char *stem, uint64_t kernels_not_run)
{
    const json_t *ring = json_object_get(stream, "ring");
    struct finding finding = {FINDING_PROBABLE_OVERFLOW, count_of(ring, "probable_overflows"),
                              .file = text_of(stream, "name")};
    if (!finding.count)
        return;
    bool confirmed = kernels_not_run && (strcmp(stem, "hwts.data") == 0 || strcmp(stem, "stars_soc.data") == 0);
    if (confirmed)
        finding = (struct finding){FINDING_RING_OVERFLOW, kernels_not_run, .file = finding.file};
    ledger_add(&folder->ledger, finding,
               "the driver's ring of %" PRIu64 " bytes held up to %" PRIu64 ", and went unread for up to %" PRIu64
               " ms: %s",
               count_of(ring, "size_bytes"), count_of(ring, "highest_backlog_bytes"),
               count_of(ring, "longest_gap_ns") / 1000000,
               confirmed ? "it overflowed, as launched kernels are missing from it" : "it may have overflowed");
}

/* Reading a stream finds the slices missing before and between others. The stats also know of those after them. */
static void enter_missing(struct folder *folder, const json_t *stream, const char *stem)
{
    const struct source *source = folder_source(folder, stem);
    uint64_t aged = count_of(stream, "aged_slices"), written = count_of(stream, "written_bytes");
    uint64_t present = source ? source->account.bytes : 0;
    struct finding finding = {FINDING_AGED_SLICES, aged, .file = text_of(stream, "name")};
    if (aged && !(source && source->opened))
        ledger_add(&folder->ledger, finding, "its first %" PRIu64 " slices were removed for the storage limit", aged);
    if (aged || present >= written || (source && source->account.damaged) || strcmp(stem, CLOCK_PAIRS_FILE) == 0)
        return;
    ledger_add(&folder->ledger, (struct finding){FINDING_MISSING_SLICE, .file = finding.file},
               "the collector wrote %" PRIu64 " bytes, and %" PRIu64 " are here", written, present);
}

void collector_stats_close(struct folder *folder, uint64_t kernels_not_run)
{
    size_t i;
    const json_t *stream;
    json_array_foreach(json_object_get(folder->capture->collector, "streams"), i, stream) {
        const char *stem = stem_in(folder, stream);
        if (stem) {
            enter_overflow(folder, stream, stem, kernels_not_run);
            enter_missing(folder, stream, stem);
        }
    }
}

bool collector_stats_restart_at(const struct source *source, uint64_t slice_number)
{
    size_t i, k;
    const json_t *stream, *number;
    json_array_foreach(json_object_get(source->folder->capture->collector, "streams"), i, stream)
        json_array_foreach(json_object_get(stream, "restart_slices"), k, number)
            if ((uint64_t)json_integer_value(number) == slice_number &&
                strcmp(text_of(stream, "name"), source->account.name) == 0)
                return true;
    return false;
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
    array_each(folder, &capture->devices)
        if (folder->device_clock.knot_count)
            text_printf(text, "%s: its clock ran %+.2f ppm from the host's; times are corrected for that\n",
                        folder->name, clock_drift_ppm(&folder->device_clock));
}
