/* The operator tables: aicore_intermediate, aicpu_intermediate, framework_raw and output_timeline_data. */
#include "parser/frameworks/mindspore/rank.h"

#include <stdio.h>
#include <stdlib.h>

enum { MEAN_DECIMALS = 9, PERCENT_DECIMALS = 6 };

/* A table is written without rows only to say that no operator ran. */
static int write_table(struct rank *rank, const char *pattern, struct table table)
{
    table.always = !rank->runs.count;
    return results_table(rank->results, rank_file(pattern, rank->id), &table);
}

static void detail_row(const struct table *table, size_t index, struct row *row)
{
    const struct rank *rank = table->context;
    const struct named_op *named = &rank->named_ops.at[index];
    const struct run *first = &rank->runs.at[named->first_run];
    if (first->kind != RUN_COMPUTE)
        return;
    cell_text(row, named->name);
    cell_real_places(row, (double)named->total_ns / (double)named->count / NS_PER_MS, MEAN_DECIMALS);
    cell_uint(row, named->count);
    cell_text(row, op_of_run(rank, first)->core_type);
}

static int write_details(struct rank *rank)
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
    cell_real_places(row, totals->all_ns ? 100 * (double)total->ns / totals->all_ns : 0, PERCENT_DECIMALS);
}

static int by_type(const void *a, const void *b)
{
    return strcmp(((const struct type_total *)a)->type, ((const struct type_total *)b)->type);
}

static int write_types(struct rank *rank)
{
    static const struct column columns[] = {
        COLUMN("op_type", TEXT),
        COLUMN("total_time", REAL),
        COLUMN("execution_frequency", COUNT),
        COLUMN("percent", PERCENT),
    };
    struct type_totals totals = {0};
    uint32_t *index_of = store_indexes(rank->store, rank->strings->all.count);
    if (!index_of)
        return -1;
    array_each(run, &rank->runs) {
        string_id type = op_of_run(rank, run)->type;
        if (run->kind != RUN_COMPUTE)
            continue;
        if (index_of[type] == NO_INDEX) {
            index_of[type] = (uint32_t)totals.types.count;
            if (array_add(rank->store, &totals.types, (struct type_total){.type = rank_text(rank, type)}))
                return -1;
        }
        struct type_total *total = &totals.types.at[index_of[type]];
        total->count++;
        total->ns = add_saturating(total->ns, run->end_ns - run->start_ns);
        totals.all_ns += (double)(run->end_ns - run->start_ns);
    }
    if (totals.types.count)
        qsort(totals.types.at, totals.types.count, sizeof *totals.types.at, by_type);
    return write_table(
        rank, "aicore_intermediate_#_type.csv",
        (struct table){
            .form = FORM(NULL, columns), .row_count = totals.types.count, .write_row = type_row, .context = &totals});
}

static void aicpu_row(const struct table *table, size_t index, struct row *row)
{
    const struct aicpu_row *aicpu = &((const struct rank *)table->context)->aicpu_rows.at[index];
    cell_uint(row, index + 1);
    cell_text(row, aicpu->type);
    cell_milliseconds(row, aicpu->total_ns);
    cell_milliseconds(row, aicpu->dispatch_ns);
    cell_milliseconds(row, aicpu->end_ns - aicpu->start_ns);
    cell_milliseconds(row, aicpu->start_ns);
    cell_milliseconds(row, aicpu->end_ns);
}

static int write_aicpu(struct rank *rank)
{
    static const struct column columns[] = {
        COLUMN("serial_number", ID),   COLUMN("op_type", TEXT),        COLUMN("total_time", REAL),
        COLUMN("dispatch_time", REAL), COLUMN("execution_time", REAL), COLUMN("run_start", REAL),
        COLUMN("run_end", REAL),
    };
    array_each(run, &rank->runs) {
        struct aicpu_row row = {op_of_run(rank, run)->type, add_saturating(run->wait_ns, run->end_ns - run->start_ns),
                                run->wait_ns, run->start_ns, run->end_ns};
        if (run->kind == RUN_AICPU && array_add(rank->store, &rank->aicpu_rows, row))
            return -1;
    }
    return write_table(
        rank, "aicpu_intermediate_#.csv",
        (struct table){
            .form = FORM(NULL, columns), .row_count = rank->aicpu_rows.count, .write_row = aicpu_row, .context = rank});
}

static json_t *op_info(const struct rank *rank, const struct op *op)
{
    json_t *info = json_object(), *tensor;
    bool failed = !info;
    for (int side = INPUTS; side <= OUTPUTS; side++) {
        json_t *tensors = tensors_json(rank, &op->tensors[side]);
        size_t i;
        json_array_foreach(tensors, i, tensor) {
            char key[NUMBER_BYTES];
            snprintf(key, sizeof key, "%s_%zu", side == INPUTS ? "Input" : "Output", i);
            failed |= json_object_set(info, key, tensor) != 0;
        }
        failed |= !tensors;
        json_decref(tensors);
    }
    if (failed)
        json_decref(info);
    return failed ? NULL : info;
}

