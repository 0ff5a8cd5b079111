/*
 * Before CANN reported operators itself, the framework described its graph in Framework.* streams: as text in the JOB
 * layout (2020 to 2021), then as records (CANN 5 and 6). Both forms were checked on real 910 captures of MindSpore.
 */
#include "parser/decode/framework.h"

#include "common/layout.h"
#include "common/sort.h"

enum { TAG_AT = 2, TAG_TASK = 23, TAG_TENSORS = 24, NAME_VALUE_AT = 8 };

static const struct record_format binary_format = {.size = 256, .magic = HOST_MAGIC};

/* One tensor of a binary record, until its task is known. */
struct loose_tensor {
    uint64_t key;
    struct tensor tensor;
};
DEFINE_SORT(sort_tensors, struct loose_tensor, a->key < b->key)

struct reading {
    struct store *store;
    struct strings *strings;
    struct dictionary *dictionary;
    struct framework_graph *graph;
    enum tensor_enums enums;
    ARRAY(struct framework_task) operators; /* of the graph file */
    struct map operator_by_name;
    ARRAY(struct loose_tensor) tensors;
};

static string_id take_name(struct reading *reading, struct reader *reader, const char *name)
{
    check_formula(reader, name);
    return intern(reading->strings, name);
}

static int read_task_line(void *context, struct reader *reader, char *line)
{
    struct reading *reading = context;
    uint64_t numbers[3];
    for (size_t i = COUNT_OF(numbers); i-- > 0;) {
        char *space = strrchr(line, ' ');
        if (!space || !parse_u64(space + 1, &numbers[i]) || numbers[i] > UINT16_MAX)
            return reader_reject_line(reader, "NAME BLOCKS TASK STREAM");
        *space = '\0';
    }
    const char *after_model = strchr(line, ' ');
    reader_use(reader);
    struct framework_task task = {.order = NO_INDEX};
    string_id name = take_name(reading, reader, after_model ? after_model + 1 : line);
    uint32_t described = map_get(&reading->operator_by_name, name);
    if (described != NO_INDEX)
        task = reading->operators.at[described];
    task.name = name;
    task.core_type = intern(reading->strings, "AI_CORE");
    task.model_id = UINT32_MAX;
    task.blocks = (uint32_t)numbers[0];
    task.task = (uint32_t)numbers[1];
    task.stream = (uint32_t)numbers[2];
    return array_add(reading->store, &reading->graph->tasks, task);
}

/* Takes one field such as input_shape:"1,2". False if it makes no sense. */
static bool add_tensor_field(struct reading *reading, struct tensor_writer *writer, const char *key, char *value)
{
    unsigned role = starts_with(key, "input_") ? INPUTS : OUTPUTS;
    struct tensor_role *texts = &writer->roles[role];
    uint64_t number = 0;
    bool is_number = parse_u64(value, &number) && number <= UINT32_MAX;
    if (role == OUTPUTS && !starts_with(key, "output_"))
        return false;
    if (ends_with(key, "put_id"))
        return tensor_writer_next(writer, role);
    if (ends_with(key, "_format") && is_number)
        add_format_name(&texts->formats, ENUMS_CANN, (uint32_t)number);
    else if (ends_with(key, "_format"))
        text_add(&texts->formats, value);
    else if (ends_with(key, "_data_type") && is_number)
        add_data_type_name(&texts->data_types, reading->enums, (uint32_t)number);
    else if (ends_with(key, "_shape") && *value == '"')
        text_append(&texts->shapes, value + 1, strspn(value + 1, "-0123456789,"));
    else
        return false;
    return texts->count;
}

