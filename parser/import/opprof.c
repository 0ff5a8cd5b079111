/*
 * The OPPROF_* folder of `msprof op`. It replays a kernel once for each group of counters, and writes a table for each
 * group with a row for each block. One launch lies in the folder itself, and several in [deviceN/]KERNEL/LAUNCH.
 */
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "common/sort.h"
#include "parser/capture/find.h"
#include "parser/import/csv_reader.h"
#include "parser/import/export_folder.h"
#include "parser/import/readers.h"

#define BASIC_TABLE "OpBasicInfo"

/* In the order of their use to a roofline, since the model holds only so many metrics. */
static const char *const metric_tables[] = {
    "PipeUtilization", "ArithmeticUtilization", "Memory", "MemoryL0", "MemoryUB", "L2Cache", "ResourceConflictRatio"};

/* A name is STEM.csv or STEM_STAMP.csv. NULL if there is none; the last of several is the latest. */
static const char *find_table(const struct listing *names, const char *stem)
{
    const char *found = NULL;
    for (size_t i = 0; i < names->count; i++) {
        if (strncasecmp(names->names[i], stem, strlen(stem)) != 0)
            continue;
        const char *rest = names->names[i] + strlen(stem);
        if (strcasecmp(rest + strspn(rest, "_0123456789"), ".csv") == 0)
            found = names->names[i];
    }
    return found;
}

bool is_opprof_folder(const char *path, const struct listing *names)
{
    return starts_with(path_name(path), "OPPROF_") || find_table(names, BASIC_TABLE);
}

/* One column of a table, over its blocks. */
struct metric {
    char title[sizeof(((struct pmu_column *)0)->title)]; /* as op_summary would have it */
    double factor, sum, weighted_sum, weight;
    size_t count;
};

enum { CUBE_CYCLES, VECTOR_CYCLES, FIRST_METRIC, MOST_METRICS = 128 };

struct launch {
    struct import *import;
    struct op op;
    int64_t duration_ns, device_id, mhz;
    size_t rows;
    double values[PMU_COLUMNS];
    bool lacks_room;
    /* Of the present table. */
    struct csv_column columns[FIRST_METRIC + MOST_METRICS];
    struct metric metrics[MOST_METRICS];
    size_t metric_count;
};

/* These tables write NA where the others have N/A. */
static bool is_given(struct csv_reader *reader, size_t column)
{
    return strcasecmp(csv_text(reader, column), "NA") != 0;
}

static int read_count(struct csv_reader *reader, size_t column, int64_t most, int64_t *value)
{
    *value = 0;
    if (is_given(reader, column) && csv_within(reader, column, most, value))
        return -1;
    *value = MAX(*value, 0);
    return 0;
}

enum { NAME, DURATION, KIND, BLOCKS, MIX_BLOCKS, DEVICE, FREQUENCY };
static const struct csv_column basic_columns[] = {
    [NAME] = {.names = "Op Name", .kind = CSV_TEXT, .required = true},
    [DURATION] = {.names = "Task Duration(us)", .kind = CSV_TIME, .required = true},
    [KIND] = {.names = "Op Type", .kind = CSV_TEXT},
    [BLOCKS] = {.names = "Block Dim|Block Num", .kind = CSV_NUMBER},
    [MIX_BLOCKS] = {.names = "Mix Block Dim|Mix Block Num", .kind = CSV_NUMBER},
    [DEVICE] = {.names = "Device Id", .kind = CSV_NUMBER},
    [FREQUENCY] = {.names = "Current Freq", .kind = CSV_NUMBER},
};

/* The table's "Op Type" is the kind of core. */
static const char *core_type_of(const char *kind)
{
    if (strcasecmp(kind, "vector") == 0)
        return "AI_VECTOR_CORE";
    return strcasecmp(kind, "mix") == 0 ? "MIX_AIC" : "AI_CORE";
}

static int read_basics(void *context, struct csv_reader *reader)
{
    struct launch *launch = context;
    struct strings *strings = &launch->import->builder.model->strings;
    int64_t blocks, mix_blocks;
    if (launch->rows++)
        return csv_refuse(reader, NAME, "expected only one kernel in this table");
    if (csv_duration(reader, DURATION, &launch->duration_ns) || read_count(reader, BLOCKS, UINT32_MAX, &blocks) ||
        read_count(reader, MIX_BLOCKS, UINT32_MAX, &mix_blocks) ||
        read_count(reader, DEVICE, LARGEST_DEVICE_ID, &launch->device_id) ||
        read_count(reader, FREQUENCY, UINT32_MAX, &launch->mhz))
        return -1;
    if (launch->duration_ns == CSV_UNKNOWN)
        return csv_refuse(reader, DURATION, "expected a duration");
    launch->op = (struct op){
        .name = csv_intern(reader, NAME, strings),
        .core_type = csv_has(reader, KIND) ? intern(strings, core_type_of(csv_text(reader, KIND))) : UNKNOWN_TEXT,
        .blocks = (uint32_t)blocks,
        .mix_blocks = (uint32_t)mix_blocks,
        .model_id = NO_MODEL,
        .described_model_id = NO_MODEL,
    };
    return 0;
}

