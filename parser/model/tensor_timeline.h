/* When each piece of a framework's memory came and went, and what it was for. */
#ifndef PARSER_MODEL_TENSOR_TIMELINE_H
#define PARSER_MODEL_TENSOR_TIMELINE_H

#include "parser/decode/torch_tensors.h"

/* In the order of torch_npu's categories. */
enum storage_role {
    ROLE_PARAMETER,
    ROLE_OPTIMIZER_STATE,
    ROLE_INPUT,
    ROLE_TEMPORARY, /* allocated and freed within one operator */
    ROLE_ACTIVATION,
    ROLE_GRADIENT,
    ROLE_AUTOGRAD_DETAIL, /* whatever else the backward pass makes */
    ROLE_UNKNOWN,
    STORAGE_ROLES,
};

/* With torch_npu's numbers. */
enum tensor_action { TENSOR_WAS_THERE, TENSOR_CREATED, TENSOR_CHANGED, TENSOR_DESTROYED };

struct tensor_event {
    int64_t ns; /* NO_TIME for what was there before profiling began */
    int64_t bytes;
    uint32_t order; /* among events of one time and action */
    int8_t device;  /* see ON_CPU */
    uint8_t action;
    uint8_t role, next_role; /* the second is that after a change */
};

struct tensor_timeline {
    ARRAY(struct tensor_event) events; /* by time, then action */
};

#endif
