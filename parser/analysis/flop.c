#include "parser/analysis/flop.h"

#include <math.h>

#include "common/machine.h"
#include "parser/analysis/tensors.h"
#include "parser/model/op_roles.h"

enum { CHUNK_OPS = 1 << 12 };

/* The formulas look no further into a list. */
enum { MOST_TENSORS = 16 };
struct tensors {
    struct tensor_shape at[MOST_TENSORS];
    size_t count;
    double bytes, most_bytes, most_elements; /* of the whole list */
};

static void read_tensors(const struct model *model, const struct tensor_texts *texts, struct tensors *tensors)
{
    struct tensor_list list = tensor_list_of(model, texts);
    struct tensor_shape tensor;
    tensors->count = 0;
    tensors->bytes = tensors->most_bytes = tensors->most_elements = 0;
    while (tensor_list_next(&list, &tensor)) {
        if (tensors->count < MOST_TENSORS)
            tensors->at[tensors->count++] = tensor;
        /* A scalar looks like an optional input that was left out, and neither matters. */
        if (!tensor.rank && !isnan(tensor.elements))
            continue;
        double bytes = tensor.bits ? tensor.elements * tensor.bits / 8 : NAN;
        tensors->bytes += bytes;
        tensors->most_bytes = fmax(tensors->most_bytes, bytes);
        tensors->most_elements = fmax(tensors->most_elements, tensor.elements);
    }
}

static void check_alignment(struct op_work *work, double size, unsigned alignment)
{
    if (!work->unaligned_size && size < UINT32_MAX && (uint32_t)size % alignment) {
        work->unaligned_size = (uint32_t)size;
        work->alignment = alignment;
    }
}

struct matrix {
    double batch, rows, columns;
};

