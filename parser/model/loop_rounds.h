/* The loops that a sequence of kernels may consist of, at every scale: its layers, its micro-batches, its steps. */
#ifndef PARSER_MODEL_LOOP_ROUNDS_H
#define PARSER_MODEL_LOOP_ROUNDS_H

#include "parser/model/repeats.h"

struct loop {
    stretch_array rounds;   /* at least two, most of which are alike */
    struct stretch typical; /* a round of the median length */
    struct stretch reach;   /* the rounds, and the parts of rounds that the ends of the sequence cut off */
    uint64_t score;         /* the kernels in its rounds, counted less in a round of an odd length */
    unsigned likeness;      /* of a round to the typical one, in percent and on average */
};
typedef ARRAY(struct loop) loop_array;

/*
 * Fills the empty array with the best loop of each scale, the finest first. With a symbol as `anchor`, instead of
 * NO_INDEX, it gets at most the loop that has a round for each use of that. -1 without memory.
 */
int find_loops(const struct sequence *sequence, uint32_t anchor, loop_array *loops);
void loops_free(struct store *store, loop_array *loops);

static inline struct stretch loop_span(const struct loop *loop)
{
    return (struct stretch){.first = loop->rounds.at[0].first, .end = array_last(&loop->rounds)->end};
}

#endif
