/*
 * A loop is found by an anchor: a kernel that each round runs once, or in one burst. In a language model the attention
 * anchors the layers, the embedding the passes, and the first kernel of the optimizer's burst the training steps. No
 * kernel is known to be one, so every symbol is tried, by its places alone. Only the best anchor of each scale is then
 * turned into rounds, and those are compared.
 */
#include "parser/model/loop_rounds.h"

#include <math.h>

enum {
    SAMPLES = 31,         /* stand for all of a loop's rounds, when we look for the typical length */
    COMPARED_ROUNDS = 12, /* are compared with the typical one */
    SCALES = 70,          /* of lengths, three to each doubling */
    LEAST_COVER_PERCENT = 20,
    LIKE_PERCENT = 50,
    WHOLE_PERCENT = 90, /* of the typical length, for a round at either end not to count as cut off */
    SHORT_ROUND = 12,   /* shorter ones are often alike by chance, so they must be equal */
    EDGE = 4,           /* kernels, by which the beginning or the end of a round is recognized */
};

typedef ARRAY(uint32_t) place_array;

/* The uses of a symbol that come at least `least_gap` kernels after its use before. */
struct anchor {
    uint32_t first_use, least_gap, count;
    uint64_t score;
    bool is_doubtful; /* its first use goes on otherwise than its second, so it may be part of the set-up */
};

struct search {
    const struct sequence *sequence;
    uint32_t only_symbol; /* or NO_INDEX */
    uint32_t *next_use;   /* by kernel: of the same symbol, or 0 */
    place_array uses, anchors;
    struct anchor best[SCALES];
};

/* All of few things, else scattered ones, since evenly spaced ones could all fall on the same part of a period. */
static size_t sample_place(size_t sample, size_t sample_count, size_t count)
{
    return count <= sample_count ? sample : hash_mix(sample) % count;
}

/* Returns how many there are. */
static size_t sorted_sample_of_gaps(const place_array *places, uint32_t gaps[SAMPLES])
{
    size_t count = MIN(places->count - 1, SAMPLES);
    for (size_t i = 0; i < count; i++) {
        size_t place = sample_place(i, SAMPLES, places->count - 1), slot = i;
        uint32_t gap = places->at[place + 1] - places->at[place];
        for (; slot && gaps[slot - 1] > gap; slot--)
            gaps[slot] = gaps[slot - 1];
        gaps[slot] = gap;
    }
    return count;
}

static uint32_t median_gap(const place_array *places)
{
    uint32_t gaps[SAMPLES];
    return gaps[(sorted_sample_of_gaps(places, gaps) - 1) / 2];
}

static void list_uses(struct search *search, uint32_t first_use)
{
    search->uses.count = 0;
    uint32_t place = first_use;
    do {
        search->uses.at[search->uses.count++] = place;
        place = search->next_use[place];
    } while (place);
}

static bool is_cut_off(uint32_t length, uint32_t typical)
{
    return (uint64_t)length * 100 < (uint64_t)typical * WHOLE_PERCENT;
}

/* Set-up may use the symbol just before the first burst. Failing a use that goes on as `anchor` does, the very first.
 */
static uint32_t first_like_use(const struct search *search, uint32_t anchor)
{
    for (const uint32_t *use = search->uses.at; *use < anchor; use++)
        if (match_forward(search->sequence, *use, anchor, 2 * EDGE) == 2 * EDGE)
            return *use;
    return search->uses.at[0];
}

/* A sequence may begin within a burst, whose first use that we see is then no anchor. */
static void list_anchors(struct search *search, uint32_t least_gap)
{
    const place_array *uses = &search->uses;
    place_array *anchors = &search->anchors;
    anchors->at[0] = uses->at[0];
    anchors->count = 1;
    for (size_t i = 1; i < uses->count; i++)
        if (uses->at[i] - uses->at[i - 1] >= least_gap)
            anchors->at[anchors->count++] = uses->at[i];
    if (anchors->count < 2 || anchors->count == uses->count)
        return;
    anchors->at[0] = first_like_use(search, anchors->at[1]);
    if (anchors->count < 3)
        return;
    uint32_t first_gap = anchors->at[1] - anchors->at[0], second_gap = anchors->at[2] - anchors->at[1];
    if (first_gap < second_gap &&
        match_forward(search->sequence, anchors->at[0], anchors->at[1], first_gap) < first_gap)
        memmove(anchors->at, anchors->at + 1, --anchors->count * sizeof *anchors->at);
}

