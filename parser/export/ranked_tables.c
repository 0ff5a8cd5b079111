/* The tables of who kept a processor busy: processes, the functions and events of a device's CPUs, its media engines.
 */
#include "common/sort.h"
#include "parser/export/usage.h"

enum { MOST_CELLS = 6 };

struct ranked_row {
    uint32_t device_id; /* NO_INDEX for the host */
    double weight;      /* the rows of a device come heaviest first, and otherwise as they were added */
    union value cells[MOST_CELLS];
};
typedef ARRAY(struct ranked_row) ranked_row_array;

DEFINE_SORT(sort_rows, struct ranked_row, a->weight > b->weight)

/* A table while it gets the rows of the host and of each device in turn. */
struct ranking {
    struct store *store;
    ranked_row_array *rows;
    const struct samples *samples;
    uint32_t device_id;
    enum cpu_role role; /* for the tables of one kind of CPU */
    size_t most_rows;   /* of a device; 0 for all */
    int (*add_rows)(const struct ranking *ranking);
};

static int add_row(const struct ranking *ranking, struct ranked_row row)
{
    row.device_id = ranking->device_id;
    return array_add(ranking->store, ranking->rows, row);
}

static void write_ranked(const struct table *table, size_t index, struct row *row)
{
    const struct ranked_row *ranked = &((const ranked_row_array *)table->context)->at[index];
    if (ranked->device_id == NO_INDEX)
        cell_string(row, "host");
    else
        cell_uint(row, ranked->device_id);
    for (size_t i = 0; 1 + i < table->form.column_count; i++) {
        const struct column *column = &table->form.columns[1 + i];
        if (column->kind == COLUMN_TEXT)
            cell_string(row, ranked->cells[i].text);
        else if (column_is_real(column))
            cell_real(row, ranked->cells[i].real, ONE_TO_THREE_DECIMALS);
        else
            cell_int(row, ranked->cells[i].whole);
    }
}

static int rank_folder(struct ranking *ranking, uint32_t device_id, const struct samples *samples)
{
    ranked_row_array *rows = ranking->rows;
    size_t first = rows->count;
    ranking->device_id = device_id;
    ranking->samples = samples;
    if (ranking->add_rows(ranking))
        return -1;
    if (rows->count > first && sort_rows(ranking->store, rows->at + first, rows->count - first))
        return -1;
    if (ranking->most_rows)
        rows->count = MIN(rows->count, first + ranking->most_rows);
    return 0;
}

static int ranked_table(const struct model *model, struct table *table, struct form form, struct ranking ranking)
{
    ranking.store = model->store;
    ranking.rows = store_alloc(model->store, 1, sizeof *ranking.rows);
    if (!ranking.rows || rank_folder(&ranking, NO_INDEX, &model->host_samples))
        return -1;
    array_each(device, &model->devices)
        if (rank_folder(&ranking, device->id, &device->samples))
            return -1;
    *table = (struct table){
        .form = form, .row_count = ranking.rows->count, .write_row = write_ranked, .context = ranking.rows};
    return 0;
}

struct process_sums {
    double samples, values[PROCESS_MEMORY_VALUES];
};

/* Adds a row for each process that has samples. `fill` gives it its weight, and its cells after the id and the name. */
static int add_processes(const struct ranking *ranking, enum sampler sampler, size_t value_count,
                         void (*fill)(struct ranked_row *row, const struct process_sums *sums))
{
    const struct samples *samples = ranking->samples;
    if (!samples->of[sampler].count)
        return 0;
    struct process_sums *sums = store_alloc(ranking->store, samples->processes.count, sizeof *sums);
    if (!sums)
        return -1;
    array_each(sample, &samples->of[sampler]) {
        sums[sample->unit].samples++;
        for (size_t i = 0; i < value_count; i++)
            sums[sample->unit].values[i] += sample_values(samples, sample)[i];
    }
    int result = 0;
    for (size_t i = 0; !result && i < samples->processes.count; i++) {
        if (sums[i].samples == 0)
            continue;
        struct ranked_row row = {.cells = {WHOLE(samples->processes.at[i].pid), TEXT(samples->processes.at[i].name)}};
        fill(&row, &sums[i]);
        result = add_row(ranking, row);
    }
    store_free(ranking->store, sums);
    return result;
}

enum { FIRST_PROCESS_VALUE = 2 };

static void fill_cpu(struct ranked_row *row, const struct process_sums *sums)
{
    double all = sums->values[JIFFIES_OF_SYSTEM];
    double percent = all > 0 ? 100 * sums->values[JIFFIES_OF_PROCESS] / all : NAN;
    row->cells[FIRST_PROCESS_VALUE] = REAL(percent);
    row->weight = isnan(percent) ? -1 : percent;
}

static int add_process_cpus(const struct ranking *ranking)
{
    return add_processes(ranking, SAMPLER_PROCESS_CPU, PROCESS_CPU_VALUES, fill_cpu);
}

int process_cpu_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("PID", ID),
        COLUMN("Name", TEXT),
        COLUMN("CPU(%)", PERCENT),
    };
    return ranked_table(model, table, (struct form)FORM("process_cpu_usage", columns),
                        (struct ranking){.add_rows = add_process_cpus});
}

static void fill_memory(struct ranked_row *row, const struct process_sums *sums)
{
    for (size_t i = 0; i < PROCESS_MEMORY_VALUES; i++) {
        double pages = floor(sums->values[i] / sums->samples);
        row->cells[FIRST_PROCESS_VALUE + i] = WHOLE(fmin(pages, 0x1p62));
        row->weight += pages;
    }
}

