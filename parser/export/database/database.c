#include "parser/export/database/database.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "parser/export/database/database_state.h"

enum {
    ROWS_BETWEEN_CHECKS = 256,
    MOST_TEXT_BYTES = 1 << 29, /* of a row that becomes pages directly; SQLite refuses what it could not read again */
};

static const char misfit[] = "a row does not fit its table";

void database_fail(struct database *database, const char *cause)
{
    if (!database->failed && progress_cancelled(database->outputs->progress))
        error_set(&database->error, "interrupted");
    else if (!database->failed)
        error_set(&database->error, "cannot write %s/%s: %s", database->outputs->folder.text, database->file_name,
                  cause);
    database->failed = true;
}

void database_fail_for_memory(struct database *database)
{
    if (!database->failed && !store_failure(database->store, &database->error))
        error_no_memory(&database->error);
    database->failed = true;
}

/* Notices what the trees only leave behind them, and a request to stop. */
static void look_for_failure(struct database *database)
{
    struct error ignored;
    if (store_failure(database->store, &ignored))
        database_fail_for_memory(database);
    if (database->file->failure)
        database_fail(database, strerror(database->file->failure));
    if (progress_cancelled(database->outputs->progress))
        database_fail(database, "interrupted");
}

/* Made here, so that it gets our permissions and no symbolic link is followed. NULL on failure. */
static struct page_file *create_file(struct outputs *outputs, const char *path)
{
    struct page_file *file = calloc(1, sizeof *file);
    if (!file) {
        error_no_memory(outputs->error);
        return NULL;
    }
    file->fd = file_create(path, outputs->error);
    file->count = 1; /* SQLite's first page */
    if (file->fd >= 0)
        return file;
    free(file);
    return NULL;
}

struct database *database_open(struct outputs *outputs, const char *file_name)
{
    struct store *store = outputs->store;
    struct database *database = store_alloc(store, 1, sizeof *database);
    if (!database) {
        store_failure(store, outputs->error);
        return NULL;
    }
    if (outputs_stage(outputs, file_name, &database->path))
        return NULL;
    database->file = create_file(outputs, database->path.text);
    if (!database->file)
        return NULL;
    database->outputs = outputs;
    database->store = store;
    database->nowhere.database = database;
    database->file_name = store_printf(store, "%s", file_name);
    database->id_of_interned = store_indexes(store, outputs->strings ? outputs->strings->all.count : 0);
    if (!database->file_name || !database->id_of_interned || strings_init(&database->strings, store))
        database_fail_for_memory(database);
    database->string_table = database_table(database, "STRING_IDS", KEY_COLUMN("id"), COLUMN("value", TEXT));
    database_begin_file(database);
    if (!database->failed)
        return database;
    database_close(database, outputs->error);
    return NULL;
}

bool database_failed(const struct database *database)
{
    return database->failed;
}

static bool holds_texts(const struct column *column)
{
    return column->kind == COLUMN_TEXT && !(column->flags & (COLUMN_PRIMARY | COLUMN_NUMERIC));
}

struct database_table *database_declare(struct database *database, const struct form *form)
{
    array_each(known, &database->tables)
        if (strcmp((*known)->name, form->key) == 0)
            return *known;
    struct database_table *table = store_alloc(database->store, 1, sizeof *table);
    struct column *columns = store_alloc(database->store, form->column_count, sizeof *columns);
    if (!table || !columns || array_add(database->store, &database->tables, table)) {
        database_fail_for_memory(database);
        return &database->nowhere;
    }
    table->database = database;
    table->name = form->key;
    table->columns = memcpy(columns, form->columns, form->column_count * sizeof *columns);
    table->column_count = form->column_count;
    while (table->key_column < table->column_count && !(columns[table->key_column].flags & COLUMN_PRIMARY))
        table->key_column++;
    for (size_t i = 0; i < table->column_count; i++)
        table->has_texts |= holds_texts(&columns[i]);
    table->rows.file = table->index.file = database->file;
    table->rows.store = table->index.store = database->store;
    if (table->column_count > RECORD_MOST_CELLS)
        database_fail(database, "a table has too many columns");
    return table;
}

void database_keep(struct database_table *table)
{
    table->made = true;
}

/* The column of that name if it gives an integer back as it was stored, else the count of columns. */
static size_t find_integer_column(const struct database_table *table, const char *name, size_t length)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        bool is_named = strlen(column->key) == length && memcmp(column->key, name, length) == 0;
        if (is_named && !holds_texts(column) && !column_is_real(column))
            return i;
    }
    return table->column_count;
}

static void leave_index_to_sqlite(struct database_table *table)
{
    btree_free(&table->index);
    table->index.column_count = 0;
}

