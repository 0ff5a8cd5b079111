/*
 * The dictionaries of strings, type names and data formats. They live as long as the process, because components
 * register a name once and every later capture needs it. Looking up takes no lock.
 */
#ifndef COLLECTOR_NAMES_H
#define COLLECTOR_NAMES_H

#include <stddef.h>
#include <stdint.h>

enum dictionary { DICTIONARY_STRINGS, DICTIONARY_TYPES, DICTIONARY_FORMATS, DICTIONARY_COUNT };

struct name {
    struct name *_Atomic next; /* in the order of registration */
    uint64_t key;
    struct route *routes[2][2]; /* for the gatherer: where records of this type go */
    char text[];
};

static inline uint64_t type_key(uint16_t level, uint32_t type)
{
    return (uint64_t)level << 32 | type;
}

/* The id that CANN gives a string. */
uint64_t string_hash(const char *text, size_t length);
/* Enters the string, and returns its id. */
uint64_t names_intern(const char *text, size_t length);
/* A later text for a key replaces the earlier one. Without memory, the type's records go to a file named invalid. */
void names_set(enum dictionary dictionary, uint64_t key, const char *text);
/* Enters the record types that no component names. */
void names_add_builtin_types(void);

struct name *names_find(enum dictionary dictionary, uint64_t key);
/* The entry registered after `name`, or the first one if that is NULL. */
const struct name *names_after(enum dictionary dictionary, const struct name *name);

/* Around fork. */
void names_lock(void);
void names_unlock(void);

#endif
