/*
 * Which arguments a PyTorch operator writes to. A profile does not say, and PyTorch's own answer needs the running
 * program. So it follows from the convention that NAME_ writes to its first argument, and from a table of the rest.
 */
#ifndef PARSER_MODEL_OP_SCHEMAS_H
#define PARSER_MODEL_OP_SCHEMAS_H

#include <stdbool.h>
#include <stdint.h>

/* Whether the name is NAMESPACE::NAME, as those of all registered operators are. */
bool is_operator_name(const char *name);

/* A bit for each of the first 64 arguments. The signature has the letters of decode/torch_tensors.h. */
uint64_t written_arguments(const char *name, const char *signature);

#endif
