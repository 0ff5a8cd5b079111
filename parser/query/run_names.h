/* The runs of a sweep, found by a pattern such as {impl}_b{batch} in which each field stands for part of a name. */
#ifndef PARSER_QUERY_RUN_NAMES_H
#define PARSER_QUERY_RUN_NAMES_H

#include "common/strings.h"

enum { MOST_FIELDS = 8 };

struct named_run {
    const char *path;
    string_id values[MOST_FIELDS];
};

struct named_runs {
    const char *fields[MOST_FIELDS];
    size_t field_count;
    ARRAY(struct named_run) all;
};

/* Fields and values are interned in `texts`. Finding no run is an error. */
int named_runs_find(struct strings *texts, const char *folder, const char *pattern, struct named_runs *runs,
                    struct error *error);
/* Numbers go by value, also within a text, and before other texts. */
int compare_values(const char *a, const char *b);

#endif
