/* Pages that are built directly, against what SQLite makes of the same rows. threads: tsan */
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "parser/export/database/database.h"
#include "tests/unit/unit.h"

enum { LONGEST_TEXT = 40000, NAME_BYTES = 24, MOST_TABLES = 200 };

static struct {
    char folder[32];
    struct path path;
    struct error error;
    struct outputs outputs;
    struct database *database;
    sqlite3 *file, *reference; /* the finished file, and a database in memory that SQLite fills */
    uint64_t random;
    char letters[LONGEST_TEXT + 1];
    char names[MOST_TABLES][2][NAME_BYTES]; /* of each table of a sweep, and of its index */
} the;

static uint64_t draw(void)
{
    return hash_mix(++the.random);
}

static void begin(const char *name, unsigned jobs)
{
    the.outputs = (struct outputs){.store = the.outputs.store, .jobs = jobs, .error = &the.error};
    assert_int_equal(outputs_open(&the.outputs, the.folder), 0);
    assert_int_equal(path_format(&the.path, &the.error, "%s/%s", the.folder, name), 0);
    the.database = database_open(&the.outputs, name);
    assert_non_null(the.database);
}

static int set_up(void **state __attribute__((unused)))
{
    the.outputs = (struct outputs){.store = store_open(0)};
    strcpy(the.folder, "/tmp/npuprof-XXXXXX");
    assert_non_null(mkdtemp(the.folder));
    the.random = 0;
    for (size_t i = 0; i < LONGEST_TEXT; i++)
        the.letters[i] = (char)('a' + draw() % 26);
    the.file = NULL;
    return sqlite3_open(":memory:", &the.reference);
}

static int tear_down(void **state __attribute__((unused)))
{
    sqlite3_close(the.file);
    sqlite3_close(the.reference);
    store_close(the.outputs.store);
    return folder_remove(the.folder, &the.error);
}

static struct cell text_of(size_t length)
{
    return SQL_TEXT(the.letters + LONGEST_TEXT - length);
}

static void execute(sqlite3 *connection, const char *sql)
{
    if (sqlite3_exec(connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(connection));
}

/* Frees the text. */
static sqlite3_stmt *prepare(sqlite3 *connection, char *sql)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(connection, sql, -1, &statement, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(connection));
    sqlite3_free(sql);
    return statement;
}

static int64_t number_from(char *sql)
{
    sqlite3_stmt *query = prepare(the.file, sql);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    return number;
}

static void assert_sound(void)
{
    sqlite3_stmt *query = prepare(the.file, sqlite3_mprintf("PRAGMA integrity_check"));
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    assert_string_equal(sqlite3_column_text(query, 0), "ok");
    sqlite3_finalize(query);
}

static void open_file(void)
{
    sqlite3_close(the.file);
    assert_int_equal(sqlite3_open(the.path.text, &the.file), SQLITE_OK);
    execute(the.file, "PRAGMA synchronous = OFF");
}

static void finish(void)
{
    if (database_close(the.database, &the.error))
        fail_msg("%s", the.error.text);
    assert_int_equal(outputs_commit(&the.outputs, NULL, NULL), 0);
    outputs_close(&the.outputs);
    open_file();
    assert_sound();
}

static void insert(sqlite3_stmt *statement, const struct cell *cells)
{
    for (int i = 0; i < sqlite3_bind_parameter_count(statement); i++) {
        if (cells[i].kind == CELL_INTEGER)
            sqlite3_bind_int64(statement, i + 1, cells[i].integer);
        else if (cells[i].kind == CELL_REAL)
            sqlite3_bind_double(statement, i + 1, cells[i].real);
        else if (cells[i].kind == CELL_TEXT)
            sqlite3_bind_text(statement, i + 1, cells[i].text, -1, SQLITE_STATIC);
        else
            sqlite3_bind_null(statement, i + 1);
    }
    assert_int_equal(sqlite3_step(statement), SQLITE_DONE);
    sqlite3_reset(statement);
}

