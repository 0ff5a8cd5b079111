/* The public functions of libnpuprof_parser that read captures and export them. */
#include "npuprof/parser.h"

#include <stdlib.h>

#include "parser/export/diagnostics.h"
#include "parser/frameworks/analyse.h"
#include "parser/library.h"

_Static_assert(sizeof(struct npuprof_error) == sizeof(struct error), "one is copied to the other");
_Static_assert((int)NPUPROF_FORMAT_CSV == FORMAT_CSV && (int)NPUPROF_FORMAT_JSON == FORMAT_JSON &&
                   (int)NPUPROF_FORMAT_DB == FORMAT_DB && (int)NPUPROF_FORMAT_PERFETTO == FORMAT_PERFETTO,
               "formats are passed on as they are");

struct npuprof_profile {
    struct model *model;
    char *diagnostics;
};

int hand_over(const struct error *cause, struct npuprof_error *error)
{
    if (error)
        memcpy(error->message, cause->text, sizeof error->message);
    return -1;
}

/* A caller may be older or newer than the library. A newer one must not ask for what this one would ignore. */
int take_options(void *known, size_t known_size, const void *given, struct error *error)
{
    if (!given)
        return 0;
    size_t size = load_u64(given, 0);
    if (size < sizeof size)
        return error_set(error, "the options' size is %zu: set it to their sizeof", size);
    for (size_t i = known_size; i < size; i++)
        if (((const char *)given)[i])
            return error_set(error, "the options use a field that this version of npuprof does not have");
    memcpy(known, given, MIN(size, known_size));
    return 0;
}

static int check_formats(uint64_t formats, struct error *error)
{
    if (formats >= 2 * FORMAT_PERFETTO)
        return error_set(error, "the options name a format that this version of npuprof does not have");
    return 0;
}

static struct model *load_one(const char *path, const struct npuprof_open_options *given, struct error *error)
{
    struct npuprof_open_options options = {0};
    struct listing found;
    if (take_options(&options, sizeof options, given, error) || captures_find(text_or(path, ""), &found, error))
        return NULL;
    struct model *model = NULL;
    if (found.count == 1)
        model = model_load(found.names[0],
                           &(struct load_options){.jobs = (unsigned)MIN(options.jobs, UINT16_MAX),
                                                  .memory_limit = options.memory_limit},
                           error);
    else
        error_set(error, "%s: holds %zu captures, such as %s; open one", path, found.count, found.names[0]);
    listing_free(&found);
    return model;
}

struct npuprof_profile *npuprof_profile__open(const char *path, const struct npuprof_open_options *options,
                                              struct npuprof_error *error)
{
    struct error cause = {"out of memory"};
    struct npuprof_profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->model = load_one(path, options, &cause);
    if (profile && profile->model)
        return profile;
    free(profile);
    hand_over(&cause, error);
    return NULL;
}

void npuprof_profile__close(struct npuprof_profile *profile)
{
    if (!profile)
        return;
    model_free(profile->model);
    free(profile->diagnostics);
    free(profile);
}

bool npuprof_profile__damaged(const struct npuprof_profile *profile)
{
    return ledger_damaged(&profile->model->ledger);
}

const char *npuprof_profile__diagnostics(struct npuprof_profile *profile)
{
    if (!profile->diagnostics) {
        json_t *root = diagnostics_json(profile->model);
        profile->diagnostics = json_dumps(root, JSON_INDENT(2));
        json_decref(root);
    }
    return profile->diagnostics;
}

int npuprof_profile__export(struct npuprof_profile *profile, const struct npuprof_export_options *options,
                            struct npuprof_error *error)
{
    struct npuprof_export_options known = {0};
    struct error cause;
    struct path folder;
    if (take_options(&known, sizeof known, options, &cause) || check_formats(known.formats, &cause))
        return hand_over(&cause, error);
    struct export_options chosen = {.folder = known.folder, .formats = (unsigned)known.formats};
    if (export_model(profile->model, &chosen, &folder, &cause))
        return hand_over(&cause, error);
    return 0;
}

