#include "parser/frameworks/analyse.h"

#include "parser/capture/find.h"
#include "parser/export/diagnostics.h"

/* The first gets a folder that two claim equally. */
static const struct framework *const frameworks[] = {&mindspore_framework, &pytorch_framework};

const struct framework *framework_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (strcmp(name, frameworks[i]->name) == 0)
            return frameworks[i];
    error_set(error, "the framework is '%s', expected pytorch or mindspore", name);
    return NULL;
}

/* Sets *framework, unless that is given, to the one that claims the folder most surely. */
static enum claim best_claim(const char *folder, const struct framework **framework)
{
    if (*framework)
        return (*framework)->claim(folder);
    enum claim best = CLAIM_NONE;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
        enum claim claim = frameworks[i]->claim(folder);
        if (claim > best) {
            best = claim;
            *framework = frameworks[i];
        }
    }
    return best;
}

struct claims {
    const struct framework *framework; /* NULL for any */
    struct listing sure, weak;
    struct error *error;
};

static bool is_below(const char *path, const char *folder)
{
    return starts_with(path, folder) && path[strlen(folder)] == '/';
}

static enum search_step take_claim(void *context, const char *path, const struct listing *names)
{
    (void)names;
    struct claims *claims = context;
    const struct framework *framework = claims->framework;
    enum claim claim = best_claim(path, &framework);
    if (claim == CLAIM_SURE && listing_add(&claims->sure, path, claims->error))
        return SEARCH_FAILED;
    if (claim == CLAIM_SURE)
        return SEARCH_FOUND;
    /* The search gives a folder right before all that is below it. */
    bool is_in_weak = claims->weak.count && is_below(path, claims->weak.names[claims->weak.count - 1]);
    if (claim == CLAIM_WEAK && !is_in_weak && listing_add(&claims->weak, path, claims->error))
        return SEARCH_FAILED;
    return SEARCH_BELOW;
}

/* The folders that are claimed surely, or if there is none the outermost of the others. Finding none is an error. */
static int find_folders(const char *top, const struct framework *framework, struct listing *folders,
                        struct error *error)
{
    struct claims claims = {.framework = framework, .error = error};
    int result = 0;
    if (!is_file(top))
        result = search_folders(top, take_claim, &claims, error);
    else if (take_claim(&claims, top, NULL) == SEARCH_FAILED)
        result = -1;
    if (claims.sure.count) {
        *folders = claims.sure;
        listing_free(&claims.weak);
    } else {
        *folders = claims.weak;
        listing_free(&claims.sure);
    }
    if (result || folders->count)
        return result;
    return error_set(error, "%s holds nothing to analyse: expected a folder that %s wrote, or one above such folders",
                     top, framework ? framework->name : "torch_npu (*_ascend_pt) or MindSpore (profiler)");
}

static const struct framework *wanted_framework(const struct analyse_options *options)
{
    return options->memory_timeline ? &pytorch_framework : options->framework;
}

static void analyse_folder(const struct analyse_options *options, const char *output, struct analysis *analysis)
{
    analysis->framework = wanted_framework(options);
    best_claim(analysis->folder, &analysis->framework);
    if (!analysis->framework)
        analysis->failed = error_set(&analysis->error, "%s is no longer there", analysis->folder);
    else
        analysis->failed = analysis->framework->analyse(output, options, analysis);
}

/* With several folders, each gets its path below the top, so that outputs of equal names cannot collide. */
static int name_output(const char *named, const struct listing *folders, const char *below_top, struct path *output,
                       struct error *error)
{
    if (folders->count == 1)
        return path_format(output, error, "%s", named);
    return path_format(output, error, "%s%s", named, below_top);
}

/* The memory timeline is one file of one PyTorch profile, and covers its whole run. */
static int check_memory_timeline(const struct analyse_options *options, struct error *error)
{
    const struct selection *selection = &options->load.selection;
    if (!options->memory_timeline && options->memory_device)
        return error_set(error, "a device for the memory timeline is given, but no file for it");
    if (options->memory_timeline &&
        (options->output || options->formats || options->framework == &mindspore_framework ||
         selection_cuts_time(selection) || selection->devices.count))
        return error_set(error, "the memory timeline is one file, of a whole PyTorch run: it takes no output folder, "
                                "format or cut");
    return 0;
}

int analyse_all(const char *path, const struct analyse_options *options,
                void (*done)(void *context, const struct analysis *analysis), void *context, struct error *error)
{
    struct path top;
    struct listing folders = {0};
    if (check_memory_timeline(options, error) || path_format(&top, error, "%s", path))
        return -1;
    for (size_t length = strlen(top.text); length > 1 && top.text[length - 1] == '/';)
        top.text[--length] = '\0';
    int result = find_folders(top.text, wanted_framework(options), &folders, error);
    if (!result && options->memory_timeline && folders.count > 1)
        result = error_set(error, "%s holds %zu profiles, such as %s; name one for the memory timeline", top.text,
                           folders.count, folders.names[0]);
    size_t without_devices = 0;
    for (size_t i = 0; !result && i < folders.count && !progress_cancelled(options->load.progress); i++) {
        struct analysis analysis = {.folder = folders.names[i]};
        struct path named;
        const char *output = NULL;
        if (options->output) {
            analysis.failed =
                name_output(options->output, &folders, analysis.folder + strlen(top.text), &named, &analysis.error);
            output = named.text;
        }
        if (options->skips && options->skips(context, i, folders.count, analysis.folder, output))
            continue;
        if (!analysis.failed)
            analyse_folder(options, output, &analysis);
        if (analysis.lacks_devices)
            without_devices++;
        else
            done(context, &analysis);
        text_free(&analysis.notes);
    }
    if (!result && without_devices == folders.count)
        result = error_set(error, "%s has none of the devices that --device names", top.text);
    listing_free(&folders);
    if (!result && progress_cancelled(options->load.progress))
        return error_set(error, "interrupted");
    return result;
}

bool analysis_lacks_devices(struct analysis *analysis, const struct model *model, const struct analyse_options *options)
{
    analysis->lacks_devices = options->load.selection.devices.count && !model->devices.count;
    return analysis->lacks_devices;
}

const char *kernel_details_title(const char *title)
{
    static const struct {
        const char *vendors, *frameworks;
    } renamed[] = {
        {.vendors = "Op Name", .frameworks = "Name"},
        {.vendors = "OP Type", .frameworks = "Type"},
        {.vendors = "Task Type", .frameworks = "Accelerator Core"},
        {.vendors = "Task Start Time(us)", .frameworks = "Start Time(us)"},
        {.vendors = "Task Duration(us)", .frameworks = "Duration(us)"},
        {.vendors = "Task Wait Time(us)", .frameworks = "Wait Time(us)"},
    };
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(title, renamed[i].vendors) == 0)
            return renamed[i].frameworks;
    return title;
}

void analysis_note_damage(struct analysis *analysis, const struct ledger *ledger)
{
    analysis->damaged |= ledger_damaged(ledger);
    diagnostics_findings(&(struct model){.ledger = *ledger}, false, "", &analysis->notes);
}
