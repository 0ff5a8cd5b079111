/*
 * Reads captures of npuprof or of the vendor's collector, and exports them. Link with -lnpuprof_parser.
 *
 * A struct that begins with `size` may grow at its end: set `size` to its sizeof and zero what you do not use.
 * Functions that return int give 0, or -1 after describing the failure in `error`, which may be NULL.
 * Nothing here prints, exits or keeps global state. One thread uses a profile at a time.
 */
#ifndef NPUPROF_PARSER_H
#define NPUPROF_PARSER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPUPROF_PARSER_API __attribute__((visibility("default")))

struct npuprof_error {
    char message[1024]; /* one line that names the file and the cause */
};

/* The parsed contents of one capture. */
struct npuprof_profile;

struct npuprof_open_options {
    size_t size;
    size_t memory_limit; /* in bytes; 0 is half of what the cgroup or the machine allows */
    size_t jobs;         /* threads; 0 is the cores available */
};

/* `path` is a capture, or a folder above exactly one. `options` may be NULL. Returns NULL on failure. */
NPUPROF_PARSER_API struct npuprof_profile *
npuprof_profile__open(const char *path, const struct npuprof_open_options *options, struct npuprof_error *error);
NPUPROF_PARSER_API void npuprof_profile__close(struct npuprof_profile *profile);

/* Whether records were lost or rejected. The results then hold every sound record. */
NPUPROF_PARSER_API bool npuprof_profile__damaged(const struct npuprof_profile *profile);
/* The ledger, in the form of diagnostics.json. The text lasts as long as the profile; NULL without memory. */
NPUPROF_PARSER_API const char *npuprof_profile__diagnostics(struct npuprof_profile *profile);

enum npuprof_format {
    NPUPROF_FORMAT_CSV = 1,
    NPUPROF_FORMAT_JSON = 2,
    NPUPROF_FORMAT_DB = 4,
    NPUPROF_FORMAT_PERFETTO = 8,
};

struct npuprof_export_options {
    size_t size;
    const char *folder; /* NULL is the capture's mindstudio_profiler_output */
    uint64_t formats;   /* NPUPROF_FORMAT_* joined by |; 0 is CSV and JSON */
};

/* Writes what `npuprof export` writes. `options` may be NULL. */
NPUPROF_PARSER_API int npuprof_profile__export(struct npuprof_profile *profile,
                                               const struct npuprof_export_options *options,
                                               struct npuprof_error *error);

/* A row of op_summary. The texts last as long as the profile, and are "N/A" where unknown. */
struct npuprof_operator {
    size_t size;
    const char *name, *type, *core_type, *input_shapes, *output_shapes;
    int64_t start_ns, end_ns;     /* since 1970 */
    int64_t device, stream, task; /* a collective has -1 for the last two */
};

NPUPROF_PARSER_API size_t npuprof_profile__operator_count(const struct npuprof_profile *profile);
/* Fills `row`, whose size must be set. Rows go by device, then by start. Returns -1 past the last. */
NPUPROF_PARSER_API int npuprof_profile__operator(const struct npuprof_profile *profile, size_t index,
                                                 struct npuprof_operator *row);

struct npuprof_analyse_options {
    size_t size;
    const char *framework;       /* "pytorch" or "mindspore"; NULL tells it from the folder */
    const char *folder;          /* for the results; NULL is where the framework would write */
    uint64_t formats;            /* NPUPROF_FORMAT_* joined by |; 0 is what the folder's own settings ask for */
    size_t jobs;                 /* threads; 0 is the cores available */
    uint64_t timeline_limit_mib; /* of MindSpore's timeline file; 0 is 500 */
    uint64_t strict;             /* if not 0, damage is a failure and nothing is written */
    const char *memory_timeline; /* if not NULL, only PyTorch's memory timeline is written, to this file */
    const char *memory_device;   /* "cpu" or "npu:N"; NULL is the first NPU with memory records */
};

/* What became of one folder. It may grow at its end, and its texts last for the call that gets it. */
struct npuprof_analysis {
    size_t size;
    const char *folder;
    const char *error; /* NULL unless this folder failed, and then the rest is not set */
    const char *framework;
    const char *output; /* the folder that holds the results */
    const char *notes;  /* whole lines for the user */
    bool damaged;       /* results were written, but data was lost or rejected */
};

typedef void npuprof_analysed_fn(void *context, const struct npuprof_analysis *analysis);

/*
 * Does what `npuprof analyse` does, in this process, and calls `done` for each folder. One that fails does not stop the
 * others, but the result is then -1, with the first such error. `options` and `done` may be NULL.
 */
NPUPROF_PARSER_API int npuprof_analyse(const char *path, const struct npuprof_analyse_options *options,
                                       npuprof_analysed_fn *done, void *context, struct npuprof_error *error);

/* Named tables: those of `npuprof sql` for any input, or the sections of a diff or a merge. One thread uses them. */
struct npuprof_tables;

/* Each of the three returns NULL on failure, and `options` may be NULL. */
NPUPROF_PARSER_API struct npuprof_tables *
npuprof_tables__open(const char *path, const struct npuprof_open_options *options, struct npuprof_error *error);

/* The texts are the values of the commands' flags of those names, and NULL is the default. */
struct npuprof_diff_options {
    size_t size;
    const char *by, *judge, *fail_above;
};
NPUPROF_PARSER_API struct npuprof_tables *npuprof_tables__diff(const char *a, const char *b,
                                                               const struct npuprof_diff_options *options,
                                                               struct npuprof_error *error);

struct npuprof_merge_options {
    size_t size;
    const char *by, *wide, *pattern, *rows, *columns, *baseline;
};
/* Each input is PATH or LABEL=PATH, and NULL ends them. */
NPUPROF_PARSER_API struct npuprof_tables *npuprof_tables__merge(const char *const *inputs,
                                                                const struct npuprof_merge_options *options,
                                                                struct npuprof_error *error);
NPUPROF_PARSER_API void npuprof_tables__close(struct npuprof_tables *tables);

NPUPROF_PARSER_API bool npuprof_tables__damaged(const struct npuprof_tables *tables);
/* Whole lines for the user. Reading a table may add some, and the text lasts until then. */
NPUPROF_PARSER_API const char *npuprof_tables__notes(const struct npuprof_tables *tables);
/* Writes what --html writes. */
NPUPROF_PARSER_API int npuprof_tables__write_page(struct npuprof_tables *tables, const char *path,
                                                  struct npuprof_error *error);

/* A copy of a table or of a query's result, as columns. It outlives the tables. Both return NULL on failure. */
struct npuprof_rows;
NPUPROF_PARSER_API struct npuprof_rows *npuprof_tables__read(struct npuprof_tables *tables, const char *name,
                                                             struct npuprof_error *error);
NPUPROF_PARSER_API struct npuprof_rows *npuprof_tables__query(struct npuprof_tables *tables, const char *sql,
                                                              struct npuprof_error *error);
NPUPROF_PARSER_API void npuprof_rows__free(struct npuprof_rows *rows);

/* Fills a stream of Arrow's C interface, with columns of int64, float64 and large UTF-8. It outlives the rows. */
struct ArrowArrayStream;
NPUPROF_PARSER_API int npuprof_rows__stream(struct npuprof_rows *rows, struct ArrowArrayStream *stream,
                                            struct npuprof_error *error);

#ifdef __cplusplus
}
#endif

#endif
