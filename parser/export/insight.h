/*
 * What MindStudio Insight needs to open a database that lies outside its capture.
 *
 * Its tables of operators ask for a device's number, which it does not take from msprof_*.db. It takes it from an
 * analysis.db beside that file, or else from the device_N of a PROF_* folder beside the folder that it opens. It gives
 * each of several devices its own tables only where it finds both.
 */
#ifndef PARSER_EXPORT_INSIGHT_H
#define PARSER_EXPORT_INSIGHT_H

#include "parser/export/export.h"

/*
 * Insight looks for "analysis.db" as a regular expression, so it takes this name too. Scripts that pick an export's
 * database by *.db do not.
 */
#define INSIGHT_TOTALS "analysis_db"

/* Adds that database, with each device's totals. */
int insight_write_totals(struct outputs *outputs, const struct model *model);

/* Makes INSIGHT_FOLDER in `folder` look like a capture that holds the database of that name, as a hard link. */
int insight_folder_write(const struct model *model, const char *folder, const char *database, struct error *error);
/* Removes what the above made, and leaves anything else. */
int insight_folder_remove(const char *folder, struct error *error);

#endif
