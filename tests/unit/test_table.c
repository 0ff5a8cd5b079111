/* One table, declared once, in every form. */
#include <stdlib.h>

#include "parser/table/answer.h"
#include "tests/unit/unit.h"

static struct answers answers;
static string_id name_id, shapes_id;

static int set_up(void **state __attribute__((unused)))
{
    assert_int_equal(answers_init(&answers, store_open(0), "test"), 0);
    name_id = intern(&answers.texts, "=Add,\"1\"");
    shapes_id = intern(&answers.texts, "2,3");
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    store_close(answers.store);
    return 0;
}

/* The first row is left out, and the last knows nothing. */
static void write_kernel(const struct table *table, size_t index, struct row *row)
{
    if (index == 1) {
        cell_uint(row, 7);
        cell_text(row, name_id);
        cell_shapes(row, shapes_id);
        cell_instant(row, 1700000000123456789);
        cell_microseconds(row, 1.5, THREE_DECIMALS);
        cell_exact_size(row, 1025, IN_KILOBYTES, UP_TO_THREE_DECIMALS);
    } else if (index == 2) {
        cell_string(row, "host");
        cell_text(row, UNKNOWN_TEXT);
        cells_unknown(row, table->form.column_count - 2);
    }
}

static const struct column kernel_columns[] = {
    COLUMN("Device", ID),         COLUMN("Name", TEXT),     COLUMN("Shapes", TEXT),
    COLUMN("Start(us)", INSTANT), COLUMN("Time(us)", TIME), COLUMN("Size(KB)", REAL),
};
static const struct table kernels = {
    .form = FORM("kernels", kernel_columns), .row_count = 3, .write_row = write_kernel};

/* Without a table, all answers are printed. */
static void assert_printed(const struct table *table, enum dialect dialect, const char *expected)
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (table)
        assert_int_equal(table_print(stream, table, &answers.texts, dialect, 2), 0);
    else
        assert_int_equal(answers_print_json(stream, &answers, ANSWER_JSON, SIZE_MAX), 0);
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
}

static void an_export_table_as_text(void **state __attribute__((unused)))
{
    assert_printed(&kernels, VENDOR_CSV,
                   "Device,Name,Shapes,Start(us),Time(us),Size(KB)\n"
                   "7,\"=Add,\"\"1\"\"\",\"\"\"2,3\"\"\",1700000000123456.789\t,1.500,1.0009765625\n"
                   "host,N/A,N/A,N/A,N/A,N/A\n");
    assert_printed(&kernels, PLAIN_CSV,
                   "Device,Name,Shapes,Start(ns),Time(ns),Size(KB)\n"
                   "7,\"'=Add,\"\"1\"\"\",\"2,3\",1700000000123456789,1500,1.0009765625\n"
                   "host,N/A,N/A,N/A,N/A,N/A\n");
    assert_printed(&kernels, TABLE_JSON,
                   "[\n{\"Device\":7,\"Name\":\"=Add,\\\"1\\\"\",\"Shapes\":\"\\\"2,3\\\"\","
                   "\"Start(us)\":\"1700000000123456.789\",\"Time(us)\":1.500,\"Size(KB)\":1.0009765625},\n"
                   "{\"Device\":\"host\",\"Name\":\"N/A\",\"Shapes\":\"N/A\","
                   "\"Start(us)\":\"N/A\",\"Time(us)\":\"N/A\",\"Size(KB)\":\"N/A\"}\n]\n");
}

static void an_export_table_as_typed_values(void **state __attribute__((unused)))
{
    struct table_reader reader = {.table = &kernels, .strings = &answers.texts};
    assert_null(table_read(&reader, 0));
    const union value *values = table_read(&reader, 1);
    assert_int_equal(values[0].whole, 7);
    assert_string_equal(values[1].text, "=Add,\"1\"");
    assert_string_equal(values[2].text, "2,3");
    assert_int_equal(values[3].whole, 1700000000123456789);
    assert_int_equal(values[4].whole, 1500);
    assert_true(values[5].real == 1025.0 / 1024);
    values = table_read(&reader, 2);
    for (size_t i = 0; i < COUNT_OF(kernel_columns); i++)
        assert_false(value_is_known(&kernel_columns[i], values[i]));
    assert_false(reader.failed);
    table_reader_free(&reader);
}

