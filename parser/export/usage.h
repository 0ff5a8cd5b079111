/* The tables and timeline parts of memory, marks, the AI CPU and the samplers, and what they share. */
#ifndef PARSER_EXPORT_USAGE_H
#define PARSER_EXPORT_USAGE_H

#include "parser/export/export.h"

table_maker npu_mem_table, npu_module_mem_table, memory_record_table, operator_memory_table, static_op_mem_table,
    memory_peak_table, memory_at_peak_table, memory_never_freed_table, fusion_op_table;
table_maker aicpu_table, dp_table, aicpu_mi_table, msprof_tx_table;
table_maker hbm_table, ddr_table, llc_table, pcie_table, hccs_table, cube_utilization_table, vector_utilization_table,
    soc_pmu_table, page_fault_table;
table_maker host_cpu_table, host_memory_table, host_disk_table, host_network_table, os_call_table, system_cpu_table,
    system_memory_table;

timeline_maker add_memory, add_user_marks, add_aicpu_phases, add_samples, add_os_calls;

static inline int table_set(struct table *table, struct table definition)
{
    *table = definition;
    return 0;
}
/* Fills in a table whose titles are an array. Yields 0. */
#define table_define(table, table_name, title_array, count, write, rows) \
    table_set(table, (struct table){table_name, title_array, COUNT_OF(title_array), count, write, .context = (rows)})

/* A table with a row for each element of an array of every device. */
static inline int device_table(const struct model *model, struct table *table,
                               size_t (*count)(const struct device *device), struct table definition)
{
    const struct device_rows *rows = device_rows_make(model, count);
    *table = definition;
    table->context = rows;
    table->row_count = rows ? rows->total : 0;
    return rows ? 0 : -1;
}
#define device_table_define(model, table, table_name, title_array, count, write) \
    device_table(model, table, count,                                            \
                 (struct table){table_name, title_array, COUNT_OF(title_array), .write_row = (write)})

/* Begins a row of such a table with its device's id. *index becomes the index within the device. */
static inline const struct device *device_row_begin(const struct table *table, size_t *index, struct row *row)
{
    const struct device *device = device_rows_find(table->context, index);
    cell_uint(row, device->id);
    return device;
}

/* The few rows of a table that sums up samples: a device's id or `host`, up to two labels, then numbers. */
enum { SUMMARY_VALUES = 64 };
struct summary_row {
    uint32_t device_id; /* NO_INDEX for the host */
    const char *labels[2];
    double values[SUMMARY_VALUES];
};
struct summary {
    enum decimals decimals;
    ARRAY(struct summary_row) rows;
};
/* Makes `table`, whose name and titles are set, an empty summary. NULL without memory. */
struct summary *summary_begin(const struct model *model, struct table *table, enum decimals decimals);
#define summary_define(model, table, table_name, title_array, decimals)                         \
    (*(table) = (struct table){table_name, title_array, .column_count = COUNT_OF(title_array)}, \
     summary_begin(model, table, decimals))
int summary_add(const struct model *model, struct table *table, const struct summary_row *row);

#endif
