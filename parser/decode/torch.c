/* Reads FRAMEWORK/: which files there are, and the records of operators and garbage collections. */
#include "parser/decode/torch.h"

#include <stdio.h>

#include "parser/decode/torch_file.h"

enum {
    OP_START = 0,
    OP_SEQUENCE = 16,
    OP_PID = 24,
    OP_TID = 32,
    OP_FORWARD_THREAD = 48,
    OP_SCOPE = 56, /* not in the oldest layout, which describes no tensors either */
    OP_OLDEST_BYTES = 57,
    OP_BYTES = 58,

    COLLECTION_PID = 0,
    COLLECTION_START = 8,
    COLLECTION_BYTES = 24,
};

/* Where the fields start, and their tags, by release of torch_npu. The name is always the first field.
 * No field has the tag 0. */
struct op_layout {
    uint8_t fixed_bytes, name, types, shapes, tensors, tensor_lists, stack, modules, extra;
};
static const struct op_layout up_to_6_0_rc2 = {
    .fixed_bytes = OP_OLDEST_BYTES, .name = 3, .types = 4, .shapes = 5, .stack = 6, .modules = 7, .extra = 8};
static const struct op_layout of_6_0_rc3 = {
    .fixed_bytes = OP_BYTES, .name = 3, .types = 4, .shapes = 5, .tensors = 6, .stack = 8, .modules = 9, .extra = 10};
static const struct op_layout from_6_0_0 = {.fixed_bytes = OP_BYTES,
                                            .name = 2,
                                            .types = 3,
                                            .shapes = 4,
                                            .tensors = 5,
                                            .tensor_lists = 6,
                                            .stack = 8,
                                            .modules = 9,
                                            .extra = 10};

/* A record has no version, so the place and the tag of its name tell its layout. */
static const struct op_layout *op_layout(const struct torch_record *record)
{
    /* In the later layouts this byte is a flag, so it is never the name's tag. */
    if (load_u8(record->bytes, OP_OLDEST_BYTES) == up_to_6_0_rc2.name)
        return &up_to_6_0_rc2;
    if (load_u16(record->bytes, OP_BYTES) == of_6_0_rc3.name)
        return &of_6_0_rc3;
    return &from_6_0_0;
}

/* Lists are recorded with ';' between their items. Each distinct one is respelt once. */
struct lists {
    struct strings recorded;
    ARRAY(string_id) respelt;
    struct text text;
};

static string_id intern_list(const struct torch_decoder *decoder, struct lists *lists, struct field field)
{
    string_id id = intern_field(&lists->recorded, field);
    if (id < lists->respelt.count)
        return lists->respelt.at[id];
    lists->text.length = 0;
    const char *item = field.bytes, *end = item + field.length;
    for (const char *separator; (separator = memchr(item, ';', (size_t)(end - item))); item = separator + 1) {
        text_append(&lists->text, item, (size_t)(separator - item));
        text_add(&lists->text, ITEM_SEPARATOR);
    }
    text_append(&lists->text, item, (size_t)(end - item));
    string_id respelt = intern_bytes(decoder->strings, text_string(&lists->text), lists->text.length);
    if (array_add(decoder->store, &lists->respelt, respelt))
        return UNKNOWN_TEXT;
    return respelt;
}

static void warn_of_formula(const struct torch_record *record, const char *name)
{
    struct finding finding = {
        .kind = FINDING_SPREADSHEET_FORMULA,
        .file = record->account->name,
        .has_offset = true,
        .offset = record->offset,
        .field = "name",
        .found = name,
    };
    ledger_add(record->decoder->ledger, finding,
               "a spreadsheet would run the name %.200s as a formula; the tables keep it as it is", name);
}

