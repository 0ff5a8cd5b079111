/* Exported tables as a profile: the operators and the steps. */
#include <strings.h>

#include "parser/capture/side_files.h"
#include "parser/import/csv_reader.h"
#include "parser/import/input.h"

/* No capture has times beyond these. */
#define LATEST_NS (INT64_MAX / 2)
#define LONGEST_NS ((int64_t)24 * 3600 * NS_PER_SECOND)

enum {
    NAME,
    DURATION,
    START,
    TYPE,
    CORE,
    DEVICE,
    STREAM,
    STEP,
    SHAPES,
    FORMATS,
    DATA_TYPES,
    OUT_SHAPES,
    OUT_FORMATS,
    RATIOS
};

#define RATIO(side, pipe)                                             \
    {                                                                 \
        side pipe "_ratio|" side pipe "_exe_ratio", CSV_NUMBER, false \
    }
#define RATIOS_OF(side)                                                                                      \
    RATIO(side, "mac"), RATIO(side, "vec"), RATIO(side, "scalar"), RATIO(side, "mte1"), RATIO(side, "mte2"), \
        RATIO(side, "mte3"), RATIO(side, "fixpipe")

static const struct csv_column operator_columns[] = {
    {"Op Name|Name", CSV_TEXT, true},
    {"Task Duration(us)|Duration", CSV_TIME, true},
    {"Task Start Time(us)|Start Time", CSV_TIME, false},
    {"OP Type|Type", CSV_TEXT, false},
    {"Task Type|Accelerator Core", CSV_TEXT, false},
    {"Device_id", CSV_NUMBER, false},
    {"Stream ID", CSV_NUMBER, false},
    {"Step Id", CSV_NUMBER, false},
    {"Input Shapes", CSV_TEXT, false},
    {"Input Formats", CSV_TEXT, false},
    {"Input Data Types", CSV_TEXT, false},
    {"Output Shapes", CSV_TEXT, false},
    {"Output Formats", CSV_TEXT, false},
    RATIOS_OF(""),
    RATIOS_OF("aic_"),
    RATIOS_OF("aiv_"),
};

struct reading {
    struct profile *profile;
    int64_t total_ns;
    const char *path;
    uint16_t device; /* of rows that do not say */
    struct map steps;
    bool lacks_starts, is_rounded;
};

static string_id read_text(struct profile *profile, struct csv_reader *reader, size_t column)
{
    const char *text = csv_text(reader, column);
    return *text && strcasecmp(text + (*text == '#'), "N/A") != 0 ? intern(profile->strings, text) : UNKNOWN_TEXT;
}

static int read_within(struct csv_reader *reader, size_t column, int64_t most, int64_t *value)
{
    if (csv_integer(reader, column, value))
        return -1;
    if (*value == UNKNOWN || (*value >= 0 && *value <= most))
        return 0;
    return csv_refuse(reader, column, "out of range%s", most == LONGEST_NS ? ", which is 0 to 24 hours" : "");
}

/* A collective's name ends in _GROUP_SEQUENCE_RUN, where GROUP is the last three digits of the group's hash. */
static int take_collective(struct profile *profile, struct kernel *kernel, const struct run *run)
{
    const char *name = profile_text(profile, kernel->name), *ends[4] = {name + strlen(name)};
    string_id group = UNKNOWN_TEXT;
    size_t found = 0;
    for (const char *bar; found < 3 && (bar = memrchr(name, '_', (size_t)(ends[found] - name))); ends[++found] = bar)
        if (bar + 1 + strspn(bar + 1, "0123456789") != ends[found])
            break;
    if (found == 3) {
        group = intern_bytes(profile->strings, ends[3] + 1, (size_t)(ends[2] - ends[3] - 1));
        kernel->name = intern_bytes(profile->strings, name, (size_t)(ends[3] - name));
    }
    string_id type = kernel->type != UNKNOWN_TEXT ? kernel->type : kernel->name;
    return array_add(profile->store, &profile->meetings,
                     (struct meeting){run->start_ns, run->end_ns, group, type, run->device});
}

