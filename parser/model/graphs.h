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

/* Where an operator's record belongs. */
struct described_task {
    uint64_t task; /* device, stream and id in one */
    uint64_t tick;
    uint64_t launch_tick; /* of the latest launch of that task before the record */
    uint32_t index;       /* of `operators` */
};

/* Starts with `load` set. */
struct graphs {
    struct load *load;
    ARRAY(struct graph_stream_record) streams; /* by device, stream and time */
    ARRAY(struct graph_operator) operators;
    ARRAY(struct described_task) described_tasks; /* by task and time */
};

int graphs_read(struct graphs *graphs);
/* For every launch, in any order, before the two questions below. */
void graphs_add_launch(struct graphs *graphs, uint32_t device, const struct launch *launch);
/* The launch's index of `operators`, or NO_INDEX. */
uint32_t graphs_operator(const struct graphs *graphs, uint32_t device, const struct launch *launch);
/* The graph that the launch was captured into, or NO_MODEL. A static launch is one from an unaging record. */
uint32_t graphs_model(const struct graphs *graphs, uint32_t device, const struct launch *launch, bool is_static);

#endif
