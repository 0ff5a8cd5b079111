/* One worker's share of many folders, and the summary that it leaves in each output to say that the work is done. */
#ifndef PARSER_RANKS_SHARD_H
#define PARSER_RANKS_SHARD_H

#include "parser/import/input.h"

struct shard {
    uint64_t index, count; /* a count of 0 means that the work is not shared */
    const char *source;    /* the flag or variable that gave the index */
};

/*
 * From the value of --shard, which is I/N, or N to take I from the launcher; or, if that is NULL, from the launcher's
 * variables alone.
 */
int shard_find(const char *flag, struct shard *shard, struct error *error);

static inline bool shard_has(const struct shard *shard, size_t folder)
{
    return !shard->count || folder % shard->count == shard->index;
}

/* One folder's part of the work. */
struct work {
    const char *folder, *output;
    const char *settings; /* whatever else decides what is written */
    size_t folder_count;
    bool is_part; /* devices, steps or times were chosen, so the summary does not stand for the folder */
};

/* Whether an earlier run did this very work and its files are still there; then `damaged` is what it found. */
bool work_is_done(const struct work *work, bool *damaged);
/* Writes the summary, which must come last. */
int work_finish(const struct work *work, const struct model *model, struct error *error);
/* Whether a stored summary is of all that the folder holds now. */
bool summary_is_current(const json_t *summary, const char *folder);

#endif
