/*
 * The arrows from a call that replays a graph to all that the graph ran. Viewers of Chrome JSON end an arrow's id at
 * its first target, so there each target has an id and a start of its own. Elsewhere all leave from the call's one id.
 */
#ifndef PARSER_EXPORT_TIMELINE_REPLAYS_H
#define PARSER_EXPORT_TIMELINE_REPLAYS_H

#include "parser/export/export.h"

/* The array of a device that a target is in. */
enum replayed_kind { REPLAYED_TASK = 1, REPLAYED_OPEN_TASK, REPLAYED_COLLECTIVE };

/* The id in JSON. Its lowest bit is 0, as in every launch's id, which leaves the next id for a framework's arrow. */
static inline uint64_t replay_flow_id(uint32_t call, enum replayed_kind kind, size_t index)
{
    enum { KIND_SHIFT = 1, INDEX_SHIFT = 3 };
    return launch_flow_id(call) | (uint32_t)(index << INDEX_SHIFT) | (uint32_t)kind << KIND_SHIFT;
}

bool has_replay_arrows(const struct model *model);
/* Of a device's tasks and collectives, gives the id of the arrow to one. False if it is not replayed, or has none. */
size_t replayable_count(const struct device *device);
bool replay_arrow_at(const struct model *model, const struct device *device, size_t index, uint64_t *id);

/* For JSON: one end of an arrow, at the lane and the start of the present event. */
void put_bare_flow(struct events *events, const struct flow_kind *kind, uint64_t id, bool ends);

/* The starts of those arrows, in series whose item is a device. */
timeline_maker add_replay_arrows;

#endif
