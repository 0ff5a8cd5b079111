#include "parser/table/cells.h"

#include <stdio.h>

#include "parser/table/escape.h"

bool row_room(struct row *row, size_t bytes)
{
    row->buffer->cursor = row->cursor;
    row->failed = row->failed || !buffer_room(row->buffer, bytes + row->number_bytes);
    row->cursor = row->buffer->cursor;
    return !row->failed;
}

static void give(struct typed_row *row, union value value)
{
    *row->value++ = value;
    row->column++;
}

void typed_text(struct typed_row *row, const char *text)
{
    size_t size = strlen(text) + 1;
    row->failed = row->failed || !buffer_room(row->texts, size);
    if (row->column->kind != COLUMN_TEXT || strcmp(text, "N/A") == 0 || row->failed) {
        typed_whole(row, UNKNOWN);
        return;
    }
    give(row, WHOLE(-(row->texts->cursor - row->texts->start) - 1));
    row->texts->cursor = mempcpy(row->texts->cursor, text, size);
}

void typed_interned(struct typed_row *row, const char *text)
{
    if (text && row->column->kind == COLUMN_TEXT)
        give(row, TEXT(text));
    else
        typed_whole(row, UNKNOWN);
}

void typed_whole(struct typed_row *row, int64_t whole)
{
    char digits[NUMBER_BYTES];
    if (column_is_real(row->column)) {
        give(row, REAL(whole == UNKNOWN ? NAN : (double)whole));
    } else if (row->column->kind == COLUMN_TEXT && whole != UNKNOWN) {
        *put_int(digits, whole) = '\0';
        typed_text(row, digits);
    } else {
        give(row, WHOLE(whole));
    }
}

void typed_real(struct typed_row *row, double real)
{
    if (column_is_real(row->column))
        give(row, REAL(real));
    else if (row->column->kind != COLUMN_TEXT && fabs(real) < 0x1p53 && real == (double)(int64_t)real)
        give(row, WHOLE(real)); /* as most are, which spares them two calls */
    else if (fabs(real) < (double)INT64_MAX)
        typed_whole(row, llround(real));
    else
        typed_whole(row, UNKNOWN);
}

void cell_real_places(struct row *row, double value, unsigned places)
{
    if (row_is_typed(row))
        typed_real(row->typed, value);
    else if (isfinite(value))
        cell_end(row, put_real_places(cell_begin(row), value, places));
    else
        cell_unknown(row);
}

void cell_fixed(struct row *row, int64_t value, unsigned places)
{
    if (row_is_typed(row))
        typed_real(row->typed, (double)value / pow(10, places));
    else
        cell_end(row, put_fixed(cell_begin(row), value, places));
}

void cell_exact_size(struct row *row, int64_t bytes, enum size_unit unit, enum decimals decimals)
{
    if (row_is_typed(row))
        typed_real(row->typed, ldexp((double)bytes, -(int)unit));
    else
        cell_end(row, put_binary_fraction(cell_begin(row), bytes, unit, decimals));
}

void cell_string(struct row *row, const char *text)
{
    if (!text) {
        cell_unknown(row);
        return;
    }
    if (row_is_typed(row)) {
        typed_text(row->typed, text);
        return;
    }
    size_t length = strlen(text);
    if (!row_room(row, ESCAPED_BYTES(length)))
        return;
    if (row_is_csv(row)) {
        enum escape escape = row->dialect == VENDOR_CSV ? ESCAPE_CSV : ESCAPE_SPREADSHEET;
        cell_end(row, put_escaped(row->cursor, text, length, escape));
        return;
    }
    char *cursor = put_literal(cell_begin(row), "\"");
    cell_end(row, put_literal(put_escaped(cursor, text, length, ESCAPE_JSON), "\""));
}

void cell_shapes(struct row *row, string_id id)
{
    struct string text = row->texts[id];
    if (id == UNKNOWN_TEXT || !row_is_vendors(row)) {
        cell_text(row, id);
        return;
    }
    if (!row_room(row, text.length))
        return;
    if (!row_is_csv(row)) {
        char *cursor = put_literal(cell_begin(row), "\"\\\"");
        cell_end(row, put_literal(put_string(cursor, text), "\\\"\""));
        return;
    }
    /* A text with a comma has CSV's quotes already, and must not get them twice. */
    size_t quotes = text.bytes[0] == '"';
    char *cursor = put_literal(row->cursor, "\"\"\"");
    cursor = mempcpy(cursor, text.bytes + quotes, text.length - 2 * quotes);
    cell_end(row, put_literal(cursor, "\"\"\""));
}

void cell_npu(struct row *row, int64_t device_id)
{
    if (row_is_csv(row)) {
        cell_end(row, put_int(put_literal(row->cursor, "NPU:"), device_id));
        return;
    }
    char name[NUMBER_BYTES];
    *put_int(put_literal(name, "NPU:"), device_id) = '\0';
    cell_string(row, name);
}

static void cell_object(struct row *row, const char *json)
{
    size_t length = strlen(json);
    if (row_room(row, length))
        cell_end(row, mempcpy(cell_begin(row), json, length));
}

static void cell_exact_real(struct row *row, double value)
{
    char *cursor = cell_begin(row);
    cell_end(row, cursor + snprintf(cursor, NUMBER_BYTES, EXACT_REAL_FORMAT, value));
}

void cell_value(struct row *row, const struct column *column, union value value)
{
    if (!value_is_known(column, value) && column->flags & COLUMN_EXACT)
        cell_empty(row);
    else if (!value_is_known(column, value))
        cell_unknown(row);
    else if (column->flags & COLUMN_EXACT && column_is_real(column) && !row_is_typed(row))
        cell_exact_real(row, value.real);
    else if (column->flags & COLUMN_OBJECT && (row->dialect == ANSWER_JSON || row->dialect == PLAIN_JSON))
        cell_object(row, value.text);
    else if (column->kind == COLUMN_TEXT)
        cell_string(row, value.text);
    else if (column_is_real(column))
        cell_real_places(row, value.real, STORED_REAL_PLACES);
    else if (column->kind == COLUMN_TIME)
        cell_duration(row, value.whole, THREE_DECIMALS);
    else if (column->kind == COLUMN_INSTANT)
        cell_instant(row, value.whole);
    else
        cell_int(row, value.whole);
}
