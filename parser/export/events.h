/*
 * What a timeline's series writes with: event_begin, any arguments, any flows, event_end. Keys are string literals
 * that need no escaping.
 */
#ifndef PARSER_EXPORT_EVENTS_H
#define PARSER_EXPORT_EVENTS_H

#include <math.h>

#include "parser/export/timeline.h"

/* The most that an event takes in JSON, apart from texts longer than STRING_PADDING. */
enum { EVENT_BYTES = 4096 };
enum { ARGUMENT_PLACES = 6 };

struct events {
    char *cursor; /* NULL unless JSON is being written */
    struct buffer *buffer;
    const struct string *texts;
    char pid[STRING_PADDING]; /* the process's, as JSON */
    uint32_t pid_length;
    int (*receive)(void *context, const struct event *event);
    void *context;
    bool failed;
    struct event event;
};

/* Makes room for so many bytes beside an event. Without memory it starts the buffer again, and returns false. */
bool events_room(struct events *events, size_t bytes);
void events_put_long_text(struct events *events, struct phrase phrase);
void events_put_flows(struct events *events);

ALWAYS_INLINE void events_put_text(struct events *events, struct phrase phrase)
{
    if (phrase.text || events->texts[phrase.id].length > STRING_PADDING)
        events_put_long_text(events, phrase);
    else
        events->cursor = put_string(events->cursor, events->texts[phrase.id]);
}

/* `end_ns` counts only for a slice, and `category` may be NULL. */
ALWAYS_INLINE void event_begin(struct events *events, enum event_kind kind, uint64_t tid, struct phrase name,
                               const char *category, int64_t start_ns, int64_t end_ns)
{
    struct event *event = &events->event;
    event->tid = tid;
    event->start_ns = start_ns;
    event->argument_count = event->flow_count = 0;
    if (!events->cursor) {
        event->kind = kind;
        event->name.id = name.id;
        event->name.text = name.text;
        event->category = category;
        event->end_ns = end_ns;
        return;
    }
    if (events->buffer->end - events->cursor < EVENT_BYTES)
        events_room(events, 0);
    events->cursor = put_literal(events->cursor, ",{\"name\":\"");
    events_put_text(events, name);
    char *c = put_string(events->cursor, (struct string){events->pid, events->pid_length});
    c = put_uint(put_literal(c, ",\"tid\":"), tid);
    /* The vendor gives the time as a string, so that no reader rounds it to a double. */
    c = put_thousandths(put_literal(c, ",\"ts\":\""), start_ns, THREE_DECIMALS);
    if (kind == EVENT_SLICE)
        c = put_literal(put_thousandths(put_literal(c, "\",\"dur\":"), end_ns - start_ns, ONE_TO_THREE_DECIMALS),
                        ",\"ph\":\"X");
    else if (kind == EVENT_OPEN_SLICE)
        c = put_literal(c, "\",\"ph\":\"B");
    else if (kind == EVENT_INSTANT)
        c = put_literal(c, "\",\"ph\":\"i");
    else
        c = put_literal(c, "\",\"ph\":\"C");
    if (category) {
        events->cursor = put_literal(c, "\",\"cat\":\"");
        events_put_long_text(events, PHRASE(category));
        c = events->cursor;
    }
    events->cursor = put_literal(c, "\",\"args\":{");
}

ALWAYS_INLINE void event_slice(struct events *events, uint64_t tid, struct phrase name, int64_t start_ns,
                               int64_t end_ns)
{
    event_begin(events, EVENT_SLICE, tid, name, NULL, start_ns, end_ns);
}

ALWAYS_INLINE void event_counter(struct events *events, struct phrase name, int64_t ns)
{
    event_begin(events, EVENT_COUNTER, 0, name, NULL, ns, ns);
}

