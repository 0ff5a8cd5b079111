/* The runs of kernels that we know by name, and how to find one. */
#ifndef PARSER_ANALYSIS_FUSION_PATTERNS_H
#define PARSER_ANALYSIS_FUSION_PATTERNS_H

#include "parser/model/op_roles.h"

enum remedy {
    REMEDY_FUSE,  /* one kernel does the same */
    REMEDY_HOIST, /* its result is the same in every layer, so once is enough */
};

struct known_run {
    const char *name;  /* stable: programs depend on it */
    const char *title; /* in a sentence */
    const char *call;  /* that replaces it; may be NULL */
    const char *action;
    enum remedy remedy;
    bool takes_cast;        /* it computes in 32 bits, so a cast just before it is part of it */
    bool needs_split_cores; /* the fused kernel exists only for chips with separate vector cores */
    const char *variants[5];
};

/* What a kernel can stand for in a pattern: bits of the words in fusion_patterns.c. */
typedef uint64_t word_set;
word_set words_of(const struct model *model, const struct op *op);
bool words_are_layout(word_set words);
bool words_are_cast(word_set words);

enum { MOST_VARIANTS = 32, MOST_ELEMENTS = 12, LONGEST_RUN = 32 };

struct patterns {
    struct pattern {
        const struct known_run *known;
        word_set first_words;
        size_t count;
        struct element {
            word_set words;
            bool is_optional, is_passed;
        } elements[MOST_ELEMENTS];
    } all[MOST_VARIANTS];
    size_t count;
    word_set first_words;
};
void patterns_make(struct patterns *patterns, bool has_split_cores);

struct match {
    const struct known_run *known; /* NULL if nothing matches */
    uint32_t length;
    uint32_t passed; /* a bit for each kernel that stands within the run and is no part of it */
};
/* The longest known run at the beginning of `count` kernels. */
struct match patterns_match(const struct patterns *patterns, const word_set *words_of_symbol, const uint32_t *symbols,
                            uint32_t count);

#endif
