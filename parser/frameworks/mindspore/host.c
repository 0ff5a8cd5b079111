/*
 * The host files, from the records that MindSpore appends to host_info_<rank>.csv. It leaves 0 for whichever of time
 * and memory profile_framework did not ask for, so the records themselves say which files are due.
 */
#include "parser/frameworks/mindspore/rank.h"

#include <inttypes.h>
#include <strings.h>

#include "parser/export/events.h"
#include "parser/import/csv_reader.h"

enum field { TID, PID, PARENT, MODULE, EVENT, STAGE, LEVEL, PHASE, CUSTOM, MEMORY_KB, TIME_US, FIELDS };
enum phase { PHASE_START, PHASE_END, PHASE_INSTANT };
enum { MEAN_DECIMALS = 2, MOST_BAD_ROWS = 1000, NS_PER_US = 1000 };

static const struct csv_column columns[FIELDS] = {
    /* A thread is a pthread_t, which need not fit a signed number. */
    [TID] = {.names = "tid", .kind = CSV_TEXT, .required = true},
    [PID] = {.names = "pid", .kind = CSV_TEXT, .required = true},
    [PARENT] = {.names = "parent_pid", .kind = CSV_TEXT, .required = true},
    [MODULE] = {.names = "module_name", .kind = CSV_TEXT, .required = true},
    [EVENT] = {.names = "event", .kind = CSV_TEXT, .required = true},
    [STAGE] = {.names = "stage", .kind = CSV_TEXT, .required = true},
    [LEVEL] = {.names = "level", .kind = CSV_NUMBER, .required = true},
    [PHASE] = {.names = "start_end", .kind = CSV_NUMBER, .required = true},
    [CUSTOM] = {.names = "custom_info", .kind = CSV_TEXT, .required = true},
    [MEMORY_KB] = {.names = "memory_usage(kB)", .kind = CSV_NUMBER, .required = true},
    [TIME_US] = {.names = "time_stamp(us)", .kind = CSV_NUMBER, .required = true},
};

struct record {
    int64_t values[FIELDS]; /* a string_id in a text column */
    uint32_t end;           /* of a start: the record that ends it, or NO_INDEX */
    uint32_t outer;         /* of a start: the one of the same key that was open before it */
    string_id title;        /* in the timeline: EVENT::STAGE */
    bool is_left_out;       /* by a choice of steps or times */
};

/* Up to four texts that records are grouped by. */
struct key {
    string_id texts[4];
};

struct dataset_row {
    uint64_t count;
    double total_us;
};

struct host {
    struct store *store;
    struct strings strings;
    ARRAY(struct record) records;
    bool has_times, has_memory;
    uint64_t stray_ends;
    ARRAY(struct key) dataset_keys;
    struct dataset_row *dataset_rows;
};

static const char *record_text(const struct host *host, const struct record *record, enum field field)
{
    return string_of(&host->strings, (string_id)record->values[field]);
}

static int read_record(struct host *host, struct csv_reader *reader)
{
    struct record record = {.end = NO_INDEX};
    for (enum field field = 0; field < FIELDS; field++) {
        uint64_t id;
        if (field <= PARENT && !parse_u64(csv_text(reader, field), &id))
            return csv_refuse(reader, field, "expected only digits");
        if (columns[field].kind == CSV_TEXT)
            record.values[field] = intern(&host->strings, csv_text(reader, field));
        else if (csv_integer(reader, field, &record.values[field]))
            return -1;
        else if (field != LEVEL && record.values[field] < 0)
            return csv_refuse(reader, field, "expected a number from 0");
    }
    if (record.values[PHASE] > PHASE_INSTANT)
        return csv_refuse(reader, PHASE, "expected 0, 1 or 2");
    if (record.values[TIME_US] > INT64_MAX / NS_PER_US)
        return csv_refuse(reader, TIME_US, "expected microseconds since 1970");
    record.title =
        intern_printf(&host->strings, "%s::%s", record_text(host, &record, EVENT), record_text(host, &record, STAGE));
    host->has_times |= record.values[TIME_US] > 0;
    host->has_memory |= record.values[MEMORY_KB] > 0;
    return array_add(host->store, &host->records, record);
}

