/* Kernels that only convert or rearrange a tensor for the operator after them. */
#include "parser/analysis/overhead.h"
#include "parser/analysis/waits.h"

/* Every model has a few. They are an overhead from this share of the kernels' time on. */
enum { OVERHEAD_PERCENT = 10 };

static const char *const layout_types[] = {"Cast", "TransData", "Transpose", "TransposeD", "AsStrided", "ViewCopy"};

static bool is_layout_type(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(layout_types); i++)
        if (strcmp(type, layout_types[i]) == 0)
            return true;
    return false;
}

/* The framework's operator if that is known. Else a kernel's name begins with the aclnn call that launched it. */
static const char *cause_of(struct report *report, struct operator_run run)
{
    const struct model *model = report->model;
    const struct framework_op *op = calling_op(model, run);
    if (op)
        return model_text(model, op->name);
    const char *name = model_text(model, run_op(model, run)->name);
    if (!starts_with(name, "aclnn"))
        return model_text(model, op_type(run_op(model, run)));
    return string_of(&report->answers.texts, intern_bytes(&report->answers.texts, name, strcspn(name, "_")));
}

/* The device on which they take the largest share of the kernels' time. NULL if that is small on all. */
static const struct device *find_worst_device(const struct report *report, const bool *is_layout, double *percent)
{
    const struct tallies *tallies = &report->all_tallies;
    const struct device *worst = NULL;
    *percent = OVERHEAD_PERCENT;
    for (size_t i = 0; i < tallies->all.count;) {
        uint32_t device_id = tallies->all.at[i].device_id;
        int64_t all_ns = 0, layout_ns = 0;
        for (; i < tallies->all.count && tallies->all.at[i].device_id == device_id; i++) {
            const struct op_tally *tally = &tallies->all.at[i];
            if (report->model->ops.at[tally->op].flags & OP_COMPUTES)
                all_ns += tally->usage.total_ns;
            if (is_layout[tally->op])
                layout_ns += tally->usage.total_ns;
        }
        /* Where there is nothing else, they are what is being measured. */
        if (layout_ns < all_ns && percent_of(layout_ns, all_ns) >= *percent) {
            *percent = percent_of(layout_ns, all_ns);
            worst = model_device(report->model, device_id);
        }
    }
    return worst;
}

static void name_overhead(struct report *report, struct overhead *overhead, double percent, int64_t claimed_ns)
{
    struct text culprits = {0}, types = {0};
    for (size_t i = 0; i < COUNT_OF(layout_types); i++)
        text_printf(&types, "%s%s", i ? " " : "", layout_types[i]);
    overhead_describe(report->model->store, overhead, &culprits);
    text_add(&culprits, ".");
    if (claimed_ns)
        text_printf(&culprits, " Another %s of them is counted with the sequences to fuse.", TIME_TEXT(claimed_ns));
    struct report_finding finding = {
        .code = "layout-overhead",
        .rank = UNKNOWN,
        .device = overhead->device->id,
        .subject = overhead->culprits.at[0].name,
        .action = "Give those operators tensors in the type and layout that they need: keep one data type through the "
                  "block, transpose weights once when loading them, and avoid .contiguous() after a permute.",
        .gain_ns = overhead->ns,
        .evidence = {COUNT_EVIDENCE("kernels", overhead->count), TIME_EVIDENCE("total_us", overhead->ns + claimed_ns),
                     TIME_EVIDENCE("in_sequences_us", claimed_ns), REAL_EVIDENCE("share_percent", percent),
                     TEXT_EVIDENCE("counted_types", text_string(&types))},
    };
    report_finding(report, finding,
                   "Casts, transposes and format conversions are %.0f%% of the kernels' time on device %u. %s of them "
                   "take %s, mostly for %s",
                   percent, overhead->device->id, COUNT_TEXT(overhead->count), TIME_TEXT(overhead->ns),
                   text_string(&culprits));
    text_free(&culprits);
    text_free(&types);
}

int ask_layout(struct report *report)
{
    const struct model *model = report->model;
    bool *is_layout = store_alloc(model->store, model->ops.count, sizeof *is_layout);
    if (!is_layout)
        return -1;
    for (size_t i = 0; i < model->ops.count; i++)
        is_layout[i] = is_layout_type(model_text(model, op_type(&model->ops.at[i])));
    double percent;
    int64_t claimed_ns = 0;
    struct overhead overhead = {.device = find_worst_device(report, is_layout, &percent)};
    for (size_t row = 0; overhead.device && row < overhead.device->operators.count; row++) {
        struct operator_run run = operator_at(overhead.device, row);
        if (!is_layout[run_op_index(model, run)])
            continue;
        if (!report_claim(report, overhead.device, row))
            claimed_ns += run_ns(run);
        else if (overhead_add(model->store, &overhead, cause_of(report, run), run_ns(run)))
            return -1;
    }
    if (overhead.ns)
        name_overhead(report, &overhead, percent, claimed_ns);
    store_free(model->store, is_layout);
    return 0;
}
