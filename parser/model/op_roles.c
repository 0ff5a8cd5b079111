#include "parser/model/op_roles.h"

#include <ctype.h>

/* In the order of strcmp. */
static const struct known_type known_types[] = {
    {"Abs", ROLE_ELEMENTWISE},
    {"Add", ROLE_ELEMENTWISE},
    {"AddN", ROLE_ELEMENTWISE},
    {"Addcdiv", ROLE_ELEMENTWISE},
    {"Addcmul", ROLE_ELEMENTWISE},
    {"Adds", ROLE_ELEMENTWISE},
    {"AsStrided", ROLE_LAYOUT},
    {"AssignAdd", ROLE_ELEMENTWISE},
    {"Axpy", ROLE_ELEMENTWISE},
    {"BatchMatMul", ROLE_PRODUCT},
    {"BiasAdd", ROLE_ELEMENTWISE},
    {"BroadcastTo", ROLE_LAYOUT},
    {"Cast", ROLE_LAYOUT},
    {"Ceil", ROLE_ELEMENTWISE},
    {"ClipByValue", ROLE_ELEMENTWISE},
    {"Concat", ROLE_LAYOUT},
    {"ConcatD", ROLE_LAYOUT},
    {"Conv2D", ROLE_PRODUCT},
    {"Conv2DBackpropFilter", ROLE_PRODUCT},
    {"Conv2DBackpropInput", ROLE_PRODUCT},
    {"Conv2DTranspose", ROLE_PRODUCT},
    {"Conv3D", ROLE_PRODUCT},
    {"Conv3DBackpropFilter", ROLE_PRODUCT},
    {"Conv3DBackpropInput", ROLE_PRODUCT},
    {"Cos", ROLE_ELEMENTWISE},
    {"DSAGenBitMask", ROLE_GENERATOR},
    {"DSARandomNormal", ROLE_GENERATOR},
    {"DSARandomUniform", ROLE_GENERATOR},
    {"DepthwiseConv2D", ROLE_PRODUCT},
    {"Div", ROLE_ELEMENTWISE},
    {"DivNoNan", ROLE_ELEMENTWISE},
    {"DropOutDoMask", ROLE_ELEMENTWISE},
    {"Embedding", ROLE_LOOKUP},
    {"Equal", ROLE_ELEMENTWISE},
    {"Erf", ROLE_ELEMENTWISE},
    {"Exp", ROLE_ELEMENTWISE},
    {"Eye", ROLE_GENERATOR},
    {"FastGelu", ROLE_ELEMENTWISE},
    {"Fill", ROLE_GENERATOR},
    {"Fills", ROLE_GENERATOR},
    {"Floor", ROLE_ELEMENTWISE},
    {"FloorDiv", ROLE_ELEMENTWISE},
    {"FloorMod", ROLE_ELEMENTWISE},
    {"Gather", ROLE_LOOKUP},
    {"Gelu", ROLE_ELEMENTWISE},
    {"GeluGrad", ROLE_ELEMENTWISE},
    {"Gemm", ROLE_PRODUCT},
    {"Greater", ROLE_ELEMENTWISE},
    {"GreaterEqual", ROLE_ELEMENTWISE},
    {"GroupedMatmul", ROLE_PRODUCT},
    {"Identity", ROLE_LAYOUT},
    {"IsFinite", ROLE_ELEMENTWISE},
    {"LeakyRelu", ROLE_ELEMENTWISE},
    {"Lerp", ROLE_ELEMENTWISE},
    {"Less", ROLE_ELEMENTWISE},
    {"LessEqual", ROLE_ELEMENTWISE},
    {"Log", ROLE_ELEMENTWISE},
    {"Log1p", ROLE_ELEMENTWISE},
    {"LogSoftmax", ROLE_SOFTMAX},
    {"LogSoftmaxGrad", ROLE_SOFTMAX},
    {"LogicalAnd", ROLE_ELEMENTWISE},
    {"LogicalNot", ROLE_ELEMENTWISE},
    {"LogicalOr", ROLE_ELEMENTWISE},
    {"LpNorm", ROLE_REDUCTION},
    {"MaskedFill", ROLE_ELEMENTWISE},
    {"MatMul", ROLE_PRODUCT},
    {"Maximum", ROLE_ELEMENTWISE},
    {"MemSet", ROLE_GENERATOR},
    {"Minimum", ROLE_ELEMENTWISE},
    {"Mul", ROLE_ELEMENTWISE},
    {"Muls", ROLE_ELEMENTWISE},
    {"Neg", ROLE_ELEMENTWISE},
    {"NotEqual", ROLE_ELEMENTWISE},
    {"OnesLike", ROLE_GENERATOR},
    {"Pack", ROLE_LAYOUT},
    {"Pad", ROLE_LAYOUT},
    {"Pow", ROLE_ELEMENTWISE},
    {"Pows", ROLE_ELEMENTWISE},
    {"QuantBatchMatmul", ROLE_PRODUCT},
    {"Range", ROLE_GENERATOR},
    {"RealDiv", ROLE_ELEMENTWISE},
    {"Reciprocal", ROLE_ELEMENTWISE},
    {"ReduceAll", ROLE_REDUCTION},
    {"ReduceAny", ROLE_REDUCTION},
    {"ReduceMax", ROLE_REDUCTION},
    {"ReduceMean", ROLE_REDUCTION},
    {"ReduceMeanD", ROLE_REDUCTION},
    {"ReduceMin", ROLE_REDUCTION},
    {"ReduceProd", ROLE_REDUCTION},
    {"ReduceStd", ROLE_REDUCTION},
    {"ReduceStdWithMean", ROLE_REDUCTION},
    {"ReduceSum", ROLE_REDUCTION},
    {"ReduceSumD", ROLE_REDUCTION},
    {"ReduceVar", ROLE_REDUCTION},
    {"Relu", ROLE_ELEMENTWISE},
    {"ReluGrad", ROLE_ELEMENTWISE},
    {"Round", ROLE_ELEMENTWISE},
    {"Rsqrt", ROLE_ELEMENTWISE},
    {"RsqrtGrad", ROLE_ELEMENTWISE},
    {"Select", ROLE_ELEMENTWISE},
    {"SiLU", ROLE_ELEMENTWISE},
    {"Sigmoid", ROLE_ELEMENTWISE},
    {"SigmoidGrad", ROLE_ELEMENTWISE},
    {"Sign", ROLE_ELEMENTWISE},
    {"Silu", ROLE_ELEMENTWISE},
    {"SiluGrad", ROLE_ELEMENTWISE},
    {"Sin", ROLE_ELEMENTWISE},
    {"Slice", ROLE_LAYOUT},
    {"Softmax", ROLE_SOFTMAX},
    {"SoftmaxGrad", ROLE_SOFTMAX},
    {"Softplus", ROLE_ELEMENTWISE},
    {"Split", ROLE_LAYOUT},
    {"SplitD", ROLE_LAYOUT},
    {"SplitV", ROLE_LAYOUT},
    {"SplitVD", ROLE_LAYOUT},
    {"Sqrt", ROLE_ELEMENTWISE},
    {"Square", ROLE_ELEMENTWISE},
    {"SquareSum", ROLE_REDUCTION},
    {"SquaredDifference", ROLE_ELEMENTWISE},
    {"StatelessRandomNormal", ROLE_GENERATOR},
    {"StatelessRandomUniform", ROLE_GENERATOR},
    {"StridedSlice", ROLE_LAYOUT},
    {"StridedSliceD", ROLE_LAYOUT},
    {"StridedSliceGrad", ROLE_LAYOUT},
    {"Sub", ROLE_ELEMENTWISE},
    {"Swish", ROLE_ELEMENTWISE},
    {"SwishGrad", ROLE_ELEMENTWISE},
    {"Tanh", ROLE_ELEMENTWISE},
    {"TanhGrad", ROLE_ELEMENTWISE},
    {"TensorMove", ROLE_LAYOUT},
    {"Tile", ROLE_LAYOUT},
    {"TransData", ROLE_LAYOUT},
    {"Transpose", ROLE_LAYOUT},
    {"TransposeD", ROLE_LAYOUT},
    {"Tril", ROLE_ELEMENTWISE},
    {"Triu", ROLE_ELEMENTWISE},
    {"Unpack", ROLE_LAYOUT},
    {"ViewCopy", ROLE_LAYOUT},
    {"WeightQuantBatchMatmul", ROLE_PRODUCT},
    {"ZerosLike", ROLE_GENERATOR},
};

