/* What the commands that read captures share: their flags and their exit status. */
#ifndef TOOLS_CLI_LOADING_H
#define TOOLS_CLI_LOADING_H

#include "parser/model/model.h"
#include "tools/cli/command.h"

/* --jobs and --memory-limit; selection_flags has those and the ones that cut a capture. For a command's more_flags. */
const struct flag *resource_flags(void);
const struct flag *selection_flags(void);
/* Returns 0, or EXIT_USAGE after saying what is wrong. */
int take_load_options(const struct arguments *arguments, struct load_options *options);

/* The status of a command that worked on several inputs, from its status so far and that of one more. */
int combine_status(int so_far, int next, bool is_first);

#endif
