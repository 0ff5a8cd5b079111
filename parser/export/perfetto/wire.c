#include "parser/export/perfetto/wire.h"

#include "common/map.h"

/* A field's tag is its number in trace.proto, above three bits that say how its value is written. */
#define VARINT(number) ((number) << 3)
#define FIXED64(number) ((number) << 3 | 1)
#define MESSAGE(number) ((number) << 3 | 2)

enum {
    TRACE_PACKET = MESSAGE(1),

    PACKET_TIMESTAMP = VARINT(8),
    PACKET_SEQUENCE_ID = VARINT(10),
    PACKET_EVENT = MESSAGE(11),
    PACKET_SEQUENCE_FLAGS = VARINT(13),

    EVENT_CATEGORY_ID = VARINT(3),
    EVENT_ARGUMENT = MESSAGE(4),
    EVENT_TYPE = VARINT(9),
    EVENT_NAME_ID = VARINT(10),
    EVENT_TRACK_UUID = VARINT(11),
    EVENT_INT_VALUE = VARINT(30),
    EVENT_REAL_VALUE = FIXED64(44),
    EVENT_FLOW_ID = FIXED64(47),

    ARGUMENT_KEY_ID = VARINT(1),
    ARGUMENT_UINT_VALUE = VARINT(3),
    ARGUMENT_INT_VALUE = VARINT(4),
    ARGUMENT_REAL_VALUE = FIXED64(5),
    ARGUMENT_TEXT_ID = VARINT(17),
};

/* A varint has seven bits a byte, the lowest first. The top bit says that more follow. */
enum { VARINT_BITS = 7, MORE_FOLLOWS = 1 << VARINT_BITS, LONGEST_VARINT = 10 };

ALWAYS_INLINE char *put_varint(char *cursor, uint64_t value)
{
    for (; value >= MORE_FOLLOWS; value >>= VARINT_BITS)
        *cursor++ = (char)(value | MORE_FOLLOWS);
    *cursor++ = (char)value;
    return cursor;
}

ALWAYS_INLINE char *put_number(char *cursor, unsigned tag, uint64_t value)
{
    return put_varint(put_varint(cursor, tag), value);
}

/* A time since 1970 takes nine bytes. The first eight are spread out in three steps, each of which halves the groups.
 */
ALWAYS_INLINE char *put_timestamp(char *cursor, uint64_t ns)
{
    const uint64_t all_more_follow = 0x8080808080808080;
    uint64_t top = ns >> 8 * VARINT_BITS;
    if (!top || top >= MORE_FOLLOWS)
        return put_number(cursor, PACKET_TIMESTAMP, ns);
    uint64_t groups = (ns & 0x000000000fffffff) | (ns & 0x00fffffff0000000) << 4;
    groups = (groups & 0x00003fff00003fff) | (groups & 0x0fffc0000fffc000) << 2;
    groups = (groups & 0x007f007f007f007f) | (groups & 0x3f803f803f803f80) << 1;
    cursor = put_varint(cursor, PACKET_TIMESTAMP);
    put_u64(cursor, 0, groups | all_more_follow);
    return put_varint(cursor + sizeof groups, top);
}

ALWAYS_INLINE char *put_fixed64(char *cursor, unsigned tag, uint64_t bits)
{
    cursor = put_varint(cursor, tag);
    put_u64(cursor, 0, bits);
    return cursor + sizeof bits;
}

/* Leaves one byte for the message's length, which is enough for most. Returns where its content begins. */
ALWAYS_INLINE char *begin_message(char *cursor, unsigned tag)
{
    return put_varint(cursor, tag) + 1;
}

static char *end_long_message(char *content, size_t length)
{
    char prefix[LONGEST_VARINT];
    size_t prefix_length = (size_t)(put_varint(prefix, length) - prefix);
    char *moved = memmove(content - 1 + prefix_length, content, length);
    memcpy(content - 1, prefix, prefix_length);
    return moved + length;
}

ALWAYS_INLINE char *end_message(char *content, char *cursor)
{
    size_t length = (size_t)(cursor - content);
    if (length >= MORE_FOLLOWS)
        return end_long_message(content, length);
    content[-1] = (char)length;
    return cursor;
}

ALWAYS_INLINE char *put_argument(char *cursor, struct wire_value argument)
{
    char *content = begin_message(cursor, EVENT_ARGUMENT);
    cursor = put_number(content, ARGUMENT_KEY_ID, argument.key_id);
    if (argument.kind == WIRE_TEXT)
        cursor = put_number(cursor, ARGUMENT_TEXT_ID, argument.bits);
    else if (argument.kind == WIRE_UINT)
        cursor = put_number(cursor, ARGUMENT_UINT_VALUE, argument.bits);
    else if (argument.kind == WIRE_INT)
        cursor = put_number(cursor, ARGUMENT_INT_VALUE, argument.bits);
    else
        cursor = put_fixed64(cursor, ARGUMENT_REAL_VALUE, argument.bits);
    return end_message(content, cursor);
}

ALWAYS_INLINE char *put_track_event(char *cursor, const struct wire_event *event)
{
    char *content = begin_message(cursor, PACKET_EVENT);
    cursor = content;
    for (size_t i = 0; i < event->flow_count; i++)
        cursor = put_fixed64(cursor, EVENT_FLOW_ID, event->flow_ids[i]);
    if (event->category_id)
        cursor = put_number(cursor, EVENT_CATEGORY_ID, event->category_id);
    if (event->name_id)
        cursor = put_number(cursor, EVENT_NAME_ID, event->name_id);
    for (size_t i = 0; i < event->argument_count; i++)
        cursor = put_argument(cursor, event->arguments[i]);
    if (event->sample && event->sample->kind == WIRE_REAL)
        cursor = put_fixed64(cursor, EVENT_REAL_VALUE, event->sample->bits);
    else if (event->sample)
        cursor = put_number(cursor, EVENT_INT_VALUE, event->sample->bits);
    cursor = put_number(cursor, EVENT_TYPE, event->type);
    cursor = put_number(cursor, EVENT_TRACK_UUID, event->track_uuid);
    return end_message(content, cursor);
}

/* Fields may come in any order. Real captures compress a tenth better in this one than in that of their numbers. */
char *wire_put_event(char *restrict cursor, const struct wire_event *restrict event)
{
    char *content = begin_message(cursor, TRACE_PACKET);
    cursor = put_number(content, PACKET_SEQUENCE_ID, SEQUENCE_ID);
    /* Only an event with a name refers to interned texts. */
    if (event->name_id)
        cursor = put_number(cursor, PACKET_SEQUENCE_FLAGS, NEEDS_STATE);
    cursor = put_track_event(cursor, event);
    cursor = put_timestamp(cursor, event->timestamp);
    return end_message(content, cursor);
}
