/*
 * Says what each tensor of a data flow is for, by torch_npu's rules and in their order. Gradients, parameters and an
 * optimizer's state are mostly named as such. Inputs are what reaches them without depending on them, and activations
 * what the forward pass makes of inputs.
 */
#include "parser/model/data_flow.h"

/* What the passes have found out about a version. */
enum version_mark {
    FEEDS_MODEL = 1 << 0, /* it meets a parameter or a gradient, then or by way of later nodes */
    MADE_IN_BACKWARD = 1 << 1,
    FROM_INPUT = 1 << 2,    /* an input, or made of one in the forward pass */
    JOINS_FORWARD = 1 << 3, /* the forward pass reads it beside those */
    USED_FOR_GRADIENT = 1 << 4,
};

struct roles {
    struct data_flow *flow;
    uint8_t *marks;            /* by version */
    bool *depends_on_gradient; /* by storage: it is, or is made of, a parameter or a gradient */
};

enum side { READ = 1, MADE = 2, EITHER_SIDE = READ | MADE };

/* The version that an edge reads or makes, as an index of all versions; NO_INDEX if it has none on that side. */
static uint32_t version_on(const struct data_flow *flow, const struct flow_edge *edge, enum side side)
{
    uint32_t first = flow->storages.at[edge->storage].first_version;
    if (side == READ)
        return edge->allocates ? NO_INDEX : first + edge->version;
    if (edge->changes)
        return first + edge->version + 1;
    return edge->allocates && !edge->frees ? first : NO_INDEX;
}

/* Of the versions on some sides of a node: a bit for each role that one has, and all their marks. */
struct summary {
    unsigned roles, marks;
};

static struct summary summarize(const struct roles *roles, const struct flow_node *node, enum side sides)
{
    const struct data_flow *flow = roles->flow;
    struct summary summary = {0};
    for (uint32_t i = node->first_edge; i < node->end_edge; i++)
        for (enum side side = READ; side <= MADE; side++) {
            const struct flow_edge *edge = &flow->edges.at[i];
            uint32_t version = version_on(flow, edge, side);
            if (!(sides & side) || version == NO_INDEX)
                continue;
            summary.roles |=
                1u << flow_role(flow, edge->storage, version - flow->storages.at[edge->storage].first_version);
            summary.marks |= roles->marks[version];
        }
    return summary;
}

/* Marks the versions on one side of a node, but for those that have a mark of `unless`. */
static void mark_side(struct roles *roles, const struct flow_node *node, enum side side, unsigned mark, unsigned unless)
{
    for (uint32_t i = node->first_edge; i < node->end_edge; i++) {
        uint32_t version = version_on(roles->flow, &roles->flow->edges.at[i], side);
        if (version != NO_INDEX && !(roles->marks[version] & unless))
            roles->marks[version] |= mark;
    }
}

static void give_role(struct data_flow *flow, uint32_t version, enum storage_role role)
{
    if (version != NO_INDEX && flow->version_roles[version] == ROLE_UNKNOWN)
        flow->version_roles[version] = role;
}

static void take_named(struct data_flow *flow, enum parameter_part part, enum storage_role role)
{
    array_each(named, &flow->named)
        if (named->part == part) {
            flow->storages.at[named->storage].role = role;
            flow->storages.at[named->storage].is_used = true;
        }
}

static bool is_of_model(enum storage_role role)
{
    return role == ROLE_PARAMETER || role == ROLE_GRADIENT;
}

/* A search along the edges, in which each storage and each node is visited once. */
struct spreading {
    uint32_t *first_reader; /* by storage: an edge that reads it */
    uint32_t *next_reader;  /* by edge: another that reads the same */
    bool *is_reached;       /* by node */
    uint32_t *pending;
    size_t pending_count;
};

static void add_dependent(struct roles *roles, struct spreading *spreading, uint32_t storage)
{
    if (!roles->depends_on_gradient[storage])
        spreading->pending[spreading->pending_count++] = storage;
    roles->depends_on_gradient[storage] = true;
}

static void reach_node(struct roles *roles, struct spreading *spreading, uint32_t index)
{
    const struct data_flow *flow = roles->flow;
    const struct flow_node *node = &flow->nodes.at[index];
    for (uint32_t i = node->first_edge; !spreading->is_reached[index] && i < node->end_edge; i++)
        if (version_on(flow, &flow->edges.at[i], MADE) != NO_INDEX)
            add_dependent(roles, spreading, flow->edges.at[i].storage);
    spreading->is_reached[index] = true;
}

static int find_dependents(struct roles *roles)
{
    const struct data_flow *flow = roles->flow;
    struct spreading spreading = {
        .first_reader = store_indexes(flow->store, flow->storages.count + 1),
        .next_reader = store_indexes(flow->store, flow->edges.count + 1),
        .is_reached = store_alloc(flow->store, flow->nodes.count + 1, sizeof *spreading.is_reached),
        .pending = store_indexes(flow->store, flow->storages.count + 1),
    };
    if (!spreading.first_reader || !spreading.next_reader || !spreading.is_reached || !spreading.pending)
        return -1;
    for (uint32_t i = 0; i < flow->edges.count; i++) {
        const struct flow_edge *edge = &flow->edges.at[i];
        if (edge->allocates)
            continue;
        spreading.next_reader[i] = spreading.first_reader[edge->storage];
        spreading.first_reader[edge->storage] = i;
        if (is_of_model(flow->storages.at[edge->storage].role))
            add_dependent(roles, &spreading, edge->storage);
    }
    while (spreading.pending_count) {
        uint32_t storage = spreading.pending[--spreading.pending_count];
        for (uint32_t i = spreading.first_reader[storage]; i != NO_INDEX; i = spreading.next_reader[i])
            reach_node(roles, &spreading, flow->edges.at[i].node);
    }
    store_free(flow->store, spreading.first_reader);
    store_free(flow->store, spreading.next_reader);
    store_free(flow->store, spreading.is_reached);
    store_free(flow->store, spreading.pending);
    return 0;
}

