/*
 * A run that was recorded in passes, one for each metric group. Its folder has a folder of ordinary captures for each
 * pass, and a file that lists them: {"version": 1, "passes": [{"group": "Memory", "folder": "1_Memory"}, ...]}.
 */
#ifndef PARSER_IMPORT_PASSES_H
#define PARSER_IMPORT_PASSES_H

#include "parser/import/input.h"

#define PASSES_FILE "npuprof_passes.json"

enum { MOST_PASSES = 32 };

struct passes {
    size_t count;
    struct pass {
        char group[96];
        char folder[64]; /* a name beside the file */
    } at[MOST_PASSES];
};

/* `folder` is the run's, here and below. */
int passes_write(const char *folder, const struct passes *passes, struct error *error);
/* There is at least one. */
int passes_read(const char *folder, struct passes *passes, struct error *error);
/* Finding none is an error. */
int pass_captures(const char *folder, const struct pass *pass, struct listing *captures, struct error *error);
/* The finished model of a capture of the first pass, with the counters of the others. NULL on failure. */
struct model *passes_load(const struct input *input, const struct load_options *options, struct error *error);

#endif
