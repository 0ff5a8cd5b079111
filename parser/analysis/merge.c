/* Many labelled runs in one table. */
#include "parser/analysis/compare.h"
#include "parser/analysis/statistics.h"

enum { LABEL, FIRST_KEY, KEY_COLUMNS = 3, FIRST_MEASURE = FIRST_KEY + KEY_COLUMNS };

static const struct column run_columns[] = {
    {"label", "Run", COLUMN_TEXT, 0},
    {"type", "Type", COLUMN_TEXT, 0},
    {"name", "Name", COLUMN_TEXT, 0},
    {"shapes", "Input shapes", COLUMN_TEXT, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},
    {"share_percent", "Share", COLUMN_PERCENT, 0},
    {"mean_us", "Mean", COLUMN_TIME, 0},
    {"median_us", "Median", COLUMN_TIME, 0},
    {"p99_us", "p99", COLUMN_TIME, 0},
    {"min_us", "Min", COLUMN_TIME, COLUMN_DETAIL},
    {"max_us", "Max", COLUMN_TIME, COLUMN_DETAIL},
};
static const struct form runs_form = {.key = "runs", .title = "Runs", .when_empty = "0 kernels", COLUMNS(run_columns)};

void merge_pool(struct answers *answers, const char *label, const struct pool *pool)
{
    struct answer *answer = answer_for(answers, &runs_form);
    array_each(group, &pool->groups) {
        struct statistics times = statistics_of(group->durations_ns, group->count);
        answer_row(answer, TEXT(label), TEXT(string_of(pool->strings, group->key.type)),
                   TEXT(string_of(pool->strings, group->key.name)), TEXT(string_of(pool->strings, group->key.shapes)),
                   WHOLE(times.count), WHOLE(times.total), REAL(percent_of(times.total, pool->total_ns)),
                   WHOLE(times.mean), WHOLE(times.median), WHOLE(times.p99), WHOLE(times.least), WHOLE(times.most));
    }
    if (!pool->groups.count)
        answer_note(answer, "%.200s has 0 kernels.", label);
    if (pool->wholeness == CAPTURE_DAMAGED)
        answer_note(answer, "%.200s is damaged: data was lost or rejected.", label);
    if (pool->unfinished)
        answer_note(answer, "%.200s hung, or was stopped in mid-run: %.200s never ended.", label, pool->unfinished);
    if (!kinship_is_one_job(&pool->kinship))
        answer_note(answer, "%.200s pools %zu runs that are not the ranks of one job.", label, pool->kinship.all.count);
}

/* 0 if there is none. */
static size_t find_measure(const char *key)
{
    for (size_t i = FIRST_MEASURE; i < COUNT_OF(run_columns); i++)
        if (starts_with(run_columns[i].key, key) && strchr("_", run_columns[i].key[strlen(key)]))
            return i;
    return 0;
}

bool merge_has_measure(const char *key)
{
    return find_measure(key);
}

struct operator_key {
    union value texts[KEY_COLUMNS];
};

/* Equal texts of answers have one address, and each label's rows stand together. */
int merge_widen(struct answers *answers, const char *key)
{
    struct store *store = answers->store;
    const struct answer *runs = answer_for(answers, &runs_form);
    size_t measure = find_measure(key), rows = answer_rows(runs), width = KEY_COLUMNS;
    struct column *columns = store_alloc(store, rows + KEY_COLUMNS, sizeof *columns);
    if (!runs || !columns)
        return -1;
    memcpy(columns, run_columns + FIRST_KEY, KEY_COLUMNS * sizeof *columns);
    for (size_t row = 0; row < rows; row++) {
        const char *label = answer_at(runs, row)[LABEL].text;
        if (!row || label != columns[width - 1].key)
            columns[width++] = (struct column){label, label, run_columns[measure].kind, 0};
    }
    answers->all.count = 0;
    struct answer *wide = answer_for(answers, &(struct form){.key = "runs",
                                                             .title = run_columns[measure].title,
                                                             .when_empty = "0 kernels",
                                                             .columns = columns,
                                                             .column_count = width});
    union value *blank = store_alloc(store, width, sizeof *blank);
    if (!wide || !blank)
        return -1;
    wide->note = runs->note;
    for (size_t i = KEY_COLUMNS; i < width; i++)
        blank[i] = value_unknown(columns[i].kind);
    ARRAY(struct operator_key) keys = {0};
    struct set index = {0};
    for (size_t row = 0, column = KEY_COLUMNS; row < rows; row++) {
        const union value *values = answer_at(runs, row);
        struct operator_key own;
        memcpy(&own, values + FIRST_KEY, sizeof own);
        memcpy(blank, &own, sizeof own);
        uint32_t place = set_intern(store, &index, &keys, &own);
        if (place == answer_rows(wide))
            answer_append(wide, blank, width);
        if (place >= answer_rows(wide))
            return -1;
        column += values[LABEL].text != columns[column].key;
        wide->values.at[place * width + column] = values[measure];
    }
    return 0;
}
