/*
 * A table is declared once: a form with typed columns, a number of rows, and a function that gives one row's cells by
 * their meaning. CSV, JSON, terminal text, the page and typed values all derive from that. An export's table reads its
 * rows from the model; an answer (answer.h) stores them. Row functions run on several threads at once.
 */
#ifndef PARSER_TABLE_TABLE_H
#define PARSER_TABLE_TABLE_H

#include "parser/table/cells.h"
#include "parser/table/outputs.h"

struct table {
    struct form form;
    size_t row_count;
    /* Gives one cell for each column, or none to leave the row out. */
    void (*write_row)(const struct table *table, size_t index, struct row *row);
    const void *context;
    bool always;      /* written even with no rows */
    const char *note; /* what a reader must know about the figures; may be NULL */
};

/* Writes one file of any size. */
int table_write(struct outputs *outputs, const char *file_name, const struct table *table, enum dialect dialect);
/* Writes KEY_STAMP.csv or .json, unless it has no rows; the vendor's dialect in slices of a million rows. */
int table_export(struct outputs *outputs, const char *stamp, const struct table *table, enum dialect dialect);
/* Writes to a stream, whose errors are the caller's to check. The table's texts are in `strings`. -1 without memory. */
int table_print(FILE *stream, const struct table *table, const struct strings *strings, enum dialect dialect,
                unsigned jobs);

/*
 * Hands out rows as typed values: times in nanoseconds, texts as they were recorded, and unknowns instead of the
 * vendor's placeholders. Set the first two fields and zero the rest. One thread uses a reader.
 */
struct table_reader {
    const struct table *table;
    const struct strings *strings; /* the table's texts */
    bool failed;                   /* for lack of memory; it stays set, so check it once */
    union value *values;
    struct buffer texts;
};
/* One value for each column, which lasts until the next call. NULL if the table leaves the row out, or on failure. */
const union value *table_read(struct table_reader *reader, size_t index);
void table_reader_free(struct table_reader *reader);

/* Some rows of a larger table, such as one device's, with the texts that they refer to. */
struct table_part {
    struct table table;
    const struct strings *strings;
};

#endif
