/* The operator tables: aicore_intermediate, aicpu_intermediate, framework_raw and output_timeline_data. */
#include "parser/frameworks/mindspore/rank.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/sort.h"

enum { MEAN_DECIMALS = 9, PERCENT_DECIMALS = 6 };

/* A table is written without rows only to say that no operator ran. */
static int write_table(const struct rank_writer *rank, const char *pattern, struct table table)
{
    table.always = !run_count(rank);
    return results_table(rank->results, rank_file(pattern, rank->id), &table);
}

static void detail_row(const struct table *table, size_t index, struct row *row)
{
    const struct rank_writer *rank = table->context;
    const struct named_op *named = &rank->named_ops.at[index];
    struct run first = run_at(rank, named->first_row);
    if (first.kind != RUN_COMPUTE)
        return;
    cell_text(row, named->name);
    cell_real_places(row, (double)named->total_ns / (double)named->count / NS_PER_MS, MEAN_DECIMALS);
    cell_uint(row, named->count);
    cell_text(row, first.core_type);
}

static int write_details(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("full_op_name", TEXT),
        COLUMN("task_duration", REAL),
        COLUMN("execution_frequency", COUNT),
        COLUMN("task_type", TEXT),
    };
    return write_table(
        rank, "aicore_intermediate_#_detail.csv",
        (struct table){
            .form = FORM(NULL, columns), .row_count = rank->named_ops.count, .write_row = detail_row, .context = rank});
}

struct type_total {
    const char *type;
    uint64_t count;
    int64_t ns;
};

struct type_totals {
    ARRAY(struct type_total) types;
    double all_ns;
};

static void type_row(const struct table *table, size_t index, struct row *row)
{
    const struct type_totals *totals = table->context;
    const struct type_total *total = &totals->types.at[index];
    cell_string(row, total->type);
    cell_milliseconds(row, total->ns);
    cell_uint(row, total->count);
    cell_real_places(row, 100 * (double)total->ns / MAX(totals->all_ns, 1), PERCENT_DECIMALS);
}

DEFINE_SORT(sort_types, struct type_total, strcmp(a->type, b->type) < 0)

static int write_types(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("op_type", TEXT),
        COLUMN("total_time", REAL),
        COLUMN("execution_frequency", COUNT),
        COLUMN("percent", PERCENT),
    };
    struct type_totals totals = {0};
    uint32_t *index_of = store_indexes(rank->store, rank->model->strings.all.count);
    if (!index_of)
        return -1;
    for (size_t row = 0; row < run_count(rank); row++) {
        struct run run = run_at(rank, row);
        string_id type = run.op->type;
        if (run.kind != RUN_COMPUTE)
            continue;
        if (index_of[type] == NO_INDEX) {
            index_of[type] = (uint32_t)totals.types.count;
            if (array_add(rank->store, &totals.types, (struct type_total){.type = rank_text(rank, type)}))
                return -1;
        }
        struct type_total *total = &totals.types.at[index_of[type]];
        total->count++;
        total->ns = add_saturating(total->ns, run.end_ns - run.start_ns);
        totals.all_ns += (double)(run.end_ns - run.start_ns);
    }
    if (sort_types(rank->store, totals.types.at, totals.types.count))
        return -1;
    return write_table(
        rank, "aicore_intermediate_#_type.csv",
        (struct table){
            .form = FORM(NULL, columns), .row_count = totals.types.count, .write_row = type_row, .context = &totals});
}

/* The rows of the device's operators that ran on the AI CPU. */
struct aicpu_view {
    const struct rank_writer *rank;
    ARRAY(uint32_t) rows;
};

static void cells_aicpu_times(struct row *row, int64_t total_ns, int64_t dispatch_ns, int64_t start_ns, int64_t end_ns)
{
    cell_milliseconds(row, total_ns);
    cell_milliseconds(row, dispatch_ns);
    cell_milliseconds(row, end_ns - start_ns);
    cell_milliseconds(row, start_ns);
    cell_milliseconds(row, end_ns);
}

