/* Tables and figures for people: in handy units, aligned, and cut to the terminal's width. */
#ifndef PARSER_TABLE_TERMINAL_H
#define PARSER_TABLE_TERMINAL_H

#include "parser/table/table.h"

/* 12.3 ms, 1.50 GiB, 510,000. */
struct figure {
    char text[40];
};
struct figure figure_of(enum column_kind kind, union value value);
#define TIME_TEXT(ns) (figure_of(COLUMN_TIME, WHOLE(ns)).text)
#define BYTES_TEXT(bytes) (figure_of(COLUMN_BYTES, WHOLE(bytes)).text)
#define COUNT_TEXT(count) (figure_of(COLUMN_COUNT, WHOLE(count)).text)

struct screen {
    size_t most_rows; /* of one table */
    size_t width;     /* in characters */
    FILE *stream;     /* if it is set, the text of a long table goes there as it grows */
};

/* Appends the title, the first rows and the note. The table's texts are in `strings`. */
void table_write_text(struct text *out, const struct table *table, const struct strings *strings, struct screen screen);

#endif
