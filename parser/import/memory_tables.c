/* Exported memory tables, the vendor's and the frameworks'. */
#include <strings.h>

#include "parser/import/csv_reader.h"
#include "parser/import/readers.h"

/* Every table here begins with these. */
enum { LABEL, TIME, BYTES, DEVICE, DEVICE_ID, EXTRA };

static const struct csv_column total_columns[] = {
    [LABEL] = {"Component", CSV_TEXT, .required = true},
    [TIME] = {"Timestamp(us)", CSV_TIME, .required = true},
    [BYTES] = {"Total Reserved", CSV_BYTES, .required = true},
    [DEVICE] = {"Device|Device Type", CSV_TEXT},
    [DEVICE_ID] = {"Device_id", CSV_TEXT},
    [EXTRA] = {"Total Allocated", CSV_BYTES},
};
static const struct csv_column sample_columns[] = {
    [LABEL] = {"event", CSV_TEXT, .required = true},
    [TIME] = {"timestamp(us)", CSV_TIME, .required = true},
    [BYTES] = {"memory", CSV_BYTES, .required = true},
    [DEVICE] = {"Device", CSV_TEXT},
    [DEVICE_ID] = {"Device_id", CSV_TEXT},
};
static const struct csv_column block_columns[] = {
    [LABEL] = {"Name", CSV_TEXT, .required = true},  [TIME] = {"Allocation Time(us)", CSV_TIME, .required = true},
    [BYTES] = {"Size", CSV_BYTES, .required = true}, [DEVICE] = {"Device|Device Type", CSV_TEXT},
    [DEVICE_ID] = {"Device_id", CSV_TEXT},           [EXTRA] = {"Duration(us)", CSV_TIME, .required = true},
};

struct reading {
    struct builder *builder;
    int (*take)(struct reading *reading);
    /* The present row. */
    struct csv_reader *reader;
    const char *label;
    int64_t ns, bytes;
    uint32_t device;
    bool is_rounded;
};

static int take_sample(struct reading *row)
{
    enum memory_scope scope = strcasecmp(row->label, "APP") == 0 ? MEMORY_OF_PROCESS : MEMORY_OF_DEVICE;
    return builder_add_sample(row->builder, row->device, row->ns, scope, row->bytes);
}

static int take_totals(struct reading *row)
{
    int64_t allocated;
    if (csv_integer(row->reader, EXTRA, &allocated))
        return -1;
    return builder_add_totals(row->builder, row->device, row->ns, row->label, allocated, row->bytes);
}

static int take_module(struct reading *row)
{
    return builder_add_module(row->builder, row->device, row->ns, row->label, row->bytes);
}

/* A block that was never freed has no duration, or one of 0. */
static int take_block(struct reading *row)
{
    struct interval life = {.start_ns = row->ns, .end_ns = NO_TIME};
    int64_t duration_ns;
    if (csv_integer(row->reader, EXTRA, &duration_ns))
        return -1;
    if (duration_ns > 0 && duration_ns < INT64_MAX - row->ns)
        life.end_ns = row->ns + duration_ns;
    string_id owner = intern(&row->builder->model->strings, row->label);
    return builder_add_block(row->builder, row->device, life, row->bytes, owner);
}

/* A device is NPU:3 in one column, or 3 in another. */
static uint32_t read_device(struct csv_reader *reader)
{
    const char *colon = strchr(csv_text(reader, DEVICE), ':');
    uint64_t id;
    if ((colon && parse_u64(colon + 1, &id)) || parse_u64(csv_text(reader, DEVICE_ID), &id))
        return (uint32_t)MIN(id, LARGEST_DEVICE_ID);
    return 0;
}

static int read_row(void *context, struct csv_reader *reader)
{
    struct reading *row = context;
    row->reader = reader;
    row->label = csv_text(reader, LABEL);
    row->device = read_device(reader);
    if (csv_integer(reader, TIME, &row->ns) || csv_integer(reader, BYTES, &row->bytes))
        return -1;
    row->is_rounded = csv_is_rounded(reader, TIME);
    if (row->ns < 0 || row->ns > LATEST_TIME_NS || starts_with(csv_text(reader, DEVICE), "CPU"))
        return 0;
    return row->take(row);
}

static int read_table(struct import *import, const char *path, const struct csv_column *columns, size_t count,
                      int (*take)(struct reading *reading))
{
    struct reading reading = {.builder = &import->builder, .take = take};
    import->builder.model->absent &= ~(unsigned)PART_MEMORY;
    int result = csv_each(path, columns, count, read_row, &reading, import->error);
    import->has_rounded_memory |= reading.is_rounded;
    return result;
}

static int read_memory_record(struct import *import, const char *path)
{
    return read_table(import, path, total_columns, COUNT_OF(total_columns), take_totals);
}

static int read_npu_mem(struct import *import, const char *path)
{
    return read_table(import, path, sample_columns, COUNT_OF(sample_columns), take_sample);
}

static int read_npu_module_mem(struct import *import, const char *path)
{
    return read_table(import, path, total_columns, COUNT_OF(total_columns), take_module);
}

static int read_operator_memory(struct import *import, const char *path)
{
    return read_table(import, path, block_columns, COUNT_OF(block_columns), take_block);
}

int read_memory_tables(struct import *import)
{
    struct model *model = import->builder.model;
    if (import_files(import, "memory_record", ".csv", read_memory_record) < 0 ||
        import_files(import, "npu_mem", ".csv", read_npu_mem) < 0 ||
        import_files(import, "npu_module_mem", ".csv", read_npu_module_mem) < 0 ||
        import_files(import, "operator_memory", ".csv", read_operator_memory) < 0)
        return -1;
    if (!import->has_rounded_memory)
        return 0;
    model_note(model, "A spreadsheet rounded the times of the memory tables, so the peak has no owners.");
    model->memory.allocations.count = 0;
    array_each(added, &import->builder.devices)
        (*added)->device.memory.modules.count = 0;
    return 0;
}
