/* What the commands that read captures share: their flags and their exit status. */
#ifndef TOOLS_CLI_LOADING_H
#define TOOLS_CLI_LOADING_H

#include "parser/model/model.h"
#include "tools/cli/command.h"

/* clang-format off */
#define DEVICE_FLAG {"device", 0, "ID,...", "only these devices"}
#define STEP_FLAG {"step", 0, "N[-M]", "only these steps, by the numbers that a report shows"}
#define TIME_FLAGS \
    {"from", 0, "TIME", "only what starts this long after the collection did, such as 1.5s or 200ms"}, \
    {"to", 0, "TIME", "only what starts before this time"}
#define MEMORY_FLAG \
    {"memory-limit", 0, "SIZE", "such as 512M; past it, temporary files are used (default: half of what is allowed)"}
#define RESOURCE_FLAGS {"jobs", 'j', "N", "threads to use (default: the cores available)"}, MEMORY_FLAG
/* clang-format on */

/* The flags of commands that cut a capture by its own step trace. For a command's more_flags. */
const struct flag *selection_flags(void);
/* Reads whichever of all these the command has. Returns 0, or EXIT_USAGE after saying what is wrong. */
int take_load_options(const struct arguments *arguments, struct load_options *options);
/* The same, but devices and steps are numbered as a report shows them, whatever the command. */
int take_report_options(const struct arguments *arguments, struct load_options *options);

/* Reads --memory-limit alone, which is 0 if it is not given. Returns as the two above. */
int take_memory_limit(const struct arguments *arguments, size_t *bytes);
/* The same for the flag's value, which may be NULL. */
int parse_memory_limit(const char *text, size_t *bytes, struct error *error);
/* After a command: says so if its memory went past the limit that it was given. */
void tell_if_past_memory_limit(const struct arguments *arguments);

static inline int exit_status_of(bool failed, bool damaged)
{
    if (failed)
        return EXIT_FAILED;
    return damaged ? EXIT_DAMAGED : EXIT_COMPLETE;
}

/* The status of a command that worked on several inputs, from its status so far and that of one more. */
int combine_status(int so_far, int next, bool is_first);

#endif
