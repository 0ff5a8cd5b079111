/*
 * Repetition in a sequence of kernels, in which each kernel is only a number, its symbol. There are two searches, and
 * both take linear time: one for the loop that the whole sequence consists of, which tolerates differences between its
 * rounds (loops.c), and one for the stacks of like layers within a round (stacks.c).
 */
#ifndef PARSER_MODEL_REPEATS_H
#define PARSER_MODEL_REPEATS_H

#include "parser/model/op_roles.h"

/* A symbol's traits are the bit of its role, and this one. */
#define TRAIT_BACKWARD (1u << 15)

/* The kernels from `first` up to, but not including, `end`. */
struct stretch {
    uint32_t first, end;
};
typedef ARRAY(struct stretch) stretch_array;

struct sequence {
    struct store *store;
    const uint32_t *symbols;
    const int64_t *pauses_ns; /* how long the device was idle before each kernel; NULL if that is not known */
    uint32_t count;
    const uint16_t *traits; /* by symbol */
    uint32_t *tally;        /* by symbol: room for any one function to count in, which leaves it zeroed */
};

static inline uint32_t stretch_length(struct stretch stretch)
{
    return stretch.end - stretch.first;
}

static inline struct sequence sequence_part(const struct sequence *whole, struct stretch stretch)
{
    struct sequence part = *whole;
    part.symbols += stretch.first;
    if (part.pauses_ns)
        part.pauses_ns += stretch.first;
    part.count = stretch_length(stretch);
    return part;
}

/* repeats.c */

/* Of all its kernels together. */
unsigned stretch_traits(const struct sequence *sequence, struct stretch stretch);
uint32_t stretch_count_with(const struct sequence *sequence, struct stretch stretch, unsigned traits);
/* For how many kernels, up to `most`, the sequence reads the same from two places on, or before them. */
uint32_t match_forward(const struct sequence *sequence, uint32_t a, uint32_t b, uint32_t most);
uint32_t match_backward(const struct sequence *sequence, uint32_t a, uint32_t b, uint32_t most);
/* From 0 for stretches that share nothing to 100 for equal ones. Also 0 without memory, which the store remembers. */
unsigned likeness_percent(const struct sequence *sequence, struct stretch a, struct stretch b);

/* stacks.c */

struct found_layer {
    struct stretch kernels;
    uint64_t kind; /* a hash of the kernels that its like usually have */
    bool is_odd;   /* it differs from those */
};
typedef ARRAY(struct found_layer) found_layer_array;

/* Fills the empty array, in order. -1 without memory, as for the searches of loops.c. */
int find_stacks(const struct sequence *sequence, found_layer_array *layers);
/* Whether a stretch looks like a pass through a model, and not like a layer or a call. */
bool holds_layers(const struct sequence *sequence, struct stretch stretch);
/* Whether a stretch could be a layer: it has several kinds of kernel, and not only simple ones. */
bool may_be_layer(const struct sequence *sequence, struct stretch stretch);

/* loops.c. Each fills the empty array in order, and leaves it empty if there is no such loop. */

int find_steps(const struct sequence *sequence, stretch_array *steps);
/* For layers of which no two in a row are equal, as where each runs the experts that its tokens chose. */
int find_uneven_layers(const struct sequence *step, found_layer_array *layers);

#endif
