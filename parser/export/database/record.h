/*
 * A row's values, and their bytes in an SQLite file: https://www.sqlite.org/fileformat2.html#record_format
 *
 * A page fills from its end, so everything here is written backwards: the _before functions take the end of what they
 * write and return its start. They check nothing, and may spoil RECORD_SLACK bytes before that start.
 */
#ifndef PARSER_EXPORT_DATABASE_RECORD_H
#define PARSER_EXPORT_DATABASE_RECORD_H

#include <math.h>

#include "common/map.h"

struct cell {
    enum { CELL_NULL, CELL_INTEGER, CELL_REAL, CELL_TEXT } kind;
    union {
        int64_t integer;
        double real;      /* NAN is NULL */
        const char *text; /* copied; bytes that are not UTF-8 become U+FFFD */
    };
};
#define SQL_NULL ((struct cell){.kind = CELL_NULL})
#define SQL_INTEGER(value) ((struct cell){.kind = CELL_INTEGER, .integer = (int64_t)(value)})
#define SQL_REAL(value) ((struct cell){.kind = CELL_REAL, .real = (value)})
#define SQL_TEXT(value) ((struct cell){.kind = CELL_TEXT, .text = (value)})

enum { RECORD_MOST_CELLS = 256, RECORD_SLACK = 8, VARINT_MOST_BYTES = 9, VARINT_MORE = 0x80 };

/* A record's header has a serial type for each value. Types 1 to 6 are integers of 1, 2, 3, 4, 6 and 8 bytes. */
enum { SERIAL_NULL = 0, SERIAL_REAL = 7, SERIAL_ZERO = 8, SERIAL_ONE = 9, SERIAL_EMPTY_TEXT = 13 };

/* Room for a record, apart from the bytes of its texts. The header's own length takes up to two bytes. */
#define RECORD_MOST_BYTES(cell_count) (2 + (cell_count) * (1 + sizeof(int64_t)))

/* Big-endian. All eight bytes are stored, and those that `width` leaves out are the slack. */
ALWAYS_INLINE uint8_t *bytes_before(uint8_t *end, uint64_t value, size_t width)
{
    put_u64(end - sizeof value, 0, __builtin_bswap64(value));
    return end - width;
}

/* Seven bits a byte, the highest first. A ninth byte has eight. */
ALWAYS_INLINE uint8_t *varint_before(uint8_t *end, uint64_t value)
{
    if (value < VARINT_MORE) {
        *--end = (uint8_t)value;
        return end;
    }
    if (fits_bits(value, 28)) {
        /* Nearly every rowid. Adding a number's upper bits to it again moves them up by one. */
        value += value & ~(uint64_t)0x7f;
        value += value & ~(uint64_t)0x7fff;
        value += value & ~(uint64_t)0x7fffff;
        size_t width = (size_t)(63 - __builtin_clzll(value)) / 8 + 1;
        return bytes_before(end, value | VARINT_MORE * 0x01010100u, width);
    }
    bool has_ninth = !fits_bits(value, 56);
    *--end = has_ninth ? (uint8_t)value : value & (VARINT_MORE - 1);
    value >>= has_ninth ? 8 : 7;
    for (int count = 1; value || (has_ninth && count < VARINT_MOST_BYTES); count++, value >>= 7)
        *--end = (uint8_t)value | VARINT_MORE;
    return end;
}

/* A number or NULL as a record holds it. One that many rows share is best made once. */
struct number {
    uint64_t bits;
    uint32_t type, width;
};
#define NULL_NUMBER ((struct number){.type = SERIAL_NULL})

ALWAYS_INLINE struct number integer_number(int64_t value)
{
    static const uint8_t types[] = {1, 2, 3, 4, 5, 5, 6, 6}, widths[] = {1, 2, 3, 4, 6, 6, 8, 8};
    if (value == 0 || value == 1)
        return (struct number){.type = SERIAL_ZERO + (uint32_t)value};
    unsigned sign_byte = (unsigned)(63 - __builtin_clrsbll(value)) / 8;
    return (struct number){.bits = (uint64_t)value, .type = types[sign_byte], .width = widths[sign_byte]};
}

/* SQLite stores a whole real as an integer in every numeric column. A REAL column makes it a real again when read. */
ALWAYS_INLINE struct number real_number(double value)
{
    if (fabs(value) < 0x1p63 && value == (double)(int64_t)value)
        return integer_number((int64_t)value);
    if (isnan(value))
        return NULL_NUMBER;
    return (struct number){.bits = load_u64(&value, 0), .type = SERIAL_REAL, .width = sizeof value};
}

/* Of a cell that is no text. */
ALWAYS_INLINE struct number number_of(const struct cell *cell)
{
    if (cell->kind == CELL_INTEGER)
        return integer_number(cell->integer);
    if (cell->kind == CELL_REAL)
        return real_number(cell->real);
    return NULL_NUMBER;
}

/* A header begins with its length, which counts its own bytes too. */
ALWAYS_INLINE uint8_t *header_length_before(uint8_t *end, size_t type_bytes)
{
    return varint_before(end, type_bytes + (type_bytes + 1 < VARINT_MORE ? 1 : 2));
}

/* A record without texts, as most are. */
ALWAYS_INLINE uint8_t *numbers_before(uint8_t *end, const struct number *numbers, size_t count)
{
#pragma GCC unroll 6
    for (size_t i = count; i > 0; i--)
        end = bytes_before(end, numbers[i - 1].bits, numbers[i - 1].width);
#pragma GCC unroll 6
    for (size_t i = count; i > 0; i--)
        *--end = (uint8_t)numbers[i - 1].type;
    return header_length_before(end, count);
}

/* Any record. Texts must be for TEXT columns and numbers for the others, since nothing is converted between the two. */
static inline uint8_t *record_before(uint8_t *end, const struct cell *cells, size_t count)
{
    uint64_t types[RECORD_MOST_CELLS];
    for (size_t i = count; i-- > 0;) {
        if (cells[i].kind == CELL_TEXT) {
            size_t length = strlen(cells[i].text);
            types[i] = SERIAL_EMPTY_TEXT + 2 * length;
            end = memcpy(end - length, cells[i].text, length);
        } else {
            struct number number = number_of(&cells[i]);
            types[i] = number.type;
            end = bytes_before(end, number.bits, number.width);
        }
    }
    const uint8_t *values = end;
    for (size_t i = count; i-- > 0;)
        end = varint_before(end, types[i]);
    return header_length_before(end, (size_t)(values - end));
}

#endif
