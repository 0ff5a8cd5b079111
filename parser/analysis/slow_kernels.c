/*
 * Kernels that are far from their roof for a reason that the profile shows. Each kernel gets at most one cause, and
 * each cause at most one finding: for the device that would gain most, and of the operator types that matter there.
 */
#include "common/sort.h"
#include "parser/analysis/report.h"

/* In a shorter kernel, starting and the first fetch take most of the time, whatever its shapes and blocks. */
static const double SHORTEST_NS = 10000;

/* A kernel on one device. */
struct suspect {
    const struct report *report;
    const struct op *op;
    const struct op_tally *tally;
    const struct op_work *work;
    const struct readings *readings;
    struct placement placement;
    double static_ns; /* of a run of the same operator that was compiled for its shapes, or NAN */
};

/* What a finding covers. */
struct verdict {
    struct report_finding finding;
    const char *kernel; /* the name and shapes of the one that would gain most, which the figures are of */
    const char *extent; /* a sentence on all of them */
};

static void add_evidence(struct report_finding *finding, struct evidence evidence)
{
    struct evidence *place = finding->evidence;
    while (place->name)
        place++;
    *place = evidence;
}

static double share_of_any_roof(const struct placement *placement)
{
    return fmax(placement->least_ns / placement->ns, placement->memory_share);
}

static bool other_side_is_busy(const struct suspect *suspect)
{
    const struct peaks *peaks = &suspect->report->roofline.peaks;
    const double *at = suspect->readings->at;
    enum pmu_side other = !suspect->placement.side;
    return 1000 * at[other] > 0.5 * at[READ_NS] * peaks->at[PEAK_MHZ] * peak_cores(peaks, other);
}

/*
 * A library gives a small tensor few cores on purpose. A kernel without shapes, whose type is only its name, was
 * launched by hand, and its author wants to know even if it is short.
 */
static double least_ns_on_all_cores(const struct suspect *suspect)
{
    const struct placement *placement = &suspect->placement;
    const struct op *op = suspect->op;
    bool is_handwritten = op_type(op) == op->name && op->tensors[INPUTS].shapes == UNKNOWN_TEXT;
    if (!placement_leaves_cores_idle(placement) || other_side_is_busy(suspect) ||
        (placement->ns < SHORTEST_NS && !is_handwritten))
        return NAN;
    /* With a block for each core, a few microseconds of cold caches would look the same as unequal blocks. */
    if (op->blocks >= placement->cores && placement->ns < 5 * SHORTEST_NS)
        return NAN;
    return placement->ns * placement->cores_used / placement->cores;
}

static void report_idle_cores(struct report *report, const struct suspect *suspect, struct verdict verdict)
{
    const struct placement *placement = &suspect->placement;
    const char *side = report->roofline.peaks.has_two_sides ? "cube" : "AI";
    if (placement->side == PMU_VECTOR)
        side = "vector";
    char action[256];
    if (suspect->op->blocks >= placement->cores)
        snprintf(action, sizeof action,
                 "Give its %u blocks equal work: most end early and wait for the rest. For a library's kernel, try "
                 "another layout or a larger batch.",
                 suspect->op->blocks);
    else
        snprintf(action, sizeof action,
                 "Split its work into %.0f blocks (blockDim), one for each core. For a library's kernel, give a call "
                 "more rows to split, as by a larger batch.",
                 placement->cores);
    verdict.finding.action = action;
    add_evidence(&verdict.finding, (struct evidence)REAL_EVIDENCE("cores_used", placement->cores_used));
    add_evidence(&verdict.finding, (struct evidence)COUNT_EVIDENCE("cores", placement->cores));
    bool is_assumed = report->roofline.peaks.sources[PEAK_CUBE_CORES] == SOURCE_ASSUMED;
    report_finding(report, verdict.finding,
                   "%s keeps %.1f of %s%.0f %s cores busy, by its %s. %s The gain assumes that the work divides "
                   "evenly and that starting costs nothing.",
                   verdict.kernel, placement->cores_used, is_assumed ? "an assumed " : "the ", placement->cores, side,
                   suspect->readings->at[READ_RUNS] ? "cycles" : "blocks", verdict.extent);
}

static double blocks_in_last_wave(const struct suspect *suspect)
{
    return fmod(suspect->op->blocks, suspect->placement.cores);
}

