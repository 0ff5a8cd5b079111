/*
 * Compute peaks follow from the cores and the clock. A capture states both, and a table's counters reveal them. No
 * input names the part or its memory, so bandwidths are those of the known part that fits best.
 */
#include "parser/analysis/peaks.h"

#include <math.h>

#define X(name, key, unit) key,
const char *const peak_keys[PEAK_COUNT] = {PEAKS(X)};
#undef X
#define X(name, key, unit) unit,
const char *const peak_units[PEAK_COUNT] = {PEAKS(X)};
#undef X
const char *const peak_source_names[] = {
    [SOURCE_FLAG] = "flag",       [SOURCE_INPUT] = "input",     [SOURCE_COUNTERS] = "counters",
    [SOURCE_DERIVED] = "derived", [SOURCE_ASSUMED] = "assumed",
};

/*
 * The vendor's figures, with the usual memory; 0 where it gives none. Within a family the smallest is first: it is
 * assumed when nothing speaks for another, so that no core is called idle that may not exist.
 */
static const struct part {
    const char *name;
    enum pmu_family family;
    double cube_cores, vector_cores, mhz, memory_rate, l2_rate, l2_mib;
} parts[] = {
    /* clang-format off */
    {"910B4",       PMU_910B, 20, 40, 1650,  800, 4000,  96},
    {"910B3",       PMU_910B, 20, 40, 1800, 1750, 7780, 192},
    {"910_9362",    PMU_910B, 20, 40, 1500, 1760, 8000, 168},
    {"910B2",       PMU_910B, 24, 48, 1800, 1750, 7780, 192},
    {"910B1",       PMU_910B, 24, 48, 1850, 1800, 8000, 192},
    {"950PR_957x",  PMU_950,  28, 56, 1650, 1600, 8800, 112},
    {"950PR_958x",  PMU_950,  32, 64, 1650, 1600, 8800, 128},
    {"950PR_9599",  PMU_950,  36, 72, 1800, 1600, 8800, 128},
    {"910A",        PMU_910,  32, 32, 1000, 1000,    0,  32},
    {"910ProA",     PMU_910,  32, 32, 1100, 1000,    0,  32},
    {"910PremiumA", PMU_910,  32, 32, 1220, 1000,    0,  32},
    {"910ProB",     PMU_910,  30, 30, 1150, 1000,    0,  32},
    {"310P3",       PMU_310P,  8,  8, 1060,  204,    0,  16},
    {"310P1",       PMU_310P, 10, 10, 1060,  204,    0,  16},
    {"310B1",       PMU_310B,  1,  1, 1250,    0,    0,   4},
    /* clang-format on */
};

/* Counters are rounded in tables, and a core's cycles may reach a little beyond its task. */
static const double CLOSE = 0.01, CYCLES_SLACK = 1.1;

static bool is_close(double a, double b)
{
    return fabs(a - b) <= CLOSE * b;
}

static void offer(struct peaks *peaks, enum peak peak, double value, enum peak_source source)
{
    if (peaks->sources[peak] == SOURCE_NONE && value > 0 && isfinite(value)) {
        peaks->at[peak] = value;
        peaks->sources[peak] = source;
    }
}

static bool family_has_two_sides(enum pmu_family family)
{
    return family == PMU_910B || family == PMU_950;
}

static bool shows_two_sides(const struct model *model)
{
    if (model->capture.chip)
        return model->capture.chip->has_two_pmu_sides;
    for (size_t i = 0; model->pmu && i < model->pmu->count; i++)
        if (model->pmu->columns[i].side == PMU_VECTOR)
            return true;
    /* Without counters nothing tells, and most chips in use have two. */
    return !model->pmu;
}

enum pmu_side side_of_blocks(const struct model *model, const struct op *op, const struct peaks *peaks)
{
    const char *core = model_text(model, op->core_type);
    bool is_vector = strcmp(core, "AI_VECTOR_CORE") == 0 || strcmp(core, "MIX_AIV") == 0;
    return is_vector && peaks->has_two_sides ? PMU_VECTOR : PMU_CUBE;
}

