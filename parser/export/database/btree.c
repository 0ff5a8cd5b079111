#include "parser/export/database/btree.h"

#include "common/sort.h"

enum {
    /* The format's bounds on how much of a table's record lies in its leaf. The rest goes to a chain of pages. */
    MOST_LOCAL_BYTES = PAGE_BYTES - 35,
    LEAST_LOCAL_BYTES = (PAGE_BYTES - 12) * 32 / 255 - 23,
    OVERFLOW_BYTES = PAGE_BYTES - PAGE_NUMBER_BYTES,
    /* An entry above a table's leaves, or anywhere in an index, with its pointer. */
    KEY_MOST_BYTES = PAGE_NUMBER_BYTES + 1 + RECORD_MOST_BYTES(INDEX_MOST_COLUMNS + 1) + ENTRY_POINTER_BYTES,
};

void btree_list_leaf(struct btree *table, uint32_t number, int64_t last_rowid)
{
    if (!array_add(table->store, &table->children, number))
        (void)array_add(table->store, &table->keys, (struct btree_key){.rowid = last_rowid});
}

static uint32_t write_page(struct btree *tree)
{
    uint32_t number;
    memcpy(page_file_add(tree->file, &number), tree->page, PAGE_BYTES);
    return number;
}

void btree_write_leaf(struct btree *table)
{
    if (!table->leaf.bytes)
        return;
    page_end(&table->leaf, 0);
    btree_list_leaf(table, write_page(table), table->last_rowid);
    table->leaf.bytes = NULL;
}

/* The format prefers a split that leaves the last page of the chain full. */
static size_t local_bytes(size_t record_bytes)
{
    if (record_bytes <= MOST_LOCAL_BYTES)
        return record_bytes;
    size_t preferred = LEAST_LOCAL_BYTES + (record_bytes - LEAST_LOCAL_BYTES) % OVERFLOW_BYTES;
    return preferred <= MOST_LOCAL_BYTES ? preferred : LEAST_LOCAL_BYTES;
}

/* Each page of a chain begins with the number of the next, or 0. Returns the number of the first. */
static uint32_t write_overflow(struct page_file *file, const uint8_t *bytes, size_t length)
{
    uint32_t first = page_number(file->count);
    while (length) {
        uint32_t number;
        uint8_t *page = page_file_add(file, &number);
        size_t here = MIN(length, OVERFLOW_BYTES);
        memcpy(page + PAGE_NUMBER_BYTES, bytes, here);
        memset(page + PAGE_NUMBER_BYTES + here, 0, OVERFLOW_BYTES - here);
        bytes += here;
        length -= here;
        put_u32(page, 0, length ? __builtin_bswap32(page_number(file->count)) : 0);
    }
    return first;
}

/* An empty leaf takes any row, though page_has_room may doubt it: the format's bounds see to that. */
static void make_room(struct btree *table, size_t entry_bytes)
{
    if (table->leaf.bytes && !page_has_room(&table->leaf, entry_bytes))
        btree_write_leaf(table);
    if (!table->leaf.bytes)
        table->leaf = page_begin(table->page, TABLE_LEAF);
}

void btree_add_numbers(struct btree *table, int64_t rowid, const struct number *numbers, size_t count)
{
    make_room(table, ROW_MOST_BYTES(count));
    leaf_add_numbers(&table->leaf, rowid, numbers, count);
    table->last_rowid = rowid;
}

void btree_add_row(struct btree *table, int64_t rowid, const uint8_t *record, size_t record_bytes)
{
    size_t local = local_bytes(record_bytes);
    make_room(table, (size_t)2 * VARINT_MOST_BYTES + local);
    uint8_t *entry = table->leaf.entries;
    if (local < record_bytes)
        entry =
            bytes_before(entry, write_overflow(table->file, record + local, record_bytes - local), PAGE_NUMBER_BYTES);
    entry = memmove(entry - local, record, local); /* gcc would make a memcpy of bounded length a slow `rep movs` */
    page_add(&table->leaf, varint_before(varint_before(entry, (uint64_t)rowid), record_bytes));
    table->last_rowid = rowid;
}

void btree_add_key(struct btree *index, const struct btree_key *key)
{
    (void)array_add(index->store, &index->keys, *key);
}

static uint8_t *key_before(uint8_t *end, const struct btree *tree, const struct btree_key *key)
{
    if (!tree->column_count)
        return varint_before(end, (uint64_t)key->rowid);
    struct number numbers[INDEX_MOST_COLUMNS + 1] = {integer_number(key->columns[0]), integer_number(key->columns[1])};
    size_t count = MIN(tree->column_count, INDEX_MOST_COLUMNS);
    numbers[count] = integer_number(key->rowid);
    uint8_t *record = numbers_before(end, numbers, count + 1);
    return varint_before(record, (uint64_t)(end - record));
}

/*
 * Fills tree->page from the level's item `first` on. Returns the item that ends the page, which is no entry of it: its
 * child is the page's last child, and its key belongs to the level above.
 */
static size_t fill_page(struct btree *tree, enum page_kind kind, size_t first)
{
    struct page page = page_begin(tree->page, kind);
    size_t item = first, last = tree->keys.count - 1;
    for (; item < last; item++) {
        /* Were the page to end with the last item but one, the next would have no entry, which SQLite refuses. */
        size_t entries = item + 2 == last ? 2 : 1;
        if (item + 1 < last && !page_has_room(&page, entries * KEY_MOST_BYTES))
            break;
        uint8_t *entry = key_before(page.entries, tree, &tree->keys.at[item]);
        if (kind != INDEX_LEAF)
            entry = bytes_before(entry, tree->children.at[item], PAGE_NUMBER_BYTES);
        page_add(&page, entry);
    }
    page_end(&page, kind == INDEX_LEAF ? 0 : tree->children.at[item]);
    return item;
}

/* Makes a level's pages, and gathers the level above in its place. False if there is none, or no memory. */
static bool build_level(struct btree *tree, enum page_kind kind)
{
    size_t count = 0;
    for (size_t first = 0; first < tree->keys.count; count++) {
        size_t end = fill_page(tree, kind, first);
        bool is_root = first == 0 && end + 1 == tree->keys.count;
        if (is_root || array_reserve(tree->store, &tree->children, count + 1))
            return false;
        tree->children.at[count] = write_page(tree);
        tree->keys.at[count] = tree->keys.at[end];
        first = end + 1;
    }
    tree->children.count = tree->keys.count = count;
    return count;
}

DEFINE_SORT(sort_keys, struct btree_key, BY_FIELD(columns[0], BY_FIELD(columns[1], a->rowid < b->rowid)))

static void finish_index(struct btree *index)
{
    /* The last item of a level gives no entry, so the leaves get one that stands for no row. */
    if (sort_keys(index->store, index->keys.at, index->keys.count) ||
        array_add(index->store, &index->keys, (struct btree_key){0}))
        return;
    for (enum page_kind kind = INDEX_LEAF; build_level(index, kind);)
        kind = INDEX_INTERIOR;
}

static void finish_table(struct btree *table)
{
    if (!table->children.count) {
        if (!table->leaf.bytes)
            table->leaf = page_begin(table->page, TABLE_LEAF);
        page_end(&table->leaf, 0);
        return;
    }
    btree_write_leaf(table);
    while (build_level(table, TABLE_INTERIOR))
        continue;
}

void btree_finish(struct btree *tree)
{
    if (tree->column_count)
        finish_index(tree);
    else
        finish_table(tree);
    btree_free(tree);
}

void btree_free(struct btree *tree)
{
    array_free(tree->store, &tree->children);
    array_free(tree->store, &tree->keys);
}
