/* operator_memory.csv, memory_record.csv and npu_module_mem.csv. */
#include "parser/frameworks/pytorch/views.h"

const char *const memory_component_names[MEMORY_COMPONENTS] = {
    [COMPONENT_FRAMEWORK] = "PTA",
    [COMPONENT_ENGINE] = "GE",
    [COMPONENT_BOTH] = "PTA+GE",
    [COMPONENT_WORKSPACE] = "WORKSPACE",
};

static void cell_size(struct row *row, int64_t bytes, enum size_unit unit)
{
    if (bytes == NO_VALUE)
        cell_empty(row);
    else
        cell_exact_size(row, bytes, unit, ONE_TO_THREE_DECIMALS);
}

static void cells_usage(struct row *row, struct memory_usage usage)
{
    cell_size(row, usage.allocated_bytes, IN_MEGABYTES);
    cell_size(row, usage.reserved_bytes, IN_MEGABYTES);
    cell_size(row, usage.active_bytes, IN_MEGABYTES);
}

/* Durations too end in a tab here. */
static void cell_time(struct row *row, int64_t ns)
{
    if (ns == NO_TIME)
        cell_empty(row);
    else
        cell_instant(row, ns);
}

static void cell_stream(struct row *row, int64_t stream)
{
    if (stream == NO_VALUE)
        cell_empty(row);
    else
        cell_int(row, stream);
}

struct memory_view {
    const struct model *model;
    const char **engine_names; /* by allocation of the graph engine */
    const struct device_rows *samples;
};

static struct memory_view *make_view(const struct model *model, size_t (*samples)(const struct device *))
{
    struct memory_view *view = store_alloc(model->store, 1, sizeof *view);
    if (!view || (samples && !(view->samples = device_rows_make(model, samples))))
        return NULL;
    view->model = model;
    return view;
}

static void write_allocation(const struct table *table, size_t index, struct row *row)
{
    const struct memory_view *view = table->context;
    struct allocation_line line = allocation_line_at(view->model, index);
    if (line.of_engine)
        cell_string(row, view->engine_names[index - view->model->framework.allocator.blocks.count]);
    else
        cell_text_or_empty(row, line.name);
    cell_size(row, line.bytes, IN_KILOBYTES);
    for (size_t action = 0; action < MEMORY_ACTIONS; action++)
        cell_time(row, line.ns[action]);
    cell_time(row, allocation_lifetime_ns(&line, MEMORY_FREE));
    cell_time(row, allocation_lifetime_ns(&line, MEMORY_BLOCK_FREE));
    cells_usage(row, line.at_start);
    cells_usage(row, line.at_end);
    cell_stream(row, line.stream);
    cell_npu(row, line.device);
}

int torch_allocation_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Name", TEXT),
        COLUMN("Size(KB)", REAL),
        COLUMN("Allocation Time(us)", INSTANT),
        COLUMN("Release Time(us)", INSTANT),
        COLUMN("Active Release Time(us)", INSTANT),
        COLUMN("Duration(us)", TIME),
        COLUMN("Active Duration(us)", TIME),
        COLUMN("Allocation Total Allocated(MB)", REAL),
        COLUMN("Allocation Total Reserved(MB)", REAL),
        COLUMN("Allocation Total Active(MB)", REAL),
        COLUMN("Release Total Allocated(MB)", REAL),
        COLUMN("Release Total Reserved(MB)", REAL),
        COLUMN("Release Total Active(MB)", REAL),
        COLUMN("Stream Ptr", ID),
        COLUMN("Device Type", TEXT),
    };
    struct memory_view *view = make_view(model, NULL);
    if (!view)
        return -1;
    view->engine_names = store_alloc(model->store, model->memory.allocations.count + 1, sizeof *view->engine_names);
    if (!view->engine_names)
        return -1;
    for (size_t i = 0; i < model->memory.allocations.count; i++) {
        const char *name = model_text(model, model->memory.allocations.at[i].op_name);
        if (!(view->engine_names[i] = store_printf(model->store, ENGINE_OP_PREFIX "%s", name)))
            return -1;
    }
    *table = (struct table){.form = FORM("operator_memory", columns),
                            .row_count = allocation_line_count(model),
                            .write_row = write_allocation,
                            .context = view};
    return 0;
}

static size_t count_samples(const struct device *device)
{
    return device->memory.samples.count;
}

static void write_memory(const struct table *table, size_t index, struct row *row)
{
    const struct memory_view *view = table->context;
    struct allocator_line line;
    if (index < view->samples->total) {
        const struct device *device = device_rows_find(view->samples, &index);
        const struct memory_sample *sample = &device->memory.samples.at[index];
        if (sample->scope != MEMORY_OF_PROCESS)
            return;
        line = (struct allocator_line){.device = (int)device->id, .ns = sample->ns, .stream = NO_VALUE};
        line.usage = (struct memory_usage){.allocated_bytes = NO_VALUE,
                                           .reserved_bytes = (int64_t)(sample->ddr_bytes + sample->hbm_bytes),
                                           .active_bytes = NO_VALUE};
        cell_string(row, memory_scope_name(sample->scope));
    } else {
        if (!allocator_line_at(view->model, index - view->samples->total, &line))
            return;
        cell_string(row, memory_component_names[line.component]);
    }
    cell_instant(row, line.ns);
    cells_usage(row, line.usage);
    cell_stream(row, line.stream);
    cell_npu(row, line.device);
}

int torch_memory_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Component", TEXT),          COLUMN("Timestamp(us)", INSTANT), COLUMN("Total Allocated(MB)", REAL),
        COLUMN("Total Reserved(MB)", REAL), COLUMN("Total Active(MB)", REAL), COLUMN("Stream Ptr", ID),
        COLUMN("Device Type", TEXT),
    };
    const struct memory_view *view = make_view(model, count_samples);
    if (!view)
        return -1;
    *table = (struct table){.form = FORM("memory_record", columns),
                            .row_count = view->samples->total + allocator_line_count(model),
                            .write_row = write_memory,
                            .context = view};
    return 0;
}

static size_t count_module_samples(const struct device *device)
{
    return device->memory.modules.count;
}

static void write_module(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_rows_find(table->context, &index);
    const struct module_sample *sample = &device->memory.modules.at[index];
    const char *name = memory_module_name(sample->module);
    cell_uint(row, device->id);
    if (name)
        cell_string(row, name);
    else
        cell_uint(row, sample->module);
    cell_instant(row, sample->ns);
    cell_size(row, sample->reserved_bytes < 0 ? NO_VALUE : sample->reserved_bytes, IN_MEGABYTES);
    cell_npu(row, device->id);
}

int torch_module_memory_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),          COLUMN("Component", TEXT),
        COLUMN("Timestamp(us)", INSTANT), COLUMN("Total Reserved(MB)", REAL),
        COLUMN("Device", TEXT),
    };
    const struct device_rows *rows = device_rows_make(model, count_module_samples);
    if (!rows)
        return -1;
    *table = (struct table){
        .form = FORM("npu_module_mem", columns), .row_count = rows->total, .write_row = write_module, .context = rows};
    return 0;
}
