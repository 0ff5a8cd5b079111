/* Many labelled runs in one table. */
#include "parser/analysis/compare.h"
#include "parser/analysis/statistics.h"

enum { LABEL, FIRST_KEY, KEY_FIELDS = 3, FIRST_MEASURE = FIRST_KEY + KEY_FIELDS };

static const struct field run_fields[] = {
    {"label", "Run", FIELD_TEXT, 0},
    {"type", "Type", FIELD_TEXT, 0},
    {"name", "Name", FIELD_TEXT, 0},
    {"shapes", "Input shapes", FIELD_TEXT, 0},
    {"count", "Count", FIELD_COUNT, 0},
    {"total_us", "Total", FIELD_TIME, 0},
    {"share_percent", "Share", FIELD_PERCENT, 0},
    {"mean_us", "Mean", FIELD_TIME, 0},
    {"median_us", "Median", FIELD_TIME, 0},
    {"p99_us", "p99", FIELD_TIME, 0},
    {"min_us", "Min", FIELD_TIME, FIELD_DETAIL},
    {"max_us", "Max", FIELD_TIME, FIELD_DETAIL},
};
static const struct form runs_form = {"runs", "Runs", "0 kernels", FIELDS(run_fields), false};

int merge_profile(struct answers *answers, const char *label, const struct profile *profile, enum grouping grouping)
{
    struct groups groups;
    if (groups_make(&groups, profile, grouping) || groups_gather_durations(&groups, profile))
        return -1;
    struct answer *answer = answer_for(answers, &runs_form);
    array_each(group, &groups.all) {
        struct statistics times = statistics_of(group->durations_ns, group->count);
        answer_row(answer, TEXT(label), TEXT(profile_text(profile, group->key.type)),
                   TEXT(profile_text(profile, group->key.name)), TEXT(profile_text(profile, group->key.shapes)),
                   WHOLE(times.count), WHOLE(times.total), REAL(percent_of(times.total, groups.total_ns)),
                   WHOLE(times.mean), WHOLE(times.median), WHOLE(times.p99), WHOLE(times.least), WHOLE(times.most));
    }
    if (!groups.all.count)
        answer_note(answer, "%.200s has 0 kernels.", label);
    if (profile->wholeness == CAPTURE_DAMAGED)
        answer_note(answer, "%.200s is damaged: data was lost or rejected.", label);
    return 0;
}

/* 0 if there is none. */
static size_t find_measure(const char *key)
{
    for (size_t i = FIRST_MEASURE; i < COUNT_OF(run_fields); i++)
        if (starts_with(run_fields[i].key, key) && strchr("_", run_fields[i].key[strlen(key)]))
            return i;
    return 0;
}

bool merge_has_measure(const char *key)
{
    return find_measure(key);
}

struct operator_key {
    union value texts[KEY_FIELDS];
};

/* Equal texts of answers have one address, and each label's rows stand together. */
int merge_widen(struct answers *answers, const char *key)
{
    struct store *store = answers->store;
    const struct answer *runs = answer_for(answers, &runs_form);
    size_t measure = find_measure(key), rows = answer_rows(runs), width = KEY_FIELDS;
    struct field *fields = store_alloc(store, rows + KEY_FIELDS, sizeof *fields);
    if (!runs || !fields)
        return -1;
    memcpy(fields, run_fields + FIRST_KEY, KEY_FIELDS * sizeof *fields);
    for (size_t row = 0; row < rows; row++) {
        const char *label = answer_at(runs, row)[LABEL].text;
        if (!row || label != fields[width - 1].key)
            fields[width++] = (struct field){label, label, run_fields[measure].kind, 0};
    }
    answers->all.count = 0;
    struct answer *wide =
        answer_for(answers, &(struct form){"runs", run_fields[measure].title, "0 kernels", fields, width, false});
    union value *blank = store_alloc(store, width, sizeof *blank);
    if (!wide || !blank)
        return -1;
    wide->note = runs->note;
    for (size_t i = KEY_FIELDS; i < width; i++)
        blank[i] = field_is_real(&fields[i]) ? REAL(NAN) : WHOLE(UNKNOWN);
    ARRAY(struct operator_key) keys = {0};
    struct set index = {0};
    for (size_t row = 0, column = KEY_FIELDS; row < rows; row++) {
        const union value *values = answer_at(runs, row);
        struct operator_key own;
        memcpy(&own, values + FIRST_KEY, sizeof own);
        memcpy(blank, &own, sizeof own);
        uint32_t place = set_intern(store, &index, &keys, &own);
        if (place == answer_rows(wide))
            answer_append(wide, blank, width);
        if (place >= answer_rows(wide))
            return -1;
        column += values[LABEL].text != fields[column].key;
        wide->values.at[place * width + column] = values[measure];
    }
    return 0;
}
