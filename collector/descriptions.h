/*
 * The descriptions of loaded graphs, which are the unaging host records. CANN reports them when task tracking is first
 * switched on, and may never do so again. So they are kept as long as the process lives, and every capture gets them
 * all, once. Reading takes no lock.
 */
#ifndef COLLECTOR_DESCRIPTIONS_H
#define COLLECTOR_DESCRIPTIONS_H

#include "channels/collector_stats.h"

struct description {
    struct description *_Atomic next; /* in the order of arrival */
    enum host_kind kind;
    uint32_t size;
    /* Of the first of equal records: how many are kept, and how many came in the latest round that had any. */
    uint32_t copies_kept, copies_in_round, round;
    char record[];
};

/* The most memory that they may take. Lowering it frees nothing. */
void descriptions_set_limit(size_t bytes);
/* Before each start command: what a component reports after it may repeat what it reported before. */
void descriptions_begin_round(void);

/* Returns true if the record is among the kept ones now. If not, the caller passes it on like any other record. */
bool descriptions_keep(enum host_kind kind, const void *record, uint32_t size);
/* The one that came after `description`, or the first one if that is NULL. */
const struct description *descriptions_after(const struct description *description);
/* Gives the number of records of each kind that did not fit, and returns their sum. */
uint64_t descriptions_dropped(uint64_t counts[KIND_COUNT]);

#endif
