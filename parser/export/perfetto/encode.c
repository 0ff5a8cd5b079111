#include "parser/export/perfetto/encode.h"

#include <math.h>

#include "common/search.h"
#include "parser/export/perfetto/packets.h"

/* Of tracks, items or late slices. Each block sends its texts again, and is compressed apart. */
enum { BLOCK_SIZE = 8192 };

struct encoder {
    const struct placement *placement;
    const struct trace_plan *plan;
    struct packets packets;
    struct visitor visitor;
    /* Of the events that are being visited: */
    const struct process_plan *process;
    uint64_t first_track_uuid;
    size_t next_flow_end, next_moved;
    const struct late_slice *late; /* the only one to write, if they are visited for that */
    ARRAY(uint64_t) flow_ids;
};

static uint64_t process_uuid(const struct encoder *encoder, size_t process)
{
    return encoder->placement->taken_tracks + 1 + process;
}

static uint64_t track_uuid(const struct encoder *encoder, size_t track)
{
    return encoder->placement->taken_tracks + 1 + encoder->plan->timeline->processes.count + track;
}

/* The timeline's pids are too wide and repeat between ranks, so pids only put the processes in order. */
static int32_t ordered_pid(const struct encoder *encoder, const struct process *process)
{
    uint32_t pid = encoder->placement->taken_pids + 1;
    array_each(other, &encoder->plan->timeline->processes)
        pid += other->sort_index < process->sort_index || (other->sort_index == process->sort_index && other < process);
    return (int32_t)pid;
}

static void encode_process(struct encoder *encoder, size_t index)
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

static void encode_track(struct encoder *encoder, size_t index)
{
    const struct process_plan *processes = encoder->plan->processes;
    size_t process =
        FIRST_FAILING(i, 0, encoder->plan->timeline->processes.count, processes[i].first_track <= index) - 1;
    const struct track *planned = &processes[process].tracks.at[index - processes[process].first_track];
    Pftrace__Counter counter = PFTRACE__COUNTER__INIT;
    Pftrace__Track track = PFTRACE__TRACK__INIT;
    track.has_uuid = track.has_parent_uuid = true;
    track.uuid = track_uuid(encoder, index);
    track.parent_uuid = process_uuid(encoder, process);
    track.name = packets_clean(&encoder->packets, planned->name);
    if (planned->is_counter)
        track.counter = &counter;
    packets_track(&encoder->packets, &track);
}

static uint64_t timestamp_of(const struct encoder *encoder, int64_t ns)
{
    return (uint64_t)(ns + encoder->placement->shift_ns);
}

static void encode_counter(struct encoder *encoder, const struct event *event)
{
    for (const struct event_argument *value = event->arguments; value < event->arguments + event->argument_count;
         value++) {
        struct wire_value sample;
        if (value->kind == ARGUMENT_INT || (value->kind == ARGUMENT_UINT && value->uint_value <= INT64_MAX))
            sample = (struct wire_value){.kind = WIRE_INT, .bits = value->uint_value};
        else if (value->kind == ARGUMENT_UINT)
            sample = (struct wire_value){.kind = WIRE_REAL, .real = (double)value->uint_value};
        else if (value->kind == ARGUMENT_REAL && isfinite(value->real_value))
            sample = (struct wire_value){.kind = WIRE_REAL, .real = value->real_value};
        else
            continue;
        uint64_t key = counter_key(encoder->plan->timeline, event, value->key);
        uint32_t track = map_get(&encoder->process->counter_tracks, key);
        packets_event(&encoder->packets, &(struct wire_event){.type = WIRE_COUNTER,
                                                              .timestamp = timestamp_of(encoder, event->start_ns),
                                                              .track_uuid = encoder->first_track_uuid + track,
                                                              .sample = &sample});
    }
}

ALWAYS_INLINE uint32_t phrase_id(struct encoder *encoder, enum text_role role, struct phrase phrase)
{
    if (phrase.text)
        return packets_text(&encoder->packets, role, phrase.text, false);
    return packets_text(&encoder->packets, role, string_of(encoder->plan->timeline->strings, phrase.id), true);
}

