/* The work of one run of an operator, from its type and its shapes: arithmetic, and bytes that must move. */
#ifndef PARSER_ANALYSIS_FLOP_H
#define PARSER_ANALYSIS_FLOP_H

#include "parser/model/model.h"

/* Which formulas apply. Those up to WORK_ATTENTION_GRADIENT run on the cube. */
enum work_kind {
    WORK_PRODUCT,
    WORK_GROUPED_PRODUCT,
    WORK_OTHER_PRODUCT, /* fused with something that changes its shapes */
    WORK_CONVOLUTION,
    WORK_TRANSPOSED_CONVOLUTION,
    WORK_INPUT_GRADIENT,
    WORK_FILTER_GRADIENT,
    WORK_ATTENTION,
    WORK_ATTENTION_GRADIENT,
    WORK_ELEMENTWISE, /* reductions too */
    WORK_COPY,
    WORK_EXCERPT,   /* it reads only what it writes, as a slice does */
    WORK_FILL,      /* it only writes */
    WORK_OPTIMIZER, /* it updates its inputs in place */
    WORK_SCATTER,   /* it touches a part of a tensor that the shapes do not tell */
    WORK_OTHER,
};

enum precision { PRECISION_FP16, PRECISION_FP32, PRECISION_HF32, PRECISION_INT8, PRECISION_INT4, PRECISIONS };

struct op_work {
    double flop, bytes; /* NAN if the shapes do not tell. A multiply-add counts as two */
    /* Of attention: the share of `flop` that is left if it is causal, and whether its mask's shape suggests that. */
    float causal_share;
    bool looks_causal;
    uint8_t kind, precision;
    /*
     * A size that does not suit the cube's transfers, and the multiple that would: the inner axis of a product's
     * input, or attention's sequence or head size. Both 0 if there is none.
     */
    uint32_t unaligned_size, alignment;
};

static inline bool work_is_on_cube(const struct op_work *work)
{
    return work->kind <= WORK_ATTENTION_GRADIENT;
}

static inline bool work_is_attention(const struct op_work *work)
{
    return work->kind == WORK_ATTENTION || work->kind == WORK_ATTENTION_GRADIENT;
}

/* By op, in the model's store. NULL without memory. */
struct op_work *works_make(const struct model *model);

#endif
