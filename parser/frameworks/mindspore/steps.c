/* The step files: step_trace_raw with its all-reduces, the operators at the step's marks, and step_trace_time. */
#include "parser/frameworks/mindspore/rank.h"

#include <inttypes.h>

#include "parser/model/collective_rules.h"

enum { UNIT_NS = 10 }; /* step_trace_raw counts ticks of the 910 */
enum { STREAM_BITS = 16 };

enum { START, END, TOTAL, FORWARD, BACKWARD, INTERVAL, FORWARD_AND_BACKWARD, TAIL, FIXED_COLUMNS };
enum { REDUCE_DURATION, REDUCE_START, REDUCE_END, REDUCE_COLUMNS };

struct step_table {
    const struct rank_writer *rank;
    uint64_t model_id;
    ARRAY(struct column) columns;
    struct map reduce_columns; /* (stream, position on it within a step) to the first of its columns */
    size_t width, row_count;
    ARRAY(uint64_t) numbers; /* by row */
    int64_t *values;         /* `width` a row, in units; the last row has the means. NO_TIME is unknown. */
};

/* The model with the most steps. A graph's iterations come before a framework's steps, which have no marks. */
static int choose_model(struct step_table *table)
{
    const struct rank_writer *rank = table->rank;
    struct map counts = {0};
    array_each(step, &rank->device->step_trace) {
        uint32_t *count = map_slot(rank->store, &counts, step->model_id);
        if (!count)
            return -1;
        if (*count == NO_INDEX)
            *count = 0;
        ++*count;
    }
    array_each(step, &rank->device->step_trace) {
        size_t count = map_get(&counts, step->model_id);
        if (count > table->row_count && (step->model_id != NO_MODEL || counts.count == 1)) {
            table->model_id = step->model_id;
            table->row_count = count;
        }
    }
    if (counts.count - (map_get(&counts, NO_MODEL) != NO_INDEX) > 1)
        results_note(rank->results,
                     "rank %u ran several models: step_trace_raw has the %zu steps of model %" PRIu64
                     ", and the timeline has all %zu",
                     rank->id, table->row_count, table->model_id, rank->device->step_trace.count);
    return 0;
}

/* False if no collective starts within the span. */
static bool communication_within(const struct rank_writer *rank, const struct step_span *span, struct run *run)
{
    size_t row = FIRST_FAILING(i, 0, run_count(rank), operator_at(rank->device, i).start_ns < span->start_ns);
    for (; row < run_count(rank) && operator_at(rank->device, row).start_ns <= span->end_ns; row++) {
        *run = run_at(rank, row);
        if (run->kind == RUN_COMMUNICATION)
            return true;
    }
    return false;
}

static const char *reduce_title(const struct step_table *table, const struct step_span *span, unsigned position)
{
    const struct rank_writer *rank = table->rank;
    if (rank->model->capture.is_job_layout) {
        /* Such a capture has no collectives, so the title is that of MindSpore 1.x. */
        string_id point = map_get(&rank->device->graph.points, span->tag);
        const char *op = point == NO_INDEX ? "parallel" : path_name(rank_text(rank, point));
        return store_printf(rank->store, "stream_%u_%u_%.*s", span->stream, position, (int)strcspn(op, "-"), op);
    }
    struct run run;
    if (communication_within(rank, span, &run) && run.stream != NO_INDEX && run.task != NO_INDEX)
        return store_printf(rank->store, "stream_%u_%u_%s", run.stream, run.task, rank_text(rank, run.name));
    /* The index of its first column in msprof's table, where it has two. */
    return store_printf(rank->store, "hccl_%zu",
                        1 + FIXED_COLUMNS + (table->width - FIXED_COLUMNS) / REDUCE_COLUMNS * 2);
}

static int add_reduce_titles(struct step_table *table, const char *name)
{
    const struct rank_writer *rank = table->rank;
    if (!name)
        return -1;
    table->width += REDUCE_COLUMNS;
    const char *keys[REDUCE_COLUMNS] = {
        [REDUCE_DURATION] = name,
        [REDUCE_START] = store_printf(rank->store, "%s_start_point", name),
        [REDUCE_END] = store_printf(rank->store, "%s_end_point", name),
    };
    for (size_t i = 0; i < REDUCE_COLUMNS; i++)
        if (!keys[i] || array_add(rank->store, &table->columns, (struct column)COLUMN(keys[i], COUNT)))
            return -1;
    return 0;
}

