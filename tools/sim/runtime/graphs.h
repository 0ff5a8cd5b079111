/* The records that describe loaded graphs. A component reports its own again, with their first times, at each start. */
#ifndef TOOLS_SIM_RUNTIME_GRAPHS_H
#define TOOLS_SIM_RUNTIME_GRAPHS_H

#include "tools/sim/runtime.h"

typedef int32_t report_function(uint32_t aging, const void *record, uint32_t length);

struct graph_record {
    enum rt_module module;
    uint32_t device;
    uint64_t needs; /* switches */
    report_function *report;
    uint32_t length;
};

/* Keeps the record, and reports it if that is switched on. */
void graph_report(const struct graph_record *record, const void *bytes);
void graphs_report_again(enum rt_module module, uint32_t device);

#endif
