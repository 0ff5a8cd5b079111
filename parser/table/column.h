/* How a table is declared: its columns, each by what it means, and the values that they hold. */
#ifndef PARSER_TABLE_COLUMN_H
#define PARSER_TABLE_COLUMN_H

#include <math.h>
#include <stdbool.h>

#include "common/bytes.h"

/* A whole number that is not known; a real is NAN then, and a text NULL. It equals NO_TIME. */
#define UNKNOWN INT64_MIN

enum column_kind {
    COLUMN_TEXT,
    COLUMN_ID, /* a whole number that names something */
    COLUMN_COUNT,
    COLUMN_TIME,    /* given in nanoseconds and written in microseconds, so its key ends in _us or (us) */
    COLUMN_INSTANT, /* the same since the epoch, which has too many digits for a double */
    COLUMN_BYTES,
    COLUMN_PERCENT, /* this and the rest are reals */
    COLUMN_CHANGE,  /* a percentage with a sign */
    COLUMN_REAL,
};

enum column_flag {
    COLUMN_DETAIL = 1,         /* left out of terminal text, which has little room */
    COLUMN_NEW_LINE = 2,       /* in a record, it begins a line */
    COLUMN_PARAGRAPH = 4,      /* the terminal wraps it instead of cutting it, after the other columns */
    COLUMN_NUMERIC = 8,        /* a database declares it NUMERIC instead of INTEGER or REAL */
    COLUMN_PRIMARY = 16,       /* in a database, the primary key */
    COLUMN_OBJECT = 32,        /* a text that is a JSON object, which JSON holds as such */
    COLUMN_EXACT = 64,         /* of a query: a real keeps all its digits, and in CSV an unknown is empty */
    COLUMN_SINCE_ORIGIN = 128, /* a time that is an instant, counted from the origin of the report */
};
#define EXACT_REAL_FORMAT "%.15g"

struct column {
    const char *key;   /* in CSV and JSON. Stable: programs depend on it */
    const char *title; /* for people; NULL if the key will do */
    enum column_kind kind;
    unsigned flags;
};

/* A table without its rows. */
struct form {
    const char *key, *title; /* as in a column */
    const char *when_empty;  /* the sentence that stands for no rows */
    const struct column *columns;
    size_t column_count;
    bool is_record; /* it has one row */
};
#define COLUMNS(array) .columns = (array), .column_count = COUNT_OF(array)

/* In the vendor's tables one name serves programs and people: COLUMN("Task ID", ID), FORM("task_time", columns). */
/* clang-format off */
#define COLUMN(name, type) {.key = (name), .kind = COLUMN_##type}
#define FORM(name, array) {.key = (name), .columns = (array), .column_count = COUNT_OF(array)}
/* clang-format on */

/* The column's kind says which member holds it. */
union value {
    int64_t whole;
    double real;
    const char *text;
};
#define WHOLE(given) ((union value){.whole = (int64_t)(given)})
#define REAL(given) ((union value){.real = (given)})
#define TEXT(given) ((union value){.text = (given)})

static inline const char *column_title(const struct column *column)
{
    return column->title ? column->title : column->key;
}

static inline bool column_is_real(const struct column *column)
{
    return column->kind >= COLUMN_PERCENT;
}

static inline const char *column_sql_type(const struct column *column)
{
    if (column->kind == COLUMN_TEXT)
        return "TEXT";
    return column_is_real(column) ? "REAL" : "INTEGER";
}

static inline union value value_unknown(enum column_kind kind)
{
    if (kind == COLUMN_TEXT)
        return TEXT(NULL);
    return kind >= COLUMN_PERCENT ? REAL(NAN) : WHOLE(UNKNOWN);
}

static inline bool value_is_known(const struct column *column, union value value)
{
    if (column->kind == COLUMN_TEXT)
        return value.text != NULL;
    if (column_is_real(column))
        return isfinite(value.real);
    return value.whole != UNKNOWN;
}

#endif
