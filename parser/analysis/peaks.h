/* The most that a run's chip can do, and how each figure is known. */
#ifndef PARSER_ANALYSIS_PEAKS_H
#define PARSER_ANALYSIS_PEAKS_H

#include "parser/analysis/tallies.h"

/* Each with its key, which is stable and which --peak takes, and its unit. */
#define PEAKS(X)                             \
    X(MHZ, "mhz", "MHz")                     \
    X(CUBE_CORES, "cube_cores", "cores")     \
    X(VECTOR_CORES, "vector_cores", "cores") \
    X(CUBE_FP16, "cube_fp16", "TFLOP/s")     \
    X(CUBE_FP32, "cube_fp32", "TFLOP/s")     \
    X(CUBE_HF32, "cube_hf32", "TFLOP/s")     \
    X(CUBE_INT8, "cube_int8", "TFLOP/s")     \
    X(CUBE_INT4, "cube_int4", "TFLOP/s")     \
    X(VECTOR_FP16, "vector_fp16", "TFLOP/s") \
    X(VECTOR_FP32, "vector_fp32", "TFLOP/s") \
    X(MEMORY, "memory", "GB/s")              \
    X(L2, "l2", "GB/s")                      \
    X(L2_SIZE, "l2_size", "MiB")

#define X(name, key, unit) PEAK_##name,
enum peak { PEAKS(X) PEAK_COUNT };
#undef X
extern const char *const peak_keys[PEAK_COUNT], *const peak_units[PEAK_COUNT];

enum peak_source { SOURCE_NONE, SOURCE_FLAG, SOURCE_INPUT, SOURCE_COUNTERS, SOURCE_DERIVED, SOURCE_ASSUMED };
extern const char *const peak_source_names[SOURCE_ASSUMED + 1];

struct peaks {
    double at[PEAK_COUNT]; /* NAN if unknown */
    enum peak_source sources[PEAK_COUNT];
    const char *part;   /* the one whose figures are assumed; may be NULL */
    bool has_two_sides; /* cube and vector cores are apart */
    double cube_flop_a_cycle[PEAK_CUBE_INT4 - PEAK_CUBE_FP16 + 1];
};

/* `given` has the user's figures, and 0 for the others. */
void peaks_find(struct peaks *peaks, const struct tallies *tallies, const double given[PEAK_COUNT]);

static inline double peak_cores(const struct peaks *peaks, enum pmu_side side)
{
    return peaks->at[side == PMU_CUBE ? PEAK_CUBE_CORES : PEAK_VECTOR_CORES];
}

/* The side on which an op's blocks run, as far as its kind of core tells. */
enum pmu_side side_of_blocks(const struct model *model, const struct op *op, const struct peaks *peaks);

#endif
