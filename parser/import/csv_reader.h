/*
 * Reads a table that was exported, and perhaps saved again by a spreadsheet: any separator, line end, byte-order mark,
 * letter case and decimal mark, with title or empty rows. Columns are found by name, and errors name file and line.
 */
#ifndef PARSER_IMPORT_CSV_READER_H
#define PARSER_IMPORT_CSV_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/strings.h"

enum csv_kind {
    CSV_TEXT,
    CSV_NUMBER,
    CSV_TIME,  /* its title ends in (ns), (us), (ms) or (s); without a unit it is in microseconds */
    CSV_BYTES, /* its title ends in (B), (KB), (MB) or (GB), which count by 1024 */
};

struct csv_column {
    const char *names; /* "Op Name|Name": case, spaces, underscores and the unit do not count; errors cite the first */
    enum csv_kind kind;
    bool required;
};

/* What csv_integer gives for a cell that is absent, empty or N/A. It equals NO_TIME. */
#define CSV_UNKNOWN INT64_MIN

struct csv_reader;

/*
 * Finds the header, and refuses a file that lacks required columns, naming them. NULL on failure. `columns` and `error`
 * must last: every function below reports there, and takes a column as its index in `columns`.
 */
struct csv_reader *csv_open(const char *path, const struct csv_column *columns, size_t count, struct error *error);
void csv_close(struct csv_reader *reader);

/* Moves to the next row. Returns 1, 0 at the end, or -1. */
int csv_next(struct csv_reader *reader);
/* Opens the file, calls `read` for each row until it returns -1, and closes it. */
int csv_each(const char *path, const struct csv_column *columns, size_t count,
             int (*read)(void *context, struct csv_reader *reader), void *context, struct error *error);

bool csv_has(const struct csv_reader *reader, size_t column);
/* Without the blanks around it, and the quotes that the vendor puts around shapes; "" if the column is absent. */
const char *csv_text(struct csv_reader *reader, size_t column);
/* The same, interned. An empty cell and N/A are UNKNOWN_TEXT. */
string_id csv_intern(struct csv_reader *reader, size_t column, struct strings *strings);
/* A whole number; a time in nanoseconds; a size in bytes. Returns 0 or -1. */
int csv_integer(struct csv_reader *reader, size_t column, int64_t *value);
/* The same, but a known value must be from 0 to `most`, or for a duration to 24 hours. */
int csv_within(struct csv_reader *reader, size_t column, int64_t most, int64_t *value);
int csv_duration(struct csv_reader *reader, size_t column, int64_t *ns);
/* The same as a real, which is NAN where unknown. */
int csv_real(struct csv_reader *reader, size_t column, double *value);

/* Whether the times read so far from a column have lost digits, as a spreadsheet keeps only 15. */
bool csv_is_rounded(const struct csv_reader *reader, size_t column);
/* Reports "FILE: line N: COLUMN is 'CELL': " and the rest. Returns -1. */
int csv_refuse(struct csv_reader *reader, size_t column, const char *format, ...) PRINTF_LIKE(3);

/* For copying a table: the file's own columns, by position. Cells are as they were written. */
size_t csv_width(const struct csv_reader *reader);
const char *csv_title(const struct csv_reader *reader, size_t position);
const char *csv_cell(const struct csv_reader *reader, size_t position);

#endif
