/* A timeline in Chrome's trace event format. This is an export's hot path, so it is encoded by hand. */
#include <inttypes.h>
#include <stdlib.h>

#include "parser/export/events.h"

bool events_room(struct events *events, size_t bytes)
{
    struct buffer *buffer = events->buffer;
    buffer->cursor = events->cursor;
    bool has_room = buffer_room(buffer, bytes + EVENT_BYTES);
    events->failed |= !has_room;
    events->cursor = has_room ? buffer->cursor : buffer->start + 1;
    return has_room;
}

void events_put_long_text(struct events *events, struct phrase phrase)
{
    if (!phrase.text) {
        if (events_room(events, events->texts[phrase.id].length))
            events->cursor = put_string(events->cursor, events->texts[phrase.id]);
        return;
    }
    size_t length = strlen(phrase.text);
    if (events_room(events, ESCAPED_BYTES(length)))
        events->cursor = put_escaped(events->cursor, phrase.text, length, ESCAPE_JSON);
}

/* A copy of a fixed size is one or two moves. */
static char *put_label(char *cursor, const char label[static FLOW_LABEL_BYTES])
{
    memcpy(cursor, label, FLOW_LABEL_BYTES);
    return cursor + strlen(label);
}

/* Each end of an arrow is an event of its own, at the start of its slice. "bp":"e" binds the head to that slice. */
void events_put_flows(struct events *events)
{
    const struct event *event = &events->event;
    char *c = events->cursor;
    for (const struct flow *flow = event->flows; flow < event->flows + event->flow_count; flow++) {
        c = put_label(put_literal(c, ",{\"name\":\""), flow->kind->name);
        if (flow->kind->numbered)
            c = put_uint(c, flow->id);
        c = put_uint(put_literal(put_string(c, (struct string){events->pid, events->pid_length}), ",\"tid\":"),
                     event->tid);
        if (flow->ends)
            c = put_literal(c, ",\"ph\":\"f\",\"cat\":\"");
        else
            c = put_literal(c, ",\"ph\":\"s\",\"cat\":\"");
        c = put_uint(put_literal(put_label(c, flow->kind->category), "\",\"id\":\""), flow->id);
        c = put_thousandths(put_literal(c, "\",\"ts\":\""), event->start_ns, THREE_DECIMALS);
        if (flow->ends)
            c = put_literal(c, "\",\"bp\":\"e");
        c = put_literal(c, "\"}");
    }
    events->cursor = c;
}

struct json_part {
    const struct timeline *timeline;
    const struct series *series;
    const struct string *texts;
};

static bool format_events(const struct part *part, size_t first, size_t end, struct buffer *buffer)
{
    const struct json_part *json = part->context;
    const struct series *series = json->series;
    if (!buffer_room(buffer, 2 * EVENT_BYTES))
        return false;
    struct events events = {.cursor = buffer->cursor, .buffer = buffer, .texts = json->texts};
    events.pid_length = (uint32_t)snprintf(events.pid, sizeof events.pid, "\",\"pid\":%" PRIu64,
                                           json->timeline->processes.at[series->process].pid);
    for (size_t i = first; i < end; i++)
        series->write(series, i, &events);
    buffer->cursor = events.cursor;
    return !events.failed;
}

/* A metadata event up to the value of its one argument, with room for that. NULL without memory. */
static char *begin_metadata(struct buffer *buffer, const char *name, uint64_t pid, uint64_t tid, const char *key,
                            size_t value_bytes)
{
    if (!buffer_room(buffer, value_bytes + EVENT_BYTES))
        return NULL;
    return buffer->cursor +
           sprintf(buffer->cursor,
                   ",{\"name\":\"%s\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"ph\":\"M\",\"args\":{\"%s\":", name,
                   pid, tid, key);
}

