/* The list of a run's passes, and which of their captures belong together. */
#include "parser/import/passes.h"

#include <jansson.h>
#include <stdlib.h>

#include "common/temporary.h"
#include "parser/capture/names.h"
#include "parser/model/pmu.h"

enum { PASSES_VERSION = 1, FILE_LIMIT_BYTES = 1 << 20 };

int passes_write(const char *folder, const struct passes *passes, struct error *error)
{
    struct path path;
    if (path_format(&path, error, "%s/" PASSES_FILE, folder))
        return -1;
    json_t *list = json_array();
    for (const struct pass *pass = passes->at; pass < passes->at + passes->count; pass++)
        json_array_append_new(list, json_pack("{ss ss}", "group", pass->group, "folder", pass->folder));
    bool is_whole = json_array_size(list) == passes->count;
    json_t *root = json_pack("{si so}", "version", PASSES_VERSION, "passes", list);
    char *text = is_whole ? json_dumps(root, JSON_INDENT(2)) : NULL;
    int result = text ? temporary_replace(path.text, text, strlen(text), error) : error_no_memory(error);
    free(text);
    json_decref(root);
    return result;
}

static bool take_pass(json_t *item, struct pass *pass)
{
    const char *group, *folder;
    if (json_unpack(item, "{ss ss}", "group", &group, "folder", &folder) || strlen(group) >= sizeof pass->group ||
        strlen(folder) >= sizeof pass->folder || !*folder || *folder == '.' || strchr(folder, '/'))
        return false;
    snprintf(pass->group, sizeof pass->group, "%s", group);
    snprintf(pass->folder, sizeof pass->folder, "%s", folder);
    return true;
}

static int take_passes(const json_t *root, struct passes *passes, struct error *error)
{
    const json_t *list = json_object_get(root, "passes");
    if (json_integer_value(json_object_get(root, "version")) != PASSES_VERSION)
        return error_set(error, "its version is not %d, the one that this npuprof reads", PASSES_VERSION);
    passes->count = json_array_size(list);
    if (!passes->count || passes->count > MOST_PASSES)
        return error_set(error, "expected a list of 1 to %d passes", MOST_PASSES);
    for (size_t i = 0; i < passes->count; i++)
        if (!take_pass(json_array_get(list, i), &passes->at[i]))
            return error_set(error, "pass %zu needs a group, and the name of a folder beside this file", i + 1);
    return 0;
}

int passes_read(const char *folder, struct passes *passes, struct error *error)
{
    struct path path;
    struct text text = {0};
    if (path_format(&path, error, "%s/" PASSES_FILE, folder) || file_read(path.text, FILE_LIMIT_BYTES, &text, error)) {
        text_free(&text);
        return -1;
    }
    json_error_t cause;
    json_t *root = json_loadb(text_string(&text), text.length, 0, &cause);
    int result = root ? take_passes(root, passes, error) : error_set(error, "line %d: %s", cause.line, cause.text);
    json_decref(root);
    text_free(&text);
    return result ? error_wrap(error, "%s", path.text) : 0;
}

int pass_captures(const char *folder, const struct pass *pass, struct listing *captures, struct error *error)
{
    struct path path;
    *captures = (struct listing){0};
    if (path_format(&path, error, "%s/%s", folder, pass->folder))
        return -1;
    return captures_find(path.text, captures, error);
}

/* A hash of the set of devices that a capture has. */
static uint64_t devices_key(const char *capture)
{
    struct listing names = {0};
    uint64_t key = 0;
    uint32_t device;
    if (folder_list(capture, &names, &(struct error){0}))
        return 0;
    for (size_t i = 0; i < names.count; i++)
        if (parse_device_folder(names.names[i], &device))
            key += hash_mix((uint64_t)device + 1);
    listing_free(&names);
    return key;
}

/* Processes have new ids in each pass, so only its devices tell which capture is that of the same rank. */
static int find_capture(const struct input *input, const struct pass *pass, struct path *found, struct error *error)
{
    struct listing captures;
    if (pass_captures(input->passes_folder, pass, &captures, error))
        return -1;
    uint64_t key = devices_key(input->path);
    size_t count = 0;
    for (size_t i = 0; i < captures.count; i++)
        if (devices_key(captures.names[i]) == key && !path_format(found, error, "%s", captures.names[i]))
            count++;
    listing_free(&captures);
    if (count != 1)
        return error_set(error, "%s has %zu captures of these devices, not one", pass->folder, count);
    return 0;
}

/* A pass that cannot be read only leaves its counters unknown. -1 without memory. */
static int add_pass(struct model *model, const struct input *input, const struct passes *passes, unsigned index,
                    const struct load_options *options)
{
    const struct pass *pass = &passes->at[index];
    struct path capture;
    struct error cause;
    struct model *other = NULL;
    if (!find_capture(input, pass, &capture, &cause))
        other = model_read_capture(capture.text, options, &cause);
    if (!other) {
        model_note(model, "Pass %u (%s) is not joined: %s.", index + 1, pass->group, cause.text);
        return 0;
    }
    int result = pmu_join_pass(model, other, index, pass->group);
    model_free(other);
    return result;
}

static int add_passes(struct model *model, const struct input *input, const struct passes *passes,
                      const struct load_options *options)
{
    struct path capture;
    struct error cause;
    if (find_capture(input, &passes->at[0], &capture, &cause)) {
        model_note(model, "No other pass is joined: %s.", cause.text);
        return 0;
    }
    model_note(model, "This run has %zu passes; its times are those of the first (%s).", passes->count,
               passes->at[0].group);
    for (unsigned index = 1; index < passes->count; index++)
        if (add_pass(model, input, passes, index, options))
            return -1;
    return 0;
}

struct model *passes_load(const struct input *input, const struct load_options *options, struct error *error)
{
    struct passes passes;
    if (passes_read(input->passes_folder, &passes, error))
        return NULL;
    struct model *model = model_read_capture(input->path, options, error);
    if (!model || passes.count == 1 || !add_passes(model, input, &passes, options))
        return model_finish(model, options, error);
    error_no_memory(error);
    store_failure(model->store, error);
    model_free(model);
    return NULL;
}
