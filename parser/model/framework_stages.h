/* What the files that build the framework's layer share. All of it fails only for lack of memory. */
#ifndef PARSER_MODEL_FRAMEWORK_STAGES_H
#define PARSER_MODEL_FRAMEWORK_STAGES_H

#include "parser/model/model.h"

struct start {
    int64_t ns;
    uint32_t index;
};

/* Things of one thread in order of start, for finding the one at an instant. */
struct starts {
    ARRAY(struct start) all;
    size_t hint; /* where the last search ended */
};

/* Finds the op that caused what a thread does at an instant. It exists only while the layer is built. */
struct causes {
    const struct framework_layer *layer;
    struct thread_starts {
        struct starts ops, dequeues;
    } * threads;
    uint32_t *sorted_ops; /* for each op as it was added, its index after sorting */
};

struct cause {
    uint32_t op; /* or NO_INDEX */
    bool queued;
    int64_t ns; /* when the work was asked for */
};

/* Sorts the records, nests the ops, and pairs forward with backward ops and enqueues with dequeues. */
int framework_build_tree(struct model *model, struct causes *causes);
/* The op of that very thread, or NO_INDEX. */
uint32_t innermost_op(struct causes *causes, uint32_t thread, int64_t ns);
/* The thread may be NO_INDEX. */
struct cause cause_of(struct causes *causes, uint32_t thread, int64_t ns);
void causes_free(struct store *store, struct causes *causes);

/* What a call put on a device. A call that did several of these has the first. */
enum call_effect { CALL_WAS_REPLAYED, CALL_RAN_OPERATOR, CALL_RAN_OTHER_TASK };
/* An array by call, with NO_INDEX for those that put nothing there. */
uint32_t *call_effects(const struct model *model);

/* From the ops and the launches, makes call_launches and the costs on the device. */
int framework_add_up(struct model *model);

int allocator_finish(struct model *model, struct causes *causes);
/* Needs the layer's tensors, and the allocator finished. */
int tensor_timeline_make(struct model *model, struct causes *causes);
void allocator_cut(struct model *model, const struct framework_cut *cut);

#endif
