/* Adds a summary to a job. Users keep summaries, so members that a later release adds are ignored. */
#include <stdlib.h>

#include "parser/capture/side_files.h"
#include "parser/ranks/job.h"
#include "parser/table/json.h"

/* Within these, sums over many ranks cannot overflow. */
#define LATEST_NS (INT64_MAX / 2)
#define LARGEST_AMOUNT ((int64_t)1 << 51)

struct reading {
    struct job *job;
    int64_t origin_ns;
    bool is_malformed;
};

json_t *summary_load(const char *path, struct error *error)
{
    json_t *summary = json_results_read(path, error);
    int result = summary ? 0 : -1;
    const char *format = json_string_value(json_object_get(summary, "format"));
    json_int_t version = json_integer_value(json_object_get(summary, "version"));
    if (!result && (!format || strcmp(format, SUMMARY_FORMAT) != 0 || version < 1))
        result = error_set(error, "%s is not a summary of npuprof", path);
    if (!result && version > SUMMARY_VERSION)
        result = error_set(error, "%s has version %lld, which needs a later npuprof", path, version);
    if (result)
        json_decref(summary);
    return result ? NULL : summary;
}

static int64_t within(struct reading *reading, const json_t *value, int64_t least, int64_t most)
{
    int64_t number = json_integer_value(value);
    bool is_sound = json_is_integer(value) && number >= least && number <= most;
    reading->is_malformed |= !is_sound;
    return is_sound ? number : 0;
}

static int64_t amount_at(struct reading *reading, const json_t *list, size_t index)
{
    return within(reading, json_array_get(list, index), 0, LARGEST_AMOUNT);
}

/* An amount, or 0 if `sum` cannot take it. */
static int64_t summed(struct reading *reading, int64_t *sum, int64_t amount)
{
    bool fits = amount <= INT64_MAX - *sum;
    reading->is_malformed |= !fits;
    *sum += fits ? amount : 0;
    return fits ? amount : 0;
}

static int64_t instant_at(struct reading *reading, const json_t *list, size_t index)
{
    return reading->origin_ns + within(reading, json_array_get(list, index), -LARGEST_AMOUNT, LARGEST_AMOUNT);
}

static int64_t optional(struct reading *reading, const json_t *value, int64_t most)
{
    return !value || json_is_null(value) ? UNKNOWN : within(reading, value, 0, most);
}

static string_id text_of(struct reading *reading, const json_t *value)
{
    return json_is_string(value) ? intern(&reading->job->strings, json_string_value(value)) : UNKNOWN_TEXT;
}

static string_id text_at(struct reading *reading, const json_t *list, size_t index)
{
    return text_of(reading, json_array_get(list, index));
}

static struct split split_at(struct reading *reading, const json_t *list, size_t first)
{
    if (json_is_null(json_array_get(list, first)))
        return unknown_split;
    struct split split = {.whole_ns = amount_at(reading, list, first),
                          .compute_ns = amount_at(reading, list, first + 1),
                          .exposed_ns = amount_at(reading, list, first + 2),
                          .communication_ns = amount_at(reading, list, first + 3)};
    split.idle_ns = split.whole_ns - split.compute_ns - split.exposed_ns;
    return split;
}

/* The last rank's member in a group. NULL without memory. */
static struct group_member *take_member(struct job *job, string_id name)
{
    struct store *store = job->store;
    uint32_t *place = map_slot(store, &job->group_index, name), rank = (uint32_t)job->ranks.count - 1;
    if (!place || (*place == NO_INDEX && array_add(store, &job->groups, (struct job_group){0})))
        return NULL;
    *place = MIN(*place, (uint32_t)job->groups.count - 1);
    struct job_group *group = &job->groups.at[*place];
    if (group->members.count && job->members.at[*array_last(&group->members)].rank == rank)
        return &job->members.at[*array_last(&group->members)];
    uint32_t member = (uint32_t)job->members.count;
    if (array_add(store, &job->members, (struct group_member){.rank = rank, .group = *place}) ||
        array_add(store, &group->members, member) || array_add(store, &job->ranks.at[rank].members, member))
        return NULL;
    return array_last(&job->members);
}

static int read_collectives(struct reading *reading, const json_t *list)
{
    struct collective_run collective = {0};
    struct group_member *member = NULL;
    for (size_t i = 0; i < json_array_size(list); i += 2) {
        const json_t *heading = json_array_get(list, i);
        if (json_is_array(heading) || !member) {
            reading->is_malformed |= !json_is_array(heading);
            collective.group = text_at(reading, heading, 0);
            collective.type = text_at(reading, heading, 1);
            member = take_member(reading->job, collective.group);
            i++;
        }
        collective.start_ns = instant_at(reading, list, i);
        collective.end_ns = collective.start_ns + amount_at(reading, list, i + 1);
        if (!member || array_add(reading->job->store, &member->collectives, collective))
            return -1;
    }
    return 0;
}

