/*
 * Who the ranks and their groups are. Inputs know a group in three ways: a capture and the framework by its name,
 * communication.json by the hash of that name, and a table of operators by only the last three digits of the hash.
 */
#include <stdio.h>

#include "common/sort.h"
#include "parser/ranks/comparison.h"

enum { SHORT_DIGITS = 3, SHORT_LABELS = 1000 };

/* Numbers that are missing or repeated, as in two runs of one job, are replaced by the order of the folders. */
int job_number_ranks(struct job *job)
{
    struct map taken = {0};
    array_each(rank, &job->ranks) {
        job->is_renumbered |= rank->id == UNKNOWN || map_get(&taken, (uint64_t)rank->id) != NO_INDEX;
        if (map_put(job->store, &taken, (uint64_t)rank->id, 0))
            return -1;
    }
    for (uint32_t i = 0; i < job->ranks.count; i++) {
        if (job->is_renumbered)
            job->ranks.at[i].id = i;
        if (map_put(job->store, &job->rank_index, (uint64_t)job->ranks.at[i].id, i))
            return -1;
    }
    return 0;
}

DEFINE_SORT(sort_ranks, rank_pointer, (*a)->id < (*b)->id)

const rank_pointer *ranks_in_order(const struct job *job)
{
    rank_pointer *ranks = store_alloc(job->store, job->ranks.count, sizeof *ranks);
    if (!ranks)
        return NULL;
    for (size_t i = 0; i < job->ranks.count; i++)
        ranks[i] = &job->ranks.at[i];
    if (sort_ranks(job->store, ranks, job->ranks.count))
        return NULL;
    return ranks;
}

/* CANN hashes a text as two polynomials over its bytes. A label that is a number is that hash already. */
static uint64_t hash_of_label(const char *label)
{
    uint64_t hash;
    if (parse_u64(label, &hash))
        return hash;
    uint32_t upper = 0, lower = 0;
    for (const unsigned char *byte = (const unsigned char *)label; *byte; byte++) {
        upper = upper * 29 + *byte;
        lower = lower * 131 + *byte;
    }
    return (uint64_t)upper << 32 | lower;
}

static bool is_number(const char *label)
{
    return parse_u64(label, &(uint64_t){0});
}

static bool is_short(const char *label)
{
    return strlen(label) <= SHORT_DIGITS && is_number(label);
}

struct job_group *job_group_named(struct job *job, string_id label)
{
    const char *text = job_text(job, label);
    uint32_t index =
        map_intern(job->store, &job->group_index, hash_of_label(text), &job->groups, (struct job_group){.name = label});
    if (index == NO_INDEX)
        return NULL;
    if (!is_number(text))
        job->groups.at[index].name = label;
    return &job->groups.at[index];
}

struct uniting {
    struct job *job;
    ARRAY(uint32_t) by_digits[SHORT_LABELS]; /* the groups whose whole hash is known */
    struct map resolved;                     /* a rank and a label, to a group */
};

bool group_lists(const struct job_group *group, int64_t id)
{
    array_each(listed, &group->ranks)
        if (*listed == id)
            return true;
    return false;
}

/* The one group with these digits that lists the rank, or else the one that it could be in. NO_INDEX if in doubt. */
static uint32_t group_with_digits(const struct uniting *uniting, const struct rank *rank, uint64_t digits)
{
    uint32_t listing = NO_INDEX, possible = NO_INDEX;
    size_t listing_count = 0, possible_count = 0;
    array_each(index, &uniting->by_digits[digits]) {
        const struct job_group *group = &uniting->job->groups.at[*index];
        if (!group->ranks.count || uniting->job->is_renumbered) {
            possible = *index;
            possible_count++;
        } else if (group_lists(group, rank->id)) {
            listing = *index;
            listing_count++;
        }
    }
    if (listing_count == 1)
        return listing;
    if (!listing_count && possible_count == 1)
        return possible;
    return NO_INDEX;
}

/* Sets the group of a label that a rank uses. */
typedef int label_visitor(struct uniting *uniting, uint32_t rank, string_id label, uint32_t *group);

