/*
 * Task ids have 16 bits and start again when they wrap or a stream is destroyed. Host and device each log such a
 * flip, and a task's batch is the number of flips of its stream before it.
 */
#ifndef PARSER_MODEL_FLIPS_H
#define PARSER_MODEL_FLIPS_H

#include "parser/capture/capture.h"

/* The flip number, or task id, of a destroyed stream. */
enum { FLIP_DESTROYED = 0xffff };

struct flip {
    uint64_t tick;
    uint16_t stream, task, number;
};

struct flips {
    ARRAY(struct flip) all;
    struct stream_flips {
        uint32_t count, wraps;
        uint32_t first;   /* in `all` */
        uint32_t before;  /* how many lie before the task asked about last */
        uint32_t new_ids; /* tasks with an id below this, right before a flip, already belong to the next batch */
    } * streams;          /* by stream; NULL without flips */
};

bool flips_are_logged(const struct capture *capture);
/* Call it once all flips are added. */
int flips_index(struct store *store, struct flips *flips);
/* Ask about tasks from the latest to the earliest. */
uint32_t flips_batch(struct flips *flips, uint16_t stream, uint32_t task, uint64_t tick);
/* The batch at a time, for asking in any order. */
uint32_t flips_before(const struct flips *flips, uint16_t stream, uint64_t tick);
/* Whether both sides saw the same flips, so that their batches mean the same. */
bool flips_agree(const struct flips *host, const struct flips *device);

#endif