static int read_rank(struct reading *reading, struct rank rank, const json_t *source)
{
    struct job *job = reading->job;
    rank.id = optional(reading, json_object_get(source, "rank"), INT32_MAX);
    rank.device = optional(reading, json_object_get(source, "device"), UINT16_MAX);
    rank.peak_bytes = optional(reading, json_object_get(source, "peak_bytes"), LARGEST_AMOUNT);
    rank.split = source ? split_at(reading, json_object_get(source, "split_ns"), 0) : unknown_split;
    const struct split *split = &rank.split;
    if (split->whole_ns != UNKNOWN)
        summed(reading, &job->sums.split_ns,
               MAX(MAX(split->whole_ns, split->communication_ns), split->compute_ns + split->exposed_ns));
    int64_t rank_count = optional(reading, json_object_get(source, "rank_count"), UINT32_MAX);
    job->rank_count = MAX(job->rank_count, rank_count);
    job->is_cut |= json_integer_value(json_object_get(source, "collective_count")) > SUMMARY_COLLECTIVES;
    size_t i;
    json_t *step;
    json_array_foreach(json_object_get(source, "steps"), i, step) {
        struct rank_step own = {
            .start_ns = json_is_null(json_array_get(step, 1)) ? UNKNOWN : instant_at(reading, step, 1),
            .id = within(reading, json_array_get(step, 0), INT64_MIN, INT64_MAX),
            .split = split_at(reading, step, 2),
        };
        reading->is_malformed |= own.split.whole_ns == UNKNOWN;
        if (array_add(job->store, &rank.steps, own))
            return -1;
    }
    if (array_add(job->store, &job->ranks, rank))
        return -1;
    return read_collectives(reading, json_object_get(source, "collectives"));
}

static int read_link(struct reading *reading, const json_t *source)
{
    struct job *job = reading->job;
    struct link_key key = {.group = text_at(reading, source, 0),
                           .transport = text_at(reading, source, 1),
                           .source = (uint32_t)amount_at(reading, source, 2),
                           .destination = (uint32_t)amount_at(reading, source, 3)};
    job->rank_count = MAX(job->rank_count, (int64_t)MAX(key.source, key.destination) + 1);
    uint32_t place = set_intern(job->store, &job->link_index, &job->link_keys, &key);
    if (place == NO_INDEX || (place == job->links.count && array_add(job->store, &job->links, (struct link_volume){0})))
        return -1;
    job->links.at[place].bytes += summed(reading, &job->sums.link_bytes, amount_at(reading, source, 4));
    job->links.at[place].ns += summed(reading, &job->sums.link_ns, amount_at(reading, source, 5));
    return 0;
}

static int read_operator(struct reading *reading, const json_t *source)
{
    struct job *job = reading->job;
    struct group_key key = {.type = text_at(reading, source, 0),
                            .name = text_at(reading, source, 1),
                            .shapes = text_at(reading, source, 2)};
    uint32_t place = set_intern(job->store, &job->operator_index, &job->operator_keys, &key);
    if (place == NO_INDEX ||
        (place == job->operators.count &&
         array_add(job->store, &job->operators, (struct job_operator){.group.key = key, .least_ns = INT64_MAX})))
        return -1;
    struct job_operator *sum = &job->operators.at[place];
    int64_t least_ns = amount_at(reading, source, 5), most_ns = amount_at(reading, source, 6);
    sum->group.usage.count +=
        (size_t)summed(reading, &job->sums.runs, within(reading, json_array_get(source, 3), 1, LARGEST_AMOUNT));
    sum->group.usage.total_ns += summed(reading, &job->sums.run_ns, amount_at(reading, source, 4));
    sum->least_ns = MIN(sum->least_ns, least_ns);
    sum->most_ns = MAX(sum->most_ns, most_ns);
    sum->group.usage.counted_ns += summed(reading, &job->sums.counted_ns, amount_at(reading, source, 7));
    for (enum pipe pipe = 0; pipe < PIPES; pipe++)
        sum->group.usage.busy_ns[pipe] += (double)amount_at(reading, json_array_get(source, 8), pipe);
    return 0;
}

static string_id object_at(struct reading *reading, const json_t *list, size_t index)
{
    const json_t *object = json_array_get(list, index);
    char *text = json_is_object(object) ? json_dumps(object, JSON_VALUE_DIGITS) : NULL;
    string_id id = intern(&reading->job->strings, text ? text : "{}");
    free(text);
    return id;
}

static int read_finding(struct reading *reading, const json_t *source, size_t first_rank)
{
    struct job *job = reading->job;
    struct job_finding finding = {.code = text_at(reading, source, 0),
                                  .subject = text_at(reading, source, 2),
                                  .message = text_at(reading, source, 3),
                                  .action = text_at(reading, source, 4),
                                  .gain_ns = optional(reading, json_array_get(source, 5), LATEST_NS),
                                  .evidence = object_at(reading, source, 6),
                                  .rank = (uint32_t)first_rank};
    for (size_t i = first_rank; i < job->ranks.count; i++)
        if (job->ranks.at[i].device == optional(reading, json_array_get(source, 1), UINT16_MAX))
            finding.rank = (uint32_t)i;
    uint32_t *place = map_slot(job->store, &job->finding_index, (uint64_t)finding.code << 32 | finding.subject);
    if (!place)
        return -1;
    if (*place != NO_INDEX) {
        struct job_finding *known = &job->findings.at[*place];
        finding.others = ++known->others;
        if (finding.gain_ns > known->gain_ns)
            *known = finding;
        return 0;
    }
    *place = (uint32_t)job->findings.count;
    return array_add(job->store, &job->findings, finding);
}