/* MindSpore takes the idle time before an operator for its dispatch. */
static void aicpu_operator_row(const struct table *table, size_t index, struct row *row)
{
    const struct aicpu_view *view = table->context;
    struct run run = run_at(view->rank, view->rows.at[index]);
    int64_t wait_ns = operator_wait_ns(view->rank->device, view->rows.at[index]);
    cell_uint(row, index + 1);
    cell_text(row, run.op->type);
    cells_aicpu_times(row, add_saturating(wait_ns, run.end_ns - run.start_ns), wait_ns, run.start_ns, run.end_ns);
}

/* The AI CPU's own records have no type, but a name such as Default/GetNext-op1 holds it. */
static void aicpu_record_row(const struct table *table, size_t index, struct row *row)
{
    const struct aicpu_view *view = table->context;
    const struct aicpu_run *run = &view->rank->device->aicpu.runs.at[index];
    const char *part = path_name(rank_text(view->rank, run->name));
    struct text type = {0};
    if (run->name == UNKNOWN_TEXT)
        text_printf(&type, "%u_%u", run->stream, run->task);
    else
        text_append(&type, part, strcspn(part, "-"));
    row->failed |= type.failed;
    cell_uint(row, index + 1);
    cell_string(row, text_string(&type));
    cells_aicpu_times(row, run->total_ns, run->dispatch_ns, run->start_ns, run->end_ns);
    text_free(&type);
}

static int write_aicpu(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("serial_number", ID),   COLUMN("op_type", TEXT),        COLUMN("total_time", REAL),
        COLUMN("dispatch_time", REAL), COLUMN("execution_time", REAL), COLUMN("run_start", REAL),
        COLUMN("run_end", REAL),
    };
    struct aicpu_view view = {.rank = rank};
    for (uint32_t row = 0; row < run_count(rank); row++)
        if (run_at(rank, row).kind == RUN_AICPU && array_add(rank->store, &view.rows, row))
            return -1;
    struct table table = {
        .form = FORM(NULL, columns), .row_count = view.rows.count, .write_row = aicpu_operator_row, .context = &view};
    /* Where no task is known as an AI CPU operator, the AI CPU's own records still tell what it ran. */
    if (!view.rows.count) {
        table.row_count = rank->device->aicpu.runs.count;
        table.write_row = aicpu_record_row;
    }
    return write_table(rank, "aicpu_intermediate_#.csv", table);
}

static json_t *op_info(const struct rank_writer *rank, const struct tensor_texts sides[2])
{
    static const char *const side_names[] = {[INPUTS] = "Input", [OUTPUTS] = "Output"};
    json_t *info = json_object(), *tensor;
    bool failed = !info;
    for (int side = INPUTS; side <= OUTPUTS; side++) {
        json_t *tensors = tensors_json(rank, &sides[side]);
        size_t i;
        json_array_foreach(tensors, i, tensor) {
            char key[NUMBER_BYTES];
            snprintf(key, sizeof key, "%s_%zu", side_names[side], i);
            failed |= json_object_set(info, key, tensor) != 0;
        }
        failed |= !tensors;
        json_decref(tensors);
    }
    if (!failed)
        return info;
    json_decref(info);
    return NULL;
}

/* A row of framework_raw is what the JOB layout records of an operator. */
struct description {
    const char *name;
    struct framework_task task;
};

struct descriptions {
    const struct rank_writer *rank;
    ARRAY(struct description) all;
};

static void framework_row(const struct table *table, size_t index, struct row *row)
{
    const struct descriptions *descriptions = table->context;
    const struct description *description = &descriptions->all.at[index];
    const struct framework_task *task = &description->task;
    char *subgraph = strndup(description->name, strcspn(description->name, "/"));
    row->failed |= !subgraph;
    cell_index(row, task->task);
    cell_index(row, task->stream);
    cell_index(row, task->blocks ? task->blocks : NO_INDEX);
    cell_text(row, task->name);
    cell_string(row, path_name(description->name));
    cell_text(row, task->type);
    cell_string(row, subgraph);
    cell_json(row, op_info(descriptions->rank, task->tensors));
    cell_uint(row, task->model_id);
    cell_text(row, task->core_type);
    free(subgraph);
}