/* For a key that is not a literal; it must last until event_end, and be under 64 bytes. Prefer the macros below. */
ALWAYS_INLINE void event_argument(struct events *events, struct event_argument argument)
{
    if (!events->cursor) {
        events->event.arguments[events->event.argument_count++] = argument;
        return;
    }
    size_t length = strlen(argument.key);
    char *c = put_literal(events->cursor, "\"");
    c = put_literal((char *)mempcpy(c, argument.key, length), "\":");
    if (argument.kind == ARGUMENT_UINT) {
        c = put_uint(c, argument.uint_value);
    } else if (argument.kind == ARGUMENT_INT) {
        c = put_int(c, argument.int_value);
    } else if (argument.kind == ARGUMENT_REAL && isfinite(argument.real_value)) {
        c = put_real_places(c, argument.real_value, ARGUMENT_PLACES);
    } else if (argument.kind == ARGUMENT_REAL) {
        c = put_literal(c, "\"N/A\"");
    } else {
        events->cursor = put_literal(c, "\"");
        events_put_text(events, argument.text);
        c = put_literal(events->cursor, "\"");
    }
    events->cursor = put_literal(c, ",");
}

/*
 * The next argument of an event that is not JSON. It is filled field by field: a copy of a whole one would read in
 * wide words what was just stored in narrow ones, and stall.
 */
ALWAYS_INLINE struct event_argument *events_next_argument(struct events *events, const char *literal_key, int kind)
{
    struct event_argument *argument = &events->event.arguments[events->event.argument_count++];
    argument->key = literal_key;
    argument->kind = kind;
    argument->is_key_literal = true;
    return argument;
}

ALWAYS_INLINE void events_add_uint(struct events *events, const char *key, uint64_t value)
{
    if (events->cursor)
        event_argument(events, (struct event_argument){.key = key, .kind = ARGUMENT_UINT, .uint_value = value});
    else
        events_next_argument(events, key, ARGUMENT_UINT)->uint_value = value;
}

ALWAYS_INLINE void events_add_int(struct events *events, const char *key, int64_t value)
{
    if (events->cursor)
        event_argument(events, (struct event_argument){.key = key, .kind = ARGUMENT_INT, .int_value = value});
    else
        events_next_argument(events, key, ARGUMENT_INT)->int_value = value;
}

ALWAYS_INLINE void events_add_real(struct events *events, const char *key, double value)
{
    if (events->cursor)
        event_argument(events, (struct event_argument){.key = key, .kind = ARGUMENT_REAL, .real_value = value});
    else
        events_next_argument(events, key, ARGUMENT_REAL)->real_value = value;
}

ALWAYS_INLINE void events_add_text(struct events *events, const char *key, struct phrase text)
{
    if (events->cursor) {
        event_argument(events, (struct event_argument){.key = key, .kind = ARGUMENT_TEXT, .text = text});
        return;
    }
    struct event_argument *argument = events_next_argument(events, key, ARGUMENT_TEXT);
    argument->text.id = text.id;
    argument->text.text = text.text;
}

#define event_uint(events, key, value) events_add_uint(events, "" key, value)
#define event_int(events, key, value) events_add_int(events, "" key, value)
#define event_real(events, key, value) events_add_real(events, "" key, value)
#define event_text(events, key, phrase) events_add_text(events, "" key, phrase)

#define event_text_if_known(events, key, id)       \
    do {                                           \
        if ((id) != UNKNOWN_TEXT)                  \
            event_text(events, key, INTERNED(id)); \
    } while (0)

static inline void event_flow(struct events *events, const struct flow_kind *kind, uint64_t id, bool ends)
{
    events->event.flows[events->event.flow_count++] = (struct flow){.kind = kind, .id = id, .ends = ends};
}

ALWAYS_INLINE void event_end(struct events *events)
{
    if (!events->cursor) {
        events->failed = events->failed || events->receive(events->context, &events->event);
        return;
    }
    /* The last argument, if there is one, loses its comma. */
    events->cursor = put_literal(events->cursor - (events->cursor[-1] == ','), "}}");
    if (events->event.flow_count)
        events_put_flows(events);
}

#endif
