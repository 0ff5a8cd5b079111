/* torch_npu's tables in ascend_pytorch_profiler.db, which extends the capture's database, and in analysis.db. */
#include "parser/export/database/schema.h"
#include "parser/frameworks/pytorch/views.h"

enum api_type { API_OP = 50001, API_QUEUE, API_PYTHON, API_MSTX };

/* PyTorch's own connection ids start here, above those of CANN's calls. */
#define FIRST_CONNECTION ((uint64_t)5 << 28)

/* A row of PYTORCH_API names a list of connection ids. Rows that are connected have an id in common. */
struct api_writer {
    const struct model *model;
    struct database *database;
    struct database_table *apis, *connections, *chains;
    uint32_t list_count, chain_count;
    uint64_t unused_connection;
    uint32_t *op_lists; /* by op */
    struct text frame;
};

/* A cell that is left zero is NULL. */
struct api_row {
    int64_t start_ns, end_ns;
    uint32_t thread;
    string_id name;
    enum api_type type;
    struct cell list, sequence, forward_thread, types, shapes, chain;
};

static void add_api(struct api_writer *writer, const struct api_row *row)
{
    const struct framework_thread *thread = &writer->model->framework.threads.all.at[row->thread];
    char start[NUMBER_BYTES], end[NUMBER_BYTES];
    *put_int(start, row->start_ns) = '\0';
    *put_int(end, row->end_ns) = '\0';
    database_row(writer->apis, SQL_TEXT(start), SQL_TEXT(end), global_tid(thread->pid, thread->tid), row->list,
                 database_interned(writer->database, row->name), row->sequence, row->forward_thread, row->types,
                 row->shapes, row->chain, SQL_INTEGER(row->type));
}

static void add_frames(struct api_writer *writer)
{
    array_each(frame, &writer->model->framework.frames) {
        struct api_row row = {
            .start_ns = frame->start_ns,
            .end_ns = frame->end_ns,
            .thread = frame->thread,
            .name = frame->name,
            .type = API_PYTHON,
        };
        add_api(writer, &row);
    }
}

static void add_queue(struct api_writer *writer, const queue_span_array *spans)
{
    array_each(span, spans) {
        struct api_row row = {
            .start_ns = span->start_ns,
            .end_ns = span->end_ns,
            .thread = span->thread,
            .name = span->title,
            .type = API_QUEUE,
            .list = SQL_INTEGER(writer->list_count++),
        };
        writer->unused_connection = MAX(writer->unused_connection, FIRST_CONNECTION + span->correlation + 1);
        database_row(writer->connections, row.list, SQL_INTEGER(FIRST_CONNECTION + span->correlation));
        add_api(writer, &row);
    }
}

static void connect_op(struct api_writer *writer, uint32_t op, uint64_t connection)
{
    if (writer->op_lists[op] == NO_INDEX)
        writer->op_lists[op] = writer->list_count++;
    database_row(writer->connections, SQL_INTEGER(writer->op_lists[op]), SQL_INTEGER(connection));
}

static void connect_ops(struct api_writer *writer)
{
    const struct model *model = writer->model;
    array_each(op, &model->framework.ops)
        if (op->partner != NO_INDEX && !op->forward_thread) {
            connect_op(writer, (uint32_t)(op - model->framework.ops.at), writer->unused_connection);
            connect_op(writer, op->partner, writer->unused_connection++);
        }
    array_each(launch, &model->framework.launches)
        if (launch->is_of_operator)
            connect_op(writer, launch->op, (uint64_t)connection_id(launch->call));
    array_each(mark, &model->framework.marks)
        connect_op(writer, mark->op, mark_connection_id(mark->mark_id));
}

static bool has_text(const struct model *model, string_id id)
{
    return id != UNKNOWN_TEXT && *model_text(model, id);
}

