/* The Framework.* streams, in which frameworks described their graphs before CANN had host records: text, then binary.
 */
#ifndef PARSER_DECODE_FRAMEWORK_H
#define PARSER_DECODE_FRAMEWORK_H

#include "parser/decode/dictionary.h"
#include "parser/decode/tensors.h"

struct framework_task {
    string_id name, type, core_type, state;
    uint32_t blocks, model_id, stream, task;
    uint32_t order; /* of its operator in the graph file; NO_INDEX if it is not there */
    struct tensor_texts tensors[2];
};

struct framework_graph {
    ARRAY(struct framework_task) tasks;
    struct map points; /* a training trace tag to the string_id of its operator */
};

/* Reads all such streams of a device folder. It interns strings. */
int framework_read(struct folder *folder, struct dictionary *dictionary, struct framework_graph *graph);

#endif
