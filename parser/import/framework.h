/* A folder that torch_npu wrote: how to tell one, and loading it as a model with the framework's layer. */
#ifndef PARSER_IMPORT_FRAMEWORK_H
#define PARSER_IMPORT_FRAMEWORK_H

#include "parser/model/model.h"

/* Whether the folder's name, its settings or its files show that torch_npu wrote it. */
bool torch_wrote(const char *folder);
/* The names of the PROF_* folders in it. */
int torch_captures(const char *folder, struct listing *names, struct error *error);

/* What profiler_info.json says. */
struct torch_info {
    bool found; /* it is written when profiling stops, so a job that died has none */
    struct framework_settings settings;
    bool states_level;
    bool asks_for_cpu, asks_for_npu;
    bool counts_ticks;    /* FRAMEWORK's times are counter readings, not monotonic nanoseconds */
    struct clock counter; /* to monotonic nanoseconds; hz is 0 if unknown */
    int64_t monotonic_ns; /* add for the wall clock, to within a second; NO_TIME if unknown */
};

int torch_read_info(const char *folder, struct torch_info *info, struct error *error);
/* Adds profiler_metadata.json to the model's settings. One that cannot be parsed only gives a note. */
int torch_read_metadata(struct model *model, const char *folder, struct text *notes, struct error *error);

/* Enters in the ledger a side that the job asked for and that is missing, and records that cannot be of this run. */
void torch_check(struct model *model, const char *folder, const struct torch_info *info,
                 const struct load_options *options);

/* The folder's first capture, if it has one, with PyTorch's records, finished. Adds whole lines to `notes`. NULL on
 * failure. */
struct model *torch_load(const char *folder, const struct load_options *options, struct text *notes,
                         struct error *error);

#endif
