/* The stages that build the model of memory, marks, the AI CPU and the samplers. load.c gives their order. */
#ifndef PARSER_MODEL_USAGE_H
#define PARSER_MODEL_USAGE_H

#include "parser/model/load.h"

model_stage read_memory_events, read_user_marks, read_fusions, read_host_samples, read_aicpu_groups;
device_stage read_samples, read_aicpu, name_aicpu_runs, join_aicpu_collectives;
model_stage make_device_ranges;
model_stage read_ccu_descriptions, read_dpu_tasks;
device_stage read_ccu_missions, read_task_parts, find_outer_blocks;

#endif
