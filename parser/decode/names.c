#include "parser/decode/names.h"

#include "common/bytes.h"

/* clang-format off */
static const char *const core_types[] = {
    [0] = "AI_CORE", "AI_CPU", "AI_VECTOR_CORE", "WRITE_BACK", "MIX_AIC", "MIX_AIV", "FFTS_PLUS", "DSA_SQE",
    "DVPP", "COMMUNICATION", "FUSION", "INVALID"};
static const char *const data_types[] = {
    [0] = "FLOAT", "FLOAT16", "INT8", "INT32", "UINT8",
    [6] = "INT16", "UINT16", "UINT32", "INT64", "UINT64", "DOUBLE", "BOOL", "STRING", "DUAL_SUB_INT8",
    "DUAL_SUB_UINT8", "COMPLEX64", "COMPLEX128", "QINT8", "QINT16", "QINT32", "QUINT8", "QUINT16", "RESOURCE",
    "STRING_REF", "DUAL",
    [26] = "DT_VARIANT", "DT_BF16", "DT_UNDEFINED", "DT_INT4", "DT_UINT1", "DT_INT2", "DT_UINT2", "DT_COMPLEX32",
    "DT_HIFLOAT8", "DT_FLOAT8_E5M2", "DT_FLOAT8_E4M3FN", "DT_FLOAT8_E8M0", "DT_FLOAT6_E3M2", "DT_FLOAT6_E2M3",
    "DT_FLOAT4_E2M1", "DT_FLOAT4_E1M2", "DT_MAX",
    [229] = "NUMBER_TYPE_BEGIN_", "BOOL_", "INT_", "INT8_", "INT16_", "INT32_", "INT64_", "UINT_", "UINT8_",
    "UINT16_", "UINT32_", "UINT64_", "FLOAT_", "FLOAT16_", "FLOAT32_", "FLOAT64_", "COMPLEX_", "NUMBER_TYPE_END_"};
static const char *const formats[] = {
    [0] = "NCHW", "NHWC", "ND", "NC1HWC0", "FRACTAL_Z", "NC1C0HWPAD", "NHWC1C0", "FSR_NCHW", "FRACTAL_DECONV",
    "C1HWNC0",
    [10] = "FRACTAL_DECONV_TRANSPOSE", "FRACTAL_DECONV_SP_STRIDE_TRANS", "NC1HWC0_C04", "FRACTAL_Z_C04", "CHWN",
    "FRACTAL_DECONV_SP_STRIDE8_TRANS", "HWCN", "NC1KHKWHWC0", "BN_WEIGHT", "FILTER_HWCK",
    [20] = "HASHTABLE_LOOKUP_LOOKUPS", "HASHTABLE_LOOKUP_KEYS", "HASHTABLE_LOOKUP_VALUE",
    "HASHTABLE_LOOKUP_OUTPUT", "HASHTABLE_LOOKUP_HITS", "C1HWNCoC0", "MD", "NDHWC", "FRACTAL_ZZ", "FRACTAL_NZ",
    [30] = "NCDHW", "DHWCN", "NDC1HWC0", "FRACTAL_Z_3D", "CN", "NC", "DHWNC", "FRACTAL_Z_3D_TRANSPOSE",
    "FRACTAL_ZN_LSTM", "FRACTAL_Z_G",
    [40] = "RESERVED", "ALL", "NULL", "ND_RNN_BIAS", "FRACTAL_ZN_RNN", "END",
    [47] = "NCL", "FRACTAL_Z_WINO", "C1HWC0", "FRACTAL_NZ_C0_16", "FRACTAL_NZ_C0_32", "FRACTAL_NZ_C0_2",
    "FRACTAL_NZ_C0_4", "FRACTAL_NZ_C0_8", "END",
    [255] = "MAX"};
static const char *const mindspore_data_types[] = {
    [0] = "BOOL", "INT", "INT8", "INT16", "INT32", "INT64", "UINT", "UINT8", "UINT16", "UINT32", "UINT64",
    "FLOAT", "FLOAT16", "FLOAT32", "FLOAT64", "COMPLEX"};
