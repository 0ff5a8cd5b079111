/* How far long work has come, and the request to stop it. Any thread, or a signal handler, may touch these. */
#ifndef PARSER_PROGRESS_H
#define PARSER_PROGRESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/temporary.h"

struct progress {
    _Atomic(const char *) stage;
    _Atomic uint64_t done, total;
    atomic_bool cancelled;
    void (*forget_stage)(void); /* optional: once it returns, the watcher no longer reads the stage's text */
};

/* All take NULL for "nobody is watching". */
static inline void progress_begin(struct progress *progress, const char *stage, uint64_t total)
{
    if (progress) {
        progress->done = 0;
        progress->total = total;
        progress->stage = stage;
    }
}

static inline void progress_add(struct progress *progress, uint64_t amount)
{
    if (progress)
        progress->done += amount;
}

/* Due before a stage's text is freed. */
static inline void progress_end(struct progress *progress)
{
    if (progress && progress->forget_stage)
        progress->forget_stage();
}

static inline bool progress_cancelled(const struct progress *progress)
{
    return (progress && progress->cancelled) || temporary_interrupted();
}

#endif
