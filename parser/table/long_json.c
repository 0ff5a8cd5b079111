#include "parser/table/long_json.h"

static void put(struct long_json *json, const char *bytes, size_t length)
{
    json->failed = json->failed || array_reserve(json->store, &json->text, json->text.count + length);
    if (json->failed || !length)
        return;
    memcpy(json->text.at + json->text.count, bytes, length);
    json->text.count += length;
}

static void put_text(struct long_json *json, const char *text)
{
    put(json, text, strlen(text));
}

static void begin_value(struct long_json *json, const char *key)
{
    if (json->needs_comma)
        put_text(json, ",");
    json->needs_comma = true;
    if (!key)
        return;
    put_text(json, "\"");
    put_text(json, key);
    put_text(json, "\":");
}

void long_json_append(struct long_json *json, const char *bytes, size_t length)
{
    put(json, bytes, length);
    json->needs_comma = false;
}

void long_json_open(struct long_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    long_json_append(json, &bracket, 1);
}

void long_json_close(struct long_json *json, char bracket)
{
    put(json, &bracket, 1);
    json->needs_comma = true;
}

void long_json_number(struct long_json *json, const char *key, int64_t number)
{
    char digits[NUMBER_BYTES];
    begin_value(json, key);
    put(json, digits, (size_t)(put_int(digits, number) - digits));
}

/* JSON has a < only inside a string. */
static int put_dumped(const char *bytes, size_t length, void *context)
{
    struct long_json *json = context;
    const char *end = bytes + length, *bracket;
    while ((bracket = memchr(bytes, '<', (size_t)(end - bytes)))) {
        put(json, bytes, (size_t)(bracket - bytes));
        put_text(json, "\\u003c");
        bytes = bracket + 1;
    }
    put(json, bytes, (size_t)(end - bytes));
    return json->failed ? -1 : 0;
}

void long_json_value(struct long_json *json, const char *key, json_t *value)
{
    begin_value(json, key);
    if (json_dump_callback(value, put_dumped, json, JSON_COMPACT | JSON_ENCODE_ANY | JSON_VALUE_DIGITS))
        json->failed = true;
    json_decref(value);
}
