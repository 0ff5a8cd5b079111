/* A sweep: runs that differ in a few settings, as one table of the time of a call. */
#include "common/sort.h"
#include "parser/analysis/statistics.h"
#include "parser/query/comparison.h"
#include "parser/query/run_names.h"

/* One run's calls. Runs that differ only in fields that the table lacks share a cell. */
struct sweep_run {
    const char *row[MOST_FIELDS], *column; /* interned, so equal ones have one address; NULL after the last */
    duration_array calls_ns;
    struct kinship kinship;
    bool lacks_times, lacks_steps, is_damaged, is_unfinished;
    const char *path;
};

struct sweep {
    struct comparison *comparison;
    const struct sweep_options *options;
    struct named_runs named;
    size_t row_fields[MOST_FIELDS], row_field_count, column_field; /* the last is MOST_FIELDS if there is none */
    ARRAY(struct sweep_run) runs;
    ARRAY(const char *) columns;
};

static int compare_rows(const struct sweep_run *a, const struct sweep_run *b)
{
    for (size_t i = 0; i < MOST_FIELDS && a->row[i]; i++)
        if (a->row[i] != b->row[i])
            return compare_values(a->row[i], b->row[i]);
    return 0;
}
typedef const char *text_pointer;
DEFINE_SORT(sort_runs, struct sweep_run, compare_rows(a, b) < 0)
DEFINE_SORT(sort_values, text_pointer, compare_values(*a, *b) < 0)

static int find_field(const struct sweep *sweep, const char *name, size_t length, size_t *field)
{
    for (*field = 0; *field < sweep->named.field_count; ++*field)
        if (strlen(sweep->named.fields[*field]) == length && strncmp(sweep->named.fields[*field], name, length) == 0)
            return 0;
    return error_set(sweep->comparison->error, "the pattern %s has no field {%.*s}", sweep->options->pattern,
                     (int)length, name);
}

static int choose_fields(struct sweep *sweep)
{
    const struct sweep_options *options = sweep->options;
    bool is_used[MOST_FIELDS + 1] = {0};
    sweep->column_field = MOST_FIELDS;
    if (options->columns && find_field(sweep, options->columns, strlen(options->columns), &sweep->column_field))
        return -1;
    is_used[sweep->column_field] = true;
    for (const char *name = text_or(options->rows, ""); *name; name += strspn(name, ", ")) {
        size_t length = strcspn(name, ", "), field;
        if (find_field(sweep, name, length, &field))
            return -1;
        if (is_used[field])
            return error_set(sweep->comparison->error, "{%s} is given twice for the rows and the columns",
                             sweep->named.fields[field]);
        is_used[field] = true;
        sweep->row_fields[sweep->row_field_count++] = field;
        name += length;
    }
    for (size_t field = 0; field < sweep->named.field_count; field++) {
        if (is_used[field])
            continue;
        if (sweep->column_field == MOST_FIELDS && sweep->named.field_count > 1)
            sweep->column_field = field;
        else if (!options->rows)
            sweep->row_fields[sweep->row_field_count++] = field;
        else
            text_printf(&sweep->comparison->notes, "runs that differ only in {%s} are pooled\n",
                        sweep->named.fields[field]);
    }
    return 0;
}

/* A call is a step from its first start to its last end, so that tasks which overlap are not added up. */
static int add_calls(struct sweep_run *run, const struct model *model, const struct device *device)
{
    struct call_time {
        int64_t start_ns, end_ns, sum_ns, count;
    } *calls = store_alloc(model->store, device->steps.count + 1, sizeof *calls);
    if (!calls)
        return -1;
    for (size_t row = 0; row < device->operators.count; row++) {
        uint32_t step = device->steps.count ? operator_step(device, row) : 0;
        if (step == NO_INDEX || operator_is_hidden(device, row))
            continue;
        struct operator_run task = operator_at(device, row);
        struct call_time *call = &calls[step];
        if (!call->count++)
            *call = (struct call_time){.start_ns = task.start_ns, .end_ns = task.end_ns, .count = 1};
        call->end_ns = MAX(call->end_ns, task.end_ns);
        call->sum_ns += run_ns(task);
    }
    run->lacks_times |= model_lacks(model, PART_TIMES);
    run->lacks_steps |= !device->steps.count && calls->count > 1;
    for (const struct call_time *call = calls; call <= calls + device->steps.count; call++) {
        int64_t ns = model_lacks(model, PART_TIMES) ? call->sum_ns : call->end_ns - call->start_ns;
        if (call->count && array_add(run->kinship.store, &run->calls_ns, ns))
            return -1;
    }
    return 0;
}

