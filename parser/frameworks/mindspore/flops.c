/* The operations that each run did, and their rate. */
#include "parser/frameworks/mindspore/rank.h"
#include "parser/model/pmu.h"

#define MEGA 1e6

enum { FLOPS_DECIMALS = 9, SUMMARY_DECIMALS = 4 };

/* Operations that a run did; NAN if they were not counted. */
struct flops {
    double cube, vector;
};

struct flops_view {
    const struct rank_writer *rank;
    size_t cube_column, vector_column;
};

/* Chips with separate cube and vector cores put the side before the name. PMU_COLUMNS if neither name is shown. */
static size_t shown_column(const struct pmu_plan *plan, const char *name, const char *name_with_side)
{
    for (size_t i = 0; plan && i < plan->count; i++) {
        const struct pmu_column *column = &plan->columns[i];
        if (column->shown && (strcmp(column->title, name) == 0 || strcmp(column->title, name_with_side) == 0))
            return i;
    }
    return PMU_COLUMNS;
}

static struct flops flops_at(const struct flops_view *view, size_t row)
{
    const struct rank_writer *rank = view->rank;
    const struct task *task = operator_at(rank->device, row).task;
    struct pmu_values values;
    if (!task || !pmu_evaluate(rank->model, rank->device, task, false, &values))
        return (struct flops){.cube = NAN, .vector = NAN};
    return (struct flops){.cube = values.at[view->cube_column], .vector = values.at[view->vector_column]};
}

/* An operation a nanosecond is a GFLOPS. */
static double gigaflops(double operations, double ns)
{
    if (ns <= 0 && !isnan(operations))
        return 0;
    return operations / ns;
}

static void flops_row(const struct table *table, size_t index, struct row *row)
{
    const struct flops_view *view = table->context;
    struct run run = run_at(view->rank, index);
    /* MindSpore lists the other operators too, with zeros. */
    struct flops flops = {0};
    if (run.kind == RUN_COMPUTE)
        flops = flops_at(view, index);
    double ns = (double)(run.end_ns - run.start_ns);
    cell_text(row, run.name);
    cell_real_places(row, flops.cube / MEGA, FLOPS_DECIMALS);
    cell_real_places(row, gigaflops(flops.cube, ns), FLOPS_DECIMALS);
    cell_real_places(row, flops.vector / MEGA, FLOPS_DECIMALS);
    cell_real_places(row, gigaflops(flops.vector, ns), FLOPS_DECIMALS);
}

/* Rates are over the time of the runs whose operations were counted. */
static json_t *summary(const struct flops_view *view)
{
    struct flops sum = {0};
    double ns = 0;
    for (size_t row = 0; row < run_count(view->rank); row++) {
        struct flops flops = flops_at(view, row);
        if (!isnan(flops.cube))
            sum.cube += flops.cube;
        if (!isnan(flops.vector))
            sum.vector += flops.vector;
        if (!isnan(flops.cube) || !isnan(flops.vector))
            ns += (double)run_ns(operator_at(view->rank->device, row));
    }
    return json_pack("{so so so so}", "cube_FLOPs", rounded_json(sum.cube / MEGA, SUMMARY_DECIMALS), "cube_FLOPS",
                     rounded_json(gigaflops(sum.cube, ns), SUMMARY_DECIMALS), "vec_FLOPs",
                     rounded_json(sum.vector / MEGA, SUMMARY_DECIMALS), "vec_FLOPS",
                     rounded_json(gigaflops(sum.vector, ns), SUMMARY_DECIMALS));
}

int write_flops(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("op_full_name", TEXT),        COLUMN("MFLOPs(10^6 cube)", REAL),   COLUMN("GFLOPS(10^9 cube)", REAL),
        COLUMN("MFLOPs(10^6 vector)", REAL), COLUMN("GFLOPS(10^9 vector)", REAL),
    };
    struct flops_view view = {
        .rank = rank,
        .cube_column = shown_column(rank->model->pmu, "cube_fops", "aic_cube_fops"),
        .vector_column = shown_column(rank->model->pmu, "vector_fops", "aiv_vector_fops"),
    };
    struct table table = {.form = FORM(NULL, columns), .write_row = flops_row, .context = &view};
    if (view.cube_column < PMU_COLUMNS && view.vector_column < PMU_COLUMNS)
        table.row_count = run_count(rank);
    struct file_name summary_name = rank_file("flops_summary_#.json", rank->id);
    if (results_table(rank->results, rank_file("flops_#.txt", rank->id), &table))
        return -1;
    if (!table.row_count)
        return results_drop(rank->results, summary_name);
    return results_json(rank->results, summary_name, summary(&view));
}
