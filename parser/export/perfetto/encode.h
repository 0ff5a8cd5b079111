/* A planned timeline as packets, in blocks that can be encoded on several threads and give the same bytes. */
#ifndef PARSER_EXPORT_PERFETTO_ENCODE_H
#define PARSER_EXPORT_PERFETTO_ENCODE_H

#include "parser/export/perfetto/plan.h"

/* A timeline's place in a trace. Pids, track ids and flow ids count on from those that are taken. */
struct placement {
    const struct trace_plan *plan;
    const char *title;
    int64_t shift_ns;
    uint32_t taken_pids;
    uint64_t taken_tracks, taken_arrows;
};

size_t count_blocks(const struct trace_plan *plan);
/* Appends a block to `output`. They must go into the file in order. -1 without memory. */
int encode_block(const struct placement *placement, size_t block, struct text *output);

#endif
