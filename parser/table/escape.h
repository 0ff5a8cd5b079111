/* Users' text made safe for each output, and that done once for all interned strings. */
#ifndef PARSER_TABLE_ESCAPE_H
#define PARSER_TABLE_ESCAPE_H

#include "common/strings.h"
#include "common/text.h"

/* All of them replace bytes that are not UTF-8 by U+FFFD. */
enum escape {
    ESCAPE_CSV,         /* quoted where needed, and otherwise verbatim */
    ESCAPE_SPREADSHEET, /* the same, behind an apostrophe if a spreadsheet would run it */
    ESCAPE_JSON,        /* without the enclosing quotes */
    ESCAPE_NONE,
    ESCAPE_KINDS,
};

/* The most bytes that escaping can make of so many. */
#define ESCAPED_BYTES(length) (6 * (length) + 16)

char *put_escaped(char *cursor, const char *bytes, size_t length, enum escape escape);
void text_add_escaped(struct text *text, const char *bytes, size_t length, enum escape escape);
/* An array by string_id, in the store and padded like interned strings. NULL without memory. */
const struct string *escape_all(const struct strings *strings, enum escape escape);

/* Whether a byte is the second or a later one of its character. */
static inline bool is_utf8_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

#endif
