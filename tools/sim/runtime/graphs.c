#include "tools/sim/runtime/graphs.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/bytes.h"

struct kept {
    struct kept *next;
    struct graph_record record;
    bool is_reported;
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept *first, **end = &first;

static void report_if_due(struct kept *kept)
{
    const struct graph_record *record = &kept->record;
    if (kept->is_reported || (rt_switches(record->module, record->device) & record->needs) != record->needs)
        return;
    kept->is_reported = true;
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
    report_if_due(kept);
    pthread_mutex_unlock(&lock);
}

void graphs_start(enum rt_module module, uint32_t device)
{
    enum { THREAD_AT = 8 };
    pthread_mutex_lock(&lock);
    for (struct kept *kept = first; kept; kept = kept->next) {
        if (kept->record.module != module || kept->record.device != device)
            continue;
        if (kept->record.names_reporter)
            put_u32(kept->bytes, THREAD_AT, (uint32_t)syscall(SYS_gettid));
        report_if_due(kept);
    }
    pthread_mutex_unlock(&lock);
}

void graphs_stop(enum rt_module module, uint32_t device)
{
    if (!rt_has_context())
        return;
    pthread_mutex_lock(&lock);
    for (struct kept *kept = first; kept; kept = kept->next)
        if (kept->record.module == module && kept->record.device == device)
            kept->is_reported = false;
    pthread_mutex_unlock(&lock);
}
