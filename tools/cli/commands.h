/* The subcommands of npuprof, each defined in the file of its name. */
#ifndef TOOLS_CLI_COMMANDS_H
#define TOOLS_CLI_COMMANDS_H

#include "tools/cli/command.h"

extern const struct command export_command, check_command, analyse_command;
extern const struct command report_command, diff_command, merge_command, sql_command;
extern const struct command record_command, pack_command, env_command, ctl_command, sample_command, doctor_command,
    selftest_command;

#endif
