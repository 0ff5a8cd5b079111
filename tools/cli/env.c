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
    return is_file(program.text) ? 0 : error_set(error, "there is no msprof: the single-file npuprof comes without");
}

static int run(const struct arguments *arguments)
{
    bool for_msprof = argument(arguments, "msprof");
    struct text value = {0};
    struct error error;
    int status = (for_msprof ? msprof_folder : preload_value)(&value, &error) ? failure(&error) : EXIT_COMPLETE;
    if (status == EXIT_COMPLETE) {
        printf("export %s='", for_msprof ? "PATH" : "LD_PRELOAD");
        for (const char *c = text_string(&value); *c; c++)
            printf(*c == '\'' ? "'\\%c'" : "%c", *c);
        puts(for_msprof ? "':\"$PATH\"" : "'");
    }
    text_free(&value);
    return status;
}

const struct command env_command = {
    .name = "env",
    .operands = "",
    .summary = "print the setting that preloads the collector: eval \"$(npuprof env)\"",
    .flags =
        (const struct flag[]){
            {"msprof", 0, NULL, "instead, print the PATH on which npuprof's msprof shadows the vendor's"},
            {0},
        },
    .run = run,
};
