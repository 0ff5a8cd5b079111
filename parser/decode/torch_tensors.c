/* Tensors are recorded as text: descriptors of eight fields, in lists that each have a separator of their own. */
#include "parser/decode/torch_tensors.h"

#include <ctype.h>

#include "parser/decode/torch_file.h"

enum {
    IMPLEMENTATION,
    STORAGE,
    DATA_TYPE,
    ELEMENT_BYTES,
    SIZES,
    STRIDES,
    DEVICE_TYPE,
    DEVICE_INDEX,
    DESCRIPTOR_FIELDS
};
enum { SCOPE_FUNCTION = 0, SCOPE_BACKWARD_FUNCTION = 1 };
enum { MOST_ARGUMENTS = 1024 };
enum { PARAMETERS_KEY = 0, PARAMETERS_BYTES = 8, FIRST_PARAMETERS_TAG = 1, LAST_PARAMETERS_TAG = 3 };

/* Cuts off what comes before the next separator. After the last item `rest` is absent, and further items are empty. */
static struct field next_item(struct field *rest, char separator)
{
    struct field item = *rest;
    const char *end = rest->length ? memchr(rest->bytes, separator, rest->length) : NULL;
    if (!end) {
        *rest = (struct field){0};
        return item;
    }
    item.length = (uint32_t)(end - item.bytes);
    *rest = (struct field){.bytes = end + 1, .length = rest->length - item.length - 1};
    return item;
}

static bool is_word(struct field field, const char *word)
{
    return field.length == strlen(word) && memcmp(field.bytes, word, field.length) == 0;
}