static int add_model(void *context, const struct model *model, int64_t rank)
{
    struct sweep_run *run = context;
    struct tallies tallies;
    if (tallies_make(&tallies, model, 0))
        return -1;
    int is_known = kinship_add(&run->kinship, model_relative(model, rank, &tallies.usage));
    if (is_known)
        return MIN(is_known, 0);
    run->is_damaged |= model_wholeness(model) == CAPTURE_DAMAGED;
    run->is_unfinished |= unfinished_name(model) != NULL;
    array_each(device, &model->devices)
        if (add_calls(run, model, device))
            return -1;
    return 0;
}

static void note_doubts(struct comparison *comparison, const char *path, const struct sweep_run *run)
{
    struct text *notes = &comparison->notes;
    comparison->damaged |= run->is_damaged;
    if (run->is_damaged)
        text_printf(notes, "%s: data was lost, so its time may be wrong\n", path);
    if (run->is_unfinished)
        text_printf(notes, "%s: a kernel or a collective never ended, so the run is not all there\n", path);
    if (!run->calls_ns.count)
        text_printf(notes, "%s has 0 kernels\n", path);
    if (run->lacks_times)
        text_printf(notes, "%s has no exact start times, so its tasks are added up\n", path);
    if (run->lacks_steps)
        text_printf(notes, "%s repeats no call, so all of it counts as one\n", path);
    if (!kinship_is_one_job(&run->kinship))
        text_printf(notes, "%s pools %zu runs\n", path, run->kinship.all.count);
}

/* What holds no input is passed over. An input that cannot be read leaves its cell unknown, and counts as damage. */
static int add_run(struct sweep *sweep, const struct named_run *named)
{
    struct comparison *comparison = sweep->comparison;
    struct answers *answers = comparison->answers;
    struct sweep_run run = {.column = "time_us", .path = named->path, .kinship.store = answers->store};
    input_array inputs = {0};
    if (inputs_find(answers->store, named->path, &inputs, comparison->error)) {
        text_printf(&comparison->notes, "passed over: %s\n", comparison->error->text);
        return 0;
    }
    if (visit_models(comparison, named->path, add_model, &run)) {
        text_printf(&comparison->notes, "left out: %s\n", comparison->error->text);
        if (!is_folder(named->path))
            return 0;
        comparison->damaged = true;
        run.calls_ns.count = 0;
    } else {
        note_doubts(comparison, named->path, &run);
    }
    for (size_t i = 0; i < sweep->row_field_count; i++)
        run.row[i] = string_of(&answers->texts, named->values[sweep->row_fields[i]]);
    if (sweep->column_field != MOST_FIELDS)
        run.column = string_of(&answers->texts, named->values[sweep->column_field]);
    bool is_new = true;
    array_each(column, &sweep->columns)
        is_new &= strcmp(*column, run.column) != 0;
    if (is_new && array_add(answers->store, &sweep->columns, run.column))
        return -1;
    return array_add(answers->store, &sweep->runs, run);
}

static int64_t measure_of(const struct statistics *times, const char *measure)
{
    const char *const keys[] = {"count", "total", "median", "p99", "min", "max"};
    const int64_t values[] = {times->count, times->total, times->median, times->p99, times->least, times->most};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (starts_with(measure, keys[i]))
            return values[i];
    return times->mean;
}

/* Over the runs of one row that are in that column. */
static int64_t cell_of(const struct sweep *sweep, const struct sweep_run *first, const struct sweep_run *end,
                       const char *column)
{
    struct store *store = sweep->comparison->answers->store;
    duration_array calls_ns = {0};
    int64_t value = UNKNOWN;
    for (const struct sweep_run *run = first; run < end; run++)
        for (size_t i = 0; strcmp(run->column, column) == 0 && i < run->calls_ns.count; i++)
            if (array_add(store, &calls_ns, run->calls_ns.at[i]))
                return UNKNOWN;
    if (calls_ns.count) {
        struct statistics times = statistics_of(calls_ns.at, calls_ns.count);
        value = measure_of(&times, text_or(sweep->options->measure, "mean"));
    }
    array_free(store, &calls_ns);
    return value;
}

/* Whether each value of a row field is a whole number as it would be printed. */
static bool has_whole_numbers(const struct sweep *sweep, size_t field)
{
    uint64_t number;
    array_each(run, &sweep->runs)
        if (!parse_u64(run->row[field], &number) || number > INT64_MAX ||
            (run->row[field][0] == '0' && run->row[field][1]))
            return false;
    return true;
}