static struct cell add_chain(struct api_writer *writer, string_id stack)
{
    if (!has_text(writer->model, stack))
        return SQL_NULL;
    struct cell chain = SQL_INTEGER(writer->chain_count++);
    const char *frame = model_text(writer->model, stack);
    const char *stack_end = frame + strlen(frame);
    for (uint32_t depth = 0;; depth++) {
        const char *end = strstr(frame, ITEM_SEPARATOR);
        if (!end)
            end = stack_end;
        writer->frame.length = 0;
        text_append(&writer->frame, frame, (size_t)(end - frame));
        database_row(writer->chains, chain, database_string(writer->database, text_string(&writer->frame)),
                     SQL_INTEGER(depth));
        if (end == stack_end)
            return chain;
        frame = end + strlen(ITEM_SEPARATOR);
    }
}

static struct cell text_or_null(const struct api_writer *writer, string_id id)
{
    if (!has_text(writer->model, id))
        return SQL_NULL;
    return database_interned(writer->database, id);
}

static void add_ops(struct api_writer *writer)
{
    const struct model *model = writer->model;
    for (size_t i = 0; i < model->framework.ops.count && !database_failed(writer->database); i++) {
        const struct framework_op *op = &model->framework.ops.at[i];
        struct api_row row = {
            .start_ns = op->start_ns,
            .end_ns = op->end_ns,
            .thread = op->thread,
            .name = op->name,
            .type = API_OP,
            .sequence = SQL_INTEGER(op->sequence),
            .forward_thread = SQL_INTEGER(op->forward_thread),
        };
        /* One by one, since each may number a new text. */
        row.types = text_or_null(writer, op->types);
        row.shapes = text_or_null(writer, op->shapes);
        row.chain = add_chain(writer, op->stack);
        if (writer->op_lists[i] != NO_INDEX)
            row.list = SQL_INTEGER(writer->op_lists[i]);
        add_api(writer, &row);
    }
}

static int add_apis(struct database *database, const struct model *model)
{
    struct api_writer writer = {.model = model, .database = database, .unused_connection = FIRST_CONNECTION};
    writer.apis = database_table(database, "PYTORCH_API", COLUMN("startNs", TEXT), COLUMN("endNs", TEXT),
                                 COLUMN("globalTid", ID), COLUMN("connectionId", ID), COLUMN("name", ID),
                                 COLUMN("sequenceNumber", ID), COLUMN("fwdThreadId", ID), COLUMN("inputDtypes", ID),
                                 COLUMN("inputShapes", ID), COLUMN("callchainId", ID), COLUMN("type", ID));
    writer.connections = database_table(database, "CONNECTION_IDS", COLUMN("id", ID), COLUMN("connectionId", ID));
    writer.chains = database_table(database, "PYTORCH_CALLCHAINS", COLUMN("id", ID), COLUMN("stack", ID),
                                   COLUMN("stackDepth", COUNT));
    if (!(writer.op_lists = store_indexes(model->store, model->framework.ops.count + 1)))
        return -1;
    add_frames(&writer);
    add_queue(&writer, &model->framework.enqueues);
    add_queue(&writer, &model->framework.dequeues);
    connect_ops(&writer);
    add_ops(&writer);
    int result = writer.frame.failed ? -1 : 0;
    text_free(&writer.frame);
    store_free(model->store, writer.op_lists);
    return result;
}

/* NO_TIME is NO_VALUE too. */
static struct cell known(int64_t value)
{
    return value == NO_VALUE ? SQL_NULL : SQL_INTEGER(value);
}

#define USAGE_CELLS(usage) known((usage).allocated_bytes), known((usage).reserved_bytes), known((usage).active_bytes)

