/* torch_npu's tables in ascend_pytorch_profiler.db, which extends the capture's database, and in analysis.db. */
#include <stdlib.h>

#include "parser/export/database/schema.h"
#include "parser/frameworks/pytorch/memory.h"
#include "parser/frameworks/pytorch/views.h"

enum api_type { API_OP = 50001, API_QUEUE, API_PYTHON, API_MSTX };

/* PyTorch's own connection ids start here, above those of CANN's calls. */
#define FIRST_CONNECTION ((uint64_t)5 << 28)

/* A row of PYTORCH_API names a list of connection ids. Rows that are connected have an id in common. */
struct api_writer {
    const struct torch_profile *profile;
    struct database *database;
    struct database_table *apis, *connections, *chains;
    uint32_t list_count, chain_count;
    uint64_t unused_connection;
    uint32_t *op_lists; /* by op */
    struct text frame;
};

enum { OP_CELLS = 5 };
static const struct cell no_op_cells[OP_CELLS];

static void add_api(struct api_writer *writer, struct interval time, uint32_t thread_index, struct cell list,
                    string_id name, const struct cell op[OP_CELLS], enum api_type type)
{
    const struct torch_thread *thread = &writer->profile->threads.at[thread_index];
    char start[NUMBER_BYTES], end[NUMBER_BYTES];
    *put_int(start, time.start_ns) = *put_int(end, time.end_ns) = '\0';
    database_row(writer->apis, SQL_TEXT(start), SQL_TEXT(end), global_tid(thread->pid, thread->tid), list,
                 database_interned(writer->database, name), op[0], op[1], op[2], op[3], op[4], SQL_INTEGER(type));
}