/* Blocks run in waves, and a wave takes its time however few cores it uses. */
static double least_ns_in_full_waves(const struct suspect *suspect)
{
    const struct placement *placement = &suspect->placement;
    double waves = ceil(suspect->op->blocks / placement->cores), last = blocks_in_last_wave(suspect);
    double filled = suspect->op->blocks / (waves * placement->cores);
    bool is_nearly_empty = waves > 1 && last > 0 && last <= placement->cores / 4 && filled <= 0.85;
    /* If the last blocks are short ones, the cycles show more cores at work. */
    bool cycles_agree = placement->cores_used <= (filled + 0.05) * placement->cores;
    if (!is_nearly_empty || !cycles_agree || placement->ns < SHORTEST_NS)
        return NAN;
    return placement->ns * placement->cores_used / placement->cores;
}

static void report_last_wave(struct report *report, const struct suspect *suspect, struct verdict verdict)
{
    const struct placement *placement = &suspect->placement;
    char action[128];
    snprintf(action, sizeof action, "Tile its work into %.0f blocks, or a multiple of that, instead of %u.",
             placement->cores, suspect->op->blocks);
    verdict.finding.action = action;
    add_evidence(&verdict.finding, (struct evidence)COUNT_EVIDENCE("blocks", suspect->op->blocks));
    add_evidence(&verdict.finding, (struct evidence)COUNT_EVIDENCE("cores", placement->cores));
    add_evidence(&verdict.finding, (struct evidence)REAL_EVIDENCE("cores_used", placement->cores_used));
    report_finding(report, verdict.finding,
                   "%s runs %u blocks on %.0f cores, so its last wave uses only %.0f of them. %s The gain assumes "
                   "that the work divides evenly.",
                   verdict.kernel, suspect->op->blocks, placement->cores, blocks_in_last_wave(suspect), verdict.extent);
}

/* An odd size counts only in a kernel that is slow. Real, aligned products reach 50% to 85%, and attention about 28%.
 */
static double least_ns_if_aligned(const struct suspect *suspect)
{
    double slow_share = work_is_attention(suspect->work) ? 0.15 : 0.45;
    if (!suspect->work->unaligned_size || suspect->placement.ns < 2 * SHORTEST_NS ||
        !isfinite(suspect->placement.compute_share) || share_of_any_roof(&suspect->placement) >= slow_share)
        return NAN;
    return suspect->placement.least_ns;
}

static void report_unaligned(struct report *report, const struct suspect *suspect, struct verdict verdict)
{
    uint64_t size = suspect->work->unaligned_size, alignment = suspect->work->alignment;
    uint64_t padded = (size + alignment - 1) / alignment * alignment;
    bool is_attention = work_is_attention(suspect->work);
    double percent = 100 * suspect->placement.least_ns / suspect->placement.ns;
    char action[256];
    snprintf(action, sizeof action, "Pad that size from %" PRIu64 " to %" PRIu64 "%s.", size, padded,
             is_attention ? ", and mask what is added"
                          : " where it is made (the vocabulary, a hidden size, the tokens of a batch), or keep a "
                            "weight with that axis in the FRACTAL_NZ format");
    verdict.finding.action = action;
    add_evidence(&verdict.finding, (struct evidence)COUNT_EVIDENCE("size", size));
    add_evidence(&verdict.finding, (struct evidence)COUNT_EVIDENCE("aligned_size", padded));
    add_evidence(&verdict.finding, (struct evidence)REAL_EVIDENCE("peak_percent", percent));
    report_finding(report, verdict.finding,
                   "%s reaches %.0f%% of the peak, and %s of %" PRIu64 " is no multiple of %" PRIu64
                   ". %s The cause is assumed, and the gain is that of reaching the peak.",
                   verdict.kernel, percent, is_attention ? "its sequence or head size" : "an input's inner axis", size,
                   alignment, verdict.extent);
}

/*
 * A large Add keeps its load pipe full because memory is as fast as it gets, and nothing is to be done. A full pipe
 * that moves little is another matter: its transfers are small, strided or repeated.
 */
static double least_ns_with_full_transfers(const struct suspect *suspect)
{
    static const double FULL_PERCENT = 85, ARITHMETIC_PERCENT = 20, SLOW_SHARE = 0.4;
    const struct usage *usage = &suspect->tally->usage;
    enum pipe limit = usage_limit(usage);
    bool only_moves = limit >= PIPE_MTE1 && usage_busy_percent(usage, limit) >= FULL_PERCENT &&
                      usage_busy_percent(usage, PIPE_CUBE) <= ARITHMETIC_PERCENT &&
                      usage_busy_percent(usage, PIPE_VECTOR) <= ARITHMETIC_PERCENT;
    if (!only_moves || !(suspect->placement.memory_share < SLOW_SHARE) || suspect->placement.ns < SHORTEST_NS)
        return NAN;
    return suspect->placement.least_ns;
}

