/* Searching folders, and telling a capture by what it holds. captures_find is declared in capture.h. */
#ifndef PARSER_CAPTURE_FIND_H
#define PARSER_CAPTURE_FIND_H

#include "common/files.h"
#include "common/map.h"

enum layout { NOT_A_CAPTURE, PROF_LAYOUT, JOB_LAYOUT };

/* `listing` is that of the folder at `path`. */
enum layout layout_of(const char *path, const struct listing *listing);
bool is_capture_folder(const char *path);

/* An export may hold this folder for MindStudio Insight. It only repeats the files beside it, so no search enters it.
 */
#define INSIGHT_FOLDER "PROF_insight"
bool is_insight_folder(const char *path);

/* Whether a capture has folders of this name: host, device_N or data. */
bool is_capture_part(const char *name);

/* Where a search from `path` begins: without trailing slashes, and above a capture's host or device folder. */
int search_start(struct path *start, const char *path, struct error *error);

enum search_step { SEARCH_BELOW, SEARCH_FOUND, SEARCH_FAILED };
typedef enum search_step search_visitor(void *context, const char *path, const struct listing *names);
/* The one walk through folders: it shows each to `visit`, in name order and before what is below it. */
int search_folders(const char *path, search_visitor *visit, void *context, struct error *error);
/* Adds a copy of the name. */
int listing_add(struct listing *listing, const char *name, struct error *error);

#endif
