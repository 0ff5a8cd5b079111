/* The bits of the start command, which tell CANN's components what to report. */
#ifndef COLLECTOR_SWITCHES_H
#define COLLECTOR_SWITCHES_H

#include <stdint.h>

enum {
    SWITCH_ACL_CALLS = 0x1,
    SWITCH_LEVEL_1 = 0x2,
    SWITCH_AI_CORE = 0x4,
    SWITCH_AI_CPU = 0x8,
    SWITCH_L2_CACHE = 0x10,
    SWITCH_HCCL = 0x20,
    SWITCH_TRAINING = 0x40,
    SWITCH_MARKS = 0x80,
    SWITCH_RUNTIME_CALLS = 0x100,
    SWITCH_GE_LEVEL_0 = 0x200,
    SWITCH_FIRMWARE = 0x400,
    SWITCH_LEVEL_0 = 0x800,
    SWITCH_TASK_MEMORY = 0x1000,
    SWITCH_LEVEL_2 = 0x2000,
    SWITCH_LEVEL_3 = 0x8000,
    SWITCH_INSTRUCTIONS = 0x800000,
    SWITCH_GE_LEVEL_1 = 0x1000000,
    SWITCH_TASK_TRACK = 0x4000000, /* without it no device task can be named */
    SWITCH_VECTOR_CORE = 0x20000000,
};

#define SWITCH_TYPE_FILTER (UINT64_C(1) << 33)
#define SWITCH_SHAPES (UINT64_C(1) << 35)
/* Operator details, AI CPU models and model loads: every start of the vendor's has them. */
#define SWITCHES_ALWAYS UINT64_C(0xC000000080000000)

/* In the command's second word. */
#define HIGH_SWITCH_AI_CPU_CHANNEL (UINT64_C(1) << 48)

#endif
