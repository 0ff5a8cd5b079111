#include "parser/model/data_flow.h"

#include "common/sort.h"
#include "parser/model/op_schemas.h"

/* Addresses have fewer bits than this, which leaves room for the device in one key. */
enum { ADDRESS_BITS = 56 };

/* What one op or allocator event does to a storage. Where no declaration fits an op, it is not known if it writes. */
enum touch_kind { TOUCH_READS = 1, TOUCH_WRITES = 2, TOUCH_MAY_WRITE = 4, TOUCH_ALLOCATES = 8, TOUCH_FREES = 16 };

struct touch {
    uint32_t node, storage, kind;
};

struct op_state {
    uint32_t inputs; /* indexes the records' */
    uint32_t node;   /* its own, or that of an op around it; else NO_INDEX */
    bool has_child;
};

struct building {
    const struct model *model;
    struct tensor_records *records;
    struct causes *causes;
    struct data_flow *flow;
    struct op_state *ops;
    struct map live; /* a device and an address to the storage that is there now */
    struct map written_by_call;
    ARRAY(uint64_t) written; /* for each pair of a name and a signature */
    ARRAY(struct touch) touches;
};

static uint64_t place_key(int8_t device, uint64_t address)
{
    return address ^ (uint64_t)(uint8_t)device << ADDRESS_BITS;
}

/* NO_INDEX without memory. */
static uint32_t storage_at(struct building *building, int8_t device, uint64_t address)
{
    struct storage fresh = {.allocated_ns = NO_TIME, .freed_ns = NO_TIME, .device = device, .role = ROLE_UNKNOWN};
    return map_intern(building->flow->store, &building->live, place_key(device, address), &building->flow->storages,
                      fresh);
}

/* A storage that was there before profiling began is as large as its largest view. */
static uint32_t storage_of_use(struct building *building, const struct tensor_use *use)
{
    uint32_t index = storage_at(building, use->device, use->address);
    if (index == NO_INDEX)
        return NO_INDEX;
    struct storage *storage = &building->flow->storages.at[index];
    storage->is_tensor = true;
    if (!storage->has_own_size)
        storage->bytes = MAX(storage->bytes, use->bytes);
    return index;
}

static int add_node(struct data_flow *flow, int64_t start_ns, bool is_backward, uint32_t *node)
{
    *node = (uint32_t)flow->nodes.count;
    return array_add(flow->store, &flow->nodes, (struct flow_node){.start_ns = start_ns, .is_backward = is_backward});
}

/* As in torch_npu, no declaration fits an operator that was given a tensor without storage. */
static bool is_declared(const struct building *building, const struct framework_op *op, const struct op_inputs *inputs)
{
    for (uint32_t i = 0; i < inputs->use_count; i++)
        if (!building->records->uses.at[inputs->first_use + i].address)
            return false;
    return inputs->is_function && *model_text(building->model, inputs->signature) &&
           is_operator_name(model_text(building->model, op->name));
}

static int find_written(struct building *building, string_id name, string_id signature, uint64_t *written)
{
    const struct model *model = building->model;
    uint32_t index =
        map_intern(model->store, &building->written_by_call, (uint64_t)name << 32 | signature, &building->written,
                   written_arguments(model_text(model, name), model_text(model, signature)));
    if (index == NO_INDEX)
        return -1;
    *written = building->written.at[index];
    return 0;
}

/* Autograd hands a parameter's gradient to AccumulateGrad, which first detaches it or adds to the one that is there. */
static bool takes_gradient(const struct building *building, const struct framework_op *op)
{
    const struct model *model = building->model;
    if (op->parent == NO_INDEX || building->ops[op->parent].has_child ||
        !building->records->inputs.at[building->ops[op->parent].inputs].is_backward)
        return false;
    const char *name = model_text(model, op->name);
    return ends_with(model_text(model, model->framework.ops.at[op->parent].name), "torch::autograd::AccumulateGrad") &&
           (strcmp(name, "aten::detach") == 0 || strcmp(name, "aten::add_") == 0);
}

