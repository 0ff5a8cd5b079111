/* npuprof: picks the subcommand. */
#include <string.h>

#include "common/temporary.h"
#include "common/text.h"
#include "npuprof/version.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"

static const struct command *const commands[] = {
    &record_command, &export_command, &check_command,  &analyse_command,  &report_command,
    &diff_command,   &merge_command,  &sql_command,    &pack_command,     &env_command,
    &ctl_command,    &sample_command, &doctor_command, &selftest_command, NULL,
};

static void print_help(FILE *out)
{
    fputs("usage: npuprof COMMAND [options]\n\nAn open profiler for Huawei Ascend NPUs.\n\ncommands:\n", out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s%s\n", (*command)->name, (*command)->summary);
    fputs("\nnpuprof COMMAND --help lists a command's options; npuprof --version prints the version.\n", out);
}

static int run_command(struct command command, int argc, char **argv)
{
    command.after_results = tell_if_past_memory_limit;
    return command_run(&command, argc, argv);
}

int main(int argc, char **argv)
{
    temporary_catch_signals();
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_COMPLETE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("npuprof " NPUPROF_VERSION);
        return EXIT_COMPLETE;
    }
    struct suggestion nearest = {.typed = argv[1]};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp(argv[1], (*command)->name) == 0)
            return run_command(**command, argc - 2, argv + 2);
        suggestion_offer(&nearest, (*command)->name);
    }
    if (nearest.best)
        fprintf(stderr, "npuprof: unknown command %s; did you mean %s?\n", argv[1], nearest.best);
    else
        fprintf(stderr, "npuprof: unknown command %s (see npuprof --help)\n", argv[1]);
    return EXIT_USAGE;
}
