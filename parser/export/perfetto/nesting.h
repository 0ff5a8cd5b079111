/*
 * In a trace, an end closes the innermost open slice of its track. So slices of one track must nest or be disjoint,
 * and those of a lane that do not are moved to further tracks of the same name.
 */
#ifndef PARSER_EXPORT_PERFETTO_NESTING_H
#define PARSER_EXPORT_PERFETTO_NESTING_H

#include "parser/export/perfetto/plan.h"

/* A slice or an instant. */
struct span {
    int64_t start_ns, end_ns; /* an open slice ends at INT64_MAX */
    uint64_t place;
    uint32_t track; /* its lane's own */
    uint32_t first_flow_end;
};

/* The lanes of one process. Starts with `store` and `process` set. */
struct nesting {
    struct store *store;
    struct process_plan *process;
    ARRAY(struct nested_lane) lanes; /* by their own tracks */
    ARRAY(struct open_span) open;    /* the stacks of all lanes, as linked lists */
    uint32_t free_open, free_count;
};

/* Spans must come by start; at one instant, by falling precedence and then by place. -1 without memory. */
int nesting_add(struct nesting *nesting, const struct span *span);
void nesting_free(struct nesting *nesting);

/* At one instant, what takes no time comes first, and then the outer slices. */
static inline uint64_t span_precedence(const struct span *span)
{
    return span->end_ns == span->start_ns ? UINT64_MAX : (uint64_t)span->end_ns - (uint64_t)span->start_ns;
}

#endif
