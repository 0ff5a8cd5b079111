/* The storage limit, at a size that the options do not allow, and a writer that is far behind. threads: tsan */
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

#include "channels/writer.h"
#include "common/files.h"

enum { MEGABYTE = 1 << 20, SLICE_MEGABYTES = 2 };

struct capture_folder {
    char root[32];
    struct path path;
};

static bool has_slice(const struct capture_folder *folder, const char *stem, int number, const char *suffix)
{
    struct path path;
    struct error error;
    assert_int_equal(path_format(&path, &error, "%s/host/data/%s.slice_%d%s", folder->path.text, stem, number, suffix),
                     0);
    return is_file(path.text);
}

static struct writer *open_writer(struct capture_folder *folder, int limit_mb)
{
    struct error error;
    *folder = (struct capture_folder){.root = "/tmp/npuprof-test-XXXXXX"};
    assert_non_null(mkdtemp(folder->root));
    assert_int_equal(path_format(&folder->path, &error, "%s/PROF", folder->root), 0);
    pool_set_limit(256 * MEGABYTE);
    struct writer_settings settings = {.folder = folder->path.text, .list = "", .limit_bytes = limit_mb * MEGABYTE};
    struct writer *writer = writer_open(&settings, &error);
    assert_non_null(writer);
    writer_put_file(writer, HOST_FOLDER, "info.json", "{}");
    return writer;
}

/* Writes `kept_slices` that may not be aged, then ten that may. Returns the stats. */
static json_t *write_capture(struct capture_folder *folder, int limit_mb, int kept_slices)
{
    static const char megabyte[MEGABYTE];
    struct error error;
    struct writer *writer = open_writer(folder, limit_mb);
    struct stream *aging = writer_stream(writer, HOST_FOLDER, "aging", 0);
    struct stream *kept = writer_stream(writer, HOST_FOLDER, "unaging", STREAM_KEPT);
    for (int i = 0; i < (kept_slices + 10) * SLICE_MEGABYTES; i++)
        stream_append(i < kept_slices * SLICE_MEGABYTES ? kept : aging, megabyte, sizeof megabyte);
    assert_true(writer_close(writer, &error));
    struct path stats;
    assert_int_equal(path_format(&stats, &error, "%s/collector.json", folder->path.text), 0);
    return json_load_file(stats.text, 0, NULL);
}

static json_int_t aging_count(const json_t *stats, const char *key)
{
    return json_integer_value(json_object_get(json_array_get(json_object_get(stats, "streams"), 0), key));
}

static void clean_up(struct capture_folder *folder, json_t *stats)
{
    struct error error;
    json_decref(stats);
    assert_int_equal(folder_remove(folder->root, &error), 0);
}

TEST(the_oldest_slices_go_and_are_counted)
{
    struct capture_folder folder;
    json_t *stats = write_capture(&folder, 9, 1);
    for (int i = 0; i < 10; i++) {
        assert_int_equal(has_slice(&folder, "aging", i, ""), i >= 7);
        assert_int_equal(has_slice(&folder, "aging", i, ".done"), i >= 7);
    }
    assert_true(has_slice(&folder, "unaging", 0, ""));
    assert_int_equal(aging_count(stats, "aged_slices"), 7);
    assert_int_equal(aging_count(stats, "aged_bytes"), 14 * MEGABYTE);
    assert_int_equal(json_array_size(json_object_get(stats, "faults")), 0);
    clean_up(&folder, stats);
}

TEST(nothing_goes_without_a_limit)
{
    struct capture_folder folder;
    json_t *stats = write_capture(&folder, 0, 0);
    assert_true(has_slice(&folder, "aging", 0, ""));
    assert_int_equal(aging_count(stats, "aged_slices"), 0);
    clean_up(&folder, stats);
}

TEST(a_limit_that_cannot_be_met_is_a_fault)
{
    struct capture_folder folder;
    json_t *stats = write_capture(&folder, 5, 3);
    assert_true(has_slice(&folder, "unaging", 0, "") && has_slice(&folder, "unaging", 2, ""));
    const json_t *fault = json_array_get(json_object_get(stats, "faults"), 0);
    assert_string_equal(json_string_value(json_object_get(fault, "code")), "over-storage-limit");
    clean_up(&folder, stats);
}

/* All of it waits for the close, which is enough for the writer to take helpers. */
TEST(streams_that_are_written_side_by_side_keep_their_order)
{
    enum { STREAMS = 6, BLOCKS = 4 };
    static char megabyte[MEGABYTE];
    struct capture_folder folder;
    struct error error;
    struct writer *writer = open_writer(&folder, 0);
    for (int i = 0; i < STREAMS * BLOCKS; i++) {
        char stem[] = {(char)('a' + i / BLOCKS), '\0'};
        memset(megabyte, i, sizeof megabyte);
        stream_append(writer_stream(writer, HOST_FOLDER, stem, 0), megabyte, sizeof megabyte);
    }
    assert_true(writer_close(writer, &error));
    for (int i = 0; i < STREAMS * BLOCKS; i += SLICE_MEGABYTES) {
        struct path path;
        struct text slice = {0};
        assert_int_equal(path_format(&path, &error, "%s/host/data/%c.slice_%d", folder.path.text, 'a' + i / BLOCKS,
                                     i % BLOCKS / SLICE_MEGABYTES),
                         0);
        assert_int_equal(file_read(path.text, SLICE_MEGABYTES * MEGABYTE, &slice, &error), 0);
        assert_int_equal(slice.length, SLICE_MEGABYTES * MEGABYTE);
        assert_int_equal(slice.bytes[0], i);
        assert_int_equal(slice.bytes[slice.length - 1], i + 1);
        text_free(&slice);
    }
    clean_up(&folder, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_slices_go_and_are_counted),
        cmocka_unit_test(nothing_goes_without_a_limit),
        cmocka_unit_test(a_limit_that_cannot_be_met_is_a_fault),
        cmocka_unit_test(streams_that_are_written_side_by_side_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
