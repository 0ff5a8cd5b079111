/* The tables of memory in a database: the samplers', the framework's allocator's, or else the graph engine's. */
#include <strings.h>

#include "parser/import/database_reading.h"

/* Every table here begins with these. */
enum { TIME, DEVICE, LABEL, BYTES, MORE };

struct memory_reading {
    struct database_reading *reading;
    int (*take)(struct memory_reading *row, struct database_file *file);
    struct map open_blocks; /* by address and device */
    /* The present row. */
    int64_t ns, bytes;
    uint32_t device;
};

/* -1 if it is unknown. */
static int64_t column_bytes(const struct database_file *file, int column)
{
    int64_t bytes = column_integer(file, column);
    if (bytes < 0 || bytes >> MEMORY_SIZE_BITS)
        return -1;
    return bytes;
}

static const char *label_of(const struct memory_reading *row, struct database_file *file)
{
    return model_text(row->reading->model, column_text(file, LABEL));
}

static int take_sample(struct memory_reading *row, struct database_file *file)
{
    enum memory_scope scope = strcasecmp(label_of(row, file), "app") == 0 ? MEMORY_OF_PROCESS : MEMORY_OF_DEVICE;
    int64_t bytes = row->bytes < 0 ? -1 : row->bytes + MAX(column_bytes(file, MORE), 0);
    return builder_add_sample(row->reading->builder, row->device, row->ns, scope, bytes);
}

static int take_module(struct memory_reading *row, struct database_file *file)
{
    uint32_t module = (uint32_t)column_number(file, LABEL, UINT16_MAX);
    return builder_add_module(row->reading->builder, row->device, row->ns, text_or(memory_module_name(module), "N/A"),
                              row->bytes);
}

static int take_totals(struct memory_reading *row, struct database_file *file)
{
    return builder_add_totals(row->reading->builder, row->device, row->ns, label_of(row, file),
                              column_bytes(file, MORE), row->bytes);
}

static int take_block(struct memory_reading *row, struct database_file *file)
{
    struct interval life = {.start_ns = row->ns, .end_ns = column_integer(file, MORE)};
    if (life.end_ns < life.start_ns)
        life.end_ns = NO_TIME;
    return builder_add_block(row->reading->builder, row->device, life, row->bytes, column_text(file, LABEL));
}

enum { ACTION = MORE, ADDRESS, ALLOCATED, RESERVED };

/* An address holds one block at a time, so it alone pairs a release with its allocation. */
static int take_engine_event(struct memory_reading *row, struct database_file *file)
{
    struct builder *builder = row->reading->builder;
    struct model *model = builder->model;
    uint32_t *open =
        map_slot(model->store, &row->open_blocks, hash_mix((uint64_t)column_integer(file, ADDRESS)) + row->device);
    if (!open || builder_add_totals(builder, row->device, row->ns, "GE", column_bytes(file, ALLOCATED),
                                    column_bytes(file, RESERVED)))
        return -1;
    if (*open != NO_INDEX) {
        model->memory.allocations.at[*open].end_ns = row->ns;
        model->memory.allocations.at[*open].fate = ALLOCATION_RELEASED;
    }
    *open = NO_INDEX;
    if (strcmp(model_text(model, column_text(file, ACTION)), "release") == 0 || row->bytes <= 0)
        return 0;
    *open = (uint32_t)model->memory.allocations.count;
    return builder_add_block(builder, row->device, (struct interval){.start_ns = row->ns, .end_ns = NO_TIME},
                             row->bytes, column_text(file, LABEL));
}

/* The framework also lists blocks that it allocated before the profile began, without a time. */
static int read_row(void *context, struct database_file *file)
{
    struct memory_reading *row = context;
    row->ns = column_integer(file, TIME);
    row->bytes = column_bytes(file, BYTES);
    row->device = column_device(row->reading, DEVICE);
    if (row->ns < 0 || row->ns > LATEST_TIME_NS)
        return 0;
    import_has(row->reading->import, PART_MEMORY);
    return row->take(row, file);
}

int read_memory_records(struct database_reading *reading)
{
    enum { MOST_COLUMNS = 8 };
    static const struct {
        const char *name, *columns[MOST_COLUMNS];
        int (*take)(struct memory_reading *row, struct database_file *file);
    } tables[] = {
        {"NPU_MEM", {"timestampNs", "deviceId", "type", "hbm|hbmUsage", "ddr|ddrUsage"}, take_sample},
        {"NPU_MODULE_MEM", {"timestampNs", "deviceId", "moduleId", "totalReserved"}, take_module},
        {"MEMORY_RECORD", {"timestamp", "deviceId", "component", "totalReserved", "totalAllocated"}, take_totals},
        {"OP_MEMORY", {"allocationTime", "deviceId", "name", "size", "releaseTime"}, take_block},
        {"NPU_OP_MEM",
         {"timestampNs", "deviceId", "operatorName", "size", "type", "addr", "totalAllocate", "totalReserve"},
         take_engine_event},
    };
    /* Tables of memory beside the database come first. */
    if (!model_lacks(reading->model, PART_MEMORY))
        return 0;
    struct memory_reading row = {.reading = reading};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        row.take = tables[i].take;
        /* The framework's tables include the graph engine's events. */
        if (row.take == take_engine_event && reading->model->memory.events.count)
            continue;
        if (EACH_ROW(reading, tables[i].name, tables[i].columns, read_row, &row))
            return -1;
    }
    map_free(reading->store, &row.open_blocks);
    return 0;
}
