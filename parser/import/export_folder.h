/* What exports leave behind: a folder of tables, timelines and databases, or one such file. */
#ifndef PARSER_IMPORT_EXPORT_FOLDER_H
#define PARSER_IMPORT_EXPORT_FOLDER_H

#include "parser/import/latest.h"
#include "parser/model/model.h"

/* What is_export_folder looks for, for messages. */
#define EXPORTED_FILES "op_summary or kernel_details table, timeline or database"

bool is_export_folder(const struct listing *names);
/* opprof.c: whether `msprof op` wrote the folder. All that is below it then belongs to it. */
bool is_opprof_folder(const char *path, const struct listing *names);
/*
 * Users gather the databases or timelines of several ranks in one folder, as NAME_0, NAME_1 and so on. This lists
 * them, since each is an input of its own. It gives none for a folder of one run. -1 without memory.
 */
int list_separate_runs(struct store *store, const struct listing *names, exported_file_array *files);
/* Fills a new model from the folder or the file. */
int read_export(struct model *model, const char *path, bool skips_host_side, struct error *error);
/*
 * Its result if the timeline or database beside a table is of another run. The error then has a sentence on that, and
 * the folder is to be read into a new model with skips_host_side.
 */
enum { EXPORT_HAS_OTHER_RUN = 1 };
/*
 * A finished model of a folder's op_summary and step_trace alone, for a writer that restates their rows. It demands
 * their basic columns, and its notes say what was not read. NULL on failure.
 */
struct model *load_vendor_tables(const char *folder, const struct load_options *options, struct error *error);

#endif
