/*
 * ascend_timeline_display and its summary. MindInsight's dialect of Chrome JSON is not the vendor's: times are numbers
 * that count from the first operator, streams are strings, and scopes carry their level.
 */
#include "parser/frameworks/mindspore/rank.h"

#include <inttypes.h>

#include "common/sort.h"
#include "parser/export/events.h"

enum { DEFAULT_LIMIT_MIB = 500, EVENT_TEXT_BYTES = 8 * NUMBER_BYTES };

enum { AICPU_PID = 9000, COMMUNICATION_PID = 10000, HOST_PID = 11000, OVERLAP_PID = 12000, ACTIVITY_PID = 13000 };
enum { STEPS_TID = 100000, SCOPES_TID = 100001, HOST_TID = 100003 };

/* MindSpore gives these lanes as numbers where it names them, and as texts in their events. */
#define LANE_TID(number) .tid = (number), .tid_text = #number

static const struct overlap_lane {
    int tid;
    const char *tid_text, *title, *event;
} overlap_lanes[OVERLAP_KINDS] = {
    [OVERLAP_COMPUTING] = {LANE_TID(7999), .title = "Merged Computation Op", .event = "computation_op"},
    [OVERLAP_EXPOSED] = {LANE_TID(8000), .title = "Pure Communication Op", .event = "communication_not_overlapped"},
    [OVERLAP_COMMUNICATION] = {LANE_TID(8001), .title = "Merged Communication Op", .event = "communication"},
    [OVERLAP_FREE] = {LANE_TID(8002), .title = "Free Time", .event = "free_time"},
};

struct span {
    int64_t start_ns, end_ns;
    uint32_t subject; /* a row, an open task, a traced step, a scope's name or an overlap_kind */
    enum { SHOWS_RUN, SHOWS_OPEN_RUN, SHOWS_STEP, SHOWS_WHOLE_RUN, SHOWS_SCOPE, SHOWS_OVERLAP } shows : 8;
    unsigned level : 24;
};

DEFINE_SORT(sort_spans, struct span, a->start_ns < b->start_ns)

struct display {
    const struct rank_writer *rank;
    int64_t origin_ns; /* the start of the first operator that computes */
    ARRAY(struct span) spans;
};

static int add_span(struct display *display, unsigned shows, size_t subject, int64_t start_ns, int64_t end_ns)
{
    struct span span = {.start_ns = start_ns, .end_ns = end_ns, .subject = (uint32_t)subject, .shows = shows};
    return array_add(display->rank->store, &display->spans, span);
}

/* A scope lasts while consecutive operators share it and all that enclose it. */
static int add_scopes(struct display *display)
{
    const struct rank_writer *rank = display->rank;
    ARRAY(size_t) open = {0};
    for (size_t row = 0; row < run_count(rank); row++) {
        struct run run = run_at(rank, row);
        if (run.kind != RUN_COMPUTE)
            continue;
        const struct named_op *named = named_op_of(rank, run.name);
        size_t level = 0;
        for (; level < MIN(open.count, named->scope_count); level++) {
            struct span *scope = &display->spans.at[open.at[level]];
            if (scope->subject != rank->scopes.at[named->first_scope + level])
                break;
            scope->end_ns = MAX(scope->end_ns, run.end_ns);
        }
        for (open.count = level; level < named->scope_count; level++) {
            if (array_add(rank->store, &open, display->spans.count) ||
                add_span(display, SHOWS_SCOPE, rank->scopes.at[named->first_scope + level], run.start_ns, run.end_ns))
                return -1;
            array_last(&display->spans)->level = level;
        }
    }
    return 0;
}

static int add_spans(struct display *display)
{
    const struct rank_writer *rank = display->rank;
    const struct device *device = rank->device;
    struct interval whole = NO_INTERVAL;
    bool communicates = false;
    int failed = 0;
    display->origin_ns = NO_TIME;
    for (size_t row = 0; row < run_count(rank); row++) {
        struct run run = run_at(rank, row);
        failed |= add_span(display, SHOWS_RUN, row, run.start_ns, run.end_ns);
        if (run.kind == RUN_COMPUTE && display->origin_ns == NO_TIME)
            display->origin_ns = run.start_ns;
        communicates |= run.kind == RUN_COMMUNICATION;
        interval_widen(&whole, run.start_ns, run.end_ns);
    }
    array_each(task, &device->open_tasks)
        if (task_op(rank->model, task)->flags & OP_LISTED)
            failed |=
                add_span(display, SHOWS_OPEN_RUN, (size_t)(task - device->open_tasks.at), task->start_ns, NO_TIME);
    array_each(step, &device->step_trace)
        failed |= add_span(display, SHOWS_STEP, (size_t)(step - device->step_trace.at), step->start_ns, step->end_ns);
    /* MindSpore shows a run without steps as one step, and the overlap only of a job that communicates. */
    if (!device->step_trace.count && run_count(rank))
        failed |= add_span(display, SHOWS_WHOLE_RUN, 0, whole.start_ns, whole.end_ns);
    for (uint32_t kind = 0; communicates && kind < OVERLAP_KINDS; kind++)
        array_each(interval, &device->overlap[kind])
            failed |= add_span(display, SHOWS_OVERLAP, kind, interval->start_ns, interval->end_ns);
    if (failed || add_scopes(display) || sort_spans(rank->store, display->spans.at, display->spans.count))
        return -1;
    if (display->origin_ns == NO_TIME && display->spans.count)
        display->origin_ns = display->spans.at[0].start_ns;
    return 0;
}

