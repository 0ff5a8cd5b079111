/* Numbers as people and spreadsheets write them: either decimal mark, grouped digits, exponents, percent signs. */
#ifndef PARSER_IMPORT_NUMERAL_H
#define PARSER_IMPORT_NUMERAL_H

#include <stdbool.h>
#include <stdint.h>

/* The value is digits * 10^exponent, so a time since 1970 keeps its nanoseconds. */
struct numeral {
    uint64_t digits;
    int exponent;
    bool negative;
    char mark; /* the decimal mark that the text has or implies, or 0 */
};

enum numeral_status {
    NUMERAL_GOOD,
    NUMERAL_BAD,
    NUMERAL_AMBIGUOUS, /* such as 1,234; `mark` is the character in doubt */
};

/* `mark` settles an ambiguous text: it is the file's decimal mark, or 0 if that is not known. */
enum numeral_status numeral_parse(const char *text, char mark, struct numeral *numeral);
/* The value times `factor`, rounded. False if that does not fit. */
bool numeral_integer(const struct numeral *numeral, uint64_t factor, int64_t *value);
double numeral_real(const struct numeral *numeral);

#endif