static bool read_digits(struct field field, unsigned base, uint64_t *value)
{
    *value = 0;
    for (uint32_t i = 0; i < field.length; i++) {
        int letter = (unsigned char)field.bytes[i] | ('a' ^ 'A');
        unsigned digit = isdigit(letter) ? (unsigned)(letter - '0') : (unsigned)(letter - 'a' + 10);
        if (!isxdigit((unsigned char)field.bytes[i]) || digit >= base || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return field.length;
}

static bool read_address(struct field field, uint64_t *address)
{
    if (field.length > 2 && memcmp(field.bytes, "0x", 2) == 0)
        field = (struct field){.bytes = field.bytes + 2, .length = field.length - 2};
    *address = 0;
    return !field.length || read_digits(field, 16, address);
}

/* An expanded view may count more elements than any device holds, so the product stops there. */
static bool read_bytes(struct field element_bytes, struct field sizes, int64_t *bytes)
{
    uint64_t product, size;
    if (!read_digits(element_bytes, 10, &product))
        return false;
    while (sizes.length) {
        if (!read_digits(next_item(&sizes, ','), 10, &size))
            return false;
        if (__builtin_mul_overflow(product, size, &product))
            product = LARGEST_TORCH_BYTES;
    }
    *bytes = (int64_t)MIN(product, LARGEST_TORCH_BYTES);
    return true;
}

static bool read_device(struct field type_field, struct field index_field, int8_t *device)
{
    uint64_t type, index = UINT64_MAX;
    if (!read_digits(type_field, 10, &type) || !(is_word(index_field, "-1") || read_digits(index_field, 10, &index)))
        return false;
    *device = ON_OTHER_DEVICE;
    if (type == TORCH_CPU)
        *device = ON_CPU;
    if (torch_is_npu(type) && index <= INT8_MAX)
        *device = (int8_t)index;
    return true;
}

/* Returns false if it rejects the record, or without memory, which the store remembers. */
static bool add_use(struct torch_record *record, struct field descriptor, struct tensor_use use)
{
    struct field fields[DESCRIPTOR_FIELDS], rest = descriptor;
    for (size_t i = 0; i < DESCRIPTOR_FIELDS; i++)
        fields[i] = next_item(&rest, ';');
    if (rest.bytes || !read_address(fields[STORAGE], &use.address) ||
        !read_bytes(fields[ELEMENT_BYTES], fields[SIZES], &use.bytes) ||
        !read_device(fields[DEVICE_TYPE], fields[DEVICE_INDEX], &use.device))
        return record_reject(record, FINDING_BAD_FIELD, "the length of a tensor's description", descriptor.length,
                             "eight fields with an address, sizes and a device");
    return !array_add(record->decoder->store, &record->decoder->tensors->uses, use);
}

static char argument_letter(struct field type)
{
    if (is_word(type, "TensorList"))
        return ARGUMENT_TENSOR_LIST;
    if (is_word(type, "None"))
        return ARGUMENT_NONE;
    if (is_word(type, "Scalar") || is_word(type, "ScalarList"))
        return ARGUMENT_OTHER;
    return ARGUMENT_TENSOR; /* the name of its data type */
}

static bool add_argument(struct torch_record *record, struct op_texts *texts, char letter, uint16_t argument)
{
    struct tensor_use use = {.argument = argument};
    if (letter == ARGUMENT_TENSOR && texts->tensors.length)
        return add_use(record, next_item(&texts->tensors, ')'), use);
    /* A job that did not ask for all three settings has the types alone. */
    if (letter == ARGUMENT_TENSOR)
        return !array_add(record->decoder->store, &record->decoder->tensors->uses, use);
    if (letter != ARGUMENT_TENSOR_LIST)
        return true;
    for (struct field list = next_item(&texts->tensor_lists, '}'); list.length;)
        if (!add_use(record, next_item(&list, ')'), use))
            return false;
    return true;
}

bool record_op_inputs(struct torch_record *record, struct op_texts texts, uint8_t scope)
{
    struct tensor_records *tensors = record->decoder->tensors;
    size_t first_use = tensors->uses.count;
    char signature[MOST_ARGUMENTS];
    uint16_t count = 0;
    for (; texts.types.length && count < MOST_ARGUMENTS; count++) {
        signature[count] = argument_letter(next_item(&texts.types, ';'));
        if (!add_argument(record, &texts, signature[count], count)) {
            tensors->uses.count = first_use;
            return false;
        }
    }
    struct op_inputs inputs = {
        .first_use = (uint32_t)first_use,
        .use_count = (uint32_t)(tensors->uses.count - first_use),
        .signature = intern_bytes(record->decoder->strings, signature, count),
        .is_function = scope == SCOPE_FUNCTION,
        .is_backward = scope == SCOPE_BACKWARD_FUNCTION,
    };
    return !array_add(record->decoder->store, &tensors->inputs, inputs);
}

/*
 * A module's item is NAME)TENSOR)GRADIENT, and an optimizer's TENSOR)GRADIENT)STATE, where the state is KEY>TENSOR] for
 * each of its tensors. The tags of the two changed between releases, so they are told by their first part.
 */
static bool add_parameter(struct torch_record *record, struct field item)
{
    struct field tensor = next_item(&item, ')');
    bool is_named = !tensor.length || !memchr(tensor.bytes, ';', tensor.length);
    if (is_named)
        tensor = next_item(&item, ')');
    struct field gradient = next_item(&item, ')');
    if (!add_use(record, tensor, (struct tensor_use){.part = PARAMETER_ITSELF}) ||
        (gradient.length && !add_use(record, gradient, (struct tensor_use){.part = PARAMETER_GRADIENT})))
        return false;
    while (item.length) {
        struct field state = next_item(&item, ']');
        next_item(&state, '>');
        if (!add_use(record, state, (struct tensor_use){.part = PARAMETER_STATE}))
            return false;
    }
    return true;
}

static int decode_parameters(struct torch_record *record)
{
    struct tensor_records *tensors = record->decoder->tensors;
    struct store *store = record->decoder->store;
    struct field fields[FIELD_TAGS];
    if (!tensors)
        record->fate = RECORD_SKIPPED;
    if (!tensors || !record_fields(record, PARAMETERS_BYTES, fields))
        return 0;
    struct parameter_list list = {.first_call_ns = INT64_MAX, .first_use = (uint32_t)tensors->uses.count};
    for (size_t tag = FIRST_PARAMETERS_TAG; tag <= LAST_PARAMETERS_TAG; tag++)
        while (fields[tag].length)
            if (!add_parameter(record, next_item(&fields[tag], '}'))) {
                tensors->uses.count = list.first_use;
                return 0;
            }
    list.use_count = (uint32_t)tensors->uses.count - list.first_use;
    uint64_t key = load_u64(record->bytes, PARAMETERS_KEY);
    if (map_put(store, &tensors->lists_by_key, key, (uint32_t)tensors->parameter_lists.count))
        return -1;
    return array_add(store, &tensors->parameter_lists, list);
}

const struct torch_format parameter_format = {
    .name = "torch.param_tensor_info", .least_bytes = PARAMETERS_BYTES, .decode = decode_parameters};

void note_python_call(struct tensor_records *tensors, uint64_t key, int64_t ns)
{
    uint32_t index = map_get(&tensors->lists_by_key, key);
    if (index != NO_INDEX)
        tensors->parameter_lists.at[index].first_call_ns = MIN(tensors->parameter_lists.at[index].first_call_ns, ns);
}
