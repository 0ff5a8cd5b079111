#include "parser/table/json.h"

#include <stdlib.h>

json_t *string_json(const char *bytes, size_t length)
{
    struct text valid = {0};
    text_add_escaped(&valid, bytes, length, ESCAPE_NONE);
    json_t *value = valid.failed ? NULL : json_stringn(valid.bytes, valid.length);
    text_free(&valid);
    return value;
}

json_t *short_string_json(const char *text, size_t most_bytes)
{
    if (!text)
        return json_string("");
    size_t length = strnlen(text, most_bytes);
    if (!text[length])
        return string_json(text, length);
    while (length && is_utf8_continuation(text[length]))
        length--;
    json_t *start = string_json(text, length);
    json_t *value = json_pack("s+", json_string_value(start), "\u2026");
    json_decref(start);
    return value;
}

int outputs_write_json(struct outputs *outputs, const char *name, json_t *value, size_t flags)
{
    char *text = json_dumps(value, flags);
    json_decref(value);
    if (!text)
        return error_no_memory(outputs->error);
    size_t length = strlen(text);
    if (flags & JSON_MAX_INDENT)
        text[length++] = '\n'; /* in place of the NUL */
    int result = outputs_write_bytes(outputs, name, text, length);
    free(text);
    return result;
}

static void write_number(struct text *out, const struct column *column, union value value)
{
    char text[2 * NUMBER_BYTES];
    if (column_is_real(column))
        *put_real_places(text, value.real, 4) = 0;
    else if (column->kind == COLUMN_TIME)
        *put_thousandths(text, value.whole, THREE_DECIMALS) = 0;
    else
        *put_int(text, value.whole) = 0;
    text_add(out, text);
}

void json_write_string(struct text *out, const char *string, size_t most_bytes)
{
    size_t length = strnlen(string, most_bytes);
    while (length && (string[length] & 0xc0) == 0x80)
        length--;
    text_add(out, "\"");
    for (const char *end = string + length, *bracket; string < end; string = bracket + (bracket < end)) {
        bracket = memchr(string, '<', (size_t)(end - string));
        bracket = bracket ? bracket : end;
        text_add_escaped(out, string, (size_t)(bracket - string), ESCAPE_JSON);
        if (bracket < end)
            text_add(out, "\\u003c");
    }
    text_add(out, *string ? "\u2026\"" : "\"");
}

void json_write_value(struct text *out, const struct column *column, union value value, size_t most_bytes)
{
    if (!value_is_known(column, value))
        text_add(out, "\"N/A\"");
    else if (column->kind == COLUMN_TEXT)
        json_write_string(out, value.text, most_bytes);
    else
        write_number(out, column, value);
}
