/* The host's events in a timeline: CANN's calls, the user's marks, and what PyTorch recorded. */
#include "parser/decode/host.h"
#include "parser/import/timeline_reading.h"

/* Before 2025 the level of collectives was called hccl. 0 for a level that is not known. */
static uint32_t level_number(const struct trace_event *event)
{
    static const uint32_t levels[] = {LEVEL_PUBLIC_API, LEVEL_RUNTIME_API, LEVEL_NODE,
                                      LEVEL_HCCL,       LEVEL_MODEL,       LEVEL_TX};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (member_is(event, ARG_LEVEL, level_name(levels[i])))
            return levels[i];
    return member_is(event, ARG_LEVEL, "hccl") ? LEVEL_HCCL : 0;
}

int take_call(struct timeline_reading *reading)
{
    struct trace_event *event = reading->event;
    struct builder *builder = &reading->import->builder;
    struct call_site site = {
        .level = level_number(event),
        .thread = reading->lane,
        .name = member_text_after_at(event, EVENT_NAME),
        .mode = member_text(event, ARG_MODE),
        .label = member_text(event, ARG_LABEL),
        .item = member_text(event, ARG_ITEM),
        .model_id = NO_MODEL,
    };
    if (!site.level || site.level == LEVEL_HCCL)
        site.level_name = member_text(event, ARG_LEVEL);
    if (site.level == LEVEL_MODEL)
        site.model_id = (uint32_t)member_number(event, ARG_ITEM, NO_MODEL);
    uint32_t connection = (uint32_t)member_number(event, ARG_CONNECTION, NO_INDEX);
    return builder_add_call(builder, builder_site(builder, site), reading->times, connection);
}

int take_mark(struct timeline_reading *reading)
{
    struct trace_event *event = reading->event;
    struct model *model = reading->model;
    struct user_mark mark = {
        .start_ns = reading->times.start_ns,
        .end_ns = reading->times.end_ns,
        .id = model->user_marks.count,
        .message = member_text(event, EVENT_NAME),
        .domain = member_text(event, ARG_DOMAIN),
        .pid = model->capture.pid,
        .thread = reading->lane,
        .is_extended = !member_exists(event, ARG_CATEGORY),
    };
    while (mark.type < MARK_TYPES && !member_is(event, ARG_MARK_TYPE, mark_type_name(mark.type)))
        mark.type++;
    if (!mark.is_extended) {
        mark.category = (uint32_t)member_number(event, ARG_CATEGORY, UINT32_MAX);
        mark.payload = member_number(event, ARG_PAYLOAD, UINT64_MAX);
        mark.payload_type = (int32_t)member_number(event, ARG_PAYLOAD_TYPE, UINT32_MAX);
        mark.message_type = (int32_t)member_number(event, ARG_MESSAGE_TYPE, UINT32_MAX);
    }
    return array_add(reading->store, &model->user_marks, mark);
}

static uint32_t present_pid(const struct timeline_reading *reading)
{
    return (uint32_t)member_number(reading->event, EVENT_PID, UINT32_MAX);
}

static uint32_t present_thread(const struct timeline_reading *reading)
{
    return framework_thread_add(reading->store, &reading->model->framework.threads, present_pid(reading),
                                reading->lane);
}

int take_framework_op(struct timeline_reading *reading)
{
    enum { LARGEST_FORWARD_THREAD = (1 << 30) - 1 };
    struct trace_event *event = reading->event;
    uint64_t sequence = member_number(event, ARG_SEQUENCE, INT64_MAX);
    struct framework_op op = {
        .start_ns = reading->times.start_ns,
        .end_ns = reading->times.end_ns,
        .sequence = sequence == INT64_MAX ? -1 : (int64_t)sequence,
        .thread = present_thread(reading),
        .name = member_text(event, EVENT_NAME),
        .types = member_text(event, ARG_TYPES),
        .shapes = member_text(event, ARG_SHAPES),
        .stack = member_text(event, ARG_STACK),
        .modules = member_text(event, ARG_MODULES),
        .extra = member_text(event, ARG_FLOPS),
    };
    if (member_exists(event, ARG_FORWARD_THREAD))
        op.forward_thread = member_number(event, ARG_FORWARD_THREAD, UINT64_MAX) & LARGEST_FORWARD_THREAD;
    op.is_step = strstr(model_text(reading->model, op.name), STEP_OP_PREFIX) != NULL;
    if (op.thread == NO_INDEX)
        return -1;
    return array_add(reading->store, &reading->model->framework.ops, op);
}

static int take_queue_span(struct timeline_reading *reading, queue_span_array *spans)
{
    struct queue_span span = {
        .start_ns = reading->times.start_ns,
        .end_ns = reading->times.end_ns,
        .correlation = member_number(reading->event, ARG_CORRELATION, UINT64_MAX),
        .thread = present_thread(reading),
        .name = member_text_after_at(reading->event, EVENT_NAME),
    };
    if (span.thread == NO_INDEX)
        return -1;
    return array_add(reading->store, spans, span);
}

int take_enqueue(struct timeline_reading *reading)
{
    return take_queue_span(reading, &reading->model->framework.enqueues);
}

int take_dequeue(struct timeline_reading *reading)
{
    return take_queue_span(reading, &reading->model->framework.dequeues);
}

int take_frame(struct timeline_reading *reading)
{
    struct trace_event *event = reading->event;
    struct python_frame frame = {
        .start_ns = reading->times.start_ns,
        .end_ns = reading->times.end_ns,
        .thread = present_thread(reading),
        .name = member_text(event, EVENT_NAME),
        .id = (uint32_t)member_number(event, ARG_FRAME, NO_INDEX),
        .parent_id = (uint32_t)member_number(event, ARG_PARENT_FRAME, NO_INDEX),
        .module_id = (uint32_t)member_number(event, ARG_MODULE, NO_INDEX),
    };
    if (frame.thread == NO_INDEX)
        return -1;
    return array_add(reading->store, &reading->model->framework.frames, frame);
}

/* Its lane has the number of the process. */
int take_garbage_collection(struct timeline_reading *reading)
{
    struct garbage_collection collection = {
        .start_ns = reading->times.start_ns, .end_ns = reading->times.end_ns, .pid = reading->lane};
    return array_add(reading->store, &reading->model->framework.garbage_collections, collection);
}
