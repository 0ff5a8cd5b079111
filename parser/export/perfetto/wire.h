/*
 * The packet of an event, encoded by hand: there are millions, and protobuf-c walks each one twice by reflection.
 * Apart from the order of fields, the bytes are those that it makes of a Trace (trace.proto) with that one packet.
 */
#ifndef PARSER_EXPORT_PERFETTO_WIRE_H
#define PARSER_EXPORT_PERFETTO_WIRE_H

#include <stddef.h>
#include <stdint.h>

enum { SEQUENCE_ID = 1 };
enum sequence_flag { STATE_CLEARED = 1, NEEDS_STATE = 2 };

enum wire_type { WIRE_BEGIN = 1, WIRE_END, WIRE_INSTANT, WIRE_COUNTER };

struct wire_value {
    enum { WIRE_UINT, WIRE_INT, WIRE_REAL, WIRE_TEXT } kind;
    uint32_t key_id; /* of an argument */
    union {
        uint64_t bits; /* an integer, or the id of a text */
        double real;
    };
};

struct wire_event {
    enum wire_type type;
    uint32_t category_id, name_id; /* 0 is none */
    uint64_t timestamp, track_uuid;
    const struct wire_value *arguments;
    const uint64_t *flow_ids;
    size_t argument_count, flow_count;
    const struct wire_value *sample; /* of a counter: WIRE_INT or WIRE_REAL */
};

/* The most bytes that an event can take. */
static inline size_t wire_event_bytes(const struct wire_event *event)
{
    enum { FIXED_BYTES = 96, ARGUMENT_BYTES = 20, FLOW_BYTES = 10 };
    return FIXED_BYTES + ARGUMENT_BYTES * event->argument_count + FLOW_BYTES * event->flow_count;
}

/* Writes at the cursor, and returns the new one. */
char *wire_put_event(char *cursor, const struct wire_event *event);

#endif
