/* The virtual driver is as unkind as the real one. threads: tsan */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/bytes.h"
#include "tests/unit/unit.h"
#include "tools/sim/hal.h"
#include "tools/sim/runtime.h"

enum { RING_BYTES = 4190208 };
static char buffer[5 << 20];

static int start_hwts(void)
{
    const uint32_t tag = 0;
    return prof_drv_start(0, CHANNEL_HWTS, &(struct hal_start){0, 0, 1, &tag, sizeof tag});
}

static uint32_t flush(uint32_t channel)
{
    uint32_t pending = 0;
    assert_int_equal(halProfDataFlush(0, channel, &pending), 0);
    return pending;
}

static void *drain(void *total)
{
    uint32_t channel = (uint32_t) * (size_t *)total;
    *(size_t *)total = 0;
    for (int got; (got = prof_channel_read(0, channel, buffer + *(size_t *)total, 4096)) != HAL_NOT_RUNNING;) {
        *(size_t *)total += (size_t)got;
        if (!got)
            vnpu_sleep_until(vnpu_now_ns() + 100000);
    }
    return NULL;
}

/* Returns how many bytes a reader got into `buffer` while the channel stopped. */
static size_t stop_while_reading(uint32_t channel)
{
    size_t total = channel;
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, drain, &total), 0);
    assert_int_equal(prof_stop(0, channel), 0);
    pthread_join(reader, NULL);
    return total;
}

static int use_910(void **state)
{
    (void)state;
    return vnpu_configure("chip=910,open,raw=-1,taken=-1,lose-device=-1");
}

TEST(overflow_is_silent)
{
    assert_int_equal(start_hwts(), 0);
    vnpu_send(0, CHANNEL_HWTS, buffer, sizeof buffer);
    assert_int_equal(flush(CHANNEL_HWTS), 1052672);
    assert_int_equal(prof_channel_read(0, CHANNEL_HWTS, buffer, 0), HAL_FAILED);
    assert_int_equal(prof_channel_read(0, CHANNEL_HWTS, buffer, sizeof buffer), 1052672);
    vnpu_send(0, CHANNEL_HWTS, buffer, RING_BYTES);
    assert_int_equal(flush(CHANNEL_HWTS), 0);
    assert_int_equal(prof_stop(0, CHANNEL_HWTS), 0);
}

TEST(poll_is_edge_triggered_and_stop_discards)
{
    struct hal_ready ready[4];
    assert_int_equal(prof_channel_poll(ready, 4, 1), HAL_NOT_RUNNING);
    assert_int_equal(start_hwts(), 0);
    assert_int_equal(start_hwts(), HAL_WRONG_STATE);
    vnpu_send(0, CHANNEL_HWTS, buffer, 64);
    assert_int_equal(flush(CHANNEL_HWTS), 64);
    assert_int_equal(prof_channel_poll(ready, 4, 1), 1);
    assert_int_equal(ready[0].channel, CHANNEL_HWTS);
    assert_int_equal(prof_channel_read(0, CHANNEL_HWTS, buffer, 10), 10);
    assert_int_equal(prof_channel_poll(ready, 4, 1), 0);
    assert_int_equal(prof_stop(0, CHANNEL_HWTS), 0);
    assert_int_equal(prof_channel_read(0, CHANNEL_HWTS, buffer, 64), HAL_NOT_RUNNING);
    assert_int_equal(prof_stop(0, CHANNEL_HWTS), HAL_WRONG_STATE);
}

TEST(tasks_need_the_runtime_s_order)
{
    assert_int_equal(start_hwts(), 0);
    rt_run_kernel("unseen", NULL);
    vnpu_set_profiled(0, true);
    rt_run_kernel("seen", NULL);
    vnpu_set_profiled(0, false);
    assert_int_equal(stop_while_reading(CHANNEL_HWTS), 128);
    assert_int_equal(load_u16(buffer, 6), 1);
    assert_int_equal(load_u64(buffer, 64 + 8) - load_u64(buffer, 8), 200);
}

TEST(raw_bytes_follow_the_pattern)
{
    assert_int_equal(vnpu_configure("raw=45,raw-mbps=97,raw-bytes=1000000"), 0);
    assert_int_equal(start_hwts(), 0);
    while (flush(CHANNEL_HWTS) < 1000000)
        vnpu_sleep_until(vnpu_now_ns() + 1000000);
    assert_int_equal(stop_while_reading(CHANNEL_HWTS), 1000000);
    for (uint64_t k = 0; k < 1000000 / 8; k++)
        assert_int_equal(load_u64(buffer, 8 * k), UINT64_C(45) << 48 | k);
}

TEST(faults_give_the_real_codes)
{
    assert_int_equal(prof_drv_start(0, CHANNEL_STARS, &(struct hal_start){0}), HAL_UNSUPPORTED);
    assert_int_equal(prof_drv_start(64, CHANNEL_HWTS, &(struct hal_start){0}), HAL_BAD_ARGUMENT);
    assert_int_equal(prof_drv_start(0, CHANNEL_HWTS, &(struct hal_start){0, 0, 1, buffer, 129}), HAL_COPY_FAILED);
    vnpu_configure("open=0");
    assert_int_equal(start_hwts(), HAL_NOT_OPEN);
    vnpu_configure("open=1,taken=45");
    assert_int_equal(start_hwts(), HAL_TAKEN);
    vnpu_configure("lose-device=0");
    assert_int_equal(start_hwts(), HAL_TIMED_OUT);
}

