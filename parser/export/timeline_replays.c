#include "parser/export/timeline_replays.h"

#include "parser/export/events.h"

size_t replayable_count(const struct device *device)
{
    return device->tasks.count + device->open_tasks.count + device->collectives.count;
}

static bool task_arrow(const struct model *model, const struct task *task, enum replayed_kind kind, size_t index,
                       uint64_t *id)
{
    *id = replay_flow_id(task->call, kind, index);
    return task_has_flow(model, task) && task_op(model, task)->flags & OP_REPLAYED;
}

bool replay_arrow_at(const struct model *model, const struct device *device, size_t index, uint64_t *id)
{
    if (index < device->tasks.count)
        return task_arrow(model, &device->tasks.at[index], REPLAYED_TASK, index, id);
    index -= device->tasks.count;
    if (index < device->open_tasks.count)
        return task_arrow(model, &device->open_tasks.at[index], REPLAYED_OPEN_TASK, index, id);
    index -= device->open_tasks.count;
    const struct collective *collective = &device->collectives.at[index];
    *id = replay_flow_id(collective->call, REPLAYED_COLLECTIVE, index);
    return collective->call != NO_INDEX && collective->is_replayed;
}

bool has_replay_arrows(const struct model *model)
{
    array_each(call, &model->calls)
        if (call->starts_replay)
            return true;
    return false;
}

void put_bare_flow(struct events *events, const struct flow_kind *kind, uint64_t id, bool ends)
{
    events->event.flow_count = 0;
    event_flow(events, kind, id, ends);
    if (events_room(events, 0))
        events_put_flows(events);
}

static void write_arrow_start(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    uint64_t id;
    if (!events->cursor || !replay_arrow_at(model, series->item, index, &id))
        return;
    const struct call *call = &model->calls.at[launch_flow_call(id)];
    events->event.tid = model->sites.at[call->site].thread;
    events->event.start_ns = call->start_ns;
    put_bare_flow(events, &host_to_device, id, false);
}

int add_replay_arrows(const struct model *model, struct timeline *timeline)
{
    if (!has_replay_arrows(model))
        return 0;
    array_each(device, &model->devices) {
        struct series series = {
            .process = model_process(model, timeline, NULL, PROCESS_CANN, "CANN"),
            .count = replayable_count(device),
            .write = write_arrow_start,
            .context = model,
            .item = device,
        };
        if (timeline_add(timeline, series))
            return -1;
    }
    return 0;
}
