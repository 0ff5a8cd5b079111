/* One Perfetto trace of all ranks of a job, on the job's clock. */
#ifndef PARSER_EXPORT_MERGED_TIMELINE_H
#define PARSER_EXPORT_MERGED_TIMELINE_H

#include "parser/ranks/job.h"

int job_write_timeline(struct job *job, const struct job_options *options, const char *path, struct error *error);

#endif
