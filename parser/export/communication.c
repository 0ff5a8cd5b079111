/*
 * The JSON here is encoded by hand. There is an entry for each collective of a run, and it follows Python's way with
 * numbers, which jansson cannot: a bare 0, exponents for tiny sizes, and all the digits of a time since the epoch.
 */
#include "parser/export/communication.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "parser/export/export.h"

#define MILLION 1000000 /* nanoseconds in a millisecond, and bytes in a megabyte */

#define DEVICE_SUFFIX "_device_"

/* In the order of the bits of enum communication_file. */
static const struct {
    const char *stem, *extension;
} file_names[] = {{"communication", ".json"}, {"communication_matrix", ".json"}, {"communication_analyzer", ".db"}};

enum { MILLION_PLACES = 6, RATIO_PLACES = 4, FLUSH_BYTES = 1 << 20 };

/* As the vendor has it: rounded to four places, with halves to even, and 0 where there is nothing to divide by. */
static double ratio(double dividend, double divisor)
{
    if (divisor != 0)
        return rint(dividend / divisor * 1e4) / 1e4;
    return 0;
}

static double bandwidth(const struct volume *volume)
{
    return ratio((double)volume->bytes, (double)volume->ns);
}

static double large_packet_ratio(const struct volume *volume)
{
    return ratio((double)volume->large_packets, (double)volume->packets);
}

struct group_key communication_group(const struct traffic *traffic)
{
    struct group_key key = {"N/A"};
    if (traffic->group_hash)
        *put_uint(key.text, traffic->group_hash) = '\0';
    return key;
}

/* Each of these appends `lead`, then a number. */
static void add_count(struct text *json, const char *lead, uint64_t count)
{
    char digits[NUMBER_BYTES];
    text_add(json, lead);
    text_append(json, digits, (size_t)(put_uint(digits, count) - digits));
}

/* Nanoseconds as milliseconds, or bytes as megabytes. */
static void add_millions(struct text *json, const char *lead, int64_t value)
{
    char digits[NUMBER_BYTES] = "0";
    if (value)
        *put_fixed(digits, value, MILLION_PLACES) = '\0';
    text_add(json, lead);
    text_add(json, digits);
}

static void add_megabytes(struct text *json, const char *lead, uint64_t bytes)
{
    add_millions(json, lead, (int64_t)MIN(bytes, INT64_MAX));
}

static void add_ratio(struct text *json, const char *lead, double value)
{
    char digits[2 * NUMBER_BYTES] = "0";
    if (value != 0)
        *put_real_places(digits, value, RATIO_PLACES) = '\0';
    text_add(json, lead);
    text_add(json, digits);
}

/* Megabytes as Python prints them, since readers merge the distributions of several files by this key. */
static void add_size_key(struct text *json, const char *lead, uint64_t bytes)
{
    unsigned tens = (unsigned)bytes / 10, ones = (unsigned)bytes % 10;
    if (bytes >= 100)
        add_megabytes(json, lead, bytes);
    else if (tens && ones)
        text_printf(json, "%s%u.%ue-05", lead, tens, ones);
    else if (tens)
        text_printf(json, "%s%ue-05", lead, tens);
    else if (ones)
        text_printf(json, "%s%ue-06", lead, ones);
    else
        text_printf(json, "%s0.0", lead);
}

static void add_volume(struct text *json, const struct volume *volume)
{
    add_megabytes(json, "\"Transit Size(MB)\": ", volume->bytes);
    add_millions(json, ", \"Transit Time(ms)\": ", volume->ns);
    add_ratio(json, ", \"Bandwidth(GB/s)\": ", bandwidth(volume));
}

static void add_times(struct text *json, const struct traffic *traffic)
{
    char start[NUMBER_BYTES];
    *put_thousandths(start, traffic->start_ns, UP_TO_THREE_DECIMALS) = '\0';
    text_add(json, "{\"Start Timestamp(us)\": ");
    text_add(json, start);
    add_millions(json, ", \"Elapse Time(ms)\": ", traffic->elapsed_ns);
    add_millions(json, ", \"Transit Time(ms)\": ", traffic->transit_ns);
    add_millions(json, ", \"Wait Time(ms)\": ", traffic->wait_ns);
    add_millions(json, ", \"Synchronization Time(ms)\": ", traffic->synchronization_ns);
    add_millions(json, ", \"Idle Time(ms)\": ", traffic_idle_ns(traffic));
    double wait = (double)traffic->wait_ns, synchronization = (double)traffic->synchronization_ns;
    add_ratio(json, ", \"Wait Time Ratio\": ", ratio(wait, wait + (double)traffic->transit_ns));
    add_ratio(json, ", \"Synchronization Time Ratio\": ",
              ratio(synchronization, synchronization + (double)traffic->transit_ns));
    text_add(json, "}");
}

