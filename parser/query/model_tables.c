/* The model as tables in plain names. Their names and columns are stable: queries depend on them. */
#include "parser/model/host_calls.h"
#include "parser/model/memory_curve.h"
#include "parser/model/pmu.h"
#include "parser/query/catalog.h"

struct memory_row {
    uint32_t device_id;
    enum peak_kind kind;
    int64_t ns, bytes;
};

/* The context of a part's rows. */
struct row_source {
    const struct model *model;
    const struct device *device;
    int64_t input, rank;
    const uint32_t *counters; /* for each counter column, its index in the model's plan or NO_INDEX */
    ARRAY(struct memory_row) memory;
};

#define SOURCE_COLUMNS COLUMN("input", ID), COLUMN("rank", ID)
#define TIME_COLUMNS COLUMN("start_ns", INSTANT), COLUMN("end_ns", INSTANT), COLUMN("duration_ns", TIME)
#define LAUNCH_COLUMNS COLUMN("call", TEXT), COLUMN("call_id", ID), COLUMN("framework_operator_id", ID)

static void write_source(const struct row_source *source, struct row *row)
{
    cell_int(row, source->input);
    cell_int(row, source->rank == NO_RANK ? UNKNOWN : source->rank);
}

static void write_times(struct row *row, int64_t start_ns, int64_t end_ns, bool are_exact)
{
    cell_instant(row, are_exact ? start_ns : NO_TIME);
    cell_instant(row, are_exact ? end_ns : NO_TIME);
    cell_duration(row, end_ns - start_ns, THREE_DECIMALS);
}

/* An id is unique among all inputs, so that one column joins two tables. */
static void write_id(const struct row_source *source, struct row *row, uint32_t index)
{
    cell_int(row, index == NO_INDEX ? UNKNOWN : (source->input << 32) + index + 1);
}

static void write_name(struct row *row, string_id id)
{
    if (id == UNKNOWN_TEXT)
        cell_unknown(row);
    else
        cell_text(row, id);
}

static void write_launch(const struct row_source *source, struct row *row, struct operator_run run)
{
    uint32_t call = launching_call(source->model, LAYER_API, run);
    write_name(row, call == NO_INDEX ? UNKNOWN_TEXT : host_call_at(source->model, LAYER_API, call).name);
    write_id(source, row, call);
    write_id(source, row, launching_call(source->model, LAYER_FRAMEWORK, run));
}

static const struct column input_columns[] = {SOURCE_COLUMNS, COLUMN("path", TEXT), COLUMN("capture", TEXT),
                                              COLUMN("origin_ns", INSTANT)};

static void write_input(const struct table *table, size_t index, struct row *row)
{
    const struct row_source *source = table->context;
    enum wholeness wholeness = model_wholeness(source->model);
    (void)index;
    write_source(source, row);
    cell_string(row, source->model->path);
    cell_string(row, wholeness == WHOLENESS_UNKNOWN ? NULL : wholeness_names[wholeness]);
    cell_instant(row, source->model->origin_ns);
}

/* The counters of the inputs follow these. */
static const struct column kernel_columns[] = {
    SOURCE_COLUMNS,
    COLUMN("device", ID),
    COLUMN("stream", ID),
    COLUMN("step", ID),
    COLUMN("layer", ID),
    COLUMN("layer_kind", ID),
    COLUMN("name", TEXT),
    COLUMN("type", TEXT),
    COLUMN("core", TEXT),
    TIME_COLUMNS,
    COLUMN("blocks", COUNT),
    COLUMN("input_shapes", TEXT),
    COLUMN("input_types", TEXT),
    COLUMN("input_formats", TEXT),
    COLUMN("output_shapes", TEXT),
    COLUMN("output_types", TEXT),
    COLUMN("output_formats", TEXT),
    LAUNCH_COLUMNS,
};

enum { KERNEL_COLUMNS_TO_BLOCKS = 14 }; /* most queries need no others */

static enum column_kind counter_kind(const struct pmu_column *column)
{
    if (column->formula == PMU_TOTAL_TIME || column->formula == PMU_TIME)
        return COLUMN_TIME;
    return column->formula == PMU_CYCLES ? COLUMN_COUNT : COLUMN_REAL;
}

