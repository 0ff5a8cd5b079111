/* What report, diff, merge and sql share: the flags that choose operators, and the forms in which answers are given. */
#ifndef TOOLS_CLI_ANSWERING_H
#define TOOLS_CLI_ANSWERING_H

#include "parser/export/page/page.h"
#include "tools/cli/command.h"

struct answering {
    struct job_options options;
    struct store *store;
    size_t most_rows; /* 0 unless --top was given */
    bool as_csv, as_json;
    enum dialect json_dialect;
    const char *folder, *page;
    struct error error;
};

/* For a command's more_flags. */
const struct flag *answering_flags(void);
/* Reads the shared flags, runs `answer` with an open store, and returns the exit status. */
int run_answering(const struct arguments *arguments, enum grouping grouping,
                  int (*answer)(const struct arguments *arguments, struct answering *answering));

/* Prints each line on standard error, and frees the text. */
void tell_notes(struct text *notes);

/* Whether standard output is to be text for people. */
static inline bool answering_in_text(const struct answering *answering)
{
    return !answering->as_csv && !answering->as_json;
}

/* Writes the files that were asked for. Returns 0, or -1 with the error set. */
int write_answers(struct answering *answering, const struct page *page);
/* Prints them; CSV is that of the last. Text has `usual_rows` rows a table without --top. Returns 0 or -1. */
int print_answers(struct answering *answering, const struct answers *answers, size_t usual_rows);

#endif
