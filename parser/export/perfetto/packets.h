/* A stretch of a trace that stands on its own: packets with their own interned texts, compressed as they come. */
#ifndef PARSER_EXPORT_PERFETTO_PACKETS_H
#define PARSER_EXPORT_PERFETTO_PACKETS_H

#include "common/strings.h"
#include "common/text.h"
#include "parser/export/perfetto/trace.pb-c.h"

enum text_role { ROLE_CATEGORY, ROLE_NAME, ROLE_KEY, ROLE_VALUE };

/* Without memory the functions do nothing, and packets_end tells. */
struct packets {
    struct store *store; /* lasts until packets_end */
    struct strings texts;
    ARRAY(uint8_t) roles_sent; /* by text, a bit for each role */
    struct text pending, new_texts, scratch, *output;
    bool flushed, failed;
};

/* The bytes are appended to `output`. packets_end is due even after a failure. */
int packets_begin(struct packets *packets, struct text *output);
int packets_end(struct packets *packets);

/* The id by which the following packets may refer to a text in that role. */
uint64_t packets_text(struct packets *packets, enum text_role role, const char *text);
/* The text as valid UTF-8. It lasts until the next call, or that of packets_text. */
char *packets_clean(struct packets *packets, const char *text);

void packets_track(struct packets *packets, Pftrace__Track *track);
void packets_event(struct packets *packets, int64_t ns, Pftrace__Event *event);

#endif
