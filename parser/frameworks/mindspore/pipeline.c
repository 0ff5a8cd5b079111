#include "parser/frameworks/mindspore/pipeline.h"

#include "common/search.h"
#include "common/sort.h"
#include "parser/capture/side_files.h"

DEFINE_SORT(sort_ops, struct pipeline_op, a->id < b->id)

static bool holds_counts(const json_t *array)
{
    size_t i;
    json_t *item;
    json_array_foreach(array, i, item)
        if (!json_is_integer(item) || json_integer_value(item) < 0)
            return false;
    return json_is_array(array);
}

static int read_queue(json_t *queue, struct pipeline_op *op, struct error *error)
{
    op->samples = json_object_get(queue, "size");
    op->capacity = json_integer_value(json_object_get(queue, "length"));
    if (!holds_counts(op->samples))
        return error_set(error, "output_queue.size is not a list of counts");
    if (op->capacity <= 0)
        return error_set(error, "output_queue.length is not a number above 0");
    size_t i, count = json_array_size(op->samples);
    json_t *sample;
    double sum = 0, empty = 0;
    json_array_foreach(op->samples, i, sample) {
        sum += json_number_value(sample);
        empty += !json_integer_value(sample);
    }
    if (count) {
        op->mean_size = sum / (double)count;
        op->empty_share = empty / (double)count;
    }
    return 0;
}

static int read_op(json_t *item, struct pipeline_op *op, struct error *error)
{
    json_error_t why;
    *op = (struct pipeline_op){.mean_size = NAN, .empty_share = NAN};
    if (json_unpack_ex(item, &why, 0, "{sI ss sI s?o}", "op_id", &op->id, "op_type", &op->type, "num_workers",
                       &op->workers, "children", &op->children))
        return error_set(error, "op_id, op_type or num_workers is missing or wrong: %s", why.text);
    if (op->children && !json_is_null(op->children) && !holds_counts(op->children))
        return error_set(error, "children is not a list of ids");
    json_t *queue = json_object_get(json_object_get(item, "metrics"), "output_queue");
    if (!json_object_size(queue))
        return 0;
    return read_queue(queue, op, error);
}

static int read_ops(struct pipeline *pipeline, struct store *store, struct error *error)
{
    json_t *interval = json_object_get(pipeline->root, "sampling_interval"), *item;
    size_t i;
    if (!json_is_integer(interval))
        return error_set(error, "sampling_interval is missing or not a whole number");
    pipeline->interval_ms = json_integer_value(interval);
    json_array_foreach(json_object_get(pipeline->root, "op_info"), i, item) {
        struct pipeline_op op;
        if (read_op(item, &op, error))
            return error_wrap(error, "op_info[%zu]", i);
        if (array_add(store, &pipeline->ops, op))
            return error_no_memory(error);
    }
    if (sort_ops(store, pipeline->ops.at, pipeline->ops.count))
        return error_no_memory(error);
    if (!pipeline->ops.count || pipeline->ops.at[0].id != 0)
        return error_set(error, "op_info does not start from an op_id of 0");
    for (i = 1; i < pipeline->ops.count; i++)
        if (pipeline->ops.at[i].id == pipeline->ops.at[i - 1].id)
            return error_set(error, "op_id %" JSON_INTEGER_FORMAT " is listed twice", pipeline->ops.at[i].id);
    return 0;
}

int pipeline_read(struct pipeline *pipeline, struct store *store, const char *path, struct error *error)
{
    *pipeline = (struct pipeline){.root = json_object_read(path, error)};
    if (!pipeline->root)
        return -1;
    if (read_ops(pipeline, store, error))
        return error_wrap(error, "%s", path);
    return 0;
}

const struct pipeline_op *pipeline_find(const struct pipeline *pipeline, json_int_t id)
{
    size_t index = COUNT_LEADING(op, &pipeline->ops, op->id < id);
    if (index == pipeline->ops.count || pipeline->ops.at[index].id != id)
        return NULL;
    return &pipeline->ops.at[index];
}
