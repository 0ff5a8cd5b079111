#include "parser/export/perfetto/packets.h"

#include <zlib.h>

#include "parser/export/escape.h"

enum {
    SEQUENCE_ID = 1,
    STATE_CLEARED = 1, /* the two sequence flags */
    NEEDS_STATE = 2,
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

static void compress_plain(struct packets *packets)
{
    struct text *plain = &packets->plain, compressed = {0};
    uLongf length = compressBound(plain->length);
    if (plain->length > MOST_COMPRESSED_BYTES) {
        text_append(packets->output, plain->bytes, plain->length);
    } else if (text_reserve(&compressed, length) && compress2((Bytef *)compressed.bytes, &length, (Bytef *)plain->bytes,
                                                              plain->length, Z_BEST_SPEED) == Z_OK) {
        Pftrace__Packet packet = PFTRACE__PACKET__INIT;
        packet.has_compressed_packets = true;
        packet.compressed_packets = (ProtobufCBinaryData){length, (uint8_t *)compressed.bytes};
        append_packet(packets->output, &packet);
    } else {
        packets->failed = true;
    }
    text_free(&compressed);
    plain->length = 0;
}

static void add(struct packets *packets, Pftrace__Packet *packet, uint32_t flags)
{
    packet->has_sequence_id = true;
    packet->sequence_id = SEQUENCE_ID;
    packet->has_sequence_flags = flags != 0;
    packet->sequence_flags = flags;
    append_packet(&packets->plain, packet);
    if (packets->plain.length >= COMPRESS_AT_BYTES)
        compress_plain(packets);
}

int packets_begin(struct packets *packets, struct text *output)
{
    *packets = (struct packets){.store = store_open(SIZE_MAX), .output = output};
    packets->failed = !packets->store || strings_init(&packets->texts, packets->store);
    add(packets, &(Pftrace__Packet)PFTRACE__PACKET__INIT, STATE_CLEARED);
    return packets->failed ? -1 : 0;
}

int packets_end(struct packets *packets)
{
    if (packets->plain.length)
        compress_plain(packets);
    struct error unused;
    bool failed = packets->failed || store_failure(packets->store, &unused) || packets->plain.failed ||
                  packets->scratch.failed || packets->output->failed;
    if (packets->store)
        store_close(packets->store);
    text_free(&packets->plain);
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
    Pftrace__Packet packet = PFTRACE__PACKET__INIT;
    packet.interned = &interned;
    add(packets, &packet, NEEDS_STATE);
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
