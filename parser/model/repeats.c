/* Comparing stretches of a sequence of kernels. */
#include "parser/model/repeats.h"

unsigned stretch_traits(const struct sequence *sequence, struct stretch stretch)
{
    unsigned traits = 0;
    for (uint32_t i = stretch.first; i < stretch.end; i++)
        traits |= sequence->traits[sequence->symbols[i]];
    return traits;
}

uint32_t stretch_count_with(const struct sequence *sequence, struct stretch stretch, unsigned traits)
{
    uint32_t count = 0;
    for (uint32_t i = stretch.first; i < stretch.end; i++)
        count += (sequence->traits[sequence->symbols[i]] & traits) != 0;
    return count;
}

uint32_t match_forward(const struct sequence *sequence, uint32_t a, uint32_t b, uint32_t most)
{
    most = MIN(most, sequence->count - MAX(a, b));
    uint32_t length = 0;
    while (length < most && sequence->symbols[a + length] == sequence->symbols[b + length])
        length++;
    return length;
}

uint32_t match_backward(const struct sequence *sequence, uint32_t a, uint32_t b, uint32_t most)
{
    most = MIN(most, MIN(a, b));
    uint32_t length = 0;
    while (length < most && sequence->symbols[a - length - 1] == sequence->symbols[b - length - 1])
        length++;
    return length;
}

static uint32_t count_distinct(const struct sequence *sequence, struct stretch stretch)
{
    uint32_t distinct = 0;
    for (uint32_t i = stretch.first; i < stretch.end; i++)
        distinct += !sequence->tally[sequence->symbols[i]]++;
    for (uint32_t i = stretch.first; i < stretch.end; i++)
        sequence->tally[sequence->symbols[i]] = 0;
    return distinct;
}

/* So many kernels in a row are unlikely to turn up in a stretch by chance: long stretches of few kinds need more. */
static unsigned phrase_length(const struct sequence *sequence, struct stretch stretch)
{
    enum { RARITY = 8 };
    uint64_t kinds = MAX(count_distinct(sequence, stretch), 2), phrases = kinds;
    unsigned length = 1;
    for (; phrases < (uint64_t)stretch_length(stretch) * RARITY; phrases *= kinds)
        length++;
    return length;
}

/* A hash of the last few symbols: each new one shifts the oldest out. */
static uint64_t roll(uint64_t phrase, uint32_t symbol, unsigned shift)
{
    return (phrase << shift) + hash_mix(symbol);
}

/*
 * The share of short phrases that both have, wherever they stand. Unlike an edit distance that takes linear time, and
 * it forgives a block that is inserted, missing or moved.
 */
unsigned likeness_percent(const struct sequence *sequence, struct stretch a, struct stretch b)
{
    enum { BUCKETS_A_PHRASE = 8, MOST_COMPARED = 1 << 15, FEW_BUCKETS = 256 };
    uint32_t longer = MAX(stretch_length(a), stretch_length(b)), shorter = MIN(stretch_length(a), stretch_length(b));
    if (!shorter)
        return 0;
    if (match_forward(sequence, a.first, b.first, shorter) == shorter)
        return (unsigned)(100ull * shorter / longer);
    /* The beginnings of very long stretches stand for the whole. */
    if (shorter > MOST_COMPARED) {
        a.end = a.first + MOST_COMPARED;
        b.end = b.first + MOST_COMPARED;
        return (unsigned)((uint64_t)likeness_percent(sequence, a, b) * shorter / longer);
    }
    if (stretch_length(a) > shorter)
        return likeness_percent(sequence, b, a);

    size_t bucket_count = FEW_BUCKETS;
    while (bucket_count < (size_t)shorter * BUCKETS_A_PHRASE)
        bucket_count *= 2;
    uint16_t *buckets = store_alloc(sequence->store, bucket_count, sizeof *buckets);
    if (!buckets)
        return 0;
    unsigned length = MAX(phrase_length(sequence, a), 2), shift = (64 + length - 1) / length;
    uint64_t phrase = 0, shared = 0;
    for (uint32_t i = a.first; i < a.end; i++) {
        phrase = roll(phrase, sequence->symbols[i], shift);
        buckets[hash_mix(phrase) & (bucket_count - 1)]++;
    }
    phrase = 0;
    for (uint32_t i = b.first; i < b.end; i++) {
        phrase = roll(phrase, sequence->symbols[i], shift);
        uint16_t *bucket = &buckets[hash_mix(phrase) & (bucket_count - 1)];
        if (*bucket) {
            --*bucket;
            shared++;
        }
    }
    store_free(sequence->store, buckets);
    return (unsigned)(100 * shared / longer);
}