size_t npuprof_profile__operator_count(const struct npuprof_profile *profile)
{
    size_t count = 0;
    array_each(device, &profile->model->devices)
        count += device->operators.count;
    return count;
}

static struct npuprof_operator describe(const struct model *model, const struct device *device, size_t index)
{
    struct operator_run run = operator_at(device, index);
    const char *unknown = model_text(model, UNKNOWN_TEXT);
    if (!run.task)
        return (struct npuprof_operator){
            .name = model_text(model, run.collective->name),
            .type = model_text(model, model->collective_launches.at[run.collective->launch].type),
            .core_type = "COMMUNICATION",
            .input_shapes = unknown,
            .output_shapes = unknown,
            .start_ns = run.start_ns,
            .end_ns = run.end_ns,
            .device = device->id,
            .stream = -1,
            .task = -1};
    const struct op *op = task_op(model, run.task);
    return (struct npuprof_operator){.name = model_text(model, op->name),
                                     .type = model_text(model, op->type),
                                     .core_type = model_text(model, op->core_type),
                                     .input_shapes = model_text(model, op->tensors[INPUTS].shapes),
                                     .output_shapes = model_text(model, op->tensors[OUTPUTS].shapes),
                                     .start_ns = run.start_ns,
                                     .end_ns = run.end_ns,
                                     .device = device->id,
                                     .stream = run.task->stream,
                                     .task = run.task->id};
}

int npuprof_profile__operator(const struct npuprof_profile *profile, size_t index, struct npuprof_operator *row)
{
    array_each(device, &profile->model->devices) {
        if (index >= device->operators.count) {
            index -= device->operators.count;
            continue;
        }
        struct npuprof_operator whole = describe(profile->model, device, index);
        whole.size = row->size;
        memcpy(row, &whole, MIN(row->size, sizeof whole));
        return 0;
    }
    return -1;
}

struct listener {
    npuprof_analysed_fn *done;
    void *context;
    struct error first_failure;
};

static void tell(void *context, const struct analysis *analysis)
{
    struct listener *listener = context;
    struct npuprof_analysis told = {.size = sizeof told, .folder = analysis->folder, .error = analysis->error.text};
    if (!analysis->failed)
        told = (struct npuprof_analysis){.size = sizeof told,
                                         .folder = analysis->folder,
                                         .framework = analysis->framework->name,
                                         .output = analysis->output.text,
                                         .notes = text_string(&analysis->notes),
                                         .damaged = analysis->damaged};
    else if (!*listener->first_failure.text)
        listener->first_failure = analysis->error;
    if (listener->done)
        listener->done(listener->context, &told);
}

int npuprof_analyse(const char *path, const struct npuprof_analyse_options *options, npuprof_analysed_fn *done,
                    void *context, struct npuprof_error *error)
{
    struct npuprof_analyse_options known = {0};
    struct listener listener = {.done = done, .context = context};
    struct error cause;
    if (take_options(&known, sizeof known, options, &cause) || check_formats(known.formats, &cause))
        return hand_over(&cause, error);
    struct analyse_options chosen = {.output = known.folder,
                                     .formats = (unsigned)known.formats,
                                     .strict = known.strict,
                                     .memory_timeline = known.memory_timeline,
                                     .memory_device = known.memory_device,
                                     .timeline_limit_mib = (unsigned)MIN(known.timeline_limit_mib, UINT32_MAX),
                                     .load.jobs = (unsigned)MIN(known.jobs, UINT16_MAX)};
    if (known.framework) {
        chosen.framework = framework_find(known.framework, &cause);
        if (!chosen.framework)
            return hand_over(&cause, error);
    }
    if (analyse_all(text_or(path, ""), &chosen, tell, &listener, &cause))
        return hand_over(&cause, error);
    if (*listener.first_failure.text)
        return hand_over(&listener.first_failure, error);
    return 0;
}
