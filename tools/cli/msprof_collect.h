/* The parts of msprof's modes that collect: its flags as options, the program that it runs, and its prompt. */
#ifndef TOOLS_CLI_MSPROF_COLLECT_H
#define TOOLS_CLI_MSPROF_COLLECT_H

#include "tools/cli/collect.h"
#include "tools/cli/msprof.h"

/* msprof_options.c */
struct msprof_options {
    struct given_options given;
    char host_sys[64], host_sys_usage[64]; /* texts that `given` points to */
};

/* What cannot be collected is left out, with a warning, and is listed in the options for the capture's ledger. */
int msprof_options_take(struct msprof_options *taken, const struct msprof_line *line, struct error *error);

/* msprof_application.c */
struct application {
    char **argv;
    char folder[PATH_MAX]; /* with --application, that of the program or its script, if it is known; else "" */
    char *command, **words;
    struct path program;
};

/* Sets the variables of --environment, and finds the program. Close the application whatever the result. */
int application_open(struct application *application, const struct msprof_line *line, struct error *error);
void application_close(struct application *application);

/* msprof_prompt.c: reads start, stop and quit from stdin. What is left running is stopped. */
void msprof_prompt(uint64_t pid, bool is_child, const char *settings);

#endif
