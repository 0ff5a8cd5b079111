/* What exports leave behind: a folder of tables, timelines and databases, or one such file. */
#ifndef PARSER_IMPORT_EXPORT_FOLDER_H
#define PARSER_IMPORT_EXPORT_FOLDER_H

#include "parser/model/model.h"

/* What is_export_folder looks for, for messages. */
#define EXPORTED_FILES "op_summary or kernel_details table"

bool is_export_folder(const struct listing *names);
/* Fills a new model from the folder or the file. */
int read_export(struct model *model, const char *path, struct error *error);

#endif
