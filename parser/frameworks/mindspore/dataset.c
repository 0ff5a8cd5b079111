/* The dataset files: minddata_pipeline_raw from the framework's samples, and minddata_aicpu from the capture. */
#include "parser/frameworks/mindspore/pipeline.h"

#include <inttypes.h>

enum { RATE_DECIMALS = 9 };

struct tree_row {
    const struct pipeline_op *op, *parent;
    size_t first_child, child_count; /* the children's rows follow each other */
};

struct tree {
    struct store *store;
    const struct pipeline *pipeline;
    bool *seen; /* by operator; one is placed only once, whatever the file says */
    ARRAY(struct tree_row) rows;
    ARRAY(const struct pipeline_op *) inlined;
};

/* Adds the rows of an operator's children. A child without an output queue is replaced by its own children. */
static int add_children(struct tree *tree, const struct pipeline_op *parent)
{
    tree->inlined.count = 0;
    if (array_add(tree->store, &tree->inlined, parent))
        return -1;
    for (size_t next = 0, i; next < tree->inlined.count; next++) {
        json_t *id, *children = tree->inlined.at[next]->children;
        json_array_foreach(children, i, id) {
            const struct pipeline_op *child = pipeline_find(tree->pipeline, json_integer_value(id));
            if (!child || tree->seen[child - tree->pipeline->ops.at])
                continue;
            tree->seen[child - tree->pipeline->ops.at] = true;
            if (child->samples && array_add(tree->store, &tree->rows, (struct tree_row){.op = child, .parent = parent}))
                return -1;
            if (!child->samples && array_add(tree->store, &tree->inlined, child))
                return -1;
        }
    }
    return 0;
}

static void cell_rate(struct row *row, double value)
{
    if (isnan(value))
        cell_empty(row);
    else
        cell_real_places(row, value, RATE_DECIMALS);
}

static void cell_json_or_empty(struct row *row, bool present, json_t *value)
{
    if (present) {
        cell_json(row, value);
    } else {
        json_decref(value);
        cell_empty(row);
    }
}

static void pipeline_row(const struct table *table, size_t index, struct row *row)
{
    const struct tree *tree = table->context;
    const struct tree_row *node = &tree->rows.at[index];
    const struct pipeline_op *op = node->op;
    json_t *children = json_array();
    for (size_t i = 0; i < node->child_count; i++)
        row->failed |= json_array_append_new(children, json_integer(tree->rows.at[node->first_child + i].op->id)) != 0;
    cell_int(row, op->id);
    cell_string(row, op->type);
    cell_int(row, op->workers);
    cell_json_or_empty(row, op->samples, json_incref(op->samples));
    cell_rate(row, op->mean_size);
    cell_json_or_empty(row, op->samples, json_integer(op->capacity));
    cell_rate(row, op->mean_size / (double)MAX(op->capacity, 1));
    cell_int(row, tree->pipeline->interval_ms);
    if (node->parent)
        cell_int(row, node->parent->id);
    else
        cell_empty(row);
    cell_json_or_empty(row, node->child_count, children);
}

/* Breadth first from operator 0. */
static int write_raw_pipeline(const struct rank_writer *rank, const struct pipeline *pipeline)
{
    static const struct column columns[] = {
        COLUMN("op_id", ID),
        COLUMN("op_type", TEXT),
        COLUMN("num_workers", COUNT),
        COLUMN("output_queue_size", TEXT),
        COLUMN("output_queue_average_size", REAL),
        COLUMN("output_queue_length", TEXT),
        COLUMN("output_queue_usage_rate", REAL),
        COLUMN("sample_interval", COUNT),
        COLUMN("parent_id", ID),
        COLUMN("children_id", TEXT),
    };
    struct tree tree = {.store = rank->store,
                        .pipeline = pipeline,
                        .seen = store_alloc(rank->store, pipeline->ops.count, sizeof(bool))};
    if (!tree.seen || array_add(rank->store, &tree.rows, (struct tree_row){.op = pipeline->ops.at}))
        return -1;
    tree.seen[0] = true;
    for (size_t i = 0; i < tree.rows.count; i++) {
        size_t first = tree.rows.count;
        if (add_children(&tree, tree.rows.at[i].op))
            return -1;
        tree.rows.at[i].first_child = first;
        tree.rows.at[i].child_count = tree.rows.count - first;
    }
    return results_table(
        rank->results, rank_file("minddata_pipeline_raw_#.csv", rank->id),
        &(struct table){
            .form = FORM(NULL, columns), .row_count = tree.rows.count, .write_row = pipeline_row, .context = &tree});
}

static int write_queue_waits(const struct rank_writer *rank)
{
    if (!rank->device->aicpu.queue_waits.count)
        return 0;
    struct text text = {0};
    array_each(wait, &rank->device->aicpu.queue_waits)
        text_printf(&text, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", rank_text(rank, wait->node), wait->start_us,
                    wait->end_us, wait->queue_size);
    int result = results_text(rank->results, rank_file("minddata_aicpu_#.txt", rank->id), &text);
    text_free(&text);
    return result;
}

/* These files hold means over the whole run, or times on the AI CPU's own clock. */
static int leave_out_of_cut(const struct rank_writer *rank)
{
    static const char *const patterns[] = {"minddata_aicpu_#.txt", "minddata_pipeline_raw_#.csv",
                                           "minddata_pipeline_summary_#.json", "minddata_pipeline_summary_#.csv"};
    struct path path;
    if (rank->device->aicpu.queue_waits.count || rank_input(rank, PIPELINE_FILE, &path))
        results_note(rank->results, "rank %u gets no minddata files: their samples cannot be cut to steps or times",
                     rank->id);
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (results_drop(rank->results, rank_file(patterns[i], rank->id)))
            return -1;
    return 0;
}

int write_dataset(const struct rank_writer *rank)
{
    struct path path;
    struct pipeline pipeline;
    struct error error;
    if (rank_is_cut(rank))
        return leave_out_of_cut(rank);
    int result = write_queue_waits(rank);
    if (result || !rank_input(rank, PIPELINE_FILE, &path))
        return result;
    if (pipeline_read(&pipeline, rank->store, path.text, &error))
        results_reject(rank->results, &error);
    else if (write_raw_pipeline(rank, &pipeline) || write_pipeline_summary(rank, &pipeline))
        result = -1;
    json_decref(pipeline.root);
    return result;
}
