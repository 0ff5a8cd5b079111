/* Captured ACL graphs: which graph a stream belongs to, and the operators in it, which have no launch call. */
#ifndef PARSER_MODEL_GRAPHS_H
#define PARSER_MODEL_GRAPHS_H

#include "parser/model/descriptions.h"

struct graph_operator {
    struct operator_description description;
    string_id name, attributes;
    uint32_t model_id;
    struct tensor_texts tensors[2];
};

/* Starts with `load` set. */
struct graphs {
    struct load *load;
    ARRAY(struct graph_stream_record) streams; /* by device, stream and time */
    ARRAY(struct graph_operator) operators;
    struct map operator_by_task;
};

int graphs_read(struct graphs *graphs);
/* The graph that a stream was being captured into at that time, or NO_MODEL. */
uint32_t graphs_model(const struct graphs *graphs, uint32_t device, uint16_t stream, uint64_t tick);
/* An index of `operators`, or NO_INDEX. */
uint32_t graphs_operator(const struct graphs *graphs, uint32_t device, struct task_key key, uint32_t model_id);

#endif