static int take_whole_label(struct uniting *uniting, uint32_t rank, string_id label, uint32_t *group)
{
    (void)rank;
    if (is_short(job_text(uniting->job, label)))
        return 0;
    const struct job_group *named = job_group_named(uniting->job, label);
    if (!named)
        return -1;
    *group = (uint32_t)(named - uniting->job->groups.at);
    return 0;
}

static int take_short_label(struct uniting *uniting, uint32_t rank, string_id label, uint32_t *group)
{
    struct job *job = uniting->job;
    if (!is_short(job_text(job, label)))
        return 0;
    uint32_t *known = map_slot(job->store, &uniting->resolved, (uint64_t)rank << 32 | label);
    if (!known)
        return -1;
    if (*known == NO_INDEX)
        *known = group_with_digits(uniting, &job->ranks.at[rank], hash_of_label(job_text(job, label)));
    if (*known == NO_INDEX) {
        const struct job_group *named = job_group_named(job, label);
        if (!named)
            return -1;
        *known = (uint32_t)(named - job->groups.at);
    }
    *group = *known;
    return 0;
}

static int visit_labels(struct uniting *uniting, label_visitor *visit)
{
    struct job *job = uniting->job;
    int failed = 0;
    array_each(member, &job->members)
        failed |= visit(uniting, member->rank, member->label, &member->group);
    array_each(link, &job->links)
        failed |= visit(uniting, link->rank, link->total.group, &link->group);
    for (uint32_t i = 0; i < job->ranks.count; i++) {
        array_each(own, &job->ranks.at[i].tallies)
            failed |= visit(uniting, i, own->tally.group, &own->group);
        array_each(open, &job->ranks.at[i].open_collectives)
            failed |= visit(uniting, i, open->label, &open->group);
    }
    return failed;
}

static void widen(struct job *job, uint32_t group, int64_t size)
{
    job->groups.at[group].size = MAX(job->groups.at[group].size, size);
}

static void find_sizes(struct job *job)
{
    array_each(link, &job->links)
        widen(job, link->group, (int64_t)MAX(link->total.source, link->total.destination) + 1);
    array_each(rank, &job->ranks) {
        array_each(own, &rank->tallies)
            widen(job, own->group, own->tally.group_size);
        array_each(open, &rank->open_collectives)
            widen(job, open->group, open->group_size);
    }
    array_each(group, &job->groups) {
        group->size = MAX(group->size, (int64_t)group->ranks.count);
        if (group->members.count > 1)
            group->size = MAX(group->size, (int64_t)group->members.count);
        array_each(id, &group->ranks)
            job->rank_count = MAX(job->rank_count, *id + 1);
    }
}

int job_unite_groups(struct job *job)
{
    struct uniting *uniting = store_alloc(job->store, 1, sizeof *uniting);
    if (!uniting)
        return -1;
    uniting->job = job;
    if (visit_labels(uniting, take_whole_label))
        return -1;
    for (uint32_t i = 0; i < job->groups.count; i++) {
        string_id name = job->groups.at[i].name;
        uint64_t digits = hash_of_label(job_text(job, name)) % SHORT_LABELS;
        if (name != UNKNOWN_TEXT && array_add(job->store, &uniting->by_digits[digits], i))
            return -1;
    }
    if (visit_labels(uniting, take_short_label))
        return -1;
    for (uint32_t i = 0; i < job->members.count; i++)
        if (array_add(job->store, &job->groups.at[job->members.at[i].group].members, i))
            return -1;
    find_sizes(job);
    return 0;
}

struct group_title group_title(const struct job *job, const struct job_group *group)
{
    struct group_title title;
    const char *name = job_text(job, group->name);
    if (group->role != UNKNOWN_TEXT)
        snprintf(title.text, sizeof title.text, "the %.50s group %.150s", job_text(job, group->role), name);
    else if (group->name != UNKNOWN_TEXT)
        snprintf(title.text, sizeof title.text, "group %.150s", name);
    else
        snprintf(title.text, sizeof title.text, "a group without a name");
    return title;
}

bool group_has_role(const struct job *job, const struct job_group *group, const char *word)
{
    for (const char *part = job_text(job, group->role); *part; part += strspn(part, "_-")) {
        size_t length = strcspn(part, "_-");
        if (length == strlen(word) && strncasecmp(part, word, length) == 0)
            return true;
        part += length;
    }
    return false;
}
