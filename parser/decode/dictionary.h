/* The two dictionaries of a capture, which give names to the hashes and type numbers in host records. */
#ifndef PARSER_DECODE_DICTIONARY_H
#define PARSER_DECODE_DICTIONARY_H

#include "common/strings.h"
#include "parser/capture/reader.h"

struct dictionary {
    struct strings *strings;
    struct map names, types;
    struct map levels; /* those that have a type */
    uint64_t unknown_names, first_unknown;
};

/* Adds the lines of a source, which may be NULL. */
int dictionary_read_names(struct dictionary *dictionary, struct source *source);
int dictionary_read_types(struct dictionary *dictionary, struct source *source);

/* A missing entry resolves to its number in decimal. These intern strings, so they belong to one thread. */
string_id dictionary_name(struct dictionary *dictionary, uint64_t hash);
string_id dictionary_type(struct dictionary *dictionary, uint32_t level, uint32_t type);
/* NO_INDEX if the hash has no entry. */
string_id dictionary_find(const struct dictionary *dictionary, uint64_t hash);

/* Enters the hashes that had no entry in the ledger. */
void dictionary_report(const struct dictionary *dictionary, struct ledger *ledger);

/* Warns if a spreadsheet would run this name from a table. */
void check_formula(struct reader *reader, const char *name);

#endif
