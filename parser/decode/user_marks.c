/*
 * A classic msproftx mark is one record. An extended one (mstx) has an id, which its marks on a device repeat, and
 * spreads a long message over several records. Read as the vendor's parser read made-up records; unconfirmed.
 */
#include "parser/decode/user_marks.h"

#include <inttypes.h>

#include "common/sort.h"
#include "common/text.h"
#include "parser/decode/host.h"

enum { KIND_AT = 24, SEGMENT_AT = 26, PID_AT = 36, THREAD_AT = 40, CATEGORY_AT = 44, TYPE_AT = 48 };
enum { PAYLOAD_TYPE_AT = 52, PAYLOAD_AT = 56, START_AT = 64, END_AT = 72, ID_AT = 80, DOMAIN_AT = 88 };
enum { MESSAGE_TYPE_AT = 96, MESSAGE_AT = 100, LONGEST_MESSAGE = 155, KIND_EXTENDED = 1 };

/* An extended mark with a part of its message. */
struct segment {
    struct user_mark mark;
    uint32_t index;
};

DEFINE_SORT(sort_segments, struct segment, BY_FIELD(mark.id, a->index < b->index))
DEFINE_SORT(sort_marks, struct user_mark, BY_FIELD(start_ns, a->end_ns > b->end_ns))

struct marking {
    struct store *store;
    struct dictionary *dictionary;
    user_mark_array *marks;
    ARRAY(struct segment) segments;
};

/* Settles the record. */
static bool decode_times(struct reader *reader, const uint8_t *record, struct user_mark *mark)
{
    const struct folder *host = reader->source->folder;
    uint64_t start = load_u64(record, START_AT), end = load_u64(record, END_AT);
    if (!end && (mark->type == MARK_INSTANT || mark->type == MARK_INSTANT_EX))
        end = start;
    if (!reader_check_tick(reader, &host->host_clock, "start", start) ||
        !reader_check_tick(reader, &host->host_clock, "end", end))
        return false;
    mark->start_ns = clock_ns(&host->host_clock, start);
    mark->end_ns = clock_ns(&host->host_clock, end);
    if (end < start)
        reader_reject(reader, FINDING_BAD_TIME, "end", end, "no less than the start");
    else if (mark->end_ns < host->start_ns)
        reader_skip(reader);
    else
        reader_use(reader);
    return end >= start && mark->end_ns >= host->start_ns;
}

static int decode_mark(void *context, struct reader *reader, const uint8_t *record)
{
    struct marking *marking = context;
    struct strings *strings = marking->dictionary->strings;
    unsigned kind = load_u16(record, KIND_AT), segment = kind == KIND_EXTENDED ? load_u16(record, SEGMENT_AT) : 0;
    struct user_mark mark = {
        .pid = load_u32(record, PID_AT), .thread = load_u32(record, THREAD_AT), .type = load_u32(record, TYPE_AT)};
    if (kind > KIND_EXTENDED) {
        reader_unknown_kind(reader, kind);
        return 0;
    }
    if (!decode_times(reader, record, &mark))
        return 0;
    const char *message = (const char *)record + MESSAGE_AT;
    mark.message = intern_bytes(strings, message, strnlen(message, LONGEST_MESSAGE));
    if (!segment)
        check_formula(reader, string_of(strings, mark.message));
    if (kind != KIND_EXTENDED) {
        mark.category = load_u32(record, CATEGORY_AT);
        mark.payload_type = (int32_t)load_u32(record, PAYLOAD_TYPE_AT);
        mark.payload = load_u64(record, PAYLOAD_AT);
        mark.message_type = (int32_t)load_u32(record, MESSAGE_TYPE_AT);
        return array_add(marking->store, marking->marks, mark);
    }
    mark.is_extended = true;
    mark.id = load_u64(record, ID_AT);
    mark.domain = dictionary_find(marking->dictionary, load_u64(record, DOMAIN_AT));
    if (mark.domain == NO_INDEX)
        mark.domain = intern(strings, "invalid");
    return array_add(marking->store, &marking->segments, (struct segment){.mark = mark, .index = segment});
}

/* A segment whose index repeats begins another mark of the same id. */
static int join_segments(struct marking *marking, struct ledger *ledger)
{
    struct strings *strings = marking->dictionary->strings;
    const struct segment *at = marking->segments.at;
    struct text message = {0};
    uint64_t incomplete = 0;
    int result = 0;
    for (size_t first = 0, end = 1; first < marking->segments.count && !result; first = end++) {
        struct user_mark mark = at[first].mark;
        while (end < marking->segments.count && at[end].mark.id == mark.id && at[end].index > at[end - 1].index)
            end++;
        incomplete += at[end - 1].index != end - first - 1;
        if (end - first > 1) {
            message.length = 0;
            for (size_t i = first; i < end; i++)
                text_add(&message, string_of(strings, at[i].mark.message));
            mark.message = intern(strings, text_string(&message));
        }
        result = message.failed ? -1 : array_add(marking->store, marking->marks, mark);
    }
    text_free(&message);
    if (incomplete)
        ledger_add(ledger, (struct finding){.kind = FINDING_INCOMPLETE_MARK, .count = incomplete},
                   "%" PRIu64 " marks lack a part of their message", incomplete);
    return result;
}

int decode_user_marks(struct folder *host, struct dictionary *dictionary, user_mark_array *marks)
{
    struct store *store = host->capture->store;
    struct marking marking = {.store = store, .dictionary = dictionary, .marks = marks};
    int failed = read_host_records(host, "additional.msproftx", &additional_format, decode_mark, &marking) ||
                 sort_segments(store, marking.segments.at, marking.segments.count) ||
                 join_segments(&marking, &host->ledger) || sort_marks(store, marks->at, marks->count);
    array_free(store, &marking.segments);
    return -failed;
}
