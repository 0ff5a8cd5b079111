/*
 * Reads the rows of an SQLite file that may come from anywhere. Only stored tables are scanned, so nothing that the
 * file defines is ever run, and the work is bounded by the file's size. Nothing is written, to it or beside it.
 */
#ifndef PARSER_IMPORT_DATABASE_FILE_H
#define PARSER_IMPORT_DATABASE_FILE_H

#include <sqlite3.h>

#include "common/strings.h"

enum { LONGEST_DATABASE_VALUE_MIB = 16, MOST_DATABASE_COLUMNS = 24 };

struct database_file {
    const char *path;
    struct strings *strings;
    struct error *error;
    sqlite3 *connection;
    sqlite3_stmt *row;  /* the present one */
    struct map texts;   /* STRING_IDS */
    uint64_t work_left; /* see database_charge */
};

/* Set the first three fields. database_file_close is due even after a failure. */
int database_file_open(struct database_file *file);
void database_file_close(struct database_file *file);

bool database_has(struct database_file *file, const char *table);

/*
 * Calls `read` for each row, until that returns -1. A column is "NAME" or "NAME|OLDER NAME", where case and underscores
 * do not count. One that is missing, or has no name, is NULL in every row, and a table that is missing has no rows.
 */
int database_each(struct database_file *file, const char *table, const char *const *columns, size_t count,
                  int (*read)(void *context, struct database_file *file), void *context);

/* Counts bytes that were read or made against what a file of this size can hold. -1, with the error, past that. */
int database_charge(struct database_file *file, uint64_t bytes);

/* These take a column of the present row, by its index in `columns`. */
bool column_is_null(const struct database_file *file, int column);
/* INT64_MIN for NULL. */
int64_t column_integer(const struct database_file *file, int column);
/* `most` for NULL, and for a number that is negative or larger. */
uint64_t column_number(const struct database_file *file, int column, uint64_t most);
/* NAN unless it is a number. */
double column_real(const struct database_file *file, int column);
/* A text itself, or the one that a number stands for in STRING_IDS. Otherwise UNKNOWN_TEXT. */
string_id column_text(struct database_file *file, int column);

#endif