static void take_stated(struct peaks *peaks, const struct model *model)
{
    struct cores cores = model_cores(model);
    offer(peaks, PEAK_MHZ, cores.mhz, SOURCE_INPUT);
    offer(peaks, PEAK_CUBE_CORES, cores.cube, SOURCE_INPUT);
    if (peaks->has_two_sides)
        offer(peaks, PEAK_VECTOR_CORES, cores.vector, SOURCE_INPUT);
    array_each(device, &model->devices) {
        uint32_t highest_mhz = 0;
        array_each(frequency, &device->frequencies)
            highest_mhz = MAX(highest_mhz, frequency->mhz);
        offer(peaks, PEAK_MHZ, highest_mhz, SOURCE_INPUT);
    }
}

/* What the kernels show of the chip. */
struct clues {
    double mhz;                          /* 0 if none tells */
    double cube_cycles_a_us;             /* of all cube cores together, or NAN */
    double most_cycles_a_us[PMU_SIDES];  /* that a kernel counted */
    int64_t filling_ns[COUNT_OF(parts)]; /* of kernels with as many blocks as that part has cores */
};

/*
 * A table's core time is the cycles over the clock and the blocks, times the waves in which those run. So the highest
 * quotient is the clock. Its three decimals spoil that for a short kernel, which the rounding makes up for.
 */
static double clock_of(const struct op *op, const struct readings *readings)
{
    enum { STEP_MHZ = 10, SHORTEST_NS = 300 };
    const double *at = readings->at;
    if (!op->blocks || !at[READ_RUNS] || at[CORE_NS] < SHORTEST_NS * at[READ_RUNS])
        return 0;
    return STEP_MHZ * round(1000 * at[leading_side(readings)] / (at[CORE_NS] * op->blocks) / STEP_MHZ);
}

static void gather_clues(struct clues *clues, const struct tallies *tallies, const struct peaks *peaks)
{
    const struct model *model = tallies->model;
    double cube_cycles = 0, loaded_ns = 0;
    for (size_t i = 0; i < tallies->all.count; i++) {
        const struct op *op = &model->ops.at[tallies->all.at[i].op];
        const struct readings *readings = tally_readings(tallies, i);
        enum pmu_side block_side = side_of_blocks(model, op, peaks);
        for (size_t k = 0; k < COUNT_OF(parts); k++)
            if (op->blocks == (block_side == PMU_CUBE ? parts[k].cube_cores : parts[k].vector_cores))
                clues->filling_ns[k] += tallies->all.at[i].usage.total_ns;
        if (!readings->at[READ_NS])
            continue;
        clues->mhz = fmax(clues->mhz, clock_of(op, readings));
        for (enum pmu_side side = 0; side < PMU_SIDES; side++)
            clues->most_cycles_a_us[side] =
                fmax(clues->most_cycles_a_us[side], 1000 * readings->at[side] / readings->at[READ_NS]);
        if (readings->at[CUBE_LOADED_NS] > 0) {
            cube_cycles += readings->at[CUBE_CYCLES];
            loaded_ns += readings->at[CUBE_LOADED_NS];
        }
    }
    /* cube_utilization is the cycles over what all cube cores count in the task's time. */
    clues->cube_cycles_a_us = loaded_ns > 0 ? 1000 * cube_cycles / loaded_ns : NAN;
}

/* Negative if the run cannot have been on this part; else more for a better fit. */
static int fit_of(const struct part *part, const struct model *model, const struct peaks *peaks,
                  const struct clues *clues)
{
    const struct chip *chip = model->capture.chip;
    bool has_clock = is_close(peaks->at[PEAK_MHZ], part->mhz);
    if (chip ? chip->pmu != part->family : family_has_two_sides(part->family) != peaks->has_two_sides)
        return -1;
    /* The families with one side are too unlike to guess among, and without counters it may be any. */
    if (!chip && (!peaks->has_two_sides || !model->pmu) && !has_clock)
        return -1;
    bool has_cores = peaks->at[PEAK_CUBE_CORES] == part->cube_cores;
    bool has_capacity = is_close(clues->cube_cycles_a_us, part->cube_cores * part->mhz);
    bool is_large_enough = clues->most_cycles_a_us[PMU_CUBE] <= CYCLES_SLACK * part->cube_cores * part->mhz &&
                           clues->most_cycles_a_us[PMU_VECTOR] <= CYCLES_SLACK * part->vector_cores * part->mhz;
    return 8 * has_cores + 4 * has_capacity + 2 * is_large_enough + has_clock;
}

