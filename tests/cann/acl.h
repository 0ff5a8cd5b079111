/* The public ACL calls that the job makes. Every handle is opaque, and every call gives 0 for success. */
#ifndef TESTS_CANN_ACL_H
#define TESTS_CANN_ACL_H

#include <stddef.h>
#include <stdint.h>

enum acl_copy_kind { HOST_TO_DEVICE = 1, DEVICE_TO_HOST, DEVICE_TO_DEVICE };

struct acl_load_option {
    enum { OPTION_MAGIC = 2 } kind;
    uint32_t value[4];
};

struct acl_load_options {
    struct acl_load_option *options;
    size_t count;
};

int aclInit(const char *config_path);
int aclFinalize(void);
const char *aclGetRecentErrMsg(void);
int aclrtSetDevice(int32_t device);
int aclrtResetDevice(int32_t device);

int aclrtCreateStream(void **stream);
int aclrtDestroyStream(void *stream);
int aclrtSynchronizeStream(void *stream);
int aclrtSetStreamAttribute(void *stream, int attribute, const void *value);
int aclrtCreateEvent(void **event);
int aclrtDestroyEvent(void *event);
int aclrtRecordEvent(void *event, void *stream);
int aclrtStreamWaitEvent(void *stream, void *event);

int aclrtMalloc(void **memory, size_t bytes, int policy);
int aclrtFree(void *memory);
int aclrtMallocHost(void **memory, size_t bytes);
int aclrtFreeHost(void *memory);
int aclrtMemcpyAsync(void *target, size_t room, const void *source, size_t bytes, enum acl_copy_kind kind,
                     void *stream);

int aclrtBinaryLoadFromData(const void *image, size_t bytes, const struct acl_load_options *options, void **binary);
int aclrtBinaryGetFunction(void *binary, const char *name, void **function);
int aclrtLaunchKernel(void *function, uint32_t blocks, const void *arguments, size_t bytes, void *stream);
int aclrtCacheLastTaskOpInfo(const void *description, size_t bytes);

int aclmdlRICaptureBegin(void *stream, int mode);
int aclmdlRICaptureEnd(void *stream, void **graph);
int aclmdlRIExecuteAsync(void *graph, void *stream);
int aclmdlRIDestroy(void *graph);

int aclprofInit(const char *folder, size_t length);
int aclprofFinalize(void);
void *aclprofCreateConfig(uint32_t *devices, uint32_t count, int metrics, const void *events, uint64_t switches);
int aclprofWarmup(const void *config);
int aclprofStart(const void *config);
int aclprofStop(const void *config);
int aclprofMarkEx(const char *text, size_t length, void *stream);
/* The one call that is not ACL's: aclprofStr2Id, which stands for it, is missing from 8.5. */
uint64_t MsprofGetHashId(const char *text, size_t length);

#endif
