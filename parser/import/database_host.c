/* The host's tables in a database: CANN's calls, the user's marks, and what the framework recorded. */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/import/database_reading.h"

/* All tables of things in time here begin with these. */
enum { START, END, THREAD, CONNECTION, NAME, TYPE, MORE };

static int read_call(void *context, struct database_file *file)
{
    struct database_reading *reading = context;
    struct interval times;
    if (!column_times(reading, START, &times))
        return 0;
    struct framework_thread thread = column_thread(reading, THREAD);
    struct call_site site = {
        .level = (uint32_t)column_number(file, TYPE, UINT16_MAX),
        .thread = thread.tid,
        .name = column_text(file, NAME),
        .model_id = NO_MODEL,
    };
    reading->model->capture.pid = thread.pid;
    return builder_add_call(reading->builder, builder_site(reading->builder, site), times,
                            (uint32_t)column_number(file, CONNECTION, NO_INDEX));
}

enum { CATEGORY = MORE, DOMAIN };

static int read_mark(void *context, struct database_file *file)
{
    struct database_reading *reading = context;
    struct interval times = {.start_ns = column_integer(file, START), .end_ns = column_integer(file, END)};
    if (column_is_null(file, END))
        times.end_ns = times.start_ns;
    if (!import_times(reading->import, times.start_ns, times.end_ns))
        return 0;
    struct framework_thread thread = column_thread(reading, THREAD);
    uint64_t connection = column_number(file, CONNECTION, INT64_MAX);
    struct user_mark mark = {
        .start_ns = times.start_ns,
        .end_ns = times.end_ns,
        .message = column_text(file, NAME),
        .pid = thread.pid,
        .thread = thread.tid,
        .type = (uint32_t)column_number(file, TYPE, MARK_TYPES),
        .is_extended = connection != CLASSIC_MARK_CONNECTION && connection != INT64_MAX,
    };
    if (mark.is_extended) {
        mark.id = connection - mark_connection_id(0);
        mark.domain = column_text(file, DOMAIN);
    } else {
        mark.category = (uint32_t)column_number(file, CATEGORY, UINT32_MAX);
    }
    return array_add(reading->store, &reading->model->user_marks, mark);
}

int read_calls_and_marks(struct database_reading *reading)
{
    static const char *const calls[] = {"startNs", "endNs", "globalTid", "connectionId", "name", "type"};
    static const char *const marks[] = {"startNs", "endNs",     "globalTid", "connectionId",
                                        "message", "eventType", "category",  "domainId"};
    if (EACH_ROW(reading, "CANN_API", calls, read_call, reading))
        return -1;
    return EACH_ROW(reading, "MSTX_EVENTS", marks, read_mark, reading);
}

/* A row of CONNECTION_IDS or PYTORCH_CALLCHAINS: one item of a numbered list. */
struct list_item {
    uint64_t list, place, value;
};
typedef ARRAY(struct list_item) list_item_array;
DEFINE_SORT(sort_items, struct list_item, BY_FIELD(list, a->place < b->place))

struct framework_reading {
    struct database_reading *reading;
    list_item_array connections, frames;
    struct map stacks; /* by the number of their chain */
    struct text stack;
};

enum { LIST, VALUE, PLACE };

static int read_connection(void *context, struct database_file *file)
{
    struct framework_reading *framework = context;
    struct list_item item = {.list = (uint64_t)column_integer(file, LIST),
                             .value = column_number(file, VALUE, INT64_MAX)};
    return array_add(framework->reading->store, &framework->connections, item);
}

static int read_stack_frame(void *context, struct database_file *file)
{
    struct framework_reading *framework = context;
    struct list_item item = {
        .list = (uint64_t)column_integer(file, LIST),
        .place = column_number(file, PLACE, INT64_MAX),
        .value = column_text(file, VALUE),
    };
    return array_add(framework->reading->store, &framework->frames, item);
}