static void assert_same_value(sqlite3_stmt *ours, sqlite3_stmt *theirs, int column)
{
    int type = sqlite3_column_type(theirs, column);
    assert_int_equal(sqlite3_column_type(ours, column), type);
    if (type == SQLITE_TEXT) {
        assert_string_equal(sqlite3_column_text(ours, column), sqlite3_column_text(theirs, column));
    } else if (type == SQLITE_FLOAT) {
        double values[] = {sqlite3_column_double(ours, column), sqlite3_column_double(theirs, column)};
        assert_memory_equal(&values[0], &values[1], sizeof *values);
    } else {
        assert_int_equal(sqlite3_column_int64(ours, column), sqlite3_column_int64(theirs, column));
    }
}

static void assert_same_rows(const char *sql)
{
    sqlite3_stmt *ours = prepare(the.file, sqlite3_mprintf("%s", sql));
    sqlite3_stmt *theirs = prepare(the.reference, sqlite3_mprintf("%s", sql));
    size_t rows = 0;
    for (; sqlite3_step(theirs) == SQLITE_ROW; rows++) {
        assert_int_equal(sqlite3_step(ours), SQLITE_ROW);
        for (int column = 0; column < sqlite3_column_count(theirs); column++)
            assert_same_value(ours, theirs, column);
    }
    assert_int_equal(sqlite3_step(ours), SQLITE_DONE);
    assert_true(rows > 0);
    sqlite3_finalize(ours);
    sqlite3_finalize(theirs);
}

/* Next to a power of two, where widths change, or any number of that size. */
static int64_t any_integer(void)
{
    unsigned bits = draw() % 64;
    uint64_t value = draw() % 2 ? ((uint64_t)1 << bits) + draw() % 3 - 1 : draw() >> bits;
    return (int64_t)(draw() % 2 ? value : -value);
}

static struct cell any_number(void)
{
    static const double odd[] = {0.0,       -0.0,  1.0,    0.5,      0x1p63,    -0x1p63, 0x1p63 - 1024,
                                 0x1p-1074, 1e300, 0x1p47, INFINITY, -INFINITY, NAN,     -0x1p63 + 1024};
    switch (draw() % 8) {
    case 0:
        return SQL_NULL;
    case 1:
        return SQL_REAL(odd[draw() % COUNT_OF(odd)]);
    case 2:
        return SQL_REAL((double)any_integer());
    case 3:
        return SQL_REAL((double)any_integer() / 1000);
    default:
        return SQL_INTEGER(any_integer());
    }
}

static struct cell any_text(void)
{
    static const char *const numerals[] = {"12", " 7 ", "1e3", "0.25", "0x10", "", "\u00e9"};
    if (draw() % 8 == 0)
        return SQL_NULL;
    if (draw() % 4 == 0)
        return SQL_TEXT(numerals[draw() % COUNT_OF(numerals)]);
    return text_of(draw() % (draw() % 50 ? 150 : LONGEST_TEXT));
}

/* One cell in a hundred is of the kind that SQLite converts. */
static struct cell any_cell(bool for_text_column)
{
    return for_text_column == (draw() % 100 != 0) ? any_text() : any_number();
}

#define EACH_AFFINITY COLUMN("i", COUNT), COLUMN("r", REAL), NUMERIC_COLUMN("n", REAL), COLUMN("t", TEXT)

