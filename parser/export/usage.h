/* The tables and timeline parts of memory, marks, the AI CPU and the samplers, and what they share. */
#ifndef PARSER_EXPORT_USAGE_H
#define PARSER_EXPORT_USAGE_H

#include "parser/export/export.h"

table_maker npu_mem_table, npu_module_mem_table, memory_record_table, operator_memory_table, static_op_mem_table,
    memory_peak_table, memory_at_peak_table, memory_never_freed_table, fusion_op_table;
table_maker aicpu_table, dp_table, aicpu_mi_table, msprof_tx_table;
table_maker hbm_table, ddr_table, llc_table, pcie_table, hccs_table, cube_utilization_table, vector_utilization_table,
    soc_pmu_table, page_fault_table;
table_maker nic_table, roce_table, media_table, process_cpu_table, process_memory_table, ai_cpu_event_table,
    control_cpu_event_table, scheduler_cpu_event_table, ai_cpu_function_table, control_cpu_function_table,
    scheduler_cpu_function_table;
table_maker ub_table, ccu_mission_table, ccu_channel_table;
table_maker host_cpu_table, host_memory_table, host_disk_table, host_network_table, os_call_table, system_cpu_table,
    system_memory_table;

timeline_maker add_memory, add_user_marks, add_aicpu_phases, add_samples, add_os_calls;
timeline_maker add_voltages, add_ccu_missions, add_task_parts, add_dpu_tasks;

/* The few rows of a table that sums up samples: a device's id or `host`, up to two labels, then numbers. */
enum { SUMMARY_VALUES = 64 };
struct summary_row {
    uint32_t device_id; /* NO_INDEX for the host */
    const char *labels[2];
    double values[SUMMARY_VALUES];
};
/* Makes `table` an empty summary. */
int summary_begin(const struct model *model, struct table *table, struct form form, enum decimals decimals);
int summary_add(const struct model *model, struct table *table, const struct summary_row *row);

#endif
