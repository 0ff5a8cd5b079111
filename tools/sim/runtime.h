/* The simulated libruntime.so: CANN's components as a profiler meets them, and the tasks that they hand to a device. */
#ifndef TOOLS_SIM_RUNTIME_H
#define TOOLS_SIM_RUNTIME_H

#include "tools/sim/device.h"

enum rt_module { MODULE_RUNTIME, MODULE_ACL, MODULE_GE, MODULE_HCCL, MODULE_COUNT };

/* Bits of the profiler's start command. */
enum rt_switch {
    SWITCH_ACL_API = 0x1,
    SWITCH_LEVEL_1 = 0x2,
    SWITCH_AICPU = 0x8,
    SWITCH_MARKS = 0x80,
    SWITCH_RUNTIME_API = 0x100,
    SWITCH_LEVEL_0 = 0x800,
    SWITCH_MEMORY = 0x1000,
    SWITCH_TASK_TRACK = 0x4000000,
};

#define RT_NO_MODEL UINT32_MAX

/* A host thread that drives one device. Its clock is simulated: the caller moves it. */
struct rt_thread {
    uint32_t id, device;
    uint64_t now_ns;
    bool unaging; /* what it reports describes a loaded graph */
};

struct rt_stream {
    uint32_t device;
    uint16_t id, next_task, batch;
    uint64_t free_ns; /* when its last task ends */
};

#pragma GCC visibility push(default)
/* As in CANN. Device ids are the user's: ASCEND_RT_VISIBLE_DEVICES applies. */
int aclInit(const char *config_path);
int aclFinalize(void);
int aclrtSetDevice(int32_t device);
int aclrtResetDevice(int32_t device);
int aclrtCreateStream(void **handle);
int aclrtDestroyStream(void *stream);
int aclrtSynchronizeStream(void *stream);
int aclrtMalloc(void **memory, size_t bytes, int policy);
int aclrtFree(void *memory);
int aclrtMemcpy(void *to, size_t room, const void *from, size_t bytes, int direction);
int HcclCommInitAll(uint32_t count, const int32_t *devices, void **communicators);
int HcclCommDestroy(void *communicator);
/* Only sums of 32-bit integers. Each rank needs a thread of its own. */
int HcclAllReduce(const void *input, void *output, uint64_t count, int type, int operation, void *communicator,
                  void *stream);
/* Only a runtime that may be left tracking tasks at exit has this function. It runs then; no command may follow. */
void PrepareRuntimeProcessExitImpl(void);
int rtProfilerTraceEx(uint64_t index, uint64_t model, uint16_t tag, void *handle);

/* Runs a 2 µs kernel now and waits for it. A NULL stream is the default one of the thread's device. */
int rt_run_kernel(const char *name, void *handle);

/* The driver's id of a user's device, or -1. */
int rt_driver_id(int32_t device);
/* Loads the communication library, which registers while profiling may be running. */
void rt_load_hccl(void);
/* Keeps the components from naming types and reporting on their own, as a replay needs. */
void rt_keep_quiet(void);
/* Makes the components take only the command of CANN 7.0, which is eight bytes shorter. */
void rt_use_older_commands(void);
/* Makes a component answer every start command with an error. */
void rt_refuse_starts(enum rt_module module);
/* The bits that a component was started with for a device; 0 while it is stopped. */
uint64_t rt_switches(enum rt_module module, uint32_t device);
/* An instant as MsprofSysCycleTime() would give it. */
uint64_t rt_timestamp(uint64_t time_ns);
#pragma GCC visibility pop

/* Sets the device of the calling thread, for the calls that take none. */
void rt_use_device(uint32_t device);
/* Whether the calling thread has set a device, and so has what CANN calls a current context. */
bool rt_has_context(void);
/* A function of libprofapi.so as HCCL finds it: on the handle of that library, and not through the linker. */
void *rt_by_handle(const char *name);

#endif
