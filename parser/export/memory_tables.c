#include "common/sort.h"
#include "parser/export/usage.h"

static void cell_kilobytes(struct row *row, uint64_t bytes, enum decimals decimals)
{
    cell_real(row, (double)bytes / 1024, decimals);
}

/* With all ten decimals that a number of kilobytes can have. */
static void cell_exact_kilobytes(struct row *row, int64_t bytes, bool keeps_point)
{
    uint64_t size = bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes, rest = size % 1024;
    char *cursor = cell_begin(row);
    *cursor = '-';
    cursor = put_uint(cursor + (bytes < 0), size / 1024);
    if (rest || keeps_point) {
        *cursor++ = '.';
        do
            *cursor++ = (char)('0' + rest * 10 / 1024);
        while ((rest = rest * 10 % 1024));
    }
    cell_end(row, cursor);
}

static void cell_npu(struct row *row, uint32_t device_id)
{
    char name[NUMBER_BYTES];
    *put_uint(put_literal(name, "NPU:"), device_id) = '\0';
    cell_string(row, name);
}

static void cell_address(struct row *row, uint64_t address)
{
    char text[NUMBER_BYTES];
    snprintf(text, sizeof text, "0x%llx", (unsigned long long)address);
    cell_string(row, text);
}

static void cells_totals(struct row *row, struct memory_totals totals)
{
    cell_kilobytes(row, totals.allocated_bytes, ONE_TO_THREE_DECIMALS);
    cell_kilobytes(row, totals.reserved_bytes, ONE_TO_THREE_DECIMALS);
}

static size_t count_samples(const struct device *device)
{
    return device->memory.samples.count;
}

static void write_sample(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_row_begin(table, &index, row);
    const struct memory_sample *sample = &device->memory.samples.at[index];
    cell_string(row, memory_scope_name(sample->scope));
    cell_kilobytes(row, sample->ddr_bytes, UP_TO_THREE_DECIMALS);
    cell_kilobytes(row, sample->hbm_bytes, UP_TO_THREE_DECIMALS);
    cell_kilobytes(row, sample->ddr_bytes + sample->hbm_bytes, UP_TO_THREE_DECIMALS);
    cell_instant(row, sample->ns);
}

int npu_mem_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "event", "ddr(KB)", "hbm(KB)", "memory(KB)", "timestamp(us)"};
    return device_table_define(model, table, "npu_mem", titles, count_samples, write_sample);
}

static size_t count_modules(const struct device *device)
{
    return device->memory.modules.count;
}

static void write_module(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_row_begin(table, &index, row);
    const struct module_sample *sample = &device->memory.modules.at[index];
    const char *name = memory_module_name(sample->module);
    cell_string(row, name ? name : "Unknown");
    cell_instant(row, sample->ns);
    if (sample->reserved_bytes < 0)
        cell_int(row, -1); /* frameworks read this column as a number */
    else
        cell_kilobytes(row, (uint64_t)sample->reserved_bytes, UP_TO_THREE_DECIMALS);
    cell_npu(row, device->id);
}

int npu_module_mem_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Component", "Timestamp(us)", "Total Reserved(KB)", "Device"};
    return device_table_define(model, table, "npu_module_mem", titles, count_modules, write_module);
}

static void write_event(const struct table *table, size_t index, struct row *row)
{
    const struct memory_event *event = (const struct memory_event *)table->context + index;
    cell_uint(row, event->device_id);
    cell_string(row, "GE");
    cell_instant(row, event->ns);
    cells_totals(row, event->totals);
    cell_npu(row, event->device_id);
}

int memory_record_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id",           "Component",          "Timestamp(us)",
                                         "Total Allocated(KB)", "Total Reserved(KB)", "Device"};
    return table_define(table, "memory_record", titles, model->memory.events.count, write_event,
                        model->memory.events.at);
}

/* Some of the allocations, in the order of a table. */
struct listed {
    const struct allocation *allocation;
    uint64_t order;
};
typedef ARRAY(struct listed) listed_array;
DEFINE_SORT(sort_listed, struct listed, a->order < b->order)

/* `place` gives an allocation's order, or false to leave it out. */
static int list_allocations(const struct model *model, struct table *table,
                            bool (*place)(const struct model *model, const struct allocation *allocation,
                                          uint64_t *order))
{
    listed_array list = {0};
    uint64_t order;
    array_each(allocation, &model->memory.allocations)
        if (place(model, allocation, &order) && array_add(model->store, &list, (struct listed){allocation, order}))
            return -1;
    table->context = list.at;
    table->row_count = list.count;
    return sort_listed(model->store, list.at, list.count);
}

static const struct allocation *allocation_row_begin(const struct table *table, size_t index, struct row *row)
{
    const struct allocation *allocation = ((const struct listed *)table->context)[index].allocation;
    cell_uint(row, allocation->device_id);
    cell_text(row, allocation->op_name);
    cell_kilobytes(row, allocation->bytes, ONE_TO_THREE_DECIMALS);
    cell_instant(row, allocation->start_ns);
    return allocation;
}

static void write_allocation(const struct table *table, size_t index, struct row *row)
{
    const struct allocation *allocation = allocation_row_begin(table, index, row);
    cell_duration(row, allocation->end_ns == NO_TIME ? 0 : allocation->end_ns - allocation->start_ns,
                  ONE_TO_THREE_DECIMALS);
    cells_totals(row, allocation->at_start);
    cells_totals(row, allocation->at_end);
    cell_npu(row, allocation->device_id);
}