static int add_process_memories(const struct ranking *ranking)
{
    return add_processes(ranking, SAMPLER_PROCESS_MEMORY, PROCESS_MEMORY_VALUES, fill_memory);
}

int process_memory_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("PID", ID),
        COLUMN("Name", TEXT),
        COLUMN("Size(pages)", COUNT),
        COLUMN("Resident(pages)", COUNT),
        COLUMN("Shared(pages)", COUNT),
    };
    return ranked_table(model, table, (struct form)FORM("process_mem", columns),
                        (struct ranking){.add_rows = add_process_memories});
}

/* Arm's names, in the vendor's spelling, for the two events that collectors ask for. NULL for any other. */
static const char *event_name(uint32_t event)
{
    static const char *const names[] = {[0x08] = "Inst_retired", [0x11] = "Cpu_cycles"};
    return event < COUNT_OF(names) ? names[event] : NULL;
}

static int add_events(const struct ranking *ranking)
{
    array_each(event, &ranking->samples->cpu_events) {
        if (event->role != ranking->role)
            continue;
        const char *number = store_printf(ranking->store, "0x%x", event->event);
        struct ranked_row row = {.weight = (double)event->count,
                                 .cells = {TEXT(number), TEXT(event_name(event->event)), WHOLE(event->count)}};
        if (!number || add_row(ranking, row))
            return -1;
    }
    return 0;
}

static int event_table(const struct model *model, struct table *table, const char *name, enum cpu_role role)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Event", TEXT),
        COLUMN("Name", TEXT),
        COLUMN("Count", COUNT),
    };
    return ranked_table(model, table, (struct form)FORM(name, columns),
                        (struct ranking){.add_rows = add_events, .role = role});
}

int ai_cpu_event_table(const struct model *model, struct table *table)
{
    return event_table(model, table, "ai_cpu_pmu_events", CPU_AI);
}

int control_cpu_event_table(const struct model *model, struct table *table)
{
    return event_table(model, table, "ctrl_cpu_pmu_events", CPU_CONTROL);
}

int scheduler_cpu_event_table(const struct model *model, struct table *table)
{
    return event_table(model, table, "ts_cpu_pmu_events", CPU_SCHEDULER);
}

static int add_functions(const struct ranking *ranking)
{
    double total = 0;
    array_each(function, &ranking->samples->cpu_functions)
        if (function->role == ranking->role)
            total += (double)function->cycles;
    array_each(function, &ranking->samples->cpu_functions) {
        if (function->role != ranking->role)
            continue;
        struct ranked_row row = {.weight = (double)function->cycles};
        union value *cell = row.cells;
        *cell++ = TEXT(function->name);
        if (ranking->role != CPU_SCHEDULER)
            *cell++ = TEXT(function->module);
        *cell++ = WHOLE(function->cycles);
        *cell = REAL(100 * row.weight / total);
        if (add_row(ranking, row))
            return -1;
    }
    return 0;
}

static int function_table(const struct model *model, struct table *table, const char *name, enum cpu_role role)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID), COLUMN("Function", TEXT),     COLUMN("Module", TEXT),
        COLUMN("Cycles", COUNT), COLUMN("Cycles(%)", PERCENT),
    };
    return ranked_table(model, table, (struct form)FORM(name, columns),
                        (struct ranking){.add_rows = add_functions, .role = role});
}

int ai_cpu_function_table(const struct model *model, struct table *table)
{
    return function_table(model, table, "ai_cpu_top_function", CPU_AI);
}

int control_cpu_function_table(const struct model *model, struct table *table)
{
    return function_table(model, table, "ctrl_cpu_top_function", CPU_CONTROL);
}

int scheduler_cpu_function_table(const struct model *model, struct table *table)
{
    enum { TOP_ADDRESSES = 5 }; /* as many as the vendor lists */
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Function", TEXT),
        COLUMN("Cycles", COUNT),
        COLUMN("Cycles(%)", PERCENT),
    };
    return ranked_table(model, table, (struct form)FORM("ts_cpu_top_function", columns),
                        (struct ranking){.add_rows = add_functions, .role = CPU_SCHEDULER, .most_rows = TOP_ADDRESSES});
}

/* In the order of their first lines, as the vendor has them. */
static int add_media_engines(const struct ranking *ranking)
{
    static const char *const kinds[] = {"VDEC", "JPEGD", "PNGD", "JPEGE", "VPC", "VENC", "SCD"};
    array_each(engine, &ranking->samples->media_engines) {
        const char *kind = engine->kind < COUNT_OF(kinds) ? kinds[engine->kind] : NULL;
        struct ranked_row row = {.cells = {WHOLE(engine->group), TEXT(kind), WHOLE(engine->number),
                                           REAL(engine->busy_us), REAL(engine->frames), REAL(engine->percent)}};
        if (add_row(ranking, row))
            return -1;
    }
    return 0;
}

int media_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Dvpp Id", ID),
        COLUMN("Engine Type", TEXT),
        COLUMN("Engine ID", ID),
        COLUMN("All Time(us)", REAL),
        COLUMN("All Frame", REAL),
        COLUMN("All Utilization(%)", PERCENT),
    };
    return ranked_table(model, table, (struct form)FORM("dvpp", columns),
                        (struct ranking){.add_rows = add_media_engines});
}
