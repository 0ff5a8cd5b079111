#include "parser/table/escape.h"

#include <csv.h>

static char *put_json_byte(char *cursor, unsigned char byte)
{
    if (byte < ' ')
        return cursor + sprintf(cursor, "\\u%04x", byte);
    if (byte == '"' || byte == '\\')
        *cursor++ = '\\';
    *cursor++ = (char)byte;
    return cursor;
}

static char *put_valid(char *cursor, const char *bytes, size_t length, bool as_json)
{
    for (size_t i = 0, size; i < length; i += MAX(size, 1)) {
        size = utf8_length(bytes + i, length - i);
        if (size == 1 && as_json)
            cursor = put_json_byte(cursor, (unsigned char)bytes[i]);
        else
            cursor = size ? mempcpy(cursor, bytes + i, size) : stpcpy(cursor, "\xef\xbf\xbd");
    }
    return cursor;
}

char *put_escaped(char *cursor, const char *bytes, size_t length, enum escape escape)
{
    if (escape == ESCAPE_JSON || escape == ESCAPE_NONE)
        return put_valid(cursor, bytes, length, escape == ESCAPE_JSON);
    /* The field is made in the upper half of its room, and quoted into the lower. */
    char *field = cursor + ESCAPED_BYTES(length) / 2, *text = field + 1, *end = put_valid(text, bytes, length, false);
    *end = '\0';
    if (escape == ESCAPE_SPREADSHEET && looks_like_formula(text))
        *--text = '\'';
    size_t size = (size_t)(end - text);
    if (strcspn(text, ",\"\r\n") == size)
        return (char *)memmove(cursor, text, size) + size;
    return cursor + csv_write(cursor, (size_t)(field - cursor), text, size);
}

void text_add_escaped(struct text *text, const char *bytes, size_t length, enum escape escape)
{
    char *start = text_reserve(text, ESCAPED_BYTES(length));
    if (!start)
        return;
    char *end = put_escaped(start, bytes, length, escape);
    *end = '\0';
    text->length += (size_t)(end - start);
}

static bool is_plain(struct string string)
{
    bool plain = !looks_like_formula(string.bytes);
    for (uint32_t i = 0; i < string.length; i++) {
        unsigned char byte = (unsigned char)string.bytes[i];
        plain &= byte >= ' ' && byte < 0x80 && byte != '"' && byte != ',' && byte != '\\';
    }
    return plain;
}

const struct string *escape_all(const struct strings *strings, enum escape escape)
{
    struct string *escaped = store_alloc(strings->store, strings->all.count, sizeof *escaped);
    struct strings copies;
    struct text scratch = {0};
    if (!escaped || strings_init(&copies, strings->store))
        return NULL;
    for (size_t id = 0; id < strings->all.count; id++) {
        struct string string = strings->all.at[id];
        escaped[id] = string;
        if (is_plain(string))
            continue;
        scratch.length = 0;
        text_add_escaped(&scratch, string.bytes, string.length, escape);
        string_id copy = intern_bytes(&copies, text_string(&scratch), scratch.length);
        escaped[id] = copies.all.at[copy];
    }
    struct error ignored;
    bool failed = scratch.failed || store_failure(strings->store, &ignored);
    text_free(&scratch);
    array_free(strings->store, &copies.all);
    set_free(strings->store, &copies.index);
    return failed ? NULL : escaped;
}