static void add_queue(struct api_writer *writer, const queue_span_array *spans)
{
    array_each(span, spans) {
        struct cell list = SQL_INTEGER(writer->list_count++);
        writer->unused_connection = MAX(writer->unused_connection, FIRST_CONNECTION + span->correlation + 1);
        database_row(writer->connections, list, SQL_INTEGER(FIRST_CONNECTION + span->correlation));
        add_api(writer, (struct interval){span->start_ns, span->end_ns}, span->thread, list, span->title, no_op_cells,
                API_QUEUE);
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
    const struct torch_profile *profile = writer->profile;
    array_each(op, &profile->ops)
        if (op->partner != NO_INDEX && !op->forward_thread) {
            connect_op(writer, (uint32_t)(op - profile->ops.at), writer->unused_connection);
            connect_op(writer, op->partner, writer->unused_connection++);
        }
    array_each(launch, &profile->launches)
        if (launch->is_of_operator)
            connect_op(writer, launch->op, (uint64_t)connection_id(launch->call));
    array_each(mark, &profile->marks)
        connect_op(writer, mark->op, mark_connection_id(profile->model->user_marks.at[mark->mark].id));
}

static bool has_text(const struct torch_profile *profile, string_id id)
{
    return id != UNKNOWN_TEXT && *torch_text(profile, id);
}

static struct cell add_chain(struct api_writer *writer, string_id stack)
{
    if (!has_text(writer->profile, stack))
        return SQL_NULL;
    struct cell chain = SQL_INTEGER(writer->chain_count++);
    const char *frame = torch_text(writer->profile, stack);
    for (uint32_t depth = 0; frame; depth++) {
        const char *end = strstr(frame, ITEM_SEPARATOR);
        writer->frame.length = 0;
        text_append(&writer->frame, frame, end ? (size_t)(end - frame) : strlen(frame));
        database_row(writer->chains, chain, database_string(writer->database, text_string(&writer->frame)),
                     SQL_INTEGER(depth));
        frame = end ? end + strlen(ITEM_SEPARATOR) : NULL;
    }
    return chain;
}

static struct cell text_or_null(const struct api_writer *writer, string_id id)
{
    return has_text(writer->profile, id) ? database_interned(writer->database, id) : SQL_NULL;
}

static void add_ops(struct api_writer *writer)
{
    const struct torch_profile *profile = writer->profile;
    for (size_t i = 0; i < profile->ops.count && !database_failed(writer->database); i++) {
        const struct torch_op *op = &profile->ops.at[i];
        struct cell cells[OP_CELLS] = {SQL_INTEGER(op->sequence), SQL_INTEGER(op->forward_thread)};
        /* One by one, since each may number a new text. */
        cells[2] = text_or_null(writer, op->types);
        cells[3] = text_or_null(writer, op->shapes);
        cells[4] = add_chain(writer, op->stack);
        add_api(writer, (struct interval){op->start_ns, op->end_ns}, op->thread,
                writer->op_lists[i] == NO_INDEX ? SQL_NULL : SQL_INTEGER(writer->op_lists[i]), op->name, cells, API_OP);
    }
}

static int add_apis(struct database *database, const struct torch_profile *profile)
{
    struct api_writer writer = {profile, database, .unused_connection = FIRST_CONNECTION};
    writer.apis = database_table(database, "PYTORCH_API",
                                 "startNs TEXT, endNs TEXT, globalTid INTEGER, connectionId INTEGER, name INTEGER, "
                                 "sequenceNumber INTEGER, fwdThreadId INTEGER, inputDtypes INTEGER, "
                                 "inputShapes INTEGER, callchainId INTEGER, type INTEGER");
    writer.connections = database_table(database, "CONNECTION_IDS", "id INTEGER, connectionId INTEGER");
    writer.chains = database_table(database, "PYTORCH_CALLCHAINS", "id INTEGER, stack INTEGER, stackDepth INTEGER");
    if (!(writer.op_lists = store_indexes(profile->model->store, profile->ops.count + 1)))
        return -1;
    array_each(frame, &profile->frames)
        add_api(&writer, (struct interval){frame->start_ns, frame->end_ns}, frame->thread, SQL_NULL, frame->name,
                no_op_cells, API_PYTHON);
    add_queue(&writer, &profile->enqueues);
    add_queue(&writer, &profile->dequeues);
    connect_ops(&writer);
    add_ops(&writer);
    int result = writer.frame.failed ? -1 : 0;
    text_free(&writer.frame);
    store_free(profile->model->store, writer.op_lists);
    return result;
}

/* NO_TIME is NO_VALUE too. */
static struct cell known(int64_t value)
{
    return value == NO_VALUE ? SQL_NULL : SQL_INTEGER(value);
}

#define USAGE_CELLS(usage) known((usage).allocated_bytes), known((usage).reserved_bytes), known((usage).active_bytes)

static void add_memory(struct database *database, const struct torch_profile *profile)
{
    struct database_table *records =
        database_table(database, "MEMORY_RECORD",
                       "component INTEGER, timestamp INTEGER, totalAllocated INTEGER, totalReserved INTEGER, "
                       "totalActive INTEGER, streamPtr INTEGER, deviceId INTEGER");
    struct cell components[MEMORY_COMPONENTS];
    for (size_t component = 0; component < MEMORY_COMPONENTS; component++)
        components[component] = database_string(database, memory_component_names[component]);
    for (size_t i = 0; i < torch_memory_line_count(profile); i++) {
        struct memory_line line;
        if (torch_memory_line(profile, i, &line))
            database_row(records, components[line.component], SQL_INTEGER(line.ns), USAGE_CELLS(line.usage),
                         known(line.stream), SQL_INTEGER(line.device));
    }

    struct database_table *allocations = database_table(
        database, "OP_MEMORY",
        "name INTEGER, size INTEGER, allocationTime INTEGER, releaseTime INTEGER, activeReleaseTime INTEGER, "
        "duration INTEGER, activeDuration INTEGER, allocationTotalAllocated INTEGER, allocationTotalReserved INTEGER, "
        "allocationTotalActive INTEGER, releaseTotalAllocated INTEGER, releaseTotalReserved INTEGER, "
        "releaseTotalActive INTEGER, streamPtr INTEGER, deviceId INTEGER");
    for (size_t i = 0; i < torch_allocation_line_count(profile); i++) {
        struct allocation_line line = torch_allocation_line(profile, i);
        database_row(allocations, database_interned(database, line.name), SQL_INTEGER(line.bytes),
                     known(line.ns[MEMORY_ALLOCATE]), known(line.ns[MEMORY_FREE]), known(line.ns[MEMORY_BLOCK_FREE]),
                     known(allocation_lifetime_ns(&line, MEMORY_FREE)),
                     known(allocation_lifetime_ns(&line, MEMORY_BLOCK_FREE)), USAGE_CELLS(line.at_start),
                     USAGE_CELLS(line.at_end), known(line.stream), SQL_INTEGER(line.device));
    }
}

static void add_steps_and_collections(struct database *database, const struct torch_profile *profile)
{
    struct database_table *steps = database_table(database, "STEP_TIME", "id INTEGER, startNs INTEGER, endNs INTEGER");
    array_each(step, &profile->steps) {
        const char *id = torch_text(profile, step->id);
        uint64_t number;
        database_row(steps, parse_u64(id, &number) ? SQL_INTEGER(number) : SQL_TEXT(id),
                     SQL_INTEGER(profile->ops.at[step->op].start_ns), SQL_INTEGER(profile->ops.at[step->op].end_ns));
    }
    struct database_table *collections =
        database_table(database, "GC_RECORD", "startNs INTEGER, endNs INTEGER, globalTid INTEGER");
    array_each(collection, &profile->collections)
        database_row(collections, SQL_INTEGER(collection->start_ns), SQL_INTEGER(collection->end_ns),
                     global_tid(collection->pid, collection->pid));
}

static int add_metadatum(struct database_table *table, const char *key, const json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    if (!text)
        return -1;
    database_row(table, SQL_TEXT(key), SQL_TEXT(text));
    free(text);
    return 0;
}

static int add_metadata(struct database *database, const struct torch_profile *profile)
{
    static const char *const api_types[] = {"op", "queue", "trace", "mstx"};
    struct database_table *types = database_table(database, "ENUM_API_TYPE", ENUM_COLUMNS);
    for (size_t i = 0; i < COUNT_OF(api_types); i++)
        database_row(types, SQL_INTEGER(API_OP + i), SQL_TEXT(api_types[i]));

    /* torch_npu leads with the environment of the process that analyses. The job's stands in for it. */
    struct database_table *table = database_table(database, "META_DATA", META_DATA_COLUMNS);
    const char *key = "ENV_VARIABLES";
    json_t *value = json_object_get(profile->settings.metadata, key);
    if (value && add_metadatum(table, key, value))
        return -1;
    json_object_foreach(profile->settings.metadata, key, value)
        if (add_metadatum(table, key, value))
            return -1;
    return 0;
}

int torch_fill_database(struct database *database, const struct torch_profile *profile)
{
    if (profile->has_capture) {
        database_add_model(database, profile->model, profile->settings.rank);
    } else {
        database_row(database_table(database, "RANK_DEVICE_MAP", RANK_DEVICE_MAP_COLUMNS),
                     SQL_INTEGER(profile->settings.rank), SQL_INTEGER(-1));
        database_row(database_table(database, "HOST_INFO", HOST_INFO_COLUMNS), SQL_TEXT("0"), SQL_TEXT("N/A"));
    }
    add_memory(database, profile);
    add_steps_and_collections(database, profile);
    return add_metadata(database, profile) || add_apis(database, profile) ? -1 : 0;
}

void torch_add_step_times(struct database *database, const struct torch_profile *profile)
{
    struct database_table *table = database_table(
        database, "StepTraceTime",
        "deviceId INTEGER, step TEXT, computing NUMERIC, communication_not_overlapped NUMERIC, overlapped NUMERIC, "
        "communication NUMERIC, free NUMERIC, stage NUMERIC, bubble NUMERIC, "
        "communication_not_overlapped_and_exclude_receive NUMERIC, preparing NUMERIC");
    array_each(time, &profile->step_times) {
        struct step_figures figures = torch_step_figures(profile, time, true);
        struct cell cells[2 + STEP_FIGURES] = {SQL_INTEGER(time->device_id), SQL_NULL};
        if (time->step != NO_INDEX)
            cells[1] = SQL_TEXT(torch_text(profile, profile->steps.at[time->step].id));
        for (size_t figure = 0; figure < STEP_FIGURES; figure++)
            cells[2 + figure] = SQL_REAL((double)figures.ns[figure] / 1000);
        database_append(table, cells, COUNT_OF(cells));
    }
}
