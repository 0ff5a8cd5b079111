/*
 * The capture's collectives by step: communication.json, communication_matrix.json and their tables in analysis.db.
 * The JSON is formatted by hand: it has an entry for every collective, and decimals that jansson would print otherwise.
 */
#include "parser/export/communication.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "common/sort.h"
#include "parser/frameworks/pytorch/views.h"
#include "parser/model/collective_rules.h"

enum { POINT_TO_POINT, COLLECTIVE, CLASSES };
static const char *const class_names[CLASSES] = {"p2p", "collective"};

/* The collectives of one class in one step. */
struct bucket {
    struct text entries, matrix; /* members of JSON objects */
    struct traffic total;
};

/* One collective's use of one link. */
struct link_use {
    uint32_t bucket, kind_length;
    const char *kind;
    uint64_t group_hash;
    struct link link;
    string_id name;
};

struct grouping {
    const struct model *model;
    struct store *store;
    const struct device *device;
    const char *suffix; /* of the files' stems */
    size_t step_count;
    const char **step_names;
    struct bucket *buckets; /* by step, then class */
    ARRAY(struct link_use) uses;
    uint64_t outside_steps;
    bool as_json;
    struct database_table *times, *bandwidths, *matrix; /* NULL without a database */
};

static void add_escaped(struct text *json, const char *bytes, size_t length)
{
    char *cursor = text_reserve(json, ESCAPED_BYTES(length) + STRING_PADDING);
    if (cursor) {
        json->length = (size_t)(put_escaped(cursor, bytes, length, ESCAPE_JSON) - json->bytes);
        json->bytes[json->length] = '\0';
    }
}

/* Begins a member of an object, up to the end of the first part of its key. */
static void begin_member(struct text *json, const char *key, size_t length)
{
    if (json->length && json->bytes[json->length - 1] != '{')
        text_add(json, ", ");
    text_add(json, "\"");
    add_escaped(json, key, length);
}

