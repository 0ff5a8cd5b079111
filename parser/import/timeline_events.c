#include "parser/import/timeline_events.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>

#include "common/files.h"
#include "parser/import/numeral.h"

/* Collectives and their tasks spell some members in their own way. */
/* clang-format off */
static const struct key {
    const char *text;
    enum member member;
} keys[] = {
    {"name", EVENT_NAME}, {"ph", EVENT_PHASE}, {"cat", EVENT_CATEGORY}, {"pid", EVENT_PID}, {"tid", EVENT_TID},
    {"ts", EVENT_TIME}, {"dur", EVENT_DURATION}, {"id", EVENT_ID}, {"args", EVENT_ARGS},
    {"name", ARG_NAME}, {"labels", ARG_LABELS}, {"MHz", ARG_MHZ}, {"KB", ARG_KILOBYTES},
    {"Read(MB/s)", ARG_SAMPLED}, {"Write(MB/s)", ARG_SAMPLED}, {"Throughput(MB/s)", ARG_SAMPLED},
    {"Hit Rate(%)", ARG_SAMPLED}, {"Rx(MB/s)", ARG_SAMPLED}, {"Tx(MB/s)", ARG_SAMPLED}, {"Usage(%)", ARG_SAMPLED},
    {"Mode", ARG_MODE}, {"level", ARG_LEVEL}, {"id", ARG_LABEL}, {"item_id", ARG_ITEM},
    {"connection_id", ARG_CONNECTION}, {"Model Id", ARG_MODEL}, {"model id", ARG_MODEL}, {"Task Type", ARG_TASK_TYPE},
    {"Physic Stream Id", ARG_STREAM}, {"Stream Id", ARG_STREAM}, {"stream id", ARG_STREAM},
    {"Task Id", ARG_TASK}, {"task id", ARG_TASK}, {"Batch Id", ARG_BATCH},
    {"Subtask Id", ARG_CONTEXT}, {"context id", ARG_CONTEXT}, {"End", ARG_END},
    {"Instruction ID", ARG_OF_NO_TASK}, {"Notify Instruction ID", ARG_OF_NO_TASK}, {"Core Id", ARG_OF_NO_TASK},
    {"Fusion Task Type", ARG_OF_NO_TASK}, {"Thread Id", ARG_OF_NO_TASK},
    {"size(B)", ARG_BYTES}, {"size(Byte)", ARG_BYTES}, {"operation", ARG_OPERATION},
    {"Grid Dim", ARG_GRID}, {"Block Dim", ARG_BLOCK},
    {"rank_size", ARG_RANK_COUNT}, {"data_type", ARG_DATA_TYPE}, {"data type", ARG_DATA_TYPE},
    {"alg_type", ARG_ALGORITHM}, {"count", ARG_COUNT}, {"relay", ARG_RELAY}, {"retry", ARG_RETRY},
    {"notify_id", ARG_NOTIFY}, {"notify id", ARG_NOTIFY}, {"duration estimated(us)", ARG_ESTIMATE},
    {"src rank", ARG_SOURCE}, {"dst rank", ARG_DESTINATION}, {"transport type", ARG_TRANSPORT},
    {"link type", ARG_LINK}, {"bandwidth(GB/s)", ARG_BANDWIDTH},
    {"event_type", ARG_MARK_TYPE}, {"domain", ARG_DOMAIN}, {"Category", ARG_CATEGORY},
    {"Payload_type", ARG_PAYLOAD_TYPE}, {"Payload_value", ARG_PAYLOAD}, {"Message_type", ARG_MESSAGE_TYPE},
    {"Iteration ID", ARG_ITERATION}, {"FP Start", ARG_FORWARD}, {"BP End", ARG_BACKWARD},
    {"Sequence number", ARG_SEQUENCE}, {"Fwd thread id", ARG_FORWARD_THREAD}, {"Input Dims", ARG_SHAPES},
    {"Input type", ARG_TYPES}, {"Call stack", ARG_STACK}, {"Module Hierarchy", ARG_MODULES}, {"flops", ARG_FLOPS},
    {"correlation_id", ARG_CORRELATION}, {"Python id", ARG_FRAME}, {"Python parent id", ARG_PARENT_FRAME},
    {"Python module id", ARG_MODULE},
};
/* clang-format on */

enum { KEY_SLOTS = 512, FIRST_BUFFER_BYTES = 256 << 10, LONGEST_NUMBER = 63 };

struct key_slot {
    struct json_text text;
    enum member member;
};

/*
 * The text from `next` to `end` is unread, and a NUL follows it. Each scan_ and skip_ function gives where its piece
 * ends, or NULL. It then has set `stop`, which is `end` if more text might have completed the piece.
 */
