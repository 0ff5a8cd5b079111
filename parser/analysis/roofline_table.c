/* The roofline section: a row for each kernel and shape. */
#include "common/sort.h"
#include "parser/analysis/report.h"

static const struct column roofline_columns[] = {
    {"type", "Type", COLUMN_TEXT, 0},
    {"name", "Name", COLUMN_TEXT, COLUMN_DETAIL},
    {"shapes", "Input shapes", COLUMN_TEXT, 0},
    {"data_types", "Data types", COLUMN_TEXT, COLUMN_DETAIL},
    {"count", "Count", COLUMN_COUNT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},
    {"mean_us", "Mean", COLUMN_TIME, COLUMN_DETAIL},
    {"flop", "FLOP a run", COLUMN_COUNT, COLUMN_DETAIL},
    {"bytes", "Bytes a run", COLUMN_BYTES, COLUMN_DETAIL},
    {"intensity", "FLOP/byte", COLUMN_REAL, COLUMN_DETAIL},
    {"tflops", "TFLOP/s", COLUMN_REAL, 0},
    {"gigabytes_per_second", "GB/s", COLUMN_REAL, 0},
    {"cores_used", "Cores used", COLUMN_REAL, 0},
    {"cores", "Of", COLUMN_COUNT, 0},
    {"peak_percent", "Of peak", COLUMN_PERCENT, 0},
    {"roof", "Roof", COLUMN_TEXT, 0},
    {"bound", "Bound by", COLUMN_TEXT, 0},
    {"compute_roof", "Compute roof", COLUMN_TEXT, COLUMN_DETAIL},
    {"compute_percent", "Of compute", COLUMN_PERCENT, COLUMN_DETAIL},
    {"memory_percent", "Of memory", COLUMN_PERCENT, COLUMN_DETAIL},
    {"blocks", "Blocks", COLUMN_COUNT, COLUMN_DETAIL},
    {"flop_source", "FLOP from", COLUMN_TEXT, COLUMN_DETAIL},
    {"bytes_source", "Bytes from", COLUMN_TEXT, COLUMN_DETAIL},
    {"l2_hit_percent", "L2 hits", COLUMN_PERCENT, COLUMN_DETAIL},
    {"conflict_percent", "Bank conflicts", COLUMN_PERCENT, COLUMN_DETAIL},
    {"l0_gigabytes_per_second", "L0 GB/s a core", COLUMN_REAL, COLUMN_DETAIL},
    {"ub_gigabytes_per_second", "UB GB/s a core", COLUMN_REAL, COLUMN_DETAIL},
};
static const struct form roofline_form = {
    .key = "roofline", .title = "Roofline", .when_empty = "0 kernels", COLUMNS(roofline_columns)};

/* Under this share of every roof and every pipe, a kernel mostly waits. */
static const double WAITING_PERCENT = 60;
static const double MANY_CONFLICTS_PERCENT = 15;

struct kernel_key {
    string_id name, type, hf32;
    uint32_t blocks;
    struct tensor_texts tensors[2];
};

/* The tallies of one row, as a chain. */
struct kernel {
    int64_t total_ns;
    uint32_t last_tally;
};
DEFINE_SORT(sort_kernels, struct kernel, a->total_ns > b->total_ns)

struct kernels {
    ARRAY(struct kernel) all;
    uint32_t *earlier_tallies; /* by tally: the one before it in its row, or NO_INDEX */
};

static int gather_kernels(const struct tallies *tallies, struct kernels *kernels)
{
    const struct model *model = tallies->model;
    ARRAY(struct kernel_key) keys = {0};
    struct set index = {0};
    kernels->earlier_tallies = store_indexes(model->store, tallies->all.count + 1);
    if (!kernels->earlier_tallies)
        return -1;
    for (uint32_t i = 0; i < tallies->all.count; i++) {
        const struct op *op = &model->ops.at[tallies->all.at[i].op];
        if (!op_has_roof(model, op))
            continue;
        struct kernel_key key = {.name = op->name,
                                 .type = op_type(op),
                                 .hf32 = op->hf32,
                                 .blocks = op->blocks,
                                 .tensors = {op->tensors[INPUTS], op->tensors[OUTPUTS]}};
        uint32_t place = set_intern(model->store, &index, &keys, &key);
        if (place == NO_INDEX || (place == kernels->all.count &&
                                  array_add(model->store, &kernels->all, (struct kernel){.last_tally = NO_INDEX})))
            return -1;
        struct kernel *kernel = &kernels->all.at[place];
        kernels->earlier_tallies[i] = kernel->last_tally;
        kernel->last_tally = i;
        kernel->total_ns += tallies->all.at[i].usage.total_ns;
    }
    array_free(model->store, &keys);
    set_free(model->store, &index);
    return sort_kernels(model->store, kernels->all.at, kernels->all.count);
}

/* A reading for each cycle of the side that has it. NAN if its metric group was not collected. */
static double per_cycle(const struct tallies *tallies, const struct readings *readings, enum reading_kind reading,
                        enum pmu_side side)
{
    return tallies->present_readings >> reading & 1 ? reading_total(readings, reading) / readings->at[side] : NAN;
}