static void find_inputs(struct roles *roles)
{
    struct data_flow *flow = roles->flow;
    for (size_t i = flow->nodes.count; i-- > 0;) {
        const struct flow_node *node = &flow->nodes.at[i];
        struct summary all = summarize(roles, node, EITHER_SIDE);
        if (all.roles & (1u << ROLE_PARAMETER | 1u << ROLE_GRADIENT) || all.marks & FEEDS_MODEL) {
            mark_side(roles, node, READ, FEEDS_MODEL, 0);
            mark_side(roles, node, MADE, FEEDS_MODEL, 0);
        }
        if (node->is_backward)
            mark_side(roles, node, MADE, MADE_IN_BACKWARD, 0);
    }
    for (uint32_t i = 0; i < flow->storages.count; i++) {
        const struct storage *storage = &flow->storages.at[i];
        for (uint32_t version = 0; !roles->depends_on_gradient[i] && version <= storage->last_version; version++) {
            uint8_t *marks = &roles->marks[storage->first_version + version];
            if ((*marks & (FEEDS_MODEL | MADE_IN_BACKWARD)) == FEEDS_MODEL)
                give_role(flow, storage->first_version + version, ROLE_INPUT);
            if (flow_role(flow, i, version) == ROLE_INPUT)
                *marks |= FROM_INPUT;
        }
    }
}

/* A parameter that no module names joins the forward pass from outside, feeds a gradient, and is changed by one. */
static void find_unnamed_parameters(struct roles *roles)
{
    struct data_flow *flow = roles->flow;
    array_each(node, &flow->nodes) {
        if (node->is_backward || summarize(roles, node, EITHER_SIDE).roles & 1u << ROLE_GRADIENT ||
            !(summarize(roles, node, READ).marks & FROM_INPUT))
            continue;
        mark_side(roles, node, MADE, FROM_INPUT, 0);
        mark_side(roles, node, READ, JOINS_FORWARD, FROM_INPUT);
    }
    for (size_t i = flow->nodes.count; i-- > 0;) {
        struct summary made = summarize(roles, &flow->nodes.at[i], MADE);
        if (made.roles & 1u << ROLE_GRADIENT || made.marks & USED_FOR_GRADIENT)
            mark_side(roles, &flow->nodes.at[i], READ, USED_FOR_GRADIENT, 0);
    }
    for (uint32_t i = 0; i < flow->storages.count; i++) {
        struct storage *storage = &flow->storages.at[i];
        for (uint32_t version = 0; roles->depends_on_gradient[i] && version <= storage->last_version; version++) {
            uint8_t marks = roles->marks[storage->first_version + version];
            if (marks & JOINS_FORWARD && marks & USED_FOR_GRADIENT)
                storage->role = ROLE_PARAMETER;
        }
    }
}

static void find_activations(struct roles *roles)
{
    enum { REQUIRED = 1 << ROLE_INPUT | 1 << ROLE_ACTIVATION };
    enum { ALLOWED = REQUIRED | 1 << ROLE_PARAMETER | 1 << ROLE_TEMPORARY };
    struct data_flow *flow = roles->flow;
    array_each(node, &flow->nodes) {
        unsigned read = summarize(roles, node, READ).roles;
        if (node->is_backward || !(read & REQUIRED) || read & ~(unsigned)ALLOWED)
            continue;
        for (uint32_t i = node->first_edge; i < node->end_edge; i++)
            give_role(flow, version_on(flow, &flow->edges.at[i], MADE), ROLE_ACTIVATION);
    }
}

/* What the backward pass makes, or changes without its having had another role. */
static void find_autograd_details(struct data_flow *flow)
{
    array_each(edge, &flow->edges) {
        enum storage_role before = edge->changes ? flow_role(flow, edge->storage, edge->version) : ROLE_UNKNOWN;
        if (flow->nodes.at[edge->node].is_backward && (before == ROLE_UNKNOWN || before == ROLE_AUTOGRAD_DETAIL))
            give_role(flow, version_on(flow, edge, MADE), ROLE_AUTOGRAD_DETAIL);
    }
}

int data_flow_find_roles(struct data_flow *flow)
{
    struct roles roles = {
        .flow = flow,
        .marks = store_alloc(flow->store, flow->version_count + 1, sizeof *roles.marks),
        .depends_on_gradient = store_alloc(flow->store, flow->storages.count + 1, sizeof *roles.depends_on_gradient),
    };
    flow->version_roles = store_alloc(flow->store, flow->version_count + 1, sizeof *flow->version_roles);
    if (!roles.marks || !roles.depends_on_gradient || !flow->version_roles)
        return -1;
    memset(flow->version_roles, ROLE_UNKNOWN, flow->version_count);
    array_each(edge, &flow->edges)
        if (edge->allocates && edge->frees)
            flow->storages.at[edge->storage].role = ROLE_TEMPORARY;
    take_named(flow, PARAMETER_GRADIENT, ROLE_GRADIENT);
    take_named(flow, PARAMETER_ITSELF, ROLE_PARAMETER);
    if (find_dependents(&roles))
        return -1;
    find_inputs(&roles);
    find_unnamed_parameters(&roles);
    find_activations(&roles);
    take_named(flow, PARAMETER_STATE, ROLE_OPTIMIZER_STATE);
    find_autograd_details(flow);
    store_free(flow->store, roles.marks);
    store_free(flow->store, roles.depends_on_gradient);
    return 0;
}
