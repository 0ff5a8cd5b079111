/* msprof: the vendor's command line, mapped onto npuprof. */
#ifndef TOOLS_CLI_MSPROF_H
#define TOOLS_CLI_MSPROF_H

#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"

/* The vendor's status for every failure. */
enum { MSPROF_FAILED = 255 };

enum msprof_mode {
    MSPROF_RUN = 1 << 0,    /* a program */
    MSPROF_ATTACH = 1 << 1, /* to a job that runs already */
    MSPROF_SAMPLE = 1 << 2, /* a system, with no program */
    MSPROF_PARSE = 1 << 3,
    MSPROF_QUERY = 1 << 4,
    MSPROF_EXPORT = 1 << 5,
    MSPROF_ANALYZE = 1 << 6,
    MSPROF_COLLECTS = MSPROF_RUN | MSPROF_ATTACH | MSPROF_SAMPLE,
    MSPROF_READS = MSPROF_PARSE | MSPROF_QUERY | MSPROF_EXPORT | MSPROF_ANALYZE,
};

struct msprof_line {
    struct msprof_flag {
        const char *name; /* in full, however it was typed */
        const char *value;
    } * flags;
    int flag_count;
    char **program; /* the trailing words, ending with NULL */
    enum msprof_mode mode;
};

/* The last value given for a flag, or NULL. */
const char *msprof_value(const struct msprof_line *line, const char *name);
/* Whether that value is `word`, in any letter case. */
bool msprof_value_is(const struct msprof_line *line, const char *name, const char *word);
/* 0 for the usual value or none, 1 for the other, -1 for anything else. */
int msprof_choice(const struct msprof_line *line, const char *name, const char *usual, const char *other,
                  struct error *error);

/* Prints one line on stderr and returns MSPROF_FAILED. */
int msprof_failure(const struct error *error);
/* Prints one line on stdout, since frameworks take anything on stderr for failure. */
void msprof_warn(const char *format, ...) PRINTF_LIKE(1);
/* The vendor's closing lines, from which scripts take the folder. */
void msprof_print_closing(const char *folder);

/* msprof_flags.c: fills a line that has room for a flag a word. The mode is not chosen yet. */
int msprof_split(struct msprof_line *line, char **words, struct error *error);
/* Chooses the mode, and takes out, with a warning, the flags that mean nothing in it. */
int msprof_choose_mode(struct msprof_line *line, struct error *error);
void msprof_print_flags(FILE *out);

/* msprof_collect.c: running a program, --dynamic, and sampling a system. Returns the exit status. */
int msprof_collect(const struct msprof_line *line);

/* msprof_op.c: becomes the vendor's msopprof. `words` begins with "op". It returns only to fail. */
int msprof_op(char **words);

#endif