static int read_graph_line(void *context, struct reader *reader, char *line)
{
    struct reading *reading = context;
    struct framework_task operator= {.order = (uint32_t)reading->operators.count};
    struct tensor_writer writer = {0};
    bool sound = true;
    for (char *value; sound && (value = strsep(&line, " "));) {
        const char *key = strsep(&value, ":");
        if (!value)
            sound = !*key;
        else if (strcmp(key, "op_name") == 0)
            operator.name = intern(reading->strings, value);
        else if (strcmp(key, "op_type") == 0)
            operator.type = take_name(reading, reader, value);
        else if (strcmp(key, "model_name") != 0)
            sound = add_tensor_field(reading, &writer, key, value);
    }
    if (tensor_writer_finish(&writer, reading->strings, operator.tensors))
        return -1;
    if (!sound || operator.name == UNKNOWN_TEXT)
        return reader_reject_line(reader, "op_name:NAME op_type:TYPE and the fields of its tensors");
    reader_use(reader);
    if (array_add(reading->store, &reading->operators, operator) ||
        map_put(reading->store, &reading->operator_by_name, operator.name, operator.order))
        return -1;
    return 0;
}

static int read_point_line(void *context, struct reader *reader, char *line)
{
    struct reading *reading = context;
    const char *c = line;
    uint64_t tag;
    if (!scan_u64(&c, &tag) || *c != ' ')
        return reader_reject_line(reader, "TAG NAME");
    reader_use(reader);
    return map_put(reading->store, &reading->graph->points, tag, take_name(reading, reader, c + 1));
}

/*
 * A name is a flag, padding, and then a text or a hash. MindSpore before 1.8 writes the flag the other way round from
 * CANN (seen in a real capture), so the dictionary decides.
 */
static string_id name_field(struct reading *reading, struct reader *reader, const uint8_t *field, size_t size)
{
    string_id name = dictionary_find(reading->dictionary, load_u64(field, NAME_VALUE_AT));
    if (name != NO_INDEX)
        return name;
    char text[128];
    snprintf(text, sizeof text, "%.*s", (int)(size - NAME_VALUE_AT), (const char *)field + NAME_VALUE_AT);
    return take_name(reading, reader, text);
}

static bool check_tag(struct reader *reader, const uint8_t *record, unsigned tag)
{
    if (load_u16(record, TAG_AT) != tag)
        reader_reject(reader, FINDING_BAD_FIELD, "tag", load_u16(record, TAG_AT), "%u", tag);
    return load_u16(record, TAG_AT) == tag;
}

static int read_task_record(void *context, struct reader *reader, const uint8_t *record)
{
    enum { CORE_TYPE_AT = 4, NAME_AT = 8, TYPE_AT = 136, ITERATION_AT = 200, TIME_AT = 208, DYNAMIC_AT = 216 };
    enum { BLOCKS_AT = 220, MODEL_AT = 224, STREAM_AT = 228, TASK_AT = 232 };
    struct reading *reading = context;
    const char *core_type = core_type_name(load_u32(record, CORE_TYPE_AT));
    if (!check_tag(reader, record, TAG_TASK))
        return 0;
    reader_use(reader);
    /* Only MindSpore leaves the time at 0. */
    reading->enums = load_u64(record, TIME_AT) ? ENUMS_CANN : ENUMS_MINDSPORE;
    struct framework_task task = {
        .core_type = core_type ? intern(reading->strings, core_type) : UNKNOWN_TEXT,
        .blocks = load_u32(record, BLOCKS_AT),
        .model_id = load_u32(record, MODEL_AT),
        .stream = load_u32(record, STREAM_AT),
        .task = load_u16(record, TASK_AT),
        .order = (uint32_t)reading->graph->tasks.count,
    };
    task.state = intern(reading->strings, load_u32(record, DYNAMIC_AT) ? "dynamic" : "static");
    task.name = name_field(reading, reader, record + NAME_AT, TYPE_AT - NAME_AT);
    task.type = name_field(reading, reader, record + TYPE_AT, ITERATION_AT - TYPE_AT);
    return array_add(reading->store, &reading->graph->tasks, task);
}

static uint64_t tensor_key(uint32_t model_id, uint32_t stream, uint32_t task)
{
    return (uint64_t)model_id << 32 | (stream & 0xffff) << 16 | (task & 0xffff);
}

