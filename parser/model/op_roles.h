/* What an operator does, as far as its type tells: the little that the search for steps, layers and fusions knows. */
#ifndef PARSER_MODEL_OP_ROLES_H
#define PARSER_MODEL_OP_ROLES_H

#include "parser/model/model.h"

enum op_role {
    ROLE_OTHER,     /* a fused or a custom kernel, and any type that we do not know */
    ROLE_PRODUCT,   /* of matrices, and convolutions */
    ROLE_ATTENTION, /* a fused attention kernel */
    ROLE_LOOKUP,    /* rows of a table, as an embedding takes them */
    ROLE_OPTIMIZER, /* a fused update of parameters */
    ROLE_COLLECTIVE,
    ROLE_SOFTMAX,
    ROLE_REDUCTION,
    ROLE_ELEMENTWISE,
    ROLE_LAYOUT,    /* it converts, copies or rearranges, and computes nothing */
    ROLE_GENERATOR, /* it reads no tensor: constants, ranges, random numbers */
};

#define ROLE_BIT(name) (1u << ROLE_##name)
/* Those that do one simple thing to a tensor, and that a fused kernel can take in. */
#define SIMPLE_ROLES \
    (ROLE_BIT(SOFTMAX) | ROLE_BIT(REDUCTION) | ROLE_BIT(ELEMENTWISE) | ROLE_BIT(LAYOUT) | ROLE_BIT(GENERATOR))

/* A type that we know, by its name without a version: MatMul stands for MatMulV2 and MatMulV3 too. */
struct known_type {
    const char *name;
    enum op_role role;
};

/* NULL if we do not know it. */
const struct known_type *find_known_type(const char *type);
enum op_role op_role(const struct model *model, const struct op *op);
bool op_is_backward(const struct model *model, const struct op *op);
bool op_is_on_aicpu(const struct model *model, const struct op *op);

/* Gives each op without a type the one that its name holds, if any. -1 without memory. */
int derive_op_types(struct model *model);

#endif
