/* What the shown runs of each op add up to on each device: the one pass over the operators that groupings share. */
#ifndef PARSER_ANALYSIS_TALLIES_H
#define PARSER_ANALYSIS_TALLIES_H

#include "parser/analysis/readings.h"

/* From this share of a peak, or of a pipe's time, a kernel is bound by it, as the vendor's and the field's tools say.
 */
#define AT_ROOF 0.8

enum pipe { PIPE_CUBE, PIPE_VECTOR, PIPE_SCALAR, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIXPIPE, PIPES };

struct usage {
    size_t count;
    int64_t total_ns;
    int64_t counted_ns;    /* of the runs that have counters */
    double busy_ns[PIPES]; /* of a pipe that both sides of a core have, the busier */
};

struct op_tally {
    uint32_t op, device_id;
    struct usage usage;
};

struct tallies {
    const struct model *model;
    ARRAY(struct op_tally) all;      /* by device, then first run */
    struct usage usage;              /* of all, without their pipes */
    unsigned pipes;                  /* a bit for each that is counted */
    ARRAY(struct readings) readings; /* beside `all`; empty without counters */
    unsigned present_readings;       /* a bit for each that the metric groups give */
};

static inline const struct readings *tally_readings(const struct tallies *tallies, size_t index)
{
    static const struct readings none;
    return tallies->readings.count ? &tallies->readings.at[index] : &none;
}

/* The pipes come with the other readings. */
enum tally_choice { WITH_PIPES = 1, WITH_FILTERED_ROWS = 2 };
/* `choices` has bits of that. In the model's store; -1 without memory. */
int tallies_make(struct tallies *tallies, const struct model *model, unsigned choices);

void usage_add(struct usage *sum, const struct usage *part);
/* NAN without counters. */
double usage_busy_percent(const struct usage *usage, enum pipe pipe);
/* The busiest pipe; PIPES without counters. */
enum pipe usage_limit(const struct usage *usage);
/* The pipe that is busy enough to be a bound, or PIPES. */
enum pipe usage_full_pipe(const struct usage *usage);
/* NULL for PIPES. */
const char *pipe_name(enum pipe pipe);

#endif
