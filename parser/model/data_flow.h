/*
 * How tensors flow through a PyTorch run: a graph whose nodes are the outermost operators, and whose edges say which
 * version of which storage each one reads, makes, changes or frees. It is built as torch_npu's memory timeline builds
 * it.
 */
#ifndef PARSER_MODEL_DATA_FLOW_H
#define PARSER_MODEL_DATA_FLOW_H

#include "parser/decode/torch_tensors.h"
#include "parser/model/framework_stages.h"
#include "parser/model/tensor_timeline.h"

/* The memory at one address, from when it is first seen until it is freed. */
struct storage {
    int64_t bytes;
    int64_t allocated_ns, freed_ns; /* NO_TIME if that was not seen */
    uint32_t last_version;          /* it counts the changes in place */
    uint32_t first_version;         /* indexes whatever is kept for each version */
    int8_t device;
    bool is_tensor;    /* an operator or a parameter names it; otherwise only the allocator knows of it */
    bool has_own_size; /* the allocator told its size, which is better than that of a view */
    bool is_used;      /* it has an edge, or a role by name */
    uint8_t role;      /* of all its versions, or ROLE_UNKNOWN */
};

struct flow_edge {
    uint32_t node, storage;
    uint32_t version; /* the one that it reads, unless it allocates */
    bool allocates, changes, frees;
};

struct flow_node {
    int64_t start_ns;
    uint32_t first_edge, end_edge;
    bool is_backward;
};

/* An event of an allocator. */
struct storage_event {
    const struct allocator_event *event;
    uint32_t storage;
};

struct named_role {
    uint32_t storage;
    enum parameter_part part;
};

struct data_flow {
    struct store *store;
    ARRAY(struct storage) storages;     /* in order of first appearance */
    ARRAY(struct flow_node) nodes;      /* by start */
    ARRAY(struct flow_edge) edges;      /* by node and storage; only tensors have them */
    ARRAY(struct storage_event) events; /* by time */
    ARRAY(struct named_role) named;     /* what modules, optimizers and autograd say of their tensors */
    size_t version_count;
    uint8_t *version_roles; /* see flow_role */
};

/* Both return -1 without memory. The first needs the ops nested, and not yet cut. */
int data_flow_build(const struct model *model, struct causes *causes, struct data_flow *flow);
int data_flow_find_roles(struct data_flow *flow);
void data_flow_free(struct data_flow *flow);

static inline enum storage_role flow_role(const struct data_flow *flow, uint32_t storage, uint32_t version)
{
    const struct storage *found = &flow->storages.at[storage];
    if (found->role != ROLE_UNKNOWN)
        return found->role;
    return flow->version_roles[found->first_version + version];
}

#endif
