#include "parser/export/perfetto/encode.h"

#include <math.h>

#include "parser/export/perfetto/packets.h"

/* Of tracks, items or late events. Each block sends its texts again, and is compressed apart. */
enum { BLOCK_SIZE = 8192 };

struct encoder {
    const struct placement *placement;
    const struct trace_plan *plan;
    struct packets packets;
    struct item_start next;
    uint32_t late_event; /* the only one to write; NO_INDEX writes all but the late ones */
    ARRAY(uint64_t) flow_ids;
};

static uint64_t process_uuid(const struct encoder *encoder, uint32_t process)
{
    return encoder->placement->taken_tracks + 1 + process;
}

static uint64_t track_uuid(const struct encoder *encoder, uint32_t track)
{
    return process_uuid(encoder, track) + encoder->plan->timeline->processes.count;
}

/* The timeline's pids are too wide and repeat between ranks, so pids only put the processes in order. */
static int32_t ordered_pid(const struct encoder *encoder, const struct process *process)
{
    uint32_t pid = encoder->placement->taken_pids + 1;
    array_each(other, &encoder->plan->timeline->processes)
        pid += other->sort_index < process->sort_index || (other->sort_index == process->sort_index && other < process);
    return (int32_t)pid;
}

static void encode_process(struct encoder *encoder, uint32_t index)
{
    const struct process *process = &encoder->plan->timeline->processes.at[index];
    struct text name = {0};
    if (encoder->placement->title)
        text_printf(&name, "%s: ", encoder->placement->title);
    if (process->name)
        text_add(&name, process->name);
    if (process->label && *process->label)
        text_printf(&name, " (%s)", process->label);
    Pftrace__Process descriptor = PFTRACE__PROCESS__INIT;
    descriptor.has_pid = true;
    descriptor.pid = ordered_pid(encoder, process);
    descriptor.name = packets_clean(&encoder->packets, text_string(&name));
    Pftrace__Track track = PFTRACE__TRACK__INIT;
    track.has_uuid = true;
    track.uuid = process_uuid(encoder, index);
    track.process = &descriptor;
    packets_track(&encoder->packets, &track);
    encoder->packets.failed |= name.failed;
    text_free(&name);
}

static void encode_track(struct encoder *encoder, uint32_t index)
{
    const struct track *planned = &encoder->plan->tracks.at[index];
    Pftrace__Counter counter = PFTRACE__COUNTER__INIT;
    Pftrace__Track track = PFTRACE__TRACK__INIT;
    track.has_uuid = track.has_parent_uuid = true;
    track.uuid = track_uuid(encoder, index);
    track.parent_uuid = process_uuid(encoder, planned->process);
    track.name = packets_clean(&encoder->packets, planned->name);
    if (planned->is_counter)
        track.counter = &counter;
    packets_track(&encoder->packets, &track);
}

static Pftrace__Event event_on(const struct encoder *encoder, uint32_t track, Pftrace__Event__Type type)
{
    Pftrace__Event event = PFTRACE__EVENT__INIT;
    event.type = type;
    event.track_uuid = track_uuid(encoder, track);
    return event;
}

static void encode_counter(struct encoder *encoder, const struct event *event)
{
    for (const struct event_argument *value = event->arguments; value < event->arguments + event->argument_count;
         value++) {
        Pftrace__Event sample =
            event_on(encoder, plan_counter_track(encoder->plan, event, value->key), PFTRACE__EVENT__TYPE__COUNTER);
        if (value->kind == ARGUMENT_INT || (value->kind == ARGUMENT_UINT && value->uint_value <= INT64_MAX)) {
            sample.has_int_value = true;
            sample.int_value = value->int_value;
        } else if (value->kind == ARGUMENT_UINT) {
            sample.has_real_value = true;
            sample.real_value = (double)value->uint_value;
        } else if (value->kind == ARGUMENT_REAL && isfinite(value->real_value)) {
            sample.has_real_value = true;
            sample.real_value = value->real_value;
        } else {
            continue;
        }
        packets_event(&encoder->packets, event->start_ns + encoder->placement->shift_ns, &sample);
    }
}

static Pftrace__Argument encode_argument(struct encoder *encoder, const struct event_argument *given)
{
    Pftrace__Argument argument = PFTRACE__ARGUMENT__INIT;
    argument.key_id = packets_text(&encoder->packets, ROLE_KEY, given->key);
    if (given->kind == ARGUMENT_UINT) {
        argument.value_case = PFTRACE__ARGUMENT__VALUE_UINT_VALUE;
        argument.uint_value = given->uint_value;
    } else if (given->kind == ARGUMENT_INT) {
        argument.value_case = PFTRACE__ARGUMENT__VALUE_INT_VALUE;
        argument.int_value = given->int_value;
    } else if (given->kind == ARGUMENT_REAL && isfinite(given->real_value)) {
        argument.value_case = PFTRACE__ARGUMENT__VALUE_REAL_VALUE;
        argument.real_value = given->real_value;
    } else {
        const char *text = given->kind == ARGUMENT_TEXT ? phrase_text(encoder->plan->timeline, given->text) : "N/A";
        argument.value_case = PFTRACE__ARGUMENT__VALUE_TEXT_ID;
        argument.text_id = packets_text(&encoder->packets, ROLE_VALUE, text);
    }
    return argument;
}

