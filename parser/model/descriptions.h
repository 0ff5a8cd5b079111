/* The side records with which the host describes a launch, each hung on the call that it was made in. */
#ifndef PARSER_MODEL_DESCRIPTIONS_H
#define PARSER_MODEL_DESCRIPTIONS_H

#include "parser/decode/host.h"
#include "parser/model/call_tree.h"
#include "parser/model/load.h"

/* The first four name an operator, and at level 0 the first of them that a call has gives its name. */
enum description_kind {
    DESCRIBES_OPERATOR,          /* value: in `operators` */
    DESCRIBES_ATTRIBUTES,        /* a string */
    DESCRIBES_TENSORS,           /* in `tensor_lists` */
    DESCRIBES_CONTEXTS,          /* in `context_lists` */
    DESCRIBES_COLLECTIVE,        /* in `collectives` */
    DESCRIBES_TRANSFER_CONTEXTS, /* the first id of a range, with the last above it */
    DESCRIBES_TRANSFER,          /* in `transfers` */
    DESCRIPTION_KINDS,
};

struct description {
    uint64_t tick;
    union {
        uint32_t thread;   /* until it is hung on a call */
        uint32_t previous; /* then: the call's description before it, or NO_INDEX */
    };
    uint32_t value; /* for the first four kinds, in `named` */
};

struct operator_description {
    string_id type;
    uint32_t core_type, blocks, mix_blocks, hf32, is_static;
};

/* Lists are chains of interned links, so that equal lists have one index. NO_INDEX is the empty list. */
struct tensor_link {
    uint32_t previous, count;
    struct tensor tensors[TENSORS_PER_RECORD];
};
struct context_link {
    uint32_t next, context;
};

struct descriptions {
    struct load *load;
    struct call_chains chains;
    struct description_list {
        ARRAY(struct description) all;
        uint64_t outside;       /* how many of the collection lie in no call */
        uint32_t *last_of_call; /* NULL if there are none */
    } kinds[DESCRIPTION_KINDS];
    ARRAY(struct named {
        string_id name;
        uint32_t value;
    })
    named;
    ARRAY(struct operator_description) operators;
    ARRAY(struct tensor_link) tensor_lists;
    ARRAY(struct context_link) context_lists;
    ARRAY(struct collective_record) collectives;
    ARRAY(struct transfer_record) transfers;
    struct set named_index, operator_index, tensor_index, context_index;
};

/* Starts with `load` set. */
int descriptions_read(struct descriptions *descriptions);
void descriptions_free(struct descriptions *descriptions);

/* The last description of a call, which may be NO_INDEX; NULL if it has none. */
static inline const struct description *last_description(const struct descriptions *descriptions,
                                                         enum description_kind kind, uint32_t call)
{
    const struct description_list *list = &descriptions->kinds[kind];
    if (list->last_of_call && call != NO_INDEX && list->last_of_call[call] != NO_INDEX)
        return &list->all.at[list->last_of_call[call]];
    return NULL;
}

static inline const struct description *previous_description(const struct descriptions *descriptions,
                                                             enum description_kind kind,
                                                             const struct description *description)
{
    return description->previous == NO_INDEX ? NULL : &descriptions->kinds[kind].all.at[description->previous];
}

#endif
