/*
 * The b-trees of SQLite's tables and indexes, built from the leaves up out of rows that come in order:
 * https://www.sqlite.org/fileformat2.html#b_tree_pages
 *
 * A tree's pages go to the file as they fill, but for its root, whose number SQLite chooses when it makes the schema.
 * A failure stays in the file or in the store.
 */
#ifndef PARSER_EXPORT_DATABASE_BTREE_H
#define PARSER_EXPORT_DATABASE_BTREE_H

#include "parser/export/database/pages.h"
#include "parser/progress.h"

enum { INDEX_MOST_COLUMNS = 2 };

/* What orders a tree. A table has only the rowid, and what an index does not use is 0. */
struct btree_key {
    int64_t columns[INDEX_MOST_COLUMNS], rowid;
};

/* Set the first three fields and zero the rest. */
struct btree {
    struct page_file *file;
    struct store *store;
    size_t column_count; /* of an index; 0 for a table */

    /* The level that is being gathered: its pages, each with the key that separates it from the next. */
    ARRAY(uint32_t) children;
    ARRAY(struct btree_key) keys;
    int64_t last_rowid;
    struct page leaf;         /* a table's last one; it has no bytes before the first row */
    uint8_t page[PAGE_BYTES]; /* that leaf, and in the end the root */
    uint32_t root;            /* the root's number, for the owner to fill in */
};

/* Both add a row to a table. Rowids must ascend. */
void btree_add_row(struct btree *table, int64_t rowid, const uint8_t *record, size_t record_bytes);
void btree_add_numbers(struct btree *table, int64_t rowid, const struct number *numbers, size_t count);
/* Adds a row to an index, in any order. */
void btree_add_key(struct btree *index, const struct btree_key *key);
/* Writes all but the root, which it leaves in tree->page. */
void btree_finish(struct btree *tree);
void btree_free(struct btree *tree);

/* The leaves that one thread makes of a stretch of rows. They lie one after the other in memory. */
struct leaves {
    struct page page;
    const uint8_t *last_page; /* that there is room for */
    int64_t last_rowid;
    size_t column_count;
    bool misfit; /* the rows were not as promised */
};

/* Rows of numbers that can be made on several threads: each of `item_count` items has `rows_per_item`. */
struct bulk_rows {
    size_t item_count, rows_per_item;
    /* Gives the rows of some items to leaves_row, in order. */
    void (*make)(const void *context, size_t first, size_t end, struct leaves *leaves);
    const void *context;
};

/* Adds them to a table, with rowids that count on from table->last_rowid. The bytes do not depend on `jobs`. */
void btree_add_bulk(struct btree *table, const struct bulk_rows *rows, size_t column_count, unsigned jobs,
                    const struct progress *progress);

/* A table's entry is the record's length, the rowid and the record. Numbers alone are too short to overflow a page. */
#define ROW_MOST_BYTES(cell_count) (2 + VARINT_MOST_BYTES + RECORD_MOST_BYTES(cell_count))

/* The leaf must have room. */
ALWAYS_INLINE void leaf_add_numbers(struct page *leaf, int64_t rowid, const struct number *numbers, size_t count)
{
    uint8_t *end = leaf->entries, *record = numbers_before(end, numbers, count);
    page_add(leaf, varint_before(varint_before(record, (uint64_t)rowid), (uint64_t)(end - record)));
}

void leaves_turn_page(struct leaves *leaves);

ALWAYS_INLINE void leaves_add(struct leaves *leaves, const struct number *numbers, size_t count)
{
    if (count != leaves->column_count)
        leaves->misfit = true;
    if (!page_has_room(&leaves->page, ROW_MOST_BYTES(count)))
        leaves_turn_page(leaves);
    leaf_add_numbers(&leaves->page, ++leaves->last_rowid, numbers, count);
}

/* Adds a row of one number for each column. */
#define leaves_row(leaves, ...)                                 \
    do {                                                        \
        const struct number row_numbers[] = {__VA_ARGS__};      \
        leaves_add(leaves, row_numbers, COUNT_OF(row_numbers)); \
    } while (0)

/* For btree_add_bulk: writes the table's last leaf, if it has one, and lists a leaf that is in the file. */
void btree_write_leaf(struct btree *table);
void btree_list_leaf(struct btree *table, uint32_t number, int64_t last_rowid);

#endif