TEST(seeded_rows_read_as_after_inserts_and_take_later_writes)
{
    enum { ROWS = 8000 };
    begin("test.db", 1);
    struct database_table *plain = database_table(the.database, "plain", COLUMN("k", ID), EACH_AFFINITY);
    struct database_table *keyed = database_table(the.database, "keyed", KEY_COLUMN("k"), EACH_AFFINITY);
    struct database_table *numbers = database_table(the.database, "numbers", KEY_COLUMN("k"), COLUMN("i", COUNT),
                                                    COLUMN("r", REAL), NUMERIC_COLUMN("n", REAL));
    database_index(plain, "by_k", "k");
    database_index(keyed, "by_i", "i,k");
    execute(the.reference, "CREATE TABLE plain (k INTEGER, i INTEGER, r REAL, n NUMERIC, t TEXT);"
                           "CREATE TABLE numbers (k INTEGER PRIMARY KEY, i INTEGER, r REAL, n NUMERIC);"
                           "CREATE TABLE keyed (k INTEGER PRIMARY KEY, i INTEGER, r REAL, n NUMERIC, t TEXT)");
    sqlite3_stmt *into_plain = prepare(the.reference, sqlite3_mprintf("INSERT INTO plain VALUES (?, ?, ?, ?, ?)"));
    sqlite3_stmt *into_keyed = prepare(the.reference, sqlite3_mprintf("INSERT INTO keyed VALUES (?, ?, ?, ?, ?)"));
    sqlite3_stmt *into_numbers = prepare(the.reference, sqlite3_mprintf("INSERT INTO numbers VALUES (?, ?, ?, ?)"));
    for (int64_t row = -ROWS / 2; row < ROWS / 2; row++) {
        struct cell cells[5] = {SQL_INTEGER(any_integer())};
        for (size_t i = 1; i < COUNT_OF(cells); i++)
            cells[i] = any_cell(i == 4);
        database_append(plain, cells, COUNT_OF(cells));
        insert(into_plain, cells);
        /* Fifth powers take every length of a varint, and now and then a key goes back. */
        int64_t root = row % 97 == 96 ? row - 50 : row;
        cells[0] = SQL_INTEGER(2 * root * root * root * root * root + (root != row));
        database_append(keyed, cells, COUNT_OF(cells));
        insert(into_keyed, cells);
        database_append(numbers, cells, COUNT_OF(cells) - 1);
        insert(into_numbers, cells);
    }
    sqlite3_finalize(into_plain);
    sqlite3_finalize(into_keyed);
    sqlite3_finalize(into_numbers);
    finish();
    for (int round = 0; round < 2; round++) {
        assert_same_rows("SELECT rowid, * FROM plain ORDER BY rowid");
        assert_same_rows("SELECT rowid, * FROM keyed ORDER BY rowid");
        assert_same_rows("SELECT rowid, * FROM numbers ORDER BY rowid");
        assert_same_rows("SELECT k, rowid FROM plain WHERE k > -1000 ORDER BY k, rowid");
        assert_same_rows("SELECT a.k FROM keyed a JOIN keyed b ON b.k = a.k + 2 ORDER BY 1");
        const char *writes = "CREATE INDEX IF NOT EXISTS later ON plain (n, t); DELETE FROM keyed WHERE k % 7 = 3;"
                             "UPDATE plain SET t = t || t, k = k / 3 WHERE rowid % 11 = 0;"
                             "DELETE FROM plain WHERE rowid BETWEEN 2000 AND 4000;"
                             "INSERT INTO plain SELECT * FROM keyed WHERE k % 5 = 0 ORDER BY k";
        if (round == 0) {
            execute(the.file, writes);
            execute(the.reference, writes);
            assert_sound();
        }
    }
}

TEST(a_header_of_any_length)
{
    static char keys[RECORD_MOST_CELLS][NAME_BYTES];
    static const size_t widths[] = {1, 125, 126, 127, 128, RECORD_MOST_CELLS};
    struct column columns[RECORD_MOST_CELLS];
    struct cell cells[RECORD_MOST_CELLS];
    begin("test.db", 1);
    for (size_t i = 0; i < RECORD_MOST_CELLS; i++) {
        snprintf(keys[i], NAME_BYTES, "c%zu", i);
        columns[i] = (struct column)COLUMN(keys[i], COUNT);
        cells[i] = SQL_INTEGER(INT64_MIN + (int64_t)i);
    }
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        struct form form = {.key = keys[widths[i] - 1], .columns = columns, .column_count = widths[i]};
        database_append(database_declare(the.database, &form), cells, widths[i]);
    }
    finish();
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        const char *last = keys[widths[i] - 1];
        assert_int_equal(number_from(sqlite3_mprintf("SELECT %s FROM %s", last, last)), cells[widths[i] - 1].integer);
    }
}

