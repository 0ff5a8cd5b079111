/* The nesting of calls on each thread, found by a sweep through time. No tree is stored. */
#ifndef PARSER_MODEL_CALL_TREE_H
#define PARSER_MODEL_CALL_TREE_H

#include "parser/model/model.h"

/* The innermost calls around an instant, of any level and of three levels; NO_INDEX where there is none. */
struct enclosure {
    uint32_t parent, model, node, transfer;
};

/* For each thread, a chain through those of its calls that can enclose others. */
struct call_chains {
    const struct model *model;
    struct map thread_by_id;
    ARRAY(uint32_t) first; /* by thread */
    uint32_t *next;        /* by call */
};

/* The model's calls must be sorted, and still in ticks. Returns -1 without memory. */
int call_chains_build(struct call_chains *chains, const struct model *model);
void call_chains_free(struct call_chains *chains);

/* Starts with `chains` set. It visits only the threads that it is asked about. */
struct call_sweep {
    const struct call_chains *chains;
    struct thread_calls *threads, *last_thread;
};

/* A call holds the instants after its begin, up to its end. Ticks must not fall. Returns -1 without memory. */
int call_sweep_find(struct call_sweep *sweep, uint32_t thread, uint64_t tick, struct enclosure *enclosure);
void call_sweep_free(struct call_sweep *sweep);

#endif
