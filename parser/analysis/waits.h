/* Which operators, and which lines of the user's source, a device waited for. */
#ifndef PARSER_ANALYSIS_WAITS_H
#define PARSER_ANALYSIS_WAITS_H

#include "parser/analysis/idle.h"

struct wait_place {
    const char *name; /* the framework's operator that launched the kernel after the gap, or else that kernel's type */
    const char *source; /* FILE(LINE): FUNCTION, or NULL */
    int64_t gaps, ns;
};
typedef ARRAY(struct wait_place) wait_place_array;

/* The longest first. Sources are interned in `texts`. -1 without memory. */
int wait_places_find(const struct idle *idle, struct strings *texts, wait_place_array *places);

/* The framework's outermost real operator around the launch of a run, such as aten::linear; or NULL. */
const struct framework_op *calling_op(const struct model *model, struct operator_run run);

/* A stack's innermost frame that is not the framework's own, with only the last folder of its path; or NULL. */
const char *user_frame(const char *stack, size_t *frame_length);

#endif
