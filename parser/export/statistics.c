/* The tables that sum durations up: op_statistic, communication_statistic and api_statistic. */
#include "common/sort.h"
#include "parser/export/export.h"

struct statistic {
    uint64_t count;
    int64_t total_ns, least_ns, most_ns;
    double squares; /* of the distances from the mean */
    double share, mean_ns;
    const char *sort_name;
    uint32_t scope; /* the device, or an API's level */
    string_id name, kind;
};

struct statistics {
    ARRAY(struct statistic) rows;
    struct map row_of_key;
};

DEFINE_SORT(sort_by_total, struct statistic, a->total_ns > b->total_ns)
DEFINE_SORT(sort_by_name, struct statistic,
            a->name != b->name ? strcmp(a->sort_name, b->sort_name) < 0 : a->scope < b->scope)

/* NO_INDEX without memory. */
static uint32_t row_for(const struct model *model, struct statistics *statistics, uint32_t scope, string_id name,
                        string_id kind)
{
    struct statistic fresh = {
        .least_ns = INT64_MAX, .sort_name = model_text(model, name), .scope = scope, .name = name, .kind = kind};
    return map_intern(model->store, &statistics->row_of_key, (uint64_t)name << 32 | kind, &statistics->rows, fresh);
}

static inline void count_in(struct statistic *row, int64_t ns)
{
    row->count++;
    row->total_ns = add_saturating(row->total_ns, ns);
    row->least_ns = MIN(row->least_ns, ns);
    row->most_ns = MAX(row->most_ns, ns);
}

static double mean_us(const struct statistic *row)
{
    return (double)row->total_ns / (double)row->count / 1000;
}

static void write_share_row(const struct table *table, size_t index, struct row *row)
{
    enum { COLUMNS_WITHOUT_KIND = 8 };
    const struct statistic *statistic = (const struct statistic *)table->context + index;
    cell_uint(row, statistic->scope);
    cell_text(row, statistic->name);
    if (table->form.column_count > COLUMNS_WITHOUT_KIND)
        cell_text(row, statistic->kind);
    cell_uint(row, statistic->count);
    cell_duration(row, statistic->total_ns, UP_TO_THREE_DECIMALS);
    cell_duration(row, statistic->least_ns, UP_TO_THREE_DECIMALS);
    cell_microseconds(row, mean_us(statistic), UP_TO_THREE_DECIMALS);
    cell_duration(row, statistic->most_ns, UP_TO_THREE_DECIMALS);
    cell_real(row, statistic->share, UP_TO_THREE_DECIMALS);
}

static bool is_one_of(const char *text, const char *first, const char *second)
{
    return strcmp(text, first) == 0 || strcmp(text, second) == 0;
}

/* Operators that drive collectives are counted with those, and what began before the collection not at all. */
static int count_operators(const struct model *model, const struct device *device, struct statistics *statistics)
{
    uint32_t *row_of_op = store_indexes(model->store, model->ops.count);
    if (!row_of_op)
        return -1;
    int64_t from_ns = device->folder ? device->folder->start_ns : INT64_MIN;
    array_each(task, &device->tasks) {
        const struct op *op = task_op(model, task);
        if (!(op->flags & OP_DESCRIBED) || task->start_ns < from_ns)
            continue;
        uint32_t *row = &row_of_op[task->op];
        if (*row == NO_INDEX) {
            if (is_one_of(model_text(model, op->core_type), "COMMUNICATION", "HCCL_AI_CPU"))
                continue;
            *row = row_for(model, statistics, device->id, op->type, op->core_type);
            if (*row == NO_INDEX)
                return -1;
        }
        count_in(&statistics->rows.at[*row], task->end_ns - task->start_ns);
    }
    store_free(model->store, row_of_op);
    return 0;
}

static int count_collectives(const struct model *model, const struct device *device, struct statistics *statistics)
{
    array_each(collective, &device->collectives) {
        if (model->collective_launches.at[collective->launch].is_from_aicpu)
            continue;
        uint32_t row = row_for(model, statistics, device->id, model->collective_launches.at[collective->launch].type,
                               UNKNOWN_TEXT);
        if (row == NO_INDEX)
            return -1;
        count_in(&statistics->rows.at[row], collective->end_ns - collective->start_ns);
    }
    return 0;
}

static bool is_shown_operator(const struct model *model, const struct statistic *row)
{
    return row->name != UNKNOWN_TEXT && !is_one_of(model_text(model, row->kind), "WRITE_BACK", "INVALID");
}

/* Level 0 has no such tables. Each row's share is of its device's total, to which the operators that are not shown
 * count too. */
