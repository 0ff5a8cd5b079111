/* The marks and ranges that users put in their programs (msproftx and mstx), on the host and on a device. */
#ifndef PARSER_MODEL_MARKS_H
#define PARSER_MODEL_MARKS_H

#include "common/strings.h"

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

/* As the vendor's outputs have it; empty if the type is not known. */
static inline const char *mark_type_name(uint32_t type)
{
    static const char *const names[MARK_TYPES] = {"marker", "push/pop", "start/end", "marker_ex"};
    return type < MARK_TYPES ? names[type] : "";
}

/* The connection id of every classic mark in the database. */
#define CLASSIC_MARK_CONNECTION 4000000000u

/* Links an extended mark to its device ranges, in the database and as a flow. */
static inline uint64_t mark_connection_id(uint64_t id)
{
    return CLASSIC_MARK_CONNECTION + 1 + id;
}

struct model;
/* Maps the id of each extended mark to its index. Returns -1 without memory. */
int user_marks_index(const struct model *model, struct map *index);

#endif
