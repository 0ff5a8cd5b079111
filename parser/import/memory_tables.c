/* Exported memory tables, the vendor's and the frameworks', as a profile's curves. */
#include <strings.h>

#include "parser/import/csv_reader.h"
#include "parser/import/input.h"

/* Every table here begins with these. */
enum { LABEL, TIME, BYTES, DEVICE, DEVICE_ID, EXTRA };

static const struct csv_column total_columns[] = {
    {"Component", CSV_TEXT, true},           {"Timestamp(us)", CSV_TIME, true}, {"Total Reserved", CSV_BYTES, true},
    {"Device|Device Type", CSV_TEXT, false}, {"Device_id", CSV_TEXT, false},    {"Total Allocated", CSV_BYTES, false},
};
static const struct csv_column sample_columns[] = {
    {"event", CSV_TEXT, true},   {"timestamp(us)", CSV_TIME, true}, {"memory", CSV_BYTES, true},
    {"Device", CSV_TEXT, false}, {"Device_id", CSV_TEXT, false},
};
static const struct csv_column block_columns[] = {
    {"Name", CSV_TEXT, true},       {"Allocation Time(us)", CSV_TIME, true},
    {"Size", CSV_BYTES, true},      {"Device|Device Type", CSV_TEXT, false},
    {"Device_id", CSV_TEXT, false}, {"Duration(us)", CSV_TIME, true},
};

struct reading {
    struct profile *profile;
    int (*take)(struct reading *reading);
    bool has_sums; /* a component such as PTA+GE adds up the allocators */
    bool is_rounded;
    /* The present row. */
    struct csv_reader *reader;
    const char *label;
    int64_t ns, bytes;
    uint16_t device;
};

static int take_sample(struct reading *row)
{
    return profile_add_point(row->profile, row->device,
                             strcasecmp(row->label, "APP") == 0 ? PEAK_OF_PROCESS : PEAK_OF_DEVICE,
                             (struct memory_point){row->ns, row->ns, row->bytes});
}

static int take_totals(struct reading *row)
{
    bool is_sum = strchr(row->label, '+');
    if (strcasecmp(row->label, "APP") == 0)
        return take_sample(row);
    if (is_sum && !row->has_sums)
        array_each(curve, &row->profile->curves)
            curve->points.count = curve->kind <= PEAK_RESERVED ? 0 : curve->points.count;
    row->has_sums |= is_sum;
    int64_t allocated;
    if (is_sum != row->has_sums || strcasecmp(row->label, "WORKSPACE") == 0)
        return 0;
    if (csv_integer(row->reader, EXTRA, &allocated))
        return -1;
    return profile_add_totals(row->profile, row->device, (struct memory_point){row->ns, row->ns, allocated},
                              row->bytes);
}

static int take_component(struct reading *row)
{
    return profile_add_component(row->profile, row->device, row->label, row->ns, row->bytes);
}

/* A block that was never freed has no duration, or one of 0. */
static int take_block(struct reading *row)
{
    struct memory_block block = {row->ns, INT64_MAX, row->bytes, intern(row->profile->strings, row->label)};
    int64_t duration_ns;
    if (csv_integer(row->reader, EXTRA, &duration_ns))
        return -1;
    if (duration_ns > 0 && duration_ns < INT64_MAX - row->ns)
        block.last_order = row->ns + duration_ns;
    return profile_add_block(row->profile, row->device, block);
}

static int read_row(void *context, struct csv_reader *reader)
{
    struct reading *row = context;
    const char *place = csv_text(reader, DEVICE), *colon = strchr(place, ':');
    uint64_t device;
    if (!parse_u64(colon ? colon + 1 : "", &device) && !parse_u64(csv_text(reader, DEVICE_ID), &device))
        device = 0;
    row->reader = reader;
    row->label = csv_text(reader, LABEL);
    row->device = (uint16_t)device;
    if (csv_integer(reader, TIME, &row->ns) || csv_integer(reader, BYTES, &row->bytes))
        return -1;
    row->is_rounded = csv_is_rounded(reader, TIME);
    return row->ns < 0 || row->ns > INT64_MAX / 2 || starts_with(place, "CPU") ? 0 : row->take(row);
}

int load_memory_tables(struct profile *profile, const char *folder, const struct listing *names, struct error *error)
{
    static const struct {
        const char *stem;
        const struct csv_column *columns;
        size_t count;
        int (*take)(struct reading *);
    } tables[] = {
        {"memory_record", total_columns, COUNT_OF(total_columns), take_totals},
        {"npu_mem", sample_columns, COUNT_OF(sample_columns), take_sample},
        {"npu_module_mem", total_columns, COUNT_OF(total_columns), take_component},
        {"operator_memory", block_columns, COUNT_OF(block_columns), take_block},
    };
    struct reading reading = {.profile = profile};
    bool is_rounded = false;
    for (size_t k = 0; k < COUNT_OF(tables); k++) {
        reading.take = tables[k].take;
        for (size_t i = 0; i < names->count; i++) {
            struct path path;
            if (is_table_file(names, i, tables[k].stem) &&
                (path_format(&path, error, "%s/%s", folder, names->names[i]) ||
                 csv_each(path.text, tables[k].columns, tables[k].count, read_row, &reading, error)))
                return -1;
            is_rounded |= reading.is_rounded;
        }
    }
    if (is_rounded) {
        text_add(&profile->notes, " A spreadsheet rounded the times of the memory tables, so the peak has no owners.");
        array_each(curve, &profile->curves)
            curve->blocks.count = 0;
    }
    return 0;
}