static void write_counters(const struct table *table, const struct task *task, struct row *row)
{
    const struct row_source *source = table->context;
    size_t count = table->form.column_count - COUNT_OF(kernel_columns);
    struct pmu_values values;
    bool has_values = count && source->model->pmu && !pmu_is_implausible(task) &&
                      pmu_evaluate(source->model, source->device, task, false, &values);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = source->counters[i];
        if (!has_values || index == NO_INDEX)
            cell_unknown(row);
        else if (counter_kind(&source->model->pmu->columns[index]) == COLUMN_TIME)
            cell_microseconds(row, values.at[index], THREE_DECIMALS);
        else
            cell_real(row, values.at[index], THREE_DECIMALS);
    }
}

static void write_kernel(const struct table *table, size_t index, struct row *row)
{
    const struct row_source *source = table->context;
    const struct device *device = source->device;
    struct operator_run run = operator_at(device, index);
    if (!run.task || operator_is_hidden(device, index))
        return;
    const struct op *op = task_op(source->model, run.task);
    uint32_t step = operator_step(device, index), layer = operator_layer(device, index);
    write_source(source, row);
    cell_int(row, device->id);
    cell_index(row, run.task->stream == NO_STREAM ? NO_INDEX : run.task->stream);
    cell_int(row, step == NO_INDEX ? UNKNOWN : device->steps.at[step].id);
    cell_index(row, layer == NO_INDEX ? NO_INDEX : device->layers.at[layer].number);
    cell_index(row, layer == NO_INDEX ? NO_INDEX : device->layers.at[layer].kind);
    write_name(row, op->name);
    write_name(row, op_type(op));
    write_name(row, task_kind(source->model, run.task));
    write_times(row, run.start_ns, run.end_ns, !model_lacks(source->model, PART_TIMES));
    cell_index(row, op->blocks ? op->blocks : NO_INDEX);
    if (table->form.column_count == KERNEL_COLUMNS_TO_BLOCKS)
        return;
    for (size_t side = 0; side < COUNT_OF(op->tensors); side++) {
        write_name(row, op->tensors[side].shapes);
        write_name(row, op->tensors[side].data_types);
        write_name(row, op->tensors[side].formats);
    }
    write_launch(source, row, run);
    write_counters(table, run.task, row);
}

static const struct column collective_columns[] = {
    SOURCE_COLUMNS,       COLUMN("device", ID),      COLUMN("step", ID),
    COLUMN("name", TEXT), COLUMN("type", TEXT),      COLUMN("group_name", TEXT),
    TIME_COLUMNS,         COLUMN("elements", COUNT), LAUNCH_COLUMNS,
};

static void write_collective(const struct table *table, size_t index, struct row *row)
{
    const struct row_source *source = table->context;
    const struct device *device = source->device;
    const struct collective *collective = &device->collectives.at[index];
    const struct collective_launch *launch = &source->model->collective_launches.at[collective->launch];
    size_t begun = COUNT_LEADING(step, &device->steps, step->start_ns <= collective->start_ns);
    bool is_in_step = begun && collective->start_ns <= device->steps.at[begun - 1].end_ns;
    write_source(source, row);
    cell_int(row, device->id);
    cell_int(row, is_in_step ? device->steps.at[begun - 1].id : UNKNOWN);
    write_name(row, collective->name);
    write_name(row, launch->type);
    write_name(row, collective_group(source->model, collective));
    write_times(row, collective->start_ns, collective->end_ns, !model_lacks(source->model, PART_TIMES));
    cell_int(row, launch->count ? (int64_t)launch->count : UNKNOWN);
    write_launch(source, row,
                 (struct operator_run){
                     .start_ns = collective->start_ns, .end_ns = collective->end_ns, .collective = collective});
}

static const struct column call_columns[] = {
    SOURCE_COLUMNS,        COLUMN("id", ID),     COLUMN("thread", ID), COLUMN("name", TEXT),
    COLUMN("level", TEXT), COLUMN("item", TEXT), TIME_COLUMNS,
};

static void write_call(const struct table *table, size_t index, struct row *row)
{
    const struct row_source *source = table->context;
    struct host_call call = host_call_at(source->model, LAYER_API, index);
    if (call.name == UNKNOWN_TEXT)
        return;
    write_source(source, row);
    write_id(source, row, (uint32_t)index);
    cell_int(row, call.thread);
    write_name(row, call.name);
    write_name(row, call.level);
    write_name(row, source->model->sites.at[source->model->calls.at[index].site].item);
    write_times(row, call.start_ns, call.end_ns, true);
}

