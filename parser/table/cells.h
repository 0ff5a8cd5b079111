/*
 * What a table's row function calls: one function for each cell, chosen by what the cell means. The row's dialect
 * decides what becomes of it: bytes of CSV or JSON, or a typed value. Those that are inline are an export's hot path.
 */
#ifndef PARSER_TABLE_CELLS_H
#define PARSER_TABLE_CELLS_H

#include "parser/capture/clock.h"
#include "parser/table/buffer.h"
#include "parser/table/column.h"

/* The kinds of CSV come first, so that one comparison tells them from the rest. */
enum dialect {
    VENDOR_CSV,   /* microseconds, a tab after each instant, names verbatim */
    PLAIN_CSV,    /* integer nanoseconds, with ns for us in the keys; no name can run as a formula */
    ANSWER_CSV,   /* the same in microseconds */
    TABLE_JSON,   /* the vendor's: an array of objects. Instants are strings, so that no double rounds them */
    ANSWER_JSON,  /* the same, laid out as a member of a larger object */
    PLAIN_JSON,   /* that again, with null for an unknown */
    TYPED_VALUES, /* no text: see struct table_reader */
};

/* Where typed values go. A text that is not interned is copied to `texts`, which may move, so until the row ends
 * `whole` holds its offset, negated and less 1. */
struct typed_row {
    const struct column *column; /* of the next cell */
    union value *value;
    struct buffer *texts;
    bool failed;
};

struct row {
    char *cursor; /* in `buffer` */
    enum dialect dialect;
    const struct string *texts; /* by string_id, escaped for the dialect */
    struct buffer *buffer;
    size_t number_bytes; /* the room that a row takes without its texts */
    bool failed;         /* for lack of memory */

    const struct string *key; /* in JSON: what leads the next cell */
    struct typed_row *typed;  /* with TYPED_VALUES. It is apart so that a row need not leave the registers for it */
};

/* The vendor's dialects keep its placeholders, such as 0 for a number that is not known. */
ALWAYS_INLINE bool row_is_vendors(const struct row *row)
{
    return row->dialect == VENDOR_CSV || row->dialect == TABLE_JSON;
}

/* Makes room for a text, keeping that for the rest of the row. */
bool row_room(struct row *row, size_t bytes);

/* From here to cell_unknown is the inside of the cell functions. */

ALWAYS_INLINE bool row_is_csv(const struct row *row)
{
    return __builtin_expect(row->dialect < TABLE_JSON, true);
}

ALWAYS_INLINE bool row_is_typed(const struct row *row)
{
    return !row_is_csv(row) && row->typed;
}

/* Each converts to the kind of the column. */
void typed_text(struct typed_row *row, const char *text);
void typed_whole(struct typed_row *row, int64_t whole);
void typed_real(struct typed_row *row, double real);
void typed_interned(struct typed_row *row, const char *text);

ALWAYS_INLINE char *cell_begin(struct row *row)
{
    if (row_is_csv(row))
        return row->cursor;
    return put_string(row->cursor, *row->key++);
}

ALWAYS_INLINE void cell_end(struct row *row, char *cursor)
{
    *cursor = ',';
    row->cursor = cursor + 1;
}

ALWAYS_INLINE void cell_unknown(struct row *row)
{
    if (row_is_csv(row))
        cell_end(row, put_literal(row->cursor, "N/A"));
    else if (row_is_typed(row))
        typed_whole(row->typed, UNKNOWN);
    else if (row->dialect == PLAIN_JSON)
        cell_end(row, put_literal(cell_begin(row), "null"));
    else
        cell_end(row, put_literal(cell_begin(row), "\"N/A\""));
}

static inline void cells_unknown(struct row *row, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cell_unknown(row);
}

/* An unknown that a framework's CSV leaves empty. */
static inline void cell_empty(struct row *row)
{
    if (row_is_csv(row))
        cell_end(row, row->cursor);
    else
        cell_unknown(row);
}

ALWAYS_INLINE void cell_uint(struct row *row, uint64_t value)
{
    if (row_is_typed(row))
        typed_whole(row->typed, (int64_t)value);
    else
        cell_end(row, put_uint(cell_begin(row), value));
}

