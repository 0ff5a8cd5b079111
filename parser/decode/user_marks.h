/* The host's records of user marks. */
#ifndef PARSER_DECODE_USER_MARKS_H
#define PARSER_DECODE_USER_MARKS_H

#include "parser/decode/dictionary.h"

enum mark_type { MARK_INSTANT, MARK_PUSH_POP, MARK_START_END, MARK_INSTANT_EX, MARK_TYPES };

struct user_mark {
    int64_t start_ns, end_ns;
    uint64_t id; /* of an extended mark: its device ranges have the same */
    uint64_t payload;
    string_id message, domain; /* only an extended mark has a domain */
    uint32_t pid, thread;
    uint32_t type; /* a mark_type, or a number that is not known */
    uint32_t category;
    int32_t payload_type, message_type;
    bool is_extended; /* mstx: it has no category, payload or message type */
};
typedef ARRAY(struct user_mark) user_mark_array;

/* When a stream reached a mark, or ran through a range. A graph that is replayed gives several for one id. */
struct device_range {
    int64_t start_ns, end_ns;
    uint64_t id, model_id;
    string_id message; /* of the host's mark; UNKNOWN_TEXT without one */
    uint32_t task;
    uint16_t stream;
};
typedef ARRAY(struct device_range) device_range_array;

/* Gives them by start, with the segments of long messages joined. Returns -1 without memory. */
int decode_user_marks(struct folder *host, struct dictionary *dictionary, user_mark_array *marks);

#endif