/* Writes nothing without a text. */
static bool put_name(struct buffer *buffer, const char *name, uint64_t pid, uint64_t tid, const char *key,
                     const char *text)
{
    if (!text)
        return true;
    char *c = begin_metadata(buffer, name, pid, tid, key, ESCAPED_BYTES(strlen(text)));
    if (c)
        buffer->cursor = put_literal(put_escaped(put_literal(c, "\""), text, strlen(text), ESCAPE_JSON), "\"}}");
    return c;
}

static bool put_sort_index(struct buffer *buffer, const char *name, uint64_t pid, uint64_t tid, uint64_t index)
{
    char *c = begin_metadata(buffer, name, pid, tid, "sort_index", NUMBER_BYTES);
    if (c)
        buffer->cursor = put_literal(put_uint(c, index), "}}");
    return c;
}

/* The items are the processes, and then the lanes. */
static bool format_metadata(const struct part *part, size_t first, size_t end, struct buffer *buffer)
{
    const struct timeline *timeline = part->context;
    bool ok = true;
    for (size_t i = first; i < end && ok; i++) {
        if (i < timeline->processes.count) {
            const struct process *process = &timeline->processes.at[i];
            ok = put_name(buffer, "process_name", process->pid, 0, "name", process->name) &&
                 put_name(buffer, "process_labels", process->pid, 0, "labels", process->label) &&
                 put_sort_index(buffer, "process_sort_index", process->pid, 0, process->sort_index);
        } else {
            const struct lane *lane = &timeline->lanes.at[i - timeline->processes.count];
            uint64_t pid = timeline->processes.at[lane->process].pid;
            ok = put_name(buffer, "thread_name", pid, lane->tid, "name", lane->name) &&
                 put_sort_index(buffer, "thread_sort_index", pid, lane->tid, lane->tid);
        }
    }
    return ok;
}

int timeline_write_json(struct outputs *outputs, const char *file_name, const struct timeline *timeline)
{
    size_t count = timeline->series.count;
    const struct string *texts = outputs_escaped(outputs, ESCAPE_JSON);
    struct part *parts = store_alloc(outputs->store, 1 + count, sizeof *parts);
    struct json_part *contexts = store_alloc(outputs->store, count, sizeof *contexts);
    if (!texts || !parts || !contexts)
        return error_no_memory(outputs->error);
    parts[0] = (struct part){
        .count = timeline->processes.count + timeline->lanes.count, .format = format_metadata, .context = timeline};
    for (size_t i = 0; i < count; i++) {
        contexts[i] = (struct json_part){.timeline = timeline, .series = &timeline->series.at[i], .texts = texts};
        parts[1 + i] =
            (struct part){.count = timeline->series.at[i].count, .format = format_events, .context = &contexts[i]};
    }
    int result = outputs_write(
        outputs, file_name,
        &(struct document){.head = "[", .tail = "]", .drop_bytes = 1, .parts = parts, .part_count = 1 + count});
    store_free(outputs->store, parts);
    store_free(outputs->store, contexts);
    return result;
}

struct dialect_part {
    const struct series *series;
    const struct json_dialect *dialect;
    const struct string *texts;
};

/* Receives a series' events, and formats them through `json`. */
struct dialect_writer {
    const struct json_dialect *dialect;
    struct events json;
};

/* Here and below, each member ends in a comma. */
static void put_text_member(struct events *json, const char *key, struct phrase text)
{
    event_argument(json, (struct event_argument){.key = key, .kind = ARGUMENT_TEXT, .text = text});
}

static void put_arguments(struct events *json, const struct event *event, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        event_argument(json, event->arguments[i]);
}

static char *put_times(char *c, const struct event *event, const struct json_dialect *dialect)
{
    static const char phases[] = {
        [EVENT_SLICE] = 'X', [EVENT_OPEN_SLICE] = 'B', [EVENT_INSTANT] = 'i', [EVENT_COUNTER] = 'C'};
    c = put_thousandths(put_literal(c, "\"ts\":"), event->start_ns - dialect->origin_ns, dialect->decimals);
    if (event->kind == EVENT_SLICE)
        c = put_thousandths(put_literal(c, ",\"dur\":"), event->end_ns - event->start_ns, dialect->decimals);
    c = put_literal(c, ",\"ph\":\"");
    *c++ = phases[event->kind];
    return put_literal(c, "\",");
}

