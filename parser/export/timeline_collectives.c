/* The Communication process of the timeline: for each group a lane of collectives, and below it one for each plane. */
#include "parser/export/events.h"
#include "parser/export/export.h"
#include "parser/export/timeline_replays.h"

/* A plane's number is a field of a record, and lanes are numbered on from it. */
enum { PLANE_LIMIT = 1 << 16 };

struct group_lanes {
    const struct model *model;
    struct map first_lane; /* by group */
};

static struct phrase hccl_phrase(enum hccl_list list, uint32_t number)
{
    if (number == HCCL_ABSENT)
        return PHRASE("N/A");
    return PHRASE(text_or(hccl_name(list, number), ""));
}

/* Those that never ended follow the others. */
static size_t collective_count(const struct device *device)
{
    return device->collectives.count + device->open_collectives.count;
}

static const struct collective *collective_at(const struct device *device, size_t index)
{
    if (index < device->collectives.count)
        return &device->collectives.at[index];
    return &device->open_collectives.at[index - device->collectives.count];
}

static void write_collective(const struct series *series, size_t index, struct events *events)
{
    const struct group_lanes *lanes = series->context;
    const struct collective *collective = collective_at(series->item, index);
    bool is_open = collective->end_ns == NO_TIME;
    const struct collective_launch *launch = &lanes->model->collective_launches.at[collective->launch];
    event_begin(events, is_open ? EVENT_OPEN_SLICE : EVENT_SLICE, map_get(&lanes->first_lane, collective->group),
                INTERNED(collective->name), NULL, collective->start_ns, collective->end_ns);
    event_uint(events, "rank_size", launch->rank_count);
    event_uint(events, "connection_id", (uint64_t)connection_id(collective->call));
    event_uint(events, "model id", launch->model_id);
    event_text(events, "data_type", hccl_phrase(HCCL_DATA_TYPE, launch->data_type));
    event_text(events, "alg_type", INTERNED(launch->algorithm));
    event_uint(events, "count", launch->count);
    event_text(events, "relay", PHRASE(launch->relay ? "yes" : "no"));
    event_text(events, "retry", PHRASE(launch->retry ? "yes" : "no"));
    if (is_open)
        event_text(events, "End", PHRASE("never logged"));
    else if (collective->call != NO_INDEX && collective->is_replayed && events->cursor)
        event_flow(events, &host_to_device, replay_flow_id(collective->call, REPLAYED_COLLECTIVE, index), true);
    else if (collective->call != NO_INDEX)
        event_flow(events, &host_to_device, launch_flow_id(collective->call), true);
    event_end(events);
}

/* NULL if the timeline leaves it out, as the vendor does with all of them at level 0. */
static const struct transfer *shown_transfer(const struct model *model, const struct collective_task *member)
{
    const struct transfer *transfer = &model->transfers.at[member->task.detail];
    return transfer->is_described && !model->capture.is_level0 ? transfer : NULL;
}

static uint32_t plane_of(const struct transfer *transfer)
{
    return MIN(transfer->plane, PLANE_LIMIT);
}

static uint32_t plane_lane(const struct group_lanes *lanes, const struct transfer *transfer)
{
    return map_get(&lanes->first_lane, transfer->group) + 1 + plane_of(transfer);
}

