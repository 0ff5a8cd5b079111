/* What a kernel's counters say, in the same terms for every chip and metric group, and summed over its runs. */
#ifndef PARSER_ANALYSIS_READINGS_H
#define PARSER_ANALYSIS_READINGS_H

#include <math.h>

#include "parser/model/pmu.h"

/* Cycles are summed over all cores. The first two are in the order of enum pmu_side. */
enum reading_kind {
    CUBE_CYCLES,
    VECTOR_CYCLES,
    READ_RUNS,       /* that have cycles; all sums are over these */
    READ_NS,         /* their time */
    CLOCK_CYCLES,    /* of one core in that time, where the input logs the clock */
    CORE_NS,         /* the time for which the leading side's cores ran */
    CUBE_LOADED_NS,  /* the time, weighted by cube_utilization */
    MULTIPLY_CYCLES, /* in which a cube multiplied */
    COUNTED_FLOP,    /* ArithmeticUtilization */
    MOVED_BYTES,     /* MemoryAccess */
    MOVED_RATE,      /* Memory: a core's bytes a second, times the cycles */
    L2_BYTES,        /* L2Cache */
    L2_HITS,
    L2_MISSES,
    L0_RATE,         /* MemoryL0: the same as MOVED_RATE */
    UB_RATE,         /* MemoryUB */
    CONFLICT_CYCLES, /* ResourceConflictRatio */
    READINGS,
};

struct readings {
    double at[READINGS];
    uint32_t unjoined_runs[READINGS]; /* of READ_RUNS: those that the pass with this reading gave nothing */
};

/* How the columns of a model's counters give the readings. */
struct reading_plan {
    size_t count;
    struct reading_term {
        size_t column;
        enum reading_kind reading;
        double factor;
    } terms[2 * PMU_COLUMNS];
    unsigned present; /* a bit for each reading that has a term */
};

void reading_plan_make(struct reading_plan *plan, const struct pmu_plan *pmu);
/* Those of one run, whose counters have these values. */
void readings_take(struct readings *readings, const struct reading_plan *plan, const struct model *model,
                   const struct device *device, const struct task *task, const struct pmu_values *values);

static inline void readings_add(struct readings *sum, const struct readings *part)
{
    for (enum reading_kind reading = 0; reading < READINGS; reading++) {
        sum->at[reading] += part->at[reading];
        sum->unjoined_runs[reading] += part->unjoined_runs[reading];
    }
}

/* The sum as it would be over all runs of a kernel, if those that lack the reading are like the others. */
static inline double reading_total(const struct readings *readings, enum reading_kind reading)
{
    double runs = readings->at[READ_RUNS], joined = runs - readings->unjoined_runs[reading];
    if (joined == runs)
        return readings->at[reading];
    return joined > 0 ? readings->at[reading] * runs / joined : NAN;
}

/* The cube leads a kernel that runs on both sides. A chip with one side counts everything as the cube's. */
static inline enum pmu_side leading_side(const struct readings *readings)
{
    return readings->at[CUBE_CYCLES] > 0 ? PMU_CUBE : PMU_VECTOR;
}

#endif
