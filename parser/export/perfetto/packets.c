#include "parser/export/perfetto/packets.h"

#include <libdeflate.h>

#include "parser/table/escape.h"

enum {
    FAST_LEVEL = 1,
    THOROUGH_LEVEL = 9,
    FEWEST_COMPRESSED_BYTES = 32, /* fewer would only grow */
    SQUEEZED_BYTES = 16 << 10,    /* so few take no time at any level */
    COMPRESS_AT_BYTES = 256 << 10,
    /* A packet of compressed ones must stay under 512 KB, also if they do not shrink. */
    MOST_COMPRESSED_BYTES = 480 << 10,
};

static void append_packet(struct text *bytes, Pftrace__Packet *packet)
{
    Pftrace__Trace trace = PFTRACE__TRACE__INIT;
    trace.n_packets = 1;
    trace.packets = &packet;
    char *room = text_reserve(bytes, pftrace__trace__get_packed_size(&trace));
    if (room)
        bytes->length += pftrace__trace__pack(&trace, (uint8_t *)room);
}

static void append_compressed(struct packets *packets, const struct text *plain)
{
    /* A first batch that is small is the only one. */
    if (!packets->compressor)
        packets->compressor = libdeflate_alloc_compressor(plain->length < SQUEEZED_BYTES ? THOROUGH_LEVEL : FAST_LEVEL);
    struct libdeflate_compressor *compressor = packets->compressor;
    size_t most_bytes = libdeflate_zlib_compress_bound(NULL, plain->length);
    char *room = text_reserve(&packets->scratch, most_bytes);
    if (!compressor || !room) {
        packets->failed = true;
        return;
    }
    Pftrace__Packet packet = PFTRACE__PACKET__INIT;
    packet.has_compressed_packets = true;
    packet.compressed_packets.data = (uint8_t *)room;
    packet.compressed_packets.len = libdeflate_zlib_compress(compressor, plain->bytes, plain->length, room, most_bytes);
    append_packet(packets->output, &packet);
}

static void append_in_sequence(struct text *bytes, Pftrace__Packet *packet, uint32_t flags)
{
    packet->has_sequence_id = true;
    packet->sequence_id = SEQUENCE_ID;
    packet->has_sequence_flags = flags != 0;
    packet->sequence_flags = flags;
    append_packet(bytes, packet);
}

/* One packet with the new texts goes before the packets that use them. */
static void flush(struct packets *packets)
{
    struct text plain = {0};
    Pftrace__Packet packet = PFTRACE__PACKET__INIT;
    packet.has_interned = packets->new_texts.length != 0;
    packet.interned = (ProtobufCBinaryData){packets->new_texts.length, (uint8_t *)packets->new_texts.bytes};
    append_in_sequence(&plain, &packet, packets->flushed ? NEEDS_STATE : STATE_CLEARED);
    text_append(&plain, text_string(&packets->pending), packets->pending.length);
    packets->failed |= plain.failed;
    if (plain.length < FEWEST_COMPRESSED_BYTES || plain.length > MOST_COMPRESSED_BYTES)
        text_append(packets->output, plain.bytes, plain.length);
    else
        append_compressed(packets, &plain);
    text_free(&plain);
    packets->pending.length = packets->new_texts.length = 0;
    packets->flushed = true;
}

static void flush_if_full(struct packets *packets)
{
    if (packets->pending.length + packets->new_texts.length >= COMPRESS_AT_BYTES)
        flush(packets);
}

int packets_begin(struct packets *packets, struct text *output)
{
    *packets = (struct packets){.store = store_open(SIZE_MAX), .output = output};
    packets->failed = !packets->store || strings_init(&packets->texts, packets->store);
    return packets->failed ? -1 : 0;
}

int packets_end(struct packets *packets)
{
    flush(packets);
    struct error unused;
    bool failed = packets->failed || store_failure(packets->store, &unused) || packets->pending.failed ||
                  packets->new_texts.failed || packets->scratch.failed || packets->output->failed;
    if (packets->store)
        store_close(packets->store);
    libdeflate_free_compressor(packets->compressor);
    text_free(&packets->pending);
    text_free(&packets->new_texts);
    text_free(&packets->scratch);
    return failed ? -1 : 0;
}

char *packets_clean(struct packets *packets, const char *text)
{
    size_t length = strlen(text);
    char *clean = text_reserve(&packets->scratch, ESCAPED_BYTES(length) + STRING_PADDING);
    if (!clean)
        return "";
    *put_escaped(clean, text, length, ESCAPE_NONE) = '\0';
    return clean;
}

static void send_text(struct packets *packets, enum text_role role, uint64_t id, const char *text)
{
    Pftrace__Text entry = PFTRACE__TEXT__INIT;
    entry.id = id;
    entry.text = packets_clean(packets, text);
    Pftrace__Interned interned = PFTRACE__INTERNED__INIT;
    Pftrace__Text **fields[] = {[ROLE_CATEGORY] = &interned.category,
                                [ROLE_NAME] = &interned.name,
                                [ROLE_KEY] = &interned.key,
                                [ROLE_VALUE] = &interned.value};
    *fields[role] = &entry;
    char *room = text_reserve(&packets->new_texts, pftrace__interned__get_packed_size(&interned));
    if (room)
        packets->new_texts.length += pftrace__interned__pack(&interned, (uint8_t *)room);
}

uint32_t packets_find_text(struct packets *packets, enum text_role role, const char *text, struct recent_text *recent)
{
    string_id index = intern(&packets->texts, text);
    while (packets->ids.count <= index)
        if (array_add(packets->store, &packets->ids, (struct text_ids){0}))
            return 0;
    uint32_t *id = &packets->ids.at[index].in_role[role];
    if (!*id) {
        *id = ++packets->last_ids[role];
        send_text(packets, role, *id, text);
    }
    *recent = (struct recent_text){.address = text, .copy = string_of(&packets->texts, index), .id = *id};
    return *id;
}

void packets_track(struct packets *packets, Pftrace__Track *track)
{
    Pftrace__Packet packet = PFTRACE__PACKET__INIT;
    packet.track = track;
    append_in_sequence(&packets->pending, &packet, 0);
    flush_if_full(packets);
}

void packets_event(struct packets *packets, const struct wire_event *event)
{
    struct text *pending = &packets->pending;
    size_t most_bytes = wire_event_bytes(event);
    if (pending->capacity - pending->length <= most_bytes && !text_reserve(pending, most_bytes))
        return;
    pending->length = (size_t)(wire_put_event(pending->bytes + pending->length, event) - pending->bytes);
    flush_if_full(packets);
}
