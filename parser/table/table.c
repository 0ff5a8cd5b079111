#include "parser/table/table.h"

#include <stdio.h>

#include "common/text.h"

/* The vendor cuts a table where a spreadsheet would. */
enum { ROWS_PER_SLICE = 1000000 };

struct table_writing {
    const struct table *table;
    enum dialect dialect;
    const struct string *texts;
    struct string *keys;
    size_t first_row, number_bytes;
};

static const enum escape escapes[] = {
    [VENDOR_CSV] = ESCAPE_CSV, [PLAIN_CSV] = ESCAPE_SPREADSHEET, [TABLE_JSON] = ESCAPE_JSON};

bool row_room(struct row *row, size_t bytes)
{
    row->buffer->cursor = row->cursor;
    row->failed = row->failed || !buffer_room(row->buffer, bytes + row->number_bytes);
    row->cursor = row->buffer->cursor;
    return !row->failed;
}

void cell_real_places(struct row *row, double value, unsigned places)
{
    if (isfinite(value))
        cell_end(row, put_real_places(cell_begin(row), value, places));
    else
        cell_unknown(row);
}

void cell_string(struct row *row, const char *text)
{
    size_t length = strlen(text);
    if (!row_room(row, ESCAPED_BYTES(length)))
        return;
    char *cursor = cell_begin(row);
    *cursor = '"';
    cursor = put_escaped(cursor + (row->dialect == TABLE_JSON), text, length, escapes[row->dialect]);
    *cursor = '"';
    cell_end(row, cursor + (row->dialect == TABLE_JSON));
}

void cell_shapes(struct row *row, string_id id)
{
    struct string text = row->texts[id];
    if (id == UNKNOWN_TEXT || row->dialect == PLAIN_CSV) {
        cell_text(row, id);
        return;
    }
    if (!row_room(row, text.length))
        return;
    bool is_json = row->dialect == TABLE_JSON;
    size_t quoted = !is_json && text.bytes[0] == '"';
    char *cursor = mempcpy(cell_begin(row), is_json ? "\"\\\"" : "\"\"\"", 3);
    cursor = mempcpy(cursor, text.bytes + quoted, text.length - 2 * quoted);
    cell_end(row, mempcpy(cursor, is_json ? "\\\"\"" : "\"\"\"", 3));
}

static bool format_rows(const struct part *part, size_t first, size_t end, struct buffer *buffer)
{
    const struct table_writing *writing = part->context;
    struct row row = {buffer->cursor, writing->dialect, writing->texts, .buffer = buffer,
                      .number_bytes = writing->number_bytes};
    for (size_t index = first; index < end && row_room(&row, 0); index++) {
        size_t start = (size_t)(row.cursor - buffer->start);
        row.key = writing->keys;
        writing->table->write_row(writing->table, writing->first_row + index, &row);
        if (row.cursor != buffer->start + start)
            row.cursor[-1] = writing->dialect == TABLE_JSON ? '}' : '\n';
    }
    buffer->cursor = row.cursor;
    return !row.failed;
}

static void add_title(struct text *text, const char *title, enum dialect dialect)
{
    size_t length = strlen(title);
    char *room = text_reserve(text, ESCAPED_BYTES(length));
    if (!room)
        return;
    *put_escaped(room, title, length, escapes[dialect]) = '\0';
    text->length += strlen(room);
    char *unit = dialect == PLAIN_CSV ? strstr(room, "(us)") : NULL;
    if (unit)
        unit[1] = 'n';
}

/* A CSV file gets a header line; in JSON each cell gets its key, and the first also opens the row. */
static int make_titles(struct store *store, struct table_writing *writing, struct text *head)
{
    const struct table *table = writing->table;
    struct strings keys;
    writing->keys = store_alloc(store, table->column_count, sizeof *writing->keys);
    if (!writing->keys || (writing->dialect == TABLE_JSON && strings_init(&keys, store)))
        return -1;
    for (size_t i = 0; i < table->column_count; i++) {
        add_title(head, table->titles[i], writing->dialect);
        if (writing->dialect == TABLE_JSON) {
            string_id key = intern_printf(&keys, "%s\"%s\":", i ? "" : ",\n{", text_string(head));
            writing->keys[i] = keys.all.at[key];
            head->length = 0;
        } else {
            text_add(head, i + 1 < table->column_count ? "," : "\n");
        }
        writing->number_bytes += writing->keys[i].length + NUMBER_BYTES + STRING_PADDING;
    }
    if (writing->dialect == TABLE_JSON)
        text_add(head, "[");
    return head->failed ? -1 : 0;
}

static int write_rows(struct outputs *outputs, const char *file_name, const struct table *table, enum dialect dialect,
                      size_t first, size_t count)
{
    struct table_writing writing = {table, dialect, outputs_escaped(outputs, escapes[dialect]), .first_row = first};
    struct text head = {0};
    int result = !writing.texts || make_titles(outputs->store, &writing, &head) ? error_no_memory(outputs->error) : 0;
    struct part rows = {count, format_rows, &writing};
    bool is_json = dialect == TABLE_JSON;
    result = result || outputs_write(outputs, file_name,
                                     &(struct document){head.bytes, is_json ? "\n]\n" : "", is_json, &rows, 1});
    text_free(&head);
    store_free(outputs->store, writing.keys);
    return result ? -1 : 0;
}

int table_write(struct outputs *outputs, const char *file_name, const struct table *table, enum dialect dialect)
{
    return write_rows(outputs, file_name, table, dialect, 0, table->row_count);
}

int table_export(struct outputs *outputs, const char *stamp, const struct table *table, enum dialect dialect)
{
    char name[NAME_MAX];
    if (!table->row_count && !table->always)
        return 0;
    if (dialect != VENDOR_CSV || table->row_count <= ROWS_PER_SLICE) {
        snprintf(name, sizeof name, "%s_%s.%s", table->name, stamp, dialect == TABLE_JSON ? "json" : "csv");
        return table_write(outputs, name, table, dialect);
    }
    for (size_t first = 0; first < table->row_count; first += ROWS_PER_SLICE) {
        snprintf(name, sizeof name, "%s_slice_%zu_%s.csv", table->name, first / ROWS_PER_SLICE, stamp);
        if (write_rows(outputs, name, table, dialect, first, MIN(table->row_count - first, ROWS_PER_SLICE)))
            return -1;
    }
    return 0;
}
