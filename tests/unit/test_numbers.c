#include <inttypes.h>
#include <stdio.h>

#include "parser/capture/clock.h"
#include "parser/table/buffer.h"
#include "tests/unit/unit.h"

static char text[4 * NUMBER_BYTES];

static const char *ended(char *cursor)
{
    assert_true(cursor - text <= NUMBER_BYTES);
    *cursor = '\0';
    return text;
}

TEST(integers_and_microseconds_are_what_printf_gives)
{
    char expected[64];
    for (uint64_t i = 0, power = 1; i < 20000; i++, power = i % 60 ? power * (i % 3 ? 1 : 10) : 1) {
        uint64_t value = i < 60 ? power + i % 3 - 1 : hash_mix(i) >> i % 64;
        snprintf(expected, sizeof expected, "%" PRIu64, value);
        assert_string_equal(ended(put_uint(text, value)), expected);
        snprintf(expected, sizeof expected, "%" PRId64, (int64_t)value);
        assert_string_equal(ended(put_int(text, (int64_t)value)), expected);
        snprintf(expected, sizeof expected, "%" PRIu64 ".%03" PRIu64, value / 2 / 1000, value / 2 % 1000);
        assert_string_equal(ended(put_thousandths(text, (int64_t)(value / 2), THREE_DECIMALS)), expected);
    }
}

TEST(trailing_zeros_go_by_style)
{
    assert_string_equal(ended(put_thousandths(text, 2000, ONE_TO_THREE_DECIMALS)), "2.0");
    assert_string_equal(ended(put_thousandths(text, 2000, UP_TO_THREE_DECIMALS)), "2");
    assert_string_equal(ended(put_thousandths(text, -1050, UP_TO_THREE_DECIMALS)), "-1.05");
    assert_string_equal(ended(put_thousandths(text, 1, ONE_TO_THREE_DECIMALS)), "0.001");
    assert_string_equal(ended(put_real(text, -0.0004, ONE_TO_THREE_DECIMALS)), "0.0");
    assert_string_equal(ended(put_real(text, 0, THREE_DECIMALS)), "0.000");
    assert_string_equal(ended(put_real(text, 0.9996, ONE_TO_THREE_DECIMALS)), "1.0");
    assert_string_equal(ended(put_real(text, 7.5e15, ONE_TO_THREE_DECIMALS)), "7500000000000000.0");
    assert_string_equal(ended(put_real(text, -1.25e300, ONE_TO_THREE_DECIMALS)), "-1.25000000000000e+300");
    assert_string_equal(ended(put_real_places(text, 0.0000126, 6)), "0.000013");
    assert_string_equal(ended(put_real_places(text, 9.9999999, 6)), "10.0");
}

TEST(ticks_become_nanoseconds_exactly)
{
    const uint64_t rates[] = {47999001, 49999001, 50000000, 100000000, 2593906000, FASTEST_CLOCK_HZ};
    for (uint64_t i = 0; i < 30000; i++) {
        struct clock clock = {rates[i % COUNT_OF(rates)], 1ull << 56, 1784217892918793000};
        uint64_t ticks = hash_mix(i) >> (10 + i % 53);
        int64_t ns = (int64_t)(((__uint128_t)ticks * NS_PER_SECOND + clock.hz / 2) / clock.hz);
        assert_true(clock_ns(&clock, clock.tick + ticks) == clock.ns + ns);
        assert_true(clock_ns(&clock, clock.tick - ticks) == clock.ns - ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_and_microseconds_are_what_printf_gives),
        cmocka_unit_test(trailing_zeros_go_by_style),
        cmocka_unit_test(ticks_become_nanoseconds_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