static void add_transport(struct text *json, const struct traffic *traffic, enum transport transport)
{
    text_add(json, "\"");
    text_add(json, transport_name(transport));
    text_add(json, "\": {");
    add_volume(json, &traffic->volumes[transport]);
    add_ratio(json, ", \"Large Packet Ratio\": ", large_packet_ratio(&traffic->volumes[transport]));
    text_add(json, ", \"Size Distribution\": {");
    const char *lead = "\"";
    array_each(size, &traffic->sizes) {
        if (size->transport != transport)
            continue;
        add_size_key(json, lead, size->bytes);
        add_count(json, "\": [", size->count);
        add_millions(json, ", ", size->ns);
        text_add(json, "]");
        lead = ", \"";
    }
    text_add(json, "}}");
}

void communication_entry(struct text *json, const struct traffic *traffic)
{
    text_add(json, "{\"Communication Time Info\": ");
    add_times(json, traffic);
    text_add(json, ", \"Communication Bandwidth Info\": {");
    for (int transport = 0; transport < TRANSPORTS; transport++) {
        if (transport)
            text_add(json, ", ");
        add_transport(json, traffic, transport);
    }
    text_add(json, "}}");
}

static void communication_matrix_entry(struct text *json, const struct traffic *traffic)
{
    text_add(json, "{");
    array_each(link, &traffic->links) {
        const char *name = transport_name(link->transport);
        add_count(json, link == traffic->links.at ? "\"" : ", \"", link->source);
        add_count(json, "-", link->destination);
        text_add(json, "\": {\"Transport Type\": ");
        if (name)
            text_printf(json, "\"%s\", ", name);
        else
            text_add(json, "null, ");
        add_volume(json, &link->volume);
        text_add(json, "}");
    }
    text_add(json, "}");
}

#define MILLIONS(value) SQL_REAL((double)(value) / MILLION)

/* A row that starts with the collective's name and group, and ends with `extra`. */
struct row_frame {
    struct cell name, group;
    const struct cell *extra;
    size_t extra_count;
};

static void append_framed(struct database_table *table, const struct row_frame *frame, const struct cell *own,
                          size_t count)
{
    enum { MOST_OWN_CELLS = 8 };
    struct cell cells[2 + MOST_OWN_CELLS + COMMUNICATION_EXTRA_CELLS] = {frame->name, frame->group};
    memcpy(cells + 2, own, count * sizeof *own);
    count += 2;
    for (size_t i = 0; i < MIN(frame->extra_count, COMMUNICATION_EXTRA_CELLS); i++)
        cells[count++] = frame->extra[i];
    database_append(table, cells, count);
}

static void add_bandwidth_row(struct database_table *table, const struct row_frame *frame,
                              const struct traffic *traffic, const struct packet_size *size)
{
    const struct volume *volume = &traffic->volumes[size->transport];
    const struct cell cells[] = {SQL_TEXT(transport_name(size->transport)),
                                 MILLIONS(volume->bytes),
                                 MILLIONS(volume->ns),
                                 SQL_REAL(bandwidth(volume)),
                                 SQL_REAL(large_packet_ratio(volume)),
                                 MILLIONS(size->bytes),
                                 SQL_INTEGER(size->count),
                                 MILLIONS(size->ns)};
    append_framed(table, frame, cells, COUNT_OF(cells));
}