static int describe(struct descriptions *descriptions, const struct framework_task *task)
{
    const struct rank_writer *rank = descriptions->rank;
    struct description description = {.name = rank_text(rank, task->name), .task = *task};
    return array_add(rank->store, &descriptions->all, description);
}

/* The first run of each name with each set of tensors: one a name, unless its shapes are dynamic. */
static int describe_runs(struct descriptions *descriptions)
{
    const struct rank_writer *rank = descriptions->rank;
    struct variant {
        string_id name;
        struct tensor_texts tensors[2];
    };
    ARRAY(struct variant) seen = {0};
    struct set index = {0};
    for (size_t row = 0; row < run_count(rank); row++) {
        struct run run = run_at(rank, row);
        struct variant variant = {.name = run.name, .tensors = {run.op->tensors[INPUTS], run.op->tensors[OUTPUTS]}};
        if (set_intern(rank->store, &index, &seen, &variant) == NO_INDEX)
            return -1;
        struct framework_task task = {
            .name = run.name,
            .type = run.op->type,
            .core_type = run.core_type,
            .blocks = run.op->blocks,
            .model_id = run.model_id,
            .stream = run.stream,
            .task = run.task,
            .tensors = {variant.tensors[INPUTS], variant.tensors[OUTPUTS]},
        };
        if (seen.count > descriptions->all.count && describe(descriptions, &task))
            return -1;
    }
    return 0;
}

/* In the JOB layout the framework describes its whole graph, whether or not it ran. A cut has only what ran in it. */
static int describe_all(struct descriptions *descriptions)
{
    const struct framework_graph *graph = &descriptions->rank->device->graph;
    if (!graph->tasks.count || rank_is_cut(descriptions->rank))
        return describe_runs(descriptions);
    array_each(task, &graph->tasks)
        if (describe(descriptions, task))
            return -1;
    return 0;
}

DEFINE_SORT(sort_descriptions, struct description, strcmp(a->name, b->name) < 0)

static int write_framework(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("task_id", ID),   COLUMN("stream_id", ID),     COLUMN("block_dim", COUNT), COLUMN("full_op_name", TEXT),
        COLUMN("op_name", TEXT), COLUMN("op_type", TEXT),     COLUMN("subgraph", TEXT),   COLUMN("op_info", TEXT),
        COLUMN("model_id", ID),  COLUMN("kernel_type", TEXT),
    };
    struct descriptions descriptions = {.rank = rank};
    if (describe_all(&descriptions) || sort_descriptions(rank->store, descriptions.all.at, descriptions.all.count))
        return -1;
    return write_table(rank, "framework_raw_#.csv",
                       (struct table){.form = FORM(NULL, columns),
                                      .row_count = descriptions.all.count,
                                      .write_row = framework_row,
                                      .context = &descriptions});
}

static void run_row(const struct table *table, size_t index, struct row *row)
{
    const struct rank_writer *rank = table->context;
    struct run run = run_at(rank, index);
    if (run.kind != RUN_COMPUTE)
        return;
    cell_text(row, run.name);
    cell_index(row, run.stream);
    cell_milliseconds(row, run.start_ns); /* as in MindSpore, whatever the title says */
    cell_milliseconds(row, run.end_ns - run.start_ns);
}

static int write_runs(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("op_name", TEXT),
        COLUMN("stream_id", ID),
        COLUMN("start_time(us)", REAL),
        COLUMN("duration(ms)", REAL),
    };
    return write_table(
        rank, "output_timeline_data_#.txt",
        (struct table){
            .form = FORM(NULL, columns), .row_count = run_count(rank), .write_row = run_row, .context = rank});
}

int write_operators(const struct rank_writer *rank)
{
    if (write_details(rank) || write_types(rank) || write_aicpu(rank) || write_framework(rank))
        return -1;
    return write_runs(rank);
}
