/*
 * Makes a table's leaves on several threads. Each takes the next chunk of items, fills leaves that stay in its cache,
 * gets their page numbers as soon as the chunk before has its own, and writes while the others fill.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/machine.h"
#include "parser/export/database/btree.h"

enum {
    CHUNK_CELLS = 96 << 10, /* about half a megabyte. A chunk's last leaf stays partly empty. */
    MOST_THREADS = 8,       /* more would only wait to write, since the kernel locks the file for that */
};

struct loading {
    struct btree *table;
    const struct bulk_rows *rows;
    const struct progress *progress;
    size_t column_count, chunk_items, chunk_count, chunk_pages;
    int64_t rowid_before;
    atomic_size_t taken;  /* a count of chunks */
    pthread_mutex_t lock; /* of the table, its file and `placed` */
    pthread_cond_t turn;
    size_t placed;
};

void leaves_turn_page(struct leaves *leaves)
{
    uint8_t *bytes = leaves->page.bytes;
    page_end(&leaves->page, 0);
    if (bytes == leaves->last_page)
        leaves->misfit = true;
    else
        bytes += PAGE_BYTES;
    leaves->page = page_begin(bytes, TABLE_LEAF);
}

static int64_t rowid_before(const struct loading *loading, size_t item)
{
    return loading->rowid_before + (int64_t)(item * loading->rows->rows_per_item);
}

/* Returns 0 or an errno value. */
static int fill_leaves(const struct loading *loading, size_t chunk, uint8_t *buffer, struct leaves *leaves)
{
    if (!buffer)
        return ENOMEM;
    if (progress_cancelled(loading->progress))
        return ECANCELED;
    size_t first = chunk * loading->chunk_items, end = MIN(first + loading->chunk_items, loading->rows->item_count);
    *leaves = (struct leaves){.page = page_begin(buffer, TABLE_LEAF),
                              .last_page = buffer + (loading->chunk_pages - 1) * PAGE_BYTES,
                              .last_rowid = rowid_before(loading, first),
                              .column_count = loading->column_count};
    loading->rows->make(loading->rows->context, first, end, leaves);
    page_end(&leaves->page, 0);
    return leaves->misfit || leaves->last_rowid != rowid_before(loading, end) ? EINVAL : 0;
}

/* Gives the leaves their place in the table and in the file. Returns how many are to be written, from *index on. */
static uint32_t place_leaves(struct loading *loading, size_t chunk, const uint8_t *buffer, const struct leaves *leaves,
                             uint32_t *index)
{
    struct btree *table = loading->table;
    const struct page *last = &leaves->page;
    uint32_t count = (uint32_t)((last->bytes - buffer) / PAGE_BYTES);
    if (chunk + 1 < loading->chunk_count) {
        count++;
    } else {
        /* The very last leaf stays with the table, since it may take more rows, or be the root. */
        table->leaf = page_begin(memcpy(table->page, last->bytes, PAGE_BYTES), TABLE_LEAF);
        table->leaf.pointers_end = table->page + (last->pointers_end - last->bytes);
        table->leaf.entries = table->page + (last->entries - last->bytes);
    }
    *index = page_file_reserve(table->file, count);
    for (uint32_t i = 0; i < count; i++) {
        table->last_rowid += page_entry_count(buffer + (size_t)i * PAGE_BYTES);
        btree_list_leaf(table, page_number(*index + i), table->last_rowid);
    }
    table->last_rowid = leaves->last_rowid;
    return count;
}

/* Returns 0 or an errno value. A chunk takes its turn even after a failure, since the next one waits for that. */
static int load_chunk(struct loading *loading, size_t chunk, uint8_t *buffer)
{
    struct page_file *file = loading->table->file;
    struct leaves leaves;
    uint32_t index = 0, count = 0;
    int failure = fill_leaves(loading, chunk, buffer, &leaves);
    pthread_mutex_lock(&loading->lock);
    while (loading->placed != chunk)
        pthread_cond_wait(&loading->turn, &loading->lock);
    if (!failure)
        failure = file->failure;
    if (!failure)
        count = place_leaves(loading, chunk, buffer, &leaves, &index);
    loading->placed++;
    pthread_cond_broadcast(&loading->turn);
    pthread_mutex_unlock(&loading->lock);
    return failure ? failure : page_file_write(file->fd, index, buffer, count);
}

static int load_chunks(void *context, size_t worker)
{
    (void)worker;
    struct loading *loading = context;
    uint8_t *buffer = malloc(loading->chunk_pages * PAGE_BYTES);
    int failure = 0;
    for (size_t chunk; !failure && (chunk = loading->taken++) < loading->chunk_count;)
        failure = load_chunk(loading, chunk, buffer);
    free(buffer);
    pthread_mutex_lock(&loading->lock);
    if (!loading->table->file->failure)
        loading->table->file->failure = failure;
    pthread_mutex_unlock(&loading->lock);
    return 0;
}

void btree_add_bulk(struct btree *table, const struct bulk_rows *rows, size_t column_count, unsigned jobs,
                    const struct progress *progress)
{
    if (!rows->item_count || !rows->rows_per_item)
        return;
    size_t chunk_items = MIN(CHUNK_CELLS / (rows->rows_per_item * column_count) + 1, rows->item_count);
    size_t least_rows_in_leaf =
        (PAGE_BYTES - LEAF_HEADER_BYTES - RECORD_SLACK) / (ROW_MOST_BYTES(column_count) + ENTRY_POINTER_BYTES);
    struct loading loading = {.table = table,
                              .rows = rows,
                              .progress = progress,
                              .column_count = column_count,
                              .chunk_items = chunk_items,
                              .chunk_count = (rows->item_count + chunk_items - 1) / chunk_items,
                              .chunk_pages = chunk_items * rows->rows_per_item / least_rows_in_leaf + 1,
                              .rowid_before = table->last_rowid,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .turn = PTHREAD_COND_INITIALIZER};
    btree_write_leaf(table);
    size_t threads = MIN(jobs, MOST_THREADS);
    parallel_for(jobs, MAX(MIN(threads, loading.chunk_count), 1), load_chunks, &loading);
}