static struct answer *begin_table(const struct sweep *sweep)
{
    const struct sweep_options *options = sweep->options;
    struct answers *answers = sweep->comparison->answers;
    const char *measure = text_or(options->measure, "mean");
    size_t width = sweep->row_field_count + sweep->columns.count;
    struct column *columns = store_alloc(answers->store, width, sizeof *columns);
    enum column_kind kind = starts_with(measure, "count") ? COLUMN_COUNT : COLUMN_TIME;
    if (!columns)
        return NULL;
    for (size_t i = 0; i < sweep->row_field_count; i++)
        columns[i] = (struct column){.key = sweep->named.fields[sweep->row_fields[i]],
                                     .kind = has_whole_numbers(sweep, i) ? COLUMN_ID : COLUMN_TEXT};
    for (size_t i = 0; i < sweep->columns.count; i++)
        columns[sweep->row_field_count + i] =
            (struct column){.key = sweep->columns.at[i], .kind = options->baseline ? COLUMN_REAL : kind};
    const char *title = store_printf(answers->store, "The %s of the calls%s%s", measure,
                                     options->baseline ? ", as a ratio to " : "", text_or(options->baseline, ""));
    return answer_for(
        answers,
        &(struct form){
            .key = "sweep", .title = title, .when_empty = "no runs", .columns = columns, .column_count = width});
}

static void add_row(const struct sweep *sweep, const struct sweep_run *first, const struct sweep_run *end,
                    struct answer *answer, union value *values)
{
    const char *baseline = sweep->options->baseline;
    int64_t whole = baseline ? cell_of(sweep, first, end, baseline) : UNKNOWN;
    for (size_t i = 0; i < sweep->row_field_count; i++) {
        uint64_t number = 0;
        bool is_number = answer->form.columns[i].kind == COLUMN_ID && parse_u64(first->row[i], &number);
        values[i] = is_number ? WHOLE(number) : TEXT(first->row[i]);
    }
    for (size_t i = 0; i < sweep->columns.count; i++) {
        int64_t value = cell_of(sweep, first, end, sweep->columns.at[i]);
        values[sweep->row_field_count + i] = baseline ? REAL(percent_of(value, whole) / 100) : WHOLE(value);
    }
    answer_append(answer, values, answer->form.column_count);
}

static int answer_sweep(struct sweep *sweep)
{
    struct store *store = sweep->comparison->answers->store;
    if (sort_runs(store, sweep->runs.at, sweep->runs.count) ||
        sort_values(store, sweep->columns.at, sweep->columns.count))
        return -1;
    struct answer *answer = begin_table(sweep);
    union value *values = store_alloc(store, MOST_FIELDS + sweep->columns.count, sizeof *values);
    if (!answer || !values)
        return -1;
    const struct sweep_run *last = array_last(&sweep->runs);
    for (const struct sweep_run *first = sweep->runs.at, *end = first; first <= last; first = end) {
        while (end <= last && compare_rows(first, end) == 0)
            end++;
        add_row(sweep, first, end, answer, values);
    }
    array_each(run, &sweep->runs)
        if (run->is_unfinished)
            answer_note(answer, "%.200s hung, or was stopped in mid-run, so its time may be wrong.", run->path);
    return 0;
}

static int check_baseline(const struct sweep *sweep)
{
    const char *baseline = sweep->options->baseline;
    array_each(column, &sweep->columns)
        if (!baseline || strcmp(*column, baseline) == 0)
            return 0;
    return error_set(sweep->comparison->error, "the baseline '%s' is none of the columns, such as %s", baseline,
                     sweep->columns.at[0]);
}

int merge_sweep(struct comparison *comparison, const char *folder, const struct sweep_options *options)
{
    struct sweep sweep = {.comparison = comparison, .options = options};
    struct error *error = comparison->error;
    if (options->measure && starts_with(options->measure, "share"))
        return error_set(error, "a call has no share; a sweep takes count, total, mean, median, p99, min or max");
    if (named_runs_find(&comparison->answers->texts, folder, options->pattern, &sweep.named, error) ||
        choose_fields(&sweep))
        return -1;
    array_each(named, &sweep.named.all)
        if (add_run(&sweep, named))
            return error_no_memory(error);
    if (!sweep.runs.count)
        return error_set(error, "nothing in %s that is named like %s holds a run", folder, options->pattern);
    if (check_baseline(&sweep))
        return -1;
    return answer_sweep(&sweep) ? error_no_memory(error) : store_failure(comparison->answers->store, error);
}
