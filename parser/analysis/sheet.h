/*
 * Reads a table that was exported, and perhaps saved again by a spreadsheet: any separator, line end, byte-order mark,
 * letter case and decimal mark, with title or empty rows. Columns are found by name, and errors name file and line.
 */
#ifndef PARSER_ANALYSIS_SHEET_H
#define PARSER_ANALYSIS_SHEET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum sheet_kind {
    SHEET_TEXT,
    SHEET_NUMBER,
    SHEET_TIME,  /* its title ends in (ns), (us), (ms) or (s); without a unit it is in microseconds */
    SHEET_BYTES, /* its title ends in (B), (KB), (MB) or (GB), which count by 1024 */
};

struct sheet_column {
    const char *names; /* "Op Name|Name": case, spaces, underscores and the unit do not count; errors cite the first */
    enum sheet_kind kind;
    bool required;
};

/* What sheet_integer gives for a cell that is absent, empty or N/A. It equals NO_TIME. */
#define SHEET_UNKNOWN INT64_MIN

struct sheet;

/*
 * Finds the header, and refuses a file that lacks required columns, naming them. NULL on failure. `columns` and `error`
 * must last: every function below reports there, and takes a column as its index in `columns`.
 */
struct sheet *sheet_open(const char *path, const struct sheet_column *columns, size_t count, struct error *error);
void sheet_close(struct sheet *sheet);

/* Moves to the next row. Returns 1, 0 at the end, or -1. */
int sheet_next(struct sheet *sheet);
/* Opens the file, calls `read` for each row until it returns -1, and closes it. */
int sheet_each(const char *path, const struct sheet_column *columns, size_t count,
               int (*read)(void *context, struct sheet *sheet), void *context, struct error *error);

bool sheet_has(const struct sheet *sheet, size_t column);
/* Without the blanks around it, and the quotes that the vendor puts around shapes; "" if the column is absent. */
const char *sheet_text(struct sheet *sheet, size_t column);
/* A whole number; a time in nanoseconds; a size in bytes. Returns 0 or -1. */
int sheet_integer(struct sheet *sheet, size_t column, int64_t *value);
/* The same as a real, which is NAN where unknown. */
int sheet_real(struct sheet *sheet, size_t column, double *value);

/* Whether the times read so far from a column have lost digits, as a spreadsheet keeps only 15. */
bool sheet_is_rounded(const struct sheet *sheet, size_t column);
/* Reports "FILE: line N: COLUMN is 'CELL': " and the rest. Returns -1. */
int sheet_refuse(struct sheet *sheet, size_t column, const char *format, ...) PRINTF_LIKE(3);

/* For copying a table: the file's own columns, by position. Cells are as they were written. */
size_t sheet_width(const struct sheet *sheet);
const char *sheet_title(const struct sheet *sheet, size_t position);
const char *sheet_cell(const struct sheet *sheet, size_t position);

#endif
