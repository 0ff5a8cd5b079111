#include "parser/table/buffer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The four characters of each number from 0000 to 9999, as one little-endian word. */
#define DIGITS(a, b, c, d) (0x30303030u | (a) | (b) << 8 | (c) << 16 | (d) << 24)
#define TEN(a, b, c)                                                                                    \
    DIGITS(a, b, c, 0), DIGITS(a, b, c, 1), DIGITS(a, b, c, 2), DIGITS(a, b, c, 3), DIGITS(a, b, c, 4), \
        DIGITS(a, b, c, 5), DIGITS(a, b, c, 6), DIGITS(a, b, c, 7), DIGITS(a, b, c, 8), DIGITS(a, b, c, 9)
#define HUNDRED(a, b)                                                                                               \
    TEN(a, b, 0), TEN(a, b, 1), TEN(a, b, 2), TEN(a, b, 3), TEN(a, b, 4), TEN(a, b, 5), TEN(a, b, 6), TEN(a, b, 7), \
        TEN(a, b, 8), TEN(a, b, 9)
#define THOUSAND(a)                                                                                          \
    HUNDRED(a, 0), HUNDRED(a, 1), HUNDRED(a, 2), HUNDRED(a, 3), HUNDRED(a, 4), HUNDRED(a, 5), HUNDRED(a, 6), \
        HUNDRED(a, 7), HUNDRED(a, 8), HUNDRED(a, 9)
const uint32_t four_digits[10000] = {THOUSAND(0), THOUSAND(1), THOUSAND(2), THOUSAND(3), THOUSAND(4),
                                     THOUSAND(5), THOUSAND(6), THOUSAND(7), THOUSAND(8), THOUSAND(9)};

bool buffer_grow(struct buffer *buffer, size_t bytes)
{
    size_t used = (size_t)(buffer->cursor - buffer->start), capacity = 2 * (used + bytes + STRING_PADDING);
    char *start = realloc(buffer->start, capacity);
    if (start)
        *buffer = (struct buffer){start, start + used, start + capacity};
    return start;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->start);
    *buffer = (struct buffer){0};
}

/* printf's decimal point follows the locale of a program that has us as a library. */
static char *put_exponent_form(char *cursor, double value)
{
    char text[NUMBER_BYTES + 8];
    snprintf(text, sizeof text, "%.14e", fabs(value));
    const char *exponent = strchr(text, 'e');
    if (value < 0)
        *cursor++ = '-';
    *cursor++ = text[0];
    *cursor++ = '.';
    return stpcpy(cursor, exponent - 14);
}

char *put_real_places(char *cursor, double value, unsigned places)
{
    if (fabs(value) >= 1e19)
        return put_exponent_form(cursor, value);
    uint32_t scale = 1;
    for (unsigned i = 0; i < places; i++)
        scale *= 10;
    uint64_t whole = (uint64_t)fabs(value), fraction = (uint64_t)llround((fabs(value) - (double)whole) * scale);
    whole += fraction / scale;
    fraction %= scale;
    if (value < 0 && (whole || fraction))
        *cursor++ = '-';
    char *point = put_uint(cursor, whole);
    cursor = put_uint(point, scale + fraction);
    *point = '.';
    while (cursor > point + 2 && cursor[-1] == '0')
        cursor--;
    return cursor - (cursor == point + 1);
}