/*
 * Both ends of an arrow list its id, and neither terminates it. The reader then draws it from the earlier to the later,
 * where it would drop an arrow that terminates before it starts.
 */
static void gather_flow_ids(struct encoder *encoder, uint32_t first_end, size_t count)
{
    encoder->flow_ids.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct arrows arrows = encoder->plan->arrows_of_end[first_end + i];
        for (uint64_t n = 0; n < arrows.count; n++)
            if (array_add(encoder->packets.store, &encoder->flow_ids,
                          encoder->placement->taken_arrows + 1 + arrows.first + n))
                return;
    }
}

static void encode_slice(struct encoder *encoder, const struct event *event, uint32_t track, uint32_t first_flow_end)
{
    struct packets *packets = &encoder->packets;
    Pftrace__Event begin = event_on(
        encoder, track, event->kind == EVENT_INSTANT ? PFTRACE__EVENT__TYPE__INSTANT : PFTRACE__EVENT__TYPE__BEGIN);
    begin.has_name_id = true;
    begin.name_id = packets_text(packets, ROLE_NAME, phrase_text(encoder->plan->timeline, event->name));
    if (event->category) {
        begin.has_category_id = true;
        begin.category_id = packets_text(packets, ROLE_CATEGORY, event->category);
    }
    Pftrace__Argument arguments[EVENT_ARGUMENTS], *pointers[EVENT_ARGUMENTS];
    for (size_t i = 0; i < event->argument_count; i++) {
        arguments[i] = encode_argument(encoder, &event->arguments[i]);
        pointers[i] = &arguments[i];
    }
    begin.n_arguments = event->argument_count;
    begin.arguments = pointers;
    gather_flow_ids(encoder, first_flow_end, event->flow_count);
    begin.n_flow_ids = encoder->flow_ids.count;
    begin.flow_ids = encoder->flow_ids.at;
    packets_event(packets, event->start_ns + encoder->placement->shift_ns, &begin);
    if (event->kind == EVENT_SLICE) {
        Pftrace__Event end = event_on(encoder, track, PFTRACE__EVENT__TYPE__END);
        packets_event(packets, slice_end_ns(event) + encoder->placement->shift_ns, &end);
    }
}

static int encode_event(void *context, const struct event *event)
{
    struct encoder *encoder = context;
    struct item_start at = encoder->next;
    encoder->next.event++;
    if (event->kind != EVENT_COUNTER)
        encoder->next.flow_end += (uint32_t)event->flow_count;
    uint32_t track = encoder->plan->track_of_event[at.event];
    bool is_due = at.event == encoder->late_event || (encoder->late_event == NO_INDEX && !(track & LATE_EVENT));
    if (!is_due)
        return 0;
    if (event->kind == EVENT_COUNTER)
        encode_counter(encoder, event);
    else
        encode_slice(encoder, event, track & ~LATE_EVENT, at.flow_end);
    return 0;
}

static void encode_item(struct encoder *encoder, uint32_t item)
{
    encoder->next = encoder->plan->items.at[item];
    plan_visit_item(encoder->plan, item, encode_event, encoder);
}

static void encode_late_event(struct encoder *encoder, uint32_t index)
{
    encoder->late_event = encoder->plan->late_events.at[index];
    encode_item(encoder, plan_item_of_event(encoder->plan, encoder->late_event));
}

/* A timeline's part of the file has these sections, in order. */
enum { SECTIONS = 4 };
static void (*const encode_in_section[SECTIONS])(struct encoder *encoder, uint32_t index) = {
    encode_process, encode_track, encode_item, encode_late_event};

static size_t section_size(const struct trace_plan *plan, size_t section)
{
    return (size_t[SECTIONS]){plan->timeline->processes.count, plan->tracks.count, plan->items.count - 1,
                              plan->late_events.count}[section];
}

size_t count_blocks(const struct trace_plan *plan)
{
    size_t total = 0;
    for (size_t section = 0; section < SECTIONS; section++)
        total += section_size(plan, section);
    return total / BLOCK_SIZE + 1; /* never none: an empty file is not a trace */
}

int encode_block(const struct placement *placement, size_t block, struct text *output)
{
    struct encoder encoder = {.placement = placement, .plan = placement->plan, .late_event = NO_INDEX};
    if (packets_begin(&encoder.packets, output))
        return packets_end(&encoder.packets);
    size_t skip = block * BLOCK_SIZE, left = BLOCK_SIZE;
    for (size_t section = 0; section < SECTIONS; section++) {
        size_t size = section_size(encoder.plan, section);
        for (size_t i = skip; i < size && left; i++) {
            encode_in_section[section](&encoder, (uint32_t)i);
            left--;
        }
        skip -= MIN(skip, size);
    }
    return packets_end(&encoder.packets);
}