static uint64_t round_score(uint64_t length, uint64_t typical)
{
    if (length == typical)
        return length;
    return MIN(length, typical) * MIN(length, typical) / MAX(length, typical);
}

static bool is_within_twice(uint64_t length, uint64_t typical)
{
    return length <= 2 * typical && typical <= 2 * length;
}

/* Of the anchors of one loop the earliest stays, which is the nearest to the beginning of a round. */
static bool replaces(const struct anchor *later, const struct anchor *earlier, uint32_t typical)
{
    bool is_same_loop = later->count == earlier->count;
    uint64_t margin = typical / 4 + (is_same_loop ? later->score / 32 : 0);
    if (is_same_loop && earlier->is_doubtful && !later->is_doubtful)
        return later->score + margin >= earlier->score;
    return !earlier->score || later->score > earlier->score + margin;
}

static void try_anchor(struct search *search, uint32_t least_gap)
{
    const place_array *anchors = &search->anchors;
    list_anchors(search, least_gap);
    if (anchors->count < 2)
        return;
    uint32_t typical = median_gap(anchors), count = search->sequence->count;
    /* What comes before the first anchor and after the last may add up to one more round. */
    uint64_t score = MIN(anchors->at[0] + count - *array_last(anchors), typical), regular = 0;
    for (size_t i = 1; i < anchors->count; i++) {
        score += round_score(anchors->at[i] - anchors->at[i - 1], typical);
        regular += is_within_twice(anchors->at[i] - anchors->at[i - 1], typical);
    }
    if (2 * regular < anchors->count - 1 || score * 100 < (uint64_t)count * LEAST_COVER_PERCENT ||
        is_cut_off(count / 2, typical / 3 * 2))
        return;
    struct anchor anchor = {
        .first_use = search->uses.at[0],
        .least_gap = least_gap,
        .count = (uint32_t)anchors->count,
        .score = score,
        .is_doubtful = match_forward(search->sequence, anchors->at[0], anchors->at[1], EDGE) < EDGE,
    };
    struct anchor *best = &search->best[MIN((size_t)(3 * log2(typical)), SCALES - 1)];
    if (replaces(&anchor, best, typical))
        *best = anchor;
}

/* Tries each use, each use after a longer gap than usual, and each use after one of the longest gaps. */
static void try_symbol(struct search *search, uint32_t first_use)
{
    const place_array *uses = &search->uses;
    list_uses(search, first_use);
    uint32_t longest = 0, second = 0, median = median_gap(uses);
    for (size_t i = 1; i < uses->count; i++) {
        uint32_t gap = uses->at[i] - uses->at[i - 1];
        second = MAX(second, MIN(gap, longest));
        longest = MAX(longest, gap);
    }
    try_anchor(search, 0);
    if (search->only_symbol != NO_INDEX)
        return;
    if (longest > median)
        try_anchor(search, median + 1);
    if (second - second / 4 > median + 1)
        try_anchor(search, second - second / 4);
    if (longest - longest / 4 > second && second > median)
        try_anchor(search, longest);
}

static int find_anchors(struct search *search)
{
    const struct sequence *sequence = search->sequence;
    search->next_use = store_resize(sequence->store, NULL, sequence->count, sizeof *search->next_use);
    if (!search->next_use || array_reserve(sequence->store, &search->uses, sequence->count) ||
        array_reserve(sequence->store, &search->anchors, sequence->count))
        return -1;
    /* The tally holds each symbol's earliest use so far, plus 1. */
    for (uint32_t i = sequence->count; i-- > 0;) {
        uint32_t *earliest = &sequence->tally[sequence->symbols[i]];
        search->next_use[i] = *earliest ? *earliest - 1 : 0;
        *earliest = i + 1;
    }
    for (uint32_t i = 0; i < sequence->count; i++) {
        uint32_t *earliest = &sequence->tally[sequence->symbols[i]];
        bool is_wanted = search->only_symbol == NO_INDEX || search->only_symbol == sequence->symbols[i];
        if (*earliest && search->next_use[i] && is_wanted)
            try_symbol(search, i);
        *earliest = 0;
    }
    return 0;
}

