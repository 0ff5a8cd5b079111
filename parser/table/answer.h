/* Answers: the tables of report, diff and merge. They are small, so their rows are stored, and can be sorted. */
#ifndef PARSER_TABLE_ANSWER_H
#define PARSER_TABLE_ANSWER_H

#include "parser/table/terminal.h"

struct answer {
    struct form form;
    struct answers *answers;
    const char *note; /* what a reader must know about the figures; may be NULL */
    ARRAY(union value) values;
};

/* Nothing here reports a lack of memory: the store remembers it, and functions take a NULL answer as done. */
struct answers {
    struct store *store;
    struct strings texts;
    const char *command; /* report, diff or merge */
    unsigned jobs;       /* the threads that may format rows; 1 at first */
    ARRAY(struct answer *) all;
};

int answers_init(struct answers *answers, struct store *store, const char *command);
/* The answer of that form, which is added if new. The form's texts and columns must last. */
struct answer *answer_for(struct answers *answers, const struct form *form);
/* NULL if there is none. */
struct answer *answer_find(const struct answers *answers, const char *key);

/* Copies the texts. */
void answer_append(struct answer *answer, const union value *values, size_t count);
#define answer_row(answer, ...)                                  \
    do {                                                         \
        const union value row_values[] = {__VA_ARGS__};          \
        answer_append(answer, row_values, COUNT_OF(row_values)); \
    } while (0)
/* Adds a sentence to the note. */
void answer_note(struct answer *answer, const char *format, ...) PRINTF_LIKE(2);
/* Orders the rows by a column of whole numbers or reals, largest first, unknowns last, and equal ones as they were. */
void answer_sort(struct answer *answer, const char *key);

/* The same by a size that is given for each row. */
void answer_sort_by(struct answer *answer, double (*size_of)(const void *context, const union value *row),
                    const void *context);

static inline size_t answer_rows(const struct answer *answer)
{
    return answer ? answer->values.count / answer->form.column_count : 0;
}

static inline const union value *answer_at(const struct answer *answer, size_t row)
{
    return answer->values.at + row * answer->form.column_count;
}

/* NAN unless both are known and the whole is not 0. */
static inline double percent_of(int64_t part, int64_t whole)
{
    if (part == UNKNOWN || whole == UNKNOWN || !whole)
        return NAN;
    return 100.0 * (double)part / (double)whole;
}

/* Its first rows, for any of the writers. Its texts are in the answers' `texts`. */
struct table answer_table(const struct answer *answer, size_t most_rows);

/* Prints one object: its format and version, the answers by their keys, and their notes. -1 without memory. */
int answers_print_json(FILE *stream, const struct answers *answers, enum dialect dialect, size_t most_rows);
/* Writes COMMAND_KEY.csv for each answer, and COMMAND.json. */
int answers_save(const struct answers *answers, enum dialect dialect, size_t most_rows, const char *folder,
                 struct error *error);

#endif