static void report_memory_bound(struct report *report, const struct suspect *suspect, struct verdict verdict)
{
    const struct placement *placement = &suspect->placement;
    const struct usage *usage = &suspect->tally->usage;
    enum pipe limit = usage_limit(usage);
    double rate = placement->bytes / placement->ns, peak = report->roofline.peaks.at[PEAK_MEMORY];
    verdict.finding.action = "Make its transfers long and contiguous: an innermost axis of 512 bytes or a multiple, "
                             "no strided inputs, and tiles large enough that nothing is fetched twice.";
    add_evidence(&verdict.finding, (struct evidence)TEXT_EVIDENCE("pipe", pipe_name(limit)));
    add_evidence(&verdict.finding, (struct evidence)REAL_EVIDENCE("busy_percent", usage_busy_percent(usage, limit)));
    add_evidence(&verdict.finding, (struct evidence)REAL_EVIDENCE("gigabytes_per_second", rate));
    add_evidence(&verdict.finding, (struct evidence)REAL_EVIDENCE("peak_gigabytes_per_second", peak));
    report_finding(report, verdict.finding,
                   "%s keeps %s %.0f%% busy, yet moves its tensors at %.0f GB/s, where memory can do %.0f. %s The gain "
                   "is that of moving each tensor once, at the peak of %s.",
                   verdict.kernel, pipe_name(limit), usage_busy_percent(usage, limit), rate, peak, verdict.extent,
                   placement->roof == PEAK_L2 ? "the L2 cache" : "the chip");
}

/* Every eager kernel is dynamic, so that alone says nothing. The same work, done faster with static shapes, does. */
static double least_ns_if_static(const struct suspect *suspect)
{
    static const double SLOWER = 1.25;
    if (suspect->placement.ns < SHORTEST_NS || !(suspect->placement.ns >= SLOWER * suspect->static_ns))
        return NAN;
    return suspect->static_ns;
}

static void report_dynamic(struct report *report, const struct suspect *suspect, struct verdict verdict)
{
    verdict.finding.action = "Compile it for fixed shapes: pad inputs to a few sizes, and build the graph with "
                             "static shapes (dynamic=False in torch.compile).";
    add_evidence(&verdict.finding, (struct evidence)TIME_EVIDENCE("dynamic_us", suspect->placement.ns));
    add_evidence(&verdict.finding, (struct evidence)TIME_EVIDENCE("static_us", suspect->static_ns));
    report_finding(report, verdict.finding,
                   "%s takes %s with dynamic shapes, and the same operator on the same shapes takes %s with static "
                   "ones. %s",
                   verdict.kernel, TIME_TEXT(suspect->placement.ns), TIME_TEXT(suspect->static_ns), verdict.extent);
}

/* The first that applies has the kernel, so a cause stands before its symptom. */
static const struct cause {
    const char *code;
    double (*least_ns)(const struct suspect *suspect); /* of a run once it is mended; NAN if it does not apply */
    void (*report)(struct report *report, const struct suspect *suspect, struct verdict verdict);
} causes[] = {
    {.code = "last-wave", .least_ns = least_ns_in_full_waves, .report = report_last_wave},
    {.code = "idle-cores", .least_ns = least_ns_on_all_cores, .report = report_idle_cores},
    {.code = "dynamic-shapes", .least_ns = least_ns_if_static, .report = report_dynamic},
    {.code = "unaligned-shapes", .least_ns = least_ns_if_aligned, .report = report_unaligned},
    {.code = "memory-bound", .least_ns = least_ns_with_full_transfers, .report = report_memory_bound},
};

/* Kernels of one cause, device and type. */
struct slow_type {
    struct slow_key {
        uint32_t cause, device_id;
        string_id type;
    } key;
    int64_t gain_ns, total_ns, worst_gain_ns;
    size_t count, worst_tally;
};
DEFINE_SORT(sort_slow_types, struct slow_type, a->gain_ns > b->gain_ns)

struct shape_key {
    string_id type;
    uint32_t device_id;
    struct tensor_texts tensors[2];
};

struct search {
    struct report *report;
    const struct tallies *tallies;
    ARRAY(struct slow_key) keys;
    struct set index;
    ARRAY(struct slow_type) types;
    double *static_ns;      /* by tally; NULL unless the run has both kinds of shapes */
    double *claimed_shares; /* by op; NULL until a slow kernel is found */
};

static bool has_state(const struct model *model, const struct op *op, const char *state)
{
    return op->tensors[INPUTS].shapes != UNKNOWN_TEXT && strcmp(model_text(model, op->state), state) == 0;
}

