#include "parser/table/answer.h"

#include <assert.h>
#include <stdarg.h>

#include "common/sort.h"
#include "parser/table/json.h"

/* Raised only if a key changes its meaning or goes away. */
enum { ANSWERS_VERSION = 1 };

int answers_init(struct answers *answers, struct store *store, const char *command)
{
    *answers = (struct answers){.store = store, .command = command, .jobs = 1};
    return strings_init(&answers->texts, store);
}

struct answer *answer_find(const struct answers *answers, const char *key)
{
    array_each(answer, &answers->all)
        if (strcmp((*answer)->form.key, key) == 0)
            return *answer;
    return NULL;
}

struct answer *answer_for(struct answers *answers, const struct form *form)
{
    struct answer *answer = answer_find(answers, form->key);
    if (answer)
        return answer;
    answer = store_alloc(answers->store, 1, sizeof *answer);
    if (!answer || array_add(answers->store, &answers->all, answer))
        return NULL;
    *answer = (struct answer){.form = *form, .answers = answers};
    return answer;
}

void answer_append(struct answer *answer, const union value *values, size_t count)
{
    if (!answer || array_reserve(answer->answers->store, &answer->values, answer->values.count + count))
        return;
    assert(count == answer->form.column_count);
    struct strings *texts = &answer->answers->texts;
    for (size_t i = 0; i < count; i++) {
        union value value = values[i];
        if (answer->form.columns[i].kind == COLUMN_TEXT && value.text) {
            string_id id = intern(texts, value.text);
            value.text = id == UNKNOWN_TEXT ? NULL : string_of(texts, id);
        }
        answer->values.at[answer->values.count++] = value;
    }
}

void answer_note(struct answer *answer, const char *format, ...)
{
    if (!answer)
        return;
    char sentence[1024];
    va_list list;
    va_start(list, format);
    vsnprintf(sentence, sizeof sentence, format, list);
    va_end(list);
    if (answer->note)
        answer->note = store_printf(answer->answers->store, "%s %s", answer->note, sentence);
    else
        answer->note = store_printf(answer->answers->store, "%s", sentence);
}

struct ranked_row {
    double size;
    size_t row;
};
DEFINE_SORT(sort_rows, struct ranked_row, a->size > b->size)

void answer_sort_by(struct answer *answer, double (*size_of)(const void *context, const union value *row),
                    const void *context)
{
    size_t count = answer_rows(answer);
    if (!count)
        return;
    struct store *store = answer->answers->store;
    struct ranked_row *order = store_alloc(store, count, sizeof *order);
    union value *sorted = store_alloc(store, answer->values.count, sizeof *sorted);
    if (!order || !sorted)
        return;
    for (size_t row = 0; row < count; row++)
        order[row] = (struct ranked_row){.size = size_of(context, answer_at(answer, row)), .row = row};
    if (sort_rows(store, order, count))
        return;
    size_t width = answer->form.column_count;
    for (size_t row = 0; row < count; row++)
        memcpy(sorted + row * width, answer_at(answer, order[row].row), width * sizeof *sorted);
    store_free(store, order);
    store_free(store, answer->values.at);
    answer->values.at = sorted;
    answer->values.capacity = answer->values.count;
}

struct sort_column {
    const struct column *column;
    size_t index;
};

static double size_in_column(const void *context, const union value *row)
{
    const struct sort_column *by = context;
    if (!value_is_known(by->column, row[by->index]))
        return -INFINITY;
    return column_is_real(by->column) ? row[by->index].real : (double)row[by->index].whole;
}

void answer_sort(struct answer *answer, const char *key)
{
    if (!answer)
        return;
    struct sort_column by = {.column = answer->form.columns};
    for (; strcmp(by.column->key, key) != 0; by.index++)
        by.column++;
    answer_sort_by(answer, size_in_column, &by);
}

static void write_stored_row(const struct table *table, size_t index, struct row *row)
{
    const union value *values = answer_at(table->context, index);
    for (size_t i = 0; i < table->form.column_count; i++)
        cell_value(row, &table->form.columns[i], values[i]);
}

struct table answer_table(const struct answer *answer, size_t most_rows)
{
    return (struct table){.form = answer->form,
                          .row_count = MIN(answer_rows(answer), most_rows),
                          .write_row = write_stored_row,
                          .context = answer,
                          .note = answer->note};
}

static int print_notes(FILE *stream, const struct answers *answers)
{
    json_t *notes = json_object();
    array_each(answer, &answers->all)
        if ((*answer)->note)
            member_set(&notes, (*answer)->form.key, short_string_json((*answer)->note, SIZE_MAX));
    /* As a member of an object they get their indentation, and JSON_EMBED leaves out that object's braces. */
    json_t *member = json_pack("{so}", "notes", notes);
    bool failed = json_dumpf(member, stream, JSON_INDENT(2) | JSON_EMBED) && !ferror(stream);
    json_decref(member);
    return failed ? -1 : 0;
}

/* The rows are streamed, since there may be one for each of a million names. Commands and keys need no escaping. */
int answers_print_json(FILE *stream, const struct answers *answers, enum dialect dialect, size_t most_rows)
{
    fprintf(stream, "{\n  \"format\": \"npuprof-%s\",\n  \"version\": %d,", answers->command, ANSWERS_VERSION);
    array_each(answer, &answers->all) {
        struct table table = answer_table(*answer, most_rows);
        fprintf(stream, "\n  \"%s\": ", table.form.key);
        if (table_print(stream, &table, &answers->texts, dialect, answers->jobs))
            return -1;
        fputs(",", stream);
    }
    if (print_notes(stream, answers))
        return -1;
    fputs("}\n", stream);
    return 0;
}

struct saving {
    const struct answers *answers;
    enum dialect dialect;
    size_t most_rows;
};

static int print_saved_json(FILE *stream, const void *context)
{
    const struct saving *saving = context;
    return answers_print_json(stream, saving->answers, saving->dialect, saving->most_rows);
}

static int write_files(struct outputs *outputs, const struct saving *saving)
{
    char name[NAME_MAX];
    array_each(answer, &saving->answers->all) {
        struct table table = answer_table(*answer, saving->most_rows);
        snprintf(name, sizeof name, "%s_%s.csv", saving->answers->command, table.form.key);
        if (table_write(outputs, name, &table, ANSWER_CSV))
            return -1;
    }
    snprintf(name, sizeof name, "%s.json", saving->answers->command);
    if (outputs_print(outputs, name, print_saved_json, saving))
        return -1;
    return outputs_commit(outputs, NULL, NULL);
}

int answers_save(const struct answers *answers, enum dialect dialect, size_t most_rows, const char *folder,
                 struct error *error)
{
    struct outputs outputs = {
        .store = answers->store, .strings = &answers->texts, .jobs = answers->jobs, .error = error};
    int result = outputs_open(&outputs, folder);
    if (!result)
        result =
            write_files(&outputs, &(struct saving){.answers = answers, .dialect = dialect, .most_rows = most_rows});
    outputs_close(&outputs);
    return result;
}
