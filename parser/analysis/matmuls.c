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
static const struct form matmuls_form = {.key = "matmuls",
                                         .title = "Matrix products",
                                         .when_empty = "none with known shapes; level 0 does not record them",
                                         COLUMNS(matmul_columns)};

struct matrix {
    double batch, rows, columns;
};

static const char *nth_item(const char *list, unsigned place)
{
    for (; place && *list; list++)
        place -= *list == ';';
    return list;
}

/* FRACTAL_NZ keeps a matrix as tiles: columns / n0, rows / m0, m0, n0, each rounded up. */
static bool read_matrix(const struct model *model, const struct tensor_texts *tensors, unsigned place,
                        struct matrix *matrix)
{
    const char *cursor = nth_item(model_text(model, tensors->shapes), place);
    uint64_t sizes[MOST_DIMENSIONS];
    size_t count = 0;
    for (; count < MOST_DIMENSIONS && scan_u64(&cursor, &sizes[count]); count++)
        cursor += *cursor == ',';
    const char *format = nth_item(model_text(model, tensors->formats), place);
    bool tiled = starts_with(format, "FRACTAL_NZ") || starts_with(format, "FORMAT_FRACTAL_NZ");
    size_t inner = tiled ? 4 : 2;
    if ((*cursor && *cursor != ';') || count < inner)
        return false;
    const uint64_t *last = sizes + count - inner;
    *matrix = (struct matrix){.batch = 1, .rows = (double)last[0], .columns = (double)last[1]};
    if (tiled) {
        matrix->rows = (double)last[1] * (double)last[2];
        matrix->columns = (double)last[0] * (double)last[3];
    }
    for (size_t i = 0; i < count - inner; i++)
        matrix->batch *= (double)sizes[i];
    return true;
}

/* How far two sizes are apart, if rounding up to tiles can explain it. */
static double padding(double a, double b)
{
    return fabs(a - b) < 32 ? fabs(a - b) : INFINITY;
}

static struct matrix transposed_if(bool condition, struct matrix matrix)
{
    return condition ? (struct matrix){.batch = matrix.batch, .rows = matrix.columns, .columns = matrix.rows} : matrix;
}

/* Either input may be transposed, which the tables do not record, so the inner size is the one that fits the output. */
static double matmul_operations(const struct model *model, const struct op *op)
{
    const char *type = model_text(model, op_type(op));
    struct matrix left, right, out;
    bool is_product = strcasestr(type, "matmul") || strcasestr(type, "gemm");
    if (!is_product || strcasestr(type, "grouped") || strcasestr(type, "gather") || strcasestr(type, "scatter"))
        return NAN;
    if (!read_matrix(model, &op->tensors[INPUTS], 0, &left) || !read_matrix(model, &op->tensors[INPUTS], 1, &right) ||
        !read_matrix(model, &op->tensors[OUTPUTS], 0, &out))
        return NAN;
    double inner = NAN, least = INFINITY;
    for (unsigned turned = 0; turned < 4; turned++) {
        struct matrix a = transposed_if(turned & 1, left), b = transposed_if(turned & 2, right);
        double misfit = padding(a.rows, out.rows) + padding(b.columns, out.columns) + padding(a.columns, b.rows);
        if (misfit < least) {
            least = misfit;
            inner = MIN(a.columns, b.rows);
        }
    }
    return 2 * out.batch * out.rows * out.columns * inner;
}

struct product {
    const struct op *op;
    struct usage usage;
    double operations;
};

struct product_key {
    string_id type, output_shapes;
    struct tensor_texts inputs;
};

int ask_matmuls(struct report *report)
{
    const struct model *model = report->model;
    ARRAY(struct product_key) keys = {0};
    ARRAY(struct product) products = {0};
    struct set index = {0};
    array_each(tally, &report->tallies.all) {
        const struct op *op = &model->ops.at[tally->op];
        struct product product = {.op = op, .operations = matmul_operations(model, op)};
        if (!(product.operations < (double)INT64_MAX))
            continue;
        struct product_key key = {
            .type = op_type(op), .output_shapes = op->tensors[OUTPUTS].shapes, .inputs = op->tensors[INPUTS]};
        uint32_t place = set_intern(model->store, &index, &keys, &key);
        if (place == NO_INDEX || (place == products.count && array_add(model->store, &products, product)))
            return -1;
        usage_add(&products.at[place].usage, &tally->usage);
    }
    struct answer *answer = answer_for(&report->answers, &matmuls_form);
    array_each(product, &products) {
        const struct tensor_texts *tensors = product->op->tensors;
        const struct usage *usage = &product->usage;
        answer_row(answer, TEXT(model_text(model, op_type(product->op))),
                   TEXT(model_text(model, tensors[INPUTS].shapes)), TEXT(model_text(model, tensors[OUTPUTS].shapes)),
                   TEXT(model_text(model, tensors[INPUTS].data_types)), WHOLE(usage->count), WHOLE(usage->total_ns),
                   WHOLE(product->operations),
                   REAL(product->operations * (double)usage->count / (double)usage->total_ns / 1000));
    }
    answer_sort(answer, "total_us");
    return 0;
}
