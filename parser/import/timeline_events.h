/*
 * Streams the events of a Chrome timeline, which may be larger than memory. jansson takes a second for some tens of
 * megabytes, and refuses the integers above 2^63 that real timelines have, so this finds only where the members that
 * we know begin and end. Their values are converted when they are asked for.
 */
#ifndef PARSER_IMPORT_TIMELINE_EVENTS_H
#define PARSER_IMPORT_TIMELINE_EVENTS_H

#include "common/strings.h"

/* clang-format off */
enum member {
    EVENT_NAME, EVENT_PHASE, EVENT_CATEGORY, EVENT_PID, EVENT_TID, EVENT_TIME, EVENT_DURATION, EVENT_ID, EVENT_ARGS,
    /* The rest are within "args". */
    ARG_NAME, ARG_LABELS, ARG_MHZ, ARG_KILOBYTES, ARG_SAMPLED,
    ARG_MODE, ARG_LEVEL, ARG_LABEL, ARG_ITEM, ARG_CONNECTION,
    ARG_MODEL, ARG_TASK_TYPE, ARG_STREAM, ARG_TASK, ARG_BATCH, ARG_CONTEXT, ARG_END, ARG_OF_NO_TASK,
    ARG_BYTES, ARG_OPERATION, ARG_GRID, ARG_BLOCK,
    ARG_RANK_COUNT, ARG_DATA_TYPE, ARG_ALGORITHM, ARG_COUNT, ARG_RELAY, ARG_RETRY,
    ARG_NOTIFY, ARG_ESTIMATE, ARG_SOURCE, ARG_DESTINATION, ARG_TRANSPORT, ARG_LINK, ARG_BANDWIDTH,
    ARG_MARK_TYPE, ARG_DOMAIN, ARG_CATEGORY, ARG_PAYLOAD_TYPE, ARG_PAYLOAD, ARG_MESSAGE_TYPE,
    ARG_ITERATION, ARG_FORWARD, ARG_BACKWARD,
    ARG_SEQUENCE, ARG_FORWARD_THREAD, ARG_SHAPES, ARG_TYPES, ARG_STACK, ARG_MODULES, ARG_FLOPS,
    ARG_CORRELATION, ARG_FRAME, ARG_PARENT_FRAME, ARG_MODULE,
    MEMBERS,
};
/* clang-format on */
_Static_assert(MEMBERS <= 64, "a mask has a bit for each member");

struct trace_event {
    uint64_t present;
    /* A string without its quotes and still escaped, or any other value as it is written. */
    struct json_text {
        const char *bytes;
        size_t length;
    } members[MEMBERS];
    struct strings *strings;
    struct map unescaped; /* from a text as it is written to what it means */
};

enum { LARGEST_EVENT_MIB = 16 };

enum timeline_end {
    TIMELINE_WHOLE,
    TIMELINE_CUT,       /* the file ends before its JSON does */
    TIMELINE_MALFORMED, /* it has something that is not JSON, or not a list of events */
    TIMELINE_FAILED,    /* `take` or reading failed, or an event is too large; the error says why */
};

/* Shows each event to `take`. *offset is where the last whole event ended. */
enum timeline_end timeline_each_event(const char *path, struct strings *strings,
                                      int (*take)(void *context, struct trace_event *event), void *context,
                                      uint64_t *offset, struct error *error);

static inline bool member_exists(const struct trace_event *event, enum member member)
{
    return event->present >> member & 1;
}

static inline bool member_is(const struct trace_event *event, enum member member, const char *text)
{
    const struct json_text *value = &event->members[member];
    return member_exists(event, member) && value->length == strlen(text) && !memcmp(value->bytes, text, value->length);
}

/* UNKNOWN_TEXT if it is absent. */
string_id member_text(struct trace_event *event, enum member member);
/* The same for what follows its first '@', as in AscendCL@aclrtMalloc. */
string_id member_text_after_at(struct trace_event *event, enum member member);
/* These take numbers in quotes too. A whole number that is absent, negative or above `most` gives `most`. */
uint64_t member_number(const struct trace_event *event, enum member member, uint64_t most);
/* Microseconds as exact nanoseconds, or INT64_MIN. */
int64_t member_ns(const struct trace_event *event, enum member member);
/* 0 if it is absent. */
double member_real(const struct trace_event *event, enum member member);
/* For an id, which may be any number or text. */
uint64_t member_hash(const struct trace_event *event, enum member member);

#endif
