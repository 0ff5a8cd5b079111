/* Reads FRAMEWORK/: which files there are, and the records of operators and garbage collections. */
#include <stdio.h>

#include "parser/frameworks/pytorch/records.h"

enum {
    OP_START = 0,
    OP_SEQUENCE = 16,
    OP_PID = 24,
    OP_TID = 32,
    OP_FORWARD_THREAD = 48,
    OP_OLDEST_BYTES = 57,
    OP_BYTES = 58,

    COLLECTION_PID = 0,
    COLLECTION_START = 8,
    COLLECTION_BYTES = 24,
};

/* Where the fields start, and their tags, by release of torch_npu. The name is always the first field. */
static const struct op_layout {
    uint8_t fixed_bytes, name, types, shapes, stack, modules, extra;
} up_to_6_0_rc2 = {OP_OLDEST_BYTES, 3, 4, 5, 6, 7, 8}, of_6_0_rc3 = {OP_BYTES, 3, 4, 5, 8, 9, 10},
  from_6_0_0 = {OP_BYTES, 2, 3, 4, 8, 9, 10};

static const struct op_layout *op_layout(const struct torch_record *record)
{
    /* In the later layouts this byte is a flag, so it is never the name's tag. */
    if (load_u8(record->bytes, OP_OLDEST_BYTES) == up_to_6_0_rc2.name)
        return &up_to_6_0_rc2;
    return load_u16(record->bytes, OP_BYTES) == of_6_0_rc3.name ? &of_6_0_rc3 : &from_6_0_0;
}

/* Lists are recorded with ';' between their items. Each distinct one is respelt once. */
struct lists {
    struct strings recorded;
    ARRAY(string_id) respelt;
    struct text text;
};

static string_id intern_list(struct model *model, struct lists *lists, struct field field)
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
    string_id respelt = intern_bytes(&model->strings, text_string(&lists->text), lists->text.length);
    return array_add(model->store, &lists->respelt, respelt) ? UNKNOWN_TEXT : respelt;
}

static void warn_of_formula(const struct torch_record *record, const char *name)
{
    struct finding finding = {
        FINDING_SPREADSHEET_FORMULA, .file = record->account->name, true, record->offset, "name", name};
    ledger_add(&record->profile->model->ledger, finding,
               "a spreadsheet would run the name %.200s as a formula; the tables keep it as it is", name);
}

static int decode_op(struct torch_record *record)
{
    struct model *model = record->profile->model;
    const struct op_layout *layout = op_layout(record);
    struct field fields[FIELD_TAGS];
    struct torch_op op = {
        .sequence = load_i64(record->bytes, OP_SEQUENCE),
        .forward_thread = (uint32_t)load_u64(record->bytes, OP_FORWARD_THREAD),
        .parent = NO_INDEX,
        .partner = NO_INDEX,
    };
    if (!record_interval(record, OP_START, &op.start_ns, &op.end_ns) ||
        !record_fields(record, layout->fixed_bytes, fields) || !record_thread(record, OP_PID, OP_TID, &op.thread))
        return 0;
    size_t known_strings = model->strings.all.count;
    op.name = intern_field(&model->strings, fields[layout->name]);
    if (op.name >= known_strings && looks_like_formula(model_text(model, op.name)))
        warn_of_formula(record, model_text(model, op.name));
    op.is_step = strstr(model_text(model, op.name), "ProfilerStep#") != NULL;
    op.types = intern_list(model, record->context, fields[layout->types]);
    op.shapes = intern_list(model, record->context, fields[layout->shapes]);
    op.stack = intern_list(model, record->context, fields[layout->stack]);
    op.modules = intern_field(&model->strings, fields[layout->modules]);
    op.extra = intern_field(&model->strings, fields[layout->extra]);
    return array_add(model->store, &record->profile->ops, op);
}

static int decode_collection(struct torch_record *record)
{
    struct collection collection = {.pid = load_u32(record->bytes, COLLECTION_PID)};
    if (!record_interval(record, COLLECTION_START, &collection.start_ns, &collection.end_ns))
        return 0;
    return array_add(record->profile->model->store, &record->profile->collections, collection);
}

static const struct torch_format op_format = {"torch.op_range", OP_OLDEST_BYTES + TAG_HEADER_BYTES, false, decode_op};
static const struct torch_format collection_format = {"torch.gc_record", COLLECTION_BYTES, true, decode_collection};

struct input {
    const struct torch_format *format;
    void *context;
};

static int read_inputs(struct torch_profile *profile, const struct listing *files, const struct input *inputs,
                       size_t count, struct text *notes, struct error *error)
{
    for (const struct input *input = inputs; input < inputs + count; input++)
        for (size_t i = 0; i < files->count; i++)
            if (strcmp(files->names[i], input->format->name) == 0 &&
                torch_read_file(profile, files->names[i], input->format, input->context, error))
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
        ledger_add(&profile->model->ledger, (struct finding){FINDING_STREAM_NOT_DECODED, .file = file},
                   "no output is made from this file");
        text_printf(notes, "%s is not read\n", file);
    }
    return 0;
}

int torch_decode(struct torch_profile *profile, struct text *notes, struct error *error)
{
    struct store *store = profile->model->store;
    struct path folder;
    struct listing files = {0};
    if (path_format(&folder, error, "%s/" FRAMEWORK_FOLDER, profile->folder))
        return -1;
    if (!is_folder(folder.text))
        return 0;
    if (folder_list(folder.text, &files, error))
        return -1;

    struct lists lists = {0};
    struct queue_marks marks = {0};
    struct python_trace python = {0};
    const struct input inputs[] = {
        {&op_format, &lists},          {&queue_format, &marks},        {&memory_format, NULL},
        {&collection_format, NULL},    {&python_texts, &python},       {&python_events, &python},
        {&old_python_events, &python}, {&old_python_modules, &python},
    };
    int result = strings_init(&lists.recorded, store) || array_add(store, &lists.respelt, UNKNOWN_TEXT)
                     ? store_failure(store, error)
                     : read_inputs(profile, &files, inputs, COUNT_OF(inputs), notes, error);
    if (!result && lists.text.failed)
        result = error_no_memory(error);
    if (!result && (queue_pair(profile, &marks) || python_replay(profile, &python)))
        result = store_failure(store, error);
    text_free(&lists.text);
    listing_free(&files);
    return result;
}
