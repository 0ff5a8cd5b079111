#include "parser/table/escape.h"

#include <csv.h>

/* Only bytes below 0x80 need escaping, and those are never part of a longer character. */
static char *put_json(char *cursor, const char *bytes, size_t length)
{
    const char *run = bytes, *end = bytes + length;
    for (; bytes < end; bytes++) {
        unsigned char byte = (unsigned char)*bytes;
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        cursor = utf8_repair(cursor, run, (size_t)(bytes - run), UTF8_REPLACEMENT);
        cursor += sprintf(cursor, byte < ' ' ? "\\u%04x" : "\\%c", byte);
        run = bytes + 1;
    }
    return utf8_repair(cursor, run, (size_t)(end - run), UTF8_REPLACEMENT);
}

char *put_escaped(char *cursor, const char *bytes, size_t length, enum escape escape)
{
    if (escape == ESCAPE_JSON)
        return put_json(cursor, bytes, length);
    if (escape == ESCAPE_NONE)
        return utf8_repair(cursor, bytes, length, UTF8_REPLACEMENT);
    /* The field is made in the upper half of its room, and quoted into the lower. */
    char *field = cursor + ESCAPED_BYTES(length) / 2;
    char *text = field + 1; /* after room for an apostrophe */
    char *end = utf8_repair(text, bytes, length, UTF8_REPLACEMENT);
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