static int read_tensor_record(void *context, struct reader *reader, const uint8_t *record)
{
    enum { MODEL_AT = 4, STREAM_AT = 16, TASK_AT = 20, COUNT_AT = 24, TENSORS_AT = 28 };
    struct reading *reading = context;
    uint32_t count = load_u32(record, COUNT_AT);
    if (!check_tag(reader, record, TAG_TENSORS) ||
        !reader_check_count(reader, "tensor count", count, TENSORS_PER_RECORD))
        return 0;
    reader_use(reader);
    struct loose_tensor loose = {
        .key = tensor_key(load_u32(record, MODEL_AT), load_u32(record, STREAM_AT), load_u32(record, TASK_AT))};
    for (size_t i = 0; i < count; i++) {
        memcpy(&loose.tensor, record + TENSORS_AT + i * sizeof loose.tensor, sizeof loose.tensor);
        if (array_add(reading->store, &reading->tensors, loose))
            return -1;
    }
    return 0;
}

static int give_tensors(struct reading *reading)
{
    struct map task_by_key = {0};
    struct framework_task *tasks = reading->graph->tasks.at;
    for (size_t i = 0; i < reading->graph->tasks.count; i++)
        if (map_put(reading->store, &task_by_key, tensor_key(tasks[i].model_id, tasks[i].stream, tasks[i].task),
                    (uint32_t)i))
            return -1;
    if (sort_tensors(reading->store, reading->tensors.at, reading->tensors.count))
        return -1;
    struct tensor_writer writer = {0};
    array_each(loose, &reading->tensors) {
        uint32_t task = map_get(&task_by_key, loose->key);
        if (task == NO_INDEX)
            continue;
        tensor_writer_add(&writer, reading->enums, &loose->tensor);
        if ((loose == array_last(&reading->tensors) || loose[1].key != loose->key) &&
            tensor_writer_finish(&writer, reading->strings, tasks[task].tensors))
            return -1;
    }
    map_free(reading->store, &task_by_key);
    return 0;
}

/* One stem is text in older releases and binary in later ones. The fourth byte, a tag's high half, is 0 in no text. */
static bool is_binary(const struct source *source)
{
    struct path path;
    struct error ignored;
    uint8_t head[4] = {0};
    FILE *file = NULL;
    if (!path_format(&path, &ignored, "%s/%s", source->folder->capture->path, source->slices[0].file) &&
        is_file(path.text))
        file = fopen(path.text, "re");
    bool binary = file && fread(head, 1, sizeof head, file) == sizeof head && !head[3];
    if (file)
        fclose(file);
    return binary || folder_source(source->folder, "Framework.tensor_data_info");
}

int framework_read(struct folder *folder, struct dictionary *dictionary, struct framework_graph *graph)
{
    struct reading reading = {.store = dictionary->strings->store,
                              .strings = dictionary->strings,
                              .dictionary = dictionary,
                              .graph = graph,
                              .enums = ENUMS_MINDSPORE_TEXT};
    if (read_lines(folder_source(folder, "Framework.vm.graph_desc_info"), read_graph_line, &reading) ||
        read_lines(folder_source(folder, "Framework.vm.task_desc_info"), read_task_line, &reading) ||
        read_lines(folder_source(folder, "Framework.vm.point"), read_point_line, &reading) ||
        read_lines(folder_source(folder, "Framework.point"), read_point_line, &reading) ||
        dictionary_read_names(dictionary, folder_source(folder, "Framework.hash_dic")))
        return -1;
    reading.enums = ENUMS_CANN;
    struct source *tasks = folder_source(folder, "Framework.task_desc_info");
    if (read_lines(folder_source(folder, "Framework.graph_desc_info"), read_graph_line, &reading))
        return -1;
    if (tasks && is_binary(tasks)) {
        if (read_records(tasks, &binary_format, read_task_record, &reading))
            return -1;
    } else if (read_lines(tasks, read_task_line, &reading)) {
        return -1;
    }
    if (read_records(folder_source(folder, "Framework.single_op_task_info"), &binary_format, read_task_record,
                     &reading) ||
        read_records(folder_source(folder, "Framework.tensor_data_info"), &binary_format, read_tensor_record,
                     &reading) ||
        read_records(folder_source(folder, "Framework.single_op_tensor_info"), &binary_format, read_tensor_record,
                     &reading) ||
        give_tensors(&reading))
        return -1;
    return 0;
}
