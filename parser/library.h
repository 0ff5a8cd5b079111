/* What the public functions share. */
#ifndef PARSER_LIBRARY_H
#define PARSER_LIBRARY_H

#include "common/error.h"
#include "npuprof/parser.h"

/* Copies the cause to the caller's error, which may be NULL, and returns -1. */
int hand_over(const struct error *cause, struct npuprof_error *error);
/* Copies the caller's options, which may be NULL, over the defaults in `known`. */
int take_options(void *known, size_t known_size, const void *given, struct error *error);

#endif
