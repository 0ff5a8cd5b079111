/* The few figures that a report opens with. */
#include <stdio.h>

#include "parser/analysis/report.h"
#include "parser/model/memory_curve.h"

static const struct column overview_columns[] = {
    {"input", "Input", COLUMN_TEXT, 0},
    {"capture", "Capture", COLUMN_TEXT, COLUMN_NEW_LINE},
    {"chip", "Chip", COLUMN_TEXT, 0},
    {"ranks", "Ranks", COLUMN_COUNT, 0},
    {"devices", "Devices", COLUMN_COUNT, 0},
    {"peak_memory_bytes", "Peak memory", COLUMN_BYTES, 0},
    {"operators", "Operators", COLUMN_COUNT, COLUMN_NEW_LINE},
    {"device_us", "Operator time", COLUMN_TIME, 0},
    {"steps", "Steps", COLUMN_COUNT, 0},
    {"median_step_us", "Median step", COLUMN_TIME, 0},
    {"elapsed_us", "Elapsed", COLUMN_TIME, COLUMN_NEW_LINE},
    {"compute_percent", "Compute", COLUMN_PERCENT, 0},
    {"exposed_percent", "Exposed communication", COLUMN_PERCENT, 0},
    {"idle_percent", "Idle", COLUMN_PERCENT, 0},
    {"peak_percent", "Of cube peak", COLUMN_PERCENT, 0},
    {"tflops", "TFLOP/s a device", COLUMN_REAL, COLUMN_DETAIL},
    {"compute_us", "Compute", COLUMN_TIME, COLUMN_DETAIL},
    {"exposed_us", "Exposed communication", COLUMN_TIME, COLUMN_DETAIL},
    {"idle_us", "Idle", COLUMN_TIME, COLUMN_DETAIL},
    {"communication_us", "Communication", COLUMN_TIME, COLUMN_DETAIL},
    {"origin_ns", "Origin", COLUMN_TEXT, COLUMN_DETAIL},
};
static const struct form overview_form = {
    .key = "overview", .title = "Overview", COLUMNS(overview_columns), .is_record = true};

void overview_add_split(struct overview *overview, struct split split)
{
    if (split.whole_ns == UNKNOWN)
        return;
    split_add(&overview->split, split);
    overview->split_count++;
}

static union value mean_time(const struct overview *overview, int64_t total_ns)
{
    return WHOLE(overview->split_count ? mean_of(total_ns, overview->split_count) : UNKNOWN);
}

/* For each nanosecond of all devices. Without start times, the operators' durations stand for that. */
static double over_elapsed(const struct overview *overview, double amount)
{
    int64_t elapsed_ns = overview->split_count ? overview->split.whole_ns : overview->cube.operators_ns;
    return amount > 0 ? amount / (double)elapsed_ns : NAN;
}

struct answer *report_overview(struct report *report, const struct overview *overview)
{
    const struct split *split = &overview->split;
    char origin[24];
    snprintf(origin, sizeof origin, "%" PRId64, overview->origin_ns);
    findings_answer(report);
    struct answer *answer = answer_for(&report->answers, &overview_form);
    answer_row(answer, TEXT(overview->path), TEXT(wholeness_names[overview->wholeness]), TEXT(overview->chip),
               WHOLE(overview->ranks), WHOLE(overview->devices), WHOLE(overview->peak_bytes),
               WHOLE(overview->operators), WHOLE(overview->device_ns), WHOLE(overview->steps), WHOLE(overview->step_ns),
               mean_time(overview, split->whole_ns), REAL(percent_of(split->compute_ns, split->whole_ns)),
               REAL(percent_of(split->exposed_ns, split->whole_ns)), REAL(percent_of(split->idle_ns, split->whole_ns)),
               REAL(100 * over_elapsed(overview, overview->cube.least_ns)),
               REAL(over_elapsed(overview, overview->cube.flop) / 1000), mean_time(overview, split->compute_ns),
               mean_time(overview, split->exposed_ns), mean_time(overview, split->idle_ns),
               mean_time(overview, split->communication_ns), TEXT(overview->origin_ns == UNKNOWN ? NULL : origin));
    return answer;
}

static void note_unlogged_steps(struct answer *answer, const struct report *report)
{
    size_t count = 0, step_count = 0;
    for (size_t i = 0; i < report->model->devices.count; i++) {
        step_count += report->model->devices.at[i].steps.count;
        count += report->model->devices.at[i].steps.count - report->activities[i].logged_steps;
    }
    if (count)
        answer_note(answer,
                    "The task log does not cover the last %s of %s steps, so where their time went is unknown. "
                    "Elapsed time, shares and findings are of the part that it covers.",
                    COUNT_TEXT(count), COUNT_TEXT(step_count));
}

int ask_overview(struct report *report)
{
    const struct model *model = report->model;
    struct overview overview = {
        .path = model->path,
        .chip = model->capture.chip ? model->capture.chip->name : NULL,
        .wholeness = model_wholeness(model),
        .ranks = UNKNOWN,
        .devices = (int64_t)model->devices.count,
        .operators = (int64_t)report->tallies.usage.count,
        .device_ns = report->tallies.usage.total_ns,
        .step_ns = median_step_ns(model),
        .origin_ns = model_lacks(model, PART_TIMES) ? UNKNOWN : model->origin_ns,
        .peak_bytes = UNKNOWN,
        .cube = roofline_cube_total(&report->roofline, &report->all_tallies),
    };
    for (size_t i = 0; i < model->devices.count; i++) {
        overview_add_split(&overview, activity_total(&report->activities[i]));
        overview.steps = MAX(overview.steps, (int64_t)model->devices.at[i].steps.count);
    }
    memory_curve_array curves = {0};
    if (memory_curves_list(model, &curves))
        return -1;
    array_each(curve, &curves) {
        bool is_first_of_device = curve == curves.at || curve[-1].device_id != curve->device_id;
        int64_t bytes = is_first_of_device ? peak_bytes(model, curve->device_id) : UNKNOWN;
        overview.peak_bytes = MAX(overview.peak_bytes, bytes);
    }
    struct answer *answer = report_overview(report, &overview);
    if (model->notes.length)
        answer_note(answer, "%s", model->notes.bytes);
    note_unlogged_steps(answer, report);
    return 0;
}
