/* The subcommands of npuprof, each defined in the file of its name. */
#ifndef TOOLS_CLI_COMMANDS_H
#define TOOLS_CLI_COMMANDS_H

#include "tools/cli/command.h"

#endif
