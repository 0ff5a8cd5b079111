/* Finding what a path holds, and loading each such input as a profile. */
#ifndef PARSER_IMPORT_INPUT_H
#define PARSER_IMPORT_INPUT_H

#include "parser/analysis/profile.h"

#define FRAMEWORK_OUTPUT "ASCEND_PROFILER_OUTPUT"
#define SUMMARY_FILE "npuprof_summary.json"

enum input_kind {
    INPUT_CAPTURE,
    INPUT_FRAMEWORK, /* with its capture, or only the tables that were made of it */
    INPUT_TABLES,    /* a folder of them, or one */
    INPUT_SUMMARY,   /* a worker's summary, or a folder that has nothing else */
};

struct input {
    const char *path;
    enum input_kind kind;
};
typedef ARRAY(struct input) input_array;

/* Appends the inputs at or below a path, in name order with numbers by value. Finding none is an error. */
int inputs_find(struct store *store, const char *path, input_array *inputs, struct error *error);
/* Finished and filtered. NULL on failure. */
struct profile *input_load(const struct input *input, const struct load_options *options, const struct filter *filter,
                           struct error *error);
/* The shown runs and the steps of all inputs at a path, for statistics. NULL on failure. */
struct profile *inputs_pool(const char *path, const struct load_options *options, const struct filter *filter,
                            struct error *error);

/* Unfinished. The model stays the caller's, and must outlast the profile. NULL without memory. */
struct profile *profile_of_model(const char *path, struct model *model);
/* From profiler_info_N.json in the folder, or else from "rank" and a number in its name or its parent's; or UNKNOWN. */
int64_t rank_of_folder(const char *path);

/* The loaders. Those without an error fail only for lack of memory. */
struct profile *load_torch(const char *path, const struct load_options *options, struct error *error);
int load_tables(struct profile *profile, const char *path, struct error *error);
int load_memory_tables(struct profile *profile, const char *folder, const struct listing *names, struct error *error);
/* Host calls and launches from a timeline, for a finished profile. One that cannot be read only gives a note. */
int load_trace(struct profile *profile, const char *path);
int load_link_matrix(struct profile *profile, const char *path, struct error *error);

/* Whether a file is the table of that stem, or a slice of it, and no later export of it is among the names. */
bool is_table_file(const struct listing *names, size_t index, const char *stem);

#endif
