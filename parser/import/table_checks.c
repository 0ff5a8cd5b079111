/* Holds a table of operators against the files beside it, which may be of another run, or show that rows are gone. */
#include "parser/import/csv_reader.h"
#include "parser/import/readers.h"

static void widen_by_runs(struct interval *span, const added_task_array *tasks,
                          const added_collective_array *collectives)
{
    array_each(added, tasks)
        interval_widen(span, added->task.start_ns, added->task.end_ns);
    array_each(added, collectives)
        interval_widen(span, added->collective.start_ns, added->collective.end_ns);
}

bool is_of_another_run(const struct builder *builder)
{
    struct interval rows = NO_INTERVAL, others = NO_INTERVAL;
    array_each(added, &builder->devices) {
        widen_by_runs(&rows, &(*added)->task_rows, &(*added)->collective_rows);
        widen_by_runs(&others, &(*added)->tasks, &(*added)->collectives);
    }
    array_each(added, &builder->calls)
        interval_widen(&others, added->call.start_ns, added->call.end_ns);
    if (rows.start_ns > rows.end_ns || others.start_ns > others.end_ns)
        return false;
    /* A file with only the host's calls may end before the device has worked off its queue. */
    return MAX(rows.start_ns, others.start_ns) - MIN(rows.end_ns, others.end_ns) > NS_PER_SECOND;
}

/* Collectives are not counted, since not every release gives them rows. */
uint64_t count_operators_beside_rows(const struct builder *builder)
{
    uint64_t count = 0;
    array_each(entry, &builder->devices) {
        count += (*entry)->collective_rows.count;
        array_each(added, &(*entry)->tasks)
            count += (task_op(builder->model, &added->task)->flags & OP_LISTED) != 0;
    }
    return count;
}

/* The vendor's files differ among themselves by a few kernels at the edges of a run. */
static bool falls_short(uint64_t present, uint64_t stated)
{
    return stated > present && stated - present > stated / 100;
}

static int add_computing(void *context, struct csv_reader *reader)
{
    int64_t *total_ns = context, ns;
    if (csv_duration(reader, 0, &ns))
        return -1;
    *total_ns = MIN(*total_ns + MAX(ns, 0), LATEST_TIME_NS);
    return 0;
}

/* The time in which some kernel computes cannot exceed the sum of the kernels' times. */
static int check_against_steps(struct import *import, const char *path)
{
    static const struct csv_column computing = {.names = "Computing", .kind = CSV_TIME, .required = true};
    struct model *model = import->builder.model;
    int64_t stated_ns = 0, present_ns = 0;
    if (csv_each(path, &computing, 1, add_computing, &stated_ns, &(struct error){0}))
        return 0;
    array_each(entry, &import->builder.devices)
        array_each(added, &(*entry)->tasks)
            if (task_op(model, &added->task)->flags & OP_LISTED)
                present_ns += added->task.end_ns - added->task.start_ns;
    if (falls_short((uint64_t)present_ns, (uint64_t)stated_ns))
        model_note(model,
                   "Warning: the table's kernels take %.3f ms, and %s beside it has %.3f ms of computing: rows are "
                   "missing, so "
                   "idle time and the findings on it are wrong.",
                   (double)present_ns / 1e6, path_name(path), (double)stated_ns / 1e6);
    return 0;
}

/* Users filter tables on purpose, so this is no damage. */
void check_table_length(struct import *import)
{
    struct model *model = import->builder.model;
    if (model->ledger.tallies[FINDING_SHORT_TABLE].findings)
        return;
    if (falls_short(import->table_rows, import->fuller_rows))
        model_note(model,
                   "Warning: %s lacks " COUNTED("kernel") " that the %s beside it has, and keeps " COUNTED(
                       "row") ". It was cut or edited, so idle time and the findings on it are wrong.",
                   import->table_name, WITH_PLURAL(import->fuller_rows - import->table_rows), import->fuller_form,
                   WITH_PLURAL(import->table_rows));
    else if (!import->fuller_rows)
        import_files(import, "step_trace_time", ".csv", check_against_steps);
}
