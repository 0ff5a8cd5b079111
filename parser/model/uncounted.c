/* Finds the kernels that lack the counters that sample.json asked for. */
#include "parser/capture/collector_stats.h"
#include "parser/model/counters.h"

static bool is_set_to(const struct folder *folder, const char *key, const char *value)
{
    return strcmp(folder_setting(folder, key), value) == 0;
}

/* The last two settings limit counting to the operators that the user chose. */
static bool asks_for_all_kernels(const struct folder *folder)
{
    return is_set_to(folder, "ai_core_profiling", "on") && is_set_to(folder, "ai_core_profiling_mode", "task-based") &&
           !is_set_to(folder, "aicScale", "partial") && is_set_to(folder, "opType", "");
}

/* Whether it is an operator on the AI cores. An HWTS chip counts its vector cores on a channel of their own. */
static bool is_counted(const struct model *model, const struct task *task, string_id vector_type)
{
    enum { ON_AI_CORES = OP_KERNEL | OP_OUTSIDE_WINDOW | OP_COMPUTES };
    const struct op *op = task_op(model, task);
    if ((op->flags & ON_AI_CORES) != ON_AI_CORES || task->flags & TASK_WRAPPER)
        return false;
    if (model->capture.chip->scheduler == SCHEDULER_HWTS)
        return op->host_type != vector_type;
    return !(op->flags & OP_TYPED_BY_DEVICE);
}

/* The side of a MIX kernel that does not lead has a record for each of its blocks. Below 0 if some are missing. */
static int64_t surplus_records(const struct model *model, const struct device *device, const struct task *task)
{
    struct counters_head head;
    if (!task->pmu || task->context == NO_CONTEXT)
        return 0;
    counters_cycles(device, task->pmu, &head);
    int64_t blocks = task_op(model, task)->mix_blocks;
    return head.has_partner && blocks ? head.partner_records - blocks : 0;
}

/* The channels start and stop one after the other, so a kernel at either end may be in the log alone. */
static bool is_inside(const struct load *load, const struct device *device, const struct task *task)
{
    const struct model *model = load->model;
    int64_t launch_ns = task->call == NO_INDEX ? task->start_ns : model->calls.at[task->call].start_ns;
    return !(task_op(model, task)->flags & OP_IN_GRAPH) && is_well_before(model, device->folder->start_ns, launch_ns) &&
           task->end_ns < load->last_call_ns;
}

int check_for_missing_counters(struct load *load, struct device *device)
{
    struct model *model = load->model;
    struct folder *folder = device->folder;
    if (!asks_for_all_kernels(folder) || folder->end_ns == NO_TIME)
        return 0;
    const char *stem = log_families(model->capture.chip)[0]->pmu_stem;
    if (collector_lent_channel(&model->capture, stem))
        return 0;
    const struct source *source = folder_source(folder, stem);
    string_id vector_type = NO_INDEX;
    array_each(op, &model->ops)
        if (vector_type == NO_INDEX && strcmp(model_text(model, op->host_type), "KERNEL_AIVEC") == 0)
            vector_type = op->host_type;
    uint64_t uncounted = 0, inside = 0, counted = 0;
    bool has_any = false, has_surplus = false;
    array_each(task, &device->tasks) {
        has_any |= task->pmu != 0;
        int64_t surplus = surplus_records(model, device, task);
        bool is_whole = task->pmu && !surplus;
        counted += is_whole;
        if (is_whole || task->start_ns < folder->start_ns || !is_counted(model, task, vector_type))
            continue;
        uncounted++;
        has_surplus |= surplus > 0;
        inside += is_inside(load, device, task);
    }
    if (uncounted && !(source && source->account.bytes))
        folder_report(folder, FINDING_MISSING_PART, 1,
                      "%s is missing: sample.json asks for counters, and " COUNTED("kernel") " ran", stem,
                      WITH_PLURAL(uncounted));
    else if (uncounted && (!has_any || has_surplus || inside * 100 > counted + uncounted))
        folder_report(folder, FINDING_COUNTERS_LOST, uncounted,
                      "%" PRIu64 " of %" PRIu64 " kernels lack counters that sample.json asks for, or have too many",
                      uncounted, counted + uncounted);
    return 0;
}