static const struct column framework_columns[] = {
    SOURCE_COLUMNS,        COLUMN("id", ID), COLUMN("parent_id", ID),      COLUMN("thread", ID),
    COLUMN("name", TEXT),  TIME_COLUMNS,     COLUMN("input_shapes", TEXT), COLUMN("input_types", TEXT),
    COLUMN("stack", TEXT),
};

static void write_framework_operator(const struct table *table, size_t index, struct row *row)
{
    const struct row_source *source = table->context;
    const struct framework_op *op = &source->model->framework.ops.at[index];
    write_source(source, row);
    write_id(source, row, (uint32_t)index);
    write_id(source, row, op->parent);
    cell_int(row, host_call_at(source->model, LAYER_FRAMEWORK, index).thread);
    write_name(row, op->name);
    write_times(row, op->start_ns, op->end_ns, true);
    write_name(row, op->shapes);
    write_name(row, op->types);
    write_name(row, op->stack);
}

static const struct column mark_columns[] = {SOURCE_COLUMNS, COLUMN("thread", ID), COLUMN("message", TEXT),
                                             COLUMN("domain", TEXT), TIME_COLUMNS};

static void write_mark(const struct table *table, size_t index, struct row *row)
{
    const struct row_source *source = table->context;
    const struct user_mark *mark = &source->model->user_marks.at[index];
    write_source(source, row);
    cell_int(row, mark->thread);
    write_name(row, mark->message);
    write_name(row, mark->domain);
    write_times(row, mark->start_ns, mark->end_ns, true);
}

static const struct column memory_columns[] = {SOURCE_COLUMNS, COLUMN("device", ID), COLUMN("measure", TEXT),
                                               COLUMN("time_ns", INSTANT), COLUMN("bytes", BYTES)};

static void write_memory(const struct table *table, size_t index, struct row *row)
{
    const struct row_source *source = table->context;
    const struct memory_row *point = &source->memory.at[index];
    write_source(source, row);
    cell_int(row, point->device_id);
    cell_string(row, measure_names[point->kind]);
    cell_instant(row, point->ns);
    cell_int(row, point->bytes);
}

/* A curve can only be walked, and a query may ask for any row. */
static int gather_memory(struct row_source *source)
{
    memory_curve_array curves = {0};
    if (memory_curves_list(source->model, &curves))
        return -1;
    array_each(curve, &curves) {
        struct memory_point point;
        for (size_t cursor = 0; memory_curve_next(curve, &cursor, &point);) {
            struct memory_row row = {
                .device_id = curve->device_id, .kind = curve->kind, .ns = point.ns, .bytes = point.bytes};
            if (array_add(source->model->store, &source->memory, row))
                return -1;
        }
    }
    return 0;
}

enum model_table { KERNELS, COLLECTIVES, CALLS, FRAMEWORK_OPERATORS, MEMORY, MARKS, INPUTS_TABLE, MODEL_TABLES };

static const struct definition {
    struct form form;
    void (*write_row)(const struct table *table, size_t index, struct row *row);
    unsigned needs; /* bits of enum part_of_run */
} definitions[MODEL_TABLES] = {
    [KERNELS] = {.form = FORM("kernels", kernel_columns), .write_row = write_kernel, .needs = PART_KERNELS},
    [COLLECTIVES] = {.form = FORM("collectives", collective_columns), .write_row = write_collective},
    [CALLS] = {.form = FORM("calls", call_columns), .write_row = write_call, .needs = PART_CALLS},
    [FRAMEWORK_OPERATORS] = {.form = FORM("framework_operators", framework_columns),
                             .write_row = write_framework_operator},
    [MEMORY] = {.form = FORM("memory", memory_columns), .write_row = write_memory, .needs = PART_MEMORY},
    [MARKS] = {.form = FORM("marks", mark_columns), .write_row = write_mark, .needs = PART_MARKS},
    [INPUTS_TABLE] = {.form = FORM("inputs", input_columns), .write_row = write_input},
};

const char *model_table_name(size_t index)
{
    return index < MODEL_TABLES ? definitions[index].form.key : NULL;
}

