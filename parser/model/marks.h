/* The marks and ranges that users put in their programs (msproftx and mstx), on the host and on a device. */
#ifndef PARSER_MODEL_MARKS_H
#define PARSER_MODEL_MARKS_H

#include "parser/decode/user_marks.h"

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