static int add_op(struct building *building, uint32_t index)
{
    struct data_flow *flow = building->flow;
    const struct framework_op *op = &building->model->framework.ops.at[index];
    struct op_state *state = &building->ops[index];
    const struct op_inputs *inputs = &building->records->inputs.at[state->inputs];
    bool declared = is_declared(building, op, inputs), has_gradient = takes_gradient(building, op);
    uint64_t written = 0;
    state->node = NO_INDEX;
    if (op->parent != NO_INDEX) {
        state->node = building->ops[op->parent].node;
        building->ops[op->parent].has_child = true;
    }
    bool is_node = state->node == NO_INDEX && (declared || inputs->is_backward);
    if ((is_node && add_node(flow, op->start_ns, inputs->is_backward, &state->node)) ||
        (declared && find_written(building, op->name, inputs->signature, &written)))
        return -1;

    for (uint32_t i = 0; i < inputs->use_count; i++) {
        const struct tensor_use *use = &building->records->uses.at[inputs->first_use + i];
        if (!use->address)
            continue;
        struct touch touch = {.node = state->node, .storage = storage_of_use(building, use), .kind = TOUCH_MAY_WRITE};
        if (declared)
            touch.kind = use->argument < 64 && written >> use->argument & 1 ? TOUCH_WRITES : TOUCH_READS;
        if (touch.storage == NO_INDEX || (touch.node != NO_INDEX && array_add(flow->store, &building->touches, touch)))
            return -1;
        struct named_role gradient = {.storage = touch.storage, .part = PARAMETER_GRADIENT};
        if (has_gradient && use->argument == 0 && array_add(flow->store, &flow->named, gradient))
            return -1;
    }
    return 0;
}

/* An event outside every operator is a node by itself. */
static int add_event(struct building *building, struct storage_event *added)
{
    struct data_flow *flow = building->flow;
    const struct allocator_event *event = added->event;
    added->storage = storage_at(building, event->device, event->address);
    if (added->storage == NO_INDEX)
        return -1;
    struct storage *storage = &flow->storages.at[added->storage];
    if (!storage->has_own_size)
        storage->bytes = MAX(event->bytes, -event->bytes);
    storage->has_own_size = true;
    if (event->bytes > 0)
        storage->allocated_ns = event->ns;
    else
        storage->freed_ns = event->ns;
    if (!event->bytes)
        return 0;

    uint32_t op = innermost_op(building->causes, event->thread, event->ns);
    struct touch touch = {
        .node = op == NO_INDEX ? NO_INDEX : building->ops[op].node,
        .storage = added->storage,
        .kind = event->bytes > 0 ? TOUCH_ALLOCATES : TOUCH_FREES,
    };
    if ((touch.node == NO_INDEX && add_node(flow, event->ns, false, &touch.node)) ||
        array_add(flow->store, &building->touches, touch))
        return -1;
    if (event->bytes > 0)
        return 0;
    return map_put(flow->store, &building->live, place_key(event->device, event->address), NO_INDEX);
}

static int add_parameters(struct building *building, const struct parameter_list *list)
{
    for (uint32_t i = 0; i < list->use_count; i++) {
        const struct tensor_use *use = &building->records->uses.at[list->first_use + i];
        if (!use->address)
            continue;
        struct named_role named = {.storage = storage_of_use(building, use), .part = use->part};
        if (named.storage == NO_INDEX || array_add(building->flow->store, &building->flow->named, named))
            return -1;
    }
    return 0;
}

DEFINE_SORT(sort_events, struct storage_event, a->event->ns < b->event->ns)
DEFINE_SORT(sort_lists, struct parameter_list, a->first_call_ns < b->first_call_ns)

/* A block goes back to its pool after its tensor was freed, which is no second release. */
static int list_events(struct data_flow *flow, const allocator_event_array *events)
{
    array_each(event, events)
        if (event->action != MEMORY_BLOCK_FREE &&
            array_add(flow->store, &flow->events, (struct storage_event){.event = event}))
            return -1;
    return 0;
}

