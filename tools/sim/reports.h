/* Host records, encoded as CANN's components do. Each call reports only if its component was told to. */
#ifndef TOOLS_SIM_REPORTS_H
#define TOOLS_SIM_REPORTS_H

#include "tools/sim/runtime.h"

enum rt_call {
    CALL_OPERATOR,
    CALL_SYNCHRONIZE,
    CALL_RECORD_EVENT,
    CALL_WAIT_EVENT,
    CALL_COPY,
    CALL_REPLAY,
    CALL_ALL_REDUCE,
    CALL_KERNEL_LAUNCH,
    CALL_NODE,
    CALL_STEP,
    CALL_MASTER_TASK,
    CALL_MODEL_LOAD,
    CALL_MODEL_EXECUTE,
    CALL_COUNT
};

struct rt_tensor {
    bool is_output;
    uint32_t format, data_type, dimensions[8];
};

struct rt_operator {
    char name[160];
    const char *type;
    enum vnpu_engine engine; /* ENGINE_COPY for a collective */
    uint32_t blocks, mix_ratio, tensor_count;
    bool allows_hf32;
    struct rt_tensor tensors[12];
};

struct rt_collective {
    const char *group, *algorithm;
    uint32_t rank, ranks;
    uint64_t elements; /* of 16-bit floats */
};

struct rt_transfer {
    const char *name;
    uint32_t remote_rank;
    uint64_t bytes, notify_id, estimate_ns;
};

struct rt_allocation {
    const char *owner;
    uint64_t address, allocated_bytes, reserved_bytes;
    int64_t bytes; /* negative for a release */
};

struct rt_planned_memory {
    const char *owner; /* NULL for the graph's total */
    uint64_t bytes, first_node, last_node;
};

struct rt_fusion {
    const char *name, *originals[8];
    uint32_t original_count;
    uint64_t input_bytes, output_bytes, weight_bytes, workspace_bytes;
};

struct rt_user_mark {
    const char *text, *domain;
    uint64_t id, start_ns, end_ns; /* an instant has equal times */
};

#pragma GCC visibility push(default)
/* A call that began at `begin_ns` and returns now. Its item is a name, or without one a number. */
void report_call(const struct rt_thread *thread, enum rt_call call, uint64_t begin_ns, const char *name,
                 uint64_t number);
/* One end of a call that is reported as a pair of events. */
void report_event(const struct rt_thread *thread, enum rt_call call, uint32_t request, uint64_t number);
void report_task(const struct rt_thread *thread, const struct vnpu_task *task, uint16_t batch, const char *kernel);
void report_operator(const struct rt_thread *thread, const struct rt_operator *operation);
void report_copy(const struct rt_thread *thread, uint64_t bytes);
void report_collective(const struct rt_thread *thread, const struct rt_collective *collective);
void report_transfer(const struct rt_thread *thread, const struct rt_collective *collective,
                     const struct rt_transfer *transfer);
/* On a 950: describes the CCU's step for a transfer, which is a wait if it has no bytes. */
void report_ccu_step(const struct rt_thread *thread, const struct rt_collective *collective,
                     const struct rt_transfer *transfer, const struct vnpu_task *task);
void report_allocation(const struct rt_thread *thread, const struct rt_allocation *allocation);
void report_planned_memory(const struct rt_thread *thread, uint32_t graph, const struct rt_planned_memory *memory);
void report_fusion(const struct rt_thread *thread, const struct rt_fusion *fusion);
void report_model(const struct rt_thread *thread, uint32_t model, const char *name);
void report_captured_stream(const struct rt_thread *thread, uint32_t model, uint16_t stream, uint16_t original);
void report_captured_operator(const struct rt_thread *thread, uint32_t model, const struct vnpu_task *task,
                              const struct rt_operator *operation);
void report_user_mark(const struct rt_thread *thread, const struct rt_user_mark *mark);

/* Gives a task its stream and id. True if it is the stream's flip task, after which the caller asks again. */
bool rt_number_task(struct rt_stream *stream, struct vnpu_task *task);
#pragma GCC visibility pop

/* Reports an all-reduce as one copy from the next rank, and runs that now. */
void rt_run_collective(const struct rt_collective *collective, void *handle);
/* What a component does from inside its start callback. */
void report_start(enum rt_module module, uint32_t device);

#endif
