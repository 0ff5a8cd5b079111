/* operator_memory.csv, memory_record.csv and npu_module_mem.csv. */
#include "parser/frameworks/pytorch/views.h"

const char *const memory_component_names[MEMORY_COMPONENTS] = {
    [COMPONENT_FRAMEWORK] = "PTA",
    [COMPONENT_ENGINE] = "GE",
    [COMPONENT_BOTH] = "PTA+GE",
    [COMPONENT_WORKSPACE] = "WORKSPACE",
};

enum { KILOBYTE_BITS = 10, MEGABYTE_BITS = 20 };

/* In units of 2^bits bytes, exactly: such a fraction ends after as many decimals. */
static void cell_size(struct row *row, int64_t bytes, unsigned bits)
{
    char *cursor = cell_begin(row);
    if (bytes != NO_VALUE) {
        uint64_t size = bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes, mask = ((uint64_t)1 << bits) - 1;
        *cursor = '-';
        char *decimals = cursor = put_literal(put_uint(cursor + (bytes < 0), size >> bits), ".");
        do {
            size = (size & mask) * COUNT_OF(four_digits);
            put_u32(cursor, 0, four_digits[size >> bits]);
            cursor += sizeof *four_digits;
        } while (size & mask);
        while (cursor > decimals + 1 && cursor[-1] == '0')
            cursor--;
    }
    cell_end(row, cursor);
}

static void cells_usage(struct row *row, struct memory_usage usage)
{
    cell_size(row, usage.allocated_bytes, MEGABYTE_BITS);
    cell_size(row, usage.reserved_bytes, MEGABYTE_BITS);
    cell_size(row, usage.active_bytes, MEGABYTE_BITS);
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

static void cell_device(struct row *row, int device)
{
    cell_end(row, put_int(put_literal(cell_begin(row), "NPU:"), device));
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
    cell_size(row, line.bytes, KILOBYTE_BITS);
    for (size_t action = 0; action < MEMORY_ACTIONS; action++)
        cell_time(row, line.ns[action]);
    cell_time(row, allocation_lifetime_ns(&line, MEMORY_FREE));
    cell_time(row, allocation_lifetime_ns(&line, MEMORY_BLOCK_FREE));
    cells_usage(row, line.at_start);
    cells_usage(row, line.at_end);
    cell_stream(row, line.stream);
    cell_device(row, line.device);
}

int torch_allocation_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {
        "Name",
        "Size(KB)",
        "Allocation Time(us)",
        "Release Time(us)",
        "Active Release Time(us)",
        "Duration(us)",
        "Active Duration(us)",
        "Allocation Total Allocated(MB)",
        "Allocation Total Reserved(MB)",
        "Allocation Total Active(MB)",
        "Release Total Allocated(MB)",
        "Release Total Reserved(MB)",
        "Release Total Active(MB)",
        "Stream Ptr",
        "Device Type",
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
    *table = (struct table){"operator_memory", titles,         COUNT_OF(titles), allocation_line_count(model),
                            write_allocation,  .context = view};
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
        line.usage = (struct memory_usage){NO_VALUE, (int64_t)(sample->ddr_bytes + sample->hbm_bytes), NO_VALUE};
        cell_string(row, memory_scope_name(sample->scope));
    } else {
        if (!allocator_line_at(view->model, index - view->samples->total, &line))
            return;
        cell_string(row, memory_component_names[line.component]);
    }
    cell_instant(row, line.ns);
    cells_usage(row, line.usage);
    cell_stream(row, line.stream);
    cell_device(row, line.device);
}

int torch_memory_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Component",          "Timestamp(us)",    "Total Allocated(MB)",
                                         "Total Reserved(MB)", "Total Active(MB)", "Stream Ptr",
                                         "Device Type"};
    const struct memory_view *view = make_view(model, count_samples);
    if (!view)
        return -1;
    *table = (struct table){"memory_record",  titles,
                            COUNT_OF(titles), view->samples->total + allocator_line_count(model),
                            write_memory,     .context = view};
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
    cell_size(row, sample->reserved_bytes < 0 ? NO_VALUE : sample->reserved_bytes, MEGABYTE_BITS);
    cell_device(row, (int)device->id);
}

int torch_module_memory_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Component", "Timestamp(us)", "Total Reserved(MB)", "Device"};
    const struct device_rows *rows = device_rows_make(model, count_module_samples);
    if (!rows)
        return -1;
    *table = (struct table){"npu_module_mem", titles, COUNT_OF(titles), rows->total, write_module, .context = rows};
    return 0;
}
