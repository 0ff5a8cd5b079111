/* The side records with which the host describes a launch, each hung on the call that it was made in. */
#ifndef PARSER_MODEL_NOTES_H
#define PARSER_MODEL_NOTES_H

#include "parser/decode/host.h"
#include "parser/model/call_tree.h"
#include "parser/model/load.h"

/* The first four name an operator, and at level 0 the first of them that a call has gives its name. */
enum note_kind {
    NOTE_OPERATOR,          /* value: in `operators` */
    NOTE_ATTRIBUTES,        /* a string */
    NOTE_TENSORS,           /* in `tensor_lists` */
    NOTE_CONTEXTS,          /* in `context_lists` */
    NOTE_COLLECTIVE,        /* in `collectives` */
    NOTE_TRANSFER_CONTEXTS, /* the first id of a range, with the last above it */
    NOTE_TRANSFER,          /* in `transfers` */
    NOTE_KINDS,
};

struct note {
    uint64_t tick;
    union {
        uint32_t thread;   /* until it is hung on a call */
        uint32_t previous; /* then: the call's note before it, or NO_INDEX */
    };
    uint32_t value; /* for the first four kinds, in `named` */
};

struct operator_note {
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

struct notes {
    struct load *load;
    struct call_chains chains;
    struct note_list {
        ARRAY(struct note) all;
        uint32_t *last_of_call; /* NULL if there are none */
    } kinds[NOTE_KINDS];
    ARRAY(struct named {
        string_id name;
        uint32_t value;
    })
    named;
    ARRAY(struct operator_note) operators;
    ARRAY(struct tensor_link) tensor_lists;
    ARRAY(struct context_link) context_lists;
    ARRAY(struct collective_record) collectives;
    ARRAY(struct transfer_record) transfers;
    struct set named_index, operator_index, tensor_index, context_index;
};

/* Starts with `load` set. */
int notes_read(struct notes *notes);
void notes_free(struct notes *notes);

/* The last note of a call, which may be NO_INDEX; NULL if it has none. */
static inline const struct note *last_note(const struct notes *notes, enum note_kind kind, uint32_t call)
{
    const struct note_list *list = &notes->kinds[kind];
    return list->last_of_call && call != NO_INDEX && list->last_of_call[call] != NO_INDEX
               ? &list->all.at[list->last_of_call[call]]
               : NULL;
}

static inline const struct note *previous_note(const struct notes *notes, enum note_kind kind, const struct note *note)
{
    return note->previous == NO_INDEX ? NULL : &notes->kinds[kind].all.at[note->previous];
}

#endif
