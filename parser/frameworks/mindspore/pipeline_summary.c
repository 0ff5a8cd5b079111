/* minddata_pipeline_summary: a list of values by operator for each key, then the mean times of a batch. */
#include "parser/frameworks/mindspore/pipeline.h"

#include "parser/capture/side_files.h"

/* As in MindSpore, whose readers test for it. */
#define ABSENT (-1)

enum { LARGEST_BATCH_FILE = 1 << 30 };
enum { SHARE_DECIMALS = 2, TIME_DECIMALS = 3 };

/* A line of the batch file, and the two values of its first field. */
enum { LINE_TYPE, LINE_EXTRA, LINE_BATCH, LINE_VALUE, LINE_MS, LINE_FIELDS };
enum { TYPE_TIME, TYPE_QUEUE };
enum { PIPELINE_TIME, PUSH_TIME, BATCH_TIME, TIMES };

struct batches {
    bool on_host; /* then no line has a time, and a batch lasts from one queue sample to the next */
    uint64_t previous_ms;
    double sum_ms[TIMES], count[TIMES];
};

static json_t *number_json(double value, unsigned places)
{
    return isnan(value) ? json_integer(ABSENT) : rounded_json(value, places);
}

/* NAN unless there is something to divide by. */
static double ratio(double sum, double count)
{
    return count > 0 ? sum / count : NAN;
}

static double mean_of(const json_t *samples)
{
    size_t i;
    json_t *sample;
    double sum = 0;
    json_array_foreach(samples, i, sample) {
        sum += json_number_value(sample);
    }
    return ratio(sum, (double)json_array_size(samples));
}

static double cpu_percent(const json_t *usage, json_int_t id)
{
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(usage, "op_info"), i, item) {
        json_t *metrics = json_object_get(item, "metrics"), *item_id = json_object_get(item, "op_id");
        if (json_is_integer(item_id) && json_integer_value(item_id) == id)
            return mean_of(json_object_get(metrics, "user_utilization")) +
                   mean_of(json_object_get(metrics, "sys_utilization"));
    }
    return NAN;
}

static json_int_t parent_of(const struct pipeline *pipeline, json_int_t id)
{
    array_each(op, &pipeline->ops) {
        size_t i;
        json_t *child;
        json_array_foreach(op->children, i, child) {
            if (json_integer_value(child) == id)
                return op->id;
        }
    }
    return ABSENT;
}

/* Appends to the list under a key, which it makes at first. Takes the value. */
static int add(json_t *summary, const char *key, json_t *value)
{
    if (!json_object_get(summary, key))
        json_object_set_new(summary, key, json_array());
    return json_array_append_new(json_object_get(summary, key), value);
}

static int add_op(json_t *summary, const struct pipeline *pipeline, const struct pipeline_op *op, const json_t *usage)
{
    /* MindSpore shows a BatchOp as Batch. */
    int length = (int)strlen(op->type);
    if (ends_with(op->type, "Op"))
        length -= (int)strlen("Op");
    double cpu = cpu_percent(usage, op->id);
    int failed =
        add(summary, "pipeline_ops", json_sprintf("%.*s(id=%" JSON_INTEGER_FORMAT ")", length, op->type, op->id));
    failed |= add(summary, "op_names", json_stringn(op->type, (size_t)length));
    failed |= add(summary, "op_ids", json_integer(op->id));
    failed |= add(summary, "num_workers", json_integer(op->workers));
    failed |= add(summary, "queue_average_size", number_json(op->mean_size, SHARE_DECIMALS));
    failed |= add(summary, "queue_utilization_pct",
                  number_json(100 * op->mean_size / (double)MAX(op->capacity, 1), SHARE_DECIMALS));
    failed |= add(summary, "queue_empty_freq_pct", number_json(100 * op->empty_share, SHARE_DECIMALS));
    failed |= add(summary, "children_ids", json_is_array(op->children) ? json_incref(op->children) : json_array());
    failed |= add(summary, "parent_id", json_integer(parent_of(pipeline, op->id)));
    failed |= add(summary, "avg_cpu_pct", number_json(cpu, SHARE_DECIMALS));
    return failed |
           add(summary, "avg_cpu_pct_per_worker", number_json(ratio(cpu, (double)op->workers), SHARE_DECIMALS));
}

static void add_time(struct batches *batches, size_t which, uint64_t ms)
{
    batches->sum_ms[which] += (double)ms;
    batches->count[which]++;
}

