#include "collector/descriptions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "collector/names.h"
#include "common/layout.h"
#include "common/map.h"

enum { FIRST_SLOTS = 1024, FIRST_LIMIT_BYTES = 128 << 20, ALLOCATOR_OVERHEAD_BYTES = 16, RUNTIME_LEVEL = 5000 };

static struct {
    struct description *_Atomic first;
    _Atomic uint32_t round; /* 0 until a component is first started */
    _Atomic size_t limit_bytes;
    _Atomic uint64_t dropped[KIND_COUNT];

    pthread_mutex_t lock;
    struct description *last;
    struct description **slots; /* a hash table of the distinct records */
    size_t slot_count, distinct_count, used_bytes;
} kept = {.limit_bytes = FIRST_LIMIT_BYTES, .lock = PTHREAD_MUTEX_INITIALIZER};

void descriptions_set_limit(size_t bytes)
{
    kept.limit_bytes = bytes;
}

void descriptions_begin_round(void)
{
    kept.round++;
}

/* The runtime reports the state of its streams anew at a start, with a new time. An old copy would only pile up. */
static bool is_stream_state(const void *record)
{
    if (load_u16(record, HOST_LEVEL_AT) != RUNTIME_LEVEL)
        return false;
    const struct name *type = names_find(DICTIONARY_TYPES, type_key(RUNTIME_LEVEL, load_u32(record, HOST_TYPE_AT)));
    return type && (strcmp(type->text, "expand_stream_spec") == 0 || strcmp(type->text, "stream_sq_info") == 0);
}

/* Past the data length that a record states, components leave whatever was on their stack. Calls state none. */
static uint32_t meaningful_bytes(enum host_kind kind, const char *record, uint32_t size)
{
    if (kind == KIND_API || kind == KIND_EVENT)
        return size;
    return HOST_HEADER_BYTES + MIN(load_u32(record, HOST_LENGTH_AT), size - HOST_HEADER_BYTES);
}

/*
 * A graph that is described again has its first times, so the records are equal. But the runtime puts in some of them
 * the thread that reports now. Its records name their device and stream, so they are told apart without the thread.
 */
static bool is_same_record(const struct description *description, enum host_kind kind, const char *record,
                           uint32_t size)
{
    if (description->kind != kind || description->size != size)
        return false;
    size_t head_bytes = HOST_LENGTH_AT;
    if (load_u16(record, HOST_LEVEL_AT) == RUNTIME_LEVEL)
        head_bytes = HOST_THREAD_AT;
    size_t rest_bytes = meaningful_bytes(kind, record, size) - HOST_LENGTH_AT;
    return memcmp(description->record, record, head_bytes) == 0 &&
           memcmp(description->record + HOST_LENGTH_AT, record + HOST_LENGTH_AT, rest_bytes) == 0;
}

/* The slot that holds the record, or else the free one for it. */
static struct description **find_slot(enum host_kind kind, const char *record, uint32_t size)
{
    size_t mask = kept.slot_count - 1;
    size_t i = hash_bytes(record + HOST_LENGTH_AT, meaningful_bytes(kind, record, size) - HOST_LENGTH_AT) & mask;
    while (kept.slots[i] && !is_same_record(kept.slots[i], kind, record, size))
        i = (i + 1) & mask;
    return &kept.slots[i];
}

static void *allocate(size_t bytes)
{
    if (kept.used_bytes + bytes + ALLOCATOR_OVERHEAD_BYTES > kept.limit_bytes)
        return NULL;
    void *memory = calloc(1, bytes);
    if (memory)
        kept.used_bytes += bytes + ALLOCATOR_OVERHEAD_BYTES;
    return memory;
}

/* Keeps the table at most half full. Returns false if it has no room for another record. */
static bool make_room(void)
{
    if (kept.distinct_count < kept.slot_count / 2)
        return true;
    struct description **old_slots = kept.slots;
    size_t old_count = kept.slot_count;
    size_t new_count = MAX(2 * old_count, FIRST_SLOTS);
    struct description **new_slots = allocate(new_count * sizeof(struct description *));
    if (!new_slots)
        return false;
    kept.slots = new_slots;
    kept.slot_count = new_count;
    for (size_t i = 0; i < old_count; i++)
        if (old_slots[i])
            *find_slot(old_slots[i]->kind, old_slots[i]->record, old_slots[i]->size) = old_slots[i];
    kept.used_bytes -= old_count * sizeof(struct description *);
    free(old_slots);
    return true;
}

static struct description *append(enum host_kind kind, const void *record, uint32_t size)
{
    struct description *description = allocate(sizeof *description + size);
    if (!description)
        return NULL;
    description->kind = kind;
    description->size = size;
    memcpy(description->record, record, size);
    if (kept.last)
        kept.last->next = description;
    else
        kept.first = description;
    kept.last = description;
    return description;
}

/*
 * Equal records within one round are no repeats: an operator with ten equal inputs has two equal records of five
 * tensors. So as many copies are kept as any one round had.
 */
static bool keep_copy(struct description *first, const void *record)
{
    uint32_t round = kept.round;
    if (first->round != round) {
        first->round = round;
        first->copies_in_round = 0;
    }
    first->copies_in_round++;
    if (first->copies_in_round <= first->copies_kept)
        return true;
    if (!append(first->kind, record, first->size))
        return false;
    first->copies_kept++;
    return true;
}

static bool keep(enum host_kind kind, const void *record, uint32_t size)
{
    bool has_room = make_room();
    if (!kept.slots)
        return false;
    struct description **slot = find_slot(kind, record, size);
    if (*slot)
        return keep_copy(*slot, record);
    if (has_room)
        *slot = append(kind, record, size);
    if (!*slot)
        return false;
    (*slot)->round = kept.round;
    (*slot)->copies_kept = (*slot)->copies_in_round = 1;
    kept.distinct_count++;
    return true;
}

bool descriptions_keep(enum host_kind kind, const void *record, uint32_t size)
{
    if (kept.round == 0 || is_stream_state(record))
        return false;
    pthread_mutex_lock(&kept.lock);
    bool is_kept = keep(kind, record, size);
    pthread_mutex_unlock(&kept.lock);
    if (!is_kept)
        kept.dropped[kind]++;
    return is_kept;
}

const struct description *descriptions_after(const struct description *description)
{
    return description ? description->next : kept.first;
}

uint64_t descriptions_dropped(uint64_t counts[KIND_COUNT])
{
    uint64_t sum = 0;
    for (size_t i = 0; i < KIND_COUNT; i++) {
        counts[i] = kept.dropped[i];
        sum += counts[i];
    }
    return sum;
}
