/* The nesting of calls on each thread, found by a sweep through time. No tree is stored. */
#ifndef PARSER_MODEL_CALL_TREE_H
#define PARSER_MODEL_CALL_TREE_H

#include "parser/model/model.h"

/* The innermost calls around an instant, of any level and of three levels; NO_INDEX where there is none. */
struct enclosure {
    uint32_t parent, model, node, transfer;
};

/* Starts with `model` set, whose calls must still be in ticks. */
struct call_sweep {
    const struct model *model;
    size_t next_call;
    ARRAY(struct thread_calls) threads;
    struct map thread_by_id;
    struct thread_calls *last_thread;
};

/* A call holds the instants after its begin, up to its end. Ticks must not fall. Returns -1 without memory. */
int call_sweep_find(struct call_sweep *sweep, uint32_t thread, uint64_t tick, struct enclosure *enclosure);
void call_sweep_free(struct call_sweep *sweep);

#endif