/* A job that was killed leaves a line unfinished, and the next run appends to it. Returns 1 unless all is rejected. */
static int read_host_file(struct host *host, struct results *results, const char *path)
{
    struct error error = {.text = ""}, first = {""};
    struct csv_reader *reader = csv_open(path, columns, FIELDS, &error);
    if (!reader) {
        results_reject(results, &error);
        return 0;
    }
    size_t bad_rows = 0;
    for (int more; bad_rows < MOST_BAD_ROWS && (more = csv_next(reader));) {
        if (more > 0 && !read_record(host, reader))
            continue;
        if (!bad_rows)
            first = error;
        bad_rows++;
    }
    csv_close(reader);
    if (bad_rows == MOST_BAD_ROWS)
        error_prepend(&first, "%zu rows and all after them, the first", bad_rows);
    else if (bad_rows > 1)
        error_prepend(&first, "%zu rows, the first", bad_rows);
    if (bad_rows)
        results_reject(results, &first);
    if (store_failure(host->store, &error))
        return -1;
    return !bad_rows || host->records.count;
}

static struct key key_of(const struct record *record, enum field third, enum field fourth)
{
    const int64_t *values = record->values;
    return (struct key){.texts = {values[EVENT], values[STAGE], values[third], values[fourth]}};
}

/* An end closes the latest open start of its event, stage, thread and process. */
static int pair_records(struct host *host)
{
    ARRAY(struct key) keys = {0};
    struct set index = {0};
    uint32_t *open = store_indexes(host->store, host->records.count + 1);
    if (!open)
        return -1;
    array_each(record, &host->records) {
        struct key key = key_of(record, TID, PID);
        uint32_t number = set_intern(host->store, &index, &keys, &key), self = (uint32_t)(record - host->records.at);
        if (number == NO_INDEX)
            return -1;
        struct record *start = open[number] == NO_INDEX ? NULL : &host->records.at[open[number]];
        if (record->values[PHASE] == PHASE_START) {
            record->outer = open[number];
            open[number] = self;
        } else if (record->values[PHASE] == PHASE_END && start && start->values[TIME_US] <= record->values[TIME_US]) {
            start->end = self;
            open[number] = start->outer;
        } else if (record->values[PHASE] == PHASE_END) {
            host->stray_ends++;
        }
    }
    return 0;
}

static int64_t duration_us(const struct host *host, const struct record *start)
{
    return host->records.at[start->end].values[TIME_US] - start->values[TIME_US];
}

/* The times are on the wall clock, like the model's. A span belongs to the cut in which it starts. */
static void cut_records(struct host *host, const struct rank_writer *rank)
{
    array_each(record, &host->records) {
        int64_t ns = record->values[TIME_US] * NS_PER_US;
        record->is_left_out = !interval_holds(rank->model->window, ns) || intervals_hold(&rank->device->holes, ns);
    }
    array_each(record, &host->records)
        if (record->end != NO_INDEX)
            host->records.at[record->end].is_left_out = record->is_left_out;
}

static void write_event(const struct series *series, size_t index, struct events *events)
{
    const struct host *host = series->context;
    const struct record *record = &host->records.at[index];
    if (record->values[PHASE] == PHASE_END || !record->values[TIME_US] || record->is_left_out)
        return;
    enum event_kind kind = EVENT_INSTANT;
    int64_t end_ns = NO_TIME;
    if (record->end != NO_INDEX) {
        kind = EVENT_SLICE;
        end_ns = host->records.at[record->end].values[TIME_US] * NS_PER_US;
    } else if (record->values[PHASE] == PHASE_START) {
        kind = EVENT_OPEN_SLICE;
    }
    event_begin(events, kind, 0, INTERNED(record->title), record_text(host, record, MODULE),
                record->values[TIME_US] * NS_PER_US, end_ns);
    event_text(events, "pid", INTERNED((string_id)record->values[PID]));
    event_text(events, "tid", INTERNED((string_id)record->values[TID]));
    event_text(events, "parent_pid", INTERNED((string_id)record->values[PARENT]));
    event_end(events);
}

static void memory_row(const struct table *table, size_t index, struct row *row)
{
    const struct host *host = table->context;
    const struct record *record = &host->records.at[index];
    if (!record->values[MEMORY_KB] || record->is_left_out)
        return;
    for (enum field field = 0; field < FIELDS; field++) {
        if (columns[field].kind == CSV_TEXT)
            cell_string(row, record_text(host, record, field));
        else
            cell_int(row, record->values[field]);
    }
}

static int group_dataset(struct host *host)
{
    struct set index = {0};
    host->dataset_rows = store_alloc(host->store, host->records.count + 1, sizeof *host->dataset_rows);
    if (!host->dataset_rows)
        return -1;
    array_each(record, &host->records) {
        if (record->end == NO_INDEX || record->is_left_out ||
            strcasecmp(record_text(host, record, MODULE), "Dataset") != 0)
            continue;
        /* What a step produced is known only at its end. */
        const struct record *end = &host->records.at[record->end];
        struct key key = key_of(record, CUSTOM, CUSTOM);
        if (*record_text(host, end, CUSTOM))
            key = key_of(end, CUSTOM, CUSTOM);
        uint32_t number = set_intern(host->store, &index, &host->dataset_keys, &key);
        if (number == NO_INDEX)
            return -1;
        host->dataset_rows[number].count++;
        host->dataset_rows[number].total_us += (double)duration_us(host, record);
    }
    return 0;
}