static size_t without_digits(const char *text, size_t length)
{
    while (length && isdigit((unsigned char)text[length - 1]))
        length--;
    return length;
}

static const struct known_type *find_exactly(const char *name, size_t length)
{
    if (!isupper((unsigned char)*name))
        return NULL;
    size_t place = FIRST_FAILING(i, 0, COUNT_OF(known_types), strncmp(known_types[i].name, name, length) < 0);
    if (place == COUNT_OF(known_types))
        return NULL;
    const struct known_type *known = &known_types[place];
    return strncmp(known->name, name, length) == 0 && !known->name[length] ? known : NULL;
}

static const struct known_type *find_any_version(const char *type, size_t length)
{
    size_t stem = without_digits(type, length);
    if (stem > 1 && stem < length && type[stem - 1] == 'V')
        return find_exactly(type, stem - 1);
    return find_exactly(type, length);
}

const struct known_type *find_known_type(const char *type)
{
    return find_any_version(type, strlen(type));
}

enum op_role op_role(const struct model *model, const struct op *op)
{
    if (!(op->flags & OP_COMPUTES))
        return ROLE_COLLECTIVE;
    const char *type = model_text(model, op_type(op));
    const struct known_type *known = find_known_type(type);
    if (known)
        return known->role;
    /* These come in too many variants to list: FlashAttentionScore, PagedAttentionMaskNdKernel, ApplyAdamWV2 ... */
    if (strstr(type, "Attention"))
        return ROLE_ATTENTION;
    if (strstr(type, "Adam") || strstr(type, "SGD") ||
        (starts_with(type, "Apply") && !strstr(type, "Rotary") && !strstr(type, "Top")))
        return ROLE_OPTIMIZER;
    if (strstr(type, "MatMul") || strstr(type, "Matmul"))
        return ROLE_PRODUCT;
    return ROLE_OTHER;
}

