/* A device's events in a timeline: tasks, collectives and their transfers, marked ranges and steps. */
#include "parser/import/timeline_reading.h"

/*
 * A timeline does not say which tasks are operators. But an operator's event has the operator's name, and the core or
 * the kind of kernel as its type. Any other task is named by a type: EVENT_WAIT, SDMA, or KERNEL_AICPU if nothing
 * described it.
 */
static bool is_operator(const char *name, const char *type)
{
    static const char *const cores[] = {"AI_",     "KERNEL_",    "MIX_",         "AIC",          "AIV",
                                        "DSA",     "DVPP",       "FFTS",         "HCCL",         "FUSION",
                                        "INVALID", "WRITE_BACK", "STARS_COMMON", "COMMUNICATION"};
    if (strcmp(name, type) == 0 || strcmp(name, "STARS_COMMON") == 0 || strcmp(name, "FFTS_PLUS") == 0)
        return false;
    if (starts_with(name, "KERNEL_") && !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")])
        return false;
    for (size_t i = 0; i < COUNT_OF(cores); i++)
        if (starts_with(type, cores[i]))
            return true;
    return false;
}

static uint32_t op_of_task(struct timeline_reading *reading)
{
    struct trace_event *event = reading->event;
    string_id name = member_text(event, EVENT_NAME), type = member_text(event, ARG_TASK_TYPE);
    bool is_described = is_operator(model_text(reading->model, name), model_text(reading->model, type));
    struct op op = {
        .model_id = (uint32_t)member_number(event, ARG_MODEL, NO_MODEL),
        .host_type = is_described ? type : name,
        .name = is_described ? name : UNKNOWN_TEXT,
        .grid = member_text(event, ARG_GRID),
        .block = member_text(event, ARG_BLOCK),
    };
    /* At level 0 the core is not known, and the runtime's kind of kernel stands in its place. */
    if (!starts_with(model_text(reading->model, type), "KERNEL_"))
        op.core_type = type;
    return builder_task_op(&reading->import->builder, op, is_described);
}

static struct task present_task(const struct timeline_reading *reading)
{
    const struct trace_event *event = reading->event;
    struct task task = plain_task(reading->times.start_ns, reading->times.end_ns);
    task.id = (uint32_t)member_number(event, ARG_TASK, NO_INDEX);
    task.context = (uint16_t)member_number(event, ARG_CONTEXT, NO_CONTEXT);
    task.stream = (uint16_t)member_number(event, ARG_STREAM, NO_STREAM);
    return task;
}

static int add_copy(struct timeline_reading *reading, struct task *task)
{
    struct model *model = reading->model;
    string_id direction = member_text(reading->event, ARG_OPERATION);
    struct copy copy = {
        .bytes = member_number(reading->event, ARG_BYTES, INT64_MAX),
        .direction = copy_direction_number(model_text(model, direction)),
        .direction_name = direction,
    };
    task->detail = (uint32_t)model->copies.count;
    return array_add(reading->store, &model->copies, copy);
}

int take_task(struct timeline_reading *reading)
{
    const struct trace_event *event = reading->event;
    struct timeline_process *process = present_process(reading);
    struct task task = present_task(reading);
    task.op = op_of_task(reading);
    if (!process || task.op == NO_INDEX)
        return -1;
    task.call = (uint32_t)member_number(event, ARG_CONNECTION, NO_INDEX);
    if (member_exists(event, ARG_BATCH))
        task.batch = (uint32_t)member_number(event, ARG_BATCH, UINT32_MAX);
    if (task.stream == NO_STREAM)
        task.stream = (uint16_t)MIN(reading->lane, NO_STREAM);
    if (task.stream != reading->lane &&
        map_put(reading->store, &reading->model->logical_streams, task.stream, reading->lane))
        return -1;
    if (!member_is(event, EVENT_PHASE, "X"))
        task.end_ns = NO_TIME;
    if (member_is(event, EVENT_PHASE, "B"))
        task.flags |= TASK_LAST;
    if (task_op(reading->model, &task)->flags & OP_COPY && member_exists(event, ARG_BYTES) && add_copy(reading, &task))
        return -1;
    return array_add(reading->store, &process->tasks, (struct lane_task){.task = task, .lane = reading->lane});
}

static uint32_t member_hccl(struct timeline_reading *reading, enum member member, enum hccl_list list)
{
    return hccl_number(list, model_text(reading->model, member_text(reading->event, member)));
}

int take_collective(struct timeline_reading *reading)
{
    struct trace_event *event = reading->event;
    struct timeline_process *process = present_process(reading);
    struct lane_collective added = {
        .collective = {.start_ns = reading->times.start_ns,
                       .end_ns = reading->times.end_ns,
                       .name = member_text(event, EVENT_NAME)},
        .launch = {.algorithm = member_text(event, ARG_ALGORITHM),
                   .call = (uint32_t)member_number(event, ARG_CONNECTION, NO_INDEX),
                   .model_id = (uint32_t)member_number(event, ARG_MODEL, NO_MODEL),
                   .data_type = member_hccl(reading, ARG_DATA_TYPE, HCCL_DATA_TYPE),
                   .relay = member_is(event, ARG_RELAY, "yes"),
                   .retry = member_is(event, ARG_RETRY, "yes")},
        .lane = reading->lane,
    };
    if (!member_is(event, EVENT_PHASE, "X"))
        added.collective.end_ns = NO_TIME;
    if (member_exists(event, ARG_COUNT))
        added.launch.count = member_number(event, ARG_COUNT, UINT64_MAX);
    if (member_number(event, ARG_RANK_COUNT, INT32_MAX) < INT32_MAX)
        added.launch.rank_count = (uint32_t)member_number(event, ARG_RANK_COUNT, INT32_MAX);
    if (process)
        return array_add(reading->store, &process->collectives, added);
    return -1;
}

int take_transfer(struct timeline_reading *reading)
{
    /* A timeline lacks the RDMA type. A send that only notifies the other rank writes one word. */
    enum { NOTIFY_BYTES = 4, RDMA_SEND_NOTIFY = 0 };
    struct trace_event *event = reading->event;
    struct timeline_process *process = present_process(reading);
    struct transfer transfer = {
        .is_described = true,
        .name = member_text(event, EVENT_NAME),
        .notify_id = member_number(event, ARG_NOTIFY, UINT64_MAX),
        .bytes = member_number(event, ARG_BYTES, LARGEST_TRANSFER_BYTES) % LARGEST_TRANSFER_BYTES,
        .estimated_us = member_real(event, ARG_ESTIMATE),
        .local_rank = (uint32_t)member_number(event, ARG_SOURCE, UINT32_MAX),
        .remote_rank = (uint32_t)member_number(event, ARG_DESTINATION, UINT32_MAX),
        .data_type = member_hccl(reading, ARG_DATA_TYPE, HCCL_DATA_TYPE),
        .link_type = member_hccl(reading, ARG_LINK, HCCL_LINK_TYPE),
        .transport_type = member_hccl(reading, ARG_TRANSPORT, HCCL_TRANSPORT_TYPE),
        .rdma_type = UINT32_MAX,
    };
    if (member_is(event, EVENT_NAME, "RDMASend"))
        transfer.rdma_type = transfer.bytes > NOTIFY_BYTES ? RDMA_SEND_PAYLOAD : RDMA_SEND_NOTIFY;
    struct lane_transfer added = {
        .run = {.task = present_task(reading), .gigabytes_per_second = member_real(event, ARG_BANDWIDTH)},
        .transfer = transfer,
        .lane = reading->lane,
    };
    if (process)
        return array_add(reading->store, &process->transfers, added);
    return -1;
}

int take_range(struct timeline_reading *reading)
{
    struct timeline_process *process = present_process(reading);
    struct task task = present_task(reading);
    struct device_range range = {
        .start_ns = task.start_ns,
        .end_ns = task.end_ns,
        .id = UINT64_MAX,
        .model_id = NO_MODEL,
        .message = member_text(reading->event, EVENT_NAME),
        .task = task.id,
        .stream = task.stream,
    };
    if (!process)
        return -1;
    return array_add(reading->store, &process->ranges, (struct lane_range){.range = range, .lane = reading->lane});
}

/* On some chips the vendor has 0 for an instant that a step lacks. */
static int64_t instant_in_step(const struct timeline_reading *reading, enum member member)
{
    int64_t ns = member_ns(reading->event, member);
    return ns > 0 && ns <= LATEST_TIME_NS ? ns : NO_TIME;
}

int take_step(struct timeline_reading *reading)
{
    struct timeline_process *process = present_process(reading);
    if (!process)
        return -1;
    uint64_t lane = member_number(reading->event, EVENT_TID, UINT64_MAX);
    struct traced_step step = {
        .start_ns = reading->times.start_ns,
        .end_ns = reading->times.end_ns,
        .forward_ns = instant_in_step(reading, ARG_FORWARD),
        .backward_ns = instant_in_step(reading, ARG_BACKWARD),
        .previous_end_ns = NO_TIME,
        .model_id = lane < FIRST_STEP_LANE ? lane : MIN(lane - FIRST_STEP_LANE, NO_MODEL),
        .iteration = member_number(reading->event, ARG_ITERATION, INT64_MAX),
        .first_span = (uint32_t)process->step_spans.count,
    };
    return array_add(reading->store, &process->steps, step);
}

/* A step's all-reduces follow it in the file. */
int take_step_span(struct timeline_reading *reading)
{
    struct timeline_process *process = present_process(reading);
    if (!process)
        return -1;
    if (!process->steps.count)
        return 0;
    struct step_span span = {
        .start_ns = reading->times.start_ns,
        .end_ns = reading->times.end_ns,
        .kind = member_is(reading->event, EVENT_CATEGORY, "Reduce") ? SPAN_ALL_REDUCE : SPAN_GET_NEXT,
    };
    array_last(&process->steps)->span_count++;
    return array_add(reading->store, &process->step_spans, span);
}