static void dataset_row(const struct table *table, size_t index, struct row *row)
{
    const struct host *host = table->context;
    const string_id *texts = host->dataset_keys.at[index].texts;
    const struct dataset_row *sums = &host->dataset_rows[index];
    cell_string(row, string_of(&host->strings, texts[0]));
    cell_string(row, string_of(&host->strings, texts[1]));
    cell_uint(row, sums->count);
    cell_real_places(row, host->has_times ? sums->total_us / (double)sums->count : NAN, MEAN_DECIMALS);
    cell_string(row, string_of(&host->strings, texts[2]));
}

static int write_files(struct host *host, struct results *results, uint32_t rank)
{
    static const struct column dataset_columns[] = {
        COLUMN("Operation", TEXT),      COLUMN("Stage", TEXT),       COLUMN("Occurrences", COUNT),
        COLUMN("Avg. time (us)", REAL), COLUMN("Custom Info", TEXT),
    };
    struct column memory_columns[FIELDS];
    for (enum field field = 0; field < FIELDS; field++)
        memory_columns[field] = (struct column){.key = columns[field].names,
                                                .kind = columns[field].kind == CSV_TEXT ? COLUMN_TEXT : COLUMN_COUNT};
    struct table memory = {
        .form = FORM(NULL, memory_columns), .row_count = host->records.count, .write_row = memory_row, .context = host};
    struct table dataset = {.form = FORM(NULL, dataset_columns),
                            .row_count = host->dataset_keys.count,
                            .write_row = dataset_row,
                            .context = host};
    struct series events = {.count = host->records.count, .write = write_event, .context = host};
    struct json_dialect dialect = {.strings = &host->strings, .decimals = UP_TO_THREE_DECIMALS, .lane_arguments = 2};
    struct file_name timeline_name = rank_file("timeline_#.json", rank),
                     memory_name = rank_file("host_memory_#.csv", rank);
    struct outputs *outputs = results_host_outputs(results);
    if (!outputs || table_write(outputs, rank_file("dataset_#.csv", rank).text, &dataset, VENDOR_CSV))
        return -1;
    if (host->has_memory && table_write(outputs, memory_name.text, &memory, VENDOR_CSV))
        return -1;
    if (!host->has_memory && results_drop(results, memory_name))
        return -1;
    if (!host->has_times)
        return results_drop(results, timeline_name);
    return series_write_json(outputs, timeline_name.text, &events, &dialect);
}

static int leave_out_of_cut(const struct rank_writer *rank)
{
    struct results *results = rank->results;
    results_note(results, "rank %u gets no host files: nothing tells which of their records are in the chosen part",
                 rank->id);
    if (!results_host_outputs(results) || results_drop(results, rank_file("dataset_#.csv", rank->id)) ||
        results_drop(results, rank_file("host_memory_#.csv", rank->id)))
        return -1;
    return results_drop(results, rank_file("timeline_#.json", rank->id));
}

int write_host(const struct rank_writer *rank)
{
    struct host host = {.store = rank->store};
    struct path path;
    if (!rank_input(rank, HOST_FILE, &path))
        return 0;
    if (strings_init(&host.strings, host.store))
        return -1;
    int result = read_host_file(&host, rank->results, path.text);
    if (result <= 0)
        return result;
    if (rank_is_cut(rank) && (!host.has_times || !rank->model->is_cut))
        return leave_out_of_cut(rank);
    if (pair_records(&host))
        return -1;
    if (rank_is_cut(rank))
        cut_records(&host, rank);
    if (group_dataset(&host))
        return -1;
    if (host.stray_ends)
        results_note(rank->results, "%s: %" PRIu64 " ends have no start and are left out", path_name(path.text),
                     host.stray_ends);
    return write_files(&host, rank->results, rank->id);
}

uint32_t host_pid(const char *path)
{
    struct error ignored;
    uint64_t pid = 0;
    struct csv_reader *reader = csv_open(path, columns, FIELDS, &ignored);
    if (reader && csv_next(reader) > 0 && (!parse_u64(csv_text(reader, PID), &pid) || pid > UINT32_MAX))
        pid = 0;
    csv_close(reader);
    return (uint32_t)pid;
}