/* FRACTAL_NZ keeps a matrix as tiles: columns / n0, rows / m0, m0, n0, each rounded up. */
static bool read_matrix(const struct tensor_shape *tensor, struct matrix *matrix)
{
    bool is_tiled = tensor_has_format(tensor, "FRACTAL_NZ");
    size_t inner = is_tiled ? 4 : 2;
    if (tensor->rank < inner)
        return false;
    const double *last = tensor->sizes + tensor->rank - inner;
    *matrix = (struct matrix){.batch = 1, .rows = last[0], .columns = last[1]};
    if (is_tiled) {
        matrix->rows = last[1] * last[2];
        matrix->columns = last[0] * last[3];
    }
    for (size_t i = 0; i < tensor->rank - inner; i++)
        matrix->batch *= tensor->sizes[i];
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
static double product_flop(const struct tensors *inputs, const struct tensors *outputs)
{
    struct matrix left, right, out;
    if (inputs->count < 2 || !outputs->count || !read_matrix(&inputs->at[0], &left) ||
        !read_matrix(&inputs->at[1], &right) || !read_matrix(&outputs->at[0], &out))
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

/* The cube fetches rows fastest in pieces of 512 bytes. Nobody would pad a row that is shorter than one piece. */
static void check_inner_axes(const struct tensors *inputs, struct op_work *work)
{
    enum { PIECE_BITS = 512 * 8 };
    for (const struct tensor_shape *input = inputs->at; input < inputs->at + MIN(inputs->count, 2); input++)
        if (input->rank && input->bits && !tensor_has_format(input, "FRACTAL") &&
            tensor_last_size(input) * input->bits > PIECE_BITS)
            check_alignment(work, tensor_last_size(input), PIECE_BITS / input->bits);
}

/*
 * Each element of an input meets every column of its output once, whichever group it is in. The inputs come first in
 * their list, one for each output. Rows that only pad a group count too.
 */
static double grouped_product_flop(const struct tensors *inputs, const struct tensors *outputs)
{
    if (!outputs->count || outputs->count == MOST_TENSORS || inputs->count <= outputs->count)
        return NAN;
    double flop = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        struct matrix out;
        if (inputs->at[i].rank < 2 || !read_matrix(&outputs->at[i], &out))
            return NAN;
        flop += 2 * inputs->at[i].elements * out.columns;
    }
    return flop;
}

/* The pixels of a batch of images: all but the channels, which the cube's formats split into C1 and C0. */
static double pixels_of(const struct tensor_shape *image)
{
    if (tensor_has_format(image, "NC1HWC0"))
        return image->elements / (image->sizes[1] * tensor_last_size(image));
    if (tensor_has_format(image, "NDC1HWC0"))
        return image->elements / (image->sizes[2] * tensor_last_size(image));
    if (tensor_has_format(image, "NHWC") || tensor_has_format(image, "NDHWC"))
        return image->elements / tensor_last_size(image);
    return image->elements / image->sizes[1];
}

/*
 * Each weight meets each pixel of the forward output once, in the convolution and in both of its gradients. A filter in
 * the cube's format has its channels padded, and the cube multiplies the padding too.
 */
static double convolution_flop(enum work_kind kind, const struct tensors *inputs, const struct tensors *outputs)
{
    enum { LEAST_RANK = 4 };
    const struct tensor_shape *large[2], *out = &outputs->at[0];
    size_t count = 0;
    /* The others are a bias, or the sizes of the result. */
    for (size_t i = 0; i < inputs->count && count < COUNT_OF(large); i++)
        if (inputs->at[i].rank >= LEAST_RANK)
            large[count++] = &inputs->at[i];
    if (count < COUNT_OF(large) || !outputs->count || out->rank < LEAST_RANK)
        return NAN;
    switch (kind) {
    case WORK_TRANSPOSED_CONVOLUTION:
        return 2 * pixels_of(large[0]) * large[1]->elements;
    case WORK_INPUT_GRADIENT:
        return 2 * pixels_of(large[1]) * large[0]->elements;
    case WORK_FILTER_GRADIENT:
        return 2 * pixels_of(large[1]) * out->elements;
    default:
        return 2 * pixels_of(out) * large[1]->elements;
    }
}

/* Training kernels keep the softmax's statistics, as (batch, heads, queries, 8). NULL if the list has none. */
static const struct tensor_shape *find_statistics(const struct tensors *tensors, size_t first)
{
    for (size_t i = first; i < tensors->count; i++)
        if (tensors->at[i].rank == 4 && tensor_last_size(&tensors->at[i]) == 8)
            return &tensors->at[i];
    return NULL;
}

/*
 * The axis of the sequence in the layouts BNSD, BSND, BSH and SBH, which the tables do not name. -1 where the lengths
 * are not in the shapes: in the packed layout TND, and with a paged cache, whose first axis is not the batch.
 */
static int sequence_axis(const struct tensor_shape *query, const struct tensor_shape *key,
                         const struct tensor_shape *statistics)
{
    enum { LARGEST_HEAD = 256 };
    if (query->rank != key->rank || query->rank < 3 || query->rank > 4)
        return -1;
    if (statistics) {
        double batch = statistics->sizes[0], heads = statistics->sizes[1], queries = statistics->sizes[2];
        if (query->rank == 4)
            return query->sizes[1] == heads && query->sizes[2] == queries ? 2 : 1;
        return query->sizes[0] == batch && query->sizes[1] == queries ? 1 : 0;
    }
    if (query->sizes[0] != key->sizes[0])
        return -1;
    if (query->rank == 3)
        return tensor_last_size(query) > LARGEST_HEAD ? 1 : -1;
    /* There are more keys than heads in any attention that takes time. */
    return key->sizes[2] >= key->sizes[1] ? 2 : 1;
}

/* The sparse modes take a fixed mask of 2048 by 2048, whatever the sequence's length. */
static bool has_sparse_mask(const struct tensors *inputs, double keys)
{
    enum { MASK_SIZE = 2048 };
    for (const struct tensor_shape *input = inputs->at; input < inputs->at + inputs->count; input++)
        if (input->rank == 2 && input->sizes[0] == MASK_SIZE && input->sizes[1] == MASK_SIZE)
            return keys != MASK_SIZE;
    return false;
}

/* Two products for each score: one with a key, one with a value. The gradient has five. */
static void describe_attention(const struct tensors *inputs, const struct tensors *outputs, struct op_work *work)
{
    enum { QUERY, KEY, VALUE, SEQUENCE_ALIGNMENT = 128, HEAD_ALIGNMENT = 64 };
    bool is_gradient = work->kind == WORK_ATTENTION_GRADIENT;
    const struct tensor_shape *query = &inputs->at[QUERY], *key = &inputs->at[KEY];
    const struct tensor_shape *statistics =
        is_gradient ? find_statistics(inputs, VALUE + 1) : find_statistics(outputs, 0);
    int axis = inputs->count > VALUE ? sequence_axis(query, key, statistics) : -1;
    if (axis < 0) {
        work->bytes = NAN;
        return;
    }
    double queries = query->sizes[axis], keys = key->sizes[axis];
    work->flop = 2 * query->elements * keys * (1 + inputs->at[VALUE].elements / key->elements);
    if (is_gradient)
        work->flop *= 2.5;
    work->causal_share = (float)(queries > keys ? 1 - keys / queries / 2 : 1 - queries / keys / 2);
    work->looks_causal = has_sparse_mask(inputs, keys);
    /* A decoding step has a query or a few, and its keys grow by one each time: there is nothing to pad. */
    if (queries < SEQUENCE_ALIGNMENT)
        return;
    if (query->rank == 4)
        check_alignment(work, tensor_last_size(query), HEAD_ALIGNMENT);
    else if (statistics)
        check_alignment(work, tensor_last_size(query) / statistics->sizes[1], HEAD_ALIGNMENT);
    check_alignment(work, queries, SEQUENCE_ALIGNMENT);
}

/* Each input is read once, and each output written once. */
static double bytes_of(enum work_kind kind, const struct tensors *inputs, const struct tensors *outputs)
{
    if (kind == WORK_SCATTER)
        return NAN;
    /* An update in place lists no output. It writes all of its inputs but the gradient. */
    if (kind == WORK_OPTIMIZER && !outputs->count)
        return 2 * inputs->bytes - inputs->most_bytes;
    if (kind == WORK_EXCERPT)
        return 2 * outputs->bytes;
    if (kind == WORK_FILL)
        return outputs->count ? outputs->bytes : inputs->bytes;
    return inputs->bytes + outputs->bytes;
}

static enum precision precision_of(const struct model *model, const struct op *op, const struct tensors *inputs)
{
    /* A convolution's gradient begins with a list of sizes. */
    const struct tensor_shape *first = &inputs->at[0];
    if (inputs->count > 1 && first->rank == 1 && !first->is_float)
        first++;
    if (!inputs->count || !first->bits || first->bits == 16)
        return PRECISION_FP16;
    if (first->bits <= 4)
        return PRECISION_INT4;
    if (first->bits <= 8)
        return PRECISION_INT8;
    return strcmp(model_text(model, op->hf32), "YES") == 0 ? PRECISION_HF32 : PRECISION_FP32;
}

static struct op_work work_of(const struct model *model, const struct op *op, enum work_kind kind)
{
    struct tensors inputs, outputs;
    read_tensors(model, &op->tensors[INPUTS], &inputs);
    read_tensors(model, &op->tensors[OUTPUTS], &outputs);
    struct op_work work = {.flop = NAN, .bytes = NAN, .kind = kind, .precision = precision_of(model, op, &inputs)};
    if (!inputs.count && !outputs.count)
        return work;
    double bytes = bytes_of(kind, &inputs, &outputs);
    if (bytes > 0)
        work.bytes = bytes;
    switch (kind) {
    case WORK_PRODUCT:
        work.flop = product_flop(&inputs, &outputs);
        check_inner_axes(&inputs, &work);
        break;
    case WORK_GROUPED_PRODUCT:
        work.flop = grouped_product_flop(&inputs, &outputs);
        break;
    case WORK_CONVOLUTION:
    case WORK_TRANSPOSED_CONVOLUTION:
    case WORK_INPUT_GRADIENT:
    case WORK_FILTER_GRADIENT:
        work.flop = convolution_flop(kind, &inputs, &outputs);
        break;
    case WORK_ATTENTION:
    case WORK_ATTENTION_GRADIENT:
        describe_attention(&inputs, &outputs, &work);
        break;
    case WORK_ELEMENTWISE:
        if (MAX(inputs.most_elements, outputs.most_elements) > 0)
            work.flop = MAX(inputs.most_elements, outputs.most_elements);
        break;
    case WORK_COPY:
    case WORK_EXCERPT:
    case WORK_FILL:
        work.flop = 0;
        break;
    default:
        break;
    }
    return work;
}

static bool has_any(const char *type, const char *const *words)
{
    while (*words && !strcasestr(type, *words))
        words++;
    return *words;
}
#define HAS_ANY(type, ...) has_any(type, (const char *const[]){__VA_ARGS__, NULL})

static enum work_kind kind_of_product(const char *type)
{
    if (HAS_ANY(type, "gather", "scatter", "swiglu", "routing"))
        return WORK_OTHER_PRODUCT;
    return HAS_ANY(type, "grouped") ? WORK_GROUPED_PRODUCT : WORK_PRODUCT;
}

static enum work_kind kind_of_convolution(const char *type)
{
    if (strstr(type, "BackpropInput"))
        return WORK_INPUT_GRADIENT;
    if (strstr(type, "BackpropFilter"))
        return WORK_FILTER_GRADIENT;
    return strstr(type, "Transpose") ? WORK_TRANSPOSED_CONVOLUTION : WORK_CONVOLUTION;
}

static enum work_kind kind_of(const struct model *model, const struct op *op)
{
    const char *type = model_text(model, op_type(op));
    enum op_role role = op_role(model, op);
    if (HAS_ANY(type, "matmul", "gemm"))
        return kind_of_product(type);
    if (HAS_ANY(type, "conv2d", "conv3d"))
        return kind_of_convolution(type);
    if (role == ROLE_ATTENTION)
        return strstr(type, "Grad") ? WORK_ATTENTION_GRADIENT : WORK_ATTENTION;
    if (HAS_ANY(type, "scatter", "indexput", "cache", "viewcopy", "assign", "inplaceindex"))
        return WORK_SCATTER;
    if (role == ROLE_LOOKUP || HAS_ANY(type, "slice", "gather", "asstrided") || strcmp(type, "Index") == 0)
        return WORK_EXCERPT;
    switch (role) {
    case ROLE_ELEMENTWISE:
    case ROLE_REDUCTION:
        return WORK_ELEMENTWISE;
    case ROLE_LAYOUT:
        return WORK_COPY;
    case ROLE_GENERATOR:
        return WORK_FILL;
    case ROLE_OPTIMIZER:
        return WORK_OPTIMIZER;
    default:
        return WORK_OTHER;
    }
}

struct working {
    const struct model *model;
    struct op_work *works;
};

static int work_out_chunk(void *context, size_t chunk)
{
    const struct working *working = context;
    const struct model *model = working->model;
    for (size_t i = chunk * CHUNK_OPS; i < MIN((chunk + 1) * CHUNK_OPS, model->ops.count); i++)
        working->works[i] = work_of(model, &model->ops.at[i], working->works[i].kind);
    return 0;
}

struct op_work *works_make(const struct model *model)
{
    struct op_work *works = store_alloc(model->store, model->ops.count + 1, sizeof *works);
    uint32_t *kinds = store_indexes(model->store, model->strings.all.count); /* by type */
    if (!works || !kinds)
        return NULL;
    for (size_t i = 0; i < model->ops.count; i++) {
        const struct op *op = &model->ops.at[i];
        works[i].kind = WORK_OTHER;
        if (!(op->flags & OP_COMPUTES))
            continue;
        if (kinds[op_type(op)] == NO_INDEX)
            kinds[op_type(op)] = kind_of(model, op);
        works[i].kind = (uint8_t)kinds[op_type(op)];
    }
    store_free(model->store, kinds);
    parallel_for(model->jobs, (model->ops.count + CHUNK_OPS - 1) / CHUNK_OPS, work_out_chunk,
                 &(struct working){.model = model, .works = works});
    return works;
}