static void add_memory(struct database *database, const struct model *model)
{
    struct database_table *records =
        database_table(database, "MEMORY_RECORD", COLUMN("component", ID), COLUMN("timestamp", INSTANT),
                       COLUMN("totalAllocated", BYTES), COLUMN("totalReserved", BYTES), COLUMN("totalActive", BYTES),
                       COLUMN("streamPtr", ID), COLUMN("deviceId", ID));
    struct cell components[MEMORY_COMPONENTS];
    for (size_t component = 0; component < MEMORY_COMPONENTS; component++)
        components[component] = database_string(database, memory_component_names[component]);
    for (size_t i = 0; i < allocator_line_count(model); i++) {
        struct allocator_line line;
        if (allocator_line_at(model, i, &line))
            database_row(records, components[line.component], SQL_INTEGER(line.ns), USAGE_CELLS(line.usage),
                         known(line.stream), SQL_INTEGER(line.device));
    }

    struct database_table *allocations = database_table(
        database, "OP_MEMORY", COLUMN("name", ID), COLUMN("size", BYTES), COLUMN("allocationTime", INSTANT),
        COLUMN("releaseTime", INSTANT), COLUMN("activeReleaseTime", INSTANT), COLUMN("duration", TIME),
        COLUMN("activeDuration", TIME), COLUMN("allocationTotalAllocated", BYTES),
        COLUMN("allocationTotalReserved", BYTES), COLUMN("allocationTotalActive", BYTES),
        COLUMN("releaseTotalAllocated", BYTES), COLUMN("releaseTotalReserved", BYTES),
        COLUMN("releaseTotalActive", BYTES), COLUMN("streamPtr", ID), COLUMN("deviceId", ID));
    for (size_t i = 0; i < allocation_line_count(model); i++) {
        struct allocation_line line = allocation_line_at(model, i);
        database_row(allocations, database_interned(database, line.name), SQL_INTEGER(line.bytes),
                     known(line.ns[MEMORY_ALLOCATE]), known(line.ns[MEMORY_FREE]), known(line.ns[MEMORY_BLOCK_FREE]),
                     known(allocation_lifetime_ns(&line, MEMORY_FREE)),
                     known(allocation_lifetime_ns(&line, MEMORY_BLOCK_FREE)), USAGE_CELLS(line.at_start),
                     USAGE_CELLS(line.at_end), known(line.stream), SQL_INTEGER(line.device));
    }
}

static void add_steps_and_collections(struct database *database, const struct model *model)
{
    struct database_table *steps =
        database_table(database, "STEP_TIME", COLUMN("id", ID), COLUMN("startNs", INSTANT), COLUMN("endNs", INSTANT));
    array_each(step, &model->framework.steps) {
        const char *id = model_text(model, step->id);
        uint64_t number;
        struct cell cell = SQL_TEXT(id);
        if (parse_u64(id, &number))
            cell = SQL_INTEGER(number);
        database_row(steps, cell, SQL_INTEGER(step->start_ns), SQL_INTEGER(step->end_ns));
    }
    struct database_table *collections = database_table(database, "GC_RECORD", COLUMN("startNs", INSTANT),
                                                        COLUMN("endNs", INSTANT), COLUMN("globalTid", ID));
    array_each(collection, &model->framework.garbage_collections)
        database_row(collections, SQL_INTEGER(collection->start_ns), SQL_INTEGER(collection->end_ns),
                     global_tid(collection->pid, collection->pid));
}

static void add_metadata(struct database *database, const struct model *model)
{
    static const char *const api_types[] = {"op", "queue", "trace", "mstx"};
    struct database_table *types = database_table(database, "ENUM_API_TYPE", ENUM_COLUMNS);
    for (size_t i = 0; i < COUNT_OF(api_types); i++)
        database_row(types, SQL_INTEGER(API_OP + i), SQL_TEXT(api_types[i]));

    /* torch_npu leads with the environment of the process that analyses. The job's stands in for it. */
    struct database_table *table = database_table(database, "META_DATA", META_DATA_COLUMNS);
    array_each(metadatum, &model->framework.settings.metadata)
        if (strcmp(metadatum->key, "ENV_VARIABLES") == 0)
            database_row(table, SQL_TEXT(metadatum->key), SQL_TEXT(metadatum->json));
    array_each(metadatum, &model->framework.settings.metadata)
        database_row(table, SQL_TEXT(metadatum->key), SQL_TEXT(metadatum->json));
}

int torch_fill_database(struct database *database, const struct model *model)
{
    if (!model->framework.lacks_capture) {
        database_add_model(database, model, model->framework.settings.rank);
    } else {
        database_row(database_table(database, "RANK_DEVICE_MAP", RANK_DEVICE_MAP_COLUMNS),
                     SQL_INTEGER(model->framework.settings.rank), SQL_INTEGER(-1));
        database_row(database_table(database, "HOST_INFO", HOST_INFO_COLUMNS), SQL_TEXT("0"), SQL_TEXT("N/A"));
    }
    add_memory(database, model);
    add_steps_and_collections(database, model);
    add_metadata(database, model);
    return add_apis(database, model);
}