struct scanner {
    struct store *store;
    int fd;
    char *buffer;
    size_t capacity;
    const char *next, *end, *stop;
    uint64_t bytes_before;               /* of the file, before the buffer */
    struct key_slot slots[2][KEY_SLOTS]; /* the members of an event, and those of its args */
    struct trace_event event;
};

/* The slot that has the key, or else a free one. */
static struct key_slot *slot_of(struct key_slot *slots, struct json_text key)
{
    size_t i = key.length * 131;
    if (key.length)
        i += (size_t)key.bytes[0] * 31 + (size_t)key.bytes[key.length / 2] * 7 + (size_t)key.bytes[key.length - 1];
    for (;; i++) {
        struct key_slot *slot = &slots[i % KEY_SLOTS];
        if (!slot->text.bytes || (slot->text.length == key.length && !memcmp(slot->text.bytes, key.bytes, key.length)))
            return slot;
    }
}

static const char *stop_at(struct scanner *scanner, const char *c)
{
    scanner->stop = c;
    return NULL;
}

static const char *skip_blanks(const char *c)
{
    while (*c == ' ' || *c == '\n' || *c == '\r' || *c == '\t')
        c++;
    return c;
}

static const char *scan_string(struct scanner *scanner, const char *c, struct json_text *text)
{
    if (*c != '"')
        return stop_at(scanner, c);
    text->bytes = ++c;
    for (;; c++) {
        c = strchrnul(c, '"');
        if (!*c)
            return stop_at(scanner, c);
        size_t backslashes = 0;
        while (*(c - 1 - backslashes) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            break;
    }
    text->length = (size_t)(c - text->bytes);
    return c + 1;
}

static const char *skip_nested(struct scanner *scanner, const char *c)
{
    size_t depth = 0;
    do {
        c += strcspn(c, "\"[]{}");
        if (!*c)
            return stop_at(scanner, c);
        if (*c == '"') {
            c = scan_string(scanner, c, &(struct json_text){0});
            continue;
        }
        if (*c == '[' || *c == '{')
            depth++;
        else
            depth--;
        c++;
    } while (c && depth);
    return c;
}

/* Of a number, true, false or null; and of NaN and Infinity, which Python writes. */
static bool is_bare(char c)
{
    return (unsigned)(c - '0') <= 9 || c == '.' || c == '-' || c == '+' || (unsigned)((c | ' ') - 'a') < 26;
}

static const char *scan_value(struct scanner *scanner, const char *c, struct json_text *text)
{
    if (*c == '"')
        return scan_string(scanner, c, text);
    text->bytes = c;
    if (*c == '[' || *c == '{') {
        c = skip_nested(scanner, c);
    } else {
        while (is_bare(*c))
            c++;
        if (c == text->bytes || !*c)
            return stop_at(scanner, c);
    }
    if (c)
        text->length = (size_t)(c - text->bytes);
    return c;
}

/* A key and its colon. */
static const char *scan_key(struct scanner *scanner, const char *c, struct json_text *key)
{
    c = scan_string(scanner, c, key);
    if (!c)
        return NULL;
    c = skip_blanks(c);
    if (*c != ':')
        return stop_at(scanner, c);
    return skip_blanks(c + 1);
}

static const char *scan_member(struct scanner *scanner, const char *c, const struct key_slot *slot)
{
    if (!slot->text.bytes)
        return scan_value(scanner, c, &(struct json_text){0});
    scanner->event.present |= 1ull << slot->member;
    return scan_value(scanner, c, &scanner->event.members[slot->member]);
}

static const char *scan_event(struct scanner *scanner, const char *c)
{
    bool in_args = false;
    scanner->event.present = 0;
    for (c = skip_blanks(c + 1);;) {
        if (*c == '}' && !in_args)
            return c + 1;
        if (*c == '}') {
            in_args = false;
            c++;
        } else {
            struct json_text key;
            c = scan_key(scanner, c, &key);
            if (!c)
                return NULL;
            const struct key_slot *slot = slot_of(scanner->slots[in_args], key);
            if (slot->member == EVENT_ARGS && *c == '{') {
                in_args = true;
                c = skip_blanks(c + 1);
                continue;
            }
            c = scan_member(scanner, c, slot);
            if (!c)
                return NULL;
        }
        c = skip_blanks(c);
        if (*c == ',')
            c = skip_blanks(c + 1);
        else if (*c != '}')
            return stop_at(scanner, c);
    }
}

/* A file is a list of events, or an object that has one as "traceEvents". */
enum place { AT_START, IN_OBJECT, IN_LIST, AT_END };

struct position {
    enum place place;
    bool has_object, has_list;
    bool has_event; /* the last piece was one */
};

static const char *scan_in_object(struct scanner *scanner, const char *c, struct position *position)
{
    struct json_text key;
    if (*c == '}') {
        position->place = AT_END;
        return position->has_list ? c + 1 : stop_at(scanner, c);
    }
    c = scan_key(scanner, c, &key);
    if (!c)
        return NULL;
    if (*c != '[' || key.length != strlen("traceEvents") || memcmp(key.bytes, "traceEvents", key.length) != 0)
        return scan_value(scanner, c, &key);
    position->place = IN_LIST;
    position->has_list = true;
    return c + 1;
}

/* One event, or one piece of what surrounds the events. */
static const char *scan_piece(struct scanner *scanner, const char *c, struct position *position)
{
    if (position->place == AT_START) {
        c = skip_blanks(c + byte_order_mark(c));
        position->has_object = *c == '{';
        position->place = position->has_object ? IN_OBJECT : IN_LIST;
        return *c == '{' || *c == '[' ? c + 1 : stop_at(scanner, c);
    }
    if (position->place == AT_END)
        return stop_at(scanner, c);
    if (*c == ',')
        c = skip_blanks(c + 1);
    if (position->place == IN_OBJECT)
        return scan_in_object(scanner, c, position);
    if (*c == ']') {
        position->place = position->has_object ? IN_OBJECT : AT_END;
        return c + 1;
    }
    position->has_event = true;
    return *c == '{' ? scan_event(scanner, c) : stop_at(scanner, c);
}

/* Moves what is unread to the front, and reads on. Returns 1, 0 at the end of the file, or -1. */
static int refill(struct scanner *scanner, const char *path, struct error *error)
{
    size_t kept = (size_t)(scanner->end - scanner->next);
    scanner->bytes_before += (size_t)(scanner->next - scanner->buffer);
    memmove(scanner->buffer, scanner->next, kept);
    if (kept >= (size_t)LARGEST_EVENT_MIB << 20)
        return error_set(error, "%s: the event at byte %" PRIu64 " is larger than %d MiB", path, scanner->bytes_before,
                         LARGEST_EVENT_MIB);
    if (kept > scanner->capacity / 2) {
        char *larger = store_resize(scanner->store, scanner->buffer, 2 * scanner->capacity + 1, 1);
        if (!larger)
            return -1;
        scanner->buffer = larger;
        scanner->capacity *= 2;
    }
    ssize_t length = TEMP_FAILURE_RETRY(read(scanner->fd, scanner->buffer + kept, scanner->capacity - kept));
    if (length < 0)
        return error_errno(error, "%s", path);
    scanner->buffer[kept + (size_t)length] = '\0';
    scanner->next = scanner->buffer;
    scanner->end = scanner->buffer + kept + length;
    return length > 0;
}

static enum timeline_end scan_file(struct scanner *scanner, const char *path,
                                   int (*take)(void *context, struct trace_event *event), void *context,
                                   struct error *error)
{
    struct position position = {.place = AT_START};
    for (;;) {
        struct position after = position;
        after.has_event = false;
        scanner->next = skip_blanks(scanner->next);
        const char *c = scan_piece(scanner, scanner->next, &after);
        if (c && after.has_event && take(context, &scanner->event))
            return TIMELINE_FAILED;
        if (c) {
            scanner->next = c;
            position = after;
            continue;
        }
        if (scanner->stop != scanner->end)
            return TIMELINE_MALFORMED;
        int status = refill(scanner, path, error);
        if (status < 0)
            return TIMELINE_FAILED;
        if (!status)
            return position.place == AT_END ? TIMELINE_WHOLE : TIMELINE_CUT;
    }
}

enum timeline_end timeline_each_event(const char *path, struct strings *strings,
                                      int (*take)(void *context, struct trace_event *event), void *context,
                                      uint64_t *offset, struct error *error)
{
    struct scanner scanner = {.store = strings->store, .capacity = FIRST_BUFFER_BYTES, .event.strings = strings};
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        struct json_text text = {.bytes = key->text, .length = strlen(key->text)};
        *slot_of(scanner.slots[key->member > EVENT_ARGS], text) =
            (struct key_slot){.text = text, .member = key->member};
    }
    scanner.next = scanner.end = scanner.buffer = store_alloc(scanner.store, scanner.capacity + 1, 1);
    if (!scanner.buffer)
        return TIMELINE_FAILED;
    scanner.fd = file_open(path, error);
    if (scanner.fd < 0)
        return TIMELINE_FAILED;
    enum timeline_end end = scan_file(&scanner, path, take, context, error);
    *offset = scanner.bytes_before;
    if (end != TIMELINE_FAILED)
        *offset += (size_t)(scanner.next - scanner.buffer);
    close(scanner.fd);
    store_free(scanner.store, scanner.buffer);
    map_free(scanner.store, &scanner.event.unescaped);
    return end;
}

