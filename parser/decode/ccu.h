/*
 * The 950's collective communication units (CCU), one on each of its two compute dies: the instructions that they log,
 * and what the host says of those. Each decoder settles its record, and returns true if the record is to be used.
 */
#ifndef PARSER_DECODE_CCU_H
#define PARSER_DECODE_CCU_H

#include "parser/capture/reader.h"

enum { CCU_DIES = 2, CCU_CHANNELS = 128, CCU_RANKS = 16 };

/* The values of SAMPLER_CCU_CHANNEL: how many ticks a packet took. */
enum { CCU_MEAN_DELAY, CCU_LEAST_DELAY, CCU_MOST_DELAY, CCU_DELAYS };
enum { CCU_PACKET_BYTES = 4096 };

/* One instruction of a CCU's task: a wait for the signals of other ranks, or a group of loops that move data. */
struct ccu_mission {
    int64_t start_ns, end_ns;           /* of the wait if it is one, else of the loops */
    int64_t loop_start_ns, loop_end_ns; /* NO_TIME in a wait that names no loops */
    uint32_t task;
    uint16_t loop_instruction, wait_instruction;
    uint16_t signal_times[CCU_RANKS]; /* by rank: see ccu_signal_ns */
    uint8_t die, last_rank;           /* the rank whose signal ended the wait */
    bool is_wait;

    /* From other records. */
    uint8_t slowest_channel; /* of the wait's channels, the one with the highest mean delay so far */
    uint32_t slowest_delay;  /* in ticks; 0 if none is known */
    uint32_t description;    /* indexes the model's ccu_descriptions, or is NO_INDEX */
    uint16_t stream;
};

extern const struct record_format ccu_mission_format;
bool decode_ccu_mission(struct reader *reader, const uint8_t *record, struct ccu_mission *mission);
/* How long after the start of a wait a rank's signal came. */
int64_t ccu_signal_ns(const struct folder *folder, const struct ccu_mission *mission, unsigned rank);

struct ccu_description {
    uint64_t bytes;                       /* of loops */
    uint64_t channels[CCU_CHANNELS / 64]; /* a bit for each that it uses */
    uint32_t task, rank, mask;            /* the mask is a wait's */
    uint16_t stream, instruction;
    uint8_t die, reduction, input_type, output_type; /* the last three are HCCL's numbers, of loops */
    bool is_ambiguous;                               /* another rank of the process described the same ids */
};
enum { CCU_NO_REDUCTION = 255 };

bool decode_ccu_description(struct reader *reader, const uint8_t *record, bool is_wait,
                            struct ccu_description *description);

static inline bool ccu_uses_channel(const struct ccu_description *description, unsigned channel)
{
    return description->channels[channel / 64] >> channel % 64 & 1;
}

#endif