void communication_rows(struct database_table *times, struct database_table *bandwidths, const struct model *model,
                        const struct traffic *traffic, const struct cell *extra, size_t extra_count)
{
    struct group_key group = communication_group(traffic);
    struct row_frame frame = {.name = SQL_TEXT(model_text(model, traffic->collective->name)),
                              .group = SQL_TEXT(group.text),
                              .extra = extra,
                              .extra_count = extra_count};
    int64_t whole_us = traffic->start_ns / 1000;
    const struct cell cells[] = {SQL_REAL((double)whole_us + (double)(traffic->start_ns % 1000) / 1000),
                                 MILLIONS(traffic->elapsed_ns),
                                 MILLIONS(traffic->transit_ns),
                                 MILLIONS(traffic->wait_ns),
                                 MILLIONS(traffic->synchronization_ns),
                                 MILLIONS(traffic_idle_ns(traffic))};
    append_framed(times, &frame, cells, COUNT_OF(cells));
    for (enum transport transport = 0; transport < TRANSPORTS; transport++) {
        const struct volume *volume = &traffic->volumes[transport];
        if (!volume->packets && (volume->bytes || volume->ns))
            add_bandwidth_row(bandwidths, &frame, traffic, &(struct packet_size){.transport = transport});
        array_each(size, &traffic->sizes)
            if (size->transport == transport)
                add_bandwidth_row(bandwidths, &frame, traffic, size);
    }
}

static void add_matrix_rows(struct database_table *table, const struct model *model, const struct traffic *traffic)
{
    struct group_key group = communication_group(traffic);
    array_each(link, &traffic->links) {
        const char *name = transport_name(link->transport);
        database_row(table, SQL_TEXT(model_text(model, traffic->collective->name)), SQL_TEXT(group.text),
                     SQL_INTEGER(link->source), SQL_INTEGER(link->destination), name ? SQL_TEXT(name) : SQL_NULL,
                     MILLIONS(link->volume.bytes), MILLIONS(link->volume.ns), SQL_REAL(bandwidth(&link->volume)));
    }
}

unsigned communication_file_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(file_names); i++) {
        if (!starts_with(name, file_names[i].stem))
            continue;
        const char *rest = name + strlen(file_names[i].stem);
        if (starts_with(rest, DEVICE_SUFFIX))
            rest += strlen(DEVICE_SUFFIX) + strspn(rest + strlen(DEVICE_SUFFIX), "0123456789");
        if (strcmp(rest, file_names[i].extension) == 0)
            return 1u << i;
    }
    return 0;
}

enum { FILE_NAME_BYTES = 64 };

static void name_file(char name[FILE_NAME_BYTES], enum communication_file file, const char *suffix)
{
    int i = __builtin_ctz(file);
    snprintf(name, FILE_NAME_BYTES, "%s%s%s", file_names[i].stem, suffix, file_names[i].extension);
}

struct json_file {
    void (*add_entry)(struct text *json, const struct traffic *traffic);
    char name[FILE_NAME_BYTES];
    int fd; /* -1 if it is not wanted */
    struct text pending;
};

/* The files of one device. */
struct device_report {
    struct outputs *outputs;
    const struct model *model;
    const struct string *names; /* escaped for JSON */
    struct json_file files[2];
    struct database *database;
    struct database_table *times, *bandwidths, *matrix;
    struct traffic total;
};

static int flush(struct device_report *report, struct json_file *file)
{
    if (file->pending.failed)
        return error_no_memory(report->outputs->error);
    if (progress_cancelled(report->outputs->progress))
        return error_set(report->outputs->error, "interrupted");
    if (write_all(file->fd, file->pending.bytes, file->pending.length))
        return outputs_failure(report->outputs, file->name);
    file->pending.length = 0;
    return 0;
}

/* Both files end with the total. */
static int add_entries(struct device_report *report, const struct traffic *traffic)
{
    for (struct json_file *file = report->files; file < report->files + COUNT_OF(report->files); file++) {
        if (file->fd < 0)
            continue;
        if (traffic->collective)
            text_printf(&file->pending, "\"%.*s@%s\": ", (int)report->names[traffic->collective->name].length,
                        report->names[traffic->collective->name].bytes, communication_group(traffic).text);
        else
            text_add(&file->pending, "\"Total HCCL Operators\": ");
        file->add_entry(&file->pending, traffic);
        text_add(&file->pending, traffic->collective ? ", " : "}");
        if ((!traffic->collective || file->pending.length >= FLUSH_BYTES) && flush(report, file))
            return -1;
    }
    return 0;
}