void database_index(struct database_table *table, const char *name, const char *columns)
{
    if (table->index_name && strcmp(table->index_name, name) == 0)
        return;
    table->index_name = name;
    table->index_columns = columns;
    leave_index_to_sqlite(table);
    for (size_t count = 0; count < INDEX_MOST_COLUMNS && !table->row_count; count++) {
        size_t length = strcspn(columns, ",");
        table->indexed[count] = find_integer_column(table, columns, length);
        if (table->indexed[count] == table->column_count)
            return;
        if (!columns[length]) {
            table->index.column_count = count + 1;
            return;
        }
        columns += length + 1;
    }
}

/* Appends the text as valid UTF-8, with its NUL. */
static void append_clean(struct database *database, struct text *texts, const char *text)
{
    text_add_escaped(texts, text, strlen(text), ESCAPE_NONE);
    if (texts->failed)
        database_fail_for_memory(database);
    else
        texts->length++;
}

/* Copies a row, with its texts cleaned into database->texts. False if SQLite would convert one of its cells. */
static bool copy_row(struct database_table *table, const struct cell *cells, struct cell *copies)
{
    struct text *texts = &table->database->texts;
    bool as_declared = true;
    texts->length = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        bool is_text = cells[i].kind == CELL_TEXT;
        as_declared &= is_text == holds_texts(&table->columns[i]) || cells[i].kind == CELL_NULL;
        copies[i] = cells[i];
        if (is_text) {
            copies[i].integer = (int64_t)texts->length;
            append_clean(table->database, texts, cells[i].text);
        }
    }
    return as_declared;
}

/* Gives a row its rowid. False if that does not come after all earlier ones. */
static bool take_rowid(struct database_table *table, const struct cell *cells, int64_t *rowid)
{
    if (table->key_column == table->column_count) {
        *rowid = table->rows.last_rowid + 1;
        return true;
    }
    const struct cell *key = &cells[table->key_column];
    if (key->kind != CELL_INTEGER || (table->row_count && key->integer <= table->rows.last_rowid))
        return false;
    *rowid = key->integer;
    return true;
}

static void leave_row_to_sqlite(struct database_table *table, int64_t rowid, const struct cell *cells)
{
    struct database *database = table->database;
    const struct text *texts = &database->texts;
    if (array_reserve(database->store, &table->left_cells, table->left_cells.count + 1 + table->column_count) ||
        array_reserve(database->store, &table->left_texts, table->left_texts.count + texts->length + 1)) {
        database_fail_for_memory(database);
        return;
    }
    table->left_cells.at[table->left_cells.count++] = SQL_INTEGER(rowid);
    for (size_t i = 0; i < table->column_count; i++) {
        struct cell *cell = &table->left_cells.at[table->left_cells.count++];
        *cell = cells[i];
        if (cell->kind == CELL_TEXT)
            cell->integer += (int64_t)table->left_texts.count;
    }
    memcpy(table->left_texts.at + table->left_texts.count, text_string(texts), texts->length);
    table->left_texts.count += texts->length;
}

static void index_row(struct database_table *table, int64_t rowid, const struct cell *cells)
{
    struct btree_key key = {.rowid = rowid};
    for (size_t i = 0; i < table->index.column_count; i++) {
        const struct cell *cell = &cells[table->indexed[i]];
        if (cell->kind != CELL_INTEGER) {
            leave_index_to_sqlite(table);
            return;
        }
        key.columns[i] = cell->integer;
    }
    btree_add_key(&table->index, &key);
}

static void write_row(struct database_table *table, int64_t rowid, struct cell *cells)
{
    struct database *database = table->database;
    size_t room = RECORD_SLACK + RECORD_MOST_BYTES(table->column_count) + database->texts.length;
    uint8_t *start = (uint8_t *)text_reserve(&database->record, room);
    if (!start) {
        database_fail_for_memory(database);
        return;
    }
    if (table->index.column_count)
        index_row(table, rowid, cells);
    for (size_t i = 0; database->texts.length && i < table->column_count; i++)
        if (cells[i].kind == CELL_TEXT)
            cells[i].text = database->texts.bytes + cells[i].integer;
    if (table->key_column < table->column_count)
        cells[table->key_column] = SQL_NULL; /* the format keeps it as the rowid alone */
    const uint8_t *record = record_before(start + room, cells, table->column_count);
    btree_add_row(&table->rows, rowid, record, (size_t)(start + room - record));
}

