#include "common/store.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/bytes.h"
#include "common/machine.h"
#include "common/spill.h"

enum {
    LARGE_BYTES = 256 << 10, /* from here on a block is a mapping of its own, which grows without copying */
    HUGE_BYTES = 4 << 20,    /* and from here on huge pages save most of its page faults */
    FIRST_BYTES = 16 << 20,  /* any machine has these, so a small job need not look for its limit */
    PROGRAM_BYTES = 8 << 20, /* taken off the shares, since under a low limit the rest is too little */
    /* Small blocks that are past the limit share files. They come in sizes that are powers of two. */
    SMALLEST_PIECE_BITS = 6,
    PIECE_SIZES = 13,
};

/* The sanitizers see the bounds and the reuse of heap blocks only. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MAP_LARGE_BLOCKS = false };
#else
enum { MAP_LARGE_BLOCKS = true };
#endif

_Static_assert(LARGE_BYTES == 1 << (SMALLEST_PIECE_BITS + PIECE_SIZES - 1), "every small block has a piece size");

enum backing { IN_HEAP, IN_MAPPING, IN_FILE, IN_SLAB };

struct block {
    struct block *previous, *next;
    size_t bytes; /* with this header */
    enum backing backing;
};

/*
 * Arrays are in memory while all blocks there take under a quarter of the limit; hash tables and small blocks, under
 * half. Resident pages of files get up to a quarter. The rest is for the program and its buffers, and for pages that
 * come in faster than they are dropped.
 */
struct store {
    pthread_mutex_t lock;
    struct block blocks, files; /* the heads of two rings, so that a change in memory touches no file */
    size_t quarter_bytes;
    struct block *free_pieces[PIECE_SIZES];
    char *slab_rest;
    size_t slab_rest_bytes, all_slab_bytes;
    bool has_limit, failed;
    struct error failure;
};

/* What all stores have in memory. The limit is one of the process, however many models and answers it holds. */
static atomic_size_t memory_bytes;

size_t store_limit(const struct store *store)
{
    return store->has_limit ? 4 * store->quarter_bytes : machine_memory_bytes() / 2;
}

struct store *store_open(size_t limit_bytes)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    pthread_mutex_init(&store->lock, NULL);
    store->blocks.previous = store->blocks.next = &store->blocks;
    store->files.previous = store->files.next = &store->files;
    store->quarter_bytes = limit_bytes ? limit_bytes / 4 : FIRST_BYTES;
    store->has_limit = limit_bytes;
    return store;
}

/* What arrays may have in memory, and likewise files in resident pages. */
static size_t one_share(const struct store *store)
{
    return store->quarter_bytes - MIN(PROGRAM_BYTES, store->quarter_bytes * 3 / 4);
}

/* What all blocks may have in memory, for a hash table or a small block to be there. */
static size_t whole_share(const struct store *store)
{
    return 2 * store->quarter_bytes - MIN(PROGRAM_BYTES, store->quarter_bytes) / 3;
}

static bool is_spilled(enum backing backing)
{
    return backing == IN_FILE || backing == IN_SLAB;
}

static void *fail(struct store *store, enum backing backing)
{
    if (!store->failed && is_spilled(backing))
        error_errno(&store->failure, "past the memory limit, cannot use a temporary file in %s (set TMPDIR)",
                    spill_folder());
    else if (!store->failed)
        error_set(&store->failure, "out of memory (a lower --memory-limit uses temporary files instead)");
    store->failed = true;
    return NULL;
}

/* Pieces stay out of the ring, since they go with their slabs. */
static void link_block(struct store *store, struct block *block)
{
    if (block->backing == IN_SLAB)
        return;
    struct block *ring = block->backing == IN_FILE ? &store->files : &store->blocks;
    block->previous = ring;
    block->next = ring->next;
    block->previous->next = block->next->previous = block;
    if (block->backing != IN_FILE)
        memory_bytes += block->bytes;
}

static void unlink_block(struct block *block)
{
    if (block->backing == IN_SLAB)
        return;
    block->previous->next = block->next;
    block->next->previous = block->previous;
    if (block->backing != IN_FILE)
        memory_bytes -= block->bytes;
}

/* Which of the sizes a block of so many bytes takes. */
static size_t piece_size_of(size_t bytes)
{
    size_t size = 0;
    while (bytes > (size_t)1 << (SMALLEST_PIECE_BITS + size))
        size++;
    return size;
}

static struct block *take_piece(struct store *store, size_t bytes)
{
    size_t size = piece_size_of(bytes), piece_bytes = (size_t)1 << (SMALLEST_PIECE_BITS + size);
    struct block *piece = store->free_pieces[size];
    if (piece) {
        store->free_pieces[size] = piece->next;
        return memset(piece, 0, bytes);
    }
    if (piece_bytes > store->slab_rest_bytes) {
        size_t slab_bytes = LARGE_BYTES + store->all_slab_bytes / 2;
        struct block *slab = spill_alloc(sizeof *slab + slab_bytes, one_share(store));
        if (!slab)
            return NULL;
        spill_fix_size(slab); /* a query may hold a store for each of a thousand ranks */
        *slab = (struct block){.bytes = sizeof *slab + slab_bytes, .backing = IN_FILE};
        link_block(store, slab);
        store->slab_rest = (char *)(slab + 1);
        store->slab_rest_bytes = slab_bytes;
        store->all_slab_bytes += slab_bytes;
    }
    piece = (struct block *)store->slab_rest;
    store->slab_rest += piece_bytes;
    store->slab_rest_bytes -= piece_bytes;
    return piece;
}

