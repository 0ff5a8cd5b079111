#include "parser/import/csv_rows.h"

#include <errno.h>
#include <iconv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"
#include "common/spill.h"

/* A multiple of any page size. */
enum { DROPPED_BYTES = 256 << 10, SMALL_FILE_BYTES = 1 << 20 };

#define begins(file, literal)                                        \
    ((size_t)((file)->end - (file)->start) >= sizeof(literal) - 1 && \
     memcmp((file)->start, literal, sizeof(literal) - 1) == 0)

/* What was read would count as this process's memory. Returns up to where the pages are gone; they can be read again.
 */
static const char *drop_pages(const char *from, const char *to)
{
    from += -(uintptr_t)from % DROPPED_BYTES;
    if (to - from < DROPPED_BYTES)
        return from;
    size_t bytes = (size_t)(to - from) / DROPPED_BYTES * DROPPED_BYTES;
    madvise((void *)from, bytes, MADV_DONTNEED);
    return from + bytes;
}

/* Takes the descriptor. */
static int map_file(struct csv_file *file, int fd, const char *path, struct error *error)
{
    struct stat status;
    bool is_empty = fstat(fd, &status) || !status.st_size;
    void *mapping = is_empty ? MAP_FAILED : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (is_empty)
        error_set(error, "%s: the file is empty", path);
    else if (mapping == MAP_FAILED)
        error_errno(error, "%s", path);
    close(fd);
    if (mapping == MAP_FAILED)
        return -1;
    csv_file_close(file);
    file->start = file->mapping = mapping;
    file->mapped_bytes = (size_t)status.st_size;
    file->end = file->start + file->mapped_bytes;
    return 0;
}

static int write_as_utf8(const struct csv_file *file, iconv_t converter, int fd, const char *path, struct error *error)
{
    char piece[16 << 10], *in = (char *)file->start;
    const char *resident = in;
    for (size_t in_bytes = (size_t)(file->end - in); in_bytes; resident = drop_pages(resident, in)) {
        char *out = piece;
        size_t out_bytes = sizeof piece;
        if (iconv(converter, &in, &in_bytes, &out, &out_bytes) == (size_t)-1 && errno != E2BIG)
            return error_set(error, "%s: the UTF-16 text is damaged; save it as CSV UTF-8", path);
        if (write_all(fd, piece, (size_t)(out - piece)))
            return error_errno(error, "%s: cannot convert UTF-16 in %s (set TMPDIR)", path, spill_folder());
    }
    return 0;
}

/* Into a temporary file, which is then read as any other. */
static int convert_utf16(struct csv_file *file, const char *path, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return error_errno(error, "%s: cannot convert UTF-16", path);
    int fd = file->mapped_bytes < SMALL_FILE_BYTES ? memfd_create("npuprof", MFD_CLOEXEC) : spill_file();
    int result;
    if (fd < 0)
        result = error_errno(error, "%s: cannot convert UTF-16 in %s (set TMPDIR)", path, spill_folder());
    else
        result = write_as_utf8(file, converter, fd, path, error);
    iconv_close(converter);
    if (!result)
        return map_file(file, fd, path, error);
    if (fd >= 0)
        close(fd);
    return -1;
}

int csv_file_open(struct csv_file *file, const char *path, struct error *error)
{
    int fd = file_open(path, error);
    if (fd < 0 || map_file(file, fd, path, error))
        return -1;
    if (begins(file, "PK\3\4") || begins(file, "\xd0\xcf\x11\xe0"))
        return error_set(error, "%s: a workbook or an archive, not a text table; save the reader as CSV", path);
    if (begins(file, "\x1f\x8b"))
        return error_set(error, "%s: a compressed file; unpack it with gunzip", path);
    if ((begins(file, "\xff\xfe") || begins(file, "\xfe\xff")) && convert_utf16(file, path, error))
        return -1;
    while (begins(file, "\ufeff"))
        file->start += strlen("\ufeff");
    return 0;
}

void csv_file_close(struct csv_file *file)
{
    if (file->mapping)
        munmap(file->mapping, file->mapped_bytes);
}

static void take_cell(void *bytes, size_t length, void *context)
{
    struct csv_rows *rows = context;
    text_append(&rows->starts, &rows->cells.length, sizeof rows->cells.length);
    text_append(&rows->cells, bytes, length + 1);
    rows->count++;
}

static void take_row(int terminator, void *context)
{
    (void)terminator;
    ((struct csv_rows *)context)->row_ended = true;
}

/* The vendor's tab after a time is part of the cell. */
static int is_space(unsigned char c)
{
    return c == ' ';
}

void csv_rows_open(struct csv_rows *rows, const char *next, const char *end, size_t line, char separator)
{
    *rows = (struct csv_rows){.next = next, .end = end, .resident = next, .next_line = line};
    csv_init(&rows->parser, CSV_APPEND_NULL);
    csv_set_delim(&rows->parser, (unsigned char)separator);
    csv_set_space_func(&rows->parser, is_space);
    csv_set_blk_size(&rows->parser, 1 << 16);
}

/* Past the next LF, CR or CRLF. */
static const char *line_end(const char *next, const char *end)
{
    while (next < end && *next != '\n' && *next != '\r')
        next++;
    if (end - next >= 2 && next[0] == '\r' && next[1] == '\n')
        next++;
    return next + (next < end);
}

int csv_rows_next(struct csv_rows *rows)
{
    rows->cells.length = rows->starts.length = rows->count = 0;
    rows->row_ended = false;
    rows->resident = drop_pages(rows->resident, rows->next);
    const char *start = rows->next;
    for (bool begun = false; !rows->row_ended && rows->next < rows->end; rows->next_line++) {
        if (!begun) {
            rows->line = rows->next_line;
            start = rows->next;
        }
        const char *horizon = start + MIN(rows->end - start, LONGEST_CSV_ROW + 1);
        size_t length = (size_t)(line_end(rows->next, horizon) - rows->next);
        if ((rows->is_too_long = rows->next + length - start > LONGEST_CSV_ROW))
            return -1;
        begun |= *rows->next != '\n' && *rows->next != '\r';
        if (csv_parse(&rows->parser, rows->next, length, take_cell, take_row, rows) != length)
            return -1;
        rows->next += length;
    }
    if (!rows->row_ended) {
        csv_set_opts(&rows->parser, CSV_APPEND_NULL | CSV_STRICT | CSV_STRICT_FINI);
        rows->is_cut = csv_fini(&rows->parser, take_cell, take_row, rows) != 0;
    }
    return rows->cells.failed || rows->starts.failed ? -1 : rows->row_ended;
}

void csv_rows_close(struct csv_rows *rows)
{
    csv_free(&rows->parser);
    text_free(&rows->cells);
    text_free(&rows->starts);
}

const char *csv_rows_cell(const struct csv_rows *rows, size_t position)
{
    if (position >= rows->count)
        return "";
    return rows->cells.bytes + load_u64(rows->starts.bytes, position * sizeof(size_t));
}