static void write_transfer(const struct series *series, size_t index, struct events *events)
{
    const struct group_lanes *lanes = series->context;
    const struct collective_task *member = &((const struct device *)series->item)->collective_tasks.at[index];
    const struct task *task = &member->task;
    const struct transfer *transfer = shown_transfer(lanes->model, member);
    if (!transfer)
        return;
    char notify_id[NUMBER_BYTES];
    *put_uint(notify_id, transfer->notify_id) = '\0';
    event_slice(events, plane_lane(lanes, transfer), INTERNED(transfer->name), task->start_ns, task->end_ns);
    event_text(events, "notify_id", PHRASE(notify_id));
    event_real(events, "duration estimated(us)", transfer->estimated_us);
    event_uint(events, "stream id", task->stream);
    event_uint(events, "task id", task->id);
    event_uint(events, "context id", task_context(task));
    event_text(events, "task type", INTERNED(transfer->name));
    event_uint(events, "src rank", transfer->local_rank);
    event_uint(events, "dst rank", transfer->remote_rank);
    event_text(events, "transport type", hccl_phrase(HCCL_TRANSPORT_TYPE, transfer->transport_type));
    event_uint(events, "size(Byte)", transfer->bytes);
    event_text(events, "data type", hccl_phrase(HCCL_DATA_TYPE, transfer->data_type));
    event_text(events, "link type", hccl_phrase(HCCL_LINK_TYPE, transfer->link_type));
    event_real(events, "bandwidth(GB/s)", member->gigabytes_per_second);
    event_uint(events, "model id", task_op(lanes->model, task)->model_id);
    event_end(events);
}

/* How many planes each group of a device uses. */
static int count_planes(const struct model *model, const struct device *device, struct map *planes)
{
    array_each(member, &device->collective_tasks) {
        const struct transfer *transfer = shown_transfer(model, member);
        if (!transfer)
            continue;
        uint32_t *count = map_slot(model->store, planes, transfer->group);
        if (!count)
            return -1;
        if (*count == NO_INDEX || *count <= plane_of(transfer))
            *count = plane_of(transfer) + 1;
    }
    return 0;
}

static int name_group_lane(const struct model *model, struct timeline *timeline, uint32_t process, uint32_t lane,
                           string_id group)
{
    if (group == UNKNOWN_TEXT)
        return timeline_lane(timeline, process, lane, "Communication");
    return timeline_lane(timeline, process, lane, "Group %s Communication", model_text(model, group));
}

static int name_lanes(struct timeline *timeline, uint32_t process, const struct device *device,
                      struct group_lanes *lanes, uint32_t *next_lane)
{
    const struct model *model = lanes->model;
    struct map planes = {0};
    if (count_planes(model, device, &planes))
        return -1;
    for (size_t i = 0; i < collective_count(device); i++) {
        string_id group = collective_at(device, i)->group;
        if (map_get(&lanes->first_lane, group) != NO_INDEX)
            continue;
        if (map_put(model->store, &lanes->first_lane, group, *next_lane) ||
            name_group_lane(model, timeline, process, *next_lane, group))
            return -1;
        *next_lane += 1;
        if (map_get(&planes, group) != NO_INDEX)
            *next_lane += map_get(&planes, group);
    }
    map_free(model->store, &planes);
    array_each(member, &device->collective_tasks) {
        const struct transfer *transfer = shown_transfer(model, member);
        if (transfer && timeline_lane(timeline, process, plane_lane(lanes, transfer), "Plane %u", transfer->plane))
            return -1;
    }
    return 0;
}

int add_collectives(const struct model *model, struct timeline *timeline)
{
    uint32_t next_lane = 0;
    array_each(device, &model->devices) {
        if (!collective_count(device))
            continue;
        uint32_t process = model_process(model, timeline, device, PROCESS_COMMUNICATION, "Communication");
        struct group_lanes *lanes = store_alloc(model->store, 1, sizeof *lanes);
        if (!lanes)
            return -1;
        lanes->model = model;
        if (name_lanes(timeline, process, device, lanes, &next_lane) ||
            timeline_add(timeline, (struct series){.process = process,
                                                   .count = collective_count(device),
                                                   .write = write_collective,
                                                   .context = lanes,
                                                   .item = device}) ||
            timeline_add(timeline, (struct series){.process = process,
                                                   .count = device->collective_tasks.count,
                                                   .write = write_transfer,
                                                   .context = lanes,
                                                   .item = device}))
            return -1;
    }
    return 0;
}
