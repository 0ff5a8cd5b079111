#include "parser/import/latest.h"

#include <strings.h>

#include "common/sort.h"

enum { STAMP_DIGITS = 14 };

/* Reads _N at *cursor, and gives the number of its digits, or 0. */
static size_t scan_part(const char **cursor, uint64_t *value)
{
    const char *digits = *cursor + 1, *end = digits;
    if (**cursor != '_' || !scan_u64(&end, value))
        return 0;
    *cursor = end;
    return (size_t)(end - digits);
}

bool exported_file_parse(const char *name, const char *stem, const char *extension, struct exported_file *file)
{
    if (strncasecmp(name, stem, strlen(stem)) != 0)
        return false;
    *file = (struct exported_file){.name = name, .series_length = strlen(stem), .device = NO_INDEX, .slice = NO_INDEX};
    const char *cursor = name + strlen(stem);
    /* Our communication files of a second device end in _device_N. */
    cursor += starts_with(cursor, "_device_") ? strlen("_device") : 0;
    while (*cursor == '_') {
        bool is_slice = strncasecmp(cursor, "_slice_", strlen("_slice_")) == 0;
        uint64_t number;
        cursor += is_slice ? strlen("_slice") : 0;
        size_t digits = scan_part(&cursor, &number);
        if (!digits)
            return false;
        if (is_slice) {
            file->slice = (uint32_t)MIN(number, NO_INDEX - 1);
        } else if (digits == STAMP_DIGITS) {
            file->stamp = number;
        } else {
            if (file->series_length == strlen(stem) && *cursor == '_' && number <= UINT16_MAX)
                file->device = (uint32_t)number;
            file->series_length = (size_t)(cursor - name);
        }
    }
    return strcasecmp(cursor, extension) == 0;
}

static int compare_series(const struct exported_file *a, const struct exported_file *b)
{
    if (a->series_length != b->series_length)
        return a->series_length < b->series_length ? -1 : 1;
    return strncasecmp(a->name, b->name, a->series_length);
}

static bool is_before(const struct exported_file *a, const struct exported_file *b)
{
    if (compare_series(a, b))
        return compare_series(a, b) < 0;
    return a->stamp != b->stamp ? a->stamp < b->stamp : a->slice < b->slice;
}
DEFINE_SORT(sort_files, struct exported_file, is_before(a, b))

/*
 * The vendor stamps each slice as it writes it, so the slices of one export may differ in their stamps. An export
 * therefore begins wherever a file does not continue the slices of the one before.
 */
static bool continues(const struct exported_file *file, const struct exported_file *previous)
{
    return previous->slice != NO_INDEX && file->slice != NO_INDEX && file->slice > previous->slice;
}

static void keep_latest_of_each_series(exported_file_array *files)
{
    size_t count = 0, export_start = 0;
    array_each(file, files) {
        if (!count || compare_series(file, &files->at[count - 1]))
            export_start = count;
        else if (!continues(file, &files->at[count - 1]))
            count = export_start;
        files->at[count++] = *file;
    }
    files->count = count;
}

int latest_files(struct store *store, const struct listing *names, const char *stem, const char *extension,
                 exported_file_array *files)
{
    struct exported_file parsed;
    for (size_t i = 0; i < names->count; i++)
        if (exported_file_parse(names->names[i], stem, extension, &parsed) && array_add(store, files, parsed))
            return -1;
    if (sort_files(store, files->at, files->count))
        return -1;
    keep_latest_of_each_series(files);
    /* Releases before 2024 wrote a file for each device, and later ones write one for all. The later export counts. */
    uint64_t whole_stamp = 0, device_stamp = 0;
    bool has_whole = false, has_devices = false;
    array_each(file, files) {
        bool is_whole = file->series_length == strlen(stem);
        has_whole |= is_whole;
        has_devices |= file->device != NO_INDEX;
        if (is_whole)
            whole_stamp = MAX(whole_stamp, file->stamp);
        else
            device_stamp = MAX(device_stamp, file->stamp);
    }
    if (has_whole && has_devices)
        KEEP_IF(files, file, (file->device == NO_INDEX) == (whole_stamp >= device_stamp));
    return 0;
}
