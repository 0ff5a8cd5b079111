#include "channels/collector_stats.h"

#include <stdio.h>
#include <stdlib.h>

#include "channels/threads.h"
#include "common/bytes.h"
#include "common/layout.h"
#include "common/text.h"
#include "npuprof/version.h"

enum { NO_LOSS, LOSS };

#define X(name, code, loss) {.text = (code), .loses_data = (loss)},
static const struct {
    const char *text;
    bool loses_data;
} fault_kinds[] = {FAULTS(X)};
#undef X

bool collector_stats_add_fault(struct collector_stats *stats, enum fault_kind kind, const char *message)
{
    /* The last places are kept for the first fault of each kind, so that no kind goes unrecorded. */
    bool crowded = stats->fault_count >= FAULT_LIMIT - COUNT_OF(fault_kinds);
    for (size_t i = stats->fault_count; i-- > 0;) {
        struct fault *fault = &stats->faults[i];
        if (fault->kind == kind && (crowded || strncmp(fault->message, message, sizeof fault->message - 1) == 0)) {
            fault->count++;
            return false;
        }
    }
    struct fault *fault = &stats->faults[stats->fault_count++];
    *fault = (struct fault){.kind = kind, .count = 1, .first_wall_ns = read_clock_ns(CLOCK_REALTIME)};
    memcpy(fault->message, message, strnlen(message, sizeof fault->message - 1));
    return true;
}

static bool has_lost_tasks_otherwise(const struct collector_stats *stats)
{
    for (const struct fault *fault = stats->faults; fault < stats->faults + stats->fault_count; fault++) {
        if (fault_kinds[fault->kind].loses_data || fault->kind == FAULT_DEVICE_SLOW)
            return true;
    }
    return false;
}

struct stream_stats *collector_stats_find_short_log(const struct collector_stats *stats)
{
    enum { LOG_BYTES_PER_TASK = 128 /* a start and an end */ };
    uint64_t expected_bytes = 0, logged_bytes = 0;
    struct stream_stats *least_read = NULL;
    for (struct stream_stats *stream = stats->streams; stream; stream = stream->next) {
        if (starts_with(stream->name, "host/aging.compact.task_track"))
            expected_bytes += stream->bytes.received / COMPACT_BYTES * LOG_BYTES_PER_TASK;
        if (!ends_with(stream->name, "/hwts.data") && !ends_with(stream->name, "/stars_soc.data"))
            continue;
        logged_bytes += stream->bytes.received;
        if (!least_read || stream->ring.longest_gap_ns > least_read->ring.longest_gap_ns)
            least_read = stream;
    }
    if (!least_read || !least_read->ring.ring_bytes || has_lost_tasks_otherwise(stats))
        return NULL;
    /* Devices leave some types of task out of their logs, which adds up over a long run. */
    uint64_t margin_bytes = MAX(least_read->ring.ring_bytes / 2, expected_bytes / 16);
    if (logged_bytes + margin_bytes > expected_bytes)
        return NULL;
    return least_read;
}

