#include "parser/analysis/fusion_patterns.h"

/*
 * A variant lists the arithmetic of a run in the order in which eager PyTorch launches it. "a|b" is either, "a?" may be
 * missing, and "~a" stands within the run without being part of it. Casts, slices, transposes and copies may come
 * between any two, since they depend on the data types and strides of each model, and are part of the run.
 */
static const struct known_run known_runs[] = {
    {
        .name = "rmsnorm",
        .title = "RMSNorm",
        .call = "torch_npu.npu_rms_norm",
        .action = "Call torch_npu.npu_rms_norm(x, weight, eps)[0] in the norm's forward(), or npu_add_rms_norm where a "
                  "residual is added first.",
        .takes_cast = true,
        .variants = {"power|mul mean add rsqrt mul mul?", "power|mul mean add sqrt reciprocal? div|mul mul?",
                     "power|mul sum div|mul add rsqrt mul mul?",
                     "power|mul mean add rsqrt mul add mul cast?"}, /* Gemma scales by 1 + weight */
    },
    {
        .name = "layernorm",
        .title = "LayerNorm",
        .call = "torch.nn.functional.layer_norm",
        .action = "Call torch.nn.functional.layer_norm, which is one kernel, or torch_npu.npu_add_layer_norm where a "
                  "residual is added first.",
        .takes_cast = true,
        .variants = {"mean sub power|mul mean sub? add sqrt|rsqrt sub? div|mul mul? add?",
                     "mean sub? mean? variance sub? add sqrt|rsqrt? sub? div|mul mul? add?",
                     "mean variance sub mul add div add"},
    },
    {
        .name = "rope",
        .title = "The rotary embedding",
        .call = "torch_npu.npu_rotary_mul",
        .action = "Call torch_npu.npu_rotary_mul(x, cos, sin) for the queries and for the keys, instead of "
                  "rotate_half.",
        .variants = {"mul neg concat mul add", "neg concat mul mul add", "mul mul sub mul mul add concat"},
    },
    {
        .name = "swiglu",
        .title = "SwiGLU",
        .call = "torch_npu.npu_swiglu",
        .action = "Join the gate and up projections into one product, and pass its result to torch_npu.npu_swiglu.",
        .variants = {"silu ~product? mul", "sigmoid mul ~product? mul"},
    },
    {
        .name = "geglu",
        .title = "GeGLU",
        .call = "torch_npu.npu_geglu",
        .action = "Join the gate and up projections into one product, and pass its result to torch_npu.npu_geglu.",
        .variants = {"gelu ~product mul"},
    },
    {
        .name = "gelu",
        .title = "GELU",
        .call = "torch.nn.functional.gelu",
        .action = "Call torch.nn.functional.gelu, with approximate=\"tanh\" for the tanh form, or "
                  "torch_npu.npu_fast_gelu for the sigmoid form.",
        .variants = {"mul? mul? power|mul mul add mul tanh add mul mul?", "mul? div|mul erf add mul mul?",
                     "mul sigmoid mul"},
    },
    {
        .name = "attention",
        .title = "Softmax attention",
        .call = "torch_npu.npu_fusion_attention",
        .action = "Call torch_npu.npu_fusion_attention, or torch.nn.functional.scaled_dot_product_attention.",
        .needs_split_cores = true,
        .variants = {"batched mul|div? fill? add|mask? fill? add|mask? softmax fill? dropout? batched",
                     "batched mul|div? add|mask? max sub exp sum div dropout? batched"},
    },
    {
        .name = "softmax",
        .title = "Softmax",
        .call = "torch.softmax",
        .action = "Call torch.softmax, which is one kernel.",
        .takes_cast = true,
        .variants = {"max sub exp sum div"},
    },
    {
        .name = "adam",
        .title = "Adam's update",
        .call = "torch_npu.optim.NpuFusedAdamW",
        .action = "Use torch_npu.optim.NpuFusedAdamW or NpuFusedAdam, which update all parameters together.",
        .variants = {"add|axpy? mul? lerp mul addcmul sqrt div|mul? add addcdiv",
                     "mul|axpy? mul add|axpy mul addcmul sqrt div|mul? add addcdiv"},
    },
    {
        .name = "sgd",
        .title = "SGD's update",
        .call = "torch_npu.optim.NpuFusedSGD",
        .action = "Use torch_npu.optim.NpuFusedSGD, which updates all parameters together.",
        .variants = {"axpy? mul add|axpy axpy"},
    },
    {
        .name = "gradient-norm",
        .title = "The norm of the gradients",
        .call = "torch._foreach_norm",
        .action = "Take the norms of all gradients in one call of torch._foreach_norm, or use a fused optimizer's "
                  "clip_grad_norm_fused_.",
        .variants = {"norm power add"},
    },
    {
        .name = "mask",
        .title = "The causal mask",
        .action = "Build the mask once, keep it in a buffer, and pass it to every layer.",
        .remedy = REMEDY_HOIST,
        .variants = {"fill triangle mask? cast?", "range range? compare cast?"},
    },
    {
        .name = "rope-tables",
        .title = "The rotary embedding's table of cosines and sines",
        .action = "Compute cos and sin once for each step, outside the layers, and pass them to every layer.",
        .remedy = REMEDY_HOIST,
        .variants = {"cos mul? sin mul? cast?", "sin mul? cos mul? cast?"},
    },
};

