/* msprof: splits the command line and picks the mode. */
#include <stdlib.h>
#include <string.h>

#include "common/temporary.h"
#include "npuprof/version.h"
#include "tools/cli/msprof_export.h"

static void print_help(FILE *out)
{
    fputs("usage: msprof [--FLAG=VALUE]... [PROGRAM [ARGS]]\n\n"
          "The vendor's command line, served by npuprof " NPUPROF_VERSION ". `msprof op` runs the vendor's msopprof.\n",
          out);
    msprof_print_flags(out);
}

static int run(struct msprof_line *line, char **words)
{
    struct error error;
    if (msprof_split(line, words, &error))
        return msprof_failure(&error);
    if (msprof_value(line, "help")) {
        print_help(stdout);
        return 0;
    }
    if (msprof_value(line, "version")) {
        puts("msprof (npuprof) " NPUPROF_VERSION);
        return 0;
    }
    if (msprof_choose_mode(line, &error))
        return msprof_failure(&error);
    if (line->mode & MSPROF_READS)
        return msprof_read(line);
    return msprof_collect(line);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "op") == 0)
        return msprof_op(argv + 1);
    struct msprof_line line = {.flags = calloc(argc + 1, sizeof *line.flags)};
    if (!line.flags)
        return msprof_failure(&(struct error){"out of memory"});
    temporary_catch_signals();
    int status = run(&line, argv + (argc > 0));
    free(line.flags);
    return status;
}
