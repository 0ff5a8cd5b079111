/* Tells what a single file is, so that one which cannot be read is named for what it is. */
#ifndef PARSER_IMPORT_FILE_KIND_H
#define PARSER_IMPORT_FILE_KIND_H

#include "common/error.h"

enum file_kind { FILE_TABLE, FILE_JSON, FILE_DATABASE };

/* Returns -1 for a file that is known to be of no use, with what it is and what to give instead. */
int file_kind_find(const char *path, enum file_kind *kind, struct error *error);

#endif
