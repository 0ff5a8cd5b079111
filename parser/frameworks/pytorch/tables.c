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
    if (step == NO_INDEX)
        cell_empty(row);
    else
        cell_text_or_empty(row, model->framework.steps.at[step].id);
}

/* The columns of op_summary that Level0 keeps. */
static const struct column brief_columns[] = {
    COLUMN("Device_id", ID),
    COLUMN("Name", TEXT),
    COLUMN("Type", TEXT),
    COLUMN("Accelerator Core", TEXT),
    COLUMN("Start Time(us)", INSTANT),
    COLUMN("Duration(us)", TIME),
    COLUMN("Wait Time(us)", TIME),
    COLUMN("Block Num", COUNT),
    COLUMN("Input Shapes", TEXT),
    COLUMN("Input Data Types", TEXT),
    COLUMN("Input Formats", TEXT),
    COLUMN("Output Shapes", TEXT),
    COLUMN("Output Data Types", TEXT),
    COLUMN("Output Formats", TEXT),
};

static void write_brief_kernel(const struct model *model, const struct device *device, size_t index, struct row *row)
{
    struct operator_run run = operator_at(device, index);
    const struct op *op = run_op(model, run);
    cell_uint(row, device->id);
    if (run.task) {
        cell_text(row, op->name);
        cell_text(row, op->type);
        cell_text(row, op->core_type);
    } else {
        cell_text(row, run.collective->name);
        cell_text(row, op->type);
        cell_string(row, "COMMUNICATION");
    }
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
    struct form kept = view->summary.form;
    if (model->framework.settings.level == FRAMEWORK_LEVEL_0)
        kept = (struct form)FORM(NULL, brief_columns);
    struct column *columns = store_alloc(model->store, kept.column_count + 1, sizeof *columns);
    if (!columns)
        return -1;
    size_t count = 0;
    if (model->framework.steps_have_ranges)
        columns[count++] = (struct column)COLUMN("Step Id", TEXT);
    for (size_t i = 0; i < kept.column_count; i++)
        columns[count++] = (struct column){.key = kernel_details_title(block_title(model, kept.columns[i].key)),
                                           .kind = kept.columns[i].kind};
    *table = (struct table){.form = {.key = "kernel_details", .columns = columns, .column_count = count},
                            .row_count = view->summary.row_count,
                            .write_row = write_kernel,
                            .context = view};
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
    static const struct column columns[] = {
        COLUMN("Name", TEXT),
        COLUMN("Input Shapes", TEXT),
        COLUMN("Call Stack", TEXT),
        COLUMN("Host Self Duration(us)", TIME),
        COLUMN("Host Total Duration(us)", TIME),
        COLUMN("Device Self Duration(us)", TIME),
        COLUMN("Device Total Duration(us)", TIME),
        COLUMN("Device Self Duration With AICore(us)", TIME),
        COLUMN("Device Total Duration With AICore(us)", TIME),
    };
    *table = (struct table){.form = FORM("operator_details", columns),
                            .row_count = model->framework.ops.count,
                            .write_row = write_operator,
                            .context = model};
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
    static const struct column columns[2 + STEP_FIGURES] = {
        COLUMN("Device_id", ID),    COLUMN("Step", TEXT),
        COLUMN("Computing", TIME),  COLUMN("Communication(Not Overlapped)", TIME),
        COLUMN("Overlapped", TIME), COLUMN("Communication", TIME),
        COLUMN("Free", TIME),       COLUMN("Stage", TIME),
        COLUMN("Bubble", TIME),     COLUMN("Communication(Not Overlapped and Exclude Receive)", TIME),
        COLUMN("Preparing", TIME),
    };
    struct step_view *view = store_alloc(model->store, 1, sizeof *view);
    if (!view || torch_time_steps(model, &view->times))
        return -1;
    view->model = model;
    *table = (struct table){.form = FORM("step_trace_time", columns),
                            .row_count = view->times.count,
                            .write_row = write_step_time,
                            .context = view};
    return 0;
}
