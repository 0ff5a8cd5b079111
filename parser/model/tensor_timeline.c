/* From a data flow with its roles to the events of the memory timeline. */
#include "common/sort.h"
#include "parser/model/data_flow.h"

_Static_assert(NO_TIME < 0, "what was there before goes first");
DEFINE_SORT(sort_events, struct tensor_event, BY_FIELD(ns, BY_FIELD(action, a->order < b->order)))

/* Memory that no tensor is known to use, such as a kernel's workspace. A release alone shows that it was there before.
 */
static int add_unknown_memory(const struct data_flow *flow, struct tensor_timeline *timeline)
{
    bool *is_live = store_alloc(flow->store, flow->storages.count + 1, sizeof *is_live);
    if (!is_live)
        return -1;
    array_each(each, &flow->events) {
        if (flow->storages.at[each->storage].is_tensor)
            continue;
        bool allocates = each->event->bytes > 0, was_live = is_live[each->storage];
        struct tensor_event event = {
            .ns = each->event->ns,
            .bytes = MAX(each->event->bytes, -each->event->bytes),
            .device = each->event->device,
            .action = TENSOR_DESTROYED,
            .role = ROLE_UNKNOWN,
            .next_role = ROLE_UNKNOWN,
        };
        if (allocates)
            event.action = was_live ? TENSOR_CHANGED : TENSOR_CREATED;
        is_live[each->storage] = allocates;
        if (array_add(flow->store, &timeline->events, event))
            return -1;
        event.ns = NO_TIME;
        event.action = TENSOR_WAS_THERE;
        if (!allocates && !was_live && array_add(flow->store, &timeline->events, event))
            return -1;
    }
    store_free(flow->store, is_live);
    return 0;
}

static int add_event(const struct data_flow *flow, struct tensor_timeline *timeline, uint32_t index, uint32_t version,
                     enum tensor_action action, int64_t ns)
{
    const struct storage *storage = &flow->storages.at[index];
    struct tensor_event event = {
        .ns = ns,
        .bytes = storage->bytes,
        .order = index + 1,
        .device = storage->device,
        .action = action,
        .role = flow_role(flow, index, version),
        .next_role = flow_role(flow, index, version + (action == TENSOR_CHANGED)),
    };
    return array_add(flow->store, &timeline->events, event);
}

static int add_tensors(const struct data_flow *flow, struct tensor_timeline *timeline)
{
    for (uint32_t i = 0; i < flow->storages.count; i++)
        if (flow->storages.at[i].is_used && flow->storages.at[i].allocated_ns == NO_TIME &&
            add_event(flow, timeline, i, 0, TENSOR_WAS_THERE, NO_TIME))
            return -1;
    array_each(edge, &flow->edges) {
        const struct storage *storage = &flow->storages.at[edge->storage];
        int64_t node_ns = flow->nodes.at[edge->node].start_ns;
        if (edge->allocates && add_event(flow, timeline, edge->storage, 0, TENSOR_CREATED, storage->allocated_ns))
            return -1;
        if (edge->changes && add_event(flow, timeline, edge->storage, edge->version, TENSOR_CHANGED, node_ns))
            return -1;
        if (edge->frees &&
            add_event(flow, timeline, edge->storage, storage->last_version, TENSOR_DESTROYED, storage->freed_ns))
            return -1;
    }
    return 0;
}

int tensor_timeline_make(struct model *model, struct causes *causes)
{
    struct data_flow flow;
    struct tensor_timeline *timeline = store_alloc(model->store, 1, sizeof *timeline);
    if (!timeline || data_flow_build(model, causes, &flow) || data_flow_find_roles(&flow) ||
        add_unknown_memory(&flow, timeline) || add_tensors(&flow, timeline) ||
        sort_events(model->store, timeline->events.at, timeline->events.count))
        return -1;
    data_flow_free(&flow);
    model->framework.tensor_timeline = timeline;
    return 0;
}