TEST(texts_of_every_length_around_a_page_and_its_overflow)
{
    /* Of 8192 bytes a leaf keeps 8157 at most and 1003 at least, and an overflow page takes 8188. */
    static const size_t edges[] = {57, 127, 4080, 8157, 1003 + 8188, 8157 + 8188, 1003 + 2 * 8188, 8157 + 3 * 8188};
    begin("test.db", 1);
    struct database_table *table = database_table(the.database, "texts", KEY_COLUMN("k"), COLUMN("t", TEXT));
    execute(the.reference, "CREATE TABLE texts (k INTEGER PRIMARY KEY, t TEXT)");
    sqlite3_stmt *into = prepare(the.reference, sqlite3_mprintf("INSERT INTO texts VALUES (?, ?)"));
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        for (size_t length = edges[i] - 30; length < edges[i] + 30; length++) {
            struct cell cells[] = {SQL_INTEGER((uint64_t)length << 44), text_of(length)};
            database_append(table, cells, COUNT_OF(cells));
            insert(into, cells);
        }
    sqlite3_finalize(into);
    finish();
    assert_same_rows("SELECT * FROM texts");
}

/* Follows the last children down from a root. */
static int depth_of(const char *name)
{
    uint32_t page = (uint32_t)number_from(sqlite3_mprintf("SELECT rootpage FROM sqlite_master WHERE name = %Q", name));
    int fd = open(the.path.text, O_RDONLY), depth = 0;
    for (uint8_t header[12] = {5}; header[0] == 5 || header[0] == 2; depth++) {
        assert_int_equal(pread(fd, header, sizeof header, (off_t)(page - 1) * PAGE_BYTES), sizeof header);
        page = __builtin_bswap32(load_u32(header, 8));
    }
    close(fd);
    return depth;
}

struct sweep {
    size_t first_rows, step, tables;
    size_t text_bytes;
    bool of_index;
    int first_depth; /* the last table's is one more */
};

/* Keys are as long as they can be, so that trees grow soon. The index's come in descending order. */
static void run_sweep(struct sweep sweep)
{
    const int64_t base = INT64_MAX / 2;
    begin("test.db", 1);
    for (size_t i = 0; i < sweep.tables; i++) {
        snprintf(the.names[i][0], NAME_BYTES, "t%zu", i);
        snprintf(the.names[i][1], NAME_BYTES, "i%zu", i);
        struct database_table *table =
            database_table(the.database, the.names[i][0], KEY_COLUMN("k"), COLUMN("n", ID), COLUMN("t", TEXT));
        database_keep(table);
        if (sweep.of_index)
            database_index(table, the.names[i][1], "n,k");
        for (size_t row = 0; row < sweep.first_rows + i * sweep.step; row++)
            database_row(table, SQL_INTEGER(base + row), SQL_INTEGER(base - row / 3), text_of(sweep.text_bytes));
    }
    finish();
    for (size_t i = 0; i < sweep.tables; i++) {
        char *sql = sqlite3_mprintf("SELECT count(*) FROM %s WHERE n = %lld - (k - %lld) / 3", the.names[i][0],
                                    (long long)base, (long long)base);
        assert_int_equal(number_from(sql), sweep.first_rows + i * sweep.step);
    }
    assert_int_equal(depth_of(the.names[0][sweep.of_index]), sweep.first_depth);
    assert_int_equal(depth_of(the.names[sweep.tables - 1][sweep.of_index]), sweep.first_depth + 1);
}

TEST(tables_of_each_size_around_a_new_level)
{
    run_sweep((struct sweep){.first_rows = 0, .step = 1, .tables = 12, .text_bytes = 2000, .first_depth = 1});
    /* A row to a leaf, and 15 bytes for each in the level above. */
    run_sweep((struct sweep){.first_rows = 541, .step = 1, .tables = 7, .text_bytes = 4100, .first_depth = 2});
}

TEST(indexes_of_each_size_around_a_new_level)
{
    /* An entry takes 31 bytes of a leaf, and 35 above. */
    run_sweep((struct sweep){.first_rows = 0, .step = 131, .tables = 4, .of_index = true, .first_depth = 1});
    run_sweep((struct sweep){.first_rows = 258, .step = 1, .tables = 12, .of_index = true, .first_depth = 1});
    run_sweep((struct sweep){.first_rows = 232 * 264, .step = 264, .tables = 5, .of_index = true, .first_depth = 2});
}

enum { ROWS_PER_ITEM = 7 };

