/* npuprof env: prints the shell commands that preload the collector, or that put our msprof first. */
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"
#include "tools/cli/prefix.h"

static int msprof_folder(struct text *folder, struct error *error)
{
    struct path library, program;
    if (find_collector(&library, error))
        return -1;
    text_printf(folder, "%.*snpuprof/toolkit/bin", (int)(path_name(library.text) - library.text), library.text);
    if (path_format(&program, error, "%s/msprof", text_string(folder)))
        return -1;
    if (!is_file(program.text))
        return error_set(error, "there is no msprof: the single-file npuprof comes without");
    return 0;
}

/* Between single quotes a shell takes everything as it is, except a single quote. */
static void print_quoted(const char *text)
{
    putchar('\'');
    for (const char *c = text; *c; c++) {
        if (*c == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*c);
    }
    putchar('\'');
}

static int print_setting(bool for_msprof, struct text *value, struct error *error)
{
    if (for_msprof) {
        if (msprof_folder(value, error))
            return -1;
        fputs("export PATH=", stdout);
        print_quoted(text_string(value));
        puts(":\"$PATH\"");
    } else {
        if (preload_value(value, error))
            return -1;
        fputs("export LD_PRELOAD=", stdout);
        print_quoted(text_string(value));
        putchar('\n');
    }
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct text value = {0};
    struct error error;
    int result = print_setting(argument(arguments, "msprof"), &value, &error);
    text_free(&value);
    if (result)
        return failure(&error);
    return EXIT_COMPLETE;
}

static const struct flag flags[] = {
    {.name = "msprof", .help = "instead, print the PATH on which npuprof's msprof shadows the vendor's"},
    {0},
};

const struct command env_command = {
    .name = "env",
    .operands = "",
    .summary = "print the setting that preloads the collector: eval \"$(npuprof env)\"",
    .flags = flags,
    .run = run,
};