struct description {
    const char *name;
    struct op op;
    uint32_t task, stream, order;
};

struct descriptions {
    const struct rank *rank;
    ARRAY(struct description) all;
};

static void framework_row(const struct table *table, size_t index, struct row *row)
{
    const struct descriptions *descriptions = table->context;
    const struct description *description = &descriptions->all.at[index];
    const struct op *op = &description->op;
    char *subgraph = strndup(description->name, strcspn(description->name, "/"));
    row->failed |= !subgraph;
    cell_index(row, description->task);
    cell_index(row, description->stream);
    cell_index(row, op->blocks ?: NO_INDEX);
    cell_text(row, op->name);
    cell_string(row, path_name(description->name));
    cell_text(row, op->type);
    cell_string(row, subgraph ?: "");
    cell_json(row, op_info(descriptions->rank, op));
    cell_uint(row, op->described_model_id);
    cell_text(row, op->core_type);
    free(subgraph);
}

static int describe(struct descriptions *descriptions, struct op op, uint32_t task, uint32_t stream)
{
    const struct rank *rank = descriptions->rank;
    struct description description = {rank_text(rank, op.name), op, task, stream, (uint32_t)descriptions->all.count};
    return array_add(rank->store, &descriptions->all, description);
}

/* The first run of each name with each set of tensors: one a name, unless its shapes are dynamic. */
static int describe_runs(struct descriptions *descriptions)
{
    const struct rank *rank = descriptions->rank;
    struct variant {
        string_id name;
        struct tensor_texts tensors[2];
    };
    ARRAY(struct variant) seen = {0};
    struct set index = {0};
    array_each(run, &rank->runs) {
        const struct op *op = op_of_run(rank, run);
        struct variant variant = {op->name, {op->tensors[INPUTS], op->tensors[OUTPUTS]}};
        if (set_intern(rank->store, &index, &seen, &variant) == NO_INDEX ||
            (seen.count > descriptions->all.count && describe(descriptions, *op, run->task, run->stream)))
            return -1;
    }
    return 0;
}

/* In the JOB layout the framework describes its whole graph, whether or not it ran. */
static int describe_graph(struct descriptions *descriptions, const struct framework_graph *graph)
{
    array_each(task, &graph->tasks) {
        struct op op = {.name = task->name,
                        .type = task->type,
                        .core_type = task->core_type,
                        .described_model_id = task->model_id,
                        .blocks = task->blocks,
                        .tensors = {task->tensors[INPUTS], task->tensors[OUTPUTS]}};
        if (describe(descriptions, op, task->task, task->stream))
            return -1;
    }
    return 0;
}

static int by_name_then_order(const void *left, const void *right)
{
    const struct description *a = left, *b = right;
    return strcmp(a->name, b->name) ?: (a->order > b->order) - (a->order < b->order);
}

static int write_framework(struct rank *rank)
{
    static const struct column columns[] = {
        COLUMN("task_id", ID),   COLUMN("stream_id", ID),     COLUMN("block_dim", COUNT), COLUMN("full_op_name", TEXT),
        COLUMN("op_name", TEXT), COLUMN("op_type", TEXT),     COLUMN("subgraph", TEXT),   COLUMN("op_info", TEXT),
        COLUMN("model_id", ID),  COLUMN("kernel_type", TEXT),
    };
    struct descriptions descriptions = {.rank = rank};
    if (rank->device && rank->device->graph.tasks.count ? describe_graph(&descriptions, &rank->device->graph)
                                                        : describe_runs(&descriptions))
        return -1;
    if (descriptions.all.count)
        qsort(descriptions.all.at, descriptions.all.count, sizeof *descriptions.all.at, by_name_then_order);
    return write_table(rank, "framework_raw_#.csv",
                       (struct table){.form = FORM(NULL, columns),
                                      .row_count = descriptions.all.count,
                                      .write_row = framework_row,
                                      .context = &descriptions});
}

static void run_row(const struct table *table, size_t index, struct row *row)
{
    const struct rank *rank = table->context;
    const struct run *run = &rank->runs.at[index];
    if (run->kind != RUN_COMPUTE)
        return;
    cell_text(row, op_of_run(rank, run)->name);
    cell_index(row, run->stream);
    cell_milliseconds(row, run->start_ns); /* as in MindSpore, whatever the title says */
    cell_milliseconds(row, run->end_ns - run->start_ns);
}

static int write_runs(struct rank *rank)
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
            .form = FORM(NULL, columns), .row_count = rank->runs.count, .write_row = run_row, .context = rank});
}

int write_operators(struct rank *rank)
{
    return write_details(rank) || write_types(rank) || write_aicpu(rank) || write_framework(rank) || write_runs(rank)
               ? -1
               : 0;
}
