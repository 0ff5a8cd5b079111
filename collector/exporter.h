/* The export at exit. It runs the npuprof program, so that no parser is ever inside the application. */
#ifndef COLLECTOR_EXPORTER_H
#define COLLECTOR_EXPORTER_H

#include <stdbool.h>

void exporter_add(const char *capture, bool with_database);
/* Exports what was added, and waits for that. */
void exporter_run(void);

#endif
