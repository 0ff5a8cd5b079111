/* What exports leave behind: a folder of tables, timelines and databases, or one such file. */
#ifndef PARSER_IMPORT_EXPORT_FOLDER_H
#define PARSER_IMPORT_EXPORT_FOLDER_H

#include "parser/model/model.h"

/* What is_export_folder looks for, for messages. */
#define EXPORTED_FILES "op_summary or kernel_details table"

bool is_export_folder(const struct listing *names);
/* Fills a new model from the folder or the file. */
int read_export(struct model *model, const char *path, struct error *error);
/*
 * A finished model of a folder's op_summary and step_trace alone, for a writer that restates their rows. It demands
 * their basic columns, and its notes say what was not read. NULL on failure.
 */
struct model *load_vendor_tables(const char *folder, const struct load_options *options, struct error *error);

#endif
