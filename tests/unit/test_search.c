/* The binary search, and the UTF-8 repair. */
#include "tests/unit/unit.h"

#include "common/bytes.h"
#include "common/search.h"
#include "common/text.h"

TEST(a_search_agrees_with_counting)
{
    static const int values[] = {1, 3, 3, 3, 4, 8, 8, 9};
    for (size_t count = 0; count <= COUNT_OF(values); count++) {
        const struct {
            const int *at;
            size_t count;
        } array = {.at = values, .count = count};
        for (int limit = 0; limit <= 10; limit++) {
            size_t counted = 0;
            while (counted < count && values[counted] <= limit)
                counted++;
            assert_int_equal(COUNT_LEADING(value, &array, *value <= limit), counted);
            assert_int_equal(FIRST_FAILING(i, count / 2, count, values[i] <= limit), MAX(counted, count / 2));
        }
    }
}

TEST(repair_replaces_each_byte_of_no_character)
{
    /* A sound character, then a surrogate, an overlong form, one past U+10FFFF and one that is cut. */
    char text[] = "\xe4\xb8\xad \xed\xa0\x80 \xe0\x9f\xbf \xf4\x90\x80\x80 \xe4\xb8", out[8];
    assert_ptr_equal(utf8_repair(text, text, strlen(text), "?"), text + sizeof text - 1);
    assert_string_equal(text, "\xe4\xb8\xad ??? ??? ???? ??");
    *utf8_repair(out, "x\xffz", 3, UTF8_REPLACEMENT) = '\0';
    assert_string_equal(out, "x\xef\xbf\xbdz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_search_agrees_with_counting),
        cmocka_unit_test(repair_replaces_each_byte_of_no_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
