#include "parser/table/table.h"

#include <stdlib.h>

/* The vendor cuts a table where a spreadsheet would. */
enum { ROWS_PER_SLICE = 1000000 };

/* What a dialect puts around the cells. Every JSON row begins with a comma, which the first one loses. */
struct layout {
    enum escape escape;
    bool is_json;
    const char *opening, *closing;
    const char *before_row, *before_key, *after_key;
};

static struct layout layout_of(const struct table *table, enum dialect dialect)
{
    if (dialect == VENDOR_CSV)
        return (struct layout){.escape = ESCAPE_CSV};
    if (dialect == PLAIN_CSV || dialect == ANSWER_CSV)
        return (struct layout){.escape = ESCAPE_SPREADSHEET};
    struct layout json = {.escape = ESCAPE_JSON, .is_json = true, .opening = "[", .closing = "\n]\n"};
    if (dialect == TABLE_JSON) {
        json.before_row = ",\n{";
        json.before_key = "";
        json.after_key = ":";
        return json;
    }
    json.before_row = ",\n    {";
    json.before_key = " ";
    json.after_key = ": ";
    json.closing = table->row_count ? "\n  ]" : "]";
    if (table->form.is_record && table->row_count) {
        json.before_row = ",{";
        json.opening = json.closing = "";
    }
    return json;
}

/* A run of a table's rows as a document in one dialect. */
struct table_text {
    const struct table *table;
    enum dialect dialect;
    const struct string *texts;
    size_t first_row, row_count;

    struct string *keys; /* in JSON: what leads each cell */
    size_t number_bytes;
    struct text header;
    struct part rows;
    struct document document;
};

static bool format_rows(const struct part *part, size_t first, size_t end, struct buffer *buffer)
{
    const struct table_text *text = part->context;
    struct row row = {.cursor = buffer->cursor,
                      .dialect = text->dialect,
                      .texts = text->texts,
                      .buffer = buffer,
                      .number_bytes = text->number_bytes};
    char row_end = row_is_csv(&row) ? '\n' : '}';
    for (size_t index = first; index < end && row_room(&row, 0); index++) {
        size_t start = (size_t)(row.cursor - buffer->start);
        row.key = text->keys;
        text->table->write_row(text->table, text->first_row + index, &row);
        if (row.cursor != buffer->start + start)
            row.cursor[-1] = row_end; /* in place of the last cell's comma */
    }
    buffer->cursor = row.cursor;
    return !row.failed;
}

static void add_key(struct text *text, const struct column *column, enum escape escape, bool in_nanoseconds)
{
    size_t start = text->length;
    text_add_escaped(text, column->key, strlen(column->key), escape);
    if (!in_nanoseconds || text->failed)
        return;
    char *unit = strstr(text->bytes + start, "(us)");
    if (!unit && column->kind == COLUMN_TIME && ends_with(text->bytes + start, "_us"))
        unit = text->bytes + text->length - strlen("_us");
    if (unit)
        unit[1] = 'n';
}

/* A CSV file gets a header line; in JSON each cell gets its key, and the first also opens the row. */
static int table_text_make(struct table_text *text, struct store *store)
{
    const struct form *form = &text->table->form;
    struct layout layout = layout_of(text->table, text->dialect);
    struct strings keys; /* interned for the padding that put_string needs */
    text->keys = store_alloc(store, form->column_count, sizeof *text->keys);
    if (!text->texts || !text->keys || (layout.is_json && strings_init(&keys, store)))
        return -1;
    for (size_t i = 0; i < form->column_count; i++) {
        add_key(&text->header, &form->columns[i], layout.escape, text->dialect == PLAIN_CSV);
        if (layout.is_json) {
            const char *before = i ? layout.before_key : layout.before_row;
            string_id key = intern_printf(&keys, "%s\"%s\"%s", before, text_string(&text->header), layout.after_key);
            text->keys[i] = keys.all.at[key];
            text->header.length = 0;
        } else {
            text_add(&text->header, i + 1 < form->column_count ? "," : "\n");
        }
        text->number_bytes += text->keys[i].length + NUMBER_BYTES + STRING_PADDING;
    }
    if (layout.is_json)
        text_add(&text->header, layout.opening);
    text->rows = (struct part){.count = text->row_count, .format = format_rows, .context = text};
    text->document = (struct document){.head = text_string(&text->header),
                                       .tail = layout.closing,
                                       .drop_bytes = layout.is_json,
                                       .parts = &text->rows,
                                       .part_count = 1};
    return text->header.failed ? -1 : 0;
}