ALWAYS_INLINE struct wire_value encode_argument(struct encoder *encoder, const struct event_argument *given)
{
    uint32_t key_id = packets_text(&encoder->packets, ROLE_KEY, given->key, given->is_key_literal);
    if (given->kind == ARGUMENT_UINT)
        return (struct wire_value){.kind = WIRE_UINT, .key_id = key_id, .bits = given->uint_value};
    if (given->kind == ARGUMENT_INT)
        return (struct wire_value){.kind = WIRE_INT, .key_id = key_id, .bits = (uint64_t)given->int_value};
    if (given->kind == ARGUMENT_REAL && isfinite(given->real_value))
        return (struct wire_value){.kind = WIRE_REAL, .key_id = key_id, .real = given->real_value};
    struct phrase text = given->kind == ARGUMENT_TEXT ? given->text : PHRASE("N/A");
    return (struct wire_value){.kind = WIRE_TEXT, .key_id = key_id, .bits = phrase_id(encoder, ROLE_VALUE, text)};
}

static int add_flow_id(struct encoder *encoder, uint32_t arrow)
{
    return array_add(encoder->packets.store, &encoder->flow_ids, encoder->placement->taken_arrows + arrow);
}

/*
 * Both ends of an arrow list its id, and neither terminates it. The reader then draws it from the earlier to the later,
 * where it would drop an arrow that terminates before it starts.
 */
static void gather_flow_ids(struct encoder *encoder, size_t first_end, size_t count)
{
    const struct trace_plan *plan = encoder->plan;
    encoder->flow_ids.count = 0;
    for (size_t end = first_end; end < first_end + count; end++) {
        if (!plan->arrow_of_end[end] || add_flow_id(encoder, plan->arrow_of_end[end]))
            continue;
        size_t i = COUNT_LEADING(further, &plan->further_arrows, further->start < end);
        for (; i < plan->further_arrows.count && plan->further_arrows.at[i].start == end; i++)
            if (add_flow_id(encoder, plan->further_arrows.at[i].arrow))
                return;
    }
}

static void encode_slice(struct encoder *encoder, const struct event *event, uint32_t track, size_t first_flow_end)
{
    struct packets *packets = &encoder->packets;
    struct wire_value arguments[EVENT_ARGUMENTS];
    for (size_t i = 0; i < event->argument_count; i++)
        arguments[i] = encode_argument(encoder, &event->arguments[i]);
    gather_flow_ids(encoder, first_flow_end, event->flow_count);
    struct wire_event begin = {
        .type = event->kind == EVENT_INSTANT ? WIRE_INSTANT : WIRE_BEGIN,
        .category_id = event->category ? packets_text(packets, ROLE_CATEGORY, event->category, false) : 0,
        .name_id = phrase_id(encoder, ROLE_NAME, event->name),
        .timestamp = timestamp_of(encoder, event->start_ns),
        .track_uuid = encoder->first_track_uuid + track,
        .arguments = arguments,
        .argument_count = event->argument_count,
        .flow_ids = encoder->flow_ids.at,
        .flow_count = encoder->flow_ids.count,
    };
    packets_event(packets, &begin);
    if (event->kind == EVENT_SLICE)
        packets_event(packets, &(struct wire_event){.type = WIRE_END,
                                                    .timestamp = timestamp_of(encoder, event_end_ns(event)),
                                                    .track_uuid = begin.track_uuid});
}

static int encode_unless_late(void *context, const struct event *event)
{
    struct encoder *encoder = context;
    const struct process_plan *process = encoder->process;
    uint64_t place = encoder->visitor.place++;
    if (event->kind == EVENT_COUNTER) {
        encode_counter(encoder, event);
        return 0;
    }
    size_t first_flow_end = encoder->next_flow_end;
    encoder->next_flow_end += event->flow_count;
    if (encoder->next_moved == process->moved.count || process->moved.at[encoder->next_moved].place != place) {
        encode_slice(encoder, event, map_get(&process->lane_tracks, event->tid), first_flow_end);
        return 0;
    }
    const struct moved_slice *moved = &process->moved.at[encoder->next_moved++];
    if (!moved->is_late)
        encode_slice(encoder, event, moved->track, first_flow_end);
    return 0;
}

