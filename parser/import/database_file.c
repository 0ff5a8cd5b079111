#include "parser/import/database_file.h"

#include <ctype.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"

/*
 * No row takes less of a file than this. A sound file is scanned a few times at most, but one whose pages lead to each
 * other again and again could give rows for ever.
 */
enum { LEAST_ROW_BYTES = 4, MOST_PASSES = 4, LONGEST_SCHEMA_ENTRY = 1 << 20, CACHE_PAGES = 256 };

static int refuse(struct database_file *file)
{
    int code = sqlite3_errcode(file->connection);
    const char *cause = sqlite3_errmsg(file->connection);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return error_set(file->error, "%s is a database that is damaged or cut off: %s", file->path, cause);
    if (code == SQLITE_TOOBIG)
        return error_set(file->error, "%s has a value larger than %d MiB", file->path, LONGEST_DATABASE_VALUE_MIB);
    return error_set(file->error, "%s: %s", file->path, cause);
}

int database_charge(struct database_file *file, uint64_t bytes)
{
    if (bytes > file->work_left)
        return error_set(file->error, "%s gives more rows or text than a database of its size can hold", file->path);
    file->work_left -= bytes;
    return 0;
}

/* An immutable database is read without its log, which would quietly give an earlier state. */
static int check_no_log(const struct database_file *file)
{
    static const char *const endings[] = {"-wal", "-journal"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct path log;
        struct stat status;
        if (path_format(&log, file->error, "%s%s", file->path, endings[i]))
            return -1;
        if (stat(log.text, &status) == 0 && status.st_size > 0)
            return error_set(file->error,
                             "%s has unfinished changes in %s; close the program that writes it, or open and close it "
                             "once with sqlite3",
                             file->path, path_name(log.text));
    }
    return 0;
}

static int connect(struct database_file *file)
{
    struct text uri = {0};
    text_add(&uri, *file->path == '/' ? "file://" : "file:./");
    for (const char *c = file->path; *c; c++)
        text_printf(&uri, strchr("%?#", *c) ? "%%%02X" : "%c", *c);
    text_add(&uri, "?immutable=1");
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int status = uri.failed ? SQLITE_NOMEM : sqlite3_open_v2(uri.bytes, &file->connection, flags, NULL);
    text_free(&uri);
    return status == SQLITE_OK ? 0 : refuse(file);
}

static int distrust(struct database_file *file)
{
    sqlite3 *connection = file->connection;
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(connection, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, LONGEST_DATABASE_VALUE_MIB << 20);
    sqlite3_limit(connection, SQLITE_LIMIT_SQL_LENGTH, LONGEST_SCHEMA_ENTRY);
    sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0);
    char settings[128];
    sqlite3_snprintf(sizeof settings, settings, "PRAGMA cell_size_check=ON; PRAGMA mmap_size=0; PRAGMA cache_size=%d",
                     CACHE_PAGES);
    return sqlite3_exec(connection, settings, NULL, NULL, NULL) == SQLITE_OK ? 0 : refuse(file);
}

enum { TEXT_ID, TEXT_VALUE };

static int read_text(void *context, struct database_file *file)
{
    (void)context;
    const char *bytes = (const char *)sqlite3_column_text(file->row, TEXT_VALUE);
    if (!bytes)
        return 0;
    if (database_charge(file, (uint64_t)sqlite3_column_bytes(file->row, TEXT_VALUE)))
        return -1;
    return map_put(file->strings->store, &file->texts, (uint64_t)column_integer(file, TEXT_ID),
                   intern(file->strings, bytes));
}

/* The schema is read by the first statement. SQLite calls this every thousand steps until then. */
static int charge_steps(void *context)
{
    enum { STEP_BYTES = 100 };
    return database_charge(context, STEP_BYTES);
}

int database_file_open(struct database_file *file)
{
    static const char *const columns[] = {[TEXT_ID] = "id", [TEXT_VALUE] = "value"};
    struct stat status;
    int fd = file_open(file->path, file->error);
    if (fd < 0)
        return -1;
    file->work_left = fstat(fd, &status) ? 0 : (uint64_t)status.st_size * MOST_PASSES;
    close(fd);
    if (check_no_log(file) || connect(file))
        return -1;
    sqlite3_progress_handler(file->connection, 1000, charge_steps, file);
    if (distrust(file))
        return -1;
    sqlite3_progress_handler(file->connection, 0, NULL, NULL);
    return database_each(file, "STRING_IDS", columns, COUNT_OF(columns), read_text, NULL);
}

void database_file_close(struct database_file *file)
{
    sqlite3_close(file->connection);
    map_free(file->strings->store, &file->texts);
}

bool database_has(struct database_file *file, const char *table)
{
    return sqlite3_table_column_metadata(file->connection, NULL, table, NULL, NULL, NULL, NULL, NULL, NULL) ==
           SQLITE_OK;
}

