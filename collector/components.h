/*
 * CANN's components, which report nothing until they are told to. Their callbacks call back into the collector, so
 * no lock of this module is held during one. All but registration is for the thread that has the session's turn.
 */
#ifndef COLLECTOR_COMPONENTS_H
#define COLLECTOR_COMPONENTS_H

#include "channels/driver.h"

enum { COMMAND_BYTES = 5424 };

typedef int32_t component_callback(uint32_t kind, void *data, uint32_t length);

/* What the components should be reporting. */
struct orders {
    uint64_t switches[DEVICE_LIMIT];
    uint64_t repeated; /* devices whose start is sent again, so that a new capture gets what is reported only once */
    uint16_t informed[DEVICE_LIMIT]; /* a bit for each capture that ran on the device at its last start */
    const struct npu_model *chip;
    const char *settings; /* the text of sample.json, or NULL */
    bool exiting;         /* only the runtime is called: the others may be destroyed already */
};

/* Returns true if the callback is new. */
bool components_register(uint32_t module, component_callback *callback);

/* Each sends a component only what it lacks. */
void components_stop_unwanted(const struct orders *orders);
void components_start_wanted(const struct orders *orders);
void components_finalize(const struct orders *orders);

/* Passes someone else's command on. Any thread may call it. */
void components_broadcast(void *command);

/* Around fork. */
void components_lock(void);
void components_unlock(void);

#endif