/* The types for which each word stands, without their versions. The first three are named below. */
static const struct word {
    const char *name, *types;
} words[] = {
    {"layout", ""},
    {"cast", "Cast"},
    {"product", ""},
    {"add", "Add Adds BiasAdd"},
    {"addcdiv", "Addcdiv"},
    {"addcmul", "Addcmul"},
    {"axpy", "Axpy"},
    {"batched", "BatchMatMul"},
    {"compare", "Greater GreaterEqual Less LessEqual"},
    {"concat", "Concat ConcatD Pack"},
    {"cos", "Cos"},
    {"div", "Div RealDiv"},
    {"dropout", "DropOutDoMask"},
    {"erf", "Erf"},
    {"exp", "Exp"},
    {"fill", "Fill Fills OnesLike ZerosLike"},
    {"gelu", "Gelu"},
    {"lerp", "Lerp"},
    {"mask", "MaskedFill Select Maximum LogicalNot"},
    {"max", "ReduceMax"},
    {"mean", "ReduceMean ReduceMeanD"},
    {"mul", "Mul Muls"},
    {"neg", "Neg"},
    {"norm", "LpNorm"},
    {"power", "Pow Pows Square"},
    {"range", "Range"},
    {"reciprocal", "Reciprocal"},
    {"rsqrt", "Rsqrt"},
    {"sigmoid", "Sigmoid"},
    {"silu", "SiLU Silu Swish"},
    {"sin", "Sin"},
    {"softmax", "Softmax"},
    {"sqrt", "Sqrt"},
    {"sub", "Sub"},
    {"sum", "ReduceSum ReduceSumD"},
    {"tanh", "Tanh"},
    {"triangle", "Tril Triu"},
    {"variance", "ReduceStd ReduceStdWithMean ReduceVar"},
};
enum { WORD_LAYOUT = 1 << 0, WORD_CAST = 1 << 1, WORD_PRODUCT = 1 << 2 };
_Static_assert(COUNT_OF(words) <= 8 * sizeof(word_set), "each word has a bit");

static bool is_listed(const char *list, const char *separators, const char *name, size_t length)
{
    for (; *list; list += strspn(list, separators)) {
        size_t item = strcspn(list, separators);
        if (item == length && memcmp(list, name, length) == 0)
            return true;
        list += item;
    }
    return false;
}

word_set words_of(const struct model *model, const struct op *op)
{
    const struct known_type *known = find_known_type(model_text(model, op_type(op)));
    if (!known || op_is_on_aicpu(model, op))
        return 0;
    word_set set = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_listed(words[i].types, " ", known->name, strlen(known->name)))
            set |= (word_set)1 << i;
    /* MemSet clears the output of the reduction that follows it. */
    if (known->role == ROLE_LAYOUT || strcmp(known->name, "MemSet") == 0)
        set |= WORD_LAYOUT;
    if (known->role == ROLE_PRODUCT)
        set |= WORD_PRODUCT;
    return set;
}