static void bulk_cells(uint64_t row, struct cell cells[3])
{
    uint64_t bits = hash_mix(row);
    cells[0] = SQL_INTEGER((int64_t)bits >> row % 64);
    cells[1] = row % 5 ? SQL_REAL((double)(bits % 4096) / 4) : SQL_REAL(NAN);
    cells[2] = SQL_NULL;
}

static void make_rows(const void *context, size_t first, size_t end, struct leaves *leaves)
{
    size_t missing = context ? 1 : 0;
    for (size_t row = first * ROWS_PER_ITEM; row < end * ROWS_PER_ITEM - missing; row++) {
        struct cell cells[3];
        bulk_cells(row, cells);
        leaves_row(leaves, number_of(&cells[0]), number_of(&cells[1]), NULL_NUMBER);
    }
}

#define BULK_COLUMNS COLUMN("i", COUNT), NUMERIC_COLUMN("n", REAL), KEY_COLUMN("k")

/* A chunk has 4682 of these items. */
static const size_t bulk_items[] = {1, 0, 70, 4682, 4683, 3 * 4682 - 1};

static void write_bulk(const char *name, unsigned jobs, struct text *bytes)
{
    begin(name, jobs);
    struct database_table *table = database_table(the.database, "bulk", BULK_COLUMNS);
    for (size_t i = 0; i < COUNT_OF(bulk_items); i++) {
        struct bulk_rows rows = {.item_count = bulk_items[i], .rows_per_item = ROWS_PER_ITEM, .make = make_rows};
        database_append_bulk(table, (int64_t)(i << 20) + 1, &rows);
        database_row(table, SQL_NULL, SQL_NULL, SQL_INTEGER((i + 1) << 20));
        snprintf(the.names[i][0], NAME_BYTES, "t%zu", i);
        if (i < 3)
            database_append_bulk(database_table(the.database, the.names[i][0], BULK_COLUMNS), 0, &rows);
    }
    finish();
    assert_int_equal(file_read(the.path.text, SIZE_MAX, bytes, &the.error), 0);
}

TEST(bulk_rows_from_several_threads_give_the_bytes_of_one)
{
    struct text one = {0}, several = {0};
    write_bulk("one.db", 1, &one);
    write_bulk("several.db", 3, &several);
    assert_int_equal(one.length, several.length);
    assert_true(memcmp(one.bytes, several.bytes, one.length) == 0);
    text_free(&one);
    text_free(&several);

    execute(the.reference, "CREATE TABLE bulk (i INTEGER, n NUMERIC, k INTEGER PRIMARY KEY); BEGIN");
    sqlite3_stmt *into = prepare(the.reference, sqlite3_mprintf("INSERT INTO bulk VALUES (?, ?, ?)"));
    for (size_t i = 0; i < COUNT_OF(bulk_items); i++) {
        struct cell cells[3];
        for (size_t row = 0; row < bulk_items[i] * ROWS_PER_ITEM; row++) {
            bulk_cells(row, cells);
            insert(into, cells);
        }
        insert(into, (struct cell[]){SQL_NULL, SQL_NULL, SQL_INTEGER((i + 1) << 20)});
    }
    sqlite3_finalize(into);
    assert_same_rows("SELECT * FROM bulk");
    assert_int_equal(number_from(sqlite3_mprintf("SELECT count(*) FROM t0")), ROWS_PER_ITEM);
    assert_int_equal(depth_of("t0"), 1);
}

TEST(too_few_bulk_rows_are_a_failure)
{
    begin("test.db", 3);
    struct bulk_rows rows = {.item_count = 20000, .rows_per_item = ROWS_PER_ITEM, .make = make_rows, .context = ""};
    database_append_bulk(database_table(the.database, "bulk", BULK_COLUMNS), 0, &rows);
    assert_int_equal(database_close(the.database, &the.error), -1);
    assert_non_null(strstr(the.error.text, "test.db: a row does not fit its table"));
    outputs_close(&the.outputs);
}

