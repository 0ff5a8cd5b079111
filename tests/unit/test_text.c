#include "common/text.h"
#include "tests/unit/unit.h"

TEST(numbers_are_whole_and_fit)
{
    uint64_t value = 0;
    assert_true(parse_u64("18446744073709551615", &value));
    assert_true(value == UINT64_MAX);
    const char *wrong[] = {"18446744073709551616", "", "-1", "1x", " 1", "1.0"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_false(parse_u64(wrong[i], &value));
}

TEST(fixed_decimals_are_exact)
{
    uint64_t value = 0;
    assert_true(parse_fixed("49.999001", 6, &value));
    assert_int_equal(value, 49999001);
    assert_true(parse_fixed("50", 6, &value));
    assert_int_equal(value, 50000000);
    assert_true(parse_fixed("1.2345", 3, &value));
    assert_int_equal(value, 1235);
    assert_false(parse_fixed("1,5", 3, &value));
}

TEST(only_a_near_word_is_suggested)
{
    struct suggestion near = {.typed = "outptu_path"}, far = {.typed = "banana"};
    const char *words[] = {"start", "output_path", "output"};
    for (size_t i = 0; i < 3; i++) {
        suggestion_offer(&near, words[i]);
        suggestion_offer(&far, words[i]);
    }
    assert_string_equal(near.best, "output_path");
    assert_null(far.best);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_whole_and_fit),
        cmocka_unit_test(fixed_decimals_are_exact),
        cmocka_unit_test(only_a_near_word_is_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
