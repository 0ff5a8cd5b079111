/* The flags of report that tell the roofline what an input does not: --peak, --flop and --bytes. */
#ifndef TOOLS_CLI_ROOFLINE_FLAGS_H
#define TOOLS_CLI_ROOFLINE_FLAGS_H

#include "parser/analysis/roofline.h"
#include "tools/cli/command.h"

bool has_roofline_flags(const struct arguments *arguments);
/* Returns 0, or EXIT_USAGE after saying what is wrong. */
int take_roofline_flags(const struct arguments *arguments, struct store *store, struct roofline *roofline);
/* After the report: fails if --flop or --bytes named no kernel. */
int check_stated_work(const struct roofline *roofline, const char *path, struct error *error);

#endif
