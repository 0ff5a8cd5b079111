#include "parser/export/database/database.h"

#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* One INSERT of many rows takes a third of the time of an INSERT for each; longer ones gain nothing more. */
    BATCH_CELLS = 256,
    INSTRUCTIONS_BETWEEN_CHECKS = 100000,
};

/* The file is private until it is whole, so it needs no journal and no locks, which some cluster file systems lack. */
static const char vfs[] = "unix-none";
static const char settings[] = "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "
                               "PRAGMA cache_size = -4096; PRAGMA temp_store = FILE; BEGIN";

struct database_table {
    struct database *database;
    const char *name, *index_name, *index_columns;
    struct text columns; /* as in CREATE TABLE */
    size_t column_count, cell_count;
    bool made;
    sqlite3_stmt *insert_batch;
    struct text texts;              /* of the pending cells, each with its NUL */
    struct cell cells[BATCH_CELLS]; /* pending; a text cell holds its offset in `texts` */
};

struct database {
    const struct outputs *outputs;
    struct store *store;
    const char *file_name;
    sqlite3 *connection;
    bool failed;
    struct error error;
    ARRAY(struct database_table *) tables;
    struct database_table nowhere; /* stands in for a table after a failure */
    struct database_table *string_table;
    struct strings strings;
    string_id strings_written;
    uint32_t *id_of_interned; /* NO_INDEX until used */
    struct text scratch;
};

static void fail(struct database *database, const char *cause)
{
    if (!database->failed && progress_cancelled(database->outputs->progress))
        error_set(&database->error, "interrupted");
    else if (!database->failed)
        error_set(&database->error, "cannot write %s/%s: %s", database->outputs->folder.text, database->file_name,
                  cause);
    database->failed = true;
}

static void fail_for_memory(struct database *database)
{
    if (!database->failed && !store_failure(database->store, &database->error))
        error_no_memory(&database->error);
    database->failed = true;
}

static void check(struct database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_DONE)
        return;
    int cause = 0;
    if (code == SQLITE_IOERR)
        sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    fail(database, cause ? strerror(cause) : sqlite3_errmsg(database->connection));
}

static int is_cancelled(void *context)
{
    return progress_cancelled(((struct database *)context)->outputs->progress);
}

/* Runs the statements and frees them. */
static void execute(struct database *database, char *sql)
{
    if (!sql)
        fail_for_memory(database);
    if (!database->failed)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
    sqlite3_free(sql);
}

static void connect_to(struct database *database, const char *path)
{
    /* A relative path could begin with "file:", and be read as a URI. */
    char *name = sqlite3_mprintf("%s%s", *path == '/' ? "" : "./", path);
    int code = SQLITE_NOMEM;
    if (name)
        code = sqlite3_open_v2(name, &database->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs);
    sqlite3_free(name);
    if (code == SQLITE_CANTOPEN)
        fail(database, "SQLite cannot open it; it takes absolute paths of up to about 500 bytes");
    check(database, code);
    execute(database, sqlite3_mprintf("%s", settings));
    if (!database->failed)
        sqlite3_progress_handler(database->connection, INSTRUCTIONS_BETWEEN_CHECKS, is_cancelled, database);
}

struct database *database_open(struct outputs *outputs, const char *file_name)
{
    struct path path;
    if (outputs_stage(outputs, file_name, &path))
        return NULL;
    /* Made here, so that it gets our permissions and no symbolic link is followed. */
    int fd = file_create(path.text, outputs->error);
    if (fd < 0)
        return NULL;
    close(fd);
    struct store *store = outputs->store;
    struct database *database = store_alloc(store, 1, sizeof *database);
    if (!database) {
        store_failure(store, outputs->error);
        return NULL;
    }
    database->outputs = outputs;
    database->store = store;
    database->nowhere.database = database;
    database->file_name = store_printf(store, "%s", file_name);
    database->id_of_interned = store_indexes(store, outputs->strings ? outputs->strings->all.count : 0);
    if (!database->file_name || !database->id_of_interned || strings_init(&database->strings, store))
        fail_for_memory(database);
    database->string_table = database_table(database, "STRING_IDS", KEY_COLUMN("id"), COLUMN("value", TEXT));
    connect_to(database, path.text);
    if (!database->failed)
        return database;
    database_close(database, outputs->error);
    return NULL;
}

bool database_failed(const struct database *database)
{
    return database->failed;
}

static const char *declared_type(const struct column *column)
{
    if (column->flags & COLUMN_PRIMARY)
        return "INTEGER PRIMARY KEY";
    if (column->flags & COLUMN_NUMERIC)
        return "NUMERIC";
    if (column->kind == COLUMN_TEXT)
        return "TEXT";
    return column_is_real(column) ? "REAL" : "INTEGER";
}

