/*
 * ascend_timeline_display and its summary. MindInsight's dialect of Chrome JSON is not the vendor's: times are numbers
 * that count from the first operator, streams are strings, and scopes carry their level.
 */
#include "parser/frameworks/mindspore/rank.h"

#include <inttypes.h>

#include "common/sort.h"

enum { DEFAULT_LIMIT_MIB = 500, EVENT_TEXT_BYTES = 8 * NUMBER_BYTES };

enum { AICPU_PID = 9000, COMMUNICATION_PID = 10000, HOST_PID = 11000, OVERLAP_PID = 12000, ACTIVITY_PID = 13000 };
enum { STEPS_TID = 100000, SCOPES_TID = 100001, HOST_TID = 100003 };

static const struct overlap_lane {
    unsigned tid;
    const char *title, *event;
} overlap_lanes[OVERLAP_KINDS] = {
    [OVERLAP_COMPUTING] = {7999, "Merged Computation Op", "computation_op"},
    [OVERLAP_EXPOSED] = {8000, "Pure Communication Op", "communication_not_overlapped"},
    [OVERLAP_COMMUNICATION] = {8001, "Merged Communication Op", "communication"},
    [OVERLAP_FREE] = {8002, "Free Time", "free_time"},
};

struct span {
    int64_t start_ns, end_ns;
    uint32_t subject; /* a run, an open run, a step, a scope's name or an overlap_kind */
    enum { SHOWS_RUN, SHOWS_OPEN_RUN, SHOWS_STEP, SHOWS_WHOLE_RUN, SHOWS_SCOPE, SHOWS_OVERLAP } shows : 8;
    unsigned level : 24;
};

DEFINE_SORT(sort_spans, struct span, a->start_ns < b->start_ns)

struct display {
    struct rank *rank;
    const struct string *texts;
    int64_t origin_ns;
    ARRAY(struct span) spans;
};

static int add_span(struct display *display, struct span span)
{
    return array_add(display->rank->store, &display->spans, span);
}

/* A scope lasts while consecutive operators share it and all that enclose it. */
static int add_scopes(struct display *display)
{
    const struct rank *rank = display->rank;
    ARRAY(size_t) open = {0};
    array_each(run, &rank->runs) {
        if (run->kind != RUN_COMPUTE)
            continue;
        const struct named_op *named = run_named_op(rank, run);
        size_t level = 0;
        for (; level < MIN(open.count, named->scope_count); level++) {
            struct span *scope = &display->spans.at[open.at[level]];
            if (scope->subject != rank->scopes.at[named->first_scope + level])
                break;
            scope->end_ns = MAX(scope->end_ns, run->end_ns);
        }
        for (open.count = level; level < named->scope_count; level++)
            if (array_add(rank->store, &open, display->spans.count) ||
                add_span(display, (struct span){run->start_ns, run->end_ns, rank->scopes.at[named->first_scope + level],
                                                SHOWS_SCOPE, level}))
                return -1;
    }
    return 0;
}

static int add_spans(struct display *display)
{
    const struct rank *rank = display->rank;
    bool communicates = false;
    int64_t last_end_ns = INT64_MIN;
    int failed = 0;
    display->origin_ns = NO_TIME;
    array_each(run, &rank->runs) {
        failed |= add_span(display, (struct span){run->start_ns, run->end_ns, run - rank->runs.at, SHOWS_RUN, 0});
        if (run->kind == RUN_COMPUTE && display->origin_ns == NO_TIME)
            display->origin_ns = run->start_ns;
        communicates |= run->kind == RUN_COMMUNICATION;
        last_end_ns = MAX(last_end_ns, run->end_ns);
    }
    array_each(run, &rank->open_runs)
        failed |= add_span(display, (struct span){run->start_ns, 0, run - rank->open_runs.at, SHOWS_OPEN_RUN, 0});
    array_each(step, &rank->steps)
        failed |= add_span(display, (struct span){step->start_ns, step->end_ns, step - rank->steps.at, SHOWS_STEP, 0});
    if (!rank->steps.count && rank->runs.count)
        failed |= add_span(display, (struct span){rank->runs.at[0].start_ns, last_end_ns, 0, SHOWS_WHOLE_RUN, 0});
    for (uint32_t kind = 0; communicates && kind < OVERLAP_KINDS; kind++)
        array_each(interval, &rank->overlap[kind])
            failed |= add_span(display, (struct span){interval->start_ns, interval->end_ns, kind, SHOWS_OVERLAP, 0});
    if (failed || add_scopes(display) || sort_spans(rank->store, display->spans.at, display->spans.count))
        return -1;
    if (display->origin_ns == NO_TIME && display->spans.count)
        display->origin_ns = display->spans.at[0].start_ns;
    return 0;
}

