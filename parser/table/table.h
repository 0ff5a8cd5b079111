/*
 * A table is declared once: titles, a number of rows, and a function that gives one row's cells by their meaning.
 * Every dialect derives from that. Row functions run on several threads at once.
 */
#ifndef PARSER_TABLE_TABLE_H
#define PARSER_TABLE_TABLE_H

#include <math.h>

#include "parser/capture/clock.h"
#include "parser/table/outputs.h"

enum dialect {
    VENDOR_CSV, /* microseconds, a tab after each instant, names verbatim */
    PLAIN_CSV,  /* integer nanoseconds, with (ns) for (us) in the titles; no name can run as a formula */
    TABLE_JSON, /* an array of objects keyed by title; instants are strings, so that no double rounds them */
};

struct row {
    char *cursor;
    enum dialect dialect;
    const struct string *texts; /* by string_id, escaped for the dialect */
    const struct string *key;   /* in JSON: what leads the next cell */
    struct buffer *buffer;
    size_t number_bytes; /* the room that a row takes without its texts */
    bool failed;
};

struct table {
    const char *name;
    const char *const *titles;
    size_t column_count, row_count;
    /* Gives exactly column_count cells, or none to leave the row out. */
    void (*write_row)(const struct table *table, size_t index, struct row *row);
    const void *context;
    bool always; /* written even with no rows */
};

/* Writes one file of any size. */
int table_write(struct outputs *outputs, const char *file_name, const struct table *table, enum dialect dialect);
/* Writes NAME_STAMP.csv or .json, unless it has no rows; the vendor's dialect in slices of a million rows. */
int table_export(struct outputs *outputs, const char *stamp, const struct table *table, enum dialect dialect);

ALWAYS_INLINE char *cell_begin(struct row *row)
{
    return row->dialect == TABLE_JSON ? put_string(row->cursor, *row->key++) : row->cursor;
}

ALWAYS_INLINE void cell_end(struct row *row, char *cursor)
{
    *cursor = ',';
    row->cursor = cursor + 1;
}

ALWAYS_INLINE void cell_unknown(struct row *row)
{
    char *cursor = cell_begin(row);
    cell_end(row, row->dialect == TABLE_JSON ? put_literal(cursor, "\"N/A\"") : put_literal(cursor, "N/A"));
}

ALWAYS_INLINE void cell_uint(struct row *row, uint64_t value)
{
    cell_end(row, put_uint(cell_begin(row), value));
}

ALWAYS_INLINE void cell_int(struct row *row, int64_t value)
{
    cell_end(row, put_int(cell_begin(row), value));
}

/* Where a column is a number that may be absent. */
static inline void cell_index(struct row *row, uint32_t value)
{
    if (value == NO_INDEX)
        cell_unknown(row);
    else
        cell_uint(row, value);
}

static inline void cell_empty(struct row *row)
{
    cell_end(row, cell_begin(row));
}

/* NAN and infinities are unknown. */
ALWAYS_INLINE void cell_real(struct row *row, double value, enum decimals decimals)
{
    if (isfinite(value))
        cell_end(row, put_real(cell_begin(row), value, decimals));
    else
        cell_unknown(row);
}

/* With more decimals than three. */
void cell_real_places(struct row *row, double value, unsigned places);

/* For a column whose title has (us). NO_TIME is unknown. */
ALWAYS_INLINE void cell_duration(struct row *row, int64_t ns, enum decimals decimals)
{
    if (ns == NO_TIME)
        cell_unknown(row);
    else if (row->dialect == PLAIN_CSV)
        cell_int(row, ns);
    else
        cell_end(row, put_thousandths(cell_begin(row), ns, decimals));
}

/* The same for a computed time. NAN is unknown. */
ALWAYS_INLINE void cell_microseconds(struct row *row, double us, enum decimals decimals)
{
    if (row->dialect == PLAIN_CSV)
        cell_real(row, round(us * 1000), UP_TO_THREE_DECIMALS);
    else
        cell_real(row, us, decimals);
}

/* A wall-clock time, for a column whose title has (us). NO_TIME is unknown. */
ALWAYS_INLINE void cell_instant(struct row *row, int64_t ns)
{
    if (ns == NO_TIME || row->dialect == PLAIN_CSV) {
        cell_duration(row, ns, THREE_DECIMALS);
        return;
    }
    char *cursor = cell_begin(row);
    *cursor = '"';
    cursor = put_thousandths(cursor + (row->dialect == TABLE_JSON), ns, THREE_DECIMALS);
    *cursor = row->dialect == TABLE_JSON ? '"' : '\t';
    cell_end(row, cursor + 1);
}

/* Makes room for a text, keeping that for the rest of the row. */
bool row_room(struct row *row, size_t bytes);

ALWAYS_INLINE void cell_text(struct row *row, string_id id)
{
    struct string text = row->texts[id];
    if (text.length > STRING_PADDING && !row_room(row, text.length))
        return;
    char *cursor = cell_begin(row);
    *cursor = '"';
    cursor = put_string(cursor + (row->dialect == TABLE_JSON), text);
    *cursor = '"';
    cell_end(row, cursor + (row->dialect == TABLE_JSON));
}

/* A text that is not interned; slower. */
void cell_string(struct row *row, const char *text);
/* Tensor shapes, which the vendor's dialects enclose in quotes of their own. */
void cell_shapes(struct row *row, string_id id);

#endif
