/* Exporting captures from the command line, for `npuprof export`, `npuprof record` and `msprof`. */
#ifndef TOOLS_CLI_EXPORT_H
#define TOOLS_CLI_EXPORT_H

#include "parser/export/export.h"
#include "tools/cli/sharding.h"

struct export_job {
    struct load_options load;
    struct export_options export;
    struct sharding sharding;
    bool show_top;   /* print the operators that took the most time */
    bool as_msprof;  /* tell of damage on stdout and in a file in the capture, not on stderr */
    bool is_sampled; /* there was no program, so no warning need explain that there are no operators */
    /* Optional: writes more, after a capture was exported to `folder`. */
    int (*then)(const struct model *model, const struct export_job *job, const char *folder, struct error *error);
};

/* Exports every capture at or below `path`, and returns the exit status. Under as_msprof that is 0 if anything was. */
int export_captures(const char *path, const struct export_job *job);

/* Adds the bits of enum format that --format names. Returns 0, or EXIT_USAGE after saying what is wrong. */
int take_formats(const struct arguments *arguments, unsigned *formats);

/* export_other.c: whether a path leads to no capture, but perhaps to tables, databases or timelines. */
bool has_only_other_inputs(const char *path);
/* Writes a Perfetto trace of each. Returns the exit status. */
int export_other_inputs(const struct arguments *arguments);

#endif
