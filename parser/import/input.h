/* The one search for inputs, and the one way to load any of them as a model. */
#ifndef PARSER_IMPORT_INPUT_H
#define PARSER_IMPORT_INPUT_H

#include "parser/model/model.h"

#define EXPORT_FOLDER "mindstudio_profiler_output"
#define FRAMEWORK_OUTPUT "ASCEND_PROFILER_OUTPUT"
#define SUMMARY_FILE "npuprof_summary.json"

/* The first words of the process by which our timelines say that their capture was damaged. */
#define DAMAGE_PROCESS "DATA WAS LOST"
/* The vendor puts a model's steps on the lane of this number plus its id, above every stream's. */
enum { FIRST_STEP_LANE = 70000 };

enum input_kind {
    INPUT_CAPTURE,
    INPUT_FRAMEWORK, /* with its capture, or only what was made of it */
    INPUT_EXPORT,    /* a folder of tables, timelines and databases, or one such file */
    INPUT_SUMMARY,   /* a worker's summary, or a folder that has nothing else */
};

struct input {
    const char *path;
    enum input_kind kind;
    const char *passes_folder; /* of the run whose first pass made this capture, or NULL; see passes.h */
};
typedef ARRAY(struct input) input_array;

/*
 * Appends the inputs at or below a path: captures and frameworks' folders first, each kind in name order with numbers
 * by value. Finding none is an error.
 */
int inputs_find(struct store *store, const char *path, input_array *inputs, struct error *error);
/* A finished model, for answers. NULL on failure. */
struct model *input_load(const struct input *input, const struct load_options *given, struct error *error);

/* From profiler_info_N.json in the folder, or else from "rank" and a number in its name or its parent's; or NO_RANK. */
int64_t rank_of_folder(const char *path);

#endif
