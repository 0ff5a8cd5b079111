#include "collector/names.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/layout.h"
#include "common/map.h"

enum { FIRST_SLOTS = 1024 };

/* An outgrown table is kept, since a reader may still be in it. */
struct table {
    struct table *outgrown;
    size_t mask;
    struct name *_Atomic slots[];
};

static struct entries {
    struct table *_Atomic table;
    struct name *_Atomic first, *last;
    size_t count;
} dictionaries[DICTIONARY_COUNT];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void names_lock(void)
{
    pthread_mutex_lock(&lock);
}

void names_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

uint64_t string_hash(const char *text, size_t length)
{
    if (!text || !length)
        return UINT64_MAX;
    uint32_t high = 0, low = 0;
    /* Plain char on purpose: CANN's ids of non-ASCII text differ between x86-64 and aarch64. */
    for (size_t i = 0; i < length; i++) {
        high = high * 29 + (uint32_t)text[i];
        low = low * 131 + (uint32_t)text[i];
    }
    return (uint64_t)high << 32 | low;
}

/* Finds the key's entry, or else the free slot for it. */
static struct name *probe(struct table *table, uint64_t key, size_t *slot)
{
    for (*slot = hash_mix(key) & table->mask;; *slot = (*slot + 1) & table->mask) {
        struct name *name = atomic_load_explicit(&table->slots[*slot], memory_order_acquire);
        if (!name || name->key == key)
            return name;
    }
}

struct name *names_find(enum dictionary dictionary, uint64_t key)
{
    struct table *table = atomic_load_explicit(&dictionaries[dictionary].table, memory_order_acquire);
    size_t slot;
    if (!table)
        return NULL;
    return probe(table, key, &slot);
}

const struct name *names_after(enum dictionary dictionary, const struct name *name)
{
    return name ? name->next : dictionaries[dictionary].first;
}

static void place(struct table *table, struct name *name)
{
    size_t slot;
    probe(table, name->key, &slot);
    table->slots[slot] = name;
}

static struct table *table_with_room(struct entries *entries)
{
    struct table *old = entries->table;
    if (old && entries->count < old->mask / 2)
        return old;
    size_t slots = old ? 2 * (old->mask + 1) : FIRST_SLOTS;
    struct table *table = calloc(1, sizeof *table + slots * sizeof *table->slots);
    if (!table)
        return NULL;
    table->outgrown = old;
    table->mask = slots - 1;
    for (struct name *name = entries->first; name; name = name->next)
        place(table, name);
    entries->table = table;
    return table;
}

static void append(struct entries *entries, uint64_t key, const char *text, size_t length)
{
    struct table *table = table_with_room(entries);
    if (!table)
        return;
    struct name *name = calloc(1, sizeof *name + length + 1);
    if (!name)
        return;
    name->key = key;
    memcpy(name->text, text, length);
    /* Into the list first: whoever finds it in the table may report a record that the dictionary must precede. */
    if (entries->last)
        entries->last->next = name;
    else
        entries->first = name;
    entries->last = name;
    entries->count++;
    place(table, name);
}

uint64_t names_intern(const char *text, size_t length)
{
    uint64_t id = string_hash(text, length);
    if (!text || !length || names_find(DICTIONARY_STRINGS, id))
        return id;
    names_lock();
    if (!names_find(DICTIONARY_STRINGS, id))
        append(&dictionaries[DICTIONARY_STRINGS], id, text, length);
    names_unlock();
    return id;
}

void names_set(enum dictionary dictionary, uint64_t key, const char *text)
{
    names_lock();
    const struct name *known = names_find(dictionary, key);
    if (!known || strcmp(known->text, text) != 0)
        append(&dictionaries[dictionary], key, text, strlen(text));
    names_unlock();
}

void names_add_builtin_types(void)
{
    static const struct {
        uint16_t level;
        uint32_t type;
        const char *name;
    } types[] = {
        {LEVEL_NODE, 0, "node_basic_info"},    {LEVEL_NODE, 1, "tensor_info"},    {LEVEL_NODE, 2, "fusion_op_info"},
        {LEVEL_NODE, 4, "context_id_info"},    {LEVEL_NODE, 5, "launch"},         {LEVEL_NODE, 6, "task_memory_info"},
        {LEVEL_NODE, 9, "node_attr_info"},     {LEVEL_NODE, 11, "static_op_mem"}, {LEVEL_MODEL, 0, "graph_id_map"},
        {LEVEL_MODEL, 7, "logic_stream_info"}, {LEVEL_MODEL, 8, "model_exeom"},   {LEVEL_HCCL, 0x10001, "master"},
        {LEVEL_HCCL, 0x10002, "slave"},        {LEVEL_TX, 0, "msproftx"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!names_find(DICTIONARY_TYPES, type_key(types[i].level, types[i].type)))
            names_set(DICTIONARY_TYPES, type_key(types[i].level, types[i].type), types[i].name);
}
