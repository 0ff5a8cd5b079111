/* Says why a section has no rows. A section's own sentence cannot know the input, which is most often the reason. */
#include "parser/analysis/report.h"
#include "parser/model/pmu.h"

static bool has_shapes(const struct model *model)
{
    array_each(op, &model->ops)
        if (op->tensors[INPUTS].shapes != UNKNOWN_TEXT)
            return true;
    return false;
}

/* NULL if there are kernels to show. */
static const char *why_no_kernels(const struct report *report)
{
    const struct model *model = report->model;
    if (report->tallies.usage.count)
        return NULL;
    if (model_lacks(model, PART_KERNELS))
        return "0 kernels: the input has no table of them";
    if (report->all_tallies.usage.count || model->is_cut)
        return "0 kernels are among those chosen";
    array_each(device, &model->devices)
        if (device->undescribed_kernels)
            return "0 kernels are described, though some ran";
    return "0 kernels";
}

static const char *why_no_matmuls(const struct model *model)
{
    if (has_shapes(model))
        return "no kernel with known shapes is a matrix product";
    if (model->capture.is_level0)
        return "none with known shapes; level 0 does not record them";
    if (model_lacks(model, PART_LEDGER))
        return "the input has no shapes";
    return "no kernel was described with shapes; one that a program launches itself has none";
}

static const char *why_no_pipes(const struct report *report)
{
    const struct model *model = report->model;
    if (report->tallies.pipes)
        return "the kernels shown have no counters, or only implausible ones";
    if (model->pmu)
        return "the counters are of another group; collect the PipeUtilization metrics";
    if (model_lacks(model, PART_LEDGER))
        return "the input has no counters; collect the PipeUtilization metrics";
    array_each(device, &model->devices) {
        if (strcmp(folder_setting(device->folder, "ai_core_profiling"), "on") != 0)
            continue;
        if (strcmp(folder_setting(device->folder, "ai_core_profiling_mode"), "sample-based") == 0)
            return "the counters were sampled by core; collect them task-based";
        return "counters were asked for, and no kernel has any";
    }
    return "counters were off; collect the PipeUtilization metrics";
}

static const char *why_no_steps(const struct model *model)
{
    array_each(device, &model->devices)
        if (device->lost_steps_to_cut)
            return "the chosen part holds no whole step";
    if (model_lacks(model, PART_KERNELS))
        return "none are marked, and the input has no table of kernels";
    array_each(device, &model->devices)
        if (device->operators.count)
            return "none are marked, and the kernels do not repeat";
    return model->is_cut ? "none lie in the chosen part" : "none are marked, and there are no kernels";
}

static const char *why_no_layers(const struct model *model)
{
    array_each(device, &model->devices)
        if (device->lost_steps_to_cut && !device->steps.count)
            return "no stretch of kernels repeats in the chosen part";
    return "no stretch of kernels repeats within a step";
}

static void give_reason(struct report *report, enum section section, const char *reason)
{
    struct answer *answer = answer_find(&report->answers, section_keys[section]);
    if (answer && !answer->values.count)
        answer->form.when_empty = reason;
}

void explain_empty_sections(struct report *report)
{
    const struct model *model = report->model;
    const char *no_kernels = why_no_kernels(report);
    give_reason(report, SECTION_OPERATORS, text_or(no_kernels, "none"));
    give_reason(report, SECTION_ROOFLINE,
                text_or(no_kernels, "no kernel ran on the cores; collectives and AI CPU tasks have no roof"));
    give_reason(report, SECTION_STEPS, why_no_steps(model));
    give_reason(report, SECTION_LAYERS, text_or(no_kernels, why_no_layers(model)));
    give_reason(report, SECTION_SEQUENCES, text_or(no_kernels, "no run of small kernels repeats"));
    give_reason(report, SECTION_PIPES, text_or(no_kernels, why_no_pipes(report)));
    give_reason(report, SECTION_MATMULS, text_or(no_kernels, why_no_matmuls(model)));
    if (model_lacks(model, PART_TIMES))
        give_reason(report, SECTION_GAPS, "the input has no exact start times");
    if (model_lacks(model, PART_MARKS))
        give_reason(report, SECTION_RANGES, "this kind of input has no marks");
    if (model_lacks(model, PART_CALLS))
        give_reason(report, SECTION_LAUNCHES, "the input has no host calls");
    else if (model->is_cut)
        give_reason(report, SECTION_CALLS, "none lie in the chosen part");
}
