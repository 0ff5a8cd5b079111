/* Where the rest of this program's build or installation is. The self-contained npuprof has its own answer. */
#ifndef TOOLS_CLI_PREFIX_H
#define TOOLS_CLI_PREFIX_H

#include "common/files.h"

#define COLLECTOR_LIBRARY "libnpuprof_collector.so.0"

int find_collector(struct path *library, struct error *error);

#endif
