/* kernel_details.csv, operator_details.csv and step_trace_time.csv. */
#include "parser/frameworks/analyse.h"
#include "parser/frameworks/pytorch/views.h"

struct kernel_view {
    const struct model *model;
    const struct device_rows *rows;
    struct table summary; /* its rows are the devices' operators too */
};

static size_t count_operators(const struct device *device)
{
    return device->operators.count;
}

static void cell_step(struct row *row, const struct model *model, uint32_t step)
{
    cell_text_or_empty(row, step == NO_INDEX ? UNKNOWN_TEXT : model->framework.steps.at[step].id);
}

/* The columns of op_summary that Level0 keeps. */
static const char *const brief_titles[] = {
    "Device_id",         "Name",           "Type",         "Accelerator Core", "Start Time(us)", "Duration(us)",
    "Wait Time(us)",     "Block Num",      "Input Shapes", "Input Data Types", "Input Formats",  "Output Shapes",
    "Output Data Types", "Output Formats",
};

static void write_brief_kernel(const struct model *model, const struct device *device, size_t index, struct row *row)
{
    static const struct op nothing_known;
    struct operator_run run = operator_at(device, index);
    const struct op *op = run.task ? task_op(model, run.task) : &nothing_known;
    cell_uint(row, device->id);
    cell_text(row, run.task ? op->name : run.collective->name);
    cell_text(row, run.task ? op->type : model->collective_launches.at[run.collective->launch].type);
    if (run.task)
        cell_text(row, op->core_type);
    else
        cell_string(row, "COMMUNICATION");
    cell_instant(row, run.start_ns);
    cell_duration(row, run.end_ns - run.start_ns, THREE_DECIMALS);
    cell_duration(row, operator_wait_ns(device, index), index ? THREE_DECIMALS : UP_TO_THREE_DECIMALS);
    cell_uint(row, op->blocks);
    for (size_t role = INPUTS; role <= OUTPUTS; role++) {
        cell_shapes(row, op->tensors[role].shapes);
        cell_text(row, op->tensors[role].data_types);
        cell_text(row, op->tensors[role].formats);
    }
}

static void write_kernel(const struct table *table, size_t index, struct row *row)
{
    const struct kernel_view *view = table->context;
    const struct model *model = view->model;
    size_t within = index;
    const struct device *device = device_rows_find(view->rows, &within);
    if (model->framework.steps_have_ranges) {
        struct operator_run run = operator_at(device, within);
        cell_step(row, model, framework_step_of(model, &run));
    }
    if (model->framework.settings.level == FRAMEWORK_LEVEL_0)
        write_brief_kernel(model, device, within, row);
    else
        view->summary.write_row(&view->summary, index, row);
}

int kernel_details_table(const struct model *model, struct table *table)
{
    struct kernel_view *view = store_alloc(model->store, 1, sizeof *view);
    if (!view || !(view->rows = device_rows_make(model, count_operators)) || op_summary_table(model, &view->summary))
        return -1;
    view->model = model;
    if (model->framework.settings.level == FRAMEWORK_LEVEL_0) {
        view->summary.titles = brief_titles;
        view->summary.column_count = COUNT_OF(brief_titles);
    }
    const char **titles = store_alloc(model->store, view->summary.column_count + 1, sizeof *titles);
    if (!titles)
        return -1;
    size_t count = 0;
    if (model->framework.steps_have_ranges)
        titles[count++] = "Step Id";
    for (size_t i = 0; i < view->summary.column_count; i++)
        titles[count++] = kernel_details_title(view->summary.titles[i]);
    *table = (struct table){"kernel_details", titles, count, view->summary.row_count, write_kernel, .context = view};
    return 0;
}

/* A sum without terms is a bare 0. */
static void cell_sum(struct row *row, int64_t ns)
{
    if (ns)
        cell_duration(row, ns, ONE_TO_THREE_DECIMALS);
    else
        cell_uint(row, 0);
}

static void write_operator(const struct table *table, size_t index, struct row *row)
{
    const struct model *model = table->context;
    const struct framework_op *op = &model->framework.ops.at[index];
    const struct op_cost *cost = &model->framework.costs[index];
    if (op->is_step)
        return;
    cell_text(row, op->name);
    cell_text_or_empty(row, op->shapes);
    cell_text_or_empty(row, op->stack);
    cell_duration(row, op->end_ns - op->start_ns - cost->children_ns, ONE_TO_THREE_DECIMALS);
    cell_duration(row, op->end_ns - op->start_ns, ONE_TO_THREE_DECIMALS);
    for (size_t filter = 0; filter < CORE_FILTERS; filter++) {
        cell_sum(row, cost->self_ns[filter]);
        cell_sum(row, cost->total_ns[filter]);
    }
}

int operator_details_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {
        "Name",
        "Input Shapes",
        "Call Stack",
        "Host Self Duration(us)",
        "Host Total Duration(us)",
        "Device Self Duration(us)",
        "Device Total Duration(us)",
        "Device Self Duration With AICore(us)",
        "Device Total Duration With AICore(us)",
    };
    *table = (struct table){"operator_details",         titles,         COUNT_OF(titles),
                            model->framework.ops.count, write_operator, .context = model};
    return 0;
}

/* torch_npu holds instants as microseconds in a double, which at today's epoch steps by a quarter. */
static int64_t to_quarter_microsecond(int64_t ns)
{
    return (ns + 125) / 250 * 250;
}

struct step_view {
    const struct model *model;
    step_time_array times;
};

static void write_step_time(const struct table *table, size_t index, struct row *row)
{
    const struct step_view *view = table->context;
    const struct model *model = view->model;
    const struct step_time *time = &view->times.at[index];
    struct step_figures figures = torch_step_figures(model, time, false);
    /* Preparing is short enough for that rounding to show, so it is kept. analysis.db has the exact value. */
    if (figures.ns[STEP_PREPARING])
        figures.ns[STEP_PREPARING] =
            to_quarter_microsecond(time->busy.start_ns) - to_quarter_microsecond(torch_step_origin_ns(model, time));
    cell_uint(row, time->device_id);
    cell_step(row, model, time->step);
    for (size_t figure = 0; figure < STEP_FIGURES; figure++)
        cell_sum(row, figures.ns[figure]);
}

int step_time_table(const struct model *model, struct table *table)
{
    static const char *const titles[2 + STEP_FIGURES] = {
        "Device_id",  "Step",
        "Computing",  "Communication(Not Overlapped)",
        "Overlapped", "Communication",
        "Free",       "Stage",
        "Bubble",     "Communication(Not Overlapped and Exclude Receive)",
        "Preparing",
    };
    struct step_view *view = store_alloc(model->store, 1, sizeof *view);
    if (!view || torch_time_steps(model, &view->times))
        return -1;
    view->model = model;
    *table = (struct table){"step_trace_time", titles,          COUNT_OF(titles),
                            view->times.count, write_step_time, .context = view};
    return 0;
}
