/* Answers as one HTML file that needs no server and no network. */
#ifndef PARSER_EXPORT_PAGE_PAGE_H
#define PARSER_EXPORT_PAGE_PAGE_H

#include "parser/ranks/job.h"
#include "parser/table/long_json.h"

/* The timeline is drawn from the model if there is one, or else from the job; both may be NULL. */
struct page {
    const struct answers *answers;
    const struct model *model;
    const struct job *job;
    const struct selection *selection; /* that the answers went through; may be NULL */
    int64_t elapsed_ns;                /* what gains are weighed against; 0 if there are none */
};

/* Keeps the file under 20 MB, however large the input, and the page says what it left out for that. */
int page_write(const struct page *page, const char *path, struct error *error);

/* picture.c: adds the timeline as an object with about so many blocks, or as JSON's null. */
void picture_write(struct long_json *json, const char *key, const struct page *page, size_t most_blocks);

/* filter.c: the selection as flags, or JSON's null if it keeps everything. NULL without memory. */
json_t *filter_json(const struct selection *selection);

/* A name is cut after so many bytes. */
enum { PAGE_TEXT_BYTES = 400 };

#endif