static void write_run(const struct rank_writer *rank, const struct run *run, enum event_kind kind, string_id name,
                      struct events *events)
{
    const uint32_t pids[] = {
        [RUN_COMPUTE] = rank->device_id, [RUN_AICPU] = AICPU_PID, [RUN_COMMUNICATION] = COMMUNICATION_PID};
    char stream[NUMBER_BYTES] = "N/A";
    if (run->stream != NO_INDEX)
        *put_uint(stream, run->stream) = '\0';
    event_begin(events, kind, 0, INTERNED(name), NULL, run->start_ns, run->end_ns);
    event_text(events, "tid", PHRASE(stream));
    event_uint(events, "pid", pids[run->kind]);
    event_end(events);
}

static void write_step(const struct rank_writer *rank, const struct span *span, struct events *events)
{
    char name[3 * NUMBER_BYTES] = "1";
    if (span->shows == SHOWS_STEP) {
        const struct traced_step *step = &rank->device->step_trace.at[span->subject];
        snprintf(name, sizeof name, "Model ID: %" PRIu64 " Iteration ID: %" PRIu64, step->model_id, step->iteration);
    }
    event_slice(events, 0, PHRASE(name), span->start_ns, span->end_ns);
    event_uint(events, "tid", STEPS_TID);
    event_uint(events, "pid", rank->device_id);
    event_end(events);
}

static void write_span(const struct series *series, size_t index, struct events *events)
{
    const struct display *display = series->context;
    const struct rank_writer *rank = display->rank;
    const struct span *span = &display->spans.at[index];
    if (span->shows == SHOWS_RUN) {
        struct run run = run_at(rank, span->subject);
        write_run(rank, &run, EVENT_SLICE, named_op_of(rank, run.name)->short_name, events);
    } else if (span->shows == SHOWS_OPEN_RUN) {
        struct run run = run_of_task(rank, &rank->device->open_tasks.at[span->subject]);
        write_run(rank, &run, EVENT_OPEN_SLICE, run.name, events);
    } else if (span->shows == SHOWS_SCOPE) {
        event_slice(events, 0, INTERNED(span->subject), span->start_ns, span->end_ns);
        event_uint(events, "tid", SCOPES_TID);
        event_uint(events, "scope_level", span->level);
        event_uint(events, "pid", rank->device_id);
        event_end(events);
    } else if (span->shows == SHOWS_OVERLAP) {
        const struct overlap_lane *lane = &overlap_lanes[span->subject];
        event_slice(events, 0, PHRASE(lane->event), span->start_ns, span->end_ns);
        event_text(events, "tid", PHRASE(lane->tid_text));
        event_uint(events, "pid", OVERLAP_PID);
        event_end(events);
    } else {
        write_step(rank, span, events);
    }
}

static int add_process(json_t *metadata, int pid, const char *label, int sort_index)
{
    return json_array_append_new(metadata, json_pack("{ss ss si s{ss}}", "name", "process_labels", "ph", "M", "pid",
                                                     pid, "args", "labels", label)) |
           json_array_append_new(metadata, json_pack("{ss ss si s{si}}", "name", "process_sort_index", "ph", "M", "pid",
                                                     pid, "args", "sort_index", sort_index));
}

static int add_thread(json_t *metadata, int pid, int tid, const char *name, int sort_index)
{
    return json_array_append_new(metadata, json_pack("{ss ss si si s{ss}}", "name", "thread_name", "ph", "M", "pid",
                                                     pid, "tid", tid, "args", "name", name)) |
           json_array_append_new(metadata, json_pack("{ss ss si si s{si}}", "name", "thread_sort_index", "ph", "M",
                                                     "pid", pid, "tid", tid, "args", "sort_index", sort_index));
}

