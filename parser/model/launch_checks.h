/*
 * Checks the host's streams against each other. One launch leaves a call, a task, and as a rule a description and
 * tensors. Host records have no counter, so only the others show that one of them is gone.
 */
#ifndef PARSER_MODEL_LAUNCH_CHECKS_H
#define PARSER_MODEL_LAUNCH_CHECKS_H

#include "parser/model/ops.h"

enum launch_mark { LAUNCHED_TASK = 1, LAUNCHED_KERNEL = 2 };

struct launch_checks {
    struct load *load;
    const struct ops *ops;
    uint8_t *marks;      /* by call */
    uint64_t start_tick; /* the host's counter at the start of the collection */
    struct kind_counts {
        uint64_t in_calls, outside_calls;
    } * kinds; /* of tracks; only kernels that were launched in the collection, and in no graph */
};

/* Due once all tracks are read. The first two fields are set. Returns -1 without memory. */
int launch_checks_begin(struct launch_checks *checks);

/* `node` is the launch call around a track, or NO_INDEX. */
static inline void launch_checks_count(struct launch_checks *checks, uint32_t kind, uint32_t node, uint64_t tick,
                                       bool is_in_graph)
{
    bool is_kernel = checks->ops->facts.at[kind].traits & TYPE_KERNEL && !is_in_graph && tick >= checks->start_tick;
    if (node != NO_INDEX)
        checks->marks[node] |= is_kernel ? LAUNCHED_TASK | LAUNCHED_KERNEL : LAUNCHED_TASK;
    checks->kinds[kind].in_calls += is_kernel && node != NO_INDEX;
    checks->kinds[kind].outside_calls += is_kernel && node == NO_INDEX;
}

/* Enters what is lost in the host's ledger. Returns -1 without memory. */
int launch_checks_finish(struct launch_checks *checks);

#endif
