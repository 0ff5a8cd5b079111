#include "parser/analysis/roofline.h"

#include <math.h>

#include "parser/analysis/report.h"
#include "parser/model/op_roles.h"

/* On real chips a task lasts 1 to 4 us longer than its cores run. */
static const double START_NS = 3000;
/* No maker's memory is this much faster than the usual one. */
static const double FASTEST_MEMORY = 1.6;
static const double COUNTING_SLACK = 1.05;

enum { FLOP_STATED = 1, BYTES_STATED = 2 };

bool op_has_roof(const struct model *model, const struct op *op)
{
    return op->flags & OP_COMPUTES && !op_is_on_aicpu(model, op);
}

/* A kernel that is being placed. */
struct placing {
    const struct model *model;
    const struct peaks *peaks;
    const struct op *op;
    const struct op_work *work;
    const struct readings *readings;
    unsigned stated_parts;
};

/* For one run. NAN without counters. */
static double mean_reading(const struct placing *placing, enum reading_kind reading)
{
    const double *at = placing->readings->at;
    return at[READ_RUNS] ? reading_total(placing->readings, reading) / at[READ_RUNS] : NAN;
}

static bool runs_on_cube(const struct placing *placing)
{
    const double *at = placing->readings->at;
    if (work_is_on_cube(placing->work) && placing->op->tensors[INPUTS].shapes != UNKNOWN_TEXT)
        return true;
    if (at[MULTIPLY_CYCLES] > 0.001 * at[CUBE_CYCLES])
        return true;
    if (!placing->peaks->has_two_sides)
        return work_is_on_cube(placing->work);
    if (at[READ_RUNS])
        return at[VECTOR_CYCLES] == 0 || (at[CUBE_CYCLES] > 0 && work_is_on_cube(placing->work));
    if (placing->op->core_type == UNKNOWN_TEXT)
        return work_is_on_cube(placing->work);
    return side_of_blocks(placing->model, placing->op, placing->peaks) == PMU_CUBE;
}

static enum peak compute_peak_of(const struct placing *placing)
{
    enum precision precision = placing->work->precision;
    if (runs_on_cube(placing))
        return PEAK_CUBE_FP16 + precision;
    return precision == PRECISION_FP32 || precision == PRECISION_HF32 ? PEAK_VECTOR_FP32 : PEAK_VECTOR_FP16;
}

static bool is_cube_peak(enum peak peak)
{
    return peak >= PEAK_CUBE_FP16 && peak <= PEAK_CUBE_INT4;
}

/* What the cube could have done in the cycles in which it was busy. NAN if they were not counted. */
static double busy_cycles_flop(const struct placing *placing, enum peak peak)
{
    double cycles = mean_reading(placing, MULTIPLY_CYCLES);
    if (!is_cube_peak(peak) || !(cycles > 0))
        return NAN;
    return cycles * placing->peaks->cube_flop_a_cycle[peak - PEAK_CUBE_FP16];
}

/* The tables do not record attention's mask, but a count that the cube cannot have done rules out that there is none.
 */
static void settle_mask(const struct placing *placing, struct placement *placement)
{
    double at_peak = placing->peaks->at[placement->compute_peak] * 1000 * placement->ns;
    double possible = COUNTING_SLACK * fmin(busy_cycles_flop(placing, placement->compute_peak), at_peak);
    if (placing->work->looks_causal || placement->flop > possible) {
        placement->flop *= placing->work->causal_share;
        placement->flop_source = "causal";
    }
    /* A window, or sequences that are shorter than their tensors. */
    if (placement->flop > possible)
        placement->flop = NAN;
}