static bool by_release(const struct model *model, const struct allocation *allocation, uint64_t *order)
{
    (void)model;
    *order = allocation->fate == ALLOCATION_RELEASED ? allocation->last_event : NO_INDEX;
    return true;
}

int operator_memory_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id",
                                         "Name",
                                         "Size(KB)",
                                         "Allocation Time(us)",
                                         "Duration(us)",
                                         "Allocation Total Allocated(KB)",
                                         "Allocation Total Reserved(KB)",
                                         "Release Total Allocated(KB)",
                                         "Release Total Reserved(KB)",
                                         "Device"};
    table_define(table, "operator_memory", titles, 0, write_allocation, model);
    return list_allocations(model, table, by_release);
}

static uint64_t by_device_and_size(const struct allocation *allocation)
{
    return ((uint64_t)(allocation->device_id + 1) << MEMORY_SIZE_BITS) - allocation->bytes;
}

static bool if_live_at_peak(const struct model *model, const struct allocation *allocation, uint64_t *order)
{
    const struct memory_peak *peak = memory_peak_find(model, allocation->device_id, PEAK_ALLOCATED);
    *order = by_device_and_size(allocation);
    return peak && allocation_live_at(allocation, peak);
}

static void write_at_peak(const struct table *table, size_t index, struct row *row)
{
    const struct allocation *allocation = allocation_row_begin(table, index, row);
    cell_instant(row, allocation->end_ns);
    cell_address(row, allocation->address);
}

int memory_at_peak_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id",        "Name",   "Size(KB)", "Allocation Time(us)",
                                         "Release Time(us)", "Address"};
    table_define(table, "memory_at_peak", titles, 0, write_at_peak, model);
    return list_allocations(model, table, if_live_at_peak);
}

static bool if_never_freed(const struct model *model, const struct allocation *allocation, uint64_t *order)
{
    (void)model;
    *order = by_device_and_size(allocation);
    return allocation->fate == ALLOCATION_NEVER_FREED;
}

static void write_never_freed(const struct table *table, size_t index, struct row *row)
{
    cell_address(row, allocation_row_begin(table, index, row)->address);
}

int memory_never_freed_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Name", "Size(KB)", "Allocation Time(us)", "Address"};
    table_define(table, "memory_never_freed", titles, 0, write_never_freed, model);
    return list_allocations(model, table, if_never_freed);
}

static void write_peak(const struct table *table, size_t index, struct row *row)
{
    const struct model *model = table->context;
    const struct memory_peak *peak = &model->memory.peaks.at[index];
    cell_uint(row, peak->device_id);
    cell_string(row, memory_peak_name(peak->kind));
    cell_kilobytes(row, peak->bytes, ONE_TO_THREE_DECIMALS);
    cell_instant(row, peak->ns);
    cell_text(row, peak->op_name);
    if (peak->event == NO_INDEX) {
        cell_unknown(row);
        cell_unknown(row);
        return;
    }
    uint64_t blocks = 0, bytes = 0;
    array_each(allocation, &model->memory.allocations) {
        blocks += allocation_live_at(allocation, peak);
        bytes += allocation_live_at(allocation, peak) ? allocation->bytes : 0;
    }
    cell_uint(row, blocks);
    cell_kilobytes(row, bytes, ONE_TO_THREE_DECIMALS);
}

int memory_peak_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Measure",     "Peak(KB)",     "Timestamp(us)",
                                         "Op Name",   "Live Blocks", "Live Size(KB)"};
    return table_define(table, "memory_peak", titles, model->memory.peaks.count, write_peak, model);
}

static void write_planned(const struct table *table, size_t index, struct row *row)
{
    const struct planned_block *block = &((const struct model *)table->context)->memory.plan.at[index];
    cell_string(row, "host");
    cell_text(row, block->op_name);
    cell_text(row, block->model_name);
    cell_uint(row, block->graph_id);
    cell_uint(row, block->first_node);
    cell_uint(row, block->last_node);
    cell_exact_kilobytes(row, block->bytes, false);
}

int static_op_mem_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id",        "Op Name",        "Model Name", "Graph ID",
                                         "Node Index Start", "Node Index End", "Size(KB)"};
    return table_define(table, "static_op_mem", titles, model->memory.plan.count, write_planned, model);
}

static void write_fusion(const struct table *table, size_t index, struct row *row)
{
    const struct model *model = table->context;
    const struct fusion *fusion = &model->fusions.at[index];
    uint32_t model_name = map_get(&model->model_names, fusion->model_id);
    cell_string(row, "host");
    cell_text(row, model_name == NO_INDEX ? UNKNOWN_TEXT : model_name);
    cell_uint(row, fusion->model_id);
    cell_text(row, fusion->name);
    cell_text(row, fusion->originals);
    for (size_t i = 0; i < FUSION_SIZES; i++)
        cell_exact_kilobytes(row, (int64_t)fusion->bytes[i], true);
}

int fusion_op_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id",         "Model Name",        "Model ID",
                                         "Fusion Op",         "Original Ops",      "Memory Input(KB)",
                                         "Memory Output(KB)", "Memory Weight(KB)", "Memory Workspace(KB)",
                                         "Memory Total(KB)"};
    return table_define(table, "fusion_op", titles, model->fusions.count, write_fusion, model);
}
