/*
 * The tensors that torch_npu records with record_shapes, profile_memory and with_stack together: the inputs of each
 * operator, and the parameters of modules and optimizers. Only the memory timeline needs them, so they are read on
 * request. The layouts follow torch_npu's source; no real file was at hand.
 */
#ifndef PARSER_DECODE_TORCH_TENSORS_H
#define PARSER_DECODE_TORCH_TENSORS_H

#include "parser/decode/framework_records.h"

/* Where memory is: an NPU's number as the framework has it, or one of these. */
enum { ON_CPU = -1, ON_OTHER_DEVICE = -2 };

enum parameter_part { PARAMETER_ITSELF, PARAMETER_GRADIENT, PARAMETER_STATE };

/* One mention of a tensor. */
struct tensor_use {
    uint64_t address; /* of its storage; 0 if it has none */
    int64_t bytes;    /* of its elements */
    int8_t device;
    uint8_t part;      /* of a parameter: see enum parameter_part */
    uint16_t argument; /* of an operator: which one it is, or is in */
};

/* The letters of a signature, one for each argument. */
enum { ARGUMENT_TENSOR = 'T', ARGUMENT_TENSOR_LIST = 'L', ARGUMENT_NONE = 'N', ARGUMENT_OTHER = '.' };

struct op_inputs {
    uint32_t first_use, use_count;
    string_id signature;
    bool is_function; /* a call through PyTorch's dispatcher, and no range of the user's */
    bool is_backward; /* a node of autograd's graph */
};

/* The parameters of one module or optimizer, as they were at its first call. */
struct parameter_list {
    int64_t first_call_ns; /* INT64_MAX if it was never called */
    uint32_t first_use, use_count;
};

struct tensor_records {
    ARRAY(struct tensor_use) uses;
    ARRAY(struct op_inputs) inputs; /* by op, in the order of the file */
    ARRAY(struct parameter_list) parameter_lists;
    struct map lists_by_key;          /* the Python tracer's key of a call */
    allocator_event_array cpu_events; /* the layer has only those of NPUs */
};

#endif
