/*
 * Bulk loading of a new SQLite file in the vendor's conventions: a table without rows is not made, and texts are
 * numbered in STRING_IDS. The first failure is kept and makes later calls do nothing, so only database_close needs
 * checking. One thread uses a database at a time, and the same calls give the same bytes.
 *
 * Rows become pages directly (btree.h). SQLite makes the schema, and inserts what it must convert or place: a text in a
 * numeric column or the reverse, and a key that does not ascend. Such rows are right, but far slower.
 */
#ifndef PARSER_EXPORT_DATABASE_DATABASE_H
#define PARSER_EXPORT_DATABASE_DATABASE_H

#include "parser/export/database/btree.h"
#include "parser/table/column.h"
#include "parser/table/outputs.h"

struct database;
struct database_table;

/*
 * Adds the file to the outputs. NULL on failure. From then on the database only reads the outputs, so another thread
 * may load it while further files are written.
 */
struct database *database_open(struct outputs *outputs, const char *file_name);
/* Writes what is pending and frees the database. Reports the first failure, or cancellation, in `error`. */
int database_close(struct database *database, struct error *error);
/* Lets a long loop end early. */
bool database_failed(const struct database *database);

/*
 * The table with the form's key, which is declared if new. The form's texts must last. Rows are appended, and may go to
 * several tables in turn: one pass over the tasks fills five, whose ids link them.
 */
struct database_table *database_declare(struct database *database, const struct form *form);
/* The same from a name and its columns. */
#define database_table(database, name, ...) \
    database_declare(database, &(struct form)FORM(name, ((const struct column[]){__VA_ARGS__})))
/* Beside COLUMN. The vendor follows no rule in which of its columns are NUMERIC. */
/* clang-format off */
#define NUMERIC_COLUMN(name, type) {.key = (name), .kind = COLUMN_##type, .flags = COLUMN_NUMERIC}
#define KEY_COLUMN(name) {.key = (name), .kind = COLUMN_ID, .flags = COLUMN_PRIMARY}
/* clang-format on */
/* Makes a table even though it may stay empty. */
void database_keep(struct database_table *table);
/* Indexes a table, if it gets made. That is fastest when asked before the first row, for one or two integer columns. */
void database_index(struct database_table *table, const char *name, const char *columns);

void database_append(struct database_table *table, const struct cell *cells, size_t count);
/* Appends a row of one cell for each column. */
#define database_row(table, ...)                                \
    do {                                                        \
        const struct cell row_cells[] = {__VA_ARGS__};          \
        database_append(table, row_cells, COUNT_OF(row_cells)); \
    } while (0)

/*
 * Appends many rows on several threads, to a table without texts; an index is left to SQLite. If the table has a key,
 * the rows give NULL_NUMBER for it, and it counts up from `first_key`. rows->make may ask database_interned only for
 * texts that it was asked for before.
 */
void database_append_bulk(struct database_table *table, int64_t first_key, const struct bulk_rows *rows);

/*
 * The id of a text in STRING_IDS, where it is added if new. Ids count from 0, which is "N/A", and stay below
 * DATABASE_OWN_STRINGS; a framework may add rows of its own to database_strings from there on.
 */
struct cell database_string(struct database *database, const char *text);
/* The same, and faster, for one of the outputs' strings. */
struct cell database_interned(struct database *database, string_id id);
struct database_table *database_strings(struct database *database);
enum { DATABASE_OWN_STRINGS = 1 << 28 };

#endif