struct database_table *database_declare(struct database *database, const struct form *form)
{
    array_each(known, &database->tables)
        if (strcmp((*known)->name, form->key) == 0)
            return *known;
    struct database_table *table = store_alloc(database->store, 1, sizeof *table);
    if (!table || array_add(database->store, &database->tables, table)) {
        fail_for_memory(database);
        return &database->nowhere;
    }
    *table = (struct database_table){.database = database, .name = form->key, .column_count = form->column_count};
    for (size_t i = 0; i < form->column_count; i++)
        text_printf(&table->columns, "%s%s %s", i ? ", " : "", form->columns[i].key, declared_type(&form->columns[i]));
    if (table->columns.failed)
        fail_for_memory(database);
    return table;
}

void database_keep(struct database_table *table)
{
    if (!table->made && !table->database->failed)
        execute(table->database, sqlite3_mprintf("CREATE TABLE %s (%s)", table->name, table->columns.bytes));
    table->made = true;
}

void database_index(struct database_table *table, const char *name, const char *columns)
{
    table->index_name = name;
    table->index_columns = columns;
}

/* An INSERT for as many cells as are pending. OR FAIL spares SQLite a journal for undoing the statement. */
static sqlite3_stmt *prepare_insert(struct database_table *table)
{
    struct text sql = {0};
    text_printf(&sql, "INSERT OR FAIL INTO %s VALUES (?", table->name);
    for (size_t i = 1; i < table->cell_count; i++)
        text_add(&sql, i % table->column_count ? ",?" : "),(?");
    text_add(&sql, ")");
    sqlite3_stmt *insert = NULL;
    if (sql.failed)
        fail_for_memory(table->database);
    else
        check(table->database, sqlite3_prepare_v2(table->database->connection, sql.bytes, -1, &insert, NULL));
    text_free(&sql);
    return insert;
}

static int bind_cell(sqlite3_stmt *insert, int number, struct cell cell, const char *texts)
{
    if (cell.kind == CELL_INTEGER)
        return sqlite3_bind_int64(insert, number, cell.integer);
    if (cell.kind == CELL_REAL)
        return sqlite3_bind_double(insert, number, cell.real);
    if (cell.kind == CELL_TEXT)
        return sqlite3_bind_text(insert, number, texts + cell.integer, -1, SQLITE_STATIC);
    return sqlite3_bind_null(insert, number);
}

static void flush(struct database_table *table)
{
    struct database *database = table->database;
    database_keep(table);
    if (is_cancelled(database))
        fail(database, "interrupted");
    if (!table->insert_batch && !database->failed)
        table->insert_batch = prepare_insert(table);
    if (database->failed)
        return;
    int code = SQLITE_OK;
    for (size_t i = 0; i < table->cell_count && code == SQLITE_OK; i++)
        code = bind_cell(table->insert_batch, (int)i + 1, table->cells[i], table->texts.bytes);
    if (code == SQLITE_OK)
        code = sqlite3_step(table->insert_batch);
    check(database, code);
    sqlite3_reset(table->insert_batch);
    table->cell_count = table->texts.length = 0;
}

/* Appends the text as valid UTF-8, with its NUL. */
static void append_clean(struct database *database, struct text *texts, const char *text)
{
    text_add_escaped(texts, text, strlen(text), ESCAPE_NONE);
    if (texts->failed)
        fail_for_memory(database);
    else
        texts->length++;
}

void database_append(struct database_table *table, const struct cell *cells, size_t count)
{
    if (count != table->column_count || count > BATCH_CELLS)
        fail(table->database, "a row does not fit its table");
    if (table->database->failed)
        return;
    for (size_t i = 0; i < count; i++) {
        struct cell *cell = &table->cells[table->cell_count++];
        *cell = cells[i];
        if (cell->kind == CELL_TEXT) {
            cell->integer = (int64_t)table->texts.length;
            append_clean(table->database, &table->texts, cells[i].text);
        }
    }
    if (table->cell_count + count > BATCH_CELLS)
        flush(table);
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
        fail_for_memory(database);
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

static void close_table(struct database_table *table)
{
    sqlite3_finalize(table->insert_batch);
    table->insert_batch = NULL;
    if (table->cell_count)
        flush(table);
    sqlite3_finalize(table->insert_batch);
    if (table->made && table->index_name)
        execute(table->database,
                sqlite3_mprintf("CREATE INDEX %s ON %s (%s)", table->index_name, table->name, table->index_columns));
    text_free(&table->columns);
    text_free(&table->texts);
    store_free(table->database->store, table);
}

int database_close(struct database *database, struct error *error)
{
    struct store *store = database->store;
    array_each(table, &database->tables)
        close_table(*table);
    execute(database, sqlite3_mprintf("COMMIT"));
    sqlite3_close(database->connection);
    int result = -1;
    if (database->failed)
        *error = database->error;
    else
        result = store_failure(store, error);
    text_free(&database->scratch);
    array_free(store, &database->tables);
    set_free(store, &database->strings.index);
    array_free(store, &database->strings.all);
    store_free(store, database->id_of_interned);
    store_free(store, database);
    return result;
}