static int encode_if_late(void *context, const struct event *event)
{
    struct encoder *encoder = context;
    if (encoder->visitor.place++ == encoder->late->place)
        encode_slice(encoder, event, encoder->late->track, encoder->late->first_flow_end);
    return 0;
}

static void begin_visit(struct encoder *encoder, size_t process,
                        int (*receive)(void *context, const struct event *event))
{
    encoder->process = &encoder->plan->processes[process];
    encoder->first_track_uuid = track_uuid(encoder, encoder->process->first_track);
    encoder->visitor = (struct visitor){.receive = receive, .context = encoder};
}

/* A stretch is written whole, in the block that has its first item. */
static void encode_items(struct encoder *encoder, size_t first, size_t end)
{
    const struct trace_plan *plan = encoder->plan;
    size_t i = COUNT_LEADING(stretch, &plan->stretches, stretch->first_item < first);
    for (; i < plan->stretches.count && plan->stretches.at[i].first_item < end; i++) {
        const struct stretch *stretch = &plan->stretches.at[i];
        begin_visit(encoder, stretch->series->process, encode_unless_late);
        encoder->next_flow_end = stretch->first_flow_end;
        encoder->next_moved =
            COUNT_LEADING(moved, &encoder->process->moved, moved->place >> PLACE_ITEM_SHIFT < stretch->first_item);
        visit_stretch(stretch, &encoder->visitor);
    }
}

static void encode_late_slice(struct encoder *encoder, size_t index)
{
    const struct trace_plan *plan = encoder->plan;
    size_t process = FIRST_FAILING(i, 0, plan->timeline->processes.count, plan->processes[i].first_late <= index) - 1;
    begin_visit(encoder, process, encode_if_late);
    encoder->late = &encoder->process->late.at[index - encoder->process->first_late];
    uint32_t item = (uint32_t)(encoder->late->place >> PLACE_ITEM_SHIFT);
    size_t begun = COUNT_LEADING(stretch, &plan->stretches, stretch->first_item <= item);
    visit_items(&plan->stretches.at[begun - 1], item, item + 1, &encoder->visitor);
}

/* A timeline's part of the file has these sections, in order. */
enum section { PROCESSES, TRACKS, ITEMS, LATE_SLICES, SECTIONS };

static size_t section_size(const struct trace_plan *plan, enum section section)
{
    const size_t sizes[SECTIONS] = {[PROCESSES] = plan->timeline->processes.count,
                                    [TRACKS] = plan->track_count,
                                    [ITEMS] = plan->item_count,
                                    [LATE_SLICES] = plan->late_count};
    return sizes[section];
}

static void encode_section(struct encoder *encoder, enum section section, size_t first, size_t end)
{
    if (section == ITEMS) {
        encode_items(encoder, first, end);
        return;
    }
    for (size_t i = first; i < end; i++) {
        if (section == PROCESSES)
            encode_process(encoder, i);
        else if (section == TRACKS)
            encode_track(encoder, i);
        else
            encode_late_slice(encoder, i);
    }
}

size_t count_blocks(const struct trace_plan *plan)
{
    size_t total = 0;
    for (enum section section = 0; section < SECTIONS; section++)
        total += section_size(plan, section);
    return total / BLOCK_SIZE + 1; /* never none: an empty file is not a trace */
}

int encode_block(const struct placement *placement, size_t block, struct text *output)
{
    struct encoder encoder = {.placement = placement, .plan = placement->plan};
    if (packets_begin(&encoder.packets, output))
        return packets_end(&encoder.packets);
    size_t first = block * BLOCK_SIZE, end = first + BLOCK_SIZE;
    for (enum section section = 0; section < SECTIONS; section++) {
        size_t size = section_size(encoder.plan, section);
        encode_section(&encoder, section, MIN(first, size), MIN(end, size));
        first -= MIN(first, size);
        end -= MIN(end, size);
    }
    return packets_end(&encoder.packets);
}
