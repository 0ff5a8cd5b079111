/*
 * JSON that grows with the input, as compact text in a store. jansson's tree takes ten times the text's size and lies
 * outside the memory limit, so only single values go through it.
 */
#ifndef PARSER_TABLE_LONG_JSON_H
#define PARSER_TABLE_LONG_JSON_H

#include "parser/table/json.h"

/* Starts with `store` set. After a failure the functions do nothing: check `failed` once, at the end. */
struct long_json {
    struct store *store;
    ARRAY(char) text;
    bool needs_comma, failed;
};

/* Text around or between documents, as it is. */
void long_json_append(struct long_json *json, const char *bytes, size_t length);

/* Below, `key` needs no escaping, and is NULL outside an object. A bracket is one of an array or of an object. */
void long_json_open(struct long_json *json, const char *key, char bracket);
void long_json_close(struct long_json *json, char bracket);
void long_json_number(struct long_json *json, const char *key, int64_t number);
/* Takes the value; NULL is a failure. A < is escaped, so that the text may stand in a page's script element. */
void long_json_value(struct long_json *json, const char *key, json_t *value);

#endif
