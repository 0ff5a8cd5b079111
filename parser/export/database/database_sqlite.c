/*
 * SQLite's part of a new file. It never has the file open while we write pages, so its cache cannot go stale: it writes
 * the first page before ours, and the schema after them. The tables that it makes then are empty, and have one page
 * each, which the roots of our trees replace.
 */
#include <sqlite3.h>

#include "parser/export/database/database_state.h"

enum { INSTRUCTIONS_BETWEEN_CHECKS = 100000 };

/* The file is private until it is whole, so it needs no journal and no locks, which some cluster file systems lack. */
static const char vfs[] = "unix-none";
static const char settings[] = "PRAGMA page_size = %d; PRAGMA auto_vacuum = NONE; PRAGMA journal_mode = OFF; "
                               "PRAGMA synchronous = OFF; PRAGMA cache_size = -4096; PRAGMA temp_store = FILE; BEGIN";

/* One transaction. */
struct session {
    struct database *database;
    sqlite3 *connection;
};

static void check(struct session *session, int code)
{
    if (code == SQLITE_OK || code == SQLITE_DONE || code == SQLITE_ROW)
        return;
    int cause = 0;
    if (code == SQLITE_IOERR)
        sqlite3_file_control(session->connection, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    database_fail(session->database, cause ? strerror(cause) : sqlite3_errmsg(session->connection));
}

static int is_cancelled(void *context)
{
    return progress_cancelled(((struct database *)context)->outputs->progress);
}

/* Runs the statements and frees them. */
static void execute(struct session *session, char *sql)
{
    if (!sql)
        database_fail_for_memory(session->database);
    if (!session->database->failed)
        check(session, sqlite3_exec(session->connection, sql, NULL, NULL, NULL));
    sqlite3_free(sql);
}

/* Frees the statement's text. NULL on failure. */
static sqlite3_stmt *prepare(struct session *session, char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (!sql)
        database_fail_for_memory(session->database);
    if (!session->database->failed)
        check(session, sqlite3_prepare_v2(session->connection, sql, -1, &statement, NULL));
    sqlite3_free(sql);
    return statement;
}

static struct session session_begin(struct database *database)
{
    struct session session = {.database = database};
    if (database->failed)
        return session;
    /* A relative path could begin with "file:", and be read as a URI. */
    const char *path = database->path.text;
    char *name = sqlite3_mprintf("%s%s", *path == '/' ? "" : "./", path);
    int code = SQLITE_NOMEM;
    if (name)
        code = sqlite3_open_v2(name, &session.connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs);
    sqlite3_free(name);
    if (code == SQLITE_CANTOPEN)
        database_fail(database, "SQLite cannot open it; it takes absolute paths of up to about 500 bytes");
    check(&session, code);
    execute(&session, sqlite3_mprintf(settings, PAGE_BYTES));
    if (!database->failed)
        sqlite3_progress_handler(session.connection, INSTRUCTIONS_BETWEEN_CHECKS, is_cancelled, database);
    return session;
}

static void session_end(struct session *session)
{
    execute(session, sqlite3_mprintf("COMMIT"));
    sqlite3_close(session->connection);
}

void database_begin_file(struct database *database)
{
    struct session session = session_begin(database);
    execute(&session, sqlite3_mprintf("PRAGMA user_version = 0")); /* any write will do */
    session_end(&session);
}

static const char *declared_type(const struct column *column)
{
    if (column->flags & COLUMN_PRIMARY)
        return "INTEGER PRIMARY KEY";
    if (column->flags & COLUMN_NUMERIC)
        return "NUMERIC";
    return column_sql_type(column);
}

static void create_table(struct session *session, const struct database_table *table)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "CREATE TABLE %s (", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(sql, "%s%s %s", i ? ", " : "", table->columns[i].key, declared_type(&table->columns[i]));
    sqlite3_str_appendall(sql, ")");
    execute(session, sqlite3_str_finish(sql));
}

static void create_index(struct session *session, const struct database_table *table)
{
    execute(session,
            sqlite3_mprintf("CREATE INDEX %s ON %s (%s)", table->index_name, table->name, table->index_columns));
}

/* The page of the table or index that was made last. */
static uint32_t newest_root(struct session *session)
{
    sqlite3_stmt *query = prepare(session, sqlite3_mprintf("SELECT rootpage FROM sqlite_master ORDER BY rowid DESC"));
    if (!query)
        return 0;
    check(session, sqlite3_step(query));
    uint32_t root = (uint32_t)sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    return root;
}

static void make_schema(struct database *database)
{
    struct session session = session_begin(database);
    array_each(each, &database->tables) {
        struct database_table *table = *each;
        if (!table->made)
            continue;
        create_table(&session, table);
        table->rows.root = newest_root(&session);
        if (table->index.column_count) {
            create_index(&session, table);
            table->index.root = newest_root(&session);
        }
    }
    session_end(&session);
}

static void write_root(struct database *database, const struct btree *tree)
{
    if (tree->root && !database->failed)
        page_file_replace(database->file, tree->root, tree->page);
    if (database->file->failure)
        database_fail(database, strerror(database->file->failure));
}

/* A table with a key has its rowid among its columns, so there the first parameter goes unused. */
static sqlite3_stmt *prepare_insert(struct session *session, const struct database_table *table)
{
    bool has_key = table->key_column < table->column_count;
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "INSERT OR FAIL INTO %s (%s", table->name, has_key ? "" : "rowid, ");
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(sql, "%s%s", i ? ", " : "", table->columns[i].key);
    sqlite3_str_appendf(sql, ") VALUES (%s", has_key ? "" : "?1, ");
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(sql, "%s?%d", i ? ", " : "", (int)i + 2);
    sqlite3_str_appendall(sql, ")");
    return prepare(session, sqlite3_str_finish(sql));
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

static void insert_left_rows(struct session *session, const struct database_table *table)
{
    sqlite3_stmt *insert = prepare_insert(session, table);
    size_t width = 1 + table->column_count;
    for (size_t first = 0; first < table->left_cells.count && !session->database->failed; first += width) {
        int code = SQLITE_OK;
        for (size_t i = 0; i < width && code == SQLITE_OK; i++)
            code = bind_cell(insert, (int)i + 1, table->left_cells.at[first + i], table->left_texts.at);
        if (code == SQLITE_OK)
            code = sqlite3_step(insert);
        check(session, code);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

static bool lacks_its_index(const struct database_table *table)
{
    return table->made && table->index_name && !table->index.column_count;
}

static void add_what_is_left(struct database *database)
{
    bool any = false;
    array_each(table, &database->tables)
        any |= (*table)->left_cells.count || lacks_its_index(*table);
    if (!any)
        return;
    struct session session = session_begin(database);
    array_each(table, &database->tables) {
        if ((*table)->left_cells.count)
            insert_left_rows(&session, *table);
        if (lacks_its_index(*table))
            create_index(&session, *table);
    }
    session_end(&session);
}

void database_complete_file(struct database *database)
{
    make_schema(database);
    array_each(table, &database->tables) {
        write_root(database, &(*table)->rows);
        write_root(database, &(*table)->index);
    }
    add_what_is_left(database);
}
