/* The timeline's processes for the inside of a 950's tasks: Fusion Task, Block Detail and Biu Perf. */
#include "parser/export/events.h"
#include "parser/export/usage.h"

static void write_fusion_part(const struct series *series, size_t index, struct events *events)
{
    static const char *const titles[] = {
        [FUSION_UNKNOWN] = "Fusion UNKNOWN", [FUSION_CPU] = "Fusion CPU",      [FUSION_AI_CPU] = "Fusion AICPU",
        [FUSION_AI_CORE] = "Fusion AICORE",  [FUSION_CCU_DIE0] = "Fusion CCU", [FUSION_CCU_DIE1] = "Fusion CCU",
    };
    const struct model *model = series->context;
    const struct fusion_part *part = (const struct fusion_part *)series->item + index;
    event_slice(events, 0, PHRASE(titles[part->engine]), part->start_ns, part->end_ns);
    event_uint(events, "Task Id", part->task);
    event_uint(events, "Acc Id", part->accelerator);
    event_text(events, "Task Type", INTERNED(model->device_types[part->device_type]));
    event_text(events, "Fusion Task Type", PHRASE(titles[part->engine] + strlen("Fusion ")));
    if (part->engine >= FUSION_CCU_DIE0) {
        event_uint(events, "Mission Id", part->mission);
        event_uint(events, "Ccu Die Id", part->engine - FUSION_CCU_DIE0);
    }
    event_end(events);
}

static int add_fusion_parts(const struct model *model, struct timeline *timeline, const struct device *device)
{
    if (!device->parts.fusions.count)
        return 0;
    struct series series = {.process = model_process(model, timeline, device, PROCESS_FUSION, "Fusion Task"),
                            .count = device->parts.fusions.count,
                            .write = write_fusion_part,
                            .context = model,
                            .item = device->parts.fusions.at};
    return timeline_lane(timeline, series.process, 0, "Fusion Task") || timeline_add(timeline, series) ? -1 : 0;
}

/* A side has two lanes: this one for its earliest blocks, and the next for its latest. */
static unsigned earliest_lane(enum pmu_side side)
{
    return 1 + 2 * side;
}

static void write_block(struct events *events, unsigned lane, const struct outer_blocks *outer,
                        const struct block_run *block)
{
    if (block->start_ns == NO_TIME)
        return;
    event_slice(events, lane, INTERNED(outer->title), block->start_ns, block->end_ns);
    event_uint(events, "Physic Stream Id", outer->stream);
    event_uint(events, "Task Id", block->task);
    event_uint(events, "Batch Id", 0);
    event_uint(events, "Subtask Id", UINT32_MAX);
    event_uint(events, "Core Id", block->core);
    event_end(events);
}

static void write_outer_blocks(const struct series *series, size_t index, struct events *events)
{
    const struct outer_blocks *outer = (const struct outer_blocks *)series->item + index;
    for (enum pmu_side side = 0; side < PMU_SIDES; side++) {
        write_block(events, earliest_lane(side), outer, &outer->earliest[side]);
        write_block(events, earliest_lane(side) + 1, outer, &outer->latest[side]);
    }
}

static int add_outer_blocks(const struct model *model, struct timeline *timeline, const struct device *device)
{
    static const char *const sides[PMU_SIDES] = {[PMU_CUBE] = "AIC", [PMU_VECTOR] = "AIV"};
    if (!device->parts.blocks.count)
        return 0;
    struct series series = {.process = model_process(model, timeline, device, PROCESS_BLOCKS, "Block Detail"),
                            .count = device->parts.blocks.count,
                            .write = write_outer_blocks,
                            .item = device->parts.blocks.at};
    for (enum pmu_side side = 0; side < PMU_SIDES; side++)
        if (timeline_lane(timeline, series.process, earliest_lane(side), "%s Earliest", sides[side]) ||
            timeline_lane(timeline, series.process, earliest_lane(side) + 1, "%s Latest", sides[side]))
            return -1;
    return timeline_add(timeline, series);
}

static void write_pipe_span(const struct series *series, size_t index, struct events *events)
{
    static const char *const names[CORE_PIPES] = {"SU", "VEC", "CUBE", "MTE1", "MTE2", "MTE3", "FIXP"};
    const uint8_t *lane_of_core = series->context;
    const struct pipe_span *span = (const struct pipe_span *)series->item + index;
    event_slice(events, lane_of_core[span->core], PHRASE(names[span->pipe]), span->start_ns, span->end_ns);
    event_text(events, "Core Type", PHRASE(group_core_names[span->core % GROUP_CORES]));
    event_uint(events, "Block Id", span->block);
    if (span->checkpoint != NO_CHECKPOINT)
        event_uint(events, "Checkpoint Info", span->checkpoint);
    event_end(events);
}

/* The cores that have any span are numbered in order. */
static int add_pipes(const struct model *model, struct timeline *timeline, const struct device *device)
{
    const pipe_span_array *spans = &device->parts.pipes;
    if (!spans->count)
        return 0;
    uint8_t *lane_of_core = store_alloc(timeline->store, TRACED_GROUPS, GROUP_CORES), lane = 0;
    if (!lane_of_core)
        return -1;
    struct series series = {.process = model_process(model, timeline, device, PROCESS_BIU, "Biu Perf"),
                            .count = spans->count,
                            .write = write_pipe_span,
                            .context = lane_of_core,
                            .item = spans->at};
    for (size_t first = 0; first < spans->count; lane++) {
        unsigned core = spans->at[first].core;
        lane_of_core[core] = lane;
        if (timeline_lane(timeline, series.process, lane, "Group%u-%s", core / GROUP_CORES,
                          group_core_names[core % GROUP_CORES]))
            return -1;
        first = COUNT_LEADING(span, spans, span->core <= core);
    }
    return timeline_add(timeline, series);
}

int add_task_parts(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices)
        if (add_fusion_parts(model, timeline, device) || add_outer_blocks(model, timeline, device) ||
            add_pipes(model, timeline, device))
            return -1;
    return 0;
}
