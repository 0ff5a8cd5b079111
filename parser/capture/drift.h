/* The drift of a device's clock against the host's, from the clock pairs that npuprof's collector takes. */
#ifndef PARSER_CAPTURE_DRIFT_H
#define PARSER_CAPTURE_DRIFT_H

#include "parser/capture/capture.h"

/*
 * Bends the folder's device clock through its pairs. It stays as it is if there are none, or if all agree with it to
 * within their own uncertainty. Returns -1 without memory.
 */
int drift_read(struct folder *folder);

#endif