/* Puts the pages from `first` to `last` on the free list. Only its trunk pages take room, so the file is sparse. */
static void add_free_pages(int fd, uint32_t first, uint32_t last)
{
    enum { LEAVES_IN_TRUNK = 2000, FREE_LIST_OFFSET = 32 };
    for (uint32_t trunk = first; trunk <= last; trunk += 1 + LEAVES_IN_TRUNK) {
        uint32_t words[PAGE_BYTES / 4] = {0}, count = MIN(last - trunk, LEAVES_IN_TRUNK);
        words[0] = trunk + count < last ? __builtin_bswap32(trunk + count + 1) : 0;
        words[1] = __builtin_bswap32(count);
        for (uint32_t i = 0; i < count; i++)
            words[2 + i] = __builtin_bswap32(trunk + 1 + i);
        assert_int_equal(write_all_at(fd, words, sizeof words, (uint64_t)(trunk - 1) * PAGE_BYTES), 0);
    }
    uint32_t head[] = {__builtin_bswap32(first), __builtin_bswap32(last - first + 1)};
    assert_int_equal(write_all_at(fd, head, sizeof head, FREE_LIST_OFFSET), 0);
}

/* From `gap` pages below 1 GiB on, writes leaves with a chain of overflow pages among them, then leaves in bulk. */
static void write_across_a_gibibyte(uint32_t gap)
{
    static struct page_file file;
    static struct btree texts, bulk;
    static uint8_t record[RECORD_SLACK + RECORD_MOST_BYTES(1) + LONGEST_TEXT];
    assert_int_equal(path_format(&the.path, &the.error, "%s/%u.db", the.folder, gap), 0);
    open_file();
    execute(the.file, "PRAGMA page_size = 8192; CREATE TABLE texts (t TEXT);"
                      "CREATE TABLE bulk (i INTEGER, n NUMERIC, k INTEGER PRIMARY KEY)");
    file = (struct page_file){.fd = open(the.path.text, O_RDWR), .count = (1 << 30) / 8192 - gap};
    add_free_pages(file.fd, 4, file.count);
    texts = bulk = (struct btree){.file = &file, .store = the.outputs.store};
    for (int64_t rowid = 1; rowid <= 5; rowid++) {
        struct cell text = text_of(rowid == 3 ? LONGEST_TEXT : 5000);
        const uint8_t *end = record + sizeof record, *start = record_before(record + sizeof record, &text, 1);
        btree_add_row(&texts, rowid, start, (size_t)(end - start));
    }
    btree_finish(&texts);
    btree_add_bulk(&bulk, &(struct bulk_rows){.item_count = 700, .rows_per_item = ROWS_PER_ITEM, .make = make_rows}, 3,
                   2, NULL);
    btree_finish(&bulk);
    page_file_replace(&file, 2, texts.page);
    page_file_replace(&file, 3, bulk.page);
    page_file_finish(&file);
    assert_int_equal(file.failure, 0);
    close(file.fd);
}

TEST(the_page_at_a_gibibyte_is_left_out_wherever_it_falls)
{
    for (uint32_t gap = 0; gap < 24; gap++) {
        write_across_a_gibibyte(gap);
        open_file();
        assert_sound();
        assert_int_equal(number_from(sqlite3_mprintf("SELECT rowid FROM texts WHERE t = %Q", the.letters)), 3);
        assert_int_equal(number_from(sqlite3_mprintf("SELECT sum(k) FROM bulk")), 4900 * 4901 / 2);
        int64_t pages = number_from(sqlite3_mprintf("PRAGMA page_count"));
        if (gap == 0 || gap == 23)
            assert_int_equal(pages > LOCK_BYTE_PAGE, gap == 0);
    }
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(seeded_rows_read_as_after_inserts_and_take_later_writes),
        CASE(a_header_of_any_length),
        CASE(texts_of_every_length_around_a_page_and_its_overflow),
        CASE(tables_of_each_size_around_a_new_level),
        CASE(indexes_of_each_size_around_a_new_level),
        CASE(bulk_rows_from_several_threads_give_the_bytes_of_one),
        CASE(too_few_bulk_rows_are_a_failure),
        CASE(the_page_at_a_gibibyte_is_left_out_wherever_it_falls),
    };
#ifdef __SANITIZE_THREAD__
    cmocka_set_test_filter("*bulk_rows*"); /* the others have one thread, and would take ten seconds */
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