static uint32_t make_aicpu_group(void)
{
    struct hal_group group = {.type = 2, .thread_count = 1, .name = "prof_aicpu_grp"};
    uint32_t id = 0;
    assert_int_equal(halEschedAttachDevice(0), 0);
    assert_int_equal(halEschedCreateGrpEx(0, &group, &id), 0);
    assert_int_not_equal(halEschedCreateGrpEx(0, &group, &id), 0);
    assert_int_equal(halEschedSubscribeEvent(0, id, 0, UINT64_C(1) << 48), 0);
    return id;
}

TEST(the_ai_cpu_is_silent_for_a_host_that_came_too_late)
{
    struct hal_process_query query = {.host_pid = getpid()};
    int32_t pid;
    char event[256];
    assert_int_equal(halQueryDevpid(query, &pid), 0);
    vnpu_set_profiled(0, true);
    vnpu_sleep_until(vnpu_now_ns() + 101000000);
    uint32_t group = make_aicpu_group();
    assert_int_equal(prof_drv_start(0, CHANNEL_AICPU, &(struct hal_start){.type = 1, .period_ms = 10, .real_time = 1}),
                     0);
    vnpu_send(0, CHANNEL_AICPU, buffer, 256);
    assert_int_equal(flush(CHANNEL_AICPU), 0);
    assert_int_equal(halEschedWaitEvent(0, group, 0, 1, event), HAL_TIMED_OUT);

    vnpu_set_profiled(0, true);
    assert_int_equal(halEschedWaitEvent(0, group, 0, 1, event), 0);
    vnpu_send(0, CHANNEL_AICPU, buffer, 256);
    assert_int_equal(stop_while_reading(CHANNEL_AICPU), 256);
    vnpu_set_profiled(0, false);
}

/* What the vendor's collector sends, and one word that spoils each. */
static const struct {
    const char *chip;
    uint32_t channel, type, period_ms, bytes, spoiled, words[19];
} vendor_starts[] = {
    {"chip=910", 44, 0, 20, 36, 7, {20, 0, 0, 0, 0, 0, 1, 0x86000001, 1}},
    {"chip=910", 43, 0, 0, 56, 12, {0, 0, 0, 0, 7, 0x49, 0x4a, 0x4b, 0x4c, 0x4d, 0x4e, 0x4f, 0, 0}},
    {"chip=310p", 43, 0, 10, 56, 3, {1, 26214, 10, 0xff, 3, 0x64, 0x65, 0x66}},
    {"chip=910", 46, 0, 0, 4, 0, {0}},
    {"chip=910", 47, 0, 0, 12, 0, {2, 0x5b, 0x59}},
    {"chip=910", 1, 1, 20, 20, 1, {20, 0xFFFFFFFF, 2, 0, 1}},
    {"chip=310b", 8, 1, 20, 8, 1, {20, 1}},
    {"chip=910b", 50, 0, 0, 44, 0, {1, 0, 0, 0, 0, 0, 1}},
    {"chip=910b", 52, 1, 0, 56, 10, {0}},
    {"chip=910b",
     53,
     0,
     0,
     72,
     3,
     {3, 9, 0, 0xfffff, 8, 0x04170416, 0x03020009, 0x0303000c, 0x00550054, 9, 0, 0xffffffff, 8, 0x000a0008, 0x000b0009,
      0x000d000c, 0x00550054, 0}},
    {"chip=910b", 130, 1, 20, 16, 2, {20}},
    {"chip=910b", 131, 1, 20, 16, 2, {20, 0, 1}},
    {"chip=910b", 132, 1, 100, 8, 1, {100, 1}},
    {"chip=910b",
     134,
     0,
     0,
     52,
     1,
     {52 << 16, 20 << 16 | 1, 2, 0x00fb00f6, 0, 0, 0, 20 << 16 | 2, 5, 0x008a0002, 0x008c008b, 0x8d, 0}},
    {"chip=910b", 142, 1, 20, 16, 1, {20, 1}},
};

TEST(blobs_are_checked)
{
    for (size_t i = 0; i < COUNT_OF(vendor_starts); i++) {
        uint32_t words[19], channel = vendor_starts[i].channel;
        memcpy(words, vendor_starts[i].words, sizeof words);
        struct hal_start start = {vendor_starts[i].type, vendor_starts[i].period_ms, 1, words, vendor_starts[i].bytes};
        vnpu_configure(vendor_starts[i].chip);
        assert_int_equal(prof_drv_start(0, channel, &start), 0);
        stop_while_reading(channel);
        start.blob_bytes += 4;
        assert_int_not_equal(prof_drv_start(0, channel, &start), 0);
        start.blob_bytes -= 4;
        words[vendor_starts[i].spoiled] += 16;
        assert_int_not_equal(prof_drv_start(0, channel, &start), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(overflow_is_silent, use_910),
        cmocka_unit_test_setup(poll_is_edge_triggered_and_stop_discards, use_910),
        cmocka_unit_test_setup(tasks_need_the_runtime_s_order, use_910),
        cmocka_unit_test_setup(raw_bytes_follow_the_pattern, use_910),
        cmocka_unit_test_setup(faults_give_the_real_codes, use_910),
        cmocka_unit_test_setup(the_ai_cpu_is_silent_for_a_host_that_came_too_late, use_910),
        cmocka_unit_test_setup(blobs_are_checked, use_910),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
