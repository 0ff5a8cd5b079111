/* trace_view.json and its Perfetto twin: Python frames, operators and the task queue above the capture's timeline. */
#include "parser/export/events.h"
#include "parser/export/timeline_replays.h"
#include "parser/frameworks/pytorch/views.h"

enum { PYTHON_SORT_INDEX = 0, COLLECTION_SORT_INDEX = 1 };
enum { PID_SHIFT = 10, SORT_INDEX_SHIFT = 5 };

static const struct flow_kind through_queue = {.category = "async_task_queue", .name = "enqueue_to_dequeue"};
static const struct flow_kind forward_to_backward = {.category = "fwdbwd", .name = "fwdbwd"};
static const struct flow_kind op_to_kernel = {.category = "async_npu", .name = "torch_to_npu"};

static uint64_t tid_of(const struct model *model, uint32_t thread)
{
    return model->framework.threads.all.at[thread].tid;
}

/*
 * Viewers of Chrome JSON end an arrow's id at its first target, so there each arrow from a call has one from the op
 * beside it, with the next id and a start of its own. Elsewhere all arrows of an op leave from the op's one id.
 */
static void put_arrow_start(const struct model *model, const struct framework_launch *launch, uint64_t call_arrow,
                            struct events *events)
{
    const struct framework_op *op = &model->framework.ops.at[launch->op];
    events->event.tid = tid_of(model, op->thread);
    events->event.start_ns = op->start_ns;
    put_bare_flow(events, &op_to_kernel, call_arrow + 1, false);
}

static void write_launch(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct framework_launch *launch = &model->framework.launches.at[index];
    if (model->calls.at[launch->call].starts_flow)
        put_arrow_start(model, launch, launch_flow_id(launch->call), events);
}

static void write_replay(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    uint64_t id;
    if (!replay_arrow_at(model, series->item, index, &id))
        return;
    const struct framework_launch *launch = framework_launch_of(&model->framework, launch_flow_call(id));
    if (launch)
        put_arrow_start(model, launch, id, events);
}

/* The launch that an event of a device came from, or NULL. */
static const struct framework_launch *launch_of(const struct model *model, const struct event *event)
{
    if (!event->flow_count || event->flows[0].kind != &host_to_device || !event->flows[0].ends)
        return NULL;
    return framework_launch_of(&model->framework, launch_flow_call(event->flows[0].id));
}

struct relay {
    const struct model *model;
    struct events *events;
    int (*receive)(void *context, const struct event *event);
    void *context;
};

static int relay_event(void *context, const struct event *event)
{
    const struct relay *relay = context;
    const struct framework_launch *launch = launch_of(relay->model, event);
    if (launch)
        event_flow(relay->events, &op_to_kernel, launch->op, true);
    return relay->receive(relay->context, event);
}

/* An item of the capture's own series, with the end of its op's arrow added. */
static void write_kernel(const struct series *series, size_t index, struct events *events)
{
    const struct series *kernels = series->item;
    events->event.flow_count = 0;
    if (events->cursor) {
        kernels->write(kernels, index, events);
        if (launch_of(series->context, &events->event))
            put_bare_flow(events, &op_to_kernel, events->event.flows[0].id + 1, true);
        return;
    }
    struct relay relay = {
        .model = series->context, .events = events, .receive = events->receive, .context = events->context};
    events->receive = relay_event;
    events->context = &relay;
    kernels->write(kernels, index, events);
    events->receive = relay.receive;
    events->context = relay.context;
}

static void write_op(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct framework_op *op = &model->framework.ops.at[index];
    event_begin(events, EVENT_SLICE, tid_of(model, op->thread), INTERNED(op->name), "cpu_op", op->start_ns, op->end_ns);
    event_int(events, "Sequence number", op->sequence);
    event_uint(events, "Fwd thread id", op->forward_thread);
    event_text_if_known(events, "Input Dims", op->shapes);
    event_text_if_known(events, "Input type", op->types);
    event_text_if_known(events, "Call stack", op->stack);
    event_text_if_known(events, "Module Hierarchy", op->modules);
    event_text_if_known(events, "flops", op->extra);
    if (op->partner != NO_INDEX && model->framework.ops.at[op->partner].thread != op->thread)
        event_flow(events, &forward_to_backward, (uint64_t)op->sequence, op->forward_thread != 0);
    if (op->launches && !events->cursor)
        event_flow(events, &op_to_kernel, index, false);
    event_end(events);
}

static void write_queue_span(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const queue_span_array *spans = series->item;
    const struct queue_span *span = &spans->at[index];
    bool is_dequeue = spans == &model->framework.dequeues;
    event_begin(events, EVENT_SLICE, tid_of(model, span->thread), INTERNED(span->title),
                is_dequeue ? "dequeue" : "enqueue", span->start_ns, span->end_ns);
    event_uint(events, "correlation_id", span->correlation);
    event_flow(events, &through_queue, span->correlation, is_dequeue);
    event_end(events);
}

static void write_frame(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct python_frame *frame = &model->framework.frames.at[index];
    event_begin(events, EVENT_SLICE, tid_of(model, frame->thread), INTERNED(frame->name), "python_function",
                frame->start_ns, frame->end_ns);
    event_uint(events, "Python id", frame->id);
    event_uint(events, "Python parent id", frame->parent_id);
    if (frame->module_id != NO_INDEX)
        event_uint(events, "Python module id", frame->module_id);
    event_end(events);
}

