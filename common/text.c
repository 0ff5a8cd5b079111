#include "common/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/bytes.h"

char *text_reserve(struct text *text, size_t extra)
{
    if (text->failed)
        return NULL;
    if (extra >= text->capacity - text->length) {
        size_t capacity = MAX(text->length + extra + 1, text->capacity * 2);
        char *bytes = extra < SIZE_MAX / 2 ? realloc(text->bytes, capacity) : NULL;
        if (!bytes) {
            text->failed = true;
            return NULL;
        }
        text->bytes = bytes;
        text->capacity = capacity;
    }
    return text->bytes + text->length;
}

void text_append(struct text *text, const void *bytes, size_t length)
{
    char *end = text_reserve(text, length);
    if (!end)
        return;
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
    text->length += length;
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

int text_format(char *buffer, size_t size, const char *format, va_list arguments)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), usual = uselocale(plain);
    int length = vsnprintf(buffer, size, format, arguments);
    uselocale(usual);
    if (plain)
        freelocale(plain);
    return length;
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = text_format(NULL, 0, format, arguments);
    va_end(arguments);
    char *end = length < 0 ? NULL : text_reserve(text, (size_t)length);
    if (!end) {
        text->failed = true;
        return;
    }
    va_start(arguments, format);
    text->length += (size_t)text_format(end, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void text_free(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && memcmp(string + length - tail, suffix, tail) == 0;
}

size_t utf8_length(const char *bytes, size_t available)
{
    /* The well-formed sequences. The second byte's range rules out overlong forms, surrogates and all past U+10FFFF. */
    static const struct form {
        unsigned char last_lead, length, least_second, most_second;
    } forms[] = {
        {0xc1, 0, 0, 0},       {0xdf, 2, 0x80, 0xbf}, {0xe0, 3, 0xa0, 0xbf}, {0xec, 3, 0x80, 0xbf},
        {0xed, 3, 0x80, 0x9f}, {0xef, 3, 0x80, 0xbf}, {0xf0, 4, 0x90, 0xbf}, {0xf3, 4, 0x80, 0xbf},
        {0xf4, 4, 0x80, 0x8f}, {0xff, 0, 0, 0},
    };
    const unsigned char *b = (const unsigned char *)bytes;
    if (b[0] < 0x80)
        return 1;
    const struct form *form = forms;
    while (b[0] > form->last_lead)
        form++;
    if (!form->length || form->length > available || b[1] < form->least_second || b[1] > form->most_second)
        return 0;
    for (size_t i = 2; i < form->length; i++)
        if (b[i] < 0x80 || b[i] > 0xbf)
            return 0;
    return form->length;
}

char *utf8_repair(char *out, const char *bytes, size_t length, const char *replacement)
{
    const char *end = bytes + length;
    /* Nearly every name is all ASCII, which is copied a word at a time. */
    for (uint64_t word; end - bytes >= (ptrdiff_t)sizeof word; bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
        out = mempcpy(out, &word, sizeof word);
    }
    while (bytes < end) {
        size_t size = utf8_length(bytes, (size_t)(end - bytes));
        if (!size) {
            out = mempcpy(out, replacement, strlen(replacement));
            bytes++;
        }
        while (size--)
            *out++ = *bytes++;
    }
    return out;
}

size_t byte_order_mark(const char *text)
{
    return starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

void make_printable(char *text)
{
    utf8_repair(text, text, strlen(text), "?");
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (c[0] == 0xc2 && c[1] < 0xa0) /* U+0080 to U+009F, the controls of two bytes */
            memset(c, '?', 2);
        else if (*c < ' ' || *c == 0x7f)
            *c = '?';
    }
}

bool looks_like_formula(const char *text)
{
    const char *first = text + strspn(text, " \n");
    return *first && strchr("=+-@\t\r", *first);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool push_digit(uint64_t *value, char digit)
{
    return !__builtin_mul_overflow(*value, 10, value) && !__builtin_add_overflow(*value, digit - '0', value);
}

bool scan_u64(const char **cursor, uint64_t *value)
{
    const char *c = *cursor;
    uint64_t sum = 0;
    for (; is_digit(*c); c++)
        if (!push_digit(&sum, *c))
            return false;
    if (c == *cursor)
        return false;
    *cursor = c;
    *value = sum;
    return true;
}

bool parse_u64(const char *string, uint64_t *value)
{
    return scan_u64(&string, value) && !*string;
}

bool parse_fixed(const char *string, int decimals, uint64_t *value)
{
    if (!scan_u64(&string, value))
        return false;
    if (*string == '.')
        string++;
    for (int i = 0; i < decimals; i++) {
        char digit = '0';
        if (is_digit(*string))
            digit = *string++;
        if (!push_digit(value, digit))
            return false;
    }
    if (is_digit(*string) && *string >= '5' && ++*value == 0)
        return false;
    while (is_digit(*string))
        string++;
    return !*string;
}

enum { LONGEST_SUGGESTED = 63 };

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_SUGGESTED + 1], width = strnlen(b, LONGEST_SUGGESTED);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < width; j++) {
            size_t replace = diagonal + ((a[i] | 0x20) != (b[j] | 0x20));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, MIN(row[j], diagonal) + 1);
        }
    }
    return row[width];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t distance = edit_distance(suggestion->typed, word);
    if (distance <= 1 + strlen(word) / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
