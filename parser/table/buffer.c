#include "parser/table/buffer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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
        *buffer = (struct buffer){.start = start, .cursor = start + used, .end = start + capacity};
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

static uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;
    for (unsigned i = 0; i < exponent; i++)
        power *= 10;
    return power;
}

/* Keeps one decimal. Returns the new end. */
static char *drop_trailing_zeros(const char *point, char *end)
{
    while (end > point + 2 && end[-1] == '0')
        end--;
    return end;
}

/* `fraction` is below `scale`, a power of ten. */
static char *put_decimal(char *cursor, uint64_t whole, uint64_t fraction, uint64_t scale)
{
    char *point = put_uint(cursor, whole);
    if (scale == 1)
        return point;
    /* A leading 1 keeps the fraction's zeros, and the point then takes its place. */
    char *end = put_uint(point, scale + fraction);
    *point = '.';
    return drop_trailing_zeros(point, end);
}

char *put_real_places(char *cursor, double value, unsigned places)
{
    if (fabs(value) >= 1e19) /* too large for 64 bits */
        return put_exponent_form(cursor, value);
    uint64_t scale = power_of_ten(places);
    uint64_t whole = (uint64_t)fabs(value);
    uint64_t fraction = (uint64_t)llround((fabs(value) - (double)whole) * (double)scale);
    if (value < 0 && (whole || fraction))
        *cursor++ = '-';
    return put_decimal(cursor, whole + fraction / scale, fraction % scale, scale);
}

char *put_fixed(char *cursor, int64_t value, unsigned places)
{
    uint64_t scale = power_of_ten(places);
    return put_decimal(put_sign(cursor, value), magnitude(value) / scale, magnitude(value) % scale, scale);
}

char *put_binary_fraction(char *cursor, int64_t value, unsigned bits, enum decimals decimals)
{
    uint64_t mask = ((uint64_t)1 << bits) - 1;
    uint64_t rest = magnitude(value) & mask;
    char *point = put_uint(put_sign(cursor, value), magnitude(value) >> bits);
    if (!rest && decimals == UP_TO_THREE_DECIMALS)
        return point;
    cursor = put_literal(point, ".");
    /* Long division, four digits at a time. It ends after as many decimals as there are bits. */
    do {
        rest *= COUNT_OF(four_digits);
        put_u32(cursor, 0, four_digits[rest >> bits]);
        cursor += sizeof *four_digits;
        rest &= mask;
    } while (rest);
    return drop_trailing_zeros(point, cursor);
}
