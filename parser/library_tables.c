/* The public functions of libnpuprof_parser that answer questions as tables. */
#include <stdlib.h>

#include "common/machine.h"
#include "parser/library.h"
#include "parser/query/comparison.h"
#include "parser/query/sql.h"
#include "parser/table/arrow.h"

struct npuprof_tables {
    struct store *store;
    struct catalog catalog;
    struct answers answers; /* of a diff or a merge */
    sqlite3 *database;      /* opened by the first query */
};

static struct npuprof_tables *tables_new(size_t memory_limit, struct error *error)
{
    struct npuprof_tables *tables = calloc(1, sizeof *tables);
    error_no_memory(error);
    if (tables && (tables->store = store_open(memory_limit)))
        return tables;
    free(tables);
    return NULL;
}

void npuprof_tables__close(struct npuprof_tables *tables)
{
    if (!tables)
        return;
    sqlite3_close(tables->database);
    catalog_close(&tables->catalog);
    store_close(tables->store);
    free(tables);
}

static struct npuprof_tables *give_up(struct npuprof_tables *tables, const struct error *cause,
                                      struct npuprof_error *error)
{
    npuprof_tables__close(tables);
    hand_over(cause, error);
    return NULL;
}

struct npuprof_tables *npuprof_tables__open(const char *path, const struct npuprof_open_options *options,
                                            struct npuprof_error *error)
{
    struct npuprof_open_options known = {0};
    struct error cause;
    if (take_options(&known, sizeof known, options, &cause))
        return give_up(NULL, &cause, error);
    struct job_options chosen = {
        .load = {.jobs = (unsigned)MIN(known.jobs, UINT16_MAX), .memory_limit = known.memory_limit},
        .grouping = BY_TYPE};
    struct npuprof_tables *tables = tables_new(known.memory_limit, &cause);
    const char *kept = tables ? store_printf(tables->store, "%s", text_or(path, "")) : NULL;
    if (!kept || catalog_open(&tables->catalog, tables->store, kept, &chosen, &cause))
        return give_up(tables, &cause, error);
    return tables;
}

/* Sets all of a comparison but its options and its error. */
static struct npuprof_tables *begin_comparison(struct comparison *comparison, const char *command)
{
    struct npuprof_tables *tables = tables_new(0, comparison->error);
    if (tables && answers_init(&tables->answers, tables->store, command)) {
        npuprof_tables__close(tables);
        return NULL;
    }
    comparison->answers = tables ? &tables->answers : NULL;
    return tables;
}

static struct npuprof_tables *end_comparison(struct npuprof_tables *tables, struct comparison *comparison, int result,
                                             struct npuprof_error *error)
{
    if (result || catalog_of_answers(&tables->catalog, &tables->answers)) {
        text_free(&comparison->notes);
        return give_up(tables, comparison->error, error);
    }
    tables->catalog.notes = comparison->notes;
    tables->catalog.damaged = comparison->damaged;
    return tables;
}

static int take_grouping(const char *word, enum grouping *grouping, struct error *error)
{
    if (grouping_by_word(text_or(word, "shape"), grouping))
        return 0;
    return error_set(error, "by is '%s', expected type, name or shape", word);
}

static int take_diff_options(const struct npuprof_diff_options *given, struct diff_options *options,
                             struct error *error)
{
    struct npuprof_diff_options known = {0};
    enum grouping grouping;
    uint64_t thousandths = 0;
    if (take_options(&known, sizeof known, given, error) || take_grouping(known.by, &grouping, error))
        return -1;
    if (known.fail_above && !parse_fixed(known.fail_above, 3, &thousandths))
        return error_set(error, "fail_above is '%s', expected a percentage such as 5 or 2.5", known.fail_above);
    *options = diff_options_for(grouping, known.fail_above ? (double)thousandths / 1000 : NAN);
    if (known.judge && !(options->judged = judged_by_word(known.judge)))
        return error_set(error, "judge is '%s', expected all, whole, step, device or kernels", known.judge);
    return 0;
}

struct npuprof_tables *npuprof_tables__diff(const char *a, const char *b, const struct npuprof_diff_options *options,
                                            struct npuprof_error *error)
{
    struct error cause;
    struct diff_options chosen = {0};
    if (take_diff_options(options, &chosen, &cause))
        return give_up(NULL, &cause, error);
    struct comparison comparison = {.options = &(struct job_options){.grouping = chosen.grouping}, .error = &cause};
    struct npuprof_tables *tables = begin_comparison(&comparison, "diff");
    if (!tables)
        return give_up(NULL, &cause, error);
    return end_comparison(tables, &comparison, compare_paths(&comparison, text_or(a, ""), text_or(b, ""), &chosen),
                          error);
}

