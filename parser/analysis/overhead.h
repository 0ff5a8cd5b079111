/* What the findings on kernels that need not run share: the rows that they claim, summed by who caused them. */
#ifndef PARSER_ANALYSIS_OVERHEAD_H
#define PARSER_ANALYSIS_OVERHEAD_H

#include "parser/analysis/report.h"

struct culprit {
    const char *name;
    int64_t count, ns;
};

/* Starts as {0}. */
struct overhead {
    const struct device *device;
    int64_t count, ns;
    ARRAY(struct culprit) culprits;
    struct map index; /* by the address of a name */
};

/* `name` must be interned. -1 without memory. */
int overhead_add(struct store *store, struct overhead *overhead, const char *name, int64_t ns);
/* Orders the culprits by time, and appends the first few, such as "Cast (1.20 ms) and Add (340 us)". */
void overhead_describe(struct store *store, struct overhead *overhead, struct text *out);

#endif