static const char *const mindspore_formats[] = {
    [0] = "UNKNOWN", "DEFAULT", "NC1KHKWHWC0", "ND", "NCHW", "NHWC", "HWCN", "NC1HWC0", "FRAC_Z", "C1HWNCOC0",
    "FRAC_NZ", "NC1HWC0_C04", "FRACTAL_Z_C04", "NDHWC", "FRACTAL_ZN_LSTM", "FRACTAL_ZN_RNN", "ND_RNN_BIAS",
    "NDC1HWC0", "NCDHW", "FRACTAL_Z_3D", "DHWNC", "DHWCN"};
static const char *const sqe_types[] = {
    [0] = "AI_CORE", "AI_CPU", "AIV_SQE", "PLACE_HOLDER_SQE", "EVENT_RECORD_SQE", "EVENT_WAIT_SQE",
    "NOTIFY_RECORD_SQE", "NOTIFY_WAIT_SQE", "WRITE_VALUE_SQE", "VQ6_SQE", "TOF_SQE", "SDMA_SQE", "VPC_SQE",
    "JPEGE_SQE", "JPEGD_SQE", "DSA_SQE", "ROCCE_SQE", "PCIE_DMA_SQE", "HOST_CPU_SQE", "CDQM_SQE", "C_CORE_SQE"};
static const char *const wide_sqe_types[] = {
    [0] = "AI_CORE", "AIV_SQE", "FUSION", "PLACE_HOLDER_SQE", "AICPU_H", "AICPU_D", "NOTIFY_RECORD_SQE",
    "NOTIFY_WAIT_SQE", "WRITE_VALUE_SQE", "UBDMA", "ASYNCDMA", "SDMA_SQE", "VPC_SQE", "JPEGE_SQE", "JPEGD_SQE",
    "CMO_SQE", "CCU_SQE",
    [20] = "CONDITION_SQE", "END_SQE"};
static const char *const subtask_types[] = {
    [0] = "AIC", "AIV",
    [3] = "Notify Wait", "Notify Record", "Write Value", "MIX_AIC", "MIX_AIV", "SDMA", "Data Context",
    [10] = "Invalidate Data Context", "Writeback Data Context", "AI_CPU", "Load Context",
    [15] = "DSA"};
static const char *const copy_directions[] = {
    [0] = "host to host", "host to device", "device to host", "device to device", "managed memory",
    [5] = "addr device to device", "host to device ex", "device to host ex"};
static const char *const hccl_data_types[] = {
    [0] = "INT8", "INT16", "INT32", "FP16", "FP32", "INT64", "UINT64", "UINT8", "UINT16", "UINT32", "FP64",
    "BFP16", "INT128",
    [14] = "HIF8", "FP8E4M3", "FP8E5M2", "FP8E8M0"};
static const char *const link_types[] = {
    [0] = "ON_CHIP", "HCCS", "PCIE", "ROCE", "SIO", "HCCS_SW", "STANDARD_ROCE", "UB", "UBoE"};
static const char *const transport_types[] = {
    [0] = "SDMA", "RDMA", "LOCAL", "UB", "ROCE"};
static const char *const rdma_types[] = {
    [0] = "RDMA_SEND_NOTIFY", "RDMA_SEND_PAYLOAD"};
static const char *const reductions[] = {
    [0] = "SUM", "MUL", "MAX", "MIN"};
static const char *const ccu_reductions[] = {
    [0] = "SUM", "PROD", "MAX", "MIN"};
static const char *const api_families[] = {
    [1] = "ACL_OP", "ACL_MODEL", "ACL_RTS", "ACL_OTHERS", "ACL_NN", "ACL_ASCENDC", "HOST_HCCL",
    [9] = "ACL_DVPP", "ACL_GRAPH", "ACL_ATB"};
/* clang-format on */

/* From release 1.8 on, MindSpore adds this to its numbers so that CANN can tell them from its own. */
enum { MINDSPORE_OFFSET = 200, MINDSPORE_FIRST_TYPE = 30, MINDSPORE_TEXT_FIRST_TYPE = 27, HCCL_RESERVED = 255 };

#define NAME_IN(list, number) ((size_t)(number) < COUNT_OF(list) ? (list)[number] : NULL)

const char *core_type_name(uint32_t number)
{
    return NAME_IN(core_types, number);
}