/* What jansson refuses, such as bytes that are not UTF-8, stays as it is written. */
static string_id unescape(struct strings *strings, string_id written)
{
    struct text quoted = {0};
    text_printf(&quoted, "\"%s\"", string_of(strings, written));
    json_t *value = json_loads(text_string(&quoted), JSON_DECODE_ANY, NULL);
    string_id meant = json_is_string(value) ? intern(strings, json_string_value(value)) : written;
    json_decref(value);
    text_free(&quoted);
    return meant;
}

static string_id intern_json(struct trace_event *event, struct json_text text)
{
    string_id written = intern_bytes(event->strings, text.bytes, text.length);
    if (!memchr(text.bytes, '\\', text.length))
        return written;
    uint32_t *meant = map_slot(event->strings->store, &event->unescaped, written);
    if (!meant)
        return UNKNOWN_TEXT;
    if (*meant == NO_INDEX)
        *meant = unescape(event->strings, written);
    return *meant;
}

string_id member_text(struct trace_event *event, enum member member)
{
    return member_exists(event, member) ? intern_json(event, event->members[member]) : UNKNOWN_TEXT;
}

string_id member_text_after_at(struct trace_event *event, enum member member)
{
    if (!member_exists(event, member))
        return UNKNOWN_TEXT;
    struct json_text text = event->members[member];
    const char *sign = memchr(text.bytes, '@', text.length);
    if (sign)
        text = (struct json_text){.bytes = sign + 1, .length = (size_t)(text.bytes + text.length - sign - 1)};
    return intern_json(event, text);
}