/* The stretch between two anchors that has the median length; the latest, since the first may be warming up. */
static struct stretch typical_between(const place_array *anchors)
{
    uint32_t length = median_gap(anchors);
    size_t i = anchors->count - 1;
    while (anchors->at[i] - anchors->at[i - 1] != length)
        i--;
    return (struct stretch){.first = anchors->at[i - 1], .end = anchors->at[i]};
}

/* Set-up may happen to use the anchor's kernel too, among other neighbours and out of step. So may a final check. */
static bool is_stray(const struct sequence *sequence, const place_array *anchors, size_t index, uint32_t previous,
                     struct stretch typical)
{
    enum { FOREIGN_PERCENT = 15 };
    uint32_t place = anchors->at[index], period = stretch_length(typical), wanted = MIN(period, 2 * EDGE);
    if (match_forward(sequence, typical.first, place, wanted) + match_backward(sequence, typical.end, place, wanted) >=
        wanted)
        return false;
    struct stretch round = {.first = place,
                            .end = index + 1 < anchors->count ? anchors->at[index + 1] : sequence->count};
    if (period < SHORT_ROUND || 2 * stretch_length(round) < period)
        return true;
    if (previous != NO_INDEX)
        return 2 * (place - previous) < period;
    /* A prefill may have little in common with the decoding steps, but it begins as they do. */
    return likeness_percent(sequence, typical, round) < FOREIGN_PERCENT &&
           match_forward(sequence, typical.first, place, EDGE) < EDGE;
}

/* Returns false if so many are stray that the anchor is none. */
static bool drop_stray_anchors(const struct sequence *sequence, place_array *anchors, struct stretch typical)
{
    size_t count = 0, strays = 0;
    for (size_t i = 0; i < anchors->count; i++) {
        if (is_stray(sequence, anchors, i, count ? anchors->at[count - 1] : NO_INDEX, typical))
            strays++;
        else
            anchors->at[count++] = anchors->at[i];
    }
    anchors->count = count;
    return count >= 2 && (strays <= count / 4 || stretch_length(typical) >= SHORT_ROUND);
}

/* The shortest idle time before the kernel that is `lead` places before the anchor, over a few rounds. */
static int64_t usual_pause_ns(const struct sequence *sequence, const place_array *anchors, uint32_t lead)
{
    enum { ROUNDS = 3 };
    int64_t pause_ns = INT64_MAX;
    for (size_t i = anchors->count - MIN(anchors->count - 1, ROUNDS); i < anchors->count; i++)
        if (anchors->at[i] >= lead)
            pause_ns = MIN(pause_ns, sequence->pauses_ns[anchors->at[i] - lead]);
    return pause_ns;
}

/*
 * How many kernels before its anchor a round begins. Where the repetition begins and where it ends both tell, and
 * mostly agree. If not, the profile began or ended within a round, or the first round differs. Then the host's longest
 * pause tells, if one stands out.
 */
static uint32_t find_lead(const struct sequence *sequence, const place_array *anchors, struct stretch typical)
{
    uint32_t period = stretch_length(typical), last = *array_last(anchors);
    uint32_t by_start = match_backward(sequence, anchors->at[0], typical.end, period - 1);
    uint32_t by_end = period - match_forward(sequence, last, typical.first, period);
    if (by_start == by_end)
        return by_start;
    /* Kernels that happen to precede the loop can match the end of a round, but nothing follows the very end. */
    bool ends_sequence = last + period - by_end == sequence->count, begins_sequence = by_start == anchors->at[0];
    uint32_t lead = ends_sequence && !begins_sequence && by_end < by_start ? by_end : by_start;
    uint32_t rest = sequence->count - last + by_start;
    bool is_whole = begins_sequence && !ends_sequence && !is_cut_off(MIN(rest, period), MAX(rest, period));
    if (!sequence->pauses_ns || is_whole)
        return lead;
    uint32_t by_pause = 0;
    int64_t longest_ns = 0, second_ns = 0;
    for (uint32_t i = 0; i < period; i++) {
        int64_t pause_ns = usual_pause_ns(sequence, anchors, i);
        second_ns = MAX(second_ns, MIN(pause_ns, longest_ns));
        if (pause_ns > longest_ns) {
            longest_ns = pause_ns;
            by_pause = i;
        }
    }
    enum { LEAST_PAUSE_NS = 5000 };
    bool stands_out = longest_ns >= LEAST_PAUSE_NS && longest_ns - second_ns >= second_ns / 4 &&
                      longest_ns / 2 >= usual_pause_ns(sequence, anchors, lead);
    return stands_out ? by_pause : lead;
}

