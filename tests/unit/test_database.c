#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "parser/export/database/database.h"
#include "tests/unit/unit.h"

static struct {
    char folder[32];
    struct strings strings;
    struct progress progress;
    struct error error;
    struct outputs outputs;
    struct database *database;
} the;

static int set_up(void **state __attribute__((unused)))
{
    struct store *store = store_open(0);
    strcpy(the.folder, "/tmp/npuprof-XXXXXX");
    assert_non_null(mkdtemp(the.folder));
    assert_int_equal(strings_init(&the.strings, store), 0);
    intern(&the.strings, "Add");
    the.progress.cancelled = false;
    the.outputs = (struct outputs){store, &the.strings, 1, &the.progress, .error = &the.error};
    assert_int_equal(outputs_open(&the.outputs, the.folder), 0);
    the.database = database_open(&the.outputs, "test.db");
    return !the.database;
}

static int tear_down(void **state __attribute__((unused)))
{
    outputs_close(&the.outputs);
    store_close(the.outputs.store);
    return folder_remove(the.folder, &the.error);
}

static void finish(void)
{
    assert_int_equal(database_close(the.database, &the.error), 0);
    assert_int_equal(outputs_commit(&the.outputs, NULL, NULL), 0);
}

static void assert_query(const char *sql, const char *expected)
{
    char path[64];
    sqlite3 *connection;
    sqlite3_stmt *query;
    snprintf(path, sizeof path, "%s/test.db", the.folder);
    assert_int_equal(sqlite3_open_v2(path, &connection, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(connection, sql, -1, &query, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    assert_string_equal(sqlite3_column_text(query, 0), expected);
    sqlite3_finalize(query);
    sqlite3_close(connection);
}

TEST(rows_of_several_tables_arrive_whole_and_in_order)
{
    struct database_table *wide =
        database_table(the.database, "wide", COLUMN("n", COUNT), COLUMN("half", REAL), COLUMN("text", TEXT));
    database_index(wide, "by_half", "half");
    for (int n = 1; n <= 1000; n++) {
        char text[16];
        snprintf(text, sizeof text, "'%d", n);
        database_row(wide, SQL_INTEGER(n), SQL_REAL(n / 2.0), SQL_TEXT(text));
        if (n <= 512)
            database_row(database_table(the.database, "narrow", COLUMN("n", COUNT)),
                         n % 2 ? SQL_REAL(NAN) : SQL_INTEGER(n));
    }
    database_index(database_table(the.database, "unused", COLUMN("n", COUNT)), "by_n", "n");
    database_keep(database_table(the.database, "kept", COLUMN("n", COUNT)));
    finish();
    assert_query("SELECT count(*) FROM wide WHERE rowid = n AND 2 * half = n AND text = '''' || n", "1000");
    assert_query("SELECT count(*) || ' ' || count(n) || ' ' || sum(n) FROM narrow", "512 256 65792");
    assert_query("SELECT group_concat(name) FROM (SELECT name FROM sqlite_master ORDER BY 1)",
                 "by_half,kept,narrow,wide");
    assert_query("PRAGMA integrity_check", "ok");
}

TEST(each_text_has_one_id_and_is_valid)
{
    assert_int_equal(database_string(the.database, "bad\xff").integer, 1);
    assert_int_equal(database_string(the.database, "bad\xfe").integer, 1);
    assert_int_equal(database_interned(the.database, 1).integer, 2);
    assert_int_equal(database_string(the.database, "Add").integer, 2);
    assert_int_equal(database_string(the.database, "").integer, 3);
    database_row(database_strings(the.database), SQL_INTEGER(DATABASE_OWN_STRINGS), SQL_TEXT("own"));
    finish();
    assert_query("SELECT group_concat(id || '=' || value) FROM STRING_IDS", "0=N/A,1=bad\uFFFD,2=Add,3=,268435456=own");
}

TEST(the_first_failure_is_reported)
{
    struct database_table *table = database_table(the.database, "keyed", KEY_COLUMN("id"));
    database_row(table, SQL_NULL, SQL_NULL);
    for (int n = 0; n < 1000; n++)
        database_row(table, SQL_INTEGER(n % 10));
    assert_int_equal(database_close(the.database, &the.error), -1);
    assert_non_null(strstr(the.error.text, "test.db: a row does not fit its table"));
}

TEST(a_repeated_key_is_refused)
{
    struct database_table *table = database_table(the.database, "keyed", KEY_COLUMN("id"));
    for (int n = 0; n < 1000; n++)
        database_row(table, SQL_INTEGER(n % 10));
    assert_int_equal(database_close(the.database, &the.error), -1);
    assert_non_null(strstr(the.error.text, "test.db: UNIQUE constraint failed"));
}

TEST(cancelling_stops_the_load)
{
    struct database_table *table = database_table(the.database, "numbers", COLUMN("n", COUNT));
    the.progress.cancelled = true;
    for (int n = 0; n < 1000; n++)
        database_row(table, SQL_INTEGER(n));
    assert_true(database_failed(the.database));
    assert_int_equal(database_close(the.database, &the.error), -1);
    assert_non_null(strstr(the.error.text, "interrupted"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(rows_of_several_tables_arrive_whole_and_in_order, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_text_has_one_id_and_is_valid, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_first_failure_is_reported, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_repeated_key_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(cancelling_stops_the_load, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
