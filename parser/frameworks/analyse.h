/* A framework's analyse(): finds the folders that frameworks leave, and hands each to the code for its framework. */
#ifndef PARSER_FRAMEWORKS_ANALYSE_H
#define PARSER_FRAMEWORKS_ANALYSE_H

#include "parser/export/export.h"

struct framework;

/* All that is zero does what the folder's own settings ask for, and writes where the framework would. */
struct analyse_options {
    const struct framework *framework; /* NULL tells it from the folder */
    const char *output;                /* with several folders, each gets a subfolder of its name here */
    unsigned formats;                  /* bits of enum format */
    bool strict;                       /* damage is a failure, and nothing is written */
    unsigned timeline_limit_mib;       /* of MindSpore's timeline file; 0 is its default */
    /* Optional: the file for PyTorch's memory timeline, which is then all that is written, and its device. */
    const char *memory_timeline, *memory_device;
    struct load_options load;
    /* Optional: leaves out a folder, which is the index-th of `count`. `output` is NULL where the framework chooses. */
    bool (*skips)(void *context, size_t index, size_t count, const char *folder, const char *output);
};

/* What became of one folder. */
struct analysis {
    const char *folder;
    const struct framework *framework;
    struct path output; /* the folder that holds the results, or the memory timeline */
    bool damaged;       /* results were written, but data was lost or rejected */
    struct text notes;  /* whole lines for the user: damage, inputs that are not read, files that cannot be made */
    bool lacks_devices; /* it has none of the chosen devices, so nothing was written */
    bool failed;
    struct error error;
};

/* How surely a folder is a framework's. The surest framework gets it. */
enum claim {
    CLAIM_NONE,
    CLAIM_WEAK, /* it could be analysed so, like a bare capture; folders below it that are claimed surely come first */
    CLAIM_SURE,
};

struct framework {
    const char *name; /* as --framework spells it */
    enum claim (*claim)(const char *folder);
    /*
     * Analyses analysis->folder into `output`, or where the framework would if that is NULL; options->output is not
     * for it. Sets output, damaged and notes. Returns 0, or -1 with the cause in analysis->error.
     */
    int (*analyse)(const char *output, const struct analyse_options *options, struct analysis *analysis);
};

extern const struct framework pytorch_framework, mindspore_framework;

/* NULL, and an error that lists the names, if there is none of that name. */
const struct framework *framework_find(const char *name, struct error *error);

/*
 * Analyses the folder if a framework claims it, else those below it, and tells `done` of each, also of one that failed,
 * which does not stop the others. Returns -1 only if there was nothing to analyse or the work was cancelled. It
 * passes over a folder that has none of the chosen devices.
 */
int analyse_all(const char *path, const struct analyse_options *options,
                void (*done)(void *context, const struct analysis *analysis), void *context, struct error *error);

/* The title that both frameworks give a column of op_summary in kernel_details.csv. */
const char *kernel_details_title(const char *title);

/* For a framework's code: sets `lacks_devices` from a finished model, and returns it. */
bool analysis_lacks_devices(struct analysis *analysis, const struct model *model,
                            const struct analyse_options *options);
/* The same: sets `damaged` from a ledger, and adds a note for each kind of damage in it. */
void analysis_note_damage(struct analysis *analysis, const struct ledger *ledger);

#endif
