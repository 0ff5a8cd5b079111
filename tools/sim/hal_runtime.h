/* The part of libascend_hal.so and libtsdclient.so that CANN's own runtime needs, as the virtual driver offers it.
 * A structure is declared only as far as its last field that the virtual driver uses. */
#ifndef TOOLS_SIM_HAL_RUNTIME_H
#define TOOLS_SIM_HAL_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hal_memory_attributes {
    uint32_t kind, unused[2], device, page_bytes;
};

/* A copy between host and device, prepared for the DMA engine. */
struct hal_dma {
    void *source, *target;
    uint32_t descriptors;
    uint8_t flags;
    void *owner;
    uint32_t bytes;
};

struct hal_id_request {
    uint32_t kind, scheduler, id;
};

enum hal_queue_kind {
    HAL_QUEUE_TASKS,
    HAL_QUEUE_CALLBACKS,
    HAL_QUEUE_COMPLETIONS,
    HAL_QUEUE_PROGRESS,
    HAL_QUEUE_CONTROL
};

struct hal_queue_request {
    uint32_t kind, scheduler, entry_bytes, completion_bytes, depth, completion_depth, group, flags;
    uint32_t completion_queue, queue;
};

struct hal_queue_grant {
    uint32_t queue, completion_queue;
    void *memory;
    uint32_t flags;
};

struct hal_queue_name {
    uint32_t kind, scheduler, queue;
};

struct hal_queue_property {
    struct hal_queue_name name;
    uint32_t completion_queue, property, values[3];
};

struct hal_queue_binding {
    uint32_t queue, stream, depth, unused;
    void *entries;
};

struct hal_entries {
    struct hal_queue_name name;
    int32_t timeout_ms;
    const uint8_t *entries;
    uint32_t count, position;
};

struct hal_entry_count {
    struct hal_queue_name name;
    uint32_t count;
};

struct hal_entry_space {
    uint32_t count;
    void *entries;
    uint32_t position;
};

struct hal_completions {
    uint32_t kind, scheduler, completion_queue;
    int32_t timeout_ms;
    uint8_t *completions;
    uint32_t room, count, stream, task;
};

#pragma GCC visibility push(default)
int halDeviceOpen(uint32_t device, const void *options, void *answer);
int halDeviceClose(uint32_t device, const void *options);
bool halSupportFeature(uint32_t device, int32_t feature);
int halGetSocVersion(uint32_t device, char *name, uint32_t room);
int halGetDeviceSplitMode(uint32_t device, uint32_t *mode);
int halGetChipCapability(uint32_t device, void *capabilities);
int drvDeviceGetBareTgid(void);
int drvDeviceGetIndexByPhyId(uint32_t physical, uint32_t *index);

int halMemAlloc(void **memory, uint64_t bytes, uint64_t flags);
int halMemFree(void *memory);
int halMemCtl(int32_t command, const void *input, size_t input_bytes, void *output, const size_t *output_bytes);
int halHostRegister(void *memory, uint64_t bytes, uint32_t flags, uint32_t device, void **mapped);
int drvMemGetAttribute(const void *address, struct hal_memory_attributes *attributes);
int drvMemAddressTranslate(uint64_t address, uint64_t *physical);
int drvMemSmmuQuery(uint32_t device, uint32_t *address_space);
int drvMemcpy(void *target, size_t room, const void *source, size_t bytes);
int drvMemsetD8(void *target, size_t room, uint8_t value, size_t bytes);
int drvDeviceGetTransWay(const void *source, const void *target, uint8_t *way);
int drvMemConvertAddr(const void *source, void *target, uint32_t bytes, struct hal_dma *dma);
int drvMemDestroyAddr(struct hal_dma *dma);
int halMemDestroyAddrBatch(struct hal_dma **list, uint32_t count);

int halResourceIdAlloc(uint32_t device, const struct hal_id_request *request, uint32_t *id);
int halResourceIdFree(uint32_t device, const struct hal_id_request *request);
int halSqCqAllocate(uint32_t device, const struct hal_queue_request *request, struct hal_queue_grant *grant);
int halSqCqFree(uint32_t device, const struct hal_queue_name *name);
int halSqCqQuery(uint32_t device, struct hal_queue_property *query);
int halSqCqConfig(uint32_t device, const struct hal_queue_property *setting);
int halSqSwitchStreamBatch(uint32_t device, const struct hal_queue_binding *bindings, uint32_t count);
int halSqTaskSend(uint32_t device, struct hal_entries *entries);
int halSqMemGet(uint32_t device, const struct hal_entry_count *wanted, struct hal_entry_space *space);
int halSqMsgSend(uint32_t device, const struct hal_entry_count *written);
int halCqReportRecv(uint32_t device, struct hal_completions *completions);

/* libtsdclient.so */
int UpdateProfilingMode(uint32_t device, uint32_t switches);
#pragma GCC visibility pop

#endif