/* op_summary calls the cube's pipe mac, has times in microseconds, and has no percentages. */
static void add_metric(struct launch *launch, const char *title)
{
    struct strings *strings = &launch->import->builder.model->strings;
    struct metric *metric = &launch->metrics[launch->metric_count];
    bool is_time = strstr(title, "(us)");
    *metric = (struct metric){.factor = strstr(title, "(%)") ? 0.01 : 1};
    if (is_time)
        metric->factor = 0.001;
    if (starts_with(title, "aic_cube_") && (is_time || ends_with(title, "_ratio")))
        snprintf(metric->title, sizeof metric->title, "aic_mac_%s", title + strlen("aic_cube_"));
    else
        snprintf(metric->title, sizeof metric->title, "%s", starts_with(title, "aic_time") ? "aicore_time" : title);
    launch->columns[FIRST_METRIC + launch->metric_count++] = (struct csv_column){
        .names = string_of(strings, intern(strings, title)), .kind = is_time ? CSV_TIME : CSV_NUMBER};
}

static int find_metrics(struct launch *launch, const char *path)
{
    static const struct csv_column block = {.names = "block_id", .kind = CSV_TEXT, .required = true};
    struct csv_reader *reader = csv_open(path, &block, 1, launch->import->error);
    if (!reader)
        return -1;
    launch->metric_count = 0;
    launch->columns[CUBE_CYCLES] = (struct csv_column){.names = "aic_total_cycles", .kind = CSV_NUMBER};
    launch->columns[VECTOR_CYCLES] = (struct csv_column){.names = "aiv_total_cycles", .kind = CSV_NUMBER};
    for (size_t position = 0; position < csv_width(reader) && launch->metric_count < MOST_METRICS; position++)
        if (metric_formula(csv_title(reader, position)) != PMU_UNAVAILABLE ||
            starts_with(csv_title(reader, position), "aic_time"))
            add_metric(launch, csv_title(reader, position));
    csv_close(reader);
    return 0;
}

static int read_real(struct csv_reader *reader, size_t column, double *value)
{
    *value = NAN;
    return is_given(reader, column) ? csv_real(reader, column, value) : 0;
}

/* A ratio or a rate is weighted by the block's cycles, so it is that of all the blocks' work together. */
static int read_block(void *context, struct csv_reader *reader)
{
    struct launch *launch = context;
    double cube_cycles, vector_cycles;
    if (read_real(reader, CUBE_CYCLES, &cube_cycles) || read_real(reader, VECTOR_CYCLES, &vector_cycles))
        return -1;
    double cycles = fmax(fmax(cube_cycles, vector_cycles), 1);
    for (size_t i = 0; i < launch->metric_count; i++) {
        struct metric *metric = &launch->metrics[i];
        double value;
        if (read_real(reader, FIRST_METRIC + i, &value))
            return -1;
        if (isnan(value))
            continue;
        metric->sum += value * metric->factor;
        metric->weighted_sum += value * metric->factor * cycles;
        metric->weight += cycles;
        metric->count++;
    }
    return 0;
}

/* Blocks run side by side: their counts add up, and a time is that of the mean block. */
static double reduce(const struct metric *metric, enum pmu_formula formula)
{
    if (formula == PMU_CYCLES || formula == PMU_AMOUNT || formula == PMU_KILOBYTES)
        return metric->sum;
    if (formula == PMU_TIME || formula == PMU_TOTAL_TIME)
        return metric->sum / (double)metric->count;
    return metric->weighted_sum / metric->weight;
}

/* Every table repeats the times and the cycles, of its own replay. The first that has a metric gives it. */
static int read_metric_table(struct launch *launch, const char *path)
{
    struct builder *builder = &launch->import->builder;
    if (find_metrics(launch, path) ||
        csv_each(path, launch->columns, FIRST_METRIC + launch->metric_count, read_block, launch, launch->import->error))
        return -1;
    for (const struct metric *metric = launch->metrics; metric < launch->metrics + launch->metric_count; metric++) {
        if (!metric->count)
            continue;
        uint32_t index = builder_metric(builder, metric->title);
        if (index == NO_INDEX)
            launch->lacks_room = true;
        else if (isnan(launch->values[index]))
            launch->values[index] = reduce(metric, builder->plan->columns[index].formula);
    }
    return 0;
}