static bool parse_numeral(const struct trace_event *event, enum member member, struct numeral *numeral)
{
    char text[LONGEST_NUMBER + 1];
    if (!member_exists(event, member) || event->members[member].length > LONGEST_NUMBER)
        return false;
    *(char *)mempcpy(text, event->members[member].bytes, event->members[member].length) = '\0';
    return numeral_parse(text, '.', numeral) == NUMERAL_GOOD;
}

uint64_t member_number(const struct trace_event *event, enum member member, uint64_t most)
{
    if (!member_exists(event, member))
        return most;
    const struct json_text *text = &event->members[member];
    const char *c = text->bytes;
    uint64_t value;
    if (scan_u64(&c, &value) && c == text->bytes + text->length)
        return MIN(value, most);
    /* A tool that saved the file again may have written 7 as 7.0. */
    struct numeral numeral;
    int64_t rounded;
    if (!parse_numeral(event, member, &numeral) || !numeral_integer(&numeral, 1, &rounded) || rounded < 0)
        return most;
    return MIN((uint64_t)rounded, most);
}

/* Digits, and at most three after a point: nearly every time is written so. */
static bool parse_plain_ns(struct json_text text, int64_t *ns)
{
    enum { DECIMALS = 3, MOST_WHOLE_DIGITS = 16 };
    size_t whole = 0, decimals = 0;
    uint64_t value = 0;
    for (; whole < text.length && (unsigned)(text.bytes[whole] - '0') <= 9; whole++)
        value = value * 10 + (uint64_t)(text.bytes[whole] - '0');
    if (!whole || whole > MOST_WHOLE_DIGITS || text.length > whole + 1 + DECIMALS ||
        (whole < text.length && text.bytes[whole] != '.'))
        return false;
    for (size_t i = whole + 1; i < text.length; i++, decimals++) {
        if ((unsigned)(text.bytes[i] - '0') > 9)
            return false;
        value = value * 10 + (uint64_t)(text.bytes[i] - '0');
    }
    for (; decimals < DECIMALS; decimals++)
        value *= 10;
    *ns = (int64_t)value;
    return value <= INT64_MAX;
}

int64_t member_ns(const struct trace_event *event, enum member member)
{
    struct numeral numeral;
    int64_t ns;
    if (member_exists(event, member) && parse_plain_ns(event->members[member], &ns))
        return ns;
    if (parse_numeral(event, member, &numeral) && numeral_integer(&numeral, 1000, &ns))
        return ns;
    return INT64_MIN;
}

double member_real(const struct trace_event *event, enum member member)
{
    struct numeral numeral;
    return parse_numeral(event, member, &numeral) ? numeral_real(&numeral) : 0;
}

uint64_t member_hash(const struct trace_event *event, enum member member)
{
    if (!member_exists(event, member))
        return 0;
    return hash_bytes(event->members[member].bytes, event->members[member].length);
}
