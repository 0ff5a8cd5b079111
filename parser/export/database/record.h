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

/* Seven bits a byte, the highest first. A ninth byte has eight. */
ALWAYS_INLINE uint8_t *varint_before(uint8_t *end, uint64_t value)
{
    if (value < VARINT_MORE) {
        *--end = (uint8_t)value;
        return end;
    }
    if (!fits_bits(value, 56)) {
        *--end = (uint8_t)value;
        value >>= 8;
        for (int i = 1; i < VARINT_MOST_BYTES; i++, value >>= 7)
            *--end = (uint8_t)value | VARINT_MORE;
        return end;
    }
    *--end = value & (VARINT_MORE - 1);
    while (value >>= 7)
        *--end = (uint8_t)value | VARINT_MORE;
    return end;
}

/* Big-endian. All eight bytes are stored, and those that `width` leaves out are the slack. */
ALWAYS_INLINE uint8_t *bytes_before(uint8_t *end, uint64_t value, size_t width)
{
    put_u64(end - sizeof value, 0, __builtin_bswap64(value));
    return end - width;
}

ALWAYS_INLINE uint8_t *integer_before(uint8_t *end, int64_t value, uint32_t *type)
{
    static const uint8_t types[] = {1, 2, 3, 4, 5, 5, 6, 6}, widths[] = {1, 2, 3, 4, 6, 6, 8, 8};
    if (value == 0 || value == 1) {
        *type = SERIAL_ZERO + (uint32_t)value;
        return end;
    }
    unsigned sign_byte = (unsigned)(63 - __builtin_clrsbll(value)) / 8;
    *type = types[sign_byte];
    return bytes_before(end, (uint64_t)value, widths[sign_byte]);
}

/* SQLite stores a whole real as an integer in every numeric column. A REAL column makes it a real again when read. */
ALWAYS_INLINE uint8_t *real_before(uint8_t *end, double value, uint32_t *type)
{
    if (fabs(value) < 0x1p63 && value == (double)(int64_t)value)
        return integer_before(end, (int64_t)value, type);
    if (isnan(value)) {
        *type = SERIAL_NULL;
        return end;
    }
    *type = SERIAL_REAL;
    return bytes_before(end, load_u64(&value, 0), sizeof value);
}

ALWAYS_INLINE uint8_t *value_before(uint8_t *end, const struct cell *cell, uint32_t *type)
{
    if (cell->kind == CELL_INTEGER)
        return integer_before(end, cell->integer, type);
    if (cell->kind == CELL_REAL)
        return real_before(end, cell->real, type);
    if (cell->kind == CELL_NULL) {
        *type = SERIAL_NULL;
        return end;
    }
    size_t length = strlen(cell->text);
    *type = SERIAL_EMPTY_TEXT + 2 * (uint32_t)length;
    return memcpy(end - length, cell->text, length);
}

/* Texts must be for TEXT columns and numbers for the others, since nothing is converted between the two. */
ALWAYS_INLINE uint8_t *record_before(uint8_t *end, const struct cell *cells, size_t count)
{
    uint32_t types[RECORD_MOST_CELLS];
#pragma GCC unroll 6
    for (size_t i = count; i > 0; i--)
        end = value_before(end, &cells[i - 1], &types[i - 1]);
    const uint8_t *values = end;
#pragma GCC unroll 6
    for (size_t i = count; i > 0; i--)
        end = varint_before(end, types[i - 1]);
    /* The header's length counts its own bytes too. */
    size_t header_bytes = (size_t)(values - end) + 1;
    return varint_before(end, header_bytes + (header_bytes >= VARINT_MORE));
}

#endif