bool words_are_layout(word_set set)
{
    return set & WORD_LAYOUT;
}

bool words_are_cast(word_set set)
{
    return set & WORD_CAST;
}

static struct element parse_element(const char *text, size_t length)
{
    char choices[32] = "";
    memcpy(choices, text, MIN(length, sizeof choices - 1));
    struct element element = {.is_passed = text[0] == '~', .is_optional = text[length - 1] == '?'};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_listed(choices + element.is_passed, "|?", words[i].name, strlen(words[i].name)))
            element.words |= (word_set)1 << i;
    return element;
}

static struct pattern parse_pattern(const struct known_run *known, const char *text)
{
    struct pattern pattern = {.known = known};
    bool may_be_first = true;
    for (; *text && pattern.count < MOST_ELEMENTS; text += strspn(text, " ")) {
        struct element element = parse_element(text, strcspn(text, " "));
        if (may_be_first)
            pattern.first_words |= element.words;
        may_be_first &= element.is_optional;
        pattern.elements[pattern.count++] = element;
        text += strcspn(text, " ");
    }
    return pattern;
}

void patterns_make(struct patterns *patterns, bool has_split_cores)
{
    *patterns = (struct patterns){0};
    for (const struct known_run *known = known_runs; known < known_runs + COUNT_OF(known_runs); known++) {
        if (known->needs_split_cores && !has_split_cores)
            continue;
        for (size_t i = 0; i < COUNT_OF(known->variants) && known->variants[i] && patterns->count < MOST_VARIANTS;
             i++) {
            patterns->all[patterns->count] = parse_pattern(known, known->variants[i]);
            patterns->first_words |= patterns->all[patterns->count++].first_words;
        }
    }
}

struct matching {
    const struct pattern *pattern;
    const word_set *words_of_symbol;
    const uint32_t *symbols;
    uint32_t count;
};

/* Where the element's kernel is, at `place` or after some layout kernels; NO_INDEX if something else comes first. */
static uint32_t find_element(const struct matching *matching, const struct element *element, uint32_t place)
{
    enum { MOST_BETWEEN = 5 };
    uint32_t end = MIN(matching->count, place ? place + MOST_BETWEEN + 1 : 1);
    for (; place < end; place++) {
        word_set set = matching->words_of_symbol[matching->symbols[place]];
        if (set & element->words)
            return place;
        if (!(set & WORD_LAYOUT))
            break;
    }
    return NO_INDEX;
}

/* Extends `so_far` by the elements from `index` on. An optional element is taken if the rest then matches. */
static struct match match_from(const struct matching *matching, size_t index, struct match so_far)
{
    for (; index < matching->pattern->count; index++) {
        const struct element *element = &matching->pattern->elements[index];
        uint32_t place = find_element(matching, element, so_far.length);
        if (place == NO_INDEX && !element->is_optional)
            return (struct match){0};
        if (place == NO_INDEX)
            continue;
        struct match with = {.length = place + 1, .passed = so_far.passed | (uint32_t)element->is_passed << place};
        if (!element->is_optional) {
            so_far = with;
            continue;
        }
        with = match_from(matching, index + 1, with);
        if (with.known)
            return with;
    }
    so_far.known = matching->pattern->known;
    return so_far;
}

struct match patterns_match(const struct patterns *patterns, const word_set *words_of_symbol, const uint32_t *symbols,
                            uint32_t count)
{
    struct matching matching = {
        .words_of_symbol = words_of_symbol, .symbols = symbols, .count = MIN(count, LONGEST_RUN)};
    struct match longest = {0};
    word_set first = words_of_symbol[symbols[0]];
    if (!(first & patterns->first_words) || count < 2)
        return longest;
    for (matching.pattern = patterns->all; matching.pattern < patterns->all + patterns->count; matching.pattern++) {
        if (!(first & matching.pattern->first_words))
            continue;
        struct match match = match_from(&matching, 0, (struct match){0});
        if (match.length > longest.length)
            longest = match;
    }
    return longest;
}
