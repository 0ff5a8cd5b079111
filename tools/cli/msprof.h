/* msprof: the vendor's command line, mapped onto npuprof. */
#ifndef TOOLS_CLI_MSPROF_H
#define TOOLS_CLI_MSPROF_H

#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"

/* The vendor's status for every failure. */
enum { MSPROF_FAILED = 255 };

/* Every flag has a value. Each mode refuses, by name, the flags that it does not serve. */
struct msprof_line {
    struct msprof_flag {
        char name[64];
        const char *value;
    } * flags;
    int flag_count;
    char **program; /* the trailing words, ending with NULL */
};

/* The last value given for a flag, or NULL. */
const char *msprof_value(const struct msprof_line *line, const char *name);
/* Prints one line on stderr and returns MSPROF_FAILED. */
int msprof_failure(const struct error *error);

/* Running a program, --dynamic, and sampling a system. */
bool msprof_collects(const struct msprof_line *line);
int msprof_collect(const struct msprof_line *line);
void msprof_collect_help(FILE *out);

#endif
