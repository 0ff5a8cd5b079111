/* Telling a capture by what it holds, since it may have any name. captures_find is declared in capture.h. */
#ifndef PARSER_CAPTURE_FIND_H
#define PARSER_CAPTURE_FIND_H

#include "common/files.h"

enum layout { NOT_A_CAPTURE, PROF_LAYOUT, JOB_LAYOUT };

/* `listing` is that of the folder at `path`. */
enum layout layout_of(const char *path, const struct listing *listing);

#endif
