/* What a MindSpore `profiler` folder holds, and which device of which capture each of its ranks ran on. */
#ifndef PARSER_FRAMEWORKS_MINDSPORE_FOLDER_H
#define PARSER_FRAMEWORKS_MINDSPORE_FOLDER_H

#include "parser/frameworks/mindspore/rank.h"

/* Where a rank ran. */
struct placement {
    uint32_t rank;       /* NO_INDEX until it is known */
    uint32_t device_id;  /* NO_INDEX for a rank that has only the framework's files */
    const char *capture; /* NULL if the device's data is in tables */

    /* Of the capture. */
    const char *host_name;
    uint32_t pid; /* 0 unless the process had just this device */
    int64_t start_ns;
    bool is_job_layout;
};

struct contents {
    bool is_capture;      /* the folder itself is one, so nothing in it is the framework's */
    struct model *tables; /* of exported tables, where there is no capture; else NULL. The caller frees it */
    ARRAY(struct placement) placements; /* those of one capture follow each other */
};

enum claim folder_claim(const char *folder);
bool is_packed_capture(const char *path);
/* Ranks are numbered over all devices, so --device chooses among the ranks, and cuts no model. */
struct load_options load_options_of_ranks(const struct results *results);
/* A capture that cannot be opened is rejected, and the others are still placed. */
int contents_read(struct contents *contents, struct results *results);

#endif