/* By thread, whether it needs a lane. One that only allocated memory does not. */
static bool *find_busy_threads(const struct model *model)
{
    const struct framework_layer *layer = &model->framework;
    bool *busy = store_alloc(model->store, layer->threads.all.count + 1, sizeof *busy);
    if (!busy)
        return NULL;
    array_each(op, &layer->ops)
        busy[op->thread] = true;
    array_each(frame, &layer->frames)
        busy[frame->thread] = true;
    array_each(span, &layer->enqueues)
        busy[span->thread] = true;
    array_each(span, &layer->dequeues)
        busy[span->thread] = true;
    return busy;
}

static int add_python(const struct model *model, enum format format, struct timeline *timeline)
{
    uint32_t process = NO_INDEX;
    const bool *busy = find_busy_threads(model);
    if (!busy)
        return -1;
    array_each(thread, &model->framework.threads.all) {
        if (!busy[thread - model->framework.threads.all.at])
            continue;
        if (process == NO_INDEX)
            process = timeline_process(
                timeline, (struct process){
                              .pid = thread->pid, .sort_index = PYTHON_SORT_INDEX, .name = "Python", .label = "CPU"});
        if (process == NO_INDEX || timeline_lane(timeline, process, thread->tid, "Thread %u", thread->tid))
            return -1;
    }
    struct series all[] = {
        {.count = model->framework.frames.count, .write = write_frame},
        {.count = model->framework.ops.count, .write = write_op},
        {.count = model->framework.enqueues.count, .write = write_queue_span, .item = &model->framework.enqueues},
        {.count = model->framework.dequeues.count, .write = write_queue_span, .item = &model->framework.dequeues},
        {.count = format == FORMAT_JSON ? model->framework.launches.count : 0, .write = write_launch},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i].process = process;
        all[i].context = model;
        if (all[i].count && timeline_add(timeline, all[i]))
            return -1;
    }
    if (format != FORMAT_JSON || !model->framework.launches.count || !has_replay_arrows(model))
        return 0;
    array_each(device, &model->devices) {
        struct series replays = {.process = process,
                                 .count = replayable_count(device),
                                 .write = write_replay,
                                 .context = model,
                                 .item = device};
        if (timeline_add(timeline, replays))
            return -1;
    }
    return 0;
}

static void write_collection(const struct series *series, size_t index, struct events *events)
{
    const struct garbage_collection *all = series->context;
    event_begin(events, EVENT_SLICE, all->pid, PHRASE("GC"), "GC", all[index].start_ns, all[index].end_ns);
    event_end(events);
}

static int add_collections(const struct model *model, struct timeline *timeline)
{
    if (!model->framework.garbage_collections.count)
        return 0;
    uint32_t pid = model->framework.garbage_collections.at[0].pid;
    /* torch_npu packs this lane's pid as the vendor does its own: the process, a sort index and the device. */
    uint64_t number = (uint64_t)pid << PID_SHIFT | COLLECTION_SORT_INDEX << SORT_INDEX_SHIFT;
    if (model->devices.count)
        number |= model->devices.at[0].id;
    uint32_t process = timeline_process(
        timeline,
        (struct process){.pid = number, .sort_index = COLLECTION_SORT_INDEX, .name = "Python GC", .label = "CPU"});
    if (process == NO_INDEX || timeline_lane(timeline, process, pid, "Python GC"))
        return -1;
    struct series series = {
        .process = process,
        .count = model->framework.garbage_collections.count,
        .write = write_collection,
        .context = model->framework.garbage_collections.at,
    };
    return timeline_add(timeline, series);
}

static void write_launching_call(const struct series *series, size_t index, struct events *events)
{
    const struct model *model = series->context;
    const struct series *calls = series->item;
    if (model->calls.at[index].starts_flow || model->calls.at[index].starts_replay)
        calls->write(calls, index, events);
}

/* Puts `write` in front of a series, which becomes its item. */
static int wrap(const struct model *model, struct series *series,
                void (*write)(const struct series *series, size_t index, struct events *events))
{
    struct series *inner = store_alloc(model->store, 1, sizeof *inner);
    if (!inner)
        return -1;
    *inner = *series;
    series->write = write;
    series->context = model;
    series->item = inner;
    return 0;
}

static int adapt_capture(const struct model *model, enum format format, struct timeline *timeline)
{
    array_each(series, &timeline->series) {
        const struct process *process = &timeline->processes.at[series->process];
        bool has_kernels = process->sort_index == PROCESS_HARDWARE || process->sort_index == PROCESS_COMMUNICATION;
        if (has_kernels && model->framework.launches.count && wrap(model, series, write_kernel))
            return -1;
        /* At Level0 torch_npu drops CANN's calls and their process's name. Here the name and arrows' calls stay. */
        bool has_calls = process->sort_index == PROCESS_CANN && !series->item;
        if (has_calls && format == FORMAT_JSON && model->framework.settings.level == FRAMEWORK_LEVEL_0 &&
            wrap(model, series, write_launching_call))
            return -1;
    }
    return 0;
}

int torch_timeline(const struct model *model, enum format format, struct timeline *timeline)
{
    if (model_timeline(model, timeline) || adapt_capture(model, format, timeline) ||
        add_python(model, format, timeline))
        return -1;
    return add_collections(model, timeline);
}