static void find_flop(const struct placing *placing, struct placement *placement)
{
    placement->flop = placing->work->flop;
    placement->flop_source = "shapes";
    if (placing->stated_parts & FLOP_STATED)
        placement->flop_source = "flag";
    else if (work_is_attention(placing->work))
        settle_mask(placing, placement);
    if (isnan(placement->flop) && mean_reading(placing, COUNTED_FLOP) > 0) {
        placement->flop = mean_reading(placing, COUNTED_FLOP);
        placement->flop_source = "counters";
    }
    if (isnan(placement->flop)) {
        placement->flop = busy_cycles_flop(placing, placement->compute_peak);
        placement->flop_source = "cycles";
    }
    if (isnan(placement->flop))
        placement->flop_source = NULL;
}

/* What went between the cores and memory, the L2 cache included. NAN if no counter tells. */
static double counted_bytes(const struct placing *placing)
{
    double by_rate = mean_reading(placing, MOVED_RATE) / (placing->peaks->at[PEAK_MHZ] * 1e6);
    if (mean_reading(placing, MOVED_BYTES) > 0)
        return mean_reading(placing, MOVED_BYTES);
    if (by_rate > 0)
        return by_rate;
    return mean_reading(placing, L2_BYTES) > 0 ? mean_reading(placing, L2_BYTES) : NAN;
}

/* Tensors that are not well above the L2 cache's size may come from there, and real ones do. */
static enum peak memory_peak_for(const struct peaks *peaks, double bytes)
{
    return bytes <= 2 * peaks->at[PEAK_L2_SIZE] * 0x1p20 && !isnan(peaks->at[PEAK_L2]) ? PEAK_L2 : PEAK_MEMORY;
}

/* Gives the roof that those bytes are judged by. */
static enum peak find_bytes(const struct placing *placing, struct placement *placement)
{
    const struct peaks *peaks = placing->peaks;
    enum peak roof = memory_peak_for(peaks, placing->work->bytes);
    placement->bytes = placing->work->bytes;
    placement->bytes_source = placing->stated_parts & BYTES_STATED ? "flag" : "shapes";
    /* Then it touches only a part of its tensors. Without a figure for the cache, nothing is too fast. */
    bool is_impossible =
        !isnan(peaks->at[PEAK_L2]) && placement->bytes / placement->ns > FASTEST_MEMORY * peaks->at[roof];
    if (placing->stated_parts & BYTES_STATED || (!isnan(placement->bytes) && !is_impossible))
        return roof;
    placement->bytes = counted_bytes(placing);
    placement->bytes_source = isnan(placement->bytes) ? NULL : "counters";
    /* The counters also see what is read again, from the cache. */
    if (placement->bytes / placement->ns > peaks->at[PEAK_MEMORY] && !isnan(peaks->at[PEAK_L2]))
        return PEAK_L2;
    return memory_peak_for(peaks, placement->bytes);
}

/* Blocks run in waves of as many as there are cores. */
static double cores_of_blocks(uint32_t blocks, double cores)
{
    return blocks ? blocks / ceil(blocks / cores) : NAN;
}

/* The time for which cores of one side ran, summed over them. A lowered clock must not look like idle cores. */
static double core_ns_of(const struct placing *placing, enum pmu_side side)
{
    const double *at = placing->readings->at;
    double by_blocks = at[CORE_NS] * cores_of_blocks(placing->op->blocks, peak_cores(placing->peaks, side));
    if (at[CLOCK_CYCLES] > 0)
        return at[side] * at[READ_NS] / at[CLOCK_CYCLES];
    /* A table's core time was worked out with the clock in force. It is rounded, so it serves only if that was lower.
     */
    double by_cycles = 1000 * at[side] / placing->peaks->at[PEAK_MHZ];
    if (placing->model->pmu->is_recorded && side == leading_side(placing->readings) && by_blocks > 1.02 * by_cycles)
        return by_blocks;
    return by_cycles;
}