/* Streams overtake each other from step to step, so an all-reduce is known by its place on its own stream. */
static uint64_t reduce_key(const struct step_span *first, const struct step_span *span)
{
    uint64_t position = 0;
    for (; first < span; first++)
        position += first->kind == SPAN_ALL_REDUCE && first->stream == span->stream;
    return position << STREAM_BITS | span->stream;
}

static int find_reduce_columns(struct step_table *table, const struct traced_step *step)
{
    for (size_t i = 0; i < step->span_count; i++) {
        const struct step_span *first = &table->rank->device->step_spans.at[step->first_span], *span = first + i;
        uint64_t key = reduce_key(first, span);
        if (span->kind == SPAN_ALL_REDUCE && map_get(&table->reduce_columns, key) == NO_INDEX &&
            (map_put(table->rank->store, &table->reduce_columns, key, (uint32_t)table->width) ||
             add_reduce_titles(table, reduce_title(table, span, (unsigned)(key >> STREAM_BITS)))))
            return -1;
    }
    return 0;
}

static int64_t units(int64_t ns)
{
    return ns == NO_TIME ? NO_TIME : ns / UNIT_NS;
}

static int64_t between(int64_t from, int64_t to)
{
    if (from == NO_TIME || to == NO_TIME)
        return NO_TIME;
    return to - from;
}

static void fill_row(const struct step_table *table, const struct traced_step *step, int64_t *values)
{
    int64_t previous_end = units(step->previous_end_ns), start = units(step->start_ns);
    for (size_t i = 0; i < table->width; i++)
        values[i] = NO_TIME;
    values[END] = units(step->end_ns);
    values[FORWARD] = units(step->forward_ns);
    values[BACKWARD] = units(step->backward_ns);
    /* For MindSpore a step starts where the one before ended. The first starts with its forward pass. */
    if (previous_end != NO_TIME) {
        values[START] = previous_end;
        values[TOTAL] = between(previous_end, values[END]);
    } else {
        values[START] = values[FORWARD] == NO_TIME ? start : values[FORWARD];
        values[TOTAL] = between(start, values[END]);
    }
    values[INTERVAL] = between(values[START], values[FORWARD]);
    values[FORWARD_AND_BACKWARD] = between(values[FORWARD], values[BACKWARD]);
    values[TAIL] = between(values[BACKWARD], values[END]);
    for (size_t i = 0; i < step->span_count; i++) {
        const struct step_span *first = &table->rank->device->step_spans.at[step->first_span], *span = first + i;
        if (span->kind != SPAN_ALL_REDUCE)
            continue;
        int64_t *reduce = &values[map_get(&table->reduce_columns, reduce_key(first, span))];
        reduce[REDUCE_START] = units(span->start_ns);
        reduce[REDUCE_END] = units(span->end_ns);
        reduce[REDUCE_DURATION] = between(reduce[REDUCE_START], reduce[REDUCE_END]);
    }
}

static void fill_means(const struct step_table *table)
{
    for (size_t column = 0; column < table->width; column++) {
        __int128_t sum = 0;
        int64_t count = 0, *value = table->values + column;
        for (size_t i = 0; i < table->row_count; i++, value += table->width) {
            if (*value == NO_TIME)
                continue;
            sum += *value;
            count++;
        }
        *value = count ? (int64_t)(sum / count) : NO_TIME;
    }
}

static void step_row(const struct table *table, size_t index, struct row *row)
{
    const struct step_table *steps = table->context;
    if (index < steps->row_count)
        cell_uint(row, steps->numbers.at[index]);
    else
        cell_string(row, "-");
    for (size_t column = 0; column < steps->width; column++) {
        int64_t value = steps->values[index * steps->width + column];
        if (value == NO_TIME)
            cell_unknown(row);
        else
            cell_int(row, value);
    }
}