static struct block *create(struct store *store, size_t bytes, enum backing backing)
{
    if (backing == IN_HEAP)
        return calloc(1, bytes);
    if (backing == IN_FILE)
        return spill_alloc(bytes, one_share(store));
    if (backing == IN_SLAB)
        return take_piece(store, bytes);
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static struct block *stretch(struct block *block, size_t bytes)
{
    if (block->backing == IN_HEAP)
        return realloc(block, bytes);
    if (block->backing == IN_FILE)
        return spill_resize(block, bytes);
    void *moved = mremap(block, block->bytes, bytes, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : moved;
}

/* For a piece, the store must be locked. */
static void destroy(struct store *store, struct block *block)
{
    if (block->backing == IN_HEAP) {
        free(block);
    } else if (block->backing == IN_MAPPING) {
        munmap(block, block->bytes);
    } else if (block->backing == IN_FILE) {
        spill_free(block);
    } else {
        struct block **pieces = &store->free_pieces[piece_size_of(block->bytes)];
        block->next = *pieces;
        *pieces = block;
    }
}

static enum backing backing_for(struct store *store, const struct block *old, size_t bytes, bool is_table)
{
    if (old && old->backing == IN_FILE)
        return IN_FILE;
    size_t wanted_bytes = memory_bytes + bytes;
    if (!store->has_limit && wanted_bytes > one_share(store)) {
        store->quarter_bytes = machine_memory_bytes() / 2 / 4;
        store->has_limit = true;
    }
    if (bytes < LARGE_BYTES)
        return wanted_bytes > whole_share(store) ? IN_SLAB : IN_HEAP;
    if (wanted_bytes > (is_table ? whole_share(store) : one_share(store)))
        return IN_FILE;
    return MAP_LARGE_BLOCKS ? IN_MAPPING : IN_HEAP;
}

static struct block *place(struct store *store, struct block *old, size_t bytes, bool is_table)
{
    enum backing backing = backing_for(store, old, bytes, is_table);
    bool in_place = old && old->backing == backing && backing != IN_SLAB;
    struct block *block = in_place ? stretch(old, bytes) : create(store, bytes, backing);
    if (!block)
        return fail(store, backing);
    if (backing == IN_MAPPING && bytes >= HUGE_BYTES)
        madvise(block, bytes, MADV_HUGEPAGE);
    if (old && !in_place) {
        memcpy(block + 1, old + 1, MIN(old->bytes, bytes) - sizeof *block);
        destroy(store, old);
    }
    block->bytes = bytes;
    block->backing = backing;
    return block;
}

static void *resize(struct store *store, void *data, size_t count, size_t size, bool is_table)
{
    struct block *old = data ? (struct block *)data - 1 : NULL, *block = NULL;
    pthread_mutex_lock(&store->lock);
    if (old)
        unlink_block(old);
    if (count >= NO_INDEX || size >= NO_INDEX) {
        error_set(&store->failure, "the input is past the limit of %u items in one array", NO_INDEX - 1);
        store->failed = true;
    } else {
        block = place(store, old, sizeof *block + count * size, is_table);
    }
    if (block || old)
        link_block(store, block ? block : old); /* NOLINT(clang-analyzer-unix.Malloc): a failure keeps `old` */
    pthread_mutex_unlock(&store->lock);
    return block ? block + 1 : NULL;
}

void *store_resize(struct store *store, void *data, size_t count, size_t size)
{
    return resize(store, data, count, size, false);
}

void *store_alloc(struct store *store, size_t count, size_t size)
{
    return resize(store, NULL, count, size, false);
}

void *store_alloc_table(struct store *store, size_t count, size_t size)
{
    return resize(store, NULL, count, size, true);
}

uint32_t *store_indexes(struct store *store, size_t count)
{
    uint32_t *indexes = store_alloc(store, count, sizeof *indexes);
    return indexes ? memset(indexes, 0xff, count * sizeof *indexes) : NULL;
}

int store_grow(struct store *store, void *at_address, size_t *capacity, size_t wanted, size_t size)
{
    size_t count = MAX(wanted, MIN(*capacity + *capacity / 2 + 16, NO_INDEX - 1));
    void *at;
    memcpy(&at, at_address, sizeof at);
    at = store_resize(store, at, count, size);
    if (!at)
        return -1;
    memcpy(at_address, &at, sizeof at);
    *capacity = count;
    return 0;
}

void store_free(struct store *store, void *data)
{
    if (!data)
        return;
    struct block *block = (struct block *)data - 1;
    pthread_mutex_lock(&store->lock);
    unlink_block(block);
    bool is_piece = block->backing == IN_SLAB;
    if (is_piece)
        destroy(store, block);
    pthread_mutex_unlock(&store->lock);
    if (!is_piece)
        destroy(store, block);
}

char *store_printf(struct store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = store_alloc(store, size, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

int store_failure(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    bool failed = store->failed;
    if (failed)
        *error = store->failure;
    pthread_mutex_unlock(&store->lock);
    return failed ? -1 : 0;
}

static void destroy_ring(struct store *store, struct block *ring)
{
    for (struct block *block = ring->next, *next; block != ring; block = next) {
        next = block->next;
        if (block->backing != IN_FILE)
            memory_bytes -= block->bytes;
        destroy(store, block);
    }
}

void store_close(struct store *store)
{
    if (!store)
        return;
    destroy_ring(store, &store->blocks);
    destroy_ring(store, &store->files);
    pthread_mutex_destroy(&store->lock);
    free(store);
}
