/* A part of a trace that stands on its own: packets with their own interned texts, compressed as they come. */
#ifndef PARSER_EXPORT_PERFETTO_PACKETS_H
#define PARSER_EXPORT_PERFETTO_PACKETS_H

#include "common/strings.h"
#include "common/text.h"
#include "parser/export/perfetto/trace.pb-c.h"
#include "parser/export/perfetto/wire.h"

enum text_role { ROLE_CATEGORY, ROLE_NAME, ROLE_KEY, ROLE_VALUE, TEXT_ROLES };
enum { RECENT_TEXTS = 256 };

/* Without memory the functions do nothing, and packets_end tells. */
struct packets {
    struct store *store; /* lasts until packets_end */
    struct strings texts;
    ARRAY(struct text_ids { uint32_t in_role[TEXT_ROLES]; }) ids; /* by text; 0 until it is sent */
    uint32_t last_ids[TEXT_ROLES];
    /* Most texts were seen at the same address a moment ago, which spares hashing them. */
    struct recent_text {
        const char *address, *copy;
        uint32_t id;
    } recent[TEXT_ROLES][RECENT_TEXTS];
    struct text pending, new_texts, scratch, *output;
    struct libdeflate_compressor *compressor;
    bool flushed, failed;
};

/* The bytes are appended to `output`. packets_end is due even after a failure. */
int packets_begin(struct packets *packets, struct text *output);
int packets_end(struct packets *packets);

uint32_t packets_find_text(struct packets *packets, enum text_role role, const char *text, struct recent_text *recent);

/*
 * The id by which the following packets may refer to a text in that role. If `lasts` is set, no other text may come
 * to lie at its address.
 */
ALWAYS_INLINE uint32_t packets_text(struct packets *packets, enum text_role role, const char *text, bool lasts)
{
    struct recent_text *recent = &packets->recent[role][hash_mix((uintptr_t)text) % RECENT_TEXTS];
    if (recent->address == text && (lasts || strcmp(text, recent->copy) == 0))
        return recent->id;
    return packets_find_text(packets, role, text, recent);
}

/* The text as valid UTF-8. It lasts until the next call of any of these functions. */
char *packets_clean(struct packets *packets, const char *text);

void packets_track(struct packets *packets, Pftrace__Track *track);
void packets_event(struct packets *packets, const struct wire_event *event);

#endif
