/* msprof: splits the command line and picks the mode. */
#include <stdlib.h>
#include <string.h>

#include "common/temporary.h"
#include "common/text.h"
#include "npuprof/version.h"
#include "tools/cli/msprof_export.h"

static void print_help(FILE *out)
{
    fputs("usage: msprof [--FLAG=VALUE]... [PROGRAM [ARGS]]\n\n"
          "The vendor's command line, served by npuprof " NPUPROF_VERSION ".\n",
          out);
    msprof_collect_help(out);
    msprof_read_help(out);
}

/* Takes --name=VALUE and --name VALUE, up to the first other word. */
static int split(struct msprof_line *line, char **word, struct error *error)
{
    for (; *word && **word == '-' && strcmp(*word, "--") != 0; word++) {
        const char *name = *word + strspn(*word, "-"), *equals = strchr(name, '=');
        struct msprof_flag *flag = &line->flags[line->flag_count++];
        snprintf(flag->name, sizeof flag->name, "%.*s", (int)strcspn(name, "="), name);
        bool is_help = strcmp(name, "help") == 0 || strcmp(name, "h") == 0;
        if (is_help)
            *flag = (struct msprof_flag){.name = "help", .value = ""};
        else if (equals)
            flag->value = equals + 1;
        else if (word[1])
            flag->value = *++word;
        else
            return error_set(error, "--%s needs a value", flag->name);
    }
    line->program = word + (*word && strcmp(*word, "--") == 0);
    return 0;
}

static int run(struct msprof_line *line, char **words)
{
    struct error error;
    if (split(line, words, &error))
        return msprof_failure(&error);
    if (msprof_value(line, "help")) {
        print_help(stdout);
        return 0;
    }
    if (msprof_reads(line))
        return msprof_read(line);
    if (msprof_collects(line))
        return msprof_collect(line);
    return msprof_failure(
        &(struct error){"nothing to do: give a program, --export=on or --sys-devices (see msprof --help)"});
}

int main(int argc, char **argv)
{
    struct msprof_line line = {.flags = calloc(argc + 1, sizeof *line.flags)};
    if (!line.flags)
        return msprof_failure(&(struct error){"out of memory"});
    temporary_catch_signals();
    int status = run(&line, argv + (argc > 0));
    free(line.flags);
    return status;
}
