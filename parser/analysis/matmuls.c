/* The arithmetic rate of matrix products, from their shapes. */
#include "parser/analysis/report.h"

enum { MOST_DIMENSIONS = 12 };

static const struct column matmul_columns[] = {
    {"type", "Type", COLUMN_TEXT, 0},
    {"shapes", "Input shapes", COLUMN_TEXT, 0},
    {"output_shapes", "Output shapes", COLUMN_TEXT, COLUMN_DETAIL},
    {"data_types", "Data types", COLUMN_TEXT, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},
    {"flop", "FLOP a run", COLUMN_COUNT, 0},
    {"tflops", "TFLOP/s", COLUMN_REAL, 0},
};
static const struct form matmuls_form = {"matmuls", "Matrix products",
                                         "none with known shapes; level 0 does not record them",
                                         COLUMNS(matmul_columns), false};

struct matrix {
    double batch, rows, columns;
};

static const char *nth_item(const char *list, unsigned place)
{
    for (; place && list; place--)
        list = strchr(list, ';') ? strchr(list, ';') + 1 : NULL;
    return list ? list : "";
}

/* FRACTAL_NZ keeps a matrix as tiles: columns / n0, rows / m0, m0, n0, each rounded up. */
static bool read_matrix(const char *shapes, const char *formats, unsigned place, struct matrix *matrix)
{
    const char *cursor = nth_item(shapes, place);
    uint64_t sizes[MOST_DIMENSIONS];
    size_t count = 0;
    for (; count < MOST_DIMENSIONS && scan_u64(&cursor, &sizes[count]); count++)
        cursor += *cursor == ',';
    const char *format = nth_item(formats, place);
    bool tiled = starts_with(format, "FRACTAL_NZ") || starts_with(format, "FORMAT_FRACTAL_NZ");
    size_t inner = tiled ? 4 : 2;
    if ((*cursor && *cursor != ';') || count < inner)
        return false;
    const uint64_t *last = sizes + count - inner;
    *matrix = tiled ? (struct matrix){1, (double)last[1] * (double)last[2], (double)last[0] * (double)last[3]}
                    : (struct matrix){1, (double)last[0], (double)last[1]};
    for (size_t i = 0; i < count - inner; i++)
        matrix->batch *= (double)sizes[i];
    return true;
}

/* How far two sizes are apart, if rounding up to tiles can explain it. */
static double padding(double a, double b)
{
    return fabs(a - b) < 32 ? fabs(a - b) : INFINITY;
}

/* Either input may be transposed, which the tables do not record, so the inner size is the one that fits the output. */
static double matmul_operations(const struct profile *profile, const struct kernel *kernel)
{
    const char *type = profile_text(profile, kernel->type), *shapes = profile_text(profile, kernel->shapes);
    const char *formats = profile_text(profile, kernel->formats);
    struct matrix left, right, out;
    if (!(strcasestr(type, "matmul") || strcasestr(type, "gemm")) || strcasestr(type, "grouped") ||
        strcasestr(type, "gather") || strcasestr(type, "scatter") || !read_matrix(shapes, formats, 0, &left) ||
        !read_matrix(shapes, formats, 1, &right) ||
        !read_matrix(profile_text(profile, kernel->output_shapes), profile_text(profile, kernel->output_formats), 0,
                     &out))
        return NAN;
    double inner = NAN, least = INFINITY;
    for (unsigned turned = 0; turned < 4; turned++) {
        double m = turned & 1 ? left.columns : left.rows, k = turned & 1 ? left.rows : left.columns;
        double n = turned & 2 ? right.rows : right.columns, other_k = turned & 2 ? right.columns : right.rows;
        double misfit = padding(m, out.rows) + padding(n, out.columns) + padding(k, other_k);
        if (misfit < least) {
            least = misfit;
            inner = MIN(k, other_k);
        }
    }
    return 2 * out.batch * out.rows * out.columns * inner;
}

struct product {
    uint32_t kernel;
    int64_t count, total_ns;
    double operations;
};

struct product_key {
    string_id type, shapes, output_shapes, data_types, formats;
};

int ask_matmuls(struct report *report, const struct profile *profile)
{
    struct store *store = profile->store;
    uint32_t *places = store_indexes(store, profile->kernels.count + 1);
    ARRAY(struct product_key) keys = {0};
    ARRAY(struct product) products = {0};
    struct set index = {0};
    if (!places)
        return -1;
    for (uint32_t i = 0; i < profile->kernels.count; i++) {
        const struct kernel *kernel = &profile->kernels.at[i];
        struct product_key key = {kernel->type, kernel->shapes, kernel->output_shapes, kernel->data_types,
                                  kernel->formats};
        double operations = matmul_operations(profile, kernel);
        if (!(operations < (double)INT64_MAX))
            continue;
        if ((places[i] = set_intern(store, &index, &keys, &key)) == NO_INDEX ||
            (places[i] == products.count && array_add(store, &products, (struct product){i, 0, 0, operations})))
            return -1;
    }
    for (size_t i = 0; products.count && i < profile->runs.count; i++) {
        const struct run *run = &profile->runs.at[i];
        if (places[run->kernel] != NO_INDEX && !run->hidden) {
            products.at[places[run->kernel]].count++;
            products.at[places[run->kernel]].total_ns += run_ns(run);
        }
    }
    struct answer *answer = answer_for(&report->answers, &matmuls_form);
    array_each(product, &products) {
        const struct kernel *kernel = &profile->kernels.at[product->kernel];
        if (product->count)
            answer_row(answer, TEXT(profile_text(profile, kernel->type)), TEXT(profile_text(profile, kernel->shapes)),
                       TEXT(profile_text(profile, kernel->output_shapes)),
                       TEXT(profile_text(profile, kernel->data_types)), WHOLE(product->count), WHOLE(product->total_ns),
                       WHOLE(product->operations),
                       REAL(product->operations * (double)product->count / (double)product->total_ns / 1000));
    }
    answer_sort(answer, "total_us");
    return 0;
}