static int put_in_dialect(void *context, const struct event *event)
{
    struct dialect_writer *writer = context;
    const struct json_dialect *dialect = writer->dialect;
    struct events *json = &writer->json;
    size_t lane_arguments = MIN(dialect->lane_arguments, event->argument_count);
    if (!events_room(json, 0))
        return -1;
    json->cursor = put_literal(json->cursor, ",{");
    put_text_member(json, "name", event->name);
    if (event->category)
        put_text_member(json, "cat", PHRASE(event->category));
    if (dialect->lane_before_times)
        put_arguments(json, event, 0, lane_arguments);
    json->cursor = put_times(json->cursor, event, dialect);
    if (!dialect->lane_before_times)
        put_arguments(json, event, 0, lane_arguments);
    if (event->argument_count > lane_arguments) {
        json->cursor = put_literal(json->cursor, "\"args\":{");
        put_arguments(json, event, lane_arguments, event->argument_count);
        json->cursor = put_literal(json->cursor - 1, "},");
    }
    json->cursor[-1] = '}';
    return json->failed;
}

static bool format_in_dialect(const struct part *part, size_t first, size_t end, struct buffer *buffer)
{
    const struct dialect_part *source = part->context;
    if (!buffer_room(buffer, 2 * EVENT_BYTES))
        return false;
    struct dialect_writer writer = {
        .dialect = source->dialect,
        .json = {.cursor = buffer->cursor, .buffer = buffer, .texts = source->texts},
    };
    struct events events = {.receive = put_in_dialect, .context = &writer};
    for (size_t i = first; i < end; i++)
        source->series->write(source->series, i, &events);
    buffer->cursor = writer.json.cursor;
    return !events.failed;
}

/* Shortens the part to the items that fit in so many bytes. False without memory. */
static bool cut_to_fit(struct part *part, uint64_t room)
{
    struct buffer buffer = {0};
    bool has_memory = true;
    for (size_t i = 0; i < part->count && has_memory; i++) {
        buffer.cursor = buffer.start;
        has_memory = part->format(part, i, i + 1, &buffer);
        size_t bytes = (size_t)(buffer.cursor - buffer.start);
        if (bytes > room)
            part->count = i;
        room -= MIN(bytes, room);
    }
    buffer_free(&buffer);
    return has_memory;
}

/* The array's opening and the metadata, to free. NULL without memory. */
static char *dialect_head(const struct json_dialect *dialect)
{
    if (!dialect->metadata)
        return strdup("[");
    char *head = json_dumps(dialect->metadata, JSON_COMPACT);
    if (head)
        head[strlen(head) - strlen("]")] = '\0';
    return head;
}

int series_write_json(struct outputs *outputs, const char *file_name, struct series *series,
                      const struct json_dialect *dialect)
{
    struct dialect_part source = {.series = series, .dialect = dialect};
    if (dialect->strings == outputs->strings)
        source.texts = outputs_escaped(outputs, ESCAPE_JSON);
    else
        source.texts = escape_all(dialect->strings, ESCAPE_JSON);
    char *head = dialect_head(dialect);
    struct part part = {.count = series->count, .format = format_in_dialect, .context = &source};
    struct document document = {
        .head = head, .tail = "]", .drop_bytes = !dialect->metadata, .parts = &part, .part_count = 1};
    bool has_memory = head && source.texts;
    if (has_memory && dialect->limit_bytes) {
        uint64_t room = dialect->limit_bytes - strlen(document.head) - strlen(document.tail);
        has_memory = dialect->most_bytes <= room || cut_to_fit(&part, room);
    }
    series->count = part.count;
    int result = has_memory ? outputs_write(outputs, file_name, &document) : error_no_memory(outputs->error);
    free(head);
    return result;
}
