/*
 * The records that describe loaded graphs. As in CANN, each is reported once, with its first time, as soon as that is
 * switched on. Only a full stop from a thread that has a context makes the next start report it again.
 */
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
    bool names_reporter; /* it has the id of the thread that reports it, whichever loaded the graph */
};

/* Keeps the record, and reports it if that is switched on. */
void graph_report(const struct graph_record *record, const void *bytes);
void graphs_start(enum rt_module module, uint32_t device);
/* When a component has stopped altogether on the device. */
void graphs_stop(enum rt_module module, uint32_t device);

#endif
