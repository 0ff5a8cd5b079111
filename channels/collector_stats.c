#include "channels/collector_stats.h"

#include <stdio.h>
#include <stdlib.h>

#include "channels/threads.h"
#include "common/bytes.h"
#include "common/layout.h"
#include "npuprof/version.h"

enum { NO_LOSS, LOSS };

#define X(name, code, loss) {code, loss},
static const struct {
    const char *code;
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

json_t *json_lenient_string(const char *text)
{
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (!ascii)
        return string;
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c > 0x7f)
            *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

static json_t *render_host(const struct collector_stats *stats)
{
    static const char *const names[KIND_COUNT] = {"api", "event", "compact", "additional", "variable"};
    json_t *host = json_object();
    for (size_t i = 0; i < KIND_COUNT; i++) {
        const struct balance *records = &stats->host[i];
        json_object_set_new(host, names[i],
                            json_pack("{sI sI sI}", "reported", (json_int_t)records->received, "written",
                                      (json_int_t)records->written, "dropped", (json_int_t)records->dropped));
    }
    return host;
}

static json_t *render_stream(const struct stream_stats *stream)
{
    const struct ring_health *ring = &stream->ring;
    json_t *health = NULL, *restarts = stream->restart_count ? json_array() : NULL;
    for (uint32_t i = 0; i < stream->restart_count; i++)
        json_array_append_new(restarts, json_integer(stream->restart_slices[i]));
    if (ring->ring_bytes)
        health =
            json_pack("{si si sI sI sI}", "channel", ring->channel, "size_bytes", ring->ring_bytes,
                      "highest_backlog_bytes", (json_int_t)ring->highest_backlog_bytes, "longest_gap_ns",
                      (json_int_t)ring->longest_gap_ns, "probable_overflows", (json_int_t)ring->probable_overflows);
    return json_pack("{ss sI sI sI sI sI so* so*}", "name", stream->name, "received_bytes",
                     (json_int_t)stream->bytes.received, "written_bytes", (json_int_t)stream->bytes.written,
                     "dropped_bytes", (json_int_t)stream->bytes.dropped, "aged_slices", (json_int_t)stream->aged_slices,
                     "aged_bytes", (json_int_t)stream->aged_bytes, "ring", health, "restart_slices", restarts);
}

static json_t *render_fault(const struct fault *fault)
{
    return json_pack("{ss sb sI sI so}", "code", fault_kinds[fault->kind].code, "loses_data",
                     fault_kinds[fault->kind].loses_data, "count", (json_int_t)fault->count, "first_ns",
                     (json_int_t)fault->first_wall_ns, "message", json_lenient_string(fault->message));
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
        json_pack("{si ss sb so so so}", "format", COLLECTOR_FORMAT, "collector", NPUPROF_VERSION, "finished",
                  stats->finished, "host_records", render_host(stats), "streams", streams, "faults", faults);
    char *text = failed ? NULL : json_dumps(root, JSON_INDENT(1));
    json_decref(root);
    return text;
}
