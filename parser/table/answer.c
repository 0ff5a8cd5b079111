#include "parser/table/answer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/sort.h"

int answers_init(struct answers *answers, struct store *store, const char *command)
{
    *answers = (struct answers){.store = store, .command = command};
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
    const char *before = answer->note;
    answer->note = store_printf(answer->answers->store, "%s%s%s", before ? before : "", before ? " " : "", sentence);
}

struct ranked_row {
    double size;
    size_t row;
};
DEFINE_SORT(sort_rows, struct ranked_row, a->size > b->size)

void answer_sort(struct answer *answer, const char *key)
{
    size_t count = answer_rows(answer), column = 0;
    if (!count)
        return;
    struct store *store = answer->answers->store;
    const struct column *columns = answer->form.columns;
    while (strcmp(columns[column].key, key) != 0)
        column++;
    struct ranked_row *order = store_alloc(store, count, sizeof *order);
    union value *sorted = store_alloc(store, answer->values.count, sizeof *sorted);
    if (!order || !sorted)
        return;
    for (size_t row = 0; row < count; row++) {
        union value value = answer_at(answer, row)[column];
        double size = column_is_real(&columns[column]) ? value.real : (double)value.whole;
        order[row] = (struct ranked_row){value_is_known(&columns[column], value) ? size : -INFINITY, row};
    }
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
