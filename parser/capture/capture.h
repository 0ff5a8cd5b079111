/* A capture on disk: its host and device folders, what their side files say, and their slices grouped into streams. */
#ifndef PARSER_CAPTURE_CAPTURE_H
#define PARSER_CAPTURE_CAPTURE_H

#include <jansson.h>

#include "common/files.h"
#include "parser/capture/chip.h"
#include "parser/capture/clock.h"
#include "parser/capture/ledger.h"
#include "parser/progress.h"

struct slice {
    const char *file; /* relative to the capture */
    const char *stem;
    uint64_t number, bytes;
    uint32_t device; /* from the file name; NO_INDEX on the host */
    bool has_done;   /* its writer closed it */
};

/* No sampler runs at less than 1 Hz, so a longer step between two samples is a pause. */
#define LONGEST_SAMPLE_STEP_NS INT64_C(1500000000)

/* How regularly a stream's samples came. */
struct sample_beat {
    int64_t first_ns, last_ns; /* 0 before the first */
    int64_t sampling_ns;       /* the time between them, without the pauses */
    int64_t longest_pause_ns;
};

/* The slices of one stem, in order: one byte stream. */
struct source {
    struct folder *folder;
    const char *stem; /* without device id and slice number; old spellings are mapped to today's */
    struct slice *slices;
    size_t slice_count;
    struct account account;
    struct sample_beat beat;
    bool lacks_tail; /* its last slices are missing */
    bool opened;     /* the ledger names every stream that no decoder opened */
};

struct folder {
    struct capture *capture;
    const char *name;   /* host, device_0 */
    uint32_t device_id; /* NO_INDEX for the host */
    ARRAY(struct source) sources;
    struct ledger ledger;

    json_t *info, *sample; /* NULL in the JOB layout */
    uint32_t pid;          /* 0 if it is not stated */
    bool stamps_ns;        /* host records hold CLOCK_MONOTONIC_RAW, and not the counter */
    struct clock host_clock, device_clock;
    int64_t monotonic_ns;        /* add to CLOCK_MONOTONIC_RAW of the host for the wall clock */
    int64_t device_monotonic_ns; /* the same for that of the device */
    int64_t sample_origin_ns;    /* the wall clock at time 0 of the device's samplers */
    int64_t start_ns, end_ns;    /* of the collection; the end is NO_TIME if it never finished */
    int64_t latest_ns;           /* the end by the clock of the records, which a step of the wall clock leaves alone */
    uint64_t core_mhz;           /* the nominal AI core frequency */
    uint32_t cube_cores, vector_cores;
    const char *sku;    /* such as Ascend910B4; NULL unless npuprof's collector recorded it */
    uint32_t hbm_maker; /* the vendor's number for it; 0 if unknown */
};

struct capture {
    struct store *store;
    struct progress *progress;
    const char *path;
    bool is_job_layout; /* no side files: a 910 is assumed, and times count from the device's start */
    const struct chip *chip;
    uint64_t driver_version;
    const char *cann_version, *driver_package_version; /* NULL unless npuprof's collector recorded them */
    bool has_wide_streams; /* device records use the 15-bit stream id encoding; the host records tell */
    bool is_level0;        /* collected without operator types and shapes */
    uint32_t pid;
    int64_t rank; /* or -1 */
    const char *process_name, *host_name;
    json_t *collector;            /* npuprof's collector.json, or NULL */
    bool is_being_recorded;       /* it has no end yet, and its process is alive */
    bool is_packed;               /* `path` is a file, and its slices can no longer be read */
    char stamp[16];               /* the start in UTC, YYYYMMDDhhmmss */
    struct folder host;           /* has no sources if the capture has no host folder */
    ARRAY(struct folder) devices; /* by id */
};

/* The captures at or below a path, in name order. Finding none is an error. */
int captures_find(const char *path, struct listing *paths, struct error *error);

/* The capture must stay at its address. capture_close is due even after a failure. */
int capture_open(struct capture *capture, const char *path, struct store *store, struct progress *progress,
                 struct error *error);
void capture_close(struct capture *capture);

/* Enters a finding about `how_many` things of a whole folder in its ledger. A format and its arguments follow. */
#define folder_report(folder, finding_kind, how_many, ...) \
    ledger_add(&(folder)->ledger,                          \
               (struct finding){.kind = (finding_kind), .count = (how_many), .file = (folder)->name}, __VA_ARGS__)

/* NULL if the folder has no such stream. */
struct source *folder_source(struct folder *folder, const char *stem);
/* A string of sample.json, or "". */
const char *folder_setting(const struct folder *folder, const char *key);

#endif