static void table_text_free(struct table_text *text, struct store *store)
{
    text_free(&text->header);
    store_free(store, text->keys);
}

static int write_rows(struct outputs *outputs, const char *file_name, struct table_text text)
{
    text.texts = outputs_escaped(outputs, layout_of(text.table, text.dialect).escape);
    int result = table_text_make(&text, outputs->store);
    if (result)
        error_no_memory(outputs->error);
    else
        result = outputs_write(outputs, file_name, &text.document);
    table_text_free(&text, outputs->store);
    return result;
}

int table_write(struct outputs *outputs, const char *file_name, const struct table *table, enum dialect dialect)
{
    return write_rows(outputs, file_name,
                      (struct table_text){.table = table, .dialect = dialect, .row_count = table->row_count});
}

int table_export(struct outputs *outputs, const char *stamp, const struct table *table, enum dialect dialect)
{
    char name[NAME_MAX];
    if (!table->row_count && !table->always)
        return 0;
    if (dialect != VENDOR_CSV || table->row_count <= ROWS_PER_SLICE) {
        snprintf(name, sizeof name, "%s_%s.%s", table->form.key, stamp, dialect == TABLE_JSON ? "json" : "csv");
        return table_write(outputs, name, table, dialect);
    }
    for (size_t first = 0; first < table->row_count; first += ROWS_PER_SLICE) {
        struct table_text slice = {.table = table, .dialect = dialect, .first_row = first};
        slice.row_count = MIN(table->row_count - first, ROWS_PER_SLICE);
        snprintf(name, sizeof name, "%s_slice_%zu_%s.csv", table->form.key, first / ROWS_PER_SLICE, stamp);
        if (write_rows(outputs, name, slice))
            return -1;
    }
    return 0;
}

int table_print(FILE *stream, const struct table *table, const struct strings *strings, enum dialect dialect,
                unsigned jobs)
{
    struct table_text text = {.table = table, .dialect = dialect, .row_count = table->row_count};
    text.texts = escape_all(strings, layout_of(table, dialect).escape);
    int result = table_text_make(&text, strings->store);
    if (!result)
        result = document_print(stream, &text.document, jobs);
    table_text_free(&text, strings->store);
    store_free(strings->store, (void *)text.texts);
    return result;
}

const union value *table_read(struct table_reader *reader, size_t index)
{
    const struct form *form = &reader->table->form;
    if (!reader->values)
        reader->values = calloc(form->column_count, sizeof *reader->values);
    reader->failed |= !reader->values;
    if (reader->failed)
        return NULL;
    reader->texts.cursor = reader->texts.start;
    struct typed_row typed = {.column = form->columns, .value = reader->values, .texts = &reader->texts};
    struct row row = {.dialect = TYPED_VALUES, .texts = reader->strings->all.at, .typed = &typed};
    reader->table->write_row(reader->table, index, &row);
    reader->failed = row.failed || typed.failed;
    if (reader->failed || typed.value == reader->values)
        return NULL;
    for (size_t i = 0; i < form->column_count; i++) {
        union value *value = &reader->values[i];
        if (value->whole < 0 && form->columns[i].kind == COLUMN_TEXT)
            value->text = value->whole == UNKNOWN ? NULL : reader->texts.start - (value->whole + 1);
    }
    return reader->values;
}

void table_reader_free(struct table_reader *reader)
{
    free(reader->values);
    reader->values = NULL;
    buffer_free(&reader->texts);
}