/* The items of the list that a column of the present row names. */
static list_item_array list_in(const struct database_file *file, int column, const list_item_array *all)
{
    uint64_t list = (uint64_t)column_integer(file, column);
    if (column_is_null(file, column) || !all->count)
        return (list_item_array){0};
    size_t first = COUNT_LEADING(item, all, item->list < list), end = COUNT_LEADING(item, all, item->list <= list);
    return (list_item_array){.at = all->at + first, .count = end - first};
}

enum { SEQUENCE = MORE, FORWARD_THREAD, TYPES, SHAPES, CHAIN };

/* A frame's text is stored once, so the stacks of a sound file can be far longer than the file. */
static int join_stack(struct framework_reading *framework, struct database_file *file, string_id *stack)
{
    enum { TEXT_PER_FILE_BYTE = 16 };
    struct model *model = framework->reading->model;
    list_item_array frames = list_in(file, CHAIN, &framework->frames);
    if (!frames.count)
        return 0;
    uint32_t *known = map_slot(model->store, &framework->stacks, frames.at->list);
    if (!known)
        return -1;
    if (*known == NO_INDEX) {
        framework->stack.length = 0;
        array_each(frame, &frames) {
            const char *text = model_text(model, (string_id)frame->value);
            if (database_charge(file, strlen(text) / TEXT_PER_FILE_BYTE))
                return -1;
            text_add(&framework->stack, frame == frames.at ? "" : ITEM_SEPARATOR);
            text_add(&framework->stack, text);
        }
        *known = intern(&model->strings, text_string(&framework->stack));
    }
    *stack = *known;
    if (framework->stack.failed)
        return error_no_memory(file->error);
    return 0;
}

/* Its connections are those of the calls that it caused, and one that pairs it with its backward op. */
static int tie_op(struct framework_reading *framework, struct database_file *file)
{
    struct database_reading *reading = framework->reading;
    list_item_array connections = list_in(file, CONNECTION, &framework->connections);
    if (database_charge(file, connections.count))
        return -1;
    array_each(item, &connections) {
        struct added_tie tie = {.connection = (uint32_t)item->value,
                                .op = (uint32_t)reading->model->framework.ops.count};
        if (item->value < NO_INDEX && array_add(reading->store, &reading->builder->ties, tie))
            return -1;
    }
    return 0;
}

static int add_op(struct framework_reading *framework, struct database_file *file, struct framework_op op)
{
    enum { LARGEST_FORWARD_THREAD = (1 << 30) - 1 };
    struct model *model = framework->reading->model;
    op.sequence = MAX(column_integer(file, SEQUENCE), -1);
    op.forward_thread = (uint64_t)column_integer(file, FORWARD_THREAD) & LARGEST_FORWARD_THREAD;
    op.types = column_text(file, TYPES);
    op.shapes = column_text(file, SHAPES);
    op.is_step = strstr(model_text(model, op.name), STEP_OP_PREFIX) != NULL;
    if (join_stack(framework, file, &op.stack) || tie_op(framework, file))
        return -1;
    return array_add(model->store, &model->framework.ops, op);
}

static int add_queue_span(struct framework_reading *framework, struct database_file *file, struct framework_op op)
{
    struct model *model = framework->reading->model;
    list_item_array connections = list_in(file, CONNECTION, &framework->connections);
    const char *title = model_text(model, op.name), *sign = strchr(title, '@');
    struct queue_span span = {
        .start_ns = op.start_ns,
        .end_ns = op.end_ns,
        .correlation = connections.count ? connections.at->value : UINT64_MAX,
        .thread = op.thread,
        .name = sign ? intern(&model->strings, sign + 1) : op.name,
    };
    queue_span_array *spans = starts_with(title, "Enqueue") ? &model->framework.enqueues : &model->framework.dequeues;
    return array_add(model->store, spans, span);
}

