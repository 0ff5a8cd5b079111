/* Steps that are known only by their operators. Each lasts from its first operator's start to its last one's end. */
#ifndef PARSER_MODEL_MARKED_STEPS_H
#define PARSER_MODEL_MARKED_STEPS_H

#include "parser/model/model.h"

struct step_maker {
    struct store *store;
    struct device *device;
    struct map indexes; /* by id */
};

/* The device's operators must be listed, and it must have no steps yet. -1 without memory, as for the next. */
int step_maker_open(struct step_maker *maker, struct store *store, struct device *device);
/* Puts a row of the operators in the step with that id. Rows must come in order. */
int step_maker_add(struct step_maker *maker, size_t row, int64_t id);
void step_maker_close(struct step_maker *maker);

#endif
