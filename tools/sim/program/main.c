/* npuprof-sim: picks the subcommand. */
#include <string.h>

#include "tools/sim/program/commands.h"

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, sim_run_command.name) == 0)
        return command_run(&sim_run_command, argc - 2, argv + 2);
    if (strcmp(name, sim_replay_command.name) == 0)
        return command_run(&sim_replay_command, argc - 2, argv + 2);
    bool asked = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0;
    fprintf(asked ? stdout : stderr,
            "usage: npuprof-sim COMMAND [options]\n\nAn application on a virtual NPU.\n\ncommands:\n"
            "  run      %s\n  replay   %s\n\nnpuprof-sim COMMAND --help lists a command's options.\n",
            sim_run_command.summary, sim_replay_command.summary);
    return asked ? EXIT_COMPLETE : EXIT_USAGE;
}
