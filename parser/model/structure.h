/* What answers need of a model beyond what its input says: operator types, steps where none are marked, and layers. */
#ifndef PARSER_MODEL_STRUCTURE_H
#define PARSER_MODEL_STRUCTURE_H

#include "parser/model/repeats.h"

/* Ops that do the same share a symbol, whatever their shapes, and whichever version of a kernel those chose. */
struct alphabet {
    uint32_t *symbol_of_op;
    ARRAY(uint16_t) traits; /* by symbol */
};

/* The kernels that give a device's work its order, without those that run beside them, at places that vary. */
struct spine {
    struct sequence sequence;
    uint32_t *rows; /* by kernel: among the device's operators */
    uint32_t *symbols;
    int64_t *pauses_ns;
};

/* All return -1 without memory. */

/* spine.c */
int alphabet_make(struct alphabet *alphabet, const struct model *model);
void alphabet_free(struct alphabet *alphabet, struct store *store);
int spine_make(struct spine *spine, const struct model *model, const struct device *device,
               const struct alphabet *alphabet);
/* Where the kernels end that are in the same step as the kernel `first`, or like it in none. */
uint32_t spine_end_of_step(const struct spine *spine, const struct device *device, uint32_t first);
void spine_free(struct spine *spine);

/* inferred_steps.c. The first does nothing if any step is marked. */
int infer_steps(struct model *model, const struct alphabet *alphabet);
void find_step_periods(struct model *model);

/* layers.c */
int find_layers(struct model *model, const struct alphabet *alphabet);

#endif