ALWAYS_INLINE void cell_int(struct row *row, int64_t value)
{
    if (row_is_typed(row))
        typed_whole(row->typed, value);
    else
        cell_end(row, put_int(cell_begin(row), value));
}

/* NO_INDEX is unknown. */
static inline void cell_index(struct row *row, uint32_t value)
{
    if (value == NO_INDEX)
        cell_unknown(row);
    else
        cell_uint(row, value);
}

/* NAN and infinities are unknown. */
ALWAYS_INLINE void cell_real(struct row *row, double value, enum decimals decimals)
{
    if (row_is_typed(row))
        typed_real(row->typed, value);
    else if (isfinite(value))
        cell_end(row, put_real(cell_begin(row), value, decimals));
    else
        cell_unknown(row);
}

/* With more decimals than three. */
void cell_real_places(struct row *row, double value, unsigned places);
/* value / 10^places exactly, with at least one decimal. */
void cell_fixed(struct row *row, int64_t value, unsigned places);

/* A size in kilobytes or megabytes, with all the decimals that it has. */
enum size_unit { IN_KILOBYTES = 10, IN_MEGABYTES = 20 }; /* powers of two */
void cell_exact_size(struct row *row, int64_t bytes, enum size_unit unit, enum decimals decimals);

/* For a COLUMN_TIME. NO_TIME is unknown. */
ALWAYS_INLINE void cell_duration(struct row *row, int64_t ns, enum decimals decimals)
{
    if (ns == NO_TIME)
        cell_unknown(row);
    else if (row->dialect == VENDOR_CSV || (row->dialect != PLAIN_CSV && !row_is_typed(row)))
        cell_end(row, put_thousandths(cell_begin(row), ns, decimals));
    else
        cell_int(row, ns);
}

/* The same for a computed time. NAN is unknown. */
ALWAYS_INLINE void cell_microseconds(struct row *row, double us, enum decimals decimals)
{
    if (row->dialect == PLAIN_CSV || row_is_typed(row))
        cell_real(row, round(us * 1000), UP_TO_THREE_DECIMALS);
    else
        cell_real(row, us, decimals);
}

/* For a COLUMN_INSTANT. NO_TIME is unknown. */
ALWAYS_INLINE void cell_instant(struct row *row, int64_t ns)
{
    if (ns != NO_TIME && row->dialect == VENDOR_CSV) {
        /* The tab makes a spreadsheet keep all 19 digits, as text. */
        cell_end(row, put_literal(put_thousandths(row->cursor, ns, THREE_DECIMALS), "\t"));
    } else if (ns != NO_TIME && !row_is_csv(row) && !row_is_typed(row)) {
        char *cursor = put_literal(cell_begin(row), "\"");
        cell_end(row, put_literal(put_thousandths(cursor, ns, THREE_DECIMALS), "\""));
    } else {
        cell_duration(row, ns, THREE_DECIMALS);
    }
}

/* A text that is not interned, which is slower. NULL is unknown. In a column of numbers any text is unknown. */
void cell_string(struct row *row, const char *text);

ALWAYS_INLINE void cell_text(struct row *row, string_id id)
{
    struct string text = row->texts[id];
    if (row_is_csv(row)) {
        if (text.length <= STRING_PADDING || row_room(row, text.length))
            cell_end(row, put_string(row->cursor, text));
    } else if (row_is_typed(row)) {
        typed_interned(row->typed, id == UNKNOWN_TEXT ? NULL : text.bytes);
    } else if (text.length <= STRING_PADDING || row_room(row, text.length)) {
        cell_end(row, put_literal(put_string(put_literal(cell_begin(row), "\""), text), "\""));
    }
}

/* Tensor shapes, which the vendor's dialects enclose in quotes of their own. */
void cell_shapes(struct row *row, string_id id);
/* A device as frameworks name it: NPU:0. */
void cell_npu(struct row *row, int64_t device_id);
/* A stored value, in the usual way for its column. */
enum { STORED_REAL_PLACES = 4 };
void cell_value(struct row *row, const struct column *column, union value value);

#endif