/* NULL if none fits. */
static const struct part *choose_part(const struct model *model, const struct peaks *peaks, const struct clues *clues)
{
    size_t best = 0;
    int best_fit = -1;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        int fit = fit_of(&parts[i], model, peaks, clues);
        bool fills_more = parts[i].family == parts[best].family && clues->filling_ns[i] > clues->filling_ns[best];
        if (fit > best_fit || (fit == best_fit && fills_more)) {
            best = i;
            best_fit = fit;
        }
    }
    return best_fit < 0 ? NULL : &parts[best];
}

static void take_part(struct peaks *peaks, const struct part *part)
{
    peaks->part = part->name;
    offer(peaks, PEAK_MHZ, part->mhz, SOURCE_ASSUMED);
    offer(peaks, PEAK_CUBE_CORES, part->cube_cores, SOURCE_ASSUMED);
    offer(peaks, PEAK_MEMORY, part->memory_rate, SOURCE_ASSUMED);
    offer(peaks, PEAK_L2, part->l2_rate, SOURCE_ASSUMED);
    offer(peaks, PEAK_L2_SIZE, part->l2_mib, SOURCE_ASSUMED);
}

/*
 * A cube multiplies two tiles of 16 by 16 halves in a cycle, and a vector core works on 256 bytes. The vendor gives no
 * rate for FP32 and HF32 on the 910B; real convolutions in HF32 reach 4,030 operations in a busy cycle.
 */
static void derive_rates(struct peaks *peaks, bool is_950)
{
    const double cube_flop[] = {8192, is_950 ? 4096 : 2048, 4096, 16384, 32768}, vector_flop[] = {128, 64};
    double cycles_a_ps = peaks->at[PEAK_MHZ] / 1e6;
    offer(peaks, PEAK_VECTOR_CORES, peaks->at[PEAK_CUBE_CORES] * (peaks->has_two_sides ? 2 : 1), SOURCE_DERIVED);
    for (size_t i = 0; i < COUNT_OF(cube_flop); i++) {
        peaks->cube_flop_a_cycle[i] = cube_flop[i];
        offer(peaks, PEAK_CUBE_FP16 + i, peaks->at[PEAK_CUBE_CORES] * cycles_a_ps * cube_flop[i], SOURCE_DERIVED);
    }
    for (size_t i = 0; i < COUNT_OF(vector_flop); i++)
        offer(peaks, PEAK_VECTOR_FP16 + i, peaks->at[PEAK_VECTOR_CORES] * cycles_a_ps * vector_flop[i], SOURCE_DERIVED);
}

void peaks_find(struct peaks *peaks, const struct tallies *tallies, const double given[PEAK_COUNT])
{
    const struct model *model = tallies->model;
    struct clues clues = {.cube_cycles_a_us = NAN};
    *peaks = (struct peaks){.has_two_sides = shows_two_sides(model)};
    for (enum peak peak = 0; peak < PEAK_COUNT; peak++) {
        peaks->at[peak] = NAN;
        offer(peaks, peak, given[peak], SOURCE_FLAG);
    }
    take_stated(peaks, model);
    if (isnan(peaks->at[PEAK_MHZ]) || isnan(peaks->at[PEAK_CUBE_CORES]))
        gather_clues(&clues, tallies, peaks);
    /* No chip is as slow as this. Then every kernel ran in several waves, and the quotient is a fraction of the clock.
     */
    enum { SLOWEST_MHZ = 950 };
    if (clues.mhz >= SLOWEST_MHZ)
        offer(peaks, PEAK_MHZ, clues.mhz, SOURCE_COUNTERS);
    double cores = clues.cube_cycles_a_us / peaks->at[PEAK_MHZ];
    if (is_close(cores, round(cores)))
        offer(peaks, PEAK_CUBE_CORES, round(cores), SOURCE_COUNTERS);
    const struct part *part = choose_part(model, peaks, &clues);
    if (part && is_close(clues.cube_cycles_a_us, part->cube_cores * part->mhz)) {
        offer(peaks, PEAK_MHZ, part->mhz, SOURCE_COUNTERS);
        offer(peaks, PEAK_CUBE_CORES, part->cube_cores, SOURCE_COUNTERS);
    }
    if (part)
        take_part(peaks, part);
    derive_rates(peaks, part && part->family == PMU_950);
}
