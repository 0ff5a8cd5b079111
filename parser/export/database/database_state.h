/* What database.c, which takes the rows, shares with database_sqlite.c, which has SQLite complete the file. */
#ifndef PARSER_EXPORT_DATABASE_DATABASE_STATE_H
#define PARSER_EXPORT_DATABASE_DATABASE_STATE_H

#include "parser/export/database/database.h"

struct database_table {
    struct database *database;
    const char *name;
    struct column *columns;
    size_t column_count, key_column; /* the key is the rowid; without one, key_column is column_count */
    uint64_t row_count;
    bool has_texts, made;
    struct btree rows;

    /* Of each row that is left to SQLite: its rowid, then its cells. A text cell holds its offset in `left_texts`. */
    ARRAY(struct cell) left_cells;
    ARRAY(char) left_texts;

    const char *index_name, *index_columns;
    struct btree index; /* it has no columns if SQLite is to build the index */
    size_t indexed[INDEX_MOST_COLUMNS];
};

struct database {
    const struct outputs *outputs;
    struct store *store;
    const char *file_name;
    struct path path;
    struct page_file *file;
    bool failed;
    struct error error;
    ARRAY(struct database_table *) tables;
    struct database_table nowhere; /* stands in for a table after a failure */
    struct database_table *string_table;
    struct strings strings;
    string_id strings_written;
    uint32_t *id_of_interned;  /* NO_INDEX until used */
    struct text scratch;       /* of database_string */
    struct text texts, record; /* of the present row */
};

/* These keep the first failure. */
void database_fail(struct database *database, const char *cause);
void database_fail_for_memory(struct database *database);

/* Writes the first page, of a database without tables. */
void database_begin_file(struct database *database);
/* Once every tree is finished: makes the schema, gives it the trees' roots, and adds what was left to SQLite. */
void database_complete_file(struct database *database);

#endif
