/* Operators that fell back to the AI CPU, a few Arm cores beside the AI cores, while those had nothing to do. */
#include "parser/analysis/overhead.h"

/* Graphs draw random masks and fetch their batches there by design, and a little of that always shows. */
enum { EXPOSED_PERCENT = 5 };

static bool is_on_aicpu(const struct model *model, const struct op *op)
{
    const char *name = model_text(model, op->name);
    return op->flags & OP_COMPUTES && (strcmp(model_text(model, op->core_type), "AI_CPU") == 0 ||
                                       strcmp(model_text(model, op->host_type), "KERNEL_AICPU") == 0 ||
                                       (op->core_type == UNKNOWN_TEXT && ends_with(name, "AiCpu")));
}

/*
 * A task that encloses other kernels schedules them, as PyPTO's do, and is no fallback. Any other counts for the time
 * in which nothing else ran, which ends where the next kernel starts. `covered_ns` is the latest end before it.
 */
static int64_t exposed_ns(const struct report *report, const struct device *device, size_t row, int64_t covered_ns,
                          const bool *on_aicpu)
{
    enum { NEIGHBOURS = 4 };
    struct operator_run run = operator_at(device, row);
    if (model_lacks(report->model, PART_TIMES))
        return run_ns(run);
    int64_t end_ns = run.end_ns;
    for (size_t i = row + 1; i < MIN(row + NEIGHBOURS, device->operators.count); i++) {
        struct operator_run next = operator_at(device, i);
        if (next.start_ns < run.end_ns && !on_aicpu[run_op_index(report->model, next)])
            end_ns = MIN(end_ns, next.start_ns);
    }
    return MAX(end_ns - MAX(run.start_ns, covered_ns), 0);
}

static int sum_device(struct report *report, const bool *on_aicpu, struct overhead *overhead, const struct op **worst)
{
    const struct model *model = report->model;
    const struct device *device = overhead->device;
    int64_t covered_ns = INT64_MIN, longest_ns = 0;
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        int64_t ns = on_aicpu[run_op_index(model, run)] ? exposed_ns(report, device, row, covered_ns, on_aicpu) : 0;
        covered_ns = MAX(covered_ns, run.end_ns);
        /* One that is mostly hidden behind other kernels is where it should be. */
        if (!ns || 2 * ns < run_ns(run) || !report_claim(report, device, row))
            continue;
        if (overhead_add(model->store, overhead, model_text(model, op_type(run_op(model, run))), ns))
            return -1;
        if (ns > longest_ns) {
            longest_ns = ns;
            *worst = run_op(model, run);
        }
    }
    return 0;
}

static void name_fallback(struct report *report, struct overhead *overhead, const struct op *longest)
{
    const struct model *model = report->model;
    struct text culprits = {0};
    overhead_describe(model->store, overhead, &culprits);
    if (longest->tensors[INPUTS].data_types != UNKNOWN_TEXT)
        text_printf(&culprits, ". The longest run, of %.120s, had inputs of %.120s",
                    model_text(model, op_type(longest)), model_text(model, longest->tensors[INPUTS].data_types));
    struct report_finding finding = {
        .code = "aicpu",
        .rank = UNKNOWN,
        .device = overhead->device->id,
        .subject = overhead->culprits.at[0].name,
        .action = "Give them a data type that the AI cores take, such as int32 for int64 or float32 for float64, or "
                  "write them with other operators, such as a mask and torch.where for indexing by a mask.",
        .gain_ns = overhead->ns,
        .evidence = {COUNT_EVIDENCE("tasks", overhead->count), TIME_EVIDENCE("exposed_us", overhead->ns)},
    };
    if (strstr(finding.subject, "GetNext"))
        finding.action = "GetNext waits for the next batch: give the data pipeline more workers and a deeper prefetch.";
    report_finding(report, finding,
                   "%s tasks ran on the AI CPU of device %u for %s while its AI cores stood still: %s.",
                   COUNT_TEXT(overhead->count), overhead->device->id, TIME_TEXT(overhead->ns), text_string(&culprits));
    text_free(&culprits);
}

int ask_aicpu(struct report *report)
{
    const struct model *model = report->model;
    bool *on_aicpu = store_alloc(model->store, model->ops.count, sizeof *on_aicpu), has_any = false;
    if (!on_aicpu)
        return -1;
    for (size_t i = 0; i < model->ops.count; i++) {
        on_aicpu[i] = is_on_aicpu(model, &model->ops.at[i]);
        has_any |= on_aicpu[i];
    }
    struct overhead worst = {0};
    const struct op *longest_of_worst = NULL;
    for (size_t i = 0; has_any && i < model->devices.count; i++) {
        struct overhead overhead = {.device = &model->devices.at[i]};
        const struct op *longest = NULL;
        if (sum_device(report, on_aicpu, &overhead, &longest))
            return -1;
        if (overhead.ns > worst.ns) {
            worst = overhead;
            longest_of_worst = longest;
        }
    }
    if (longest_of_worst && percent_of(worst.ns, report->elapsed_ns) >= EXPOSED_PERCENT)
        name_fallback(report, &worst, longest_of_worst);
    store_free(model->store, on_aicpu);
    return 0;
}
