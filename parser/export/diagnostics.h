/* The ledger for programs, as diagnostics.json, and for people. */
#ifndef PARSER_EXPORT_DIAGNOSTICS_H
#define PARSER_EXPORT_DIAGNOSTICS_H

#include "parser/model/model.h"

#define DIAGNOSTICS_FILE "diagnostics.json"

/* NULL without memory. */
json_t *diagnostics_json(const struct model *model);

/* One line a finding, each beginning with `indent`: only the damage, or the warnings too. */
void diagnostics_findings(const struct model *model, bool with_warnings, const char *indent, struct text *text);
/* The balance of every stream, as a table. */
void diagnostics_streams(const struct model *model, struct text *text);

#endif
