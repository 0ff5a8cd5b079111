#include "tools/sim/runtime/graphs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct kept {
    struct kept *next;
    struct graph_record record;
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept *first, **end = &first;

static void report_if_on(const struct kept *kept)
{
    const struct graph_record *record = &kept->record;
    if ((rt_switches(record->module, record->device) & record->needs) == record->needs)
        record->report(0, kept->bytes, record->length);
}

void graph_report(const struct graph_record *record, const void *bytes)
{
    struct kept *kept = calloc(1, sizeof *kept + record->length);
    if (!kept)
        vnpu_violation("out of memory");
    kept->record = *record;
    memcpy(kept->bytes, bytes, record->length);
    pthread_mutex_lock(&lock);
    *end = kept;
    end = &kept->next;
    report_if_on(kept);
    pthread_mutex_unlock(&lock);
}

void graphs_report_again(enum rt_module module, uint32_t device)
{
    pthread_mutex_lock(&lock);
    for (const struct kept *kept = first; kept; kept = kept->next)
        if (kept->record.module == module && kept->record.device == device)
            report_if_on(kept);
    pthread_mutex_unlock(&lock);
}