static void find_cores(const struct placing *placing, struct placement *placement)
{
    const struct peaks *peaks = placing->peaks;
    const double *at = placing->readings->at;
    if (!at[READ_NS]) {
        placement->side = side_of_blocks(placing->model, placing->op, peaks);
        if (placing->op->core_type == UNKNOWN_TEXT && peaks->has_two_sides && !is_cube_peak(placement->compute_peak))
            placement->side = PMU_VECTOR;
        placement->cores = peak_cores(peaks, placement->side);
        placement->cores_used = placement->cores_working = cores_of_blocks(placing->op->blocks, placement->cores);
        return;
    }
    /* A kernel on both sides is judged on the one that does its arithmetic. */
    placement->side = leading_side(placing->readings);
    if (at[VECTOR_CYCLES] > 0 && !is_cube_peak(placement->compute_peak))
        placement->side = PMU_VECTOR;
    placement->cores = peak_cores(peaks, placement->side);
    double ns = mean_reading(placing, READ_NS), used = core_ns_of(placing, placement->side) / at[READ_NS];
    double most = placement->cores;
    if (placing->op->blocks && placement->side == leading_side(placing->readings))
        most = fmin(most, placing->op->blocks);
    placement->cores_used = used > most ? most : used;
    double working = used * ns / fmax(ns - START_NS, ns / 3);
    placement->cores_working = working > most ? most : working;
}

struct placement roofline_place(const struct model *model, const struct roofline *roofline, uint32_t op,
                                const struct usage *usage, const struct readings *readings)
{
    const struct peaks *peaks = &roofline->peaks;
    const struct placing placing = {
        .model = model,
        .peaks = peaks,
        .op = &model->ops.at[op],
        .work = &roofline->works[op],
        .readings = readings,
        .stated_parts = roofline->stated_parts ? roofline->stated_parts[op] : 0,
    };
    struct placement placement = {
        .ns = (double)usage->total_ns / (double)usage->count,
        .compute_peak = compute_peak_of(&placing),
        .roof = PEAK_COUNT,
    };
    find_flop(&placing, &placement);
    enum peak memory_peak = find_bytes(&placing, &placement);
    find_cores(&placing, &placement);

    /* A TFLOP/s is 1,000 FLOP a nanosecond, and a GB/s one byte. */
    double compute_ns = placement.flop / (1000 * peaks->at[placement.compute_peak]);
    double memory_ns = placement.bytes / peaks->at[memory_peak];
    placement.compute_share = compute_ns / placement.ns;
    placement.memory_share = placement.bytes / peaks->at[PEAK_MEMORY] / placement.ns;
    placement.least_ns = fmax(compute_ns, memory_ns);
    if (placement.least_ns > 0)
        placement.roof = placement.least_ns == compute_ns ? placement.compute_peak : memory_peak;
    else
        placement.least_ns = NAN;
    return placement;
}

bool placement_is_at_roof(const struct placement *placement)
{
    return placement->compute_share >= AT_ROOF || placement->memory_share >= AT_ROOF;
}

bool placement_leaves_cores_idle(const struct placement *placement)
{
    return placement->cores > 1 && placement->cores_working <= 0.55 * placement->cores;
}

struct cube_total roofline_cube_total(const struct roofline *roofline, const struct tallies *tallies)
{
    const struct model *model = tallies->model;
    struct cube_total total = {.operators_ns = tallies->usage.total_ns};
    int64_t known_ns = 0, unknown_ns = 0;
    for (size_t i = 0; i < tallies->all.count; i++) {
        const struct op_tally *tally = &tallies->all.at[i];
        const struct readings *readings = tally_readings(tallies, i);
        bool is_product = work_is_on_cube(&roofline->works[tally->op]);
        if (!is_product && !readings->at[CUBE_CYCLES] && !roofline->stated_parts)
            continue;
        struct placement placement = roofline_place(model, roofline, tally->op, &tally->usage, readings);
        if (!is_cube_peak(placement.compute_peak) || !op_has_roof(model, &model->ops.at[tally->op]))
            continue;
        if (isfinite(placement.compute_share)) {
            total.flop += placement.flop * (double)tally->usage.count;
            total.least_ns += placement.compute_share * (double)tally->usage.total_ns;
            known_ns += tally->usage.total_ns;
        } else if (is_product) {
            unknown_ns += tally->usage.total_ns;
        }
    }
    if (!known_ns || unknown_ns > known_ns / 10)
        return (struct cube_total){0};
    return total;
}

