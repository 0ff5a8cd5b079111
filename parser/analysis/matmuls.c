/* The arithmetic rate of matrix products, from their shapes. */
#include "parser/analysis/report.h"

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
static const struct form matmuls_form = {
    .key = "matmuls", .title = "Matrix products", .when_empty = "none", COLUMNS(matmul_columns)};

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
        const struct op_work *work = &report->roofline.works[tally->op];
        struct product product = {.op = op, .operations = work->flop};
        if (work->kind != WORK_PRODUCT || !(product.operations < (double)INT64_MAX))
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
