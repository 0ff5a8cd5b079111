/*
 * The hot path of every text output: a byte buffer, and numbers printed without printf. The put_ functions write at a
 * cursor and return the new one. They check nothing: call buffer_room first, with NUMBER_BYTES for each number.
 */
#ifndef PARSER_TABLE_BUFFER_H
#define PARSER_TABLE_BUFFER_H

#include "common/strings.h"

enum { NUMBER_BYTES = 32 };

/* Starts as {0}. */
struct buffer {
    char *start, *cursor, *end;
};

bool buffer_grow(struct buffer *buffer, size_t bytes);
void buffer_free(struct buffer *buffer);

/* False without memory. */
static inline bool buffer_room(struct buffer *buffer, size_t bytes)
{
    return (size_t)(buffer->end - buffer->cursor) >= bytes + STRING_PADDING || buffer_grow(buffer, bytes);
}

#define put_literal(cursor, literal) ((char *)memcpy(cursor, "" literal, sizeof(literal) - 1) + sizeof(literal) - 1)

/* For interned strings only, which are padded. */
static inline char *put_string(char *cursor, struct string string)
{
    if (string.length <= STRING_PADDING)
        memcpy(cursor, string.bytes, STRING_PADDING);
    else
        memcpy(cursor, string.bytes, string.length);
    return cursor + string.length;
}

/* The four characters of each number from 0000 to 9999, as one little-endian word. */
extern const uint32_t four_digits[10000];

static inline char *put_eight_digits(char *cursor, uint32_t value)
{
    put_u32(cursor, 0, four_digits[value / 10000]);
    put_u32(cursor, 4, four_digits[value % 10000]);
    return cursor + 8;
}

/*
 * Below 10^8, without leading zeros. Those are the low bytes of the word, and masking leaves a digit's value, so the
 * trailing zero bits count them. The added bit keeps the last digit of 0.
 */
static inline char *put_short_uint(char *cursor, uint32_t value)
{
    uint64_t digits = four_digits[value / 10000] | (uint64_t)four_digits[value % 10000] << 32;
    unsigned zeros = (unsigned)__builtin_ctzll((digits & 0x0f0f0f0f0f0f0f0f) | 1ull << 56) / 8;
    put_u64(cursor, 0, digits >> 8 * zeros);
    return cursor + 8 - zeros;
}

static inline char *put_long_uint(char *cursor, uint64_t value)
{
    const uint64_t e8 = 100000000;
    if (value < e8)
        return put_short_uint(cursor, (uint32_t)value);
    uint64_t high = value / e8;
    if (high < e8)
        cursor = put_short_uint(cursor, (uint32_t)high);
    else
        cursor = put_eight_digits(put_short_uint(cursor, (uint32_t)(high / e8)), (uint32_t)(high % e8));
    return put_eight_digits(cursor, (uint32_t)(value - high * e8));
}

ALWAYS_INLINE char *put_uint(char *cursor, uint64_t value)
{
    if (value < 10000) {
        uint32_t digits = four_digits[value];
        unsigned zeros = (unsigned)__builtin_ctz((digits & 0x0f0f0f0f) | 1u << 24) / 8;
        put_u32(cursor, 0, digits >> 8 * zeros);
        return cursor + 4 - zeros;
    }
    return put_long_uint(cursor, value);
}

static inline uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Without a branch: the minus is always written, and kept only for a negative value. */
static inline char *put_sign(char *cursor, int64_t value)
{
    *cursor = '-';
    return cursor + (value < 0);
}

static inline char *put_int(char *cursor, int64_t value)
{
    return put_uint(put_sign(cursor, value), magnitude(value));
}

/* How a number with three decimals ends: 1.500 and 2.000, 1.5 and 2.0, or 1.5 and 2. */
enum decimals { THREE_DECIMALS, ONE_TO_THREE_DECIMALS, UP_TO_THREE_DECIMALS };

/* value / 1000; nanoseconds come out as microseconds. */
ALWAYS_INLINE char *put_thousandths(char *cursor, int64_t value, enum decimals decimals)
{
    uint64_t size = magnitude(value);
    cursor = put_uint(put_sign(cursor, value), size / 1000);
    uint32_t digits = four_digits[size % 1000];
    put_u32(cursor, 0, digits ^ ('0' ^ '.')); /* the first of the four digits is 0, and becomes the point */
    if (decimals == THREE_DECIMALS)
        return cursor + 4;
    if (decimals == UP_TO_THREE_DECIMALS && size % 1000 == 0)
        return cursor;
    /* Trailing zeros are the high bytes of the word. The added bit keeps the first decimal. */
    return cursor + 4 - __builtin_clz((digits & 0x0f0f0f0f) | 1u << 8) / 8;
}

/* Rounded to `places` decimals, at most 9, of which trailing zeros are dropped but one. Finite values only. */
char *put_real_places(char *cursor, double value, unsigned places);
/* value / 10^places exactly, likewise. */
char *put_fixed(char *cursor, int64_t value, unsigned places);
/* value / 2^bits exactly, for at most 20 bits. A whole number ends in ".0" unless UP_TO_THREE_DECIMALS is given. */
char *put_binary_fraction(char *cursor, int64_t value, unsigned bits, enum decimals decimals);

/* Rounded to three decimals. Finite values only. */
ALWAYS_INLINE char *put_real(char *cursor, double value, enum decimals decimals)
{
    if (value == 0) { /* as all the columns of an idle PMU side are */
        static const size_t lengths[] = {[THREE_DECIMALS] = 5, [ONE_TO_THREE_DECIMALS] = 3, [UP_TO_THREE_DECIMALS] = 1};
        memcpy(cursor, "0.000", lengths[THREE_DECIMALS]);
        return cursor + lengths[decimals];
    }
    if (value > -1e12 && value < 1e12)
        return put_thousandths(cursor, (int64_t)(value * 1000 + (value < 0 ? -0.5 : 0.5)), decimals);
    return put_real_places(cursor, value, 3);
}

#endif
