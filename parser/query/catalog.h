/* The named tables that SQL and the library can read: those of the models of some inputs, and answers. */
#ifndef PARSER_QUERY_CATALOG_H
#define PARSER_QUERY_CATALOG_H

#include "parser/query/inquiry.h"

/* Its parts have its columns. Times are nanoseconds, and their keys say so. */
struct relation {
    struct form form;
    /* A part's form may be cut to so many columns, which spares the work of the others. In rising order; 0 is none. */
    size_t cuts[2];
    ARRAY(struct table_part) parts;
};

struct loaded_input {
    struct model *model;
    int64_t rank;
    struct report *report; /* of it alone; made when a section is read that several inputs lack together */
};

struct catalog {
    struct store *store;
    struct job_options options;
    struct inquiry inquiry; /* has the inputs; it runs when a section is first read */
    bool has_inquired;
    const struct answers *answers; /* of the report once it ran, or of a diff or a merge */
    ARRAY(struct loaded_input) inputs;
    ARRAY(const char *) names;
    ARRAY(struct relation *) relations; /* those that were read so far */
    struct text notes;                  /* lines for the user */
    bool damaged;
};

/* Loads all inputs at a path. The catalog must stay at its address, and be closed even after a failure. */
int catalog_open(struct catalog *catalog, struct store *store, const char *path, const struct job_options *options,
                 struct error *error);
/* The answers must last. -1 without memory. */
int catalog_of_answers(struct catalog *catalog, const struct answers *answers);
void catalog_close(struct catalog *catalog);

/* NULL, with the error set, if there is no such table or it cannot be made. Letter case does not matter. */
const struct relation *catalog_find(struct catalog *catalog, const char *typed, struct error *error);
/* Makes the report unless there are answers already. */
int catalog_inquire(struct catalog *catalog, struct error *error);

/* model_tables.c. The names end with NULL, and the index is into them. -1 without memory. */
const char *model_table_name(size_t index);
int model_table_make(struct catalog *catalog, size_t index, struct relation *relation);

/* section_tables.c. Adds an answer's rows to a relation, which gets its columns from the first. -1 without memory. */
struct section_source {
    int64_t origin_ns;
    bool is_one_of_several; /* then each row begins with these: */
    int64_t input, rank;
};
int section_table_add(struct catalog *catalog, const struct answer *answer, struct section_source source,
                      struct relation *relation);

#endif
