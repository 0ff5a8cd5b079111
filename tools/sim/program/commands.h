/* The subcommands of npuprof-sim. */
#ifndef TOOLS_SIM_PROGRAM_COMMANDS_H
#define TOOLS_SIM_PROGRAM_COMMANDS_H

#include "tools/cli/command.h"

#define RUSH_FLAG                                                                                \
    {                                                                                            \
        "rush", 0, NULL, "do not wait for the real clock: times may lie after the capture's end" \
    }

extern const struct command sim_run_command, sim_replay_command;

#endif
