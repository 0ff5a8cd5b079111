#include "parser/query/sql.h"

#include <stdlib.h>

/* SQLite sorts in memory up to the size of its cache, and beyond it in temporary files. */
enum { CACHE_SHARE_OF_LIMIT = 16, MOST_CACHE_KIB = 128 << 10, SORTING_THREADS = 2 };
#define LARGEST_EXACT_REAL (INT64_C(1) << 53)

sqlite3 *sql_open(struct catalog *catalog, struct error *error)
{
    sqlite3 *database = NULL;
    char settings[96];
    snprintf(settings, sizeof settings, "PRAGMA cache_size = -%zu; PRAGMA threads = %d",
             MIN(store_limit(catalog->store) / CACHE_SHARE_OF_LIMIT >> 10, (size_t)MOST_CACHE_KIB), SORTING_THREADS);
    /* Without a name, the tables that a user creates go to a temporary file once they outgrow the cache. */
    if (sqlite3_open_v2("", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_exec(database, settings, NULL, NULL, NULL) || virtual_tables_add(database, catalog)) {
        error_set(error, "SQLite: %s", sqlite3_errmsg(database));
        sqlite3_close(database);
        return NULL;
    }
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    /* A mistyped "column" would otherwise be a text, and the query would run. */
    sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return database;
}

/* SQLite gives each value a type of its own, and a column of ours has one for all. */
struct gathering {
    struct answers *answers;
    size_t width;
    struct column_use {
        bool has[SQLITE_NULL + 1], has_long_whole;
    } * uses; /* by column */
    ARRAY(union value) values;
    ARRAY(uint8_t) types;
};

static int gather_value(struct gathering *gathering, sqlite3_stmt *statement, int column)
{
    struct answers *answers = gathering->answers;
    int type = sqlite3_column_type(statement, column);
    union value value = {0};
    if (type == SQLITE_INTEGER) {
        value.whole = sqlite3_column_int64(statement, column);
    } else if (type == SQLITE_FLOAT) {
        value.real = sqlite3_column_double(statement, column);
    } else if (type != SQLITE_NULL) {
        const char *text = (const char *)sqlite3_column_text(statement, column);
        value.text = string_of(&answers->texts, intern(&answers->texts, text ? text : ""));
        type = SQLITE_TEXT;
    }
    struct column_use *use = &gathering->uses[column];
    use->has[type] = true;
    use->has_long_whole |= type == SQLITE_INTEGER && magnitude(value.whole) > LARGEST_EXACT_REAL;
    if (array_add(answers->store, &gathering->values, value))
        return -1;
    return array_add(answers->store, &gathering->types, (uint8_t)type);
}

/* The narrowest kind that holds every value of the column exactly. Without any value it is the declared one. */
static enum column_kind kind_of(const struct gathering *gathering, sqlite3_stmt *statement, size_t column)
{
    struct column_use use = gathering->uses[column];
    bool *has = use.has;
    if (!has[SQLITE_INTEGER] && !has[SQLITE_FLOAT] && !has[SQLITE_TEXT]) {
        const char *declared = text_or(sqlite3_column_decltype(statement, (int)column), "");
        has[SQLITE_TEXT] = strcmp(declared, "TEXT") == 0;
        has[SQLITE_FLOAT] = strcmp(declared, "REAL") == 0;
    }
    if (has[SQLITE_TEXT] || (has[SQLITE_FLOAT] && use.has_long_whole))
        return COLUMN_TEXT;
    return has[SQLITE_FLOAT] ? COLUMN_REAL : COLUMN_ID;
}

static union value converted(struct strings *texts, union value value, int type, enum column_kind kind)
{
    if (type == SQLITE_NULL)
        return value_unknown(kind);
    if (kind == COLUMN_TEXT && type == SQLITE_INTEGER)
        return TEXT(string_of(texts, intern_printf(texts, "%lld", (long long)value.whole)));
    if (kind == COLUMN_TEXT && type == SQLITE_FLOAT)
        return TEXT(string_of(texts, intern_printf(texts, EXACT_REAL_FORMAT, value.real)));
    return kind == COLUMN_REAL && type == SQLITE_INTEGER ? REAL((double)value.whole) : value;
}

/* A repeated name gets :1, :2 and so on, as SQLite gives it in a subquery. */
static const char *distinct_key(struct store *store, sqlite3_stmt *statement, int column)
{
    const char *name = text_or(sqlite3_column_name(statement, column), "");
    int earlier = 0;
    for (int i = 0; i < column; i++)
        earlier += strcmp(name, text_or(sqlite3_column_name(statement, i), "")) == 0;
    return earlier ? store_printf(store, "%s:%d", name, earlier) : store_printf(store, "%s", name);
}

static int answer_gathered(struct gathering *gathering, sqlite3_stmt *statement)
{
    struct answers *answers = gathering->answers;
    struct column *columns = store_alloc(answers->store, gathering->width, sizeof *columns);
    if (!columns)
        return -1;
    for (size_t column = 0; column < gathering->width; column++) {
        enum column_kind kind = kind_of(gathering, statement, column);
        columns[column] = (struct column){
            .key = distinct_key(answers->store, statement, (int)column), .kind = kind, .flags = COLUMN_EXACT};
        if (!columns[column].key)
            return -1;
    }
    /* Row by row, since the values may be in a file. */
    for (size_t i = 0; i < gathering->values.count;)
        for (const struct column *column = columns; column < columns + gathering->width; column++, i++)
            gathering->values.at[i] =
                converted(&answers->texts, gathering->values.at[i], gathering->types.at[i], column->kind);
    answers->all.count = 0;
    struct answer *answer = answer_for(answers, &(struct form){.key = "rows",
                                                               .title = "Rows",
                                                               .when_empty = "none",
                                                               .columns = columns,
                                                               .column_count = gathering->width});
    if (!answer)
        return -1;
    answer->values.at = gathering->values.at;
    answer->values.count = gathering->values.count;
    answer->values.capacity = gathering->values.capacity;
    array_free(answers->store, &gathering->types);
    return 0;
}

static int run_statement(sqlite3_stmt *statement, struct answers *answers, struct error *error)
{
    struct gathering gathering = {.answers = answers, .width = (size_t)sqlite3_column_count(statement)};
    gathering.uses = store_alloc(answers->store, gathering.width, sizeof *gathering.uses);
    if (!gathering.uses)
        return store_failure(answers->store, error);
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        for (size_t column = 0; column < gathering.width; column++)
            if (gather_value(&gathering, statement, (int)column))
                return store_failure(answers->store, error);
    if (code != SQLITE_DONE)
        return error_set(error, "the query failed: %s", sqlite3_errmsg(sqlite3_db_handle(statement)));
    if (gathering.width)
        answer_gathered(&gathering, statement);
    return store_failure(answers->store, error);
}

int sql_run(sqlite3 *database, const char *query, struct answers *answers, struct error *error)
{
    while (*query) {
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(database, query, -1, &statement, &query)) {
            const char *cause = sqlite3_errmsg(database);
            return error_set(
                error, "the query is wrong: %s%s", cause,
                starts_with(cause, "no such") ? "; `select * from schema` lists the tables and their columns" : "");
        }
        int result = statement ? run_statement(statement, answers, error) : 0;
        sqlite3_finalize(statement);
        if (result)
            return -1;
    }
    return 0;
}
