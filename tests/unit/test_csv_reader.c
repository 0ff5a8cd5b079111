#include <stdlib.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"
#include "parser/import/csv_reader.h"
#include "parser/import/numeral.h"
#include "tests/unit/unit.h"

enum { NAME, START, DURATION, SIZE };
static const struct csv_column columns[] = {
    {"Op Name|Name", CSV_TEXT, true},
    {"Start(us)", CSV_TIME, true},
    {"Duration(us)", CSV_TIME, true},
    {"Size(KB)", CSV_BYTES, false},
};

static int describe_row(void *context, struct csv_reader *reader)
{
    int64_t start, duration, size;
    if (csv_integer(reader, START, &start) || csv_integer(reader, DURATION, &duration) ||
        csv_integer(reader, SIZE, &size))
        return -1;
    text_printf(context, "%s %ld %ld", csv_text(reader, NAME), start, duration);
    if (size != CSV_UNKNOWN)
        text_printf(context, " %ld", size);
    text_add(context, csv_is_rounded(reader, START) ? " rounded|" : "|");
    return 0;
}

/* The rows, or the error after the file's name, must begin with `expected`. */
static void check_bytes(const char *bytes, size_t length, const char *expected)
{
    char path[] = "/tmp/npuprof-reader-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write_all(fd, bytes, length), 0);
    close(fd);
    struct text rows = {0};
    struct error error;
    int result = csv_each(path, columns, COUNT_OF(columns), describe_row, &rows, &error);
    unlink(path);
    if (result) {
        assert_true(starts_with(error.text, path));
        error.text[strlen(path) + strlen(expected)] = 0;
    }
    assert_string_equal(result ? error.text + strlen(path) : text_string(&rows), expected);
    text_free(&rows);
}

#define check(literal, expected) check_bytes(literal, sizeof(literal) - 1, expected)
#define HEADER "Name,Start(us),Duration(us)\n"
#define TWO_ROWS "a,b 1736408883704643212 20521|c 1736408883704801156 6540|"

TEST(every_way_of_saving_gives_the_same_rows)
{
    check(HEADER "\"a,b\",1736408883704643.212\t,20.521\nc,1736408883704801.156\t,6.54", TWO_ROWS);
    check("\ufeffMy run;;\r\n\r\nOP_NAME; start (US) ;duration(us);\r\n;;\r\na,b;1736408883704643.212\t;20,521;\r\n"
          "c;1736408883704801.156\t;6,54;\r\n;;\r\n",
          TWO_ROWS);
    check("sep=\t\rName\tStart(ns)\tDuration(ms)\ra,b\t1,736,408,883,704,643,212\t2.0521E-2\r"
          "Name\tStart(ns)\tDuration(ms)\rc\t1736408883704801156\t0.00654\r",
          TWO_ROWS);
    check("\xff\xfeN\0a\0m\0e\0,\0S\0t\0a\0r\0t\0,\0D\0u\0r\0a\0t\0i\0o\0n\0\n\0\xe9\0,\0001\0,\0002\0",
          "\u00e9 1000 2000|");
    check("Name,Start,Duration,Size(MB)\n\"\"\"8,16\"\"\",1,2,1.5\n", "8,16 1000 2000 1572864|");
}

TEST(a_doubtful_mark_follows_its_column_or_is_refused)
{
    check("Name;Start;Duration\na;1;1.234\nb;2;1.234,5\n", "a 1000 1234000|b 2000 1234500|");
    check("Name;Start;Duration\na;1;1.234\nb;2;0.5\n", "a 1000 1234|b 2000 500|");
    check(HEADER "a,1,1.234\n", "a 1000 1234|");
    check("Name;Start;Duration\na;1;1,234\n", ": line 2: Duration is '1,234': ambiguous");
}

TEST(rounded_start_times_are_noticed)
{
    check(HEADER "a,1.73641E+15,1\n", "a 1736410000000000000 1000 rounded|");
    check(HEADER "a,1736408883704640,1\n", "a 1736408883704640000 1000 rounded|");
    check(HEADER "a,1736408883704640.000,1\n", "a 1736408883704640000 1000|");
}

TEST(bad_tables_are_refused_with_the_cause)
{
    check("Name,Other\na,1\n", ": missing columns: 'Start(us)', 'Duration(us)'");
    check("Name,Op Name,Start,Duration\n", ": ambiguous: columns 1 and 2");
    check(HEADER "\na,b,1,2\n", ": line 3 has 4 cells and the header 3");
    check(HEADER "a,1", ": line 2 has 2 cells and the header 3");
    check(HEADER "\"a,1,2\nb,1,2\n", ": line 2: a quote is never closed");
    check(HEADER "a,1,soon\n", ": line 2: Duration(us) is 'soon': expected a number");
    check(HEADER "a,1e30,1\n", ": line 2: Start(us) is '1e30': too large");
    check("PK\3\4", ": a workbook");
    check("", ": the file is empty");
}

TEST(numerals_are_strict)
{
    struct numeral numeral;
    const char *const bad[] = {"", "-", ".", "1.2.3", "12,34,567", "1e", "1 2", "0x10", "1,234.5,6"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(numeral_parse(bad[i], '.', &numeral), NUMERAL_BAD);
    assert_int_equal(numeral_parse("-1\u00a0234,5 %", 0, &numeral), NUMERAL_GOOD);
    assert_true(numeral_real(&numeral) == -12.345);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_the_same_rows),
        cmocka_unit_test(a_doubtful_mark_follows_its_column_or_is_refused),
        cmocka_unit_test(rounded_start_times_are_noticed),
        cmocka_unit_test(bad_tables_are_refused_with_the_cause),
        cmocka_unit_test(numerals_are_strict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
