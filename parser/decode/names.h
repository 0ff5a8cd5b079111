/* The names of the numbers in records. A function that returns a pointer gives NULL for a number that has none. */
#ifndef PARSER_DECODE_NAMES_H
#define PARSER_DECODE_NAMES_H

#include "common/text.h"
#include "parser/capture/chip.h"

enum { CORE_AI_CPU = 1, CORE_COMMUNICATION = 9 };
const char *core_type_name(uint32_t number);

/* Tensors are described in the numbers of CANN, or in those of one of two generations of MindSpore. */
enum tensor_enums { ENUMS_CANN, ENUMS_MINDSPORE_TEXT, ENUMS_MINDSPORE };
void add_data_type_name(struct text *text, enum tensor_enums enums, uint32_t number);
void add_format_name(struct text *text, enum tensor_enums enums, uint32_t number);

/* A task's device type is its SQE type, or DEVICE_TYPE_SUBTASK plus its subtask type. */
enum { DEVICE_TYPE_AI_CPU = 1, DEVICE_TYPE_SUBTASK = 64, DEVICE_TYPE_UNKNOWN = 127 };
/* Whether a task of this type is a kernel, on the AI cores or the AI CPU. */
bool device_type_is_kernel(const struct chip *chip, unsigned device_type);
const char *device_type_name(const struct chip *chip, unsigned device_type);

enum { COPY_OTHER = 65535 };
const char *copy_direction_name(uint32_t number);

enum hccl_list { HCCL_DATA_TYPE, HCCL_LINK_TYPE, HCCL_TRANSPORT_TYPE, HCCL_RDMA_TYPE, HCCL_REDUCTION, CCU_REDUCTION };
enum { RDMA_SEND_PAYLOAD = 1 };
const char *hccl_name(enum hccl_list list, uint32_t number);

/* The label of a level of host records, and its prefix in the timeline. */
const char *level_name(uint32_t level);
const char *level_prefix(uint32_t level);
const char *api_family_name(uint32_t family);

#endif
