/* npuprof env: prints the shell commands that preload the collector. */
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"

static int run(const struct arguments *arguments)
{
    (void)arguments;
    struct text preload = {0};
    struct error error;
    int status = preload_value(&preload, &error) ? failure(&error) : EXIT_COMPLETE;
    if (status == EXIT_COMPLETE) {
        fputs("export LD_PRELOAD='", stdout);
        for (const char *c = preload.bytes; *c; c++)
            printf(*c == '\'' ? "'\\%c'" : "%c", *c);
        puts("'");
    }
    text_free(&preload);
    return status;
}

const struct command env_command = {
    .name = "env",
    .operands = "",
    .summary = "print the setting that preloads the collector: eval \"$(npuprof env)\"",
    .run = run,
};