static int add_collective(void *context, const struct traffic *traffic)
{
    struct device_report *report = context;
    if (report->database) {
        communication_rows(report->times, report->bandwidths, report->model, traffic, NULL, 0);
        add_matrix_rows(report->matrix, report->model, traffic);
    }
    return add_entries(report, traffic) || traffic_add(report->model->store, &report->total, traffic);
}

static int open_json(struct device_report *report, struct json_file *file, enum communication_file which,
                     const char *suffix)
{
    name_file(file->name, which, suffix);
    text_add(&file->pending, "{");
    file->fd = outputs_create(report->outputs, file->name);
    return file->fd < 0 ? -1 : 0;
}

static int open_database(struct device_report *report, const char *suffix)
{
    char name[FILE_NAME_BYTES];
    name_file(name, COMMUNICATION_DB, suffix);
    report->database = database_open(report->outputs, name);
    if (!report->database)
        return -1;
    report->times = database_table(report->database, "CommAnalyzerTime", COMM_ANALYZER_TIME_COLUMNS);
    report->bandwidths = database_table(report->database, "CommAnalyzerBandwidth", COMM_ANALYZER_BANDWIDTH_COLUMNS);
    report->matrix = database_table(report->database, "CommAnalyzerMatrix", COMM_ANALYZER_MATRIX_COLUMNS);
    database_keep(report->times);
    database_keep(report->bandwidths);
    database_keep(report->matrix);
    return 0;
}

static int fill_files(struct device_report *report, const struct device *device, unsigned files, const char *suffix)
{
    if (files & COMMUNICATION_JSON && open_json(report, &report->files[0], COMMUNICATION_JSON, suffix))
        return -1;
    if (files & COMMUNICATION_MATRIX_JSON && open_json(report, &report->files[1], COMMUNICATION_MATRIX_JSON, suffix))
        return -1;
    if (files & COMMUNICATION_DB && open_database(report, suffix))
        return -1;
    if (traffic_visit(report->model, device, add_collective, report))
        return -1;
    return add_entries(report, &report->total);
}

static int write_device(struct outputs *outputs, const struct model *model, const struct device *device, unsigned files,
                        const char *suffix)
{
    struct device_report report = {
        .outputs = outputs,
        .model = model,
        .names = outputs_escaped(outputs, ESCAPE_JSON),
        .files = {{.add_entry = communication_entry, .fd = -1}, {.add_entry = communication_matrix_entry, .fd = -1}}};
    bool failed = !report.names || fill_files(&report, device, files, suffix);
    for (struct json_file *file = report.files; file < report.files + COUNT_OF(report.files); file++) {
        if (file->fd >= 0 && close(file->fd) && !failed)
            failed = outputs_failure(outputs, file->name);
        text_free(&file->pending);
    }
    traffic_free(model->store, &report.total);
    if (report.database && database_close(report.database, outputs->error))
        return -1;
    if (store_failure(model->store, outputs->error) || failed)
        return -1;
    return 0;
}

int communication_write(struct outputs *outputs, const struct model *model, unsigned files)
{
    bool first = true;
    array_each(device, &model->devices) {
        if (!traffic_known(model, device) || !files)
            continue;
        char suffix[NUMBER_BYTES];
        snprintf(suffix, sizeof suffix, DEVICE_SUFFIX "%u", device->id);
        if (write_device(outputs, model, device, files, first ? "" : suffix))
            return -1;
        first = false;
    }
    return 0;
}

static bool is_replaced(void *files, const char *name)
{
    return communication_file_named(name) & *(unsigned *)files;
}

int export_communication(const struct model *model, const char *folder, unsigned files, struct error *error)
{
    size_t count = 0;
    array_each(device, &model->devices)
        count += traffic_known(model, device);
    if (!count)
        return 0;
    struct path usual;
    if (!folder && path_format(&usual, error, "%s/analyze", model->capture.path))
        return -1;
    struct outputs outputs = outputs_of(model, error);
    bool failed = outputs_open(&outputs, text_or(folder, usual.text)) || communication_write(&outputs, model, files) ||
                  outputs_commit(&outputs, is_replaced, &files);
    outputs_close(&outputs);
    return failed ? -1 : 0;
}
