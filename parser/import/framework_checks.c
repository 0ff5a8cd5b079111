/* Checks a torch_npu folder against its profiler_info.json, and PyTorch's records against the capture beside them. */
#include "parser/decode/torch.h"
#include "parser/import/framework.h"
#include "parser/import/input.h"

static bool has_file(const char *folder, const char *name)
{
    struct path path;
    return !path_format(&path, &(struct error){0}, "%s/%s", folder, name) &&
           (is_file(path.text) || is_folder(path.text));
}

/* torch_npu can delete FRAMEWORK once it has analysed it. An analysis of ours says whether the run was whole then. */
static bool was_analysed_whole(const char *folder)
{
    return has_file(folder, FRAMEWORK_OUTPUT "/analyse.done") ||
           (has_file(folder, FRAMEWORK_OUTPUT) && !has_file(folder, FRAMEWORK_OUTPUT "/diagnostics.json"));
}

static void check_cpu_side(struct model *model, const char *folder, const struct load_options *options)
{
    if (model->framework.ops.count)
        return;
    bool is_gone = !has_file(folder, FRAMEWORK_FOLDER);
    if (is_gone && options->for_answers && was_analysed_whole(folder)) {
        model_note(model, FRAMEWORK_FOLDER " was deleted after its analysis, so PyTorch's operators are left out.");
        return;
    }
    ledger_add(&model->ledger,
               (struct finding){.kind = FINDING_MISSING_PART,
                                .file = is_gone ? FRAMEWORK_FOLDER : FRAMEWORK_FOLDER "/torch.op_range"},
               "profiler_info.json asks for CPU activity, and no operator of PyTorch's is recorded here");
}

static void check_npu_side(struct model *model)
{
    if (model->framework.lacks_capture)
        ledger_add(&model->ledger, (struct finding){.kind = FINDING_MISSING_PART, .file = "PROF_*"},
                   "profiler_info.json asks for NPU activity, and there is no capture, so every kernel is missing");
    else if (!model->capture.devices.count && model->framework.settings.level != FRAMEWORK_LEVEL_NONE)
        ledger_add(&model->ledger, (struct finding){.kind = FINDING_MISSING_PART, .file = "PROF_*/device_*"},
                   "profiler_info.json asks for NPU activity, and the capture has no device");
}

/* PyTorch starts and stops within moments of CANN, though a stop may wait for the device's data. */
static void check_times(struct model *model)
{
    const int64_t margin_ns = 60 * (int64_t)NS_PER_SECOND;
    const struct folder *host = &model->capture.host;
    uint64_t late = 0, inside = 0;
    if (model->framework.lacks_capture || !host->info || host->end_ns == NO_TIME || !model->framework.ops.count)
        return;
    int64_t first_ns = MIN(host->start_ns, host->host_clock.ns) - NS_PER_SECOND, last_ns = host->latest_ns;
    array_each(op, &model->framework.ops) {
        inside += op->end_ns >= first_ns && op->start_ns <= last_ns + NS_PER_SECOND;
        late += op->end_ns > last_ns + margin_ns;
    }
    struct finding finding = {.kind = FINDING_BAD_CLOCK, .file = FRAMEWORK_FOLDER "/torch.op_range"};
    if (!inside) {
        ledger_add(&model->ledger, finding,
                   "no operator lies within the capture's collection: the clocks are misread, or these records are of "
                   "another run");
    } else if (late) {
        finding.kind = FINDING_BAD_TIME;
        finding.count = late;
        ledger_add(&model->ledger, finding, COUNTED("operator") " ending well past the end of the collection",
                   WITH_PLURAL(late));
    }
}

void torch_check(struct model *model, const char *folder, const struct torch_info *info,
                 const struct load_options *options)
{
    if (info->asks_for_cpu)
        check_cpu_side(model, folder, options);
    if (info->asks_for_npu)
        check_npu_side(model);
    check_times(model);
}
