/* Says what a launched task is, from its own record and those around it. Equal answers share one op of the model. */
#ifndef PARSER_MODEL_OPS_H
#define PARSER_MODEL_OPS_H

#include "parser/model/graphs.h"

/* What a task_track record says of its task, apart from its ids. */
struct track_kind {
    uint64_t kernel_hash;
    uint32_t type;
    uint16_t extension[6];
    uint32_t has_extension, is_static;
};

/* What follows from the name of a task's type. */
enum type_trait {
    TYPE_KERNEL = 1 << 0,
    TYPE_COMPUTES = 1 << 1, /* inside an operator's launch, it is that operator */
    TYPE_SUBTASKS = 1 << 2, /* it runs the contexts that the launch lists */
    TYPE_MIX = 1 << 3,
    TYPE_FFTS = 1 << 4,
    TYPE_COPY = 1 << 5,
    TYPE_OUTSIDE_WINDOW = 1 << 6,
    TYPE_SIMT = 1 << 7,
    TYPE_RUNS_GRAPH = 1 << 8,
};

struct track_facts {
    string_id type, kernel, core_type;
    uint32_t traits;
};

enum op_role {
    ROLE_OPERATOR = 1 << 0, /* described by its launch call */
    ROLE_DIRECT = 1 << 1,   /* described by its kernel name or its graph, if it has either */
    ROLE_TRANSFER = 1 << 2,
    ROLE_EVENT = 1 << 3,    /* made by a call that records or awaits an event */
    ROLE_CAPTURED = 1 << 4, /* launched on a stream that was being captured into a graph */
};

/* All that an op depends on. Indexes and strings are NO_INDEX where absent. */
struct op_key {
    uint32_t kind, roles, model_id;
    string_id name, transfer_name, attributes;
    uint32_t description, tensors, graph_operator;
    uint32_t unused;
};

/* Starts with the first three set. */
struct ops {
    struct load *load;
    const struct descriptions *descriptions;
    const struct graphs *graphs;
    ARRAY(struct track_kind) kinds;
    ARRAY(struct track_facts) facts; /* by kind */
    ARRAY(struct op_key) keys;
    struct set kind_index, key_index;
    uint32_t first_op;                      /* of the model, for the first key */
    struct tensor_texts (*tensor_texts)[2]; /* by list, made on first use */
};

/* Both return NO_INDEX without memory. */
uint32_t ops_kind(struct ops *ops, const struct track_kind *kind);
uint32_t ops_make(struct ops *ops, const struct op_key *key);
void ops_free(struct ops *ops);

/* Sets the flags that follow from a description. */
void op_mark_described(const struct model *model, struct op *op);

#endif