static void an_export_table_in_the_terminal(void **state __attribute__((unused)))
{
    struct text out = {0};
    table_write_text(&out, &kernels, &answers.texts, (struct screen){.most_rows = 2, .width = 120});
    assert_string_equal(out.bytes, "kernels (the first 2 of 3)\n"
                                   "  Device  Name      Shapes             Start(us)  Time(us)  Size(KB)\n"
                                   "       7  =Add,\"1\"  2,3     1700000000123456.789   1.50 us     1.001\n");
    text_free(&out);
}

static const struct column cost_columns[] = {
    {"name", "Name", COLUMN_TEXT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},
    {"percent", "Share", COLUMN_PERCENT, 0},
};
static const struct form costs = {"costs", "Costs", "none", COLUMNS(cost_columns), false};

static void answers_in_every_dialect(void **state __attribute__((unused)))
{
    static const struct form whole = {"whole", "Whole", NULL, COLUMNS(cost_columns), true};
    static const struct form none = {"none", "None", "none", COLUMNS(cost_columns), false};
    answer_row(answer_for(&answers, &whole), TEXT("all"), WHOLE(2000), REAL(100));
    struct answer *answer = answer_for(&answers, &costs);
    answer_row(answer, TEXT("@a"), WHOLE(1500), REAL(12.34567));
    answer_row(answer, TEXT(NULL), WHOLE(UNKNOWN), REAL(NAN));
    answer_note(answer, "A \"note\".");
    answer_for(&answers, &none);
    struct table table = answer_table(answer, SIZE_MAX);
    assert_printed(&table, ANSWER_CSV, "name,total_us,percent\n'@a,1.500,12.3457\nN/A,N/A,N/A\n");
    assert_printed(&table, PLAIN_CSV, "name,total_ns,percent\n'@a,1500,12.3457\nN/A,N/A,N/A\n");
    assert_printed(NULL, ANSWER_JSON,
                   "{\n  \"format\": \"npuprof-test\",\n  \"version\": 1,\n"
                   "  \"whole\": {\"name\": \"all\", \"total_us\": 2.000, \"percent\": 100.0},\n"
                   "  \"costs\": [\n"
                   "    {\"name\": \"@a\", \"total_us\": 1.500, \"percent\": 12.3457},\n"
                   "    {\"name\": \"N/A\", \"total_us\": \"N/A\", \"percent\": \"N/A\"}\n  ],\n"
                   "  \"none\": [],\n"
                   "  \"notes\": {\n    \"costs\": \"A \\\"note\\\".\"\n  }\n}\n");
}

/* The second text makes the reader's buffer move after the first was put there. */
static void long_texts_are_read_whole(void **state __attribute__((unused)))
{
    static const struct column columns[] = {COLUMN("short", TEXT), COLUMN("long", TEXT)};
    static char long_text[100000];
    memset(long_text, 'x', sizeof long_text - 1);
    struct answer *answer = answer_for(&answers, &(struct form)FORM("texts", columns));
    answer_row(answer, TEXT("a"), TEXT(long_text));
    struct table table = answer_table(answer, SIZE_MAX);
    struct table_reader reader = {.table = &table, .strings = &answers.texts};
    const union value *values = table_read(&reader, 0);
    assert_string_equal(values[0].text, "a");
    assert_string_equal(values[1].text, long_text);
    table_reader_free(&reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_export_table_as_text, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_export_table_as_typed_values, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_export_table_in_the_terminal, set_up, tear_down),
        cmocka_unit_test_setup_teardown(answers_in_every_dialect, set_up, tear_down),
        cmocka_unit_test_setup_teardown(long_texts_are_read_whole, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