static size_t row_count(enum model_table table, const struct row_source *source)
{
    switch (table) {
    case KERNELS:
        return source->device->operators.count;
    case COLLECTIVES:
        return source->device->collectives.count;
    case CALLS:
        return source->model->calls.count;
    case FRAMEWORK_OPERATORS:
        return source->model->framework.ops.count;
    case MEMORY:
        return source->memory.count;
    case MARKS:
        return source->model->user_marks.count;
    default:
        return 1;
    }
}

/* Gives kernels a column for each counter that any input has, and tells each input's places for them. */
static uint32_t *add_counter_columns(struct catalog *catalog, struct form *form)
{
    size_t most = PMU_COLUMNS * catalog->inputs.count + 1, count = 0;
    struct column *columns = store_alloc(catalog->store, COUNT_OF(kernel_columns) + most, sizeof *columns);
    uint32_t *places = store_indexes(catalog->store, most);
    if (!columns || !places)
        return NULL;
    struct column *counters = mempcpy(columns, kernel_columns, sizeof kernel_columns);
    for (size_t input = 0; input < catalog->inputs.count; input++) {
        const struct pmu_plan *plan = catalog->inputs.at[input].model->pmu;
        for (size_t i = 0; plan && i < plan->count; i++) {
            const struct pmu_column *counter = &plan->columns[i];
            char key[sizeof counter->name + 4];
            size_t place = 0;
            if (!counter->shown)
                continue;
            snprintf(key, sizeof key, "%s%s", counter->name, counter_kind(counter) == COLUMN_TIME ? "_ns" : "");
            while (place < count && strcmp(counters[place].key, key) != 0)
                place++;
            if (place == count)
                counters[count++] =
                    (struct column){.key = store_printf(catalog->store, "%s", key), .kind = counter_kind(counter)};
            if (!counters[place].key)
                return NULL;
            places[input * PMU_COLUMNS + i] = (uint32_t)place;
        }
    }
    form->columns = columns;
    form->column_count += count;
    return places;
}

/* From the column of each of a plan's counters, the counter of each column. */
static const uint32_t *counters_by_column(struct store *store, const uint32_t *places, size_t column_count)
{
    uint32_t *counters = store_indexes(store, column_count);
    for (uint32_t i = 0; counters && i < PMU_COLUMNS; i++)
        if (places[i] != NO_INDEX)
            counters[places[i]] = i;
    return counters;
}

static int add_part(struct catalog *catalog, enum model_table table, struct row_source source,
                    struct relation *relation)
{
    struct row_source *kept = store_alloc(catalog->store, 1, sizeof *kept);
    if (!kept || (table == MEMORY && gather_memory(&source)))
        return -1;
    *kept = source;
    struct table rows = {.form = relation->form,
                         .row_count = row_count(table, kept),
                         .write_row = definitions[table].write_row,
                         .context = kept};
    return array_add(catalog->store, &relation->parts,
                     (struct table_part){.table = rows, .strings = &source.model->strings});
}

int model_table_make(struct catalog *catalog, size_t index, struct relation *relation)
{
    enum model_table table = (enum model_table)index;
    bool is_by_device = table == KERNELS || table == COLLECTIVES;
    const uint32_t *places = NULL;
    relation->form = definitions[table].form;
    if (table == KERNELS && !(places = add_counter_columns(catalog, &relation->form)))
        return -1;
    if (table == KERNELS) {
        relation->cuts[0] = KERNEL_COLUMNS_TO_BLOCKS;
        relation->cuts[1] = COUNT_OF(kernel_columns);
    }
    for (size_t i = 0; i < catalog->inputs.count; i++) {
        const struct model *model = catalog->inputs.at[i].model;
        struct row_source source = {.model = model, .input = (int64_t)i, .rank = catalog->inputs.at[i].rank};
        if (model_lacks(model, definitions[table].needs))
            text_printf(&catalog->notes, "%s cannot tell its %s, so that table has no rows of it\n", model->path,
                        relation->form.key);
        if (places && !(source.counters =
                            counters_by_column(catalog->store, places + i * PMU_COLUMNS, relation->form.column_count)))
            return -1;
        for (size_t part = 0; part < (is_by_device ? model->devices.count : 1); part++) {
            source.device = is_by_device ? &model->devices.at[part] : NULL;
            if (add_part(catalog, table, source, relation))
                return -1;
        }
    }
    return 0;
}
