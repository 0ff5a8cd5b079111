#include "parser/export/perfetto/packets.h"

#include <zlib.h>

#include "parser/table/escape.h"

enum {
    SEQUENCE_ID = 1,
    STATE_CLEARED = 1, /* the two sequence flags */
    NEEDS_STATE = 2,
    SQUEEZED_BYTES = 16 << 10, /* so few take no time at any level */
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
    struct text compressed = {0};
    uLongf length = compressBound(plain->length);
    int level = plain->length < SQUEEZED_BYTES ? Z_BEST_COMPRESSION : Z_BEST_SPEED;
    if (text_reserve(&compressed, length) &&
        compress2((Bytef *)compressed.bytes, &length, (Bytef *)plain->bytes, plain->length, level) == Z_OK) {
        Pftrace__Packet packet = PFTRACE__PACKET__INIT;
        packet.has_compressed_packets = true;
        packet.compressed_packets = (ProtobufCBinaryData){length, (uint8_t *)compressed.bytes};
        append_packet(packets->output, &packet);
    } else {
        packets->failed = true;
    }
    text_free(&compressed);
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
    if (plain.length > MOST_COMPRESSED_BYTES)
        text_append(packets->output, plain.bytes, plain.length);
    else
        append_compressed(packets, &plain);
    text_free(&plain);
    packets->pending.length = packets->new_texts.length = 0;
    packets->flushed = true;
}

static void add(struct packets *packets, Pftrace__Packet *packet, uint32_t flags)
{
    append_in_sequence(&packets->pending, packet, flags);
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

uint64_t packets_text(struct packets *packets, enum text_role role, const char *text)
{
    string_id index = intern(&packets->texts, text);
    while (packets->roles_sent.count <= index)
        if (array_add(packets->store, &packets->roles_sent, 0))
            return 0;
    uint64_t id = (uint64_t)index + 1;
    if (!(packets->roles_sent.at[index] & 1 << role))
        send_text(packets, role, id, text);
    packets->roles_sent.at[index] |= 1 << role;
    return id;
}

void packets_track(struct packets *packets, Pftrace__Track *track)
{
    Pftrace__Packet packet = PFTRACE__PACKET__INIT;
    packet.track = track;
    add(packets, &packet, 0);
}

void packets_event(struct packets *packets, int64_t ns, Pftrace__Event *event)
{
    Pftrace__Packet packet = PFTRACE__PACKET__INIT;
    packet.has_timestamp = true;
    packet.timestamp = (uint64_t)ns;
    packet.event = event;
    add(packets, &packet, event->has_name_id ? NEEDS_STATE : 0);
}