static int merge_inputs(struct comparison *comparison, const char *const *inputs,
                        const struct npuprof_merge_options *options)
{
    struct sweep_options sweep = {.pattern = options->pattern,
                                  .rows = options->rows,
                                  .columns = options->columns,
                                  .baseline = options->baseline,
                                  .measure = options->wide};
    if (!inputs || !inputs[0] || (sweep.pattern && inputs[1]))
        return error_set(comparison->error, "a merge takes at least one input, and with a pattern just one");
    if (sweep.measure && !merge_has_measure(sweep.measure))
        return error_set(comparison->error, "wide is '%s', expected count, total, share, mean, median, p99, min or max",
                         sweep.measure);
    if (sweep.pattern)
        return merge_sweep(comparison, inputs[0], &sweep);
    if (sweep.rows || sweep.columns || sweep.baseline)
        return error_set(comparison->error, "rows, columns and baseline need a pattern");
    const char *label = taken_label(comparison->answers, inputs);
    if (label)
        return error_set(comparison->error, "the label '%s' is taken; give each run its own", label);
    return merge_paths(comparison, inputs, sweep.measure);
}

struct npuprof_tables *npuprof_tables__merge(const char *const *inputs, const struct npuprof_merge_options *options,
                                             struct npuprof_error *error)
{
    struct npuprof_merge_options known = {0};
    struct job_options chosen = {0};
    struct error cause;
    if (take_options(&known, sizeof known, options, &cause) || take_grouping(known.by, &chosen.grouping, &cause))
        return give_up(NULL, &cause, error);
    struct comparison comparison = {.options = &chosen, .error = &cause};
    struct npuprof_tables *tables = begin_comparison(&comparison, "merge");
    if (!tables)
        return give_up(NULL, &cause, error);
    return end_comparison(tables, &comparison, merge_inputs(&comparison, inputs, &known), error);
}

bool npuprof_tables__damaged(const struct npuprof_tables *tables)
{
    return tables->catalog.damaged;
}

const char *npuprof_tables__notes(const struct npuprof_tables *tables)
{
    return text_string(&tables->catalog.notes);
}

int npuprof_tables__write_page(struct npuprof_tables *tables, const char *path, struct npuprof_error *error)
{
    struct catalog *catalog = &tables->catalog;
    struct error cause;
    if (catalog_inquire(catalog, &cause))
        return hand_over(&cause, error);
    struct page page =
        catalog->has_inquired ? inquiry_page(&catalog->inquiry) : (struct page){.answers = catalog->answers};
    return page_write(&page, text_or(path, ""), &cause) ? hand_over(&cause, error) : 0;
}

static struct npuprof_rows *copy_rows(const struct npuprof_tables *tables, const struct form *form,
                                      const struct table_part *parts, size_t count, struct npuprof_error *error)
{
    unsigned jobs = jobs_within(tables->catalog.options.load.jobs, tables->catalog.options.load.memory_limit);
    struct arrow_table *arrow = arrow_table_read(form, parts, count, store_limit(tables->store), jobs);
    if (arrow)
        return (struct npuprof_rows *)arrow;
    hand_over(&(struct error){"out of memory"}, error);
    return NULL;
}

struct npuprof_rows *npuprof_tables__read(struct npuprof_tables *tables, const char *name, struct npuprof_error *error)
{
    struct error cause;
    const struct relation *relation = catalog_find(&tables->catalog, text_or(name, ""), &cause);
    if (relation)
        return copy_rows(tables, &relation->form, relation->parts.at, relation->parts.count, error);
    hand_over(&cause, error);
    return NULL;
}

static struct npuprof_rows *run_query(struct npuprof_tables *tables, struct store *store, const char *sql,
                                      struct npuprof_error *error)
{
    struct error cause = {"out of memory"};
    struct answers answers;
    if (!tables->database)
        tables->database = sql_open(&tables->catalog, &cause);
    if (!tables->database || !store || answers_init(&answers, store, "sql") ||
        sql_run(tables->database, sql, &answers, &cause)) {
        hand_over(&cause, error);
        return NULL;
    }
    if (!answers.all.count)
        return copy_rows(tables, &(struct form){0}, NULL, 0, error);
    struct table_part part = {.table = answer_table(answers.all.at[0], SIZE_MAX), .strings = &answers.texts};
    return copy_rows(tables, &part.table.form, &part, 1, error);
}

struct npuprof_rows *npuprof_tables__query(struct npuprof_tables *tables, const char *sql, struct npuprof_error *error)
{
    struct store *store = store_open(store_limit(tables->store));
    struct npuprof_rows *rows = run_query(tables, store, text_or(sql, ""), error);
    store_close(store);
    return rows;
}

void npuprof_rows__free(struct npuprof_rows *rows)
{
    arrow_table_release((struct arrow_table *)rows);
}

int npuprof_rows__stream(struct npuprof_rows *rows, struct ArrowArrayStream *stream, struct npuprof_error *error)
{
    return arrow_table_stream((struct arrow_table *)rows, stream) ? hand_over(&(struct error){"out of memory"}, error)
                                                                  : 0;
}
