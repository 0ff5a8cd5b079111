/* A capture as one .tar.zst file. */
#ifndef PARSER_CAPTURE_PACKED_H
#define PARSER_CAPTURE_PACKED_H

#include "common/temporary.h"
#include "parser/progress.h"

#define PACK_SUFFIX ".tar.zst"

struct pack_totals {
    uint64_t files, bytes, packed_bytes;
};

/* Packs what a collector wrote, and none of a parser's outputs. The same capture gives the same bytes. */
int pack_write(const char *capture, const char *pack, struct progress *progress, struct pack_totals *totals,
               struct error *error);

struct unpacked {
    struct scratch scratch;
    struct path capture; /* inside it */
};

/*
 * Unpacks into $TMPDIR or /var/tmp. Only plain files and folders with relative paths are accepted, so nothing outside
 * can be written or read. unpacked_remove is due even after a failure.
 */
int pack_unpack(const char *pack, struct progress *progress, struct unpacked *unpacked, struct error *error);
void unpacked_remove(struct unpacked *unpacked);
/* Makes a message about the unpacked capture name the pack. */
void unpacked_rename(const struct unpacked *unpacked, const char *pack, struct error *error);

#endif
