/* The environment that torch_npu saved in profiler_metadata.json. */
#ifndef PARSER_ANALYSIS_SETTINGS_H
#define PARSER_ANALYSIS_SETTINGS_H

#include "parser/model/model.h"

/* Copies a variable's value, cut to the size. False if it was not saved, or was empty. */
bool saved_variable(const struct model *model, const char *name, char *value, size_t size);

#endif
