/* Interned strings: equal texts get one id, and their bytes never move. One thread adds at a time. */
#ifndef COMMON_STRINGS_H
#define COMMON_STRINGS_H

#include "common/map.h"

typedef uint32_t string_id;

/* The id of "N/A", so that a zeroed record has only unknown texts. */
#define UNKNOWN_TEXT ((string_id)0)

/* So many bytes past a string's end may be read, which lets a short one be copied in one move. */
enum { STRING_PADDING = 32 };

struct string {
    const char *bytes; /* NUL-terminated */
    uint32_t length;
};

struct strings {
    struct store *store;
    ARRAY(struct string) all;
    struct set index;
    char *free_bytes;
    size_t free_count;
};

int strings_init(struct strings *strings, struct store *store);

/* Without memory these give UNKNOWN_TEXT, and the store remembers the failure. */
string_id intern_bytes(struct strings *strings, const char *bytes, size_t length);
string_id intern(struct strings *strings, const char *text);
string_id intern_printf(struct strings *strings, const char *format, ...) PRINTF_LIKE(2);

static inline const char *string_of(const struct strings *strings, string_id id)
{
    return strings->all.at[id].bytes;
}

#endif
