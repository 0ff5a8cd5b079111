#include "parser/export/database/pages.h"

#include <errno.h>

#include "common/files.h"

enum {
    FILE_PAGE_COUNT_OFFSET = 28,
    MOST_PAGES = (1 << 30) - 1, /* what SQLite before 3.45 accepts: 8 TiB */
    ENTRY_COUNT_OFFSET = 3,
    ENTRIES_START_OFFSET = 5,
    LAST_CHILD_OFFSET = 8,
};

static uint64_t offset_of(uint32_t number)
{
    return (uint64_t)(number - 1) * PAGE_BYTES;
}

int page_file_write(int fd, uint32_t index, const uint8_t *pages, uint32_t count)
{
    uint32_t first = page_number(index), before_lock = 0;
    if (first < LOCK_BYTE_PAGE)
        before_lock = MIN(count, LOCK_BYTE_PAGE - first);
    size_t bytes_before_lock = (size_t)before_lock * PAGE_BYTES;
    if (write_all_at(fd, pages, bytes_before_lock, offset_of(first)) ||
        write_all_at(fd, pages + bytes_before_lock, (size_t)(count - before_lock) * PAGE_BYTES,
                     offset_of(page_number(index + before_lock))))
        return errno;
    return 0;
}

static void write_pending(struct page_file *file)
{
    if (!file->failure && file->count >= MOST_PAGES)
        file->failure = EFBIG;
    if (!file->failure)
        file->failure =
            page_file_write(file->fd, file->count - file->pending_count, (uint8_t *)file->pending, file->pending_count);
    file->pending_count = 0;
}

uint8_t *page_file_add(struct page_file *file, uint32_t *number)
{
    if (file->pending_count == COUNT_OF(file->pending))
        write_pending(file);
    *number = page_number(file->count++);
    return file->pending[file->pending_count++];
}

uint32_t page_file_reserve(struct page_file *file, uint32_t count)
{
    write_pending(file);
    file->count += count;
    return file->count - count;
}

void page_file_replace(struct page_file *file, uint32_t number, const uint8_t *page)
{
    if (!file->failure && write_all_at(file->fd, page, PAGE_BYTES, offset_of(number)))
        file->failure = errno;
}

void page_file_finish(struct page_file *file)
{
    write_pending(file);
    uint32_t last = __builtin_bswap32(page_number(file->count - 1));
    if (!file->failure && write_all_at(file->fd, &last, sizeof last, FILE_PAGE_COUNT_OFFSET))
        file->failure = errno;
}

static size_t header_bytes(enum page_kind kind)
{
    return kind == TABLE_LEAF || kind == INDEX_LEAF ? LEAF_HEADER_BYTES : INTERIOR_HEADER_BYTES;
}

struct page page_begin(uint8_t *bytes, enum page_kind kind)
{
    return (struct page){
        .bytes = bytes, .pointers_end = bytes + header_bytes(kind), .entries = bytes + PAGE_BYTES, .kind = kind};
}

void page_end(const struct page *page, uint32_t last_child)
{
    size_t header = header_bytes(page->kind);
    size_t count = ((size_t)(page->pointers_end - page->bytes) - header) / ENTRY_POINTER_BYTES;
    memset(page->bytes, 0, header);
    page->bytes[0] = (uint8_t)page->kind;
    put_u16(page->bytes, ENTRY_COUNT_OFFSET, __builtin_bswap16((uint16_t)count));
    put_u16(page->bytes, ENTRIES_START_OFFSET, __builtin_bswap16((uint16_t)(page->entries - page->bytes)));
    if (header == INTERIOR_HEADER_BYTES)
        put_u32(page->bytes, LAST_CHILD_OFFSET, __builtin_bswap32(last_child));
    /* The gap has whatever the buffer held before, which depends on the thread. */
    memset(page->pointers_end, 0, (size_t)(page->entries - page->pointers_end));
}

unsigned page_entry_count(const uint8_t *bytes)
{
    return __builtin_bswap16(load_u16(bytes, ENTRY_COUNT_OFFSET));
}
