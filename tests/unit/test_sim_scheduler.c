/* The queues that CANN's own runtime uses, driven by hand with entries as it writes them. */
#include "common/bytes.h"
#include "tests/unit/unit.h"
#include "tools/sim/hal.h"
#include "tools/sim/hal_runtime.h"

enum { ENTRY_BYTES = 64, STREAM_ID = 0, ON_DEVICE_0 = 1 << 10, DEPTH = 8 };
enum { PLACEHOLDER = 3, SDMA_COPY = 11, CONDITION = 20, WANTS_COMPLETION = 0x40 };

struct stream {
    uint32_t id, queue;
    uint16_t next_task;
};

static struct stream make_stream(void)
{
    struct stream stream = {0};
    struct hal_queue_grant grant;
    assert_int_equal(halResourceIdAlloc(0, &(struct hal_id_request){.kind = STREAM_ID}, &stream.id), 0);
    assert_int_equal(halSqCqAllocate(0, &(struct hal_queue_request){.kind = HAL_QUEUE_TASKS, .depth = DEPTH}, &grant),
                     0);
    stream.queue = grant.queue;
    return stream;
}

static void send_entry(struct stream *stream, uint8_t *entry)
{
    put_u16(entry, 4, (uint16_t)stream->id);
    put_u16(entry, 6, stream->next_task++);
    struct hal_entries entries = {.name.queue = stream->queue, .entries = entry, .count = 1};
    assert_int_equal(halSqTaskSend(0, &entries), 0);
}

static void send_copy(struct stream *stream, char *target, const char *source, uint8_t flags)
{
    uint8_t entry[ENTRY_BYTES] = {SDMA_COPY, flags};
    put_u32(entry, 28, 1);
    put_u64(entry, 32, (uintptr_t)source);
    put_u64(entry, 40, (uintptr_t)target);
    send_entry(stream, entry);
}

/* Returns the task that completed, or -1. */
static int next_completion(const struct stream *stream)
{
    uint8_t completion[32];
    struct hal_completions asked = {.timeout_ms = 1, .completions = completion, .room = 1, .stream = stream->id};
    return halCqReportRecv(0, &asked) == HAL_TIMED_OUT ? -1 : load_u16(completion, 2);
}

TEST(memory_is_known_by_any_address_in_it)
{
    char *block;
    struct hal_memory_attributes attributes;
    assert_int_equal(halMemAlloc((void **)&block, 100, ON_DEVICE_0), 0);
    assert_int_equal(drvMemGetAttribute(block + 99, &attributes), 0);
    assert_int_equal(attributes.kind, 0x10);
    assert_int_equal(drvMemGetAttribute(block + 100, &attributes), 0);
    assert_int_equal(attributes.kind, 0x80);
    assert_int_equal(halMemFree(block), 0);
    assert_int_equal(halMemFree(block), HAL_BAD_ARGUMENT);
}

TEST(only_entries_that_ask_complete_and_each_on_its_stream)
{
    struct stream first = make_stream(), second = make_stream();
    char target = 0;
    for (int i = 0; i < DEPTH + 2; i++)
        send_copy(&first, &target, "x", i == DEPTH ? WANTS_COMPLETION : 0);
    assert_int_equal(target, 'x');
    assert_int_equal(next_completion(&second), -1);
    assert_int_equal(next_completion(&first), DEPTH);
    assert_int_equal(next_completion(&first), -1);

    struct hal_queue_property head = {.name.queue = first.queue, .property = 1};
    assert_int_equal(halSqCqQuery(0, &head), 0);
    assert_int_equal(head.values[0], 2);
}

TEST(the_entries_of_a_graph_run_each_time_that_it_does)
{
    enum { GRAPH = 5, GRAPH_UPKEEP = 12, RUN_GRAPH = 1 };
    struct stream caller = make_stream(), member = make_stream();
    uint8_t add_member[ENTRY_BYTES] = {PLACEHOLDER, 0, GRAPH_UPKEEP, [16] = GRAPH, [18] = (uint8_t)member.id};
    send_entry(&caller, add_member);
    char source = 'a', target = 0;
    send_copy(&member, &target, &source, 0);
    assert_int_equal(target, 0);
    for (int replay = 0; replay < 2; replay++) {
        source++;
        uint8_t run[ENTRY_BYTES] = {CONDITION, [8] = RUN_GRAPH, [12] = GRAPH};
        send_entry(&caller, run);
        assert_int_equal(target, source);
    }
}

TEST(a_destroyed_streams_id_names_the_next)
{
    struct stream stream = make_stream();
    assert_int_equal(halResourceIdFree(0, &(struct hal_id_request){.kind = STREAM_ID, .id = stream.id}), 0);
    assert_int_equal(make_stream().id, stream.id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_known_by_any_address_in_it),
        cmocka_unit_test(only_entries_that_ask_complete_and_each_on_its_stream),
        cmocka_unit_test(the_entries_of_a_graph_run_each_time_that_it_does),
        cmocka_unit_test(a_destroyed_streams_id_names_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
