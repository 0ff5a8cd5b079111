/* Small JSON, which jansson writes: users' bytes as strings, and tables as values. NULL is always a lack of memory. */
#ifndef PARSER_TABLE_JSON_H
#define PARSER_TABLE_JSON_H

#include <jansson.h>

#include "parser/table/table.h"

/* Any bytes as a string. */
json_t *string_json(const char *bytes, size_t length);
/* The same, cut after about `most_bytes`, where it then ends in an ellipsis. NULL gives an empty string. */
json_t *short_string_json(const char *text, size_t most_bytes);

/*
 * A table's value; an unknown is "N/A". A time is in microseconds, and keeps its three decimals if the document is
 * written with JSON_VALUE_DIGITS. An instant is a string, since a double would round it.
 */
json_t *value_json(const struct column *column, union value value, size_t most_bytes);
#define JSON_VALUE_DIGITS JSON_REAL_PRECISION(15)

/*
 * Both take the value. If that is NULL or cannot be added, the container is freed and becomes NULL, and further calls
 * only free their values. So a document is checked once, when it is whole.
 */
void list_append(json_t **list, json_t *value);
void member_set(json_t **object, const char *key, json_t *value);

/* Takes the value, which may be NULL, and writes it with jansson's `flags`. With JSON_INDENT the file ends a line. */
int outputs_write_json(struct outputs *outputs, const char *name, json_t *value, size_t flags);

#endif