json_t *json_lenient_string(const char *text)
{
    char *repaired = strdup(text);
    if (!repaired)
        return NULL;
    char *end = utf8_repair(repaired, repaired, strlen(repaired), "?");
    json_t *string = json_stringn(repaired, end - repaired);
    free(repaired);
    return string;
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_text_if_known(json_t *object, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(object, key, json_lenient_string(text));
}

static void add_versions(json_t *root, const struct software_versions *versions)
{
    set_text_if_known(root, "cann_version", versions->cann);
    set_text_if_known(root, "driver_version", versions->driver);
    if (versions->driver_api)
        set_count(root, "driver_api_version", versions->driver_api);
}

static json_t *render_devices(const struct collector_stats *stats)
{
    json_t *devices = json_array();
    for (uint32_t id = 0; id < DEVICE_LIMIT; id++) {
        const struct device_stats *entry = &stats->devices[id];
        if (!entry->is_recorded)
            continue;
        json_t *device = json_object();
        set_count(device, "id", id);
        set_text_if_known(device, "sku", entry->identity.sku);
        if (entry->identity.hbm_maker)
            set_count(device, "hbm_maker", entry->identity.hbm_maker);
        if (entry->late_until_wall_ns)
            set_count(device, "late_until_ns", entry->late_until_wall_ns);
        json_array_append_new(devices, device);
    }
    return devices;
}

static json_t *render_host_records(const struct collector_stats *stats)
{
    static const char *const names[KIND_COUNT] = {"api", "event", "compact", "additional", "variable"};
    json_t *host = json_object();
    for (size_t i = 0; i < KIND_COUNT; i++) {
        json_t *counts = json_object();
        set_count(counts, "reported", stats->host[i].received);
        set_count(counts, "written", stats->host[i].written);
        set_count(counts, "dropped", stats->host[i].dropped);
        json_object_set_new(host, names[i], counts);
    }
    return host;
}

static json_t *render_ring(const struct ring_health *ring)
{
    json_t *object = json_object();
    set_count(object, "channel", ring->channel);
    set_count(object, "size_bytes", ring->ring_bytes);
    set_count(object, "since_ns", ring->since_wall_ns);
    set_count(object, "highest_backlog_bytes", ring->highest_backlog_bytes);
    set_count(object, "longest_gap_ns", ring->longest_gap_ns);
    set_count(object, "probable_overflows", ring->probable_overflows);
    return object;
}

static json_t *render_restarts(const struct stream_stats *stream)
{
    json_t *slices = json_array();
    for (uint32_t i = 0; i < stream->restart_count; i++)
        json_array_append_new(slices, json_integer(stream->restart_slices[i]));
    return slices;
}

static json_t *render_stream(const struct stream_stats *stream)
{
    json_t *object = json_pack("{ss}", "name", stream->name);
    set_count(object, "received_bytes", stream->bytes.received);
    set_count(object, "written_bytes", stream->bytes.written);
    set_count(object, "dropped_bytes", stream->bytes.dropped);
    set_count(object, "aged_slices", stream->aged_slices);
    set_count(object, "aged_bytes", stream->aged_bytes);
    if (stream->ring.ring_bytes)
        json_object_set_new(object, "ring", render_ring(&stream->ring));
    if (stream->restart_count)
        json_object_set_new(object, "restart_slices", render_restarts(stream));
    return object;
}

static json_t *render_fault(const struct fault *fault)
{
    json_t *object =
        json_pack("{ss sb}", "code", fault_kinds[fault->kind].text, "loses_data", fault_kinds[fault->kind].loses_data);
    set_count(object, "count", fault->count);
    set_count(object, "first_ns", fault->first_wall_ns);
    json_object_set_new(object, "message", json_lenient_string(fault->message));
    return object;
}

char *collector_stats_render(const struct collector_stats *stats)
{
    json_t *streams = json_array(), *faults = json_array();
    int failed = 0;
    for (const struct stream_stats *stream = stats->streams; stream; stream = stream->next)
        failed |= json_array_insert_new(streams, 0, render_stream(stream));
    for (size_t i = 0; i < stats->fault_count; i++)
        failed |= json_array_append_new(faults, render_fault(&stats->faults[i]));

    json_t *root =
        json_pack("{si ss sb}", "format", COLLECTOR_FORMAT, "collector", NPUPROF_VERSION, "finished", stats->finished);
    add_versions(root, &stats->versions);
    failed |= json_object_set_new(root, "devices", render_devices(stats));
    failed |= json_object_set_new(root, "host_records", render_host_records(stats));
    failed |= json_object_set_new(root, "streams", streams);
    failed |= json_object_set_new(root, "faults", faults);
    char *text = NULL;
    if (!failed)
        text = json_dumps(root, JSON_INDENT(1));
    json_decref(root);
    return text;
}