/* It names the chip with its variant, such as Ascend910B3. */
static void read_chip(struct model *model, const char *folder)
{
    enum { LARGEST_BYTES = 1 << 16 };
    static const char key[] = "Run Soc Version=";
    struct path path;
    struct error ignored;
    struct text text = {0};
    if (!path_format(&path, &ignored, "%s/dump/op_basic_info.txt", folder))
        file_read(path.text, LARGEST_BYTES, &text, &ignored);
    const char *line = strstr(text_string(&text), key);
    char name[32];
    snprintf(name, sizeof name, "%s", line ? line + strlen(key) : "");
    for (size_t length = strcspn(name, "\r\n"); length && !model->capture.chip; length--) {
        name[length] = '\0';
        model->capture.chip = chip_named(name);
    }
    text_free(&text);
}

/* Launches have no start, so each follows the one before on its device. */
static int add_launch(struct launch *launch)
{
    struct builder *builder = &launch->import->builder;
    struct added_device *added = builder_device(builder, (uint32_t)launch->device_id);
    if (!added)
        return -1;
    int64_t start_ns = added->tasks.count ? array_last(&added->tasks)->task.end_ns : 0;
    struct task task = plain_task(start_ns, start_ns + launch->duration_ns);
    if (!import_times(launch->import, task.start_ns, task.end_ns))
        return 0;
    struct frequency frequency = {.ns = start_ns, .mhz = (uint32_t)launch->mhz};
    task.op = builder_listed_op(builder, launch->op);
    if (task.op == NO_INDEX ||
        (builder->plan && pmu_record(builder->model, &added->device, launch->values, &task.pmu)) ||
        (frequency.mhz && array_add(builder->model->store, &added->device.frequencies, frequency)))
        return -1;
    return array_add(builder->model->store, &added->tasks, (struct added_task){.task = task, .step = NO_STEP});
}

static int read_launch(struct launch *launch, const char *folder, const struct listing *names)
{
    struct error *error = launch->import->error;
    struct path path;
    launch->rows = 0;
    for (size_t i = 0; i < PMU_COLUMNS; i++)
        launch->values[i] = NAN;
    if (path_format(&path, error, "%s/%s", folder, find_table(names, BASIC_TABLE)) ||
        csv_each(path.text, basic_columns, COUNT_OF(basic_columns), read_basics, launch, error))
        return -1;
    if (!launch->rows)
        return error_set(error, "%s names no kernel", path.text);
    for (size_t i = 0; i < COUNT_OF(metric_tables); i++) {
        const char *name = find_table(names, metric_tables[i]);
        if (name && (path_format(&path, error, "%s/%s", folder, name) || read_metric_table(launch, path.text)))
            return -1;
    }
    read_chip(launch->import->builder.model, folder);
    return add_launch(launch);
}

struct launch_folders {
    struct store *store;
    ARRAY(const char *) paths;
};

static enum search_step visit(void *context, const char *path, const struct listing *names)
{
    struct launch_folders *folders = context;
    if (!find_table(names, BASIC_TABLE))
        return SEARCH_BELOW;
    const char *copy = store_printf(folders->store, "%s", path);
    return !copy || array_add(folders->store, &folders->paths, copy) ? SEARCH_FAILED : SEARCH_FOUND;
}

DEFINE_SORT(sort_paths, const char *, strverscmp(*a, *b) < 0)

int read_opprof(struct import *import)
{
    struct model *model = import->builder.model;
    struct launch_folders folders = {.store = model->store};
    struct launch *launch = store_alloc(model->store, 1, sizeof *launch);
    if (!launch || search_folders(import->folder, visit, &folders, import->error) ||
        sort_paths(model->store, folders.paths.at, folders.paths.count))
        return -1;
    if (!folders.paths.count)
        return error_set(import->error,
                         "%s has no " BASIC_TABLE ".csv: `msprof op` found no kernel, or ran its simulator, whose "
                         "output is not read",
                         import->folder);
    launch->import = import;
    array_each(path, &folders.paths) {
        struct listing names;
        if (folder_list(*path, &names, import->error))
            return -1;
        int result = find_table(&names, BASIC_TABLE) ? read_launch(launch, *path, &names) : 0;
        listing_free(&names);
        if (result)
            return -1;
    }
    import_has(import, PART_KERNELS);
    model_note(model, "`msprof op` times each kernel alone, so there are no steps, idle gaps or overlap.");
    if (launch->lacks_room)
        model_note(model, "Only its first %d metrics are kept.", PMU_COLUMNS);
    return 0;
}