/* MindSpore names all its lanes, also those that stay empty. */
static int add_metadata(json_t *metadata, int device)
{
    int failed = add_process(metadata, device, "AICORE OP", 0);
    failed |= add_process(metadata, AICPU_PID, "AICPU OP", 10);
    failed |= add_process(metadata, COMMUNICATION_PID, "Communication Op", 20);
    failed |= add_process(metadata, HOST_PID, "Host CPU OP", 30);
    failed |= add_process(metadata, OVERLAP_PID, "Op Overlap Analyse", 40);
    failed |= add_process(metadata, ACTIVITY_PID, "Activity Op", 50);
    failed |= add_thread(metadata, device, STEPS_TID, "Steps", -4);
    failed |= add_thread(metadata, device, SCOPES_TID, "Scope Name", -3);
    failed |= add_thread(metadata, device, 0, "Ops", 0);
    failed |= add_thread(metadata, HOST_PID, HOST_TID, "Host CPU Op", 0);
    for (const struct overlap_lane *lane = overlap_lanes; lane < overlap_lanes + OVERLAP_KINDS; lane++)
        failed |= add_thread(metadata, OVERLAP_PID, lane->tid, lane->title, lane->tid);
    return failed;
}

/* The most that the spans can take in the file. `texts` are the model's, escaped. */
static uint64_t most_bytes(const struct display *display, const struct string *texts)
{
    const struct rank_writer *rank = display->rank;
    uint64_t bytes = display->spans.count * EVENT_TEXT_BYTES;
    array_each(named, &rank->named_ops)
        bytes += named->count * texts[named->name].length; /* a run's short name and its scopes are parts of this */
    array_each(task, &rank->device->open_tasks)
        bytes += texts[task_op(rank->model, task)->name].length;
    return bytes;
}

static int write_display(const struct rank_writer *rank)
{
    struct results *results = rank->results;
    struct display display = {.rank = rank};
    const struct string *texts = outputs_escaped(&results->outputs, ESCAPE_JSON);
    json_t *metadata = json_array();
    if (!texts || add_spans(&display) || add_metadata(metadata, (int)rank->device_id)) {
        json_decref(metadata);
        return -1;
    }
    uint64_t limit_mib = results->options->timeline_limit_mib;
    if (!limit_mib)
        limit_mib = DEFAULT_LIMIT_MIB;
    struct json_dialect dialect = {
        .strings = &rank->model->strings,
        .origin_ns = display.origin_ns,
        .decimals = ONE_TO_THREE_DECIMALS,
        .lane_arguments = EVENT_ARGUMENTS,
        .lane_before_times = true,
        .metadata = metadata,
        .limit_bytes = limit_mib << 20,
        .most_bytes = most_bytes(&display, texts),
    };
    struct series series = {.count = display.spans.count, .write = write_span, .context = &display};
    struct file_name name = rank_file("ascend_timeline_display_#.json", rank->id);
    int result = series_write_json(&results->outputs, name.text, &series, &dialect);
    json_decref(metadata);
    if (series.count < display.spans.count)
        results_note(results,
                     "%s ends after %zu of %zu events, at the timeline limit of %" PRIu64
                     " MiB; the tables are whole. Raise --timeline-limit, or run npuprof export --format perfetto",
                     name.text, series.count, display.spans.count, limit_mib);
    array_free(rank->store, &display.spans);
    return result;
}

static json_t *summary(const struct rank_writer *rank)
{
    struct map streams = {0};
    double total_ns = 0;
    json_int_t most_parts = 0;
    for (size_t row = 0; row < run_count(rank); row++) {
        uint32_t stream = run_at(rank, row).stream;
        if (stream != NO_INDEX && map_put(rank->store, &streams, stream, 0))
            return NULL;
    }
    array_each(named, &rank->named_ops) {
        json_int_t parts = 1;
        for (const char *c = rank_text(rank, named->name); *c; c++)
            parts += *c == '/';
        most_parts = MAX(most_parts, parts);
        total_ns += (double)named->total_ns;
    }
    return json_pack("{sf sI sI sI sI}", "total_time", total_ns / NS_PER_MS, "num_of_streams",
                     (json_int_t)streams.count, "num_of_ops", (json_int_t)rank->named_ops.count, "op_exe_times",
                     (json_int_t)run_count(rank), "max_scope_name_num", most_parts);
}

int write_timeline(const struct rank_writer *rank)
{
    if (write_display(rank))
        return -1;
    return results_json(rank->results, rank_file("ascend_timeline_summary_#.json", rank->id), summary(rank));
}