static int write_raw_steps(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("step_num", ID),
        COLUMN("start_point", COUNT),
        COLUMN("end_point", COUNT),
        COLUMN("total", COUNT),
        COLUMN("fp_point", COUNT),
        COLUMN("bp_point", COUNT),
        COLUMN("iteration_interval", COUNT),
        COLUMN("fp_and_bp", COUNT),
        COLUMN("tail", COUNT),
    };
    struct step_table steps = {.rank = rank, .width = FIXED_COLUMNS};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (array_add(rank->store, &steps.columns, columns[i]))
            return -1;
    if (choose_model(&steps))
        return -1;
    array_each(step, &rank->device->step_trace)
        if (step->model_id == steps.model_id && find_reduce_columns(&steps, step))
            return -1;
    int64_t *values = steps.values = store_alloc(rank->store, steps.row_count + 1, steps.width * sizeof *values);
    if (!values)
        return -1;
    array_each(step, &rank->device->step_trace) {
        if (step->model_id != steps.model_id)
            continue;
        /* MindSpore numbers the rows from 1. In a cut, a step keeps the number by which it was chosen. */
        uint64_t number = rank_is_cut(rank) ? step->iteration : steps.numbers.count + 1;
        if (array_add(rank->store, &steps.numbers, number))
            return -1;
        fill_row(&steps, step, values);
        values += steps.width;
    }
    fill_means(&steps);
    struct table table = {.form = {.columns = steps.columns.at, .column_count = steps.columns.count},
                          .row_count = steps.row_count ? steps.row_count + 1 : 0,
                          .write_row = step_row,
                          .context = &steps,
                          .always = !run_count(rank)};
    return results_table(rank->results, rank_file("step_trace_raw_#_detail_time.csv", rank->id), &table);
}

static int write_points(const struct rank_writer *rank)
{
    struct file_name name = rank_file("step_trace_point_info_#.json", rank->id);
    if (rank->forward_start == UNKNOWN_TEXT)
        return results_drop(rank->results, name);
    const char *first = rank_text(rank, rank->forward_start);
    const char *last = rank_text(rank, rank->backward_end);
    return results_json(
        rank->results, name,
        json_pack("{so so}", "fp_start", string_json(first, strlen(first)), "bp_end", string_json(last, strlen(last))));
}

static int64_t total_ns(const interval_array *intervals)
{
    int64_t total = 0;
    array_each(interval, intervals)
        total += interval->end_ns - interval->start_ns;
    return total;
}

/* The time that receives spent waiting with nothing computing: the bubble of a pipeline stage. */
static int64_t bubble_ns(const struct rank_writer *rank)
{
    const interval_array *exposed = &rank->device->overlap[OVERLAP_EXPOSED];
    int64_t total = 0, counted_until = INT64_MIN;
    size_t first = 0;
    for (size_t row = 0; row < run_count(rank); row++) {
        struct run run = run_at(rank, row);
        if (run.kind != RUN_COMMUNICATION || !is_receive(path_name(rank_text(rank, run.name))))
            continue;
        int64_t start_ns = MAX(run.start_ns, counted_until);
        while (first < exposed->count && exposed->at[first].end_ns <= start_ns)
            first++;
        for (size_t i = first; i < exposed->count && exposed->at[i].start_ns < run.end_ns; i++)
            total += MAX(0, MIN(run.end_ns, exposed->at[i].end_ns) - MAX(start_ns, exposed->at[i].start_ns));
        counted_until = MAX(counted_until, run.end_ns);
    }
    return total;
}

static void time_row(const struct table *table, size_t index, struct row *row)
{
    (void)index;
    const struct rank_writer *rank = table->context;
    int64_t computing = total_ns(&rank->device->overlap[OVERLAP_COMPUTING]),
            idle = total_ns(&rank->device->overlap[OVERLAP_FREE]),
            communication = total_ns(&rank->device->overlap[OVERLAP_COMMUNICATION]),
            exposed = total_ns(&rank->device->overlap[OVERLAP_EXPOSED]), bubble = bubble_ns(rank);
    const int64_t values[] = {
        computing, exposed,         communication - exposed, communication, idle, computing + exposed + idle - bubble,
        bubble,    exposed - bubble};
    cell_empty(row);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        cell_duration(row, values[i], ONE_TO_THREE_DECIMALS);
}

static int write_times(const struct rank_writer *rank)
{
    static const struct column columns[] = {
        COLUMN("Step", TEXT),
        COLUMN("Computing", TIME),
        COLUMN("Communication(Not Overlapped)", TIME),
        COLUMN("Overlapped", TIME),
        COLUMN("Communication", TIME),
        COLUMN("Free", TIME),
        COLUMN("Stage", TIME),
        COLUMN("Bubble", TIME),
        COLUMN("Communication(Not Overlapped and Exclude Receive)", TIME),
    };
    struct table table = {.form = FORM(NULL, columns),
                          .row_count = run_count(rank) && !model_lacks(rank->model, PART_TIMES),
                          .write_row = time_row,
                          .context = rank};
    return results_table(rank->results, rank_file("step_trace_time_#.csv", rank->id), &table);
}

int write_steps(const struct rank_writer *rank)
{
    if (write_raw_steps(rank) || write_points(rank))
        return -1;
    return write_times(rank);
}