static bool starts_in_any_case(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static unsigned class_of(const char *name)
{
    return is_point_to_point(name) ? POINT_TO_POINT : COLLECTIVE;
}

/* The first of torch_npu's words in the name, so that a reduce-scatter is a reduce there as well as here. */
static void find_kind(const char *name, struct link_use *use)
{
    static const char *const words[] = {"send",    "reduce",    "invalid", "broadcast", "allreduce",
                                        "receive", "allgather", "scatter", "alltoall",  "batchsendrecv"};
    for (const char *rest = name; *rest; rest++)
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (starts_in_any_case(rest, words[i])) {
                use->kind = words[i];
                use->kind_length = (uint32_t)strlen(words[i]);
                return;
            }
    const char *end = strstr(name, "__");
    if (!end)
        end = name + strlen(name);
    use->kind = name;
    use->kind_length = (uint32_t)(end - name);
}

static int add_collective(void *context, const struct traffic *traffic)
{
    struct grouping *grouping = context;
    const struct model *model = grouping->model;
    const struct collective *collective = traffic->collective;
    struct operator_run run = {
        .start_ns = collective->start_ns, .end_ns = collective->end_ns, .collective = collective};
    /* In a run of one step, torch_npu counts every collective for it. */
    uint32_t step = 0;
    if (grouping->step_count > 1 || (model->is_cut && model->framework.steps_have_ranges))
        step = framework_step_of(model, &run);
    if (step == NO_INDEX) {
        grouping->outside_steps++;
        return 0;
    }
    const char *name = model_text(model, collective->name);
    struct link_use use = {
        .bucket = step * CLASSES + class_of(name),
        .group_hash = traffic->group_hash,
        .name = collective->name,
    };
    find_kind(name, &use);
    array_each(link, &traffic->links) {
        use.link = *link;
        if (array_add(grouping->store, &grouping->uses, use))
            return -1;
    }
    if (grouping->times) {
        struct cell extra[] = {SQL_TEXT(grouping->step_names[step]), SQL_TEXT(class_names[use.bucket % CLASSES])};
        communication_rows(grouping->times, grouping->bandwidths, model, traffic, extra, COUNT_OF(extra));
    }
    if (!grouping->as_json)
        return 0;
    struct bucket *bucket = &grouping->buckets[use.bucket];
    begin_member(&bucket->entries, name, strlen(name));
    text_printf(&bucket->entries, "@%s\": ", communication_group(traffic).text);
    communication_entry(&bucket->entries, traffic);
    return traffic_add(grouping->store, &bucket->total, traffic);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Uses that are equal in this have one set of keys in the matrix. */
static int compare_kinds(const struct link_use *a, const struct link_use *b)
{
    if (a->bucket != b->bucket)
        return COMPARE(a->bucket, b->bucket);
    if (a->kind_length != b->kind_length)
        return COMPARE(a->kind_length, b->kind_length);
    int order = memcmp(a->kind, b->kind, a->kind_length);
    if (order)
        return order;
    return COMPARE(a->group_hash, b->group_hash);
}

static int compare_links(const struct link_use *a, const struct link_use *b)
{
    int order = compare_kinds(a, b);
    if (order)
        return order;
    if (a->link.source != b->link.source)
        return COMPARE(a->link.source, b->link.source);
    return COMPARE(a->link.destination, b->link.destination);
}

static bool goes_before(const struct link_use *a, const struct link_use *b)
{
    int order = compare_links(a, b);
    if (order)
        return order < 0;
    return volume_gigabytes_per_second(&a->link.volume) > volume_gigabytes_per_second(&b->link.volume);
}

DEFINE_SORT(sort_uses, struct link_use, goes_before(a, b))

static size_t count_equal(const struct link_use *first, const struct link_use *end,
                          int (*compare)(const struct link_use *, const struct link_use *))
{
    size_t count = 1;
    while (first + count < end && compare(first, first + count) == 0)
        count++;
    return count;
}

/* The matrix does not list every collective: for each link it has the fastest, the median, the slowest three and a sum.
 */
enum pick { TOP_1, MIDDLE, BOTTOM_1, TOTAL, BOTTOM_2, BOTTOM_3, PICKS };
static const char *const pick_names[PICKS] = {"top1", "middle", "bottom1", "total", "bottom2", "bottom3"};

/* Of one link's uses, fastest first. False if there are too few. A total has no name. */
static bool pick_use(const struct link_use *uses, size_t count, enum pick pick, struct link_use *picked)
{
    size_t index[PICKS] = {
        [MIDDLE] = count / 2, [BOTTOM_1] = count - 1, [BOTTOM_2] = count - 2, [BOTTOM_3] = count - 3};
    if (index[pick] >= count)
        return false;
    *picked = uses[index[pick]];
    for (size_t i = 1; pick == TOTAL && i < count; i++) {
        picked->link.volume.bytes += uses[i].link.volume.bytes;
        picked->link.volume.ns += uses[i].link.volume.ns;
    }
    return true;
}

static struct group_key group_of(const struct link_use *use)
{
    return communication_group(&(struct traffic){.group_hash = use->group_hash});
}

static void add_number(struct text *json, const char *key, double value, unsigned places)
{
    char number[2 * NUMBER_BYTES];
    *put_real_places(number, value, places) = '\0';
    text_printf(json, ", \"%s\": %s", key, number);
}

static void add_link(struct grouping *grouping, const struct link_use *use, enum pick pick)
{
    const struct volume *volume = &use->link.volume;
    const char *name = pick == TOTAL ? "" : model_text(grouping->model, use->name);
    const char *transport = transport_name(use->link.transport);
    if (!transport)
        transport = "N/A";
    double megabytes = (double)volume->bytes / 1e6, ms = (double)volume->ns / 1e6;
    double rate = round(volume_gigabytes_per_second(volume) * 1e4) / 1e4;
    struct text *json = &grouping->buckets[use->bucket].matrix;
    begin_member(json, "", 0);
    text_printf(json, "%u-%u\": {\"Transport Type\": \"%s\"", use->link.source, use->link.destination, transport);
    add_number(json, "Transit Size(MB)", megabytes, 6);
    add_number(json, "Transit Time(ms)", ms, 6);
    add_number(json, "Bandwidth(GB/s)", rate, 4);
    if (pick != TOTAL) {
        text_add(json, ", \"Op Name\": \"");
        add_escaped(json, name, strlen(name));
        text_add(json, "\"");
    }
    text_add(json, "}");
    if (!grouping->matrix)
        return;
    struct group_key group = group_of(use);
    char title[256], source[NUMBER_BYTES], destination[NUMBER_BYTES];
    snprintf(title, sizeof title, "%.*s-%s", (int)MIN(use->kind_length, 200), use->kind, pick_names[pick]);
    *put_uint(source, use->link.source) = '\0';
    *put_uint(destination, use->link.destination) = '\0';
    database_row(grouping->matrix, SQL_TEXT(title), SQL_TEXT(group.text), SQL_TEXT(source), SQL_TEXT(destination),
                 SQL_TEXT(transport), SQL_REAL(megabytes), SQL_REAL(ms), SQL_REAL(rate),
                 SQL_TEXT(grouping->step_names[use->bucket / CLASSES]), SQL_TEXT(class_names[use->bucket % CLASSES]),
                 SQL_TEXT(name));
}

/* The member `<kind>-<pick>@<group>`, unless no link has that pick. */
static void add_pick(struct grouping *grouping, const struct link_use *first, const struct link_use *end,
                     enum pick pick)
{
    struct text *json = &grouping->buckets[first->bucket].matrix;
    bool begun = false;
    for (size_t count; first < end; first += count) {
        struct link_use picked;
        count = count_equal(first, end, compare_links);
        if (!pick_use(first, count, pick, &picked))
            continue;
        if (!begun) {
            begin_member(json, first->kind, first->kind_length);
            text_printf(json, "-%s@%s\": {", pick_names[pick], group_of(first).text);
        }
        begun = true;
        add_link(grouping, &picked, pick);
    }
    if (begun)
        text_add(json, "}");
}

static int group_collectives(struct grouping *grouping)
{
    if (traffic_visit(grouping->model, grouping->device, add_collective, grouping) ||
        sort_uses(grouping->store, grouping->uses.at, grouping->uses.count))
        return -1;
    for (size_t i = 0, count; i < grouping->uses.count; i += count) {
        const struct link_use *first = &grouping->uses.at[i];
        count = count_equal(first, grouping->uses.at + grouping->uses.count, compare_kinds);
        for (enum pick pick = 0; pick < PICKS; pick++)
            add_pick(grouping, first, first + count, pick);
    }
    for (struct bucket *bucket = grouping->buckets; bucket < grouping->buckets + grouping->step_count * CLASSES;
         bucket++)
        if (bucket->entries.length) {
            text_add(&bucket->entries, ", \"Total Op Info\": ");
            communication_entry(&bucket->entries, &bucket->total);
        }
    return 0;
}

/* communication.json lists every step, and the matrix only those that have collectives. */
static int write_json(struct outputs *outputs, const struct grouping *grouping, const char *stem, bool is_matrix)
{
    struct text json = {0};
    bool failed = false;
    text_add(&json, "{");
    for (size_t step = 0; step < grouping->step_count; step++) {
        const struct bucket *buckets = &grouping->buckets[step * CLASSES];
        if (is_matrix && !buckets[POINT_TO_POINT].entries.length && !buckets[COLLECTIVE].entries.length)
            continue;
        begin_member(&json, grouping->step_names[step], strlen(grouping->step_names[step]));
        text_add(&json, "\": {");
        for (size_t i = 0; i < CLASSES; i++) {
            const struct text *members = is_matrix ? &buckets[i].matrix : &buckets[i].entries;
            begin_member(&json, class_names[i], strlen(class_names[i]));
            text_printf(&json, "\": {%s}", text_string(members));
            failed |= members->failed;
        }
        text_add(&json, "}");
    }
    text_add(&json, "}");
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%s%s.json", stem, grouping->suffix);
    int result;
    if (failed || json.failed)
        result = error_no_memory(outputs->error);
    else
        result = outputs_write_bytes(outputs, name, json.bytes, json.length);
    text_free(&json);
    return result;
}

static int prepare(struct grouping *grouping, struct database *database)
{
    const struct model *model = grouping->model;
    grouping->step_count = torch_step_count(model);
    grouping->step_names = store_alloc(grouping->store, grouping->step_count, sizeof *grouping->step_names);
    grouping->buckets = store_alloc(grouping->store, grouping->step_count * CLASSES, sizeof *grouping->buckets);
    if (!grouping->step_names || !grouping->buckets)
        return -1;
    for (size_t step = 0; step < grouping->step_count; step++) {
        const char *id = "";
        if (model->framework.steps_have_ranges)
            id = model_text(model, model->framework.steps.at[step].id);
        if (!(grouping->step_names[step] = store_printf(grouping->store, "step%s", id)))
            return -1;
    }
    if (database) {
#define STEP_COLUMNS COLUMN("step", TEXT), COLUMN("type", TEXT)
        grouping->times = database_table(database, "CommAnalyzerTime", COMM_ANALYZER_TIME_COLUMNS, STEP_COLUMNS);
        grouping->bandwidths =
            database_table(database, "CommAnalyzerBandwidth", COMM_ANALYZER_BANDWIDTH_COLUMNS, STEP_COLUMNS);
        grouping->matrix = database_table(database, "CommAnalyzerMatrix", COMM_ANALYZER_MATRIX_COLUMNS, STEP_COLUMNS,
                                          COLUMN("op_name", TEXT));
    }
    return 0;
}

static int write_device(struct outputs *outputs, struct grouping *grouping, struct database *database)
{
    int result = 0;
    if (prepare(grouping, database) || group_collectives(grouping))
        result = error_no_memory(outputs->error);
    else if (grouping->as_json && (write_json(outputs, grouping, "communication", false) ||
                                   write_json(outputs, grouping, "communication_matrix", true)))
        result = -1;
    for (size_t i = 0; grouping->buckets && i < grouping->step_count * CLASSES; i++) {
        text_free(&grouping->buckets[i].entries);
        text_free(&grouping->buckets[i].matrix);
    }
    return result;
}

int torch_write_communication(struct outputs *outputs, const struct model *model, bool as_json,
                              struct database *database, struct text *notes)
{
    uint64_t outside_steps = 0;
    bool is_first = true, has_database = database;
    array_each(device, &model->devices) {
        if (!traffic_known(model, device))
            continue;
        /* These formats have no place for a device, since a rank has one. */
        char suffix[32] = "";
        if (!is_first)
            snprintf(suffix, sizeof suffix, "_device_%u", device->id);
        if (!is_first && has_database)
            text_printf(notes, "analysis.db leaves out the collectives of device %u: it holds one device's\n",
                        device->id);
        struct grouping grouping = {
            .model = model, .store = outputs->store, .device = device, .suffix = suffix, .as_json = as_json};
        if (write_device(outputs, &grouping, database))
            return -1;
        outside_steps += grouping.outside_steps;
        is_first = false;
        database = NULL;
    }
    if (outside_steps)
        text_printf(notes,
                    "%" PRIu64 " collectives ran outside every step, so the communication files leave them out\n",
                    outside_steps);
    return 0;
}
