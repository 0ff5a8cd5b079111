/* The modes of msprof that read captures: --export, --parse, --query and --analyze. */
#ifndef TOOLS_CLI_MSPROF_EXPORT_H
#define TOOLS_CLI_MSPROF_EXPORT_H

#include "tools/cli/export.h"
#include "tools/cli/msprof.h"

int msprof_read(const struct msprof_line *line);

/* The export that a line asks for, by itself or after a collection. It must stay where it was filled. */
struct msprof_export {
    struct export_job job;
    uint64_t parts; /* of --reports */
};
int msprof_export_take(struct msprof_export *export, const struct msprof_line *line, struct error *error);

/* msprof_reports.c: the parts of the timeline that a --reports file switches on, a bit each. */
int reports_read(const char *path, uint64_t *chosen, struct error *error);
int reports_apply(const struct model *model, uint64_t chosen, struct timeline *timeline);

/* msprof_devices.c: writes device_N/summary and device_N/timeline, after the export to `exported`. */
int export_device_folders(const struct model *model, const struct export_job *job, const char *exported,
                          struct error *error);

/* msprof_query.c */
void print_query_table(const struct model *model);

#endif