/* Releases have startNs or start_ns. `wanted` ends at a bar. */
static bool is_same_name(const char *wanted, const char *name)
{
    for (;; wanted++, name++) {
        wanted += strspn(wanted, "_");
        name += strspn(name, "_");
        if (!*wanted || *wanted == '|')
            return !*name;
        if (tolower((unsigned char)*wanted) != tolower((unsigned char)*name))
            return false;
    }
}

/* Which of the names, counted from 0, or NO_INDEX. */
static uint32_t place_among(const char *names, const char *name)
{
    for (uint32_t place = 0;; place++) {
        if (is_same_name(names, name))
            return place;
        names = strchr(names, '|');
        if (!names)
            return NO_INDEX;
        names++;
    }
}

struct found_column {
    string_id name;
    uint32_t place;
};

/* A generated column would run an expression of the file's, so it counts as missing. */
static int find_columns(struct database_file *file, const char *table, const char *const *columns, size_t count,
                        struct found_column *found)
{
    enum { NAME = 1, HIDDEN = 6 };
    char query[128];
    sqlite3_stmt *info;
    sqlite3_snprintf(sizeof query, query, "PRAGMA table_xinfo(%Q)", table);
    if (sqlite3_prepare_v2(file->connection, query, -1, &info, NULL) != SQLITE_OK)
        return refuse(file);
    for (size_t i = 0; i < count; i++)
        found[i].place = NO_INDEX;
    while (sqlite3_step(info) == SQLITE_ROW) {
        const char *name = (const char *)sqlite3_column_text(info, NAME);
        for (size_t i = 0; name && !sqlite3_column_int(info, HIDDEN) && i < count; i++) {
            uint32_t place = columns[i] ? place_among(columns[i], name) : NO_INDEX;
            if (place < found[i].place)
                found[i] = (struct found_column){.name = intern(file->strings, name), .place = place};
        }
    }
    return sqlite3_finalize(info) == SQLITE_OK ? 0 : refuse(file);
}

static int prepare_scan(struct database_file *file, const char *table, const char *const *columns, size_t count)
{
    struct found_column found[MOST_DATABASE_COLUMNS];
    if (find_columns(file, table, columns, count, found))
        return -1;
    sqlite3_str *query = sqlite3_str_new(file->connection);
    for (size_t i = 0; i < count; i++) {
        sqlite3_str_appendall(query, i ? "," : "SELECT ");
        if (found[i].place == NO_INDEX)
            sqlite3_str_appendall(query, "NULL");
        else
            sqlite3_str_appendf(query, "\"%w\"", string_of(file->strings, found[i].name));
    }
    sqlite3_str_appendf(query, " FROM \"%w\" NOT INDEXED", table);
    char *text = sqlite3_str_finish(query);
    int status = text ? sqlite3_prepare_v2(file->connection, text, -1, &file->row, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return status == SQLITE_OK ? 0 : refuse(file);
}

int database_each(struct database_file *file, const char *table, const char *const *columns, size_t count,
                  int (*read)(void *context, struct database_file *file), void *context)
{
    if (!database_has(file, table))
        return 0;
    if (prepare_scan(file, table, columns, count))
        return -1;
    int result = 0, status = sqlite3_step(file->row);
    for (; status == SQLITE_ROW && !result; status = sqlite3_step(file->row))
        if (database_charge(file, LEAST_ROW_BYTES) || read(context, file))
            result = -1;
    if (!result && status != SQLITE_DONE)
        result = refuse(file);
    sqlite3_finalize(file->row);
    return result;
}

bool column_is_null(const struct database_file *file, int column)
{
    return sqlite3_column_type(file->row, column) == SQLITE_NULL;
}

int64_t column_integer(const struct database_file *file, int column)
{
    sqlite3_value *value = sqlite3_column_value(file->row, column);
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return sqlite3_value_int64(value);
    /* torch_npu stores some times as text. */
    const char *text = type == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    uint64_t number;
    return text && parse_u64(text, &number) && number <= INT64_MAX ? (int64_t)number : INT64_MIN;
}

uint64_t column_number(const struct database_file *file, int column, uint64_t most)
{
    int64_t value = column_integer(file, column);
    return value < 0 ? most : MIN((uint64_t)value, most);
}

double column_real(const struct database_file *file, int column)
{
    sqlite3_value *value = sqlite3_column_value(file->row, column);
    int type = sqlite3_value_numeric_type(value);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_double(value) : NAN;
}

string_id column_text(struct database_file *file, int column)
{
    sqlite3_value *value = sqlite3_column_value(file->row, column);
    if (sqlite3_value_type(value) == SQLITE_INTEGER) {
        uint32_t id = map_get(&file->texts, (uint64_t)sqlite3_value_int64(value));
        return id == NO_INDEX ? UNKNOWN_TEXT : id;
    }
    const char *text = sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    if (!text)
        return UNKNOWN_TEXT;
    /* Past the limit, the next row fails. */
    file->work_left -= MIN(file->work_left, (uint64_t)sqlite3_value_bytes(value));
    return intern(file->strings, text);
}
