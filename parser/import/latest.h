/* Which files of a folder belong to its latest export. Users export again and again into one folder. */
#ifndef PARSER_IMPORT_LATEST_H
#define PARSER_IMPORT_LATEST_H

#include "common/files.h"
#include "common/store.h"

/* A name is STEM[_DEVICE[_MODEL_ITERATION]][_slice_N][_YYYYMMDDhhmmss]EXTENSION, in any case. */
struct exported_file {
    const char *name;
    size_t series_length; /* of the name up to the slice and the stamp */
    uint32_t device;      /* or NO_INDEX, as for the next */
    uint32_t slice;
    uint64_t stamp; /* or 0 */
};
typedef ARRAY(struct exported_file) exported_file_array;

bool exported_file_parse(const char *name, const char *stem, const char *extension, struct exported_file *file);
/* Gives them in order, with names that point into the listing. -1 without memory. */
int latest_files(struct store *store, const struct listing *names, const char *stem, const char *extension,
                 exported_file_array *files);

#endif