/* The short way for the usual row. False if it has a text, or its table could have one. */
static bool write_numbers(struct database_table *table, int64_t rowid, const struct cell *cells)
{
    struct number numbers[RECORD_MOST_CELLS];
    size_t count = table->column_count;
    if (table->has_texts)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (cells[i].kind == CELL_TEXT)
            return false;
        numbers[i] = i == table->key_column ? NULL_NUMBER : number_of(&cells[i]);
    }
    if (table->index.column_count)
        index_row(table, rowid, cells);
    btree_add_numbers(&table->rows, rowid, numbers, count);
    return true;
}

static void add_any_row(struct database_table *table, int64_t rowid, bool ascends, const struct cell *cells)
{
    struct cell copies[RECORD_MOST_CELLS];
    bool as_declared = copy_row(table, cells, copies);
    if (table->database->failed)
        return;
    if (as_declared && ascends && table->database->texts.length <= MOST_TEXT_BYTES)
        write_row(table, rowid, copies);
    else
        leave_row_to_sqlite(table, rowid, copies);
}

void database_append(struct database_table *table, const struct cell *cells, size_t count)
{
    struct database *database = table->database;
    if (count != table->column_count)
        database_fail(database, misfit);
    if (database->failed)
        return;
    int64_t rowid = table->rows.last_rowid;
    bool ascends = take_rowid(table, cells, &rowid);
    if (!ascends || !write_numbers(table, rowid, cells))
        add_any_row(table, rowid, ascends, cells);
    table->rows.last_rowid = rowid;
    table->made = true;
    if (++table->row_count % ROWS_BETWEEN_CHECKS == 0)
        look_for_failure(database);
}

void database_append_bulk(struct database_table *table, int64_t first_key, const struct bulk_rows *rows)
{
    struct database *database = table->database;
    if (!rows->item_count || !rows->rows_per_item)
        return;
    bool has_key = table->key_column < table->column_count;
    if (table->has_texts || (has_key && table->row_count && first_key <= table->rows.last_rowid))
        database_fail(database, misfit);
    if (database->failed)
        return;
    if (has_key)
        table->rows.last_rowid = first_key - 1;
    leave_index_to_sqlite(table);
    btree_add_bulk(&table->rows, rows, table->column_count, database->outputs->jobs, database->outputs->progress);
    table->row_count += rows->item_count * rows->rows_per_item;
    table->made = true;
    if (database->file->failure == EINVAL)
        database_fail(database, misfit);
    look_for_failure(database);
}

/* Texts are cleaned first, since readers look ids up by value and expect to find one. */
struct cell database_string(struct database *database, const char *text)
{
    database->scratch.length = 0;
    append_clean(database, &database->scratch, text);
    if (database->failed)
        return SQL_NULL;
    string_id id = intern(&database->strings, database->scratch.bytes);
    if (id == UNKNOWN_TEXT && strcmp(text, string_of(&database->strings, id)) != 0)
        database_fail_for_memory(database);
    for (; database->strings_written < database->strings.all.count; database->strings_written++)
        database_row(database->string_table, SQL_INTEGER(database->strings_written),
                     SQL_TEXT(string_of(&database->strings, database->strings_written)));
    return SQL_INTEGER(id);
}

struct cell database_interned(struct database *database, string_id id)
{
    uint32_t *known = &database->id_of_interned[id];
    if (*known == NO_INDEX)
        *known = (uint32_t)database_string(database, string_of(database->outputs->strings, id)).integer;
    return SQL_INTEGER(*known);
}

struct database_table *database_strings(struct database *database)
{
    return database->string_table;
}

static void finish_file(struct database *database)
{
    array_each(table, &database->tables) {
        if (!(*table)->made || database->failed)
            continue;
        btree_finish(&(*table)->rows);
        if ((*table)->index.column_count)
            btree_finish(&(*table)->index);
        look_for_failure(database);
    }
    if (database->failed)
        return;
    page_file_finish(database->file);
    look_for_failure(database);
    database_complete_file(database);
}

static void free_table(struct store *store, struct database_table *table)
{
    btree_free(&table->rows);
    btree_free(&table->index);
    array_free(store, &table->left_cells);
    array_free(store, &table->left_texts);
    store_free(store, table->columns);
    store_free(store, table);
}

int database_close(struct database *database, struct error *error)
{
    struct store *store = database->store;
    finish_file(database);
    if (close(database->file->fd))
        database_fail(database, strerror(errno));
    int result = -1;
    if (database->failed)
        *error = database->error;
    else
        result = store_failure(store, error);
    array_each(table, &database->tables)
        free_table(store, *table);
    free(database->file);
    text_free(&database->scratch);
    text_free(&database->texts);
    text_free(&database->record);
    array_free(store, &database->tables);
    set_free(store, &database->strings.index);
    array_free(store, &database->strings.all);
    store_free(store, database->id_of_interned);
    store_free(store, database);
    return result;
}
