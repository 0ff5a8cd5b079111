/* The pages of an SQLite file that is written from front to back: https://www.sqlite.org/fileformat2.html#pages */
#ifndef PARSER_EXPORT_DATABASE_PAGES_H
#define PARSER_EXPORT_DATABASE_PAGES_H

#include "parser/export/database/record.h"

enum {
    PAGE_BYTES = 8192,
    PAGE_NUMBER_BYTES = 4,
    /* SQLite takes its locks on the bytes at 1 GiB, so that page holds nothing. Pages count from 1. */
    LOCK_BYTE_PAGE = (1 << 30) / PAGE_BYTES + 1,
};

/* Set the first two fields and zero the rest. After a failure nothing more is written. */
struct page_file {
    int fd;
    uint32_t count; /* of pages in use, which the lock-byte page is not */
    int failure;    /* an errno value */
    uint32_t pending_count;
    uint8_t pending[32][PAGE_BYTES]; /* the last pages, which are written together */
};

/* The number of the page in use that has `index` others before it. */
static inline uint32_t page_number(uint32_t index)
{
    return index + 1 < LOCK_BYTE_PAGE ? index + 1 : index + 2;
}

/* Adds a page and gives its number. Its bytes must be filled in before the next call. */
uint8_t *page_file_add(struct page_file *file, uint32_t *number);
/* Adds pages that the caller writes itself. Returns the index of the first. */
uint32_t page_file_reserve(struct page_file *file, uint32_t count);
/* Writes reserved pages, on any thread. Returns 0 or an errno value. */
int page_file_write(int fd, uint32_t index, const uint8_t *pages, uint32_t count);
/* Overwrites a page that SQLite has made. */
void page_file_replace(struct page_file *file, uint32_t number, const uint8_t *page);
/* Writes what is pending, and the count of pages in the file's header, so that SQLite can go on from there. */
void page_file_finish(struct page_file *file);

enum page_kind { INDEX_INTERIOR = 2, TABLE_INTERIOR = 5, INDEX_LEAF = 10, TABLE_LEAF = 13 };
enum { LEAF_HEADER_BYTES = 8, INTERIOR_HEADER_BYTES = 12, ENTRY_POINTER_BYTES = 2 };

/*
 * A b-tree page while it is filled. Its entries, which SQLite calls cells, grow down from the end, and pointers to them
 * grow up from the header.
 */
struct page {
    uint8_t *bytes, *pointers_end, *entries;
    enum page_kind kind;
};

struct page page_begin(uint8_t *bytes, enum page_kind kind);
/* Completes the header. A leaf has no `last_child`. */
void page_end(const struct page *page, uint32_t last_child);
/* Of a page that has been ended. */
unsigned page_entry_count(const uint8_t *bytes);

static inline bool page_has_room(const struct page *page, size_t entry_bytes)
{
    return (size_t)(page->entries - page->pointers_end) >= entry_bytes + ENTRY_POINTER_BYTES + RECORD_SLACK;
}

/* Takes in the entry that was written before page->entries. */
static inline void page_add(struct page *page, uint8_t *entry)
{
    uint8_t *pointer = page->pointers_end;
    uint16_t offset = (uint16_t)(entry - page->bytes);
    page->entries = entry;
    page->pointers_end = pointer + ENTRY_POINTER_BYTES;
    put_u16(pointer, 0, __builtin_bswap16(offset));
}

#endif
