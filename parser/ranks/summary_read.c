/* Adds a summary to a job. Users keep summaries, so members that a later release adds are ignored. */
#include <stdlib.h>

#include "parser/capture/side_files.h"
#include "parser/ranks/comparison.h"
#include "parser/table/json.h"

#define LATEST_NS (INT64_MAX / 2)

struct reading {
    struct job *job;
    const struct long_json *overflow;
    int64_t origin_ns;
    bool is_malformed;
};

static int check_format(const json_t *summary, const char *path, struct error *error)
{
    const char *format = json_string_value(json_object_get(summary, "format"));
    json_int_t version = json_integer_value(json_object_get(summary, "version"));
    if (!format || strcmp(format, SUMMARY_FORMAT) != 0 || version < 1)
        return error_set(error, "%s is not a summary of npuprof", path);
    if (version > SUMMARY_VERSION)
        return error_set(error, "%s has version %lld, which needs a later npuprof", path, version);
    return 0;
}

json_t *summary_load(const char *path, struct error *error)
{
    json_t *summary = json_results_read(path, error);
    if (summary && !check_format(summary, path, error))
        return summary;
    json_decref(summary);
    return NULL;
}

static int64_t within(struct reading *reading, const json_t *value, int64_t least, int64_t most)
{
    int64_t number = json_integer_value(value);
    if (json_is_integer(value) && number >= least && number <= most)
        return number;
    reading->is_malformed = true;
    return 0;
}

static int64_t amount_at(struct reading *reading, const json_t *list, size_t index)
{
    return within(reading, json_array_get(list, index), 0, LARGEST_AMOUNT);
}

/* An amount, or 0 if `sum` cannot take it. */
static int64_t summed(struct reading *reading, int64_t *sum, int64_t amount)
{
    if (amount > INT64_MAX - *sum) {
        reading->is_malformed = true;
        return 0;
    }
    *sum += amount;
    return amount;
}

static int64_t instant_at(struct reading *reading, const json_t *list, size_t index)
{
    return reading->origin_ns + within(reading, json_array_get(list, index), -LARGEST_AMOUNT, LARGEST_AMOUNT);
}

static int64_t optional(struct reading *reading, const json_t *value, int64_t most)
{
    if (!value || json_is_null(value))
        return UNKNOWN;
    return within(reading, value, 0, most);
}