static int read_kernel(struct profile *profile, struct csv_reader *reader, struct run *run)
{
    struct kernel kernel = {read_text(profile, reader, NAME),        read_text(profile, reader, TYPE),
                            read_text(profile, reader, SHAPES),      read_text(profile, reader, FORMATS),
                            read_text(profile, reader, DATA_TYPES),  read_text(profile, reader, OUT_SHAPES),
                            read_text(profile, reader, OUT_FORMATS), false};
    const char *name = profile_text(profile, kernel.name), *core = csv_text(reader, CORE);
    bool is_part = ends_with(name, "AivKernel") || ends_with(name, "AicpuKernel");
    bool is_collective = !is_part && (strcasecmp(core, "HCCL") == 0 || strcasecmp(core, "COMMUNICATION") == 0 ||
                                      (!*core && starts_with(name, "hcom_")));
    kernel.communicates = is_part || is_collective;
    if (is_collective && take_collective(profile, &kernel, run))
        return -1;
    run->kernel = profile_kernel(profile, kernel);
    return run->kernel == NO_INDEX ? -1 : 0;
}

static int read_ratios(struct profile *profile, struct csv_reader *reader, struct run *run)
{
    for (size_t column = RATIOS; column < COUNT_OF(operator_columns); column++) {
        double ratio;
        if (!csv_has(reader, column))
            continue;
        if (csv_real(reader, column, &ratio))
            return -1;
        profile->pipes |= 1u << (column - RATIOS) % PIPES;
        run_note_ratio(run, (column - RATIOS) % PIPES, ratio);
    }
    return 0;
}

/* A lack of memory leaves the error alone: load_tables asks the store. */
static int read_operator(void *context, struct csv_reader *reader)
{
    struct reading *reading = context;
    struct profile *profile = reading->profile;
    int64_t start_ns, duration_ns, device, stream, step;
    if (read_within(reader, DURATION, LONGEST_NS, &duration_ns) || read_within(reader, START, LATEST_NS, &start_ns) ||
        read_within(reader, DEVICE, UINT16_MAX, &device) || read_within(reader, STREAM, UINT32_MAX, &stream) ||
        read_within(reader, STEP, UINT32_MAX, &step))
        return -1;
    if (duration_ns == UNKNOWN)
        return csv_refuse(reader, DURATION, "expected a duration");
    if ((reading->total_ns += duration_ns) > LATEST_NS)
        return csv_refuse(reader, DURATION, "the durations add up to more than a century");
    if (start_ns == UNKNOWN && csv_has(reader, START))
        return csv_refuse(reader, START, "expected a time; remove the row if it is a total");
    reading->lacks_starts |= start_ns == UNKNOWN;
    reading->is_rounded = csv_is_rounded(reader, START);
    start_ns = MAX(start_ns, 0);
    struct run run =
        run_between(start_ns, start_ns + duration_ns, device == UNKNOWN ? reading->device : (uint16_t)device);
    run.stream = stream == UNKNOWN ? UNKNOWN_STREAM : (uint32_t)stream;
    if (read_ratios(profile, reader, &run) || read_kernel(profile, reader, &run) ||
        (step != UNKNOWN && profile_widen_step(profile, &reading->steps, step, &run)) ||
        !profile_device(profile, run.device))
        return -1;
    return array_add(profile->store, &profile->runs, run);
}

static int read_operators(struct reading *reading, const char *path, struct error *error)
{
    struct profile *profile = reading->profile;
    if (csv_each(path, operator_columns, COUNT_OF(operator_columns), read_operator, reading, error))
        return -1;
    if (!profile->is_unplaced && (reading->lacks_starts || reading->is_rounded)) {
        profile->is_unplaced = true;
        text_printf(&profile->notes, " %s %s, so step times, idle gaps and overlap are left out.%s", path_name(path),
                    reading->is_rounded ? "has start times that a spreadsheet rounded" : "has no start times",
                    reading->is_rounded ? " Durations are intact. Use the exported file for the rest." : "");
    }
    return 0;
}

enum { ITERATION, ITERATION_END, ITERATION_TIME, ITERATION_DEVICE };
static const struct csv_column step_columns[] = {
    {"Iteration ID", CSV_NUMBER, true},
    {"Iteration End(us)", CSV_TIME, true},
    {"Iteration Time(us)", CSV_TIME, true},
    {"Device_id", CSV_NUMBER, false},
};