static int read_members(struct reading *reading, json_t *summary, struct rank rank)
{
    size_t first_rank = reading->job->ranks.count, i;
    json_t *ranks = json_object_get(summary, "ranks"), *item;
    reading->is_malformed |= !json_is_array(ranks);
    /* A process that never reached a device is still a rank. */
    for (i = 0; i < MAX(json_array_size(ranks), 1); i++)
        if (read_rank(reading, rank, json_array_get(ranks, i)))
            return -1;
    json_array_foreach(json_object_get(summary, "links"), i, item)
        if (read_link(reading, item))
            return -1;
    json_array_foreach(json_object_get(summary, "operators"), i, item)
        if (read_operator(reading, item))
            return -1;
    json_array_foreach(json_object_get(summary, "findings"), i, item)
        if (read_finding(reading, item, first_rank))
            return -1;
    return 0;
}

/* The first summaries do not tell when they were collected, so there the span of the first device stands for that. */
static struct relative relative_of(struct reading *reading, const json_t *summary, enum input_kind kind)
{
    const json_t *collection = json_object_get(summary, "collection_ns"), *item;
    const json_t *first_device = json_array_get(json_object_get(summary, "ranks"), 0);
    int64_t rank = optional(reading, json_object_get(first_device, "rank"), INT32_MAX);
    int64_t span_ns = optional(reading, json_array_get(json_object_get(first_device, "split_ns"), 0), LARGEST_AMOUNT);
    struct relative relative = {
        .rank = MAX(rank, NO_RANK),
        .time = {.start_ns = reading->origin_ns, .end_ns = reading->origin_ns + MAX(span_ns, 0)},
        .origin_ns = reading->origin_ns,
        .is_raw = kind == INPUT_CAPTURE || kind == INPUT_FRAMEWORK,
    };
    if (json_is_array(collection))
        relative.time = (struct interval){.start_ns = within(reading, json_array_get(collection, 0), 0, INT64_MAX),
                                          .end_ns = within(reading, json_array_get(collection, 1), 0, INT64_MAX)};
    size_t i;
    json_array_foreach(json_object_get(summary, "operators"), i, item) {
        summed(reading, &relative.operators, amount_at(reading, item, 3));
        summed(reading, &relative.device_ns, amount_at(reading, item, 4));
    }
    return relative;
}

static enum wholeness wholeness_named(const char *name)
{
    for (enum wholeness wholeness = CAPTURE_WHOLE; name && wholeness <= CAPTURE_DAMAGED; wholeness++)
        if (strcmp(name, wholeness_names[wholeness]) == 0)
            return wholeness;
    return WHOLENESS_UNKNOWN;
}

int job_add_summary(struct job *job, size_t input, json_t *summary, struct error *error)
{
    struct reading reading = {.job = job};
    reading.origin_ns = within(&reading, json_object_get(summary, "origin_ns"), 0, LATEST_NS);
    int is_known = kinship_add(&job->kinship, relative_of(&reading, summary, job->inputs.at[input].kind));
    if (is_known)
        return is_known < 0 ? error_no_memory(error) : 0;
    struct job_input taken = {.input = input, .first_rank = job->ranks.count};
    struct rank rank = {
        .wholeness = wholeness_named(json_string_value(json_object_get(summary, "capture"))),
        .lacks_kernels = json_is_true(json_object_get(summary, "lacks_kernels")),
        .start_ns = reading.origin_ns,
        .folder = string_of(&job->strings, text_of(&reading, json_object_get(summary, "folder"))),
        .host_name = string_of(&job->strings, text_of(&reading, json_object_get(summary, "host"))),
    };
    string_id chip = text_of(&reading, json_object_get(summary, "chip"));
    if (!job->chip && chip != UNKNOWN_TEXT)
        job->chip = string_of(&job->strings, chip);
    if (job->notes == UNKNOWN_TEXT && !rank.lacks_kernels)
        job->notes = text_of(&reading, json_object_get(summary, "notes"));
    int64_t folders = optional(&reading, json_object_get(json_object_get(summary, "work"), "folders"), INT32_MAX);
    job->folder_count = MAX(job->folder_count, folders);
    job->summary_count++;
    if (read_members(&reading, summary, rank))
        return error_no_memory(error);
    taken.rank_count = job->ranks.count - taken.first_rank;
    if (array_add(job->store, &job->taken, taken))
        return error_no_memory(error);
    return reading.is_malformed ? error_set(error, "the summary has a value that is missing or out of range") : 0;
}