static bool any_has_state(const struct tallies *tallies, const char *state)
{
    array_each(tally, &tallies->all)
        if (has_state(tallies->model, &tallies->model->ops.at[tally->op], state))
            return true;
    return false;
}

/* Gives each dynamic kernel the mean time of its static twins. A few runs of those could be chance. */
static int find_static_twins(struct search *search)
{
    enum { LEAST_RUNS = 3 };
    const struct tallies *tallies = search->tallies;
    const struct model *model = tallies->model;
    if (!any_has_state(tallies, "static") || !any_has_state(tallies, "dynamic"))
        return 0;
    ARRAY(struct shape_key) keys = {0};
    struct set index = {0};
    uint32_t *shapes = store_indexes(model->store, tallies->all.count);
    struct usage *twins = store_alloc(model->store, tallies->all.count, sizeof *twins);
    search->static_ns = store_alloc(model->store, tallies->all.count, sizeof *search->static_ns);
    if (!shapes || !twins || !search->static_ns)
        return -1;
    for (size_t i = 0; i < tallies->all.count; i++) {
        const struct op_tally *tally = &tallies->all.at[i];
        const struct op *op = &model->ops.at[tally->op];
        struct shape_key key = {
            .type = op_type(op), .device_id = tally->device_id, .tensors = {op->tensors[INPUTS], op->tensors[OUTPUTS]}};
        shapes[i] = set_intern(model->store, &index, &keys, &key);
        if (shapes[i] == NO_INDEX)
            return -1;
        if (has_state(model, op, "static"))
            usage_add(&twins[shapes[i]], &tally->usage);
    }
    for (size_t i = 0; i < tallies->all.count; i++) {
        const struct usage *twin = &twins[shapes[i]];
        bool has_twin = twin->count >= LEAST_RUNS && has_state(model, &model->ops.at[tallies->all.at[i].op], "dynamic");
        search->static_ns[i] = has_twin ? (double)twin->total_ns / (double)twin->count : NAN;
    }
    array_free(model->store, &keys);
    set_free(model->store, &index);
    store_free(model->store, twins);
    store_free(model->store, shapes);
    return 0;
}

static struct suspect suspect_at(const struct search *search, size_t index)
{
    const struct report *report = search->report;
    const struct op_tally *tally = &search->tallies->all.at[index];
    const struct readings *readings = tally_readings(search->tallies, index);
    return (struct suspect){
        .report = report,
        .op = &report->model->ops.at[tally->op],
        .tally = tally,
        .work = &report->roofline.works[tally->op],
        .readings = readings,
        .placement = roofline_place(report->model, &report->roofline, tally->op, &tally->usage, readings),
        .static_ns = search->static_ns ? search->static_ns[index] : NAN,
    };
}

/*
 * Earlier findings have claimed runs that should not run at all. They name only their worst device, so an op counts as
 * claimed on every device as far as it is on any.
 */
static int find_claimed_shares(struct search *search)
{
    const struct report *report = search->report;
    const struct model *model = report->model;
    int64_t *claimed_ns = store_alloc(model->store, model->ops.count, sizeof *claimed_ns);
    search->claimed_shares = store_alloc(model->store, model->ops.count, sizeof *search->claimed_shares);
    if (!claimed_ns || !search->claimed_shares)
        return -1;
    const struct op_tally *tally = search->tallies->all.at, *end = tally + search->tallies->all.count;
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct device *device = &model->devices.at[i];
        for (size_t row = 0; row < device->operators.count; row++)
            if (report->claimed[i][row])
                claimed_ns[run_op_index(model, operator_at(device, row))] += run_ns(operator_at(device, row));
        for (; tally < end && tally->device_id == device->id; tally++) {
            double share = (double)claimed_ns[tally->op] / (double)tally->usage.total_ns;
            search->claimed_shares[tally->op] = fmax(search->claimed_shares[tally->op], share);
            claimed_ns[tally->op] = 0;
        }
    }
    store_free(model->store, claimed_ns);
    return 0;
}

static int add_slow_kernel(struct search *search, size_t index, uint32_t cause, double gain_share)
{
    const struct model *model = search->report->model;
    const struct op_tally *tally = &search->tallies->all.at[index];
    if (!search->claimed_shares && find_claimed_shares(search))
        return -1;
    double free_share = 1 - search->claimed_shares[tally->op];
    struct slow_key key = {.cause = cause, .device_id = tally->device_id, .type = op_type(&model->ops.at[tally->op])};
    uint32_t place = set_intern(model->store, &search->index, &search->keys, &key);
    if (place == NO_INDEX ||
        (place == search->types.count && array_add(model->store, &search->types, (struct slow_type){.key = key})))
        return -1;
    struct slow_type *type = &search->types.at[place];
    int64_t gain_ns = llround(free_share * gain_share * (double)tally->usage.total_ns);
    type->count += (size_t)llround(free_share * (double)tally->usage.count);
    type->total_ns += llround(free_share * (double)tally->usage.total_ns);
    type->gain_ns += gain_ns;
    if (gain_ns > type->worst_gain_ns) {
        type->worst_gain_ns = gain_ns;
        type->worst_tally = index;
    }
    return 0;
}

