/* The report of whatever lies at some paths: one process, the ranks of a job, or unrelated runs. */
#ifndef PARSER_QUERY_INQUIRY_H
#define PARSER_QUERY_INQUIRY_H

#include "parser/export/page/page.h"

struct inquiry {
    const struct job_options *options;
    struct report report; /* the caller may set its options, and must set its sections */
    section_set required; /* sections that the user named: input that cannot have one is an error */
    bool needs_ranks;     /* for a timeline of the job */
    bool sets_roofline;
    double link_rates[TRANSPORTS];
    struct job job;
    enum scope scope;
    struct model *model; /* of one process, else NULL. The caller frees it, and may have loaded it */
};

/* Finds the inputs. The inquiry starts zeroed and must stay at its address. */
int inquiry_open(struct inquiry *inquiry, struct store *store, const struct job_options *options,
                 const char *const *paths, size_t count, struct error *error);
int inquiry_run(struct inquiry *inquiry, struct error *error);
bool inquiry_is_damaged(const struct inquiry *inquiry);
struct page inquiry_page(const struct inquiry *inquiry);

/* Fails if the model lacks a device that was asked for. */
int check_devices(const struct model *model, const struct numbers *wanted, struct error *error);

#endif
