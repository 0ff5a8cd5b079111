/* One measure of one device's memory over time, read from whichever part of the model recorded it. */
#ifndef PARSER_MODEL_MEMORY_CURVE_H
#define PARSER_MODEL_MEMORY_CURVE_H

#include "parser/model/model.h"

struct memory_curve {
    const struct model *model;
    uint32_t device_id;
    enum peak_kind kind;
};
typedef ARRAY(struct memory_curve) memory_curve_array;

/* allocated, reserved, process and device. */
extern const char *const measure_names[PEAK_KINDS];

/* Those that have a point, by device and then kind. -1 without memory. */
int memory_curves_list(const struct model *model, memory_curve_array *curves);

/* `order` tells apart what happened in one instant, where the input knows; otherwise it is the time. */
struct memory_point {
    int64_t ns, order, bytes;
};

/* Gives the next point, in order of time, and false after the last. *cursor starts at 0. */
bool memory_curve_next(const struct memory_curve *curve, size_t *cursor, struct memory_point *point);

/* What an operator allocated, or what one of CANN's components had reserved until its next sample. */
struct memory_block {
    int64_t first_order, last_order; /* the last is INT64_MAX if it was never freed */
    int64_t bytes;
    const char *owner; /* NULL if it has no name */
    bool is_of_engine; /* beside a framework's allocator: CANN's graph engine allocated it */
};

/* The same for the blocks that make up the curve, in no order. */
bool memory_curve_next_block(const struct memory_curve *curve, size_t *cursor, struct memory_block *block);

#endif
