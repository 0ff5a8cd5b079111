/*
 * CANN's components, which report nothing until they are told to. Their callbacks call back into the collector, so
 * no lock of this module is held during one. All but registration is for the thread that has the session's turn.
 */
#ifndef COLLECTOR_COMPONENTS_H
#define COLLECTOR_COMPONENTS_H

#include "channels/driver.h"

typedef int32_t component_callback(uint32_t kind, void *data, uint32_t length);

enum command_type { COMMAND_INIT, COMMAND_START, COMMAND_STOP, COMMAND_FINALIZE };

/* What a callback gets, as CANN lays it out. */
struct component_command {
    uint64_t switches, high_switches;
    uint32_t device_count, devices[DEVICE_LIMIT];
    uint32_t model;
    uint32_t type;
    uint32_t cache_flag; /* CANN 7.0 lacks it */
    uint32_t path_length, storage_limit, settings_length;
    char path[1024];
    char settings[4096];
};

/* Reads another tool's command, in either release's layout. Returns false if it has neither's length. */
bool component_command_read(struct component_command *command, const void *bytes, uint32_t length);

/* What the components should be reporting. */
struct orders {
    uint64_t switches[DEVICE_LIMIT];       /* for the captures */
    uint64_t mspti_switches[DEVICE_LIMIT]; /* for mspti */
    uint64_t repeated; /* devices whose start is sent again, so that a new capture gets what comes with a start */
    const struct npu_model *chip;
    const char *settings; /* the text of sample.json, or NULL */
    /* Called when a component refuses to start, so that its records will be missing. */
    void (*tell_refusal)(const char *message);
};

/* Returns true if the callback is new. */
bool components_register(uint32_t module, component_callback *callback);

/* Each sends a component only what it lacks. */
void components_stop_unwanted(const struct orders *orders);
void components_start_wanted(const struct orders *orders);
void components_finalize(void);
/* Passes another tool's command on. */
void components_broadcast(const struct component_command *command);

/* From now on no component is called. Any thread may call this, also in a signal handler. */
void components_abandon(void);
/* Whether the runtime is of a release that must not be left tracking tasks at exit. Any thread may ask. */
bool components_runtime_needs_stop(void);
/* Stops the runtime alone, although it was abandoned. */
void components_stop_runtime(void);

/* Around fork. */
void components_lock(void);
void components_unlock(void);

#endif
