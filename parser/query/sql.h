/* SQLite over a catalog. The database is in memory and can attach no file, so a query can write to no input. */
#ifndef PARSER_QUERY_SQL_H
#define PARSER_QUERY_SQL_H

#include <sqlite3.h>

#include "parser/query/catalog.h"

/* NULL on failure. Close it with sqlite3_close, before the catalog. */
sqlite3 *sql_open(struct catalog *catalog, struct error *error);
/* Runs the statements of a text. The rows of the last one that has columns become the answer `rows`. */
int sql_run(sqlite3 *database, const char *query, struct answers *answers, struct error *error);

/* virtual_table.c: makes each name of the catalog a table. Returns SQLite's code. */
int virtual_tables_add(sqlite3 *database, struct catalog *catalog);

#endif
