/* Telling a capture by what it holds, since it may have any name. captures_find is declared in capture.h. */
#ifndef PARSER_CAPTURE_FIND_H
#define PARSER_CAPTURE_FIND_H

#include "common/files.h"
#include "common/map.h"

enum layout { NOT_A_CAPTURE, PROF_LAYOUT, JOB_LAYOUT };

/* `listing` is that of the folder at `path`. */
enum layout layout_of(const char *path, const struct listing *listing);
bool is_capture_folder(const char *path);
/* Whether a capture has folders of this name: host, device_N or data. */
bool is_capture_part(const char *name);

/* Where a search from `path` begins: without trailing slashes, and above a capture's host or device folder. */
int search_start(struct path *start, const char *path, struct error *error);
/*
 * Links may lead a search to a folder twice, or in a circle. Returns 1 for a folder that is new to `visited`, 0 for any
 * other path, and -1 without memory.
 */
int search_visit(struct store *store, struct map *visited, const char *path, struct error *error);

#endif