static int decode_op(struct torch_record *record)
{
    const struct torch_decoder *decoder = record->decoder;
    const struct op_layout *layout = op_layout(record);
    struct field fields[FIELD_TAGS];
    struct framework_op op = {
        .sequence = load_i64(record->bytes, OP_SEQUENCE),
        .forward_thread = (uint32_t)load_u64(record->bytes, OP_FORWARD_THREAD),
    };
    if (!record_interval(record, OP_START, &op.start_ns, &op.end_ns) ||
        !record_fields(record, layout->fixed_bytes, fields) || !record_thread(record, OP_PID, OP_TID, &op.thread))
        return 0;
    struct op_texts texts = {.types = fields[layout->types],
                             .tensors = fields[layout->tensors],
                             .tensor_lists = fields[layout->tensor_lists]};
    if (decoder->tensors && !record_op_inputs(record, texts, load_u8(record->bytes, OP_SCOPE)))
        return 0;
    size_t known_strings = decoder->strings->all.count;
    op.name = intern_field(decoder->strings, fields[layout->name]);
    if (op.name >= known_strings && looks_like_formula(string_of(decoder->strings, op.name)))
        warn_of_formula(record, string_of(decoder->strings, op.name));
    op.is_step = strstr(string_of(decoder->strings, op.name), STEP_OP_PREFIX) != NULL;
    op.types = intern_list(decoder, record->context, fields[layout->types]);
    op.shapes = intern_list(decoder, record->context, fields[layout->shapes]);
    op.stack = intern_list(decoder, record->context, fields[layout->stack]);
    op.modules = intern_field(decoder->strings, fields[layout->modules]);
    op.extra = intern_field(decoder->strings, fields[layout->extra]);
    return array_add(decoder->store, record->decoder->ops, op);
}

static int decode_collection(struct torch_record *record)
{
    struct garbage_collection collection = {.pid = load_u32(record->bytes, COLLECTION_PID)};
    if (!record_interval(record, COLLECTION_START, &collection.start_ns, &collection.end_ns))
        return 0;
    return array_add(record->decoder->store, record->decoder->garbage_collections, collection);
}

static const struct torch_format op_format = {
    .name = "torch.op_range", .least_bytes = OP_OLDEST_BYTES + TAG_HEADER_BYTES, .decode = decode_op};
static const struct torch_format collection_format = {
    .name = "torch.gc_record", .least_bytes = COLLECTION_BYTES, .is_bare = true, .decode = decode_collection};

struct input {
    const struct torch_format *format;
    void *context;
};

static int read_inputs(const struct torch_decoder *decoder, const struct listing *files, const struct input *inputs,
                       size_t count, struct text *notes, struct error *error)
{
    for (const struct input *input = inputs; input < inputs + count; input++)
        for (size_t i = 0; i < files->count; i++)
            if (strcmp(files->names[i], input->format->name) == 0 &&
                torch_read_file(decoder, files->names[i], input->format, input->context, error))
                return -1;

    for (size_t i = 0; i < files->count; i++) {
        const struct input *input = inputs;
        while (input < inputs + count && strcmp(files->names[i], input->format->name) != 0)
            input++;
        if (input < inputs + count)
            continue;
        char file[sizeof FRAMEWORK_FOLDER + NAME_MAX + 1];
        snprintf(file, sizeof file, FRAMEWORK_FOLDER "/%s", files->names[i]);
        make_printable(file);
        ledger_add(decoder->ledger, (struct finding){.kind = FINDING_STREAM_NOT_DECODED, .file = file},
                   "no output is made from this file");
        text_printf(notes, "%s is not read\n", file);
    }
    return 0;
}

int torch_decode(const struct torch_decoder *decoder, struct text *notes, struct error *error)
{
    struct store *store = decoder->store;
    struct path folder;
    struct listing files = {0};
    if (path_format(&folder, error, "%s/" FRAMEWORK_FOLDER, decoder->folder))
        return -1;
    if (!is_folder(folder.text))
        return 0;
    if (folder_list(folder.text, &files, error))
        return -1;

    struct lists lists = {0};
    struct queue_marks marks = {0};
    struct python_trace python = {0};
    const struct input inputs[] = {
        {.format = &op_format, .context = &lists},
        {.format = &queue_format, .context = &marks},
        {.format = &memory_format},
        {.format = &collection_format},
        {.format = &parameter_format},
        {.format = &python_texts, .context = &python},
        {.format = &python_events, .context = &python},
        {.format = &old_python_events, .context = &python},
        {.format = &old_python_modules, .context = &python},
    };
    int result;
    if (strings_init(&lists.recorded, store) || array_add(store, &lists.respelt, UNKNOWN_TEXT))
        result = store_failure(store, error);
    else
        result = read_inputs(decoder, &files, inputs, COUNT_OF(inputs), notes, error);
    if (!result && lists.text.failed)
        result = error_no_memory(error);
    if (!result && (queue_pair(decoder, &marks) || python_replay(decoder, &python)))
        result = store_failure(store, error);
    text_free(&lists.text);
    listing_free(&files);
    return result;
}