/* The name of the longest kernel that is shown, among those without known work if there are any; or UNKNOWN_TEXT. */
static int find_custom_kernel(const struct report *report, string_id *name)
{
    const struct model *model = report->model;
    struct groups groups;
    if (groups_make(&groups, &report->tallies, NULL, BY_NAME))
        return -1;
    *name = UNKNOWN_TEXT;
    array_each(group, &groups.all) {
        if (!op_has_roof(model, &model->ops.at[group->op]))
            continue;
        bool is_unknown = isnan(report->roofline.works[group->op].flop);
        if (is_unknown || *name == UNKNOWN_TEXT)
            *name = group->key.name;
        if (is_unknown)
            break;
    }
    groups_free(&groups);
    return 0;
}

static bool is_meant(const struct model *model, const struct stated_work *stated, const struct op *op,
                     string_id custom_name)
{
    if (!stated->pattern)
        return custom_name != UNKNOWN_TEXT && op->name == custom_name;
    return name_matches(stated->pattern, model_text(model, op->name)) ||
           name_matches(stated->pattern, model_text(model, op_type(op)));
}

static int take_stated_work(struct report *report)
{
    const struct model *model = report->model;
    struct roofline *roofline = &report->roofline;
    string_id custom_name;
    roofline->stated_parts = store_alloc(model->store, model->ops.count + 1, sizeof *roofline->stated_parts);
    if (!roofline->stated_parts || find_custom_kernel(report, &custom_name))
        return -1;
    for (struct stated_work *stated = roofline->stated; stated < roofline->stated + roofline->stated_count; stated++) {
        array_each(tally, &report->all_tallies.all) {
            const struct op *op = &model->ops.at[tally->op];
            if (!is_meant(model, stated, op, custom_name) || !op_has_roof(model, op))
                continue;
            if (stated->is_bytes)
                roofline->works[tally->op].bytes = stated->amount;
            else
                roofline->works[tally->op].flop = stated->amount;
            roofline->stated_parts[tally->op] |= stated->is_bytes ? BYTES_STATED : FLOP_STATED;
            stated->is_used = true;
        }
    }
    return 0;
}

static const struct column peak_columns[] = {
    {"name", "Name", COLUMN_TEXT, 0},
    {"value", "Value", COLUMN_REAL, 0},
    {"unit", "Unit", COLUMN_TEXT, 0},
    {"source", "Source", COLUMN_TEXT, 0},
};
static const struct form peaks_form = {
    .key = "peaks",
    .title = "Peaks of one device",
    .when_empty = "nothing in the input tells the chip; give --peak mhz=N,cube_cores=N,memory=GB/s",
    COLUMNS(peak_columns)};

int ask_peaks(struct report *report)
{
    struct roofline *roofline = &report->roofline;
    const struct peaks *peaks = &roofline->peaks;
    peaks_find(&roofline->peaks, &report->all_tallies, roofline->given_peaks);
    roofline->works = works_make(report->model);
    if (!roofline->works || (roofline->stated_count && take_stated_work(report)))
        return -1;
    struct answer *answer = answer_for(&report->answers, &peaks_form);
    bool assumes = false;
    for (enum peak peak = 0; peak < PEAK_COUNT; peak++) {
        assumes |= peaks->sources[peak] == SOURCE_ASSUMED;
        if (peaks->sources[peak] != SOURCE_NONE)
            answer_row(answer, TEXT(peak_keys[peak]), REAL(peaks->at[peak]), TEXT(peak_units[peak]),
                       TEXT(peak_source_names[peaks->sources[peak]]));
    }
    if (assumes)
        answer_note(answer, "Assumed figures are those of the %s. --peak NAME=VALUE sets any of these.", peaks->part);
    return 0;
}