static int read_framework_row(void *context, struct database_file *file)
{
    enum { QUEUE_SPAN = 50002, PYTHON_FRAME = 50003 };
    struct framework_reading *framework = context;
    struct database_reading *reading = framework->reading;
    struct framework_layer *layer = &reading->model->framework;
    struct interval times;
    if (!column_times(reading, START, &times))
        return 0;
    struct framework_thread thread = column_thread(reading, THREAD);
    struct framework_op op = {
        .start_ns = times.start_ns,
        .end_ns = times.end_ns,
        .thread = framework_thread_add(reading->store, &layer->threads, thread.pid, thread.tid),
        .name = column_text(file, NAME),
    };
    if (op.thread == NO_INDEX)
        return -1;
    int64_t type = column_integer(file, TYPE);
    if (type == QUEUE_SPAN)
        return add_queue_span(framework, file, op);
    if (type != PYTHON_FRAME)
        return add_op(framework, file, op);
    struct python_frame frame = {
        .start_ns = op.start_ns, .end_ns = op.end_ns, .thread = op.thread, .name = op.name, .module_id = NO_INDEX};
    return array_add(reading->store, &layer->frames, frame);
}

static int read_garbage_collection(void *context, struct database_file *file)
{
    struct database_reading *reading = context;
    struct interval times;
    (void)file;
    if (!column_times(reading, START, &times))
        return 0;
    struct garbage_collection collection = {
        .start_ns = times.start_ns, .end_ns = times.end_ns, .pid = column_thread(reading, THREAD).pid};
    return array_add(reading->store, &reading->model->framework.garbage_collections, collection);
}

enum { STEP_ID = THREAD };

/* Without the framework's operators nothing ties a kernel to a step, and the step's times on the host must do. */
static int add_traced_step(struct database_reading *reading, struct interval times, uint64_t id)
{
    struct traced_step step = {
        .start_ns = times.start_ns,
        .end_ns = times.end_ns,
        .forward_ns = NO_TIME,
        .backward_ns = NO_TIME,
        .previous_end_ns = NO_TIME,
        .model_id = NO_MODEL,
        .iteration = id,
    };
    if (database_charge(&reading->file, reading->builder->devices.count))
        return -1;
    array_each(added, &reading->builder->devices)
        if (array_add(reading->store, &(*added)->device.step_trace, step))
            return -1;
    return 0;
}

static int read_step(void *context, struct database_file *file)
{
    struct database_reading *reading = context;
    struct model *model = reading->model;
    struct interval times;
    if (!column_times(reading, START, &times))
        return 0;
    uint64_t id = column_number(file, STEP_ID, INT64_MAX);
    if (!model->framework.ops.count)
        return reading->builder->has_rows ? 0 : add_traced_step(reading, times, id);
    struct framework_step step = {
        .start_ns = times.start_ns, .end_ns = times.end_ns, .id = intern_printf(&model->strings, "%" PRIu64, id)};
    return array_add(reading->store, &model->framework.steps, step);
}

static int read_framework_ops(struct framework_reading *framework)
{
    static const char *const connections[] = {"id", "connectionId"}, *const chains[] = {"id", "stack", "stackDepth"};
    static const char *const rows[] = {"startNs",     "endNs",       "globalTid",      "connectionId",
                                       "name",        "type",        "sequenceNumber", "fwdThreadId",
                                       "inputDtypes", "inputShapes", "callchainId"};
    struct database_reading *reading = framework->reading;
    if (EACH_ROW(reading, "CONNECTION_IDS", connections, read_connection, framework) ||
        EACH_ROW(reading, "PYTORCH_CALLCHAINS", chains, read_stack_frame, framework) ||
        sort_items(reading->store, framework->connections.at, framework->connections.count) ||
        sort_items(reading->store, framework->frames.at, framework->frames.count))
        return -1;
    return EACH_ROW(reading, "PYTORCH_API", rows, read_framework_row, framework);
}

int read_framework_tables(struct database_reading *reading)
{
    static const char *const collections[] = {"startNs", "endNs", "globalTid"};
    static const char *const steps[] = {"startNs", "endNs", "id"};
    struct framework_reading framework = {.reading = reading};
    int result = read_framework_ops(&framework);
    array_free(reading->store, &framework.connections);
    array_free(reading->store, &framework.frames);
    map_free(reading->store, &framework.stacks);
    text_free(&framework.stack);
    if (result || EACH_ROW(reading, "GC_RECORD", collections, read_garbage_collection, reading))
        return -1;
    return EACH_ROW(reading, "STEP_TIME", steps, read_step, reading);
}
