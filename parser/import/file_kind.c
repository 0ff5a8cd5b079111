#include "parser/import/file_kind.h"

#include <string.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"
#include "parser/import/latest.h"

enum { HEAD_BYTES = 512 };

#define MAGIC(text) .bytes = (text), .length = sizeof(text) - 1

static const struct {
    const char *bytes;
    size_t length, offset;
    const char *what;
} magics[] = {
    {MAGIC("\x1f\x8b"), .what = "compressed with gzip; unpack it first"},
    {MAGIC("\xfd\x37zXZ"), .what = "compressed with xz; unpack it first"},
    {MAGIC("BZh9"), .what = "compressed with bzip2; unpack it first"},
    {MAGIC("7z\xbc\xaf"), .what = "a 7z archive; unpack it first"},
    {MAGIC("Rar!\x1a"), .what = "a RAR archive; unpack it first"},
    {MAGIC("ustar"), .offset = 257, .what = "a tar archive; unpack it first"},
    {MAGIC("PK\x03\x04"), .what = "a zip archive or a spreadsheet's workbook; unpack it, or save the sheet as CSV"},
    {MAGIC("\xd0\xcf\x11\xe0"), .what = "a spreadsheet's workbook; save the sheet as CSV"},
    {MAGIC("<!doctype html"), .what = "a web page; give what it was made of"},
    {MAGIC("<!DOCTYPE html"), .what = "a web page; give what it was made of"},
    {MAGIC("\x7f\x45LF"), .what = "a program; `npuprof record` profiles one"},
    {MAGIC("version https://git-lfs"), .what = "a Git LFS pointer, not the data; fetch that first"},
};

/* The other files of an export. None lists single kernels with their names and times. */
static const struct {
    const char *stem, *extension, *what;
} companions[] = {
    {"op_statistic", ".csv", "the totals of each operator type"},
    {"api_statistic", ".csv", "the totals of each host call"},
    {"communication_statistic", ".csv", "the totals of each kind of collective"},
    {"task_time", ".csv", "the device's tasks without their operators"},
    {"operator_details", ".csv", "PyTorch's operators without their kernels"},
    {"step_trace", ".csv", "a table of steps"},
    {"step_trace_time", ".csv", "a table of steps"},
    {"memory_record", ".csv", "a table of memory"},
    {"operator_memory", ".csv", "a table of memory"},
    {"npu_mem", ".csv", "a table of memory"},
    {"npu_module_mem", ".csv", "a table of memory"},
    {"op_summary", ".json", "a table in JSON, and tables are read as CSV"},
    {"step_trace", ".json", "only the steps of a timeline"},
    {"msprof_tx", ".json", "only the marks of a timeline"},
    {"msprof_tx", ".csv", "a table of marks"},
    {"PipeUtilization", ".csv", "one table of `msprof op`"},
    {"OpBasicInfo", ".csv", "one table of `msprof op`"},
    {"communication", ".json", "an analysis of collectives"},
    {"communication_matrix", ".json", "an analysis of links"},
    {"diagnostics", ".json", "the ledger of an export"},
    {"profiler_info", ".json", "a framework's settings"},
    {"profiler_metadata", ".json", "a framework's settings"},
};

static int refuse_by_name(const char *path, struct error *error)
{
    struct exported_file file;
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        if (exported_file_parse(path_name(path), companions[i].stem, companions[i].extension, &file))
            return error_set(error, "%s is %s; give its folder, or the op_summary or kernel_details beside it", path,
                             companions[i].what);
    if (ends_with(path, ".pftrace") || ends_with(path, ".perfetto-trace"))
        return error_set(error, "%s is a Perfetto trace, for ui.perfetto.dev; give what it was made of", path);
    if (strstr(path_name(path), ".slice_"))
        return error_set(error, "%s is one slice of a capture; give the capture's PROF_* folder", path);
    return 0;
}

int file_kind_find(const char *path, enum file_kind *kind, struct error *error)
{
    char head[HEAD_BYTES + 1] = "";
    int fd = file_open(path, error);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, head, HEAD_BYTES);
    close(fd);
    if (length < 0)
        return error_errno(error, "%s", path);
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (memcmp(head + magics[i].offset, magics[i].bytes, magics[i].length) == 0)
            return error_set(error, "%s is %s", path, magics[i].what);
    const char *text = head + byte_order_mark(head);
    text += strspn(text, " \t\r\n");
    *kind = FILE_TABLE;
    if (strcmp(head, "SQLite format 3") == 0)
        *kind = FILE_DATABASE;
    else if ((*text == '[' || *text == '{') && !ends_with(path, ".csv"))
        *kind = FILE_JSON;
    if (refuse_by_name(path, error))
        return -1;
    if (*kind == FILE_TABLE && ends_with(path, ".db"))
        return error_set(error, "%s is %s", path, length ? "not an SQLite database" : "empty");
    if (*kind == FILE_TABLE && ends_with(path, ".json"))
        return error_set(error, "%s is %s", path, length ? "not JSON in UTF-8" : "empty");
    return 0;
}
