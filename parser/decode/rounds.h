/* Text streams of rounds: a line with the time, then lines of /proc as they were at that time. */
#ifndef PARSER_DECODE_ROUNDS_H
#define PARSER_DECODE_ROUNDS_H

#include "parser/decode/sampling.h"

/* What opens a round of the samplers of a whole system and of its processes. */
#define SYSTEM_TIME_KEY "TimeStamp:"

/* A decoder embeds this as its first member, and sets the first four fields. */
struct rounds {
    struct sampling *sampling;
    const char *time_key;                                                          /* what precedes the nanoseconds */
    int (*decode)(struct rounds *rounds, struct reader *reader, const char *line); /* settles the line */
    int (*finish)(struct rounds *rounds);
    int64_t ns;      /* of the present round */
    int64_t last_ns; /* the decoder's to keep; it starts as NO_TIME */
    uint64_t losses; /* when the round began */
};

/* The source may be NULL. Returns -1 without memory. */
int read_rounds_of(struct rounds *rounds, struct source *source);

static inline int read_rounds(struct rounds *rounds, const char *stem)
{
    return read_rounds_of(rounds, folder_source(rounds->sampling->folder, stem));
}

#endif
