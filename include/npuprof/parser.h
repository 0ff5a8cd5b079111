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

#ifdef __cplusplus
}
#endif

#endif
