/* Hands each kind of input to its reader. */
#include "parser/import/input.h"

#include "parser/import/export_folder.h"
#include "parser/import/framework.h"
#include "parser/import/passes.h"

static void add_note_lines(struct model *model, const struct text *lines)
{
    for (const char *line = text_string(lines); *line; line += strspn(line, "\n")) {
        model_note(model, "%.*s.", (int)strcspn(line, "\n"), line);
        line += strcspn(line, "\n");
    }
}

/* The settings beside an export only add to it, so it is read without them if they are bad. */
static void add_framework_settings(struct model *model)
{
    struct torch_info info;
    struct text ignored_notes = {0};
    struct error ignored;
    if (!torch_read_info(model->path, &info, &ignored))
        model->framework.settings = info.settings;
    torch_read_metadata(model, model->path, &ignored_notes, &ignored);
    text_free(&ignored_notes);
}

static struct model *new_export_model(const struct input *input, const struct load_options *options,
                                      struct error *error)
{
    struct model *model = model_new(input->path, options, error);
    if (model && input->kind == INPUT_FRAMEWORK)
        add_framework_settings(model);
    return model;
}

static struct model *load_export(const struct input *input, const char *files, const struct load_options *options,
                                 struct error *error)
{
    struct model *model = new_export_model(input, options, error);
    if (!model)
        return NULL;
    int result = read_export(model, files, false, error);
    if (result == EXPORT_HAS_OTHER_RUN) {
        struct error left_out = *error;
        model_free(model);
        model = new_export_model(input, options, error);
        if (!model)
            return NULL;
        model_note(model, "%s", left_out.text);
        result = read_export(model, files, true, error);
    }
    if (!result)
        return model_finish(model, options, error);
    model_free(model);
    return NULL;
}

static struct model *load_raw_framework(const char *path, const struct listing *captures,
                                        const struct load_options *options, struct error *error)
{
    struct text notes = {0};
    struct model *model =
        torch_wrote(path) ? torch_load(path, options, &notes, error) : model_load(captures->names[0], options, error);
    if (model && model->framework.lacks_capture) {
        error_set(error, "%s has no PROF_* folder of its own; name the capture in it", path);
        model_free(model);
        model = NULL;
    }
    if (model) {
        model->path = store_printf(model->store, "%s", path);
        add_note_lines(model, &notes);
        if (captures->count > 1 && !notes.length)
            model_note(model, "Of the folder's %zu captures, only %s was read.", captures->count,
                       path_name(captures->names[0]));
    }
    text_free(&notes);
    return model;
}

/* The framework's own export has more than the vendor's, which is left in the capture's folder. */
static int find_framework_export(const char *path, struct path *export, struct error *error)
{
    struct listing names;
    if (path_format(export, error, "%s/" FRAMEWORK_OUTPUT, path) || folder_list(path, &names, error))
        return -1;
    for (size_t i = 0; i < names.count && !is_folder(export->text); i++)
        path_format(export, error, "%s/%s/" EXPORT_FOLDER, path, names.names[i]);
    listing_free(&names);
    if (is_folder(export->text))
        return 0;
    return error_set(error, "%s has neither a capture nor " FRAMEWORK_OUTPUT ", so nothing tells what a device did",
                     path);
}

static struct model *load_framework(const struct input *input, const struct load_options *options, struct error *error)
{
    struct listing captures = {0};
    struct path export;
    struct model *model = NULL;
    if (!captures_find(input->path, &captures, error))
        model = load_raw_framework(input->path, &captures, options, error);
    else if (!find_framework_export(input->path, &export, error))
        model = load_export(input, export.text, options, error);
    listing_free(&captures);
    if (!model || !store_failure(model->store, error))
        return model;
    model_free(model);
    return NULL;
}

struct model *input_load(const struct input *input, const struct load_options *given, struct error *error)
{
    struct load_options for_answers = *given;
    const struct load_options *options = &for_answers;
    for_answers.for_answers = true;
    switch (input->kind) {
    case INPUT_CAPTURE:
        return input->passes_folder ? passes_load(input, options, error) : model_load(input->path, options, error);
    case INPUT_FRAMEWORK:
        return load_framework(input, options, error);
    case INPUT_EXPORT:
        return load_export(input, input->path, options, error);
    default:
        error_set(error, "%s has only a summary, and this needs the capture or its op_summary table", input->path);
        return NULL;
    }
}
