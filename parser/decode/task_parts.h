/*
 * What the 950 logs of the inside of tasks: the parts of a fusion task, which runs on several kinds of engine at once;
 * the blocks of a kernel; and the pipes of some AI cores.
 */
#ifndef PARSER_DECODE_TASK_PARTS_H
#define PARSER_DECODE_TASK_PARTS_H

#include "common/strings.h"
#include "parser/decode/device.h"

enum fusion_engine { FUSION_UNKNOWN, FUSION_CPU, FUSION_AI_CPU, FUSION_AI_CORE, FUSION_CCU_DIE0, FUSION_CCU_DIE1 };

struct fusion_part {
    int64_t start_ns, end_ns;
    uint32_t task;
    uint16_t accelerator;
    uint8_t engine; /* an enum fusion_engine */
    uint8_t mission, device_type;
};

/* One record of a part, whose two times are the record's. */
struct fusion_event {
    struct fusion_part part;
    uint64_t losses; /* the reader's */
    bool is_end;
};

struct block_run {
    int64_t start_ns, end_ns;
    uint32_t task;
    uint8_t side; /* an enum pmu_side */
    uint8_t core;
};

/* Of a task's blocks on each side, those that started first and last. A side without any has NO_TIME. */
struct outer_blocks {
    int64_t start_ns; /* of the task */
    struct block_run earliest[PMU_SIDES], latest[PMU_SIDES];
    string_id title;
    uint16_t stream;
};

/* In order: scalar, vector, cube, MTE1, MTE2, MTE3 and the fixpipe. */
enum { CORE_PIPES = 7 };

/* A traced group has a cube core and two vector cores. */
enum { GROUP_CORES = 3, TRACED_GROUPS = 64, NO_CHECKPOINT = UINT16_MAX };
extern const char *const group_core_names[GROUP_CORES];

/* A time in which a pipe was busy, or the instant at which it passed a checkpoint of the kernel. */
struct pipe_span {
    int64_t start_ns, end_ns;
    uint16_t block, checkpoint;
    uint8_t core; /* its group times GROUP_CORES, plus its place in the group */
    uint8_t pipe; /* below CORE_PIPES */
};
typedef ARRAY(struct pipe_span) pipe_span_array;

struct task_parts {
    ARRAY(struct fusion_part) fusions; /* by start */
    ARRAY(struct outer_blocks) blocks;
    pipe_span_array pipes; /* by core, then by end */
};

/* The 950's task log and counter stream hold these two kinds too. Their decoders settle the record. */
enum { KIND_FUSION_START = 22, KIND_FUSION_END = 23, KIND_BLOCK_RUN = 41 };

static inline bool is_fusion_event(const uint8_t *record)
{
    unsigned kind = record[0] & STARS_KIND_MASK;
    return kind == KIND_FUSION_START || kind == KIND_FUSION_END;
}
bool decode_fusion_event(struct reader *reader, const uint8_t *record, struct fusion_event *event);

static inline bool is_block_run(const uint8_t *record)
{
    return (record[0] & STARS_KIND_MASK) == KIND_BLOCK_RUN;
}
bool decode_block_run(struct reader *reader, const uint8_t *record, struct block_run *block);

/* Reads the instruction traces of a folder. -1 without memory. */
int decode_pipes(struct folder *folder, pipe_span_array *spans);

#endif