bool op_is_backward(const struct model *model, const struct op *op)
{
    const char *type = model_text(model, op_type(op));
    return strstr(type, "Grad") || strstr(type, "Backprop") || strstr(model_text(model, op->name), "Backward");
}

/* Level 0 does not record the core, but the runtime's type for the task tells. */
bool op_is_on_aicpu(const struct model *model, const struct op *op)
{
    return strcmp(model_text(model, op->core_type), "AI_CPU") == 0 ||
           strcmp(model_text(model, op->host_type), "KERNEL_AICPU") == 0;
}

struct part {
    const char *bytes;
    size_t length; /* 0 for none */
};

/* aclnnCat_TransposeAiCore_Transpose: the call, the function in it that launched the kernel, and the kernel's type. */
static struct part type_in_aclnn_name(const char *name)
{
    const char *bar = strrchr(name, '_');
    if (!starts_with(name, "aclnn") || !bar || !isupper((unsigned char)bar[1]))
        return (struct part){0};
    return (struct part){.bytes = bar + 1, .length = strlen(bar + 1)};
}

/* Add_41dadce325b0f810d03359af2a38990b_high_performance_223000000: a precompiled kernel, with its type and a hash. */
static struct part type_in_binary_name(const char *name)
{
    enum { HASH_DIGITS = 32 };
    size_t length = strcspn(name, "_");
    if (!name[length] || strspn(name + length + 1, "0123456789abcdef") != HASH_DIGITS)
        return (struct part){0};
    return (struct part){.bytes = name, .length = length};
}

/* Default/network/conv1/Conv2D-op12: a node of a MindSpore graph. */
static struct part type_in_node_name(const char *name)
{
    const char *slash = strrchr(name, '/');
    if (!slash)
        return (struct part){0};
    const char *node = slash + 1;
    size_t stem = without_digits(node, strlen(node)), mark = strlen("-op");
    if (stem <= mark || !starts_with(node + stem - mark, "-op"))
        return (struct part){0};
    return (struct part){.bytes = node, .length = stem - mark};
}

/*
 * The graph engine numbers its nodes: Conv2D4, MatMulV2_7, trans_TransData_12, Conv2DBackpropFilter6_MemSet. A user's
 * kernel may end in a number too, so only a type that we know is taken from such a name.
 */
static struct part type_in_numbered_name(const char *name)
{
    size_t length = strlen(name), stem = without_digits(name, length);
    if (stem && stem < length && name[stem - 1] == '_')
        length = stem - 1;
    const char *bar = memrchr(name, '_', length);
    struct part last = {.bytes = bar ? bar + 1 : name};
    last.length = (size_t)(name + length - last.bytes);
    bool is_memset = bar && strcmp(last.bytes, "MemSet") == 0;
    if (bar && !is_memset && !starts_with(name, "trans_"))
        return (struct part){0};
    if (!find_any_version(last.bytes, last.length))
        last.length = without_digits(last.bytes, last.length);
    return last.length && find_any_version(last.bytes, last.length) ? last : (struct part){0};
}

int derive_op_types(struct model *model)
{
    static struct part (*const readers[])(const char *name) = {type_in_aclnn_name, type_in_binary_name,
                                                               type_in_node_name, type_in_numbered_name};
    array_each(op, &model->ops) {
        for (size_t i = 0; i < COUNT_OF(readers) && op->type == UNKNOWN_TEXT && op->name != UNKNOWN_TEXT; i++) {
            struct part type = readers[i](model_text(model, op->name));
            if (type.length)
                op->type = intern_bytes(&model->strings, type.bytes, type.length);
        }
    }
    return store_failure(model->store, &(struct error){0});
}
