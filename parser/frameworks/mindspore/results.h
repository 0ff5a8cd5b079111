/* The files of one analysis, staged until all are whole, and what the user is told about them. */
#ifndef PARSER_FRAMEWORKS_MINDSPORE_RESULTS_H
#define PARSER_FRAMEWORKS_MINDSPORE_RESULTS_H

#include "parser/frameworks/analyse.h"
#include "parser/table/json.h"

#define HOST_FOLDER "host_info"

enum { NS_PER_MS = 1000000, MS_DECIMALS = 6 };

struct results {
    struct analysis *analysis;
    const struct analyse_options *options;
    bool is_named;
    struct store *store;
    struct outputs outputs;
    struct outputs host_outputs; /* of HOST_FOLDER; opened on first use */
    ARRAY(const char *) dropped;
    struct error first_rejection;
};

/* Opens analysis->output, which the user either named or did not. results_close is due even after a failure. */
int results_open(struct results *results, struct analysis *analysis, const struct analyse_options *options,
                 bool is_named);
/* Sets the strings that the next tables refer to. */
void results_use_strings(struct results *results, const struct strings *strings);
/* NULL on failure. */
struct outputs *results_host_outputs(struct results *results);
int results_commit(struct results *results);
void results_close(struct results *results);

void results_note(struct results *results, const char *format, ...) PRINTF_LIKE(2);
/* An input is bad, and the files that derive from it are left out. The others are still written. */
void results_reject(struct results *results, const struct error *error);

struct file_name {
    char text[96];
};
/* Puts the rank in place of the # of a pattern such as "flops_#.txt". */
struct file_name rank_file(const char *pattern, uint32_t rank);

/* This analysis has nothing to put in a file, so an earlier one of that name is out of date. */
int results_drop(struct results *results, struct file_name name);
/* Drops a table without rows, unless it is to be written always. */
int results_table(struct results *results, struct file_name name, const struct table *table);
/* Takes the value, which may be NULL for lack of memory. */
int results_json(struct results *results, struct file_name name, json_t *value);
int results_text(struct results *results, struct file_name name, const struct text *text);

/* Takes the value, and gives its text to free. NULL without memory. */
char *json_text(json_t *value);
json_t *rounded_json(double value, unsigned places);

/* A JSON value as the text of one cell. It takes the value. */
void cell_json(struct row *row, json_t *value);

static inline void cell_milliseconds(struct row *row, int64_t ns)
{
    if (ns == NO_TIME)
        cell_unknown(row);
    else
        cell_fixed(row, ns, MS_DECIMALS);
}

#endif
