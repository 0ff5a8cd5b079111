/*
 * The text forms of the DATA_PREPROCESS streams: messages of fields `key:value`, separated by commas. A
 * thread's and a queue wait's were seen in real 910 captures; a node's and a batch's are unconfirmed.
 */
#include "common/text.h"
#include "parser/decode/aicpu.h"
#include "parser/decode/dictionary.h"

/* Reads the number after a key. Returns what follows it, or NULL. */
static const char *number_after(const char *message, const char *key, uint64_t *value)
{
    const char *cursor = strstr(message, key);
    if (!cursor)
        return NULL;
    cursor += strlen(key);
    return next_u64(&cursor, value) ? cursor : NULL;
}

/* The text after a key, up to the next comma. NO_INDEX without the key. */
static string_id text_after(struct strings *strings, const char *message, const char *key)
{
    const char *text = strstr(message, key);
    return text ? intern_bytes(strings, text + strlen(key), strcspn(text + strlen(key), ",")) : NO_INDEX;
}

/* A field whose value is `<us>` or `<us> <tick>`. Keys are misspelt in places, so it is found by its position. */
static bool read_instant(const char *field, enum sample_clock *clock, uint64_t *time)
{
    const char *cursor = number_after(field, ":", time);
    uint64_t tick;
    *clock = DEVICE_MONOTONIC_US;
    if (cursor && next_u64(&cursor, &tick)) {
        *clock = DEVICE_TICKS;
        *time = tick;
    }
    return cursor;
}

/* Settles the message. Returns whether it began a run. */
static bool read_node(struct aicpu_records *records, struct reader *reader, const char *node, struct aicpu_run *run)
{
    const struct folder *folder = reader->source->folder;
    enum sample_clock clock, end_clock;
    uint64_t start, end;
    const char *second_field = strchr(node, ','), *last_field = strrchr(node, ',');
    if (second_field == last_field || !read_instant(second_field, &clock, &start) ||
        !read_instant(last_field, &end_clock, &end) || clock != end_clock || end < start ||
        end - start > LONGEST_AICPU_US) {
        reader_reject_line(reader, "a node with its start and its end");
        return false;
    }
    *run = (struct aicpu_run){.start_ns = sample_time(reader, clock, start),
                              .end_ns = NO_TIME,
                              .compute_ns = NO_TIME,
                              .copy_ns = NO_TIME,
                              .dispatch_ns = NO_TIME,
                              .total_ns = NO_TIME,
                              .name = text_after(records->strings, node, "Node:"),
                              .stream = NO_INDEX,
                              .task = NO_INDEX};
    if (run->start_ns == NO_TIME)
        return false;
    run->end_ns = run->start_ns + ticks_ns(clock == DEVICE_TICKS ? folder->device_clock.hz : 1000000, end - start);
    reader_use(reader);
    check_formula(reader, string_of(records->strings, run->name));
    return true;
}

/* A node's message is followed by its thread's, which adds two durations. A thread's alone names no kernel. */
int decode_run_messages(struct aicpu_records *records, struct reader *reader)
{
    size_t length;
    bool after_node = false;
    for (const char *message; (message = reader_line(reader, &length));) {
        const char *node = strstr(message, "Node:");
        struct aicpu_run run;
        uint64_t dispatch_us, total_us;
        if (node) {
            after_node = read_node(records, reader, node, &run);
            if (after_node && array_add(records->store, &records->aicpu->runs, run))
                return -1;
            continue;
        }
        if (!number_after(message, "dispatchTime=", &dispatch_us) || !number_after(message, "totalTime=", &total_us) ||
            MAX(dispatch_us, total_us) > LONGEST_AICPU_US) {
            reader_reject_line(reader, "the message of a node or of a thread");
        } else if (after_node) {
            array_last(&records->aicpu->runs)->dispatch_ns = (int64_t)dispatch_us * 1000;
            array_last(&records->aicpu->runs)->total_ns = (int64_t)total_us * 1000;
            reader_use(reader);
        } else {
            reader_skip(reader);
        }
        after_node = false;
    }
    return 0;
}

/* `[<us>] <action>, source:<text>, index:<n>, size:<n>` */
int decode_queue_messages(struct aicpu_records *records, struct reader *reader)
{
    size_t length;
    for (const char *message; (message = reader_line(reader, &length));) {
        struct queue_event event;
        uint64_t us;
        if (!strstr(message, "Last queue dequeue")) {
            reader_skip(reader);
            continue;
        }
        event.action = text_after(records->strings, message, "] ");
        event.source = text_after(records->strings, message, "source:");
        if (!number_after(message, "[", &us) || !number_after(message, "size:", &event.queue_size) ||
            event.action == NO_INDEX || event.source == NO_INDEX) {
            reader_reject_line(reader, "a time, an action, a source and a size");
            continue;
        }
        event.ns = sample_time(reader, DEVICE_MONOTONIC_US, us);
        if (event.ns != NO_TIME && add_queue_event(records, reader, event))
            return -1;
    }
    return 0;
}

/* `Node:<name>, queue size:<n>, Run start:<us>, Run end:<us>`, in any order. */
int decode_wait_messages(struct aicpu_records *records, struct reader *reader)
{
    size_t length;
    for (const char *message; (message = reader_line(reader, &length));) {
        struct queue_wait wait = {.node = text_after(records->strings, message, "Node:")};
        if (!number_after(message, "queue size:", &wait.queue_size) ||
            !number_after(message, "Run start:", &wait.start_us) || !number_after(message, "Run end:", &wait.end_us) ||
            wait.node == NO_INDEX)
            reader_reject_line(reader, "a node, a queue size, a start and an end");
        else if (add_queue_wait(records, reader, wait))
            return -1;
    }
    return 0;
}