/* The place in `room` that is the nearest to `expected` and has the kernels of `edge`, or NO_INDEX. */
static uint32_t find_edge(const struct sequence *sequence, struct stretch edge, uint32_t expected, struct stretch room)
{
    uint32_t length = stretch_length(edge);
    expected = MIN(MAX(expected, room.first), room.end - 1);
    for (uint32_t away = 0; away < stretch_length(room); away++) {
        if (expected + away < room.end && match_forward(sequence, edge.first, expected + away, length) == length)
            return expected + away;
        if (expected - room.first >= away && match_forward(sequence, edge.first, expected - away, length) == length)
            return expected - away;
    }
    return NO_INDEX;
}

/* Moves each anchor back to the beginning of its round. The first is dropped if that lies before the sequence. */
static void move_to_beginnings(const struct sequence *sequence, place_array *anchors, struct stretch typical,
                               uint32_t lead)
{
    struct stretch edge = {.first = typical.end - lead, .end = typical.end - lead + MIN(lead, EDGE)};
    uint32_t earliest = 0, period = stretch_length(typical);
    size_t count = 0;
    for (size_t i = 0; i < anchors->count; i++) {
        uint32_t anchor = anchors->at[i], expected = anchor - MIN(lead, anchor - earliest);
        if (!i && anchor < lead && (period < SHORT_ROUND || is_cut_off(period - (lead - anchor), period))) {
            earliest = anchor + 1;
            continue;
        }
        struct stretch room = {.first = anchor - MIN(2 * (uint64_t)lead, anchor - earliest), .end = anchor + 1};
        uint32_t found = find_edge(sequence, edge, expected, room);
        anchors->at[count++] = found == NO_INDEX ? expected : found;
        earliest = anchor + 1;
    }
    anchors->count = count;
}

/* Nothing begins after the last round, so it ends where it has the last kernels of the others. 0 if it is cut off. */
static uint32_t find_last_end(const struct sequence *sequence, uint32_t first, struct stretch typical,
                              uint32_t shortest)
{
    uint32_t period = stretch_length(typical), rest = sequence->count - first;
    uint32_t equal = match_forward(sequence, first, typical.first, period);
    bool ends_as_others = period >= SHORT_ROUND && match_backward(sequence, typical.end, sequence->count, EDGE) == EDGE;
    if (ends_as_others && 4 * (uint64_t)rest >= 3 * (uint64_t)shortest && rest < 2 * period)
        return sequence->count;
    if (equal == period)
        return first + period;
    if (period < SHORT_ROUND)
        return 0;
    if (equal == rest) {
        /* However little is missing, a step that stops before a product or before its last update is not whole. */
        struct stretch missing = {.first = typical.first + rest, .end = typical.end};
        bool lacks_work = stretch_traits(sequence, missing) & (ROLE_BIT(PRODUCT) | ROLE_BIT(OPTIMIZER));
        return lacks_work || is_cut_off(rest, period) ? 0 : sequence->count;
    }
    struct stretch edge = {.first = typical.end - EDGE, .end = typical.end};
    struct stretch room = {.first = first + period / 2, .end = first + (uint32_t)MIN(rest, 2 * (uint64_t)period)};
    uint32_t found = room.first < room.end ? find_edge(sequence, edge, first + period - EDGE, room) : NO_INDEX;
    struct stretch round = {.first = first, .end = found == NO_INDEX ? first + MIN(rest, period) : found + EDGE};
    if (is_cut_off(stretch_length(round), shortest))
        return 0;
    return likeness_percent(sequence, typical, round) >= LIKE_PERCENT ? round.end : 0;
}