static void add_name(struct text *text, const char *name, uint32_t number)
{
    if (name)
        text_add(text, name);
    else if (number == UINT32_MAX)
        text_add(text, "UNDEFINED");
    else
        text_printf(text, "%u", number);
}

void add_data_type_name(struct text *text, enum tensor_enums enums, uint32_t number)
{
    if (enums == ENUMS_CANN) {
        add_name(text, NAME_IN(data_types, number), number);
    } else if (enums == ENUMS_MINDSPORE) {
        add_name(text, NAME_IN(mindspore_data_types, number % MINDSPORE_OFFSET - MINDSPORE_FIRST_TYPE), number);
    } else {
        const char *name = NAME_IN(mindspore_data_types, number - MINDSPORE_TEXT_FIRST_TYPE);
        if (name)
            text_printf(text, "NUMBER_TYPE_%s", name);
        else
            text_add(text, "UNKNOWN");
    }
}

void add_format_name(struct text *text, enum tensor_enums enums, uint32_t number)
{
    if (number == UINT32_MAX) {
        add_name(text, NULL, number);
        return;
    }
    if (enums != ENUMS_CANN) {
        add_name(text, NAME_IN(mindspore_formats, number % MINDSPORE_OFFSET), number);
        return;
    }
    /* CANN has the format in the low 8 bits, and a subformat in the next 16. */
    uint32_t format = (uint8_t)number, subformat = (uint16_t)(number >> 8);
    const char *borrowed = NAME_IN(mindspore_formats, format - MINDSPORE_OFFSET);
    if (borrowed)
        text_printf(text, "%s_", borrowed);
    else
        add_name(text, formats[format], format);
    if (subformat)
        text_printf(text, ":%u", subformat);
}

const char *device_type_name(const struct chip *chip, unsigned device_type)
{
    if (device_type >= DEVICE_TYPE_SUBTASK)
        return NAME_IN(subtask_types, device_type - DEVICE_TYPE_SUBTASK);
    return chip->has_wide_task_ids ? NAME_IN(wide_sqe_types, device_type) : NAME_IN(sqe_types, device_type);
}

bool device_type_is_kernel(const struct chip *chip, unsigned device_type)
{
    static const char *const kernels[] = {"AI_CORE", "AI_CPU", "AIV_SQE", "FUSION",  "AICPU_H",
                                          "AICPU_D", "AIC",    "AIV",     "MIX_AIC", "MIX_AIV"};
    const char *name = device_type_name(chip, device_type);
    for (size_t i = 0; name && i < COUNT_OF(kernels); i++)
        if (strcmp(name, kernels[i]) == 0)
            return true;
    return false;
}

const char *copy_direction_name(uint32_t number)
{
    return NAME_IN(copy_directions, number);
}

const char *hccl_name(enum hccl_list list, uint32_t number)
{
    if (number == HCCL_RESERVED)
        return "RESERVED";
    if (number == UINT32_MAX)
        return "INVALID_TYPE";
    switch (list) {
    case HCCL_DATA_TYPE:
        return NAME_IN(hccl_data_types, number);
    case HCCL_LINK_TYPE:
        return NAME_IN(link_types, number);
    case HCCL_TRANSPORT_TYPE:
        return NAME_IN(transport_types, number);
    case HCCL_REDUCTION:
        return NAME_IN(reductions, number);
    case CCU_REDUCTION:
        return NAME_IN(ccu_reductions, number);
    default:
        return NAME_IN(rdma_types, number);
    }
}

static const struct level {
    uint32_t number;
    const char *name, *prefix;
} levels[] = {
    {30000, "pytorch", "Api"},
    {25000, "pta", "Api"},
    {20500, "msproftx", "Api"},
    {20000, "acl", "AscendCL"},
    {15000, "model", "Model"},
    {10000, "node", "Node"},
    {5500, "communication", "Communication"},
    {5000, "runtime", "Runtime"},
    {0, NULL, "Api"},
};

static const struct level *find_level(uint32_t number)
{
    const struct level *level = levels;
    while (level->number && level->number != number)
        level++;
    return level;
}

const char *level_name(uint32_t level)
{
    return find_level(level)->name;
}

const char *level_prefix(uint32_t level)
{
    return find_level(level)->prefix;
}

const char *api_family_name(uint32_t family)
{
    return NAME_IN(api_families, family);
}