static const struct run *span_run(const struct rank *rank, const struct span *span)
{
    if (span->shows == SHOWS_RUN)
        return &rank->runs.at[span->subject];
    return span->shows == SHOWS_OPEN_RUN ? &rank->open_runs.at[span->subject] : NULL;
}

/* Empty for a span whose name is not interned. */
static struct string span_name(const struct display *display, const struct span *span)
{
    const struct rank *rank = display->rank;
    const struct run *run = span_run(rank, span);
    if (span->shows == SHOWS_RUN)
        return display->texts[run_named_op(rank, run)->short_name];
    if (span->shows == SHOWS_OPEN_RUN)
        return display->texts[op_of_run(rank, run)->name];
    return span->shows == SHOWS_SCOPE ? display->texts[span->subject] : (struct string){0};
}

/* Ends the name, and writes the lane. */
static char *put_lane(char *c, const struct rank *rank, const struct span *span)
{
    const struct run *run = span_run(rank, span);
    uint32_t pid = rank->device_id;
    if (run) {
        c = put_literal(c, "\",\"tid\":\"");
        c = put_literal(run->stream == NO_INDEX ? put_literal(c, "N/A") : put_uint(c, run->stream), "\"");
        pid = run->kind == RUN_AICPU ? AICPU_PID : run->kind == RUN_COMMUNICATION ? COMMUNICATION_PID : pid;
    } else if (span->shows == SHOWS_OVERLAP) {
        const struct overlap_lane *lane = &overlap_lanes[span->subject];
        c = put_literal(put_uint(put_literal(stpcpy(c, lane->event), "\",\"tid\":\""), lane->tid), "\"");
        pid = OVERLAP_PID;
    } else if (span->shows == SHOWS_SCOPE) {
        c = put_uint(put_literal(put_uint(put_literal(c, "\",\"tid\":"), SCOPES_TID), ",\"scope_level\":"),
                     span->level);
    } else {
        const struct traced_step *step = span->shows == SHOWS_STEP ? &rank->steps.at[span->subject] : NULL;
        if (step)
            c = put_literal(put_uint(put_literal(c, "Model ID: "), step->model_id), " Iteration ID: ");
        c = put_uint(put_literal(put_uint(c, step ? step->iteration : 1), "\",\"tid\":"), STEPS_TID);
    }
    return put_uint(put_literal(c, ",\"pid\":"), pid);
}

static bool format_spans(const struct part *part, size_t first, size_t end, struct buffer *buffer)
{
    const struct display *display = part->context;
    for (const struct span *span = display->spans.at + first; span < display->spans.at + end; span++) {
        struct string name = span_name(display, span);
        if (!buffer_room(buffer, EVENT_TEXT_BYTES + name.length))
            return false;
        char *c = put_literal(buffer->cursor, ",{\"name\":\"");
        c = put_lane(name.bytes ? put_string(c, name) : c, display->rank, span);
        c = put_thousandths(put_literal(c, ",\"ts\":"), span->start_ns - display->origin_ns, ONE_TO_THREE_DECIMALS);
        if (span->shows == SHOWS_OPEN_RUN) {
            buffer->cursor = put_literal(c, ",\"ph\":\"B\"}");
            continue;
        }
        c = put_thousandths(put_literal(c, ",\"dur\":"), span->end_ns - span->start_ns, ONE_TO_THREE_DECIMALS);
        buffer->cursor = put_literal(c, ",\"ph\":\"X\"}");
    }
    return true;
}

static void add_process(struct text *head, unsigned pid, const char *label, int sort_index)
{
    text_printf(head, "%c{\"name\":\"process_labels\",\"ph\":\"M\",\"pid\":%u,\"args\":{\"labels\":\"%s\"}}",
                head->length ? ',' : '[', pid, label);
    text_printf(head, ",{\"name\":\"process_sort_index\",\"ph\":\"M\",\"pid\":%u,\"args\":{\"sort_index\":%d}}", pid,
                sort_index);
}