static int make_rounds(const struct sequence *sequence, const place_array *firsts, struct loop *loop)
{
    uint32_t period = stretch_length(loop->typical), shortest = period;
    if (array_reserve(sequence->store, &loop->rounds, firsts->count))
        return -1;
    for (size_t i = 0; i + 1 < firsts->count; i++) {
        struct stretch round = {.first = firsts->at[i], .end = firsts->at[i + 1]};
        /* What follows a whole call is something else, such as the set-up for a benchmark's next size. */
        bool has_more = stretch_length(round) > (period < SHORT_ROUND ? period : 2 * period);
        if (has_more && match_forward(sequence, round.first, loop->typical.first, period) == period)
            round.end = round.first + period;
        shortest = MIN(shortest, MAX(stretch_length(round), period / 2));
        loop->rounds.at[loop->rounds.count++] = round;
    }
    struct stretch last = {.first = *array_last(firsts)};
    last.end = find_last_end(sequence, last.first, loop->typical, shortest);
    if (last.end)
        loop->rounds.at[loop->rounds.count++] = last;
    return 0;
}

static bool has_like_rounds(const struct sequence *sequence, struct loop *loop)
{
    size_t compared = 0, alike = 0, equal = 0, sum = 0;
    bool is_short = stretch_length(loop->typical) < SHORT_ROUND;
    size_t sample_count = is_short ? 4 * COMPARED_ROUNDS : COMPARED_ROUNDS;
    for (size_t i = 0; i < MIN(loop->rounds.count, sample_count); i++) {
        size_t place = sample_place(i, sample_count, loop->rounds.count);
        struct stretch round = loop->rounds.at[place];
        if (round.first == loop->typical.first)
            continue;
        /* What stands between two rounds counts here, or any kernel that is frequent would make a loop. */
        if (place + 1 < loop->rounds.count)
            round.end = loop->rounds.at[place + 1].first;
        unsigned likeness = likeness_percent(sequence, loop->typical, round);
        compared++;
        alike += likeness >= LIKE_PERCENT;
        equal += likeness == 100;
        sum += likeness;
    }
    if (!compared)
        return false;
    loop->likeness = (unsigned)(sum / compared);
    return is_short ? 4 * equal >= 3 * compared : 2 * alike >= compared;
}

static void measure(const struct sequence *sequence, struct loop *loop)
{
    uint32_t period = stretch_length(loop->typical);
    array_each(round, &loop->rounds)
        loop->score += round_score(stretch_length(*round), period);
    loop->reach = loop_span(loop);
    loop->reach.first -= match_backward(sequence, loop->reach.first, loop->typical.end, period);
    loop->reach.end += match_forward(sequence, loop->reach.end, loop->typical.first, period);
}

static int add_loop(struct search *search, const struct anchor *anchor, loop_array *loops)
{
    const struct sequence *sequence = search->sequence;
    place_array *places = &search->anchors;
    list_uses(search, anchor->first_use);
    list_anchors(search, anchor->least_gap);
    struct stretch between = typical_between(places);
    if (!drop_stray_anchors(sequence, places, between))
        return 0;
    uint32_t lead = find_lead(sequence, places, between);
    if (lead)
        move_to_beginnings(sequence, places, between, lead);
    if (places->count < 2)
        return 0;
    struct loop loop = {.typical = typical_between(places)};
    if (make_rounds(sequence, places, &loop))
        return -1;
    if (loop.rounds.count < 2 || !has_like_rounds(sequence, &loop)) {
        array_free(sequence->store, &loop.rounds);
        return 0;
    }
    measure(sequence, &loop);
    return array_add(sequence->store, loops, loop);
}

int find_loops(const struct sequence *sequence, uint32_t anchor, loop_array *loops)
{
    struct search search = {.sequence = sequence, .only_symbol = anchor};
    if (sequence->count < 2)
        return 0;
    if (find_anchors(&search))
        return -1;
    for (const struct anchor *best = search.best; best < search.best + SCALES; best++)
        if (best->score && add_loop(&search, best, loops))
            return -1;
    store_free(sequence->store, search.next_use);
    array_free(sequence->store, &search.uses);
    array_free(sequence->store, &search.anchors);
    return 0;
}

void loops_free(struct store *store, loop_array *loops)
{
    array_each(loop, loops)
        array_free(store, &loop->rounds);
    array_free(store, loops);
}
