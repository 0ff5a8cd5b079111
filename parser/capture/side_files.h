/* The side files of a capture's folder: the chip, the clocks, the settings, and when the collection began and ended. */
#ifndef PARSER_CAPTURE_SIDE_FILES_H
#define PARSER_CAPTURE_SIDE_FILES_H

#include "parser/capture/capture.h"

/* Fills the folder, and from the first sound folder the capture. An error names the file and the field. */
int side_files_read(struct folder *folder, struct error *error);
/* The JOB layout has at most a host_start.log, so this assumes a 910. */
void side_files_assume(struct folder *folder);

/* Reads a small JSON object, also after Windows has saved it. NULL on failure. */
json_t *json_object_read(const char *path, struct error *error);
/* The same with more room, for what an analysis wrote. */
json_t *json_results_read(const char *path, struct error *error);

#endif
