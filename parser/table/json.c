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

/* With the decimals that it has in CSV. */
static json_t *rounded_real_json(double value)
{
    double scale = pow(10, STORED_REAL_PLACES);
    double whole = trunc(value);
    return json_real(whole + round((value - whole) * scale) / scale);
}

json_t *value_json(const struct column *column, union value value, size_t most_bytes)
{
    const uint64_t exact_below_ns = 1000000000000000; /* 15 digits, which are 11 days */
    char digits[NUMBER_BYTES];
    if (!value_is_known(column, value))
        return json_string("N/A");
    if (column->flags & COLUMN_OBJECT)
        return json_loads(value.text, 0, NULL);
    if (column->kind == COLUMN_TEXT)
        return short_string_json(value.text, most_bytes);
    if (column_is_real(column))
        return rounded_real_json(value.real);
    if (column->kind == COLUMN_INSTANT)
        return json_stringn(digits, (size_t)(put_thousandths(digits, value.whole, THREE_DECIMALS) - digits));
    if (column->kind != COLUMN_TIME)
        return json_integer(value.whole);
    if (magnitude(value.whole) < exact_below_ns)
        return json_real((double)value.whole / 1000);
    return json_integer(value.whole / 1000);
}

void list_append(json_t **list, json_t *value)
{
    if (json_array_append_new(*list, value)) {
        json_decref(*list);
        *list = NULL;
    }
}

void member_set(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value)) {
        json_decref(*object);
        *object = NULL;
    }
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
