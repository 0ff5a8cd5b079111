/*
 * Answers: small named tables whose columns are declared once, by meaning. Terminal text, CSV, JSON and the page all
 * derive from that declaration.
 */
#ifndef PARSER_TABLE_ANSWER_H
#define PARSER_TABLE_ANSWER_H

#include <math.h>

#include "common/strings.h"
#include "common/text.h"

/* A whole number that is not known; a real is NAN then, and a text NULL. It equals NO_TIME. */
#define UNKNOWN INT64_MIN

enum column_kind {
    COLUMN_TEXT,
    COLUMN_ID, /* a whole number that names something */
    COLUMN_COUNT,
    COLUMN_TIME, /* given in nanoseconds and written in microseconds, so its key ends in _us */
    COLUMN_BYTES,
    COLUMN_PERCENT, /* this and the rest are reals */
    COLUMN_CHANGE,  /* a percentage with a sign */
    COLUMN_REAL,
};

enum column_flag {
    COLUMN_DETAIL = 1,    /* left out of terminal text, which has little room */
    COLUMN_NEW_LINE = 2,  /* in a record, it begins a line */
    COLUMN_PARAGRAPH = 4, /* the terminal wraps it instead of cutting it; only for the last column */
};

struct column {
    const char *key; /* stable: programs depend on it */
    const char *title;
    enum column_kind kind;
    unsigned flags;
};

struct form {
    const char *key, *title;
    const char *when_empty; /* the sentence that stands for no rows */
    const struct column *columns;
    size_t column_count;
    bool is_record; /* it has one row */
};
#define COLUMNS(array) array, COUNT_OF(array)

union value {
    int64_t whole;
    double real;
    const char *text;
};
#define WHOLE(given) ((union value){.whole = (int64_t)(given)})
#define REAL(given) ((union value){.real = (given)})
#define TEXT(given) ((union value){.text = (given)})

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

static inline size_t answer_rows(const struct answer *answer)
{
    return answer ? answer->values.count / answer->form.column_count : 0;
}

static inline const union value *answer_at(const struct answer *answer, size_t row)
{
    return answer->values.at + row * answer->form.column_count;
}

static inline bool column_is_real(const struct column *column)
{
    return column->kind >= COLUMN_PERCENT;
}

static inline bool value_is_known(const struct column *column, union value value)
{
    return column->kind == COLUMN_TEXT ? value.text != NULL
           : column_is_real(column)    ? isfinite(value.real)
                                       : value.whole != UNKNOWN;
}

/* NAN unless both are known and the whole is not 0. */
static inline double percent_of(int64_t part, int64_t whole)
{
    return part == UNKNOWN || whole == UNKNOWN || !whole ? NAN : 100.0 * (double)part / (double)whole;
}

/* A figure for people: 12.3 ms, 1.50 GiB, 510,000. */
struct figure {
    char text[40];
};
struct figure figure_of(enum column_kind kind, union value value);
#define TIME_TEXT(ns) (figure_of(COLUMN_TIME, WHOLE(ns)).text)
#define BYTES_TEXT(bytes) (figure_of(COLUMN_BYTES, WHOLE(bytes)).text)
#define COUNT_TEXT(count) (figure_of(COLUMN_COUNT, WHOLE(count)).text)

/* Each appends at most `most_rows` rows. */
void answer_write_text(struct text *out, const struct answer *answer, size_t most_rows, size_t width_limit);
void answer_write_csv(struct text *out, const struct answer *answer, size_t most_rows);
/* One object: its format and version, the answers by their keys, and their notes. */
void answers_write_json(struct text *out, const struct answers *answers, size_t most_rows);

/* Both are safe inside an HTML script element. A string is cut after about `most_bytes`. */
void json_write_string(struct text *out, const char *string, size_t most_bytes);
void json_write_value(struct text *out, const struct column *column, union value value, size_t most_bytes);

#endif