static int examine(struct search *search, size_t index)
{
    const struct model *model = search->report->model;
    const struct op *op = &model->ops.at[search->tallies->all.at[index].op];
    if (!op_has_roof(model, op))
        return 0;
    struct suspect suspect = suspect_at(search, index);
    if (placement_is_at_roof(&suspect.placement))
        return 0;
    for (uint32_t cause = 0; cause < COUNT_OF(causes); cause++) {
        double least_ns = causes[cause].least_ns(&suspect);
        if (isnan(least_ns))
            continue;
        double gain_share = 1 - fmax(least_ns, suspect.placement.least_ns) / suspect.placement.ns;
        if (!(gain_share > 0))
            return 0;
        return add_slow_kernel(search, index, cause, gain_share);
    }
    return 0;
}

/* `worst` is the first of its cause. */
static void report_cause(struct search *search, const struct slow_type *worst)
{
    enum { MOST_NAMED = 3 };
    struct report *report = search->report;
    const struct model *model = report->model;
    struct slow_type sum = {0};
    struct text others = {0};
    size_t type_count = 0, device_count = 0;
    for (const struct slow_type *type = worst; type < search->types.at + search->types.count; type++) {
        if (type->key.cause != worst->key.cause)
            continue;
        device_count += type->key.type == worst->key.type;
        if (type->key.device_id != worst->key.device_id)
            continue;
        sum.gain_ns += type->gain_ns;
        sum.total_ns += type->total_ns;
        sum.count += type->count;
        if (type != worst && type_count <= MOST_NAMED)
            text_printf(&others, ", %.60s", model_text(model, type->key.type));
        type_count++;
    }
    const struct suspect suspect = suspect_at(search, worst->worst_tally);
    const char *name = model_text(model, suspect.op->name);
    char kernel[320], extent[512], devices[64] = "";
    if (suspect.op->tensors[INPUTS].shapes == UNKNOWN_TEXT)
        snprintf(kernel, sizeof kernel, "%.200s", name);
    else
        snprintf(kernel, sizeof kernel, "%.200s on %.80s", name, model_text(model, suspect.op->tensors[INPUTS].shapes));
    if (model->devices.count > 1)
        snprintf(devices, sizeof devices, " on device %u, the worst of %zu", worst->key.device_id, device_count);
    snprintf(extent, sizeof extent, "This concerns %s, in " COUNTED("run") " of %.60s%s%s%s.", TIME_TEXT(sum.total_ns),
             WITH_PLURAL((uint64_t)sum.count), model_text(model, worst->key.type), text_string(&others),
             type_count > MOST_NAMED + 1 ? " and others" : "", devices);
    text_free(&others);
    struct verdict verdict = {
        .finding = {.code = causes[worst->key.cause].code,
                    .rank = UNKNOWN,
                    .device = worst->key.device_id,
                    .subject = name,
                    .gain_ns = sum.gain_ns,
                    .evidence = {COUNT_EVIDENCE("runs", sum.count), TIME_EVIDENCE("total_us", sum.total_ns)}},
        .kernel = kernel,
        .extent = extent,
    };
    causes[worst->key.cause].report(report, &suspect, verdict);
}

int ask_slow_kernels(struct report *report)
{
    struct store *store = report->model->store;
    struct search search = {.report = report, .tallies = &report->all_tallies};
    if (find_static_twins(&search))
        return -1;
    for (size_t i = 0; i < search.tallies->all.count; i++)
        if (examine(&search, i))
            return -1;
    /* Many types that each win a little make no advice. */
    KEEP_IF(&search.types, type, gain_matters(report, type->gain_ns));
    if (sort_slow_types(store, search.types.at, search.types.count))
        return -1;
    unsigned reported = 0;
    array_each(type, &search.types) {
        if (!(reported >> type->key.cause & 1))
            report_cause(&search, type);
        reported |= 1u << type->key.cause;
    }
    array_free(store, &search.types);
    array_free(store, &search.keys);
    set_free(store, &search.index);
    store_free(store, search.static_ns);
    store_free(store, search.claimed_shares);
    return 0;
}