static int read_step(void *context, struct csv_reader *reader)
{
    struct reading *reading = context;
    struct profile *profile = reading->profile;
    int64_t id, end_ns, duration_ns, device;
    if (read_within(reader, ITERATION, LATEST_NS, &id) || read_within(reader, ITERATION_END, LATEST_NS, &end_ns) ||
        read_within(reader, ITERATION_TIME, LONGEST_NS, &duration_ns) ||
        read_within(reader, ITERATION_DEVICE, UINT16_MAX, &device))
        return -1;
    if (id == UNKNOWN || end_ns == UNKNOWN || duration_ns == UNKNOWN || profile->is_unplaced)
        return 0;
    if (csv_is_rounded(reader, ITERATION_END))
        return csv_refuse(reader, ITERATION_END, "a spreadsheet rounded these times; use the exported file");
    struct profile_step step = {end_ns - duration_ns, end_ns, id,
                                device == UNKNOWN ? reading->device : (uint16_t)device};
    return profile_device(profile, step.device) ? array_add(profile->store, &profile->steps, step) : -1;
}

static int read_steps(struct reading *reading, const char *path, struct error *error)
{
    return csv_each(path, step_columns, COUNT_OF(step_columns), read_step, reading, error);
}

/* Returns how many files it read, or -1. Before 2024 a name was STEM_DEVICE_MODEL_ITERATION.csv. */
static int read_files(struct reading *reading, const struct listing *names, const char *stem,
                      int (*read)(struct reading *, const char *path, struct error *), struct error *error)
{
    int count = 0;
    for (size_t i = 0; i < names->count; i++) {
        struct path path;
        uint64_t device;
        if (!is_table_file(names, i, stem))
            continue;
        const char *cursor = names->names[i] + strlen(stem) + 1;
        if (scan_u64(&cursor, &device) && *cursor == '_' && device <= UINT16_MAX)
            reading->device = (uint16_t)device;
        if (path_format(&path, error, "%s/%s", reading->path, names->names[i]) || read(reading, path.text, error))
            return -1;
        count++;
    }
    return count;
}

static void read_diagnostics(struct profile *profile, const char *path)
{
    json_t *diagnostics = json_object_read(path, &(struct error){0});
    const char *status = json_string_value(json_object_get(diagnostics, "status"));
    if (status)
        profile->wholeness = strcmp(status, "damaged") == 0 ? CAPTURE_DAMAGED : CAPTURE_WHOLE;
    if (profile->wholeness == CAPTURE_DAMAGED)
        text_printf(&profile->notes, " Data was lost or rejected before these tables were made: see %s.", path);
    json_decref(diagnostics);
}

static int read_companions(struct profile *profile, const char *folder, const struct listing *names,
                           struct error *error)
{
    const char *trace = NULL;
    struct path path;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->names[i];
        if (path_format(&path, error, "%s/%s", folder, name) ||
            (strcmp(name, "communication_matrix.json") == 0 && load_link_matrix(profile, path.text, error)))
            return -1;
        if (strcmp(name, "diagnostics.json") == 0)
            read_diagnostics(profile, path.text);
        if (strcmp(name, "trace_view.json") == 0 ||
            (starts_with(name, "msprof") && ends_with(name, ".json") && !starts_with(name, "msprof_tx")))
            trace = name;
    }
    if (!trace || profile->is_unplaced)
        return 0;
    if (path_format(&path, error, "%s/%s", folder, trace) || profile_finish(profile))
        return -1;
    return load_trace(profile, path.text);
}

static int read_folder(struct reading *reading, const struct listing *names, struct error *error)
{
    struct profile *profile = reading->profile;
    if (load_memory_tables(profile, reading->path, names, error))
        return -1;
    if (profile->curves.count)
        reading->device = profile->curves.at[0].device;
    int count = read_files(reading, names, "kernel_details", read_operators, error);
    if (!count)
        count = read_files(reading, names, "op_summary", read_operators, error);
    if (!count)
        return error_set(error, "%s has no kernel_details or op_summary table", reading->path);
    if (count < 0 || (!profile->steps.count && read_files(reading, names, "step_trace", read_steps, error) < 0))
        return -1;
    return read_companions(profile, reading->path, names, error);
}

int load_tables(struct profile *profile, const char *path, struct error *error)
{
    struct reading reading = {profile, .path = path};
    struct listing names = {0};
    int result = !is_folder(path)                   ? read_operators(&reading, path, error)
                 : folder_list(path, &names, error) ? -1
                                                    : read_folder(&reading, &names, error);
    listing_free(&names);
    if (profile->is_unplaced)
        profile->meetings.count = 0;
    return store_failure(profile->store, error) ? -1 : result;
}
