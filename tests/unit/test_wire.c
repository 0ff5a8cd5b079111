/* Perfetto's packets that are encoded by hand, against protobuf-c's. */
#include <stdlib.h>

#include "parser/export/perfetto/packets.h"
#include "tests/unit/unit.h"

enum { MOST_ARGUMENTS = 24, MOST_FLOWS = 2000, ROUNDS = 5000 };

static uint64_t next_random(void)
{
    static uint64_t counter;
    return hash_mix(++counter);
}

/* Of any width, and often at the border between two. */
static uint64_t random_number(void)
{
    unsigned shift = next_random() % 64;
    if (next_random() % 2)
        return next_random() >> shift;
    return (UINT64_MAX >> shift) + next_random() % 2;
}

static struct wire_value random_value(void)
{
    struct wire_value value = {.kind = next_random() % (WIRE_TEXT + 1), .key_id = (uint32_t)random_number()};
    if (value.kind == WIRE_REAL)
        value.real = (double)(int64_t)random_number() / 7;
    else
        value.bits = random_number();
    return value;
}

static Pftrace__Argument library_argument(struct wire_value value)
{
    Pftrace__Argument argument = PFTRACE__ARGUMENT__INIT;
    argument.key_id = value.key_id;
    if (value.kind == WIRE_UINT) {
        argument.value_case = PFTRACE__ARGUMENT__VALUE_UINT_VALUE;
        argument.uint_value = value.bits;
    } else if (value.kind == WIRE_INT) {
        argument.value_case = PFTRACE__ARGUMENT__VALUE_INT_VALUE;
        argument.int_value = (int64_t)value.bits;
    } else if (value.kind == WIRE_REAL) {
        argument.value_case = PFTRACE__ARGUMENT__VALUE_REAL_VALUE;
        argument.real_value = value.real;
    } else {
        argument.value_case = PFTRACE__ARGUMENT__VALUE_TEXT_ID;
        argument.text_id = value.bits;
    }
    return argument;
}

static size_t pack_with_library(const struct wire_event *given, uint8_t *bytes)
{
    static const Pftrace__Event__Type types[] = {[WIRE_BEGIN] = PFTRACE__EVENT__TYPE__BEGIN,
                                                 [WIRE_END] = PFTRACE__EVENT__TYPE__END,
                                                 [WIRE_INSTANT] = PFTRACE__EVENT__TYPE__INSTANT,
                                                 [WIRE_COUNTER] = PFTRACE__EVENT__TYPE__COUNTER};
    Pftrace__Argument arguments[MOST_ARGUMENTS], *pointers[MOST_ARGUMENTS];
    for (size_t i = 0; i < given->argument_count; i++) {
        arguments[i] = library_argument(given->arguments[i]);
        pointers[i] = &arguments[i];
    }
    Pftrace__Event event = PFTRACE__EVENT__INIT;
    event.type = types[given->type];
    event.track_uuid = given->track_uuid;
    event.has_category_id = given->category_id != 0;
    event.category_id = given->category_id;
    event.has_name_id = given->name_id != 0;
    event.name_id = given->name_id;
    event.n_arguments = given->argument_count;
    event.arguments = pointers;
    event.n_flow_ids = given->flow_count;
    event.flow_ids = (uint64_t *)given->flow_ids;
    if (given->sample) {
        event.has_int_value = given->sample->kind == WIRE_INT;
        event.int_value = (int64_t)given->sample->bits;
        event.has_real_value = given->sample->kind == WIRE_REAL;
        event.real_value = given->sample->real;
    }
    Pftrace__Packet packet = PFTRACE__PACKET__INIT, *packets = &packet;
    packet.has_timestamp = packet.has_sequence_id = true;
    packet.timestamp = given->timestamp;
    packet.sequence_id = SEQUENCE_ID;
    packet.has_sequence_flags = event.has_name_id;
    packet.sequence_flags = NEEDS_STATE;
    packet.event = &event;
    Pftrace__Trace trace = PFTRACE__TRACE__INIT;
    trace.n_packets = 1;
    trace.packets = &packets;
    return pftrace__trace__pack(&trace, bytes);
}

/* The library reads ours and writes it again, which puts the fields in its own order. */
static void assert_encodes_as_library(const struct wire_event *event)
{
    static uint8_t wanted[1 << 16], reordered[1 << 16];
    size_t wanted_length = pack_with_library(event, wanted);
    char *ours = test_malloc(wire_event_bytes(event)); /* cmocka guards its end */
    size_t length = (size_t)(wire_put_event(ours, event) - ours);
    assert_int_equal(length, wanted_length);
    Pftrace__Trace *read = pftrace__trace__unpack(NULL, length, (uint8_t *)ours);
    assert_non_null(read);
    assert_int_equal(pftrace__trace__pack(read, reordered), wanted_length);
    assert_memory_equal(reordered, wanted, wanted_length);
    pftrace__trace__free_unpacked(read, NULL);
    test_free(ours);
}

TEST(random_events_are_encoded_as_by_the_library)
{
    static uint64_t flow_ids[MOST_FLOWS];
    for (size_t i = 0; i < MOST_FLOWS; i++)
        flow_ids[i] = random_number();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct wire_value arguments[MOST_ARGUMENTS], sample = random_value();
        for (size_t i = 0; i < MOST_ARGUMENTS; i++)
            arguments[i] = random_value();
        /* A few have so many flows that their lengths take three bytes. */
        size_t most_flows = round % 50 ? 3 : MOST_FLOWS;
        struct wire_event event = {
            .type = WIRE_BEGIN + next_random() % WIRE_COUNTER,
            .category_id = round % 3 ? 0 : (uint32_t)random_number(),
            .name_id = round % 2 ? 0 : (uint32_t)random_number(),
            .timestamp = random_number(),
            .track_uuid = random_number(),
            .arguments = arguments,
            .argument_count = next_random() % (MOST_ARGUMENTS + 1),
            .flow_ids = flow_ids,
            .flow_count = next_random() % most_flows,
            .sample = sample.kind == WIRE_INT || sample.kind == WIRE_REAL ? &sample : NULL,
        };
        assert_encodes_as_library(&event);
    }
}

TEST(the_largest_values_fit_the_room_that_is_asked_for)
{
    struct wire_value arguments[MOST_ARGUMENTS];
    for (size_t i = 0; i < MOST_ARGUMENTS; i++)
        arguments[i] = (struct wire_value){.kind = WIRE_TEXT, .key_id = UINT32_MAX, .bits = UINT64_MAX};
    assert_encodes_as_library(
        &(struct wire_event){.type = WIRE_COUNTER,
                             .category_id = UINT32_MAX,
                             .name_id = UINT32_MAX,
                             .timestamp = UINT64_MAX,
                             .track_uuid = UINT64_MAX,
                             .arguments = arguments,
                             .argument_count = MOST_ARGUMENTS,
                             .sample = &(struct wire_value){.kind = WIRE_INT, .bits = UINT64_MAX}});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_events_are_encoded_as_by_the_library),
        cmocka_unit_test(the_largest_values_fit_the_room_that_is_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
