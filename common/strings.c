#include "common/strings.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_CHUNK_BYTES = 32 << 10, LARGEST_CHUNK_BYTES = 16 << 20 };

int strings_init(struct strings *strings, struct store *store)
{
    *strings = (struct strings){.store = store};
    intern(strings, "N/A");
    return strings->all.count ? 0 : -1;
}

/* Room for a text and its NUL at free_bytes. */
static char *make_room(struct strings *strings, size_t length)
{
    if (length >= strings->free_count) {
        size_t bytes = length + MIN(FIRST_CHUNK_BYTES + 16 * strings->all.count, LARGEST_CHUNK_BYTES);
        char *chunk = store_alloc(strings->store, bytes + STRING_PADDING, 1);
        if (!chunk)
            return NULL;
        strings->free_bytes = chunk;
        strings->free_count = bytes;
    }
    return strings->free_bytes;
}

string_id intern_bytes(struct strings *strings, const char *bytes, size_t length)
{
    struct set *index = &strings->index;
    if (strings->all.count >= index->mask / 2 && set_grow(strings->store, index))
        return UNKNOWN_TEXT;
    uint32_t hash = (uint32_t)hash_bytes(bytes, length);
    size_t i = hash & index->mask;
    for (; index->entries[i].number; i = (i + 1) & index->mask) {
        if (index->entries[i].hash != hash)
            continue;
        const struct string *known = &strings->all.at[index->entries[i].number - 1];
        if (known->length == length && memcmp(known->bytes, bytes, length) == 0)
            return index->entries[i].number - 1;
    }
    char *copy = make_room(strings, length);
    if (!copy || array_add(strings->store, &strings->all, (struct string){.bytes = copy, .length = (uint32_t)length}))
        return UNKNOWN_TEXT;
    memmove(copy, bytes, length);
    copy[length] = '\0';
    strings->free_bytes += length + 1;
    strings->free_count -= length + 1;
    index->entries[i] = (struct set_entry){.hash = hash, .number = (uint32_t)strings->all.count};
    return (string_id)strings->all.count - 1;
}

string_id intern(struct strings *strings, const char *text)
{
    return intern_bytes(strings, text, strlen(text));
}

/* Formats where a new string would go, so that keeping it costs no copy. */
string_id intern_printf(struct strings *strings, const char *format, ...)
{
    for (size_t length = 0;;) {
        if (!make_room(strings, length))
            return UNKNOWN_TEXT;
        va_list arguments;
        va_start(arguments, format);
        length = (size_t)vsnprintf(strings->free_bytes, strings->free_count, format, arguments);
        va_end(arguments);
        if (length < strings->free_count)
            return intern_bytes(strings, strings->free_bytes, length);
    }
}
