/* Text off the hot path: a growing buffer, strict number parsing, and "did you mean". */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* Starts as {0}. After a failed allocation, appends do nothing and `failed` stays set: check it once, at the end. */
struct text {
    char *bytes; /* NUL-terminated once anything was appended */
    size_t length, capacity;
    bool failed;
};

/* Makes room for `extra` more bytes and a NUL. Returns where they go, or NULL. */
char *text_reserve(struct text *text, size_t extra);
void text_append(struct text *text, const void *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_free(struct text *text);
/* vsnprintf with a decimal point, whatever the locale of the program that has us as a library. */
int text_format(char *buffer, size_t size, const char *format, va_list arguments) __attribute__((format(printf, 3, 0)));

static inline const char *text_string(const struct text *text)
{
    return text->length ? text->bytes : "";
}

static inline const char *text_or(const char *text, const char *if_null)
{
    return text ? text : if_null;
}

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);

/* The length of the UTF-8 character that `bytes` begins with, or 0 if it is not well formed. */
size_t utf8_length(const char *bytes, size_t available);
/*
 * Copies `length` bytes to `out`, with `replacement` for each byte that is not part of a UTF-8 character, and returns
 * where the copy ends; it adds no NUL. With a replacement of one byte, `out` may be `bytes`.
 */
char *utf8_repair(char *out, const char *bytes, size_t length, const char *replacement);
#define UTF8_REPLACEMENT "\xef\xbf\xbd" /* U+FFFD */
/* 3 if the text begins with a byte-order mark, else 0. */
size_t byte_order_mark(const char *text);

/* Replaces control characters, and bytes that are not UTF-8, by question marks. */
void make_printable(char *text);
/* Whether a spreadsheet would take a cell with this text for a formula. */
bool looks_like_formula(const char *text);

/* The whole string must be decimal digits, and fit. */
bool parse_u64(const char *string, uint64_t *value);
/* Reads decimal digits at *cursor and moves past them. False if there are none, or they do not fit. */
bool scan_u64(const char **cursor, uint64_t *value);
/* A decimal such as "49.999001", times 10^decimals, in any locale. Further digits are rounded. */
bool parse_fixed(const char *string, int decimals, uint64_t *value);

/* Finds the likeliest intended word. Set `typed`, offer every known word, then read `best`, which may stay NULL. */
struct suggestion {
    const char *typed, *best;
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *word);

#endif