/* An address is reused after a release, so all that names one is taken in order of time. */
static int follow_run(struct building *building)
{
    const framework_op_array *ops = &building->model->framework.ops;
    struct tensor_records *records = building->records;
    struct data_flow *flow = building->flow;
    if (list_events(flow, &building->model->framework.allocator.events) || list_events(flow, &records->cpu_events) ||
        sort_events(flow->store, flow->events.at, flow->events.count) ||
        sort_lists(flow->store, records->parameter_lists.at, records->parameter_lists.count))
        return -1;
    for (uint32_t op = 0, event = 0, list = 0;;) {
        int64_t op_ns = op < ops->count ? ops->at[op].start_ns : INT64_MAX;
        int64_t event_ns = event < flow->events.count ? flow->events.at[event].event->ns : INT64_MAX;
        int64_t list_ns =
            list < records->parameter_lists.count ? records->parameter_lists.at[list].first_call_ns : INT64_MAX;
        int64_t next_ns = MIN(op_ns, MIN(event_ns, list_ns));
        int result;
        if (next_ns == INT64_MAX)
            return 0;
        if (op_ns == next_ns)
            result = add_op(building, op++);
        else if (event_ns == next_ns)
            result = add_event(building, &flow->events.at[event++]);
        else
            result = add_parameters(building, &records->parameter_lists.at[list++]);
        if (result)
            return -1;
    }
}

/* A tensor is taken as changed if an operator is known to write to it, or if none is known to only read it. */
static int add_edge(struct data_flow *flow, struct touch all)
{
    struct storage *storage = &flow->storages.at[all.storage];
    struct flow_node *node = &flow->nodes.at[all.node];
    bool is_written = all.kind & TOUCH_WRITES || (all.kind & (TOUCH_MAY_WRITE | TOUCH_READS)) == TOUCH_MAY_WRITE;
    struct flow_edge edge = {
        .node = all.node,
        .storage = all.storage,
        .version = storage->last_version,
        .allocates = all.kind & TOUCH_ALLOCATES,
        .changes = is_written && !(all.kind & (TOUCH_ALLOCATES | TOUCH_FREES)),
        .frees = all.kind & TOUCH_FREES,
    };
    storage->last_version += edge.changes;
    storage->is_used = true;
    if (node->first_edge == node->end_edge)
        node->first_edge = (uint32_t)flow->edges.count;
    node->end_edge = (uint32_t)flow->edges.count + 1;
    return array_add(flow->store, &flow->edges, edge);
}

DEFINE_SORT(sort_touches, struct touch, BY_FIELD(node, a->storage < b->storage))

static int make_edges(struct building *building)
{
    struct data_flow *flow = building->flow;
    const struct touch *touches = building->touches.at;
    size_t count = building->touches.count;
    if (sort_touches(flow->store, building->touches.at, count))
        return -1;
    for (size_t i = 0; i < count;) {
        struct touch all = touches[i];
        for (; i < count && touches[i].node == all.node && touches[i].storage == all.storage; i++)
            all.kind |= touches[i].kind;
        if (flow->storages.at[all.storage].is_tensor && add_edge(flow, all))
            return -1;
    }
    array_each(storage, &flow->storages) {
        storage->first_version = (uint32_t)flow->version_count;
        flow->version_count += storage->last_version + 1;
    }
    return 0;
}

int data_flow_build(const struct model *model, struct causes *causes, struct data_flow *flow)
{
    struct store *store = model->store;
    struct building building = {
        .model = model,
        .records = model->framework.tensors,
        .causes = causes,
        .flow = flow,
        .ops = store_alloc(store, model->framework.ops.count + 1, sizeof *building.ops),
    };
    *flow = (struct data_flow){.store = store};
    if (!building.ops || building.records->inputs.count != model->framework.ops.count)
        return -1;
    for (uint32_t recorded = 0; recorded < model->framework.ops.count; recorded++)
        building.ops[causes->sorted_ops[recorded]].inputs = recorded;
    if (follow_run(&building) || make_edges(&building))
        return -1;
    store_free(store, building.ops);
    map_free(store, &building.live);
    map_free(store, &building.written_by_call);
    array_free(store, &building.written);
    array_free(store, &building.touches);
    return 0;
}

void data_flow_free(struct data_flow *flow)
{
    array_free(flow->store, &flow->storages);
    array_free(flow->store, &flow->nodes);
    array_free(flow->store, &flow->edges);
    array_free(flow->store, &flow->events);
    array_free(flow->store, &flow->named);
    store_free(flow->store, flow->version_roles);
}
