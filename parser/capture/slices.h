/*
 * The bytes of a source, read in blocks across its slices. It checks slice numbers and sizes, and stops at a break:
 * a place where the next bytes are known not to continue the last.
 */
#ifndef PARSER_CAPTURE_SLICES_H
#define PARSER_CAPTURE_SLICES_H

#include "parser/capture/capture.h"

/* The longest line, or record of varying size. */
enum { LONGEST_RECORD = 16 << 20 };

enum slice_kind {
    SLICES_OF_TEXT,
    SLICES_OF_RECORDS,
    SLICES_OF_MARKED_RECORDS, /* a magic shows where records are, so a slice of the wrong size makes no break */
};

struct slices {
    struct source *source;
    enum slice_kind kind;
    uint8_t *at, *end; /* the unread bytes at hand; the caller moves `at`, and may write a NUL at `end` */
    uint8_t *buffer;
    size_t capacity;
    uint64_t end_position; /* of `end` in the stream */
    struct slice_state {
        uint64_t position; /* of its first byte in the stream */
        bool doubtful;     /* bytes may be missing at either end */
    } * states;
    size_t opened, current; /* slices begun; the one that `at` was last seen in */
    int fd;
    struct inflow *inflow; /* while that is a zstd slice */
    int64_t excess_bytes;  /* of a text slice, over its .done and not yet explained by carriage returns */
    bool at_break, failed;
};

/* Returns -1 without memory. */
int slices_open(struct slices *slices, struct source *source, enum slice_kind kind);
/* Returns -1 if the work was cancelled or memory ran out. */
int slices_close(struct slices *slices);

/* Reads until `wanted` bytes are at hand, or a break or the end comes. It may move them. Returns how many there are. */
size_t slices_fill(struct slices *slices, size_t wanted);
/* Goes on after a break. False at the end. */
bool slices_resume(struct slices *slices);
/* The bytes from `at` to the next slice that is at hand, or SIZE_MAX. Sets *doubt if `at` has passed a doubtful seam.
 */
size_t slices_to_seam(struct slices *slices, bool *doubt);
/* Whether the last bytes before the present break or end may have been cut. */
bool slices_tail_in_doubt(const struct slices *slices);
/* Sets the file and offset of a finding to those of a byte at hand. */
void slices_locate(const struct slices *slices, const uint8_t *byte, struct finding *finding);

#endif
