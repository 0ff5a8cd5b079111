/* threads: tsan */
#include <stdatomic.h>
#include <stdlib.h>

#include "common/machine.h"
#include "common/sort.h"
#include "common/strings.h"
#include "tests/unit/unit.h"

struct item {
    uint32_t key, place;
};
DEFINE_SORT(sort_items, struct item, a->key < b->key)

static int by_key_then_place(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : (a->place > b->place) - (a->place < b->place);
}

TEST(sorting_is_stable_at_every_degree_of_disorder)
{
    struct store *store = store_open(0);
    static struct item items[3000], expected[3000];
    for (uint32_t round = 0; round < 200; round++) {
        size_t count = hash_mix(round) % COUNT_OF(items);
        for (uint32_t i = 0; i < count; i++)
            items[i] = (struct item){
                (round % 3 ? i : (uint32_t)count - i) / 2 + hash_mix(round << 16 | i) % (1u << round % 13), i};
        memcpy(expected, items, sizeof items);
        qsort(expected, count, sizeof *expected, by_key_then_place);
        assert_int_equal(sort_items(store, items, count), 0);
        assert_memory_equal(items, expected, sizeof items);
    }
    store_close(store);
}

TEST(equal_strings_share_an_id_and_never_move)
{
    struct store *store = store_open(0);
    struct strings strings;
    assert_int_equal(strings_init(&strings, store), 0);
    assert_int_equal(intern(&strings, "N/A"), UNKNOWN_TEXT);
    const char *first = string_of(&strings, intern(&strings, "name 0"));
    for (int pass = 0; pass < 2; pass++)
        for (unsigned i = 0; i < 20000; i++)
            assert_int_equal(intern_printf(&strings, "name %u", i), i + 1);
    string_id wide = intern_printf(&strings, "%100000d", 7);
    assert_int_equal(strlen(string_of(&strings, wide)), 100000);
    assert_ptr_equal(first, string_of(&strings, 1));
    store_close(store);
}

TEST(arrays_past_the_limit_keep_their_values_in_files)
{
    enum { LIMIT = 4 << 20, COUNT = 1 << 20 };
    struct store *store = store_open(LIMIT);
    ARRAY(uint64_t) values = {0};
    struct map map = {0};
    for (uint32_t i = 0; i < COUNT; i++) {
        assert_int_equal(array_add(store, &values, hash_mix(i)), 0);
        if (i % 16 == 0)
            assert_int_equal(map_put(store, &map, hash_mix(i), i), 0);
    }
    for (uint32_t i = 0; values.at && i < COUNT; i++)
        assert_int_equal(map_get(&map, values.at[i]), i % 16 ? NO_INDEX : i);
    store_close(store);
}

TEST(small_blocks_past_the_limit_are_zeroed_and_apart)
{
    enum { LIMIT = 1 << 20, BLOCKS = 400, ROUNDS = 4 };
    struct store *store = store_open(LIMIT);
    uint32_t *blocks[BLOCKS] = {0};
    size_t counts[BLOCKS] = {0};
    for (uint32_t n = 0; n < ROUNDS * BLOCKS; n++) {
        uint32_t i = n % BLOCKS;
        for (size_t j = 0; j < counts[i]; j++)
            assert_int_equal(blocks[i][j], i + 1);
        size_t count = 1 + hash_mix(n) % (i % 50 ? 2000 : 70000);
        size_t kept = n % 3 ? MIN(count, counts[i]) : 0;
        if (!kept)
            store_free(store, blocks[i]);
        uint32_t *block = store_resize(store, kept ? blocks[i] : NULL, count, sizeof *block);
        assert_non_null(block);
        for (size_t j = kept; block && j < count; j++) {
            assert_true(kept || block[j] == 0);
            block[j] = i + 1;
        }
        blocks[i] = block;
        counts[i] = block ? count : 0;
    }
    store_close(store);
}

TEST(stores_share_the_limit)
{
    struct store *first = store_open(16 << 20), *second = store_open(16 << 20);
    setenv("TMPDIR", "/nonexistent", 1); /* so that what is past the limit fails */
    assert_non_null(store_alloc(first, 3 << 18, 1));
    assert_null(store_alloc(second, 3 << 18, 1));
    store_close(first);
    assert_non_null(store_alloc(second, 3 << 18, 1));
    unsetenv("TMPDIR");
    store_close(second);
}

TEST(a_temporary_folder_that_cannot_be_used_is_named)
{
    struct error error;
    struct store *store = store_open(16 << 20);
    setenv("TMPDIR", "/nonexistent", 1);
    assert_non_null(store_alloc(store, 1 << 19, 1));
    assert_int_equal(store_failure(store, &error), 0);
    assert_null(store_alloc(store, 2 << 20, 1));
    unsetenv("TMPDIR");
    assert_int_equal(store_failure(store, &error), -1);
    assert_non_null(strstr(error.text, "/nonexistent"));
    store_close(store);
}

static int visit(void *context, size_t index)
{
    atomic_int *visits = context;
    return visits[index]++ < 0;
}

TEST(parallel_work_visits_each_index_once_and_reports_failure)
{
    static atomic_int visits[1000];
    assert_int_equal(parallel_for(5, COUNT_OF(visits), visit, visits), 0);
    for (size_t i = 0; i < COUNT_OF(visits); i++)
        assert_int_equal(visits[i], 1);
    visits[500] = -1;
    assert_int_equal(parallel_for(5, COUNT_OF(visits), visit, visits), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable_at_every_degree_of_disorder),
        cmocka_unit_test(equal_strings_share_an_id_and_never_move),
        cmocka_unit_test(arrays_past_the_limit_keep_their_values_in_files),
        cmocka_unit_test(small_blocks_past_the_limit_are_zeroed_and_apart),
        cmocka_unit_test(stores_share_the_limit),
        cmocka_unit_test(a_temporary_folder_that_cannot_be_used_is_named),
        cmocka_unit_test(parallel_work_visits_each_index_once_and_reports_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