static void add_thread(struct text *head, unsigned pid, unsigned tid, const char *name, int sort_index)
{
    text_printf(head, ",{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":\"%s\"}}", pid,
                tid, name);
    text_printf(head,
                ",{\"name\":\"thread_sort_index\",\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"args\":{\"sort_index\":%d}}",
                pid, tid, sort_index);
}

static void add_metadata(struct text *head, unsigned device)
{
    add_process(head, device, "AICORE OP", 0);
    add_process(head, AICPU_PID, "AICPU OP", 10);
    add_process(head, COMMUNICATION_PID, "Communication Op", 20);
    add_process(head, HOST_PID, "Host CPU OP", 30);
    add_process(head, OVERLAP_PID, "Op Overlap Analyse", 40);
    add_process(head, ACTIVITY_PID, "Activity Op", 50);
    add_thread(head, device, STEPS_TID, "Steps", -4);
    add_thread(head, device, SCOPES_TID, "Scope Name", -3);
    add_thread(head, device, 0, "Ops", 0);
    add_thread(head, HOST_PID, HOST_TID, "Host CPU Op", 0);
    for (const struct overlap_lane *lane = overlap_lanes; lane < overlap_lanes + OVERLAP_KINDS; lane++)
        add_thread(head, OVERLAP_PID, lane->tid, lane->title, (int)lane->tid);
}

/* Shortens the part to the spans that fit in so many bytes. False without memory. */
static bool cut_to_fit(struct part *part, uint64_t room)
{
    const struct display *display = part->context;
    uint64_t most = 0;
    array_each(span, &display->spans)
        most += EVENT_TEXT_BYTES + span_name(display, span).length;
    struct buffer buffer = {0};
    bool sound = true;
    for (size_t i = 0; most > room && i < part->count && sound; i++) {
        buffer.cursor = buffer.start;
        sound = format_spans(part, i, i + 1, &buffer);
        size_t bytes = (size_t)(buffer.cursor - buffer.start);
        if (bytes > room)
            part->count = i;
        room -= MIN(bytes, room);
    }
    buffer_free(&buffer);
    return sound;
}

static int write_display(struct rank *rank)
{
    struct results *results = rank->results;
    struct display display = {.rank = rank, .texts = outputs_escaped(&results->outputs, ESCAPE_JSON)};
    if (!display.texts || add_spans(&display))
        return -1;
    struct file_name name = rank_file("ascend_timeline_display_#.json", rank->id);
    struct part part = {display.spans.count, format_spans, &display};
    uint64_t limit_mib = results->options->timeline_limit_mib ?: DEFAULT_LIMIT_MIB;
    struct text head = {0};
    add_metadata(&head, rank->device_id);
    int result = head.failed || !cut_to_fit(&part, (limit_mib << 20) - head.length - 1)
                     ? error_no_memory(&results->analysis->error)
                     : outputs_write(&results->outputs, name.text, &(struct document){head.bytes, "]", 0, &part, 1});
    text_free(&head);
    if (part.count < display.spans.count)
        results_note(results,
                     "%s ends after %zu of %zu events, at the timeline limit of %" PRIu64
                     " MiB; the tables are whole. Raise --timeline-limit, or run npuprof export --format perfetto",
                     name.text, part.count, display.spans.count, limit_mib);
    array_free(rank->store, &display.spans);
    return result;
}

static json_t *summary(const struct rank *rank)
{
    struct map streams = {0};
    double total_ns = 0;
    json_int_t most_parts = 0;
    array_each(run, &rank->runs)
        if (run->stream != NO_INDEX && map_put(rank->store, &streams, run->stream, 0))
            return NULL;
    array_each(named, &rank->named_ops) {
        json_int_t parts = 1;
        for (const char *c = rank_text(rank, named->name); *c; c++)
            parts += *c == '/';
        most_parts = MAX(most_parts, parts);
        total_ns += (double)named->total_ns;
    }
    return json_pack("{sf sI sI sI sI}", "total_time", total_ns / NS_PER_MS, "num_of_streams",
                     (json_int_t)streams.count, "num_of_ops", (json_int_t)rank->named_ops.count, "op_exe_times",
                     (json_int_t)rank->runs.count, "max_scope_name_num", most_parts);
}

int write_timeline(struct rank *rank)
{
    if (write_display(rank))
        return -1;
    return results_json(rank->results, rank_file("ascend_timeline_summary_#.json", rank->id), summary(rank));
}