static int share_table(const struct model *model, struct table *table,
                       int (*count)(const struct model *, const struct device *, struct statistics *))
{
    struct statistics statistics = {0};
    for (size_t i = 0; i < model->devices.count && !model->capture.is_level0; i++) {
        size_t first = statistics.rows.count, end = first;
        if (count(model, &model->devices.at[i], &statistics))
            return -1;
        map_free(model->store, &statistics.row_of_key);
        double total_ns = 0;
        for (size_t row = first; row < statistics.rows.count; row++)
            total_ns += (double)statistics.rows.at[row].total_ns;
        for (size_t index = first; index < statistics.rows.count; index++) {
            struct statistic row = statistics.rows.at[index];
            row.share = total_ns > 0 ? 100 * (double)row.total_ns / total_ns : 0;
            if (count != count_operators || is_shown_operator(model, &row))
                statistics.rows.at[end++] = row;
        }
        statistics.rows.count = end;
    }
    table->row_count = statistics.rows.count;
    table->write_row = write_share_row;
    table->context = statistics.rows.at;
    return sort_by_total(model->store, statistics.rows.at, statistics.rows.count);
}

#define SHARE_COLUMNS                                                                     \
    COLUMN("Count", COUNT), COLUMN("Total Time(us)", TIME), COLUMN("Min Time(us)", TIME), \
        COLUMN("Avg Time(us)", TIME), COLUMN("Max Time(us)", TIME), COLUMN("Ratio(%)", PERCENT)

int op_statistic_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("OP Type", TEXT),
        COLUMN("Core Type", TEXT),
        SHARE_COLUMNS,
    };
    *table = (struct table){.form = FORM("op_statistic", columns)};
    return share_table(model, table, count_operators);
}

int communication_statistic_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("OP Type", TEXT),
        SHARE_COLUMNS,
    };
    *table = (struct table){.form = FORM("communication_statistic", columns)};
    return share_table(model, table, count_collectives);
}

static void write_api_row(const struct table *table, size_t index, struct row *row)
{
    const struct statistic *statistic = (const struct statistic *)table->context + index;
    double variance_ns2 = statistic->squares / (double)statistic->count;
    cell_string(row, "host");
    cell_text(row, statistic->kind);
    cell_text(row, statistic->name);
    cell_duration(row, statistic->total_ns, UP_TO_THREE_DECIMALS);
    cell_uint(row, statistic->count);
    cell_microseconds(row, mean_us(statistic), UP_TO_THREE_DECIMALS);
    cell_duration(row, statistic->least_ns, UP_TO_THREE_DECIMALS);
    cell_duration(row, statistic->most_ns, UP_TO_THREE_DECIMALS);
    /* The variance is in the square of the unit that the times have. */
    bool in_ns = row->dialect == PLAIN_CSV || row_is_typed(row);
    cell_real(row, in_ns ? variance_ns2 : variance_ns2 / 1e6, UP_TO_THREE_DECIMALS);
}

int api_statistic_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),  COLUMN("Level", TEXT),   COLUMN("API Name", TEXT),
        COLUMN("Time(us)", TIME), COLUMN("Count", COUNT),  COLUMN("Avg(us)", TIME),
        COLUMN("Min(us)", TIME),  COLUMN("Max(us)", TIME), COLUMN("Variance", REAL),
    };
    struct statistics statistics = {0};
    uint32_t *row_of_site = store_indexes(model->store, model->sites.count);
    if (!row_of_site)
        return -1;
    array_each(call, &model->calls) {
        const struct call_site *site = &model->sites.at[call->site];
        uint32_t *row = &row_of_site[call->site];
        if (*row == NO_INDEX)
            *row = row_for(model, &statistics, site->level, site->name, site->level_name);
        if (*row == NO_INDEX)
            return -1;
        count_in(&statistics.rows.at[*row], call->end_ns - call->start_ns);
    }
    array_each(row, &statistics.rows)
        row->mean_ns = 1000 * mean_us(row);
    for (size_t i = 0; statistics.rows.at && i < model->calls.count; i++) {
        const struct call *call = &model->calls.at[i];
        struct statistic *row = &statistics.rows.at[row_of_site[call->site]];
        double distance_ns = (double)(call->end_ns - call->start_ns) - row->mean_ns;
        row->squares += distance_ns * distance_ns;
    }
    store_free(model->store, row_of_site);
    map_free(model->store, &statistics.row_of_key);
    *table = (struct table){.form = FORM("api_statistic", columns),
                            .row_count = statistics.rows.count,
                            .write_row = write_api_row,
                            .context = statistics.rows.at};
    return sort_by_name(model->store, statistics.rows.at, statistics.rows.count);
}