/* Reads a line and moves past it. The first batch, which starts the pipeline, does not count. */
static bool read_batch_line(const char **cursor, struct batches *batches)
{
    uint64_t fields[LINE_FIELDS] = {0};
    size_t count = 0;
    *cursor += strspn(*cursor, " \t");
    for (; count < LINE_FIELDS && scan_u64(cursor, &fields[count]); count++)
        *cursor += strspn(*cursor, " \t");
    if (!strchr("\r\n", **cursor))
        return false;
    if (starts_with(*cursor, "\r\n"))
        *cursor += 2;
    else if (**cursor)
        *cursor += 1;
    if (!count)
        return true;
    if (count < LINE_MS || fields[LINE_TYPE] > TYPE_QUEUE ||
        (fields[LINE_TYPE] == TYPE_TIME && fields[LINE_EXTRA] >= TIMES))
        return false;
    if (fields[LINE_BATCH] > 1 && fields[LINE_TYPE] == TYPE_TIME)
        add_time(batches, fields[LINE_EXTRA], fields[LINE_VALUE]);
    else if (fields[LINE_BATCH] > 1 && batches->on_host && batches->previous_ms &&
             fields[LINE_MS] >= batches->previous_ms)
        add_time(batches, BATCH_TIME, fields[LINE_MS] - batches->previous_ms);
    batches->previous_ms = fields[LINE_MS];
    return true;
}

static int read_batches(const struct rank_writer *rank, struct batches *batches, struct error *error)
{
    struct path path;
    struct text text = {0};
    batches->on_host = !rank_input(rank, DEVICE_QUEUE_FILE, &path);
    if (batches->on_host && !rank_input(rank, ITERATOR_FILE, &path))
        return 0;
    int result = file_read(path.text, LARGEST_BATCH_FILE, &text, error);
    const char *start = text_string(&text), *cursor = start + byte_order_mark(start);
    for (size_t line = 1; !result && cursor < start + text.length; line++)
        if (!*cursor || !read_batch_line(&cursor, batches))
            result = error_set(error, "%s: line %zu: expected type, extra, batch, value and time as whole numbers",
                               path.text, line);
    text_free(&text);
    return result;
}

static json_t *summarise(const struct pipeline *pipeline, const json_t *usage, const struct batches *batches)
{
    static const char *const time_keys[TIMES] = {"per_pipeline_time", "per_push_queue_time", "per_batch_time"};
    json_t *summary = json_object();
    int failed = 0;
    array_each(op, &pipeline->ops)
        failed |= add_op(summary, pipeline, op, usage);
    for (size_t i = 0; i < TIMES; i++)
        failed |= add(summary, time_keys[i], number_json(ratio(batches->sum_ms[i], batches->count[i]), TIME_DECIMALS));
    if (!failed)
        return summary;
    json_decref(summary);
    return NULL;
}

/* The text may be NULL for lack of memory. */
static void add_cell(struct text *csv, const char *text)
{
    text_add(csv, ",");
    if (!text) {
        csv->failed = true;
        return;
    }
    char *room = text_reserve(csv, ESCAPED_BYTES(strlen(text)));
    if (room)
        csv->length += (size_t)(put_escaped(room, text, strlen(text), ESCAPE_CSV) - room);
}

/* A row a key; rows differ in length, so this is no `struct table`. */
static void summary_csv(json_t *summary, struct text *csv)
{
    const char *key;
    json_t *values, *value;
    size_t i;
    json_object_foreach(summary, key, values) {
        text_add(csv, key);
        json_array_foreach(values, i, value) {
            if (json_is_string(value)) {
                add_cell(csv, json_string_value(value));
                continue;
            }
            char *dumped = json_text(json_incref(value));
            add_cell(csv, dumped);
            free(dumped);
        }
        text_add(csv, "\n");
    }
}

int write_pipeline_summary(const struct rank_writer *rank, const struct pipeline *pipeline)
{
    struct results *results = rank->results;
    struct batches batches = {0};
    struct path path;
    struct error error;
    json_t *usage = NULL;
    if (read_batches(rank, &batches, &error) ||
        (rank_input(rank, CPU_USAGE_FILE, &path) && !(usage = json_object_read(path.text, &error)))) {
        results_reject(results, &error);
        return 0;
    }
    json_t *summary = summarise(pipeline, usage, &batches);
    struct text csv = {0};
    summary_csv(summary, &csv);
    int result = results_json(results, rank_file("minddata_pipeline_summary_#.json", rank->id), summary);
    if (!result)
        result = results_text(results, rank_file("minddata_pipeline_summary_#.csv", rank->id), &csv);
    text_free(&csv);
    json_decref(usage);
    return result;
}