/* NULL if nothing tells. A pipe that is nearly always busy is a roof too, if only of the cores in use. */
static const char *bound_of(const struct placement *placement, const struct usage *usage, double conflict_percent)
{
    enum pipe full = usage_full_pipe(usage);
    if (placement_is_at_roof(placement))
        return placement->compute_share >= AT_ROOF ? "compute" : "memory";
    if (placement_leaves_cores_idle(placement))
        return "cores";
    if (full == PIPE_CUBE || full == PIPE_VECTOR)
        return "compute";
    if (full == PIPE_SCALAR)
        return "scalar";
    if (full != PIPES)
        return "memory";
    if (conflict_percent >= MANY_CONFLICTS_PERCENT)
        return "conflicts";
    double busiest_percent = usage_busy_percent(usage, usage_limit(usage));
    if (isnan(busiest_percent) && isnan(placement->least_ns))
        return NULL;
    double roof_percent = 100 * fmax(placement->compute_share, placement->memory_share);
    return fmax(busiest_percent, roof_percent) < WAITING_PERCENT ? "latency" : "none";
}

static union value rounded(double amount)
{
    return WHOLE(amount < 0x1p62 ? llround(amount) : UNKNOWN);
}

/* What the rows hold that needs a word. */
struct remarks {
    bool has_unknown_work, has_cycles_flop, exceeds_peak;
};

static void add_row(struct report *report, struct answer *answer, uint32_t op_index, const struct usage *usage,
                    const struct readings *readings, struct remarks *remarks)
{
    const struct model *model = report->model;
    const struct tallies *tallies = &report->tallies;
    const struct op *op = &model->ops.at[op_index];
    const struct placement placement = roofline_place(model, &report->roofline, op_index, usage, readings);
    const double *at = readings->at;
    enum pmu_side vector_side = report->roofline.peaks.has_two_sides ? PMU_VECTOR : PMU_CUBE;
    double conflict_percent = 100 * per_cycle(tallies, readings, CONFLICT_CYCLES, vector_side);
    answer_row(answer, TEXT(model_text(model, op_type(op))), TEXT(model_text(model, op->name)),
               TEXT(model_text(model, op->tensors[INPUTS].shapes)),
               TEXT(model_text(model, op->tensors[INPUTS].data_types)), WHOLE(usage->count), WHOLE(usage->total_ns),
               rounded(placement.ns), rounded(placement.flop), rounded(placement.bytes),
               REAL(placement.flop / placement.bytes), REAL(placement.flop / placement.ns / 1000),
               REAL(placement.bytes / placement.ns), REAL(placement.cores_used), rounded(placement.cores),
               REAL(100 * placement.least_ns / placement.ns),
               TEXT(placement.roof == PEAK_COUNT ? NULL : peak_keys[placement.roof]),
               TEXT(bound_of(&placement, usage, conflict_percent)), TEXT(peak_keys[placement.compute_peak]),
               REAL(100 * placement.compute_share), REAL(100 * placement.memory_share),
               WHOLE(op->blocks ? op->blocks : UNKNOWN), TEXT(placement.flop_source), TEXT(placement.bytes_source),
               REAL(100 * at[L2_HITS] / (at[L2_HITS] + at[L2_MISSES])), REAL(conflict_percent),
               REAL(per_cycle(tallies, readings, L0_RATE, PMU_CUBE) / 1e9),
               REAL(per_cycle(tallies, readings, UB_RATE, vector_side) / 1e9));
    remarks->has_unknown_work |= isnan(placement.flop) && isnan(placement.bytes);
    remarks->has_cycles_flop |= placement.flop_source && strcmp(placement.flop_source, "cycles") == 0;
    remarks->exceeds_peak |= placement.least_ns > placement.ns && placement.ns > 0;
}

static void add_notes(struct answer *answer, const struct peaks *peaks, struct remarks remarks)
{
    if (!isnan(peaks->at[PEAK_CUBE_FP16]))
        answer_note(answer, "The peak in FP16 is %.1f TFLOP/s, for %.0f cube core%s at %.0f MHz (%s).",
                    peaks->at[PEAK_CUBE_FP16], peaks->at[PEAK_CUBE_CORES], peaks->at[PEAK_CUBE_CORES] == 1 ? "" : "s",
                    peaks->at[PEAK_MHZ], peak_source_names[peaks->sources[PEAK_CUBE_CORES]]);
    if (!isnan(peaks->at[PEAK_MEMORY]))
        answer_note(answer, "Memory moves %.0f GB/s (%s).", peaks->at[PEAK_MEMORY],
                    peak_source_names[peaks->sources[PEAK_MEMORY]]);
    answer_note(answer, "--show peaks lists the peaks, and --peak sets them.");
    if (remarks.has_cycles_flop)
        answer_note(answer,
                    "Where no shapes tell, FLOP are what the cube could do in its busy cycles, an upper bound.");
    if (remarks.has_unknown_work)
        answer_note(answer, "For a kernel whose work is N/A, collect level 1, or give --flop and --bytes.");
    if (remarks.exceeds_peak)
        answer_note(answer,
                    "A share above 100%% means that a peak is too low, or that a kernel skips some of its work.");
}

int ask_roofline(struct report *report)
{
    const struct tallies *tallies = &report->tallies;
    struct answer *answer = answer_for(&report->answers, &roofline_form);
    struct kernels kernels = {0};
    struct remarks remarks = {0};
    if (gather_kernels(tallies, &kernels))
        return -1;
    array_each(kernel, &kernels.all) {
        struct usage usage = {0};
        struct readings readings = {0};
        for (uint32_t i = kernel->last_tally; i != NO_INDEX; i = kernels.earlier_tallies[i]) {
            usage_add(&usage, &tallies->all.at[i].usage);
            readings_add(&readings, tally_readings(tallies, i));
        }
        add_row(report, answer, tallies->all.at[kernel->last_tally].op, &usage, &readings, &remarks);
    }
    if (kernels.all.count)
        add_notes(answer, &report->roofline.peaks, remarks);
    array_free(report->model->store, &kernels.all);
    store_free(report->model->store, kernels.earlier_tallies);
    return 0;
}
