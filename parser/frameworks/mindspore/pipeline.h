/* MindSpore's dataset pipeline, read from pipeline_profiling_<rank>.json and checked. */
#ifndef PARSER_FRAMEWORKS_MINDSPORE_PIPELINE_H
#define PARSER_FRAMEWORKS_MINDSPORE_PIPELINE_H

#include "parser/frameworks/mindspore/rank.h"

struct pipeline_op {
    json_int_t id, workers;
    const char *type;
    json_t *children; /* ids, or NULL */
    json_t *samples;  /* of the size of its output queue; NULL if it has none, as an inlined operator */
    json_int_t capacity;
    double mean_size, empty_share; /* NAN without samples */
};

struct pipeline {
    json_t *root; /* owns what the operators point to */
    json_int_t interval_ms;
    ARRAY(struct pipeline_op) ops; /* by id, which starts at 0 */
};

/* Release `root` even after a failure. */
int pipeline_read(struct pipeline *pipeline, struct store *store, const char *path, struct error *error);
/* NULL if there is no such operator. */
const struct pipeline_op *pipeline_find(const struct pipeline *pipeline, json_int_t id);

/* minddata_pipeline_summary, which also draws on the CPU and batch files. */
int write_pipeline_summary(const struct rank_writer *rank, const struct pipeline *pipeline);

#endif
