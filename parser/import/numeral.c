#include "parser/import/numeral.h"

#include <string.h>

#include "common/text.h"

enum { GROUP_DIGITS = 3, LARGEST_EXPONENT = 400 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The length of a mark that can only group digits: an apostrophe, or a space of one of three widths. */
static size_t spacer_length(const char *text)
{
    static const char *const spacers[] = {" ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < sizeof spacers / sizeof *spacers; i++)
        if (*text == *spacers[i] && starts_with(text, spacers[i]))
            return strlen(spacers[i]);
    return 0;
}

/* Sets numeral->mark to the decimal mark, from the points and commas of the text. */
static enum numeral_status find_mark(const char *text, char known, struct numeral *numeral)
{
    const char *first = strpbrk(text, ".,"), *last = first;
    if (!first)
        return NUMERAL_GOOD;
    for (const char *next; (next = strpbrk(last + 1, ".,"));)
        last = next;
    numeral->mark = *last;
    if (first != last) {
        if (*first == *last)
            numeral->mark = *last == '.' ? ',' : '.';
        return NUMERAL_GOOD;
    }
    bool may_group = last > text && last - text <= GROUP_DIGITS && *text != '0' &&
                     strspn(last + 1, "0123456789") == GROUP_DIGITS && !last[1 + GROUP_DIGITS];
    if (!may_group)
        return NUMERAL_GOOD;
    if (!known)
        return NUMERAL_AMBIGUOUS;
    numeral->mark = known;
    return NUMERAL_GOOD;
}

/* Takes a run of digits, and returns their number. Those that no longer fit are dropped. */
static size_t take_digits(const char **cursor, bool is_fraction, struct numeral *numeral)
{
    const char *start = *cursor;
    for (; is_digit(**cursor); ++*cursor) {
        bool fits = numeral->digits < UINT64_MAX / 10;
        if (fits)
            numeral->digits = numeral->digits * 10 + (uint64_t)(**cursor - '0');
        if (fits == is_fraction && numeral->exponent > -LARGEST_EXPONENT && numeral->exponent < LARGEST_EXPONENT)
            numeral->exponent += is_fraction ? -1 : 1;
    }
    return (size_t)(*cursor - start);
}

static bool take_suffix(const char *text, struct numeral *numeral)
{
    if (*text == 'e' || *text == 'E') {
        bool negative = text[1] == '-';
        uint64_t power;
        if (!parse_u64(text + 1 + (negative || text[1] == '+'), &power) || power > LARGEST_EXPONENT)
            return false;
        numeral->exponent += negative ? -(int)power : (int)power;
        return true;
    }
    if (*text && strcmp(text + spacer_length(text), "%") == 0) {
        numeral->exponent -= 2;
        return true;
    }
    return !*text;
}

enum numeral_status numeral_parse(const char *text, char mark, struct numeral *numeral)
{
    *numeral = (struct numeral){.negative = *text == '-'};
    text += *text == '-' || *text == '+';
    if (find_mark(text, mark, numeral) == NUMERAL_AMBIGUOUS)
        return NUMERAL_AMBIGUOUS;
    size_t count = take_digits(&text, false, numeral);
    while (count && count <= GROUP_DIGITS && *text && *text != numeral->mark) {
        size_t length = *text == '.' || *text == ',' ? 1 : spacer_length(text);
        if (!length || !is_digit(text[length]))
            break;
        text += length;
        if (take_digits(&text, false, numeral) != GROUP_DIGITS)
            return NUMERAL_BAD;
    }
    if (*text && *text == numeral->mark) {
        text++;
        count += take_digits(&text, true, numeral);
    }
    return count && take_suffix(text, numeral) ? NUMERAL_GOOD : NUMERAL_BAD;
}

bool numeral_integer(const struct numeral *numeral, uint64_t factor, int64_t *value)
{
    __uint128_t size = (__uint128_t)numeral->digits * factor;
    for (int i = 0; i < numeral->exponent && size <= INT64_MAX; i++)
        size *= 10;
    for (int i = numeral->exponent; i < 0 && size; i++)
        size = (size + (i == -1 ? 5 : 0)) / 10;
    *value = numeral->negative ? -(int64_t)(size & INT64_MAX) : (int64_t)(size & INT64_MAX);
    return size <= INT64_MAX;
}

double numeral_real(const struct numeral *numeral)
{
    double scale = 1;
    for (int i = 0; i < numeral->exponent || i < -numeral->exponent; i++)
        scale *= 10;
    double size = numeral->exponent < 0 ? (double)numeral->digits / scale : (double)numeral->digits * scale;
    return numeral->negative ? -size : size;
}