static string_id text_of(struct reading *reading, const json_t *value)
{
    if (!json_is_string(value))
        return UNKNOWN_TEXT;
    return intern(&reading->job->strings, json_string_value(value));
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

/* The last rank's member in the group that it knows by this label. NULL without memory. */
static struct group_member *take_member(struct job *job, struct map *by_label, string_id label)
{
    struct group_member member = {.rank = (uint32_t)job->ranks.count - 1, .label = label};
    size_t known = job->members.count;
    uint32_t index = map_intern(job->store, by_label, label, &job->members, member);
    if (index == NO_INDEX || (index == known && array_add(job->store, &array_last(&job->ranks)->members, index)))
        return NULL;
    return &job->members.at[index];
}

static int read_collectives(struct reading *reading, const json_t *list)
{
    struct collective_run collective = {0};
    struct group_member *member = NULL;
    struct map by_label = {0};
    for (size_t i = 0; i < json_array_size(list); i += 2) {
        const json_t *heading = json_array_get(list, i);
        if (json_is_array(heading) || !member) {
            reading->is_malformed |= !json_is_array(heading);
            collective.group = text_at(reading, heading, 0);
            collective.type = text_at(reading, heading, 1);
            member = take_member(reading->job, &by_label, collective.group);
            i++;
        }
        collective.start_ns = instant_at(reading, list, i);
        collective.end_ns = collective.start_ns + amount_at(reading, list, i + 1);
        if (!member || array_add(reading->job->store, &member->collectives, collective))
            return -1;
    }
    map_free(reading->job->store, &by_label);
    return 0;
}

static struct collective_tally tally_of(struct reading *reading, const json_t *list)
{
    struct collective_tally tally = {.group = text_at(reading, list, 0),
                                     .type = text_at(reading, list, 1),
                                     .piece_bytes = optional(reading, json_array_get(list, 2), LARGEST_AMOUNT),
                                     .group_size = optional(reading, json_array_get(list, 3), INT32_MAX)};
    int64_t *const amounts[] = {&tally.count,  &tally.total_ns,  &tally.least_ns,   &tally.most_ns, &tally.exposed_ns,
                                &tally.traced, &tally.traced_ns, &tally.transit_ns, &tally.wait_ns, &tally.link_ns};
    size_t place = 4;
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        *amounts[i] = amount_at(reading, list, place++);
    for (enum transport transport = 0; transport < TRANSPORTS; transport++)
        tally.link_bytes[transport] = amount_at(reading, list, place++);
    reading->is_malformed |= !tally.count;
    tally.count = MAX(tally.count, 1);
    return tally;
}

/* The first release's summaries have none of these members. */
static int read_tallies(struct reading *reading, struct rank *rank, const json_t *source)
{
    struct store *store = reading->job->store;
    const json_t *sums = json_object_get(source, "transfers"), *item;
    size_t i;
#define X(name) rank->sums.name = MAX(optional(reading, json_object_get(sums, #name), LARGEST_AMOUNT), 0);
    TRANSFER_SUMS(X)
#undef X
    rank->unpipelined_ns = optional(reading, json_object_get(source, "unpipelined_ns"), LARGEST_AMOUNT);
    json_array_foreach(json_object_get(source, "tallies"), i, item)
        if (array_add(store, &rank->tallies, (struct rank_tally){.tally = tally_of(reading, item)}))
            return -1;
    json_array_foreach(json_object_get(source, "open_collectives"), i, item) {
        struct open_collective open = {.name = text_at(reading, item, 0),
                                       .label = text_at(reading, item, 1),
                                       .start_ns = instant_at(reading, item, 2),
                                       .group_size = within(reading, json_array_get(item, 3), 0, INT32_MAX),
                                       .open_ns = optional(reading, json_array_get(item, 4), LARGEST_AMOUNT)};
        if (array_add(store, &rank->open_collectives, open))
            return -1;
    }
    return 0;
}

static int read_kernels(struct reading *reading, struct rank *rank, const json_t *source)
{
    const json_t *last = json_object_get(source, "last_kernel"), *experts = json_object_get(source, "expert_kernels");
    rank->kernels_end_early = json_is_true(json_object_get(source, "kernels_end_early"));
    if (json_is_array(last)) {
        rank->last_kernel = job_text(reading->job, text_at(reading, last, 0));
        rank->last_kernel_is_open = json_is_true(json_array_get(last, 1));
    }
    for (size_t i = 0; i < json_array_size(experts); i += 2) {
        struct expert_kernel kernel = {.ns = amount_at(reading, experts, i),
                                       .rows = optional(reading, json_array_get(experts, i + 1), UINT32_MAX)};
        if (array_add(reading->job->store, &rank->expert_kernels, kernel))
            return -1;
    }
    return 0;
}

typedef int item_reader(struct reading *reading, const json_t *item, void *context);

static int each_line(struct reading *reading, const json_t *range, item_reader *read, void *context)
{
    const char *text = reading->overflow->text.at;
    const char *line = text + json_integer_value(json_object_get(range, "from"));
    const char *end = text + json_integer_value(json_object_get(range, "to"));
    while (line < end) {
        const char *line_end = memchr(line, '\n', (size_t)(end - line));
        json_t *item = json_loadb(line, (size_t)(line_end - line), 0, NULL);
        int result = item ? read(reading, item, context) : -1;
        json_decref(item);
        if (result)
            return -1;
        line = line_end + 1;
    }
    return 0;
}

/* Calls `read` for the items of a list that may go on in the overflow, until that fails. -1 also without memory. */
static int each_item(struct reading *reading, const json_t *list, item_reader *read, void *context)
{
    size_t i;
    const json_t *item;
    json_array_foreach(list, i, item) {
        /* A stored summary has no overflow, so a range comes from no one else. */
        bool is_range = json_is_object(item) && reading->overflow->text.count;
        if (is_range ? each_line(reading, item, read, context) : read(reading, item, context))
            return -1;
    }
    return 0;
}

static int read_step(struct reading *reading, const json_t *item, void *context)
{
    struct rank *rank = context;
    struct rank_step step = {.start_ns = UNKNOWN,
                             .id = within(reading, json_array_get(item, 0), INT64_MIN, INT64_MAX),
                             .split = split_at(reading, item, 2),
                             .period_ns = optional(reading, json_array_get(item, 6), LARGEST_AMOUNT),
                             .late_ns = UNKNOWN};
    if (!json_is_null(json_array_get(item, 1)))
        step.start_ns = instant_at(reading, item, 1);
    reading->is_malformed |= step.split.whole_ns == UNKNOWN;
    if (rank->logged_steps != UNKNOWN && (int64_t)rank->steps.count >= rank->logged_steps)
        step.split.compute_ns = step.split.exposed_ns = step.split.idle_ns = step.split.communication_ns = UNKNOWN;
    return array_add(reading->job->store, &rank->steps, step);
}

static int read_rank(struct reading *reading, struct rank rank, const json_t *source)
{
    struct job *job = reading->job;
    rank.id = optional(reading, json_object_get(source, "rank"), INT32_MAX);
    rank.device = optional(reading, json_object_get(source, "device"), UINT16_MAX);
    rank.peak_bytes = optional(reading, json_object_get(source, "peak_bytes"), LARGEST_AMOUNT);
    rank.logged_steps = optional(reading, json_object_get(source, "logged_steps"), UINT32_MAX);
    rank.stage = UNKNOWN;
    rank.split = unknown_split;
    if (source)
        rank.split = split_at(reading, json_object_get(source, "split_ns"), 0);
    const struct split *split = &rank.split;
    if (split->whole_ns != UNKNOWN)
        summed(reading, &job->sums.split_ns,
               MAX(MAX(split->whole_ns, split->communication_ns), split->compute_ns + split->exposed_ns));
    int64_t rank_count = optional(reading, json_object_get(source, "rank_count"), UINT32_MAX);
    job->rank_count = MAX(job->rank_count, rank_count);
    job->is_cut |= json_integer_value(json_object_get(source, "collective_count")) > SUMMARY_COLLECTIVES;
    if (each_item(reading, json_object_get(source, "steps"), read_step, &rank) ||
        read_tallies(reading, &rank, source) || read_kernels(reading, &rank, source) ||
        array_add(job->store, &job->ranks, rank))
        return -1;
    return read_collectives(reading, json_object_get(source, "collectives"));
}

static int read_link(struct reading *reading, const json_t *source, size_t first_rank)
{
    struct job *job = reading->job;
    struct link_total link = {.group = text_at(reading, source, 0),
                              .transport = text_at(reading, source, 1),
                              .source = (uint32_t)amount_at(reading, source, 2),
                              .destination = (uint32_t)amount_at(reading, source, 3),
                              .bytes = summed(reading, &job->sums.link_bytes, amount_at(reading, source, 4)),
                              .ns = summed(reading, &job->sums.link_ns, amount_at(reading, source, 5))};
    if (json_array_get(source, 6)) {
        link.large_bytes = within(reading, json_array_get(source, 6), 0, link.bytes);
        link.large_ns = within(reading, json_array_get(source, 7), 0, link.ns);
    } else if (link.bytes >= MEASURABLE_BYTES) {
        /* The first release's summaries have only the sums. */
        link.large_bytes = link.bytes;
        link.large_ns = link.ns;
    }
    job->rank_count = MAX(job->rank_count, (int64_t)MAX(link.source, link.destination) + 1);
    return array_add(job->store, &job->links, (struct job_link){.total = link, .rank = (uint32_t)first_rank});
}

/* Every rank of a group lists it alike, so the first is enough. */
static int read_group(struct reading *reading, const json_t *source)
{
    struct job *job = reading->job;
    struct job_group *group = job_group_named(job, text_at(reading, source, 0));
    if (!group)
        return -1;
    if (group->ranks.count)
        return 0;
    group->role = text_at(reading, source, 1);
    size_t i;
    const json_t *item;
    json_array_foreach(json_array_get(source, 2), i, item)
        if (array_add(job->store, &group->ranks, within(reading, item, 0, INT32_MAX)))
            return -1;
    return 0;
}

static int read_operator(struct reading *reading, const json_t *source, void *unused)
{
    (void)unused;
    struct job *job = reading->job;
    struct group_key key = {.type = text_at(reading, source, 0),
                            .name = text_at(reading, source, 1),
                            .shapes = text_at(reading, source, 2),
                            .is_on_aicpu = json_is_true(json_array_get(source, 9))};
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
    char *text = NULL;
    if (json_is_object(object))
        text = json_dumps(object, JSON_VALUE_DIGITS);
    string_id id = intern(&reading->job->strings, text_or(text, "{}"));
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
    int64_t device = optional(reading, json_array_get(source, 1), UINT16_MAX);
    finding.gain_ns = MAX(finding.gain_ns, 0);
    finding.has_device = device != UNKNOWN;
    for (size_t i = first_rank; i < job->ranks.count; i++)
        if (job->ranks.at[i].device == device)
            finding.rank = (uint32_t)i;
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
    json_array_foreach(json_object_get(summary, "groups"), i, item)
        if (read_group(reading, item))
            return -1;
    json_array_foreach(json_object_get(summary, "links"), i, item)
        if (read_link(reading, item, first_rank))
            return -1;
    if (each_item(reading, json_object_get(summary, "operators"), read_operator, NULL))
        return -1;
    json_array_foreach(json_object_get(summary, "findings"), i, item)
        if (read_finding(reading, item, first_rank))
            return -1;
    return 0;
}

static int count_operator(struct reading *reading, const json_t *source, void *context)
{
    struct relative *relative = context;
    summed(reading, &relative->operators, amount_at(reading, source, 3));
    summed(reading, &relative->device_ns, amount_at(reading, source, 4));
    return 0;
}

/* The first summaries do not tell when they were collected, so there the span of the first device stands for that. */
static struct relative relative_of(struct reading *reading, const json_t *summary, enum input_kind kind)
{
    const json_t *collection = json_object_get(summary, "collection_ns");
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
    return relative;
}

static enum wholeness wholeness_named(const char *name)
{
    for (enum wholeness wholeness = CAPTURE_WHOLE; name && wholeness <= CAPTURE_DAMAGED; wholeness++)
        if (strcmp(name, wholeness_names[wholeness]) == 0)
            return wholeness;
    return WHOLENESS_UNKNOWN;
}

int job_add_summary(struct job *job, size_t input, json_t *summary, const struct long_json *overflow,
                    struct error *error)
{
    struct reading reading = {.job = job, .overflow = overflow};
    reading.origin_ns = within(&reading, json_object_get(summary, "origin_ns"), 0, LATEST_NS);
    struct relative relative = relative_of(&reading, summary, job->inputs.at[input].kind);
    if (each_item(&reading, json_object_get(summary, "operators"), count_operator, &relative))
        return error_no_memory(error);
    int is_known = kinship_add(&job->kinship, relative);
    if (is_known < 0)
        return error_no_memory(error);
    if (is_known)
        return 0;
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
    for (size_t i = taken.first_rank; i < job->ranks.count; i++)
        array_each(own, &job->ranks.at[i].tallies)
            relative_add_group(array_last(&job->kinship.all), job_text(job, own->tally.group));
    if (array_add(job->store, &job->taken, taken))
        return error_no_memory(error);
    if (reading.is_malformed)
        return error_set(error, "the summary has a value that is missing or out of range");
    return 0;
}
