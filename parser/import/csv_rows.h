/* A text file as rows of cells: its encoding, and libcsv's callbacks turned into one row at a time. */
#ifndef PARSER_IMPORT_CSV_ROWS_H
#define PARSER_IMPORT_CSV_ROWS_H

#include <csv.h>

#include "common/text.h"

/* The bytes of a file in UTF-8, without a byte-order mark. Starts as {0}. */
struct csv_file {
    const char *start, *end;
    void *mapping;
    size_t mapped_bytes;
};

/* csv_file_close is due even after a failure. */
int csv_file_open(struct csv_file *file, const char *path, struct error *error);
void csv_file_close(struct csv_file *file);

enum { LONGEST_CSV_ROW = 32 << 20 };

struct csv_rows {
    struct csv_parser parser;
    const char *next, *end;
    const char *resident;      /* the pages before this were dropped */
    size_t line, next_line;    /* of the present row and of `next`, from 1 */
    struct text cells, starts; /* NUL-terminated cells, and the size_t offset of each */
    size_t count;
    bool row_ended, is_too_long;
    bool is_cut; /* the file ended inside a quoted cell */
};

/* Reads from `next`, which is in a csv_file and on the given line, to `end`. */
void csv_rows_open(struct csv_rows *rows, const char *next, const char *end, size_t line, char separator);
/* Returns 1, 0 at the end, or -1 without memory or for a row that is too long. */
int csv_rows_next(struct csv_rows *rows);
void csv_rows_close(struct csv_rows *rows);

/* "" past the row's end. */
const char *csv_rows_cell(const struct csv_rows *rows, size_t position);

#endif
