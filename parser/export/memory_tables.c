/* The tables of device memory: samples, the graph engine's allocations, their peaks, and its plan. */
#include "common/sort.h"
#include "parser/export/usage.h"

static void cell_kilobytes(struct row *row, uint64_t bytes, enum decimals decimals)
{
    cell_real(row, (double)bytes / 1024, decimals);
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
    static const struct column columns[] = {
        COLUMN("Device_id", ID), COLUMN("event", TEXT),      COLUMN("ddr(KB)", REAL),
        COLUMN("hbm(KB)", REAL), COLUMN("memory(KB)", REAL), COLUMN("timestamp(us)", INSTANT),
    };
    *table = (struct table){.form = FORM("npu_mem", columns), .write_row = write_sample};
    return table_of_devices(model, table, count_samples);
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
    cell_string(row, text_or(name, "Unknown"));
    cell_instant(row, sample->ns);
    if (sample->reserved_bytes >= 0)
        cell_kilobytes(row, (uint64_t)sample->reserved_bytes, UP_TO_THREE_DECIMALS);
    else if (row_is_typed(row))
        cell_unknown(row);
    else
        cell_int(row, -1); /* frameworks read this column as a number */
    cell_npu(row, device->id);
}

int npu_module_mem_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),          COLUMN("Component", TEXT),
        COLUMN("Timestamp(us)", INSTANT), COLUMN("Total Reserved(KB)", REAL),
        COLUMN("Device", TEXT),
    };
    *table = (struct table){.form = FORM("npu_module_mem", columns), .write_row = write_module};
    return table_of_devices(model, table, count_modules);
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
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Component", TEXT),
        COLUMN("Timestamp(us)", INSTANT),
        COLUMN("Total Allocated(KB)", REAL),
        COLUMN("Total Reserved(KB)", REAL),
        COLUMN("Device", TEXT),
    };
    *table = (struct table){.form = FORM("memory_record", columns),
                            .row_count = model->memory.events.count,
                            .write_row = write_event,
                            .context = model->memory.events.at};
    return 0;
}

/* Some of the allocations, in the order of a table. */
struct listed {
    const struct allocation *allocation;
    uint64_t order;
};
DEFINE_SORT(sort_listed, struct listed, a->order < b->order)

/* `place` gives an allocation's order, or false to leave it out. */
static int list_allocations(const struct model *model, struct table *table,
                            bool (*place)(const struct model *model, const struct allocation *allocation,
                                          uint64_t *order))
{
    ARRAY(struct listed) list = {0};
    uint64_t order;
    array_each(allocation, &model->memory.allocations)
        if (place(model, allocation, &order) &&
            array_add(model->store, &list, (struct listed){.allocation = allocation, .order = order}))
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
    /* The vendor gives a block that was never released a duration of 0. */
    cell_duration(row, allocation->end_ns == NO_TIME ? 0 : allocation->end_ns - allocation->start_ns,
                  ONE_TO_THREE_DECIMALS);
    cells_totals(row, allocation->at_start);
    cells_totals(row, allocation->at_end);
    cell_npu(row, allocation->device_id);
}

/* The vendor writes a row when a block is released, and those that are left at the end. */
static bool by_release(const struct model *model, const struct allocation *allocation, uint64_t *order)
{
    (void)model;
    *order = allocation->fate == ALLOCATION_RELEASED ? allocation->last_event : NO_INDEX;
    return true;
}

int operator_memory_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Name", TEXT),
        COLUMN("Size(KB)", REAL),
        COLUMN("Allocation Time(us)", INSTANT),
        COLUMN("Duration(us)", TIME),
        COLUMN("Allocation Total Allocated(KB)", REAL),
        COLUMN("Allocation Total Reserved(KB)", REAL),
        COLUMN("Release Total Allocated(KB)", REAL),
        COLUMN("Release Total Reserved(KB)", REAL),
        COLUMN("Device", TEXT),
    };
    *table = (struct table){.form = FORM("operator_memory", columns), .write_row = write_allocation};
    return list_allocations(model, table, by_release);
}

/* Within a device, the largest first. */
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
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Name", TEXT),
        COLUMN("Size(KB)", REAL),
        COLUMN("Allocation Time(us)", INSTANT),
        COLUMN("Release Time(us)", INSTANT),
        COLUMN("Address", TEXT),
    };
    *table = (struct table){.form = FORM("memory_at_peak", columns), .write_row = write_at_peak};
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
    static const struct column columns[] = {
        COLUMN("Device_id", ID), COLUMN("Name", TEXT), COLUMN("Size(KB)", REAL), COLUMN("Allocation Time(us)", INSTANT),
        COLUMN("Address", TEXT),
    };
    *table = (struct table){.form = FORM("memory_never_freed", columns), .write_row = write_never_freed};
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
        cells_unknown(row, 2);
        return;
    }
    uint64_t blocks = 0, bytes = 0;
    array_each(allocation, &model->memory.allocations) {
        if (allocation_live_at(allocation, peak)) {
            blocks++;
            bytes += allocation->bytes;
        }
    }
    cell_uint(row, blocks);
    cell_kilobytes(row, bytes, ONE_TO_THREE_DECIMALS);
}

int memory_peak_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),          COLUMN("Measure", TEXT), COLUMN("Peak(KB)", REAL),
        COLUMN("Timestamp(us)", INSTANT), COLUMN("Op Name", TEXT), COLUMN("Live Blocks", COUNT),
        COLUMN("Live Size(KB)", REAL),
    };
    *table = (struct table){.form = FORM("memory_peak", columns),
                            .row_count = model->memory.peaks.count,
                            .write_row = write_peak,
                            .context = model};
    return 0;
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
    cell_exact_size(row, block->bytes, IN_KILOBYTES, UP_TO_THREE_DECIMALS);
}

int static_op_mem_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),  COLUMN("Op Name", TEXT),        COLUMN("Model Name", TEXT),
        COLUMN("Graph ID", ID),   COLUMN("Node Index Start", ID), COLUMN("Node Index End", ID),
        COLUMN("Size(KB)", REAL),
    };
    *table = (struct table){.form = FORM("static_op_mem", columns),
                            .row_count = model->memory.plan.count,
                            .write_row = write_planned,
                            .context = model};
    return 0;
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
        cell_exact_size(row, (int64_t)fusion->bytes[i], IN_KILOBYTES, ONE_TO_THREE_DECIMALS);
}

int fusion_op_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),           COLUMN("Model Name", TEXT),        COLUMN("Model ID", ID),
        COLUMN("Fusion Op", TEXT),         COLUMN("Original Ops", TEXT),      COLUMN("Memory Input(KB)", REAL),
        COLUMN("Memory Output(KB)", REAL), COLUMN("Memory Weight(KB)", REAL), COLUMN("Memory Workspace(KB)", REAL),
        COLUMN("Memory Total(KB)", REAL),
    };
    *table = (struct table){.form = FORM("fusion_op", columns),
                            .row_count = model->fusions.count,
                            .write_row = write_fusion,
                            .context = model};
    return 0;
}
